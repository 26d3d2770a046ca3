//! The vectorised conversions give what the scalar ones do.

use bytemuck::{cast_slice, cast_slice_mut};
use kernelproof_numerics::{DType, Stream, pow2};

use crate::same;

const STEPS: [usize; 4] = [1, 2, 3, 7];
const FILLER: u64 = 0x5555_5555_5555_5555;

#[test]
fn slices_encode_as_scalars_and_leave_other_lanes_alone() {
    let mut random = Stream::new("encode", 0);
    let specials = [0.0, -0.0, f64::NAN, f64::INFINITY, f64::NEG_INFINITY, f64::MAX, 1e-320];
    for format in DType::ALL.map(DType::format) {
        for (len, step) in (0..70).chain([5000]).flat_map(|len| STEPS.map(|step| (len, step))) {
            // Few bits make ties common.
            let mut draw = || match random.below(8) {
                0 => random.pick(&specials),
                1 => random.normal() * pow2(random.between(0, 300) as i32 - 150),
                _ => random.signed(4096) * pow2(random.between(0, 40) as i32 - 30),
            };
            let values: Vec<f64> = (0..len).map(|_| draw()).collect();
            let mut words = vec![FILLER; len * step + 1];
            format.encode_into(&values, cast_slice_mut(&mut words), step);
            let untouched = format.bits_at(cast_slice(&[FILLER]), 0);
            for lane in 0..=len * step {
                let bits = format.bits_at(cast_slice(&words), lane);
                match values.get(lane / step).filter(|_| lane % step == 0) {
                    Some(x) if x.is_nan() => assert!(same(format.decode(bits), format.round(*x)), "{format:?}"),
                    Some(&x) => assert_eq!(bits, format.encode(x), "{format:?} {x:e}"),
                    None => assert_eq!(bits, untouched, "{format:?}"),
                }
            }
        }
    }
}

#[test]
fn slices_decode_as_scalars() {
    let mut random = Stream::new("decode", 0);
    let every_code: Vec<u16> = (0..=u16::MAX).collect();
    let mut words: Vec<u64> = (0..1 << 15).map(|_| random.bits()).collect();
    cast_slice_mut(&mut words)[..every_code.len()].copy_from_slice(&every_code);
    let stored: &[u8] = cast_slice(&words);
    for format in DType::ALL.map(DType::format) {
        let lanes = stored.len() / format.bytes();
        let scalar = |lane| format.decode(format.bits_at(stored, lane));
        for step in STEPS {
            for len in [0, 1, 33, lanes.div_ceil(step)] {
                let mut values = vec![0.0; len];
                format.decode_into(stored, step, &mut values);
                assert!(
                    values.iter().enumerate().all(|(index, &x)| same(x, scalar(index * step))),
                    "{format:?} {step}"
                );
            }
        }
        let picked = [lanes - 1, 0, 77, 77];
        let values = format.decode_at(stored, picked.into_iter());
        assert!(values.len() == 4 && values.into_iter().zip(picked).all(|(x, lane)| same(x, scalar(lane))));
    }
}
