//! Scaled dot-product attention and its gradients, a block of queries at a time.

use std::ops::Range;

use kernelproof_numerics::{Array, DType, Float, MoreTerms, exponent, pow2};

use super::{attention_data, bilinear, with_backward};
use crate::case::Case;
use crate::contract::Contract;
use crate::param::{Fitting, Kind, Param};
use crate::recipe::Fill;
use crate::tensor::TensorOp;
use crate::tensor::engine::{
    Data, Definition, Dim, Draw, Inputs, Outputs, Tensor, Valid, compute_type, fixed, params, require,
};

/// Scores of one head that are held at once, unless that makes fewer queries than `LEAST_QUERIES`.
const BLOCK_SCORES: usize = 1 << 16;
const LEAST_QUERIES: usize = 96;
/// In every form, after the batch, the heads of keys, and the heads of queries that share one.
const POSITIONS: usize = 3;
const FEATURES: usize = 4;

struct Attention {
    is_backward: bool,
}

pub fn ops() -> Vec<TensorOp> {
    with_backward("attention", "softmax(scale * query @ key.T + attn_mask) @ value", |is_backward| Attention {
        is_backward,
    })
    .into()
}

const PARAMS: [Param; 14] = [
    params::size("batch", "sequences; 2", |_| 2.into()),
    params::size("heads", "of queries; 4", |_| 4.into()),
    params::size("q_len", "queries in a sequence; 128", |_| 128.into()),
    params::size("kv_len", "keys in a sequence; as many as queries", |case| case.integer("q_len").into()),
    params::size("head_dim", "features of queries and keys; 64", |_| 64.into()),
    Param::new("value_dim", Kind::Integer, "features of values; `head_dim`", |case| case.integer("head_dim").into()),
    Param::new("kv_heads", Kind::Integer, "of keys and values, each shared by a run of heads; `heads`", |case| {
        case.integer("heads").into()
    }),
    Param::new("enable_gqa", Kind::Flag, "whether heads share keys; as `kv_heads` has it", |case| {
        (case.integer("kv_heads") != case.integer("heads")).into()
    })
    .fitted(Fitting::StandsFor("kv_heads")),
    params::off("is_causal", "whether a query sees no key past its own position; false"),
    Param::new(
        "align",
        Kind::Choice(&["top_left", "bottom_right"]),
        "whether the first query is at the first key, or the last at the last; top_left",
        |_| "top_left".into(),
    ),
    Param::new("window", Kind::Integer, "a query sees only keys nearer than this; 0 for all", |_| 0.into()),
    params::real("scale", "of the scores; 1/sqrt(head_dim)", |case| {
        (1.0 / (case.integer("head_dim").max(1) as f64).sqrt()).into()
    }),
    Param::new(
        "attn_mask",
        Kind::Choice(&["none", "bool", "bias"]),
        "true for the keys that a query sees, or added to scores; none",
        |_| "none".into(),
    ),
    Param::of_operands(
        "mask_per",
        Kind::Choice(&["head", "sequence", "call"]),
        "how often the mask differs; head",
        |_| "head".into(),
    ),
];

/// Which keys each query sees, masks apart.
#[derive(Clone, Copy)]
pub struct Sight {
    keys: i64,
    /// The position of the first query among the keys.
    first: i64,
    is_causal: bool,
    window: i64,
}

impl Sight {
    pub fn of(case: &Case) -> Self {
        let [queries, keys, window] = ["q_len", "kv_len", "window"].map(|name| case.integer(name) as i64);
        let first = if case.choice("align") == "top_left" { 0 } else { keys - queries };
        Self { keys, first, is_causal: case.flag("is_causal"), window: if window > 0 { window } else { 1 << 40 } }
    }

    fn depends_on_position(self) -> bool {
        self.is_causal || self.window < 1 << 40
    }

    pub fn keys_of(self, query: usize) -> Range<usize> {
        let position = self.first + query as i64;
        let [start, end] = [position + 1 - self.window, position + if self.is_causal { 1 } else { self.window }];
        start.clamp(0, self.keys) as usize..end.clamp(0, self.keys) as usize
    }
}

/// Some queries, with the keys that any of them sees.
struct Block<'a> {
    inputs: &'a Inputs<'a>,
    queries: Range<usize>,
    keys: Range<usize>,
}

impl<'a> Block<'a> {
    fn all(inputs: &'a Inputs<'a>) -> impl Iterator<Item = Self> {
        let (sight, [count, keys]) =
            (Sight::of(inputs.case), ["query", "key"].map(|name| inputs[name].shape[POSITIONS]));
        let step = (BLOCK_SCORES / keys).max(LEAST_QUERIES);
        (0..count).step_by(step).map(move |first| {
            let queries = first..count.min(first + step);
            let start = sight.keys_of(first).start.min(keys - 1);
            Self { inputs, keys: start..sight.keys_of(queries.end - 1).end.max(start + 1), queries }
        })
    }

    fn of_queries(&self, name: &str) -> Array {
        self.inputs[name].sliced(POSITIONS, self.queries.clone())
    }

    fn of_keys(&self, name: &str) -> Array {
        self.inputs[name].sliced(POSITIONS, self.keys.clone())
    }

    fn product(&self, left: &Array, right: &Array, elsewhere: usize) -> Array {
        left.matmul(right, self.inputs.arithmetic, MoreTerms { addend: None, elsewhere })
    }

    /// Matrix units take 16-bit factors, so a kernel for those types rounds what it multiplies again.
    fn narrow_format(&self) -> Option<Float> {
        self.inputs.case.dtype().format().float().filter(|format| format.bytes == 2)
    }

    fn narrowed(&self, array: Array) -> Array {
        if let Some(format) = self.narrow_format() { array.narrowed(format) } else { array }
    }

    /// Minus infinity where a key is not seen.
    fn scores(&self) -> Array {
        let (case, sight) = (self.inputs.case, Sight::of(self.inputs.case));
        let products = self.product(&self.of_queries("query").inexact(), &self.of_keys("key").transposed(), 0);
        let mut scores = (products * case.real("scale")).with_roundings(4.0);
        if self.inputs.has("attn_mask") {
            let mask = self.of_queries("attn_mask").sliced(FEATURES, self.keys.clone());
            let is_bias = case.choice("attn_mask") == "bias";
            scores = scores + if is_bias { mask.charged(4.0) } else { mask.mapped(f64::ln) };
        }
        let Array { value, bound, variance, .. } = &mut scores;
        for (field, unseen) in [(value, f64::NEG_INFINITY), (bound, 0.0), (variance, 0.0)] {
            for (row, query) in field.chunks_mut(self.keys.len()).zip(self.queries.clone().cycle()) {
                let seen = sight.keys_of(query);
                let [start, end] =
                    [seen.start, seen.end].map(|key| key.clamp(self.keys.start, self.keys.end) - self.keys.start);
                row[..start].fill(unseen);
                row[end.max(start)..].fill(unseen);
            }
        }
        scores
    }

    /// The output and the logarithm of the softmax's sum. A query that sees no key gives zeros.
    fn forward(&self, scores: Array) -> [Array; 2] {
        let largest = scores.max(&[FEATURES]).without_error();
        let is_blind = largest.mapped(|score| f64::from(score == f64::NEG_INFINITY));
        let shift = largest.mapped(|score| if score == f64::NEG_INFINITY { 0.0 } else { score });
        let weights = (scores - &shift).into_exp();
        let sums = weights.sum(&[FEATURES]) + &is_blind;
        let weights = self.rounded_weights(weights / &sums);
        // A kernel may add up the weights as it rounded them.
        let logsumexp = (shift + self.narrowed(sums).ln()).unchecked_where(&is_blind);
        [self.product(&weights, &self.of_keys("value"), 0), logsumexp]
    }

    /// In a row where 2^j keys tie and the rest are negligible, no rounding changes the weights.
    fn rounded_weights(&self, weights: Array) -> Array {
        if !self.inputs.is_fill(attention_data::TIED) || self.narrow_format().is_none() {
            return self.narrowed(weights);
        }
        let rounds =
            weights.mapped(|weight| f64::from(weight > 1e-30 && weight != pow2(exponent(weight)))).max(&[FEATURES]);
        rounds.choose(|rounds| rounds > 0.0, &self.narrowed(weights.clone()), &weights)
    }

    /// This block's part of the gradients of the queries, the keys and the values.
    fn backward(&self) -> [Array; 3] {
        let (scores, grad_out) = (self.scores(), self.of_queries("grad_out"));
        let mut saved = ["output", "logsumexp"].map(|name| self.of_queries(name));
        // A kernel may use what was saved, or work it out again.
        if self.inputs.judged.is_some() {
            let [output, logsumexp] = self.forward(scores.clone());
            let is_blind = logsumexp.sibling(logsumexp.shape.clone(), logsumexp.bound.clone());
            let logsumexp = is_blind.choose(f64::is_infinite, &saved[1], &logsumexp);
            let [saved_output, saved_logsumexp] = saved;
            saved = [saved_output.or(&self.narrowed(output)), saved_logsumexp.or(&logsumexp).charged(4.0)];
        }
        let weights = self.narrowed((scores - &saved[1]).into_exp());
        let grad_weights = self.product(&grad_out, &self.of_keys("value").transposed(), 0);
        let grad_scores = &weights * (grad_weights - (&grad_out * &saved[0]).sum(&[FEATURES]));
        let grad_scores = self.narrowed(grad_scores * self.inputs.case.real("scale"));
        let elsewhere = self.inputs["query"].shape[2] * self.inputs["query"].shape[POSITIONS] - self.queries.len();
        [
            self.product(&grad_scores, &self.of_keys("key"), 0),
            self.product(&grad_scores.transposed(), &self.of_queries("query"), elsewhere),
            self.product(&weights.transposed(), &grad_out, elsewhere),
        ]
    }
}

pub fn forward(inputs: &Inputs) -> [Array; 2] {
    let (outputs, sums): (Vec<_>, Vec<_>) =
        Block::all(inputs).map(|block| <(_, _)>::from(block.forward(block.scores()))).unzip();
    [outputs, sums].map(|blocks| Array::joined(POSITIONS, &blocks))
}

fn backward(inputs: &Inputs) -> Outputs {
    let (mut grad_query, mut totals, keys) = (Vec::new(), [None, None], inputs["key"].shape[POSITIONS]);
    let mut narrow_format = None;
    for block in Block::all(inputs) {
        let [of_queries, of_keys, of_values] = block.backward();
        grad_query.push(of_queries);
        let places = Vec::from_iter((0..keys).map(|key| key.wrapping_sub(block.keys.start)));
        for (total, part) in totals.iter_mut().zip([of_keys, of_values]) {
            let part = part.picked(POSITIONS, &places, 0.0);
            *total = Some(total.take().map_or_else(|| part.clone(), |total: Array| total + &part));
        }
        narrow_format = block.narrow_format();
    }
    // Kernels store the gradients of each head that shares a key, and then add them.
    let over_heads = |total: Array| match narrow_format {
        _ if total.shape[2] == 1 => total,
        Some(format) => total.narrowed(format).sum(&[2]),
        None => total.sum(&[2]),
    };
    let [grad_key, grad_value] = totals.map(|total| over_heads(total.expect("there is a query")));
    vec![("grad_query", Array::joined(POSITIONS, &grad_query)), ("grad_key", grad_key), ("grad_value", grad_value)]
}

impl Definition for Attention {
    fn params(&self) -> Vec<Param> {
        let stats = params::off("stats", "whether `logsumexp` is an output too; false");
        PARAMS.into_iter().chain((!self.is_backward).then_some(stats)).collect()
    }

    fn tensors(&self, case: &Case) -> Valid<Vec<Tensor>> {
        let [heads, kv_heads, q_len, kv_len, head_dim, value_dim] =
            ["heads", "kv_heads", "q_len", "kv_len", "head_dim", "value_dim"].map(|name| params::positive(case, name));
        let (heads, kv_heads, q_len, value_dim, dtype) = (heads?, kv_heads?, q_len?, value_dim?, case.dtype());
        require(heads.is_multiple_of(kv_heads), "kv_heads", || format!("`kv_heads` must divide the {heads} heads"))?;
        require(case.flag("enable_gqa") == (heads != kv_heads), "enable_gqa", || {
            "`enable_gqa` follows from `kv_heads`; set that".into()
        })?;
        params::within(case, "scale", 1e-4, 16.0)?;
        let (sight, mask, mask_per) = (Sight::of(case), case.choice("attn_mask"), case.choice("mask_per"));
        require(mask != "none" || mask_per == "head", "mask_per", || "`mask_per` needs an `attn_mask`".into())?;
        let is_aligned = sight.depends_on_position() || case.choice("align") == "top_left";
        require(is_aligned, "align", || "`align` needs `is_causal` or a `window`".into())?;

        let unless_summed = |dim: Dim| if self.is_backward { fixed(dim.size) } else { dim };
        let (batch, shared, sharing) = (
            Dim::rows(case.integer("batch"), 0),
            Dim::rows(kv_heads, 1),
            unless_summed(Dim::rows(heads / kv_heads, 2)),
        );
        let queries =
            if sight.depends_on_position() { fixed(q_len) } else { unless_summed(Dim::columns(q_len, 3, 251)) };
        let (keys, features, value_features) =
            (fixed(kv_len?), fixed(head_dim?), unless_summed(Dim::columns(value_dim, 4, 7)));
        let tensor = |make: fn(&'static str, DType, &[Dim]) -> Tensor, name, dtype, form: [Dim; 5]| {
            make(name, dtype, &form).shaped(&[form[0].size, form[1].size * form[2].size, form[3].size, form[4].size])
        };
        let of_queries = |make, name, last| tensor(make, name, dtype, [batch, shared, sharing, queries, last]);
        let of_keys = |make, name, last| tensor(make, name, dtype, [batch, shared, Dim::ONE, keys, last]);
        let logsumexp = |make| {
            tensor(make, "logsumexp", compute_type(dtype), [batch, shared, sharing, queries, Dim::ONE])
                .shaped(&[batch.size, heads, q_len])
                .flat()
        };
        let [mask_batch, mask_shared, mask_sharing] = match mask_per {
            "head" => [batch, shared, sharing],
            "sequence" => [batch, Dim::ONE, Dim::ONE],
            _ => [Dim::ONE; 3],
        };
        let (input, output, mask_type) =
            (Tensor::input, Tensor::output, if mask == "bool" { DType::Bool } else { dtype });
        let mask = tensor(input, "attn_mask", mask_type, [mask_batch, mask_shared, mask_sharing, queries, keys])
            .flat()
            .when("attn_mask", mask != "none");
        let mut all = vec![
            of_queries(input, "query", features),
            of_keys(input, "key", features),
            of_keys(input, "value", value_features),
        ];
        if self.is_backward {
            all.insert(0, of_queries(input, "grad_out", value_features));
            all.extend([of_queries(input, "output", value_features), logsumexp(input), mask]);
            all.extend([
                of_queries(output, "grad_query", features),
                of_keys(output, "grad_key", features),
                of_keys(output, "grad_value", value_features),
            ]);
        } else {
            all.extend([
                mask,
                of_queries(output, "out", value_features),
                logsumexp(output).when("stats", case.flag("stats")),
            ]);
        }
        Ok(all)
    }

    fn formula(&self, inputs: &Inputs) -> Outputs {
        if self.is_backward {
            backward(inputs)
        } else {
            ["out", "logsumexp"].into_iter().zip(forward(inputs)).collect()
        }
    }

    fn fills(&self, case: &Case, _: &Contract) -> Vec<Fill> {
        attention_data::fills(case, self.is_backward)
    }

    fn draw(&self, data: &mut Data) {
        attention_data::draw(data);
    }

    fn draw_case(&self, draw: &mut Draw) {
        attention_data::draw_case(draw, self.is_backward);
    }

    fn rounds(&self) -> usize {
        if self.is_backward { 64 } else { 128 }
    }

    /// Each result has a share in two products forward, and in five backward.
    fn terms(&self, case: &Case) -> f64 {
        let [keys, features, value_features] =
            ["kv_len", "head_dim", "value_dim"].map(|name| case.integer(name) as f64);
        if self.is_backward {
            keys * (3.0 + 2.0 * value_features / features)
        } else {
            keys * (1.0 + features / value_features)
        }
    }

    fn unfolding(&self, case: &Case) -> f64 {
        (case.integer("q_len").min(case.integer("kv_len")).min(256) as f64 / case.integer("head_dim") as f64).max(1.0)
    }

    fn least_rows(&self) -> usize {
        3
    }

    fn product_types(&self, case: &Case) -> Option<[DType; 3]> {
        bilinear::product_types(case)
    }
}
