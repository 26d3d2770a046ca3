//! Libraries loaded at run time.

use std::error::Error;
use std::ffi::CStr;
use std::path::Path;

/// It stays loaded for good, since unloading runs finalisers that threads may still depend on.
#[derive(Clone, Copy, Debug)]
pub struct SharedLibrary(&'static libloading::Library);

impl SharedLibrary {
    /// A bare name is a file in the working directory if there is one, or else the system's library.
    pub fn open(name: &str) -> Result<Self, String> {
        let path = Path::new(name);
        let path = if path.is_file() { Path::new(".").join(path) } else { path.into() };
        // SAFETY: loading runs the library's initialisers, which is why only workers do it.
        match unsafe { libloading::Library::new(&path) } {
            Ok(library) => Ok(Self(Box::leak(Box::new(library)))),
            Err(error) => Err(error.source().unwrap_or(&error).to_string()),
        }
    }

    pub fn address(&self, symbol: &str) -> Option<usize> {
        // SAFETY: only the address is taken.
        unsafe { self.0.get::<*const ()>(symbol) }.ok().map(|symbol| *symbol as usize)
    }
}

/// Lets libraries that are loaded later bind to a symbol of this program or extension, and says whether it has one.
pub fn share_own_symbol(symbol: &CStr) -> bool {
    // SAFETY: these calls only look things up. Opening our own file again loads nothing, and makes its symbols global.
    unsafe {
        let mut own: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(share_own_symbol as *const libc::c_void, &raw mut own) != 0 {
            libc::dlopen(own.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_GLOBAL);
        }
        let (address, mut found) = (libc::dlsym(libc::RTLD_DEFAULT, symbol.as_ptr()), own);
        !address.is_null() && libc::dladdr(address, &raw mut found) != 0 && found.dli_fbase == own.dli_fbase
    }
}
