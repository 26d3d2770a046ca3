//! A backend as users name it: `KIND[:TARGET][,key=value...]`.

use std::ffi::OsString;
use std::fmt;
use std::str::FromStr;

use kernelproof_ops::{ContractPatch, unknown};

use crate::backend::Backend;
use crate::catalog::{Family, families};

/// Starts a worker with one more variable, and gives its backend's description or why it has none.
pub type Ask<'a> = &'a dyn Fn((String, String)) -> Result<String, String>;

#[derive(Clone, Debug)]
pub struct Spec {
    text: String,
    pub family: &'static Family,
    pub target: String,
    options: Vec<(String, String)>,
    /// From `env.NAME=VALUE`: variables for this backend's workers.
    pub environment: Vec<(String, String)>,
    /// From `contract.KEY=VALUE`.
    pub contract: ContractPatch,
    /// Which of its run's workers this process is, from 0. It spreads them over devices.
    pub worker: usize,
}

impl Spec {
    /// The value of an option. The last one given counts.
    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.iter().rev().find(|option| option.0 == name).map(|option| option.1.as_str())
    }

    /// Loads the backend into this process, or says why it is unavailable.
    pub fn open(self, worker: usize) -> Result<Box<dyn Backend>, String> {
        (self.family.open)(&Self { worker, ..self })
    }

    /// The program and arguments of its workers, if they are not the command's own.
    pub fn own_worker(&self) -> Option<(OsString, Vec<OsString>)> {
        (self.family.name == crate::python::FAMILY.name).then(|| crate::python::worker(self))
    }

    /// The interpreter that the user chose for its workers, if they run in Python.
    pub fn chosen_interpreter(&self) -> Option<OsString> {
        self.own_worker().and(crate::python::chosen_interpreter(self))
    }

    /// A variable that tells its workers what only other workers could find out.
    pub fn briefing(&self, ask: Ask) -> Option<(String, String)> {
        (self.family.name == crate::plugin::FAMILY.name).then(|| crate::plugin::briefing(self, ask))
    }

    fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        let family = self.family;
        match key.split_once('.') {
            Some((group, name)) if group.eq_ignore_ascii_case("env") && !name.is_empty() => {
                self.environment.push((name.into(), value.into()));
            }
            Some((group, name)) if group.eq_ignore_ascii_case("contract") => self.contract.set(name, value)?,
            _ => {
                let Some(option) = family.options.iter().find(|option| option.name.eq_ignore_ascii_case(key)) else {
                    let known = family.options.iter().map(|option| option.name).chain(["env.NAME", "contract.KEY"]);
                    return Err(unknown(&format!("{} option", family.name), key, known));
                };
                self.options.push((option.name.into(), option.parse(value)?));
            }
        }
        Ok(())
    }
}

impl FromStr for Spec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // A comma starts an option only before `key=`, since paths and values hold commas too.
        let mut pieces: Vec<String> = Vec::new();
        for piece in text.split(',') {
            let is_key = |key: &str| key.trim().chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
            match pieces.last_mut() {
                Some(last) if !piece.split_once('=').is_some_and(|(key, _)| is_key(key)) => {
                    *last += &format!(",{piece}")
                }
                _ => pieces.push(piece.into()),
            }
        }
        let (kind, target) = pieces[0].split_once(':').unwrap_or((&pieces[0], ""));
        let Some(family) = families().iter().find(|family| family.name.eq_ignore_ascii_case(kind.trim())) else {
            return Err(if kind.contains(['/', '\\']) || kind.contains(".so") {
                format!("a backend starts with its kind; did you mean `blas:{}`?", text.escape_debug())
            } else {
                unknown("backend", kind, families().iter().map(|family| family.name))
            });
        };
        let target = (family.target)(target).map_err(|problem| format!("backend `{}` {problem}", family.name))?;
        let mut spec = Self {
            text: text.into(),
            family,
            target,
            options: Vec::new(),
            environment: Vec::new(),
            contract: ContractPatch::default(),
            worker: 0,
        };
        for (key, value) in pieces[1..].iter().filter_map(|piece| piece.split_once('=')) {
            spec.set(key.trim(), value)?;
        }
        Ok(spec)
    }
}

impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}
