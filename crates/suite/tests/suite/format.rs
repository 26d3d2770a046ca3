use kernelproof_suite::Selectors;

use crate::{load, load_files, texts};

/// The `m`, `n` and `k` of each case of a test with these keys.
fn sizes(keys: &str) -> Vec<[usize; 3]> {
    let plan = load(format!("tests:\n- {{op: gemm, dtype: f32, {keys}}}")).unwrap();
    plan.cases(None).map(|planned| ["m", "n", "k"].map(|name| planned.case.integer(name))).collect()
}

#[test]
fn values_expand_in_order() {
    assert_eq!(sizes("m: [1, 2], n: 3, k: 4..5"), [[1, 3, 4], [1, 3, 5], [2, 3, 4], [2, 3, 5]]);
    assert_eq!(sizes("m=n=k: [0..9 step 4, [7], 3..3]"), [[0; 3], [4; 3], [8; 3], [7; 3], [3; 3]]);
    assert_eq!(sizes("'k, m': [[1, 2], [3, 4]], n: 5"), [[2, 5, 1], [4, 5, 3]]);
    assert_eq!(sizes("'m,n,k': [1, 2, 3]"), [[1, 2, 3]]);
}

#[test]
fn anchors_and_merges() {
    let merged = "m: &one 1, <<: [{m: 9, n: 2}, {n: 9, k: [*one, 3]}]";
    assert_eq!(sizes(merged), [[1, 2, 1], [1, 2, 3]]);
}

#[test]
fn types_come_from_sets_and_rows() {
    let suite = "
type_sets: {mine: [Z, halves]}
tests:
- {m=n=k: 1, op: gemm, dtypes: mine}
- {m=n=k: 2, op: gemm, 'dtype,out': [[f16, f32]]}
- gemm:d:m=3,n=3,k=3";
    let expected = [
        "gemm:c128:m=1,n=1,k=1",
        "gemm:f16:m=1,n=1,k=1",
        "gemm:bf16:m=1,n=1,k=1",
        "gemm:f16:m=2,n=2,k=2,out=f32",
        "gemm:f64:m=3,n=3,k=3",
    ];
    assert_eq!(texts(&load(suite).unwrap()), expected);
}

#[test]
fn encodings_and_letter_case_read_the_same() {
    let suite = "tests:\n- op: gemm\n  dtype: real\n  m=n=k: 2..3 step 2\n  transa: [n, t]\n";
    let expected = ["f32:m=2,n=2,k=2", "f32:m=2,n=2,k=2,transa=t", "f64:m=2,n=2,k=2", "f64:m=2,n=2,k=2,transa=t"];
    let windows = format!("\u{feff}{}", suite.to_uppercase().replace('\n', "\r\n\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [suite.into(), format!("---\n{suite}---\n").into_bytes(), windows.into_bytes(), utf16] {
        assert_eq!(texts(&load(bytes).unwrap()), expected.map(|case| format!("gemm:{case}")));
    }
}

#[test]
fn includes_are_relative_and_inherit_defaults() {
    let outer = "
include: sub/inner.yaml
category: nightly
contract: {input_bits: 11, alignment: 16}
tests: {op: gemm, dtype: mine, category: quick}";
    let inner = "include: types.yaml\ncontract: {alignment: 32}\ntests: {case: gemm:f32, contract: {Truncates: YES}}";
    let files = [("s.yaml", outer), ("sub/inner.yaml", inner), ("sub/types.yaml", "type_sets: {mine: f64}")];
    let plan = load_files(&files, &Selectors::default()).unwrap();
    let found: Vec<_> = plan
        .cases(None)
        .map(|p| {
            (p.case.dtype().name(), p.contract.input_bits, p.contract.alignment, p.contract.truncates, p.all_fills)
        })
        .collect();
    assert_eq!(found, [("f32", Some(11), Some(32), Some(true), true), ("f64", Some(11), Some(16), None, false)]);
}
