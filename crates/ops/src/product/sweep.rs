//! The sizes that sweeps of a matrix product visit. They assume no particular kernel.

use kernelproof_numerics::{DType, Stream};

use crate::op::Tier;

#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    pub m: usize,
    pub n: usize,
    pub k: usize,
    /// Of the left and the right factor. Each combination is a separate path in most kernels.
    pub transposed: [bool; 2],
}

impl Sizes {
    pub fn draw(sizes: [usize; 3], random: &mut Stream) -> Self {
        Self::with_transposes(sizes, random.below(4))
    }

    pub fn with_transposes([m, n, k]: [usize; 3], bits: usize) -> Self {
        Self { m, n, k, transposed: [bits & 1 != 0, bits & 2 != 0] }
    }
}

/// Block sizes in use: powers of two, and the multiples of 3, 5 and 7 that suit register tiles.
const BLOCKS: &[usize] = &[72, 80, 96, 128, 144, 160, 192, 224, 240, 256, 320, 384, 448, 512, 576, 640, 768, 1024];

/// `quick` takes one in this many of its sizes for `dtype`; `standard` takes them all.
///
/// Every BLAS has the real types. Complex products cost four times as much, and the rest mostly
/// run on accelerators.
pub fn thinning(tier: Tier, dtype: DType) -> usize {
    match (tier, dtype) {
        (Tier::Quick, DType::C64 | DType::C128) => 2,
        (Tier::Quick, DType::F16 | DType::Bf16) => 3,
        (Tier::Quick, DType::F32 | DType::F64) | (Tier::Standard | Tier::Nightly, _) => 1,
        (Tier::Quick, _) => 12,
    }
}

/// The sizes that `tier` adds.
pub fn sizes(tier: Tier, dtype: DType, random: &mut Stream) -> Vec<Sizes> {
    let mut grid = Grid { random, thinning: thinning(tier, dtype), sizes: Vec::new() };
    let edges: Vec<usize> = BLOCKS.iter().flat_map(|&block| [block - 1, block, block + 1]).collect();
    let up_to = |limit: usize| edges.iter().copied().filter(|&edge| edge <= limit).collect::<Vec<_>>();
    match tier {
        Tier::Quick => {
            grid.cube(4);
            grid.planes([20, 14, 14], 20);
            grid.lines(1..=70, 20);
            grid.lines(edges.iter().copied(), 18);
            grid.lines([2049, 4099, 8195], 6);
            grid.deep(&[16387, 65539], 3);
            grid.boxes(120, &Vec::from_iter(16..=66));
            grid.scattered(500, 600, 3e5);
            // Paths that only large sizes take, alone and together.
            for (count, thresholds) in [
                (16, [128, 16, 16]),
                (16, [256, 16, 16]),
                (24, [512, 16, 16]),
                (16, [64, 64, 0]),
                (16, [128, 128, 0]),
                (12, [256, 256, 0]),
                (48, [64, 64, 64]),
            ] {
                grid.above(count, thresholds);
            }
            if grid.thinning <= 3 {
                for (count, thresholds) in
                    [(8, [512, 512, 0]), (12, [512, 64, 64]), (16, [128; 3]), (4, [256, 128, 128]), (8, [256; 3])]
                {
                    grid.above(count, thresholds);
                }
            }
            if grid.thinning == 1 {
                grid.above(1, [1024, 1024, 0]);
                grid.above(2, [512; 3]);
            }
        }
        Tier::Standard => {
            grid.cube(8);
            grid.planes([34, 26, 26], 40);
            grid.lines(1..=140, 40);
            grid.lines(edges.iter().copied(), 70);
            grid.lines([1536, 2047, 2048, 2049, 4096, 4097, 16385, 65537], 12);
            grid.deep(&[32768, 262_147], 5);
            // Matrix units need multiples of 16 to run at all, or to take their fast paths.
            grid.boxes(200, &Vec::from_iter((1..=12).map(|step| 16 * step)));
            grid.slabs(60, &edges, 40);
            grid.scattered(1000, 1100, 3e6);
            grid.boxes(40, &up_to(385));
            grid.each_transpose(&[512, 528, 640]);
            grid.each_transpose(&[513, 577, 641]);
            grid.boxes(1, &[1024, 1040]);
        }
        Tier::Nightly => {
            grid.cube(20);
            grid.planes([70, 70, 70], 70);
            grid.lines(1..=1100, 40);
            grid.lines([(1 << 20) + 1, (1 << 22) + 1, (1 << 23) + 1], 3);
            grid.slabs(400, &edges, 130);
            grid.boxes(200, &edges);
            grid.each_transpose(&[1025, 1536, 2048, 2049]);
            grid.boxes(1, &[4096]);
        }
    }
    grid.sizes
}

struct Grid<'a> {
    random: &'a mut Stream,
    thinning: usize,
    sizes: Vec<Sizes>,
}

impl Grid<'_> {
    fn add(&mut self, sizes: [usize; 3]) {
        if self.random.one_in(self.thinning) {
            self.sizes.push(Sizes::draw(sizes, self.random));
        }
    }

    /// Adds sizes from `draw` under each pair of transposes; thinning drops transposes first.
    fn add_transposes(&mut self, mut draw: impl FnMut(&mut Stream) -> [usize; 3]) {
        let first = self.random.below(4);
        for turn in 0..4usize.div_ceil(self.thinning) {
            if self.random.one_in(self.thinning.div_ceil(4)) {
                // In the order 0, 3, 2, 1, any two in a row differ in the left factor.
                self.sizes.push(Sizes::with_transposes(draw(self.random), first + 3 * turn));
            }
        }
    }

    /// Every size up to `limit`.
    fn cube(&mut self, limit: usize) {
        for index in 0..limit.pow(3) {
            self.add([index / limit / limit, index / limit % limit, index % limit].map(|size| size + 1));
        }
    }

    /// Every pair of (m, n), (m, k) and (n, k) up to its limit, with the third size drawn.
    fn planes(&mut self, limits: [usize; 3], third: usize) {
        for (limit, (first, second)) in limits.into_iter().zip([(0, 1), (0, 2), (1, 2)]) {
            for index in 0..limit * limit {
                let mut sizes = [self.random.between(1, third); 3];
                (sizes[first], sizes[second]) = (index / limit + 1, index % limit + 1);
                self.add(sizes);
            }
        }
    }

    /// Each of `values` as m, as n and as k, with the other two sizes drawn up to `others`.
    fn lines(&mut self, values: impl IntoIterator<Item = usize>, others: usize) {
        for value in values {
            for axis in 0..3 {
                self.add_transposes(|random| {
                    [0, 1, 2].map(|other| if other == axis { value } else { random.between(1, others) })
                });
            }
        }
    }

    fn deep(&mut self, depths: &[usize], others: usize) {
        for &depth in depths {
            let sizes = [self.random.between(1, others), self.random.between(1, others), depth];
            self.sizes.push(Sizes::draw(sizes, self.random));
        }
    }

    /// For each axis, `count` shapes that are at most `thin` along it and large along the others.
    fn slabs(&mut self, count: usize, large: &[usize], thin: usize) {
        for round in 0..3 * count {
            let mut sizes = [0; 3].map(|_| self.random.pick(large));
            sizes[round % 3] = self.random.between(1, thin);
            self.add(sizes);
        }
    }

    /// Shapes with no regard to edges: one size from 65 to `limit`, and a volume up to `volume`.
    fn scattered(&mut self, count: usize, limit: usize, volume: f64) {
        for round in 0..count {
            let limit = limit >> self.random.below(3);
            let long = self.random.between(65, limit);
            let room = (volume / long as f64) as usize;
            let second = self.random.between(1, (2 * room.isqrt()).min(limit));
            let mut sizes = [long, second, self.random.between(1, (room / second).min(limit))];
            sizes.swap(1, 1 + round % 2);
            sizes.rotate_right(round % 3);
            self.add(sizes);
        }
    }

    /// For each way to give `thresholds` to the axes, `count` shapes a little above them. Transposes
    /// take turns, and every third shape is a multiple of 16 throughout, as fast paths want.
    fn above(&mut self, count: usize, mut thresholds: [usize; 3]) {
        for _ in 0..if thresholds == [thresholds[0]; 3] { 1 } else { 3 } {
            let first = self.random.below(4);
            for round in 0..count.div_ceil(self.thinning) {
                let sizes = thresholds.map(|threshold| match round % 3 {
                    1 => threshold + self.random.pick(&[16, 16, 32, 64][..if threshold < 64 { 2 } else { 4 }]),
                    _ => threshold + self.random.between(1, 15),
                });
                self.sizes.push(Sizes::with_transposes(sizes, first + 3 * round));
            }
            thresholds.rotate_right(1);
        }
    }

    fn boxes(&mut self, count: usize, choices: &[usize]) {
        for _ in 0..count {
            let sizes = [0; 3].map(|_| self.random.pick(choices));
            self.add(sizes);
        }
    }

    fn each_transpose(&mut self, choices: &[usize]) {
        self.add_transposes(|random| [0; 3].map(|_| random.pick(choices)));
    }
}
