//! A kernel one notch worse than its contract is rejected.

use kernelproof_ops::{Aim, Algorithm, Fill};

use crate::judge::objections;
use crate::kernel::{Flaw, Kernel, Order};
use crate::{case, contract};

/// Types, with the contract that is declared for them.
const KINDS: &[(&str, &str)] = &[
    ("f32:", ""),
    ("f64:", ""),
    ("c64:", ""),
    ("c128:", ""),
    ("tf32:", ""),
    ("f16:", ""),
    ("f16:out=f32,", ""),
    ("f16:compute=f16,", ""),
    ("bf16:", ""),
    ("bf16:out=f32,", ""),
    ("e4m3:", ""),
    ("e5m2:out=f32,", ""),
    ("e4m3fnuz:out=f16,", ""),
    ("e4m3:", "accumulator_bits=14"),
    ("f32:", "input_bits=11,truncates=true"),
];
const NARROW_OUTPUTS: &[(&str, &str)] = &[("f16:", ""), ("bf16:", ""), ("e4m3:", ""), ("f32:compute=f64,", "")];
const SHAPES: &[&str] = &["m=17,n=24,k=17", "m=9,n=16,k=130,alpha=-2,beta=1,transa=t", "m=6,n=7,k=1025,layout=row"];

/// Asserts that the kernel which `worsen` makes always fails a fill that `counts`.
fn assert_caught(kinds: &[(&str, &str)], shapes: &[&str], counts: fn(Fill) -> bool, worsen: impl Fn(&mut Kernel)) {
    let mut missed = Vec::new();
    for (types, declared) in kinds {
        for shape in shapes {
            let case = case(&format!("gemm:{types}{shape}"));
            let contract = contract(&case, declared);
            for (seed, order) in [(0, Order::Sequential), (1, Order::Reversed), (2, Order::Sequential)] {
                let mut kernel = Kernel::new(contract, order);
                worsen(&mut kernel);
                if !objections(&case, &contract, &[kernel], seed).iter().any(|objection| counts(objection.0)) {
                    missed.push(format!("{case} [{declared}] seed {seed}, {order:?}"));
                }
            }
        }
    }
    assert!(missed.is_empty(), "not caught:\n{}", missed.join("\n"));
}

fn precision(fill: Fill) -> bool {
    fill.aim == Aim::Precision
}

#[test]
fn one_accumulator_bit_less() {
    assert_caught(KINDS, SHAPES, precision, |kernel| kernel.contract.accumulator_bits -= 1);
}

#[test]
fn one_input_bit_less() {
    assert_caught(KINDS, SHAPES, precision, |kernel| kernel.contract.input_bits -= 1);
}

#[test]
fn one_output_bit_less() {
    let kinds = [NARROW_OUTPUTS, &[("f32:", ""), ("f64:", ""), ("c64:", ""), ("f16:compute=f16,", "")]].concat();
    assert_caught(&kinds, SHAPES, precision, |kernel| kernel.contract.output_bits -= 1);
}

/// Products of narrow inputs do not fill an f32, so its last bits are not resolved.
#[test]
fn a_wide_output_that_passes_through_a_narrow_type() {
    let kinds = ["tf32:", "f16:out=f32,", "bf16:out=f32,", "e4m3:out=f32,", "e5m2:out=f32,"].map(|types| (types, ""));
    assert_caught(&kinds, SHAPES, precision, |kernel| kernel.contract.output_bits = 11);
}

#[test]
fn an_undeclared_narrow_intermediate() {
    assert_caught(KINDS, SHAPES, precision, |kernel| {
        kernel.order = Order::SplitK;
        kernel.contract.intermediate_bits = kernel.contract.accumulator_bits / 2;
    });
}

#[test]
fn an_undeclared_truncating_accumulator() {
    let kinds = [("f32:", ""), ("c64:", ""), ("f16:compute=f16,", ""), ("f16:out=f32,", "truncates=false")];
    assert_caught(&kinds, &["m=16,n=16,k=600"], precision, |kernel| kernel.contract.truncates = true);
}

#[test]
fn an_output_that_is_not_rounded_to_nearest_even() {
    for flaw in [Flaw::TruncatesOutput, Flaw::RoundsOutputTwice, Flaw::TiesAwayFromZero] {
        println!("{flaw:?}");
        assert_caught(NARROW_OUTPUTS, &SHAPES[..2], precision, |kernel| kernel.flaw = Some(flaw));
    }
}

#[test]
fn flushing_where_subnormals_are_promised() {
    let kinds = ["f32:", "f64:", "c64:", "f16:", "bf16:", "e4m3:"].map(|types| (types, "flushes_subnormals=false"));
    assert_caught(&kinds, SHAPES, precision, |kernel| kernel.contract.flushes_subnormals = true);
}

#[test]
fn an_undeclared_3m() {
    assert_caught(&[("c64:", ""), ("c128:", "")], SHAPES, precision, |kernel| {
        kernel.contract.algorithm = Algorithm::ThreeM;
    });
}

#[test]
fn narrow_integer_arithmetic() {
    let kinds = [("u8:", ""), ("i8:btype=u8,", "")];
    assert_caught(&kinds, SHAPES, precision, |kernel| kernel.flaw = Some(Flaw::SaturatesPairsTo16Bits));
    assert_caught(&kinds, &["m=3,n=3,k=4099"], precision, |kernel| kernel.flaw = Some(Flaw::SumsIntegersAsFloats));
}

#[test]
fn one_missing_product_at_any_depth() {
    let kinds = [KINDS, &[("i8:", ""), ("e4m3:out=e4m3,", ""), ("c64:", "algorithm=3m")]].concat();
    let shapes = ["m=2,n=2,k=4", "m=2,n=3,k=33,beta=1", "m=3,n=2,k=20,alpha=-2", "m=2,n=2,k=4099"];
    assert_caught(&kinds, &shapes, |fill| fill.name == "small", |kernel| kernel.flaw = Some(Flaw::DropsTerm(3)));
}
