use kernelproof_numerics::Stream;
use kernelproof_ops::{Aim, Case, Gemm, Op, Tier, all_ops};

use crate::{case, contract};

fn is_conclusive(case: &Case, declared: &str) -> bool {
    let fills = case.op().fills(case, &case.operands(), &contract(case, declared));
    let mut decisive = fills.list().into_iter().filter(|fill| matches!(fill.aim, Aim::Structure | Aim::Precision));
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
