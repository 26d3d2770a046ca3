//! Finding plugins on `KERNELPROOF_PLUGIN_PATH`.
//!
//! A name is known only once its library is loaded, which may crash or hang. So the supervisor asks
//! each library for its name in a worker of its own, and then tells real workers which one to load.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;
use std::{env, fs};

use kernelproof_ops::unknown;

use crate::spec::{Ask, Spec};

const SEARCH_PATH: &str = "KERNELPROOF_PLUGIN_PATH";
/// Set in workers.
const ORDER: &str = "KERNELPROOF_PLUGIN_ORDER";

/// What the supervisor wants of a worker.
pub enum Order {
    Load(String),
    /// Give the name of this library as the backend's description, and do not initialise it.
    Name(String),
    Refuse(String),
}

impl Order {
    pub fn received() -> Option<Self> {
        match env::var(ORDER).ok()?.split_once(' ')? {
            ("load", path) => Some(Self::Load(path.into())),
            ("name", path) => Some(Self::Name(path.into())),
            (_, reason) => Some(Self::Refuse(reason.into())),
        }
    }

    fn into_variable(self) -> (String, String) {
        let value = match self {
            Self::Load(path) => format!("load {path}"),
            Self::Name(path) => format!("name {path}"),
            Self::Refuse(reason) => format!("refuse {}", reason.replace('\0', "")),
        };
        (ORDER.into(), value)
    }
}

/// Anything else after `plugin:` is a path.
pub fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

/// Each library once, in the order of the entries, which are files or folders, and then of file names.
fn libraries(search_path: Option<OsString>) -> Vec<String> {
    let is_library =
        |path: &PathBuf| path.extension().is_some_and(|end| end == "so" || end == env::consts::DLL_EXTENSION);
    let files = |entry: PathBuf| {
        let Ok(folder) = fs::read_dir(&entry) else { return vec![entry] };
        let mut files: Vec<_> = folder.flatten().map(|file| file.path()).filter(is_library).collect();
        files.sort();
        files
    };
    let mut seen = HashSet::new();
    let all = search_path.iter().flat_map(env::split_paths).flat_map(files);
    all.filter(|path| path.is_file() && path.canonicalize().is_ok_and(|real| seen.insert(real)))
        .filter_map(|path| std::path::absolute(path).ok()?.into_os_string().into_string().ok())
        .collect()
}

pub fn installed() -> Vec<String> {
    libraries(env::var_os(SEARCH_PATH)).iter().map(|path| format!("plugin:{path}")).collect()
}

/// Answers are kept, so that a library that hangs is waited for once.
fn name_of(path: &str, spec: &Spec, ask: Ask) -> Result<String, String> {
    type Question = (String, Option<SystemTime>, Vec<(String, String)>);
    static ANSWERS: Mutex<Vec<(Question, Result<String, String>)>> = Mutex::new(Vec::new());
    let question =
        (path.to_owned(), fs::metadata(path).and_then(|file| file.modified()).ok(), spec.environment.clone());
    let mut answers = ANSWERS.lock().unwrap_or_else(PoisonError::into_inner);
    match answers.iter().find(|known| known.0 == question) {
        Some(known) => known.1.clone(),
        None => answers.push_mut((question, ask(Order::Name(path.into()).into_variable()))).1.clone(),
    }
}

/// The first library with a name owns it.
fn find(name: &str, libraries: &[String], name_of: impl Fn(&str) -> Result<String, String>) -> Result<String, String> {
    let (mut names, mut nameless) = (Vec::new(), String::new());
    for path in libraries {
        match name_of(path) {
            Ok(found) if found == name => return Ok(path.clone()),
            Ok(found) => names.push(found),
            Err(reason) => nameless += &format!("\n{path} gave no name: {}", reason.lines().next().unwrap_or_default()),
        }
    }
    Err(if names.is_empty() {
        format!("there is no usable plugin on {SEARCH_PATH}; to name a file, write plugin:./{name}{nameless}")
    } else {
        format!("on {SEARCH_PATH}: {}{nameless}", unknown("plugin", name, names))
    })
}

/// The variable that tells the workers of `spec` what to load, or why not.
pub fn briefing(spec: &Spec, ask: Ask) -> (String, String) {
    let own = spec.environment.iter().rfind(|(name, _)| name == SEARCH_PATH).map(|(_, value)| value.into());
    let (libraries, target) = (libraries(own.or_else(|| env::var_os(SEARCH_PATH))), &spec.target);
    let name_of = |path: &str| name_of(path, spec, ask);
    if is_name(target) {
        return find(target, &libraries, name_of).map_or_else(Order::Refuse, Order::Load).into_variable();
    }
    // A library off the search path has no rival, so that two builds of one plugin can be compared.
    let real = |path: &str| Path::new(path).canonicalize().ok();
    let rivalry = || {
        let position = libraries.iter().position(|path| real(path) == real(target)).filter(|&position| position > 0)?;
        let name = match name_of(&libraries[position]) {
            Ok(name) => name,
            Err(reason) => return Some(reason),
        };
        let owner = find(&name, &libraries[..position], name_of).ok()?;
        Some(super::incompatible(format!("its name `{name}` is taken by {owner}, earlier on {SEARCH_PATH}")))
    };
    rivalry().map_or_else(|| Order::Load(target.clone()), Order::Refuse).into_variable()
}
