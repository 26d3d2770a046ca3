//! Convolutions, transposed convolutions and their gradients: each is a product of unfolded windows.

use kernelproof_numerics::{Array, DType, MoreTerms};

use super::windows::{self, Windows};
use super::{bilinear, quantized};
use crate::case::Case;
use crate::contract::Contract;
use crate::op::Tier;
use crate::param::{Kind, Param};
use crate::recipe::Fill;
use crate::tensor::TensorOp;
use crate::tensor::engine::{
    Data, Definition, Dim, Draw, Inputs, Outputs, Tensor, Valid, fixed, params, require, whole,
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pass {
    Forward,
    Quantized,
    Transposed,
    InputGradient,
    WeightGradient,
}

struct Convolution {
    rank: usize,
    pass: Pass,
}

pub fn ops() -> Vec<TensorOp> {
    let op = |name: String, summary, rank, pass| TensorOp::new(name, summary, Convolution { rank, pass });
    let of_rank = |rank| {
        [
            op(format!("conv{rank}d"), "cross-correlation with a weight, plus a bias", rank, Pass::Forward),
            op(
                format!("conv{rank}d_backward_input"),
                "the gradient of a convolution's input",
                rank,
                Pass::InputGradient,
            ),
            op(
                format!("conv{rank}d_backward_weight"),
                "the gradients of a convolution's weight and bias",
                rank,
                Pass::WeightGradient,
            ),
            op(format!("conv_transpose{rank}d"), "transposed convolution", rank, Pass::Transposed),
        ]
    };
    let quantized = op("quantized_conv2d".into(), "conv2d of 8-bit integers with zero points", 2, Pass::Quantized);
    (1..=3).flat_map(of_rank).chain([quantized]).collect()
}

/// Layers of ResNet-50 and MobileNet: channels, side, output channels, taps, stride and groups.
const LAYERS: [[usize; 6]; 8] = [
    [3, 224, 64, 7, 2, 1],
    [64, 56, 64, 3, 1, 1],
    [256, 56, 128, 1, 2, 1],
    [128, 28, 128, 3, 1, 1],
    [256, 14, 1024, 1, 1, 1],
    [512, 7, 512, 3, 1, 1],
    [96, 56, 96, 3, 2, 96],
    [128, 28, 128, 3, 1, 32],
];

impl Convolution {
    fn windows(&self, case: &Case) -> Valid<Windows> {
        Windows::of(case, self.rank, self.pass == Pass::Transposed)
    }

    fn valid_windows(&self, case: &Case) -> Windows {
        self.windows(case).expect("the case is valid")
    }

    /// In each group, the channels of the side that has positions and of the side that has windows.
    fn channels(&self, case: &Case) -> [usize; 2] {
        let [own, other] =
            [case.shape("shape")[1], case.integer("out_channels")].map(|all| all / case.integer("groups"));
        if self.pass == Pass::Transposed { [other, own] } else { [own, other] }
    }

    /// Whether the result has positions, and the sum runs over the channels of the windows.
    fn goes_back(&self) -> bool {
        matches!(self.pass, Pass::Transposed | Pass::InputGradient)
    }

    fn source(&self) -> &'static str {
        if self.pass == Pass::InputGradient { "grad_out" } else { "input" }
    }

    fn weight_gradient(&self, inputs: &Inputs) -> Outputs {
        let (input, grad_out) = (&inputs["input"], inputs["grad_out"].clone().merged(3..3 + self.rank));
        let unfolded =
            self.valid_windows(inputs.case).unfold(input, 0.0).merged(2..4).permuted(&[1, 0, 3, 2]).merged(1..3);
        let filter = grad_out.permuted(&[1, 2, 0, 3]).merged(2..4);
        let grad_weight = filter.matmul(&unfolded, inputs.arithmetic, MoreTerms::default());
        let grad_weight = bilinear::allow_for_transform(grad_weight, inputs, input, &filter);
        vec![("grad_weight", grad_weight), ("grad_bias", filter.sum(&[2]))]
    }
}

impl Definition for Convolution {
    fn params(&self) -> Vec<Param> {
        let mut all = vec![
            windows::SHAPES[self.rank - 1],
            params::size("out_channels", "of the result; 16", |_| 16.into()),
            Param { shown_by_operands: true, ..windows::KERNEL_SIZE },
            windows::STRIDE,
            windows::PADDING,
            windows::PADDING_END,
            windows::DILATION,
            Param::new("groups", Kind::Integer, "blocks of channels that do not mix; 1", |_| 1.into()),
        ];
        all.extend((self.pass == Pass::Transposed).then_some(windows::OUTPUT_PADDING));
        all.extend((self.pass != Pass::InputGradient).then_some(params::off("bias", "whether there is one; false")));
        all.extend(quantized::PARAMS.into_iter().filter(|_| self.pass == Pass::Quantized));
        all
    }

    fn dtypes(&self) -> &[DType] {
        if self.pass == Pass::Quantized { quantized::DTYPES } else { bilinear::DTYPES }
    }

    fn tensors(&self, case: &Case) -> Valid<Vec<Tensor>> {
        let (windows, groups, dtype) = (self.windows(case)?, params::positive(case, "groups")?, case.dtype());
        let (batch, all_channels) =
            (case.shape("shape")[0], [case.shape("shape")[1], params::positive(case, "out_channels")?]);
        require(all_channels.iter().all(|all| all.is_multiple_of(groups)), "groups", || {
            format!(
                "`groups` must divide the {} input channels and the {} output channels",
                all_channels[0], all_channels[1]
            )
        })?;
        // The channels that the sum does not run over may repeat.
        let is_summed = [matches!(self.pass, Pass::Forward | Pass::Quantized), self.goes_back()];
        let sizes = self.channels(case);
        let [inner, outer] = [0, 1]
            .map(|side| if is_summed[side] { fixed(sizes[side]) } else { Dim::columns(sizes[side], 2 + side, 7) });
        let (images, group) =
            (if self.pass == Pass::WeightGradient { fixed(batch) } else { Dim::rows(batch, 0) }, Dim::rows(groups, 1));
        let form = |first: &[Dim], sizes: &[usize]| [first, &whole(sizes)].concat();
        let side =
            |tensor: fn(&'static str, DType, &[Dim]) -> Tensor, name, dtype, channels: Dim, sizes: Vec<usize>| {
                tensor(name, dtype, &form(&[images, group, channels], &sizes))
                    .shaped(&[&[batch, groups * channels.size], &sizes[..]].concat())
            };
        let positions = |tensor, name, dtype| side(tensor, name, dtype, inner, windows.each(|axis| axis.size));
        let windowed = |tensor, name, dtype| side(tensor, name, dtype, outer, windows.each(|axis| axis.windows));
        let taps = windows.each(|axis| axis.taps);
        let weight = |tensor: fn(&'static str, DType, &[Dim]) -> Tensor, name, dtype| {
            tensor(name, dtype, &form(&[Dim::ONE, group, outer, inner], &taps))
                .shaped(&[&[groups * outer.size, inner.size], &taps[..]].concat())
        };
        let per_channel = |tensor: fn(&'static str, DType, &[Dim]) -> Tensor, name, dtype| {
            let channels = if self.goes_back() { inner } else { outer };
            tensor(name, dtype, &[group, channels, Dim::ONE]).shaped(&[groups * channels.size]).flat()
        };
        let bias = |tensor, name, dtype| per_channel(tensor, name, dtype).when("bias", case.flag("bias"));
        let (input, output, out) = (Tensor::input, Tensor::output, bilinear::out_type(case));
        Ok(match self.pass {
            Pass::Forward => vec![
                positions(input, "input", dtype),
                weight(input, "weight", dtype),
                bias(input, "bias", out),
                windowed(output, "out", out),
            ],
            Pass::Transposed => vec![
                windowed(input, "input", dtype),
                weight(input, "weight", dtype),
                bias(input, "bias", out),
                positions(output, "out", out),
            ],
            Pass::InputGradient => vec![
                windowed(input, "grad_out", dtype),
                weight(input, "weight", dtype),
                positions(output, "grad_input", out),
            ],
            Pass::WeightGradient => {
                vec![
                    windowed(input, "grad_out", dtype),
                    positions(input, "input", dtype),
                    weight(output, "grad_weight", out),
                    bias(output, "grad_bias", out),
                ]
            }
            Pass::Quantized => {
                quantized::validate(case, self.terms(case))?;
                vec![
                    positions(input, "input", dtype),
                    weight(input, "weight", DType::I8),
                    bias(input, "bias", DType::I32),
                    per_channel(input, "scale", DType::F32).when("out", quantized::is_requantized(case)),
                    windowed(output, "out", case.type_of("out")),
                ]
            }
        })
    }

    fn formula(&self, inputs: &Inputs) -> Outputs {
        let [source, weight] = match self.pass {
            Pass::WeightGradient => return self.weight_gradient(inputs),
            Pass::Quantized => quantized::factors(inputs),
            _ => [self.source(), "weight"].map(|name| inputs[name].clone()),
        };
        let windows = self.valid_windows(inputs.case);
        let (filter, unfolded): (Array, _) = if self.goes_back() {
            (weight.swapped(2, 3), windows.unfold_back(&source))
        } else {
            (weight, windows.unfold(&source, 0.0))
        };
        let filter = filter.merged(3..4 + self.rank);
        let sums = filter.matmul(
            &unfolded.merged(2..4),
            inputs.arithmetic,
            MoreTerms { addend: inputs.get("bias"), elsewhere: 0 },
        );
        let out = quantized::requantize(bilinear::allow_for_transform(sums, inputs, &source, &filter), inputs);
        vec![(if self.pass == Pass::InputGradient { "grad_input" } else { "out" }, out)]
    }

    fn fills(&self, _: &Case, contract: &Contract) -> Vec<Fill> {
        if self.pass == Pass::Quantized { quantized::FILLS.into() } else { bilinear::fills(contract) }
    }

    fn draw(&self, data: &mut Data) {
        let terms = self.terms(data.case);
        match self.pass {
            Pass::Quantized => quantized::draw(data, terms),
            Pass::WeightGradient => bilinear::draw(data, [("input", 0), ("grad_out", 0)], terms),
            _ => bilinear::draw(data, [(self.source(), 2), ("weight", if self.goes_back() { 2 } else { 3 })], terms),
        }
    }

    fn draw_case(&self, draw: &mut Draw) {
        if self.pass != Pass::InputGradient {
            draw.maybe("bias", 2, &[true]);
        }
        if self.pass == Pass::Quantized {
            quantized::draw_case(draw);
        }
        if draw.tier > Tier::Quick && self.rank == 2 && draw.round % 50 == 49 {
            let [channels, side, out_channels, taps, stride, groups] = draw.random.pick(&LAYERS);
            let side = if self.pass == Pass::Transposed { side / stride } else { side };
            let batch = draw.random.pick(&[1, 2, 4]);
            draw.usual_layout = "channels_last";
            draw.set("shape", vec![batch, channels, side, side]);
            [("kernel_size", taps), ("stride", stride), ("padding", taps / 2)]
                .into_iter()
                .for_each(|(name, size)| draw.set(name, vec![size]));
            return [("out_channels", out_channels), ("groups", groups)]
                .into_iter()
                .for_each(|(name, count)| draw.set(name, count));
        }
        let (groups, [inner, outer]) = match draw.round % 8 {
            0 | 1 => (1, [draw.up_to(5), draw.up_to(5)]),
            2 => (draw.channels(), [1, draw.random.pick(&[1, 1, 1, 2, 3])]),
            3 => (draw.random.between(2, 4), [0; 2].map(|_| draw.random.pick(&[1, 2, 3, 4, 5, 8, 16]))),
            _ => (1, [draw.channels(), draw.channels()]),
        };
        let batch = draw.random.pick(&[1, 1, 2, 2, 3, 4, 5, 9]);
        let per_position = batch * groups * inner * (outer + 8) * 3usize.pow(self.rank as u32);
        let room =
            150_000 * draw.scale() / per_position / if self.pass == Pass::Transposed { 1 << self.rank } else { 1 };
        windows::draw(draw, self.rank, [batch, groups * inner], room, true);
        draw.set("out_channels", groups * outer);
        draw.set("groups", groups);
        if self.pass == Pass::Transposed && draw.random.one_in(3) {
            let extra = Vec::from_iter((0..self.rank).map(|_| draw.random.below(2)));
            draw.set("output_padding", extra);
        }
    }

    fn rounds(&self) -> usize {
        [64, 128, 48][self.rank - 1]
    }

    fn terms(&self, case: &Case) -> f64 {
        let windows = self.valid_windows(case);
        match self.pass {
            Pass::WeightGradient => case.shape("shape")[0] as f64 * windows.all(|axis| axis.windows),
            _ => self.channels(case)[usize::from(self.goes_back())] as f64 * windows.all(|axis| axis.taps),
        }
    }

    fn unfolding(&self, case: &Case) -> f64 {
        self.valid_windows(case).all(|axis| axis.taps)
    }

    fn least_rows(&self) -> usize {
        3
    }

    fn product_types(&self, case: &Case) -> Option<[DType; 3]> {
        if self.pass == Pass::Quantized { quantized::product_types(case) } else { bilinear::product_types(case) }
    }

    fn is_one_product(&self) -> bool {
        true
    }
}
