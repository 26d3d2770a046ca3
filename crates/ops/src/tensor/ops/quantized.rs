//! What products of 8-bit integers add to a convolution or a matrix product: zero points, and requantising.

use kernelproof_numerics::{Accumulator, Array, DType, Precision};

use crate::case::Case;
use crate::param::{Kind, Param, Value};
use crate::recipe::{Aim, Fill};
use crate::tensor::engine::{Data, Draw, Inputs, SMALL, Valid, params, require};

/// The extremes show saturation in 16 bits, and large sums of one sign show a float accumulator.
const FULL_RANGE: Fill = Fill::new("full-range", Aim::Precision);
const SAME_SIGN: Fill = Fill::new("same-sign", Aim::Precision);
pub const FILLS: [Fill; 3] = [SMALL, FULL_RANGE, SAME_SIGN];

pub const DTYPES: &[DType] = &[DType::U8, DType::I8];
const ZERO_POINTS: [&str; 3] = ["input_zero_point", "weight_zero_point", "out_zero_point"];

pub const PARAMS: [Param; 4] = [
    Param::new(ZERO_POINTS[0], Kind::Signed, "taken from each input; 0", |_| Value::signed(0)),
    Param::new(ZERO_POINTS[1], Kind::Signed, "taken from each weight, which is i8; 0", |_| Value::signed(0)),
    Param::new("out", Kind::Type, "i32 for the sums, or i8 or u8 to multiply them by `scale`; i32", |_| {
        DType::I32.into()
    }),
    Param::new(ZERO_POINTS[2], Kind::Signed, "added to each 8-bit result; 0", |_| Value::signed(0)),
];

pub fn is_requantized(case: &Case) -> bool {
    case.type_of("out") != DType::I32
}

pub fn product_types(case: &Case) -> Option<[DType; 3]> {
    Some([case.dtype(), DType::I8, DType::I32])
}

pub fn validate(case: &Case, terms: f64) -> Valid<()> {
    let out = case.type_of("out");
    require([DType::I32, DType::I8, DType::U8].contains(&out), "out", || {
        format!("`out` can be i32, i8 or u8, not {out}")
    })?;
    for (name, dtype) in ZERO_POINTS.into_iter().zip([case.dtype(), DType::I8, out]) {
        let (least, most) = if dtype == DType::I32 { (0.0, 0.0) } else { (dtype.format().min(), dtype.format().max()) };
        let is_held = (least..=most).contains(&(params::number_of(case, name)? as f64));
        require(is_held, name, || format!("with {dtype}, `{name}` must lie from {least} to {most}"))?;
    }
    require(terms <= 32768.0, "shape", || "a sum of more than 32768 products may overflow 32 bits".into())
}

fn zero_point(case: &Case, which: usize) -> f64 {
    case.signed(ZERO_POINTS[which])[0] as f64
}

/// The input and the weight, less their zero points.
pub fn factors(inputs: &Inputs) -> [Array; 2] {
    [(0, "input"), (1, "weight")].map(|(which, name)| {
        let zero = zero_point(inputs.case, which);
        inputs[name].mapped(|value| value - zero)
    })
}

/// Kernels scale in f32. The output's format then rounds and saturates.
pub fn requantize(mut sums: Array, inputs: &Inputs) -> Array {
    let Some(scale) = inputs.get("scale") else { return sums };
    let accumulator = Accumulator { bits: 24, truncates: false };
    sums.precision = sums.precision.map(|precision| Precision { accumulator, ..precision });
    sums.charged(3.0) * scale + zero_point(inputs.case, 2)
}

pub fn draw(data: &mut Data, terms: f64) {
    let (fill, mut typical) = (data.fill, 1.0);
    for (which, name) in ["input", "weight"].into_iter().enumerate() {
        let (format, zero) = (data.dtype(name).format(), zero_point(data.case, which));
        let (least, most) = (format.min(), format.max());
        let far = if most - zero > zero - least { most } else { least };
        data.set(name, |random| match fill {
            SMALL => {
                let step = random.signed(2);
                if (least..=most).contains(&(zero + step)) { zero + step } else { zero - step }
            }
            SAME_SIGN => far - (random.below(32) as f64).copysign(far - zero),
            _ if random.one_in(4) => random.pick(&[least, most]),
            _ => least + random.below(256) as f64,
        });
        typical *= if fill == SMALL { 1.5 } else { 100.0 };
    }
    let limit = if fill == SMALL { 8 } else { 1 << 14 };
    data.set("bias", |random| random.signed(limit));
    // Small sums are scaled little, so that one missing product still shows.
    let spread = typical * if fill == SAME_SIGN { terms } else { terms.sqrt() };
    data.set("scale", |random| (1.0 + random.below(1000) as f64 / 1000.0) * (30.0 / spread).min(1.0));
}

pub fn draw_case(draw: &mut Draw) {
    let out = draw.maybe("out", 2, &[DType::I8, DType::U8]);
    for (name, dtype) in ZERO_POINTS.into_iter().zip([Some(draw.dtype), Some(DType::I8), out]) {
        if let Some(dtype) = dtype.filter(|_| draw.random.one_in(if name == ZERO_POINTS[1] { 4 } else { 2 })) {
            let zero = dtype.format().min() as i64 + draw.random.pick(&[0, 3, 100, 127, 128, 131, 255]);
            draw.set(name, Value::signed(zero));
        }
    }
}
