//! Layer, RMS, group, instance and batch norms, and their gradients. They differ only in their axes.

use kernelproof_numerics::{Array, DType, Stream, pow2};

use super::reductions::draw_sparse_row;
use super::with_backward;
use crate::case::Case;
use crate::contract::Contract;
use crate::param::{Fitting, Kind, Param};
use crate::recipe::{Aim, Fill};
use crate::tensor::TensorOp;
use crate::tensor::engine::{
    Data, Definition, Dim, Draw, Inputs, NORMAL, Outputs, SPECIAL, Tensor, Valid, compute_type, fixed, params, require,
    sizes_of,
};

/// About eight entries are not zero, so each weighs much.
const SPARSE: Fill = Fill::new("sparse", Aim::Structure);
/// A variance near epsilon.
const FAINT: Fill = Fill::new("faint", Aim::Structure);
/// A mean of up to 2^14 deviations, on which a variance from raw moments cancels.
pub const OFFSET: Fill = Fill::new("offset", Aim::Precision);
/// Equal entries but for a few, which makes that cancellation worse than the type alone allows.
/// How a row rounds is a matter of chance, and a case may have one row, so there are two draws.
pub const LEVEL: Fill = Fill::new("level", Aim::Precision);
pub const LEVEL_AGAIN: Fill = Fill::new("level-again", Aim::Precision);
const CONSTANT: Fill = Fill::new("constant", Aim::Structure);
/// Squares that overflow 16 bits.
const LARGE: Fill = Fill::new("large", Aim::Structure);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Over {
    Layer,
    Rms,
    Group,
    Instance,
    Batch,
    /// The statistics are given.
    Running,
}

struct Norm {
    over: Over,
    is_backward: bool,
}

pub fn ops() -> Vec<TensorOp> {
    let norms = [
        ("layer_norm", "normalises the last axes to mean 0 and variance 1", Over::Layer),
        ("rms_norm", "divides the last axes by their root mean square", Over::Rms),
        ("group_norm", "normalises each group of channels of each image", Over::Group),
        ("instance_norm", "normalises each channel of each image", Over::Instance),
        ("batch_norm", "normalises each channel by a given mean and variance, as in inference", Over::Running),
        ("batch_norm_training", "normalises each channel over the batch", Over::Batch),
    ];
    norms
        .into_iter()
        .flat_map(|(name, summary, over)| with_backward(name, summary, |is_backward| Norm { over, is_backward }))
        .collect()
}

/// A row whose mean is many deviations, which the format still resolves. The first row has the most telling one.
pub fn draw_offset_row(row: &mut [f64], number: usize, random: &mut Stream, precision: u32) {
    let most = if precision > 24 { 26 } else { 14.min(precision as usize - 1) };
    let bits = if number == 0 { most - 2 * usize::from(most >= 14) } else { random.between(2.min(most), most) };
    let mean = random.signed(1) * pow2(bits as i32);
    row.fill_with(|| mean + random.normal());
}

pub fn draw_level_row(row: &mut [f64], random: &mut Stream, precision: u32) {
    // With k entries raised, raw moments lose k²/n of a sum of squares near k, so k is about √n.
    let len = row.len() as f64;
    let raised = (len.sqrt() * (0.4 + random.below(400) as f64 / 1000.0)).ceil();
    // The bound on the mean, n·u times the level, must stay well below the deviation, √(k/n).
    let most = pow2(precision.max(24) as i32 - 4) * raised.sqrt() / len.powf(1.5);
    row.fill((most.clamp(8.0, pow2(precision as i32) - 2.0) * (0.7 + random.below(300) as f64 / 1000.0)).floor());
    row[..raised as usize].iter_mut().for_each(|entry| *entry += 1.0);
    random.shuffle(row);
}

/// The axes of a norm's form.
struct Axes {
    sizes: Vec<usize>,
    /// Those that the statistics are taken over.
    reduced: Vec<usize>,
    /// Those along which the weight does not change.
    shared: Vec<usize>,
}

impl Norm {
    fn axes(&self, case: &Case) -> Valid<Axes> {
        let is_row_wise = matches!(self.over, Over::Layer | Over::Rms);
        let least_rank = if is_row_wise { 1 } else { 2 + usize::from(self.over == Over::Instance) };
        let mut sizes = params::shape_of(case, least_rank..)?.to_vec();
        if self.over == Over::Group {
            let (groups, channels) = (params::positive(case, "num_groups")?, sizes[1]);
            require(channels.is_multiple_of(groups), "num_groups", || {
                format!("`num_groups` must divide the {channels} channels")
            })?;
            sizes.splice(1..2, [groups, channels / groups]);
        }
        let all_but = |kept: &[usize]| Vec::from_iter((0..sizes.len()).filter(|axis| !kept.contains(axis)));
        let (reduced, shared) = match self.over {
            Over::Layer | Over::Rms => {
                let last = case.shape("normalized_shape");
                require(!last.is_empty() && sizes.ends_with(last), "normalized_shape", || {
                    "`shape` must end with `normalized_shape`".into()
                })?;
                let leading = Vec::from_iter(0..sizes.len() - last.len());
                (all_but(&leading), leading)
            }
            Over::Group => (all_but(&[0, 1]), all_but(&[1, 2])),
            Over::Instance => (all_but(&[0, 1]), all_but(&[1])),
            Over::Batch | Over::Running => (all_but(&[1]), all_but(&[1])),
        };
        let needs_two = matches!(self.over, Over::Instance | Over::Batch) && !sizes.contains(&0);
        require(!needs_two || reduced.iter().any(|&axis| sizes[axis] > 1), "shape", || {
            "each channel needs more than one value".into()
        })?;
        Ok(Axes { sizes, reduced, shared })
    }

    fn valid_axes(&self, case: &Case) -> Axes {
        self.axes(case).expect("the case is valid")
    }

    /// The mean, the variance, and the reciprocal of the deviation.
    fn statistics(&self, inputs: &Inputs, input: &Array, axes: &Axes) -> [Array; 3] {
        let (mean, variance) = match self.over {
            Over::Running => (inputs["running_mean"].charged(4.0), inputs["running_var"].clone()),
            Over::Rms => (input.constant(0.0), input.squared().mean(&axes.reduced)),
            _ => {
                let [mean, _, variance] = input.moments(&axes.reduced);
                (mean, variance)
            }
        };
        let rstd = (&variance + inputs.case.real("eps")).rsqrt();
        [mean, variance, rstd]
    }

    fn normalized(&self, input: Array, mean: &Array, rstd: &Array) -> Array {
        if self.over == Over::Rms { input * rstd } else { (input - mean) * rstd }
    }

    fn forward(&self, inputs: &Inputs, axes: &Axes) -> Outputs {
        let input = inputs["input"].charged(4.0);
        let [mean, variance, rstd] = self.statistics(inputs, &input, axes);
        let mut out = self.normalized(input, &mean, &rstd);
        if let Some(weight) = inputs.get("weight") {
            out = out * weight;
        }
        if let Some(bias) = inputs.get("bias") {
            out = out + bias.charged(1.0);
        }
        let mut outputs = vec![("out", out)];
        if inputs.has("new_mean") {
            let (momentum, count) = (
                inputs.case.real("momentum"),
                axes.reduced.iter().map(|&axis| axes.sizes[axis] as f64).product::<f64>(),
            );
            let update = |name, now: &Array| (1.0 - now.constant(momentum)) * &inputs[name] + now * momentum;
            outputs.push(("new_mean", update("running_mean", &mean)));
            outputs.push(("new_var", update("running_var", &(variance * (count / (count - 1.0))))));
        }
        outputs.extend([("mean", mean), ("rstd", rstd)]);
        outputs
    }

    fn backward(&self, inputs: &Inputs, axes: &Axes) -> Outputs {
        let (input, grad_out) = (inputs["input"].charged(4.0), &inputs["grad_out"]);
        let [mean, _, rstd] = self.statistics(inputs, &input, axes);
        // A kernel may use what was saved, or work it out again.
        let [mean, rstd] = [("mean", mean), ("rstd", rstd)]
            .map(|(name, own)| inputs.get(name).map_or(own.clone(), |saved| saved.clone().or(&own)));
        let normalized = self.normalized(input, &mean, &rstd);
        let weighted = inputs.get("weight").map_or(grad_out.charged(1.0), |weight| grad_out * weight);
        let mut grad_input = weighted.clone();
        if self.over != Over::Running {
            grad_input = grad_input - &normalized * (&weighted * &normalized).mean(&axes.reduced);
        }
        if !matches!(self.over, Over::Running | Over::Rms) {
            grad_input = grad_input - weighted.mean(&axes.reduced);
        }
        let grad_weight = (grad_out * normalized).sum(&axes.shared);
        vec![("grad_input", grad_input * rstd), ("grad_weight", grad_weight), ("grad_bias", grad_out.sum(&axes.shared))]
    }

    fn has_flag(case: &Case, name: &str) -> bool {
        case.get(name) == Some(&true.into())
    }
}

impl Definition for Norm {
    fn params(&self) -> Vec<Param> {
        let last_axes =
            Param::new("normalized_shape", Kind::Shape, "the last axes of `shape`; the last alone", |case| {
                Vec::from_iter(case.shape("shape").last().copied()).into()
            });
        let mut all = match self.over {
            Over::Layer | Over::Rms => vec![params::SHAPE, last_axes.fitted(Fitting::Essential)],
            Over::Group => {
                vec![params::IMAGE_SHAPE, Param::new("num_groups", Kind::Integer, "of channels; 1", |_| 1.into())]
            }
            _ => vec![params::IMAGE_SHAPE],
        };
        all.push(match self.over {
            Over::Rms => params::real("eps", "added to the mean square; 2^-23, or 2^-52 in f64", |case| {
                pow2(1 - compute_type(case.dtype()).format().precision() as i32).into()
            }),
            _ => params::real("eps", "added to the variance; 1e-5", |_| 1e-5.into()),
        });
        all.push(params::on("weight", "whether there is one; true"));
        all.extend((self.over != Over::Rms).then_some(params::on("bias", "whether there is one; true")));
        if !self.is_backward && self.over != Over::Running {
            all.push(params::off("stats", "whether what the gradient needs is an output too; false"));
        }
        if !self.is_backward && self.over == Over::Batch {
            all.push(params::off("running", "whether running statistics are updated; false"));
            all.push(params::real("momentum", "the batch's share in them; 0.1", |_| 0.1.into()));
        }
        all
    }

    fn tensors(&self, case: &Case) -> Valid<Vec<Tensor>> {
        let Axes { sizes, reduced, shared } = self.axes(case)?;
        params::within(case, "eps", 0.0, 1e3)?;
        let flag = |name| Self::has_flag(case, name);
        if case.get("momentum").is_some() {
            params::within(case, "momentum", 0.0, 1.0)?;
        }
        let sums_over_shared = self.is_backward && (flag("weight") || flag("bias"));
        let is_summed = |axis| {
            (self.over != Over::Running && reduced.contains(&axis)) || (sums_over_shared && shared.contains(&axis))
        };
        let form = Vec::from_iter(
            sizes
                .iter()
                .enumerate()
                .map(|(axis, &size)| if is_summed(axis) { fixed(size) } else { Dim::rows(size, axis) }),
        );
        let (dtype, wide) = (case.dtype(), compute_type(case.dtype()));
        type Make = fn(&'static str, DType, &[Dim]) -> Tensor;
        let without = |make: Make, name, dtype, axes: &[usize]| {
            let kept =
                Vec::from_iter(form.iter().enumerate().filter(|(axis, _)| !axes.contains(axis)).map(|(_, &dim)| dim));
            let form = Vec::from_iter(
                form.iter().enumerate().map(|(axis, &dim)| if axes.contains(&axis) { Dim::ONE } else { dim }),
            );
            make(name, dtype, &form).shaped(&sizes_of(&kept)).flat()
        };
        let full = |make: Make, name| make(name, dtype, &form).shaped(case.shape("shape"));
        let statistic = |make, name| without(make, name, wide, &reduced);
        // As in PyTorch and cuDNN, a batch norm keeps its weights wide.
        let weight_type = if matches!(self.over, Over::Batch | Over::Running) { wide } else { dtype };
        let affine = |make, name, switch| {
            let tensor = without(make, name, weight_type, &shared).when(switch, flag(switch));
            if self.over == Over::Group { tensor.shaped(&case.shape("shape")[1..2]) } else { tensor }
        };
        let (input, output, has_mean) = (Tensor::input as Make, Tensor::output as Make, self.over != Over::Rms);
        let saved = ["mean", "rstd"].into_iter().skip(usize::from(!has_mean)).filter(|_| self.over != Over::Running);
        let running = ["running_mean", "running_var"].map(|name| statistic(input, name));
        let mut all = Vec::from_iter(self.is_backward.then(|| full(input, "grad_out")));
        all.push(full(input, "input"));
        all.extend(running.iter().filter(|_| self.over == Over::Running).cloned());
        all.extend(saved.clone().filter(|_| self.is_backward).map(|name| statistic(input, name)));
        all.push(affine(input, "weight", "weight"));
        if self.is_backward {
            all.extend([full(output, "grad_input"), affine(output, "grad_weight", "weight")]);
            all.extend(has_mean.then(|| affine(output, "grad_bias", "bias")));
            return Ok(all);
        }
        let updated = |tensors: [Tensor; 2]| {
            tensors
                .into_iter()
                .filter(|_| self.over == Over::Batch)
                .map(|tensor| tensor.when("running", flag("running")))
        };
        all.extend(has_mean.then(|| affine(input, "bias", "bias")));
        all.extend(updated(running).chain([full(output, "out")]));
        all.extend(saved.map(|name| statistic(output, name).when("stats", flag("stats"))));
        all.extend(updated(["new_mean", "new_var"].map(|name| statistic(output, name))));
        Ok(all)
    }

    fn formula(&self, inputs: &Inputs) -> Outputs {
        let axes = self.valid_axes(inputs.case);
        if self.is_backward { self.backward(inputs, &axes) } else { self.forward(inputs, &axes) }
    }

    fn fills(&self, _: &Case, _: &Contract) -> Vec<Fill> {
        match self.over {
            Over::Running => vec![NORMAL, FAINT, OFFSET],
            _ if self.is_backward => vec![SPARSE, NORMAL, FAINT, OFFSET],
            _ => vec![SPARSE, NORMAL, FAINT, OFFSET, LEVEL, LEVEL_AGAIN, CONSTANT, LARGE, SPECIAL],
        }
    }

    fn draw(&self, data: &mut Data) {
        let (fill, axes, precision) = (data.fill, self.valid_axes(data.case), data.format().precision);
        let faint = data.case.real("eps").sqrt().max(16.0 * data.format().min_normal()).max(1e-12);
        data.set_rows("input", &axes.reduced, |row, number, random| match fill {
            SPARSE => draw_sparse_row(row, number, random),
            OFFSET => draw_offset_row(row, number, random, precision),
            LEVEL | LEVEL_AGAIN => draw_level_row(row, random, precision),
            CONSTANT => row.fill(if number % 3 == 1 { 0.0 } else { random.normal() }),
            _ => {
                let deviation = if fill == FAINT {
                    faint
                } else if fill == LARGE {
                    300.0
                } else {
                    1.0
                };
                row.fill_with(|| deviation * random.normal());
                if fill == SPECIAL && number % 3 == 1 {
                    row[random.below(row.len())] = f64::NAN;
                }
            }
        });
        if fill == SPARSE {
            data.set_rows("grad_out", &axes.reduced, draw_sparse_row);
        }
        let variance = if fill == FAINT { faint * faint } else { 1.0 };
        data.set("running_var", |random| variance * (0.1 + random.normal().powi(2)));
        if self.over == Over::Running && fill != NORMAL {
            let mean = data.get("input").mean(&axes.reduced);
            data.put("running_mean", mean.value);
        } else if data.has("rstd") {
            let [mean, _, rstd] = data.compute(|inputs| self.statistics(inputs, &inputs["input"], &axes));
            data.put("mean", mean.value);
            data.put("rstd", rstd.value);
        }
    }

    fn draw_case(&self, draw: &mut Draw) {
        if matches!(self.over, Over::Layer | Over::Rms) && draw.random.one_in(5) {
            let (len, [leading, last]) = (draw.length().min(600), [0; 2].map(|_| draw.up_to(2)));
            let count = draw.row_count(len);
            let last = draw.spread(len, last);
            let shape = [draw.spread(count, leading + 2 - last.len()), last.clone()].concat();
            draw.set("shape", shape);
            draw.set("normalized_shape", last);
        } else if matches!(self.over, Over::Layer | Over::Rms) {
            draw.rows(false);
        } else {
            let (channels, rank) = (draw.channels(), draw.random.pick(&[0, 1, 2, 2, 2, 2, 3]));
            let shape = draw.images(channels, rank);
            draw.set("shape", shape);
            if self.over == Over::Group {
                draw.maybe(
                    "num_groups",
                    1,
                    &Vec::from_iter((1..=channels).filter(|groups| channels.is_multiple_of(*groups))),
                );
            }
        }
        draw.maybe("eps", 2, &[1e-5, 1e-6, 1e-3]);
        if draw.maybe("weight", 6, &[false]).is_some() && self.over != Over::Rms {
            draw.set("bias", false);
        } else if self.over != Over::Rms {
            draw.maybe("bias", 8, &[false]);
        }
        if !self.is_backward && self.over != Over::Running {
            draw.maybe("stats", 3, &[true]);
        }
        if !self.is_backward && self.over == Over::Batch && draw.maybe("running", 2, &[true]).is_some() {
            draw.maybe("momentum", 2, &[0.01, 0.75, 1.0]);
        }
    }

    fn rounds(&self) -> usize {
        if matches!(self.over, Over::Layer | Over::Rms) { 80 } else { 48 }
    }

    fn least_rows(&self) -> usize {
        if matches!(self.over, Over::Layer | Over::Rms) { 251 } else { 31 }
    }
}
