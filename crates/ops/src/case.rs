//! A case: an op, its type and its parameter values. Its text is its identity.

use std::fmt;
use std::str::FromStr;

use kernelproof_numerics::DType;

use crate::op::Op;
use crate::operand::Operand;
use crate::param::{Scalar, Value};
use crate::registry::{find_dtype, find_op};
use crate::suggest::unknown;

/// The part of a case that an error is about, so that a file can point at it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Culprit {
    Op,
    DType,
    Param(String),
    Whole,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct CaseError {
    pub culprit: Culprit,
    pub message: String,
}

impl CaseError {
    pub fn new(culprit: Culprit, message: impl Into<String>) -> Self {
        Self { culprit, message: message.into() }
    }

    /// The position among `op`'s parameters of the one at fault.
    pub fn param_index(&self, op: &dyn Op) -> Option<usize> {
        let Culprit::Param(name) = &self.culprit else { return None };
        Case::param_index(op, name).ok()
    }

    pub fn in_param(name: &str, message: impl Into<String>) -> Self {
        Self::new(Culprit::Param(name.to_owned()), message)
    }
}

/// A valid case. Typed getters panic on a name or kind that the op did not declare.
#[derive(Clone)]
pub struct Case {
    op: &'static dyn Op,
    dtype: DType,
    values: Vec<Value>,
    /// Bit `i` is set when parameter `i` differs from its default.
    changed: u64,
}

impl Case {
    /// Builds a case from one entry for each of the op's parameters; `None` takes the default.
    pub fn new(op: &'static dyn Op, dtype: DType, given: Vec<Option<Value>>) -> Result<Self, CaseError> {
        if !op.dtypes().contains(&dtype) {
            let names: Vec<_> = op.dtypes().iter().map(|dtype| dtype.name()).collect();
            let message = format!("{} has no type {dtype}; it has {}", op.name(), names.join(", "));
            return Err(CaseError::new(Culprit::DType, message));
        }
        assert!(given.len() == op.params().len() && given.len() <= 64);
        let mut case = Self { op, dtype, values: Vec::with_capacity(given.len()), changed: 0 };
        for (index, (param, given)) in op.params().iter().zip(given).enumerate() {
            let default = (param.default)(&case);
            let given = given.map(|value| if let Some(spell) = param.canonical { spell(&case, value) } else { value });
            let changed = given.filter(|value| *value != default);
            case.changed |= u64::from(changed.is_some()) << index;
            case.values.push(changed.unwrap_or(default));
        }
        op.validate(&case)?;
        Ok(case)
    }

    /// Builds a case from named values.
    pub fn of<'a>(
        op: &'static dyn Op,
        dtype: DType,
        named: impl IntoIterator<Item = (&'a str, Value)>,
    ) -> Result<Self, CaseError> {
        let mut given = vec![None; op.params().len()];
        for (name, value) in named {
            given[Self::param_index(op, name)?] = Some(value);
        }
        Self::new(op, dtype, given)
    }

    /// The position of a parameter of `op`, named in any letter case.
    pub fn param_index(op: &dyn Op, name: &str) -> Result<usize, CaseError> {
        let names = || op.params().iter().map(|param| param.name);
        names()
            .position(|known| known.eq_ignore_ascii_case(name))
            .ok_or_else(|| CaseError::in_param(name, unknown(&format!("{} parameter", op.name()), name, names())))
    }

    /// The entries that [`Case::new`] would take: `None` wherever the default holds.
    pub fn given(&self) -> Vec<Option<Value>> {
        let entry = |(index, value): (usize, &Value)| (!self.is_default(index)).then(|| value.clone());
        self.values.iter().enumerate().map(entry).collect()
    }

    pub fn op(&self) -> &'static dyn Op {
        self.op
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The value of every parameter, in the op's order.
    pub fn values(&self) -> &[Value] {
        &self.values
    }

    pub fn is_default(&self, index: usize) -> bool {
        self.changed >> index & 1 == 0
    }

    pub fn operands(&self) -> Vec<Operand> {
        self.op.operands(self)
    }

    pub fn work(&self) -> f64 {
        self.op.work(self)
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.values.get(self.op.params().iter().position(|param| std::ptr::eq(param.name, name) || param.name == name)?)
    }

    pub fn integer(&self, name: &str) -> usize {
        match self.get(name) {
            Some(&Value::Integer(integer)) => integer,
            _ => self.undeclared("integer", name),
        }
    }

    pub fn shape(&self, name: &str) -> &[usize] {
        match self.get(name) {
            Some(Value::Shape(shape)) => shape,
            _ => self.undeclared("shape", name),
        }
    }

    pub fn signed(&self, name: &str) -> &[i64] {
        match self.get(name) {
            Some(Value::Signed(numbers)) => numbers,
            _ => self.undeclared("signed", name),
        }
    }

    /// The axes that a parameter names, counted from the first of `rank`.
    pub fn axes(&self, name: &str, rank: usize) -> Vec<usize> {
        self.signed(name).iter().map(|axis| axis.rem_euclid(rank.max(1) as i64) as usize).collect()
    }

    pub fn flag(&self, name: &str) -> bool {
        match self.get(name) {
            Some(&Value::Flag(flag)) => flag,
            _ => self.undeclared("flag", name),
        }
    }

    pub fn real(&self, name: &str) -> f64 {
        self.scalar(name).re
    }

    pub fn scalar(&self, name: &str) -> Scalar {
        match self.get(name) {
            Some(&Value::Scalar(scalar)) => scalar,
            _ => self.undeclared("scalar", name),
        }
    }

    pub fn type_of(&self, name: &str) -> DType {
        match self.get(name) {
            Some(&Value::Type(dtype)) => dtype,
            _ => self.undeclared("type", name),
        }
    }

    pub fn choice(&self, name: &str) -> &'static str {
        match self.get(name) {
            Some(&Value::Choice(choice)) => choice,
            _ => self.undeclared("choice", name),
        }
    }

    fn undeclared(&self, kind: &str, name: &str) -> ! {
        panic!("{} declares no {kind} parameter `{name}`", self.op.name())
    }
}

impl FromStr for Case {
    type Err = CaseError;

    fn from_str(text: &str) -> Result<Self, CaseError> {
        let mut parts = text.splitn(3, ':').map(str::trim);
        let op = find_op(parts.next().unwrap_or_default())?;
        let Some(dtype) = parts.next() else {
            let message = format!("a case needs a type, as in `{}:{}`", op.name(), op.dtypes()[0]);
            return Err(CaseError::new(Culprit::DType, message));
        };
        let dtype = find_dtype(dtype)?;
        let mut given = vec![None; op.params().len()];
        for pair in parts.next().unwrap_or_default().split(',').filter(|pair| !pair.trim().is_empty()) {
            let Some((name, value)) = pair.split_once('=') else {
                return Err(CaseError::new(
                    Culprit::Whole,
                    format!("expected key=value, not `{}`", pair.escape_debug()),
                ));
            };
            let index = Self::param_index(op, name.trim())?;
            let param = &op.params()[index];
            let value = param.parse(value).map_err(|message| CaseError::in_param(param.name, message))?;
            if given[index].replace(value).is_some() {
                return Err(CaseError::in_param(param.name, format!("`{}` is given twice", param.name)));
            }
        }
        Self::new(op, dtype, given)
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.op.name(), self.dtype)?;
        let mut separator = ':';
        for (index, (param, value)) in self.op.params().iter().zip(&self.values).enumerate() {
            if param.always_shown || !self.is_default(index) {
                write!(f, "{separator}{}={value}", param.name)?;
                separator = ',';
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl PartialEq for Case {
    fn eq(&self, other: &Self) -> bool {
        self.op.name() == other.op.name() && self.dtype == other.dtype && self.values == other.values
    }
}
