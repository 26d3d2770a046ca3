//! Pages with an inaccessible range on either side.

use std::io;

use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_FIXED, MAP_NORESERVE, MAP_PRIVATE, PROT_NONE, PROT_READ, PROT_WRITE, c_int};

use super::trap;

/// Capacities are multiples of this, which is a multiple of every page size in use.
const GRANULE: usize = 64 << 10;
const MIN_GUARD: usize = 16 << 20;

#[derive(Debug)]
pub struct Arena {
    /// The start of the lower guard.
    base: usize,
    guard: usize,
    capacity: usize,
}

/// # Safety
/// With `MAP_FIXED`, nothing may still use the range.
unsafe fn map(address: usize, len: usize, protection: c_int, flags: c_int) -> io::Result<usize> {
    // SAFETY: passed on to the caller.
    let mapped = unsafe {
        libc::mmap(address as _, len, protection, flags | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
    };
    if mapped == MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(mapped as usize) }
}

impl Arena {
    /// Pages take memory only once touched. `dense` says that most will be.
    pub fn new(capacity: usize, dense: bool) -> io::Result<Self> {
        let capacity = capacity
            .checked_next_multiple_of(GRANULE)
            .filter(|bytes| *bytes < usize::MAX / 4)
            .ok_or(io::ErrorKind::OutOfMemory)?;
        // A guard as long as the arena also stops an index that wrapped around.
        let guard = capacity.max(MIN_GUARD);
        // SAFETY: the system chooses the range, and the second mapping lies within it.
        unsafe {
            let arena = Self { base: map(0, 2 * guard + capacity, PROT_NONE, 0)?, guard, capacity };
            map(arena.start(), capacity, PROT_READ | PROT_WRITE, MAP_FIXED)?;
            #[cfg(target_os = "linux")]
            libc::madvise(
                arena.start() as _,
                capacity,
                if dense { libc::MADV_HUGEPAGE } else { libc::MADV_NOHUGEPAGE },
            );
            Ok(arena)
        }
    }

    fn start(&self) -> usize {
        self.base + self.guard
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the range is mapped, initialised and ours for as long as `self` lives.
        unsafe { std::slice::from_raw_parts_mut(self.start() as *mut u8, self.capacity) }
    }

    /// Blames accesses to the guards on `operand`, which lies `offset` bytes in. Gives its address.
    pub fn watch(&self, operand: usize, offset: usize) -> usize {
        trap::watch(operand, self.base..self.start() + self.capacity + self.guard, self.start() + offset);
        self.start() + offset
    }

    /// Closes the guard pages that a trapped access opened.
    pub fn restore_guards(&mut self) {
        for guard in [self.base, self.start() + self.capacity] {
            // SAFETY: the guards are ours and hold nothing.
            unsafe { map(guard, self.guard, PROT_NONE, MAP_FIXED) }.expect("a guard can be mapped again");
        }
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        trap::forget(self.base);
        // SAFETY: the whole range was mapped by `new`, and no borrow of it outlives `self`.
        unsafe { libc::munmap(self.base as _, 2 * self.guard + self.capacity) };
    }
}
