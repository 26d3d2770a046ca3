//! What functions of one tensor's elements share, with their gradients: operands, data and sweeps.

use kernelproof_numerics::{Array, DType, exponent};

use crate::case::Case;
use crate::contract::Contract;
use crate::op::Tier;
use crate::param::{Kind, Param, Value};
use crate::recipe::{Aim, Fill};
use crate::tensor::TensorOp;
use crate::tensor::engine::{
    Data, Definition, Draw, EXHAUSTIVE, FLOATS, Inputs, NORMAL, Outputs, SPECIAL, Tensor, Valid, params, require,
    whole, with_rows,
};

/// 3·N(0,1), which reaches the bends of activations.
const BROAD: Fill = Fill::new("broad", Aim::Structure);
/// Halves, zeros of both signs and the op's own parameters, where formulas have their kinks.
pub const KINKS: Fill = Fill::new("kinks", Aim::Structure);
/// Magnitudes from 2^-12 to 2^7, where approximations change branch and exponentials overflow.
pub const MODERATE: Fill = Fill::new("moderate", Aim::Structure);
/// Every magnitude of the format.
pub const RANGE: Fill = Fill::new("range", Aim::Structure);

const DTYPES: &[DType] = &[DType::F32, DType::F64, DType::F16, DType::Bf16, DType::E4m3, DType::E5m2];
pub const EXHAUSTIVE_FLAG: Param = Param::of_operands(
    "exhaustive",
    Kind::Flag,
    "whether to try every input of an 8- or 16-bit type, and report the worst error; false",
    |_| false.into(),
);

pub type Formula = fn(&Case, &Array) -> Array;

#[derive(Clone, Copy)]
pub struct Unary {
    pub name: &'static str,
    pub summary: &'static str,
    pub formula: Formula,
    pub params: &'static [Param],
    pub draw_params: fn(&mut Draw),
    /// Whether negative inputs are outside its domain, and so are mostly left out.
    pub is_positive: bool,
    /// The name of what the forward pass saves, and the slope as a function of that.
    pub slope: Option<(&'static str, Formula)>,
}

impl Unary {
    pub const fn new(name: &'static str, summary: &'static str, formula: Formula) -> Self {
        Self { name, summary, formula, params: &[], draw_params: |_| {}, is_positive: false, slope: None }
    }

    pub const fn with(self, params: &'static [Param], draw_params: fn(&mut Draw)) -> Self {
        Self { params, draw_params, ..self }
    }

    pub const fn positive(self) -> Self {
        Self { is_positive: true, ..self }
    }

    pub const fn slope(self, saved: &'static str, slope: Formula) -> Self {
        Self { slope: Some((saved, slope)), ..self }
    }

    pub fn ops(self) -> Vec<TensorOp> {
        let both = super::with_backward(self.name, self.summary, |is_backward| Pass {
            op: self,
            slope: self.slope.filter(|_| is_backward),
        });
        both.into_iter().take(1 + usize::from(self.slope.is_some())).collect()
    }
}

struct Pass {
    op: Unary,
    /// If this is the gradient.
    slope: Option<(&'static str, Formula)>,
}

pub fn is_exhaustive(case: &Case) -> bool {
    case.get("exhaustive") == Some(&true.into())
}

/// The form of an op that treats each element alike. An exhaustive case repeats nothing.
pub fn form(case: &Case) -> Valid<Vec<crate::tensor::engine::Dim>> {
    let (shape, codes) = (params::shape_of(case, ..)?, 256f64.powi(case.dtype().bytes() as i32));
    if !is_exhaustive(case) {
        return Ok(with_rows(shape, &[]));
    }
    let fits = case.dtype().bytes() <= 2 && shape.iter().product::<usize>() as f64 >= codes;
    require(fits, "exhaustive", || {
        "`exhaustive` needs an 8- or 16-bit type, and an element for each of its values".into()
    })?;
    Ok(whole(shape))
}

/// The first cases of `nightly` try every input.
pub fn draw_shape(draw: &mut Draw, may_exhaust: bool) {
    if may_exhaust && draw.tier == Tier::Nightly && draw.dtype.bytes() <= 2 && draw.round < 4 {
        draw.set("shape", vec![1usize << (8 * draw.dtype.bytes())]);
        draw.set("exhaustive", true);
    } else {
        draw.elements();
    }
}

/// Draws one input for any of the fills here. `share` is the part of the format's exponents that `range` uses.
pub fn draw_elements(data: &mut Data, name: &str, share: i32) {
    let (fill, format, stored) = (data.fill, data.format(), data.dtype(name).format());
    let (least, most) = (format.min_exponent - format.precision as i32 + 1, exponent(format.max()));
    let scalars = data
        .case
        .values()
        .iter()
        .filter_map(|value| if let Value::Scalar(scalar) = value { Some(scalar.re) } else { None });
    let kinks = Vec::from_iter(
        scalars.chain([0.0, -0.0, 1.0, -1.0, 3.0, -3.0, 6.0]).map(|kink| kink.clamp(-format.max(), format.max())),
    );
    data.keeps_subnormals |= share == 1 && (fill == RANGE || fill == EXHAUSTIVE);
    let (finite_only, mut code) = (data.contract.finite_only, 0);
    data.set(name, |random| match fill {
        EXHAUSTIVE => {
            code += 1;
            Some(stored.decode(code % (1 << (8 * stored.bytes()))))
                .filter(|value| value.is_finite() || !finite_only)
                .unwrap_or(0.0)
        }
        KINKS if random.coin() => random.pick(&kinks),
        KINKS => random.signed(16) / 2.0,
        MODERATE => Data::log_uniform(random, -12, 6),
        RANGE => Data::log_uniform(random, least / share, most / share).clamp(-format.max(), format.max()),
        NORMAL => random.normal(),
        _ => 3.0 * random.normal(),
    });
    if fill == SPECIAL {
        // Rounding by adding to the bits carries out of a NaN that has them all set.
        let specials = [f64::NAN, f64::from_bits(u64::MAX >> 1), f64::INFINITY, f64::NEG_INFINITY];
        data.sprinkle(name, 3, &specials[..if format.has_infinity() { 4 } else { 2 }]);
    }
}

impl Definition for Pass {
    fn params(&self) -> Vec<Param> {
        [&[params::SHAPE], self.op.params]
            .concat()
            .into_iter()
            .chain(self.slope.is_none().then_some(EXHAUSTIVE_FLAG))
            .collect()
    }

    fn dtypes(&self) -> &[DType] {
        if self.slope.is_some() { FLOATS } else { DTYPES }
    }

    fn tensors(&self, case: &Case) -> Valid<Vec<Tensor>> {
        let (form, dtype) = (form(case)?, case.dtype());
        if case.get("min_val").is_some() {
            params::within(case, "max_val", case.real("min_val"), f64::MAX)?;
        } else if case.get("threshold").is_some() {
            params::within(case, "beta", 1e-6, 1e6)?;
            params::within(case, "threshold", 0.0, 80.0)?;
        }
        Ok(match self.slope {
            None => vec![Tensor::input("input", dtype, &form), Tensor::output("out", dtype, &form)],
            Some((saved, _)) => vec![
                Tensor::input("grad_out", dtype, &form),
                Tensor::input(saved, dtype, &form),
                Tensor::output("grad_input", dtype, &form),
            ],
        })
    }

    fn formula(&self, inputs: &Inputs) -> Outputs {
        match self.slope {
            None => vec![("out", (self.op.formula)(inputs.case, &inputs["input"]))],
            Some((saved, slope)) => vec![("grad_input", &inputs["grad_out"] * slope(inputs.case, &inputs[saved]))],
        }
    }

    fn fills(&self, case: &Case, _: &Contract) -> Vec<Fill> {
        match self.slope {
            None if is_exhaustive(case) => vec![BROAD, EXHAUSTIVE],
            None => vec![BROAD, MODERATE, NORMAL, KINKS, RANGE, SPECIAL],
            Some(_) => vec![BROAD, MODERATE, NORMAL, KINKS, RANGE],
        }
    }

    fn draw(&self, data: &mut Data) {
        let name = self.slope.map_or("input", |slope| slope.0);
        draw_elements(data, name, 1);
        if self.op.is_positive && (self.slope.is_some() || ![KINKS, SPECIAL, EXHAUSTIVE].contains(&data.fill)) {
            let magnitudes = data.get(name).abs();
            data.put(name, magnitudes.value);
        }
        if name == "output" {
            let output = (self.op.formula)(data.case, data.get(name));
            data.put(name, output.value);
        }
    }

    fn draw_case(&self, draw: &mut Draw) {
        draw_shape(draw, self.slope.is_none());
        (self.op.draw_params)(draw);
    }

    fn rounds(&self) -> usize {
        32
    }
}
