//! A loaded suite or log, and the walk over its distinct records.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasherDefault, Hasher};
use std::path::{Path, PathBuf};

use kernelproof_input::yaml::{Dialect, documents};
use kernelproof_input::{Budget, Place, Problem, Text};
use xxhash_rust::xxh3::xxh3_128;

use crate::expand::{Document, Expander, Leaf};
use crate::field::Field;
use crate::format::Format;
use crate::known_bugs::KnownBug;
use crate::record::Record;
use crate::routine::{Routine, split_typed};
use crate::schema::Schema;
use crate::splice::{Splicer, find};
use crate::tree::{Context, Node, Symbol, Symbols, Value};
use crate::{bench, log, names};

const TEMPLATE: &str = "rocblas_template.yaml";
const PRELUDE: &str = include_str!("prelude.yaml");

/// A name that rocBLAS's tools pass over in silence, and that is likely a slip.
#[derive(Debug)]
pub struct Dropped {
    /// Of its first use.
    pub place: Place,
    /// `key` or `function`.
    pub what: &'static str,
    pub name: String,
    /// What it may have been meant for.
    pub known: Vec<String>,
}

/// Hashes a 128-bit digest, which is well mixed already.
#[derive(Default)]
pub(crate) struct Mixed(u64);

impl Hasher for Mixed {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.first_chunk().map_or(0, |&chunk| u64::from_ne_bytes(chunk));
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

/// Two of ten million digests are equal by chance less than once in 10²⁴ suites.
pub(crate) type ByDigest<T> = HashMap<u128, T, BuildHasherDefault<Mixed>>;

fn digest(leaf: &Leaf) -> u128 {
    xxh3_128(bytemuck::cast_slice(leaf.cells))
}

pub struct Suite {
    context: Context,
    documents: Vec<Document>,
    /// For a log, the calls of each record, over all the lines that have it.
    calls: ByDigest<u64>,
}

impl Suite {
    /// `search` holds the directories given with `-I`.
    pub fn load(file: Text, format: Format, search: &[PathBuf]) -> Result<Self, Problem> {
        let (path, named_at) = (file.path.clone(), &Place::CommandLine);
        let mut budget = Budget::of_bytes(format.max_bytes());
        if format == Format::Log {
            file.charge(named_at, &mut budget)?;
            return Self::of_calls(&path, &log::entries(&path, &file.text)?);
        }
        let text = file.into_yaml(named_at, &mut budget)?;
        let mut splicer = Splicer::new(search, &mut budget);
        // A file with documents of its own gets nothing from the template.
        if format == Format::Tests {
            match find(TEMPLATE, &path, search) {
                Some(template) => splicer.add_file(&template, named_at)?,
                None => splicer.add(Path::new("built-in template"), PRELUDE, named_at)?,
            }
        }
        splicer.add(&path, &text, named_at)?;
        let Splicer { text, origins, .. } = splicer;
        Self::parse(&text, Context { symbols: Symbols::new(), origins }, &mut budget)
    }

    /// The one call that these arguments of `rocblas-bench` name, if they name a function.
    pub fn of_flags(flags: &[String]) -> Result<Option<Self>, Problem> {
        let refuse = |message| Place::CommandLine.problem(format!("after `--`: {message}"));
        let entry = bench::entry(&Vec::from_iter(flags.iter().map(String::as_str))).map_err(refuse)?;
        entry.map(|entry| Self::of_calls(Path::new("after `--`"), &format!("- {{ {entry} }}"))).transpose()
    }

    fn of_calls(path: &Path, entries: &str) -> Result<Self, Problem> {
        let mut budget = Budget::of_bytes(Format::Yaml.max_bytes());
        let mut splicer = Splicer::new(&[], &mut budget);
        splicer.add(Path::new("built-in template"), PRELUDE, &Place::CommandLine)?;
        splicer.add(path, entries, &Place::CommandLine)?;
        let Splicer { text, origins, .. } = splicer;
        Self::parse(&text, Context { symbols: Symbols::new(), origins }, &mut budget)
    }

    fn parse(text: &str, mut context: Context, budget: &mut Budget) -> Result<Self, Problem> {
        let mut kept = Vec::new();
        for (_, root) in documents(text, &mut context, budget)? {
            let entries = match root.value {
                Value::Null => continue,
                _ => context.entries(&root, "a mapping with `Tests`")?,
            };
            if let Some(first) = context.list_under(entries, "Tests")?.first() {
                let schema = Schema::read(entries, &context)?;
                if schema.declared & Field::Function.bit() == 0 {
                    let remedy = "put `include: rocblas_common.yaml` above them, with no `---` in between";
                    return Err(
                        context.problem(first, format!("no `Arguments` declare the fields of these tests; {remedy}"))
                    );
                }
                let known_bugs = KnownBug::read_all(entries, &schema, &mut context)?;
                kept.push(Document { root: root.clone(), schema, known_bugs });
            }
        }
        intern_typed_names(&mut context.symbols);
        let mut suite = Self { context, documents: kept, calls: ByDigest::default() };
        if text.contains(Field::CallCount.key()) {
            let mut calls = ByDigest::<u64>::default();
            suite.expand(|_, leaf| {
                if let Some(more) = leaf.calls {
                    let sum = calls.entry(digest(&leaf)).or_default();
                    *sum = sum.saturating_add(more);
                }
            })?;
            suite.calls = calls;
        }
        Ok(suite)
    }

    fn expand(&self, mut visit: impl FnMut(&Document, Leaf)) -> Result<(), Problem> {
        let mut combinations = 0;
        self.documents.iter().try_for_each(|document| {
            Expander::run(document, &self.context, &mut combinations, &mut |leaf| visit(document, leaf))
        })
    }

    /// Visits each distinct record, in rocBLAS's order. Mistakes in tests are found only here.
    pub fn walk(&self, mut visit: impl FnMut(Record)) -> Result<Vec<Dropped>, Problem> {
        let (symbols, mut dropped) = (&self.context.symbols, Vec::new());
        let mut report = |what, name, node: &Node, known: &mut dyn Iterator<Item = &str>| {
            let (place, name) = (self.context.place(node.at), symbols.text(name).into());
            dropped.push(Dropped { place, what, name, known: known.map(String::from).collect() });
        };
        let (mut unknown_keys, mut has_function) = (HashSet::new(), vec![false; symbols.count()]);
        // A set for each test's name stays in the cache for longer than one for all.
        let mut seen = vec![ByDigest::<()>::default(); symbols.count()];
        self.expand(|Document { schema, .. }, leaf| {
            for &(key, node) in leaf.unknown_keys.iter().filter(|(key, _)| unknown_keys.insert(*key)) {
                report(
                    "key",
                    key,
                    node,
                    &mut schema.slots.iter().map(|slot| symbols.text(slot.0)).filter(|&own| own != symbols.text(key)),
                );
            }
            let function = leaf.cells[Field::Function.slot()] as Symbol;
            if !std::mem::replace(&mut has_function[function as usize], true)
                && !Routine::of(symbols.text(function)).exists()
            {
                let forms =
                    ["", "_batched", "_strided_batched"].into_iter().flat_map(|batch| [[batch, ""], [batch, "_ex"]]);
                let known = Vec::from_iter(
                    forms.flat_map(|[batch, ex]| names::families().map(move |family| [family, batch, ex].concat())),
                );
                report("function", function, leaf.function, &mut known.iter().map(String::as_str));
            }

            let digest = digest(&leaf);
            if seen[leaf.cells[Field::Name.slot()] as usize].insert(digest, ()).is_none() {
                visit(Record { cells: leaf.cells, schema, symbols, calls: self.calls.get(&digest).copied() });
            }
        })?;
        Ok(dropped)
    }
}

/// Expansion adds no symbols, so the parts of whatever may be a typed name are added before it.
fn intern_typed_names(symbols: &mut Symbols) {
    for symbol in 0..symbols.count() as Symbol {
        let (function, types) = split_typed(symbols.text(symbol));
        for text in types.into_iter().flatten().chain([function.as_str()]) {
            symbols.intern(text);
        }
    }
}
