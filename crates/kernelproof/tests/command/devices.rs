//! Device models, `--against`, and `cuda` on a machine that cannot run it.

use std::fs;
use std::process::Command;

use crate::support::{finish, kernelproof, run, scratch, seeded, text};

#[test]
fn models_keep_the_contracts_that_they_declare() {
    for (model, dtypes) in
        [("h100", "bf16,tf32,e4m3,i8"), ("v100", "f16"), ("a100", "tf32"), ("b200", "e5m2"), ("mi300", "e4m3fnuz")]
    {
        let report = run(&format!("model:{model}"), &["--op", "gemm", "--dtype", dtypes]).exits(0);
        assert!(report.count("pass") > 200, "{}", report.terminal);
    }
    run("model:h100,math=fast", &["--op", "matmul", "--dtype", "e4m3"]).exits(0);
}

#[test]
fn only_the_h100_claims_to_match_hardware() {
    kernelproof(&["backends", "-b", "model:h100"]).exits(0).says("compared bit for bit");
    kernelproof(&["backends", "-b", "model:a100"]).exits(0).says("not compared with hardware");
    kernelproof(&["run", "-b", "model:h10"]).exits(2).says("did you mean `h100`");
}

#[test]
fn a_model_fails_a_contract_that_its_device_does_not_keep() {
    let report = run("model:h100,contract.accumulator_bits=24", &["gemm:e4m3:m=16,n=16,k=256,out=f32"]).exits(1);
    assert_eq!(report.outcomes(), ["imprecise"]);
    assert!(text(report.first_with("detail"), "detail").contains("sums keep 14 bits"), "{}", report.terminal);
}

#[test]
fn against_demands_equal_bits() {
    let case = "gemm:f16:m=20,n=30,k=64,out=f32";
    let same = run("model:h100", &[case, "--against", "model:b200"]).exits(0);
    assert_eq!(same.summary()["compared"], 600);
    let other = run("model:h100", &[case, "--against", "model:v100"]).exits(1);
    assert_eq!(other.outcomes(), ["wrong"]);
    assert!(text(other.first_with("smallest"), "smallest_repeat").ends_with("--against model:v100"));
}

#[test]
fn against_can_name_the_same_library_with_other_settings() {
    let case = "gemm:f32:m=9,n=9,k=200";
    run(&seeded("sequential"), &[case, "--against", &seeded("sequential")]).exits(0);
    run(&seeded("sequential"), &[case, "--against", &seeded("reversed")]).exits(1);
}

#[test]
fn nothing_passes_against_a_backend_that_cannot_run_it() {
    assert_eq!(run("reference", &["gemm:f16", "--against", "faer"]).exits(3).outcomes(), ["inconclusive"]);
    kernelproof(&["run", "gemm:f32", "--against", "blas:/no/such/library.so"]).exits(3).says("unavailable");
}

/// The `cuda` backend with a stand-in for the driver, made of `source`.
fn with_driver(source: &str) -> String {
    let folder = scratch("driver");
    fs::create_dir(&folder).unwrap();
    fs::write(format!("{folder}/driver.c"), source).unwrap();
    finish(Command::new("cc").current_dir(&folder).args(["-shared", "-fPIC", "driver.c", "-o", "libcuda.so"])).exits(0);
    format!("cuda,env.LD_LIBRARY_PATH={folder}")
}

#[test]
fn cuda_says_why_it_is_unavailable() {
    let version = |number| format!("int cuDriverGetVersion(int *version) {{ *version = {number}; return 0; }}");
    let no_device = "int cuInit(unsigned flags) { return 100; } int cuDeviceGetCount(int *count) { return 3; }";
    let one_device =
        "int cuInit(unsigned flags) { return 0; } int cuDeviceGetCount(int *count) { *count = 1; return 0; }";
    for (backend, reason) in [
        (with_driver(&version(11040)), "is for CUDA 11.4, and 12.0 or later is needed"),
        (with_driver(&(version(13000) + no_device)), "finds no GPU"),
        (with_driver(&version(13000)), "too old or incomplete"),
        (with_driver(&(version(13000) + one_device)) + ",device=3", "there is no device 3"),
    ] {
        let finished = kernelproof(&["run", "gemm:f32", "-b", &backend]).exits(3).says(reason);
        assert!(!finished.stdout.contains("panicked") && !finished.stderr.contains("panicked"));
    }
}
