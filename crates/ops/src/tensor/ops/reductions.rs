//! Reductions along any axes, and `cumsum`.

use kernelproof_numerics::{Array, Stream};

use super::norms::{LEVEL, LEVEL_AGAIN, OFFSET, draw_level_row, draw_offset_row};
use super::softmax;
use crate::case::Case;
use crate::contract::Contract;
use crate::param::{Kind, Param, Value};
use crate::recipe::{Aim, Fill};
use crate::tensor::TensorOp;
use crate::tensor::engine::{
    Data, Definition, Dim, Draw, Inputs, NORMAL, Outputs, SMALL, SPECIAL, Tensor, UNORDERED, Valid, params, require,
    sizes_of, with_rows,
};

const SPARSE: Fill = Fill::new("sparse", Aim::Structure);
/// Integers of one sign, whose partial sums outgrow a narrow accumulator.
const SAME_SIGN: Fill = Fill::new("same-sign", Aim::Precision);
/// Large integers that cancel in pairs, so that the output cannot hide a narrow accumulator.
const CANCELLING: Fill = Fill::new("cancelling", Aim::Precision);
/// The extreme is at an end of the row.
const AT_ENDS: Fill = Fill::new("at-ends", Aim::Structure);
/// All far on the wrong side of zero, where a poor starting value or a padded zero wins.
const SUNKEN: Fill = Fill::new("sunken", Aim::Structure);
/// Neighbouring values of the format, which a narrower comparison takes for equal.
const CLOSE: Fill = Fill::new("close", Aim::Precision);
const ZEROS: Fill = Fill::new("zeros", Aim::Structure);

/// `small` has many ties.
pub const EXTREME_FILLS: [Fill; 7] = [NORMAL, AT_ENDS, SUNKEN, SMALL, CLOSE, SPECIAL, UNORDERED];
pub const KEEPDIM: Param = params::off("keepdim", "whether reduced axes stay, with size 1; false");

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reduction {
    Sum,
    Mean,
    Product,
    NonzeroProduct,
    Max,
    Min,
    Norm,
    Variance,
    LogSumExp,
    Cumulative,
}

pub fn ops() -> Vec<TensorOp> {
    use Reduction::*;
    let reductions = [
        ("sum", "the sum along axes", Sum),
        ("mean", "the mean along axes", Mean),
        ("prod", "the product along axes", Product),
        ("prod_nonzero", "the product of the elements that are not zero", NonzeroProduct),
        ("amax", "the largest element along axes", Max),
        ("amin", "the smallest element along axes", Min),
        ("vector_norm", "the 1-norm, 2-norm or largest magnitude along axes", Norm),
        ("var", "the variance along axes", Variance),
        ("logsumexp", "the logarithm of the sum of exponentials along axes", LogSumExp),
        ("cumsum", "running sums along an axis", Cumulative),
    ];
    reductions.map(|(name, summary, reduction)| TensorOp::new(name, summary, reduction)).into()
}

/// About eight entries are not zero, the first and the last among them.
pub fn draw_sparse_row(row: &mut [f64], _number: usize, random: &mut Stream) {
    for turn in 0..8 {
        let place = [0, row.len() - 1].get(turn).copied().unwrap_or_else(|| random.below(row.len()));
        row[place] = random.signed(1) * (1.0 + random.normal().abs());
    }
}

/// Draws `input` for an op that looks for the largest of `sign` times it.
pub fn draw_extremes(data: &mut Data, axes: &[usize], sign: f64) {
    let (fill, format) = (data.fill, data.format());
    data.set_rows("input", axes, |row, number, random| {
        let len = row.len();
        row.fill_with(|| match fill {
            SUNKEN => -format.max() / (2.0 + random.normal().abs()),
            SMALL => random.signed(3),
            CLOSE => 1.0 + format.ulp(1.0) * random.below(len.min(100)) as f64,
            SPECIAL if number.is_multiple_of(3) || random.coin() => f64::NEG_INFINITY,
            _ => random.normal(),
        });
        match (fill, number % 3) {
            (AT_ENDS, turn) => {
                row[[len - 1, 0, len - 1 - random.below(len.min(8))][turn]] = 6.0 + random.normal().abs()
            }
            (SPECIAL, 2) => row[random.below(len)] = f64::INFINITY,
            (UNORDERED, 0 | 2) => row[random.below(len)] = f64::NAN,
            _ => {}
        }
        row.iter_mut().for_each(|entry| *entry *= sign);
    });
}

/// The input, and the form and the shape of what reducing it along `axes` leaves.
pub fn reduced_tensors(case: &Case, axes: &[usize]) -> (Tensor, Vec<Dim>, Vec<usize>) {
    let form = with_rows(case.shape("shape"), axes);
    let reduced = Vec::from_iter(form.iter().map(|&dim| if dim.label().is_some() { dim } else { Dim::ONE }));
    let kept = Vec::from_iter(reduced.iter().copied().filter(|dim| dim.label().is_some() || case.flag("keepdim")));
    (Tensor::input("input", case.dtype(), &form), reduced, sizes_of(&kept))
}

fn axes(case: &Case) -> Vec<usize> {
    case.axes("dim", case.shape("shape").len())
}

impl Definition for Reduction {
    fn params(&self) -> Vec<Param> {
        let any_axes = Param { help: "the axes, such as 0x2; -1, the last", ..params::DIM };
        let mut all = if *self == Self::Cumulative {
            vec![params::SHAPE, params::DIM]
        } else {
            vec![params::SHAPE, any_axes, KEEPDIM]
        };
        match self {
            Self::Norm => {
                all.push(Param::new("ord", Kind::Choice(&["2", "1", "inf"]), "which norm; 2", |_| "2".into()))
            }
            Self::Variance => {
                all.push(Param::new("correction", Kind::Integer, "taken from the count; 1", |_| 1.into()))
            }
            _ => {}
        }
        all
    }

    fn tensors(&self, case: &Case) -> Valid<Vec<Tensor>> {
        let shape = params::shape_of(case, 1..)?;
        if *self == Self::Cumulative {
            let form = with_rows(shape, &[params::axis_of(case, "dim", shape.len())?]);
            return Ok(super::neighbour_norms::same_form(case, &form, false));
        }
        let axes = params::axes_of(case, "dim", shape.len())?;
        let has_freedom = *self != Self::Variance
            || axes.iter().map(|&axis| shape[axis]).product::<usize>() > case.integer("correction");
        require(has_freedom, "correction", || "a variance needs more values than `correction`".into())?;
        let (input, form, kept) = reduced_tensors(case, &axes);
        Ok(vec![input, Tensor::output("out", case.dtype(), &form).shaped(&kept)])
    }

    fn formula(&self, inputs: &Inputs) -> Outputs {
        let (case, input, axes) = (inputs.case, &inputs["input"], axes(inputs.case));
        let out: Array = match self {
            Self::Sum => input.sum(&axes),
            Self::Mean => input.mean(&axes),
            Self::Product => input.product(&axes),
            Self::NonzeroProduct => input.mapped(|value| if value == 0.0 { 1.0 } else { value }).product(&axes),
            Self::Max => input.max(&axes),
            Self::Min => -(-input.clone()).max(&axes),
            Self::Norm => match case.choice("ord") {
                "1" => input.abs().sum(&axes),
                "2" => input.squared().charged(4.0).sum(&axes).sqrt(),
                _ => input.abs().max(&axes),
            },
            Self::Variance => {
                let (count, [_, _, variance]) =
                    (axes.iter().map(|&axis| input.shape[axis] as f64).product::<f64>(), input.moments(&axes));
                variance * (count / (count - case.integer("correction") as f64))
            }
            Self::LogSumExp => {
                let largest = input.max(&axes).without_error();
                let finite = (input.charged(4.0) - &largest).exp().sum(&axes).ln() + &largest;
                largest.choose(f64::is_infinite, &largest, &finite)
            }
            Self::Cumulative => input.cumulative(axes[0]),
        };
        vec![("out", out)]
    }

    fn fills(&self, _: &Case, _: &Contract) -> Vec<Fill> {
        match self {
            Self::Sum | Self::Mean | Self::Cumulative => vec![SMALL, NORMAL, SPARSE, SAME_SIGN, CANCELLING, SPECIAL],
            Self::Product | Self::NonzeroProduct => vec![SMALL, NORMAL, SPARSE, ZEROS],
            Self::Max | Self::Min => EXTREME_FILLS.into(),
            Self::Norm => vec![SPARSE, NORMAL, AT_ENDS, SAME_SIGN],
            Self::Variance => vec![SPARSE, NORMAL, OFFSET, LEVEL, LEVEL_AGAIN, SAME_SIGN, SPECIAL],
            Self::LogSumExp => softmax::FILLS.into(),
        }
    }

    fn draw(&self, data: &mut Data) {
        let (fill, axes, precision) = (data.fill, axes(data.case), data.format().precision);
        match self {
            Self::Max | Self::Min => draw_extremes(data, &axes, if *self == Self::Max { 1.0 } else { -1.0 }),
            Self::Norm if fill == AT_ENDS => draw_extremes(data, &axes, -1.0),
            Self::LogSumExp => data.set_rows("input", &axes, |row, number, random| {
                softmax::draw_row(fill, row, number, random);
                match (fill, number % 3) {
                    (SPECIAL, 0) => row.fill(f64::NEG_INFINITY),
                    (SPECIAL, 1) => row[row.len() / 2] = f64::INFINITY,
                    _ => {}
                }
            }),
            Self::Product | Self::NonzeroProduct => {
                data.set_rows("input", &axes, |row, number, random| draw_factors(fill, row, number, random))
            }
            _ => data.set_rows("input", &axes, |row, number, random| draw_terms(fill, row, number, random, precision)),
        }
    }

    fn draw_case(&self, draw: &mut Draw) {
        let (shape, axis) = draw.rows(true);
        if *self == Self::Cumulative {
            return;
        }
        if axis + 1 < shape.len() && draw.random.coin() {
            let others = (0..shape.len()).filter(|&other| other == axis || draw.random.coin());
            let axes = Value::Signed(others.map(|axis| axis as i64).collect());
            draw.set("dim", axes);
        }
        draw.maybe("keepdim", 4, &[true]);
        match self {
            Self::Norm => _ = draw.maybe("ord", 2, &["1", "inf"]),
            Self::Variance => _ = draw.maybe("correction", 3, &[0usize, 0, 2]),
            _ => {}
        }
    }

    fn rounds(&self) -> usize {
        if *self == Self::Sum { 80 } else { 48 }
    }
}

fn draw_terms(fill: Fill, row: &mut [f64], number: usize, random: &mut Stream, precision: u32) {
    let len = row.len();
    // Magnitudes total at most 2^24, and running sums stay within the range of f16.
    let most = |total: usize| (total / len).clamp(2, 1 << precision.min(24)) as u64;
    match fill {
        SPARSE => draw_sparse_row(row, number, random),
        OFFSET => draw_offset_row(row, number, random, precision),
        LEVEL | LEVEL_AGAIN => draw_level_row(row, random, precision),
        SMALL => row.fill_with(|| random.signed(if len > 1000 { 1 } else { 3 })),
        SAME_SIGN => row.fill_with(|| random.signed(most(60_000).min(300)).abs()),
        CANCELLING => {
            let limit = most(if precision == 11 { 120_000 } else { 1 << 24 });
            let (first, second) = row.split_at_mut(len / 2);
            first.fill_with(|| random.signed(limit).abs());
            second.fill(1.0);
            second
                .iter_mut()
                .zip(&*first)
                .for_each(|(later, earlier)| *later = f64::from(random.one_in(len / 4 + 1)) - earlier);
            random.shuffle(second);
        }
        _ => row.fill_with(|| random.normal()),
    }
    if fill == SPECIAL && number % 3 == 1 {
        row[random.below(len)] = f64::NAN;
    }
}

/// Factors so near 1 in size that no order of them leaves the range of any format.
fn draw_factors(fill: Fill, row: &mut [f64], number: usize, random: &mut Stream) {
    let (len, spread) = (row.len(), (2.0 / row.len() as f64).min(0.5));
    row.fill_with(|| random.signed(1) * if fill == NORMAL { (spread * random.normal()).exp() } else { 1.0 });
    if fill == SPARSE {
        let mut sparse = vec![0.0; len];
        draw_sparse_row(&mut sparse, number, random);
        row.iter_mut().zip(sparse).filter(|(_, factor)| *factor != 0.0).for_each(|(entry, factor)| *entry = factor);
    } else if fill != NORMAL {
        [len - 1, random.below(len)].into_iter().for_each(|place| row[place] = random.signed(1) * 3.0);
    }
    if fill == ZEROS && number.is_multiple_of(2) {
        row[random.below(len)] = 0.0;
    }
}
