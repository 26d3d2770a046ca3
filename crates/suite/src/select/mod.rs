//! Narrowing a run from the command line.

mod gtest;
mod keyword;

use std::collections::BTreeSet;

use kernelproof_numerics::DType;
use kernelproof_ops::{Case, Op, Tier, find_op, unknown};

use crate::error::{Place, Problems};
use crate::test::{Source, Test};
use crate::type_sets::TypeSets;
use gtest::GtestFilter;
pub use keyword::Expression;

/// The selectors as typed. A case must satisfy all that are given.
#[derive(Clone, Debug, Default)]
pub struct Selectors {
    pub ops: Vec<String>,
    pub dtypes: Vec<String>,
    pub categories: Vec<String>,
    /// A pytest `-k` expression.
    pub keyword: Option<String>,
    pub gtest_filter: Option<String>,
}

/// Checked selectors. An empty list does not narrow.
pub struct Selection {
    ops: Vec<&'static dyn Op>,
    dtypes: Vec<DType>,
    categories: Vec<String>,
    keyword: Option<Expression>,
    gtest_filter: Option<GtestFilter>,
}

impl Selection {
    pub fn new(selectors: &Selectors, tests: &[Test], problems: &mut Problems) -> Self {
        // A suite that did not load may well have the category.
        let categories = if problems.reports() == 0 { &selectors.categories[..] } else { &[] };
        let categories = each("--category", categories, problems, |name| with_earlier_tiers(name, tests));
        let ops = each("--op", &selectors.ops, problems, |name| find_op(name).map_err(|error| error.message));
        let dtypes =
            each("--dtype", &selectors.dtypes, problems, |name| TypeSets::default().resolve(name, &DType::ALL));
        let keyword = selectors.keyword.as_deref().filter(|text| !text.trim().is_empty()).and_then(|text| {
            let refuse = |message| Place::CommandLine.problem(format!("-k `{text}`: {message}"));
            problems.check(Expression::parse(text).map_err(refuse))
        });
        let gtest_filter = selectors.gtest_filter.as_deref().map(GtestFilter::parse);
        Self { ops, dtypes: dtypes.concat(), categories: categories.concat(), keyword, gtest_filter }
    }

    /// Whether any of the test's cases can be selected. This spares making them.
    pub fn admits_test(&self, test: &Test) -> bool {
        let in_category = self.categories.iter().any(|category| test.settings.is_in(category));
        let by_source = match test.source {
            Source::Suite { .. } => in_category || self.categories.is_empty(),
            Source::CommandLine(_) => true,
            Source::BuiltIn { dtype, tier, .. } => self.admits_dtype(dtype) && (in_category || tier == Tier::Quick),
        };
        by_source && (self.ops.is_empty() || self.ops.iter().any(|op| op.name() == test.op().name()))
    }

    pub fn admits_case(&self, test: &Test, case: &Case) -> bool {
        self.admits_dtype(case.dtype()) && self.admits_names(test, case)
    }

    fn admits_dtype(&self, dtype: DType) -> bool {
        self.dtypes.is_empty() || self.dtypes.contains(&dtype)
    }

    fn admits_names(&self, test: &Test, case: &Case) -> bool {
        if self.keyword.is_none() && self.gtest_filter.is_none() {
            return true;
        }
        let text = case.to_string().to_lowercase();
        let labels = || test.settings.categories.iter().chain(&test.name).chain([&text]);
        self.keyword.as_ref().is_none_or(|keyword| keyword.holds(|word| labels().any(|label| label.contains(word))))
            && self.gtest_filter.as_ref().is_none_or(|filter| filter.admits(&gtest_names(test, &text)))
    }
}

/// `CASE`, `TEST/CASE`, and the latter after each `CATEGORY/`.
fn gtest_names(test: &Test, case: &str) -> Vec<String> {
    let named = test.name.as_ref().map(|name| format!("{name}/{case}"));
    let tail = named.as_deref().unwrap_or(case);
    let mut names: Vec<_> = test.settings.categories.iter().map(|category| format!("{category}/{tail}")).collect();
    names.extend(named.into_iter().chain([case.to_owned()]));
    names
}

/// Parses each comma-separated name given to `option`.
fn each<T>(
    option: &str,
    given: &[String],
    problems: &mut Problems,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Vec<T> {
    let refuse = |message| Place::CommandLine.problem(format!("{option}: {message}"));
    let names = given.iter().flat_map(|names| names.split(','));
    names.filter_map(|name| problems.check(parse(name.trim()).map_err(refuse))).collect()
}

/// The categories that selecting `name` runs.
fn with_earlier_tiers(name: &str, tests: &[Test]) -> Result<Vec<String>, String> {
    let (tiers, lower) = (Tier::ALL.map(Tier::name), name.to_lowercase());
    if let Some(last) = tiers.iter().position(|&tier| tier == lower) {
        return Ok(tiers[..=last].iter().map(|&tier| tier.to_owned()).collect());
    }
    let in_use = tests.iter().flat_map(|test| test.settings.categories.iter().map(String::as_str));
    let known: BTreeSet<&str> = in_use.chain(tiers).collect();
    if known.contains(lower.as_str()) { Ok(vec![lower]) } else { Err(unknown("category", name, known)) }
}
