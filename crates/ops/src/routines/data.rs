//! Which fills a routine gets, and the entries of each. Sums of small integers are exact in any order.

use kernelproof_numerics::{Float, Stream, exponent, pow2};

use super::formulas::ignores_vector;
use super::signature::scalar;
use super::storage::Storage;
use super::table::Form;
use crate::case::Case;
use crate::contract::Contract;
use crate::param::Scalar;
use crate::recipe::{Aim, Fill};

pub const SMALL: Fill = Fill::new("small", Aim::Structure);
/// `small` with zeros. For a solve it is a second draw of `small`, which uses a quarter of the entries.
const ZEROS: Fill = Fill::new("zeros", Aim::Structure);
/// Integers that use the whole accumulator; in `wide`, the first input has the larger share.
const WIDE: [Fill; 2] = [Fill::new("wide", Aim::Precision), Fill::new("wide-t", Aim::Precision)];
pub const NORMAL: Fill = Fill::new("normal", Aim::Precision);
/// For a solve, normal data in every entry.
const DOMINANT: Fill = Fill::new("dominant", Aim::Structure);
/// One NaN or infinity in the first input.
pub const SPECIAL: Fill = Fill::new("special", Aim::Structure);
const HUGE: Fill = Fill::new("huge", Aim::Range);
const TINY: Fill = Fill::new("tiny", Aim::Range);
/// The extreme comes twice, and once at an end.
const TIES: Fill = Fill::new("ties", Aim::Structure);
pub const ALL_NAN: Fill = Fill::new("all-nan", Aim::Soiling);

/// The whole list of what the specification leaves open and real libraries answer differently.
const BACKWARD: Fill =
    Fill::new("small", Aim::Contested("an increment that is not positive, in a routine of one vector"));
const PILED: Fill = Fill::new("small", Aim::Contested("an increment of zero in a vector that is written"));
const ZERO_TIMES_NAN: Fill = Fill::new("special", Aim::Contested("zero times NaN or infinity in scal"));
const UNORDERED: Fill = Fill::new("special", Aim::Contested("NaN in iamax and iamin"));

pub fn fills(case: &Case, form: Form, contract: &Contract) -> Vec<Fill> {
    if ignores_vector(case, form) || (form == Form::Norm && case.signed("incx")[0] <= 0) {
        return vec![BACKWARD];
    } else if matches!(form, Form::Copy | Form::Axpy) && case.signed("incy")[0] == 0 {
        return vec![PILED];
    }
    let special = match form {
        Form::Scale if scalar(case, "alpha") == Some(Scalar::ZERO) => Some(ZERO_TIMES_NAN),
        Form::Extreme { .. } => Some(UNORDERED),
        Form::Copy
        | Form::Swap
        | Form::Scale
        | Form::Axpy
        | Form::Dot { .. }
        | Form::AbsoluteSum
        | Form::Norm
        | Form::Sum => Some(SPECIAL),
        Form::General(super::storage::Packing::Full) => Some(SPECIAL),
        _ => None,
    };
    let mut fills = match form {
        _ if form.solves() => vec![SMALL, DOMINANT, ZEROS],
        Form::Givens | Form::GivensModified => vec![SMALL, NORMAL, ZEROS],
        Form::Extreme { .. } => vec![SMALL, TIES, WIDE[0], ZEROS, HUGE, TINY],
        Form::Norm | Form::AbsoluteSum => vec![SMALL, WIDE[0], NORMAL, ZEROS, HUGE, TINY],
        _ if form.level() == 1 => vec![SMALL, WIDE[0], NORMAL, WIDE[1], ZEROS, HUGE, TINY],
        _ => vec![SMALL, WIDE[0], NORMAL, WIDE[1], ZEROS],
    };
    let soils = !matches!(form, Form::Givens | Form::GivensModified | Form::RotateModified);
    fills.extend(special.into_iter().chain(soils.then_some(ALL_NAN)).filter(|_| !contract.finite_only));
    fills
}

/// Draws the entries of one member of a batch.
pub struct Drawer<'a> {
    pub case: &'a Case,
    pub form: Form,
    pub fill: Fill,
    pub contract: &'a Contract,
    pub random: &'a mut Stream,
    /// In the longest sum.
    pub terms: usize,
}

impl Drawer<'_> {
    fn format(&self) -> Float {
        let format = self.case.dtype().format().float().expect("routines take floats");
        Float { precision: format.precision.min(self.contract.input_bits), ..format }
    }

    fn complex(&mut self, mut part: impl FnMut(&mut Stream) -> f64) -> Scalar {
        Scalar::new(part(self.random), if self.case.dtype().is_complex() { part(self.random) } else { 0.0 })
    }

    fn normal(&mut self) -> Scalar {
        let (bits, least) = (self.format().precision, self.format().min_normal());
        self.complex(|random| {
            let cut = f64::from_bits(random.normal().to_bits() & u64::MAX << (53 - bits));
            if cut.abs() < least { 1.0 } else { cut }
        })
    }

    /// The largest integer of the `rank`-th input, so that no partial sum leaves the accumulator's exact range.
    fn wide_limit(&self, rank: usize) -> u64 {
        let sizes = ["alpha", "beta", "c", "s"]
            .into_iter()
            .filter_map(|name| scalar(self.case, name))
            .map(|scalar| scalar.l1_norm());
        let spread: f64 = sizes.filter(|&size| size > 0.0).map(|size| size.max(1.0 / size)).product();
        let lanes = self.case.dtype().lanes() as f64;
        let budget = pow2(self.contract.accumulator().bits as i32).min(self.format().max())
            / (4.0 * lanes * spread * self.terms.max(1) as f64);
        let most = pow2(self.format().precision as i32);
        // One matrix times itself has one size.
        let is_square = matches!(self.form, Form::Update { .. } | Form::RankK { .. });
        let larger = if is_square { budget.sqrt() } else { budget / 2.0 }.min(most);
        let is_larger = is_square || (rank == 0) == (self.fill == WIDE[0]) || rank > 1;
        if is_larger { larger } else { (budget / larger).min(most) }.max(2.0) as u64
    }

    /// The power of two on the first input, in the fills near the ends of the range.
    fn range_scale(&self) -> f64 {
        let (format, margin) = (self.format(), if self.form == Form::Norm { 3 } else { 6 });
        let headroom = margin + self.terms.max(1).ilog2() as i32 / if self.form == Form::Norm { 2 } else { 1 };
        pow2(if self.fill == HUGE { exponent(format.max()) - headroom - 1 } else { format.min_exponent + margin })
    }

    /// Sets the used entries of the `rank`-th operand that is read.
    pub fn draw(&mut self, name: &str, rank: usize, storage: Storage, stored: &mut [Scalar]) {
        if self.form.solves() && name == "A" {
            return self.draw_triangle(storage, stored);
        }
        let is_scaled = rank == 0 || !matches!(self.form, Form::Dot { .. });
        let scale =
            if [HUGE, TINY].contains(&self.fill) && is_scaled && name != "param" { self.range_scale() } else { 1.0 };
        let limit = match self.form {
            _ if WIDE.contains(&self.fill) => self.wide_limit(if name == "param" { 1 } else { rank }),
            Form::Extreme { .. } | Form::Copy | Form::Swap | Form::Givens | Form::GivensModified if scale == 1.0 => 200,
            _ => 2,
        };
        let is_normal = [NORMAL, DOMINANT, Fill::RANDOM].contains(&self.fill);
        // The norm of a few entries shows a missing one at any length.
        let one_in = if self.form == Form::Norm { self.terms / 8 + 2 } else { 0 };
        let zeros = self.fill == ZEROS && !self.form.solves();
        storage.for_each(|row, _, place| {
            let entry = if is_normal { self.normal() } else { self.complex(|random| scale * random.signed(limit)) };
            stored[place] = match self.random.below(6) {
                _ if zeros && one_in > 0 => entry * f64::from(row + 1 == self.terms || self.random.one_in(one_in)),
                0 | 1 if zeros => Scalar::ZERO,
                2 if zeros && entry.im != 0.0 => self.random.pick(&[entry.re.into(), Scalar::new(0.0, entry.im)]),
                _ => entry,
            };
        });
        self.adjust(name, rank, stored);
    }

    fn adjust(&mut self, name: &str, rank: usize, stored: &mut [Scalar]) {
        let Some(last) = stored.len().checked_sub(1) else { return };
        let places = [self.random.below(last + 1), last - self.random.below(stored.len().min(8))];
        match (self.form, name) {
            (Form::Extreme { is_largest }, _) if self.fill == TIES => {
                places
                    .into_iter()
                    .zip([1.0, -1.0])
                    .for_each(|(place, sign)| stored[place] = (sign * if is_largest { 512.0 } else { 0.5 }).into());
            }
            (Form::RotateModified, "param") => {
                let flag = self.case.choice("flag");
                let unused: &[usize] = [("0", &[1, 4][..]), ("1", &[2, 3]), ("-2", &[1, 2, 3, 4])]
                    .into_iter()
                    .find(|entry| entry.0 == flag)
                    .map_or(&[], |entry| entry.1);
                unused.iter().for_each(|&place| stored[place] = f64::NAN.into());
                stored[0] = flag.parse::<f64>().unwrap_or_default().into();
            }
            // Versions of Netlib's differ on a complex rotation from zero.
            (Form::Givens, "a") if stored[0] == Scalar::ZERO && self.case.dtype().is_complex() => {
                stored[0] = Scalar::ONE
            }
            (Form::GivensModified, "d1" | "d2") => {
                stored[0] = ([1.0, 1.375][rank] * pow2(self.random.below(7) as i32 - 3)).into()
            }
            _ if self.fill.name == SPECIAL.name && rank == 0 => {
                // Complex infinities have no agreed products, and running sums may turn a real one into NaN.
                let may_be_infinite = !self.case.dtype().is_complex()
                    && matches!(self.form, Form::Copy | Form::Swap | Form::Scale | Form::Axpy | Form::Norm);
                let special = if may_be_infinite && self.random.coin() {
                    f64::INFINITY * self.random.signed(1)
                } else {
                    f64::NAN
                };
                let entry = &mut stored[self.random.pick(&places)];
                // In gemv a library may skip the zero part of a factor, so there both parts are NaN.
                match (self.case.dtype().is_complex(), self.random.coin()) {
                    (true, _) if matches!(self.form, Form::General(_)) => *entry = Scalar::new(special, special),
                    (true, true) => entry.im = special,
                    _ => entry.re = special,
                }
            }
            _ => {}
        }
    }

    /// In the exact fills, entries lead only from one class of unknowns to the other, and the diagonal
    /// holds powers of two. Then substitution is exact, and so is the inverse of any diagonal block.
    fn draw_triangle(&mut self, storage: Storage, stored: &mut [Scalar]) {
        let is_source = Vec::from_iter((0..storage.sides()[0]).map(|_| self.random.coin()));
        let (is_exact, share) = (self.is_exact_solve(), pow2(-2 - storage.width().next_power_of_two().ilog2() as i32));
        storage.for_each(|row, col, place| {
            let turn = self.random.signed(1)
                * if self.case.dtype().is_complex() && self.random.coin() { Scalar::I } else { Scalar::ONE };
            let bounded = self
                .complex(|random| random.signed(1) * (1.0 + random.below(1 << 20) as f64 / f64::from(1 << 20)) / 2.0);
            stored[place] = match (row == col, is_exact) {
                (true, true) => turn * self.random.pick(&[0.5, 1.0, 2.0]),
                (true, false) => turn * 2.0 + bounded / 2.0,
                (false, true) if is_source[col] && !is_source[row] => self.complex(|random| random.signed(2)),
                (false, true) => Scalar::ZERO,
                (false, false) => bounded * share,
            };
        });
    }

    pub fn is_exact_solve(&self) -> bool {
        let size = scalar(self.case, "alpha")
            .map_or(1.0, |alpha| if alpha.re * alpha.im == 0.0 { alpha.l1_norm() } else { 3.0 });
        let is_scale_exact = size == pow2(exponent(size)) && exponent(size).abs() < 20;
        self.form.solves()
            && [SMALL, ZEROS].contains(&self.fill)
            && is_scale_exact
            && 256 * self.terms < 1 << self.contract.accumulator().bits
    }
}
