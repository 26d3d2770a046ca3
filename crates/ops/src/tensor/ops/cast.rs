//! `cast`: conversion between any two types.

use kernelproof_numerics::DType::{self, Bf16, Bool, E4m3, E5m2, F16, F32, F64, I8, I32, I64, U8};
use kernelproof_numerics::{Float, Format};

use super::unary::{self, KINKS, MODERATE, RANGE};
use crate::case::Case;
use crate::contract::Contract;
use crate::param::{Kind, Param};
use crate::recipe::{Aim, Fill};
use crate::tensor::TensorOp;
use crate::tensor::engine::{
    Data, Definition, Draw, EXHAUSTIVE, Inputs, Outputs, SPECIAL, Tensor, Valid, params, require,
};

/// Halfway between two values of the output, and one step of the input to either side.
const TIES: Fill = Fill::new("ties", Aim::Precision);
const DTYPES: &[DType] = &[F32, F64, F16, Bf16, E4m3, E5m2, I8, U8, I32, I64, Bool];

struct Cast;

pub fn ops() -> Vec<TensorOp> {
    vec![TensorOp::new("cast", "converts: to the nearest float, or towards zero to an integer", Cast)]
}

impl Definition for Cast {
    fn params(&self) -> Vec<Param> {
        let out = Param::new("out", Kind::Type, "type of the result; bf16 from f32, else f32", |case| {
            if case.dtype() == F32 { Bf16 } else { F32 }.into()
        });
        vec![params::SHAPE, Param { always_shown: true, ..out }, unary::EXHAUSTIVE_FLAG]
    }

    fn dtypes(&self) -> &[DType] {
        DTYPES
    }

    fn tensors(&self, case: &Case) -> Valid<Vec<Tensor>> {
        let (form, out) = (unary::form(case)?, case.type_of("out"));
        require(DTYPES.contains(&out), "out", || format!("cast has no type {out}"))?;
        require(!(unary::is_exhaustive(case) && case.dtype() == Bool), "exhaustive", || {
            "every fill of bool is exhaustive".into()
        })?;
        Ok(vec![Tensor::input("input", case.dtype(), &form), Tensor::output("out", out, &form)])
    }

    fn formula(&self, inputs: &Inputs) -> Outputs {
        let (input, out) = (&inputs["input"], inputs.case.type_of("out"));
        let converted = match out.format() {
            _ if out == Bool => input.stepped(|value| f64::from(value != 0.0)),
            // What does not fit wraps or saturates, as the processor has it.
            format @ Format::Int { .. } => {
                let misfits = input
                    .mapped(|value| f64::from(!(value.trunc() >= format.min() && value.trunc() < format.max() + 1.0)));
                input.stepped(f64::trunc).unchecked_where(&misfits)
            }
            // Hardly anything converts to a narrow type but from f32. Going through f16 must be declared.
            Format::Float(float) if float.bytes <= 2 => {
                let through = |format: DType| input.stepped(|value| format.format().round(value));
                let allowed = input.clone().or(&through(F32));
                let is_declared = inputs.judged.is_some_and(|(_, contract)| contract.intermediate_bits <= 11);
                if is_declared && float.bytes == 1 { allowed.or(&through(F16)) } else { allowed }
            }
            Format::Float(_) => input.clone(),
        };
        vec![("out", converted)]
    }

    fn fills(&self, case: &Case, _: &Contract) -> Vec<Fill> {
        match case.dtype() {
            _ if unary::is_exhaustive(case) => vec![MODERATE, EXHAUSTIVE],
            dtype if dtype.is_integer() => vec![MODERATE, RANGE, TIES],
            _ => vec![MODERATE, TIES, KINKS, RANGE, SPECIAL],
        }
    }

    fn draw(&self, data: &mut Data) {
        let (fill, from, to) = (data.fill, data.case.dtype(), data.case.type_of("out").format());
        let spacing = |format: Format, value: f64| format.float().map_or(1.0, |float| float.ulp(value));
        let most_bits = from.format().precision().min(52) as i32;
        if from == Bool {
            data.get("input");
        } else if fill == TIES {
            data.set("input", |random| {
                let size = Data::log_uniform(random, -4, if from.is_integer() { most_bits - 2 } else { 6 });
                let tie = to.round(size.clamp(-to.max() / 2.0, to.max() / 2.0));
                let tie = tie + spacing(to, tie) / 2.0;
                tie + spacing(from.format(), tie) * random.pick(&[0.0, 0.0, 1.0, -1.0])
            });
        } else if from.is_integer() && fill != EXHAUSTIVE {
            data.set("input", |random| Data::log_uniform(random, -1, if fill == RANGE { most_bits - 1 } else { 6 }));
        } else {
            unary::draw_elements(data, "input", 1);
        }
    }

    fn draw_case(&self, draw: &mut Draw) {
        unary::draw_shape(draw, true);
        draw.set("out", DTYPES[(draw.round + 2) % DTYPES.len()]);
    }

    fn rounds(&self) -> usize {
        66
    }

    /// Only a format with the range of f32 has subnormals that hardware flushes.
    fn amend(&self, case: &Case, contract: &mut Contract) {
        let is_wide = |dtype: DType| {
            dtype.format().float().is_some_and(|format| format.exponent_bits >= Float::F32.exponent_bits)
        };
        let out = case.type_of("out");
        contract.flushes_subnormals = is_wide(case.dtype()) && (is_wide(out) || out.is_integer());
    }
}
