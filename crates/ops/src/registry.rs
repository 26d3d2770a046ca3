//! Finding ops and types by name.

use std::sync::{LazyLock, PoisonError, RwLock};

use kernelproof_numerics::DType;

use crate::case::{CaseError, Culprit};
use crate::gemm::Gemm;
use crate::matmul::Matmul;
use crate::op::Op;
use crate::suggest::unknown;
use crate::{routines, tensor};

static OPS: LazyLock<RwLock<Vec<&'static dyn Op>>> = LazyLock::new(|| {
    let products: [&dyn Op; 2] = [&Gemm, &Matmul];
    RwLock::new(
        products
            .into_iter()
            .chain(routines::ops())
            .chain(tensor::ops().leak().iter().map(|op| op as &dyn Op))
            .collect(),
    )
});

/// Makes `op` known to this process. An op that has its name already stays.
pub fn register_op(op: &'static dyn Op) {
    let mut ops = OPS.write().unwrap_or_else(PoisonError::into_inner);
    if ops.iter().all(|known| known.name() != op.name()) {
        ops.push(op);
    }
}

pub fn all_ops() -> Vec<&'static dyn Op> {
    OPS.read().unwrap_or_else(PoisonError::into_inner).clone()
}

pub fn find_op(name: &str) -> Result<&'static dyn Op, CaseError> {
    let ops = OPS.read().unwrap_or_else(PoisonError::into_inner);
    let found = ops.iter().copied().find(|op| op.name().eq_ignore_ascii_case(name));
    found.ok_or_else(|| CaseError::new(Culprit::Op, unknown("op", name, ops.iter().map(|op| op.name()))))
}

pub fn find_dtype(name: &str) -> Result<DType, CaseError> {
    DType::from_name(name)
        .ok_or_else(|| CaseError::new(Culprit::DType, unknown("type", name, DType::ALL.map(DType::name))))
}
