//! Batches of pointers in several groups, on libraries whose names say nothing of their integers.

use crate::support::{compile, in_repository, run};

const ARGUMENTS: [&str; 12] =
    ["transa", "transb", "m", "n", "k", "alpha", "beta", "lda", "ldb", "ldc", "size", "offset"];

fn library(bits: u32) -> String {
    compile(&[in_repository("crates/kernelproof/tests/command/groups.c").into()], &[format!("-DINT=int{bits}_t")])
}

#[test]
fn right_groups_pass_at_either_width_even_if_the_other_is_declared() {
    for (bits, other) in [(32, 64), (64, 32)] {
        let library = library(bits);
        for backend in [format!("{library},int={other}"), library] {
            let report = run(&backend, &["--op", "gemm", "--dtype", "f32", "-k", "pointers"]).exits(0);
            assert!(report.count("pass") > 50 && report.count("pass") == report.cases().count(), "{}", report.terminal);
        }
    }
}

#[test]
fn any_argument_from_any_other_group_shows() {
    let case = "gemm:f32:m=3,n=4,k=5,beta=1,batch=5,batching=pointers";
    for (bits, entry) in [(32, "cblas"), (64, "fortran")] {
        let library = library(bits);
        for argument in ARGUMENTS {
            for from in ["first", "last", "previous", "next"] {
                let report = run(&format!("{library},entry={entry},env.MIXED={argument},env.FROM={from}"), &[case]);
                assert!(
                    report.exits(1).failures().is_subset(&["wrong", "memory", "crash"].into()),
                    "{argument} {from}"
                );
            }
        }
    }
}
