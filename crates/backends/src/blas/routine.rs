//! Calling any routine but gemm, from its list of arguments.
//!
//! The ABIs that we support pass integers and floats in separate registers, each in order. So one
//! function type, with more of both than any routine takes, calls them all.
#![allow(unsafe_code)]

use std::mem::transmute;

use kernelproof_numerics::DType;
use kernelproof_ops::{Argument, BlasCall, Case, Outcome, Pool, Scalar};

use super::library::Library;
use super::{Choices, Entry, xerbla};
use crate::backend::Call;
use crate::fault::Fault;

const INTEGERS: usize = 20;
const FLOATS: usize = 2;

/// The two floating-point registers in which a function returns a number, real or complex.
#[repr(C)]
#[derive(Clone, Copy)]
struct Pair(f64, f64);

#[derive(Default)]
struct Registers {
    integers: Vec<usize>,
    floats: Vec<f64>,
}

impl Registers {
    /// # Safety
    /// The function at `address` takes these arguments.
    #[rustfmt::skip]
    unsafe fn call<R>(mut self, address: usize) -> R {
        type I = usize;
        type Any<R> = unsafe extern "C" fn(I, I, I, I, I, I, I, I, I, I, I, I, I, I, I, I, I, I, I, I, f64, f64) -> R;
        assert!(self.integers.len() <= INTEGERS && self.floats.len() <= FLOATS);
        self.integers.resize(INTEGERS, 0);
        self.floats.resize(FLOATS, 0.0);
        let (i, f) = (&self.integers, &self.floats);
        // SAFETY: the caller's promise. A callee ignores the arguments past its own.
        unsafe {
            transmute::<usize, Any<R>>(address)(
                i[0], i[1], i[2], i[3], i[4], i[5], i[6], i[7], i[8], i[9],
                i[10], i[11], i[12], i[13], i[14], i[15], i[16], i[17], i[18], i[19], f[0], f[1],
            )
        }
    }
}

/// The name of a routine in a type, without `cblas_` or the underscore.
fn stem(call: &BlasCall, dtype: DType) -> Option<String> {
    let (letter, real) = [("s", "s"), ("d", "d"), ("c", "s"), ("z", "d")]
        [[DType::F32, DType::F64, DType::C64, DType::C128].iter().position(|&known| known == dtype)?];
    let has_real_sine = matches!(call.arguments.last(), Some(Argument::Scalar(sine, _)) if sine.im == 0.0);
    Some(match (call.routine, dtype.is_complex()) {
        ("dsdot" | "sdsdot", _) => call.routine.into(),
        ("iamax" | "iamin", _) => format!("i{letter}{}", &call.routine[1..]),
        ("dot", true) => format!("{letter}dotu"),
        ("asum" | "nrm2", true) => format!("{real}{letter}{}", call.routine),
        ("rscal", _) => format!("{letter}{real}scal"),
        ("rot", true) if has_real_sine => format!("{letter}{real}rot"),
        (name, _) => format!("{letter}{name}"),
    })
}

/// Whether Fortran's complex functions return through a first argument, as Intel's compiler has them do.
fn returns_through_argument(library: &mut Library) -> bool {
    let Some(address) = library.address("zdotc_") else { return false };
    // Taken for the length, the room for the result is zero. So either way nothing is read.
    let (mut room, zero) = ([0.0f64, 1.0], 0i64);
    let integers = [vec![room.as_mut_ptr() as usize], vec![&raw const zero as usize; 5]].concat();
    // SAFETY: as just said.
    unsafe { Registers { integers, floats: Vec::new() }.call::<Pair>(address) };
    std::hint::black_box(room)[1] == 0.0
}

/// Tries a call with a negative size, unless the library's own `xerbla`, which may end the process, is sure to get it.
pub fn calls_our_xerbla(library: &mut Library) -> bool {
    let Some(address) = library.address("dgemv_").filter(|_| library.is_overridden) else {
        return false;
    };
    let (letter, negative) = (b'N', -1i64);
    let integers = [vec![&raw const letter as usize], vec![&raw const negative as usize; 10], vec![1]].concat();
    // SAFETY: dgemv takes a flag and ten addresses, and with a negative size reads only numbers.
    unsafe { Registers { integers, floats: Vec::new() }.call::<()>(address) };
    xerbla::take().is_some()
}

/// The value of CBLAS's enum for a flag's letter, or 0 for an unknown one.
fn enumerator(name: &str, letter: u8) -> usize {
    let (first, letters): (_, &[u8]) = match name {
        "uplo" => (121, b"ul"),
        "diag" => (131, b"nu"),
        "side" => (141, b"lr"),
        _ => (111, b"ntc"),
    };
    letters.iter().position(|&known| known == letter).map_or(0, |position| first + position)
}

pub struct Prepared {
    pub blas: BlasCall,
    pub entries: Vec<(Entry, usize)>,
    /// Each argument's bytes, for what is passed by address.
    cells: Vec<Pool>,
    threads: Option<usize>,
    returns_through_argument: bool,
    wide_integers: bool,
}

impl Prepared {
    pub fn new(library: &mut Library, case: &Case, mut blas: BlasCall, choices: Choices) -> Result<Self, Fault> {
        let dtype = case.dtype();
        let stem = stem(&blas, dtype)
            .ok_or_else(|| Fault::unsupported("BLAS has this routine only in f32, f64, c64 and c128"))?;
        let threads = match case.get("batching").map_or("none", |_| case.choice("batching")) {
            "none" => None,
            "threads" => Some(case.integer("batch")),
            _ => return Err(Fault::unsupported("of batches, only gemm's and concurrent callers are run")),
        };
        let returns_complex = dtype.is_complex() && blas.routine.starts_with("dot");
        // LAPACK's routines have no CBLAS form.
        let has_cblas = choices.cblas && !matches!(&stem[..], "crot" | "zrot");
        let cblas = has_cblas
            .then(|| library.address(&format!("cblas_{stem}{}", if returns_complex { "_sub" } else { "" })))
            .flatten();
        let fortran = (choices.fortran && blas.is_row_major != Some(true))
            .then(|| library.address(&format!("{stem}_")))
            .flatten();
        let mut entries = Entry::in_turn(cblas, fortran);
        if !blas.arguments.iter().any(|argument| matches!(argument, Argument::Flag(..))) {
            entries.truncate(usize::from(cblas.is_some()) + usize::from(fortran.is_some()));
        }
        if entries.is_empty() {
            let form = if blas.is_row_major == Some(true) { "cblas_" } else { "" };
            return Err(Fault::new(
                Outcome::Unsupported,
                "the library lacks these routines",
                format!("the library has no {form}{stem}"),
            ));
        }
        let is_too_wide =
            |argument: &Argument| matches!(*argument, Argument::Integer(value) if i32::try_from(value).is_err());
        if !library.wide_integers && blas.arguments.iter().any(is_too_wide) {
            return Err(Fault::unsupported("a size or stride does not fit the library's 32-bit integers"));
        }
        if let (Some(Argument::Scalar(_, sine)), "csrot" | "zdrot") = (blas.arguments.last_mut(), &stem[..]) {
            *sine = if dtype == DType::C64 { DType::F32 } else { DType::F64 };
        }
        let cell = |argument: &Argument| match *argument {
            Argument::Scalar(value, dtype) => Pool::of_one(dtype, value),
            Argument::Integer(value) => Pool::of_one(DType::I64, (value as f64).into()),
            _ => Pool::of_one(DType::I64, Scalar::ZERO),
        };
        Ok(Self {
            cells: blas.arguments.iter().map(cell).collect(),
            returns_through_argument: returns_complex && fortran.is_some() && returns_through_argument(library),
            wide_integers: library.wide_integers,
            blas,
            entries,
            threads,
        })
    }

    pub fn call(&self, call: &Call) {
        match self.threads {
            None => self.enter(call, |operand| call.pointer(operand)),
            Some(count) => {
                call.concurrently(count, |slice| self.enter(call, |operand| call.slice_pointer(operand, slice)))
            }
        }
    }

    fn enter(&self, call: &Call, pointer: impl Fn(usize) -> *mut u8) {
        let (entry, address) = self.entries[call.entry];
        let (is_cblas, mut registers, mut result) = (entry == Entry::Cblas, Registers::default(), None);
        let letters = Vec::from_iter(self.blas.arguments.iter().map(|argument| match (argument, entry) {
            (&Argument::Flag(_, letter), Entry::Fortran { is_upper_case: true }) => letter.to_ascii_uppercase(),
            (&Argument::Flag(_, letter), _) => letter,
            _ => 0,
        }));
        let mut info = 0i64;
        registers
            .integers
            .extend(self.blas.is_row_major.filter(|_| is_cblas).map(|is_row_major| 102 - usize::from(is_row_major)));
        // A float is the low half of its register.
        let in_register = |value: f64, dtype: DType| f64::from_bits(dtype.format().encode(value));
        for (position, (&argument, cell)) in self.blas.arguments.iter().zip(&self.cells).enumerate() {
            match argument {
                Argument::Flag(name, letter) if is_cblas => registers.integers.push(enumerator(name, letter)),
                Argument::Flag(..) => registers.integers.push(&raw const letters[position] as usize),
                Argument::Integer(value) if is_cblas => registers.integers.push(value as usize),
                Argument::Scalar(value, dtype) if is_cblas && !dtype.is_complex() => {
                    registers.floats.push(in_register(value.re, dtype))
                }
                Argument::Integer(_) | Argument::Scalar(..) => registers.integers.push(cell.bytes().as_ptr() as usize),
                Argument::Operand(operand) if is_cblas && call.operands[operand].name == "y1" => {
                    let dtype = call.operands[operand].dtype;
                    // SAFETY: the operand is mapped, and holds one number, which CBLAS takes by value.
                    let bits = dtype
                        .format()
                        .bits_at(unsafe { std::slice::from_raw_parts(pointer(operand), dtype.bytes()) }, 0);
                    registers.floats.push(f64::from_bits(bits));
                }
                Argument::Operand(operand) => registers.integers.push(pointer(operand) as usize),
                Argument::Info => registers.integers.push(&raw mut info as usize),
                Argument::Result(operand) => match (call.operands[operand].dtype.is_complex(), is_cblas) {
                    (true, true) => registers.integers.push(pointer(operand) as usize),
                    (true, false) if self.returns_through_argument => {
                        registers.integers.insert(0, pointer(operand) as usize)
                    }
                    _ => result = Some(operand),
                },
            }
        }
        // Fortran also takes the length of each flag.
        registers.integers.extend(letters.iter().filter(|&&letter| letter != 0 && !is_cblas).map(|_| 1));
        // SAFETY: the symbol has the signature of its name, and the operands are as the case has them.
        // What a faulty library does with them stays within this worker.
        unsafe {
            let Some(operand) = result else { return registers.call::<()>(address) };
            let target = pointer(operand);
            match call.operands[operand].dtype {
                DType::F32 => target.cast::<f32>().write(registers.call(address)),
                DType::F64 => target.cast::<f64>().write(registers.call(address)),
                DType::C64 => target.cast::<faer::c32>().write(registers.call(address)),
                DType::C128 => target.cast::<Pair>().write(registers.call(address)),
                _ => target.cast::<i64>().write(self.position(registers.call(address), is_cblas)),
            }
        }
    }

    /// CBLAS counts from 0, and also gives 0 where Fortran's 0 means that there is no element.
    fn position(&self, returned: i64, is_cblas: bool) -> i64 {
        let position = if self.wide_integers { returned } else { i64::from(returned as i32) };
        let has_none = self.blas.arguments.iter().any(|argument| matches!(argument, Argument::Integer(..=0)));
        position + i64::from(is_cblas && !(has_none && position == 0))
    }
}
