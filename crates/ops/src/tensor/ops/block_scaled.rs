//! Block-scaled formats: MXFP8 and MXFP4 of the OCP's microscaling specification, and NVFP4.
//!
//! A power-of-two scale is stored as its exponent plus 127, in a u8. Four-bit elements go two to a
//! u8, the first in the low half.

use kernelproof_numerics::DType::{self, Bf16, E4m3, E5m2, F16, F32, U8};
use kernelproof_numerics::{Array, exponent, pow2};

use super::activations::above_zero;
use crate::case::Case;
use crate::contract::Contract;
use crate::param::{Kind, Param};
use crate::recipe::{Aim, Fill};
use crate::tensor::TensorOp;
use crate::tensor::engine::{
    Data, Definition, Dim, Draw, Inputs, NORMAL, Outputs, Tensor, Valid, fixed, params, require, with_rows,
};

/// Each block has a size of its own, and some are all zeros.
const UNEVEN: Fill = Fill::new("uneven", Aim::Structure);
/// Few bits, so that many elements are ties, and many maxima are powers of two or saturate.
const TIES: Fill = Fill::new("ties", Aim::Structure);

const DTYPES: &[DType] = &[F32, F16, Bf16];
const SCALE_BIAS: f64 = 127.0;
/// The magnitudes of E2M1, by code. A code's fourth bit is the sign.
const FOUR_BITS: [f64; 8] = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0];

struct BlockScaled {
    is_inverse: bool,
}

pub fn ops() -> Vec<TensorOp> {
    vec![
        TensorOp::new(
            "block_quantize",
            "splits the last axis into blocks, each a scale and narrow elements",
            BlockScaled { is_inverse: false },
        ),
        TensorOp::new(
            "block_dequantize",
            "each element times its block's scale, in the case's type",
            BlockScaled { is_inverse: true },
        ),
    ]
}

#[derive(Clone, Copy)]
struct Scheme {
    block: usize,
    /// `U8` stands for pairs of four bits.
    element: DType,
    scale: DType,
}

impl Scheme {
    fn of(case: &Case) -> Self {
        let (block, element, scale) = match case.choice("format") {
            "mxfp8" => (32, E4m3, U8),
            "mxfp8_e5m2" => (32, E5m2, U8),
            "mxfp4" => (32, U8, U8),
            _ => (16, U8, E4m3),
        };
        Self { block, element, scale }
    }

    fn largest(self) -> f64 {
        if self.element == U8 { FOUR_BITS[7] } else { self.element.format().max() }
    }

    /// What a stored scale multiplies by.
    fn factor(self, case: &Case, scale: &Array) -> Array {
        if self.scale == U8 {
            scale.mapped(|code| pow2((code - SCALE_BIAS) as i32))
        } else {
            scale.clone().without_error() * case.real("global_scale")
        }
    }

    fn stored_scale(self, case: &Case, largest: &Array) -> Array {
        let code = |exponent: i32| (f64::from(exponent) + SCALE_BIAS).clamp(0.0, 254.0);
        match case.choice("scale_rounding") {
            _ if self.scale == E4m3 => (largest / self.largest() / case.real("global_scale"))
                .stepped(|scale| E4m3.format().round(scale.min(448.0))),
            "floor" => largest.mapped(|size| code(exponent(size) - exponent(self.largest()))),
            _ => {
                // A ratio that is a power of two comes out so, even through a reciprocal.
                let (ratio, is_power) = (largest / self.largest(), |ratio: f64| ratio == pow2(exponent(ratio)));
                let exact = ratio.clone().without_error();
                exact
                    .choose(is_power, &exact, &ratio)
                    .stepped(|ratio| code(exponent(ratio) + i32::from(!is_power(ratio))))
            }
        }
    }
}

/// The code of the nearest magnitude. Ties go to the even code.
fn four_bit_code(magnitude: f64) -> f64 {
    let is_past = |code: usize| {
        let tie = FOUR_BITS[code].midpoint(FOUR_BITS[code + 1]);
        magnitude > tie || (magnitude == tie && code % 2 == 1)
    };
    (0..7).filter(|&code| is_past(code)).count() as f64
}

fn packed(quotients: &Array) -> Array {
    let magnitudes = quotients.abs().stepped(four_bit_code);
    // A negative number that rounds to zero may keep its sign or lose it.
    let signs = quotients.mapped(|value| if value.is_sign_negative() { 8.0 } else { 0.0 });
    let signs = above_zero(&magnitudes, &signs, &signs.clone().or(&quotients.constant(0.0)));
    let last = quotients.rank() - 1;
    let pairs = magnitudes
        .combined(&signs, |magnitude, sign| magnitude + sign)
        .regrouped(last..last + 1, &[quotients.shape[last] / 2, 2]);
    pairs
        .sliced(last + 1, 0..1)
        .combined(&pairs.sliced(last + 1, 1..2), |low, high| low + 16.0 * high)
        .merged(last..last + 2)
}

fn unpacked(bytes: &Array) -> Array {
    let value = |code: usize| FOUR_BITS[code % 8] * if code % 16 >= 8 { -1.0 } else { 1.0 };
    let mut shape = bytes.shape.clone();
    shape[bytes.rank() - 1] *= 2;
    bytes.sibling(
        shape,
        bytes.value.iter().flat_map(|&byte| [value(byte as usize), value(byte as usize / 16)]).collect(),
    )
}

impl Definition for BlockScaled {
    fn params(&self) -> Vec<Param> {
        let mut all = vec![
            params::shape("of the values; 128x128", |_| vec![128, 128].into()),
            Param::new(
                "format",
                Kind::Choice(&["mxfp8", "mxfp8_e5m2", "mxfp4", "nvfp4"]),
                "blocks of 32, or of 16 in nvfp4; mxfp8",
                |_| "mxfp8".into(),
            ),
            params::real("global_scale", "on every scale of nvfp4; 1", |_| 1.0.into()),
        ];
        let help = "`floor` is the specification's; `ceil` never saturates; floor";
        all.extend((!self.is_inverse).then_some(Param::new(
            "scale_rounding",
            Kind::Choice(&["floor", "ceil"]),
            help,
            |_| "floor".into(),
        )));
        all
    }

    fn dtypes(&self) -> &[DType] {
        DTYPES
    }

    fn tensors(&self, case: &Case) -> Valid<Vec<Tensor>> {
        let (shape, Scheme { block, element, scale }) = (params::shape_of(case, 1..)?, Scheme::of(case));
        let (&len, leading) = shape.split_last().expect("there is an axis");
        require(len.is_multiple_of(block), "shape", || format!("the last axis must be a multiple of {block}"))?;
        params::within(
            case,
            "global_scale",
            if scale == U8 { 1.0 } else { 1e-3 },
            if scale == U8 { 1.0 } else { 10.0 },
        )?;
        let is_plain = self.is_inverse || scale == U8 || case.choice("scale_rounding") == "floor";
        require(is_plain, "scale_rounding", || "nvfp4 rounds its scales to nearest".into())?;
        let tensor = |make: fn(&'static str, DType, &[Dim]) -> Tensor, name, dtype, per_block: usize| {
            let form = [with_rows(&[leading, &[len / block]].concat(), &[]), vec![fixed(per_block)]].concat();
            make(name, dtype, &form).shaped(&[leading, &[len / block * per_block]].concat())
        };
        let (input, output, stored) = (Tensor::input, Tensor::output, if element == U8 { block / 2 } else { block });
        Ok(match self.is_inverse {
            true => vec![
                tensor(input, "input", element, stored),
                tensor(input, "scale", scale, 1).flat(),
                tensor(output, "out", case.dtype(), block),
            ],
            false => vec![
                tensor(input, "input", case.dtype(), block),
                tensor(output, "out", element, stored),
                tensor(output, "scale", scale, 1).flat(),
            ],
        })
    }

    fn formula(&self, inputs: &Inputs) -> Outputs {
        let (case, input, scheme) = (inputs.case, &inputs["input"], Scheme::of(inputs.case));
        if self.is_inverse {
            let elements = if scheme.element == U8 { unpacked(input) } else { input.clone() };
            return vec![("out", elements * scheme.factor(case, &inputs["scale"]))];
        }
        let largest = input.abs().max(&[input.rank() - 1]);
        let scale = scheme.stored_scale(case, &largest);
        let factor = scheme.factor(case, &scale);
        let quotients =
            if scheme.scale == U8 { input.combined(&factor, |value, factor| value / factor) } else { input / factor };
        // Libraries give a block of zeros any scale, and limit tiny scales in different ways.
        let quotients = above_zero(&largest, &quotients, &input.constant(0.0));
        let is_tiny = scale.mapped(|scale| f64::from(scale < if scheme.scale == U8 { 1.0 } else { pow2(-6) }));
        let is_open = Array::new(
            scale.shape.clone(),
            (0..scale.len()).map(|at| scale.bound_at(at) + is_tiny.value[at] * largest.value[at]).collect(),
        );
        let round = |value: f64| scheme.element.format().round(value.clamp(-scheme.largest(), scheme.largest()));
        let out = if scheme.element == U8 { packed(&quotients) } else { quotients.stepped(round) };
        vec![("out", out.unchecked_where(&is_open)), ("scale", scale.unchecked_where(&is_tiny))]
    }

    fn fills(&self, _: &Case, _: &Contract) -> Vec<Fill> {
        if self.is_inverse { vec![NORMAL, UNEVEN] } else { vec![NORMAL, UNEVEN, TIES] }
    }

    fn draw(&self, data: &mut Data) {
        let (fill, scheme, last) = (data.fill, Scheme::of(data.case), data.shape("input").len() - 1);
        let spread = if fill == UNEVEN { 6 } else { 1 };
        if self.is_inverse {
            let format = scheme.element.format();
            data.set("input", |random| {
                Some(format.decode(random.below(256) as u64)).filter(|value| value.is_finite()).unwrap_or(0.0)
            });
            let least = SCALE_BIAS - f64::from(spread + exponent(scheme.largest()));
            return data.set("scale", |random| {
                if scheme.scale == U8 {
                    least + random.below(2 * spread as usize + 1) as f64
                } else {
                    Data::log_uniform(random, -spread, spread).abs()
                }
            });
        }
        let global = data.case.real("global_scale");
        data.set_rows("input", &[last], |block, number, random| {
            let size = global * pow2(random.below(spread as usize + 1) as i32);
            if fill != UNEVEN || number % 7 != 3 {
                block.fill_with(|| size * if fill == TIES { random.signed(64) / 8.0 } else { random.normal() });
            }
            if fill == TIES && number.is_multiple_of(4) {
                block[random.below(block.len())] = size * scheme.largest() * pow2(3 - exponent(scheme.largest()));
            }
        });
    }

    fn draw_case(&self, draw: &mut Draw) {
        let format = draw.maybe("format", 1, &["mxfp8", "mxfp8", "mxfp8_e5m2", "mxfp4", "nvfp4"]);
        let len = draw.length().next_multiple_of(if format == Some("nvfp4") { 16 } else { 32 });
        let rows = draw.row_count(len);
        draw.set("shape", vec![rows, len]);
        if format == Some("nvfp4") {
            draw.maybe("global_scale", 2, &[0.25, 0.013]);
        } else if !self.is_inverse {
            draw.maybe("scale_rounding", 3, &["ceil"]);
        }
    }

    fn rounds(&self) -> usize {
        48
    }

    fn amend(&self, _: &Case, contract: &mut Contract) {
        contract.flushes_subnormals = false;
    }
}
