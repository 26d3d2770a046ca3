//! Known bugs and expected-unsupported marks, and the cases and backends that they hold for.

use std::ops::Range;
use std::sync::Arc;

use kernelproof_input::{Place, Problem, Problems, printable};
use kernelproof_ops::{Case, Kind, Op, Outcome, Param, all_ops, unknown};

use crate::axis::{Axis, Slot};
use crate::backend::Backends;
use crate::fields::{
    BACKENDS, Fields, KNOWN_BUG_KEYS, KNOWN_BUGS, OUTCOMES, REASON, SOMETIMES, UNSUPPORTED, UNSUPPORTED_KEYS, WHEN,
};
use crate::grid::Grid;
use crate::select::Expression;
use crate::type_sets::TypeSets;
use crate::yaml::{Node, Shape};

/// What a suite expects of a case instead of a pass.
#[derive(Debug, PartialEq, Eq)]
pub enum Mark {
    /// With no `outcomes`, any failure is the known one.
    KnownBug {
        reason: String,
        outcomes: Vec<Outcome>,
        /// Whether a case that it covers may also pass, as when the fault depends on the data.
        sometimes: bool,
    },
    Unsupported {
        reason: String,
    },
}

pub struct Rule {
    pub place: Place,
    pub mark: Arc<Mark>,
    /// `None` covers every case.
    grids: Option<Vec<Grid>>,
    /// On the text of a case, as `-k` takes it.
    when: Option<Expression>,
    backends: Option<Backends>,
    /// The run's tests that it applies to. The reader narrows this when a test or a file ends.
    pub tests: Range<usize>,
    /// From a file without tests, which other suites may have more use for.
    pub is_shared: bool,
}

const SOMETIMES_FLAG: Param = Param::new(SOMETIMES[0], Kind::Flag, "", |_| false.into());

/// The scope of a rule that no test or file has claimed.
pub const EVERY_TEST: Range<usize> = 0..usize::MAX;

/// The failures that a known bug can excuse.
pub fn excusable_outcomes() -> impl Iterator<Item = Outcome> {
    Outcome::ALL.into_iter().filter(|&outcome| outcome.is_failure() && outcome != Outcome::UnexpectedPass)
}

impl Rule {
    /// The rules under both keys of a file or a test.
    pub fn read_all(fields: &Fields, type_sets: &TypeSets, problems: &mut Problems) -> Vec<Self> {
        let mut rules = Vec::new();
        // A case that a backend refuses never reaches a bug, so that mark comes first.
        for key in [UNSUPPORTED, KNOWN_BUGS] {
            for node in fields.get(key).and_then(|entry| problems.check(entry.items())).unwrap_or_default() {
                if !problems.should_stop() {
                    let rule = Self::read(node, key == KNOWN_BUGS, type_sets, problems);
                    rules.extend(problems.check(rule));
                }
            }
        }
        rules
    }

    fn read(node: &Node, is_bug: bool, type_sets: &TypeSets, problems: &mut Problems) -> Result<Self, Problem> {
        let (reason, entries) = match node.shape() {
            // Taken for a reason, it would mark every case.
            Shape::Text(text) if text.parse::<Case>().is_ok() => {
                return Err(node
                    .place
                    .problem(format!("this rule needs a reason; write `case: {text}` and `reason:`")));
            }
            Shape::Text(_) => (Some(node), &[][..]),
            _ => (None, node.entries("a rule")?),
        };
        let fields = Fields::sort(entries, if is_bug { KNOWN_BUG_KEYS } else { UNSUPPORTED_KEYS }, problems);
        let grids = Grid::read_named(&fields, type_sets, problems)
            .or_else(|| (!fields.rest.is_empty()).then(|| grids_of_any_op(&fields, type_sets, problems)));
        let backends = fields.get(BACKENDS).and_then(|entry| problems.check(Backends::read(entry)));
        let outcomes = fields.get(OUTCOMES).and_then(|entry| problems.check(entry.parse_each(parse_outcome)));
        let when = fields.get(WHEN).and_then(|entry| {
            let parse = |text| Expression::parse(text).map_err(|message| entry.value.place.problem(message));
            problems.check(entry.value.text("an expression as -k takes it").and_then(parse))
        });
        let sometimes =
            fields.get(SOMETIMES).and_then(|entry| problems.check(entry.parse_each(|text| SOMETIMES_FLAG.parse(text))));
        let sometimes = sometimes.is_some_and(|flags| flags.contains(&true.into()));
        let reason = reason.or(fields.get(REASON).map(|entry| &entry.value));
        let reason = reason.ok_or_else(|| node.place.problem("this rule needs a `reason`, which reports will show"))?;
        let reason = printable(&reason.text("a reason")?.split_whitespace().collect::<Vec<_>>().join(" "));
        let mark = match is_bug {
            true => Mark::KnownBug { reason, outcomes: outcomes.unwrap_or_default(), sometimes },
            false => Mark::Unsupported { reason },
        };
        Ok(Self {
            place: node.place.clone(),
            mark: mark.into(),
            grids,
            when,
            backends,
            tests: EVERY_TEST,
            is_shared: false,
        })
    }

    pub fn covers(&self, case: &Case) -> bool {
        self.grids.as_ref().is_none_or(|grids| grids.iter().any(|grid| grid.contains(case)))
            && self.when.as_ref().is_none_or(|when| {
                let text = case.to_string().to_lowercase();
                when.holds(|word| text.contains(word))
            })
    }

    pub fn holds_on(&self, backend: &str) -> bool {
        self.backends.as_ref().is_none_or(|backends| backends.matches(backend))
    }
}

/// A rule that names no op covers each op that can read it. If none can, the nearest says why.
fn grids_of_any_op(fields: &Fields, type_sets: &TypeSets, problems: &mut Problems) -> Vec<Grid> {
    let read_quietly = |op| {
        let mut attempt = Problems::default();
        let grid = Grid::read(op, fields, type_sets, &mut attempt);
        (attempt.reports() == 0).then_some(grid)
    };
    let grids: Vec<Grid> = all_ops().into_iter().filter_map(read_quietly).collect();
    let unknown_names = |op: &&dyn Op| {
        fields.rest.iter().flat_map(|entry| Axis::names(entry)).filter(|name| Slot::find(*op, name).is_none()).count()
    };
    if grids.is_empty()
        && let Some(nearest) = all_ops().into_iter().min_by_key(unknown_names)
    {
        Grid::read(nearest, fields, type_sets, problems);
    }
    grids
}

fn parse_outcome(name: &str) -> Result<Outcome, String> {
    let found = excusable_outcomes().find(|outcome| outcome.name().eq_ignore_ascii_case(name));
    found.ok_or_else(|| unknown("failure outcome", name, excusable_outcomes().map(Outcome::name)))
}
