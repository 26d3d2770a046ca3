//! The table of which backend runs which op in which types.

use std::io::{self, Write};

use kernelproof_backends::{Spec, discover};
use kernelproof_numerics::DType;
use kernelproof_ops::{Case, Op};
use kernelproof_report::printable;
use kernelproof_runner::{Inquiry, Launch, Target};

/// The first backend of each kind that may be usable here.
pub fn one_of_each_kind() -> Vec<Spec> {
    let mut specs: Vec<Spec> = discover().iter().filter_map(|name| name.parse().ok()).collect();
    specs.dedup_by_key(|spec| spec.family.name);
    specs
}

/// The types in which a backend takes an op's default case, or offers a kernel for it.
fn cell(op: &'static dyn Op, inquiry: &mut Inquiry) -> String {
    let takes = |&&dtype: &&DType| {
        let mut offers = inquiry.profile.offers.iter();
        offers.any(|offer| offer.op().name() == op.name() && offer.dtypes().contains(&dtype))
            || Case::of(op, dtype, []).is_ok_and(|case| inquiry.prepare(&case).is_ok())
    };
    let names = Vec::from_iter(op.dtypes().iter().filter(takes).map(|dtype| dtype.name()));
    match names.len() {
        0 => "-".into(),
        count if count == op.dtypes().len() => "all".into(),
        _ => names.join(" "),
    }
}

/// Says whether every backend was available.
pub fn write_table(out: &mut impl Write, ops: &[&'static dyn Op], specs: &[Spec], launch: &Launch) -> io::Result<bool> {
    let mut columns = vec![Vec::from_iter(["op"].into_iter().chain(ops.iter().map(|op| op.name())).map(String::from))];
    let mut notes = Vec::new();
    for spec in specs {
        let target = Target::new(spec, launch.clone());
        let is_only_one = specs.iter().filter(|other| other.family.name == spec.family.name).count() == 1;
        let heading = if is_only_one && target.name.len() > 16 { spec.family.name } else { &target.name };
        match Inquiry::open(&target) {
            Ok(mut inquiry) => {
                columns
                    .push([heading.into()].into_iter().chain(ops.iter().map(|&op| cell(op, &mut inquiry))).collect());
                notes.extend((heading != target.name).then(|| format!("{heading} is {spec}")));
            }
            Err(reason) => notes.push(format!("{spec} is unavailable: {}", reason.lines().next().unwrap_or_default())),
        }
    }
    writeln!(out, "\nThe types that each backend runs; `all` is all of the op's. Name others with -b.")?;
    let widths = Vec::from_iter(columns.iter().map(|cells| cells.iter().map(String::len).max().unwrap_or(0)));
    for row in 0..=ops.len() {
        let cells = columns.iter().zip(&widths).map(|(cells, &width)| format!("{:<width$}  ", cells[row]));
        writeln!(out, "{}", printable(cells.collect::<String>().trim_end()))?;
    }
    notes.iter().try_for_each(|note| writeln!(out, "{}", printable(note)))?;
    Ok(columns.len() > specs.len())
}
