//! The BLAS routines, each with its arguments in the order of the Fortran interface.
//!
//! In a signature, `*` marks an operand that is updated and `!` one that is only written. `:r` marks
//! a scalar or an operand that is real in every type. `result` is what a function returns.

use kernelproof_numerics::DType::{self, Bf16, C64, C128, F16, F32, F64};

use super::storage::{Mirror, Packing};
use Mirror::{Hermitian, Symmetric};
use Packing::{Band, Full, Packed};

const ALL: &[DType] = &[F32, F64, C64, C128];
const REAL: &[DType] = &[F32, F64];
const COMPLEX: &[DType] = &[C64, C128];
/// With the types of the `_ex` forms.
const MIXED: &[DType] = &[F32, F64, C64, C128, F16, Bf16];

/// A formula. Routines that differ only in storage share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Copy,
    Swap,
    Scale,
    Axpy,
    Dot {
        conjugates: bool,
    },
    Rotate,
    RotateModified,
    Givens,
    GivensModified,
    AbsoluteSum,
    Norm,
    Extreme {
        is_largest: bool,
    },
    General(Packing),
    Mirrored(Mirror, Packing),
    Triangular(Packing),
    Solve(Packing),
    Outer {
        conjugates: bool,
    },
    /// `x·yᵀ` into one triangle, with its mirror image added if `is_paired`.
    Update {
        mirror: Mirror,
        packing: Packing,
        is_paired: bool,
    },
    MirroredProduct(Mirror),
    RankK {
        mirror: Mirror,
        is_paired: bool,
    },
    /// A product of two general matrices, kept whole or in one triangle.
    Product,
    TriangularProduct,
    TriangularSolve,
    Inverse,
    Sum,
    Diagonal,
}

pub struct Row {
    pub name: &'static str,
    pub dtypes: &'static [DType],
    pub signature: &'static str,
    pub form: Form,
    pub summary: &'static str,
}

const fn row(
    name: &'static str,
    dtypes: &'static [DType],
    signature: &'static str,
    form: Form,
    summary: &'static str,
) -> Row {
    Row { name, dtypes, signature, form, summary }
}

const fn update(mirror: Mirror, packing: Packing, is_paired: bool) -> Form {
    Form::Update { mirror, packing, is_paired }
}

const fn rank_k(mirror: Mirror, is_paired: bool) -> Form {
    Form::RankK { mirror, is_paired }
}

const DOT: &str = "n x incx y incy result!";
const FULL_MV: &str = "uplo n alpha A lda x incx beta y* incy";
const BAND_MV: &str = "uplo n k alpha A lda x incx beta y* incy";
const PACKED_MV: &str = "uplo n alpha A x incx beta y* incy";
const FULL_TV: &str = "uplo trans diag n A lda x* incx";
const BAND_TV: &str = "uplo trans diag n k A lda x* incx";
const PACKED_TV: &str = "uplo trans diag n A x* incx";
const OUTER: &str = "m n alpha x incx y incy A* lda";
const FULL_R2: &str = "uplo n alpha x incx y incy A* lda";
const PACKED_R2: &str = "uplo n alpha x incx y incy A*";
const SIDED: &str = "side uplo m n alpha A lda B ldb beta C* ldc";
const SYMMETRIC_2K: &str = "uplo trans n k alpha A lda B ldb beta C* ldc";
const HERMITIAN_2K: &str = "uplo trans n k alpha A lda B ldb beta:r C* ldc";
const TRIANGULAR: &str = "side uplo transa diag m n alpha A lda B* ldb";

/// `gemm` is an op of its own, and is here for its signature.
pub const GEMM: Row = row("gemm", ALL, "transa transb m n k alpha A lda B ldb beta C* ldc", Form::Product, "");

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    row("copy", ALL, "n x incx y! incy", Form::Copy, "y = x"),
    row("swap", ALL, "n x* incx y* incy", Form::Swap, "exchanges x and y"),
    row("scal", MIXED, "n alpha x* incx", Form::Scale, "x = alpha * x"),
    row("rscal", COMPLEX, "n alpha:r x* incx", Form::Scale, "x = alpha * x for a real alpha, as csscal and zdscal"),
    row("axpy", MIXED, "n alpha x incx y* incy", Form::Axpy, "y = alpha * x + y"),
    row("axpby", ALL, "n alpha x incx beta y* incy", Form::Axpy, "y = alpha * x + beta * y"),
    row("dot", MIXED, DOT, Form::Dot { conjugates: false }, "the sum of x * y, as dot and dotu"),
    row("dotc", COMPLEX, DOT, Form::Dot { conjugates: true }, "the sum of conj(x) * y"),
    row("dsdot", &[F32], DOT, Form::Dot { conjugates: false }, "the sum of x * y, formed and returned in f64"),
    row("sdsdot", &[F32], "n alpha x incx y incy result!", Form::Dot { conjugates: false }, "alpha plus the sum of x * y, formed in f64"),
    row("rot", MIXED, "n x* incx y* incy c:r s", Form::Rotate, "(x, y) = (c * x + s * y, c * y - conj(s) * x)"),
    row("rotm", REAL, "n x* incx y* incy param", Form::RotateModified, "applies a modified Givens rotation"),
    row("rotg", ALL, "a* b* c:r! s!", Form::Givens, "the rotation that zeroes b"),
    row("rotmg", REAL, "d1* d2* x1* y1 param!", Form::GivensModified, "the modified rotation that zeroes y1"),
    row("asum", ALL, "n x incx result:r!", Form::AbsoluteSum, "the sum of |re| + |im|"),
    row("nrm2", MIXED, "n x incx result:r!", Form::Norm, "the Euclidean norm"),
    row("iamax", ALL, "n x incx result!", Form::Extreme { is_largest: true }, "the first position, from 1, of the largest |re| + |im|"),
    row("iamin", ALL, "n x incx result!", Form::Extreme { is_largest: false }, "the first position, from 1, of the smallest |re| + |im|"),

    row("gemv", MIXED, "trans m n alpha A lda x incx beta y* incy", Form::General(Full), "y = alpha * op(A) * x + beta * y"),
    row("gbmv", ALL, "trans m n kl ku alpha A lda x incx beta y* incy", Form::General(Band), "gemv for a band matrix"),
    row("symv", ALL, FULL_MV, Form::Mirrored(Symmetric, Full), "y = alpha * A * x + beta * y for a symmetric A"),
    row("sbmv", REAL, BAND_MV, Form::Mirrored(Symmetric, Band), "symv for a band matrix"),
    row("spmv", REAL, PACKED_MV, Form::Mirrored(Symmetric, Packed), "symv for a packed matrix"),
    row("hemv", COMPLEX, FULL_MV, Form::Mirrored(Hermitian, Full), "y = alpha * A * x + beta * y for a Hermitian A"),
    row("hbmv", COMPLEX, BAND_MV, Form::Mirrored(Hermitian, Band), "hemv for a band matrix"),
    row("hpmv", COMPLEX, PACKED_MV, Form::Mirrored(Hermitian, Packed), "hemv for a packed matrix"),
    row("trmv", ALL, FULL_TV, Form::Triangular(Full), "x = op(A) * x for a triangular A"),
    row("tbmv", ALL, BAND_TV, Form::Triangular(Band), "trmv for a band matrix"),
    row("tpmv", ALL, PACKED_TV, Form::Triangular(Packed), "trmv for a packed matrix"),
    row("trsv", ALL, FULL_TV, Form::Solve(Full), "x = op(A)^-1 * x for a triangular A"),
    row("tbsv", ALL, BAND_TV, Form::Solve(Band), "trsv for a band matrix"),
    row("tpsv", ALL, PACKED_TV, Form::Solve(Packed), "trsv for a packed matrix"),
    row("ger", REAL, OUTER, Form::Outer { conjugates: false }, "A += alpha * x * y^T"),
    row("geru", COMPLEX, OUTER, Form::Outer { conjugates: false }, "A += alpha * x * y^T"),
    row("gerc", COMPLEX, OUTER, Form::Outer { conjugates: true }, "A += alpha * x * y^H"),
    row("syr", ALL, "uplo n alpha x incx A* lda", update(Symmetric, Full, false), "A += alpha * x * x^T for a symmetric A"),
    row("spr", ALL, "uplo n alpha x incx A*", update(Symmetric, Packed, false), "syr for a packed matrix"),
    row("her", COMPLEX, "uplo n alpha:r x incx A* lda", update(Hermitian, Full, false), "A += alpha * x * x^H for a Hermitian A"),
    row("hpr", COMPLEX, "uplo n alpha:r x incx A*", update(Hermitian, Packed, false), "her for a packed matrix"),
    row("syr2", ALL, FULL_R2, update(Symmetric, Full, true), "A += alpha * x * y^T, and its transpose"),
    row("spr2", REAL, PACKED_R2, update(Symmetric, Packed, true), "syr2 for a packed matrix"),
    row("her2", COMPLEX, FULL_R2, update(Hermitian, Full, true), "A += alpha * x * y^H, and its conjugate transpose"),
    row("hpr2", COMPLEX, PACKED_R2, update(Hermitian, Packed, true), "her2 for a packed matrix"),

    row("symm", ALL, SIDED, Form::MirroredProduct(Symmetric), "C = alpha * A * B + beta * C, or B * A, for a symmetric A"),
    row("hemm", COMPLEX, SIDED, Form::MirroredProduct(Hermitian), "symm for a Hermitian A"),
    row("syrk", ALL, "uplo trans n k alpha A lda beta C* ldc", rank_k(Symmetric, false), "C = alpha * op(A) * op(A)^T + beta * C, in one triangle"),
    row("herk", COMPLEX, "uplo trans n k alpha:r A lda beta:r C* ldc", rank_k(Hermitian, false), "C = alpha * op(A) * op(A)^H + beta * C, in one triangle"),
    row("syr2k", ALL, SYMMETRIC_2K, rank_k(Symmetric, true), "C = alpha * op(A) * op(B)^T, and its transpose, + beta * C"),
    row("her2k", COMPLEX, HERMITIAN_2K, rank_k(Hermitian, true), "C = alpha * op(A) * op(B)^H, and its conjugate transpose, + beta * C"),
    row("syrkx", ALL, SYMMETRIC_2K, rank_k(Symmetric, false), "C = alpha * op(A) * op(B)^T + beta * C, in one triangle"),
    row("herkx", COMPLEX, HERMITIAN_2K, rank_k(Hermitian, false), "C = alpha * op(A) * op(B)^H + beta * C, in one triangle with a real diagonal"),
    row("gemmt", ALL, "uplo transa transb n k alpha A lda B ldb beta C* ldc", Form::Product, "gemm into one triangle"),
    row("trmm", ALL, TRIANGULAR, Form::TriangularProduct, "B = alpha * op(A) * B, or B * op(A), for a triangular A"),
    row("trsm", ALL, TRIANGULAR, Form::TriangularSolve, "B = alpha * op(A)^-1 * B, or B * op(A)^-1, for a triangular A"),
    row("trtri", ALL, "uplo diag n A* lda info", Form::Inverse, "inverts a triangular matrix in place"),
    row("geam", ALL, "transa transb m n alpha A lda beta B ldb C! ldc", Form::Sum, "C = alpha * op(A) + beta * op(B)"),
    row("dgmm", ALL, "side m n A lda x incx C! ldc", Form::Diagonal, "C = diag(x) * A, or A * diag(x)"),
];

impl Form {
    pub fn level(self) -> usize {
        use Form::*;
        match self {
            General(_) | Mirrored(..) | Triangular(_) | Solve(_) | Outer { .. } | Update { .. } | Sum | Diagonal => 2,
            MirroredProduct(_) | RankK { .. } | Product | TriangularProduct | TriangularSolve | Inverse => 3,
            _ => 1,
        }
    }

    pub fn solves(self) -> bool {
        matches!(self, Self::Solve(_) | Self::TriangularSolve | Self::Inverse)
    }
}
