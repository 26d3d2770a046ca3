//! The case of ours that a rocBLAS record means. An op's parameters say which fields it takes.

use kernelproof_numerics::DType;
use kernelproof_ops::{Case, Kind, Op, Param, Scalar, Value, find_op};
use kernelproof_rocblas::{Batching, Field, Record, Routine, Variant};

use super::types::{self, Types};

/// The largest size or stride in a case. No memory holds as much.
const MAX_COUNT: usize = 1 << 60;

/// Parameters whose fields have other names.
const FIELDS: &[(&str, Field)] = &[
    ("m", Field::M),
    ("n", Field::N),
    ("k", Field::K),
    ("kl", Field::Kl),
    ("ku", Field::Ku),
    ("trans", Field::TransA),
    ("transa", Field::TransA),
    ("transb", Field::TransB),
    ("batch", Field::BatchCount),
];

/// Ops and their scalars that are real whatever the type.
const REAL_SCALARS: [(&str, &str); 7] = [
    ("rscal", "alpha"),
    ("her", "alpha"),
    ("hpr", "alpha"),
    ("herk", "alpha"),
    ("herk", "beta"),
    ("her2k", "beta"),
    ("herkx", "beta"),
];

/// The error is the reason why no case of ours means the same.
pub fn case_of(record: &Record) -> Result<Case, String> {
    let function = record.text(Field::Function);
    let routine = Routine::of(function);
    if routine.is_internal() {
        return Err("it tests rocBLAS's internals, such as its logging or its helper types".into());
    } else if !routine.exists() {
        return Err(format!("rocBLAS has no function `{function}`"));
    }
    let types = types::of(record, routine)?;
    let op = find_op(types.op).map_err(|_| format!("kernelproof has no op for {function}"))?;
    let call = Call { record, routine, op, types };
    if routine.is_bad_arg {
        let argument = if call.has("lda") { "lda" } else { "n" };
        return call.invalid(argument).ok_or_else(|| match call.is_on_vectors() {
            true => "it passes only null pointers and handles".into(),
            false => call.lacks_invalid(argument),
        });
    }
    call.case()
}

struct Call<'a> {
    record: &'a Record<'a>,
    routine: Routine<'a>,
    op: &'static dyn Op,
    types: Types<'a>,
}

/// A value that no valid call has.
struct Invalid;

impl Call<'_> {
    fn has(&self, param: &str) -> bool {
        self.op.params().iter().any(|own| own.name == param)
    }

    /// Routines of level 1 refuse nothing, and take a negative count for none.
    fn is_on_vectors(&self) -> bool {
        !self.has("layout")
    }

    fn invalid(&self, argument: &str) -> Option<Case> {
        format!("invalid:{}:routine={},argument={argument}", self.types.dtype, self.op.name()).parse().ok()
    }

    fn lacks_invalid(&self, argument: &str) -> String {
        match argument {
            "batch" => "the op `invalid` has no negative batch count".into(),
            _ => format!("the op `invalid` has no such call in {}", self.types.dtype),
        }
    }

    fn case(&self) -> Result<Case, String> {
        let params = self.op.params();
        let value = |param: &Param| self.value(param).map_err(|Invalid| param.name);
        let mut given = match params.iter().map(value).collect::<Result<Vec<_>, _>>() {
            Ok(given) => given,
            Err(argument) => return self.invalid(argument).ok_or_else(|| self.lacks_invalid(argument)),
        };
        if given.iter().any(|value| matches!(value, Some(Value::Signed(steps)) if i32::try_from(steps[0]).is_err())) {
            return Err("kernelproof has no increments beyond 32 bits".into());
        }
        loop {
            let error = match Case::new(self.op, self.types.dtype, given.clone()) {
                Ok(case) => return Ok(case),
                Err(error) => error,
            };
            let Some(index) = error.param_index(self.op) else { return Err(error.message) };
            let name = params[index].name;
            if self.may_take_default(name) && given[index].take().is_some() {
                continue;
            }
            let is_refused =
                ["ld", "inc", "trans"].iter().any(|start| name.starts_with(start)) && !self.is_on_vectors();
            return match is_refused {
                true => self.invalid(name).ok_or_else(|| self.lacks_invalid(name)),
                false => Err(error.message),
            };
        }
    }

    /// Whether rocBLAS runs a call in which the op rejects this parameter.
    fn may_take_default(&self, name: &str) -> bool {
        let integer = |field| self.record.integer(field);
        // Level 3 allows a leading dimension of 0 for a matrix with no rows.
        let is_level_3 = || self.has("ldb") || self.has("ldc");
        let has_zero_size = || [Field::M, Field::N, Field::K].into_iter().any(|size| integer(size) == 0);
        // Many suites leave strides that overlap, or that the test never reads. Those are packed instead.
        name.starts_with("stride_")
            || (name.starts_with("ld")
                && Field::with_key(name).map(integer) == Some(0)
                && is_level_3()
                && has_zero_size())
    }

    /// `None` leaves a parameter at its default.
    fn value(&self, param: &Param) -> Result<Option<Value>, Invalid> {
        let (name, batching) = (param.name, self.routine.batching);
        let renamed = FIELDS.iter().find(|field| field.0 == name).map(|field| field.1);
        let Some(field) = renamed.or_else(|| Field::with_key(name)) else { return Ok(self.other_value(name)) };
        let count = || usize::try_from(self.record.integer(field)).ok();
        Ok(Some(match param.kind {
            _ if name == "batch" && batching == Batching::None => return Ok(None),
            _ if name.starts_with("stride_") => {
                return Ok(count()
                    .filter(|&stride| batching == Batching::Strided && stride <= MAX_COUNT)
                    .map(Value::from));
            }
            Kind::Size | Kind::Integer => {
                count().or(self.is_on_vectors().then_some(0)).ok_or(Invalid)?.min(MAX_COUNT).into()
            }
            Kind::Signed => Value::signed(self.record.integer(field)),
            Kind::Scalar => self.scalar(name, field).into(),
            _ => param.parse(self.record.text(field)).map_err(|_| Invalid)?,
        }))
    }

    fn scalar(&self, name: &str, field: Field) -> Scalar {
        let dtype = self.types.dtype;
        let [re, im] = self.record.scalar(field, dtype.is_complex() && !REAL_SCALARS.contains(&(self.op.name(), name)));
        Scalar::new(if dtype.is_integer() { re.trunc() } else { re }, im)
    }

    fn other_value(&self, name: &str) -> Option<Value> {
        let has_complex_sine = || {
            let compute = self.record.member(Field::ComputeType).and_then(DType::from_name);
            self.routine.variant == Variant::Plain && compute.is_some_and(DType::is_complex)
        };
        match (name, self.routine.batching) {
            ("batching", Batching::Pointers) => Some("pointers".into()),
            ("batching", Batching::Strided) => Some("strided".into()),
            // As long as the default, so that it still is a rotation.
            ("s", _) if has_complex_sine() => Some(Scalar::new(0.48, 0.64).into()),
            _ => self.types.params.iter().find(|param| param.0 == name).map(|param| param.1.into()),
        }
    }
}
