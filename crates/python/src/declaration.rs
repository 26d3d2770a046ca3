//! What `@kp.kernel` must know of an op, and the [`Offer`] that its arguments amount to.

use std::collections::HashMap;

use kernelproof_backends::Offer;
use kernelproof_ops::{Case, Kind, Param, Role, find_dtype, find_op};
use pyo3::prelude::*;

use crate::bad_input;

#[pyclass(frozen, get_all, module = "kernelproof._core")]
pub struct Op {
    name: &'static str,
    /// Each one's name, whether the operands show it, and its choices if it has any.
    params: Vec<(&'static str, bool, &'static [&'static str])>,
    /// Each one's name, whether it is read, whether it is written, and any parameter that leaves it out.
    operands: Vec<(&'static str, bool, bool, Option<&'static str>)>,
    /// For each such parameter, the value that does so.
    switches: HashMap<&'static str, String>,
}

#[pymethods]
impl Op {
    #[new]
    fn new(name: &str) -> PyResult<Self> {
        let op = find_op(name).map_err(bad_input)?;
        let plain = Case::of(op, op.dtypes()[0], []).map_err(bad_input)?;
        let choices = |param: &Param| if let Kind::Choice(choices) = param.kind { choices } else { &[] };
        let slots = op.slots(&plain);
        let off = |param: &Param| match param.kind {
            Kind::Flag => false.to_string(),
            _ => (param.default)(&plain).to_string(),
        };
        let switches = op.params().iter().filter(|param| slots.iter().any(|slot| slot.switch == Some(param.name)));
        Ok(Self {
            name: op.name(),
            params: op.params().iter().map(|param| (param.name, param.shown_by_operands, choices(param))).collect(),
            operands: slots
                .iter()
                .map(|one| (one.name, one.role != Role::Output, one.role != Role::Input, one.switch))
                .collect(),
            switches: switches.map(|param| (param.name, off(param))).collect(),
        })
    }
}

/// The fields of the Python class of this name that decide which cases a kernel gets.
#[derive(FromPyObject)]
pub struct Declaration {
    op: String,
    dtypes: Vec<String>,
    pub takes: Vec<String>,
    limits: String,
    contiguous: bool,
    contract: Vec<(String, String)>,
    pub device: String,
}

impl Declaration {
    pub fn offer(&self) -> PyResult<Offer> {
        let dtypes: Result<Vec<_>, _> = self.dtypes.iter().map(|name| find_dtype(name)).collect();
        let mut offer = Offer::new(&self.op, &dtypes.map_err(bad_input)?).map_err(bad_input)?;
        offer.contiguous = self.contiguous;
        self.takes.iter().try_for_each(|name| offer.take(name)).map_err(bad_input)?;
        offer.limit(&self.limits).map_err(bad_input)?;
        self.contract.iter().try_for_each(|(key, value)| offer.contract.set(key, value)).map_err(bad_input)?;
        Ok(offer)
    }
}

#[pyfunction]
pub fn validate(declaration: Declaration) -> PyResult<()> {
    declaration.offer().map(drop)
}
