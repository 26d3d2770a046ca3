//! Conversion of whole slices between doubles and stored lanes.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::format::{Float, Format};
use crate::vectorised;

/// An unsigned integer that holds the bits of one lane.
pub trait Lane: Pod + Ord {
    fn from_bits(bits: u64) -> Self;
    fn bits(self) -> u64;
    fn minus(self, other: Self) -> Self;
    fn masked(self, mask: Self) -> Self;
}

macro_rules! lanes {
    ($($lane:ty),*) => {$(
        impl Lane for $lane {
            #[inline(always)]
            fn from_bits(bits: u64) -> Self { bits as Self }
            #[inline(always)]
            fn bits(self) -> u64 { self.into() }
            #[inline(always)]
            fn minus(self, other: Self) -> Self { self.wrapping_sub(other) }
            #[inline(always)]
            fn masked(self, mask: Self) -> Self { self & mask }
        }
    )*};
}
lanes!(u8, u16, u32, u64);

/// Evaluates `$body` with `$lane` as the [`Lane`] type that is `$bytes` wide.
#[macro_export]
macro_rules! with_lane {
    ($bytes:expr, $lane:ident => $body:expr) => {
        match $bytes {
            1 => {
                type $lane = u8;
                $body
            }
            2 => {
                type $lane = u16;
                $body
            }
            4 => {
                type $lane = u32;
                $body
            }
            _ => {
                type $lane = u64;
                $body
            }
        }
    };
}

/// `target[i * target_step] = convert(source[i * source_step])`, until either runs out.
#[inline(always)]
fn map_strided<S: Copy, T>(
    source: &[S],
    source_step: usize,
    target: &mut [T],
    target_step: usize,
    convert: impl Fn(S) -> T,
) {
    vectorised(
        #[inline(always)]
        || {
            if source_step == 1 && target_step == 1 {
                for (to, &from) in target.iter_mut().zip(source) {
                    *to = convert(from);
                }
            } else {
                for (to, from) in target.chunks_mut(target_step).zip(source.chunks(source_step)) {
                    to[0] = convert(from[0]);
                }
            }
        },
    );
}

impl Format {
    /// Rounds `values` into every `step`-th lane of `stored`.
    pub fn encode_into(self, values: &[f64], stored: &mut [u8], step: usize) {
        match self {
            Self::Float(Float::F64) => map_strided(values, 1, cast_slice_mut(stored), step, |x| x),
            Self::Float(Float::F32) => map_strided(values, 1, cast_slice_mut(stored), step, |x| x as f32),
            Self::Float(float) => with_lane!(float.bytes, L => {
                map_strided(values, 1, cast_slice_mut(stored), step, #[inline(always)] |x| L::from_bits(float.encode(x)));
            }),
            Self::Int { bytes, .. } => with_lane!(bytes, L => {
                map_strided(values, 1, cast_slice_mut(stored), step, #[inline(always)] |x| L::from_bits(self.encode(x)));
            }),
        }
    }

    /// Reads every `step`-th lane of `stored` into `values`.
    pub fn decode_into(self, stored: &[u8], step: usize, values: &mut [f64]) {
        match self {
            Self::Float(Float::F64) => map_strided(cast_slice(stored), step, values, 1, |x: f64| x),
            Self::Float(Float::F32) => map_strided(cast_slice(stored), step, values, 1, |x: f32| f64::from(x)),
            _ => with_lane!(self.bytes(), L => {
                map_strided(cast_slice(stored), step, values, 1, #[inline(always)] |x: L| self.decode(x.bits()));
            }),
        }
    }

    /// The bits of lane `index` of `stored`.
    pub fn bits_at(self, stored: &[u8], index: usize) -> u64 {
        with_lane!(self.bytes(), L => cast_slice::<u8, L>(stored)[index].bits())
    }
}
