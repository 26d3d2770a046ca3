//! One GPU through the driver API: a stream of our own, and memory between unmapped addresses.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_void};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU64, Ordering};

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use kernelproof_ops::Outcome;

use super::compile::cubin;
use crate::fault::Fault;
use crate::memory::{Block, Device, KERNEL_SOURCE, Kernel, Programmable};

const OLDEST_DRIVER: i32 = 12000;
const MIN_GUARD: usize = 64 << 20;
const BLOCK_THREADS: usize = 256;

/// cudarc panics on a missing symbol, which here only means that a library is too old.
pub(super) fn without_panics<T>(open: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(open)).unwrap_or_else(|panic| {
        Err(format!(
            "a CUDA library is too old or incomplete: {}",
            panic.downcast_ref::<String>().map_or("", String::as_str)
        ))
    })
}

/// Errors raised by a kernel stay with the context, so every one of them ends the worker.
fn check(status: CUresult) -> Result<(), Fault> {
    match status {
        CUresult::CUDA_SUCCESS => Ok(()),
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => Err(Fault::plain(Outcome::Skipped, "too large for device memory")),
        CUresult::CUDA_ERROR_ILLEGAL_ADDRESS => {
            let detail = "the kernel accessed an unmapped address (CUDA_ERROR_ILLEGAL_ADDRESS)";
            Err(Fault::new(Outcome::Memory, "access outside the operands", detail).fatal())
        }
        other => Err(Fault::plain(Outcome::Crash, format!("the device reported {other:?}")).fatal()),
    }
}

/// The value that a driver call writes through its first argument.
///
/// # Safety
/// All zeros must be a valid `T`.
unsafe fn output<T>(call: impl FnOnce(*mut T) -> CUresult) -> Result<T, Fault> {
    // SAFETY: passed on to the caller.
    let mut value = unsafe { std::mem::zeroed() };
    check(call(&mut value)).map(|()| value)
}

fn version_text(version: i32) -> String {
    format!("{}.{}", version / 1000, version % 1000 / 10)
}

/// The number of GPUs, which is at least one, or the reason why there is none.
pub fn device_count() -> Result<usize, String> {
    // SAFETY: the library is looked for first, and each call gets a valid place to write.
    without_panics(|| unsafe {
        if !sys::is_culib_present() {
            return Err("no NVIDIA driver is installed (libcuda.so.1 was not found)".into());
        }
        let version = output(|version| sys::cuDriverGetVersion(version)).unwrap_or(0);
        if version < OLDEST_DRIVER {
            return Err(format!(
                "the NVIDIA driver is for CUDA {}, and {} or later is needed",
                version_text(version),
                version_text(OLDEST_DRIVER)
            ));
        }
        match (sys::cuInit(0), output(|count| sys::cuDeviceGetCount(count))) {
            (CUresult::CUDA_SUCCESS, Ok(count @ 1..)) => Ok(count as usize),
            (CUresult::CUDA_SUCCESS | CUresult::CUDA_ERROR_NO_DEVICE, _) => {
                Err("the NVIDIA driver finds no GPU".into())
            }
            (error, _) => Err(format!("the NVIDIA driver does not start: {error:?}")),
        }
    })
}

/// A kernel in a loaded module.
#[derive(Clone, Copy, Debug)]
pub struct Function(sys::CUfunction);

/// A block's reserved addresses, and the parts of them that are mapped.
struct Reservation {
    range: Range<usize>,
    mapped: Vec<Range<usize>>,
}

/// It uses the device's primary context, as the CUDA runtime and the Python frameworks do.
pub struct Gpu {
    pub description: String,
    pub ordinal: usize,
    pub(super) capability: (i32, i32),
    stream: sys::CUstream,
    max_blocks: usize,
    granule: usize,
    reservations: HashMap<usize, Reservation>,
    /// Expand, inspect and hold.
    kernels: Vec<Function>,
    /// The last hold that was released, in pinned memory that the device reads.
    released: (&'static AtomicU64, sys::CUdeviceptr),
    holds: u64,
}

impl Gpu {
    pub(super) fn open(ordinal: usize) -> Result<Self, String> {
        let mut gpu =
            Self::connect(ordinal).map_err(|fault| format!("GPU {ordinal} cannot be used: {}", fault.detail))?;
        gpu.kernels =
            gpu.compile(KERNEL_SOURCE, &["--device-as-default-execution-space"], &["expand", "inspect", "hold"])?;
        Ok(gpu)
    }

    fn connect(ordinal: usize) -> Result<Self, Fault> {
        // SAFETY: plain driver calls with valid places to write. The pinned word is never freed.
        unsafe {
            let device = output(|device| sys::cuDeviceGet(device, ordinal as i32))?;
            let attribute = |which| output(|value| sys::cuDeviceGetAttribute(value, which, device));
            if attribute(Attribute::CU_DEVICE_ATTRIBUTE_VIRTUAL_ADDRESS_MANAGEMENT_SUPPORTED)? == 0 {
                return Err(Fault::unsupported("it lacks the virtual memory management that guard pages need"));
            }
            check(sys::cuCtxSetCurrent(output(|context| sys::cuDevicePrimaryCtxRetain(context, device))?))?;
            let name: [u8; 128] = output(|name: *mut [u8; 128]| sys::cuDeviceGetName(name.cast(), 127, device))?;
            let capability = (
                attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
                attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            );
            let driver = version_text(output(|version| sys::cuDriverGetVersion(version))?);
            let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
            let pinned = output(|pinned| sys::cuMemHostAlloc(pinned, 8, sys::CU_MEMHOSTALLOC_DEVICEMAP))?;
            pinned.cast::<u64>().write(0);
            let smallest = sys::CUmemAllocationGranularity_flags::CU_MEM_ALLOC_GRANULARITY_MINIMUM;
            Ok(Self {
                description: format!("{name} (sm_{}{}), driver for CUDA {driver}", capability.0, capability.1),
                ordinal,
                capability,
                // The default stream would otherwise wait for ours, and hide a launch on it.
                stream: output(|stream| {
                    sys::cuStreamCreate(stream, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32)
                })?,
                max_blocks: 16 * attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize,
                granule: output(|granule| sys::cuMemGetAllocationGranularity(granule, &allocation(ordinal), smallest))?,
                reservations: HashMap::new(),
                kernels: Vec::new(),
                released: (
                    AtomicU64::from_ptr(pinned.cast()),
                    output(|address| sys::cuMemHostGetDevicePointer_v2(address, pinned, 0))?,
                ),
                holds: 0,
            })
        }
    }

    /// The stream on which operands are filled and inspected, as a `cudaStream_t`.
    pub fn stream(&self) -> *mut c_void {
        self.stream.cast()
    }

    /// Compiles CUDA C++ for this device, and finds the kernels of these `extern "C"` names.
    pub fn compile(&self, source: &str, options: &[&str], names: &[&str]) -> Result<Vec<Function>, String> {
        let code = cubin(source, self.capability, options)?;
        // SAFETY: the image is NVRTC's own, and the module stays loaded.
        let module = unsafe { output(|module| sys::cuModuleLoadData(module, code.as_ptr().cast())) };
        let module = module.map_err(|fault| {
            format!("{} does not load NVRTC's code, so one of them is too old: {}", self.description, fault.detail)
        })?;
        let find = |name: &&str| {
            let symbol = CString::new(*name).map_err(|error| error.to_string())?;
            // SAFETY: the module is loaded and the name is a C string.
            let function = unsafe { output(|function| sys::cuModuleGetFunction(function, module, symbol.as_ptr())) };
            function.map(Function).map_err(|_| format!("there is no kernel named {name}"))
        };
        names.iter().map(find).collect()
    }

    /// Queues a kernel on `stream`. Each argument lies in the low bytes of its word.
    ///
    /// # Safety
    /// The arguments must be those of the kernel, and `stream` one of this device's, or null.
    pub unsafe fn launch_on(
        &self,
        stream: *mut c_void,
        function: Function,
        grid: [u32; 2],
        block: [u32; 2],
        arguments: &[u64],
    ) -> Result<(), Fault> {
        let mut pointers: Vec<*mut c_void> =
            arguments.iter().map(|word| std::ptr::from_ref(word).cast_mut().cast()).collect();
        // SAFETY: passed on to the caller.
        check(unsafe {
            sys::cuLaunchKernel(
                function.0,
                grid[0],
                grid[1],
                1,
                block[0],
                block[1],
                1,
                0,
                stream.cast(),
                pointers.as_mut_ptr(),
                null_mut(),
            )
        })
    }

    fn map(&self, range: &Range<usize>) -> Result<(), Fault> {
        let (address, len, properties) = (range.start as u64, range.len(), allocation(self.ordinal));
        let access = sys::CUmemAccessDesc {
            location: properties.location,
            flags: sys::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
        };
        // SAFETY: the range is reserved, unmapped and made of whole granules. The mapping keeps the
        // memory alive once its handle is released.
        unsafe {
            let memory = output(|memory| sys::cuMemCreate(memory, len, &properties, 0))?;
            let mapped = check(sys::cuMemMap(address, len, 0, memory, 0));
            sys::cuMemRelease(memory);
            mapped.and_then(|()| check(sys::cuMemSetAccess(address, len, &access, 1)))
        }
    }
}

fn allocation(ordinal: usize) -> sys::CUmemAllocationProp {
    // SAFETY: all zeros is the empty set of properties.
    let mut properties: sys::CUmemAllocationProp = unsafe { std::mem::zeroed() };
    properties.type_ = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type_ = sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
    properties.location.id = ordinal as i32;
    properties
}

impl Device for Gpu {
    fn free_bytes(&mut self) -> f64 {
        // SAFETY: both places to write are valid.
        unsafe { output(|free| sys::cuMemGetInfo_v2(free, &mut 0)) }.map_or(0.0, |free: usize| free as f64)
    }

    fn allocate(&mut self, bytes: usize, touched: Option<&[Range<usize>]>) -> Result<Block, Fault> {
        let too_large = || Fault::plain(Outcome::Skipped, "too large for the device's address space");
        let capacity =
            bytes.checked_next_multiple_of(self.granule).filter(|&bytes| bytes < 1 << 48).ok_or_else(too_large)?;
        // A guard as long as the block also stops an index that wrapped around.
        let (guard, granule) = (capacity.max(MIN_GUARD), self.granule);
        // SAFETY: the driver chooses the range.
        let base = unsafe { output(|base| sys::cuMemAddressReserve(base, capacity + 2 * guard, 0, 0, 0)) }
            .map_err(|fault| if fault.outcome == Outcome::Memory { fault } else { too_large() })?;
        let (base, address) = (base as usize, base as usize + guard);
        let mut wanted: Vec<Range<usize>> = Vec::new();
        for range in touched.unwrap_or(std::slice::from_ref(&(0..capacity))) {
            let (start, end) =
                (range.start / granule * granule, (range.end + granule).next_multiple_of(granule).min(capacity));
            match wanted.last_mut() {
                Some(last) if address + start <= last.end => last.end = address + end,
                _ => wanted.push(address + start..address + end),
            }
        }
        let mut reservation = Reservation { range: base..address + capacity + guard, mapped: Vec::new() };
        let mapped = wanted.into_iter().try_for_each(|range| self.map(&range).map(|()| reservation.mapped.push(range)));
        self.reservations.insert(address, reservation);
        let block = Block { address, capacity, guarded: true };
        match mapped {
            Ok(()) => Ok(block),
            Err(fault) => {
                self.free(block);
                Err(fault)
            }
        }
    }

    fn free(&mut self, block: Block) {
        let Some(Reservation { range, mapped }) = self.reservations.remove(&block.address) else { return };
        // SAFETY: these are the ranges that `allocate` mapped and reserved, and the queue is empty.
        unsafe {
            for part in mapped {
                sys::cuMemUnmap(part.start as u64, part.len());
            }
            sys::cuMemAddressFree(range.start as u64, range.len());
        }
    }

    fn upload(&mut self, address: usize, bytes: &[u8]) -> Result<(), Fault> {
        // SAFETY: the driver has read pageable memory by the time that it returns.
        check(unsafe { sys::cuMemcpyHtoDAsync_v2(address as u64, bytes.as_ptr().cast(), bytes.len(), self.stream) })
    }

    fn download(&mut self, address: usize, bytes: &mut [u8]) -> Result<(), Fault> {
        // SAFETY: the wait keeps `bytes` borrowed until the copy is done.
        check(unsafe { sys::cuMemcpyDtoHAsync_v2(bytes.as_mut_ptr().cast(), address as u64, bytes.len(), self.stream) })
            .and(self.wait())
    }

    fn wait(&mut self) -> Result<(), Fault> {
        // SAFETY: the context is current. Waiting for all of it keeps a kernel that is on another
        // stream from running on into the next case.
        check(unsafe { sys::cuCtxSynchronize() })
    }
}

impl Programmable for Gpu {
    fn launch(&mut self, kernel: Kernel, addresses: [usize; 2], operands: usize, warps: usize) -> Result<(), Fault> {
        let grid = [(warps * 32).div_ceil(BLOCK_THREADS).min(self.max_blocks) as u32, operands as u32];
        // SAFETY: both kernels take a program and a report.
        unsafe {
            self.launch_on(
                self.stream(),
                self.kernels[kernel as usize],
                grid,
                [BLOCK_THREADS as u32, 1],
                &addresses.map(|address| address as u64),
            )
        }
    }

    fn hold(&mut self) -> Result<(), Fault> {
        self.holds += 1;
        // SAFETY: these are the arguments of `hold`.
        unsafe { self.launch_on(self.stream(), self.kernels[2], [1, 1], [1, 1], &[self.released.1, self.holds]) }
    }

    fn release(&mut self) {
        self.released.0.store(self.holds, Ordering::Release);
    }
}
