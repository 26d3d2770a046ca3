//! The text of tensor ops' cases, and what they refuse.

use kernelproof_numerics::Stream;
use kernelproof_ops::{Case, Kind, Param, Tier, Value, all_ops};

use crate::case;

#[test]
fn each_value_has_one_spelling() {
    assert_eq!(case("softmax:f32:shape=2x3x4,dim=2").to_string(), "softmax:f32:shape=2x3x4");
    assert_eq!(case("Softmax:F32:shape=2X3X4,DIM=-2").to_string(), "softmax:f32:shape=2x3x4,dim=1");
    assert_eq!(
        case("sum:f32:shape=2x3x4,dim=-1x0,keepdim=Yes").to_string(),
        "sum:f32:shape=2x3x4,dim=0x2,keepdim=true"
    );
    assert_eq!(case("conv2d:f32:stride=2,padding=0"), case("conv2d:f32:stride=2x2,kernel_size=3x3"));
}

#[test]
fn an_invalid_case_names_its_cause() {
    for (text, cause) in [
        ("softmax:f32:shape=4x4,dim=2", "`dim` must lie from -2 to 1"),
        ("sum:f32:shape=4x4,dim=0x-2", "names an axis twice"),
        ("conv2d:f32:shape=4x4", "has 4 axes, not 2"),
        ("conv2d:f32:groups=3", "must divide the 16 input channels"),
        ("conv2d:f32:kernel_size=13", "larger than the padded input"),
        ("max_pool2d:f32:padding=3", "wholly in the padding"),
        ("attention:f16:heads=4,kv_heads=3", "must divide the 4 heads"),
        ("layer_norm:f32:shape=4x6,normalized_shape=4", "must end with"),
        ("layer_norm:f32:eps=1i", "must be real"),
        ("gelu:f32:exhaustive=true", "8- or 16-bit"),
        ("relu:f32:shape=4000000000x4000000000", "more than 2^48"),
    ] {
        let message = text.parse::<Case>().unwrap_err().message;
        assert!(message.contains(cause), "{text}: {message}");
    }
}

fn odd_value(param: &Param, random: &mut Stream) -> Value {
    let size = |random: &mut Stream| random.pick(&[0, 1, 1, 2, 2, 3, 4, 5, 8, 32, 1 << 31, 1 << 60]);
    match param.kind {
        Kind::Size | Kind::Integer => size(random).into(),
        Kind::Shape => Vec::from_iter((0..random.below(6)).map(|_| size(random))).into(),
        Kind::Signed => Value::Signed((0..random.between(1, 2)).map(|_| random.below(9) as i64 - 4).collect()),
        Kind::Flag => random.coin().into(),
        Kind::Scalar => random.pick(&[0.0, -1.0, 0.3, 1e30, 1e-300]).into(),
        Kind::Type => random.pick(&kernelproof_numerics::DType::ALL).into(),
        Kind::Choice(choices) => random.pick(choices).into(),
    }
}

#[test]
fn a_case_with_odd_values_is_refused_or_has_all_its_recipes() {
    for op in all_ops().into_iter().filter(|op| op.params().iter().any(|param| param.name == "layout_out")) {
        let (mut random, swept) = (Stream::new(op.name(), 0), op.sweep(Tier::Quick, op.dtypes()[0]));
        for _ in 0..60 {
            let mut given = swept[random.below(swept.len())].given();
            for _ in 0..random.between(1, 2) {
                let index = random.below(given.len() - 3);
                given[index] = Some(odd_value(&op.params()[index], &mut random));
            }
            let Ok(odd) = Case::new(op, random.pick(op.dtypes()), given) else { continue };
            assert_eq!(case(&odd.to_string()), odd);
            let works = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                if op.recipe_bytes(&odd) < 1e6 && odd.work() < 1e5 {
                    let fills = op.fills(&odd, &odd.operands(), &op.contract(&odd));
                    fills.list().into_iter().for_each(|fill| drop(fills.recipe(fill, Stream::new("", 0))));
                }
            }));
            assert!(works.is_ok(), "{odd}");
        }
    }
}
