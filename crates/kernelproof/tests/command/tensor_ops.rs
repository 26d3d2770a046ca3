//! Neural-network ops on the backends that run their formulas. `python/tests` compares those with outside code.

use kernelproof_ops::all_ops;

use crate::support::{Report, kernelproof, run};

fn assert_all_pass(report: &Report) {
    assert!(report.status == Some(0) && report.count("pass") == report.cases().count(), "{}", report.terminal);
}

#[test]
fn the_reference_runs_every_op_in_every_type() {
    let defaults =
        all_ops().into_iter().flat_map(|op| op.dtypes().iter().map(move |dtype| format!("{}:{dtype}", op.name())));
    let cases = Vec::from_iter(defaults);
    assert_all_pass(&run("reference", &Vec::from_iter(cases.iter().map(String::as_str))));
}

/// The reference works on every element, and the oracle on the distinct ones alone.
#[test]
fn repeating_data_lines_up_with_every_element() {
    let cases = [
        "softmax:bf16:shape=30x9x40x7,dim=1,layout=channels_last",
        "conv2d:f32:shape=9x40x7x7,out_channels=60,groups=10,bias=true,layout=channels_last",
        "conv2d:f16:shape=4x32x26x26,out_channels=40,bias=true",
        "conv2d_backward_weight:f32:shape=2x48x18x18,out_channels=80,groups=2,bias=true",
        "attention:f32:batch=4,heads=10,kv_heads=5,q_len=20,head_dim=16,is_causal=true,attn_mask=bool,stats=true",
        "attention:bf16:batch=1,heads=1,q_len=700,kv_len=400,head_dim=16,attn_mask=bias,layout=heads_last",
        "group_norm:f32:shape=40x120x9,num_groups=40,stats=true",
        "add:f32:shape=300x1x9,other_shape=200x1,layout=transposed",
        "topk:bf16:shape=40x30x50,dim=1,k=4",
        "depth_to_space:f32:shape=2x200x20x20",
        "block_quantize:bf16:shape=90x2048,format=mxfp4",
    ];
    assert_all_pass(&run("reference", &cases));
}

#[test]
fn a_model_runs_the_products_and_nothing_else() {
    let products = [
        "conv2d:f16:bias=true",
        "conv_transpose1d:bf16",
        "linear:tf32",
        "grouped_matmul:bf16",
        "attention:f16:q_len=40",
    ];
    assert_all_pass(&run("model:h100", &products));
    assert_eq!(run("model:h100", &["softmax:f16"]).exits(3).outcomes(), ["unsupported"]);
}

#[test]
fn nightly_tries_every_input_and_reports_the_worst_error() {
    let report =
        run("reference", &["--category", "nightly", "--op", "tanh", "--dtype", "f16,e4m3", "-k", "exhaustive"]);
    assert_all_pass(&report);
    let worst = Vec::from_iter(report.cases().map(|case| case["worst_ulps"].as_f64().unwrap()));
    assert!(worst.len() == 2 && worst.iter().all(|ulps| (0.3..=0.5).contains(ulps)), "{worst:?}");
    assert!(
        report.terminal.contains("shape=65536,exhaustive=true: the worst error is 0.50 ULPs"),
        "{}",
        report.terminal
    );
}

#[test]
fn ops_says_which_backend_runs_which_types() {
    let table = kernelproof(&["ops", "gemm", "softmax", "-b", "reference", "-b", "faer"]).exits(0).stdout;
    let rows = Vec::from_iter(table.lines().rev().take(3).map(|row| Vec::from_iter(row.split_whitespace()).join(" ")));
    assert_eq!(rows, ["softmax all -", "gemm all f32 f64 c64 c128", "op reference faer"]);
}
