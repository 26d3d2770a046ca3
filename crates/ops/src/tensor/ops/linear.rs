//! Matrix products with a bias, with zero points, and in groups.

use kernelproof_numerics::{Array, DType, MoreTerms};

use super::{bilinear, quantized};
use crate::case::Case;
use crate::contract::Contract;
use crate::param::{Kind, Param};
use crate::recipe::Fill;
use crate::tensor::TensorOp;
use crate::tensor::engine::{
    Data, Definition, Dim, Draw, Inputs, Outputs, SPECIAL, Tensor, Valid, fixed, params, require, with_rows,
};

pub fn ops() -> Vec<TensorOp> {
    vec![
        TensorOp::new("linear", "input @ weight.T + bias", Linear { is_quantized: false }),
        TensorOp::new("quantized_linear", "linear of 8-bit integers with zero points", Linear { is_quantized: true }),
        TensorOp::new(
            "grouped_matmul",
            "each run of a's rows times its own matrix of b, as a mixture of experts has it",
            Grouped,
        ),
    ]
}

/// A depth and two outer sizes, of which any one may be large.
fn draw_sizes(draw: &mut Draw) -> [usize; 3] {
    let long = draw.length();
    let second = draw.row_count(long).min(130);
    let mut sizes = [long, second, draw.channels().min(400_000 * draw.scale() / (long * second) + 1)];
    sizes.rotate_left(draw.random.pick(&[0, 0, 1, 2]));
    sizes
}

struct Linear {
    is_quantized: bool,
}

impl Definition for Linear {
    fn params(&self) -> Vec<Param> {
        let out_features = params::size("out_features", "rows of the weight; 128", |_| 128.into());
        let own = [params::SHAPE, out_features, params::off("bias", "whether there is one; false")];
        own.into_iter().chain(quantized::PARAMS.into_iter().filter(|_| self.is_quantized)).collect()
    }

    fn dtypes(&self) -> &[DType] {
        if self.is_quantized { quantized::DTYPES } else { bilinear::DTYPES }
    }

    fn tensors(&self, case: &Case) -> Valid<Vec<Tensor>> {
        let (shape, dtype) = (params::shape_of(case, 1..)?, case.dtype());
        let (last, features) =
            (shape.len() - 1, Dim::columns(params::positive(case, "out_features")?, shape.len(), 31));
        let form = with_rows(shape, &[last]);
        let [weight, bias, out] = match self.is_quantized {
            true => {
                quantized::validate(case, shape[last] as f64).map(|()| [DType::I8, DType::I32, case.type_of("out")])?
            }
            false => [dtype, bilinear::out_type(case), bilinear::out_type(case)],
        };
        let scale = self.is_quantized.then(|| {
            Tensor::input("scale", DType::F32, &[features]).flat().when("out", quantized::is_requantized(case))
        });
        let inputs = [
            Tensor::input("input", dtype, &form),
            Tensor::input("weight", weight, &[features, form[last]]),
            Tensor::input("bias", bias, &[features]).flat().when("bias", case.flag("bias")),
        ];
        Ok(inputs
            .into_iter()
            .chain(scale)
            .chain([Tensor::output("out", out, &[&form[..last], &[features]].concat())])
            .collect())
    }

    fn formula(&self, inputs: &Inputs) -> Outputs {
        let [input, weight] = if self.is_quantized {
            quantized::factors(inputs)
        } else {
            ["input", "weight"].map(|name| inputs[name].clone())
        };
        let (leading, more) = (0..input.rank() - 1, MoreTerms { addend: inputs.get("bias"), elsewhere: 0 });
        let input = input.merged(leading);
        let sums = input.matmul(&weight.transposed(), inputs.arithmetic, more);
        vec![("out", quantized::requantize(bilinear::allow_for_transform(sums, inputs, &weight, &input), inputs))]
    }

    fn fills(&self, _: &Case, contract: &Contract) -> Vec<Fill> {
        if self.is_quantized { quantized::FILLS.into() } else { [bilinear::fills(contract), vec![SPECIAL]].concat() }
    }

    fn draw(&self, data: &mut Data) {
        let (terms, last) = (self.terms(data.case), data.shape("input").len() - 1);
        match data.fill {
            _ if self.is_quantized => quantized::draw(data, terms),
            SPECIAL => {
                data.set("weight", |random| random.signed(2));
                data.sprinkle("input", 4 * terms as usize, &[f64::NAN]);
            }
            _ => bilinear::draw(data, [("input", last), ("weight", 1)], terms),
        }
    }

    fn draw_case(&self, draw: &mut Draw) {
        let [depth, rows, features] = draw_sizes(draw);
        let rank = draw.random.pick(&[1, 1, 1, 2]);
        let leading = draw.spread(rows, rank);
        draw.set("shape", [leading, vec![depth]].concat());
        draw.set("out_features", features);
        draw.maybe("bias", 2, &[true]);
        if self.is_quantized {
            quantized::draw_case(draw);
        }
    }

    fn terms(&self, case: &Case) -> f64 {
        case.shape("shape").last().map_or(1.0, |&depth| depth as f64)
    }

    fn product_types(&self, case: &Case) -> Option<[DType; 3]> {
        if self.is_quantized { quantized::product_types(case) } else { bilinear::product_types(case) }
    }

    fn is_one_product(&self) -> bool {
        true
    }
}

struct Grouped;

impl Definition for Grouped {
    fn params(&self) -> Vec<Param> {
        let groups = Param::of_operands("group_sizes", Kind::Shape, "rows of a in each group; 32x0x17x64", |_| {
            vec![32, 0, 17, 64].into()
        });
        vec![
            Param { always_shown: true, ..groups },
            params::size("n", "columns of each matrix of b; 64", |_| 64.into()),
            params::size("k", "columns of a; 64", |_| 64.into()),
        ]
    }

    fn dtypes(&self) -> &[DType] {
        bilinear::DTYPES
    }

    fn tensors(&self, case: &Case) -> Valid<Vec<Tensor>> {
        let sizes = case.shape("group_sizes");
        let (groups, rows) = (fixed(sizes.len()), fixed(sizes.iter().sum()));
        require(groups.size > 0 && rows.size < 1 << 31, "group_sizes", || {
            "`group_sizes` needs a group, and fewer than 2^31 rows".into()
        })?;
        let (cols, depth) = (Dim::columns(params::positive(case, "n")?, 0, 31), fixed(params::positive(case, "k")?));
        Ok(vec![
            Tensor::input("a", case.dtype(), &[rows, depth]),
            Tensor::input("b", case.dtype(), &[groups, depth, cols]),
            Tensor::input("offsets", DType::I32, &[groups]).flat(),
            Tensor::output("out", bilinear::out_type(case), &[rows, cols]),
        ])
    }

    fn formula(&self, inputs: &Inputs) -> Outputs {
        let ends = Vec::from_iter(inputs["offsets"].value.iter().map(|&end| end as usize));
        let runs = [0].iter().chain(&ends).zip(&ends).map(|(&start, &end)| start..end).enumerate();
        let product = |(group, rows)| {
            let matrix = inputs["b"].sliced(0, group..group + 1).merged(0..2);
            inputs["a"].sliced(0, rows).matmul(&matrix, inputs.arithmetic, MoreTerms::default())
        };
        vec![("out", Array::joined(0, &Vec::from_iter(runs.filter(|run| !run.1.is_empty()).map(product))))]
    }

    fn fills(&self, _: &Case, contract: &Contract) -> Vec<Fill> {
        bilinear::fills(contract)
    }

    fn draw(&self, data: &mut Data) {
        let sizes = data.case.shape("group_sizes");
        data.put("offsets", (1..=sizes.len()).map(|groups| sizes[..groups].iter().sum::<usize>() as f64).collect());
        bilinear::draw(data, [("a", 1), ("b", 1)], self.terms(data.case));
    }

    fn draw_case(&self, draw: &mut Draw) {
        let [mut depth, rows, mut cols] = draw_sizes(draw);
        let groups = draw.random.pick(&[1, 2, 3, 4, 8, 17]).min(40_000 * draw.scale() / (depth * cols) + 2);
        let sizes = Vec::from_iter(
            (0..groups).map(|_| if draw.random.one_in(4) { 0 } else { draw.up_to(2 * rows.div_ceil(groups)) }),
        );
        // Matrix units need lines that are multiples of 16 bytes.
        if draw.random.coin() {
            [depth, cols] = [depth, cols].map(|size| size.next_multiple_of(8));
        }
        draw.usual_layout = "transposed";
        draw.set("group_sizes", sizes);
        draw.set("n", cols);
        draw.set("k", depth);
    }

    fn terms(&self, case: &Case) -> f64 {
        case.integer("k") as f64
    }

    fn product_types(&self, case: &Case) -> Option<[DType; 3]> {
        bilinear::product_types(case)
    }

    fn is_one_product(&self) -> bool {
        true
    }
}
