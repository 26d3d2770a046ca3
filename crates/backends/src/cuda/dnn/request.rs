//! A case on its way to cuDNN: where its arguments are, and the steps that run it.

use std::ffi::c_void;
use std::rc::Rc;

use kernelproof_numerics::DType;
use kernelproof_ops::{Case, Operand, Pool, Scalar};

use super::engines::Choice;
use super::library::{Handle, version_text};
use crate::backend::{Call, Variant};
use crate::cuda::view::View;
use crate::fault::Fault;

/// As `cudaMalloc` aligns.
const SCRATCH_ALIGNMENT: usize = 256;

#[derive(Clone, Debug)]
pub enum Place {
    Operand(usize),
    /// An offset into the backend's scratch memory.
    Scratch(usize),
    /// One number on the host.
    Number(Rc<Pool>),
    Absent,
}

impl Place {
    pub fn number(dtype: DType, value: f64) -> Self {
        Self::Number(Rc::new(Pool::of_one(dtype, Scalar::from(value))))
    }
}

/// The addresses of one call.
pub struct Addresses<'a> {
    pub call: &'a Call<'a>,
    pub scratch: usize,
}

impl Addresses<'_> {
    pub fn of(&self, place: &Place) -> *mut c_void {
        match place {
            Place::Operand(index) => self.call.pointer(*index).cast(),
            Place::Scratch(offset) => (self.scratch + offset) as _,
            Place::Number(pool) => pool.bytes().as_ptr().cast_mut().cast(),
            Place::Absent => std::ptr::null_mut(),
        }
    }
}

pub type Step = Rc<dyn Fn(&Addresses) -> Result<(), Fault>>;

/// One way to run a case.
pub struct Route {
    pub variant: Variant,
    pub steps: Vec<Step>,
    pub scratch_bytes: usize,
}

pub struct Request<'a> {
    pub case: &'a Case,
    pub operands: Vec<Operand>,
    pub handle: Handle,
    pub choice: &'a Choice,
    pub scratch_bytes: usize,
}

impl Request<'_> {
    fn find(&self, name: &str) -> Option<usize> {
        self.operands.iter().position(|operand| operand.name == name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    pub fn view(&self, name: &str) -> View {
        View::of(&self.operands[self.find(name).expect("the case has this operand")])
    }

    pub fn place(&self, name: &str) -> Place {
        self.find(name).map_or(Place::Absent, Place::Operand)
    }

    /// Room for a tensor that is no operand.
    pub fn scratch(&mut self, view: &View) -> Place {
        let offset = self.scratch_bytes;
        self.scratch_bytes += view.span_bytes().next_multiple_of(SCRATCH_ALIGNMENT);
        Place::Scratch(offset)
    }

    /// The place of an output that cuDNN writes whether or not the case has it.
    pub fn place_or_scratch(&mut self, name: &str, view: &View) -> Place {
        if self.has(name) { self.place(name) } else { self.scratch(view) }
    }

    /// The type of sums, statistics and scaling factors.
    pub fn wide(&self) -> DType {
        if self.case.dtype() == DType::F64 { DType::F64 } else { DType::F32 }
    }

    /// The only route of a case, under the contract of its types.
    pub fn route(&self, steps: Vec<Step>) -> Route {
        let name = format!("math={} (cuDNN {})", self.choice.math, version_text());
        Route { variant: Variant { name, ..Variant::of(self.case) }, steps, scratch_bytes: self.scratch_bytes }
    }
}

pub fn require(holds: bool, reason: &str) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(Fault::unsupported(reason)) }
}
