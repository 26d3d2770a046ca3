//! Norms with no mean and no weights: L2 along an axis, and local response across channels.

use kernelproof_numerics::Array;

use super::reductions::draw_sparse_row;
use super::with_backward;
use crate::case::Case;
use crate::contract::Contract;
use crate::param::{Kind, Param};
use crate::recipe::{Aim, Fill};
use crate::tensor::TensorOp;
use crate::tensor::engine::{Data, Definition, Dim, Draw, Inputs, NORMAL, Outputs, Tensor, Valid, params, with_rows};

const SPARSE: Fill = Fill::new("sparse", Aim::Structure);
/// A norm near epsilon, and rows of zeros.
const FAINT: Fill = Fill::new("faint", Aim::Structure);
/// Squares that overflow 16 bits, and that matter beside a small alpha.
const LARGE: Fill = Fill::new("large", Aim::Structure);

pub fn ops() -> Vec<TensorOp> {
    let l2 =
        with_backward("normalize", "input over the larger of its L2 norm and eps", |is_backward| L2 { is_backward });
    let summary = "input over (k + alpha * the mean square of nearby channels) ^ beta";
    l2.into_iter()
        .chain(with_backward("local_response_norm", summary, |is_backward| LocalResponse { is_backward }))
        .collect()
}

/// An input and an output of one form; a gradient takes `grad_out` first.
pub fn same_form(case: &Case, form: &[Dim], is_backward: bool) -> Vec<Tensor> {
    let inputs = ["grad_out", "input"]
        .into_iter()
        .skip(usize::from(!is_backward))
        .map(|name| Tensor::input(name, case.dtype(), form));
    inputs.chain([Tensor::output(if is_backward { "grad_input" } else { "out" }, case.dtype(), form)]).collect()
}

struct L2 {
    is_backward: bool,
}

impl Definition for L2 {
    fn params(&self) -> Vec<Param> {
        vec![params::SHAPE, params::DIM, params::real("eps", "the least divisor; 1e-12", |_| 1e-12.into())]
    }

    fn tensors(&self, case: &Case) -> Valid<Vec<Tensor>> {
        let shape = params::shape_of(case, 1..)?;
        params::within(case, "eps", 1e-15, 1e3)?;
        Ok(same_form(case, &with_rows(shape, &[params::axis_of(case, "dim", shape.len())?]), self.is_backward))
    }

    fn formula(&self, inputs: &Inputs) -> Outputs {
        let (input, axis) = (&inputs["input"], params::dim(inputs.case));
        let (norm, eps) = (input.squared().sum(&[axis]).sqrt(), input.constant(inputs.case.real("eps")));
        let excess = &norm - &eps;
        let divisor = excess.choose(|excess| excess > 0.0, &norm, &eps);
        let out = input / &divisor;
        let Some(grad_out) = inputs.get("grad_out") else { return vec![("out", out)] };
        let along = excess.choose(|excess| excess > 0.0, &(grad_out * &out).sum(&[axis]), &input.constant(0.0));
        vec![("grad_input", (grad_out.charged(4.0) - out * along) / divisor)]
    }

    fn fills(&self, _: &Case, _: &Contract) -> Vec<Fill> {
        vec![SPARSE, NORMAL, FAINT, LARGE]
    }

    fn draw(&self, data: &mut Data) {
        let (fill, eps) = (data.fill, data.case.real("eps"));
        data.set_rows("input", &[params::dim(data.case)], |row, number, random| {
            let deviation = match fill {
                SPARSE => return draw_sparse_row(row, number, random),
                FAINT => eps * [0.5, 0.0, 2.0][number % 3] / (row.len() as f64).sqrt(),
                LARGE => 300.0,
                _ => 1.0,
            };
            row.fill_with(|| deviation * random.normal());
        });
    }

    fn draw_case(&self, draw: &mut Draw) {
        draw.rows(true);
        draw.maybe("eps", 3, &[1e-6, 1e-2]);
    }

    fn rounds(&self) -> usize {
        48
    }
}

struct LocalResponse {
    is_backward: bool,
}

/// For each channel, the sum over `size` channels that start `before` it.
fn nearby_sums(array: &Array, size: usize, before: usize) -> Array {
    let channels = array.shape[1];
    let places = Vec::from_iter(
        (0..size).flat_map(|tap| (0..channels).map(move |channel| (channel + tap).wrapping_sub(before))),
    );
    array.picked(1, &places, 0.0).regrouped(1..2, &[size, channels]).sum(&[1]).merged(1..3)
}

impl Definition for LocalResponse {
    fn params(&self) -> Vec<Param> {
        vec![
            params::IMAGE_SHAPE,
            Param::new("size", Kind::Integer, "channels in a window; 5", |_| 5.into()),
            params::real("alpha", "on the mean square; 0.0001", |_| 1e-4.into()),
            params::real("beta", "the exponent; 0.75", |_| 0.75.into()),
            params::real("k", "added to it; 1", |_| 1.0.into()),
        ]
    }

    fn tensors(&self, case: &Case) -> Valid<Vec<Tensor>> {
        params::positive(case, "size")?;
        [("alpha", 0.0, 1e3), ("beta", 0.0, 4.0), ("k", 1e-6, 1e6)]
            .into_iter()
            .try_for_each(|(name, least, most)| params::within(case, name, least, most))?;
        Ok(same_form(case, &with_rows(params::shape_of(case, 3..)?, &[1]), self.is_backward))
    }

    fn formula(&self, inputs: &Inputs) -> Outputs {
        let (case, input) = (inputs.case, &inputs["input"]);
        let (size, beta) = (case.integer("size"), case.real("beta"));
        let alpha = case.real("alpha") / size as f64;
        let base = nearby_sums(&input.squared(), size, size / 2).charged(4.0) * alpha + case.real("k");
        let factor = base.pow(&input.constant(-beta));
        let Some(grad_out) = inputs.get("grad_out") else { return vec![("out", input * factor)] };
        let direct = grad_out * factor;
        let through_others = nearby_sums(&(&direct * input / base), size, (size - 1) / 2);
        vec![("grad_input", direct - input * through_others * (2.0 * alpha * beta))]
    }

    fn fills(&self, _: &Case, _: &Contract) -> Vec<Fill> {
        vec![LARGE, NORMAL]
    }

    fn draw(&self, data: &mut Data) {
        if data.fill == LARGE {
            let deviation = (4.0 * data.case.real("k") / data.case.real("alpha")).sqrt().min(200.0);
            data.set("input", |random| deviation * random.normal());
        }
    }

    fn draw_case(&self, draw: &mut Draw) {
        let (channels, rank) = (draw.channels(), draw.random.pick(&[1, 2, 2, 2, 3]));
        let shape = draw.images(channels, rank);
        draw.set("shape", shape);
        draw.maybe("size", 2, &[1usize, 2, 3, 4, 7, 9]);
        draw.maybe("alpha", 2, &[0.02, 1.0]);
        draw.maybe("beta", 3, &[0.5, 1.0, 0.6]);
        draw.maybe("k", 3, &[2.0, 0.5]);
    }

    fn rounds(&self) -> usize {
        48
    }

    fn unfolding(&self, case: &Case) -> f64 {
        case.integer("size") as f64
    }
}
