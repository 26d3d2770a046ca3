//! Attention, as the pattern of operations that oneDNN's graph API fuses.

use kernelproof_numerics::DType::{self, Bool, F32, I32};
use kernelproof_ops::{Case, Operand, Role};

use crate::onednn::graph::Attribute::{Axis, Mode, TransposeB};
use crate::onednn::graph::{Graph, Kind};
use crate::onednn::plan::View;

pub fn attention(case: &Case) -> Graph {
    let [heads, kv_heads, queries, keys, window] =
        ["heads", "kv_heads", "q_len", "kv_len", "window"].map(|name| case.integer(name));
    let operands = case.operands();
    let view = |name: &str| {
        let mut view = operands.iter().find(|operand| operand.name == name)?.clone();
        if name == "logsumexp" {
            view.insert_axis(3);
        }
        // Heads that share keys get an axis of their own, along which the keys broadcast.
        if heads != kv_heads {
            view.split_axis(1, kv_heads.min(view.shape[1]));
        }
        Some(view)
    };
    let [query, key, value, out] = ["query", "key", "value", "out"].map(|name| view(name).expect("attention has it"));
    let last = query.shape.len() - 1;
    let like_scores =
        |dtype: DType| Operand::contiguous("", Role::Output, dtype, [&query.shape[..last], &[keys]].concat());

    let mut graph = Graph { allows_tf32: case.dtype() == DType::Tf32, ..Graph::default() };
    let factors = [query.clone(), key].map(|factor| graph.operand(factor));
    let products = graph.apply(Kind::Matmul, &[TransposeB], &factors, like_scores(F32));
    let scale = graph.constant(F32, case.real("scale"));
    let mut scores = graph.apply(Kind::Multiply, &[], &[products, scale], like_scores(F32));
    let keep = |graph: &mut Graph, condition, scores| {
        let hidden = graph.constant(F32, f64::NEG_INFINITY);
        graph.apply(Kind::Select, &[], &[condition, scores, hidden], like_scores(F32))
    };
    if let Some(mask) = view("attn_mask").map(|mask| graph.operand(mask)) {
        scores = match case.choice("attn_mask") {
            "bool" => keep(&mut graph, mask, scores),
            _ => graph.apply(Kind::Add, &[], &[scores, mask], like_scores(F32)),
        };
    }

    // Each limit keeps the scores where the index along one axis, plus and minus two numbers, reaches the other's.
    let (ahead, behind) = if case.choice("align") == "top_left" { (0, 0) } else { (keys, queries) };
    let reach = if case.flag("is_causal") { Some(0) } else { window.checked_sub(1) };
    let latest = reach.map(|reach| ([last - 1, last], ahead + reach, behind));
    let earliest = window.checked_sub(1).map(|reach| ([last, last - 1], behind + reach, ahead));
    for (axes, plus, minus) in latest.into_iter().chain(earliest) {
        let [mut index, other] =
            axes.map(|axis| graph.apply(Kind::GenIndex, &[Axis(axis as i64)], &[scores], like_scores(I32)));
        for (kind, amount) in [(Kind::Add, plus), (Kind::Subtract, minus)].into_iter().filter(|step| step.1 > 0) {
            let amount = graph.constant(I32, amount as f64);
            index = graph.apply(kind, &[], &[index, amount], like_scores(I32));
        }
        let is_seen = graph.apply(Kind::GreaterEqual, &[], &[index, other], like_scores(Bool));
        scores = keep(&mut graph, is_seen, scores);
    }

    let softmax = [Axis(last as i64), Mode(c"inf_as_zero")];
    let weights = graph.apply(Kind::Softmax, &softmax, &[scores], like_scores(case.dtype()));
    let statistics = view("logsumexp").map(|view| graph.operand(view));
    graph.nodes.last_mut().expect("it has the softmax").outputs.extend(statistics);
    let value = graph.operand(value);
    graph.apply(Kind::Matmul, &[], &[weights, value], out);
    graph
}
