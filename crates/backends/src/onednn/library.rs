//! Finding and loading oneDNN, calling its functions, and owning what they create.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use kernelproof_ops::Outcome;

use crate::fault::Fault;
use crate::platform::{SharedLibrary, find_libraries};
use crate::spec::Spec;

const FILE_NAME: &str = "libdnnl.so.3";
const OLD_FILE_NAME: &str = "libdnnl.so.2";
const HOW_TO_GET: &str = "install conda-forge's `onednn`, or name a library with `onednn:PATH`";

/// `dnnl_cpu_isa_t`. Each is a set of bits that includes those of the sets it builds on.
const ISAS: [(&str, c_int); 13] = [
    ("sse41", 0x1),
    ("avx", 0x3),
    ("avx2", 0x7),
    ("avx2_vnni", 0xf),
    ("avx2_vnni_2", 0x1f),
    ("avx512_core", 0x27),
    ("avx512_core_vnni", 0x67),
    ("avx512_core_bf16", 0xe7),
    ("avx512_core_fp16", 0x1ef),
    ("avx512_core_amx", 0xfef),
    ("avx512_core_amx_fp16", 0x1fef),
    ("avx10_2", 0x201ff),
    ("avx10_2_amx_2", 0x22fff),
];
pub const ISA_NAMES: [&str; ISAS.len()] = {
    let (mut names, mut index) = ([""; ISAS.len()], 0);
    while index < ISAS.len() {
        names[index] = ISAS[index].0;
        index += 1;
    }
    names
};

/// `dnnl_engine_kind_t`.
pub const CPU: c_int = 1;

/// Any of oneDNN's opaque objects.
pub type Handle = *mut c_void;

/// Calls `dnnl_NAME` with the types of the arguments given, which must be those of its header.
/// Without a result type, the function returns a status.
macro_rules! call {
    (@inferred $argument:expr) => { _ };
    ($library:expr, $name:ident($($argument:expr),*) -> $result:ty) => {
        $library.address(concat!("dnnl_", stringify!($name))).map(|address| {
            let function: unsafe extern "C" fn($(call!(@inferred $argument)),*) -> $result = std::mem::transmute(address);
            function($($argument),*)
        })
    };
    ($library:expr, $name:ident($($argument:expr),*)) => {
        call!($library, $name($($argument),*) -> std::ffi::c_int)
            .and_then(|status| $crate::onednn::library::check(stringify!($name), status))
    };
}
pub(super) use call;

pub fn check(function: &str, status: c_int) -> Result<(), Fault> {
    // oneDNN declines a problem when it is asked to describe it, with either of two statuses.
    let described = function.split_once("_primitive_desc_create").or(function.split_once("_desc_create"));
    match (status, described.map(|(what, _)| what.replace('_', " "))) {
        (0, _) => Ok(()),
        (1, _) => Err(Fault::plain(Outcome::Skipped, "oneDNN is out of memory")),
        (2, Some(what)) => Err(Fault::unsupported(format!("oneDNN's {what} does not take these arguments"))),
        (3, Some(what)) => Err(Fault::unsupported(format!("oneDNN has no {what} for these types and layouts here"))),
        _ => Err(Fault::plain(Outcome::BadStatus, format!("dnnl_{function} returned status {status}"))),
    }
}

/// An object that is destroyed with this value.
pub struct Owned {
    pub handle: Handle,
    destroy: unsafe extern "C" fn(Handle) -> c_int,
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: `Library::adopt` paired the handle with its destructor, and the library stays loaded.
        unsafe { (self.destroy)(self.handle) };
    }
}

pub struct Library {
    library: SharedLibrary,
    addresses: RefCell<HashMap<&'static str, Option<usize>>>,
    version: [c_int; 3],
    isa: c_int,
    pub engine: Handle,
    pub stream: Handle,
}

pub fn installed() -> Vec<String> {
    find_libraries(&[], &[FILE_NAME]).iter().map(|path| format!("onednn:{}", path.display())).collect()
}

/// An old version is found too, so that the message can name it.
fn find() -> Result<SharedLibrary, String> {
    let places = |name: &str| {
        let files = find_libraries(&[], &[name]).into_iter().map(|path| path.display().to_string());
        [name.to_string()].into_iter().chain(files)
    };
    let mut problem = format!("{FILE_NAME} was not found; {HOW_TO_GET}");
    for place in places(FILE_NAME).chain(places(OLD_FILE_NAME)) {
        match SharedLibrary::open(&place) {
            Ok(library) => return Ok(library),
            Err(reason) if place.contains('/') => problem = format!("{place}: {reason}"),
            Err(_) => {}
        }
    }
    Err(problem)
}

impl Library {
    pub fn open(spec: &Spec) -> Result<Self, String> {
        let library = if spec.target.is_empty() { find()? } else { SharedLibrary::open(&spec.target)? };
        let (engine, stream) = (null_mut(), null_mut());
        let mut opened = Self { library, addresses: RefCell::default(), version: [0; 3], isa: 0, engine, stream };
        // SAFETY: it returns a static structure that starts with three integers, in every version.
        let version = unsafe { call!(opened, version() -> *const [c_int; 3]).map(|version| *version) };
        opened.version = version.map_err(|_| "it is not oneDNN, since it has no dnnl_version")?;
        if opened.version[0] != 3 {
            return Err(format!("this is {}, and only version 3 has the API needed; {HOW_TO_GET}", opened.name()));
        }
        let wanted = ISAS.into_iter().find(|isa| Some(isa.0) == spec.option("isa"));
        opened.start(wanted.map(|isa| isa.1)).map_err(|fault| fault.detail)?;
        match wanted {
            Some((name, isa)) if isa != opened.isa => {
                Err(format!("{} cannot use {name} on this processor, only {}", opened.name(), opened.isa_name()))
            }
            _ => Ok(opened),
        }
    }

    fn start(&mut self, isa: Option<c_int>) -> Result<(), Fault> {
        const IN_ORDER: u32 = 1;
        // SAFETY: the types are the header's.
        unsafe {
            if let Some(isa) = isa {
                // A refusal shows in the effective set.
                call!(self, set_max_cpu_isa(isa) -> c_int)?;
            }
            self.isa = call!(self, get_effective_cpu_isa() -> c_int)?;
            call!(self, engine_create(&raw mut self.engine, CPU, 0usize))?;
            call!(self, stream_create(&raw mut self.stream, self.engine, IN_ORDER))
        }
    }

    fn name(&self) -> String {
        format!("oneDNN {}", self.version.map(|part| part.to_string()).join("."))
    }

    fn isa_name(&self) -> String {
        let known = ISAS.iter().find(|isa| isa.1 == self.isa);
        known.map_or_else(|| format!("instruction set {:#x}", self.isa), |isa| isa.0.into())
    }

    pub fn describe(&self) -> String {
        format!("{}, {}", self.name(), self.isa_name())
    }

    pub fn address(&self, symbol: &'static str) -> Result<usize, Fault> {
        let address = *self.addresses.borrow_mut().entry(symbol).or_insert_with(|| self.library.address(symbol));
        address.ok_or_else(|| Fault::unsupported(format!("{} has no {symbol}", self.name())))
    }

    /// # Safety
    /// `create` must store an object that the function named `destroy` frees.
    pub unsafe fn own(
        &self,
        destroy: &'static str,
        create: impl FnOnce(*mut Handle) -> Result<(), Fault>,
    ) -> Result<Owned, Fault> {
        let mut handle = null_mut();
        create(&raw mut handle)?;
        // SAFETY: passed on to the caller.
        unsafe { self.adopt(destroy, handle) }
    }

    /// # Safety
    /// The function named `destroy` must free `handle`, and nothing else may.
    pub unsafe fn adopt(&self, destroy: &'static str, handle: Handle) -> Result<Owned, Fault> {
        let address = self.address(destroy)?;
        // SAFETY: every destructor has this type.
        let destroy = unsafe { std::mem::transmute::<usize, unsafe extern "C" fn(Handle) -> c_int>(address) };
        Ok(Owned { handle, destroy })
    }
}
