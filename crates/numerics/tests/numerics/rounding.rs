use kernelproof_numerics::{DType, Float, Stream, exponent, pow2};

use crate::same;

/// A format as its specification gives it.
struct Definition {
    float: Float,
    fraction_bits: u32,
    bias: i32,
    max: f64,
    has_infinity: bool,
    has_negative_zero: bool,
}

const fn define(
    float: Float,
    fraction_bits: u32,
    bias: i32,
    max: f64,
    [infinity, negative_zero]: [bool; 2],
) -> Definition {
    Definition { float, fraction_bits, bias, max, has_infinity: infinity, has_negative_zero: negative_zero }
}

const SMALL: [Definition; 6] = [
    define(Float::F16, 10, 15, 65504.0, [true, true]),
    define(Float::BF16, 7, 127, 3.3895313892515355e38, [true, true]),
    define(Float::E4M3, 3, 7, 448.0, [false, true]),
    define(Float::E5M2, 2, 15, 57344.0, [true, true]),
    define(Float::E4M3_FNUZ, 3, 8, 240.0, [false, false]),
    define(Float::E5M2_FNUZ, 2, 16, 57344.0, [false, false]),
];

impl Definition {
    fn sign(&self) -> u64 {
        1 << (8 * self.float.bytes - 1)
    }

    /// The value of an unsigned code, if the exponent had no end.
    fn magnitude(&self, code: u64) -> f64 {
        let steps = 1u64 << self.fraction_bits;
        let (field, fraction) = ((code / steps) as i32, (code % steps) as f64 / steps as f64);
        if field == 0 { fraction * 2f64.powi(1 - self.bias) } else { (1.0 + fraction) * 2f64.powi(field - self.bias) }
    }

    fn first_past_max(&self) -> u64 {
        (0..).find(|&code| self.magnitude(code) > self.max).unwrap()
    }

    /// What a number that rounds to `code` becomes.
    fn rounded(&self, code: u64, sign: f64) -> f64 {
        match self.magnitude(code) {
            0.0 if !self.has_negative_zero => 0.0,
            magnitude if magnitude <= self.max => sign * magnitude,
            _ if self.has_infinity => sign * f64::INFINITY,
            _ => f64::NAN,
        }
    }
}

#[test]
fn every_code_has_its_value_and_round_trips() {
    for format in &SMALL {
        let (float, past_max) = (format.float, format.first_past_max());
        for bits in 0..2 * format.sign() {
            let (code, sign) = (bits % format.sign(), if bits < format.sign() { 1.0 } else { -1.0 });
            let is_nan = code > past_max || (bits == format.sign() && !format.has_negative_zero);
            let value = if is_nan { f64::NAN } else { format.rounded(code, sign) };
            assert!(same(float.decode(bits), value), "{float:?} {bits:#x}");
            assert!(value.is_nan() || float.encode(value) == bits, "{float:?} {bits:#x}");
        }
    }
}

#[test]
fn every_midpoint_goes_to_even_and_its_neighbours_to_nearest() {
    for format in &SMALL {
        let float = format.float;
        // The last midpoint is the threshold of overflow.
        for code in 0..format.first_past_max() {
            let middle = (format.magnitude(code) + format.magnitude(code + 1)) / 2.0;
            for (x, nearest) in [(middle.next_down(), code), (middle, code + code % 2), (middle.next_up(), code + 1)] {
                for sign in [1.0, -1.0] {
                    let rounded = float.decode(float.encode(sign * x));
                    assert!(same(rounded, format.rounded(nearest, sign)), "{float:?}: {} gave {rounded}", sign * x);
                }
            }
        }
    }
}

#[test]
fn far_values_overflow_or_vanish_and_nan_stays() {
    for format in &SMALL {
        let (float, past_max) = (format.float, format.first_past_max());
        assert_eq!((float.max(), float.min_normal()), (format.max, 2f64.powi(1 - format.bias)));
        for sign in [1.0, -1.0] {
            let round = |x: f64| float.decode(float.encode(sign * x));
            for x in (128..=1023).map(pow2).chain([2.0 * format.max, f64::MAX, f64::INFINITY]) {
                assert!(same(round(x), format.rounded(past_max, sign)), "{float:?} {x}");
            }
            for x in (-1074..-134).map(pow2).chain([0.0]) {
                assert!(same(round(x), format.rounded(0, sign)), "{float:?} {x}");
            }
            for nan in [f64::NAN, f64::from_bits(0x7ff0_0000_0000_0001)] {
                assert!(float.decode(float.encode(nan.copysign(sign))).is_nan(), "{float:?}");
            }
        }
    }
}

#[test]
fn f32_agrees_with_the_processor() {
    let mut random = Stream::new("f32", 0);
    let edges = [0, 1, 0x7f_ffff, 0x80_0000, 0x7f7f_fffe, 0x7f7f_ffff, 0x7f80_0000];
    for bits in edges.into_iter().chain((0..500_000).map(|_| random.bits() as u32)) {
        let value = f64::from(f32::from_bits(bits));
        assert!(same(Float::F32.decode(bits.into()), value), "{bits:#x}");
        let middle = value + Float::F32.ulp(value) / 2.0;
        for x in [value, middle.next_down(), middle, middle.next_up()].into_iter().filter(|x| !x.is_nan()) {
            assert_eq!(Float::F32.encode(x), u64::from((x as f32).to_bits()), "{x:e}");
        }
    }
    assert_eq!((Float::F32.max(), Float::F64.max()), (f32::MAX.into(), f64::MAX));
}

#[test]
fn tf32_is_f32_with_13_bits_rounded_off() {
    let value = |code: u64| if code == 0xff << 10 { pow2(128) } else { f32::from_bits((code << 13) as u32).into() };
    for code in 0..0xff << 10 {
        assert_eq!(Float::TF32.decode(code << 13), value(code));
        let middle = (value(code) + value(code + 1)) / 2.0;
        for (x, nearest) in [(middle.next_down(), code), (middle, code + code % 2), (middle.next_up(), code + 1)] {
            assert_eq!([x, -x].map(|x| Float::TF32.encode(x)), [nearest << 13, nearest << 13 | 1 << 31], "{x:e}");
        }
    }
    assert!(f32::from_bits(Float::TF32.encode(f64::NAN) as u32).is_nan());
}

#[test]
fn integers_round_to_even_and_saturate() {
    let edges = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 2147483646.5, 2147483647.5, -2147483648.5, 1e300];
    for x in (-1200..1200).map(|quarters| f64::from(quarters) / 4.0).chain(edges) {
        let whole = x.round_ties_even();
        assert_eq!(DType::I8.format().encode(x), u64::from(whole as i8 as u8), "{x}");
        assert_eq!(DType::I32.format().encode(x), u64::from(whole as i32 as u32), "{x}");
        let rounded = [DType::I8, DType::U8, DType::I32].map(|dtype| dtype.format().round(x));
        assert_eq!(rounded, [f64::from(whole as i8), f64::from(whole as u8), f64::from(whole as i32)], "{x}");
    }
}

#[test]
fn poison_is_nan_in_every_float_format() {
    for format in DType::ALL.into_iter().filter(|dtype| !dtype.is_integer()).map(DType::format) {
        assert!(format.decode(format.poison_bits()).is_nan(), "{format:?}");
    }
}

#[test]
fn powers_of_two_are_exact() {
    let mut power = f64::from_bits(1);
    for e in -1074..=1023 {
        assert_eq!((pow2(e), exponent(-power)), (power, e.max(-1023)));
        power *= 2.0;
    }
    assert_eq!((pow2(-1075), pow2(1024)), (0.0, f64::INFINITY));
}
