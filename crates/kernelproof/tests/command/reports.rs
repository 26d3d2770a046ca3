//! What a run tells people and programs.

use crate::support::{Report, junit_counts, kernelproof, repeat, run, scratch, seeded, suite, text};

#[test]
fn a_failure_is_grouped_shrunk_and_explained() {
    let suite = suite("tests: [{op: gemm, dtype: f32, m: 9, n: 17, k: [19, 20, 23], transb: t, alpha: 2, lda: 12}]");
    kernelproof(&["run", "-b", &seeded("k_tail_in_edge_tile"), &suite])
        .exits(1)
        .says("FAIL wrong")
        .says("(2 cases with this symptom)")
        .says("smallest  gemm:f32:m=1,n=5,k=7\n")
        .says("is missing")
        .says("1 passed, 2 failed (2 wrong)");
}

#[test]
fn printed_commands_give_the_same_evidence() {
    let backend = format!("{},env.NEEDS_QUOTES=it's $HOME; *", seeded("tf32_inputs"));
    let suite = suite("contract: {input_bits: 14}\ntests: [{op: gemm, dtype: f32, m: 3..6, n: 5, k: 9, beta: -1}]");
    let report = run(&backend, &[&suite, "--seed", "77"]).exits(1);
    assert_eq!(report.outcomes(), ["imprecise"; 4]);
    for case in report.cases() {
        // A replayed failure also says what the kernel behaves like.
        let again = repeat(text(case, "repeat")).exits(1);
        assert_eq!(text(again.first_with("detail"), "detail").lines().last(), text(case, "detail").lines().last());
    }
    let shrunk = report.first_with("smallest");
    assert_eq!(repeat(text(shrunk, "smallest_repeat")).first_with("detail")["detail"], shrunk["smallest_detail"]);
}

#[test]
fn a_failure_that_needs_its_predecessor_names_it() {
    let suite = suite("tests: [{op: gemm, dtype: c64, m: 1..40, n: 2, k: [8, 5]}]");
    let report = run(&seeded("stale_scratch"), &[&suite, "-j", "1"]).exits(1);
    let case = report.first_with("predecessor");
    assert!(text(case, "predecessor").ends_with("k=8"), "{case}");
    assert_eq!(repeat(text(case, "repeat")).exits(1).outcomes(), ["pass", text(case, "outcome")]);
}

#[test]
fn data_depends_on_the_seed_and_not_on_the_workers() {
    let suite = suite("tests: [{op: gemm, dtype: f32, m: 1..20, n: 3, k: 7}]");
    let details = |seed, jobs| {
        let report = run(&seeded("tf32_inputs"), &[&suite, "--seed", seed, "-j", jobs]);
        // Whichever case fails first gets a line of explanation above its evidence.
        let evidence = |case| text(case, "detail").lines().last().unwrap();
        let mut details: Vec<_> = report.cases().map(|case| [text(case, "id"), evidence(case)].concat()).collect();
        details.sort();
        details
    };
    assert_eq!(details("1", "1"), details("1", "3"));
    assert_ne!(details("1", "1"), details("2", "1"));
}

#[test]
fn json_has_the_documented_events() {
    let report = run("faer", &["gemm:s:k=4,n=3,m=2", "--seed", "5"]).exits(0);
    let [start, backend, case, summary] = &report.events[..] else { panic!("{:?}", report.events) };
    assert!(start["event"] == "run" && start["format_version"] == 1 && start["seed"] == 5, "{start}");
    assert!(backend["event"] == "backend" && backend["available"] == true, "{backend}");
    let fields = ["event", "id", "backend", "op", "dtype", "outcome"].map(|key| text(case, key));
    assert_eq!(fields, ["case", "gemm:f32:m=2,n=3,k=4", "faer", "gemm", "f32", "pass"]);
    // Repeats are not checked calls.
    assert_eq!(case["calls"], case["fills"].as_array().unwrap().len());
    assert!(summary["calls"] == case["calls"] && summary["kernel_seconds"].is_f64(), "{summary}");
}

#[test]
fn junit_tells_failures_skips_and_missing_backends_apart() {
    let (junit, backend) = (scratch("run.xml"), format!("{},env.NEEDS_ESCAPES=<&\">", seeded("dot_path_ignores_beta")));
    let cases = ["gemm:f64:m=1,n=1,k=2,beta=1", "gemm:f64:m=2,n=2,k=2", "gemm:e4m3:m=2,n=2,k=2"];
    run(&backend, &[&cases[..], &["--junit", &junit, "-b", &format!("blas:{}", scratch("absent.so"))]].concat())
        .exits(1);
    assert_eq!(junit_counts(&junit), [4, 1, 1, 1]);
}

#[test]
fn piped_output_is_plain_and_verbose_lists_every_case() {
    let finished = kernelproof(&["run", "-b", "faer", "--verbose", "gemm:f32:m=1,n=2,k=3", "gemm:f64:m=3,n=2,k=1"]);
    let finished = finished.exits(0).says("gemm:f32:m=1,n=2,k=3").says("gemm:f64:m=3,n=2,k=1").says("2 passed");
    assert!(!finished.stdout.contains(['\x1b', '\r']) && finished.stderr.is_empty());
}

#[test]
fn without_a_backend_the_others_are_named() {
    let report = Report::of(kernelproof(&["run", "gemm:f32:m=1,n=1,k=1", "--json", "-"])).exits(0);
    assert_eq!(report.cases().map(|case| text(case, "backend")).collect::<Vec<_>>(), ["reference", "faer"]);
    assert!(report.terminal.contains("libopenblas.so.0"), "{}", report.terminal);
}
