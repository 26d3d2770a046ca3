//! Which op and types a rocBLAS function means. Its five type fields stand for other operands in each family.

use kernelproof_numerics::DType;
use kernelproof_rocblas::{Field, Record, Routine, Variant};

const STOCHASTIC_ROUNDING: i64 = 32;
const XF32_MATH: i64 = 1;

pub struct Types<'a> {
    pub op: &'a str,
    pub dtype: DType,
    /// Values for those of the parameters `btype`, `out` and `compute` that the function sets.
    pub params: Vec<(&'static str, DType)>,
}

fn dtype(record: &Record, field: Field) -> Result<DType, String> {
    let name = record.member(field).ok_or_else(|| format!("it has no `{}`", field.key()))?;
    DType::from_name(name).ok_or_else(|| format!("kernelproof has no type like {name}"))
}

pub fn of<'a>(record: &Record, routine: Routine<'a>) -> Result<Types<'a>, String> {
    let (family, is_ex) = (routine.family, routine.variant != Variant::Plain);
    let [a, b, c, compute] =
        [Field::AType, Field::BType, Field::CType, Field::ComputeType].map(|field| dtype(record, field));
    match family {
        "gemm" => return of_gemm(record, routine.variant),
        "geam" if is_ex => return Err("kernelproof has no min-plus products".into()),
        _ => {}
    }
    // In these the first type is alpha's, and in plain scal the second is.
    let (data, alpha) = if is_ex && matches!(family, "axpy" | "scal") { (b?, a) } else { (a?, b) };
    let result = if family == "gemv" || (is_ex && family.starts_with("dot")) { c? } else { data };
    let op = match family {
        "dot" | "dotc" if (data, result) == (DType::F32, DType::F64) => "dsdot",
        _ if result != data => return Err(format!("{family} has no {result} result from {data}")),
        "dotc" if !data.is_complex() => "dot",
        "geru" | "gerc" if !data.is_complex() => "ger",
        "scal" if data.is_complex() && !alpha?.is_complex() => "rscal",
        _ => family,
    };
    let narrow_sums = (data == DType::F16 && compute == Ok(data)).then_some(("compute", data));
    Ok(Types { op, dtype: data, params: narrow_sums.into_iter().collect() })
}

fn of_gemm(record: &Record, variant: Variant) -> Result<Types<'static>, String> {
    let [a, b, c] = [Field::AType, Field::BType, Field::CType].map(|field| dtype(record, field));
    let (stored, out) = ([a?, b?], c?);
    if record.integer(Field::OutOfPlace) != 0 && dtype(record, Field::DType)? != out {
        return Err("gemm has one type for C and its result".into());
    }
    if out.is_fp8() && record.integer(Field::Flags) & STOCHASTIC_ROUNDING != 0 {
        return Err("gemm has no stochastic rounding".into());
    }
    let ([a, b], compute) = match variant {
        Variant::Ex3 => (converted_factors(record).unwrap_or(stored), DType::F32),
        _ => (stored, dtype(record, Field::ComputeType)?),
    };
    if (a != b && !a.is_fp8()) || compute == DType::Bf16 {
        return Err("rocBLAS has no gemm with these types, and runs no such case".into());
    }
    if [a, out, compute] == [DType::F32; 3] && record.integer(Field::MathMode) == XF32_MATH {
        return Ok(Types { op: "gemm", dtype: DType::Tf32, params: Vec::new() });
    }
    Ok(Types { op: "gemm", dtype: a, params: vec![("btype", b), ("out", out), ("compute", compute)] })
}

/// A composite type such as `f8_bf8_f32` converts A and B before the product. Our case starts after that step.
fn converted_factors(record: &Record) -> Option<[DType; 2]> {
    let mut parts =
        record.member(Field::CompositeComputeType)?.split('_').map(|part| DType::from_name(&format!("{part}_r")));
    Some([parts.next()??, parts.next()??])
}
