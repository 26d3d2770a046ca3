//! rocBLAS's suites and logs as a source of cases.

mod mapping;
mod sets;
mod types;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use kernelproof_input::{Place, Problem, Problems, Text, printable};
use kernelproof_ops::{Case, unknown};
use kernelproof_rocblas::{Dropped, Field, Format, Namer, Record, Suite};

use crate::reader::Reader;
use crate::select::{Selection, Selectors};
use sets::Set;

/// A case as a rocBLAS suite or log has it.
#[derive(Clone, Debug)]
pub struct Origin {
    /// What rocBLAS's GoogleTest client calls it.
    pub name: Box<str>,
    /// How often a log has the call.
    pub weight: Option<u64>,
}

/// The selected records, gathered by what they map to.
#[derive(Default)]
struct Gathered {
    /// As text, which takes a tenth of the memory.
    cases: Vec<(Arc<str>, Vec<Origin>)>,
    /// By reason.
    unmapped: Vec<(Arc<str>, Vec<Origin>)>,
}

#[derive(Default)]
pub struct Imported {
    suites: Vec<Suite>,
    set: Option<Set>,
    pub count: u64,
    gathered: OnceLock<Gathered>,
}

impl Imported {
    /// Loads the named `files`, and what `--set` and the flags after `--` add. Gives the warnings.
    pub fn load(mut files: Vec<(Format, Text)>, selectors: &Selectors, reader: &mut Reader) -> (Self, Vec<String>) {
        let (mut imported, mut warnings, include) = (Self::default(), Vec::new(), &selectors.include[..]);
        for directory in include.iter().filter(|directory| !directory.is_dir()) {
            reader
                .problems
                .report(Place::CommandLine.problem(format!("-I: `{}` is no directory", directory.display())));
        }
        if let Some(name) = &selectors.set {
            let chosen = imported.choose_set(name, &mut files, include, reader);
            reader.problems.check(chosen.map_err(|message| Place::CommandLine.problem(format!("--set: {message}"))));
        }
        let flags = Suite::of_flags(&selectors.bench_flags).transpose();
        // Beside a suite, `rocblas-bench` ignores them too.
        if flags.is_none() && !selectors.bench_flags.is_empty() && files.is_empty() {
            reader.problems.report(Place::CommandLine.problem("after `--`: name a function, as in `-f gemm`"));
        }
        let loaded = files.into_iter().map(|(format, file)| Suite::load(file, format, include));

        if let Some(Ok(suite)) = &flags {
            let _ = suite.walk(|record| warnings.extend(invalid_call_warning(&record)));
        }
        imported.suites = loaded.chain(flags).filter_map(|suite| reader.problems.check(suite)).collect();
        (imported, warnings)
    }

    fn choose_set(
        &mut self,
        name: &str,
        files: &mut Vec<(Format, Text)>,
        include: &[PathBuf],
        reader: &mut Reader,
    ) -> Result<(), String> {
        let set = *self.set.insert(Set::named(name)?);
        if files.is_empty() && !reader.tests.is_empty() {
            return Err("it selects from rocBLAS's suites, and none is named; use `--category` for others".into());
        }
        if set.is_a_file() || files.is_empty() {
            let path = set.file(files.first().map(|file| Path::new(&file.1.path)), include)?;
            *files = reader.read_source(&path, include).into_iter().collect();
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.suites.is_empty()
    }

    /// Finds the mistakes in the tests and counts the selected records. Gives the warnings and every category.
    pub fn survey(&mut self, selection: &Selection, problems: &mut Problems) -> (Vec<String>, BTreeSet<String>) {
        let (mut count, mut categories, mut warnings) = (0, BTreeSet::new(), Vec::new());
        for suite in &self.suites {
            let (mut namer, mut category) = (Namer::default(), String::new());
            let dropped = suite.walk(|record| {
                if record.text(Field::Category) != category {
                    record.text(Field::Category).clone_into(&mut category);
                    categories.insert(category.to_lowercase());
                }
                let name = if selection.reads_names() { namer.name(&record) } else { "" };
                let is_selected = self.admits(&record, name, selection)
                    && (!selection.reads_cases()
                        || selection.admits_mapped(name, mapping::case_of(&record).ok().as_ref()));
                count += u64::from(is_selected);
            });
            warnings
                .extend(problems.check(dropped).iter().flatten().map(|dropped| dropped_warning(dropped).to_string()));
        }
        self.count = count;
        (warnings, categories)
    }

    fn admits(&self, record: &Record, name: &str, selection: &Selection) -> bool {
        let category = record.text(Field::Category);
        selection.admits_record(category, name)
            && self.set.is_none_or(|set| set.admits(category, record.text(Field::Name)))
    }

    /// Visits each selected record, with its case or the reason why it has none.
    pub fn each(&self, selection: &Selection, mut visit: impl FnMut(Origin, Result<Case, String>)) {
        for suite in &self.suites {
            let mut namer = Namer::default();
            let walk = suite.walk(|record| {
                let name = namer.name(&record);
                if self.admits(&record, name, selection) {
                    let case = mapping::case_of(&record);
                    if selection.admits_mapped(name, case.as_ref().ok()) {
                        visit(Origin { name: printable(name).into(), weight: record.calls }, case);
                    }
                }
            });
            walk.expect("loading walked every suite");
        }
    }

    fn gathered(&self, selection: &Selection) -> &Gathered {
        self.gathered.get_or_init(|| {
            let (mut gathered, mut positions) = (Gathered::default(), HashMap::<Arc<str>, usize>::new());
            self.each(selection, |origin, case| {
                let (text, groups) = match case {
                    Ok(case) => (case.to_string(), &mut gathered.cases),
                    Err(reason) => (reason, &mut gathered.unmapped),
                };
                let position = *positions.entry(text.into()).or_insert_with_key(|text| {
                    groups.push((text.clone(), Vec::with_capacity(1)));
                    groups.len() - 1
                });
                groups[position].1.push(origin);
            });
            gathered
        })
    }

    /// Each distinct case, with the records that map to it.
    pub fn cases(&self, selection: &Selection) -> impl Iterator<Item = (Case, &[Origin])> + use<'_> {
        let cases = self.gathered(selection).cases.iter();
        cases.map(|(text, origins)| (text.parse().expect("a case's text is its identity"), &origins[..]))
    }

    pub fn unmapped(&self, selection: &Selection) -> impl Iterator<Item = (&Origin, &str)> + use<'_> {
        let groups = self.gathered(selection).unmapped.iter();
        groups.flat_map(|(reason, origins)| origins.iter().map(move |origin| (origin, &**reason)))
    }
}

fn dropped_warning(Dropped { place, what, name, known }: &Dropped) -> Problem {
    let message = unknown(what, name, known);
    // All that it could have been is too long a list for a warning.
    let message = message.split("; expected").next().unwrap_or_default();
    let effect = if *what == "key" { "rocBLAS ignores this key" } else { "rocBLAS runs none of this function's cases" };
    place.problem(format!("{effect}: {message}"))
}

/// `rocblas-bench` has leading dimensions of 128 whatever the sizes, which its users often overlook.
fn invalid_call_warning(record: &Record) -> Option<String> {
    let case = mapping::case_of(record).ok().filter(|case| case.op().name() == "invalid")?;
    Some(format!(
        "these flags give an invalid `{}`, so the case checks only that it is refused",
        case.choice("argument")
    ))
}
