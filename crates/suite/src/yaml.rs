//! YAML as a tree of located text. Scalars stay untyped, since only their key knows what they mean.

use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use kernelproof_input::yaml::{Dialect, Position, documents};
use kernelproof_input::{Budget, Place, Problem};

/// Aliases share their anchor's node, so a tree never outgrows its file.
#[derive(Clone)]
pub struct Node {
    pub place: Place,
    shape: Rc<Shape>,
}

pub enum Shape {
    Empty,
    Text(String),
    List(Vec<Node>),
    /// With merge keys applied.
    Map(Vec<Entry>),
}

#[derive(Clone)]
pub struct Entry {
    /// In lower case.
    pub key: String,
    /// Of the key.
    pub place: Place,
    pub value: Node,
}

impl Node {
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// The trimmed text of a scalar. `wanted` says what belongs here.
    pub fn text(&self, wanted: &str) -> Result<&str, Problem> {
        match self.shape() {
            Shape::Text(text) => Ok(text),
            _ => Err(self.unexpected(wanted)),
        }
    }

    pub fn entries(&self, wanted: &str) -> Result<&[Entry], Problem> {
        match self.shape() {
            Shape::Map(entries) => Ok(entries),
            _ => Err(self.unexpected(wanted)),
        }
    }

    pub fn unexpected(&self, wanted: &str) -> Problem {
        let found = match self.shape() {
            Shape::Empty => "nothing".into(),
            Shape::Text(text) => format!("`{text}`"),
            Shape::List(_) => "a list".into(),
            Shape::Map(_) => "a mapping".into(),
        };
        self.place.problem(format!("expected {wanted}, found {found}"))
    }
}

impl Entry {
    /// The value's items. One item needs no list, and lists in a list are spliced, as aliases need.
    pub fn items(&self) -> Result<Vec<&Node>, Problem> {
        self.items_keeping(|_| false)
    }

    /// Like [`Entry::items`], but a list that `is_item` accepts stays whole.
    pub fn items_keeping(&self, is_item: impl Fn(&[Node]) -> bool) -> Result<Vec<&Node>, Problem> {
        let (mut items, mut pending) = (Vec::new(), vec![&self.value]);
        let refuse =
            |place: &Place, what| place.problem(format!("`{}` has {what}; give a value or remove it", self.key));
        while let Some(node) = pending.pop() {
            match node.shape() {
                Shape::Empty => return Err(refuse(&self.place, "an empty value")),
                Shape::List(list) if list.is_empty() => return Err(refuse(&node.place, "an empty list")),
                Shape::List(list) if !is_item(list) => pending.extend(list.iter().rev()),
                _ => items.push(node),
            }
        }
        Ok(items)
    }

    /// Reads each item, which must be text, with `parse`.
    pub fn parse_each<T>(&self, parse: impl Fn(&str) -> Result<T, String>) -> Result<Vec<T>, Problem> {
        let wanted = format!("a value for `{}`", self.key);
        let read = |item: &Node| parse(item.text(&wanted)?).map_err(|message| item.place.problem(message));
        self.items()?.into_iter().map(read).collect()
    }
}

/// Reads the one document in `text`.
pub fn parse(file: &str, text: &str, budget: &mut Budget) -> Result<Node, Problem> {
    let mut dialect = Located { file: file.into() };
    let mut roots = documents(text, &mut dialect, budget)?;
    roots.retain(|(_, root)| !matches!(root.shape(), Shape::Empty));
    if let Some(&(second, _)) = roots.get(1) {
        return Err(dialect.place(second).problem("a suite is one YAML document; remove this `---`, or use `include`"));
    }
    let start = dialect.place(Position { line: 1, column: 1 });
    roots.pop().map(|(_, root)| root).ok_or_else(|| start.problem("the file is empty; a suite starts with `tests:`"))
}

struct Located {
    file: Arc<str>,
}

impl Located {
    fn node(&self, shape: Shape, at: Position) -> Node {
        Node { place: self.place(at), shape: Rc::new(shape) }
    }
}

impl Dialect for Located {
    type Node = Node;

    fn place(&self, at: Position) -> Place {
        Place::File { name: self.file.clone(), line: at.line as usize, column: at.column as usize }
    }

    fn scalar(&mut self, text: &str, is_plain: bool, at: Position) -> Node {
        let text = text.trim();
        let is_null = is_plain && (text == "~" || text.eq_ignore_ascii_case("null"));
        self.node(if is_null || text.is_empty() { Shape::Empty } else { Shape::Text(text.to_owned()) }, at)
    }

    fn list(&mut self, items: &[Node], at: Position) -> Node {
        self.node(Shape::List(items.to_vec()), at)
    }

    fn map(&mut self, keys_and_values: &[[Node; 2]], at: Position) -> Result<Node, Problem> {
        Ok(self.node(Shape::Map(entries(keys_and_values)?), at))
    }

    fn alias(&self, anchored: &Node, at: Position) -> Node {
        Node { place: self.place(at), shape: anchored.shape.clone() }
    }
}

/// Pairs up a mapping's keys and values. Its own keys beat merged ones, and earlier merges later ones.
fn entries(pairs: &[[Node; 2]]) -> Result<Vec<Entry>, Problem> {
    let (mut written, mut keys) = (Vec::new(), HashSet::new());
    for [key, value] in pairs {
        let entry = Entry { key: key.text("a key")?.to_lowercase(), place: key.place.clone(), value: value.clone() };
        if !keys.insert(entry.key.clone()) {
            return Err(entry
                .place
                .problem(format!("`{}` is given twice; keep one, with a list if needed", entry.key)));
        }
        written.push(entry);
    }
    let mut entries = Vec::new();
    for entry in written {
        if entry.key != "<<" {
            entries.push(entry);
            continue;
        }
        for source in entry.items()? {
            let merged = source.entries("a mapping to merge")?.iter();
            entries.extend(merged.filter(|merged| keys.insert(merged.key.clone())).cloned());
        }
    }
    Ok(entries)
}
