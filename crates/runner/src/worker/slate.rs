//! Memory shared with a worker. What it writes here costs no system call, and outlives a crash.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use kernelproof_backends::platform::TrapRecord;
use memmap2::MmapRaw;
use serde::Serialize;
use serde::de::DeserializeOwned;

const HEADER_BYTES: usize = 256;
const RECORD_BYTES: usize = 1 << 20;

/// What a worker is doing, which decides how long it may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Harness,
    Kernel,
    /// In a case's first call of a kernel that may compile itself for each shape.
    FirstCall,
    /// In a backend that may be building or choosing a kernel.
    Compiling,
}

/// A count of steps, with the present phase in its two low bits.
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct Progress(AtomicU64);

impl Progress {
    pub fn enter(&self, phase: Phase) {
        self.0.store((self.0.load(Relaxed) | 3).wrapping_add(1) | phase as u64, Relaxed);
    }

    /// Restarts the present deadline.
    pub fn tick(&self) {
        self.0.fetch_add(4, Relaxed);
    }

    pub fn read(&self) -> (u64, Phase) {
        let step = self.0.load(Relaxed);
        (step, [Phase::Harness, Phase::Kernel, Phase::FirstCall, Phase::Compiling][step as usize & 3])
    }
}

#[derive(Debug)]
#[repr(C)]
pub struct Header {
    pub progress: Progress,
    pub trap: TrapRecord,
    /// Bytes of whole records.
    written: AtomicUsize,
    records: AtomicUsize,
}

impl Header {
    /// The number of records not yet taken.
    pub fn records(&self) -> usize {
        self.records.load(Relaxed)
    }
}

pub struct Slate(MmapRaw);

impl Slate {
    pub fn map(file: &File) -> io::Result<Self> {
        const { assert!(size_of::<Header>() <= HEADER_BYTES) };
        file.set_len((HEADER_BYTES + RECORD_BYTES) as u64)?;
        MmapRaw::map_raw(file).map(Self)
    }

    pub fn header(&self) -> &Header {
        // SAFETY: the mapping is page-aligned and long enough, and the header is all atomics.
        unsafe { &*self.0.as_ptr().cast() }
    }

    /// Adds a record, in the worker. Says whether there is surely room for another.
    pub fn append(&self, record: &impl Serialize) -> bool {
        let start = self.header().written.load(Relaxed).min(RECORD_BYTES);
        // SAFETY: the range is mapped, and the supervisor reads only what lies before it.
        let free = unsafe {
            std::slice::from_raw_parts_mut(self.0.as_mut_ptr().add(HEADER_BYTES + start), RECORD_BYTES - start)
        };
        let end = start + postcard::to_slice(record, free).expect("records are cut to fit").len();
        self.header().written.store(end, Release);
        self.header().records.fetch_add(1, Relaxed);
        end < RECORD_BYTES / 2
    }

    /// Takes the whole records, in the supervisor, while the worker is idle or dead.
    pub fn take<T: DeserializeOwned>(&self) -> Vec<T> {
        self.header().records.store(0, Relaxed);
        let len = self.header().written.swap(0, Acquire).min(RECORD_BYTES);
        // SAFETY: the range is mapped, and the worker is not writing.
        let mut rest = unsafe { std::slice::from_raw_parts(self.0.as_ptr().add(HEADER_BYTES), len) };
        let next = || {
            let (record, after) = postcard::take_from_bytes(rest).ok()?;
            rest = after;
            Some(record)
        };
        std::iter::from_fn(next).collect()
    }
}
