//! Drawing a routine's operands, running its formula on them as an oracle, and packing both as a [`Recipe`].

use kernelproof_numerics::{Array, DType, ExactOr, Oracle, Stream};

use super::data::{self, ALL_NAN, Drawer, NORMAL, SPECIAL};
use super::dense::Adder;
use super::formulas::{Formula, ignores_vector};
use super::signature::scalar;
use super::storage::Storage;
use super::table::Form;
use super::{Routine, terms};
use crate::case::Case;
use crate::contract::Contract;
use crate::operand::{Operand, Role};
use crate::param::Scalar;
use crate::pattern::{Axis, Pattern, Pool};
use crate::recipe::{Aim, Expected, Fill, Fills, Recipe};
use crate::tensor::Target;

/// The members of a longer batch repeat with one of these periods.
pub const BATCH_PERIODS: [usize; 2] = [5, 7];
const UNREAD: Scalar = Scalar::new(f64::NAN, f64::NAN);

pub struct RoutineFills {
    pub routine: &'static Routine,
    pub case: Case,
    pub operands: Vec<Operand>,
    pub contract: Contract,
}

/// One operand of one member of a batch.
#[derive(Clone, Default)]
struct Member {
    before: Vec<Scalar>,
    after: Vec<Scalar>,
    bound: Vec<[f64; 2]>,
}

fn pool(dtype: DType, entries: impl Iterator<Item = Scalar>) -> Pool {
    let (re, im): (Vec<f64>, Vec<f64>) = entries.map(|entry| (entry.re, entry.im)).unzip();
    Pool::encode(dtype, &[re, im][..dtype.lanes()])
}

impl RoutineFills {
    fn form(&self) -> Form {
        self.routine.row.form
    }

    /// Whether the specification says that an operand need not be set.
    fn is_unread(&self, operand: &Operand) -> bool {
        let (form, is_zero) = (self.form(), |name| scalar(&self.case, name) == Some(Scalar::ZERO));
        match (operand.role, form) {
            (Role::Output, _) => true,
            (_, Form::Scale | Form::Dot { .. }) => false,
            // No specification covers axpby, and MKL reads x.
            (Role::Input, _) if self.routine.row.name == "axpby" => false,
            (Role::Input, Form::Sum) if operand.name == "B" => is_zero("beta"),
            (Role::Input, _) | (_, Form::TriangularProduct | Form::TriangularSolve) => is_zero("alpha"),
            _ => is_zero("beta"),
        }
    }

    /// Whether a library may return at once, and so leave the imaginary parts of a Hermitian diagonal.
    fn may_return_at_once(&self) -> bool {
        let adds_nothing = scalar(&self.case, "alpha") == Some(Scalar::ZERO) || terms(&self.case) == 0;
        adds_nothing && scalar(&self.case, "beta").is_none_or(|beta| beta == Scalar::ONE)
    }

    fn member(&self, fill: Fill, storages: &[Storage], shared: &[Option<&Member>], random: &mut Stream) -> Vec<Member> {
        let (case, form) = (&self.case, self.form());
        let mut drawer = Drawer { case, form, fill, contract: &self.contract, random, terms: terms(case) };
        let mut ranks = 0..;
        let draw = |((operand, &storage), shared): ((&Operand, &Storage), &Option<&Member>)| {
            // A NaN in an output's unused part shows a read of it, and a number shows a write.
            let unused = if operand.is_output() && fill == NORMAL { Scalar::new(77.0, -77.0) } else { UNREAD };
            let mut before = vec![unused; storage.shape().iter().product()];
            if self.is_unread(operand) {
                storage.for_each(|_, _, place| {
                    before[place] = if operand.dtype.is_integer() { (-1.0).into() } else { UNREAD }
                });
            } else {
                drawer.draw(operand.name, ranks.next().unwrap_or_default(), storage, &mut before);
                // Many libraries scale both parts of a diagonal that they update, and so multiply this by zero.
                let junk = if operand.is_output() { 3.0 } else { f64::NAN };
                let imaginary = if self.may_return_at_once() { 0.0 } else { junk };
                if storage.is_hermitian() {
                    storage.for_each(|row, col, place| {
                        before[place].im = if row == col { imaginary } else { before[place].im }
                    });
                }
            }
            let format = operand.dtype.format();
            before.iter_mut().for_each(|entry| {
                *entry = Scalar::new(format.round(entry.re), if operand.dtype.is_complex() { entry.im } else { 0.0 })
            });
            Member { before: shared.map_or(before, |shared| shared.before.clone()), ..Member::default() }
        };
        let mut members = Vec::from_iter(self.operands.iter().zip(storages).zip(shared).map(draw));
        if fill == Fill::RANDOM || fill == ALL_NAN {
            return members;
        }
        let accumulator = self.contract.accumulator();
        let wholes = Vec::from_iter(
            self.operands
                .iter()
                .zip(storages)
                .zip(&members)
                .map(|((operand, storage), member)| (operand.name, storage.unpack(&member.before))),
        );
        let adder = Adder { arithmetic: &ExactOr(Oracle(accumulator)), lanes: case.dtype().lanes() };
        let roundoff = if drawer.is_exact_solve() { 0.0 } else { accumulator.roundoff() };
        let results = Formula { case, operands: &wholes, adder, roundoff }.results(form);
        for ((operand, storage), member) in
            self.operands.iter().zip(storages).zip(&mut members).filter(|entry| entry.0.0.is_output())
        {
            (member.after, member.bound) = (member.before.clone(), vec![[0.0; 2]; member.before.len()]);
            if let Some((_, result)) = results.iter().find(|result| result.0 == operand.name) {
                storage.pack(result, &mut member.after, &mut member.bound);
                if fill.name == SPECIAL.name && !matches!(form, Form::Copy | Form::Swap) {
                    Self::settle_specials(member);
                }
            }
        }
        members
    }

    /// A NaN or an infinity must get through. The other part of a complex result is left free, as
    /// a kernel may multiply it by the zero part of a real scalar.
    fn settle_specials(member: &mut Member) {
        for (entry, bound) in member.after.iter().zip(&mut member.bound).filter(|(entry, _)| !entry.is_finite()) {
            *bound = [entry.re, entry.im].map(|part| if part.is_finite() { f64::INFINITY } else { 0.0 });
        }
    }

    fn expected(&self, operand: &Operand, members: &[&Member], axes: Vec<Axis>) -> Expected {
        let target = Target::new(operand.dtype, operand.dtype, &self.contract);
        let ends = [0, 1].into_iter().take(operand.dtype.lanes()).map(|lane| {
            let value =
                Vec::from_iter(members.iter().flat_map(|member| &member.after).map(|entry| [entry.re, entry.im][lane]));
            let bound = members.iter().flat_map(|member| &member.bound).map(|bound| bound[lane]).collect();
            <(_, _)>::from(target.ends(Array { bound, ..Array::new(vec![value.len()], value) }, 1.0))
        });
        let (low, high): (Vec<_>, Vec<_>) = ends.unzip();
        let [low, high] = [low, high].map(|lanes| Pool::encode(operand.dtype, &lanes));
        Expected { high: (low.bytes() != high.bytes()).then_some(high), low: Pattern { pool: low, axes } }
    }
}

impl Fills for RoutineFills {
    fn list(&self) -> Vec<Fill> {
        data::fills(&self.case, self.form(), &self.contract)
    }

    fn recipe(&self, fill: Fill, mut random: Stream) -> Recipe {
        let storages = Vec::from_iter(self.operands.iter().map(|operand| Storage::of(&self.case, operand.name)));
        let (batch, is_batched) = (self.case.integer("batch"), self.case.choice("batching") != "none");
        let period = if batch > BATCH_PERIODS[1] { random.pick(&BATCH_PERIODS) } else { batch.max(1) };
        let is_shared = |operand: &Operand| is_batched && operand.strides[0] == 0;
        let mut members: Vec<Vec<Member>> = Vec::new();
        for _ in 0..period {
            let shared = self
                .operands
                .iter()
                .enumerate()
                .map(|(index, operand)| members.first().filter(|_| is_shared(operand)).map(|first| &first[index]));
            let member = self.member(fill, &storages, &Vec::from_iter(shared), &mut random);
            members.push(member);
        }
        let (mut recipe, mut largest) = (Recipe::new(Vec::new(), Vec::new()), 0f64);
        for (index, (operand, storage)) in self.operands.iter().zip(&storages).enumerate() {
            let own = Vec::from_iter(members.iter().map(|member| &member[index]));
            let mut axes = Pattern::dense(DType::F64, &storage.shape(), &[]).axes;
            axes.splice(0..0, is_batched.then_some(Axis::Cycle { period, step: own[0].before.len() }));
            let is_poison = (fill == ALL_NAN && !operand.dtype.is_integer()) || operand.is_empty();
            recipe.before.push(match is_poison {
                true => Pattern::poison(operand.dtype, axes.len()),
                false => Pattern {
                    pool: pool(operand.dtype, own.iter().flat_map(|member| &member.before).copied()),
                    axes: axes.clone(),
                },
            });
            recipe
                .after
                .push((!own[0].after.is_empty() && !operand.is_empty()).then(|| self.expected(operand, &own, axes)));
            largest = own[0]
                .after
                .iter()
                .map(|entry| entry.l1_norm())
                .filter(|size| size.is_finite())
                .fold(largest, f64::max);
        }
        let is_exact = recipe.after.iter().flatten().all(|expected| expected.high.is_none());
        recipe.gross_error = match fill.aim {
            Aim::Precision => f64::INFINITY,
            _ if is_exact || ignores_vector(&self.case, self.form()) => 0.0,
            _ => largest / (64 * terms(&self.case).max(1)) as f64,
        };
        recipe
    }
}
