//! `cross_entropy` of scores and class numbers, and its gradient.

use kernelproof_numerics::{Array, DType};

use super::softmax::{self, log_softmax};
use super::with_backward;
use crate::case::Case;
use crate::contract::Contract;
use crate::param::{Kind, Param, Value};
use crate::recipe::Fill;
use crate::tensor::TensorOp;
use crate::tensor::engine::{
    Data, Definition, Dim, Draw, Inputs, Outputs, SPECIAL, Tensor, Valid, fixed, params, require,
};

const DEFAULT_IGNORED: i64 = -100;

struct CrossEntropy {
    is_backward: bool,
}

pub fn ops() -> Vec<TensorOp> {
    with_backward("cross_entropy", "minus the log_softmax of each row at its target", |is_backward| CrossEntropy {
        is_backward,
    })
    .into()
}

impl Definition for CrossEntropy {
    fn params(&self) -> Vec<Param> {
        vec![
            params::shape("rows and classes; 128x128", |_| vec![128, 128].into()),
            params::off("weight", "whether classes have weights; false"),
            Param::new(
                "ignore_index",
                Kind::Signed,
                "rows with this target count for nothing; -100, which no row has",
                |_| Value::signed(DEFAULT_IGNORED),
            ),
            Param::new("reduction", Kind::Choice(&["mean", "sum", "none"]), "over the rows; mean", |_| "mean".into()),
            params::real("label_smoothing", "the share of each target that is spread over all classes; 0", |_| {
                0.0.into()
            }),
        ]
    }

    fn tensors(&self, case: &Case) -> Valid<Vec<Tensor>> {
        let (shape, dtype, is_reduced) =
            (params::shape_of(case, 2..=2)?, case.dtype(), case.choice("reduction") != "none");
        let ignored = params::number_of(case, "ignore_index")?;
        require(shape[1] > 1 || ignored != 0, "ignore_index", || "`ignore_index` leaves no class".into())?;
        params::within(case, "label_smoothing", 0.0, 1.0)?;
        let (rows, classes) = (if is_reduced { fixed(shape[0]) } else { Dim::rows(shape[0], 0) }, fixed(shape[1]));
        let per_row = |tensor: Tensor| tensor.shaped(&shape[..1]).flat();
        let loss = |make: fn(&'static str, DType, &[Dim]) -> Tensor, name| {
            if is_reduced { make(name, dtype, &[]) } else { per_row(make(name, dtype, &[rows, Dim::ONE])) }
        };
        let mut all = vec![
            Tensor::input("input", dtype, &[rows, classes]),
            per_row(Tensor::input("target", DType::I64, &[rows, Dim::ONE])),
            Tensor::input("weight", dtype, &[classes]).flat().when("weight", case.flag("weight")),
        ];
        if self.is_backward {
            all.insert(0, loss(Tensor::input, "grad_out"));
        }
        all.push(if self.is_backward {
            Tensor::output("grad_input", dtype, &[rows, classes])
        } else {
            loss(Tensor::output, "out")
        });
        Ok(all)
    }

    fn formula(&self, inputs: &Inputs) -> Outputs {
        let (case, input, target) = (inputs.case, &inputs["input"], &inputs["target"]);
        let (ignored, smoothing, classes) =
            (case.signed("ignore_index")[0] as f64, case.real("label_smoothing"), input.shape[1]);
        let counts = target.mapped(|class| f64::from(class != ignored));
        let target = target.mapped(|class| if class == ignored { 0.0 } else { class });
        let weights = inputs.get("weight").cloned().unwrap_or_else(|| input.sibling(vec![classes], vec![1.0; classes]));
        let own_weight =
            weights.broadcast(&input.shape).gathered(1, &target).combined(&counts, |weight, counts| weight * counts);
        // Each row's loss is minus its logarithms, weighted by `own` at the target and by `spread` everywhere.
        let (own, spread) =
            (&own_weight * (1.0 - input.constant(smoothing)), &weights * &counts * (smoothing / classes as f64));
        let reduce =
            |array: Array| if case.choice("reduction") == "mean" { array / own_weight.sum(&[0]) } else { array };
        let logarithms = log_softmax(input, 1);
        if self.is_backward {
            let numbers = input.sibling(vec![classes], (0..classes).map(|class| class as f64).collect());
            let wanted: Array = numbers.combined(&target, |class, target| f64::from(class == target)) * &own + &spread;
            let grad_input = logarithms.exp() * (own + spread.sum(&[1])) - wanted;
            return vec![("grad_input", grad_input * reduce(inputs["grad_out"].clone()))];
        }
        let mut losses = -(logarithms.gathered(1, &target) * own);
        if smoothing > 0.0 {
            losses = losses - (logarithms * spread).sum(&[1]);
        }
        vec![("out", if case.choice("reduction") == "none" { losses } else { reduce(losses.sum(&[0])) })]
    }

    fn fills(&self, case: &Case, _: &Contract) -> Vec<Fill> {
        // Smoothing adds up a whole row, which masked classes make infinite.
        let applies = |fill: &Fill| *fill != SPECIAL || case.real("label_smoothing") == 0.0;
        softmax::FILLS.into_iter().filter(applies).collect()
    }

    fn draw(&self, data: &mut Data) {
        let (fill, ignored) = (data.fill, data.case.signed("ignore_index")[0]);
        data.set_rows("input", &[1], |row, number, random| softmax::draw_row(fill, row, number, random));
        let input = data.get("input").clone();
        let classes = input.shape[1];
        data.set_rows("target", &[1], |target, number, random| {
            // A class that is masked out would drown the rest of a mean.
            let first = if number % 4 == 1 { classes - 1 } else { random.below(classes) };
            let live = (first..classes).chain(0..first).find(|class| input.value[number * classes + class] > -1e3);
            let is_ignored = ignored != DEFAULT_IGNORED && number > 0 && random.one_in(3);
            target[0] = if is_ignored { ignored as f64 } else { live.unwrap_or(first) as f64 };
        });
        data.set("weight", |random| 0.25 + random.normal().abs());
    }

    fn draw_case(&self, draw: &mut Draw) {
        draw.rows(false);
        draw.maybe("weight", 3, &[true]);
        draw.maybe("reduction", 2, &["none", "none", "sum"]);
        draw.maybe("label_smoothing", 3, &[0.1, 0.5]);
        if draw.random.one_in(3) {
            let ignored = draw.random.pick(&[-1, -1, 0, 2]);
            draw.set("ignore_index", Value::signed(ignored));
        }
    }
}
