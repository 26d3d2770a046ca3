//! Catching accesses to guard pages.
//!
//! The handler notes the access, opens the page and lets the kernel go on. The library's state
//! stays sound, so a thousand over-reads cost no new worker. Any other fault kills as usual.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize};

use crate::memory::Violation;

const MAX_OPERANDS: usize = 64;
/// A kernel that strays over more pages than this is running wild, and is left to die.
const MAX_OPENED_PAGES: usize = 256;

/// The first stray access of a call. All zeros is the empty record.
#[derive(Debug, Default)]
#[repr(C)]
pub struct TrapRecord {
    opened_pages: AtomicUsize,
    operand: AtomicUsize,
    offset: AtomicI64,
    write: AtomicBool,
}

impl TrapRecord {
    pub fn violation(&self) -> Option<Violation> {
        let violation = || Violation {
            operand: self.operand.load(Relaxed),
            offset: self.offset.load(Relaxed),
            write: self.write.load(Relaxed),
        };
        (self.opened_pages.load(Relaxed) > 0).then(violation)
    }
}

/// For each operand: the start and end of its arena with the guards, and its own address.
static WATCHED: [[AtomicUsize; 3]; MAX_OPERANDS] = [const { [const { AtomicUsize::new(0) }; 3] }; MAX_OPERANDS];
/// Where traps go, and the size of a page.
static SINK: OnceLock<(&'static TrapRecord, usize)> = OnceLock::new();

/// Starts catching. `record` can be in shared memory, so that it outlives a kernel that dies.
///
/// Call it again after loading a library, which may have set a handler of its own.
pub fn record_traps_in(record: &'static TrapRecord) {
    // SAFETY: `handle` has the signature that SA_SIGINFO asks for, and is safe in a signal.
    unsafe {
        SINK.get_or_init(|| (record, libc::sysconf(libc::_SC_PAGESIZE) as usize));
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handle as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        for signal in [libc::SIGSEGV, libc::SIGBUS] {
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

/// The first stray access since the last time.
pub fn take_trap() -> Option<Violation> {
    let (record, _) = SINK.get()?;
    record.violation().inspect(|_| record.opened_pages.store(0, Relaxed))
}

pub(super) fn watch(operand: usize, range: Range<usize>, address: usize) {
    for (slot, value) in WATCHED[operand].iter().zip([range.start, range.end, address]) {
        slot.store(value, Relaxed);
    }
}

pub(super) fn forget(start: usize) {
    WATCHED.iter().filter(|slot| slot[0].load(Relaxed) == start).for_each(|slot| slot[1].store(0, Relaxed));
}

/// Whether the faulting access was a write, where the processor tells; otherwise it counts as a read.
#[allow(unused_variables)]
fn is_write(context: *mut c_void) -> bool {
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    // SAFETY: the system passes a context. Bit 1 of the page-fault error code is set for writes.
    return unsafe { (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs[libc::REG_ERR as usize] & 2 != 0 };
    #[allow(unreachable_code)]
    false
}

extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the system passes valid information. Only atomics and system calls are used, and the
    // page that is opened lies in one of our guards.
    unsafe {
        let address = (*info).si_addr() as usize;
        let operand =
            WATCHED.iter().position(|[start, end, _]| (start.load(Relaxed)..end.load(Relaxed)).contains(&address));
        if let (Some(operand), Some(&(record, page))) = (operand, SINK.get()) {
            let opened = record.opened_pages.fetch_add(1, Relaxed);
            if opened == 0 {
                record.operand.store(operand, Relaxed);
                record.offset.store(address as i64 - WATCHED[operand][2].load(Relaxed) as i64, Relaxed);
                record.write.store(is_write(context), Relaxed);
            }
            if opened < MAX_OPENED_PAGES
                && libc::mprotect((address / page * page) as _, page, libc::PROT_READ | libc::PROT_WRITE) == 0
            {
                return;
            }
        }
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
