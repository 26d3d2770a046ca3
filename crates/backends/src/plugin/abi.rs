//! The C ABI. `include/kernelproof.h` is generated from this file, comments included.
//!
//! Within a major version, fields are only appended, and zero must mean "not given". A field that a
//! plugin fills in is as wide as a pointer, so that none can land in an older struct's padding.
#![allow(non_camel_case_types)]

use std::ffi::{c_char, c_void};

/// A plugin loads only if its major version is the host's.
pub const KP_ABI_MAJOR: u32 = 1;
/// Raised when fields are appended.
pub const KP_ABI_MINOR: u32 = 0;
pub const KP_ABI_PATCH: u32 = 0;

/// Any value that is not named in this header is an error, so a library's own codes can be returned as they are.
pub type kp_status = i32;
pub const KP_OK: kp_status = 0;
/// From `supports` or `run`: the case is declined, which is no failure.
pub const KP_UNSUPPORTED: kp_status = 0x4B50_0001;
/// From `allocate`: the case is skipped, which is no failure.
pub const KP_OUT_OF_MEMORY: kp_status = 0x4B50_0002;

/// Operands are in kernelproof's guarded host memory.
pub const KP_MEMORY_HOST: usize = 1;
/// Operands are in kernelproof's guarded CUDA memory, and the call's stream is a `cudaStream_t`.
pub const KP_MEMORY_CUDA: usize = 2;
/// Operands are copied to and from the plugin's own memory, through its hooks.
pub const KP_MEMORY_OWN: usize = 4;

/// What kernelproof gives a plugin. It lasts as long as the process.
#[repr(C)]
pub struct kp_host {
    pub size: usize,
    /// Attaches a line to the case that is running. Any thread may call it.
    pub log: unsafe extern "C" fn(message: *const c_char),
    /// Which of the run's workers this process is, from 0.
    pub worker: usize,
    /// The GPU that holds CUDA memory, or else the backend's `device` option, or else -1.
    pub device: i64,
}

/// An operand. Element (i, j) is at `data + (i * strides[0] + j * strides[1]) * element_bytes`.
#[repr(C)]
pub struct kp_tensor {
    pub size: usize,
    pub name: *const c_char,
    /// In the call's memory. Null in a support query.
    pub data: *mut c_void,
    /// Such as "f32" or "bf16", as `kernelproof ops` spells it.
    pub dtype: *const c_char,
    pub element_bytes: usize,
    pub rank: usize,
    pub shape: *const i64,
    /// In elements.
    pub strides: *const i64,
}

/// A parameter of the case. Fields that do not apply to its kind are zero.
#[repr(C)]
pub struct kp_param {
    pub size: usize,
    pub name: *const c_char,
    /// Any value, as a case spells it. Choices and types have no other form.
    pub text: *const c_char,
    /// A flag is 0 or 1. Signed numbers, such as axes, are in `shape`, and the first is here too.
    pub integer: i64,
    pub real: f64,
    pub imaginary: f64,
    pub rank: usize,
    pub shape: *const i64,
}

/// One call. It and all that it points to, but for the tensors' data, last until the callee returns.
#[repr(C)]
pub struct kp_call {
    pub size: usize,
    pub op: *const c_char,
    /// Such as "matmul:f32:m=2,n=3,k=4".
    pub case_text: *const c_char,
    /// The inputs and outputs that the case has, in the op's order.
    pub tensors: *const *const kp_tensor,
    pub tensor_count: usize,
    /// Every parameter of the op, with those at their defaults.
    pub params: *const *const kp_param,
    pub param_count: usize,
    /// The one `KP_MEMORY_` kind that the tensors are in.
    pub memory: usize,
    /// Where to queue the work: ours with CUDA memory, or else the one from `create_stream`, or null.
    pub stream: *mut c_void,
    pub host: *const kp_host,
}

/// A kernel on offer. Entries after `run` are optional. Lists are separated by commas.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct kp_kernel {
    pub size: usize,
    pub op: *const c_char,
    /// Such as "f32, f64".
    pub dtypes: *const c_char,
    /// It may return once the work is queued on the call's stream.
    pub run: Option<unsafe extern "C" fn(call: *const kp_call) -> kp_status>,
    /// The parameters that it honours, such as "alpha, beta". Those that tensors do not show
    /// otherwise keep their defaults.
    pub params: *const c_char,
    /// Such as "k % 16 == 0, m <= 1024, batch == none". Sweeps then pick cases that fit.
    pub limits: *const c_char,
    /// Such as "input_bits=11, deterministic=true".
    pub contract: *const c_char,
    /// Non-zero if every tensor must be contiguous, with its last axis varying fastest.
    pub contiguous: usize,
    /// Asked before a case within the limits runs, once for each kind of memory.
    pub supports: Option<unsafe extern "C" fn(call: *const kp_call) -> kp_status>,
}

/// A plugin. Entries after `version` are optional. All are called from one thread.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct kp_plugin {
    pub size: usize,
    /// An array. A case goes to the first kernel that takes it.
    pub kernels: *const kp_kernel,
    pub kernel_count: usize,
    /// Letters, digits, `_` and `-`. `plugin:NAME` finds it.
    pub name: *const c_char,
    /// The plugin's own, in any form.
    pub version: *const c_char,
    /// `KP_MEMORY_` kinds joined by `|`; by default the host's. Every case runs in each.
    pub memory: usize,
    /// How many workers suit it; by default one for each core or GPU, or one with its own memory.
    pub workers: usize,
    /// Called once in each worker, before any entry below. An error makes the backend unavailable.
    pub init: Option<unsafe extern "C" fn(host: *const kp_host) -> kp_status>,
    /// Explains the status that was just returned, if it was not `KP_OK`. It may give null.
    pub last_error: Option<unsafe extern "C" fn() -> *const c_char>,
    /// Makes the worker's one stream, whose work runs in order. It needs `wait`.
    pub create_stream: Option<unsafe extern "C" fn(stream: *mut *mut c_void) -> kp_status>,
    /// Returns once all that was queued is done.
    pub wait: Option<unsafe extern "C" fn(stream: *mut c_void) -> kp_status>,
    /// `KP_MEMORY_OWN` needs this and the next three. Bytes are added to an address, and it is
    /// never read through.
    pub allocate: Option<unsafe extern "C" fn(bytes: usize, address: *mut *mut c_void) -> kp_status>,
    /// Called only while nothing is queued.
    pub deallocate: Option<unsafe extern "C" fn(address: *mut c_void)>,
    /// Both copies may be only queued: the host's bytes stay in place until `wait` returns.
    pub upload: Option<
        unsafe extern "C" fn(stream: *mut c_void, to: *mut c_void, from: *const c_void, bytes: usize) -> kp_status,
    >,
    pub download: Option<
        unsafe extern "C" fn(stream: *mut c_void, to: *mut c_void, from: *const c_void, bytes: usize) -> kp_status,
    >,
    /// What `allocate` can still give. Larger cases are skipped.
    pub free_bytes: Option<unsafe extern "C" fn() -> usize>,
    /// The device's time for the last `run`. It follows `wait`, but with CUDA memory must wait itself.
    pub device_seconds: Option<unsafe extern "C" fn(stream: *mut c_void, seconds: *mut f64) -> kp_status>,
}
