//! Tests that need an NVIDIA GPU. Without one they are listed as ignored.

mod seeded;

use std::process::ExitCode;
use std::time::Duration;

use kernelproof::{Check, DType, Findings, Outcome, Subject, Test, Tests};

fn seeded(fault: &'static str) -> Subject {
    Subject::new(fault, move || seeded::Seeded::open(fault))
}

/// The fault is caught with only the listed outcomes, and the run goes on to its last case.
fn is_caught(findings: &Findings, outcomes: &str) -> bool {
    let failures: Vec<_> = findings.counts.keys().filter(|outcome| outcome.is_failure()).collect();
    println!("{:?}, such as {:?}", findings.counts, findings.failures.first());
    let is_listed = |outcome: &&Outcome| outcomes.split('|').any(|listed| listed == outcome.name());
    !failures.is_empty() && failures.iter().all(is_listed) && findings.counts.values().sum::<u64>() > 1000
}

fn main() -> ExitCode {
    let faults = include_str!("../seeded_cuda/faults.tsv").lines().skip(1).map(|row| {
        let (fault, rest) = row.split_once('\t').unwrap();
        let outcomes = rest.split('\t').next().unwrap();
        let check = Check::new().timeout(Duration::from_secs(3)).budget(Duration::from_secs(20));
        Test::new("fault", "gemm")
            .with(check)
            .on(seeded(fault))
            .expecting(move |findings| is_caught(findings, outcomes))
    });
    let types = [DType::F32, DType::F64, DType::C64, DType::Tf32, DType::F16, DType::Bf16, DType::E4m3, DType::I8];
    let right = [
        Test::new("right", "gemm").on(seeded("none")),
        Test::new("cublas", "gemm")
            .dtypes(&types)
            .params("aligned", "m=208,n=77,k=400,transa=t,beta=2")
            .on("cuda,api=all,math=all"),
    ];
    Tests::from(faults.chain(right)).run()
}
