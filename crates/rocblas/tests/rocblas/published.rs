//! rocBLAS's own files against what its expander made of them. They are not ours to ship, so these tests
//! need `../shared` beside the checkout, or `KERNELPROOF_SHARED`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use kernelproof_rocblas::{Field, Record};

use crate::{load, stored};

fn published() -> Option<PathBuf> {
    let beside = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared");
    let named = std::env::var_os("KERNELPROOF_SHARED").map(PathBuf::from);
    let found = named.or_else(|| Some(beside()).filter(|shared| shared.is_dir()));
    found.map(|shared| shared.join("rocblas")).or_else(|| {
        eprintln!("rocBLAS's files are not here; set KERNELPROOF_SHARED");
        None
    })
}

fn walk(root: &Path, file: &str, visit: impl FnMut(Record)) -> Vec<String> {
    let dropped = load(&root.join(file), &[root.join("clients/include")]).unwrap().walk(visit).unwrap();
    dropped.into_iter().map(|dropped| dropped.name).collect()
}

#[test]
fn counts_equal_upstream_for_each_file_function_and_category() {
    let Some(root) = published() else { return };
    let table = fs::read_to_string(root.join("expected-counts.tsv")).unwrap();
    let mut files = BTreeMap::<&str, BTreeMap<_, u64>>::new();
    for line in table.lines().skip(1) {
        let [file, function, category, count] = Vec::from_iter(line.split('\t'))[..] else { panic!("{line}") };
        files.entry(file).or_default().insert((function.to_owned(), category.to_owned()), count.parse().unwrap());
    }
    assert!(files.len() > 90);
    for (file, expected) in files {
        let mut counts = BTreeMap::new();
        let dropped = walk(&root, file, |record| {
            *counts
                .entry((record.text(Field::Function).to_owned(), record.text(Field::Category).to_owned()))
                .or_default() += 1;
        });
        assert_eq!(counts, expected, "{file}");
        for (name, slip) in [("rocblas_gtest.yaml", "tmpv_batched"), ("rocblas_general.yaml", "cateogry")] {
            assert!(!file.ends_with(name) || dropped == [slip], "{file}: {dropped:?}");
        }
    }
}

#[test]
fn smoke_cases_equal_upstream_field_by_field() {
    let Some(root) = published() else { return };
    let table = fs::read_to_string(root.join("expected-smoke-cases.tsv")).unwrap().replace('\t', " ");
    let (keys, expected) = table.split_once('\n').unwrap();
    let mut found = Vec::new();
    walk(&root, "clients/include/rocblas_smoke.yaml", |record| found.push(stored(record, keys)));
    assert_eq!(found.len(), expected.lines().count());
    for (found, expected) in found.iter().zip(expected.lines()) {
        assert_eq!(found, expected);
    }
}

#[test]
fn every_call_in_the_logs_is_counted() {
    let Some(root) = published() else { return };
    for entry in fs::read_dir(root.join("logs")).unwrap() {
        let path = entry.unwrap().path();
        let count = |line: &str| {
            line.split_once("call_count: ").map_or(1, |(_, rest)| rest.trim_end_matches([' ', '}']).parse().unwrap())
        };
        let expected: u64 = fs::read_to_string(&path).unwrap().lines().map(count).sum();
        let mut calls = 0;
        let dropped = walk(&root, path.to_str().unwrap(), |record| calls += record.calls.unwrap());
        assert_eq!((calls, dropped), (expected, Vec::new()), "{}", path.display());
    }
}
