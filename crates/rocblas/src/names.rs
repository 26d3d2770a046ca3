//! The names that rocBLAS's GoogleTest client gives to cases: `_/SUITE.GROUP/CATEGORY_NAME_DETAILS`.

use std::collections::HashMap;
use std::fmt::Write;

use xxhash_rust::xxh3::xxh3_128;

use crate::field::Field;
use crate::record::Record;
use crate::routine::{Batching, Routine, Variant};
use crate::suite::ByDigest;

/// Families, their group, and the details in their names. A family with `_ex` or `_ex3` is that variant alone.
///
/// A detail is a field's key, or several joined by `+`. After `b:` it is only for batches, after `s:` for strided
/// ones, after `p:` for those of pointers, and after `x:` for a type other than `a_type`. `(alpha)` is the
/// scalar that the routine gets, and `[beta]` its real part. Other words stand for themselves or for a switch. A case of
/// `_bad_arg` ends at `|`, if there is one.
#[rustfmt::skip]
const LAYOUTS: &[(&str, &str, &str)] = &[
    ("asum nrm2 iamax iamin", "blas1", "a_type | N incx s:stride_x b:batch_count"),
    ("axpy", "blas1", "a_type | N alpha alphai incx s:stride_x incy s:stride_y b:batch_count"),
    ("copy swap", "blas1", "a_type | N incx s:stride_x incy s:stride_y b:batch_count"),
    ("dot dotc", "blas1", "a_type | N incx s:stride_x incy s:stride_y b:batch_count algo"),
    ("scal", "blas1", "a_type | x:b_type N alpha alphai incx s:stride_x b:batch_count"),
    ("rot", "blas1", "a_type | x:b_type x:compute_type N incx s:stride_x incy s:stride_y b:batch_count"),
    ("rotg", "blas1", "a_type | x:b_type s:stride_a s:stride_b s:stride_c s:stride_d b:batch_count"),
    ("rotm", "blas1", "a_type | N incx s:stride_x incy s:stride_y s:stride_c b:batch_count"),
    ("rotmg", "blas1", "a_type | s:stride_x s:stride_c b:batch_count"),
    ("axpy_ex", "blas1_ex", "| a_type b_type c_type compute_type N alpha alphai incx s:stride_x incy s:stride_y b:batch_count"),
    ("dot_ex dotc_ex rot_ex", "blas1_ex", "| a_type b_type c_type compute_type N incx s:stride_x incy s:stride_y b:batch_count"),
    ("nrm2_ex", "blas1_ex", "| a_type b_type compute_type N incx s:stride_x b:batch_count"),
    ("scal_ex", "blas1_ex", "| a_type b_type compute_type N alpha alphai incx s:stride_x b:batch_count"),
    ("gemv", "blas2", "a_type transA M N alpha lda incx beta incy"),
    ("gbmv", "blas2", "a_type transA M N KL KU alpha lda s:stride_a incx s:stride_x beta incy s:stride_y b:batch_count"),
    ("ger", "blas2", "a_type | M N alpha incx s:stride_x incy s:stride_y lda s:stride_a b:batch_count"),
    ("geru gerc", "blas2", "a_type | M N alpha+r+alphai+i incx s:stride_x incy s:stride_y lda s:stride_a b:batch_count"),
    ("hbmv", "blas2", "a_type uplo N K alpha lda s:stride_a incx s:stride_x beta incy s:stride_y p:batch_count"),
    ("sbmv", "blas2", "a_type | uplo N K lda alpha s:stride_a incx s:stride_x beta incy s:stride_y p:batch_count"),
    ("hemv", "blas2", "a_type uplo N alpha lda s:stride_a incx s:stride_x beta incy s:stride_y b:batch_count"),
    ("symv", "blas2", "a_type | uplo N alpha lda s:stride_a incx s:stride_x beta incy s:stride_y b:batch_count"),
    ("hpmv spmv", "blas2", "a_type | uplo N alpha s:stride_a incx s:stride_x beta incy s:stride_y b:batch_count"),
    ("her", "blas2", "a_type | uplo N lda alpha incx s:stride_x s:stride_a b:batch_count"),
    ("her2 hpr2", "blas2", "a_type | uplo N (alpha) incx incy s:stride_x s:stride_y s:stride_a b:batch_count"),
    ("hpr", "blas2", "a_type | uplo N alpha incx s:stride_x s:stride_a b:batch_count"),
    ("spr", "blas2", "a_type | uplo N (alpha) incx s:stride_x s:stride_a b:batch_count"),
    ("spr2", "blas2", "a_type | uplo N alpha incx s:stride_x incy s:stride_y s:stride_a p:batch_count"),
    ("syr", "blas2", "a_type | uplo N alpha incx s:stride_x lda s:stride_a b:batch_count"),
    ("syr2", "blas2", "a_type | uplo N (alpha) lda incx s:stride_x incy s:stride_y s:stride_a b:batch_count"),
    ("tbmv", "blas2", "a_type uplo transA diag N K lda s:stride_a incx s:stride_x b:batch_count"),
    ("tpmv", "blas2", "a_type uplo transA diag M s:stride_a incx s:stride_x p:batch_count"),
    ("trmv", "blas2", "a_type uplo transA diag M lda s:stride_a incx s:stride_x p:batch_count"),
    ("tbsv", "blas2", "a_type | uplo+transA+diag N K lda s:stride_a incx s:stride_x b:batch_count"),
    ("tpsv", "blas2", "a_type | uplo+transA+diag N s:stride_a incx s:stride_x b:batch_count"),
    ("trsv", "blas2_tensile", "a_type uplo+transA+diag M lda s:stride_a incx s:stride_x b:batch_count"),
    ("gemm", "blas3_tensile", "a_type | transA+transB M N K alpha lda ldb beta ldc b:batch_count s:stride_a s:stride_b s:stride_c xf32"),
    ("gemm_ex", "blas3_tensile", "a_type+b_type+c_type+d_type+compute_type | transA+transB M N K alpha lda ldb beta ldc ldd b:batch_count s:stride_a s:stride_b s:stride_c xf32 out"),
    ("gemm_ex3", "blas3_tensile", "a_type+b_type+c_type+d_type+composite_compute_type | transA+transB M N K alpha lda s:stride_a ldb s:stride_b beta ldc s:stride_c ldd s:stride_d b:batch_count"),
    ("gemmt", "blas_ex", "a_type | uplo+transA+transB N K alpha lda ldb beta ldc b:batch_count b:stride_a b:stride_b b:stride_c"),
    ("dgmm", "blas3", "a_type | side M N lda s:stride_a incx s:stride_x ldc s:stride_c b:batch_count"),
    ("geam", "blas3", "a_type | transA+transB M N (alpha) lda s:stride_a (beta) ldb s:stride_b ldc s:stride_c b:batch_count"),
    ("geam_ex", "blas_ex", "operation a_type | transA+transB M N K (alpha) lda (beta) ldb ldc ldd"),
    ("symm hemm", "blas3", "a_type | side+uplo M N (alpha) lda s:stride_a ldb s:stride_b (beta) ldc s:stride_c b:batch_count"),
    ("syrk herk", "blas3_tensile", "a_type | uplo+transA N K (alpha) lda s:stride_a (beta) ldc s:stride_c b:batch_count"),
    ("syr2k", "blas3", "a_type | uplo+transA N K (alpha) lda s:stride_a ldb s:stride_b (beta) ldc s:stride_c b:batch_count"),
    ("syrkx", "blas3_tensile", "a_type | uplo+transA N K (alpha) lda s:stride_a ldb s:stride_b (beta) ldc s:stride_c b:batch_count"),
    ("her2k", "blas3", "a_type | uplo+transA N K (alpha) lda s:stride_a ldb s:stride_b [beta] ldc s:stride_c b:batch_count"),
    ("herkx", "blas3_tensile", "a_type | uplo+transA N K (alpha) lda s:stride_a ldb s:stride_b [beta] ldc s:stride_c b:batch_count"),
    ("trmm", "blas3_tensile", "a_type | side+uplo+transA+diag M N (alpha) lda s:stride_a ldb s:stride_b ldc s:stride_c b:batch_count place"),
    ("trsm trsm_ex", "blas3_tensile", "a_type | side+uplo+transA+diag M N alpha lda s:stride_a ldb s:stride_b b:batch_count"),
    ("trtri", "blas3_tensile", "a_type uplo+diag N lda s:stride_a b:batch_count"),
];

/// The BLAS routines that rocBLAS has.
pub fn families() -> impl Iterator<Item = &'static str> {
    LAYOUTS.iter().flat_map(|layout| layout.0.split(' ')).filter(|family| !family.contains('_'))
}

#[derive(Clone, Copy)]
enum Piece {
    Field(Field),
    /// Left out with its `_` if it equals `a_type`.
    OtherType(Field),
    /// The flag says whether a complex type gives it two parts.
    Scalar(Field, bool),
    Word(&'static str),
}

/// How one function's cases are named.
struct Layout {
    prefix: String,
    details: Vec<Vec<Piece>>,
    suite: String,
}

impl Layout {
    fn of(function: &str) -> Self {
        let routine = Routine::of(function);
        let suffix = match routine.variant {
            Variant::Plain => "",
            Variant::Ex => "_ex",
            Variant::Ex3 => "_ex3",
        };
        let found = LAYOUTS
            .iter()
            .find(|layout| layout.0.split(' ').any(|name| name.strip_suffix(suffix) == Some(routine.family)));
        let (group, details) = found.map_or(("auxiliary", "a_type"), |layout| (layout.1, layout.2));
        let details = match details.split_once('|') {
            Some((before, _)) if routine.is_bad_arg => {
                Vec::from_iter(before.split(['+', ' ']).take(1).chain(["bad_arg"]))
            }
            _ => details.split(' ').collect(),
        };
        let detail = |detail: &'static str| match (detail.split_once(':'), routine.batching) {
            _ if detail.is_empty() || detail == "|" => None,
            (None, _) => Some(detail.split('+').map(Piece::of).collect()),
            (Some(("x", key)), _) => Some(vec![Piece::OtherType(Field::with_key(key)?)]),
            (Some(("b" | "s", key)), Batching::Strided) | (Some(("b" | "p", key)), Batching::Pointers) => {
                Some(vec![Piece::of(key)])
            }
            _ => None,
        };
        let suite = function.trim_end_matches("_bad_arg").to_owned();
        Self { prefix: format!("_/{suite}.{group}/"), details: details.into_iter().filter_map(detail).collect(), suite }
    }
}

impl Piece {
    fn of(text: &'static str) -> Self {
        match Field::with_key(text.trim_matches(['(', ')', '[', ']'])) {
            Some(field) if text.starts_with(['(', '[']) => Self::Scalar(field, text.starts_with('(')),
            Some(field) => Self::Field(field),
            None => Self::Word(text),
        }
    }

    fn write(self, record: &Record, out: &mut String) {
        use Field::*;
        let is_set = |field| record.integer(field) == 1;
        match self {
            Self::OtherType(field) if record.integer(field) == record.integer(AType) => {}
            Self::OtherType(field)
            | Self::Field(field @ (AType | BType | CType | DType | ComputeType | CompositeComputeType)) => {
                out.push_str(record.member(field).unwrap_or("invalid"));
            }
            Self::Field(field @ (TransA | TransB | Side | Uplo | Diag)) => {
                out.extend(record.text(field).chars().map(|letter| letter.to_ascii_uppercase()));
            }
            Self::Field(field @ (Alpha | Alphai | Beta | Betai)) => write_real(record.real(field), out),
            Self::Field(field) => drop(write!(out, "{}", record.integer(field))),
            Self::Scalar(field, may_be_complex) => {
                let is_complex = may_be_complex && record.member(AType).is_some_and(|name| name.ends_with("_c"));
                let [real, imaginary] = record.scalar(field, is_complex);
                write_real(real, out);
                if is_complex {
                    out.push('r');
                    write_real(imaginary, out);
                    out.push('i');
                }
            }
            Self::Word(word) => out.push_str(match word {
                "xf32" if !is_set(MathMode) => "",
                "out" if !is_set(OutOfPlace) => "",
                "place" => ["inplace", "outofplace"][usize::from(is_set(OutOfPlace))],
                "operation" => ["min_plus", "plus_min"][usize::from(is_set(GeamOp))],
                _ => word,
            }),
        }
    }
}

/// As C's `%g` does.
fn write_real(real: f64, out: &mut String) {
    if real.fract() == 0.0 && real.abs() < 1e6 {
        let _ = write!(out, "{}{}", if real.is_sign_negative() { "-" } else { "" }, real.abs() as u32);
        return;
    }
    let scientific = format!("{real:.5e}");
    let Some((mantissa, Ok(exponent))) = scientific.split_once('e').map(|(left, right)| (left, right.parse::<i32>()))
    else {
        return out.push_str(&scientific.to_lowercase());
    };
    let _ = match exponent {
        -4..6 => write!(out, "{}", scientific.parse().unwrap_or(real)),
        _ => write!(out, "{}e{exponent:+03}", mantissa.trim_end_matches('0').trim_end_matches('.')),
    };
}

/// Names the records of one suite. It must see them all, in order, since repeated names are numbered.
#[derive(Default)]
pub struct Namer {
    layouts: HashMap<String, Layout>,
    uses: ByDigest<u32>,
    details: String,
    name: String,
}

impl Namer {
    pub fn name(&mut self, record: &Record) -> &str {
        let function = record.text(Field::Function);
        if !self.layouts.contains_key(function) {
            self.layouts.insert(function.into(), Layout::of(function));
        }
        let (layout, details) = (&self.layouts[function], &mut self.details);
        details.clear();
        details.extend([&layout.suite, "/", record.text(Field::Name)]);
        for pieces in &layout.details {
            details.push('_');
            let start = details.len();
            pieces.iter().for_each(|piece| piece.write(record, details));
            details.truncate(if details.len() == start { start - 1 } else { details.len() });
        }
        let api = record.integer(Field::Api);
        details.extend([if api & 1 == 0 { "" } else { "_I64" }, if api & 2 == 0 { "" } else { "_F" }]);

        self.name.clear();
        self.name.extend([&layout.prefix, record.text(Field::Category), "_"]);
        self.name.extend(details[layout.suite.len() + 1..].chars().map(|character| match character {
            '-' => 'n',
            '.' => 'p',
            other => other,
        }));
        let uses = self.uses.entry(xxh3_128(details.as_bytes())).or_default();
        *uses += 1;
        if *uses > 1 {
            let _ = write!(self.name, "_t{uses}");
        }
        &self.name
    }
}
