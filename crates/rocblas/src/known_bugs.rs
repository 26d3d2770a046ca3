//! A document's `Known bugs`: patterns that move cases to the category `known_bug`.

use glob::Pattern;
use kernelproof_input::Problem;

use crate::field::Field;
use crate::schema::{Kind, Schema};
use crate::tree::{Context, EMPTY, Entry, KNOWN_BUG, Symbol};

pub struct KnownBug {
    function: Option<Pattern>,
    /// Slots, and what they must hold.
    cells: Vec<(usize, i64)>,
    platforms: Symbol,
}

impl KnownBug {
    /// Patterns that can match no case are left out.
    pub fn read_all(root: &[Entry], schema: &Schema, context: &mut Context) -> Result<Vec<Self>, Problem> {
        let mut bugs = Vec::new();
        for item in context.list_under(root, "Known bugs")? {
            bugs.extend(Self::read(context.entries(item, "a mapping of the fields of a known bug")?, schema, context));
        }
        Ok(bugs)
    }

    fn read(entries: &[Entry], schema: &Schema, context: &mut Context) -> Option<Self> {
        let mut bug = Self { function: None, cells: Vec::new(), platforms: EMPTY };
        for (key, node) in entries {
            let text = node.symbol().map(|symbol| context.symbols.text(symbol));
            match Field::with_key(context.symbols.text(*key)) {
                Some(Field::Category) => {}
                Some(Field::Function) => bug.function = Some(Pattern::new(text?).ok()?),
                Some(Field::KnownBugPlatforms) => {
                    let names = text.unwrap_or_default().split([' ', '\t', ',', ':']).filter(|name| !name.is_empty());
                    bug.platforms = context.symbols.intern(&Vec::from_iter(names).join(" "));
                }
                _ => {
                    let slot = schema.slots.iter().position(|&(own, kind)| own == *key && kind != Kind::Ignored)?;
                    bug.cells.push((slot, schema.cell(schema.slots[slot].1, &node.value, context)?));
                }
            }
        }
        Some(bug)
    }

    fn matches(&self, cells: &[i64], schema: &Schema, function: &str) -> bool {
        let is_equal = |&(slot, wanted): &(usize, i64)| match schema.slots[slot].1 {
            Kind::Float => f64::from_bits(cells[slot] as u64) == f64::from_bits(wanted as u64),
            _ => cells[slot] == wanted,
        };
        self.cells.iter().all(is_equal) && self.function.as_ref().is_none_or(|pattern| pattern.matches(function))
    }
}

/// Applies the first pattern that matches.
pub fn apply(bugs: &[KnownBug], cells: &mut [i64], schema: &Schema, context: &Context) {
    cells[Field::KnownBugPlatforms.slot()] = EMPTY.into();
    let text = |field: Field| context.symbols.text(cells[field.slot()] as Symbol);
    let bug = bugs.iter().find(|bug| bug.matches(cells, schema, text(Field::Function)));
    // rocBLAS takes any part of that word for the category itself.
    match bug.filter(|_| !"known_bug".contains(text(Field::Category))).map(|bug| bug.platforms) {
        None => {}
        Some(EMPTY) => cells[Field::Category.slot()] = KNOWN_BUG.into(),
        Some(platforms) => cells[Field::KnownBugPlatforms.slot()] = platforms.into(),
    }
}
