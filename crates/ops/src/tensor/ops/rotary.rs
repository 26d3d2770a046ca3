//! `rotary_embedding`: turning pairs of features by the angle of each position.

use kernelproof_numerics::Array;

use crate::case::Case;
use crate::contract::Contract;
use crate::param::{Kind, Param};
use crate::recipe::Fill;
use crate::tensor::TensorOp;
use crate::tensor::engine::{
    Data, Definition, Draw, Inputs, NORMAL, Outputs, SMALL, Tensor, Valid, fixed, params, require, with_rows,
};

struct Rotary;

pub fn ops() -> Vec<TensorOp> {
    vec![TensorOp::new(
        "rotary_embedding",
        "turns each pair (a, b) of features to (a cos - b sin, a sin + b cos)",
        Rotary,
    )]
}

impl Definition for Rotary {
    fn params(&self) -> Vec<Param> {
        vec![
            params::shape("batch, heads, positions and features; 2x4x32x64", |_| vec![2, 4, 32, 64].into()),
            params::off("interleaved", "whether a pair is two neighbours, or one from each half; false"),
            Param::new("rotary_dim", Kind::Integer, "the first features, which alone are turned; all", |case| {
                case.shape("shape").last().copied().unwrap_or(0).into()
            }),
        ]
    }

    fn tensors(&self, case: &Case) -> Valid<Vec<Tensor>> {
        let (shape, turned) = (params::shape_of(case, 4..=4)?, params::positive(case, "rotary_dim")?);
        require(turned % 2 == 0 && turned <= shape[3], "rotary_dim", || {
            format!("`rotary_dim` must be even, and at most {}", shape[3])
        })?;
        let form = with_rows(shape, &[3]);
        let table = |name| Tensor::input(name, case.dtype(), &[form[2], fixed(turned / 2)]).flat();
        Ok(vec![
            Tensor::input("input", case.dtype(), &form),
            table("cos"),
            table("sin"),
            Tensor::output("out", case.dtype(), &form),
        ])
    }

    fn formula(&self, inputs: &Inputs) -> Outputs {
        let (input, cos, sin, turned) =
            (&inputs["input"], &inputs["cos"], &inputs["sin"], inputs.case.integer("rotary_dim"));
        let (sizes, axis) = if inputs.case.flag("interleaved") { ([turned / 2, 2], 4) } else { ([2, turned / 2], 3) };
        let pairs = input.sliced(3, 0..turned).regrouped(3..4, &sizes);
        let [first, second] = [0, 1].map(|member| pairs.sliced(axis, member..member + 1));
        let shape = first.shape.clone();
        let [first, second] = [first, second].map(|member| member.merged(3..5));
        let members = [&first * cos - &second * sin, first * sin + second * cos].map(|member| member.reshaped(&shape));
        vec![(
            "out",
            Array::joined(3, &[Array::joined(axis, &members).merged(3..5), input.sliced(3, turned..input.shape[3])]),
        )]
    }

    fn fills(&self, _: &Case, _: &Contract) -> Vec<Fill> {
        vec![NORMAL, SMALL]
    }

    fn draw(&self, data: &mut Data) {
        let angles = Vec::from_iter((0..data.shape("cos").iter().product()).map(|_| 3.0 * data.random.normal()));
        data.put("cos", angles.iter().map(|angle| angle.cos()).collect());
        data.put("sin", angles.iter().map(|angle| angle.sin()).collect());
        if data.fill == SMALL {
            data.set("input", |random| random.signed(100));
        }
    }

    fn draw_case(&self, draw: &mut Draw) {
        let features = draw.random.pick(&[2, 4, 6, 8, 16, 20, 32, 64, 80, 128]);
        let shape = vec![draw.up_to(2), draw.up_to(3), draw.length().min(3000 * draw.scale() / features + 1), features];
        draw.usual_layout = "heads_last";
        draw.set("shape", shape);
        draw.maybe("interleaved", 2, &[true]);
        draw.maybe("rotary_dim", 3, &[2, features / 4 * 2]);
    }

    fn rounds(&self) -> usize {
        48
    }
}
