//! `quantize` and `dequantize`, with one scale or one for each channel.

use kernelproof_numerics::DType::{self, E4m3, E5m2, F32, I8, I32, U8};
use kernelproof_numerics::{exponent, pow2};

use crate::case::Case;
use crate::contract::Contract;
use crate::param::{Fitting, Kind, Param, Value};
use crate::recipe::{Aim, Fill};
use crate::tensor::TensorOp;
use crate::tensor::engine::{
    Data, Definition, Dim, Draw, FLOATS, Inputs, NORMAL, Outputs, Tensor, Valid, params, require, with_rows,
};

/// Scales that are powers of two, and quotients halfway between two results.
const TIES: Fill = Fill::new("ties", Aim::Structure);
/// Quotients far past the ends of the result's range.
const SATURATING: Fill = Fill::new("saturating", Aim::Structure);

const QUANTIZED: &[DType] = &[I8, U8, E4m3, E5m2];
const SOURCES: &[DType] = &[F32, DType::F16, DType::Bf16];

struct Quantize {
    is_inverse: bool,
}

pub fn ops() -> Vec<TensorOp> {
    vec![
        TensorOp::new(
            "quantize",
            "input / scale + zero_point, rounded and limited to the result's type",
            Quantize { is_inverse: false },
        ),
        TensorOp::new("dequantize", "(input - zero_point) * scale", Quantize { is_inverse: true }),
    ]
}

impl Quantize {
    fn quantized_type(&self, case: &Case) -> DType {
        if self.is_inverse { case.dtype() } else { case.type_of("out") }
    }
}

impl Definition for Quantize {
    fn params(&self) -> Vec<Param> {
        let out = match self.is_inverse {
            true => Param::new("out", Kind::Type, "type of the result; f32", |_| F32.into()),
            false => Param::new("out", Kind::Type, "i8, u8, e4m3 or e5m2; i8", |_| I8.into()),
        };
        let mut all = vec![
            params::SHAPE,
            out,
            params::off("per_channel", "whether each position along `dim` has a scale and a zero point; false"),
            Param { help: "the axis of channels; -1, the last", ..params::DIM }.fitted(Fitting::Plain),
            params::off("zero_point", "whether there are any, for an integer type; false"),
        ];
        let rounding =
            Param::new("rounding", Kind::Choice(&["even", "away"]), "where ties between integers go; even", |_| {
                "even".into()
            });
        all.extend((!self.is_inverse).then_some(rounding));
        all
    }

    fn dtypes(&self) -> &[DType] {
        if self.is_inverse { QUANTIZED } else { SOURCES }
    }

    fn tensors(&self, case: &Case) -> Valid<Vec<Tensor>> {
        let (shape, out, is_integer) =
            (params::shape_of(case, 1..)?, case.type_of("out"), self.quantized_type(case).is_integer());
        let axis = params::axis_of(case, "dim", shape.len())?;
        let allowed = if self.is_inverse { FLOATS } else { QUANTIZED };
        require(allowed.contains(&out) && out != DType::F64, "out", || {
            format!("{} cannot give {out}", case.op().name())
        })?;
        require(is_integer || !case.flag("zero_point"), "zero_point", || {
            "only an integer type has a `zero_point`".into()
        })?;
        require(is_integer || self.is_inverse || case.choice("rounding") == "even", "rounding", || {
            "a float rounds ties to even".into()
        })?;
        require(case.flag("per_channel") || axis + 1 == shape.len(), "dim", || {
            "`dim` needs `per_channel=true`".into()
        })?;
        let form = with_rows(shape, &[]);
        let channels = Vec::from_iter(
            (0..shape.len()).map(|other| if other == axis && case.flag("per_channel") { form[axis] } else { Dim::ONE }),
        );
        let per_channel = |name, dtype| Tensor::input(name, dtype, &channels).shaped(&[channels[axis].size]).flat();
        Ok(vec![
            Tensor::input("input", case.dtype(), &form),
            per_channel("scale", F32),
            per_channel("zero_point", I32).when("zero_point", case.flag("zero_point")),
            Tensor::output("out", out, &form),
        ])
    }

    fn formula(&self, inputs: &Inputs) -> Outputs {
        let (input, scale, none) = (&inputs["input"], &inputs["scale"], inputs["input"].constant(0.0));
        let zero = inputs.get("zero_point").unwrap_or(&none);
        if self.is_inverse {
            // A kernel may scale the input and the zero point apart.
            return vec![("out", input * scale - zero * scale)];
        }
        let format = inputs.case.type_of("out").format();
        let is_away = inputs.case.choice("rounding") == "away";
        let round = |value: f64| {
            if is_away {
                value.round().clamp(format.min(), format.max())
            } else {
                format.round(value.clamp(format.min(), format.max()))
            }
        };
        // Dividing by a power of two is exact, however it is done.
        let exact = input
            .combined(scale, |value, scale| if is_away { (value / scale).round() } else { value / scale })
            .combined(zero, |a, b| a + b);
        let quotient = scale.choose(|scale| scale == pow2(exponent(scale)), &exact, &(input / scale + zero));
        vec![("out", quotient.stepped(round))]
    }

    fn fills(&self, _: &Case, _: &Contract) -> Vec<Fill> {
        if self.is_inverse { vec![NORMAL, TIES] } else { vec![NORMAL, TIES, SATURATING] }
    }

    fn draw(&self, data: &mut Data) {
        let (fill, format) = (data.fill, self.quantized_type(data.case).format());
        data.set("scale", |random| {
            if fill == TIES { pow2(-(random.below(5) as i32)) } else { Data::log_uniform(random, -7, -3).abs() }
        });
        // Libraries add the zero point before rounding or after it, which agree on ties only if it is even.
        let step = if fill == TIES { 2 } else { 1 };
        data.set("zero_point", |random| format.min() + (64 + step * random.below(128 / step)) as f64);
        if self.is_inverse {
            return data.set("input", |random| {
                Some(format.decode(random.below(256) as u64)).filter(|value| value.is_finite()).unwrap_or(0.0)
            });
        }
        let (shape, most) = (data.shape("input"), data.format().max());
        let scales = data.get("scale").broadcast(&shape).into_owned();
        let mut quotient = || match (fill, format.float()) {
            (SATURATING, _) => Data::log_uniform(&mut data.random, 5, if format.float().is_some() { 17 } else { 12 }),
            (TIES, None) => data.random.signed(60) - 0.5,
            (TIES, Some(float)) => {
                let near = format.round(Data::log_uniform(&mut data.random, -9, 7));
                near + float.ulp(near) / 2.0
            }
            _ => 40.0 * data.random.normal(),
        };
        let values = scales.value.iter().map(|scale| (scale * quotient()).clamp(-most, most)).collect();
        data.put("input", values);
    }

    fn draw_case(&self, draw: &mut Draw) {
        let rank = draw.elements().len();
        let out = draw.maybe("out", 1, if self.is_inverse { SOURCES } else { &[I8, I8, U8, U8, E4m3, E5m2] });
        if draw.maybe("per_channel", 2, &[true]).is_some() {
            let axis = draw.random.below(rank);
            draw.set("dim", Value::signed(axis as i64));
        }
        if draw.dtype.is_integer() || out.is_some_and(DType::is_integer) {
            draw.maybe("zero_point", 2, &[true]);
            if !self.is_inverse {
                draw.maybe("rounding", 4, &["away"]);
            }
        }
    }

    fn rounds(&self) -> usize {
        64
    }

    fn amend(&self, case: &Case, contract: &mut Contract) {
        contract.flushes_subnormals = self.is_inverse && case.dtype().is_integer();
    }
}
