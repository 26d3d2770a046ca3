//! The types and scalars of a product, shared by every op that is one.

use kernelproof_numerics::{DType, Stream};

use crate::case::{Case, CaseError};
use crate::contract::Contract;
use crate::param::{Kind, Param, Scalar, Value};

use DType::{Bf16, C64, C128, E4m3, E4m3Fnuz, E5m2, E5m2Fnuz, F16, F32, F64, I8, I32, Tf32, U8};

pub const DTYPES: &[DType] = &[F32, F64, C64, C128, F16, Bf16, Tf32, E4m3, E5m2, E4m3Fnuz, E5m2Fnuz, I8, U8];

pub const BTYPE: Param =
    Param::new("btype", Kind::Type, "type of B; A's, or i8 with u8", |case| b_types(case.dtype())[0].into());
pub const OUT: Param = Param::new(
    "out",
    Kind::Type,
    "type of the result; A's, or f32 with tf32, bf16 with 8-bit floats, i32 with integers",
    |case| out_types(case.dtype())[0].into(),
);
pub const COMPUTE: Param =
    Param::new("compute", Kind::Type, "type of sums and scalars; at least 32 bits wide", |case| {
        compute_types(case.dtype())[0].into()
    });
pub const SCALE_A: Param = Param::new("scale_a", Kind::Scalar, "factor on A, for 8-bit floats; 1", |_| 1.0.into());
pub const SCALE_B: Param = Param::new("scale_b", Kind::Scalar, "factor on B, for 8-bit floats; 1", |_| 1.0.into());

// In these three lists the default comes first.

fn b_types(dtype: DType) -> Vec<DType> {
    match dtype {
        E4m3 => vec![E4m3, E5m2],
        E5m2 => vec![E5m2, E4m3],
        E4m3Fnuz => vec![E4m3Fnuz, E5m2Fnuz],
        E5m2Fnuz => vec![E5m2Fnuz, E4m3Fnuz],
        I8 | U8 => vec![I8, U8],
        _ => vec![dtype],
    }
}

fn out_types(dtype: DType) -> Vec<DType> {
    match dtype {
        F16 | Bf16 => vec![dtype, F32],
        Tf32 => vec![F32],
        I8 | U8 => vec![I32],
        _ if dtype.is_fp8() => vec![Bf16, F32, F16, dtype],
        _ => vec![dtype],
    }
}

fn compute_types(dtype: DType) -> &'static [DType] {
    match dtype {
        F32 => &[F32, F64],
        F64 => &[F64],
        C64 => &[C64, C128],
        C128 => &[C128],
        F16 => &[F32, F16],
        I8 | U8 => &[I32],
        _ => &[F32],
    }
}

pub fn operand_types(case: &Case) -> [DType; 3] {
    [case.dtype(), case.type_of("btype"), case.type_of("out")]
}

/// A scalar as the kernel receives it.
pub fn rounded_scalar(case: &Case, name: &str) -> Scalar {
    let (scalar, format) = (case.scalar(name), case.type_of("compute").format());
    Scalar::new(format.round(scalar.re), format.round(scalar.im))
}

pub fn scales(case: &Case) -> [f64; 2] {
    if case.dtype().is_fp8() { ["scale_a", "scale_b"].map(|name| rounded_scalar(case, name).re) } else { [1.0; 2] }
}

pub fn contract(case: &Case) -> Contract {
    let [a, b, out] = operand_types(case);
    let wider = if a.format().precision() >= b.format().precision() { a } else { b };
    Contract::of_types(wider, case.type_of("compute"), out)
}

/// Checks the type parameters, the scales, and the scalars that `scalars` names.
pub fn validate(case: &Case, scalars: &[&str]) -> Result<(), CaseError> {
    let dtype = case.dtype();
    let (b, out) = (b_types(dtype), out_types(dtype));
    for (name, allowed) in [("btype", &b[..]), ("out", &out), ("compute", compute_types(dtype))] {
        let given = case.type_of(name);
        if !allowed.contains(&given) {
            let allowed: Vec<_> = allowed.iter().map(|dtype| dtype.name()).collect();
            return Err(CaseError::in_param(
                name,
                format!("with {dtype}, `{name}` can be {}, not {given}", allowed.join(" or ")),
            ));
        }
    }
    for name in scalars.iter().chain(&["scale_a", "scale_b"]) {
        let Some(value @ &Value::Scalar(given)) = case.get(name) else { continue };
        let is_scale = !scalars.contains(name);
        let wanted = if given == 1.0.into() {
            continue;
        } else if is_scale && !dtype.is_fp8() {
            "1"
        } else if given.im != 0.0 && !dtype.is_complex() {
            "real"
        } else if dtype.is_integer() && (given.re.fract() != 0.0 || given.re.abs() > 65536.0) {
            "a whole number up to 65536 in size"
        } else if !rounded_scalar(case, name).is_finite() {
            "within the range of the compute type"
        } else if is_scale && rounded_scalar(case, name).re <= 0.0 {
            "positive"
        } else {
            continue;
        };
        return Err(CaseError::in_param(name, format!("with {dtype}, `{name}` must be {wanted}, not {value}")));
    }
    Ok(())
}

/// Type parameters and scales for one case of a sweep, whose sums have `depth` terms.
pub fn draw(dtype: DType, depth: usize, random: &mut Stream) -> Vec<(&'static str, Value)> {
    let out = random.pick(&out_types(dtype)[..if dtype.is_fp8() { 3 } else { out_types(dtype).len() }]);
    let mut named = vec![("out", out.into())];
    if dtype == F16 && out == F16 && random.one_in(3) && depth <= 8192 {
        named.push(("compute", F16.into()));
    }
    if dtype.bytes() == 1 && random.one_in(3) {
        named.push(("btype", b_types(dtype)[1].into()));
    }
    if dtype.is_fp8() && random.one_in(3) {
        named.extend(["scale_a", "scale_b"].map(|name| (name, random.pick(&[0.25, 0.5, 2.0]).into())));
    }
    named
}

/// A scalar that is not 0 or 1. Unless `inexact`, multiplying by it never rounds.
pub fn draw_scalar(dtype: DType, inexact: bool, random: &mut Stream) -> Scalar {
    let real = match (dtype.is_integer(), inexact) {
        (true, _) => random.pick(&[-1.0, 2.0, -3.0]),
        (false, false) => random.pick(&[-1.0, 2.0, -0.5, 0.25]),
        (false, true) => random.pick(&[0.7, 1.3, -3.0]),
    };
    match dtype.is_complex() && random.coin() {
        true if inexact => Scalar::new(real, -0.9),
        true => Scalar::new(0.0, real),
        false => real.into(),
    }
}

/// Scalars on which kernels take shortcuts, and those that a careless test mistakes for them.
pub fn special_scalars(dtype: DType) -> Vec<Scalar> {
    let reals: &[f64] = match dtype {
        I8 | U8 => &[0.0, 1.0, -1.0, 2.0, 3.0],
        F32 | C64 | Bf16 | Tf32 => &[0.0, 1.0, -1.0, 2.0, 0.7, 1.0001, 1e-12, 3e9],
        F64 | C128 => &[0.0, 1.0, -1.0, 2.0, 0.7, 1.0000000001, 1e-60, 3e50],
        _ => &[0.0, 1.0, -1.0, 2.0, 0.7, 1.01],
    };
    let complex = [(0.0, 1.0), (0.0, -0.7), (1.0, 1.0), (1.0, -2.0), (0.7, -0.9)].map(|(re, im)| Scalar::new(re, im));
    reals.iter().map(Scalar::from).chain(complex.into_iter().filter(|_| dtype.is_complex())).collect()
}
