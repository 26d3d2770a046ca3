//! What an op must provide.

use kernelproof_numerics::{Arithmetic, DType};

use crate::buffer::Buffer;
use crate::case::{Case, CaseError};
use crate::contract::Contract;
use crate::operand::{Operand, Role};
use crate::param::{Param, Value};
use crate::recipe::Fills;

/// The categories of the built-in sweeps. Selecting one also runs those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    Quick,
    Standard,
    Nightly,
}

impl Tier {
    pub const ALL: [Self; 3] = [Self::Quick, Self::Standard, Self::Nightly];

    pub fn name(self) -> &'static str {
        ["quick", "standard", "nightly"][self as usize]
    }
}

/// An operand that some case of an op has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub name: &'static str,
    pub role: Role,
    /// The parameter whose value `false` or `none` leaves it out, if any does.
    pub switch: Option<&'static str>,
}

/// An operation that kernels implement. It knows nothing of backends.
pub trait Op: Send + Sync {
    fn name(&self) -> &str;

    /// The meaning, in one line.
    fn summary(&self) -> &str;

    /// Parameters in the order of a case's text. A default may depend on those before it.
    fn params(&self) -> &[Param];

    fn dtypes(&self) -> &[DType];

    /// Rejects values that are valid alone and not together.
    fn validate(&self, _case: &Case) -> Result<(), CaseError> {
        Ok(())
    }

    /// The operands, in the order in which kernels take them.
    fn operands(&self, case: &Case) -> Vec<Operand>;

    /// Every operand that a case can have, in order. `plain` is the case with every default.
    fn slots(&self, plain: &Case) -> Vec<Slot> {
        self.operands(plain)
            .iter()
            .map(|operand| Slot { name: operand.name, role: operand.role, switch: None })
            .collect()
    }

    /// The types of both factors and of the sums, if the formula has matrix products.
    fn product_types(&self, case: &Case) -> Option<[DType; 3]> {
        match (case.get("btype"), case.get("compute")) {
            (Some(&Value::Type(other)), Some(&Value::Type(compute))) => Some([case.dtype(), other, compute]),
            _ => None,
        }
    }

    /// What the case's types promise, before a backend or a suite changes it.
    fn contract(&self, case: &Case) -> Contract;

    /// Real multiply-adds, or their like, in one call.
    fn work(&self, case: &Case) -> f64;

    /// Host memory that a case needs besides its operands, mostly for its recipes, in bytes.
    fn recipe_bytes(&self, _case: &Case) -> f64 {
        0.0
    }

    /// The formula: reads the inputs among `buffers` and writes the outputs.
    fn evaluate(&self, case: &Case, arithmetic: &dyn Arithmetic, buffers: &mut [Buffer]);

    /// The test data of a case, whose operands are given, for a kernel that keeps `contract`.
    fn fills(&self, case: &Case, operands: &[Operand], contract: &Contract) -> Box<dyn Fills>;

    /// The cases that `tier` adds to the tiers before it.
    fn sweep(&self, tier: Tier, dtype: DType) -> Vec<Case>;
}
