//! Max and average pooling.

use kernelproof_numerics::Array;

use super::reductions::{EXTREME_FILLS, draw_extremes};
use super::windows::{self, Axis, Windows};
use crate::case::Case;
use crate::contract::Contract;
use crate::param::{Kind, Param};
use crate::recipe::Fill;
use crate::tensor::TensorOp;
use crate::tensor::engine::{
    Data, Definition, Draw, Inputs, NORMAL, Outputs, SMALL, Tensor, Valid, params, require, whole, with_rows,
};

/// Windows at each end of an axis that are checked for an element. Only dilation empties others.
const CHECKED_WINDOWS: usize = 64;

struct Pooling {
    rank: usize,
    is_max: bool,
}

pub fn ops() -> Vec<TensorOp> {
    let op = |kind, summary, rank| {
        TensorOp::new(format!("{kind}_pool{rank}d"), summary, Pooling { rank, is_max: kind == "max" })
    };
    (1..=3)
        .flat_map(|rank| {
            [op("max", "the largest element of each window", rank), op("avg", "the mean of each window", rank)]
        })
        .collect()
}

impl Pooling {
    fn windows(&self, case: &Case) -> Windows {
        Windows::of(case, self.rank, false).expect("the case is valid")
    }
}

/// What each window's sum is divided by. What `ceil_mode` adds past the padding never counts.
fn divisors(case: &Case, windows: &Windows) -> Vec<f64> {
    let counts_padding = case.flag("count_include_pad");
    let counts = windows.0.iter().fold(vec![1.0], |coarser, &axis| {
        let count = move |window| axis.taps_within(window, if counts_padding { axis.padding } else { [0; 2] }) as f64;
        coarser.iter().flat_map(|coarser| (0..axis.windows).map(move |window| coarser * count(window))).collect()
    });
    match case.integer("divisor_override") {
        0 => counts,
        divisor => vec![divisor as f64; counts.len()],
    }
}

impl Definition for Pooling {
    fn params(&self) -> Vec<Param> {
        let mut all = vec![
            windows::SHAPES[self.rank - 1],
            windows::KERNEL_SIZE,
            windows::per_axis("stride", "from one window to the next; `kernel_size`", |case| {
                case.shape("kernel_size").to_vec().into()
            }),
            windows::PADDING,
            windows::PADDING_END,
            params::off("ceil_mode", "whether a last window may hang over the end; false"),
        ];
        if self.is_max {
            all.push(windows::DILATION);
        } else {
            all.push(params::on("count_include_pad", "whether padding counts towards the divisor; true"));
            all.push(Param::new(
                "divisor_override",
                Kind::Integer,
                "the divisor of every window; 0 for its count",
                |_| 0.into(),
            ));
        }
        all
    }

    fn tensors(&self, case: &Case) -> Valid<Vec<Tensor>> {
        let windows = Windows::of(case, self.rank, false)?;
        let has_elements = |&axis: &Axis| {
            let ends = (0..axis.windows).take(CHECKED_WINDOWS).chain((0..axis.windows).rev().take(CHECKED_WINDOWS));
            let first_tap =
                |window: usize| axis.padding[0].saturating_sub(window * axis.stride).div_ceil(axis.dilation);
            axis.windows > 0
                && ends
                    .into_iter()
                    .all(|window| first_tap(window) < axis.taps && axis.position(window, first_tap(window)).is_some())
        };
        require(windows.0.iter().all(has_elements), "padding", || "a window lies wholly in the padding".into())?;
        let form = |sizes: Vec<usize>| [with_rows(&case.shape("shape")[..2], &[]), whole(&sizes)].concat();
        Ok(vec![
            Tensor::input("input", case.dtype(), &form(windows.each(|axis| axis.size))),
            Tensor::output("out", case.dtype(), &form(windows.each(|axis| axis.windows))),
        ])
    }

    fn formula(&self, inputs: &Inputs) -> Outputs {
        let (input, windows) = (&inputs["input"], self.windows(inputs.case));
        if self.is_max {
            return vec![("out", windows.unfold(input, f64::NEG_INFINITY).max(&[2]))];
        }
        // A kernel may divide each element first.
        let (sums, divisors) = (windows.unfold(&input.charged(1.0), 0.0).sum(&[2]), divisors(inputs.case, &windows));
        vec![("out", sums / Array::new(vec![divisors.len()], divisors))]
    }

    fn fills(&self, _: &Case, _: &Contract) -> Vec<Fill> {
        if self.is_max { EXTREME_FILLS.into() } else { vec![SMALL, NORMAL] }
    }

    fn draw(&self, data: &mut Data) {
        if self.is_max {
            draw_extremes(data, &[self.rank + 1], 1.0);
        } else if data.fill == SMALL {
            data.set("input", |random| random.between(1, 100) as f64);
        }
    }

    fn draw_case(&self, draw: &mut Draw) {
        let leading = [draw.up_to(3), draw.channels()];
        let room = 16_000 * draw.scale() / (leading[0] * leading[1] * 3usize.pow(self.rank as u32));
        let taps = windows::draw(draw, self.rank, leading, room, self.is_max);
        draw.maybe("ceil_mode", 3, &[true]);
        if draw.random.one_in(4) {
            draw.set("stride", taps);
        }
        if !self.is_max {
            draw.maybe("count_include_pad", 2, &[false]);
            draw.maybe("divisor_override", 8, &[1usize, 3]);
        }
    }

    fn rounds(&self) -> usize {
        [64, 128, 48][self.rank - 1]
    }

    fn terms(&self, case: &Case) -> f64 {
        self.windows(case).all(|axis| axis.taps)
    }

    fn unfolding(&self, case: &Case) -> f64 {
        let windows = self.windows(case);
        (self.terms(case) * windows.all(|axis| axis.windows) / windows.all(|axis| axis.size)).max(1.0)
    }

    fn least_rows(&self) -> usize {
        31
    }
}
