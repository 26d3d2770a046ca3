//! The sliding windows of convolutions and poolings.

use std::ops::Range;

use kernelproof_numerics::Array;

use crate::case::Case;
use crate::param::{Kind, Param, Value};
use crate::tensor::engine::{Draw, Valid, params, require};

/// A position in the padding, as [`Array::picked`] takes it.
const OUTSIDE: usize = usize::MAX;

fn on_each_axis(case: &Case, size: usize) -> Value {
    vec![size; case.shape("shape").len().saturating_sub(2)].into()
}

/// One number stands for the same on each axis of positions.
pub const fn per_axis(name: &'static str, help: &'static str, default: fn(&Case) -> Value) -> Param {
    Param::new(name, Kind::Shape, help, default).spelt(|case, value| match &value {
        Value::Shape(sizes) if sizes.len() == 1 => on_each_axis(case, sizes[0]),
        _ => value,
    })
}

pub const SHAPES: [Param; 3] = [
    params::shape("batch, channels and length; 2x16x32", |_| vec![2, 16, 32].into()),
    params::shape("batch, channels, height and width; 2x16x12x12", |_| vec![2, 16, 12, 12].into()),
    params::shape("batch, channels, depth, height and width; 2x8x6x6x6", |_| vec![2, 8, 6, 6, 6].into()),
];
pub const KERNEL_SIZE: Param =
    Param { always_shown: true, ..per_axis("kernel_size", "of a window; 3", |case| on_each_axis(case, 3)) };
pub const STRIDE: Param = per_axis("stride", "from one window to the next; 1", |case| on_each_axis(case, 1));
pub const PADDING: Param = per_axis("padding", "before each axis; 0", |case| on_each_axis(case, 0));
pub const PADDING_END: Param =
    per_axis("padding_end", "after each axis; as before it", |case| case.shape("padding").to_vec().into());
pub const DILATION: Param = per_axis("dilation", "from one tap to the next; 1", |case| on_each_axis(case, 1));
pub const OUTPUT_PADDING: Param =
    per_axis("output_padding", "added to each axis of the result; 0", |case| on_each_axis(case, 0));

/// The windows along one axis. Tap `t` of window `w` is at `w·stride + t·dilation − padding[0]`.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub size: usize,
    pub windows: usize,
    pub taps: usize,
    pub stride: usize,
    pub dilation: usize,
    pub padding: [usize; 2],
}

impl Axis {
    fn reach(self) -> usize {
        (self.taps - 1) * self.dilation + 1
    }

    pub fn position(self, window: usize, tap: usize) -> Option<usize> {
        (window * self.stride + tap * self.dilation)
            .checked_sub(self.padding[0])
            .filter(|&position| position < self.size)
    }

    fn window(self, position: usize, tap: usize) -> Option<usize> {
        let start = (position + self.padding[0]).checked_sub(tap * self.dilation)?;
        (start.is_multiple_of(self.stride) && start / self.stride < self.windows).then_some(start / self.stride)
    }

    /// The taps of an undilated window that lie within the input and `padding` around it.
    pub fn taps_within(self, window: usize, [before, after]: [usize; 2]) -> usize {
        let start = window * self.stride;
        (start + self.taps).min(self.padding[0] + self.size + after).saturating_sub(start.max(self.padding[0] - before))
    }
}

pub struct Windows(pub Vec<Axis>);

impl Windows {
    /// If `is_transposed`, the case's `shape` counts the windows and not the positions.
    pub fn of(case: &Case, rank: usize, is_transposed: bool) -> Valid<Self> {
        let sizes = &params::shape_of(case, rank + 2..=rank + 2)?[2..];
        let read = |name: &str, least: usize| {
            let values = case.get(name).map_or(vec![least; rank], |_| case.shape(name).to_vec());
            require(values.len() == rank, name, || {
                format!("`{name}` takes one number, or {rank} for the axes of positions")
            })?;
            require(values.iter().all(|value| (least..1 << 24).contains(value)), name, || {
                format!("`{name}` must lie from {least} to 2^24")
            })?;
            Ok(values)
        };
        let (taps, strides, dilations) = (read("kernel_size", 1)?, read("stride", 1)?, read("dilation", 1)?);
        let (before, after, extra) = (read("padding", 0)?, read("padding_end", 0)?, read("output_padding", 0)?);
        let rounds_up = case.get("ceil_mode") == Some(&true.into());
        let axis = |at: usize| {
            let (size, stride, padding) = (sizes[at], strides[at], [before[at], after[at]]);
            let axis = Axis { size, windows: size, taps: taps[at], stride, dilation: dilations[at], padding };
            if is_transposed {
                let spanned = (size - 1) * stride + axis.reach() + extra[at];
                require(extra[at] < stride.max(axis.dilation), "output_padding", || {
                    "`output_padding` must be below the stride or the dilation".into()
                })?;
                require(spanned > before[at] + after[at], "padding", || {
                    "`padding` leaves nothing of the result".into()
                })?;
                return Ok(Axis { size: spanned - before[at] - after[at], ..axis });
            }
            let room =
                (size + before[at] + after[at] + if rounds_up { stride - 1 } else { 0 }).checked_sub(axis.reach());
            require(room.is_some(), "kernel_size", || "a window is larger than the padded input".into())?;
            let windows = room.unwrap_or_default() / stride + 1;
            // Rounding up adds no window that starts past the input.
            let is_past = rounds_up && (windows - 1) * stride >= size + before[at];
            Ok(Axis { windows: windows - usize::from(is_past), ..axis })
        };
        (0..rank).map(axis).collect::<Valid<_>>().map(Self)
    }

    pub fn each(&self, field: fn(&Axis) -> usize) -> Vec<usize> {
        self.0.iter().map(field).collect()
    }

    pub fn all(&self, field: fn(&Axis) -> usize) -> f64 {
        self.0.iter().map(|axis| field(axis) as f64).product()
    }

    /// Replaces the last axes, one for each of these, by two: the taps, and the places that `count` gives.
    fn gather(
        &self,
        array: &Array,
        padding: f64,
        count: fn(&Axis) -> usize,
        source: fn(Axis, usize, usize) -> Option<usize>,
    ) -> Array {
        let axes: Range<usize> = array.rank() - self.0.len()..array.rank();
        let (mut table, mut places) = (vec![0], 1);
        for (&axis, &size) in self.0.iter().zip(&array.shape[axes.clone()]) {
            let mut finer = Vec::with_capacity(table.len() * axis.taps * count(&axis));
            for (starts, tap) in table.chunks(places).flat_map(|starts| (0..axis.taps).map(move |tap| (starts, tap))) {
                let line = Vec::from_iter((0..count(&axis)).map(|place| source(axis, place, tap)));
                for &start in starts {
                    finer.extend(line.iter().map(|offset| {
                        offset.filter(|_| start != OUTSIDE).map_or(OUTSIDE, |offset| start * size + offset)
                    }));
                }
            }
            (table, places) = (finer, places * count(&axis));
        }
        let picked = array.clone().merged(axes.clone()).picked(axes.start, &table, padding);
        picked.regrouped(axes.start..axes.start + 1, &[table.len() / places, places])
    }

    /// For each tap and each window, the element under it.
    pub fn unfold(&self, array: &Array, padding: f64) -> Array {
        self.gather(array, padding, |axis| axis.windows, Axis::position)
    }

    /// For each tap and each position, the element of the window that has that tap there, or zero.
    pub fn unfold_back(&self, array: &Array) -> Array {
        self.gather(array, 0.0, |axis| axis.size, Axis::window)
    }
}

/// Draws the windows of a case, and its `shape`. Returns the taps along each axis.
pub fn draw(draw: &mut Draw, rank: usize, [batch, channels]: [usize; 2], room: usize, dilates: bool) -> Vec<usize> {
    draw.usual_layout = "channels_last";
    let is_common = draw.round % 3 == 1;
    let (mut taps, mut strides, mut dilations, mut before, mut sizes) = (vec![], vec![], vec![], vec![], vec![]);
    let (common_taps, common_stride) =
        (draw.random.pick(&[1, 2, 3, 3, 3, 3, 5, 7][..10 - 2 * rank.max(1)]), draw.random.pick(&[1, 1, 2]));
    let [is_strided, is_padded, is_dilated] = [2, 2, 4].map(|chances| draw.random.one_in(chances));
    let side = (room as f64).powf(1.0 / rank as f64) as usize;
    for _ in 0..rank {
        let count = if is_common { common_taps } else { draw.up_to([9, 5, 3][rank - 1]) };
        let dilation = if dilates && is_dilated && !is_common { draw.up_to(3) } else { 1 };
        let padding = match (is_common, is_padded) {
            (true, _) => count / 2,
            (_, true) => draw.random.below(if draw.round.is_multiple_of(6) { count + 1 } else { count / 2 + 1 }),
            _ => 0,
        };
        strides.push(if is_common {
            common_stride
        } else if is_strided {
            draw.up_to(4)
        } else {
            1
        });
        let least = ((count - 1) * dilation + 1).saturating_sub(2 * padding).max(1);
        sizes.push(least + draw.random.below(side.min(12 * draw.scale()) + 1));
        taps.push(count);
        dilations.push(dilation);
        before.push(padding);
    }
    // Kernels tile the last axis.
    if draw.round % 4 == 2 && room >= 64 {
        sizes.iter_mut().zip(&taps).for_each(|(size, taps)| *size = (*size).min(taps + 2));
        sizes[rank - 1] = draw.edge(16, (room / 3usize.pow(rank as u32 - 1)).clamp(32, 256 * draw.scale()));
    }
    if draw.random.one_in(6) {
        let after = Vec::from_iter(taps.iter().map(|&count| draw.random.below(count / 2 + 2)));
        draw.set("padding_end", after);
    }
    draw.set("shape", [vec![batch, channels], sizes].concat());
    draw.set("kernel_size", taps.clone());
    draw.set("stride", strides);
    draw.set("padding", before);
    if dilates {
        draw.set("dilation", dilations);
    }
    taps
}
