//! `faer`: the matrix product of the faer crate, built in.
//!
//! faer either replaces its result or adds to it, and always reads its factors. So this adapter
//! applies any other beta itself, and makes no call when alpha is zero.
#![allow(unsafe_code)]

use faer::linalg::matmul::matmul_with_conj;
use faer::traits::ComplexField;
use faer::{Accum, Conj, MatMut, MatRef, Par, c32, c64};
use kernelproof_numerics::DType;
use kernelproof_ops::{Batching, Case, GemmShape, Scalar, Transpose};

use crate::backend::{Backend, Call, Variant};
use crate::catalog::{Family, no_target};
use crate::fault::Fault;

pub const FAMILY: Family = Family {
    name: "faer",
    usage: "faer",
    options: &[],
    environment: &[],
    target: no_target,
    open: |_| Ok(Box::new(Faer { prepared: None })),
    discover: || vec!["faer".into()],
};

type Multiply = fn(&Call, &GemmShape, usize);

struct Faer {
    prepared: Option<(GemmShape, Multiply)>,
}

impl Backend for Faer {
    fn describe(&self) -> String {
        "faer 0.24, built in, on one thread".into()
    }

    fn prepare(&mut self, case: &Case) -> Result<Vec<Variant>, Fault> {
        let shape = GemmShape::of(case).ok_or_else(|| Fault::lacks_op("faer", case))?;
        let multiply: Multiply = match (case.dtype(), shape.compute) {
            (DType::F32, DType::F32) => |call, shape, slice| multiply(call, shape, slice, |z| z.re as f32),
            (DType::F64, _) => |call, shape, slice| multiply(call, shape, slice, |z| z.re),
            (DType::C64, DType::C64) => {
                |call, shape, slice| multiply(call, shape, slice, |z| c32::new(z.re as f32, z.im as f32))
            }
            (DType::C128, _) => |call, shape, slice| multiply(call, shape, slice, |z| c64::new(z.re, z.im)),
            _ => {
                return Err(Fault::unsupported(
                    "faer multiplies only f32, f64, c64 and c128, each in its own precision",
                ));
            }
        };
        self.prepared = Some((shape, multiply));
        Ok(vec![Variant::of(case)])
    }

    fn call(&mut self, call: &mut Call) -> Result<(), Fault> {
        let (shape, multiply) = self.prepared.expect("a case was prepared");
        if shape.batching == Batching::Threads {
            call.concurrently(shape.batch, |slice| multiply(call, &shape, slice));
        } else {
            (0..shape.batch).for_each(|slice| multiply(call, &shape, slice));
        }
        Ok(())
    }
}

fn multiply<T: ComplexField + Copy>(call: &Call, shape: &GemmShape, slice: usize, convert: fn(Scalar) -> T) {
    let parts = |which: usize| {
        let operand = &call.operands[which];
        let (&[.., rows, cols], &[.., row_stride, col_stride]) = (&operand.shape[..], &operand.strides[..]) else {
            unreachable!("gemm's operands are matrices")
        };
        (call.slice_pointer(which, slice).cast::<T>(), rows, cols, row_stride as isize, col_stride as isize)
    };
    let [(a, conj_a), (b, conj_b)] = [0, 1].map(|which| {
        let (start, rows, cols, row_stride, col_stride) = parts(which);
        // SAFETY: the operand is mapped with this shape and type, and nothing writes to it.
        let stored = unsafe { MatRef::from_raw_parts(start, rows, cols, row_stride, col_stride) };
        match shape.transposes[which] {
            Transpose::No => (stored, Conj::No),
            Transpose::Yes => (stored.transpose(), Conj::No),
            Transpose::Conjugate => (stored.transpose(), Conj::Yes),
        }
    });
    let (start, rows, cols, row_stride, col_stride) = parts(2);
    // SAFETY: likewise, and no other slice of the batch shares an element with this one.
    let mut c = unsafe { MatMut::from_raw_parts_mut(start, rows, cols, row_stride, col_stride) };
    let (multiplies, replaces) = (shape.alpha != Scalar::ZERO, shape.beta == Scalar::ZERO);
    if shape.beta != Scalar::ONE && !(replaces && multiplies) {
        let beta = convert(shape.beta);
        faer::zip!(&mut c).for_each(|faer::unzip!(c)| *c = if replaces { beta } else { beta * *c });
    }
    if multiplies {
        let accumulate = if replaces { Accum::Replace } else { Accum::Add };
        matmul_with_conj(c, accumulate, a, conj_a, b, conj_b, convert(shape.alpha), Par::Seq);
    }
}
