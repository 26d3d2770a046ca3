//! Ops and their cases: parameters, operands, formulas, fills and sweeps. Nothing here names a
//! backend or touches a kernel's memory.

mod buffer;
mod case;
mod contract;
mod gemm;
mod matmul;
mod op;
mod operand;
mod outcome;
mod param;
mod pattern;
mod product;
mod recipe;
mod registry;
mod routines;
mod suggest;
mod tensor;

pub use buffer::{Buffer, MatrixAxes};
pub use case::{Case, CaseError, Culprit};
pub use contract::{Algorithm, Contract, ContractPatch};
pub use gemm::{Batching, Gemm, GemmShape, Transpose};
pub use op::{Op, Slot, Tier};
pub use operand::{Operand, Role};
pub use outcome::Outcome;
pub use param::{Fitting, Kind, Param, Scalar, Value};
pub use pattern::{Axis, Pattern, Pool};
pub use product::{Dimension, Product};
pub use recipe::{Aim, Audit, DotProduct, Expected, Fill, Fills, Recipe, Sample, WrongElement};
pub use registry::{all_ops, find_dtype, find_op, register_op};
pub use routines::{Argument, BlasCall};
pub use suggest::unknown;
