//! Fitting built-in sweeps to what a user's kernel takes, with the most revealing cases first.

use std::collections::HashSet;

use kernelproof_backends::Offer;
use kernelproof_ops::{Case, Param, Value};
use kernelproof_suite::Planned;

/// Cases above this many multiply-adds wait until cheaper ones have had a round.
const COSTLY_WORK: f64 = 1e7;
const ROUNDS: usize = 4;

/// If no case is of an op and a type on offer, all stay, to be reported as unsupported.
pub fn tailor(cases: impl Iterator<Item = Planned>, offers: &[Offer]) -> Vec<Planned> {
    let (mut fitted, mut others, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for planned in cases {
        let fits: Vec<Case> = offers.iter().filter_map(|offer| offer.fit(&planned.case)).collect();
        if fits.is_empty() && fitted.is_empty() {
            others.push(planned.clone());
        }
        fitted.extend(
            fits.into_iter()
                .filter(|case| seen.insert(case.to_string()))
                .map(|case| Planned { case, ..planned.clone() }),
        );
    }
    if fitted.is_empty() { others } else { most_revealing_first(fitted) }
}

fn sizes(case: &Case) -> impl Iterator<Item = usize> {
    case.op().params().iter().zip(case.values()).flat_map(|(param, value)| sizes_in(param, value)).copied()
}

fn sizes_in<'a>(param: &Param, value: &'a Value) -> &'a [usize] {
    match value {
        Value::Integer(size) if param.always_shown => std::slice::from_ref(size),
        Value::Shape(sizes) if param.always_shown => sizes,
        _ => &[],
    }
}

/// What a case tries: for each parameter, the classes of value that kernels tend to treat apart.
fn features(case: &Case) -> Vec<(usize, usize, String)> {
    let mut features = Vec::new();
    for (index, (param, value)) in case.op().params().iter().zip(case.values()).enumerate() {
        let classes = match value {
            Value::Integer(_) | Value::Shape(_) if param.always_shown => {
                let classes = |(axis, size): (usize, &usize)| {
                    let (bits, evenness) =
                        (size.checked_ilog2().map_or(0, |bits| bits + 1), size.trailing_zeros().min(5));
                    [format!("{axis} {bits} {}", evenness > 3), format!("{axis} {evenness} {}", size % 4)]
                };
                sizes_in(param, value).iter().rev().enumerate().flat_map(classes).collect()
            }
            _ if case.is_default(index) => continue,
            Value::Integer(integer) => vec![(integer >> 20 > 0).to_string()],
            other => vec![other.to_string()],
        };
        features.extend(classes.into_iter().map(|class| (case.dtype() as usize, index, class + case.op().name())));
    }
    features
}

/// In each round, cases are taken by how much they try that the round has not. Sizes that leave a
/// remainder after a whole tile come first, since they run a kernel's main loop and its edges.
fn most_revealing_first(mut cases: Vec<Planned>) -> Vec<Planned> {
    let ragged = |case: &Case| sizes(case).filter(|size| *size > 32 && size % 32 != 0).count();
    cases.sort_by_cached_key(|planned| (std::cmp::Reverse(ragged(&planned.case)), planned.case.work() as u64));
    let mut waiting: Vec<_> = cases.into_iter().map(|planned| (features(&planned.case), planned)).collect();
    let mut ordered = Vec::with_capacity(waiting.len());
    for round in 0..ROUNDS {
        let mut tried = HashSet::new();
        for wanted in [6, 4, 3, 2, 1] {
            let taken = waiting.extract_if(.., |(features, planned)| {
                let take = (round > 0 || planned.case.work() < COSTLY_WORK)
                    && features.iter().filter(|feature| !tried.contains(*feature)).count() >= wanted;
                tried.extend(features.iter().filter(|_| take).cloned());
                take
            });
            ordered.extend(taken.map(|entry| entry.1));
        }
    }
    waiting.sort_by_cached_key(|entry| entry.1.case.work() as u64);
    ordered.extend(waiting.into_iter().map(|entry| entry.1));
    ordered
}
