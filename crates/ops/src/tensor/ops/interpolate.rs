//! `interpolate`: resizing images, by the nearest position or linearly along each axis.

use kernelproof_numerics::Array;

use super::windows;
use crate::case::Case;
use crate::contract::Contract;
use crate::param::{Kind, Param};
use crate::recipe::Fill;
use crate::tensor::TensorOp;
use crate::tensor::engine::{
    Data, Definition, Draw, Inputs, NORMAL, Outputs, SMALL, Tensor, Valid, params, require, whole, with_rows,
};

struct Interpolate;

pub fn ops() -> Vec<TensorOp> {
    vec![TensorOp::new("interpolate", "resizes the axes of positions", Interpolate)]
}

/// Where each position of the result lies in the input. Kernels work that out in floating point, so
/// it has an error unless the ratio of the sizes is a short binary fraction.
fn sources(case: &Case, like: &Array, from: usize, to: usize) -> Array {
    let (mode, has_corners) = (case.choice("mode"), case.flag("align_corners"));
    let (span, steps) = if has_corners { (from - 1, (to - 1).max(1)) } else { (from, to) };
    let centre = if mode == "nearest" || has_corners { 0.0 } else { 0.5 };
    let exact = like
        .sibling(vec![to], (0..to).map(|position| (position as f64 + centre) * span as f64 / steps as f64).collect());
    let is_exact = (span * 16).is_multiple_of(steps) && from < 1 << 16;
    let scaled = if is_exact { exact } else { exact.charged(3.0) };
    if mode == "linear" { scaled.gentle(|at| (at - centre).clamp(0.0, (from - 1) as f64)) } else { scaled }
}

fn resized(case: &Case, input: &Array, axis: usize, to: usize) -> Array {
    let from = input.shape[axis];
    let sources = sources(case, input, from, to);
    let slack = input.precision.map_or(0.0, |precision| precision.slack());
    // The elements at or before each source, moved by `shift` and by `errors` times its error.
    let at = |shift: f64, errors: f64| {
        let place = |number: usize| {
            ((sources.value[number] + errors * slack * sources.bound_at(number) + shift) as usize).min(from - 1)
        };
        input.picked(axis, &Vec::from_iter((0..to).map(place)), 0.0)
    };
    if case.choice("mode") != "linear" {
        return if sources.bound.is_empty() { at(0.0, 0.0) } else { at(0.0, 0.0).or(&at(0.0, -1.0)).or(&at(0.0, 1.0)) };
    }
    let shape = [vec![to], vec![1; input.rank() - 1 - axis]].concat();
    let (before, after, share) = (at(0.0, 0.0), at(1.0, 0.0), sources.mapped(f64::fract).reshaped(&shape));
    // An error in the position counts by the slope, which beside an element may be its other neighbour's.
    let steepest = [at(0.0, -1.0), after.clone(), at(1.0, 1.0)]
        .map(|other| other.combined(&before, |a, b| (a - b).abs()))
        .into_iter();
    let steepest = steepest.reduce(|one, other| one.combined(&other, f64::max)).unwrap_or_default();
    let drift = steepest
        .combined(&Array::new(shape, (0..to).map(|number| sources.bound_at(number)).collect()), |slope, error| {
            2.0 * slope * error
        });
    (before.charged(2.0) + (after.charged(2.0) - before.charged(2.0)) * share).widened(&drift)
}

impl Definition for Interpolate {
    fn params(&self) -> Vec<Param> {
        vec![
            params::IMAGE_SHAPE,
            windows::per_axis("size", "of the result's axes of positions; twice the input's", |case| {
                Vec::from_iter(case.shape("shape").iter().skip(2).map(|size| size.saturating_mul(2))).into()
            }),
            Param::new(
                "mode",
                Kind::Choice(&["nearest", "nearest-exact", "linear"]),
                "`linear` is also bilinear and trilinear; nearest",
                |_| "nearest".into(),
            ),
            params::off("align_corners", "whether the end positions coincide, with `linear`; false"),
        ]
    }

    fn tensors(&self, case: &Case) -> Valid<Vec<Tensor>> {
        let (shape, sizes) = (params::shape_of(case, 3..=5)?, case.shape("size"));
        require(sizes.len() + 2 == shape.len() && !sizes.contains(&0), "size", || {
            "`size` takes a number from 1 for each axis of positions".into()
        })?;
        require(case.choice("mode") == "linear" || !case.flag("align_corners"), "align_corners", || {
            "`align_corners` needs `mode=linear`".into()
        })?;
        let form = |sizes| [with_rows(&shape[..2], &[]), whole(sizes)].concat();
        Ok(vec![
            Tensor::input("input", case.dtype(), &form(&shape[2..])),
            Tensor::output("out", case.dtype(), &form(sizes)),
        ])
    }

    fn formula(&self, inputs: &Inputs) -> Outputs {
        let sizes = (2..).zip(inputs.case.shape("size"));
        vec![("out", sizes.fold(inputs["input"].clone(), |array, (axis, &to)| resized(inputs.case, &array, axis, to)))]
    }

    fn fills(&self, _: &Case, _: &Contract) -> Vec<Fill> {
        vec![NORMAL, SMALL]
    }

    fn draw(&self, data: &mut Data) {
        if data.fill == SMALL {
            data.set("input", |random| random.between(1, 200) as f64);
        }
    }

    fn draw_case(&self, draw: &mut Draw) {
        let (rank, channels) = (draw.random.pick(&[1, 2, 2, 2, 3]), draw.channels().min(17));
        let most = [100, 14, 5][rank - 1] * draw.scale().isqrt().min(3);
        let from = Vec::from_iter((0..rank).map(|_| draw.up_to(most)));
        let to = Vec::from_iter(
            from.iter().map(|&size| if draw.round.is_multiple_of(3) { 2 * size } else { draw.up_to(2 * most) }),
        );
        let batch = draw.up_to(2);
        draw.usual_layout = "channels_last";
        draw.set("shape", [vec![batch, channels], from].concat());
        draw.set("size", to);
        if draw.maybe("mode", 1, &["nearest", "nearest-exact", "linear", "linear"]) == Some("linear") {
            draw.maybe("align_corners", 2, &[true]);
        }
    }

    fn rounds(&self) -> usize {
        64
    }

    fn least_rows(&self) -> usize {
        31
    }
}
