//! Tensor ops. Each is a [`Definition`] in `ops/`, and `engine/` makes an [`Op`] of it.

mod engine;
mod ops;

use kernelproof_numerics::{Arithmetic, DType};

pub use engine::{Target, require};
pub use ops::ops;

use crate::buffer::Buffer;
use crate::case::{Case, CaseError};
use crate::contract::Contract;
use crate::op::{Op, Slot, Tier};
use crate::operand::Operand;
use crate::param::Param;
use crate::recipe::Fills;
use engine::{Definition, Problem, params};

pub struct TensorOp {
    name: String,
    summary: String,
    params: Vec<Param>,
    definition: &'static dyn Definition,
}

impl TensorOp {
    fn new(name: impl Into<String>, summary: impl Into<String>, definition: impl Definition + 'static) -> Self {
        let params = definition.params().into_iter().chain(params::LAYOUTS).collect();
        Self { name: name.into(), summary: summary.into(), params, definition: Box::leak(Box::new(definition)) }
    }

    fn problem(&self, case: &Case) -> Problem {
        Problem::new(self.definition, case)
    }
}

impl Op for TensorOp {
    fn name(&self) -> &str {
        &self.name
    }

    fn summary(&self) -> &str {
        &self.summary
    }

    fn params(&self) -> &[Param] {
        &self.params
    }

    fn dtypes(&self) -> &[DType] {
        self.definition.dtypes()
    }

    fn validate(&self, case: &Case) -> Result<(), CaseError> {
        params::validate(case)?;
        engine::validate_sizes(&self.definition.tensors(case)?)
    }

    fn operands(&self, case: &Case) -> Vec<Operand> {
        self.problem(case).operands()
    }

    fn slots(&self, plain: &Case) -> Vec<Slot> {
        self.definition.tensors(plain).expect("the case is valid").iter().map(|tensor| tensor.slot).collect()
    }

    fn product_types(&self, case: &Case) -> Option<[DType; 3]> {
        self.definition.product_types(case)
    }

    fn contract(&self, case: &Case) -> Contract {
        self.problem(case).contract()
    }

    fn work(&self, case: &Case) -> f64 {
        self.problem(case).work()
    }

    fn recipe_bytes(&self, case: &Case) -> f64 {
        self.problem(case).recipe_bytes()
    }

    fn evaluate(&self, case: &Case, arithmetic: &dyn Arithmetic, buffers: &mut [Buffer]) {
        self.problem(case).evaluate_in_place(arithmetic, buffers);
    }

    fn fills(&self, case: &Case, operands: &[Operand], contract: &Contract) -> Box<dyn Fills> {
        Box::new(engine::TensorFills { problem: self.problem(case), operands: operands.into(), contract: *contract })
    }

    fn sweep(&self, tier: Tier, dtype: DType) -> Vec<Case> {
        engine::sweep(&self.name, self.definition, tier, dtype)
    }
}
