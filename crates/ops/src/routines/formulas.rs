//! What each routine computes. Where the specification is silent, that is what Netlib's BLAS does.

use super::dense::{Adder, Dense};
use super::signature::scalar;
use super::storage::Mirror;
use super::table::Form;
use super::{rotations, solve};
use crate::case::Case;
use crate::param::Scalar;

/// New values by name. An output that is not named stays as it was.
pub type Results = Vec<(&'static str, Dense)>;

pub struct Formula<'a> {
    pub case: &'a Case,
    pub operands: &'a [(&'static str, Dense)],
    pub adder: Adder<'a>,
    /// The kernel's roundoff, for the formulas that derive their own bounds; or zero.
    pub roundoff: f64,
}

/// Whether Netlib returns at once from an increment that other libraries follow.
pub fn ignores_vector(case: &Case, form: Form) -> bool {
    matches!(form, Form::Scale | Form::AbsoluteSum | Form::Extreme { .. }) && case.signed("incx")[0] <= 0
}

/// A scalar that is not real multiplies each part by both of its own, even a zero one, so one NaN spoils both.
fn spread_nan(alpha: Scalar, x: &Dense) -> Dense {
    x.map(|entry| if alpha.im != 0.0 && entry.is_nan() { Scalar::new(f64::NAN, f64::NAN) } else { entry })
}

impl Formula<'_> {
    fn find(&self, name: &str) -> Option<&Dense> {
        self.operands.iter().find(|operand| operand.0 == name).map(|operand| &operand.1)
    }

    pub fn get(&self, name: &str) -> &Dense {
        self.find(name).unwrap_or_else(|| panic!("{} has no operand {name}", self.case))
    }

    /// A scalar that a routine lacks is 1.
    pub fn scalar(&self, name: &str) -> Scalar {
        scalar(self.case, name).unwrap_or(Scalar::ONE)
    }

    /// `name = Σ products + beta·name`
    fn accumulate(&self, name: &'static str, products: &[(Scalar, &Dense, &Dense)]) -> Results {
        let old = self.get(name);
        vec![(name, self.adder.sum([old.rows, old.cols], products, &[(self.scalar("beta"), old)]))]
    }

    pub fn combine(&self, addends: &[(Scalar, &Dense)]) -> Dense {
        self.adder.sum([addends[0].1.rows, addends[0].1.cols], &[], addends)
    }

    fn in_order<'b>(&self, sided: &'b Dense, other: &'b Dense) -> [&'b Dense; 2] {
        if self.case.choice("side") == "l" { [sided, other] } else { [other, sided] }
    }

    fn op(&self, operand: &str, flag: &str) -> Dense {
        self.get(operand).op(self.case.choice(flag))
    }

    /// `name = alpha·left·rightᵀ + beta·name`, conjugating if Hermitian, and with the mirror image if paired.
    fn update(&self, name: &'static str, [left, right]: [&Dense; 2], mirror: Mirror, is_paired: bool) -> Results {
        let (alpha, is_hermitian) = (self.scalar("alpha"), mirror == Mirror::Hermitian);
        let [left_across, right_across] = [left, right].map(|factor| factor.op(if is_hermitian { "c" } else { "t" }));
        let products =
            [(alpha, left, &right_across), (if is_hermitian { alpha.conj() } else { alpha }, right, &left_across)];
        self.accumulate(name, &products[..1 + usize::from(is_paired)])
    }

    pub fn results(&self, form: Form) -> Results {
        let (case, alpha) = (self.case, self.scalar("alpha"));
        if form.level() == 1 {
            return self.of_vectors(form);
        }
        let a = self.get("A");
        match form {
            // Unlike gemm's, an empty sum leaves y unscaled.
            Form::General(_) if a.data.is_empty() => Vec::new(),
            Form::General(_) => self.accumulate("y", &[(alpha, &self.op("A", "trans"), self.get("x"))]),
            Form::Mirrored(..) => self.accumulate("y", &[(alpha, a, self.get("x"))]),
            Form::Triangular(_) => {
                vec![("x", self.adder.sum([a.rows, 1], &[(alpha, &self.op("A", "trans"), self.get("x"))], &[]))]
            }
            Form::Solve(_) => vec![("x", solve::left(&self.op("A", "trans"), self.get("x"), alpha, self.roundoff))],
            Form::Outer { conjugates } => {
                self.accumulate("A", &[(alpha, self.get("x"), &self.get("y").op(if conjugates { "c" } else { "t" }))])
            }
            Form::Update { mirror, is_paired, .. } => {
                self.update("A", [self.get("x"), self.find("y").unwrap_or(self.get("x"))], mirror, is_paired)
            }
            Form::MirroredProduct(_) => {
                let [left, right] = self.in_order(a, self.get("B"));
                self.accumulate("C", &[(alpha, left, right)])
            }
            Form::RankK { mirror, is_paired } => {
                let [left, right] = [a, self.find("B").unwrap_or(a)].map(|factor| factor.op(case.choice("trans")));
                self.update("C", [&left, &right], mirror, is_paired)
            }
            Form::Product => self.accumulate("C", &[(alpha, &self.op("A", "transa"), &self.op("B", "transb"))]),
            Form::TriangularProduct => {
                let (a, b) = (self.op("A", "transa"), self.get("B"));
                let [left, right] = self.in_order(&a, b);
                vec![("B", self.adder.sum([b.rows, b.cols], &[(alpha, left, right)], &[]))]
            }
            Form::TriangularSolve if case.choice("side") == "l" => {
                vec![("B", solve::left(&self.op("A", "transa"), self.get("B"), alpha, self.roundoff))]
            }
            Form::TriangularSolve => {
                vec![(
                    "B",
                    solve::left(
                        &self.op("A", "transa").transposed(),
                        &self.get("B").transposed(),
                        alpha,
                        self.roundoff,
                    )
                    .transposed(),
                )]
            }
            Form::Inverse => vec![(
                "A",
                solve::left(
                    a,
                    &Dense::from_fn(a.rows, a.rows, |row, col| f64::from(row == col).into()),
                    alpha,
                    self.roundoff,
                ),
            )],
            Form::Sum => vec![(
                "C",
                self.combine(&[(alpha, &self.op("A", "transa")), (self.scalar("beta"), &self.op("B", "transb"))]),
            )],
            _ => vec![("C", self.scaled_lines(a, self.get("x")))],
        }
    }

    /// Each row of `a`, or each column on the right side, times its element of `x`.
    fn scaled_lines(&self, a: &Dense, x: &Dense) -> Dense {
        let is_left = self.case.choice("side") == "l";
        let lines = if is_left { a.clone() } else { a.transposed() };
        let mut scaled = Dense { rows: lines.rows, cols: lines.cols, ..Dense::default() };
        for (line, &factor) in lines.data.chunks(lines.cols.max(1)).zip(&x.data) {
            let mut line = self.combine(&[(factor, &Dense::column(line.into()))]);
            line.bound.resize(lines.cols, [0.0; 2]);
            scaled.data.extend(line.data);
            scaled.bound.extend(line.bound);
        }
        if is_left { scaled } else { scaled.transposed() }
    }

    fn of_vectors(&self, form: Form) -> Results {
        match form {
            Form::Givens => return rotations::givens(self),
            Form::GivensModified => return rotations::modified_givens(self),
            _ => {}
        }
        let (alpha, nothing) = (self.scalar("alpha"), Dense::default());
        let x = if ignores_vector(self.case, form) { &nothing } else { self.get("x") };
        let ones = |len| Dense::from_fn(1, len, |_, _| Scalar::ONE);
        match form {
            Form::Copy => vec![("y", x.clone())],
            Form::Swap => vec![("x", self.get("y").clone()), ("y", x.clone())],
            Form::Scale if x.data.is_empty() => Vec::new(),
            Form::Scale if alpha == Scalar::ZERO => vec![("x", x.map(|entry| entry * 0.0))],
            Form::Scale => vec![("x", self.combine(&[(alpha, &spread_nan(alpha, x))]))],
            // Every term lands on the one element.
            Form::Axpy if self.case.signed("incy")[0] == 0 => {
                let all = Dense::from_fn(x.rows, x.rows, |_, _| Scalar::ONE);
                self.accumulate("y", &[(alpha, &all, x)])
            }
            Form::Axpy => {
                vec![("y", self.combine(&[(alpha, &spread_nan(alpha, x)), (self.scalar("beta"), self.get("y"))]))]
            }
            Form::Dot { conjugates } => {
                let start = Dense::column(vec![scalar(self.case, "alpha").unwrap_or_default()]);
                let product = (Scalar::ONE, &x.op(if conjugates { "c" } else { "t" }), self.get("y"));
                vec![("result", self.adder.sum([1; 2], &[product], &[(Scalar::ONE, &start)]))]
            }
            Form::Rotate | Form::RotateModified => rotations::rotate(self),
            Form::AbsoluteSum => {
                let parts = Dense::column(
                    x.data
                        .iter()
                        .flat_map(|entry| [entry.re, entry.im].into_iter().take(self.adder.lanes))
                        .map(|part| part.abs().into())
                        .collect(),
                );
                vec![(
                    "result",
                    Adder { lanes: 1, ..self.adder }.sum([1; 2], &[(Scalar::ONE, &ones(parts.rows), &parts)], &[]),
                )]
            }
            Form::Norm => vec![("result", norm(x, self.roundoff))],
            _ => {
                let sign = if form == (Form::Extreme { is_largest: true }) { 1.0 } else { -1.0 };
                let sizes = x.data.iter().map(|entry| sign * entry.l1_norm()).zip(1..);
                let best = sizes.reduce(|best, next| if next.0 > best.0 { next } else { best });
                vec![("result", Dense::single(best.map_or(0.0, |best: (f64, u32)| best.1.into()), 0.0))]
            }
        }
    }
}

// A kernel that rescales as it goes rounds each square three times and the running sum twice. The
// root halves that, and a few roundings follow. Zeros cost nothing.
fn norm(x: &Dense, roundoff: f64) -> Dense {
    let parts = || x.data.iter().flat_map(|entry| [entry.re, entry.im]).filter(|&part| part != 0.0);
    let largest = parts().fold(0.0, |most, part| part.abs().max(most));
    let value = if largest.is_finite() {
        largest * parts().map(|part| (part / largest).powi(2)).sum::<f64>().sqrt()
    } else {
        largest
    };
    Dense::single(value, (2.0 * parts().count() as f64 + 8.0) * roundoff)
}
