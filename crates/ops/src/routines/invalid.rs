//! `invalid`: a call of a routine with one argument that it must refuse, leaving every operand alone.

use std::sync::LazyLock;

use kernelproof_numerics::{Arithmetic, DType, Stream};

use super::signature::{Argument, Token};
use super::table::{GEMM, ROWS, Row};
use super::{BlasCall, signature};
use crate::buffer::Buffer;
use crate::case::{Case, CaseError};
use crate::contract::Contract;
use crate::op::{Op, Tier};
use crate::operand::{Operand, Role};
use crate::param::{Kind, Param, Scalar, Value};
use crate::pattern::{Axis, Pattern, Pool};
use crate::recipe::{Aim, Fill, Fills, Recipe};
use crate::registry::find_op;

pub struct Invalid;

const ARGUMENTS: &[&str] = &[
    "m", "n", "k", "kl", "ku", "lda", "ldb", "ldc", "incx", "incy", "trans", "transa", "transb", "uplo", "diag", "side",
];

/// Routines of level 1 refuse nothing.
fn rows() -> impl Iterator<Item = &'static Row> {
    [&GEMM].into_iter().chain(ROWS).filter(|row| row.form.level() > 1)
}

static PARAMS: LazyLock<[Param; 3]> = LazyLock::new(|| {
    let routines = Kind::Choice(Vec::from_iter(rows().map(|row| row.name)).leak());
    let shown = |param| Param { always_shown: true, ..param };
    [
        shown(Param::new("routine", routines, "gemm", |_| "gemm".into())),
        shown(Param::new(
            "argument",
            Kind::Choice(ARGUMENTS),
            "a size of -1, a short leading dimension, an increment of 0 or an unknown letter; n",
            |_| "n".into(),
        )),
        Param::new("layout", Kind::Choice(&["col", "row"]), "column- or row-major; col", |_| "col".into()),
    ]
});

fn row_of(case: &Case) -> &'static Row {
    rows().find(|row| row.name == case.choice("routine")).expect("it is one of the choices")
}

/// The valid case that the call starts from. Its sizes differ, so that no one is taken for another.
fn valid(case: &Case) -> Result<Case, CaseError> {
    let op = find_op(case.choice("routine"))?;
    let sizes = [("m", 3), ("n", 4), ("k", 2), ("kl", 1), ("ku", 2)]
        .into_iter()
        .filter(|size| Case::param_index(op, size.0).is_ok());
    Case::of(
        op,
        case.dtype(),
        sizes.map(|(name, size)| (name, Value::Integer(size))).chain([("layout", case.choice("layout").into())]),
    )
}

pub fn call(case: &Case) -> BlasCall {
    let (row, valid) = (row_of(case), valid(case).expect("the case is valid"));
    let mut arguments = signature::arguments(&signature::tokens(row), &valid);
    let position =
        arguments.iter().position(|argument| argument.0 == case.choice("argument")).expect("the case is valid");
    arguments[position].1 = match arguments[position] {
        (name, Argument::Flag(..)) => Argument::Flag(name, b'/'),
        (name, Argument::Integer(least)) if name.starts_with("ld") => Argument::Integer(least - 1),
        (name, _) => Argument::Integer(if name.starts_with("inc") { 0 } else { -1 }),
    };
    BlasCall { invalid: Some(position + 1), ..BlasCall::new(row, &valid, arguments) }
}

impl Op for Invalid {
    fn name(&self) -> &str {
        "invalid"
    }

    fn summary(&self) -> &str {
        "a BLAS call with one invalid argument, which must be reported and write nothing"
    }

    fn params(&self) -> &[Param] {
        &*PARAMS
    }

    fn dtypes(&self) -> &[DType] {
        GEMM.dtypes
    }

    fn validate(&self, case: &Case) -> Result<(), CaseError> {
        let (row, argument) = (row_of(case), case.choice("argument"));
        valid(case)?;
        let takes = signature::tokens(row)
            .iter()
            .any(|token| matches!(token, Token::Param { param, .. } if param.name == argument));
        // A diagonal matrix may repeat one element.
        if takes && (row.name, argument) != ("dgmm", "incx") {
            return Ok(());
        }
        Err(CaseError::in_param("argument", format!("{} has no argument `{argument}` that can be invalid", row.name)))
    }

    fn operands(&self, case: &Case) -> Vec<Operand> {
        valid(case)
            .expect("the case is valid")
            .operands()
            .into_iter()
            .map(|operand| Operand { role: Role::Input, ..operand })
            .collect()
    }

    fn contract(&self, case: &Case) -> Contract {
        Contract::of_types(case.dtype(), case.dtype(), case.dtype())
    }

    fn work(&self, _: &Case) -> f64 {
        1.0
    }

    fn evaluate(&self, _: &Case, _: &dyn Arithmetic, _: &mut [Buffer]) {}

    fn fills(&self, _: &Case, operands: &[Operand], _: &Contract) -> Box<dyn Fills> {
        Box::new(Untouched(operands.into()))
    }

    fn sweep(&self, tier: Tier, dtype: DType) -> Vec<Case> {
        let pairs = rows().flat_map(|row| ARGUMENTS.iter().map(move |&argument| (row.name, argument)));
        let triples = pairs.flat_map(|(routine, argument)| {
            ["col", "row"].map(|layout| [("routine", routine), ("argument", argument), ("layout", layout)])
        });
        let case = |named: [(_, &'static str); 3]| {
            Case::of(&Invalid, dtype, named.map(|(name, choice)| (name, choice.into()))).ok()
        };
        // Every pair fits in the first tier.
        triples.filter(|_| tier == Tier::Quick).filter_map(case).collect()
    }
}

/// Data that any routine would change, if it ran.
struct Untouched(Vec<Operand>);

impl Fills for Untouched {
    fn list(&self) -> Vec<Fill> {
        ["threes", "fives"].map(|name| Fill::new(name, Aim::Structure)).into()
    }

    fn recipe(&self, fill: Fill, _: Stream) -> Recipe {
        let value = Scalar::from(if fill.name == "threes" { 3.0 } else { 5.0 });
        let pattern = |operand: &Operand| Pattern {
            pool: Pool::of_one(operand.dtype, value),
            axes: vec![Axis::CONSTANT; operand.shape.len()],
        };
        Recipe::new(self.0.iter().map(pattern).collect(), vec![None; self.0.len()])
    }
}
