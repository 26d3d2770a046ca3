//! YAML as a tree of located text. Scalars stay untyped, since only their key knows what they mean.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use saphyr_parser::{Event, Marker, Parser, ScalarStyle, StrInput};

use crate::error::{Place, Problem};
use crate::limits::{Budget, MAX_DEPTH, MAX_VALUE_BYTES};

/// Aliases share their anchor's node, so a tree never outgrows its file.
#[derive(Clone)]
pub struct Node {
    pub place: Place,
    shape: Rc<Shape>,
    /// Roughly the bytes that it would take with its aliases written out.
    weight: usize,
    /// Levels of lists and mappings in it.
    height: usize,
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
    let mut builder =
        Builder { parser: Parser::new_from_str(text), file: file.into(), anchors: HashMap::new(), budget };
    let mut root = None;
    loop {
        match builder.next()? {
            (Event::StreamEnd, _) => break,
            (Event::DocumentStart(_), place) => {
                let document = builder.node(0)?.filter(|node| !matches!(node.shape(), Shape::Empty));
                if document.is_some() && root.is_some() {
                    return Err(place.problem("a suite is one YAML document; remove this `---`, or use `include`"));
                }
                root = root.or(document);
            }
            _ => {}
        }
    }
    let start = Place::File { name: builder.file, line: 1, column: 1 };
    root.ok_or_else(|| start.problem("the file is empty; a suite starts with `tests:`"))
}

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    file: Arc<str>,
    anchors: HashMap<usize, Node>,
    budget: &'a mut Budget,
}

impl<'a> Builder<'a> {
    fn place(&self, marker: &Marker) -> Place {
        Place::File { name: self.file.clone(), line: marker.line(), column: marker.col() + 1 }
    }

    fn next(&mut self) -> Result<(Event<'a>, Place), Problem> {
        match self.parser.next_event().unwrap_or(Ok((Event::StreamEnd, Default::default()))) {
            Ok((event, span)) => Ok((event, self.place(&span.start))),
            Err(error) if error.info().contains("recursion limit") => Err(too_deep(&self.place(error.marker()))),
            Err(error) => {
                let is_star = error.info().contains("anchor");
                let hint = if is_star { "; text that starts with `*` needs quotes" } else { "" };
                Err(self.place(error.marker()).problem(format!("invalid YAML: {}{hint}", error.info())))
            }
        }
    }

    /// The next node, or `None` at the end of the enclosing list or mapping.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Problem> {
        let (event, place) = self.next()?;
        let (anchor, shape, children) = match event {
            Event::Scalar(.., Some(tag)) | Event::SequenceStart(_, Some(tag)) | Event::MappingStart(_, Some(tag)) => {
                return Err(place.problem(format!("the YAML tag `{tag}` means nothing in a suite; remove it")));
            }
            Event::Scalar(text, ..) if text.len() > MAX_VALUE_BYTES => {
                return Err(place.problem(format!("`{text}` is longer than the limit of {MAX_VALUE_BYTES} bytes")));
            }
            Event::Alias(anchor) => return self.alias(anchor, depth, place).map(Some),
            Event::Scalar(text, style, anchor, None) => (anchor, scalar(text.trim(), style), Vec::new()),
            Event::SequenceStart(anchor, None) => {
                let children = self.children(depth, &place)?;
                (anchor, Shape::List(children.clone()), children)
            }
            Event::MappingStart(anchor, None) => {
                let children = self.children(depth, &place)?;
                (anchor, Shape::Map(entries(&children)?), children)
            }
            _ => return Ok(None),
        };
        let own_weight = if let Shape::Text(text) = &shape { text.len() + 1 } else { 1 };
        let weight = own_weight + children.iter().map(|child| child.weight).sum::<usize>();
        let height = children.iter().map(|child| child.height + 1).max().unwrap_or(0);
        let node = Node { place, shape: Rc::new(shape), weight, height };
        // The parser numbers anchors from 1.
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        Ok(Some(node))
    }

    fn children(&mut self, depth: usize, place: &Place) -> Result<Vec<Node>, Problem> {
        if depth >= MAX_DEPTH {
            return Err(too_deep(place));
        }
        std::iter::from_fn(|| self.node(depth + 1).transpose()).collect()
    }

    fn alias(&mut self, anchor: usize, depth: usize, place: Place) -> Result<Node, Problem> {
        let node = self.anchors.get(&anchor).ok_or_else(|| place.problem("this alias is inside its own anchor"))?;
        if depth + node.height > MAX_DEPTH {
            return Err(too_deep(&place));
        }
        self.budget.spend_bytes(node.weight, "this alias", &place)?;
        Ok(Node { place, ..node.clone() })
    }
}

fn too_deep(place: &Place) -> Problem {
    place.problem(format!("lists and mappings nest deeper than the limit of {MAX_DEPTH} levels"))
}

fn scalar(text: &str, style: ScalarStyle) -> Shape {
    let is_null = style == ScalarStyle::Plain && (text == "~" || text.eq_ignore_ascii_case("null"));
    if is_null || text.is_empty() { Shape::Empty } else { Shape::Text(text.to_owned()) }
}

/// Pairs up a mapping's keys and values. Its own keys beat merged ones, and earlier merges later ones.
fn entries(children: &[Node]) -> Result<Vec<Entry>, Problem> {
    let (mut written, mut keys) = (Vec::new(), HashSet::new());
    for [key, value] in children.as_chunks().0 {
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
