//! Runs a simulated kernel on a recipe, and applies the rules that `Recipe` documents.

use std::collections::HashMap;

use kernelproof_numerics::Stream;
use kernelproof_ops::{Batching, Case, Contract, Fill, GemmShape, Operand, Recipe, Scalar, Transpose};

use crate::kernel::Kernel;

/// Whether `x` lies from `low` up to `high`, on the circle -∞, numbers, +∞, NaN.
fn admits(low: f64, high: f64, x: f64) -> bool {
    let at_most = |x: f64, y: f64| y.is_nan() || x <= y;
    if at_most(low, high) { at_most(low, x) && at_most(x, high) } else { at_most(low, x) || at_most(x, high) }
}

/// Why `recipe` rejects `kernel`, if it does.
fn objection(shape: &GemmShape, out: &Operand, recipe: &Recipe, kernel: &Kernel) -> Option<String> {
    let expected = recipe.after[2].as_ref().unwrap();
    let mut results = HashMap::new();
    for matrix in 0..shape.batch {
        let index = |row, col| if shape.batching == Batching::None { vec![row, col] } else { vec![matrix, row, col] };
        // A row of op(A), or a column of op(B).
        let line = |side: usize, outer: usize| -> Vec<Scalar> {
            let (transpose, format) = (shape.transposes[side], shape.dtypes[side].format());
            let entry = |term| {
                let outer_first = (side == 0) == (transpose == Transpose::No);
                let z = recipe.before[side].value(&if outer_first { index(outer, term) } else { index(term, outer) });
                let z = if transpose == Transpose::Conjugate { z.conj() } else { z };
                Scalar::new(kernel.load(z.re, format), kernel.load(z.im, format))
            };
            (0..shape.k).map(entry).collect()
        };
        let columns: Vec<_> = (0..shape.n).map(|col| line(1, col)).collect();
        for i in 0..shape.m {
            let row = line(0, i);
            for (j, column) in columns.iter().enumerate() {
                let index = index(i, j);
                let actual = kernel.element(shape, &row, column, recipe.before[2].value(&index));
                let low = expected.low.value(&index);
                let high = expected.high.as_ref().map_or(low, |pool| pool.value(expected.low.position(&index)));
                if !admits(low.re, high.re, actual.re)
                    || (out.dtype.is_complex() && !admits(low.im, high.im, actual.im))
                {
                    return Some(format!("C{index:?} is {actual:e}, outside {low:e} to {high:e}"));
                }
                results.insert(out.offset(&index), [actual.re, actual.im]);
            }
        }
    }
    let lanes = out.dtype.lanes();
    let squares = recipe.samples.iter().map(|sample| {
        let actual = results[&(sample.offset / lanes)][sample.offset % lanes];
        (actual - sample.value - sample.residual).powi(2) / sample.variance
    });
    let rms = (squares.sum::<f64>() / recipe.samples.len().max(1) as f64).sqrt();
    (rms > Recipe::MAX_RMS).then(|| format!("the root mean square error is {rms:.2}"))
}

/// Each fill for `contract` that rejects one of `kernels`, with the evidence.
pub fn objections(case: &Case, contract: &Contract, kernels: &[Kernel], seed: u64) -> Vec<(Fill, String)> {
    let (shape, operands) = (GemmShape::of(case).unwrap(), case.operands());
    let fills = case.op().fills(case, &operands, contract);
    let judge = |fill: Fill| {
        let recipe = fills.recipe(fill, Stream::new(fill.name, seed));
        kernels.iter().find_map(|kernel| {
            let objection = objection(&shape, &operands[2], &recipe, kernel)?;
            Some((fill, format!("fill {}, {:?}: {objection}", fill.name, kernel.order)))
        })
    };
    fills.list().into_iter().filter_map(judge).collect()
}
