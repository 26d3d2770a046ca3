//! Attention and its gradients, as the graphs that cuDNN recognises and fuses.
//!
//! It matches them operation by operation, so their order and types are those of NVIDIA's cudnn-frontend.

use cudarc::cudnn::sys::cudnnPointwiseMode_t::*;
use cudarc::cudnn::sys::cudnnReduceTensorOp_t::{CUDNN_REDUCE_TENSOR_ADD, CUDNN_REDUCE_TENSOR_MAX};
use kernelproof_numerics::DType::{Bool, F32, I32};

use super::engines;
use super::graph::{Graph, Tensor, function};
use super::library::version;
use super::request::{Request, Route, require};
use crate::cuda::view::View;
use crate::fault::Fault;

const HEADS: usize = 1;
const ROWS: i64 = 2;
const COLUMNS: usize = 3;

struct Attention<'a, 'b> {
    request: &'a mut Request<'b>,
    graph: Graph,
}

pub fn routes(request: &mut Request) -> Result<Vec<Route>, Fault> {
    check_limits(request)?;
    let mut attention = Attention { request, graph: Graph::default() };
    if attention.request.has("grad_out") { attention.backward() } else { attention.forward() }?;
    engines::routes(attention.request, attention.graph)
}

/// cuDNN leaves these checks to its frontend, which refuses such graphs.
fn check_limits(request: &Request) -> Result<(), Fault> {
    let case = request.case;
    let [queries, keys, window] = ["q_len", "kv_len", "window"].map(|name| case.integer(name));
    let (is_from_end, mask) = (case.choice("align") == "bottom_right", case.choice("attn_mask"));
    require(version() >= 91_002, "attention needs cuDNN 9.10.2 or later")?;
    require(case.dtype().bytes() == 2, "cuDNN's attention takes f16 and bf16")?;
    require(mask != "bool", "cuDNN's attention takes a bias, and no mask of booleans")?;
    let has_whole_rows =
        |name: &str| request.view(name).strides[3] == 1 && request.view(name).sizes[3].is_multiple_of(8);
    let mut names = request.operands.iter().map(|operand| operand.name);
    require(
        names.all(|name| matches!(name, "logsumexp" | "attn_mask") || has_whole_rows(name)),
        "cuDNN's attention needs contiguous features, in multiples of 8",
    )?;
    require(
        queries <= keys || !(is_from_end || window > 0),
        "with a window or align=bottom_right, cuDNN's attention takes no more queries than keys",
    )?;
    require(!is_from_end || mask == "none", "with align=bottom_right, cuDNN's attention takes no bias")?;
    if request.has("grad_out") {
        require(
            version() >= 91_600 || keys.is_multiple_of(128),
            "before cuDNN 9.16, keys must come in multiples of 128",
        )?;
        require(queries > 1 || keys > 1, "cuDNN has no gradient for one query and one key")?;
    }
    Ok(())
}

impl Attention<'_, '_> {
    /// Every tensor in the graph has four axes.
    fn view(&self, name: &str) -> View {
        let view = self.request.view(name);
        if name == "logsumexp" { view.unsqueezed(COLUMNS) } else { view }
    }

    fn input(&mut self, name: &str) -> Tensor {
        self.graph.tensor(self.view(name), self.request.place(name))
    }

    fn transposed_input(&mut self, name: &str) -> Tensor {
        self.graph.tensor(self.view(name).transposed(), self.request.place(name))
    }

    fn output(&mut self, name: &str, result: Tensor) {
        self.graph.redefine(result, self.view(name), self.request.place(name));
    }

    /// Gives a result memory, which the kernels use between their stages.
    fn store(&mut self, result: Tensor) {
        let view = self.graph.view(result).clone();
        let place = self.request.scratch(&view);
        self.graph.redefine(result, view, place);
    }

    fn scores(&mut self, query: Tensor, key: Tensor, scale: Tensor) -> Result<Tensor, Fault> {
        let products = self.graph.matmul(query, key)?;
        let scores = self.graph.pointwise(CUDNN_POINTWISE_MUL, &[products, scale])?;
        if !self.request.has("attn_mask") {
            return Ok(scores);
        }
        let bias = self.input("attn_mask");
        self.graph.pointwise(CUDNN_POINTWISE_ADD, &[scores, bias])
    }

    /// Minus infinity for the keys that lie too far after or before a query.
    fn masked(&mut self, mut scores: Tensor) -> Result<Tensor, Fault> {
        let (case, graph) = (self.request.case, &mut self.graph);
        let [queries, keys, window] = ["q_len", "kv_len", "window"].map(|name| case.integer(name) as f64);
        let (is_causal, is_from_end) = (case.flag("is_causal"), case.choice("align") == "bottom_right");
        let keep_where = |graph: &mut Graph, scores, comparison, sides: [Tensor; 2]| {
            let is_seen = graph.pointwise_as(function(comparison), Bool, &sides)?;
            let unseen = graph.number(F32, f64::NEG_INFINITY);
            graph.pointwise(CUDNN_POINTWISE_BINARY_SELECT, &[scores, unseen, is_seen])
        };
        if is_causal || window > 0.0 {
            let (mut last, column) = (graph.positions(scores, ROWS)?, graph.positions(scores, COLUMNS as i64)?);
            let shifts = [
                (is_from_end, CUDNN_POINTWISE_ADD, keys),
                (is_from_end, CUDNN_POINTWISE_SUB, queries),
                (!is_causal && window > 1.0, CUDNN_POINTWISE_ADD, window - 1.0),
            ];
            for (_, mode, shift) in shifts.into_iter().filter(|shift| shift.0) {
                let shift = graph.number(I32, shift);
                last = graph.pointwise_as(function(mode), I32, &[last, shift])?;
            }
            scores = keep_where(graph, scores, CUDNN_POINTWISE_CMP_GE, [last, column])?;
        }
        if window > 0.0 {
            let (row, column) = (graph.positions(scores, ROWS)?, graph.positions(scores, COLUMNS as i64)?);
            let reach = graph.number(F32, if is_from_end { window - keys + queries } else { window });
            let end = graph.pointwise(CUDNN_POINTWISE_ADD, &[column, reach])?;
            scores = keep_where(graph, scores, CUDNN_POINTWISE_CMP_GT, [end, row])?;
        }
        Ok(scores)
    }

    fn forward(&mut self) -> Result<(), Fault> {
        let case = self.request.case;
        let (query, key, value) = (self.input("query"), self.transposed_input("key"), self.input("value"));
        let scale = self.graph.number(F32, case.real("scale"));
        let scores = self.scores(query, key, scale)?;
        let scores = self.masked(scores)?;

        let graph = &mut self.graph;
        let largest = graph.reduce(CUDNN_REDUCE_TENSOR_MAX, scores, COLUMNS, 1)?;
        let shifted = graph.pointwise(CUDNN_POINTWISE_SUB, &[scores, largest])?;
        let powers = graph.pointwise(CUDNN_POINTWISE_EXP, &[shifted])?;
        let sums = graph.reduce(CUDNN_REDUCE_TENSOR_ADD, powers, COLUMNS, 1)?;
        let logarithms = graph.pointwise(CUDNN_POINTWISE_LOG, &[sums])?;
        let logsumexp = graph.pointwise(CUDNN_POINTWISE_ADD, &[largest, logarithms])?;
        let weights = graph.pointwise(CUDNN_POINTWISE_DIV, &[powers, sums])?;
        graph.convert(weights, case.dtype());
        let out = graph.matmul(weights, value)?;
        self.output("out", out);
        if self.request.has("logsumexp") {
            self.output("logsumexp", logsumexp);
        }
        Ok(())
    }

    /// The output `name` is `factor`, transposed, times `other`, summed over the heads that share it.
    fn shared_gradient(&mut self, name: &str, factor: Tensor, other: Tensor) -> Result<(), Fault> {
        let (case, graph) = (self.request.case, &mut self.graph);
        let factor = graph.transpose(factor, case.dtype());
        let mut gradient = graph.matmul(factor, other)?;
        if case.flag("enable_gqa") {
            graph.convert(gradient, case.dtype());
            gradient = graph.reduce(CUDNN_REDUCE_TENSOR_ADD, gradient, HEADS, case.integer("kv_heads"))?;
        }
        self.output(name, gradient);
        Ok(())
    }

    fn backward(&mut self) -> Result<(), Fault> {
        let case = self.request.case;
        let [grad_out, query, output, logsumexp] =
            ["grad_out", "query", "output", "logsumexp"].map(|name| self.input(name));
        let [key, value] = ["key", "value"].map(|name| self.transposed_input(name));
        let [scale, kept_share] = [case.real("scale"), 1.0].map(|number| self.graph.number(F32, number));

        let products = self.graph.pointwise(CUDNN_POINTWISE_MUL, &[grad_out, output])?;
        let sums = self.graph.reduce(CUDNN_REDUCE_TENSOR_ADD, products, COLUMNS, 1)?;
        // The pattern has dropout's factor even where nothing is dropped.
        let sums = self.graph.pointwise(CUDNN_POINTWISE_MUL, &[sums, kept_share])?;
        self.store(sums);

        let scores = self.scores(query, key, scale)?;
        let shifted = self.graph.pointwise(CUDNN_POINTWISE_SUB, &[scores, logsumexp])?;
        let shifted = self.masked(shifted)?;
        let weights = self.graph.pointwise(CUDNN_POINTWISE_EXP, &[shifted])?;
        self.shared_gradient("grad_value", weights, grad_out)?;

        let mut grad_scores = self.graph.matmul(grad_out, value)?;
        for (mode, other) in [(CUDNN_POINTWISE_SUB, sums), (CUDNN_POINTWISE_MUL, weights), (CUDNN_POINTWISE_MUL, scale)]
        {
            grad_scores = self.graph.pointwise(mode, &[grad_scores, other])?;
        }
        self.shared_gradient("grad_key", grad_scores, query)?;

        let key = self.graph.transpose(key, case.dtype());
        let wide = self.graph.matmul(grad_scores, key)?;
        self.store(wide);
        let grad_query = self.graph.pointwise(CUDNN_POINTWISE_IDENTITY, &[wide])?;
        self.output("grad_query", grad_query);
        Ok(())
    }
}
