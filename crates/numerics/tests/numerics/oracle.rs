//! Sums of integers have an exact answer in `i128`, however many bits they need.

use kernelproof_numerics::{Accumulator, Addend, Arithmetic, Double, Matrix, Oracle, ScaledProduct, Stream, Values};

const ALPHA: f64 = -3.0;
const BETA: f64 = 5.0;
/// Depth, rows and columns, on both sides of the size at which products change method.
const SHAPES: [[usize; 3]; 6] = [[0, 2, 3], [1, 1, 1], [2, 30, 31], [7, 3, 5], [40, 17, 19], [600, 16, 16]];

struct Problem {
    left: Matrix,
    right: Matrix,
    old: Vec<f64>,
}

impl Problem {
    /// Integers of up to `bits` bits, stored by rows or by columns.
    fn new([depth, rows, cols]: [usize; 3], bits: u32, seed: u64) -> Self {
        let mut random = Stream::new("problem", seed);
        let mut draw = |len| (0..len).map(|_| random.signed(1 << bits)).collect::<Vec<_>>();
        let mut matrix = |outer, by_columns| match by_columns {
            true => Matrix::new(outer, depth, draw(depth * outer)).transposed(),
            false => Matrix::new(depth, outer, draw(depth * outer)),
        };
        Self { left: matrix(rows, seed & 1 == 1), right: matrix(cols, seed & 2 == 2), old: draw(rows * cols) }
    }

    fn solve(&self, arithmetic: &dyn Arithmetic) -> Values {
        let product = ScaledProduct { scale: ALPHA, left: &self.left, right: &self.right };
        arithmetic.sum_of_products(self.old.len(), &[product], &[Addend { scale: BETA, values: &self.old }])
    }

    fn products(&self, index: usize) -> impl Iterator<Item = i128> {
        let (row, col) = (index / self.right.cols(), index % self.right.cols());
        (0..self.left.rows()).map(move |term| self.left.at(term, row) as i128 * self.right.at(term, col) as i128)
    }

    fn result(&self, index: usize, round: impl Fn(i128) -> i128) -> i128 {
        let sum = self.products(index).fold(0, |sum, product| round(sum + round(product)));
        round(round(ALPHA as i128 * sum) + round(BETA as i128 * self.old[index] as i128))
    }

    fn exact(&self, index: usize) -> i128 {
        self.result(index, |x| x)
    }
}

fn problems(bits: u32) -> impl Iterator<Item = Problem> {
    SHAPES.into_iter().flat_map(move |shape| (0..4).map(move |seed| Problem::new(shape, bits, seed)))
}

fn round(x: i128, Accumulator { bits, truncates }: Accumulator) -> i128 {
    let step = 1 << (128 - x.abs().leading_zeros()).saturating_sub(bits);
    let (steps, rest) = (x.abs() / step, x.abs() % step);
    let goes_up = !truncates && (2 * rest > step || (2 * rest == step && steps % 2 == 1));
    x.signum() * (steps + i128::from(goes_up)) * step
}

#[test]
fn small_integers_are_summed_exactly() {
    for problem in problems(16) {
        let exact: Vec<f64> = (0..problem.old.len()).map(|index| problem.exact(index) as f64).collect();
        assert_eq!(problem.solve(&Double).value, exact);
        assert_eq!(problem.solve(&Oracle(Accumulator { bits: 24, truncates: false })).value, exact);
    }
}

#[test]
fn the_residual_holds_what_a_double_loses() {
    for problem in problems(40) {
        let Values { value, residual, .. } = problem.solve(&Oracle(Accumulator { bits: 53, truncates: false }));
        for index in 0..problem.old.len() {
            assert_eq!(value[index] as i128 + residual[index] as i128, problem.exact(index));
        }
    }
}

/// Checks every bound, and gives the largest root mean square error in units of the oracle's deviation.
fn worst_rms(accumulator: Accumulator, input_bits: u32) -> f64 {
    let rms = |problem: Problem| {
        let Values { bound, variance, .. } = problem.solve(&Oracle(accumulator));
        let square = |index: usize| {
            let error = (problem.result(index, |x| round(x, accumulator)) - problem.exact(index)) as f64;
            assert!(error.abs() <= bound[index], "{accumulator:?}: {error} exceeds {}", bound[index]);
            error * error / variance[index]
        };
        let (len, sum) = (problem.old.len(), (0..problem.old.len()).map(square).sum::<f64>());
        if len < 256 { 0.0 } else { (sum / len as f64).sqrt() }
    };
    problems(input_bits).map(rms).fold(0.0, f64::max)
}

#[test]
fn bounds_and_variances_fit_an_accumulator_that_rounds() {
    for (bits, input_bits) in [(14, 14), (24, 24), (53, 40)] {
        let rms = worst_rms(Accumulator { bits, truncates: false }, input_bits);
        assert!((0.5..1.3).contains(&rms), "{bits} bits: {rms}");
    }
}

#[test]
fn bounds_and_variances_fit_an_accumulator_that_truncates_each_sum() {
    for (bits, input_bits) in [(14, 14), (24, 24)] {
        let rms = worst_rms(Accumulator { bits, truncates: true }, input_bits);
        assert!((0.5..1.6).contains(&rms), "{bits} bits: {rms}");
    }
}

#[test]
fn a_sum_that_may_overflow_has_no_bound() {
    let large = Matrix::new(2, 1, vec![200.0; 2]);
    let product = [ScaledProduct { scale: 1.0, left: &large, right: &large }];
    let bound = |bits| Oracle(Accumulator { bits, truncates: false }).sum_of_products(1, &product, &[]).bound[0];
    assert!(bound(11) == f64::INFINITY && bound(24) < 1.0);
}

#[test]
fn every_shape_of_tile_is_summed_exactly() {
    for (rows, cols, depth) in (1..=14).flat_map(|rows| (1..=18).map(move |cols| (rows, cols, 257 + rows))) {
        for problem in (0..4).map(|seed| Problem::new([depth, rows, cols], 10, seed)) {
            for (index, &value) in problem.solve(&Double).value.iter().enumerate() {
                assert_eq!(value as i128, problem.exact(index), "{rows}x{cols}, result {index}");
            }
        }
    }
}
