//! A loaded BLAS library: its symbols, their affixes, and the width of its integers.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ffi::{CStr, c_char, c_int};

use crate::platform::{SharedLibrary, share_own_symbol};
use crate::spec::Spec;

pub struct Library {
    library: SharedLibrary,
    prefix: String,
    suffix: String,
    /// Whether sizes past 32 bits can be passed.
    pub wide_integers: bool,
    /// Whether our `xerbla` was there, under the name that the library calls, when it was loaded.
    pub is_overridden: bool,
    addresses: HashMap<String, Option<usize>>,
}

impl Library {
    /// Loads the library, and takes the first affixes under which it has one of `names`.
    pub fn open(spec: &Spec, names: &[String]) -> Result<Self, String> {
        let has_override = share_own_symbol(c"xerbla_");
        let library = SharedLibrary::open(&spec.target)?;
        let choices = |option, usual: &[&'static str]| spec.option(option).map_or(usual.to_vec(), |given| vec![given]);
        let (prefixes, suffixes) = (choices("prefix", &["", "scipy_"]), choices("suffix", &["", "64_", "_64", "_64_"]));
        let mut affixes = prefixes.iter().flat_map(|&prefix| suffixes.iter().map(move |&suffix| (prefix, suffix)));
        let (prefix, suffix) = affixes
            .find(|&(prefix, suffix)| names.iter().any(|name| find(&library, prefix, name, suffix).is_some()))
            .ok_or("it has no BLAS symbol such as sgemm_ or cblas_sgemm; if its symbols carry a prefix or a suffix, add `,prefix=TEXT` or `,suffix=TEXT`")?;
        let mut opened = Self {
            library,
            prefix: prefix.into(),
            suffix: suffix.into(),
            wide_integers: false,
            is_overridden: has_override && prefix.is_empty() && suffix.is_empty(),
            addresses: HashMap::new(),
        };
        let file_name = spec.target.rsplit(['/', '\\']).next().unwrap_or_default();
        opened.wide_integers = match spec.option("int") {
            Some(bits) => bits == "64",
            None => {
                suffix.contains("64")
                    || ["blas64", "blis64"].iter().any(|wide| file_name.starts_with(&format!("lib{wide}")))
                    || opened.version().contains("USE64BITINT")
            }
        };
        Ok(opened)
    }

    /// The address of a routine, given its name without affixes: `cblas_sgemm` or `sgemm_`.
    pub fn address(&mut self, name: &str) -> Option<usize> {
        if let Some(&address) = self.addresses.get(name) {
            return address;
        }
        let address = find(&self.library, &self.prefix, name, &self.suffix);
        self.addresses.insert(name.into(), address);
        address
    }

    fn text_from(&self, name: &str) -> Option<String> {
        let address = find(&self.library, &self.prefix, name, &self.suffix)?;
        // SAFETY: each function named by the callers takes nothing and returns a static C string.
        unsafe {
            let text = std::mem::transmute::<usize, unsafe extern "C" fn() -> *const c_char>(address)();
            (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
        }
    }

    /// What the library says of itself. For OpenBLAS that includes the kernels that it chose.
    fn version(&self) -> String {
        let mkl = || {
            let (address, mut text) = (self.library.address("MKL_Get_Version_String")?, [0u8; 256]);
            // SAFETY: the function writes at most the given number of bytes.
            unsafe {
                std::mem::transmute::<usize, unsafe extern "C" fn(*mut u8, c_int)>(address)(text.as_mut_ptr(), 255)
            };
            Some(CStr::from_bytes_until_nul(&text).ok()?.to_string_lossy().into_owned())
        };
        let blis = || Some(format!("BLIS {}", self.text_from("bli_info_get_version_str")?));
        self.text_from("openblas_get_config").or_else(blis).or_else(mkl).unwrap_or_else(|| "a BLAS library".into())
    }

    pub fn describe(&self) -> String {
        let mut text = self.version().split_whitespace().collect::<Vec<_>>().join(" ");
        if !(self.prefix.is_empty() && self.suffix.is_empty()) {
            text += &format!(", symbols {}*{}", self.prefix, self.suffix);
        }
        text + if self.wide_integers { ", 64-bit integers" } else { "" }
    }
}

/// A Fortran name's underscore comes before the suffix in OpenBLAS (`sgemm_64_`), is part of it in
/// MKL and Netlib (`sgemm_64`, `sgemm_64_` beside `cblas_sgemm_64`), and is absent in some builds.
fn find(library: &SharedLibrary, prefix: &str, name: &str, suffix: &str) -> Option<usize> {
    let spelt = |stem: &str, end: &str| library.address(&format!("{prefix}{stem}{suffix}{end}"));
    spelt(name, "").or_else(|| name.strip_suffix('_').and_then(|stem| spelt(stem, "_").or_else(|| spelt(stem, ""))))
}
