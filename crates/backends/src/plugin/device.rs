//! A plugin's own memory, through its hooks.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ffi::c_void;
use std::ops::Range;
use std::ptr::null_mut;

use kernelproof_ops::Outcome;

use super::abi::{KP_OUT_OF_MEMORY, kp_plugin, kp_status};
use super::hooks::Hooks;
use crate::fault::Fault;
use crate::memory::{Block, Device};

/// The most that a contract can ask for. A plugin's allocator need promise none.
const ALIGNMENT: usize = 1024;
/// A larger upload is waited for, in place of keeping a copy of its bytes.
const MAX_KEPT_UPLOAD: usize = 1 << 20;

type CopyHook = unsafe extern "C" fn(*mut c_void, *mut c_void, *const c_void, usize) -> kp_status;

/// The hooks that a plugin with memory of its own cannot do without.
#[derive(Clone, Copy)]
pub struct MemoryHooks {
    allocate: unsafe extern "C" fn(usize, *mut *mut c_void) -> kp_status,
    deallocate: unsafe extern "C" fn(*mut c_void),
    upload: CopyHook,
    download: CopyHook,
}

impl MemoryHooks {
    pub fn of(entries: &kp_plugin) -> Result<Self, String> {
        let missing = |name| format!("it offers KP_MEMORY_OWN, and `{name}` is null");
        Ok(Self {
            allocate: entries.allocate.ok_or_else(|| missing("allocate"))?,
            deallocate: entries.deallocate.ok_or_else(|| missing("deallocate"))?,
            upload: entries.upload.ok_or_else(|| missing("upload"))?,
            download: entries.download.ok_or_else(|| missing("download"))?,
        })
    }
}

pub struct OwnDevice {
    hooks: Hooks,
    memory: MemoryHooks,
    /// The plugin's address for each block's.
    allocations: HashMap<usize, *mut c_void>,
    /// The bytes of uploads that may still be queued. They are not waited for before the kernel is
    /// called, so that one which ignores its stream is caught.
    uploads: Vec<Vec<u8>>,
}

impl OwnDevice {
    pub fn new(hooks: Hooks, memory: MemoryHooks) -> Self {
        Self { hooks, memory, allocations: HashMap::new(), uploads: Vec::new() }
    }
}

impl Device for OwnDevice {
    fn free_bytes(&mut self) -> f64 {
        // SAFETY: it takes no argument.
        self.hooks.entries.free_bytes.map_or(f64::INFINITY, |hook| unsafe { hook() } as f64)
    }

    fn allocate(&mut self, bytes: usize, _touched: Option<&[Range<usize>]>) -> Result<Block, Fault> {
        let too_large = || Fault::plain(Outcome::Skipped, "too large for device memory");
        let padded = bytes.checked_add(ALIGNMENT).filter(|&padded| padded as f64 <= self.free_bytes());
        let mut start = null_mut();
        // SAFETY: there is a place to write.
        match unsafe { (self.memory.allocate)(padded.ok_or_else(too_large)?, &mut start) } {
            KP_OUT_OF_MEMORY => return Err(too_large()),
            status => self.hooks.check("allocate", status)?,
        }
        let address = (start as usize).checked_next_multiple_of(ALIGNMENT);
        let address = address.ok_or_else(|| Fault::plain(Outcome::BadStatus, "`allocate` gave no address"))?;
        self.allocations.insert(address, start);
        Ok(Block { address, capacity: bytes, guarded: false })
    }

    fn free(&mut self, block: Block) {
        if let Some(start) = self.allocations.remove(&block.address) {
            // SAFETY: the plugin gave this address, and nothing is queued.
            unsafe { (self.memory.deallocate)(start) };
        }
    }

    fn upload(&mut self, address: usize, bytes: &[u8]) -> Result<(), Fault> {
        let is_kept = self.hooks.entries.wait.is_some() && bytes.len() <= MAX_KEPT_UPLOAD;
        let source = if is_kept { self.uploads.push_mut(bytes.into()) } else { bytes };
        // SAFETY: the source is kept, or else stays borrowed, until the next wait.
        let status =
            unsafe { (self.memory.upload)(self.hooks.stream, address as _, source.as_ptr().cast(), source.len()) };
        let queued = self.hooks.check("upload", status).map_err(Fault::fatal);
        if is_kept { queued } else { queued.and(self.wait()) }
    }

    fn download(&mut self, address: usize, bytes: &mut [u8]) -> Result<(), Fault> {
        // SAFETY: the wait keeps `bytes` borrowed until the copy is done.
        let status =
            unsafe { (self.memory.download)(self.hooks.stream, bytes.as_mut_ptr().cast(), address as _, bytes.len()) };
        self.hooks.check("download", status).map_err(Fault::fatal).and(self.wait())
    }

    fn wait(&mut self) -> Result<(), Fault> {
        self.hooks.wait().map(|()| self.uploads.clear())
    }
}
