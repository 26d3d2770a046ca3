//! The schema, manual and example that ship with the project.

use crate::load;

#[test]
fn the_schema_file_is_current() {
    let file: serde_json::Value = serde_json::from_str(include_str!("../../../../schema/suite.schema.json")).unwrap();
    assert!(file == kernelproof_suite::schema(), "run `kernelproof schema > schema/suite.schema.json`");
}

#[test]
fn the_manuals_examples_load() {
    let blocks = include_str!("../../../../docs/suites.md").split("```").filter_map(|block| block.strip_prefix("yaml"));
    assert_eq!(blocks.map(|suite| load(suite).unwrap().count()).collect::<Vec<_>>(), [16, 13, 8, 33]);
}

#[test]
fn the_example_suite_loads() {
    assert_eq!(load(include_str!("../../../../examples/suites/gemm.yaml")).unwrap().count(), 180 + 36 + 8 + 24 + 1);
}
