//! Calling into a plugin, and what its statuses mean.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};
use std::io::{self, Write};
use std::ptr::null_mut;

use kernelproof_ops::Outcome;

use super::abi::{KP_OK, KP_UNSUPPORTED, kp_host, kp_plugin, kp_status};
use super::arguments::Arguments;
use super::table::Entry;
use crate::fault::Fault;

/// A plugin that has been initialised.
#[derive(Clone, Copy)]
pub struct Hooks {
    pub entries: kp_plugin,
    /// The plugin's own, or null.
    pub stream: *mut c_void,
    host: &'static kp_host,
}

/// What a worker prints is attached to the case that is running.
unsafe extern "C" fn log(message: *const c_char) {
    if !message.is_null() {
        // SAFETY: the ABI asks for a C string.
        let message = unsafe { CStr::from_ptr(message) }.to_string_lossy();
        let _ = io::stderr().write_all(format!("{}\n", message.trim_end()).as_bytes());
    }
}

impl Hooks {
    pub fn start(entries: kp_plugin, worker: usize, device: Option<usize>) -> Result<Self, Fault> {
        let device = device.map_or(-1, |ordinal| ordinal as i64);
        let host = Box::leak(Box::new(kp_host { size: size_of::<kp_host>(), log, worker, device }));
        let (mut stream, hooks) = (null_mut(), Self { entries, stream: null_mut(), host });
        // SAFETY: the host's struct is never freed, and the stream has a place to be written.
        unsafe {
            hooks.check("init", entries.init.map_or(KP_OK, |init| init(hooks.host)))?;
            hooks.check("create_stream", entries.create_stream.map_or(KP_OK, |create| create(&mut stream)))?;
        }
        Ok(Self { stream, ..hooks })
    }

    fn last_error(&self) -> Option<String> {
        // SAFETY: it gives null or a C string, which is copied before the plugin is called again.
        let text = unsafe {
            let text = self.entries.last_error?();
            (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy())?
        };
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    }

    /// Any status but `KP_OK` from the entry named `entry` is `bad-status`.
    pub fn check(&self, entry: &str, status: kp_status) -> Result<(), Fault> {
        if status == KP_OK {
            return Ok(());
        }
        let symptom = format!("`{entry}` returned status {status}");
        let detail = self.last_error().map_or_else(|| symptom.clone(), |error| format!("{symptom}: {error}"));
        Err(Fault::new(Outcome::BadStatus, symptom, detail))
    }

    /// Calls a kernel's `run` or `supports`, with tensors in memory of kind `memory`.
    pub fn call(
        &self,
        (name, entry): (&str, Entry),
        arguments: &mut Arguments,
        (memory, stream): (usize, *mut c_void),
    ) -> Result<(), Fault> {
        // SAFETY: all that the call points to stays borrowed until the entry returns.
        match unsafe { entry(&arguments.as_call(memory, stream, self.host)) } {
            KP_UNSUPPORTED => {
                Err(Fault::unsupported(self.last_error().unwrap_or_else(|| "the plugin declines it".into())))
            }
            status => self.check(name, status),
        }
    }

    /// Waits for the plugin's own stream. After an error, what is still queued there is unknown.
    pub fn wait(&self) -> Result<(), Fault> {
        // SAFETY: the stream is the plugin's.
        self.check("wait", self.entries.wait.map_or(KP_OK, |wait| unsafe { wait(self.stream) })).map_err(Fault::fatal)
    }

    /// The time of the last call, which was on `stream`, if the plugin keeps time.
    pub fn device_seconds(&self, stream: *mut c_void) -> Result<Option<f64>, Fault> {
        let Some(hook) = self.entries.device_seconds else { return Ok(None) };
        let mut seconds = f64::NAN;
        // SAFETY: there is a place to write.
        self.check("device_seconds", unsafe { hook(stream, &mut seconds) })?;
        if (0.0..f64::INFINITY).contains(&seconds) {
            return Ok(Some(seconds));
        }
        Err(Fault::new(Outcome::BadStatus, "`device_seconds` gave no time", format!("`device_seconds` gave {seconds}")))
    }
}
