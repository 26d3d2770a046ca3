//! Loading a plugin and reading its tables, with no trust in what they hold.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::mem::{MaybeUninit, offset_of, transmute};

use kernelproof_ops::find_dtype;

use super::abi::{KP_ABI_MAJOR, KP_ABI_MINOR, KP_ABI_PATCH, kp_call, kp_kernel, kp_plugin, kp_status};
use super::search::is_name;
use crate::offer::Offer;
use crate::platform::SharedLibrary;

pub type Entry = unsafe extern "C" fn(*const kp_call) -> kp_status;

pub struct Kernel {
    pub offer: Offer,
    pub run: Entry,
    pub supports: Option<Entry>,
}

pub struct Table {
    pub name: String,
    pub version: String,
    pub entries: kp_plugin,
}

/// # Safety
/// `pointer` must be null or a C string.
unsafe fn text(pointer: *const c_char, what: &str) -> Result<Option<String>, String> {
    // SAFETY: passed on to the caller.
    let bytes = (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) });
    bytes
        .map(|bytes| bytes.to_str().map(String::from).map_err(|_| format!("{what} is not UTF-8: {bytes:?}")))
        .transpose()
}

/// # Safety
/// As for [`text`].
unsafe fn required_text(pointer: *const c_char, what: &str) -> Result<String, String> {
    // SAFETY: passed on to the caller.
    unsafe { text(pointer, what) }?.ok_or_else(|| format!("{what} is null"))
}

/// Reads a struct from any minor version: what it lacks is zero, and what we lack is left out.
///
/// # Safety
/// `pointer` must be null or point to as many bytes as its first word says. Any bits must be a valid `T`.
unsafe fn read_sized<T>(pointer: *const T, least: usize, what: &str) -> Result<T, String> {
    if pointer.is_null() {
        return Err(format!("{what} is null"));
    }
    // SAFETY: passed on to the caller. No more is copied than either side has.
    unsafe {
        let size = pointer.cast::<usize>().read_unaligned();
        if size < least || !size.is_multiple_of(size_of::<usize>()) {
            return Err(format!("{what} gives its size as {size}; `size` must be the struct's sizeof"));
        }
        let mut value = MaybeUninit::<T>::zeroed();
        value.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(pointer.cast(), size.min(size_of::<T>()));
        Ok(value.assume_init())
    }
}

fn check_version(version: &str) -> Result<(), String> {
    let number = |part: &str| part.parse().ok().filter(|_| part.bytes().all(|byte| byte.is_ascii_digit()));
    match version.split('.').map(number).collect::<Option<Vec<u32>>>().as_deref() {
        Some([KP_ABI_MAJOR, _, _]) => Ok(()),
        Some([_, _, _]) => Err(format!(
            "it was built for ABI {version}, and this kernelproof has {KP_ABI_MAJOR}.{KP_ABI_MINOR}.{KP_ABI_PATCH}"
        )),
        _ => Err(format!("its ABI version `{}` is not MAJOR.MINOR.PATCH", version.escape_debug())),
    }
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

impl Table {
    pub fn load(path: &str) -> Result<Self, String> {
        let library = SharedLibrary::open(path)?;
        let export =
            |name| library.address(name).ok_or_else(|| format!("it exports no `{name}`, which KP_PLUGIN defines"));
        // SAFETY: the first export has this type in every version, and the rest is read only if the
        // major version is ours. A plugin that breaks the ABI takes down nothing but this worker.
        unsafe {
            let version =
                transmute::<usize, unsafe extern "C" fn() -> *const c_char>(export("kernelproof_abi_version")?);
            check_version(&required_text(version(), "its ABI version")?)?;
            let table = transmute::<usize, unsafe extern "C" fn() -> *const kp_plugin>(export("kernelproof_plugin")?);
            let entries = read_sized(table(), offset_of!(kp_plugin, memory), "its table")?;
            let name = required_text(entries.name, "its name")?;
            if !is_name(&name) {
                return Err(format!("its name `{}` is not made of letters, digits, _ and -", name.escape_debug()));
            }
            Ok(Self { name, version: required_text(entries.version, "its version")?, entries })
        }
    }

    pub fn kernels(&self) -> Result<Vec<Kernel>, String> {
        if self.entries.kernel_count == 0 {
            return Err("it offers no kernel".into());
        }
        let mut next = self.entries.kernels;
        let mut read = || {
            // SAFETY: the array has this many entries, each as long as it says, with text or null in them.
            unsafe {
                let entry = read_sized(next, offset_of!(kp_kernel, params), "the entry")?;
                next = next.wrapping_byte_add(entry.size);
                Kernel::read(&entry)
            }
        };
        (0..self.entries.kernel_count)
            .map(|index| read().map_err(|problem| format!("in kernel {index}: {problem}")))
            .collect()
    }
}

impl Kernel {
    /// # Safety
    /// Each text of `entry` must be null or a C string.
    unsafe fn read(entry: &kp_kernel) -> Result<Self, String> {
        // SAFETY: passed on to the caller.
        let (op, dtypes, [params, limits, contract]) = unsafe {
            (
                required_text(entry.op, "`op`")?,
                required_text(entry.dtypes, "`dtypes`")?,
                [text(entry.params, "`params`")?, text(entry.limits, "`limits`")?, text(entry.contract, "`contract`")?]
                    .map(Option::unwrap_or_default),
            )
        };
        let dtypes: Vec<_> = items(&dtypes).map(find_dtype).collect::<Result<_, _>>().map_err(|error| error.message)?;
        if dtypes.is_empty() {
            return Err("`dtypes` names no type".into());
        }
        let mut offer = Offer::new(&op, &dtypes)?;
        offer.contiguous = entry.contiguous != 0;
        items(&params).try_for_each(|name| offer.take(name))?;
        offer.limit(&limits)?;
        for fact in items(&contract) {
            let malformed = || format!("`contract` must hold key=value, not `{}`", fact.escape_debug());
            let (key, value) = fact.split_once('=').ok_or_else(malformed)?;
            offer.contract.set(key.trim(), value)?;
        }
        Ok(Self { offer, run: entry.run.ok_or("`run` is null")?, supports: entry.supports })
    }
}
