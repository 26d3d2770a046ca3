//! What a kernel promises. Verdicts follow from this, and from no tolerance.

use kernelproof_numerics::{Accumulator, DType};
use serde::{Deserialize, Serialize};

use crate::param::parse_flag as flag;
use crate::suggest::unknown;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Algorithm {
    /// Each product is formed as the formula has it, and added in any order.
    #[serde(rename = "direct")]
    Direct,
    /// A complex product takes three real multiplications, so errors cross between its parts.
    #[serde(rename = "3m")]
    ThreeM,
    /// A convolution goes through Winograd's transforms, so errors cross between neighbouring elements.
    #[serde(rename = "winograd")]
    Winograd,
    /// Likewise through Fourier transforms.
    #[serde(rename = "fft")]
    Fft,
}

impl Algorithm {
    pub const NAMES: [&str; 4] = ["direct", "3m", "winograd", "fft"];
}

macro_rules! contract {
    ($(#[doc = $help:literal] $field:ident: $type:ty = $parse:expr,)*) => {
        /// Facts about a kernel's arithmetic and memory access. Bits are significand bits.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub struct Contract {
            $(#[doc = $help] pub $field: $type,)*
        }

        /// The parts of a contract that a suite or a backend declares.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        pub struct ContractPatch {
            $(#[doc = $help] pub $field: Option<$type>,)*
        }

        impl ContractPatch {
            /// Each key, with its Rust type and its meaning.
            pub const KEYS: &[(&str, &str, &str)] = &[$((stringify!($field), stringify!($type), $help.trim_ascii())),*];

            /// Sets one key from text, in any letter case.
            pub fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
                let text = value.trim().to_ascii_lowercase();
                let refuse = |wanted| format!("`{key}` must be {wanted}, not `{}`", value.escape_debug());
                match key.to_ascii_lowercase().as_str() {
                    $(stringify!($field) => self.$field = Some($parse(&text).map_err(refuse)?),)*
                    _ => return Err(unknown("contract key", key, Self::KEYS.iter().map(|entry| entry.0))),
                }
                Ok(())
            }

            /// The keys that are set, as [`ContractPatch::set`] takes them.
            pub fn entries(&self) -> Vec<(&'static str, String)> {
                [$(self.$field.map(|value| (stringify!($field), value.to_string()))),*].into_iter().flatten().collect()
            }

            /// This patch, with what `later` sets on top.
            pub fn then(self, later: Self) -> Self {
                Self { $($field: later.$field.or(self.$field),)* }
            }

            pub fn apply(&self, contract: Contract) -> Contract {
                Contract { $($field: self.$field.unwrap_or(contract.$field),)* }
            }
        }

        impl From<Contract> for ContractPatch {
            fn from(contract: Contract) -> Self {
                Self { $($field: Some(contract.$field),)* }
            }
        }
    };
}

contract! {
    /// Bits of each input that take part in the arithmetic.
    input_bits: u32 = bits::<3>,
    /// Bits in which sums are kept.
    accumulator_bits: u32 = bits::<8>,
    /// Bits of the narrowest intermediate result, such as split-k partial sums.
    intermediate_bits: u32 = bits::<8>,
    /// Bits of each output that are right.
    output_bits: u32 = bits::<2>,
    /// Whether the accumulator may truncate instead of rounding to nearest.
    truncates: bool = flag,
    /// Whether subnormal inputs and results may become zero.
    flushes_subnormals: bool = flag,
    /// `direct`; `3m` for complex products made of three real ones; `winograd` or `fft` for convolutions.
    algorithm: Algorithm = algorithm,
    /// Whether it makes no promise for inputs that hold NaN or infinity.
    finite_only: bool = flag,
    /// Whether the error of functions such as tanh, log, sin and `exp(x) - 1` is relative to 1 where they are smaller.
    absolute_functions: bool = flag,
    /// Whether the same call always gives the same bits.
    deterministic: bool = flag,
    /// Bytes to which every operand's address must be aligned.
    alignment: usize = alignment,
    /// Bytes past the end of an operand that may be read.
    over_read: usize = over_read,
}

fn bits<const LEAST: u32>(text: &str) -> Result<u32, String> {
    text.parse()
        .ok()
        .filter(|bits| (LEAST..=53).contains(bits))
        .ok_or_else(|| format!("a number of bits from {LEAST} to 53"))
}

fn algorithm(text: &str) -> Result<Algorithm, String> {
    [Algorithm::Direct, Algorithm::ThreeM, Algorithm::Winograd, Algorithm::Fft]
        .into_iter()
        .find(|known| known.to_string() == text)
        .ok_or_else(|| "direct, 3m, winograd or fft".into())
}

fn alignment(text: &str) -> Result<usize, String> {
    text.parse()
        .ok()
        .filter(|bytes: &usize| bytes.is_power_of_two() && *bytes <= 1024)
        .ok_or_else(|| "a power of two up to 1024".into())
}

fn over_read(text: &str) -> Result<usize, String> {
    text.parse().ok().filter(|&bytes: &usize| bytes <= 1024).ok_or_else(|| "a number of bytes up to 1024".into())
}

impl std::fmt::Display for Algorithm {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(Self::NAMES[*self as usize])
    }
}

impl Contract {
    /// What these types promise. Narrow inputs mean matrix units, whose wide sums may truncate.
    pub fn of_types(input: DType, accumulator: DType, output: DType) -> Self {
        let bits = |dtype: DType| dtype.format().precision();
        Self {
            input_bits: bits(input),
            accumulator_bits: bits(accumulator),
            intermediate_bits: 53,
            output_bits: bits(output),
            truncates: !input.is_integer() && bits(input) < bits(accumulator) && bits(input) <= 11,
            flushes_subnormals: true,
            algorithm: Algorithm::Direct,
            finite_only: false,
            absolute_functions: false,
            deterministic: false,
            alignment: 1,
            over_read: 0,
        }
    }

    /// The narrowest precision that a partial sum may pass through.
    pub fn accumulator(&self) -> Accumulator {
        Accumulator { bits: self.accumulator_bits.min(self.intermediate_bits), truncates: self.truncates }
    }
}
