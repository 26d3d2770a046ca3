//! `kernelproof numerics`: prints measured contracts as a suite.

use std::io::{self, Write};

use kernelproof_numerics::DType;
use kernelproof_ops::{Case, Outcome, all_ops};
use kernelproof_report::printable;
use kernelproof_runner::{Inquiry, Launch, Measured, Profile, Target};

use super::arguments::{Numerics, or_embedded};
use super::{Error, status};

/// Products large enough for matrix units, in the order in which backends are offered them.
fn usual_cases(dtype: DType, profile: &Profile) -> Vec<Case> {
    let forms = [("gemm", ",transa=t"), ("gemm", ",transa=t,out=f32"), ("matmul", "")];
    let cases = forms.iter().filter_map(|(op, more)| format!("{op}:{dtype}:m=128,n=128,k=256{more}").parse().ok());
    cases
        .flat_map(|case: Case| {
            profile.offers.iter().filter_map(|offer| offer.fit(&case)).chain([case.clone()]).collect::<Vec<_>>()
        })
        .collect()
}

fn as_test(case: &Case, backend: &str, measured: &Measured, variant: Option<String>) -> String {
    let mut lines = vec![format!("  - case: {case}"), format!("    backends: [{}]", serde_json::Value::from(backend))];
    let notes = [
        variant,
        measured.likeness.clone(),
        measured.block.map(|block| format!("products are added in blocks of {block}")),
    ];
    lines.extend(notes.into_iter().flatten().map(|note| format!("    # {note}")));
    lines.push("    contract:".into());
    lines.extend(measured.contract.entries().into_iter().map(|(key, value)| format!("      {key}: {value}")));
    lines.join("\n")
}

pub fn numerics(arguments: &Numerics, launch: &Launch) -> Result<u8, Error> {
    let is_wanted = |dtype: &DType| arguments.dtype.is_empty() || arguments.dtype.contains(dtype);
    let (mut out, mut measured_any, mut exit) = (io::stdout().lock(), false, status::OK);
    for spec in or_embedded(&arguments.backends) {
        let target = Target::new(&spec, launch.clone());
        let mut inquiry = match Inquiry::open(&target) {
            Ok(inquiry) => inquiry,
            Err(reason) => {
                eprintln!("{}", printable(&format!("{spec} is unavailable: {reason}")));
                exit = if exit == status::OK { status::NOTHING_CHECKED } else { exit };
                continue;
            }
        };
        let has_products =
            |dtype: &DType| all_ops().iter().any(|op| op.dtypes().contains(dtype)) && !dtype.is_integer();
        let choices: Vec<Vec<Case>> = match &arguments.cases[..] {
            [] => DType::ALL
                .into_iter()
                .filter(is_wanted)
                .filter(has_products)
                .map(|dtype| usual_cases(dtype, &inquiry.profile))
                .collect(),
            named => named.iter().filter(|case| is_wanted(&case.dtype())).map(|case| vec![case.clone()]).collect(),
        };
        let heading = format!("{spec}: {}", inquiry.profile.description);
        writeln!(out, "# {}", printable(&heading).replace('\n', " "))?;
        for cases in choices {
            let mut results = cases.iter().map(|case| (case, inquiry.measure(case)));
            let found =
                results.find(|(_, result)| !result.as_ref().is_err_and(|fault| fault.outcome == Outcome::Unsupported));
            match found {
                Some((case, Ok((measured, variant)))) => {
                    let start = if std::mem::replace(&mut measured_any, true) { "" } else { "tests:\n" };
                    writeln!(out, "{start}{}", printable(&as_test(case, &target.name, &measured, variant)))?;
                }
                Some((case, Err(fault))) => {
                    eprintln!(
                        "{}",
                        printable(&format!("{case} could not be measured: {}: {}", fault.outcome, fault.detail))
                    );
                    exit = if fault.outcome.is_failure() { status::FAILURES } else { exit };
                }
                None if arguments.cases.is_empty() && arguments.dtype.is_empty() => {}
                None => writeln!(out, "  # {} is unsupported", cases[0])?,
            }
        }
    }
    if !measured_any && exit == status::OK {
        eprintln!("nothing was measured");
        exit = status::NOTHING_CHECKED;
    }
    Ok(exit)
}
