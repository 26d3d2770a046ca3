//! An operand as a kernel sees it, and as a formula does.

use kernelproof_numerics::DType;

use super::{Valid, require};
use crate::op::Slot;
use crate::operand::Role;

/// Whether data may repeat along an axis. Axes with the same label repeat together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeat {
    Never,
    /// The formula treats each position apart, and these axes together count as rows.
    Rows {
        label: usize,
    },
    /// Likewise, but it repeats only in heavy cases, with a period of at least `least`.
    Columns {
        label: usize,
        least: usize,
    },
}

/// One axis of a form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dim {
    pub size: usize,
    pub repeat: Repeat,
}

impl Dim {
    pub const ONE: Self = fixed(1);

    pub const fn rows(size: usize, label: usize) -> Self {
        Self { size, repeat: Repeat::Rows { label } }
    }

    pub const fn columns(size: usize, label: usize, least: usize) -> Self {
        Self { size, repeat: Repeat::Columns { label, least } }
    }

    pub fn label(self) -> Option<usize> {
        match self.repeat {
            Repeat::Never => None,
            Repeat::Rows { label } | Repeat::Columns { label, .. } => Some(label),
        }
    }
}

pub const fn fixed(size: usize) -> Dim {
    Dim { size, repeat: Repeat::Never }
}

pub fn whole(shape: &[usize]) -> Vec<Dim> {
    shape.iter().map(|&size| fixed(size)).collect()
}

/// A form in which all axes but `along` are rows.
pub fn with_rows(shape: &[usize], along: &[usize]) -> Vec<Dim> {
    let dim = |(axis, &size): (usize, &usize)| if along.contains(&axis) { fixed(size) } else { Dim::rows(size, axis) };
    shape.iter().enumerate().map(dim).collect()
}

pub fn sizes_of(form: &[Dim]) -> Vec<usize> {
    form.iter().map(|dim| dim.size).collect()
}

#[derive(Clone, Debug)]
pub struct Tensor {
    pub slot: Slot,
    pub dtype: DType,
    pub shape: Vec<usize>,
    /// The same elements in the same order, with axes split and axes of size one put in.
    pub form: Vec<Dim>,
    pub is_present: bool,
    /// Whether it is contiguous whatever the case's layouts are, as weights for each channel are.
    pub is_flat: bool,
}

impl Tensor {
    pub fn input(name: &'static str, dtype: DType, form: &[Dim]) -> Self {
        let slot = Slot { name, role: Role::Input, switch: None };
        Self { slot, dtype, shape: sizes_of(form), form: form.into(), is_present: true, is_flat: false }
    }

    pub fn output(name: &'static str, dtype: DType, form: &[Dim]) -> Self {
        let mut tensor = Self::input(name, dtype, form);
        tensor.slot.role = Role::Output;
        tensor
    }

    pub fn shaped(self, shape: &[usize]) -> Self {
        Self { shape: shape.into(), ..self }
    }

    pub fn flat(self) -> Self {
        Self { is_flat: true, ..self }
    }

    /// There only if `is_present`, which the parameter `switch` decides.
    pub fn when(self, switch: &'static str, is_present: bool) -> Self {
        Self { slot: Slot { switch: Some(switch), ..self.slot }, is_present, ..self }
    }

    pub fn is_output(&self) -> bool {
        self.slot.role == Role::Output
    }

    pub fn elements(&self) -> f64 {
        self.shape.iter().map(|&size| size as f64).product()
    }

    /// For each axis of the shape, the run of the form's axes that it splits into.
    pub fn splits(&self) -> Vec<std::ops::Range<usize>> {
        let mut end = 0;
        let run = |&size: &usize| {
            let (start, mut covered) = (end, 1);
            while covered < size {
                covered *= self.form[end].size;
                end += 1;
            }
            start..end
        };
        self.shape.iter().map(run).collect()
    }
}

/// An operand may be empty only if there is nothing to compute.
pub fn validate_sizes(tensors: &[Tensor]) -> Valid<()> {
    let present = || tensors.iter().filter(|tensor| tensor.is_present);
    let has_results = present().any(|tensor| tensor.is_output() && tensor.elements() > 0.0);
    for tensor in present() {
        let name = tensor.slot.name;
        require(tensor.elements() > 0.0 || !has_results, "shape", || {
            format!("`{name}` is empty, and the result is not")
        })?;
        require(tensor.elements() <= 2f64.powi(48), "shape", || {
            format!("`{name}` would have more than 2^48 elements")
        })?;
    }
    Ok(())
}
