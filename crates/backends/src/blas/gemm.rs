//! Calling a library's gemm routines.
//!
//! Single integers are always passed 64 bits wide. On the little-endian ABIs that we support, a library
//! with 32-bit integers reads the low half, from a register, a stack slot or through a pointer.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::mem::transmute;

use kernelproof_numerics::DType::{self, Bf16, C64, C128, F16, F32, F64};
use kernelproof_ops::{Algorithm, Batching, Case, GemmShape, Outcome, Pool, Scalar};

use super::groups::{Batcher, Grouping};
use super::library::Library;
use super::{Choices, Entry};
use crate::backend::{Call, Variant};
use crate::fault::Fault;

/// A routine's name without `cblas_` or the underscore; the types of its inputs, its result, its
/// sums and its scalars.
struct Routine(&'static str, DType, DType, DType, DType);

const ROUTINES: &[Routine] = &[
    Routine("sgemm", F32, F32, F32, F32),
    Routine("dgemm", F64, F64, F64, F64),
    Routine("cgemm", C64, C64, C64, C64),
    Routine("zgemm", C128, C128, C128, C128),
    // OpenBLAS
    Routine("sbgemm", Bf16, F32, F32, F32),
    Routine("shgemm", F16, F32, F32, F32),
    Routine("bgemm", Bf16, Bf16, F32, Bf16),
    // MKL
    Routine("gemm_bf16bf16f32", Bf16, F32, F32, F32),
    Routine("gemm_f16f16f32", F16, F32, F32, F32),
    Routine("hgemm", F16, F16, F16, F16),
];

/// The names by which a library is known to be a BLAS.
pub fn plain_names() -> Vec<String> {
    ROUTINES.iter().flat_map(|Routine(name, ..)| [format!("cblas_{name}"), format!("{name}_")]).collect()
}

pub struct Prepared {
    shape: GemmShape,
    scalar_type: DType,
    /// Alpha and beta in that type.
    scalars: [Pool; 2],
    entries: Vec<(Entry, usize)>,
    three_m: bool,
    /// For a batch of pointers, which goes through every entry in each of [`GROUPINGS`].
    batcher: Option<Batcher>,
}

const GROUPINGS: [Grouping; 3] = [Grouping::One, Grouping::DecoysOutside, Grouping::DecoyInside];

pub type Int = i64;
pub type Pointer = *const c_void;

impl Prepared {
    pub fn new(library: &mut Library, shape: GemmShape, choices: Choices) -> Result<Self, Fault> {
        let [a, b, c] = shape.dtypes;
        let three_m = choices.three_m && a.is_complex();
        let form = match shape.batching {
            Batching::None | Batching::Threads => "",
            Batching::Strided => "_batch_strided",
            Batching::Pointers => "_batch",
        };
        let mut missing = Vec::new();
        for &Routine(stem, .., scalar_type) in
            ROUTINES.iter().filter(|routine| (routine.1, routine.1, routine.2, routine.3) == (a, b, c, shape.compute))
        {
            let name = format!("{stem}{}{form}", if three_m { "3m" } else { "" });
            // Other libraries have an hgemm too, and pass its scalars in other registers.
            let cblas = choices.cblas && (stem != "hgemm" || library.address("cblas_gemm_f16f16f32").is_some());
            let cblas = cblas.then(|| library.address(&format!("cblas_{name}"))).flatten();
            let entries =
                Entry::in_turn(cblas, choices.fortran.then(|| library.address(&format!("{name}_"))).flatten());
            if entries.is_empty() {
                missing.push(name);
                continue;
            }
            let scalars = [shape.alpha, shape.beta].map(|z| Pool::of_one(scalar_type, z));
            if scalars.each_ref().map(|pool| pool.value(0)) != [shape.alpha, shape.beta] {
                return Err(Fault::unsupported(format!(
                    "{name} takes its scalars in {scalar_type}, which cannot hold these"
                )));
            }
            let strides = if shape.batching == Batching::Strided { shape.strides } else { [0; 3] };
            let mut integers = [shape.m, shape.n, shape.k, shape.batch].into_iter().chain(shape.leading).chain(strides);
            if !library.wide_integers && integers.any(|value| value > i32::MAX as usize) {
                return Err(Fault::unsupported("a size or stride does not fit the library's 32-bit integers"));
            }
            let is_grouped = shape.batching == Batching::Pointers;
            let batcher = is_grouped.then(|| Batcher::new(shape, scalar_type, library.wide_integers)).transpose()?;
            return Ok(Self { shape, scalar_type, scalars, entries, three_m, batcher });
        }
        if missing.is_empty() {
            let detail = format!("BLAS has no gemm from {a} and {b} to {c} with {} sums", shape.compute);
            return Err(Fault::new(Outcome::Unsupported, "BLAS has no gemm for these types", detail));
        }
        let symptom = if form.is_empty() {
            format!("the library has no {a} gemm")
        } else {
            "the library lacks this batched form".into()
        };
        Err(Fault::new(Outcome::Unsupported, symptom, format!("the library has no {}", missing.join(" or "))))
    }

    pub fn variant(&self, case: &Case) -> Variant {
        let mut variant = Variant::of(case);
        let names = |&(entry, _): &(Entry, usize)| match entry {
            Entry::Cblas => ["CBLAS", "CBLAS among other groups"],
            Entry::Fortran { is_upper_case: true } => ["Fortran", "Fortran among other groups"],
            Entry::Fortran { .. } => {
                ["Fortran with lower-case flags", "Fortran with lower-case flags among other groups"]
            }
        };
        for &grouping in &GROUPINGS[..if self.batcher.is_some() { GROUPINGS.len() } else { 1 }] {
            variant
                .entries
                .extend(self.entries.iter().map(|entry| names(entry)[usize::from(grouping != Grouping::One)]));
        }
        if self.three_m {
            variant.contract.algorithm = Algorithm::ThreeM;
        }
        variant
    }

    pub fn call(&mut self, call: &Call) {
        let entry = self.entries[call.entry % self.entries.len()];
        if let Some(batcher) = &mut self.batcher {
            batcher.call(entry, GROUPINGS[call.entry / self.entries.len()], call);
        } else if self.shape.batching == Batching::Threads {
            call.concurrently(self.shape.batch, |slice| {
                self.enter(entry, [0, 1, 2].map(|which| call.slice_pointer(which, slice) as Pointer));
            });
        } else {
            self.enter(entry, [0, 1, 2].map(|which| call.pointer(which) as Pointer));
        }
    }

    fn scalar_pointers(&self) -> [Pointer; 2] {
        self.scalars.each_ref().map(|pool| pool.bytes().as_ptr().cast())
    }

    fn enter(&self, (entry, address): (Entry, usize), operands: [Pointer; 3]) {
        let real = |scalar: Scalar| scalar.re;
        let scalars = [self.shape.alpha, self.shape.beta].map(real);
        match (entry, self.scalar_type) {
            (Entry::Fortran { .. }, _) => self.fortran(address, entry.transposes(), operands),
            (_, F32) => self.cblas(address, scalars.map(|scalar| scalar as f32), operands),
            (_, F64) => self.cblas(address, scalars, operands),
            (_, F16 | Bf16) => {
                self.cblas(address, scalars.map(|scalar| self.scalar_type.format().encode(scalar) as u16), operands)
            }
            _ => self.cblas(address, self.scalar_pointers(), operands),
        }
    }

    /// `S` is how the routine takes a scalar.
    fn cblas<S: Copy>(&self, address: usize, [alpha, beta]: [S; 2], [a, b, c]: [Pointer; 3]) {
        type Plain<S> =
            unsafe extern "C" fn(Int, Int, Int, Int, Int, Int, S, Pointer, Int, Pointer, Int, S, Pointer, Int);
        type Strided<S> = unsafe extern "C" fn(
            Int,
            Int,
            Int,
            Int,
            Int,
            Int,
            S,
            Pointer,
            Int,
            Int,
            Pointer,
            Int,
            Int,
            S,
            Pointer,
            Int,
            Int,
            Int,
        );
        let shape = &self.shape;
        let layout = if shape.row_major { 101 } else { 102 };
        let [ta, tb] = shape.transposes.map(|transpose| 111 + transpose as Int);
        let ([m, n, k, batch], [lda, ldb, ldc], [sa, sb, sc]) = integers(shape);
        // SAFETY: the symbol has the signature of its name, and the operands are as the case has
        // them. What a faulty library does with them stays within this worker.
        unsafe {
            match shape.batching {
                Batching::None | Batching::Threads => {
                    transmute::<usize, Plain<S>>(address)(layout, ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
                }
                Batching::Strided => transmute::<usize, Strided<S>>(address)(
                    layout, ta, tb, m, n, k, alpha, a, lda, sa, b, ldb, sb, beta, c, ldc, sc, batch,
                ),
                Batching::Pointers => unreachable!("the batcher makes these calls"),
            }
        }
    }

    /// The two last arguments are the hidden lengths of the flags.
    fn fortran(&self, address: usize, letters: &[u8; 3], [a, b, c]: [Pointer; 3]) {
        type Plain = unsafe extern "C" fn(
            &u8,
            &u8,
            &Int,
            &Int,
            &Int,
            Pointer,
            Pointer,
            &Int,
            Pointer,
            &Int,
            Pointer,
            Pointer,
            &Int,
            usize,
            usize,
        );
        type Strided = unsafe extern "C" fn(
            &u8,
            &u8,
            &Int,
            &Int,
            &Int,
            Pointer,
            Pointer,
            &Int,
            &Int,
            Pointer,
            &Int,
            &Int,
            Pointer,
            Pointer,
            &Int,
            &Int,
            &Int,
            usize,
            usize,
        );
        let (shape, swapped) = self.shape.column_major();
        let (a, b) = if swapped { (b, a) } else { (a, b) };
        let [ta, tb] = shape.transposes.map(|transpose| letters[transpose as usize]);
        let ([m, n, k, batch], [lda, ldb, ldc], [sa, sb, sc]) = integers(&shape);
        let [alpha, beta] = self.scalar_pointers();
        // SAFETY: as for the CBLAS entry points.
        unsafe {
            match shape.batching {
                Batching::None | Batching::Threads => transmute::<usize, Plain>(address)(
                    &ta, &tb, &m, &n, &k, alpha, a, &lda, b, &ldb, beta, c, &ldc, 1, 1,
                ),
                Batching::Strided => transmute::<usize, Strided>(address)(
                    &ta, &tb, &m, &n, &k, alpha, a, &lda, &sa, b, &ldb, &sb, beta, c, &ldc, &sc, &batch, 1, 1,
                ),
                Batching::Pointers => unreachable!("the batcher makes these calls"),
            }
        }
    }
}

fn integers(shape: &GemmShape) -> ([Int; 4], [Int; 3], [Int; 3]) {
    let int = |value: usize| value as Int;
    ([shape.m, shape.n, shape.k, shape.batch].map(int), shape.leading.map(int), shape.strides.map(int))
}
