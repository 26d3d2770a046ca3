//! Parameters of ops, and their values as text.

use std::fmt;

use kernelproof_numerics::DType;

use crate::case::Case;
use crate::registry::find_dtype;
use crate::suggest::unknown;

pub type Scalar = num_complex::Complex64;

/// The largest size or stride. No address space holds more, and sums of a few cannot overflow.
const MAX_INTEGER: usize = 1 << 60;

/// What a parameter holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A dimension.
    Size,
    /// Any other count or stride.
    Integer,
    /// Dimensions, written `2x3x4`; `none` for no dimension.
    Shape,
    /// A finite real or complex number, written `0.5` or `1-2i`.
    Scalar,
    Type,
    Choice(&'static [&'static str]),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Integer(usize),
    Shape(Vec<usize>),
    Scalar(Scalar),
    Type(DType),
    Choice(&'static str),
}

#[derive(Clone, Debug)]
pub struct Param {
    pub name: &'static str,
    pub kind: Kind,
    /// Its meaning and default, in a few words.
    pub help: &'static str,
    /// Reads only the parameters declared before this one.
    pub default: fn(&Case) -> Value,
    /// Whether operands' shapes, strides and types tell a kernel all that this parameter says.
    pub shown_by_operands: bool,
    /// Whether a case's text gives it even at its default, as it does every size.
    pub always_shown: bool,
}

impl Param {
    pub const fn new(name: &'static str, kind: Kind, help: &'static str, default: fn(&Case) -> Value) -> Self {
        Self { name, kind, help, default, shown_by_operands: false, always_shown: matches!(kind, Kind::Size) }
    }

    /// A parameter that only describes operands.
    pub const fn of_operands(name: &'static str, kind: Kind, help: &'static str, default: fn(&Case) -> Value) -> Self {
        Self { shown_by_operands: true, ..Self::new(name, kind, help, default) }
    }

    /// Reads a value, in any letter case. The error names the parameter and the text.
    pub fn parse(&self, text: &str) -> Result<Value, String> {
        let text = text.trim();
        let expected = |what: &str| format!("`{}` must be {what}, not `{}`", self.name, text.escape_debug());
        let integer = |text: &str| text.trim().parse().ok().filter(|&value: &usize| value <= MAX_INTEGER);
        match self.kind {
            Kind::Size | Kind::Integer => {
                integer(text).map(Value::Integer).ok_or_else(|| expected("a whole number from 0 to 2^60"))
            }
            Kind::Shape if text.eq_ignore_ascii_case("none") => Ok(Value::Shape(Vec::new())),
            Kind::Shape => {
                let sizes: Option<Vec<usize>> = text.split(['x', 'X']).map(integer).collect();
                sizes.map(Value::Shape).ok_or_else(|| expected("sizes such as 2x3x4"))
            }
            Kind::Scalar => {
                let scalar = text.to_ascii_lowercase().parse().ok().filter(|z: &Scalar| z.is_finite());
                scalar.map(Value::from).ok_or_else(|| expected("a finite number such as 0.5 or 1-2i"))
            }
            Kind::Type => find_dtype(text).map(Value::Type).map_err(|error| error.message),
            Kind::Choice(choices) => {
                let choice = choices.iter().find(|choice| choice.eq_ignore_ascii_case(text));
                choice
                    .map(|&choice| Value::Choice(choice))
                    .ok_or_else(|| unknown(&format!("`{}` value", self.name), text, choices))
            }
        }
    }
}

impl From<usize> for Value {
    fn from(integer: usize) -> Self {
        Self::Integer(integer)
    }
}

impl From<Vec<usize>> for Value {
    fn from(shape: Vec<usize>) -> Self {
        Self::Shape(shape)
    }
}

impl From<Scalar> for Value {
    fn from(scalar: Scalar) -> Self {
        // Adding zero turns -0 into 0, so that equal values have equal text.
        Self::Scalar(Scalar::new(scalar.re + 0.0, scalar.im + 0.0))
    }
}

impl From<f64> for Value {
    fn from(real: f64) -> Self {
        Scalar::from(real).into()
    }
}

impl From<DType> for Value {
    fn from(dtype: DType) -> Self {
        Self::Type(dtype)
    }
}

impl From<&'static str> for Value {
    fn from(choice: &'static str) -> Self {
        Self::Choice(choice)
    }
}

fn write_real(f: &mut fmt::Formatter<'_>, x: f64) -> fmt::Result {
    if x == 0.0 || (1e-5..1e16).contains(&x.abs()) { write!(f, "{x}") } else { write!(f, "{x:e}") }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(integer) => integer.fmt(f),
            Self::Shape(sizes) if sizes.is_empty() => f.write_str("none"),
            Self::Shape(sizes) => f.write_str(&sizes.iter().map(usize::to_string).collect::<Vec<_>>().join("x")),
            Self::Scalar(z) if z.im == 0.0 => write_real(f, z.re),
            Self::Scalar(z) => {
                if z.re != 0.0 {
                    write_real(f, z.re)?;
                    f.write_str(if z.im < 0.0 { "" } else { "+" })?;
                }
                write_real(f, z.im)?;
                f.write_str("i")
            }
            Self::Type(dtype) => dtype.fmt(f),
            Self::Choice(choice) => f.write_str(choice),
        }
    }
}
