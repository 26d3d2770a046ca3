//! Libraries loaded at run time.

use std::error::Error;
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
