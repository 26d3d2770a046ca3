use std::collections::HashSet;

use kernelproof_numerics::{DType, Stream};
use kernelproof_ops::{Aim, Case, Gemm, GemmShape, Op, Tier, Transpose, all_ops};

use crate::{case, contract};

fn is_conclusive(case: &Case, declared: &str) -> bool {
    let fills = case.op().fills(case, &case.operands(), &contract(case, declared));
    let mut decisive =
        fills.list().into_iter().filter(|fill| matches!(fill.aim, Aim::Structure | Aim::Precision | Aim::Contested(_)));
    decisive.any(|fill| fills.recipe(fill, Stream::new(&case.to_string(), 0)).conclusive)
}

#[test]
fn no_quick_case_is_inconclusive() {
    for op in all_ops() {
        for case in op.dtypes().iter().flat_map(|&dtype| op.sweep(Tier::Quick, dtype)) {
            assert!(is_conclusive(&case, ""), "{case}");
        }
    }
}

#[test]
fn a_case_whose_results_may_all_be_flushed_is_inconclusive() {
    assert!(!is_conclusive(&case("gemm:f16:m=4,n=4,k=4,alpha=1e-20"), ""));
}

#[test]
fn sweeps_are_the_same_each_time_and_read_back_from_their_text() {
    for &dtype in Gemm.dtypes() {
        let cases = Gemm.sweep(Tier::Quick, dtype);
        assert!(!cases.is_empty() && cases == Gemm.sweep(Tier::Quick, dtype), "{dtype}");
        for swept in cases {
            assert_eq!(case(&swept.to_string()), swept);
        }
    }
}

#[test]
fn quick_reaches_the_paths_that_only_large_sizes_take() {
    for dtype in [DType::F32, DType::F64, DType::C64, DType::C128] {
        let shapes: Vec<_> =
            Gemm.sweep(Tier::Quick, dtype).iter().map(|case| GemmShape::of(case).unwrap().column_major().0).collect();
        for mut thresholds in [[512, 16, 16], [512, 64, 64], [512, 512, 0], [128; 3], [256; 3]] {
            for _ in 0..3 {
                thresholds.rotate_right(1);
                let above = shapes.iter().filter(|shape| {
                    [shape.m, shape.n, shape.k].iter().zip(thresholds).all(|(size, least)| *size > least)
                });
                let paths: HashSet<_> =
                    above.clone().map(|shape| shape.transposes.map(|flag| flag == Transpose::No)).collect();
                assert_eq!(paths.len(), 4, "{dtype} {thresholds:?}");
                let is_aligned = |shape: &GemmShape| [shape.m, shape.n, shape.k].iter().all(|size| size % 16 == 0);
                assert!(above.clone().any(is_aligned) && !above.clone().all(is_aligned), "{dtype} {thresholds:?}");
            }
        }
    }
}

#[test]
fn an_empty_sum_is_conclusive_under_any_contract() {
    assert!(is_conclusive(&case("matmul:f32:m=1,n=1,k=0"), "output_bits=11"));
}
