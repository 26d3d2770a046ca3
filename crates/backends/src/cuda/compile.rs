//! Compiling CUDA C++ with NVRTC, straight to a device's machine code.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString};

use cudarc::nvrtc::{result, sys};

/// Machine code needs no compiler in the driver, so it also loads under a driver older than NVRTC.
pub fn cubin(source: &str, (major, minor): (i32, i32), options: &[&str]) -> Result<Vec<u8>, String> {
    // SAFETY: the program is used only between its creation and its destruction, and each buffer
    // has the size that NVRTC asked for.
    unsafe {
        if !sys::is_culib_present() {
            return Err(
                "NVRTC (libnvrtc.so) was not found; install CUDA 12 or later, or add its folder to LD_LIBRARY_PATH"
                    .into(),
            );
        }
        let source = CString::new(source).map_err(|error| error.to_string())?;
        let program = result::create_program(&source, None).map_err(|error| format!("NVRTC failed: {error}"))?;
        let target = format!("--gpu-architecture=sm_{major}{minor}");
        let compiled = result::compile_program(program, &[&[target.as_str()], options].concat()).and_then(|()| {
            let mut len = 0;
            sys::nvrtcGetCUBINSize(program, &mut len).result()?;
            let mut code = vec![0u8; len];
            sys::nvrtcGetCUBIN(program, code.as_mut_ptr().cast()).result().map(|()| code)
        });
        let compiled = compiled.map_err(|error| {
            let log =
                result::get_program_log(program).map(|log| CStr::from_ptr(log.as_ptr()).to_string_lossy().into_owned());
            format!("NVRTC cannot compile for sm_{major}{minor}: {error}\n{}", log.unwrap_or_default())
        });
        let _ = result::destroy_program(program);
        compiled
    }
}
