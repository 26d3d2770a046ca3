use std::fs;
use std::time::Duration;

use kernelproof_suite::{Plan, Selectors};

use crate::imported::{TESTS, listed, positions};
use crate::strings;

fn select(categories: &str, suite: Option<&str>, names: &[&str]) -> Result<Plan, String> {
    let directory = tempfile::tempdir().unwrap();
    let write = |(name, text): (&str, &str)| {
        fs::write(directory.path().join(name), text).unwrap();
        directory.path().join(name).display().to_string()
    };
    let files = [("test_categories.yaml", categories)].into_iter().chain(suite.map(|text| ("s.yaml", text)));
    let selectors = Selectors { categories: strings(names), ..Selectors::default() };
    Plan::load(&Vec::from_iter(files.map(write)), &selectors).map_err(|error| error.to_string())
}

#[test]
fn regular_expressions_select_by_nested_tiers_and_labels() {
    let file = "
quick: ['gemm:f32:m=1,.*']
standard: {test_patterns: ['Big/.*'], exclude_tests: ['.*m=(3|9),.*'], exclude: ['.*']}
full: {test_patterns: }
unit: {test_labels: [mine], labels: [fast]}
";
    let suite = "
tests:
- {op: gemm, dtype: f32, m: 1}
- {name: Big, op: gemm, dtype: f32, m: 2..3}
- {category: mine, op: gemm, dtype: f32, m: 4}";
    for (names, expected) in
        [(&[][..], "1"), (&["standard"], "12"), (&["comprehensive"], "12"), (&["fast", "quick"], "14")]
    {
        let plan = select(file, Some(suite), names).unwrap();
        assert_eq!(String::from_iter(listed(&plan).iter().map(|case| &case[11..12])), expected);
        assert_eq!(plan.time_limit(), None);
    }
    assert!(select(file, None, &["uint"]).unwrap_err().contains("did you mean `unit`"));
    assert!(select("quick: ['(']", None, &[]).unwrap_err().contains("test_categories.yaml:1:9: `(` is no regular"));
    assert!(select(file, None, &["standard"]).unwrap().sweep_tier().is_some_and(|tier| tier.name() == "standard"));
}

#[test]
fn globs_select_with_exclusions_and_time_limits() {
    let file = "
test_categories:
  quick: {test_patterns: ['*quick*'], exclude: ['*known_bug*']}
  standard: {test_patterns: ['*dot*', '*asum*'], exclude_linux: ['*_F'], exclude_windows: ['*_F']}
exclude_gpu:
  exclude_gpu_gfx11X: {test_patterns: ['*nightly*'], labels: [standard, ex_gpu_gfx11X]}
  exclude_gpu_gfx1150: {test_patterns: ['*small*'], labels: [standard, ex_gpu_gfx1150]}
execution_settings: {category_timeouts: {standard: 10}, timeout_multiplier: 1.5}
";
    for (name, expected, seconds) in
        [("quick", "0", 450), ("standard", "023", 15), ("standard,ex_gpu_gfx1150", "3", 15)]
    {
        let plan = select(file, Some(TESTS), &[name]).unwrap();
        assert_eq!((&*positions(&plan), plan.time_limit()), (expected, Some(Duration::from_secs(seconds))));
    }
}
