//! A fill's recipe: the data of one call, and what must come back.

use std::sync::Arc;

use kernelproof_numerics::{Float, Stream};

use crate::param::Scalar;
use crate::pattern::{Pattern, Pool};

/// What a fill is there to find.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aim {
    /// Faults in indexing, control flow and special values.
    Structure,
    /// Arithmetic narrower than the contract.
    Precision,
    /// Lost range, which is a structural fault unless a narrow type explains it.
    Range,
    /// Leaving NaN in a kernel's scratch space for the next call. Not a checked call.
    Soiling,
    /// This, on which the specification is silent and real libraries disagree. Failing it is `differs`.
    Contested(&'static str),
    /// What right kernels may lack by design. It is a structural fault only if this control passes.
    Inconsistency { control: &'static Fill },
}

/// A family of test data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fill {
    pub name: &'static str,
    pub aim: Aim,
}

impl Fill {
    /// Realistic data with no repeats and no expected result, for comparing two backends.
    pub const RANDOM: Self = Self::new("random", Aim::Precision);

    pub const fn new(name: &'static str, aim: Aim) -> Self {
        Self { name, aim }
    }
}

/// The test data of one case.
pub trait Fills {
    /// The fills that apply, most revealing first. The first one finds structural faults.
    fn list(&self) -> Vec<Fill>;

    /// Data and expected results for a listed fill, or for [`Fill::RANDOM`].
    fn recipe(&self, fill: Fill, random: Stream) -> Recipe;

    /// The sum that each result is, if the op is a product with a real scale.
    fn dot_product(&self) -> Option<DotProduct> {
        None
    }

    /// A recipe in which every result is the sum of these terms: a position and two factors each.
    /// Its samples are a few of the results, and nothing is expected of them.
    fn sum_of(&self, _terms: &[(usize, [f64; 2])]) -> Option<Recipe> {
        None
    }

    /// A mistake that would give exactly these wrong elements, if the evidence singles one out.
    fn explain(&self, _evidence: &[WrongElement]) -> Option<String> {
        None
    }
}

/// What experiments on a kernel's arithmetic have to work with.
#[derive(Clone, Copy, Debug)]
pub struct DotProduct {
    pub terms: usize,
    pub inputs: [Float; 2],
    pub output: Float,
    pub scale: f64,
}

/// The values that an output may hold.
///
/// Each lane must lie between its two ends, going up. The order is a circle: -∞, the numbers
/// (with -0 equal to 0), +∞, NaN, and -∞ again. So `NaN..=-∞` admits just those two.
#[derive(Clone, Debug)]
pub struct Expected {
    pub low: Pattern,
    /// The upper ends, placed as in `low`. `None` when the answer is exact.
    pub high: Option<Pool>,
}

/// One lane of an output, whose error counts towards a root mean square.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub operand: usize,
    /// In lanes from the operand's first element.
    pub offset: usize,
    pub value: f64,
    pub residual: f64,
    /// The mean square error of a right kernel, at most.
    pub variance: f64,
}

impl Sample {
    /// A sample that is only read, and not judged.
    pub fn unjudged(operand: usize, offset: usize) -> Self {
        Self { operand, offset, value: 0.0, residual: 0.0, variance: f64::INFINITY }
    }
}

/// A judgement of a recipe's samples that ranges cannot express.
pub trait Audit: std::fmt::Debug + Send + Sync {
    /// Gives what is wrong with them, or else their worst error in ULPs if that is what was asked.
    fn audit(&self, samples: &[f64]) -> Result<Option<f64>, String>;
}

#[derive(Clone, Debug)]
pub struct Recipe {
    /// Every operand's contents before the call. Inputs must still hold them after it.
    pub before: Vec<Pattern>,
    /// One entry for each operand; `None` for inputs, and for outputs that are not judged.
    pub after: Vec<Option<Expected>>,
    /// Outputs whose errors are judged together, in the order of their operands; or none.
    pub samples: Vec<Sample>,
    /// No lack of precision explains an error of this size, so it is `wrong`.
    pub gross_error: f64,
    /// Whether an all-zero output would be rejected, unless it is the exact answer.
    pub conclusive: bool,
    /// Whether outputs must have the very bits of `low`, so that -0 is not 0.
    pub bitwise: bool,
    pub audit: Option<Arc<dyn Audit>>,
}

impl Recipe {
    /// A recipe whose every failure is `wrong`.
    pub fn new(before: Vec<Pattern>, after: Vec<Option<Expected>>) -> Self {
        Self { before, after, samples: Vec::new(), gross_error: 0.0, conclusive: true, bitwise: false, audit: None }
    }

    /// Fewer samples than this say too little about the typical error.
    pub const MIN_SAMPLES: usize = 256;
    /// Right kernels were measured at up to 1.06 deviations, in root mean square.
    pub const MAX_RMS: f64 = 2.0;
}

/// An output element that was not as a recipe expected.
#[derive(Clone, Debug)]
pub struct WrongElement<'a> {
    pub recipe: &'a Recipe,
    pub operand: usize,
    pub index: Vec<usize>,
    pub actual: Scalar,
}
