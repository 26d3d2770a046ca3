use kernelproof_rocblas::Field;

use crate::{describe, stored};

fn read(log: &str, keys: &str) -> Result<Vec<String>, String> {
    describe(&[("run.log", log)], |record| {
        let types = [Field::AType, Field::BType].map(|field| record.member(field).unwrap_or("-")).join(" ");
        format!("{}x {types} {}", record.calls.unwrap(), stored(record, keys))
    })
}

#[test]
fn bench_lines_are_picked_out_repaired_and_counted() {
    let log = "\
\x1b[1mepoch 1\x1b[0m: loss [0.3
./rocblas-bench -f gemm -r d -m 300 -n 2 -k 3 --alpha 1e-07 --batch_count 4
rocblas-bench INFO: lda < min_lda, set lda = 300
rocblas_sgemm,N,T,8,9,10,1,0x7f00a000,8
[rank 1] ./rocblas-bench -f testing_gemm -r f64_r -m 300 -n 2 -k 3 --alpha 0.0000001 -i 5 > out.txt
./rocblas-bench -f gemm -r d -m 300 -n 2 -k 3 --alpha 1e-07 --batch_count 4
./rocblas-bench --api 1 -f gemm_strided_batched_ex --a_type h --b_type h -n 200 --batch 2 --workspace_size 0 --initialization random_int
./rocblas-bench -f gemv -m 8192 --alpha nan --atomics_not_allowed\r
";
    let expected = [
        "3x f64_r f64_r gemm 300 1e-7 1 16384",
        "1x f16_r f16_r gemm_strided_batched_ex 128 1.0 2 25600",
        "1x f32_r f32_r gemv 128 NaN 1 16384",
    ];
    assert_eq!(read(log, "function lda alpha batch_count stride_c").unwrap(), expected);
}

#[test]
fn profiles_keep_their_counts_and_need_no_template() {
    let log = r#"starting
- { rocblas_function: "rocblas_ztrsm_64", atomics_mode: atomics_allowed, side: 'L', m: 5, n: 6, call_count: 3 }
{ rocblas_function: "rocblas_ztrsm", side: 'L', M: 5, N: 6, call_count: 4 }
- { rocblas_function: "rocblas_csscal_batched", N: 1, call_count: 1 }
- { rocblas_function: "rocblas_dznrm2", N: 2, call_count: 1 }
- { rocblas_function: "rocblas_isamax", N: 3, call_count: 1 }
- { rocblas_function: "rocblas_cdotu", N: 4, call_count: 1 }
- { rocblas_function: "rocblas_scopy", N: 5, call_count: 1 }
- { rocblas_function: "rocblas_gemm_ex", a_type: "bf16_r", b_type: "bf16_r", N: 6, flags: none, call_count: 2 }
- { rocblas_function: "rocblas_strsv", M: 7, call_count: 1 }
"#;
    let expected = [
        "7x f64_c f64_c trsm 5 6",
        "1x f32_c f32_r scal_batched 128 1",
        "1x f64_c f64_c nrm2 128 2",
        "1x f32_r f32_r iamax 128 3",
        "1x f32_c f32_c dot 128 4",
        "1x f32_r f32_r copy 128 5",
        "2x bf16_r bf16_r gemm_ex 128 6",
        "1x f32_r f32_r trsv 128 7",
    ];
    assert_eq!(read(log, "function M N").unwrap(), expected);
}

#[test]
fn a_faulty_call_is_refused_with_its_line() {
    for (line, expected) in [
        ("./rocblas-bench -f gemm --size 3", "`--size` is no option"),
        ("./rocblas-bench -f gemm -m", "`-m` needs a value"),
        ("./rocblas-bench -f gemm -m -1", "`-m` takes a size"),
        ("./rocblas-bench -f gemm -r f31_r", "found the text `f31_r`"),
        ("- { rocblas_function: \"rocblas_sgemm\", M: 1", "cut short"),
    ] {
        let message = read(&format!("./rocblas-bench -f dot\nnoise\n{line}\n"), "M").unwrap_err();
        assert!(message.starts_with("run.log:3:") && message.contains(expected), "{message}");
    }
}
