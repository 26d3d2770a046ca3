//! `reference`: each op's own formula in double precision, rounded once.

use kernelproof_numerics::Double;
use kernelproof_ops::Case;

use crate::backend::{Backend, Call, Variant};
use crate::catalog::{Family, no_target};
use crate::fault::Fault;

pub const FAMILY: Family = Family {
    name: "reference",
    usage: "reference",
    options: &[],
    environment: &[],
    target: no_target,
    open: |_| Ok(Box::new(Reference)),
    discover: || vec!["reference".into()],
};

struct Reference;

/// Bytes for a copy of every operand in doubles, and another of each result.
pub(crate) fn formula_workspace(case: &Case) -> f64 {
    let copies = |operand: &kernelproof_ops::Operand| (1 + usize::from(operand.is_output())) * operand.dtype.lanes();
    case.operands().iter().map(|operand| 8.0 * operand.len() as f64 * copies(operand) as f64).sum()
}

impl Backend for Reference {
    fn describe(&self) -> String {
        "each op's formula in double precision, rounded once".into()
    }

    fn prepare(&mut self, case: &Case) -> Result<Vec<Variant>, Fault> {
        Ok(vec![Variant { workspace: formula_workspace(case), ..Variant::of(case) }])
    }

    fn call(&mut self, call: &mut Call) -> Result<(), Fault> {
        let case = call.case;
        case.op().evaluate(case, &Double, &mut call.buffers());
        Ok(())
    }
}
