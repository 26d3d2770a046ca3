//! Functions of two tensors that broadcast, `where`, and `prelu`.

use kernelproof_numerics::{Array, DType};

use super::activations::above_zero;
use super::unary::{KINKS, MODERATE, RANGE, draw_elements};
use super::with_backward;
use crate::case::Case;
use crate::contract::Contract;
use crate::param::{Fitting, Kind, Param, Value};
use crate::recipe::Fill;
use crate::tensor::TensorOp;
use crate::tensor::engine::{
    Data, Definition, Dim, Draw, FLOATS, Inputs, NORMAL, Outputs, SMALL, SPECIAL, Tensor, Valid, params, require,
    with_rows,
};

const NUMBERS: &[DType] = &[DType::F32, DType::F64, DType::F16, DType::Bf16, DType::I32];

#[derive(Clone, Copy)]
enum Rule {
    /// One operation of IEEE 754, which only the output rounds.
    Exact(fn(f64, f64) -> f64),
    /// A NaN in either operand gets through.
    Extreme(fn(f64, f64) -> f64),
    Comparison(fn(&f64, &f64) -> bool),
    Logical(fn(bool, bool) -> bool),
    Rounded(fn(&Array, &Array) -> Array),
    Power,
    Where,
    Not,
}

pub fn ops() -> Vec<TensorOp> {
    use Rule::*;
    let rules = [
        ("add", "input + other", Exact(|a, b| a + b)),
        ("sub", "input - other", Exact(|a, b| a - b)),
        ("mul", "input * other", Exact(|a, b| a * b)),
        ("div", "input / other", Rounded(|a, b| a / b)),
        ("floor_divide", "input / other, rounded down", Rounded(floor_divide)),
        ("squared_difference", "(input - other) ^ 2", Rounded(|a, b| (a - b).squared())),
        ("pow", "input ^ other", Power),
        ("maximum", "the larger of input and other", Extreme(f64::max)),
        ("minimum", "the smaller of input and other", Extreme(f64::min)),
        ("eq", "input == other", Comparison(f64::eq)),
        ("ne", "input != other", Comparison(f64::ne)),
        ("lt", "input < other", Comparison(f64::lt)),
        ("le", "input <= other", Comparison(f64::le)),
        ("gt", "input > other", Comparison(f64::gt)),
        ("ge", "input >= other", Comparison(f64::ge)),
        ("logical_and", "input and other", Logical(|a, b| a && b)),
        ("logical_or", "input or other", Logical(|a, b| a || b)),
        ("logical_not", "not input", Not),
        ("where", "input where condition holds, and else other", Where),
    ];
    let prelu =
        with_backward("prelu", "input, times its channel's weight below zero", |is_backward| Prelu { is_backward });
    rules.into_iter().map(|(name, summary, rule)| TensorOp::new(name, summary, rule)).chain(prelu).collect()
}

/// A quotient that is a whole number must not slip below it.
fn floor_divide(input: &Array, other: &Array) -> Array {
    let quotient = input / other;
    let remainder = input.combined(other, |a, b| (a / b).round().mul_add(b, -a));
    let is_whole = remainder
        .combined(&quotient, |remainder, quotient| f64::from(remainder == 0.0 && quotient.abs() <= 256.0))
        .without_error();
    above_zero(
        &is_whole,
        &quotient.mapped(f64::round),
        &quotient.stepped(f64::floor).or(&quotient.stepped(f64::floor).charged(1.0)),
    )
}

impl Definition for Rule {
    fn params(&self) -> Vec<Param> {
        let other = Param::of_operands(
            "other_shape",
            Kind::Shape,
            "of `other`, which broadcasts with the input; the same",
            |case| case.shape("shape").to_vec().into(),
        );
        [params::SHAPE]
            .into_iter()
            .chain((!matches!(self, Self::Not)).then_some(other.fitted(Fitting::Strided)))
            .collect()
    }

    fn dtypes(&self) -> &[DType] {
        match self {
            Self::Logical(_) | Self::Not => &[DType::Bool],
            Self::Rounded(_) | Self::Power => FLOATS,
            _ => NUMBERS,
        }
    }

    fn tensors(&self, case: &Case) -> Valid<Vec<Tensor>> {
        let (own, dtype) = (params::shape_of(case, ..)?, case.dtype());
        let other = if matches!(self, Self::Not) { own } else { case.shape("other_shape") };
        let joint = Array::joint_shape(&[own, other]);
        let fits =
            joint.len() <= 8 && other.iter().rev().zip(joint.iter().rev()).all(|(size, all)| [1, *all].contains(size));
        require(fits, "other_shape", || format!("`other_shape` does not broadcast with {}", Value::Shape(own.into())))?;
        let form = with_rows(&joint, &[]);
        let input = |name, dtype, shape: &[usize]| {
            let dims = form[form.len() - shape.len()..]
                .iter()
                .zip(shape)
                .map(|(&dim, &size)| if size == dim.size { dim } else { Dim::ONE });
            Tensor::input(name, dtype, &Vec::from_iter(dims))
        };
        let mut all = Vec::from_iter(matches!(self, Self::Where).then(|| input("condition", DType::Bool, own)));
        all.push(input("input", dtype, own));
        all.extend((!matches!(self, Self::Not)).then(|| input("other", dtype, other)));
        all.push(Tensor::output("out", if matches!(self, Self::Comparison(_)) { DType::Bool } else { dtype }, &form));
        Ok(all)
    }

    fn formula(&self, inputs: &Inputs) -> Outputs {
        let input = &inputs["input"];
        let other = inputs.get("other").unwrap_or(input);
        let out = match *self {
            Self::Exact(operate) => input.combined(other, operate),
            Self::Extreme(pick) => {
                input.combined(other, |a, b| if a.is_nan() || b.is_nan() { f64::NAN } else { pick(a, b) })
            }
            Self::Comparison(holds) => input.combined(other, |a, b| f64::from(holds(&a, &b))),
            Self::Logical(holds) => input.combined(other, |a, b| f64::from(holds(a != 0.0, b != 0.0))),
            Self::Rounded(formula) => formula(input, other),
            Self::Power => input.pow(other),
            Self::Where => above_zero(&inputs["condition"], input, other),
            Self::Not => input.mapped(|value| 1.0 - value),
        };
        vec![("out", out)]
    }

    fn fills(&self, case: &Case, _: &Contract) -> Vec<Fill> {
        match self {
            _ if case.dtype().is_integer() => vec![NORMAL, SMALL, RANGE],
            Self::Power => vec![NORMAL, MODERATE, KINKS],
            Self::Rounded(_) => vec![NORMAL, MODERATE, KINKS, RANGE],
            _ => vec![NORMAL, MODERATE, KINKS, RANGE, SPECIAL],
        }
    }

    fn draw(&self, data: &mut Data) {
        let (fill, dtype) = (data.fill, data.case.dtype());
        match dtype {
            DType::Bool => {}
            // No sum or product overflows, and large inputs have more bits than a float.
            DType::I32 => [("input", 1 << 26), ("other", 15)].into_iter().for_each(|(name, most)| {
                data.set(name, |random| {
                    random.signed(if fill == RANGE {
                        most
                    } else if fill == SMALL {
                        2
                    } else {
                        30_000
                    })
                });
            }),
            _ if matches!(self, Self::Power) && fill != KINKS => {
                draw_elements(data, "input", 3);
                let magnitudes = data.get("input").abs();
                data.put("input", magnitudes.value);
            }
            _ => ["input", "other"].into_iter().for_each(|name| draw_elements(data, name, 3)),
        }
    }

    fn draw_case(&self, draw: &mut Draw) {
        let shape = draw.elements();
        if matches!(self, Self::Not) || draw.random.coin() {
            return;
        }
        let mut thinned = |skip: usize| {
            Vec::from_iter(shape.iter().skip(skip).map(|&size| if draw.random.one_in(3) { 1 } else { size }))
        };
        let (own, other) = (thinned(0), thinned(shape.len() / 3 + shape[0] % 2));
        draw.set("other_shape", other);
        if draw.random.one_in(3) {
            draw.set("shape", own);
        }
    }

    fn rounds(&self) -> usize {
        32
    }
}

struct Prelu {
    is_backward: bool,
}

impl Definition for Prelu {
    fn params(&self) -> Vec<Param> {
        vec![params::IMAGE_SHAPE, params::on("per_channel", "or else there is one weight; true")]
    }

    fn tensors(&self, case: &Case) -> Valid<Vec<Tensor>> {
        let (shape, dtype) = (params::shape_of(case, 2..)?, case.dtype());
        let shared = Vec::from_iter((0..shape.len()).filter(|&axis| axis != 1 || !case.flag("per_channel")));
        let form = with_rows(shape, if self.is_backward { &shared } else { &[] });
        let weights =
            Vec::from_iter((0..shape.len()).map(|axis| if shared.contains(&axis) { Dim::ONE } else { form[axis] }));
        let per_channel = |tensor: Tensor| tensor.shaped(&[weights[1].size]).flat();
        let mut all = super::neighbour_norms::same_form(case, &form, self.is_backward);
        all.insert(all.len() - 1, per_channel(Tensor::input("weight", dtype, &weights)));
        all.extend(self.is_backward.then(|| per_channel(Tensor::output("grad_weight", dtype, &weights))));
        Ok(all)
    }

    fn formula(&self, inputs: &Inputs) -> Outputs {
        let (input, weight) = (&inputs["input"], &inputs["weight"]);
        let Some(grad_out) = inputs.get("grad_out") else {
            return vec![("out", above_zero(input, input, &(input * weight)))];
        };
        let shared = Vec::from_iter((0..input.rank()).filter(|&axis| weight.shape[axis] == 1));
        let grad_weight = above_zero(input, &input.constant(0.0), &(input * grad_out)).sum(&shared);
        vec![("grad_input", above_zero(input, grad_out, &(grad_out * weight))), ("grad_weight", grad_weight)]
    }

    fn fills(&self, _: &Case, _: &Contract) -> Vec<Fill> {
        vec![NORMAL, KINKS]
    }

    fn draw(&self, data: &mut Data) {
        draw_elements(data, "input", 3);
    }

    fn draw_case(&self, draw: &mut Draw) {
        let (channels, rank) = (draw.channels(), draw.random.pick(&[0, 1, 2, 2, 3]));
        let shape = draw.images(channels, rank);
        draw.set("shape", shape);
        draw.maybe("per_channel", 4, &[false]);
    }

    fn rounds(&self) -> usize {
        32
    }
}
