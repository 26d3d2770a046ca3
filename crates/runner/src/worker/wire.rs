//! Messages between the supervisor and a worker. They are never stored, so they may change freely.

use std::io::{self, Read, Write};
use std::path::PathBuf;

use kernelproof_backends::Fault;
use kernelproof_ops::{ContractPatch, Outcome};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The first message to a worker.
#[derive(Debug, Serialize, Deserialize)]
pub struct Setup {
    pub backend: String,
    pub seed: u64,
    pub slate: PathBuf,
    /// The file that its standard output and error go to.
    pub output: PathBuf,
}

/// The first record from a worker: the backend's description, or why it is unavailable.
pub type Greeting = Result<String, String>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub case: String,
    pub contract: ContractPatch,
    pub all_fills: bool,
    /// Wait for each call before the next, so that a device's error is tied to its call.
    pub careful: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Verdict {
    /// `None` is a pass.
    pub fault: Option<Fault>,
    pub calls: u64,
    pub kernel_seconds: f64,
    pub fills: String,
    pub variants: Vec<String>,
    pub output: String,
}

impl Verdict {
    pub fn outcome(&self) -> Outcome {
        self.fault.as_ref().map_or(Outcome::Pass, |fault| fault.outcome)
    }
}

impl From<Fault> for Verdict {
    fn from(fault: Fault) -> Self {
        Self { fault: Some(fault), ..Self::default() }
    }
}

pub fn send(channel: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut frame = postcard::to_extend(message, vec![0; 4]).map_err(io::Error::other)?;
    let len = frame.len() as u32 - 4;
    frame[..4].copy_from_slice(&len.to_le_bytes());
    channel.write_all(&frame)
}

pub fn receive<T: DeserializeOwned>(channel: &mut impl Read) -> io::Result<T> {
    let mut len = [0; 4];
    channel.read_exact(&mut len)?;
    let mut frame = vec![0; u32::from_le_bytes(len) as usize];
    channel.read_exact(&mut frame)?;
    postcard::from_bytes(&frame).map_err(io::Error::other)
}
