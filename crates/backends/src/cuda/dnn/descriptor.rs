//! The descriptors of cuDNN's graph API, each a set of typed attributes.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr::null_mut;
use std::rc::Rc;

use cudarc::cudnn::sys::cudnnBackendAttributeType_t::{self as Type, *};
use cudarc::cudnn::sys::{self, cudnnBackendAttributeName_t as Name, cudnnBackendDescriptorType_t as Kind};

use super::library::{Handle, check};
use crate::fault::Fault;

/// A value that cuDNN reads as one element of type `TYPE`.
pub trait Element: Copy {
    const TYPE: Type;
}

macro_rules! elements {
    ($($element:ty => $type:ident,)*) => { $(impl Element for $element { const TYPE: Type = $type; })* };
}

elements! {
    bool => CUDNN_TYPE_BOOLEAN,
    i64 => CUDNN_TYPE_INT64,
    f32 => CUDNN_TYPE_FLOAT,
    f64 => CUDNN_TYPE_DOUBLE,
    *mut c_void => CUDNN_TYPE_VOID_PTR,
    sys::cudnnHandle_t => CUDNN_TYPE_HANDLE,
    sys::cudnnDataType_t => CUDNN_TYPE_DATA_TYPE,
    sys::cudnnConvolutionMode_t => CUDNN_TYPE_CONVOLUTION_MODE,
    sys::cudnnPointwiseMode_t => CUDNN_TYPE_POINTWISE_MODE,
    sys::cudnnReduceTensorOp_t => CUDNN_TYPE_REDUCTION_OPERATOR_TYPE,
    sys::cudnnBackendNormMode_t => CUDNN_TYPE_NORM_MODE,
    sys::cudnnBackendNormFwdPhase_t => CUDNN_TYPE_NORM_FWD_PHASE,
    sys::cudnnBackendHeurMode_t => CUDNN_TYPE_HEUR_MODE,
}

struct Owned {
    raw: sys::cudnnBackendDescriptor_t,
    kind: Kind,
    /// Descriptors that this one refers to, and which must outlive it.
    parts: Vec<Descriptor>,
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: nothing refers to the descriptor any more.
        unsafe { sys::cudnnBackendDestroyDescriptor(self.raw) };
    }
}

/// A descriptor whose attributes are being set. The first error waits for [`Draft::finish`].
pub struct Draft(Result<Owned, Fault>);

impl Draft {
    pub fn new(kind: Kind) -> Self {
        let mut raw = null_mut();
        // SAFETY: the place to write is valid.
        let status = unsafe { sys::cudnnBackendCreateDescriptor(kind, &mut raw) };
        Self(check(status, "cudnnBackendCreateDescriptor").map(|()| Owned { raw, kind, parts: Vec::new() }))
    }

    fn attribute<T>(self, name: Name, element: Type, values: &[T]) -> Self {
        Self(self.0.and_then(|owned| {
            let (count, values) = (values.len() as i64, values.as_ptr().cast());
            // SAFETY: the callers pair each Rust type with cuDNN's name for it, and cuDNN copies the values.
            let status = unsafe { sys::cudnnBackendSetAttribute(owned.raw, name, element, count, values) };
            check(status, "cudnnBackendSetAttribute").map(|()| owned)
        }))
    }

    pub fn list<T: Element>(self, name: Name, values: &[T]) -> Self {
        self.attribute(name, T::TYPE, values)
    }

    pub fn set(self, name: Name, value: impl Element) -> Self {
        self.list(name, &[value])
    }

    pub fn sizes(self, name: Name, sizes: &[usize]) -> Self {
        self.list(name, &Vec::from_iter(sizes.iter().map(|&size| size as i64)))
    }

    pub fn parts(mut self, name: Name, parts: &[Descriptor]) -> Self {
        if let Ok(owned) = &mut self.0 {
            owned.parts.extend_from_slice(parts);
        }
        self.attribute(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, &Vec::from_iter(parts.iter().map(|part| part.0.raw)))
    }

    pub fn part(self, name: Name, part: &Descriptor) -> Self {
        self.parts(name, std::slice::from_ref(part))
    }

    pub fn finish(self) -> Result<Descriptor, Fault> {
        let owned = self.0?;
        // SAFETY: the descriptor and its parts are alive.
        let status = unsafe { sys::cudnnBackendFinalize(owned.raw) };
        if status != sys::cudnnStatus_t::CUDNN_STATUS_SUCCESS {
            check(status, &format!("finalizing {:?}", owned.kind))?;
        }
        Ok(Descriptor(Rc::new(owned)))
    }
}

#[derive(Clone)]
pub struct Descriptor(Rc<Owned>);

impl Descriptor {
    /// Reads into `room`, and gives the number of elements that the attribute has.
    fn read<T>(&self, name: Name, element: Type, room: &mut [T]) -> Result<usize, Fault> {
        let (mut count, most) = (0, room.len() as i64);
        let room = if room.is_empty() { null_mut() } else { room.as_mut_ptr().cast() };
        // SAFETY: the callers pair each Rust type with cuDNN's name for it, and `most` elements fit.
        let status = unsafe { sys::cudnnBackendGetAttribute(self.0.raw, name, element, most, &mut count, room) };
        check(status, "cudnnBackendGetAttribute").map(|()| count as usize)
    }

    pub fn integer(&self, name: Name) -> Result<usize, Fault> {
        let mut value = [0i64];
        self.read(name, CUDNN_TYPE_INT64, &mut value).map(|_| value[0] as usize)
    }

    /// As numbers, since a later cuDNN may have more of them.
    pub fn numerical_notes(&self) -> Result<Vec<u32>, Fault> {
        let mut notes = vec![0; sys::cudnnBackendNumericalNote_t::CUDNN_NUMERICAL_NOTE_TYPE_COUNT as usize];
        let count = self.read(Name::CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, &mut notes)?;
        notes.truncate(count);
        Ok(notes)
    }

    /// An attribute that holds descriptors of `kind`.
    pub fn descriptors(&self, name: Name, kind: Kind) -> Result<Vec<Self>, Fault> {
        let most = match kind {
            Kind::CUDNN_BACKEND_ENGINE_DESCRIPTOR => 1,
            _ => self.read::<()>(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, &mut [])?,
        };
        let empty = |_| {
            let mut owned = Draft::new(kind).0?;
            owned.parts.push(self.clone());
            Ok(Self(Rc::new(owned)))
        };
        let mut found = (0..most).map(empty).collect::<Result<Vec<_>, Fault>>()?;
        let mut room = Vec::from_iter(found.iter().map(|descriptor| descriptor.0.raw));
        found.truncate(self.read(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, &mut room)?);
        Ok(found)
    }

    /// Queues this plan on the addresses in `pack`.
    pub fn execute(&self, handle: Handle, pack: &Self) -> Result<(), Fault> {
        // SAFETY: the descriptors are alive, and the pack's addresses are the device's or those of numbers.
        check(unsafe { sys::cudnnBackendExecute(handle.0, self.0.raw, pack.0.raw) }, "cudnnBackendExecute")
    }
}
