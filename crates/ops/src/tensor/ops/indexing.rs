//! Ops that move elements between several tensors along one axis. Results are compared bit for bit.

use kernelproof_numerics::{Array, DType};

use super::movement;
use crate::case::Case;
use crate::contract::Contract;
use crate::param::{Kind, Param, Value};
use crate::recipe::Fill;
use crate::tensor::TensorOp;
use crate::tensor::engine::{
    Data, Definition, Dim, Draw, Inputs, Outputs, Tensor, Valid, fixed, params, require, with_rows,
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Indexing {
    Cat,
    Stack,
    Split,
    Gather,
    IndexSelect,
    Scatter,
}

pub fn ops() -> Vec<TensorOp> {
    use Indexing::*;
    let ops = [
        ("cat", "joins two tensors along an axis", Cat),
        ("stack", "joins two tensors along a new axis", Stack),
        ("split", "cuts a tensor in two along an axis", Split),
        ("gather", "for each element of index, the input at that position along an axis", Gather),
        ("index_select", "the slices that a vector of positions names", IndexSelect),
        ("scatter", "the input, with src written at the distinct positions that index gives", Scatter),
    ];
    ops.map(|(name, summary, op)| TensorOp::new(name, summary, op)).into()
}

fn axis_size(case: &Case) -> usize {
    case.shape("shape").get(params::dim(case)).copied().unwrap_or(0)
}

impl Indexing {
    /// The parameter that gives the other size along the axis.
    fn count(self) -> Option<Param> {
        let count = |name, help, default| Param::of_operands(name, Kind::Size, help, default);
        match self {
            Self::Stack => None,
            Self::Cat => {
                Some(count("other_size", "of `other` along the axis; the input's", |case| axis_size(case).into()))
            }
            Self::Split => {
                Some(Param::new("split_size", Kind::Integer, "of the first part; half, rounded up", |case| {
                    axis_size(case).div_ceil(2).into()
                }))
            }
            _ => Some(count("count", "of `index` along the axis; the input's", |case| axis_size(case).into())),
        }
    }

    fn axis(self, case: &Case) -> Valid<usize> {
        params::axis_of(case, "dim", params::shape_of(case, 1..)?.len() + usize::from(self == Self::Stack))
    }
}

impl Definition for Indexing {
    fn params(&self) -> Vec<Param> {
        let dim = if matches!(self, Self::Gather | Self::Scatter) { params::DIM } else { params::FIRST_DIM };
        [params::SHAPE, dim].into_iter().chain(self.count()).collect()
    }

    fn dtypes(&self) -> &[DType] {
        movement::DTYPES
    }

    fn tensors(&self, case: &Case) -> Valid<Vec<Tensor>> {
        let (axis, shape, dtype) = (self.axis(case)?, case.shape("shape"), case.dtype());
        let Some(Param { name, .. }) = self.count() else {
            let form = with_rows(shape, &[]);
            let stacked = |size| [&form[..axis], &[fixed(size)], &form[axis..]].concat();
            let [input, other] = ["input", "other"].map(|name| Tensor::input(name, dtype, &stacked(1)).shaped(shape));
            return Ok(vec![input, other, Tensor::output("out", dtype, &stacked(2))]);
        };
        let (size, count) = (shape[axis], params::positive(case, name)?);
        let most = if *self == Self::Split {
            size.saturating_sub(1)
        } else if *self == Self::Scatter {
            size
        } else {
            usize::MAX
        };
        require(count <= most, name, || format!("`{name}` must be at most {most}"))?;
        let form = |size| -> Vec<Dim> {
            let mut form = with_rows(shape, &[axis]);
            form[axis] = fixed(size);
            form
        };
        let (input, output) = (
            |name, size| Tensor::input(name, dtype, &form(size)),
            |name, size| Tensor::output(name, dtype, &form(size)),
        );
        let index = Tensor::input("index", DType::I64, &form(count));
        let rest = match self {
            Self::Cat => vec![input("other", count), output("out", size + count)],
            Self::Split => vec![output("first", count), output("second", size - count)],
            Self::Gather => vec![index, output("out", count)],
            Self::IndexSelect => vec![Tensor::input("index", DType::I64, &[fixed(count)]).flat(), output("out", count)],
            _ => vec![index, input("src", count), output("out", size)],
        };
        Ok([vec![input("input", size)], rest].concat())
    }

    fn formula(&self, inputs: &Inputs) -> Outputs {
        let (input, axis) = (&inputs["input"], self.axis(inputs.case).expect("the case is valid"));
        let out = match self {
            Self::Cat | Self::Stack => Array::joined(axis, &[input.clone(), inputs["other"].clone()]),
            Self::Split => {
                let cut = inputs.case.integer("split_size");
                return vec![
                    ("first", input.sliced(axis, 0..cut)),
                    ("second", input.sliced(axis, cut..input.shape[axis])),
                ];
            }
            Self::Gather => input.gathered(axis, &inputs["index"]),
            Self::IndexSelect => input.picked(
                axis,
                &Vec::from_iter(inputs["index"].value.iter().map(|&position| position as usize)),
                0.0,
            ),
            Self::Scatter => {
                let [(rows, len), (positions, count), (sources, _)] =
                    ["input", "index", "src"].map(|name| inputs[name].as_rows(&[axis]));
                let mut rows = rows.into_owned();
                for (number, (&position, &source)) in positions.value.iter().zip(&sources.value).enumerate() {
                    rows.value[number / count * len + position as usize] = source;
                }
                rows.rows_put_back(&input.shape, &[axis])
            }
        };
        vec![("out", out)]
    }

    fn fills(&self, _: &Case, _: &Contract) -> Vec<Fill> {
        movement::FILLS.into()
    }

    fn draw(&self, data: &mut Data) {
        movement::draw_bits(data, &["input", "other", "src"]);
        if data.has("index") {
            let (size, axis) =
                (axis_size(data.case), if *self == Self::IndexSelect { 0 } else { params::dim(data.case) });
            data.set_rows("index", &[axis], |row, _, random| match self {
                Self::Scatter => {
                    row.iter_mut().zip(random.permutation(size)).for_each(|(entry, position)| *entry = position.into())
                }
                _ => row.fill_with(|| if random.one_in(8) { size - 1 } else { random.below(size) } as f64),
            });
        }
    }

    fn draw_case(&self, draw: &mut Draw) {
        let (shape, axis) = if matches!(self, Self::Gather | Self::Scatter) {
            draw.rows(true)
        } else {
            let shape = draw.elements();
            let axis = draw.random.below(shape.len());
            draw.set("dim", Value::signed(axis as i64));
            (shape, axis)
        };
        if let Some(Param { name, .. }) = self.count() {
            let count = draw.up_to(shape[axis] + 3);
            draw.set(name, count);
        }
    }

    fn rounds(&self) -> usize {
        32
    }

    fn is_bitwise(&self, _: &Case) -> bool {
        true
    }
}
