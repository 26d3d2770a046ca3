//! Case text, and every fill against simulated kernels that keep or break a contract.

mod case_text;
mod contracts;
mod false_alarms;
mod formula;
mod judge;
mod kernel;
mod sharpness;
mod sweeps;
mod tensor_cases;

use kernelproof_ops::{Case, Contract, ContractPatch};

fn case(text: &str) -> Case {
    text.parse().unwrap_or_else(|error| panic!("{text}: {error}"))
}

/// The contract of `case`, with `key=value` pairs declared on top.
fn contract(case: &Case, declared: &str) -> Contract {
    let mut patch = ContractPatch::default();
    for (key, value) in declared.split(',').filter_map(|pair| pair.split_once('=')) {
        patch.set(key, value).unwrap();
    }
    patch.apply(case.op().contract(case))
}
