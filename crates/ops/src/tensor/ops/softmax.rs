//! `softmax`, `log_softmax` and their gradients.

use kernelproof_numerics::{Array, Stream};

use super::with_backward;
use crate::case::Case;
use crate::contract::Contract;
use crate::param::Param;
use crate::recipe::{Aim, Fill};
use crate::tensor::TensorOp;
use crate::tensor::engine::{
    Data, Definition, Draw, Inputs, NORMAL, Outputs, SPECIAL, Tensor, Valid, params, with_rows,
};

/// About eight entries count, the last among them; the rest are -10^4.
const FEW: Fill = Fill::new("few", Aim::Structure);
/// All near -200, where a maximum that starts at zero, or a padded zero, takes all the weight.
const SUNKEN: Fill = Fill::new("sunken", Aim::Structure);
/// One entry of 200, which overflows unless the true maximum is taken off.
const OUTLIER: Fill = Fill::new("outlier", Aim::Structure);
/// Rising, so that an online kernel must rescale at every block.
const RAMP: Fill = Fill::new("ramp", Aim::Structure);
/// One entry 17 above the rest, which a narrow sum absorbs.
const PEAK: Fill = Fill::new("peak", Aim::Precision);
/// One zero among -10^4, whose weight is 1 with hardly any error.
const LONE: Fill = Fill::new("lone", Aim::Precision);
const CONSTANT: Fill = Fill::new("constant", Aim::Precision);
const LARGE: Fill = Fill::new("large", Aim::Precision);

pub const FILLS: [Fill; 10] = [FEW, NORMAL, SUNKEN, OUTLIER, RAMP, PEAK, LONE, CONSTANT, LARGE, SPECIAL];
pub const BACKWARD_FILLS: [Fill; 4] = [FEW, NORMAL, RAMP, OUTLIER];

struct Softmax {
    is_log: bool,
    is_backward: bool,
}

pub fn ops() -> Vec<TensorOp> {
    let pair = |name, summary, is_log| with_backward(name, summary, move |is_backward| Softmax { is_log, is_backward });
    [
        pair("softmax", "exp(input) over its sum along an axis", false),
        pair("log_softmax", "the logarithm of softmax", true),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// The input less its row's maximum, the exponentials of that, and their sum.
fn shifted(input: &Array, axis: usize) -> [Array; 3] {
    let shifted = input.charged(4.0) - input.max(&[axis]).without_error();
    let weights = shifted.exp();
    let sum = weights.sum(&[axis]);
    [shifted, weights, sum]
}

pub fn log_softmax(input: &Array, axis: usize) -> Array {
    // Many kernels add the maximum to the logarithm first, and round that.
    let [shifted, _, sum] = shifted(input, axis);
    shifted - sum.ln() + input.max(&[axis]).charged(1.0).errors_alone()
}

/// Row `number` of a fill, which starts as zeros.
pub fn draw_row(fill: Fill, row: &mut [f64], number: usize, random: &mut Stream) {
    let (len, level) = (row.len(), random.normal());
    // The last place is in a kernel's edge code.
    let place = if number.is_multiple_of(3) { len - 1 } else { random.below(len) };
    let rise = random.pick(&[4.0, 16.0, 100.0]) / len as f64;
    for (at, entry) in row.iter_mut().enumerate() {
        *entry = match fill {
            FEW if at + 1 < len && !random.one_in(len.div_ceil(7)) => -1e4,
            SPECIAL if at != place && (random.one_in(3) || (number.is_multiple_of(2) && at < len / 2)) => {
                f64::NEG_INFINITY
            }
            SUNKEN => random.normal() - 200.0,
            OUTLIER if at == place => 200.0,
            RAMP => level + rise * at as f64,
            PEAK => {
                if at == len - 1 - place {
                    17.0
                } else {
                    0.1 * random.normal()
                }
            }
            LONE => {
                if at == place {
                    0.0
                } else {
                    -1e4
                }
            }
            CONSTANT => level,
            LARGE => 100.0 * random.normal(),
            _ => random.normal(),
        };
    }
}

impl Definition for Softmax {
    fn params(&self) -> Vec<Param> {
        vec![params::SHAPE, params::DIM]
    }

    fn tensors(&self, case: &Case) -> Valid<Vec<Tensor>> {
        let shape = params::shape_of(case, 1..)?;
        let form = with_rows(shape, &[params::axis_of(case, "dim", shape.len())?]);
        let (inputs, output): (&[_], _) =
            if self.is_backward { (&["grad_out", "output"], "grad_input") } else { (&["input"], "out") };
        let inputs = inputs.iter().map(|name| Tensor::input(name, case.dtype(), &form));
        Ok(inputs.chain([Tensor::output(output, case.dtype(), &form)]).collect())
    }

    fn formula(&self, inputs: &Inputs) -> Outputs {
        let axis = params::dim(inputs.case);
        if !self.is_backward {
            return vec![("out", self.forward(&inputs["input"], axis))];
        }
        let (grad_out, output) = (&inputs["grad_out"], &inputs["output"]);
        let grad_input = if self.is_log {
            grad_out - output.exp() * grad_out.sum(&[axis])
        } else {
            let weighted = grad_out * output;
            &weighted - output * weighted.sum(&[axis])
        };
        vec![("grad_input", grad_input)]
    }

    fn fills(&self, _: &Case, _: &Contract) -> Vec<Fill> {
        if self.is_backward { BACKWARD_FILLS.into() } else { FILLS.into() }
    }

    fn draw(&self, data: &mut Data) {
        let (fill, axis, name) = (data.fill, params::dim(data.case), if self.is_backward { "output" } else { "input" });
        data.set_rows(name, &[axis], |row, number, random| draw_row(fill, row, number, random));
        if self.is_backward {
            let output = self.forward(data.get(name), axis);
            data.put(name, output.value);
        }
        // The gradient of log_softmax sums all of `grad_out`, where a few entries show a missing one.
        if self.is_log && fill == FEW {
            data.set_rows("grad_out", &[axis], super::reductions::draw_sparse_row);
        }
    }

    fn draw_case(&self, draw: &mut Draw) {
        draw.rows(true);
    }
}

impl Softmax {
    fn forward(&self, input: &Array, axis: usize) -> Array {
        if self.is_log {
            return log_softmax(input, axis);
        }
        let [_, weights, sum] = shifted(input, axis);
        weights / sum
    }
}
