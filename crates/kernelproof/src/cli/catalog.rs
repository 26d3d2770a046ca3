//! `kernelproof backends` and `kernelproof ops`.

use std::io::{self, Write};

use kernelproof_backends::{Spec, discover, families};
use kernelproof_ops::{Case, Kind, Role, Slot, all_ops, find_op};
use kernelproof_report::printable;
use kernelproof_runner::{Inquiry, Launch, Target};

use super::{Error, status, support};

pub fn backends(named: &[Spec], launch: &Launch) -> Result<u8, Error> {
    let found = || discover().iter().map(|name| name.parse()).collect::<Result<Vec<Spec>, _>>();
    let specs = if named.is_empty() { found()? } else { named.to_vec() };
    let mut out = io::stdout().lock();
    let mut all_available = true;
    for spec in &specs {
        let described = Inquiry::open(&Target::new(spec, launch.clone())).map(|inquiry| inquiry.profile.description);
        all_available &= described.is_ok();
        let text = described.unwrap_or_else(|reason| format!("unavailable: {reason}"));
        writeln!(out, "{}", printable(&format!("{spec}\n    {}", text.replace('\n', "\n    "))))?;
    }
    if !named.is_empty() {
        return Ok(if all_available { status::OK } else { status::NOTHING_CHECKED });
    }
    writeln!(out, "\nKinds and their options (all take env.NAME=VALUE and contract.KEY=VALUE):")?;
    for family in families() {
        let is_found = specs.iter().any(|spec| spec.family.name == family.name);
        writeln!(out, "  {}{}", family.usage, if is_found { "" } else { "  (none found in the usual places)" })?;
        for option in family.options {
            let values = if option.values.is_empty() { "TEXT".into() } else { option.values.join("|") };
            writeln!(out, "      {:<28} {}", format!("{}={values}", option.name), option.help)?;
        }
    }
    Ok(status::OK)
}

pub fn ops(names: &[String], named: &[Spec], launch: &Launch) -> Result<u8, Error> {
    let ops =
        if names.is_empty() { all_ops() } else { names.iter().map(|name| find_op(name)).collect::<Result<_, _>>()? };
    let mut out = io::stdout().lock();
    for op in &ops {
        let dtypes: Vec<_> = op.dtypes().iter().map(|dtype| dtype.name()).collect();
        writeln!(out, "{}: {}\n  types: {}", op.name(), op.summary(), dtypes.join(" "))?;
        let slots = op.slots(&Case::of(*op, op.dtypes()[0], [])?);
        let name = |slot: &Slot| if slot.switch.is_some() { format!("[{}]", slot.name) } else { slot.name.into() };
        let list = |other| Vec::from_iter(slots.iter().filter(|slot| slot.role != other).map(name)).join(", ");
        writeln!(out, "  operands: {} -> {}", list(Role::Output), list(Role::Input))?;
        for param in op.params() {
            let values = match param.kind {
                Kind::Size | Kind::Integer => "N".into(),
                Kind::Shape => "AxBxC".into(),
                Kind::Signed => "±N".into(),
                Kind::Flag => "true|false".into(),
                Kind::Scalar => "X".into(),
                Kind::Type => "TYPE".into(),
                Kind::Choice(choices) => choices.join("|"),
            };
            writeln!(out, "  {:<24} {}", format!("{}={values}", param.name), param.help)?;
        }
    }
    let specs = if named.is_empty() { support::one_of_each_kind() } else { named.to_vec() };
    let all_available = support::write_table(&mut out, &ops, &specs, launch)?;
    Ok(if all_available || named.is_empty() { status::OK } else { status::NOTHING_CHECKED })
}
