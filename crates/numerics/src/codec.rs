//! Conversion of whole slices between doubles and stored lanes.

use std::sync::OnceLock;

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
        move || {
            // Steps that are constants let the compiler use vectors.
            let len = source.len().div_ceil(source_step).min(target.len().div_ceil(target_step));
            match (source_step, target_step) {
                _ if len == 0 => {}
                (1, 1) => map_steps(len, source, 1, target, 1, convert),
                (2, 1) => map_steps(len, source, 2, target, 1, convert),
                (1, 2) => map_steps(len, source, 1, target, 2, convert),
                _ => map_steps(len, source, source_step, target, target_step, convert),
            }
        },
    );
}

#[inline(always)]
fn map_steps<S: Copy, T>(
    len: usize,
    source: &[S],
    source_step: usize,
    target: &mut [T],
    target_step: usize,
    convert: impl Fn(S) -> T,
) {
    let last = len - 1;
    let (sources, targets) = (
        source[..last * source_step].chunks_exact(source_step),
        target[..last * target_step].chunks_exact_mut(target_step),
    );
    for (to, from) in targets.zip(sources) {
        to[0] = convert(from[0]);
    }
    target[last * target_step] = convert(source[last * source_step]);
}

/// The value of every code of a 16-bit format.
fn table_of(float: Float) -> &'static [f32; 1 << 16] {
    static TABLES: [OnceLock<Box<[f32; 1 << 16]>>; 2] = [const { OnceLock::new() }; 2];
    let decode_all = || {
        (0..1 << 16)
            .map(|bits| float.decode(bits) as f32)
            .collect::<Box<[f32]>>()
            .try_into()
            .expect("one for each code")
    };
    TABLES[usize::from(float == Float::BF16)].get_or_init(decode_all)
}

impl Format {
    /// Rounds `values` into every `step`-th lane of `stored`.
    pub fn encode_into(self, values: &[f64], stored: &mut [u8], step: usize) {
        match self {
            Self::Float(Float::F64) => map_strided(values, 1, cast_slice_mut(stored), step, |x| x),
            Self::Float(Float::F32) => map_strided(values, 1, cast_slice_mut(stored), step, |x| x as f32),
            Self::Float(float) => with_lane!(float.bytes, L => {
                map_strided(values, 1, cast_slice_mut(stored), step, #[inline(always)] move |x| L::from_bits(float.encode(x)));
            }),
            Self::Int { bytes, .. } => with_lane!(bytes, L => {
                map_strided(values, 1, cast_slice_mut(stored), step, #[inline(always)] move |x| L::from_bits(self.encode(x)));
            }),
        }
    }

    /// Reads every `step`-th lane of `stored` into `values`.
    pub fn decode_into(self, stored: &[u8], step: usize, values: &mut [f64]) {
        match self {
            Self::Float(Float::F64) => map_strided(cast_slice(stored), step, values, 1, |x: f64| x),
            Self::Float(Float::F32) => map_strided(cast_slice(stored), step, values, 1, |x: f32| f64::from(x)),
            Self::Float(float @ (Float::F16 | Float::BF16)) => {
                let table = table_of(float);
                map_strided(cast_slice(stored), step, values, 1, move |x: u16| f64::from(table[usize::from(x)]));
            }
            _ => with_lane!(self.bytes(), L => {
                map_strided(cast_slice(stored), step, values, 1, #[inline(always)] move |x: L| self.decode(x.bits()));
            }),
        }
    }

    /// The values of the given lanes of `stored`.
    pub fn decode_at(self, stored: &[u8], lanes: impl Iterator<Item = usize>) -> Vec<f64> {
        with_lane!(self.bytes(), L => {
            let stored = cast_slice::<u8, L>(stored);
            let picked: Vec<L> = lanes.map(|lane| stored[lane]).collect();
            let mut values = vec![0.0; picked.len()];
            self.decode_into(cast_slice(&picked), 1, &mut values);
            values
        })
    }

    /// The bits of lane `index` of `stored`.
    pub fn bits_at(self, stored: &[u8], index: usize) -> u64 {
        with_lane!(self.bytes(), L => cast_slice::<u8, L>(stored)[index].bits())
    }
}
