//! One expanded case, as rocBLAS's client would receive it.

use crate::field::Field;
use crate::schema::{Kind, Schema};
use crate::tree::{Symbol, Symbols};

/// A size with this value takes that of the field `scan`.
const SCANNED: i64 = -999;

/// A field that the suite does not declare reads as zero, or as empty.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub(crate) cells: &'a [i64],
    pub(crate) schema: &'a Schema,
    pub(crate) symbols: &'a Symbols,
    /// How often a log has this call.
    pub calls: Option<u64>,
}

impl<'a> Record<'a> {
    pub fn integer(&self, field: Field) -> i64 {
        match self.cells[field.slot()] {
            SCANNED => self.cells[Field::Scan.slot()],
            integer => integer,
        }
    }

    pub fn real(&self, field: Field) -> f64 {
        f64::from_bits(self.cells[field.slot()] as u64)
    }

    /// The parts of `alpha` or `beta` that the routine gets. NaN stands for zero with operands that must not be read.
    pub fn scalar(&self, field: Field, is_complex: bool) -> [f64; 2] {
        let imaginary = if field == Field::Alpha { Field::Alphai } else { Field::Betai };
        let parts = [self.real(field), if is_complex { self.real(imaginary) } else { 0.0 }];
        if parts.iter().any(|part| part.is_nan()) { [0.0; 2] } else { parts }
    }

    /// For a field of text. An unset letter is `*`.
    pub fn text(&self, field: Field) -> &'a str {
        self.symbols.text(self.cells[field.slot()] as Symbol)
    }

    /// The name of the enum member in a field, such as `f32_r`.
    pub fn member(&self, field: Field) -> Option<&'a str> {
        let member = self.schema.members(field.slot()).iter().find(|member| member.1 == self.cells[field.slot()]);
        member.map(|member| self.symbols.text(member.0))
    }

    /// Any declared field as it is stored: enums and booleans are numbers, and `scan` is not applied.
    pub fn stored(&self, key: &str) -> Option<String> {
        let slot = self.schema.slots.iter().position(|slot| self.symbols.text(slot.0) == key)?;
        let cell = self.cells[slot];
        match self.schema.slots[slot].1 {
            Kind::Ignored => None,
            Kind::Text { .. } => Some(self.symbols.text(cell as Symbol).into()),
            Kind::Float => Some(format!("{:?}", f64::from_bits(cell as u64))),
            _ => Some(cell.to_string()),
        }
    }
}
