//! Reads suite files, with their includes, into tests and rules.

use std::path::{Path, PathBuf};

use kernelproof_input::{Budget, OpenFiles, Place, Problem, Problems, Text, printable};
use kernelproof_ops::find_op;
use kernelproof_rocblas::Format;

use crate::axis::Slot;
use crate::fields::{
    BACKENDS, CATEGORY, CONTRACT, FILE_KEYS, Fields, INCLUDE, Key, NAME, OP, TEST_KEYS, TESTS, TYPE_SETS, VERSION,
};
use crate::grid::Grid;
use crate::limits::CaseBudget;
use crate::rule::{EVERY_TEST, Rule};
use crate::select::is_category_file;
use crate::source;
use crate::test::{Settings, Source, Test};
use crate::type_sets::TypeSets;
use crate::yaml::{self, Entry, Node, Shape};

/// The version of the suite format.
pub const FORMAT_VERSION: u64 = 1;

#[derive(Default)]
pub struct Reader {
    pub tests: Vec<Test>,
    pub rules: Vec<Rule>,
    pub problems: Problems,
    /// A `test_categories.yaml`.
    pub category_file: Option<Node>,
    budget: Budget,
    cases: CaseBudget,
    type_sets: TypeSets,
    open_files: OpenFiles,
}

/// How many tests and rules there were when a test or a file began.
#[derive(Clone, Copy)]
struct Start {
    tests: usize,
    rules: usize,
}

impl Reader {
    /// Reads a file named on the command line, which must be a suite in our own format.
    pub fn read_suite(&mut self, path: &Path) {
        self.type_sets = TypeSets::default();
        self.read_file(path, &Place::CommandLine, &Settings::default());
    }

    /// Like [`Reader::read_suite`], but gives back a file that is in one of rocBLAS's formats.
    pub fn read_source(&mut self, path: &Path, search: &[PathBuf]) -> Option<(Format, Text)> {
        let (named_at, recognise) = (&Place::CommandLine, |text: &str| Format::of(path, text, search));
        let file = source::expect_file(path, named_at).and_then(|()| {
            Text::read(path, named_at, self.budget.max_bytes(), |start| recognise(start).map_or(0, Format::max_bytes))
        });
        let file = self.problems.check(file)?;
        if is_category_file(path, &file.text) {
            let result = self.read_categories(file);
            self.problems.check(result);
            return None;
        }
        if let Some(format) = recognise(&file.text) {
            return Some((format, file));
        }
        self.type_sets = TypeSets::default();
        let result = self.read_text(file, named_at, &Settings::default());
        self.problems.check(result);
        None
    }

    fn read_categories(&mut self, file: Text) -> Result<(), Problem> {
        let name = file.path.to_string_lossy().into_owned();
        let root = yaml::parse(&name, &file.into_yaml(&Place::CommandLine, &mut self.budget)?, &mut self.budget)?;
        match self.category_file.replace(root) {
            None => Ok(()),
            Some(_) => {
                Err(Place::CommandLine.problem(format!("`{name}` is a second file of categories; name only one")))
            }
        }
    }

    fn read_file(&mut self, path: &Path, named_at: &Place, inherited: &Settings) {
        if !self.problems.should_stop() {
            let result = source::expect_file(path, named_at)
                .and_then(|()| Text::read(path, named_at, self.budget.max_bytes(), |_| 0))
                .and_then(|file| self.read_text(file, named_at, inherited));
            self.problems.check(result);
        }
    }

    fn read_text(&mut self, file: Text, named_at: &Place, inherited: &Settings) -> Result<(), Problem> {
        let path = file.path.clone();
        self.open_files.enter(&path, named_at)?;
        let result = file.into_yaml(named_at, &mut self.budget).and_then(|text| {
            let root = yaml::parse(&path.to_string_lossy(), &text, &mut self.budget)?;
            self.read_root(&root, path.parent().unwrap_or(&path), inherited)
        });
        self.open_files.leave();
        result
    }

    fn read_root(&mut self, root: &Node, directory: &Path, inherited: &Settings) -> Result<(), Problem> {
        let (start, reports) = (self.start(), self.problems.reports());
        let fields = Fields::sort(root.entries("a suite, which starts with `tests:`")?, FILE_KEYS, &mut self.problems);
        // The other keys of a newer format would only give misleading problems.
        fields.get(VERSION).map_or(Ok(()), check_version)?;
        for entry in &fields.rest {
            self.problems.report(fields.unknown("top-level key", entry, &entry.key, &[]));
        }
        let settings = inherited.overlaid(&fields, &mut self.problems);
        for item in self.items(&fields, INCLUDE) {
            if let Some(name) = self.problems.check(item.text("a file to include")) {
                self.read_file(&directory.join(name), &item.place, &settings);
            }
        }
        let type_sets = fields.get(TYPE_SETS).map(|entry| entry.value.entries("sets such as `wide: [f32, f64]`"));
        for entry in type_sets.and_then(|entries| self.problems.check(entries)).unwrap_or_default() {
            self.problems.check(self.type_sets.define(entry));
        }
        for node in self.items(&fields, TESTS) {
            if !self.problems.should_stop() {
                let result = self.read_test(node, &settings);
                self.problems.check(result);
            }
        }
        self.rules.extend(Rule::read_all(&fields, &self.type_sets, &mut self.problems));

        if self.tests.len() > start.tests {
            self.claim_rules(start);
        } else if self.problems.reports() == reports {
            self.rules[start.rules..].iter_mut().for_each(|rule| rule.is_shared = true);
            if let Some(idle) = [CATEGORY, BACKENDS, CONTRACT].into_iter().find_map(|key| fields.get(key)) {
                let remedy = "move it to the file with the tests, or include that file here";
                return Err(idle.place.problem(format!("`{}` has no tests to apply to; {remedy}", idle.key)));
            }
        }
        Ok(())
    }

    fn read_test(&mut self, node: &Node, inherited: &Settings) -> Result<(), Problem> {
        if let Shape::Text(_) = node.shape() {
            return self.add_test(Grid::read_case(node)?, None, inherited, &node.place);
        }
        let (start, reports) = (self.start(), self.problems.reports());
        let fields = Fields::sort(node.entries("a test")?, TEST_KEYS, &mut self.problems);
        let settings = inherited.overlaid(&fields, &mut self.problems);
        let name = fields.get(NAME).and_then(|entry| self.problems.check(entry.value.text("a name")));
        let grids = Grid::read_named(&fields, &self.type_sets, &mut self.problems);
        self.rules.extend(Rule::read_all(&fields, &self.type_sets, &mut self.problems));
        let grids = grids.ok_or_else(|| missing_op(node, &fields))?;
        // A grid that lacks a faulty key would have its other values rejected for no reason.
        if self.problems.reports() == reports {
            grids.into_iter().try_for_each(|grid| self.add_test(grid, name, &settings, &node.place))?;
        }
        self.claim_rules(start);
        Ok(())
    }

    fn add_test(&mut self, grid: Grid, name: Option<&str>, settings: &Settings, place: &Place) -> Result<(), Problem> {
        if grid.axis_of(Slot::DType).is_none() {
            return Err(place.problem(format!("this test needs a type, as in `dtype: {}`", grid.op.dtypes()[0])));
        }
        self.cases.spend(grid.count(), place)?;
        let name = name.map(|name| printable(&name.to_lowercase()));
        self.tests.push(Test {
            name,
            settings: settings.clone(),
            source: Source::Suite { grid, place: place.clone() },
        });
        Ok(())
    }

    fn items<'a>(&mut self, fields: &Fields<'a>, key: Key) -> Vec<&'a Node> {
        fields.get(key).and_then(|entry| self.problems.check(entry.items())).unwrap_or_default()
    }

    fn start(&self) -> Start {
        Start { tests: self.tests.len(), rules: self.rules.len() }
    }

    /// Confines the unclaimed rules read since `start` to the tests read since then.
    fn claim_rules(&mut self, start: Start) {
        for rule in self.rules[start.rules..].iter_mut().filter(|rule| rule.tests == EVERY_TEST) {
            rule.tests = start.tests..self.tests.len();
        }
    }
}

fn check_version(entry: &Entry) -> Result<(), Problem> {
    let wanted = format!("`version: {FORMAT_VERSION}`");
    match entry.value.text(&wanted)?.parse::<u64>() {
        Ok(FORMAT_VERSION) => Ok(()),
        Ok(newer) if newer > FORMAT_VERSION => Err(entry.value.place.problem(format!(
            "this suite has format version {newer}, and this kernelproof reads version {FORMAT_VERSION}; upgrade kernelproof"
        ))),
        _ => Err(entry.value.unexpected(&wanted)),
    }
}

/// Without an op no key is known to be wrong, but one whose value is an op must be.
fn missing_op(test: &Node, fields: &Fields) -> Problem {
    let names_an_op = |entry: &&&Entry| entry.value.text("").is_ok_and(|text| find_op(text).is_ok());
    match fields.rest.iter().find(names_an_op) {
        Some(entry) => entry.place.problem(format!("unknown key `{}`; did you mean `{}`?", entry.key, OP[0])),
        None => test.place.problem("this test needs an op, as in `op: gemm`, or a `case`"),
    }
}
