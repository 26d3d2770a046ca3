//! The selected cases of one run, with what the suites say about each.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use kernelproof_input::{Place, Problems, SuiteError};
use kernelproof_ops::{Case, ContractPatch, Tier};

use crate::argument::Argument;
use crate::imported::{Imported, Origin};
use crate::reader::Reader;
use crate::rule::{EVERY_TEST, Mark, Rule};
use crate::select::{Selection, Selectors};
use crate::test::{Source, Test};

/// A case as one backend is to run it.
#[derive(Clone, Debug)]
pub struct Planned {
    pub case: Case,
    pub contract: ContractPatch,
    pub mark: Option<Arc<Mark>>,
    /// Those of the other rules that cover it, for a failure that the first does not expect.
    pub later_marks: Vec<Arc<Mark>>,
    /// Why it must not run: its test targets other backends.
    pub skip: Option<Arc<str>>,
    /// Whether it runs every fill however large it is, as `nightly` cases do.
    pub all_fills: bool,
    /// The rocBLAS cases that map to it, if it comes from any. It runs once, and is reported for each.
    pub origins: Vec<Origin>,
}

impl From<Case> for Planned {
    fn from(case: Case) -> Self {
        Self {
            case,
            contract: ContractPatch::default(),
            mark: None,
            later_marks: Vec::new(),
            skip: None,
            all_fills: false,
            origins: Vec::new(),
        }
    }
}

impl Planned {
    fn marked(case: Case, rules: &[&Rule]) -> Self {
        let mut marks = rules.iter().filter(|rule| rule.covers(&case)).map(|rule| rule.mark.clone());
        Self { mark: marks.next(), later_marks: marks.collect(), ..case.into() }
    }
}

/// What to run. It holds tests, and makes their cases on demand.
pub struct Plan {
    tests: Vec<Test>,
    imported: Imported,
    /// Narrowest scope first, which is their order of precedence.
    rules: Vec<Rule>,
    selection: Selection,
    warnings: Vec<String>,
    is_built_in: bool,
}

impl Plan {
    /// Each argument is a suite's path or a case's text. With none, the built-in sweeps are the source.
    pub fn load(arguments: &[String], selectors: &Selectors) -> Result<Self, SuiteError> {
        Self::load_with_rules(arguments, &[], selectors)
    }

    /// The rules in `rule_files`, which hold no tests, apply to every case, built-in ones too.
    pub fn load_with_rules(
        arguments: &[String],
        rule_files: &[PathBuf],
        selectors: &Selectors,
    ) -> Result<Self, SuiteError> {
        let mut reader = Reader::default();
        for path in rule_files {
            reader.read_suite(path);
            if !std::mem::take(&mut reader.tests).is_empty() {
                let message = format!(
                    "`{}` has tests, and a file of known bugs holds only rules; name it as a suite",
                    path.display()
                );
                reader.problems.report(Place::CommandLine.problem(message));
            }
        }
        // These are about a library, and most runs have no case for most of them.
        let given_rules = reader.rules.len();
        let mut foreign_files = Vec::new();
        for argument in arguments {
            match Argument::parse(argument) {
                Ok(Argument::Suite(path)) => foreign_files.extend(reader.read_source(path, &selectors.include)),
                Ok(Argument::Case(case)) => reader.tests.push(Test::typed(case)),
                Err(message) => reader.problems.report(Place::CommandLine.problem(message)),
            }
        }
        let (mut imported, mut warnings) = Imported::load(foreign_files, selectors, &mut reader);
        let Reader { mut tests, mut rules, mut problems, category_file, .. } = reader;
        let is_built_in = arguments.len() == usize::from(category_file.is_some()) && imported.is_empty();
        if is_built_in {
            tests = Test::built_in();
        } else if tests.is_empty() && imported.is_empty() && problems.reports() == 0 {
            let message =
                format!("no tests in `{}`; add `tests:`, or name a suite or a case too", arguments.join("`, `"));
            problems.report(Place::CommandLine.problem(message));
        }
        let selection = Selection::new(selectors, category_file.as_ref(), &mut problems);
        let (dropped, categories) = imported.survey(&selection, &mut problems);
        warnings.extend(dropped);
        // A suite that did not load may well have the category.
        if problems.reports() == 0 {
            selection.check_categories(&tests, &categories, &mut problems);
        }
        check_combinations(&tests, &mut problems);
        // After any other problem, tests are missing and rules would seem unused.
        if problems.reports() == 0 {
            let unused = check_rules(&rules[given_rules..], &tests, &mut problems);
            warnings.extend(unused.into_iter().filter(|_| imported.is_empty()));
        }
        problems.into_result()?;
        rules.sort_by_key(|rule| rule.tests.len());
        Ok(Self { tests, imported, rules, selection, warnings, is_built_in })
    }

    /// The same cases in the same order at every call.
    ///
    /// `backend` is the text given to `-b`. `None` applies no targets and no marks.
    pub fn cases<'a>(&'a self, backend: Option<&'a str>) -> Box<dyn Iterator<Item = Planned> + Send + 'a> {
        let applies = |rule: &&Rule| rule.tests == EVERY_TEST && backend.is_some_and(|name| rule.holds_on(name));
        let rules: Vec<&Rule> = self.rules.iter().filter(applies).collect();
        let imported = self
            .imported
            .cases(&self.selection)
            .map(move |(case, origins)| Planned { origins: origins.into(), ..Planned::marked(case, &rules) });
        Box::new(self.own_cases(backend).chain(imported))
    }

    /// The selected rocBLAS cases that map to none of ours, each with the reason.
    pub fn unmapped(&self) -> impl Iterator<Item = (&Origin, &str)> {
        self.imported.unmapped(&self.selection)
    }

    /// Visits what [`Plan::count`] counts: each case, or the reason why there is none, and where it comes from.
    pub fn list(&self, mut visit: impl FnMut(Result<Case, String>, Option<Origin>)) {
        self.own_cases(None).for_each(|planned| visit(Ok(planned.case), None));
        self.imported.each(&self.selection, |origin, case| visit(case, Some(origin)));
    }

    fn own_cases<'a>(&'a self, backend: Option<&'a str>) -> impl Iterator<Item = Planned> + Send + 'a {
        let tests = self.tests.iter().enumerate().filter(|(_, test)| self.selection.admits_test(test));
        tests.flat_map(move |(index, test)| {
            let settings = &test.settings;
            let missed =
                settings.backends.as_ref().filter(|targets| backend.is_some_and(|name| !targets.matches(name)));
            let skip: Option<Arc<str>> = missed.map(|targets| format!("the suite targets {targets}").into());
            let applies = |rule: &&Rule| rule.tests.contains(&index) && backend.is_some_and(|name| rule.holds_on(name));
            let rules: Vec<&Rule> = self.rules.iter().filter(applies).filter(|_| skip.is_none()).collect();
            let all_fills = settings.is_in(Tier::Nightly.name());
            test.cases().filter(|case| self.selection.admits_case(test, case)).map(move |case| Planned {
                contract: settings.contract,
                skip: skip.clone(),
                all_fills,
                ..Planned::marked(case, &rules)
            })
        })
    }

    /// The number of results for each backend, skipped and unmapped cases included.
    pub fn count(&self) -> u64 {
        self.own_cases(None).count() as u64 + self.imported.count
    }

    /// The highest tier that runs, if the cases are those of the built-in sweeps.
    pub fn sweep_tier(&self) -> Option<Tier> {
        let runs = |tier: &Tier| {
            self.tests.iter().any(|test| test.settings.is_in(tier.name()) && self.selection.admits_test(test))
        };
        Tier::ALL.into_iter().rfind(runs).filter(|_| self.is_built_in)
    }

    /// What a file of categories allows for each backend.
    pub fn time_limit(&self) -> Option<Duration> {
        self.selection.time_limit()
    }

    /// Lines for the user about input that has no effect on this run, and is no mistake.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan").field("tests", &self.tests.len()).finish_non_exhaustive()
    }
}

/// Reports the first combination in each test that its op rejects.
fn check_combinations(tests: &[Test], problems: &mut Problems) {
    for test in tests {
        if let Source::Suite { grid, place } = &test.source
            && !problems.should_stop()
            && let Some((index, error)) = (0..grid.count()).find_map(|index| Some((index, grid.case(index).err()?)))
        {
            problems.report(grid.rejection(index, &error, place));
        }
    }
}

/// Reports rules that cover no case, whatever is selected. Shared ones give the returned warnings.
fn check_rules(rules: &[Rule], tests: &[Test], problems: &mut Problems) -> Vec<String> {
    let mut unused: Vec<&Rule> = rules.iter().collect();
    for (index, test) in tests.iter().enumerate() {
        let (mut nearby, others): (Vec<_>, _) = unused.into_iter().partition(|rule| rule.tests.contains(&index));
        unused = others;
        if !nearby.is_empty() {
            test.cases().any(|case| {
                nearby.retain(|rule| !rule.covers(&case));
                nearby.is_empty()
            });
        }
        unused.append(&mut nearby);
    }
    let (shared, own): (Vec<&Rule>, _) = unused.into_iter().partition(|rule| rule.is_shared);
    for rule in own {
        problems.report(rule.place.problem("this rule matches none of the suite's cases; correct it or remove it"));
    }
    let warning = |first: &&Rule| match shared.len() - 1 {
        0 => first.place.problem("this shared rule matches no case here"),
        more => first.place.problem(format!("this shared rule and {more} more match no case here")),
    };
    shared.first().map(warning).iter().map(ToString::to_string).collect()
}
