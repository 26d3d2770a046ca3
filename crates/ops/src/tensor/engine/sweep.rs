//! The built-in sweeps of tensor ops: each op draws cases, from sizes that assume no particular kernel.

use std::collections::HashSet;

use kernelproof_numerics::{DType, Stream};

use super::Definition;
use crate::case::Case;
use crate::op::Tier;
use crate::param::Value;
use crate::registry::find_op;

/// Draws that may be invalid or repeats before a round is given up.
const ATTEMPTS: usize = 20;

/// One case in the making.
pub struct Draw {
    pub dtype: DType,
    pub tier: Tier,
    /// Its number in the tier. Classes of size take turns by it.
    pub round: usize,
    pub random: Stream,
    /// The layout, besides the contiguous one, in which users mostly hold this op's tensors.
    pub usual_layout: &'static str,
    named: Vec<(&'static str, Value)>,
}

impl Draw {
    pub fn set(&mut self, name: &'static str, value: impl Into<Value>) {
        self.named.push((name, value.into()));
    }

    /// In one case of `one_in`, gives a parameter one of `choices`.
    pub fn maybe<T: Copy + Into<Value>>(&mut self, name: &'static str, one_in: usize, choices: &[T]) -> Option<T> {
        let choice = self.random.one_in(one_in).then(|| self.random.pick(choices));
        self.named.extend(choice.map(|choice| (name, choice.into())));
        choice
    }

    pub fn up_to(&mut self, most: usize) -> usize {
        self.random.between(1, most.max(1))
    }

    /// How many times larger than in `quick` a case may be. Most stay small in every tier.
    pub fn scale(&self) -> usize {
        if self.round % 5 == 4 { [1, 16, 128][self.tier as usize] } else { 1 + self.tier as usize }
    }

    /// A size at or next to a likely block's, from `least` to `most`.
    pub fn edge(&mut self, least: usize, most: usize) -> usize {
        let blocks = (2..=most.max(4).ilog2()).flat_map(|bits| [1 << bits, 1 << bits, 3 << (bits - 1)]);
        let blocks = Vec::from_iter(blocks.filter(|block| (least..=most).contains(block)));
        if blocks.is_empty() {
            self.up_to(most)
        } else {
            self.random.pick(&blocks) + self.random.pick(&[0, 1, 1, 2, 2]) - 1
        }
    }

    /// The length of the axis that a kernel loops over.
    pub fn length(&mut self) -> usize {
        match self.round % 16 {
            0 => 1 + self.round / 16 % 4,
            1 | 5 | 9 | 13 => self.random.between(3, 34),
            2 | 6 | 10 => self.edge(8, 64),
            3 | 7 | 11 => self.random.between(35, 300),
            4 | 12 => self.edge(96, 384),
            8 => self.edge(512, 1536),
            14 => self.random.between(300, 1100),
            _ => self.edge(2048, 8192 * self.scale().min(8)),
        }
    }

    /// How many rows of `len` a case has.
    pub fn row_count(&mut self, len: usize) -> usize {
        let room = (6000 * self.scale() / len).max(3);
        match self.random.below(8) {
            0 => 1,
            1..=3 => self.random.between(2, room.min(9)),
            4 | 5 => self.random.between(2, room.min(40)),
            _ => self.edge(16, room.min(512)),
        }
    }

    /// Splits about `count` elements over `rank` axes.
    pub fn spread(&mut self, count: usize, rank: usize) -> Vec<usize> {
        let mut sizes = Vec::from_iter((1..rank).map(|_| self.up_to(count.min(4))));
        sizes.extend((rank > 0).then(|| count.div_ceil(sizes.iter().product())));
        self.random.shuffle(&mut sizes);
        sizes
    }

    /// Rows along the last of two axes; or, if `any_dim` and in one case of three, along any `dim` of any rank.
    pub fn rows(&mut self, any_dim: bool) -> (Vec<usize>, usize) {
        let len = self.length();
        let count = self.row_count(len);
        if !(any_dim && self.random.one_in(3)) {
            // Some kernels are launched with an empty grid, and then fail.
            let count = if self.tier > Tier::Quick && self.round == 1 { 0 } else { count };
            self.set("shape", vec![count, len]);
            return (vec![count, len], 1);
        }
        let rank = self.random.between(2, 4);
        let (mut shape, axis) = (self.spread(count, rank - 1), self.random.below(rank - 1));
        shape.insert(axis, len);
        self.set("shape", shape.clone());
        self.set("dim", Value::signed(axis as i64));
        (shape, axis)
    }

    /// A shape of any rank, for an op that treats every element alike.
    pub fn elements(&mut self) -> Vec<usize> {
        let (len, rank) = (self.length(), self.random.pick(&[1, 2, 2, 2, 3, 4]));
        let count = self.row_count(len).min(4000 * self.scale() / len + 2);
        let shape = [self.spread(count, rank - 1), vec![len]].concat();
        self.set("shape", shape.clone());
        shape
    }

    /// A count of channels: few, or near a vector's width.
    pub fn channels(&mut self) -> usize {
        match self.random.below(6) {
            0 | 1 => self.up_to(4),
            2 => self.random.between(5, 24),
            3 | 4 => self.edge(8, 32),
            _ => self.edge(32, 64 * self.scale().min(4)),
        }
    }

    /// Batch, channels and `rank` axes of positions.
    pub fn images(&mut self, channels: usize, rank: usize) -> Vec<usize> {
        self.usual_layout = "channels_last";
        let batch = self.random.pick(&[1, 2, 2, 3, 5]);
        let positions = self.length().min(8000 * self.scale() / (batch * channels) + 2);
        [vec![batch, channels], self.spread(positions, rank)].concat()
    }

    fn layouts(&mut self, case: &Case) {
        let operands = case.operands();
        // Each row of a distant operand takes gigabytes of address space.
        let is_tiny = operands
            .iter()
            .all(|operand| operand.len() <= 16 * operand.shape.last().unwrap_or(&1) && operand.len() < 2000);
        let odd = ["transposed", "padded", "stepped", self.usual_layout];
        match self.random.below(16) {
            _ if case.get("exhaustive") == Some(&true.into()) => {}
            0..=3 => self.set("layout", self.usual_layout),
            4 | 5 => _ = self.maybe("layout", 1, &odd),
            6 => _ = self.maybe("layout_other", 1, &odd),
            7 => _ = self.maybe("layout_out", 1, &odd),
            8 => {
                self.maybe("layout", 1, &odd);
                self.set("layout_other", "contiguous");
                self.set("layout_out", "contiguous");
            }
            9 if is_tiny => self.set("layout", "distant"),
            _ => {}
        }
    }
}

pub fn sweep(name: &str, definition: &dyn Definition, tier: Tier, dtype: DType) -> Vec<Case> {
    let op = find_op(name).expect("the op is registered");
    let random = Stream::new(&format!("{name} {} {dtype}", tier.name()), 0);
    let mut draw = Draw { dtype, tier, round: 0, random, usual_layout: "", named: Vec::new() };
    let is_main = dtype == definition.dtypes()[0] || dtype == DType::Bf16;
    let rounds = definition.rounds() * [if is_main { 2 } else { 1 }, 6, 40][tier as usize] / 2;
    let (mut cases, mut seen) = (Vec::new(), HashSet::new());
    for round in 0..rounds {
        let attempt = |_| {
            (draw.round, draw.usual_layout) = (round, "padded");
            draw.named.clear();
            definition.draw_case(&mut draw);
            draw.layouts(&Case::of(op, dtype, draw.named.clone()).ok()?);
            Case::of(op, dtype, draw.named.clone()).ok().filter(|case| seen.insert(case.to_string()))
        };
        cases.extend((0..ATTEMPTS).find_map(attempt));
    }
    cases
}
