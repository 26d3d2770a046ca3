//! `matmul`: `out = a @ b`, as `torch.matmul` means it.

use kernelproof_numerics::{Arithmetic, DType, Stream};

use crate::buffer::Buffer;
use crate::case::{Case, CaseError};
use crate::contract::Contract;
use crate::op::{Op, Tier};
use crate::operand::{Operand, Role, view_strides};
use crate::param::{Kind, Param, Scalar, Value};
use crate::product::{self, Dimension, Product, Sizes, types};
use crate::recipe::Fills;

#[derive(Debug)]
pub struct Matmul;

const VIEWS: &[&str] = &["contiguous", "transposed", "padded", "stepped", "distant"];
const VIEW_NAMES: [&str; 3] = ["view_a", "view_b", "view_out"];
const BATCH_NAMES: [&str; 3] = ["batch_a", "batch_b", "batch"];
const MAX_BATCH_RANK: usize = 6;

const PARAMS: &[Param] = &[
    Param::of_operands("m", Kind::Size, "rows of a and out; 128", |_| 128.into()),
    Param::of_operands("n", Kind::Size, "columns of b and out; 128", |_| 128.into()),
    Param::of_operands("k", Kind::Size, "columns of a and rows of b; 128", |_| 128.into()),
    Param::of_operands("batch", Kind::Shape, "leading axes of out; none", |_| Vec::new().into()),
    Param::of_operands("batch_a", Kind::Shape, "leading axes of a, which broadcast; as out's", |case| {
        case.shape("batch").to_vec().into()
    }),
    Param::of_operands("batch_b", Kind::Shape, "leading axes of b, which broadcast; as out's", |case| {
        case.shape("batch").to_vec().into()
    }),
    Param::of_operands(
        "vector",
        Kind::Choice(&["none", "a", "b", "both"]),
        "factors with only the k axis; none",
        |_| "none".into(),
    ),
    Param::of_operands("view_a", Kind::Choice(VIEWS), "how a lies in memory; contiguous", |_| VIEWS[0].into()),
    Param::of_operands("view_b", Kind::Choice(VIEWS), "how b does; contiguous", |_| VIEWS[0].into()),
    Param::of_operands("view_out", Kind::Choice(VIEWS), "how out does; contiguous", |_| VIEWS[0].into()),
    types::BTYPE,
    types::OUT,
    types::COMPUTE,
];

fn is_vector(case: &Case, side: usize) -> bool {
    [["a", "b"][side], "both"].contains(&case.choice("vector"))
}

/// What each axis of operand `which` stands for. Batch axes line up from the right.
fn dimensions(case: &Case, which: usize) -> Vec<Dimension> {
    let (rank, own) = (case.shape("batch").len(), case.shape(BATCH_NAMES[which]).len());
    let [row, col] = [(0, Dimension::Row), (1, Dimension::Col)]
        .map(|(side, dimension)| (!is_vector(case, side)).then_some(dimension));
    let matrix = [[row, Some(Dimension::Depth)], [Some(Dimension::Depth), col], [row, col]][which];
    (rank.saturating_sub(own)..).take(own).map(Dimension::Batch).chain(matrix.into_iter().flatten()).collect()
}

fn as_product(case: &Case, operands: &[Operand]) -> Product {
    Product::new(operands, [0, 1, 2].map(|which| dimensions(case, which)), [false; 2], Scalar::ONE, Scalar::ZERO)
}

impl Op for Matmul {
    fn name(&self) -> &str {
        "matmul"
    }

    fn summary(&self) -> &str {
        "out = a @ b, with batch axes that broadcast"
    }

    fn params(&self) -> &[Param] {
        PARAMS
    }

    fn dtypes(&self) -> &[DType] {
        types::DTYPES
    }

    fn validate(&self, case: &Case) -> Result<(), CaseError> {
        types::validate(case, &[])?;
        let [a, b, batch] = BATCH_NAMES.map(|name| case.shape(name));
        if batch.len() > MAX_BATCH_RANK {
            return Err(CaseError::in_param("batch", format!("`batch` has at most {MAX_BATCH_RANK} axes")));
        }
        let from_right = |shape: &[usize], axis: usize| shape.iter().rev().nth(axis).copied().unwrap_or(1);
        for (side, (own, other)) in [(a, b), (b, a)].into_iter().enumerate() {
            let (name, outer) = (BATCH_NAMES[side], ["m", "n"][side]);
            if is_vector(case, side) && (case.integer(outer) != 1 || !own.is_empty()) {
                return Err(CaseError::in_param(
                    "vector",
                    format!("this `vector` needs `{outer}=1` and `{name}=none`"),
                ));
            }
            let gives = |axis| {
                let (size, wanted) = (from_right(own, axis), from_right(batch, axis));
                size == wanted || (size == 1 && from_right(other, axis) == wanted)
            };
            if own != batch && (own.len().max(other.len()) != batch.len() || !(0..batch.len()).all(gives)) {
                let [a, b, batch] = [a, b, batch].map(|shape| Value::Shape(shape.into()));
                return Err(CaseError::in_param(
                    name,
                    format!("`batch_a={a}` and `batch_b={b}` do not broadcast to `batch={batch}`"),
                ));
            }
        }
        Ok(())
    }

    fn operands(&self, case: &Case) -> Vec<Operand> {
        let dtypes = types::operand_types(case);
        let operand = |(which, (name, role)): (usize, _)| {
            let matrix = dimensions(case, which).into_iter().filter_map(|dimension| match dimension {
                Dimension::Batch(_) => None,
                Dimension::Row => Some(case.integer("m")),
                Dimension::Col => Some(case.integer("n")),
                Dimension::Depth => Some(case.integer("k")),
            });
            let shape: Vec<usize> = case.shape(BATCH_NAMES[which]).iter().copied().chain(matrix).collect();
            Operand {
                name,
                role,
                dtype: dtypes[which],
                strides: view_strides(&shape, case.choice(VIEW_NAMES[which])),
                shape,
            }
        };
        [("a", Role::Input), ("b", Role::Input), ("out", Role::Output)].into_iter().enumerate().map(operand).collect()
    }

    fn contract(&self, case: &Case) -> Contract {
        types::contract(case)
    }

    fn work(&self, case: &Case) -> f64 {
        product::work(case, case.shape("batch"))
    }

    fn recipe_bytes(&self, case: &Case) -> f64 {
        as_product(case, &case.operands()).recipe_bytes()
    }

    fn evaluate(&self, case: &Case, arithmetic: &dyn Arithmetic, buffers: &mut [Buffer]) {
        as_product(case, &case.operands()).evaluate(arithmetic, buffers);
    }

    fn fills(&self, case: &Case, operands: &[Operand], contract: &Contract) -> Box<dyn Fills> {
        as_product(case, operands).fills(contract)
    }

    fn sweep(&self, tier: Tier, dtype: DType) -> Vec<Case> {
        let mut sweep =
            Sweep { dtype, random: Stream::new(&format!("matmul {} {dtype}", tier.name()), 0), cases: Vec::new() };
        for sizes in product::sizes(tier, dtype, &mut sweep.random) {
            sweep.add(sizes, Vec::new());
        }
        let rounds = [12usize, 60, 300][tier as usize].div_ceil(product::thinning(tier, dtype));
        (0..rounds).for_each(|_| sweep.batches(tier));
        if tier == Tier::Quick {
            sweep.extremes();
        }
        sweep.cases
    }
}

/// Turns sizes into cases, drawing every other parameter.
struct Sweep {
    dtype: DType,
    random: Stream,
    cases: Vec<Case>,
}

impl Sweep {
    /// Adds a case of these sizes, in which `fixed` overrides what is drawn.
    fn add(&mut self, sizes: Sizes, fixed: Vec<(&'static str, Value)>) {
        let random = &mut self.random;
        let mut named = vec![("m", sizes.m.into()), ("n", sizes.n.into()), ("k", sizes.k.into())];
        named
            .extend(types::draw(self.dtype, sizes.k, random).into_iter().filter(|entry| !entry.0.starts_with("scale")));
        for (name, transposed) in
            VIEW_NAMES.into_iter().zip([sizes.transposed[0], sizes.transposed[1], random.one_in(8)])
        {
            // Some frameworks loop slowly over rows with a step, so those stay small.
            let views = if sizes.m * sizes.n * sizes.k < 100_000 { &VIEWS[2..4] } else { &VIEWS[2..3] };
            named.push((
                name,
                if random.one_in(5) { random.pick(views) } else { VIEWS[usize::from(transposed)] }.into(),
            ));
        }
        named.extend(fixed);
        self.cases.push(Case::of(&Matmul, self.dtype, named).expect("sweeps hold valid cases"));
    }

    fn sizes_up_to(&mut self, limit: usize) -> Sizes {
        Sizes::draw([0; 3].map(|_| self.random.between(1, limit)), &mut self.random)
    }

    /// Every way in which batch axes line up, and past `quick` vectors too.
    fn batches(&mut self, tier: Tier) {
        let (p, q) = (self.random.pick(&[2, 3, 4, 5, 9, 17]), self.random.between(2, 4));
        let shapes: [[&[usize]; 3]; 10] = [
            [&[1], &[1], &[1]],
            [&[p], &[p], &[p]],
            [&[p], &[], &[p]],
            [&[], &[p], &[p]],
            [&[1], &[p], &[p]],
            [&[p], &[1], &[p]],
            [&[p, q], &[p, q], &[p, q]],
            [&[p, 1], &[1, q], &[p, q]],
            [&[q], &[p, 1], &[p, q]],
            [&[2, 1, q], &[p, 1], &[2, p, q]],
        ];
        for shapes in shapes {
            let limit = if p < 4 && self.random.one_in(3) { 80 } else { 20 };
            let mut sizes = self.sizes_up_to(limit);
            let mut fixed: Vec<_> =
                BATCH_NAMES.into_iter().zip(shapes).map(|(name, shape)| (name, shape.to_vec().into())).collect();
            if let Some(side) =
                shapes.iter().position(|shape| shape.is_empty()).filter(|_| tier > Tier::Quick && self.random.coin())
            {
                *[&mut sizes.m, &mut sizes.n][side] = 1;
                fixed.push(("vector", ["a", "b"][side].into()));
            }
            self.add(sizes, fixed);
        }
        if tier > Tier::Quick {
            let sizes = Sizes { m: 1, n: 1, ..self.sizes_up_to(600) };
            self.add(sizes, vec![("vector", "both".into())]);
        }
    }

    /// Empty axes, and rows too far apart for 32-bit offsets.
    fn extremes(&mut self) {
        for [m, n, k] in [[0, 3, 2], [3, 0, 2], [3, 2, 0], [19, 35, 0], [1, 1, 0]] {
            self.add(Sizes::with_transposes([m, n, k], 0), Vec::new());
        }
        for name in VIEW_NAMES {
            for size in [3, 5] {
                self.add(Sizes::with_transposes([size; 3], 0), vec![(name, "distant".into())]);
            }
        }
    }
}
