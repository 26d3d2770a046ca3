//! The BLAS routines other than `gemm`. Each is a row of `table.rs`, from which all else follows.

mod data;
mod dense;
mod formulas;
mod invalid;
mod recipes;
mod rotations;
mod signature;
mod solve;
mod storage;
mod sweep;
mod table;

use std::collections::HashMap;
use std::sync::LazyLock;

use kernelproof_numerics::{Arithmetic, DType};

pub use signature::Argument;

use crate::buffer::Buffer;
use crate::case::{Case, CaseError};
use crate::contract::Contract;
use crate::op::{Op, Tier};
use crate::operand::{Operand, Role};
use crate::param::{Param, Scalar};
use crate::recipe::Fills;
use crate::tensor::require;
use dense::Adder;
use formulas::Formula;
use signature::{STRIDES, Token, real_type, scalar, scalar_type};
use storage::{Mirror, Storage};
use table::{Form, ROWS, Row};

/// No product of two sizes overflows.
const MAX_SIZE: usize = 1 << 31;

pub struct Routine {
    row: &'static Row,
    tokens: Vec<Token>,
    params: Vec<Param>,
}

static ROUTINES: LazyLock<HashMap<&str, Routine>> = LazyLock::new(|| {
    let routine = |row: &'static Row| {
        let tokens = signature::tokens(row);
        (row.name, Routine { row, params: signature::params(row, &tokens), tokens })
    };
    ROWS.iter().map(routine).collect()
});

pub fn ops() -> impl Iterator<Item = &'static dyn Op> {
    ROWS.iter().map(|row| &ROUTINES[row.name] as &dyn Op).chain([&invalid::Invalid as &dyn Op])
}

fn form_of(case: &Case) -> Form {
    ROUTINES[case.op().name()].row.form
}

/// How many products the longest sum has.
fn terms(case: &Case) -> usize {
    match form_of(case) {
        Form::Dot { .. } | Form::AbsoluteSum | Form::Norm | Form::Extreme { .. } => case.integer("n"),
        Form::RankK { is_paired, .. } => case.integer("k") << usize::from(is_paired),
        Form::Product => case.integer("k"),
        Form::General(_) => Storage::of(case, "x").sides()[0],
        Form::Mirrored(..) | Form::Triangular(_) | Form::Solve(_) | Form::MirroredProduct(_) => {
            Storage::of(case, "A").sides()[0]
        }
        Form::TriangularProduct | Form::TriangularSolve | Form::Inverse => Storage::of(case, "A").sides()[0],
        _ => 2,
    }
}

/// A case as a call of a BLAS routine, for a backend to spell in its library's way.
#[derive(Clone, Debug)]
pub struct BlasCall {
    /// Without the letter of its type.
    pub routine: &'static str,
    pub arguments: Vec<Argument>,
    /// Whether matrices are row-major, if it has any.
    pub is_row_major: Option<bool>,
    /// The number, from 1, of the argument that the routine must refuse.
    pub invalid: Option<usize>,
}

impl BlasCall {
    fn new(row: &Row, case: &Case, arguments: Vec<(&str, Argument)>) -> Self {
        let is_row_major = case.get("layout").map(|_| case.choice("layout") == "row");
        Self {
            routine: row.name,
            arguments: arguments.into_iter().map(|argument| argument.1).collect(),
            is_row_major,
            invalid: None,
        }
    }

    /// `None` for `gemm`, and for what is no BLAS routine.
    pub fn of(case: &Case) -> Option<Self> {
        match ROUTINES.get(case.op().name()) {
            Some(routine) => Some(Self::new(routine.row, case, signature::arguments(&routine.tokens, case))),
            None => (case.op().name() == invalid::Invalid.name()).then(|| invalid::call(case)),
        }
    }
}

impl Routine {
    fn validate_token(&self, case: &Case, name: &'static str, is_real: bool) -> Result<(), CaseError> {
        let (form, dtype) = (self.row.form, case.dtype());
        match name {
            "m" | "n" | "k" | "kl" | "ku" => {
                require(case.integer(name) <= MAX_SIZE, name, || format!("`{name}` must be at most 2^31"))
            }
            "lda" | "ldb" | "ldc" => {
                let least = Storage::of(case, ["A", "B", "C"][usize::from(name.as_bytes()[2] - b'a')]).least_leading();
                require(case.integer(name) >= least, name, || {
                    format!("`{name}` must be at least {least}, not {}", case.integer(name))
                })
            }
            "incx" | "incy" => {
                require(case.signed(name).len() == 1, name, || format!("`{name}` must be one number"))?;
                let is_piled =
                    name == "incy" && (self.row.name == "axpby" || (form == Form::Axpy && case.integer("n") > 4096));
                let may_stay = (form.level() == 1 || form == Form::Diagonal)
                    && !is_piled
                    && !matches!(form, Form::Swap | Form::Rotate | Form::RotateModified);
                require(may_stay || case.signed(name)[0] != 0, name, || format!("`{name}` cannot be 0 here"))
            }
            "trans" => {
                let Form::RankK { mirror, .. } = form else { return Ok(()) };
                let refused = if mirror == Mirror::Hermitian { "t" } else { "c" };
                require(!dtype.is_complex() || case.choice(name) != refused, name, || {
                    format!("complex {} has no `trans={refused}`", self.row.name)
                })
            }
            _ => scalar(case, name).map_or(Ok(()), |value| {
                require(value.im == 0.0 || (dtype.is_complex() && !is_real), name, || {
                    format!("`{name}` must be real")
                })?;
                require(value.is_finite(), name, || {
                    format!("`{name}` must be within the range of {}", scalar_type(case))
                })
            }),
        }
    }

    fn operand_type(&self, case: &Case, name: &str, is_real: bool) -> DType {
        match (name, self.row.name) {
            ("result", "iamax" | "iamin") => DType::I64,
            ("result", "dsdot") => DType::F64,
            _ if is_real => real_type(case.dtype()),
            _ => case.dtype(),
        }
    }
}

impl Op for Routine {
    fn name(&self) -> &str {
        self.row.name
    }

    fn summary(&self) -> &str {
        self.row.summary
    }

    fn params(&self) -> &[Param] {
        &self.params
    }

    fn dtypes(&self) -> &[DType] {
        self.row.dtypes
    }

    fn validate(&self, case: &Case) -> Result<(), CaseError> {
        let (dtype, compute) = (case.dtype(), scalar_type(case));
        let fits = compute == dtype && dtype != DType::Bf16 || (compute, dtype.bytes()) == (DType::F32, 2);
        require(fits, "compute", || format!("{dtype} cannot be computed in {compute}"))?;
        for token in &self.tokens {
            if let &Token::Param { param, is_real } = token {
                self.validate_token(case, param.name, is_real)?;
            }
        }
        crate::gemm::validate_batch(case)?;
        let operands = self.operands(case);
        for (operand, (_, stride)) in operands
            .iter()
            .filter_map(|operand| Some((operand, STRIDES.iter().find(|stride| stride.0 == operand.name)?)))
        {
            crate::gemm::validate_stride(
                case,
                stride.name,
                Storage::of(case, operand.name).packed_stride(case, operand.name),
                || operand.clone(),
            )?;
        }
        Ok(())
    }

    fn operands(&self, case: &Case) -> Vec<Operand> {
        let batch = (case.choice("batching") != "none").then(|| case.integer("batch"));
        let operand = |token: &Token| {
            let &Token::Operand { name, role, is_real } = token else { return None };
            let (storage, own) = (Storage::of(case, name), STRIDES.iter().find(|stride| stride.0 == name));
            let stride = batch
                .map(|_| own.map_or_else(|| storage.packed_stride(case, name), |stride| case.integer(stride.1.name)));
            Some(Operand {
                name,
                role,
                dtype: self.operand_type(case, name, is_real),
                shape: batch.into_iter().chain(storage.shape()).collect(),
                strides: stride.into_iter().chain(storage.strides(case, name)).collect(),
            })
        };
        self.tokens.iter().filter_map(operand).collect()
    }

    fn contract(&self, case: &Case) -> Contract {
        let sums = if self.row.name.ends_with("sdot") { DType::F64 } else { scalar_type(case) };
        let out = if self.row.name == "dsdot" { sums } else { case.dtype() };
        let output_bits = if matches!(self.row.form, Form::Extreme { .. }) { 63 } else { out.format().precision() };
        Contract { truncates: false, output_bits, ..Contract::of_types(case.dtype(), sums, out) }
    }

    fn work(&self, case: &Case) -> f64 {
        let entries = |operand: &Operand| {
            Storage::of(case, operand.name).sides().iter().map(|&side| side as f64).product::<f64>()
        };
        let operands = self.operands(case);
        let results = operands.iter().filter(|operand| operand.role != Role::Input).map(entries).sum::<f64>();
        results * (terms(case).max(1) * case.dtype().lanes().pow(2)) as f64 * case.integer("batch") as f64
    }

    /// The formula holds a few whole matrices of complex doubles, and each fill keeps its distinct members.
    fn recipe_bytes(&self, case: &Case) -> f64 {
        let entries = |operand: &Operand| {
            let storage = Storage::of(case, operand.name);
            [storage.sides().to_vec(), storage.shape()]
                .map(|sizes| sizes.iter().map(|&size| size as f64).product::<f64>())
        };
        let members = case.integer("batch").clamp(1, recipes::BATCH_PERIODS[1]) as f64;
        self.operands(case).iter().map(entries).map(|[whole, stored]| 128.0 * whole + 256.0 * members * stored).sum()
    }

    fn evaluate(&self, case: &Case, arithmetic: &dyn Arithmetic, buffers: &mut [Buffer]) {
        let storages = Vec::from_iter(buffers.iter().map(|buffer| Storage::of(case, buffer.operand.name)));
        for member in 0..case.integer("batch") {
            let matrix = |buffer: &Buffer, storage: &Storage| {
                let (Operand { shape, strides, .. }, rank) = (buffer.operand, storage.shape().len());
                let from_last = |back: usize| {
                    if back <= rank { (shape[shape.len() - back], strides[shape.len() - back]) } else { (1, 0) }
                };
                (if shape.len() > rank { member * strides[0] } else { 0 }, [from_last(2), from_last(1)])
            };
            let read = |(buffer, storage): (&Buffer, &Storage)| {
                let (offset, axes) = matrix(buffer, storage);
                let [re, im] = [0, 1].map(|lane| {
                    if lane < buffer.operand.dtype.lanes() { buffer.read_rows(offset, axes, lane) } else { Vec::new() }
                });
                Vec::from_iter(
                    re.iter().enumerate().map(|(at, &re)| Scalar::new(re, im.get(at).copied().unwrap_or(0.0))),
                )
            };
            let stored = Vec::from_iter(buffers.iter().zip(&storages).map(read));
            let wholes = Vec::from_iter(
                buffers
                    .iter()
                    .zip(&storages)
                    .zip(&stored)
                    .map(|((buffer, storage), stored)| (buffer.operand.name, storage.unpack(stored))),
            );
            let adder = Adder { arithmetic, lanes: case.dtype().lanes() };
            let results = Formula { case, operands: &wholes, adder, roundoff: 0.0 }.results(self.row.form);
            for ((buffer, storage), mut stored) in buffers.iter_mut().zip(&storages).zip(stored) {
                let Some((_, result)) = results.iter().find(|result| result.0 == buffer.operand.name) else { continue };
                storage.pack(result, &mut stored, &mut []);
                let (offset, axes) = matrix(buffer, storage);
                for lane in 0..buffer.operand.dtype.lanes() {
                    buffer.write_rows(
                        offset,
                        axes,
                        lane,
                        &Vec::from_iter(stored.iter().map(|entry| [entry.re, entry.im][lane])),
                    );
                }
            }
        }
    }

    fn fills(&self, case: &Case, operands: &[Operand], contract: &Contract) -> Box<dyn Fills> {
        let routine = &ROUTINES[self.row.name];
        Box::new(recipes::RoutineFills { routine, case: case.clone(), operands: operands.into(), contract: *contract })
    }

    fn sweep(&self, tier: Tier, dtype: DType) -> Vec<Case> {
        sweep::cases(&ROUTINES[self.row.name], tier, dtype)
    }
}
