//! Triangular solves, with a bound on the error of each unknown.

use super::dense::Dense;
use crate::param::Scalar;

// Substitution in any order solves (A + ΔA)·x̂ = b with |ΔA| ≤ (n+c)·u·|A|, for n terms in a row
// and a few roundings c for the scale and the division. So |x̂ − x| ≤ M⁻¹·(n+c)·u·|A||x|, where M has
// A's diagonal and minus the magnitudes of the rest; that is one more substitution.
//
// Kernels that invert diagonal blocks err by M⁻¹|A| times as much. Our data keeps the other entries
// of a row and of a column under half of the diagonal, so that factor is at most 3. A fourth covers
// our own doubles, and a complex step errs by up to √8 times a real one.
const INVERSION: f64 = 4.0;
const OTHER_ROUNDINGS: f64 = 6.0;

/// `alpha·a⁻¹·b`, for an `a` that is upper or lower triangular. With no `roundoff` there is no bound.
pub fn left(a: &Dense, b: &Dense, alpha: Scalar, roundoff: f64) -> Dense {
    let (order, cols) = (b.rows, b.cols);
    if alpha == Scalar::ZERO || b.data.is_empty() {
        return b.map(|_| Scalar::ZERO);
    }
    let is_lower = (0..order).any(|row| (0..row).any(|col| a.at(row, col) != Scalar::ZERO));
    let is_complex = a.data.iter().chain(&b.data).chain([&alpha]).any(|entry| entry.im != 0.0);
    let step = INVERSION * roundoff * if is_complex { 8f64.sqrt() } else { 1.0 };
    let mut x = b.map(|entry| alpha * entry);
    // For each solved unknown, its size and its error.
    let mut known = vec![[0.0; 2]; if roundoff > 0.0 { order * cols } else { 0 }];
    for row in (0..order).map(|turn| if is_lower { turn } else { order - 1 - turn }) {
        let (mut line, mut sums, mut terms) = (x.data[row * cols..][..cols].to_vec(), vec![[0.0; 2]; cols], 0.0);
        for other in (0..order).filter(|&other| other != row && a.at(row, other) != Scalar::ZERO) {
            let (entry, size) = (a.at(row, other), a.at(row, other).norm_sqr().sqrt());
            terms += 1.0;
            line.iter_mut().zip(&x.data[other * cols..]).for_each(|(sum, solved)| *sum -= entry * solved);
            for (sums, known) in sums.iter_mut().zip(known.get(other * cols..).unwrap_or_default()) {
                *sums = [sums[0] + size * known[0], sums[1] + size * known[1]];
            }
        }
        let (pivot, size) = (a.at(row, row), a.at(row, row).norm());
        for (col, (sum, [magnitude, inherited])) in line.into_iter().zip(sums).enumerate() {
            let solved = sum / pivot;
            x.data[row * cols + col] = solved;
            if let Some(known) = known.get_mut(row * cols + col) {
                let own = solved.norm_sqr().sqrt();
                *known = [own, (terms + OTHER_ROUNDINGS) * step * (own + 2.0 * magnitude / size) + inherited / size];
            }
        }
    }
    Dense { bound: known.into_iter().map(|[_, error]| [error; 2]).collect(), ..x }
}
