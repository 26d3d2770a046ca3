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

/// A case for each way into cuDNN. One that cuDNN refuses would be listed as ignored.
fn cudnn() -> impl Iterator<Item = Test> {
    let window = "shape=2x8x10x10,out_channels=16,kernel_size=3,padding=1";
    let cases = [
        ("conv2d", window, "cuda,algo=all"),
        ("conv_transpose2d", window, "cuda"),
        ("conv2d_backward_weight", window, "cuda"),
        ("layer_norm", "shape=8x96,stats=true", "cuda"),
        ("rms_norm_backward", "shape=8x96", "cuda"),
        ("batch_norm", "shape=2x8x6x6", "cuda"),
        ("avg_pool2d", "shape=2x8x6x6,kernel_size=2", "cuda"),
        ("attention", "q_len=40,kv_heads=2,is_causal=true,stats=true", "cuda"),
        ("attention_backward", "q_len=128,is_causal=true", "cuda"),
    ];
    cases.into_iter().map(|(op, params, backend)| {
        Test::new(&format!("cudnn_{op}"), op).dtypes(&[DType::F16]).params("small", params).on(backend)
    })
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
        Test::new("cublas_matmul", "matmul").on("cuda"),
    ];
    Tests::from(faults.chain(right).chain(cudnn())).run()
}
