//! Builds trees from YAML, within the limits. A dialect says what the nodes are.

use std::collections::HashMap;

use saphyr_parser::{Event, Marker, Parser, ScalarStyle, StrInput};

use crate::error::{Place, Problem};
use crate::limits::{Budget, MAX_DEPTH, MAX_VALUE_BYTES};

/// In the parsed text, counting from 1.
#[derive(Clone, Copy, Debug, Default)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

impl Position {
    fn of(marker: &Marker) -> Self {
        Self { line: marker.line() as u32, column: marker.col() as u32 + 1 }
    }
}

pub trait Dialect {
    /// Cloning one must not copy what is in it, so that a tree never outgrows its file.
    type Node: Clone;

    fn place(&self, at: Position) -> Place;
    /// A plain scalar has no quotes.
    fn scalar(&mut self, text: &str, is_plain: bool, at: Position) -> Self::Node;
    fn list(&mut self, items: &[Self::Node], at: Position) -> Self::Node;
    fn map(&mut self, keys_and_values: &[[Self::Node; 2]], at: Position) -> Result<Self::Node, Problem>;
    fn alias(&self, anchored: &Self::Node, at: Position) -> Self::Node;
}

/// Each document's root, with where the document starts.
pub fn documents<D: Dialect>(
    text: &str,
    dialect: &mut D,
    budget: &mut Budget,
) -> Result<Vec<(Position, D::Node)>, Problem> {
    let parser = Parser::new_from_str(text);
    let mut builder = Builder { parser, dialect, budget, nodes: Vec::new(), anchors: HashMap::new(), cut_off_at: None };
    let mut starts = Vec::new();
    loop {
        match builder.next()? {
            (Event::StreamEnd, _) => return Ok(starts.into_iter().zip(builder.nodes).collect()),
            (Event::DocumentStart(_), at) => {
                builder.cut_off_at = (!builder.anchors.is_empty()).then_some(at);
                builder.anchors.clear();
                starts.extend(builder.node(0)?.map(|_| at));
            }
            _ => {}
        }
    }
}

#[derive(Clone, Copy)]
struct Size {
    /// Roughly the bytes that a node would take with its aliases written out.
    weight: usize,
    /// Levels of lists and mappings in it.
    height: usize,
}

struct Builder<'a, D: Dialect> {
    parser: Parser<'a, StrInput<'a>>,
    dialect: &'a mut D,
    budget: &'a mut Budget,
    /// Finished nodes whose parent is not.
    nodes: Vec<D::Node>,
    anchors: HashMap<usize, (D::Node, Size)>,
    /// The start of this document, if the one before it had anchors.
    cut_off_at: Option<Position>,
}

impl<'a, D: Dialect> Builder<'a, D> {
    fn problem(&self, at: Position, message: String) -> Problem {
        self.dialect.place(at).problem(message)
    }

    fn too_deep(&self, at: Position) -> Problem {
        self.problem(at, format!("lists and mappings nest deeper than the limit of {MAX_DEPTH} levels"))
    }

    fn next(&mut self) -> Result<(Event<'a>, Position), Problem> {
        let error = match self.parser.next_event().unwrap_or(Ok((Event::StreamEnd, Default::default()))) {
            Ok((event, span)) => return Ok((event, Position::of(&span.start))),
            Err(error) => error,
        };
        let (at, info) = (Position::of(error.marker()), error.info());
        let hint = match self.cut_off_at.filter(|_| self.anchors.is_empty()).map(|at| self.dialect.place(at)) {
            _ if info.contains("recursion limit") => return Err(self.too_deep(at)),
            Some(Place::File { line, .. }) if info.contains("unknown anchor") => format!(
                "; the `---` on line {line} starts a new document, which has none of the anchors or includes above it; remove that line"
            ),
            _ if info.contains("anchor") => "; text that starts with `*` needs quotes".into(),
            _ => String::new(),
        };
        Err(self.problem(at, format!("invalid YAML: {info}{hint}")))
    }

    /// Adds the next node to `nodes`. `None` is the end of the enclosing list or mapping.
    fn node(&mut self, depth: usize) -> Result<Option<Size>, Problem> {
        let ((event, at), first) = (self.next()?, self.nodes.len());
        let (anchor, size, node) = match event {
            Event::Scalar(.., Some(tag)) | Event::SequenceStart(_, Some(tag)) | Event::MappingStart(_, Some(tag)) => {
                return Err(self.problem(at, format!("the YAML tag `{tag}` means nothing in a suite; remove it")));
            }
            Event::Scalar(text, ..) if text.len() > MAX_VALUE_BYTES => {
                return Err(self.problem(at, format!("`{text}` is longer than the limit of {MAX_VALUE_BYTES} bytes")));
            }
            Event::Alias(anchor) => return self.alias(anchor, depth, at).map(Some),
            Event::Scalar(text, style, anchor, None) => {
                let size = Size { weight: text.len() + 1, height: 0 };
                (anchor, size, self.dialect.scalar(&text, style == ScalarStyle::Plain, at))
            }
            Event::SequenceStart(anchor, None) => {
                (anchor, self.children(depth, at)?, self.dialect.list(&self.nodes[first..], at))
            }
            Event::MappingStart(anchor, None) => {
                (anchor, self.children(depth, at)?, self.dialect.map(self.nodes[first..].as_chunks().0, at)?)
            }
            _ => return Ok(None),
        };
        // The parser numbers anchors from 1.
        if anchor != 0 {
            self.anchors.insert(anchor, (node.clone(), size));
        }
        self.nodes.truncate(first);
        self.nodes.push(node);
        Ok(Some(size))
    }

    fn children(&mut self, depth: usize, at: Position) -> Result<Size, Problem> {
        if depth >= MAX_DEPTH {
            return Err(self.too_deep(at));
        }
        let mut size = Size { weight: 1, height: 0 };
        while let Some(child) = self.node(depth + 1)? {
            size = Size { weight: size.weight + child.weight, height: size.height.max(child.height + 1) };
        }
        Ok(size)
    }

    fn alias(&mut self, anchor: usize, depth: usize, at: Position) -> Result<Size, Problem> {
        let Some((node, size)) = self.anchors.get(&anchor) else {
            return Err(self.problem(at, "this alias is inside its own anchor".into()));
        };
        if depth + size.height > MAX_DEPTH {
            return Err(self.too_deep(at));
        }
        self.budget.spend_bytes(size.weight, "this alias", &self.dialect.place(at))?;
        self.nodes.push(self.dialect.alias(node, at));
        Ok(*size)
    }
}
