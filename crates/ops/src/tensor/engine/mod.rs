//! What every tensor op shares: pooling, evaluation, recipes and sweeps.

mod audits;
mod data;
mod expect;
mod form;
pub mod params;
mod pooling;
mod problem;
mod recipes;
mod sweep;

use kernelproof_numerics::{Array, DType};

pub use data::Data;
pub use expect::Target;
pub use form::{Dim, Tensor, fixed, sizes_of, validate_sizes, whole, with_rows};
pub use problem::{Inputs, Problem};
pub use recipes::TensorFills;
pub use sweep::{Draw, sweep};

use crate::case::{Case, CaseError};
use crate::contract::Contract;
use crate::param::Param;
use crate::recipe::{Aim, Fill};

pub const FLOATS: &[DType] = &[DType::F32, DType::F64, DType::F16, DType::Bf16];

/// N(0,1) in every input that an op does not draw itself. Only this fill has its typical error judged.
pub const NORMAL: Fill = Fill::new("normal", Aim::Structure);
/// Small integers.
pub const SMALL: Fill = Fill::new("small", Aim::Structure);
/// NaN and infinities, for kernels that promise to handle them.
pub const SPECIAL: Fill = Fill::new("special", Aim::Structure);
/// One NaN among numbers that are compared.
pub const UNORDERED: Fill = Fill::new("unordered", Aim::Structure);
/// Every value of the first input's type.
pub const EXHAUSTIVE: Fill = Fill::new("exhaustive", Aim::Structure);

pub type Valid<T> = Result<T, CaseError>;

/// A formula's results by name. Those that a case does not have are ignored.
pub type Outputs = Vec<(&'static str, Array)>;

pub fn require(holds: bool, param: &str, message: impl FnOnce() -> String) -> Valid<()> {
    if holds { Ok(()) } else { Err(CaseError::in_param(param, message())) }
}

/// The type in which kernels for `dtype` compute, and keep statistics.
pub fn compute_type(dtype: DType) -> DType {
    if dtype == DType::F64 { dtype } else { DType::F32 }
}

/// What is particular to one op.
pub trait Definition: Send + Sync {
    /// All but the layouts, which every op has.
    fn params(&self) -> Vec<Param>;

    fn dtypes(&self) -> &[DType] {
        FLOATS
    }

    /// Every operand that the op can have, inputs first; or why the case is not valid.
    fn tensors(&self, case: &Case) -> Valid<Vec<Tensor>>;

    /// It gets arrays in the tensors' forms, and must take the sizes of repeating axes from them.
    fn formula(&self, inputs: &Inputs) -> Outputs;

    /// Most revealing first.
    fn fills(&self, case: &Case, contract: &Contract) -> Vec<Fill>;

    /// Draws the inputs that are not to be N(0,1).
    fn draw(&self, data: &mut Data);

    /// Draws one case of a sweep. If that is not valid, it is asked again.
    fn draw_case(&self, draw: &mut Draw);

    /// How many cases `quick` has in f32.
    fn rounds(&self) -> usize {
        80
    }

    /// Terms in the sum behind each element of the first output, where that is a product or a window.
    fn terms(&self, _case: &Case) -> f64 {
        1.0
    }

    /// How many copies of an input's elements the formula holds at once, as unfolding windows makes them.
    fn unfolding(&self, _case: &Case) -> f64 {
        1.0
    }

    /// The fewest distinct rows of a large case.
    fn least_rows(&self) -> usize {
        251
    }

    /// Changes to what the types promise.
    fn amend(&self, _case: &Case, _contract: &mut Contract) {}

    fn product_types(&self, _case: &Case) -> Option<[DType; 3]> {
        None
    }

    /// Whether the op is one sum of products, so that a narrow intermediate means narrow partial sums.
    fn is_one_product(&self) -> bool {
        false
    }

    /// Whether outputs are copies of inputs, and so compared bit for bit.
    fn is_bitwise(&self, _case: &Case) -> bool {
        false
    }

    /// The axis along which the last output holds positions in the first input, if ties may go either way.
    /// The formula then leaves tied positions unchecked, and gives the values there as `best`.
    fn picks_along(&self, _case: &Case) -> Option<usize> {
        None
    }
}
