//! `argmax`, `argmin` and `topk`.

use kernelproof_numerics::{Array, DType};

use super::reductions::{EXTREME_FILLS, KEEPDIM, draw_extremes, reduced_tensors};
use crate::case::Case;
use crate::contract::Contract;
use crate::param::{Kind, Param};
use crate::recipe::Fill;
use crate::tensor::TensorOp;
use crate::tensor::engine::{
    Data, Definition, Draw, Inputs, Outputs, Tensor, Valid, fixed, params, require, with_rows,
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pick {
    Largest,
    Smallest,
    Several,
}

pub fn ops() -> Vec<TensorOp> {
    vec![
        TensorOp::new("argmax", "the position of the largest element along an axis", Pick::Largest),
        TensorOp::new("argmin", "the position of the smallest element along an axis", Pick::Smallest),
        TensorOp::new("topk", "the k largest elements along an axis, in order, and their positions", Pick::Several),
    ]
}

impl Pick {
    /// The best elements are the largest, once multiplied by this.
    fn sign(self, case: &Case) -> f64 {
        if self == Self::Smallest || (self == Self::Several && !case.flag("largest")) { -1.0 } else { 1.0 }
    }

    fn ties(self, case: &Case) -> &'static str {
        if self == Self::Several { "any" } else { case.choice("ties") }
    }
}

impl Definition for Pick {
    fn params(&self) -> Vec<Param> {
        let ties = Param::new(
            "ties",
            Kind::Choice(&["any", "first", "last"]),
            "which of equal elements it must be; any",
            |_| "any".into(),
        );
        let count = Param::new("k", Kind::Integer, "how many; 1", |_| 1.into());
        let own = if *self == Self::Several {
            [count, params::on("largest", "or else the smallest; true")]
        } else {
            [KEEPDIM, ties]
        };
        [[params::SHAPE, params::DIM], own].concat()
    }

    fn tensors(&self, case: &Case) -> Valid<Vec<Tensor>> {
        let shape = params::shape_of(case, 1..)?;
        let axis = params::axis_of(case, "dim", shape.len())?;
        if *self != Self::Several {
            let (input, form, kept) = reduced_tensors(case, &[axis]);
            return Ok(vec![input, Tensor::output("out", DType::I64, &form).shaped(&kept)]);
        }
        let (form, count) = (with_rows(shape, &[axis]), params::positive(case, "k")?);
        require(count <= shape[axis], "k", || format!("`k` must be at most {}", shape[axis]))?;
        let mut picked = form.clone();
        picked[axis] = fixed(count);
        Ok(vec![
            Tensor::input("input", case.dtype(), &form),
            Tensor::output("values", case.dtype(), &picked),
            Tensor::output("indices", DType::I64, &picked),
        ])
    }

    fn formula(&self, inputs: &Inputs) -> Outputs {
        let (case, input, axis) = (inputs.case, &inputs["input"], params::dim(inputs.case));
        let (sign, ties, count) =
            (self.sign(case), self.ties(case), if *self == Self::Several { case.integer("k") } else { 1 });
        let ((rows, len), mut positions, mut is_tied) = (input.as_rows(&[axis]), Vec::new(), Vec::new());
        // As in PyTorch, NaN is what `argmax` and `argmin` find, and is above every number in `topk`.
        let of_nan = if *self == Self::Several { sign } else { 1.0 };
        let merit = |value: f64| if value.is_nan() { f64::NAN.copysign(of_nan) } else { sign * value + 0.0 };
        for row in rows.value.chunks(len) {
            let ranking = |&one: &usize, &other: &usize| {
                let by_place = if ties == "last" { other.cmp(&one) } else { one.cmp(&other) };
                merit(row[other]).total_cmp(&merit(row[one])).then(by_place)
            };
            // The runner-up tells whether the last pick is tied.
            let mut order = Vec::from_iter(0..len);
            order.select_nth_unstable_by(count.min(len - 1), ranking);
            order.truncate(count + 1);
            order.sort_unstable_by(ranking);
            positions.extend(order[..count].iter().map(|&position| position as f64));
            let has_tie = ties == "any" && order.windows(2).any(|pair| row[pair[0]] == row[pair[1]]);
            is_tied.resize(positions.len(), f64::from(has_tie));
        }
        let mut shape = input.shape.clone();
        shape[axis] = count;
        let [positions, is_tied]: [Array; 2] =
            [positions, is_tied].map(|all| input.sibling(shape.clone(), all).rows_put_back(&shape, &[axis]));
        let (best, positions) = (input.gathered(axis, &positions), positions.unchecked_where(&is_tied));
        vec![
            (if *self == Self::Several { "indices" } else { "out" }, positions),
            ("values", best.clone()),
            ("best", best),
        ]
    }

    fn fills(&self, _: &Case, _: &Contract) -> Vec<Fill> {
        EXTREME_FILLS.into()
    }

    fn draw(&self, data: &mut Data) {
        draw_extremes(data, &[params::dim(data.case)], self.sign(data.case));
    }

    fn draw_case(&self, draw: &mut Draw) {
        let (shape, axis) = draw.rows(true);
        if *self == Self::Several {
            draw.maybe("k", 1, &[1, 2, 3, 5, 8, 33, shape[axis].min(300)]);
            draw.maybe("largest", 3, &[false]);
        } else {
            draw.maybe("keepdim", 4, &[true]);
            draw.maybe("ties", 2, &["first", "first", "last"]);
        }
    }

    fn rounds(&self) -> usize {
        64
    }

    fn picks_along(&self, case: &Case) -> Option<usize> {
        Some(params::dim(case))
    }
}
