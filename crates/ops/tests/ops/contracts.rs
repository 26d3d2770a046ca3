use kernelproof_ops::ContractPatch;

use crate::{case, contract};

#[test]
fn types_give_the_default_contract() {
    for (types, expected) in [
        ("f64", (53, 53, false, 53)),
        ("f32", (24, 24, false, 24)),
        ("c64", (24, 24, false, 24)),
        ("tf32", (11, 24, true, 24)),
        ("f16", (11, 24, true, 11)),
        ("bf16", (8, 24, true, 8)),
        ("f16:compute=f16", (11, 11, false, 11)),
        ("e4m3", (4, 24, true, 8)),
        ("e5m2:btype=e4m3,out=f32", (4, 24, true, 24)),
    ] {
        let found = contract(&case(&format!("gemm:{types}")), "");
        assert_eq!((found.input_bits, found.accumulator_bits, found.truncates, found.output_bits), expected, "{types}");
        assert!(found.flushes_subnormals && !found.deterministic && found.over_read == 0, "{types}");
    }
}

#[test]
fn a_later_patch_wins_key_by_key() {
    let (mut first, mut second) = (ContractPatch::default(), ContractPatch::default());
    first.set("input_bits", "11").unwrap();
    first.set("Truncates", "YES").unwrap();
    second.set("input_bits", "8").unwrap();
    assert_eq!(first.then(second).entries(), [("input_bits", "8".into()), ("truncates", "true".into())]);
}

#[test]
fn bad_declarations_are_refused() {
    for (key, value, message) in [
        ("accumulator_bits", "54", "from 8 to 53"),
        ("alignment", "24", "a power of two"),
        ("truncates", "maybe", "true or false"),
        ("algorithm", "4m", "direct, 3m, winograd or fft"),
        ("acumulator_bits", "24", "`accumulator_bits`"),
    ] {
        let error = ContractPatch::default().set(key, value).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}
