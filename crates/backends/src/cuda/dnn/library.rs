//! Loading cuDNN, and its statuses and types.
#![allow(unsafe_code)]

use std::ffi::CStr;

use cudarc::cudnn::sys::{self, cudnnDataType_t as DataType, cudnnStatus_t};
use kernelproof_numerics::DType;
use kernelproof_ops::Outcome;

use crate::cuda::gpu::{Gpu, without_panics};
use crate::fault::Fault;

/// It is never destroyed, and queues its work on the GPU's stream.
#[derive(Clone, Copy, Debug)]
pub struct Handle(pub sys::cudnnHandle_t);

impl Handle {
    pub fn open(gpu: &Gpu) -> Result<Self, String> {
        // SAFETY: the library is looked for first, and the stream outlives the handle.
        without_panics(|| unsafe {
            if !sys::is_culib_present() {
                return Err(
                    "cuDNN (libcudnn.so.9) was not found; install it, or add its folder to LD_LIBRARY_PATH".into()
                );
            }
            if version() < 90_000 {
                return Err("this cuDNN is too old; 9 or later is needed".into());
            }
            let mut handle = std::ptr::null_mut();
            check(sys::cudnnCreate(&mut handle), "cudnnCreate")
                .and_then(|()| check(sys::cudnnSetStream(handle, gpu.stream().cast()), "cudnnSetStream"))
                .map_err(|fault| format!("cuDNN does not start on {}: {}", gpu.description, fault.detail))?;
            Ok(Self(handle))
        })
    }
}

/// Such as 91900 for 9.19.0. The library must be present.
pub fn version() -> usize {
    // SAFETY: it takes no arguments.
    unsafe { sys::cudnnGetVersion() }
}

pub fn version_text() -> String {
    format!("{}.{}.{}", version() / 10_000, version() / 100 % 100, version() % 100)
}

/// The thousands of a status are its category. The detail has cuDNN's own explanation.
pub fn check(status: cudnnStatus_t, routine: &str) -> Result<(), Fault> {
    let outcome = match status as u32 {
        0 => return Ok(()),
        // BAD_PARAM and its SHAPE_MISMATCH are how cuDNN refuses strides that a routine does not take.
        2000 | 2008 | 3000..4000 => Outcome::Unsupported,
        _ => Outcome::BadStatus,
    };
    let mut buffer = [0u8; 1024];
    // SAFETY: the name is a static C string, and the buffer is longer than cuDNN is told.
    let name = unsafe {
        sys::cudnnGetLastErrorString(buffer.as_mut_ptr().cast(), buffer.len() - 1);
        CStr::from_ptr(sys::cudnnGetErrorString(status)).to_string_lossy()
    };
    let explanation = CStr::from_bytes_until_nul(&buffer).unwrap_or_default().to_string_lossy();
    let symptom = format!("{routine} returned {name}");
    let words = Vec::from_iter(explanation.split_whitespace());
    let detail = if words.is_empty() { symptom.clone() } else { format!("{symptom}: {}", words.join(" ")) };
    // A kernel that failed may have left the context unusable.
    Err(Fault { fatal: status as u32 / 1000 == 5, ..Fault::new(outcome, symptom, detail) })
}

pub fn data_type(dtype: DType) -> DataType {
    match dtype {
        DType::F32 | DType::Tf32 => DataType::CUDNN_DATA_FLOAT,
        DType::F64 => DataType::CUDNN_DATA_DOUBLE,
        DType::F16 => DataType::CUDNN_DATA_HALF,
        DType::Bf16 => DataType::CUDNN_DATA_BFLOAT16,
        DType::I32 => DataType::CUDNN_DATA_INT32,
        DType::Bool => DataType::CUDNN_DATA_BOOLEAN,
        _ => unreachable!("no op that runs on cuDNN has {dtype}"),
    }
}
