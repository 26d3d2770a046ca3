//! The devices, and the parameters of their matrix units.

use super::block::{Adder, Block};
use super::lanes::Register;
use super::unit::{Method, Unit};
use crate::dtype::DType::{self, Bf16, C64, C128, E4m3, E4m3Fnuz, E5m2, E5m2Fnuz, F16, F32, F64, I8, I32, Tf32, U8};
use crate::format::Float;

/// The arithmetic of one generation of GPU.
#[derive(Debug)]
pub struct DeviceModel {
    pub name: &'static str,
    /// Whether this model was compared with a card. The others rest on published parameters alone.
    pub compared_with_hardware: bool,
    /// Each matrix unit, after the types that either input may have.
    units: &'static [(&'static [DType], Block)],
}

const TRUNCATED_F32: Register = Register { format: Float::F32, bits: 24, truncates: true };
const SHORT_F32: Register = Register { bits: 14, ..TRUNCATED_F32 };
const ROUNDED_F32: Register = Register { truncates: false, ..TRUNCATED_F32 };
const ROUNDED_F16: Register = Register { format: Float::F16, bits: 11, truncates: false };

const fn nvidia(size: usize, fraction_bits: i32, min_exponent: i32, register: Register) -> Block {
    Block { size, fraction_bits, adder: Adder::Joint { min_exponent }, register }
}

const fn cdna3(size: usize, adder: Adder) -> Block {
    Block { size, fraction_bits: 24, adder, register: ROUNDED_F32 }
}

pub static DEVICE_MODELS: &[DeviceModel] = &[
    DeviceModel {
        name: "h100",
        compared_with_hardware: true,
        units: &[
            (&[F16], nvidia(16, 25, -133, TRUNCATED_F32)),
            (&[F16], nvidia(16, 25, -21, ROUNDED_F16)),
            (&[Bf16], nvidia(16, 25, -133, TRUNCATED_F32)),
            (&[Tf32], nvidia(8, 25, -133, TRUNCATED_F32)),
            (&[E4m3, E5m2], nvidia(32, 13, -133, SHORT_F32)),
        ],
    },
    DeviceModel {
        name: "v100",
        compared_with_hardware: false,
        // No sum of f16 products comes near the first limit on the exponent.
        units: &[(&[F16], nvidia(4, 23, -126, TRUNCATED_F32)), (&[F16], nvidia(4, 23, -19, ROUNDED_F16))],
    },
    DeviceModel {
        name: "a100",
        compared_with_hardware: false,
        units: &[
            (&[F16], nvidia(8, 24, -132, TRUNCATED_F32)),
            (&[F16], nvidia(8, 24, -20, ROUNDED_F16)),
            (&[Bf16], nvidia(8, 24, -132, TRUNCATED_F32)),
            (&[Tf32], nvidia(4, 24, -132, TRUNCATED_F32)),
        ],
    },
    DeviceModel {
        name: "b200",
        compared_with_hardware: false,
        units: &[
            (&[F16], nvidia(16, 25, -133, TRUNCATED_F32)),
            (&[F16], nvidia(16, 25, -21, ROUNDED_F16)),
            (&[Bf16], nvidia(16, 25, -133, TRUNCATED_F32)),
            (&[Tf32], nvidia(8, 25, -133, TRUNCATED_F32)),
            (&[E4m3, E5m2], nvidia(32, 25, -133, TRUNCATED_F32)),
        ],
    },
    DeviceModel {
        name: "mi300",
        compared_with_hardware: false,
        units: &[
            (&[F16], cdna3(8, Adder::Late)),
            (&[Bf16], cdna3(8, Adder::Late)),
            (&[Tf32], cdna3(4, Adder::Late)),
            (&[E4m3Fnuz, E5m2Fnuz], cdna3(16, Adder::LateInterleaved)),
        ],
    },
];

impl DeviceModel {
    /// How this device multiplies `inputs` (A's and B's types) with sums in `compute`.
    ///
    /// `None` if it has no such unit, or no parameters are published. `fast_accumulation` matters only
    /// where the unit's sums are shorter than f32's.
    pub fn unit(&self, inputs: [DType; 2], compute: DType, fast_accumulation: bool) -> Option<Unit> {
        let method = match (inputs, compute) {
            ([I8 | U8, I8 | U8], I32) => Method::Integers,
            (_, F32 | F64 | C64 | C128) if inputs == [compute; 2] => Method::Chain(compute.format().float()?),
            (_, F16 | F32) => {
                let format = compute.format().float()?;
                let &(_, block) = self.units.iter().find(|(types, block)| {
                    block.register.format == format && inputs.iter().all(|input| types.contains(input))
                })?;
                Method::Blocks {
                    block,
                    inputs: [inputs[0].format().float()?, inputs[1].format().float()?],
                    promotes: block.register.bits < format.precision && !fast_accumulation,
                    // cuBLAS has kernels of their own for beta = 1 here, but not for tf32 or for sums in f16.
                    adds_apart: self.name == "h100" && compute == F32 && inputs[0] != Tf32,
                }
            }
            _ => return None,
        };
        Some(Unit(method))
    }
}
