//! Measured contracts.

use crate::support::{kernelproof, run, seeded, suite, text};

fn measured(backend: &str, case: &str) -> String {
    kernelproof(&["numerics", "-b", backend, case]).exits(0).stdout
}

#[test]
fn it_finds_a_models_parameters() {
    for (backend, dtype, facts) in [
        ("model:h100", "bf16", ["input_bits: 8", "accumulator_bits: 24", "truncates: true", "blocks of 16"]),
        ("model:h100", "e4m3", ["input_bits: 4", "accumulator_bits: 14", "truncates: true", "blocks of 32"]),
        ("model:v100", "f16", ["output_bits: 11", "flushes_subnormals: false", "deterministic: true", "blocks of 4"]),
        ("faer", "f64", ["input_bits: 53", "accumulator_bits: 53", "truncates: false", "output_bits: 53"]),
    ] {
        let printed = measured(backend, &format!("gemm:{dtype}:m=8,n=8,k=256"));
        assert!(facts.iter().all(|fact| printed.contains(&format!("{fact}\n"))), "{printed}");
        assert_eq!(printed.contains("blocks of"), backend != "faer");
    }
}

#[test]
fn a_changing_order_of_sums_is_not_deterministic() {
    assert!(measured(&seeded("split_k"), "gemm:f32:m=16,n=16,k=999").contains("deterministic: false"));
}

#[test]
fn what_it_prints_is_a_suite_that_the_kernel_passes() {
    let (backend, case) = (seeded("tf32_inputs"), "gemm:f32:m=20,n=20,k=100");
    let report = run(&backend, &[case]).exits(1);
    assert!(text(report.first_with("detail"), "detail").contains("f32 behaves like tf32"), "{}", report.terminal);
    assert_eq!(run(&backend, &[&suite(&measured(&backend, case))]).exits(0).outcomes(), ["pass"]);
}

#[test]
fn it_measures_each_type_that_a_backend_has() {
    let printed = kernelproof(&["numerics", "-b", "faer"]).exits(0).stdout;
    assert_eq!(printed.matches("- case:").count(), 4);
    kernelproof(&["numerics", "-b", "faer", "--dtype", "f16"]).exits(3).says("nothing was measured");
}
