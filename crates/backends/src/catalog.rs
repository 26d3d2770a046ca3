//! The kinds of backend that exist, and those installed on this machine.

use kernelproof_ops::unknown;

use crate::backend::Backend;
use crate::spec::Spec;

/// The backends that run when none is named.
pub const EMBEDDED: [&str; 2] = ["reference", "faer"];

static FAMILIES: &[Family] = &[
    crate::reference::FAMILY,
    crate::faer::FAMILY,
    crate::blas::FAMILY,
    crate::onednn::FAMILY,
    crate::cuda::FAMILY,
    crate::model::FAMILY,
    crate::plugin::FAMILY,
    crate::python::FAMILY,
];

/// A kind of backend.
#[derive(Debug)]
pub struct Family {
    pub name: &'static str,
    /// How it is written, such as `blas:PATH`.
    pub usage: &'static str,
    pub options: &'static [Setting],
    /// Variables for its workers, unless they are set already.
    pub environment: &'static [(&'static str, &'static str)],
    /// Checks what follows the colon, and gives it in its plain spelling.
    pub(crate) target: fn(&str) -> Result<String, String>,
    pub(crate) open: Open,
    /// The backends of this kind that may be usable here, found without loading any.
    pub(crate) discover: fn() -> Vec<String>,
}

type Open = fn(&Spec) -> Result<Box<dyn Backend>, String>;

/// An option of a backend.
#[derive(Debug)]
pub struct Setting {
    pub name: &'static str,
    pub help: &'static str,
    /// The words allowed, where `N` stands for any whole number. Empty allows any text.
    pub values: &'static [&'static str],
}

impl Setting {
    pub(crate) fn parse(&self, value: &str) -> Result<String, String> {
        let word = value.trim().to_ascii_lowercase();
        if self.values.is_empty() {
            Ok(value.into())
        } else if self.values.contains(&word.as_str()) || (self.values.contains(&"N") && word.parse::<u32>().is_ok()) {
            Ok(word)
        } else {
            Err(unknown(&format!("`{}` value", self.name), value, self.values))
        }
    }
}

pub(crate) fn no_target(target: &str) -> Result<String, String> {
    if target.is_empty() {
        Ok(String::new())
    } else {
        Err(format!("takes nothing after a colon, not `{}`", target.escape_debug()))
    }
}

pub(crate) fn path_target(target: &str) -> Result<String, String> {
    if target.is_empty() {
        Err("needs a path after a colon; `kernelproof backends` lists what is installed".into())
    } else {
        Ok(target.into())
    }
}

pub fn families() -> &'static [Family] {
    FAMILIES
}

/// Every backend that may be usable here, as `-b` takes it.
pub fn discover() -> Vec<String> {
    FAMILIES.iter().flat_map(|family| (family.discover)()).collect()
}
