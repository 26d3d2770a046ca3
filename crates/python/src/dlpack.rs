//! DLPack capsules, in the layout of version 1 and in the one before it.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::ptr::{NonNull, null_mut};

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

/// Memory that a capsule describes and does not own.
#[derive(Clone)]
pub struct View {
    pub address: usize,
    /// The kind of device and its number.
    pub device: [i32; 2],
    pub type_code: u8,
    pub bits: u8,
    /// The shape, then the strides in elements.
    pub axes: Vec<i64>,
}

#[repr(C)]
struct DlTensor {
    data: *mut c_void,
    device: [i32; 2],
    rank: i32,
    type_code: u8,
    bits: u8,
    lanes: u16,
    shape: *mut i64,
    strides: *mut i64,
    byte_offset: u64,
}

#[repr(C)]
struct Legacy {
    tensor: DlTensor,
    context: *mut c_void,
    deleter: unsafe extern "C" fn(*mut Self),
}

#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: unsafe extern "C" fn(*mut Self),
    flags: u64,
    tensor: DlTensor,
}

trait Managed {
    /// A consumer renames the capsule when it takes over the duty to call the deleter.
    const NAME: &'static CStr;

    fn new(tensor: DlTensor) -> Self;
}

impl Managed for Legacy {
    const NAME: &'static CStr = c"dltensor";

    fn new(tensor: DlTensor) -> Self {
        Self { tensor, context: null_mut(), deleter: delete::<Self> }
    }
}

impl Managed for Versioned {
    const NAME: &'static CStr = c"dltensor_versioned";

    fn new(tensor: DlTensor) -> Self {
        Self { version: [1, 0], context: null_mut(), deleter: delete::<Self>, flags: 0, tensor }
    }
}

/// What the consumer sees, followed by the array that it points into.
#[repr(C)]
struct Owned<M>(M, Vec<i64>);

unsafe extern "C" fn delete<M>(managed: *mut M) {
    // SAFETY: `export` boxed an `Owned` that starts with `M`, and DLPack deletes it once.
    drop(unsafe { Box::from_raw(managed.cast::<Owned<M>>()) });
}

unsafe extern "C" fn delete_unclaimed<M: Managed>(capsule: *mut ffi::PyObject) {
    // SAFETY: Python passes the capsule that `export` made. Under its first name it still owns the box.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, M::NAME.as_ptr()) == 1 {
            delete::<M>(ffi::PyCapsule_GetPointer(capsule, M::NAME.as_ptr()).cast());
        }
    }
}

fn export<'py, M: Managed>(py: Python<'py>, view: &View) -> PyResult<Bound<'py, PyCapsule>> {
    let (mut axes, rank) = (view.axes.clone(), view.axes.len() / 2);
    let shape = axes.as_mut_ptr();
    let tensor = DlTensor {
        data: view.address as *mut c_void,
        device: view.device,
        rank: rank as i32,
        type_code: view.type_code,
        bits: view.bits,
        lanes: 1,
        shape,
        strides: shape.wrapping_add(rank),
        byte_offset: 0,
    };
    let owned = NonNull::from(Box::leak(Box::new(Owned(M::new(tensor), axes))));
    // SAFETY: the box lives until the consumer or the capsule's destructor deletes it.
    unsafe { PyCapsule::new_with_pointer_and_destructor(py, owned.cast(), M::NAME, Some(delete_unclaimed::<M>)) }
}

impl View {
    pub fn capsule<'py>(&self, py: Python<'py>, versioned: bool) -> PyResult<Bound<'py, PyCapsule>> {
        if versioned { export::<Versioned>(py, self) } else { export::<Legacy>(py, self) }
    }
}
