//! Calling `?gemm_batch`, which takes an array of each argument, with an entry for each group.
//!
//! A case's products all have the same arguments. So they are passed among decoy groups that
//! differ in every one, and an argument taken from the wrong group spoils the case's result.
#![allow(unsafe_code)]

use std::mem::transmute;

use kernelproof_numerics::DType;
use kernelproof_ops::{GemmShape, Outcome, Pool, Scalar, Transpose};

use super::gemm::{Int, Pointer};
use super::{Entry, xerbla};
use crate::backend::Call;
use crate::fault::Fault;
use crate::platform::Arena;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    One,
    /// The first and the last group are decoys.
    DecoysOutside,
    /// The first and the last group are the case's.
    DecoyInside,
}

/// The width of a library's integers, which only arrays of several need.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Width {
    Narrow,
    Wide,
}

/// Room for one scratch matrix, with plenty after it for a kernel that reads too far.
const SLOT: usize = 1024;
/// Three decoys of up to three products, and an unused slot at each end.
const SLOTS: usize = 3 * 3 * 3 + 2;

pub struct Batcher {
    shape: GemmShape,
    scalar_type: DType,
    /// What the library's name or the user says of its integers.
    presumed: Width,
    /// Zeros. Guard pages keep a library that runs a decoy with the case's sizes off our heap.
    scratch: Arena,
    /// Filled in by the first call that needs it. `Some(None)` if the library would not tell.
    width: Option<Option<Width>>,
}

/// The first of two choices that is not `taken`.
fn other<T: PartialEq>(taken: T, [first, second]: [T; 2]) -> T {
    if first == taken { second } else { first }
}

impl Batcher {
    pub fn new(shape: GemmShape, scalar_type: DType, wide_integers: bool) -> Result<Self, Fault> {
        let scratch = Arena::new(SLOTS * SLOT, false)
            .map_err(|error| Fault::new(Outcome::Skipped, "too large for the address space", error.to_string()))?;
        let presumed = if wide_integers { Width::Wide } else { Width::Narrow };
        Ok(Self { shape, scalar_type, presumed, scratch, width: None })
    }

    pub fn call(&mut self, routine: (Entry, usize), grouping: Grouping, call: &Call) {
        let own = [0, 1, 2].map(|which| call.pointer_array(which));
        let width = match (grouping, self.width) {
            (Grouping::One, _) => None,
            (_, Some(known)) => known,
            (_, None) => {
                self.width = Some(self.find_width(routine));
                // A complaint about that call is no fault of the case's.
                xerbla::take();
                self.width.flatten()
            }
        };
        // Unequal parts, so that their sizes cannot stand in for each other. `None` is a decoy.
        let (batch, head) = (self.shape.batch, self.shape.batch.div_ceil(3));
        let parts = match (grouping, width) {
            (Grouping::One, _) | (_, None) => vec![Some(0..batch)],
            (Grouping::DecoysOutside, _) => vec![None, Some(0..head), None, Some(head..batch), None],
            (Grouping::DecoyInside, _) => vec![Some(0..head), None, Some(head..batch)],
        };
        let decoy = self.decoy(head);
        let mut slots = self.scratch.bytes().chunks_mut(SLOT).skip(1).map(<[u8]>::as_mut_ptr);
        let (mut groups, mut pointers) = (Vec::new(), [const { Vec::new() }; 3]);
        for part in parts {
            groups.push(part.as_ref().map_or(decoy, |part| GemmShape { batch: part.len(), ..self.shape }));
            for (pointers, own) in pointers.iter_mut().zip(&own) {
                match part.clone() {
                    Some(part) => pointers.extend(&own[part]),
                    None => pointers.extend(slots.by_ref().take(decoy.batch)),
                }
            }
        }
        self.enter(routine, &groups, width.unwrap_or(Width::Wide), pointers);
    }

    fn decoy(&self, own_size: usize) -> GemmShape {
        let own = self.shape;
        let [m, n, k] = [own.m, own.n, own.k].map(|size| other(size, [2, 3]));
        // Too small a count leaves results out, whereas too large a one only runs into the next decoy.
        let batch = other(own_size, [1, 3]);
        let [alpha, beta] = [own.alpha, own.beta].map(|scalar| other(scalar, [-2.0, 4.0].map(Scalar::from)));
        let transposes = own.transposes.map(|transpose| other(transpose, [Transpose::No, Transpose::Yes]));
        GemmShape { m, n, k, batch, alpha, beta, transposes, leading: own.leading.map(|ld| other(ld, [4, 5])), ..own }
    }

    /// Makes a call that is valid at either width, and sees which of its results are written.
    ///
    /// With 64 bits, the groups have 0, 1 and 1 products of size 1. With 32 bits, 2³²+1 reads as two
    /// ones and those counts as 0, 0 and 1. No group has both m and n zero, which crashes MKL.
    fn find_width(&mut self, routine: (Entry, usize)) -> Option<Width> {
        let (alpha, beta, transposes) = (Scalar::ONE, Scalar::ZERO, [Transpose::No; 2]);
        let leading @ [both_halves, ..] = [(1 << 32) + 1; 3];
        let group = GemmShape { m: 1, n: 1, k: 1, batch: 1, alpha, beta, transposes, leading, ..self.shape };
        match self.written_by(routine, &[GemmShape { m: both_halves, n: 0, batch: 0, ..group }, group, group]) {
            [true, true, false] => Some(Width::Wide),
            [true, false, false] => Some(Width::Narrow),
            // Wide integers need not mean that it takes large ones.
            [false, false, false] if !self.written_by(routine, &[group])[0] => None,
            // The library mixes up its groups, which the case's calls will show.
            _ => Some(self.presumed),
        }
    }

    /// Runs groups of at most three 1×1 products in all, and says which results they wrote.
    fn written_by(&mut self, routine: (Entry, usize), groups: &[GemmShape]) -> [bool; 3] {
        const UNWRITTEN: u8 = 0x3c;
        let start = |which: usize, product: usize| (1 + 3 * which + product) * SLOT;
        let (bytes, results) = (self.scratch.bytes(), start(2, 0)..start(3, 0));
        bytes[results.clone()].fill(UNWRITTEN);
        let base = bytes.as_mut_ptr();
        let pointers = [0, 1, 2].map(|which| (0..3).map(|product| base.wrapping_add(start(which, product))).collect());
        self.enter(routine, groups, Width::Wide, pointers);
        let bytes = self.scratch.bytes();
        let written = [0, 1, 2].map(|product| bytes[start(2, product)] != UNWRITTEN);
        bytes[results].fill(0);
        written
    }

    fn enter(
        &self,
        (entry, address): (Entry, usize),
        groups: &[GemmShape],
        width: Width,
        mut pointers: [Vec<*mut u8>; 3],
    ) {
        #[rustfmt::skip]
        type Cblas = unsafe extern "C" fn(
            Int, *const i32, *const i32, Pointer, Pointer, Pointer,
            Pointer, Pointer, Pointer, Pointer, Pointer, Pointer, Pointer, Pointer, Int, Pointer,
        );
        /// The two last arguments are the hidden lengths of the flags.
        #[rustfmt::skip]
        type Fortran = unsafe extern "C" fn(
            *const u8, *const u8, Pointer, Pointer, Pointer,
            Pointer, Pointer, Pointer, Pointer, Pointer, Pointer, Pointer, Pointer, &Int, Pointer, usize, usize,
        );
        let mut groups = groups.to_vec();
        if matches!(entry, Entry::Fortran { .. }) && self.shape.row_major {
            groups.iter_mut().for_each(|group| *group = group.column_major().0);
            pointers.swap(0, 1);
        }
        let integers = [0, 1, 2, 3, 4, 5, 6].map(|which| {
            let value = |&GemmShape { m, n, k, leading: [lda, ldb, ldc], batch, .. }| {
                [m, n, k, lda, ldb, ldc, batch][which] as u64
            };
            let words = groups.chunks(if width == Width::Wide { 1 } else { 2 });
            words.map(|word| word.iter().rev().fold(0, |high, group| high << 32 | value(group))).collect::<Vec<u64>>()
        });
        let scalars = [0, 1].map(|which| {
            let values = groups.iter().map(|group| [group.alpha, group.beta][which]);
            let (re, im): (Vec<_>, Vec<_>) = values.map(|value| (value.re, value.im)).unzip();
            Pool::encode(self.scalar_type, &[re, im][..self.scalar_type.lanes()])
        });
        let flags = |which: usize| groups.iter().map(move |group| group.transposes[which] as usize);
        let [m, n, k, lda, ldb, ldc, sizes] = integers.each_ref().map(|array| array.as_ptr().cast());
        let [alpha, beta] = scalars.each_ref().map(|pool| pool.bytes().as_ptr().cast());
        let ([a, b, c], count) = (pointers.each_ref().map(|array| array.as_ptr().cast()), groups.len() as Int);
        // SAFETY: the symbol has the signature of its name, and every matrix is the case's or lies
        // in the scratch arena. What a faulty library does with them stays within this worker.
        unsafe {
            match entry {
                Entry::Cblas => {
                    // Enumerations have 32 bits whatever the integers have.
                    let [ta, tb] = [0, 1].map(|which| flags(which).map(|flag| 111 + flag as i32).collect::<Vec<_>>());
                    let (layout, ta, tb) = (if self.shape.row_major { 101 } else { 102 }, ta.as_ptr(), tb.as_ptr());
                    transmute::<usize, Cblas>(address)(
                        layout, ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, count, sizes,
                    );
                }
                Entry::Fortran { .. } => {
                    let letters = entry.transposes();
                    let [ta, tb] = [0, 1].map(|which| flags(which).map(|flag| letters[flag]).collect::<Vec<_>>());
                    let (ta, tb) = (ta.as_ptr(), tb.as_ptr());
                    transmute::<usize, Fortran>(address)(
                        ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, &count, sizes, 1, 1,
                    );
                }
            }
        }
    }
}
