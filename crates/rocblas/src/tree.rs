//! YAML 1.1 as a compact tree, in which every text is a number.

use std::collections::HashMap;
use std::sync::Arc;

use kernelproof_input::yaml::{Dialect, Position};
use kernelproof_input::{Place, Problem};

use crate::field::Field;
use crate::scalar::{self, Range};
use crate::splice::Origins;

pub type Symbol = u32;

/// The empty text, so that a zeroed field of text is empty.
pub const EMPTY: Symbol = 0;
pub const KNOWN_BUG: Symbol = 1;
const MERGE: Symbol = 2;

/// Each distinct text, once.
pub struct Symbols {
    texts: Vec<Arc<str>>,
    numbers: HashMap<Arc<str>, Symbol>,
}

impl Symbols {
    pub fn new() -> Self {
        let mut symbols = Self { texts: Vec::new(), numbers: HashMap::new() };
        for text in ["", "known_bug", "<<"].into_iter().chain(Field::ALL.iter().map(|field| field.key())) {
            symbols.intern(text);
        }
        symbols
    }

    pub fn intern(&mut self, text: &str) -> Symbol {
        self.find(text).unwrap_or_else(|| {
            let (text, symbol) = (Arc::<str>::from(text), self.texts.len() as Symbol);
            self.numbers.insert(text.clone(), symbol);
            self.texts.push(text);
            symbol
        })
    }

    pub fn find(&self, text: &str) -> Option<Symbol> {
        self.numbers.get(text).copied()
    }

    pub fn text(&self, symbol: Symbol) -> &str {
        &self.texts[symbol as usize]
    }

    pub fn count(&self) -> usize {
        self.texts.len()
    }
}

pub type Entry = (Symbol, Node);

#[derive(Clone)]
pub enum Value {
    Null,
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(Symbol),
    Range(Arc<Range>),
    List(Arc<[Node]>),
    /// With merge keys applied, and each key once.
    Map(Arc<[Entry]>),
}

#[derive(Clone)]
pub struct Node {
    pub value: Value,
    pub at: Position,
}

impl Node {
    pub fn symbol(&self) -> Option<Symbol> {
        if let Value::Text(symbol) = self.value { Some(symbol) } else { None }
    }
}

/// What is needed to read a tree and to point into it.
pub struct Context {
    pub symbols: Symbols,
    pub origins: Origins,
}

impl Context {
    pub fn problem(&self, node: &Node, message: impl Into<String>) -> Problem {
        self.place(node.at).problem(message)
    }

    pub fn unexpected(&self, node: &Node, wanted: &str) -> Problem {
        self.problem(node, format!("expected {wanted}, found {}", self.describe(node)))
    }

    fn describe(&self, node: &Node) -> String {
        match node.value {
            Value::Null => "nothing".into(),
            Value::Bool(flag) => format!("the boolean {flag}"),
            Value::Integer(integer) => format!("the integer {integer}"),
            Value::Float(float) => format!("the float {float:?}"),
            Value::Text(symbol) => format!("the text `{}`", self.symbols.text(symbol)),
            Value::Range(_) => "a range".into(),
            Value::List(_) => "a list".into(),
            Value::Map(_) => "a mapping".into(),
        }
    }

    /// A key with no value counts as absent.
    pub fn get<'a>(&self, entries: &'a [Entry], key: &str) -> Option<&'a Node> {
        let key = self.symbols.find(key)?;
        entries
            .iter()
            .find(|entry| entry.0 == key)
            .map(|entry| &entry.1)
            .filter(|node| !matches!(node.value, Value::Null))
    }

    pub fn entries<'a>(&self, node: &'a Node, wanted: &str) -> Result<&'a [Entry], Problem> {
        if let Value::Map(entries) = &node.value { Ok(entries) } else { Err(self.unexpected(node, wanted)) }
    }

    pub fn list_under<'a>(&self, entries: &'a [Entry], key: &str) -> Result<&'a [Node], Problem> {
        match self.get(entries, key) {
            None => Ok(&[]),
            Some(Node { value: Value::List(items), .. }) => Ok(items),
            Some(other) => Err(self.unexpected(other, &format!("a list under `{key}`"))),
        }
    }

    pub fn map_under<'a>(&self, entries: &'a [Entry], key: &str) -> Result<&'a [Entry], Problem> {
        self.get(entries, key).map_or(Ok(&[]), |node| self.entries(node, &format!("a mapping under `{key}`")))
    }
}

fn typed(text: &str) -> Option<Value> {
    if text.starts_with(|first: char| first.is_ascii_digit() || matches!(first, '-' | '+' | '.')) {
        scalar::integer(text).map(Value::Integer).or_else(|| scalar::float(text).map(Value::Float))
    } else {
        scalar::is_null(text).then_some(Value::Null).or_else(|| scalar::boolean(text).map(Value::Bool))
    }
}

impl Dialect for Context {
    type Node = Node;

    fn place(&self, at: Position) -> Place {
        self.origins.place(at)
    }

    fn scalar(&mut self, text: &str, is_plain: bool, at: Position) -> Node {
        let range = || text.contains('.').then(|| Range::parse(text))?.map(|range| Value::Range(range.into()));
        let value = is_plain.then(|| typed(text)).flatten().or_else(range);
        Node { value: value.unwrap_or_else(|| Value::Text(self.symbols.intern(text))), at }
    }

    fn list(&mut self, items: &[Node], at: Position) -> Node {
        Node { value: Value::List(items.into()), at }
    }

    /// A later key beats an earlier one, any key beats a merged one, and earlier merges beat later ones.
    fn map(&mut self, keys_and_values: &[[Node; 2]], at: Position) -> Result<Node, Problem> {
        let (mut entries, mut merged) = (Vec::with_capacity(keys_and_values.len()), Vec::new());
        for [key, value] in keys_and_values.iter().rev() {
            match (key.symbol().unwrap_or_else(|| self.symbols.intern(&self.describe(key))), &value.value) {
                (MERGE, Value::List(sources)) => merged.extend(sources.iter()),
                (MERGE, _) => merged.push(value),
                (key, _) => entries.push((key, value.clone())),
            }
        }
        for source in merged {
            entries.extend_from_slice(self.entries(source, "a mapping to merge")?);
        }
        entries.sort_by_key(|entry| entry.0);
        entries.dedup_by_key(|entry| entry.0);
        Ok(Node { value: Value::Map(entries.into()), at })
    }

    fn alias(&self, anchored: &Node, at: Position) -> Node {
        Node { value: anchored.value.clone(), at }
    }
}
