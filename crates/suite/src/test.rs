//! A test: cases from any source, and the settings that they share.

use std::collections::HashSet;
use std::sync::Arc;

use kernelproof_input::{Place, Problems, printable};
use kernelproof_numerics::DType;
use kernelproof_ops::{Case, ContractPatch, Op, Tier, all_ops};

use crate::backend::Backends;
use crate::fields::{BACKENDS, CATEGORY, CONTRACT, Fields};
use crate::grid::Grid;

/// What a test can set, and a file can set for all its tests.
#[derive(Clone, Default)]
pub struct Settings {
    /// In lower case.
    pub categories: Arc<[String]>,
    pub backends: Option<Backends>,
    pub contract: ContractPatch,
}

impl Settings {
    /// These settings, with those among `fields` on top.
    pub fn overlaid(&self, fields: &Fields, problems: &mut Problems) -> Self {
        let mut settings = self.clone();
        if let Some(entry) = fields.get(CATEGORY) {
            settings.categories = problems.check(entry.parse_each(parse_category)).unwrap_or_default().into();
        }
        if let Some(entry) = fields.get(BACKENDS) {
            settings.backends = problems.check(Backends::read(entry));
        }
        let contract = fields.get(CONTRACT).map(|entry| entry.value.entries("contract keys, as in `input_bits: 11`"));
        for entry in contract.and_then(|entries| problems.check(entries)).unwrap_or_default() {
            if let Some(text) = problems.check(entry.value.text(&format!("one value for `{}`", entry.key))) {
                problems.check(settings.contract.set(&entry.key, text).map_err(|message| entry.place.problem(message)));
            }
        }
        settings
    }

    pub fn is_in(&self, category: &str) -> bool {
        self.categories.iter().any(|own| own == category)
    }
}

fn parse_category(text: &str) -> Result<String, String> {
    // `--category` splits at commas, so it could never select this one.
    if text.contains(',') {
        return Err(format!("a category cannot hold a comma; did you mean `[{text}]`?"));
    }
    Ok(printable(&text.to_lowercase()))
}

pub enum Source {
    /// A test in a suite, or one op's part of it.
    Suite {
        grid: Grid,
        place: Place,
    },
    CommandLine(Case),
    /// The cases that `tier` adds to an op's own sweeps.
    BuiltIn {
        op: &'static dyn Op,
        dtype: DType,
        tier: Tier,
    },
}

pub struct Test {
    /// In lower case.
    pub name: Option<String>,
    pub settings: Settings,
    pub source: Source,
}

impl Test {
    pub fn typed(case: Case) -> Self {
        Self { name: None, settings: Settings::default(), source: Source::CommandLine(case) }
    }

    /// One test for each op, type and tier. Their cases are not generated until asked for.
    pub fn built_in() -> Vec<Self> {
        let mut tests = Vec::new();
        for op in all_ops() {
            for &dtype in op.dtypes() {
                tests.extend(Tier::ALL.map(|tier| Self {
                    name: None,
                    settings: Settings { categories: [tier.name().to_owned()].into(), ..Settings::default() },
                    source: Source::BuiltIn { op, dtype, tier },
                }));
            }
        }
        tests
    }

    pub fn op(&self) -> &'static dyn Op {
        match &self.source {
            Source::Suite { grid, .. } => grid.op,
            Source::CommandLine(case) => case.op(),
            Source::BuiltIn { op, .. } => *op,
        }
    }

    pub fn cases(&self) -> Box<dyn Iterator<Item = Case> + Send + '_> {
        match &self.source {
            Source::Suite { grid, .. } => {
                Box::new((0..grid.count()).map(|index| grid.case(index).expect("loading checked every case")))
            }
            Source::CommandLine(case) => Box::new(std::iter::once(case.clone())),
            &Source::BuiltIn { op, dtype, tier } => {
                let earlier =
                    Tier::ALL.into_iter().filter(|&other| other < tier).flat_map(|other| op.sweep(other, dtype));
                let mut seen: HashSet<String> = earlier.map(|case| case.to_string()).collect();
                Box::new(op.sweep(tier, dtype).into_iter().filter(move |case| seen.insert(case.to_string())))
            }
        }
    }
}
