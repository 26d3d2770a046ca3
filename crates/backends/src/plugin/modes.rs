//! The kinds of memory that a plugin takes operands in. Each is a variant of every case.

use std::ffi::c_void;

use super::abi::{KP_MEMORY_CUDA, KP_MEMORY_HOST, KP_MEMORY_OWN, kp_plugin};
use super::device::{MemoryHooks, OwnDevice};
use super::hooks::Hooks;
use crate::cuda;
use crate::fault::Fault;
use crate::memory::{CopiedMemory, Findings, HostMemory, Memory, Placement, Scene};
use crate::spec::Spec;

pub const NAMES: [&str; 3] = ["host", "cuda", "own"];
const KINDS: [usize; 3] = [KP_MEMORY_HOST, KP_MEMORY_CUDA, KP_MEMORY_OWN];

fn names(kinds: usize) -> Vec<&'static str> {
    KINDS.into_iter().zip(NAMES).filter(|(kind, _)| kinds & kind != 0).map(|(_, name)| name).collect()
}

/// What a plugin's table says about memory, once that is found to be consistent.
pub struct Offered {
    kinds: usize,
    own: Option<MemoryHooks>,
}

impl Offered {
    pub fn of(entries: &kp_plugin) -> Result<Self, String> {
        // A kind from a later minor version is left out.
        let kinds = if entries.memory == 0 { KP_MEMORY_HOST } else { entries.memory & KINDS.iter().sum::<usize>() };
        if kinds == 0 {
            return Err(format!("its `memory` is {}, which holds no kind known here", entries.memory));
        } else if entries.create_stream.is_some() && entries.wait.is_none() {
            return Err("it has `create_stream`, and `wait` is null".into());
        }
        Ok(Self { kinds, own: (kinds & KP_MEMORY_OWN != 0).then(|| MemoryHooks::of(entries)).transpose()? })
    }
}

pub struct Mode {
    kind: usize,
    stream: *mut c_void,
    memory: Box<dyn Memory>,
    /// Of its variant.
    pub name: String,
}

impl Mode {
    /// The `memory` and `stream` of a call.
    pub fn place(&self) -> (usize, *mut c_void) {
        (self.kind, self.stream)
    }
}

/// As a [`Memory`] it is the selected mode, with the plugin's wait and timing after each call.
pub struct Modes {
    pub hooks: Hooks,
    pub all: Vec<Mode>,
    pub selected: usize,
    pub description: String,
    pub workers: Option<usize>,
    /// For each call that is not yet collected.
    seconds: Vec<Option<f64>>,
}

impl Modes {
    /// Opens the GPU if it is wanted, and then initialises the plugin, which may use it.
    pub fn open(entries: kp_plugin, offered: &Offered, spec: &Spec) -> Result<Self, String> {
        let is_asked = |name: &str| spec.option("memory").is_none_or(|asked| asked == name);
        let mut wanted: usize =
            KINDS.into_iter().zip(NAMES).filter(|(_, name)| is_asked(name)).map(|(kind, _)| kind & offered.kinds).sum();
        if wanted == 0 {
            return Err(format!("it offers only {} memory", names(offered.kinds).join(" and ")));
        }
        let mut note = String::new();
        let gpu = match (wanted & KP_MEMORY_CUDA != 0).then(|| cuda::open_memory(spec.option("device"), spec.worker)) {
            Some(Err(reason)) if wanted == KP_MEMORY_CUDA => return Err(reason),
            Some(Err(reason)) => {
                (wanted, note) = (wanted & !KP_MEMORY_CUDA, format!("; not in cuda memory, since {reason}"));
                None
            }
            opened => opened.transpose()?,
        };
        let device =
            gpu.as_ref().map(|(memory, _)| memory.device.ordinal).or_else(|| spec.option("device")?.parse().ok());
        let hooks = Hooks::start(entries, spec.worker, device).map_err(|fault| fault.detail)?;

        let has_several = offered.kinds.count_ones() > 1;
        let mode = |kind, stream, memory: Box<dyn Memory>| {
            let name = if has_several { format!("memory={}", names(kind)[0]) } else { String::new() };
            Mode { kind, stream, memory, name }
        };
        let (mut all, mut workers) = (Vec::new(), None);
        if wanted & KP_MEMORY_HOST != 0 {
            all.push(mode(KP_MEMORY_HOST, hooks.stream, Box::<HostMemory>::default()));
        }
        if let Some((memory, count)) = gpu {
            (note, workers) = (format!(", on {}", memory.device.description), Some(count));
            all.push(mode(KP_MEMORY_CUDA, memory.device.stream(), Box::new(memory)));
        }
        if let Some(own) = offered.own.filter(|_| wanted & KP_MEMORY_OWN != 0) {
            workers = Some(1);
            all.push(mode(KP_MEMORY_OWN, hooks.stream, Box::new(CopiedMemory::new(OwnDevice::new(hooks, own)))));
        }
        Ok(Self {
            hooks,
            all,
            selected: 0,
            description: format!("in {} memory{note}", names(wanted).join(" and ")),
            workers: Some(entries.workers).filter(|&workers| workers > 0).or(workers),
            seconds: Vec::new(),
        })
    }

    fn memory(&mut self) -> &mut dyn Memory {
        &mut *self.all[self.selected].memory
    }
}

impl Memory for Modes {
    fn device_bytes(&mut self) -> Option<f64> {
        self.memory().device_bytes()
    }

    fn uses_host(&self) -> bool {
        self.all[self.selected].memory.uses_host()
    }

    fn stage(&mut self, scene: &Scene, placement: Placement) -> Result<Vec<usize>, Fault> {
        self.memory().stage(scene, placement)
    }

    fn after_call(&mut self) -> Result<(), Fault> {
        self.memory().after_call()?;
        let (kind, stream) = self.all[self.selected].place();
        // The other kinds know their streams, and wait for themselves.
        if kind == KP_MEMORY_HOST {
            self.hooks.wait()?;
        }
        let seconds = self.hooks.device_seconds(stream)?;
        self.seconds.push(seconds);
        Ok(())
    }

    fn inspect(&mut self, scene: &Scene) -> Result<(), Fault> {
        self.memory().inspect(scene)
    }

    fn collect(&mut self) -> Result<Vec<Findings>, Fault> {
        let seconds = std::mem::take(&mut self.seconds);
        let mut all = self.memory().collect()?;
        for (findings, seconds) in all.iter_mut().zip(seconds) {
            findings.reported_seconds = seconds;
        }
        Ok(all)
    }

    fn trim(&mut self) {
        self.all.iter_mut().for_each(|mode| mode.memory.trim());
    }
}
