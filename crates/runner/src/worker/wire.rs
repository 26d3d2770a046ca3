//! Messages between the supervisor and a worker. They are never stored, so they may change freely.

use std::io::{self, Read, Write};
use std::path::PathBuf;

use kernelproof_backends::{Fault, Offer};
use kernelproof_ops::{Case, ContractPatch, Outcome};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::check::Measured;

/// The first message to a worker.
#[derive(Debug, Serialize, Deserialize)]
pub struct Setup {
    /// It comes first, since no other part need be readable by another version.
    pub version: String,
    pub backend: String,
    pub worker: usize,
    pub seed: u64,
    pub slate: PathBuf,
    /// The file that its standard output and error go to.
    pub output: PathBuf,
}

/// The first record from a worker: what its backend is, or why that is unavailable.
pub type Greeting = Result<Profile, String>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Profile {
    pub description: String,
    pub workers: Option<usize>,
    pub offers: Vec<Offer>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Task {
    Check,
    /// Check, and then capture.
    CheckAndCapture,
    /// Make one call on data that every backend gets alike.
    Capture,
    /// Find the contract that the kernel really keeps.
    Measure,
    /// Only ask whether the backend supports the case.
    Prepare,
}

/// The outputs of one variant on [`Fill::RANDOM`](kernelproof_ops::Fill::RANDOM).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Capture {
    pub digest: u64,
    pub samples: Vec<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub task: Task,
    pub case: String,
    pub contract: ContractPatch,
    pub all_fills: bool,
    /// Whether `differs` is a failure.
    pub strict: bool,
    /// Spare no time on a failure: tie a device's error to its call, and measure lost precision.
    pub careful: bool,
}

impl Job {
    pub fn new(task: Task, case: &Case, contract: ContractPatch) -> Self {
        Self { task, case: case.to_string(), contract, all_fills: false, strict: false, careful: false }
    }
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
    pub captures: Vec<Capture>,
    /// Outputs found equal to another backend's.
    pub compared: u64,
    pub measured: Option<Measured>,
    pub worst_ulps: Option<f64>,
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
