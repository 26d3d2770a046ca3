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
    /// Whole numbers of either sign, mostly axes, written `-1` or `0x2`.
    Signed,
    /// `true` or `false`.
    Flag,
    /// A finite real or complex number, written `0.5` or `1-2i`.
    Scalar,
    Type,
    Choice(&'static [&'static str]),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Integer(usize),
    Shape(Vec<usize>),
    Signed(Vec<i64>),
    Flag(bool),
    Scalar(Scalar),
    Type(DType),
    Choice(&'static str),
}

#[derive(Clone, Copy, Debug)]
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
    /// Gives the one spelling of a value that has several, such as `2x2` for a stride of `2`.
    pub canonical: Option<fn(&Case, Value) -> Value>,
    pub fitting: Fitting,
}

/// How a sweep is fitted to a kernel that does not name a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fitting {
    /// The parameter takes its default, unless the operands show it.
    Plain,
    /// A case that sets it is left out, since the other parameters were drawn to suit it.
    Essential,
    /// The operands show it, but a kernel for contiguous operands gets its default.
    Strided,
    /// It is another way to name this parameter.
    StandsFor(&'static str),
}

impl Param {
    pub const fn new(name: &'static str, kind: Kind, help: &'static str, default: fn(&Case) -> Value) -> Self {
        let always_shown = matches!(kind, Kind::Size);
        Self {
            name,
            kind,
            help,
            default,
            shown_by_operands: false,
            always_shown,
            canonical: None,
            fitting: Fitting::Plain,
        }
    }

    pub const fn spelt(self, canonical: fn(&Case, Value) -> Value) -> Self {
        Self { canonical: Some(canonical), ..self }
    }

    pub const fn fitted(self, fitting: Fitting) -> Self {
        Self { fitting, ..self }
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
            Kind::Signed => {
                let number = |text: &str| text.trim().parse::<i32>().ok().map(i64::from);
                let numbers: Option<Vec<i64>> = text.split(['x', 'X']).map(number).collect();
                numbers.map(Value::Signed).ok_or_else(|| expected("a whole number such as -1, or several such as 0x2"))
            }
            Kind::Flag => parse_flag(&text.to_ascii_lowercase()).map(Value::Flag).map_err(|wanted| expected(&wanted)),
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

pub(crate) fn parse_flag(text: &str) -> Result<bool, String> {
    match text {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err("true or false".into()),
    }
}

impl Value {
    pub fn signed(number: i64) -> Self {
        Self::Signed(vec![number])
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Flag(flag)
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
            Self::Signed(numbers) => f.write_str(&numbers.iter().map(i64::to_string).collect::<Vec<_>>().join("x")),
            Self::Flag(flag) => flag.fmt(f),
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
