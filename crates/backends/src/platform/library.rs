//! Libraries loaded at run time.

use std::collections::HashSet;
use std::env;
use std::error::Error;
use std::ffi::CStr;
use std::path::{Path, PathBuf};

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

/// The distinct files with these names in the usual folders, after those in `subfolders` of the system's own.
pub fn find_libraries(subfolders: &[String], names: &[&str]) -> Vec<PathBuf> {
    let system = PathBuf::from(format!("/usr/lib/{}-linux-gnu", env::consts::ARCH));
    let mut folders: Vec<PathBuf> = subfolders.iter().map(|folder| system.join(folder)).collect();
    folders.extend(["/usr/lib64", "/usr/lib", "/usr/local/lib"].map(PathBuf::from));
    folders.extend(
        ["CONDA_PREFIX", "VIRTUAL_ENV", "MKLROOT", "DNNLROOT"]
            .into_iter()
            .filter_map(env::var_os)
            .map(|root| PathBuf::from(root).join("lib")),
    );
    folders.extend(env::var_os("LD_LIBRARY_PATH").iter().flat_map(env::split_paths));
    folders.push(system);

    let mut seen = HashSet::new();
    let paths = folders.iter().flat_map(|folder| names.iter().map(move |name| folder.join(name)));
    paths.filter(|path| path.canonicalize().is_ok_and(|real| seen.insert(real))).collect()
}
