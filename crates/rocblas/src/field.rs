//! The keys whose meaning is fixed. A suite's `Arguments` may lack some, and usually has more.

macro_rules! fields {
    ($($variant:ident $key:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Field {
            $($variant),*
        }

        impl Field {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),*];

            pub const fn key(self) -> &'static str {
                match self {
                    $(Self::$variant => $key),*
                }
            }

            pub fn with_key(key: &str) -> Option<Self> {
                match key {
                    $($key => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

fields! {
    Function "function" Name "name" Category "category" KnownBugPlatforms "known_bug_platforms"
    M "M" N "N" K "K" Kl "KL" Ku "KU" Incx "incx" Incy "incy" BatchCount "batch_count" Scan "scan"
    Lda "lda" Ldb "ldb" Ldc "ldc" Ldd "ldd"
    StrideA "stride_a" StrideB "stride_b" StrideC "stride_c" StrideD "stride_d" StrideX "stride_x" StrideY "stride_y"
    Alpha "alpha" Alphai "alphai" Beta "beta" Betai "betai"
    TransA "transA" TransB "transB" Side "side" Uplo "uplo" Diag "diag"
    AType "a_type" BType "b_type" CType "c_type" DType "d_type"
    ComputeType "compute_type" CompositeComputeType "composite_compute_type"
    Api "api" Algo "algo" Flags "flags" GeamOp "geam_op" MathMode "math_mode" OutOfPlace "outofplace"
    StrideScale "stride_scale" TypedName "rocblas_function" CallCount "call_count"
}

impl Field {
    pub(crate) const fn slot(self) -> usize {
        self as usize
    }

    pub(crate) const fn bit(self) -> u128 {
        1 << self as u32
    }
}
