//! Narrowing a run from the command line.

mod categories;
mod gtest;
mod keyword;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use kernelproof_input::{Place, Problems};
use kernelproof_numerics::DType;
use kernelproof_ops::{Case, Op, Tier, find_op, unknown};

use crate::test::{Source, Test};
use crate::type_sets::TypeSets;
use crate::yaml::Node;
use categories::Chosen;
pub use categories::is_category_file;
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
    /// A set of rocBLAS's `rtest.py`.
    pub set: Option<String>,
    /// Where rocBLAS's suites find their includes.
    pub include: Vec<PathBuf>,
    /// Arguments of `rocblas-bench` that name one more case.
    pub bench_flags: Vec<String>,
}

/// Checked selectors. An empty list does not narrow.
pub struct Selection {
    ops: Vec<&'static dyn Op>,
    dtypes: Vec<DType>,
    /// With the tiers before each.
    categories: Vec<String>,
    /// rocBLAS's categories do not nest.
    named_categories: Vec<String>,
    keyword: Option<Expression>,
    gtest_filter: Option<GtestFilter>,
    /// From a file of categories, which then says what `--category` means.
    chosen: Option<Chosen>,
    /// These two are for rocBLAS's names, in which the letter case counts.
    plain_gtest_filter: Option<GtestFilter>,
    plain_chosen: Option<Chosen>,
}

impl Selection {
    pub fn new(selectors: &Selectors, category_file: Option<&Node>, problems: &mut Problems) -> Self {
        let mut named_categories = each("--category", &selectors.categories, problems, |name| Ok(name.to_lowercase()));
        let [chosen, plain_chosen] = [true, false]
            .map(|folds| category_file.and_then(|root| problems.check(Chosen::read(root, &named_categories, folds))));
        if category_file.is_some() {
            named_categories.clear();
        }
        let sweep = chosen.as_ref().map(|chosen| chosen.sweep.name());
        let categories =
            named_categories.iter().map(String::as_str).chain(sweep).flat_map(with_earlier_tiers).collect();
        let ops = each("--op", &selectors.ops, problems, |name| find_op(name).map_err(|error| error.message));
        let dtypes =
            each("--dtype", &selectors.dtypes, problems, |name| TypeSets::default().resolve(name, &DType::ALL));
        let keyword = selectors.keyword.as_deref().filter(|text| !text.trim().is_empty()).and_then(|text| {
            let refuse = |message| Place::CommandLine.problem(format!("-k `{text}`: {message}"));
            problems.check(Expression::parse(text).map_err(refuse))
        });
        let gtest_filter = selectors.gtest_filter.as_deref().map(GtestFilter::parse);
        let plain_gtest_filter = selectors.gtest_filter.as_deref().map(GtestFilter::parse_plain);
        Self {
            ops,
            dtypes: dtypes.concat(),
            categories,
            named_categories,
            keyword,
            gtest_filter,
            chosen,
            plain_gtest_filter,
            plain_chosen,
        }
    }

    pub fn time_limit(&self) -> Option<Duration> {
        self.chosen.as_ref()?.time_limit
    }

    /// Reports each named category that is no tier, and that neither `tests` nor `others` have.
    pub fn check_categories(&self, tests: &[Test], others: &BTreeSet<String>, problems: &mut Problems) {
        let in_use = tests.iter().flat_map(|test| test.settings.categories.iter()).chain(others).map(String::as_str);
        let known: BTreeSet<&str> = in_use.chain(Tier::ALL.map(Tier::name)).collect();
        let check = |name: &str| known.contains(name).then_some(()).ok_or_else(|| unknown("category", name, &known));
        each("--category", &self.named_categories, problems, check);
    }

    /// Whether it takes a name to tell if a case is selected.
    pub fn reads_names(&self) -> bool {
        self.keyword.is_some() || self.gtest_filter.is_some() || self.chosen.is_some()
    }

    /// Whether a rocBLAS record must be mapped to tell.
    pub fn reads_cases(&self) -> bool {
        self.keyword.is_some() || !self.ops.is_empty() || !self.dtypes.is_empty()
    }

    pub fn admits_record(&self, category: &str, name: &str) -> bool {
        let named = &self.named_categories;
        (named.is_empty() || named.iter().any(|named| named.eq_ignore_ascii_case(category)))
            && self.plain_gtest_filter.as_ref().is_none_or(|filter| filter.admits(&[name]))
            && self.plain_chosen.as_ref().is_none_or(|chosen| chosen.admits(&[name], &[category]))
    }

    /// For a rocBLAS record, and the case that it maps to if there is one.
    pub fn admits_mapped(&self, name: &str, case: Option<&Case>) -> bool {
        let is_unnarrowed = self.ops.is_empty() && self.dtypes.is_empty();
        case.map_or(is_unnarrowed, |case| self.admits_op(case.op()) && self.admits_dtype(case.dtype()))
            && self.keyword.as_ref().is_none_or(|keyword| {
                let labels = [name.to_lowercase(), case.map(Case::to_string).unwrap_or_default()];
                keyword.holds(|word| labels.iter().any(|label| label.contains(word)))
            })
    }

    /// Whether any of the test's cases can be selected. This spares making them.
    pub fn admits_test(&self, test: &Test) -> bool {
        let in_category = self.categories.iter().any(|category| test.settings.is_in(category));
        let by_source = match test.source {
            Source::Suite { .. } => in_category || self.named_categories.is_empty(),
            Source::CommandLine(_) => true,
            Source::BuiltIn { dtype, tier, .. } => self.admits_dtype(dtype) && (in_category || tier == Tier::Quick),
        };
        by_source && self.admits_op(test.op())
    }

    fn admits_op(&self, op: &dyn Op) -> bool {
        self.ops.is_empty() || self.ops.iter().any(|selected| selected.name() == op.name())
    }

    pub fn admits_case(&self, test: &Test, case: &Case) -> bool {
        self.admits_dtype(case.dtype()) && self.admits_names(test, case)
    }

    fn admits_dtype(&self, dtype: DType) -> bool {
        self.dtypes.is_empty() || self.dtypes.contains(&dtype)
    }

    fn admits_names(&self, test: &Test, case: &Case) -> bool {
        if !self.reads_names() {
            return true;
        }
        let text = case.to_string().to_lowercase();
        let labels = || test.settings.categories.iter().chain(&test.name).chain([&text]);
        self.keyword.as_ref().is_none_or(|keyword| keyword.holds(|word| labels().any(|label| label.contains(word))))
            && self.gtest_filter.as_ref().is_none_or(|filter| filter.admits(&gtest_names(test, &text)))
            && self
                .chosen
                .as_ref()
                .is_none_or(|chosen| chosen.admits(&gtest_names(test, &text), &test.settings.categories))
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
fn with_earlier_tiers(name: &str) -> Vec<String> {
    let tiers = Tier::ALL.map(Tier::name);
    let earlier = tiers.iter().position(|&tier| tier == name).unwrap_or(0);
    tiers[..earlier].iter().chain([&name]).map(|&tier| tier.to_owned()).collect()
}
