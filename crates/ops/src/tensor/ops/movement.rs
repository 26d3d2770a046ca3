//! Ops that only move the elements of one tensor. Results are compared bit for bit.

use kernelproof_numerics::{Array, DType};

use crate::case::Case;
use crate::contract::Contract;
use crate::param::{Kind, Param, Value};
use crate::recipe::{Aim, Fill};
use crate::tensor::TensorOp;
use crate::tensor::engine::{
    Data, Definition, Dim, Draw, Inputs, NORMAL, Outputs, SPECIAL, Tensor, Valid, fixed, params, require, with_rows,
};

/// Any bits but those of NaN and infinity: subnormals and negative zero must get through.
const BITS: Fill = Fill::new("bits", Aim::Structure);
pub const FILLS: [Fill; 3] = [NORMAL, BITS, SPECIAL];
pub const DTYPES: &[DType] = &[DType::F32, DType::F64, DType::F16, DType::Bf16, DType::I8, DType::I32];

/// Draws the inputs that hold data.
pub fn draw_bits(data: &mut Data, names: &[&str]) {
    let format = data.case.dtype().format();
    data.keeps_subnormals = true;
    for name in names.iter().filter(|_| data.fill != NORMAL).collect::<Vec<_>>() {
        let is_special = data.fill == SPECIAL && format.float().is_some();
        data.set(name, |random| {
            Some(format.decode(random.bits() >> (64 - 8 * format.bytes())))
                .filter(|value| value.is_finite())
                .unwrap_or(1.0)
        });
        if let Some(float) = format.float().filter(|_| data.has(name)) {
            let odd = if is_special {
                [f64::NAN, f64::INFINITY, f64::NEG_INFINITY]
            } else {
                [-0.0, float.min_normal() / 4.0, 0.0]
            };
            data.sprinkle(name, 8, &odd);
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Movement {
    Transpose,
    Permute,
    Flip,
    Slice,
    Pad,
    Tile,
    Broadcast,
    ChannelShuffle,
    DepthToSpace,
    SpaceToDepth,
    BatchToSpace,
    SpaceToBatch,
}

pub fn ops() -> Vec<TensorOp> {
    use Movement::*;
    let movements = [
        ("transpose", "a copy with two axes exchanged", Transpose),
        ("permute", "a copy with its axes in another order", Permute),
        ("flip", "reverses axes", Flip),
        ("slice", "a copy of every step-th position from start to end", Slice),
        ("pad", "adds positions before and after the last axes", Pad),
        ("tile", "repeats the whole along each axis", Tile),
        ("broadcast_to", "a copy repeated along axes of size 1, and along new leading ones", Broadcast),
        ("channel_shuffle", "deals the channels of each group out in turn", ChannelShuffle),
        ("depth_to_space", "moves channels into square blocks of positions", DepthToSpace),
        ("space_to_depth", "moves square blocks of positions into channels", SpaceToDepth),
        ("batch_to_space", "moves images into square blocks of positions", BatchToSpace),
        ("space_to_batch", "moves square blocks of positions into the batch", SpaceToBatch),
    ];
    movements.map(|(name, summary, movement)| TensorOp::new(name, summary, movement)).into()
}

/// Along one axis, the size of the result and the source of each position. One past the end is padding.
struct Line {
    axis: usize,
    size: usize,
    source: Box<dyn Fn(usize) -> usize>,
}

impl Line {
    fn new(axis: usize, size: usize, source: impl Fn(usize) -> usize + 'static) -> Self {
        Self { axis, size, source: Box::new(source) }
    }
}

/// What a case does: it picks positions along some axes, or splits axes, reorders them and joins them.
enum Plan {
    Lines(Vec<Line>),
    Shuffle { split: Vec<Dim>, order: Vec<usize>, shape: Vec<usize> },
}

fn pad_lines(case: &Case, shape: &[usize]) -> Valid<Vec<Line>> {
    let (amounts, mode) = (case.shape("pad"), case.choice("mode"));
    require(amounts.len() % 2 == 0 && amounts.len() <= 2 * shape.len(), "pad", || {
        "`pad` takes two numbers for each of the last axes".into()
    })?;
    require(mode == "constant" || case.real("value") == 0.0, "value", || "`value` needs `mode=constant`".into())?;
    require(case.dtype().format().round(case.real("value")) == case.real("value"), "value", || {
        format!("{} cannot hold `value`", case.dtype())
    })?;
    let line = |(axis, pair): (usize, &[usize])| {
        let (size, before) = (shape[axis] as i64, pair[0] as i64);
        let most = match mode {
            "constant" | "replicate" => i64::MAX,
            "reflect" => size - 1,
            _ => size,
        };
        require(pair.iter().all(|&amount| amount as i64 <= most), "pad", || {
            format!("`mode={mode}` pads axis {axis} by at most {most}")
        })?;
        let source = move |position: usize| match (mode, position as i64 - before) {
            ("constant", at) => at as usize,
            ("replicate", at) => at.clamp(0, size - 1) as usize,
            ("circular", at) => at.rem_euclid(size) as usize,
            ("reflect", at) => at.abs().min(2 * size - 2 - at) as usize,
            (_, at) => at.max(-1 - at).min(2 * size - 1 - at) as usize,
        };
        Ok(Line::new(axis, shape[axis] + pair[0] + pair[1], source))
    };
    (0..shape.len()).rev().zip(amounts.chunks(2)).map(line).collect()
}

impl Movement {
    fn plan(self, case: &Case) -> Valid<Plan> {
        let shape = params::shape_of(case, 1..)?;
        let rank = shape.len();
        let permuted = |order: Vec<usize>| Plan::Shuffle {
            split: with_rows(shape, &[]),
            shape: order.iter().map(|&axis| shape[axis]).collect(),
            order,
        };
        let repeated = |sizes: Vec<usize>| {
            let lines = shape.iter().zip(sizes).enumerate().filter(|(_, (own, size))| *own != size);
            Plan::Lines(
                lines.map(|(axis, (&own, size))| Line::new(axis, size, move |position| position % own)).collect(),
            )
        };
        Ok(match self {
            Self::Transpose => {
                let mut order = Vec::from_iter(0..rank);
                order.swap(params::axis_of(case, "dim0", rank)?, params::axis_of(case, "dim1", rank)?);
                permuted(order)
            }
            Self::Permute => {
                require(case.signed("dims").len() == rank, "dims", || format!("`dims` must name all {rank} axes"))?;
                permuted(params::axes_of(case, "dims", rank)?)
            }
            Self::Flip => {
                let reversed = |axis: usize| (axis, shape[axis]);
                let lines = params::axes_of(case, "dims", rank)?.into_iter().map(reversed);
                Plan::Lines(
                    lines.map(|(axis, size)| Line::new(axis, size, move |position| size - 1 - position)).collect(),
                )
            }
            Self::Slice => {
                let (axis, step) = (params::axis_of(case, "dim", rank)?, params::positive(case, "step")?);
                let (start, end) = (case.integer("start"), case.integer("end"));
                require(start < end && end <= shape[axis], "end", || {
                    format!("`end` must be above `start`, and at most {}", shape[axis])
                })?;
                Plan::Lines(vec![Line::new(axis, (end - start).div_ceil(step), move |position| {
                    start + position * step
                })])
            }
            Self::Pad => Plan::Lines(pad_lines(case, shape)?),
            Self::Tile => {
                let times = case.shape("dims");
                require(times.len() == rank && !times.contains(&0), "dims", || {
                    format!("`dims` takes {rank} numbers from 1")
                })?;
                repeated(shape.iter().zip(times).map(|(size, times)| size * times).collect())
            }
            Self::Broadcast => {
                let sizes = case.shape("size");
                let fits = sizes.len() >= rank
                    && sizes.len() <= 8
                    && shape.iter().rev().zip(sizes.iter().rev()).all(|(own, size)| [1, *size].contains(own));
                require(fits && !sizes.contains(&0), "size", || "`shape` does not broadcast to `size`".into())?;
                repeated(sizes[sizes.len() - rank..].into())
            }
            Self::ChannelShuffle => {
                let (channels, groups) = (params::shape_of(case, 3..)?[1], params::positive(case, "groups")?);
                require(channels.is_multiple_of(groups), "groups", || {
                    format!("`groups` must divide the {channels} channels")
                })?;
                Plan::Lines(vec![Line::new(1, channels, move |channel| {
                    channel % groups * (channels / groups) + channel / groups
                })])
            }
            _ => self.blocks(case)?,
        })
    }

    fn blocks(self, case: &Case) -> Valid<Plan> {
        let (&[batch, channels, height, width], side) =
            (params::shape_of(case, 4..=4)?, params::positive(case, "block_size")?)
        else {
            unreachable!("there are four axes")
        };
        let (area, is_crd) = (side * side, case.get("mode") == Some(&"crd".into()));
        let (divided, what): (&[(usize, usize)], _) = match self {
            Self::DepthToSpace => (&[(channels, area)], "its square must divide the channels"),
            Self::BatchToSpace => (&[(batch, area)], "its square must divide the batch"),
            _ => (&[(height, side), (width, side)], "it must divide the height and the width"),
        };
        require(divided.iter().all(|(size, by)| size.is_multiple_of(*by)), "block_size", || {
            format!("`block_size` does not fit: {what}")
        })?;
        let (coarse, fine) = ([height / side, width / side], [height * side, width * side]);
        let (split, order, leading, positions) = match self {
            Self::DepthToSpace if is_crd => (
                [batch, channels / area, side, side, height, width],
                [0, 1, 4, 2, 5, 3],
                [batch, channels / area],
                fine,
            ),
            Self::DepthToSpace => (
                [batch, side, side, channels / area, height, width],
                [0, 3, 4, 1, 5, 2],
                [batch, channels / area],
                fine,
            ),
            Self::BatchToSpace => (
                [side, side, batch / area, channels, height, width],
                [2, 3, 4, 0, 5, 1],
                [batch / area, channels],
                fine,
            ),
            _ => {
                let split = [batch, channels, coarse[0], side, coarse[1], side];
                let (order, leading) = match self {
                    Self::SpaceToBatch => ([3, 5, 0, 1, 2, 4], [batch.saturating_mul(area), channels]),
                    _ => (
                        if is_crd { [0, 1, 3, 5, 2, 4] } else { [0, 3, 5, 1, 2, 4] },
                        [batch, channels.saturating_mul(area)],
                    ),
                };
                (split, order, leading, coarse)
            }
        };
        Ok(Plan::Shuffle { split: with_rows(&split, &[]), order: order.into(), shape: [leading, positions].concat() })
    }
}

impl Definition for Movement {
    fn params(&self) -> Vec<Param> {
        let signed = |name, help, default| Param::new(name, Kind::Signed, help, default);
        let integer = |name, help, default| Param::new(name, Kind::Integer, help, default);
        let block = [params::IMAGE_SHAPE, integer("block_size", "the side of a block; 2", |_| 2.into())];
        match self {
            Self::Transpose => vec![
                params::SHAPE,
                signed("dim0", "one axis; -2", |_| Value::signed(-2)),
                signed("dim1", "the other; -1", |_| Value::signed(-1)),
            ],
            Self::Permute => vec![
                params::SHAPE,
                signed("dims", "the axes in their new order; reversed", |case| {
                    Value::Signed((0..case.shape("shape").len().max(1) as i64).rev().collect())
                }),
            ],
            Self::Flip => vec![params::SHAPE, signed("dims", "the axes; -1", |_| Value::signed(-1))],
            Self::Slice => vec![
                params::SHAPE,
                params::DIM,
                integer("start", "the first position; 0", |_| 0.into()),
                integer("end", "one past the last; the axis's size", |case| {
                    case.shape("shape").get(params::dim(case)).copied().unwrap_or(0).into()
                }),
                integer("step", "from one to the next; 1", |_| 1.into()),
            ],
            Self::Pad => vec![
                params::SHAPE,
                Param::new("pad", Kind::Shape, "before and after the last axis, then the one before it; 1x1", |_| {
                    vec![1, 1].into()
                }),
                Param::new(
                    "mode",
                    Kind::Choice(&["constant", "reflect", "replicate", "circular", "symmetric"]),
                    "what is added; constant",
                    |_| "constant".into(),
                ),
                params::real("value", "the constant; 0", |_| 0.0.into()),
            ],
            Self::Tile => vec![
                params::SHAPE,
                Param::new("dims", Kind::Shape, "copies along each axis; 2", |case| {
                    vec![2; case.shape("shape").len()].into()
                }),
            ],
            Self::Broadcast => vec![
                params::SHAPE,
                Param::new("size", Kind::Shape, "of the result; a new axis of 2", |case| {
                    [&[2], case.shape("shape")].concat().into()
                }),
            ],
            Self::ChannelShuffle => vec![params::IMAGE_SHAPE, integer("groups", "of channels; 2", |_| 2.into())],
            Self::DepthToSpace | Self::SpaceToDepth => {
                let help =
                    "whether a block's elements lie far apart among the channels, or together as in pixel_shuffle; dcr";
                [&block[..], &[Param::new("mode", Kind::Choice(&["dcr", "crd"]), help, |_| "dcr".into())]].concat()
            }
            Self::BatchToSpace => {
                vec![params::shape("batch, channels, height and width; 8x4x6x6", |_| vec![8, 4, 6, 6].into()), block[1]]
            }
            Self::SpaceToBatch => block.into(),
        }
    }

    fn dtypes(&self) -> &[DType] {
        DTYPES
    }

    fn tensors(&self, case: &Case) -> Valid<Vec<Tensor>> {
        let (plan, shape, dtype) = (self.plan(case)?, case.shape("shape"), case.dtype());
        let (form, out) = match plan {
            Plan::Lines(lines) => {
                let form = with_rows(shape, &Vec::from_iter(lines.iter().map(|line| line.axis)));
                let mut moved = form.clone();
                lines.iter().for_each(|line| moved[line.axis] = fixed(line.size));
                let new_axes = if *self == Self::Broadcast {
                    &case.shape("size")[..case.shape("size").len() - shape.len()]
                } else {
                    &[]
                };
                (
                    form,
                    Tensor::output(
                        "out",
                        dtype,
                        &Vec::from_iter(new_axes.iter().map(|&size| fixed(size)).chain(moved)),
                    ),
                )
            }
            Plan::Shuffle { split, order, shape } => {
                let out =
                    Tensor::output("out", dtype, &Vec::from_iter(order.iter().map(|&axis| split[axis]))).shaped(&shape);
                (split, out)
            }
        };
        Ok(vec![Tensor::input("input", dtype, &form).shaped(shape), out])
    }

    fn formula(&self, inputs: &Inputs) -> Outputs {
        let (case, input) = (inputs.case, &inputs["input"]);
        let padding = if *self == Self::Pad { case.real("value") } else { 0.0 };
        let pick = |array: Array, line: &Line| {
            array.picked(line.axis, &Vec::from_iter((0..line.size).map(&line.source)), padding)
        };
        let mut out = match self.plan(case).expect("the case is valid") {
            Plan::Lines(lines) => lines.iter().fold(input.clone(), pick),
            Plan::Shuffle { order, .. } => input.permuted(&order),
        };
        if *self == Self::Broadcast {
            let sizes = case.shape("size");
            out = out.broadcast(&[&sizes[..sizes.len() - out.rank()], &out.shape].concat()).into_owned();
        }
        vec![("out", out)]
    }

    fn fills(&self, _: &Case, _: &Contract) -> Vec<Fill> {
        FILLS.into()
    }

    fn draw(&self, data: &mut Data) {
        draw_bits(data, &["input"]);
    }

    fn draw_case(&self, draw: &mut Draw) {
        if matches!(
            self,
            Self::DepthToSpace | Self::SpaceToDepth | Self::BatchToSpace | Self::SpaceToBatch | Self::ChannelShuffle
        ) {
            return self.draw_image_case(draw);
        }
        let shape = if *self == Self::Slice { draw.rows(true).0 } else { draw.elements() };
        let order = Vec::from_iter(draw.random.permutation(shape.len()).into_iter().map(i64::from));
        let some = draw.up_to(shape.len());
        match self {
            Self::Transpose if shape.len() > 2 || draw.random.one_in(4) => {
                ["dim0", "dim1"].into_iter().zip(order).for_each(|(name, axis)| draw.set(name, Value::signed(axis)));
            }
            Self::Permute => draw.set("dims", Value::Signed(order)),
            Self::Flip if draw.random.coin() => draw.set("dims", Value::Signed(order[..some].into())),
            Self::Slice => {
                let longest = shape.iter().copied().max().unwrap_or(1);
                draw.maybe("start", 2, &[1, 3, longest / 2]);
                draw.maybe("end", 2, &[longest.max(2) - 1, longest * 3 / 4 + 1]);
                draw.maybe("step", 2, &[2usize, 3, 7]);
            }
            Self::Pad => {
                let amounts = Vec::from_iter((0..2 * some.min(3)).map(|_| draw.random.pick(&[0, 1, 1, 2, 3, 5])));
                draw.set("pad", amounts);
                if draw.maybe("mode", 1, &["constant", "constant", "reflect", "replicate", "circular", "symmetric"])
                    == Some("constant")
                {
                    draw.maybe("value", 2, &[-3.0, 1.5]);
                }
            }
            Self::Tile => {
                let times = Vec::from_iter(shape.iter().map(|_| draw.random.pick(&[1, 1, 2, 3])));
                draw.set("dims", times);
            }
            Self::Broadcast => {
                let own =
                    Vec::from_iter(shape[some - 1..].iter().map(|&size| if draw.random.coin() { 1 } else { size }));
                draw.set("shape", own);
                draw.set("size", shape);
            }
            _ => {}
        }
    }

    fn rounds(&self) -> usize {
        if *self == Self::Pad { 64 } else { 24 }
    }

    fn is_bitwise(&self, _: &Case) -> bool {
        true
    }
}

impl Movement {
    fn draw_image_case(self, draw: &mut Draw) {
        let (side, few) = (draw.random.pick(&[2, 2, 3, 4]), draw.channels().min(17));
        let [batch, height, width] = [2, 5, 4 + 400 * draw.scale() / (few * side * side)].map(|most| draw.up_to(most));
        draw.usual_layout = "channels_last";
        draw.set(
            "shape",
            match self {
                Self::ChannelShuffle => vec![batch, few * side, height, width],
                Self::DepthToSpace => vec![batch, few * side * side, height, width],
                Self::BatchToSpace => vec![batch * side * side, few, height, width],
                _ => vec![batch, few, height * side, width * side],
            },
        );
        draw.set(if self == Self::ChannelShuffle { "groups" } else { "block_size" }, side);
        if matches!(self, Self::DepthToSpace | Self::SpaceToDepth) {
            draw.maybe("mode", 2, &["crd"]);
        }
    }
}
