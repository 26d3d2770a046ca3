//! What a plugin's kernels are given, and what is made of their answers.

use crate::support::{CASE, Folder};

fn with_plugin() -> Folder {
    let folder = Folder::new();
    folder.build("calls.c", "calls", &[]);
    folder
}

#[test]
fn a_call_carries_its_tensors_and_every_kind_of_parameter() {
    let folder = with_plugin();
    let expectations: [(&str, &[&str]); 2] = [
        (
            "gemm:c64:m=2,n=3,k=4,transa=t,alpha=0.5-2i,lda=9",
            &[
                "gemm on memory 1 with 3 tensors",
                "A c64 8 4/1 2/9",
                "alpha=0.5-2i 0 0.5 -2",
                "lda=9 9 0 0",
                "transa=t 0 0 0",
            ],
        ),
        (
            "matmul:bf16:m=2,n=3,k=4,batch=5x6,batch_b=none,out=f32",
            &["b bf16 2 4/3 3/1", "out f32 4 5/36 6/6 2/3 3/1", "batch=5x6 0 0 0 5 6", "out=f32 0 0 0"],
        ),
    ];
    for (case, lines) in expectations {
        let result = folder.run(&format!("-b plugin:calls {case}")).only_case();
        let output = result["output"].as_str().unwrap();
        assert!(lines.iter().all(|line| output.lines().any(|printed| printed == *line)), "{output}");
    }
}

#[test]
fn faults_are_caught_and_shrunk_and_the_printed_command_repeats_them() {
    let folder = with_plugin();
    for (fault, outcome, smallest, words) in [
        ("tail", "wrong", "matmul:f32:m=1,n=1,k=9", "out[0,0]"),
        ("overrun", "memory", "matmul:f32:m=2,n=1,k=", "past the end of out"),
        ("status", "bad-status", "matmul:f32:m=1,n=1,k=3", "`run` returned status -1: the workspace is too small"),
        ("silent", "bad-status", "matmul:f32:", "`run` returned status 7 ("),
        ("misspelt", "crash", "matmul:f32:", "the op has no parameter of this name"),
    ] {
        let ended = folder.run(&format!("-b plugin:calls,env.FAULT={fault} matmul:f32:m=7,n=6,k=20"));
        let result = ended.exits(1).says(words).only_case();
        assert_eq!(result["outcome"], outcome);
        assert!(result["smallest"].as_str().unwrap().starts_with(smallest), "{result}");
        folder.shell(result["smallest_repeat"].as_str().unwrap()).exits(1).says(words);
    }
}

#[test]
fn logged_messages_are_attached_to_their_own_case() {
    let ended = with_plugin().run(&format!("-b plugin:calls,env.FAULT=logs -j 1 {CASE} matmul:f32:m=1,n=1,k=2"));
    let results = ended.exits(0).events("case");
    assert_eq!(results.len(), 2);
    for result in results {
        assert!(result["output"].as_str().unwrap().lines().all(|line| result["id"] == line), "{result}");
    }
}

#[test]
fn a_declined_case_goes_to_the_next_kernel_or_is_unsupported() {
    let folder = with_plugin();
    let result = folder.run("-b plugin:calls matmul:f32:m=1,n=2,k=101").exits(0).only_case();
    assert!(result["output"].as_str().unwrap().starts_with("the fallback ran"));
    for (arguments, reason) in [
        (" matmul:f32:m=2,n=2,k=101", "no kernel is tuned for it"),
        (",env.FAULT=declines matmul:f32:m=2,n=2,k=2", "not today"),
        (" gemm:c64:beta=1", "the kernel does not take `beta`"),
        (" gemm:f32", "there is no gemm kernel for f32"),
    ] {
        let result = folder.run(&format!("-b plugin:calls{arguments}")).exits(3).only_case();
        assert!(result["outcome"] == "unsupported" && result["detail"] == reason, "{result}");
    }
}

#[test]
fn the_sweep_is_fitted_to_the_limits_and_judged_by_the_declared_contract() {
    let folder = Folder::new();
    folder.build("calls.c", "declared", &[r#"CONTRACT="output_bits = 11, deterministic=true""#]);
    let results = folder.run("-b plugin:declared.so --op matmul --dtype f32").exits(0).events("case");
    assert!(results.len() > 20 && results.iter().all(|result| result["outcome"] == "pass"), "{results:?}");

    folder.build("calls.c", "declared", &["CONTRACT=NULL"]);
    let result = folder.run("-b plugin:declared.so matmul:f32:m=5,n=5,k=16").exits(1).only_case();
    assert_eq!(result["outcome"], "imprecise");
}
