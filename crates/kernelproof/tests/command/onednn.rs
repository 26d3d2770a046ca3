//! oneDNN, held to AVX2 so that every machine runs the same kernels. `scripts/test` installs it.
#![cfg(target_arch = "x86_64")]

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::{PROGRAM, finish, in_repository, kernelproof, run, scratch, text};

fn library() -> String {
    std::env::var("KERNELPROOF_TEST_ONEDNN").expect("scripts/test sets this to the path of libdnnl.so.3")
}

fn backend(options: &str) -> String {
    format!("onednn:{},env.OMP_NUM_THREADS=1,isa=avx2{options}", library())
}

#[test]
fn quick_fails_only_on_known_bugs() {
    // Products in other types, and tensors with odd strides, mostly reach slow reference code.
    let selection = "not (gemm or view_ or layout=stepped or layout=transposed) and not (matmul and not :f32)";
    let bugs = in_repository("known-bugs/onednn.yaml");
    let report = run(&backend(""), &["--dtype", "f32,i8,u8,i32", "-k", selection, "--known-bugs", &bugs]).exits(0);
    let ops = |is_meant: fn(&serde_json::Value) -> bool| {
        BTreeSet::from_iter(report.cases().filter(|case| is_meant(case)).map(|case| text(case, "op")))
    };
    let mapped = ops(|case| case["symptom"] != "oneDNN lacks these ops");
    let passing = ops(|case| case["outcome"] == "pass");
    assert!(mapped.len() >= 100, "{mapped:?}");
    assert!(mapped.difference(&passing).all(|&op| op == "rms_norm_backward"), "{mapped:?} {passing:?}");
}

#[test]
fn its_faults_are_found() {
    let findings = [
        ("rms_norm_backward:f32:shape=4x8", "wrong"),
        ("layer_norm:f32:shape=2x7,layout=padded", "memory"),
        ("softmax_backward:f32:shape=6x20,layout_out=padded", "memory"),
        ("softmax:f32:shape=1x5,dim=0,layout=padded", "wrong"),
        ("local_response_norm:f32:shape=2x128x4x9", "imprecise"),
        ("conv_transpose1d:f32:shape=3x4x13,out_channels=4,kernel_size=1,bias=true,layout=stepped", "crash"),
        ("matmul:f32:m=3,n=2,k=0", "wrong"),
        ("matmul:u8:m=5,n=3,k=9", "imprecise"),
        ("quantized_linear:u8:shape=2x1,out_features=1,layout=padded", "memory"),
        ("quantized_conv2d:i8:shape=3x24x2x8,out_channels=1,kernel_size=2x5", "wrong"),
        ("dequantize:i8:shape=1x26,per_channel=true,zero_point=true", "wrong"),
        ("transpose:f16:shape=256x1", "wrong"),
        ("lt:f32:shape=2x3,layout_out=transposed", "wrong"),
        ("lt:f32:shape=4,other_shape=1,layout_other=stepped", "crash"),
        ("log:f32:shape=4x193", "imprecise"),
        ("softplus:f32:shape=768", "imprecise"),
        ("mish_backward:f32:shape=769", "wrong"),
    ];
    let report = run(&backend(""), &[&findings.map(|finding| finding.0)[..], &["-j", "1"]].concat()).exits(1);
    assert_eq!(report.outcomes(), findings.map(|finding| finding.1), "{}", report.terminal);
}

#[test]
fn options_choose_among_variants_that_name_their_code() {
    let variants = |options, case| {
        let report = run(&backend(options), &[case]).exits(0);
        Vec::from_iter(report.first_with("variants")["variants"].as_array().unwrap().iter().map(ToString::to_string))
    };
    let [strided, any] = &variants("", "conv2d:f32")[..] else { panic!("there are two variants") };
    assert!(strided.contains("format=strided ") && any.contains("format=any ") && any.contains(":avx2"), "{any}");
    assert!(variants(",isa=sse41,format=any", "conv2d:f32")[0].contains(":sse41"));
    assert_eq!(variants(",primitive=inner_product,format=any", "linear:f32").len(), 1);
    assert!(variants(",format=blocked8", "batch_norm_training:f32")[0].contains("jit"));
    assert_eq!(run(&backend(",format=any"), &["relu:f32"]).exits(3).outcomes(), ["unsupported"]);
}

#[test]
fn it_is_found_in_a_conda_prefix() {
    let library = library();
    let prefix = Path::new(&library).ancestors().nth(2).unwrap();
    let arguments = ["backends", "-b", "onednn,isa=sse41"];
    finish(Command::new(PROGRAM).args(arguments).env("CONDA_PREFIX", prefix))
        .exits(0)
        .says("oneDNN 3.")
        .says(", sse41");
}

#[test]
fn it_says_why_it_is_unavailable() {
    let unavailable = |backend: &str| kernelproof(&["backends", "-b", backend]).exits(3);
    unavailable("onednn:libm.so.6").says("not oneDNN");
    unavailable(&backend(",isa=avx10_2_amx_2")).says("cannot use avx10_2_amx_2");

    let [source, old] = ["old.c", "libdnnl.so.2"].map(scratch);
    fs::write(&source, "const int *dnnl_version(void) { static const int v[] = {2, 6, 3}; return v; }").unwrap();
    finish(Command::new("cc").args(["-shared", "-fPIC", "-o", &old, &source])).exits(0);
    unavailable(&format!("onednn:{old}")).says("oneDNN 2.6.3, and only version 3");
}
