//! The fields of a case and their types, as a document's `Datatypes` and `Arguments` declare them.

use std::collections::HashMap;

use kernelproof_input::Problem;

use crate::field::Field;
use crate::tree::{Context, EMPTY, Entry, Node, Symbol, Value};

/// Distinct keys in one document's tests, so that a set of them is a `u128`.
pub const MAX_SLOTS: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Integer {
        bits: u32,
        is_signed: bool,
    },
    /// Its cell holds the bits.
    Float,
    Bool,
    /// Its cell holds the symbol.
    Text {
        max_bytes: usize,
    },
    /// The number of its declaration.
    Enum(usize),
    /// Not a field. Its cell stays zero.
    Ignored,
}

pub struct Schema {
    /// The key and type of each slot. Every [`Field`] comes first, declared or not.
    pub slots: Vec<(Symbol, Kind)>,
    /// The slots that `Arguments` lists.
    pub declared: u128,
    /// Members of every enum and their aliases, by symbol.
    members: Vec<Option<i64>>,
    enums: Vec<Vec<(Symbol, i64)>>,
}

impl Schema {
    pub fn read(root: &[Entry], context: &Context) -> Result<Self, Problem> {
        let key = |field: &Field| context.symbols.find(field.key()).expect("fields are always interned");
        let slots = Field::ALL.iter().map(|field| (key(field), Kind::Ignored)).collect();
        let mut schema = Self { slots, declared: 0, members: Vec::new(), enums: Vec::new() };
        let mut types = HashMap::new();
        for item in context.list_under(root, "Datatypes")? {
            for (name, declaration) in context.entries(item, "a mapping that declares types")? {
                schema.declare(*name, declaration, &mut types, context)?;
            }
        }
        for item in context.list_under(root, "Arguments")? {
            for (key, type_name) in context.entries(item, "`FIELD: TYPE`")? {
                let kind = kind_named(type_name, &types, context)?;
                let slot = schema.slots.iter().position(|slot| slot.0 == *key).unwrap_or(schema.slots.len());
                if slot == MAX_SLOTS {
                    return Err(too_many_keys(item, context));
                }
                if let Some(wanted) = Field::ALL.get(slot).and_then(|&field| unsuitable(field, kind)) {
                    return Err(context.unexpected(type_name, wanted));
                }
                schema.slots.resize(schema.slots.len().max(slot + 1), (*key, kind));
                schema.slots[slot].1 = kind;
                schema.declared |= 1 << slot;
            }
        }
        Ok(schema)
    }

    fn declare(
        &mut self,
        name: Symbol,
        declaration: &Node,
        types: &mut HashMap<Symbol, Kind>,
        context: &Context,
    ) -> Result<(), Problem> {
        if let Value::Map(parts) = &declaration.value {
            let mut members = Vec::new();
            for (member, number) in context.map_under(parts, "attr")? {
                let Value::Integer(number) = number.value else { return Err(context.unexpected(number, "an integer")) };
                self.define(*member, number);
                members.push((*member, number));
            }
            types.insert(name, Kind::Enum(self.enums.len()));
            self.enums.push(members);
        } else if let Some(number) = declaration.symbol().and_then(|other| self.member(other)) {
            self.define(name, number);
        } else {
            types.insert(name, kind_named(declaration, types, context)?);
        }
        Ok(())
    }

    fn define(&mut self, member: Symbol, number: i64) {
        self.members.resize(self.members.len().max(member as usize + 1), None);
        self.members[member as usize] = Some(number);
    }

    fn member(&self, name: Symbol) -> Option<i64> {
        *self.members.get(name as usize)?
    }

    /// The members of the enum that a slot holds.
    pub fn members(&self, slot: usize) -> &[(Symbol, i64)] {
        if let Kind::Enum(number) = self.slots[slot].1 { &self.enums[number] } else { &[] }
    }

    /// What a field of this kind stores for `value`, if it takes it.
    #[inline]
    pub fn cell(&self, kind: Kind, value: &Value, context: &Context) -> Option<i64> {
        let integer = match (kind, value) {
            (Kind::Ignored, _) => return Some(0),
            (_, &Value::Integer(integer)) => integer,
            (Kind::Enum(_), &Value::Text(name)) => self.member(name)?,
            (Kind::Text { max_bytes }, &Value::Text(text)) => {
                return (context.symbols.text(text).len() <= max_bytes).then_some(text.into());
            }
            (Kind::Float, Value::Float(float)) => return Some(float.to_bits() as i64),
            (_, &Value::Bool(flag)) => flag.into(),
            (Kind::Bool, Value::Null | Value::Text(EMPTY)) => 0,
            (Kind::Bool, &Value::Float(float)) => (float != 0.0).into(),
            (Kind::Bool, Value::Text(_)) => 1,
            _ => return None,
        };
        match kind {
            Kind::Integer { bits, is_signed: true } => Some(integer << (64 - bits) >> (64 - bits)),
            Kind::Integer { bits, .. } => Some(integer & (u64::MAX >> (64 - bits)) as i64),
            Kind::Enum(_) => Some((integer as i32).into()),
            Kind::Float => Some((integer as f64).to_bits() as i64),
            Kind::Bool => Some((integer != 0).into()),
            _ => None,
        }
    }

    /// Says why a slot does not take `node`.
    pub fn refusal(&self, slot: usize, node: &Node, context: &Context) -> Problem {
        let (key, kind) = self.slots[slot];
        let wanted = match kind {
            Kind::Float => "a number (YAML 1.1 writes `1.0e-3` and `.nan`)".into(),
            Kind::Text { max_bytes: 1 } => "one letter".into(),
            Kind::Text { max_bytes } => format!("text of at most {max_bytes} bytes (quote a number)"),
            Kind::Enum(_) => {
                let names = self.members(slot).iter().map(|member| context.symbols.text(member.0));
                format!("one of {}", Vec::from_iter(names).join(", "))
            }
            Kind::Bool => "true or false".into(),
            _ => "an integer".into(),
        };
        context.unexpected(node, &format!("{wanted} for `{}`", context.symbols.text(key)))
    }
}

pub fn too_many_keys(node: &Node, context: &Context) -> Problem {
    context.problem(node, format!("this document's tests have more than the limit of {MAX_SLOTS} different keys"))
}

/// What `field` must be declared as, if `kind` is not that. Records read their cells on this promise.
fn unsuitable(field: Field, kind: Kind) -> Option<&'static str> {
    use Field::*;
    let (wanted, suits) = match field {
        Function | Name | Category | KnownBugPlatforms | TransA | TransB | Side | Uplo | Diag => {
            ("a type of text", matches!(kind, Kind::Text { .. }))
        }
        Alpha | Alphai | Beta | Betai => ("`c_double`", kind == Kind::Float),
        _ => ("an integer type", !matches!(kind, Kind::Text { .. } | Kind::Float)),
    };
    (!suits).then_some(wanted)
}

fn kind_named(name: &Node, declared: &HashMap<Symbol, Kind>, context: &Context) -> Result<Kind, Problem> {
    let kind =
        name.symbol().and_then(|name| declared.get(&name).copied().or_else(|| c_type(context.symbols.text(name))));
    kind.ok_or_else(|| context.unexpected(name, "a type such as `c_int64` or `c_char*64`, or one from `Datatypes`"))
}

fn c_type(name: &str) -> Option<Kind> {
    Some(match name {
        "c_char" => Kind::Text { max_bytes: 1 },
        "c_bool" => Kind::Bool,
        "c_double" | "c_float" => Kind::Float,
        "c_size_t" => Kind::Integer { bits: 64, is_signed: false },
        _ if name.starts_with("c_char") => {
            Kind::Text { max_bytes: name["c_char".len()..].trim().strip_prefix('*')?.trim().parse().ok()? }
        }
        _ => {
            let (sign, bits) = name.split_once("int").filter(|(sign, _)| matches!(*sign, "c_" | "c_u"))?;
            let bits =
                if bits.is_empty() { 32 } else { bits.parse().ok().filter(|bits| [8, 16, 32, 64].contains(bits))? };
            Kind::Integer { bits, is_signed: sign == "c_" }
        }
    })
}
