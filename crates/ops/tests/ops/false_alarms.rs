//! A kernel that keeps its contract passes every fill, in every summation order.

use kernelproof_numerics::{DType, Stream};
use kernelproof_ops::{Case, Gemm, Op, Tier};

use crate::judge::objections;
use crate::kernel::{Kernel, ORDERS};
use crate::{case, contract};

const EXACT: &[&str] = &["1", "1", "0", "-1", "2", "0.25", "-0.5", "16"];
const INEXACT: &[&str] = &["1", "0", "0.7", "-1.3", "3", "1.001", "100", "0.01"];
/// Powers of two are here because only they are given exact fills.
const EXTREME: &[&str] = &[
    "1",
    "0",
    "1024",
    "0.0009765625",
    "1073741824",
    "9.313225746154785e-10",
    "1.2676506002282294e30",
    "7.888609052210118e-31",
    "6e4",
    "1e-4",
    "3e9",
    "-1e-12",
    "1e30",
    "1e-30",
    "3e37",
    "2e-38",
    "1e150",
    "1e-150",
    "1e300",
    "-1e-300",
];
const COMPLEX: &[&str] = &["1i", "-2i", "0.7i", "1+1i", "1-2i", "0.7-0.9i", "1+1e-9i", "1e-6-1e6i"];

const FLOATS: &[DType] = &[DType::F32, DType::F64, DType::C64, DType::C128, DType::F16, DType::Bf16, DType::Tf32];
const FP8: &[DType] = &[DType::E4m3, DType::E5m2, DType::E4m3Fnuz, DType::E5m2Fnuz];

type Sizes = fn(&mut Stream) -> [usize; 4];

/// Mostly tiny, where the terms are shared out in special ways; some with enough results for statistics.
fn small(random: &mut Stream) -> [usize; 4] {
    let k = if random.coin() { random.between(0, 12) } else { random.between(1, 70) };
    match random.below(8) {
        0 => [random.between(16, 20), random.between(16, 20), k.min(40), 1],
        1 => [random.between(1, 4), random.between(1, 4), k, random.between(2, 5)],
        _ => [random.between(1, 6), random.between(1, 6), k, 1],
    }
}

fn deep(random: &mut Stream) -> [usize; 4] {
    match random.below(12) {
        0 => [16, 16, random.pick(&[130, 300]), 1],
        1 => [1, 1, random.pick(&[16387, 40000]), 1],
        _ => [random.between(1, 2), random.between(1, 2), random.pick(&[247, 251, 600, 1025, 4099]), 1],
    }
}

/// Past the periods with which rows, columns and matrices repeat.
fn repeating(random: &mut Stream) -> [usize; 4] {
    let k = random.between(1, 9);
    random.pick(&[[300, 2, k, 1], [2, 300, k, 1], [2, 2, k, 70], [31, 33, k, 1]])
}

fn draw_case(dtype: DType, scalars: &[&str], sizes: Sizes, random: &mut Stream) -> Case {
    let [m, n, k, batch] = sizes(random);
    let base = format!("gemm:{dtype}:m={m},n={n},k={k},batch={batch}");
    let mut scalar = || {
        let choices = if dtype.is_complex() && random.one_in(3) { COMPLEX } else { scalars };
        random.pick(choices)
    };
    let (alpha, beta) = (scalar(), scalar());
    let options: [(&str, &[&str]); 11] = [
        ("transa", &["n", "t", "c"]),
        ("transb", &["n", "t", "c"]),
        ("layout", &["col", "row"]),
        ("stride_a", &["0", "-", "-"]),
        ("stride_b", &["0", "-", "-"]),
        ("btype", &["e4m3", "e5m2", "e4m3fnuz", "e5m2fnuz", "u8"]),
        ("out", &["f32", "f16", "bf16", dtype.name()]),
        ("compute", &["f16", "f64", "c128"]),
        ("scale_a", &["1", "0.25", "2", "0.3"]),
        ("alpha", &[alpha]),
        ("beta", &[beta]),
    ];
    // An option that does not suit the type keeps its default.
    let text = options.into_iter().fold(base, |text, (name, values)| {
        let longer = format!("{text},{name}={}", random.pick(values));
        if longer.parse::<Case>().is_ok() { longer } else { text }
    });
    case(&text)
}

fn assert_no_alarm(trials: impl Iterator<Item = (Case, &'static str)>) {
    let mut alarms = Vec::new();
    for (seed, (case, declared)) in trials.enumerate() {
        let contract = contract(&case, declared);
        // On larger cases the orders take turns, two at a time.
        let step = if case.work() > 500.0 { 3 } else { 1 };
        let orders = ORDERS.into_iter().skip(seed % step).step_by(step);
        let kernels: Vec<_> = orders.map(|order| Kernel::new(contract, order)).collect();
        for (_, evidence) in objections(&case, &contract, &kernels, seed as u64) {
            alarms.push((case.work() as u64, format!("{case} [{declared}] seed {seed}: {evidence}")));
        }
    }
    alarms.sort();
    let smallest: Vec<_> = alarms.iter().take(20).map(|alarm| alarm.1.as_str()).collect();
    assert!(alarms.is_empty(), "{} false alarms, such as\n{}", alarms.len(), smallest.join("\n"));
}

fn check(dtypes: &[DType], scalars: &[&str], contracts: &[&'static str], sizes: Sizes, count: usize) {
    let mut random = Stream::new(&format!("{dtypes:?} {scalars:?} {contracts:?}"), count as u64);
    assert_no_alarm((0..count).map(|round| {
        let case = draw_case(dtypes[round % dtypes.len()], scalars, sizes, &mut random);
        (case, random.pick(contracts))
    }));
}

fn check_in_every_order(trials: &[(&str, &'static str)]) {
    let thrice = trials.iter().flat_map(|&trial| [trial; 3]);
    assert_no_alarm(thrice.map(|(text, declared)| (case(&format!("gemm:{text}")), declared)));
}

/// Exact, inexact and extreme scalars, and deep sums.
fn check_contracts(dtypes: &[DType], contracts: &[&'static str]) {
    check(dtypes, &[EXACT, INEXACT].concat(), contracts, small, 300);
    check(dtypes, EXACT, contracts, small, 150);
    check(dtypes, &[EXACT, EXACT, INEXACT].concat(), contracts, deep, 22);
    check(dtypes, EXTREME, contracts, small, 300);
}

#[test]
fn exact_scalars() {
    check(Gemm.dtypes(), EXACT, &[""], small, 1000);
}

#[test]
fn inexact_scalars() {
    check(Gemm.dtypes(), INEXACT, &[""], small, 1000);
}

#[test]
fn huge_and_tiny_scalars() {
    check(FLOATS, EXTREME, &[""], small, 1000);
}

#[test]
fn eight_bit_floats_with_huge_and_tiny_scalars() {
    check(FP8, EXTREME, &[""], small, 1000);
}

#[test]
fn integers_with_large_scalars() {
    let scalars = ["1", "0", "-3", "255", "65536", "-65536"];
    check(&[DType::I8, DType::U8], &scalars, &[""], small, 300);
    check(&[DType::I8, DType::U8], &scalars, &[""], deep, 100);
}

#[test]
fn deep_sums() {
    check(Gemm.dtypes(), &[EXACT, EXACT, INEXACT].concat(), &[""], deep, 130);
}

/// The errors of truncation all lean one way, so they grow faster with depth than those of rounding.
#[test]
fn deep_sums_that_truncate_at_every_step() {
    let trials =
        [("tf32:m=16,n=16,k=300", ""), ("f16:m=16,n=16,k=300,out=f32", ""), ("f32:m=16,n=16,k=300", "truncates=true")];
    check_in_every_order(&trials);
}

#[test]
fn repeating_rows_columns_and_matrices() {
    check(Gemm.dtypes(), &[EXACT, INEXACT].concat(), &[""], repeating, 130);
}

#[test]
fn narrow_inputs() {
    check_contracts(FLOATS, &["input_bits=3", "input_bits=8", "input_bits=11,truncates=true", "input_bits=22"]);
}

#[test]
fn accumulators_of_8_bits() {
    check_contracts(&[FLOATS, FP8].concat(), &["accumulator_bits=8,truncates=true", "accumulator_bits=8,truncates=no"]);
}

#[test]
fn accumulators_of_11_bits() {
    check_contracts(
        &[FLOATS, FP8].concat(),
        &["accumulator_bits=11,truncates=true", "accumulator_bits=11,truncates=no"],
    );
}

#[test]
fn accumulators_of_14_bits_and_more() {
    let contracts = ["accumulator_bits=14,truncates=true", "accumulator_bits=22,truncates=true", "accumulator_bits=24"];
    check_contracts(&[FLOATS, FP8].concat(), &contracts);
}

#[test]
fn narrow_intermediates() {
    check_contracts(&[FLOATS, FP8].concat(), &["intermediate_bits=8", "intermediate_bits=11", "intermediate_bits=24"]);
}

#[test]
fn narrow_outputs() {
    check_contracts(&[FLOATS, FP8].concat(), &["output_bits=2", "output_bits=7", "output_bits=11", "output_bits=22"]);
}

#[test]
fn promised_subnormals() {
    check_contracts(&[FLOATS, FP8].concat(), &["flushes_subnormals=false"]);
}

#[test]
fn promised_subnormals_with_narrow_inputs() {
    check_in_every_order(&[("f32:m=4,n=4,k=7", "input_bits=11,flushes_subnormals=false")]);
}

#[test]
fn promised_subnormals_with_an_alpha_beyond_the_range_of_the_inputs() {
    check_in_every_order(&[("e5m2:m=4,n=4,k=7,alpha=2147483648,out=f32", "flushes_subnormals=false")]);
}

#[test]
fn promised_subnormals_with_narrow_outputs() {
    check_in_every_order(&[("f32:m=8,n=8,k=8,alpha=2e-38,compute=f64", "output_bits=7,flushes_subnormals=false")]);
}

#[test]
fn an_alpha_that_overflows_when_folded_into_a_factor() {
    check_in_every_order(&[("f32:m=9,n=9,k=1,alpha=3e38", ""), ("f16:m=9,n=9,k=1,alpha=60000,compute=f16", "")]);
}

#[test]
fn three_multiplications() {
    check_contracts(
        &[DType::C64, DType::C128],
        &["algorithm=3m", "algorithm=3m", "algorithm=3m,flushes_subnormals=no"],
    );
}

#[test]
fn several_declarations_at_once() {
    let contracts = [
        "algorithm=3m,input_bits=11,truncates=true",
        "algorithm=3m,accumulator_bits=11",
        "algorithm=3m,output_bits=8",
        "accumulator_bits=14,truncates=true,output_bits=7",
        "accumulator_bits=11,flushes_subnormals=false",
        "input_bits=8,flushes_subnormals=false",
        "output_bits=7,flushes_subnormals=false",
    ];
    check_contracts(&[FLOATS, &FP8[..2]].concat(), &contracts);
}

#[test]
fn the_small_cases_of_the_quick_sweep() {
    let cases = Gemm.dtypes().iter().flat_map(|&dtype| Gemm.sweep(Tier::Quick, dtype));
    assert_no_alarm(cases.filter(|case| case.work() <= 1000.0).step_by(3).map(|case| (case, "")));
}
