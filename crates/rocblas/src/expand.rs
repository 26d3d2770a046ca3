//! Multiplies out a test's groups, lists and ranges, depth first and in place.
//!
//! Each key has a slot. A branch overwrites a few slots and puts them back when it is done.

use kernelproof_input::Problem;
use kernelproof_input::yaml::Position;

use crate::derive::Draft;
use crate::field::Field;
use crate::known_bugs::{self, KnownBug};
use crate::routine::split_typed;
use crate::schema::{Kind, MAX_SLOTS, Schema, too_many_keys};
use crate::tree::{Context, Entry, Node, Symbol, Value};

/// Combinations in one suite. rocBLAS's own has a sixth of this.
const MAX_COMBINATIONS: u64 = 10_000_000;
/// Choices that lead to one case. Only `Functions` that name each other need more.
const MAX_CHOICES: usize = 256;
const NO_SLOT: u8 = u8::MAX;

static NOTHING: Node = Node { value: Value::Null, at: Position { line: 1, column: 1 } };

/// A YAML document that has tests.
pub struct Document {
    pub root: Node,
    pub schema: Schema,
    pub known_bugs: Vec<KnownBug>,
}

/// A completed case, which may repeat an earlier one.
pub struct Leaf<'a> {
    pub cells: &'a [i64],
    pub calls: Option<u64>,
    /// Keys that mean nothing, each at its first case in the document.
    pub unknown_keys: &'a [(Symbol, &'a Node)],
    /// What gave the function.
    pub function: &'a Node,
}

#[derive(Clone, Copy)]
enum Group {
    Plain(usize),
    /// The first slot takes each key of the mapping in it, and the second that key's value.
    Pair(usize, usize),
}

/// Sets of slots.
#[derive(Clone, Copy, Default)]
struct State {
    present: u128,
    /// They hold a list, a range or a mapping, or else what their field does not take.
    unsettled: u128,
}

/// How many ways there are, if every branch so far is like the present one, and how many choices were made.
#[derive(Clone, Copy)]
struct Path {
    breadth: u64,
    choices: usize,
}

pub struct Expander<'a> {
    context: &'a Context,
    document: &'a Document,
    root: &'a [Entry],
    groups: Vec<Group>,
    group_slots: u128,
    /// Slots whose list is one value.
    unexpanded: u128,
    /// Slots whose key needs no warning.
    understood: u128,
    slots: Vec<(Symbol, Kind)>,
    slot_of: Vec<u8>,
    /// Of each slot's key, in code-point order.
    ranks: [u8; MAX_SLOTS],
    nodes: [&'a Node; MAX_SLOTS],
    cells: [i64; MAX_SLOTS],
    state: State,
    /// What was overwritten, to be put back.
    trail: Vec<(usize, &'a Node, i64)>,
    completed: Vec<i64>,
    test: &'a Node,
    combinations: &'a mut u64,
    visit: &'a mut dyn FnMut(Leaf),
}

fn each(mut slots: u128) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let slot = (slots != 0).then(|| slots.trailing_zeros() as usize);
        slots &= slots.wrapping_sub(1);
        slot
    })
}

impl<'a> Expander<'a> {
    /// Visits every case of `document`. `combinations` counts those of the whole suite.
    pub fn run(
        document: &'a Document,
        context: &'a Context,
        combinations: &'a mut u64,
        visit: &'a mut dyn FnMut(Leaf),
    ) -> Result<(), Problem> {
        let (root, schema) = (context.entries(&document.root, "a mapping")?, &document.schema);
        let mut slot_of = vec![NO_SLOT; context.symbols.count()];
        (0..).zip(&schema.slots).for_each(|(slot, &(key, _))| slot_of[key as usize] = slot);
        let mut slots = schema.slots.clone();
        slots[Field::StrideScale.slot()].1 = Kind::Float;
        slots[Field::CallCount.slot()].1 = Kind::Integer { bits: 64, is_signed: true };
        let mut expander = Self {
            context,
            document,
            root,
            groups: Vec::new(),
            group_slots: 0,
            unexpanded: 0,
            understood: schema.declared | Field::StrideScale.bit() | Field::CallCount.bit(),
            slots,
            slot_of,
            ranks: [0; MAX_SLOTS],
            nodes: [&NOTHING; MAX_SLOTS],
            cells: [0; MAX_SLOTS],
            state: State::default(),
            trail: Vec::new(),
            completed: vec![0; schema.slots.len()],
            test: &document.root,
            combinations,
            visit,
        };
        expander.rank_slots();
        expander.read_groups()?;
        expander.overlay(context.map_under(root, "Defaults")?)?;
        for test in context.list_under(root, "Tests")? {
            expander.test = test;
            let entries = context.entries(test, "a test, which is a mapping")?;
            expander.branch(Path { breadth: 1, choices: 0 }, |this| this.overlay(entries))?;
        }
        Ok(())
    }

    fn read_groups(&mut self) -> Result<(), Problem> {
        let context = self.context;
        let key = |node: &Node| node.symbol().ok_or_else(|| context.unexpected(node, "a key"));
        for item in context.list_under(self.root, "Dictionary lists to expand")? {
            let group = match &item.value {
                Value::Map(pair) if pair.len() == 1 => {
                    Group::Pair(self.slot(pair[0].0, item)?, self.slot(key(&pair[0].1)?, item)?)
                }
                _ => Group::Plain(self.slot(key(item)?, item)?),
            };
            let (Group::Plain(slot) | Group::Pair(slot, _)) = group;
            self.group_slots |= 1 << slot;
            self.groups.push(group);
        }
        for item in context.list_under(self.root, "Lists to not expand")? {
            self.unexpanded |= 1 << self.slot(key(item)?, item)?;
        }
        Ok(())
    }

    fn rank_slots(&mut self) {
        let mut order = Vec::from_iter(0..self.slots.len());
        order.sort_by_key(|&slot| self.context.symbols.text(self.slots[slot].0));
        (0..).zip(order).for_each(|(rank, slot)| self.ranks[slot] = rank);
    }

    #[inline]
    fn slot(&mut self, key: Symbol, node: &Node) -> Result<usize, Problem> {
        if self.slot_of[key as usize] == NO_SLOT {
            if self.slots.len() == MAX_SLOTS {
                return Err(too_many_keys(node, self.context));
            }
            self.slot_of[key as usize] = self.slots.len() as u8;
            self.slots.push((key, Kind::Ignored));
            self.rank_slots();
        }
        Ok(self.slot_of[key as usize].into())
    }

    /// Gives a slot `value`, which `node` holds or stands for.
    #[inline]
    fn set(&mut self, slot: usize, node: &'a Node, value: &Value) {
        let cell = match value {
            Value::List(_) | Value::Range(_) | Value::Map(_) => None,
            _ => self.document.schema.cell(self.slots[slot].1, value, self.context),
        };
        self.trail.push((slot, self.nodes[slot], self.cells[slot]));
        (self.nodes[slot], self.cells[slot]) = (node, cell.unwrap_or(0));
        let bit = 1 << slot;
        self.state.present |= bit;
        self.state.unsettled = if cell.is_none() { self.state.unsettled | bit } else { self.state.unsettled & !bit };
    }

    /// Like [`Self::set`] for a value that is in no node, so that a refusal cannot wait.
    fn set_now(&mut self, slot: usize, node: &'a Node, value: Value) -> Result<(), Problem> {
        self.set(slot, node, &value);
        match self.state.unsettled >> slot & 1 {
            0 => Ok(()),
            _ => Err(self.refusal(slot, &Node { value, at: node.at })),
        }
    }

    fn remove(&mut self, slot: usize) {
        self.state.present &= !(1 << slot);
        self.state.unsettled &= !(1 << slot);
    }

    fn overlay(&mut self, entries: &'a [Entry]) -> Result<(), Problem> {
        for (key, node) in entries {
            let slot = self.slot(*key, node)?;
            self.set(slot, node, &node.value);
        }
        Ok(())
    }

    fn too_many(&self, node: &Node) -> Problem {
        let limit = format!("the limit of {MAX_COMBINATIONS} combinations");
        self.context.problem(
            node,
            format!("this takes the suite past {limit}; use larger steps, or groups that tie values together"),
        )
    }

    /// The path into one of the `ways` that `node` offers.
    fn fork(&mut self, path: Path, ways: u64, node: &Node) -> Result<Path, Problem> {
        // A dead end takes time too.
        *self.combinations += u64::from(ways == 0);
        let path = Path { breadth: path.breadth.saturating_mul(ways), choices: path.choices + 1 };
        if path.breadth > MAX_COMBINATIONS || *self.combinations > MAX_COMBINATIONS {
            Err(self.too_many(node))
        } else if path.choices > MAX_CHOICES {
            Err(self.context.problem(node, format!("this is still expanding after the limit of {MAX_CHOICES} steps")))
        } else {
            Ok(path)
        }
    }

    #[inline]
    fn branch(&mut self, path: Path, change: impl FnOnce(&mut Self) -> Result<(), Problem>) -> Result<(), Problem> {
        let (state, mark) = (self.state, self.trail.len());
        change(self)?;
        self.expand(path)?;
        for (slot, node, cell) in self.trail.drain(mark..).rev() {
            (self.nodes[slot], self.cells[slot]) = (node, cell);
        }
        self.state = state;
        Ok(())
    }

    fn expand(&mut self, path: Path) -> Result<(), Problem> {
        let unsettled = self.state.unsettled;
        for index in 0..if unsettled & self.group_slots == 0 { 0 } else { self.groups.len() } {
            let group @ (Group::Plain(slot) | Group::Pair(slot, _)) = self.groups[index];
            let node = self.nodes[slot];
            match (group, &node.value) {
                _ if unsettled >> slot & 1 == 0 => {}
                (Group::Plain(_), Value::List(items)) => return self.expand_group(slot, items, path),
                (Group::Plain(_), Value::Map(_)) => return self.expand_group(slot, std::slice::from_ref(node), path),
                (Group::Pair(_, other), Value::Map(entries)) => return self.expand_pair([slot, other], entries, path),
                _ => {}
            }
        }
        let branches = |&slot: &usize| match self.nodes[slot].value {
            Value::List(_) => self.unexpanded >> slot & 1 == 0,
            Value::Range(_) => true,
            _ => false,
        };
        match each(unsettled).filter(branches).min_by_key(|&slot| self.ranks[slot]) {
            Some(slot) => self.expand_values(slot, path),
            None if self.state.present & Field::TypedName.bit() != 0 => self.expand_typed_name(path),
            None => self.complete(),
        }
    }

    fn expand_group(&mut self, slot: usize, items: &'a [Node], path: Path) -> Result<(), Problem> {
        let path = self.fork(path, items.len() as u64, self.nodes[slot])?;
        self.remove(slot);
        for item in items {
            let Value::Map(entries) = &item.value else {
                let key = self.context.symbols.text(self.slots[slot].0);
                return Err(self.context.unexpected(item, &format!("a mapping of fields in `{key}`")));
            };
            self.branch(path, |this| this.overlay(entries))?;
        }
        Ok(())
    }

    fn expand_pair(&mut self, slots: [usize; 2], entries: &'a [Entry], path: Path) -> Result<(), Problem> {
        let node = self.nodes[slots[0]];
        let path = self.fork(path, entries.len() as u64, node)?;
        let mut entries = Vec::from_iter(entries);
        entries.sort_by_key(|entry| self.context.symbols.text(entry.0));
        entries.into_iter().try_for_each(|(key, value)| {
            self.branch(path, |this| {
                this.set(slots[1], value, &value.value);
                this.set_now(slots[0], node, Value::Text(*key))
            })
        })
    }

    fn expand_values(&mut self, slot: usize, path: Path) -> Result<(), Problem> {
        let node = self.nodes[slot];
        match &node.value {
            Value::List(items) => {
                let path = self.fork(path, items.len() as u64, node)?;
                items.iter().try_for_each(|item| {
                    self.branch(path, |this| {
                        this.set(slot, item, &item.value);
                        Ok(())
                    })
                })
            }
            Value::Range(range) => {
                let count = range.count().ok_or_else(|| self.context.problem(node, "this range has a step of 0"))?;
                let path = self.fork(path, count, node)?;
                let values = (0..count as i64).map(|index| range.start.wrapping_add(index.wrapping_mul(range.step)));
                values
                    .into_iter()
                    .try_for_each(|value| self.branch(path, |this| this.set_now(slot, node, Value::Integer(value))))
            }
            _ => unreachable!("only lists and ranges have values to expand"),
        }
    }

    fn expand_typed_name(&mut self, path: Path) -> Result<(), Problem> {
        let (context, node) = (self.context, self.nodes[Field::TypedName.slot()]);
        let name = node.symbol().ok_or_else(|| context.unexpected(node, "a name such as `rocblas_sgemm`"))?;
        let path = self.fork(path, 1, node)?;
        self.remove(Field::TypedName.slot());
        if let Some((_, fields)) = context.map_under(self.root, "Functions")?.iter().find(|entry| entry.0 == name) {
            return self.branch(path, |this| this.overlay(context.entries(fields, "a mapping of fields")?));
        }
        let text = |text: &str| Value::Text(context.symbols.find(text).expect("typed names were interned in parts"));
        let (function, types) = split_typed(context.symbols.text(name));
        self.branch(path, |this| {
            if let Some([a, b]) = types {
                let fields = [Field::AType, Field::BType, Field::CType, Field::DType, Field::ComputeType];
                for (field, dtype) in fields.into_iter().zip([a, b, a, a, a]) {
                    this.set_now(field.slot(), node, text(dtype))?;
                }
            }
            this.set_now(Field::Function.slot(), node, text(&function))
        })
    }

    fn refusal(&self, slot: usize, node: &Node) -> Problem {
        match self.document.schema.declared >> slot & 1 {
            0 => self.context.unexpected(node, "a number"),
            _ => self.document.schema.refusal(slot, node, self.context),
        }
    }

    fn complete(&mut self) -> Result<(), Problem> {
        let (context, schema, State { present, unsettled }) = (self.context, &self.document.schema, self.state);
        *self.combinations += 1;
        if *self.combinations > MAX_COMBINATIONS {
            return Err(self.too_many(self.test));
        }
        if let Some(slot) = each(unsettled).find(|&slot| self.slots[slot].1 != Kind::Ignored) {
            return Err(self.refusal(slot, self.nodes[slot]));
        }
        let take = |cells: &mut [i64], field: Field| {
            Some(std::mem::take(&mut cells[field.slot()])).filter(|_| present & field.bit() != 0)
        };
        self.completed.copy_from_slice(&self.cells[..schema.slots.len()]);
        let calls = take(&mut self.completed, Field::CallCount).map(|calls| calls.max(0) as u64);
        let scale = take(&mut self.completed, Field::StrideScale);
        let mut draft = Draft { cells: &mut self.completed, present, symbols: &context.symbols };
        if let Some(scale) = scale {
            draft.scale_strides(f64::from_bits(scale as u64));
        }
        draft.fill_absent();
        if let Some(slot) = each(schema.declared & !draft.present).next() {
            let key = context.symbols.text(self.slots[slot].0);
            let remedy = if key.ends_with("_type") { ", which a `precision` would give" } else { "" };
            return Err(context.problem(self.test, format!("this test lacks `{key}`{remedy}")));
        }
        known_bugs::apply(&self.document.known_bugs, &mut self.completed, schema, context);
        let mut unknown_keys = Vec::new();
        for slot in each(present & !self.understood) {
            unknown_keys.push((self.slots[slot].0, self.nodes[slot]));
            self.understood |= 1 << slot;
        }
        let function = self.nodes[Field::Function.slot()];
        (self.visit)(Leaf { cells: &self.completed, calls, unknown_keys: &unknown_keys, function });
        Ok(())
    }
}
