//! Element types and their names.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::format::{Float, Format};

/// The type of an operand's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DType {
    F32,
    F64,
    C64,
    C128,
    F16,
    Bf16,
    /// Stored as f32, with the low 13 bits zero.
    Tf32,
    E4m3,
    E5m2,
    E4m3Fnuz,
    E5m2Fnuz,
    I8,
    U8,
    I32,
    I64,
    /// One byte, 0 or 1.
    Bool,
}

impl DType {
    pub const ALL: [Self; 16] = [
        Self::F32,
        Self::F64,
        Self::C64,
        Self::C128,
        Self::F16,
        Self::Bf16,
        Self::Tf32,
        Self::E4m3,
        Self::E5m2,
        Self::E4m3Fnuz,
        Self::E5m2Fnuz,
        Self::I8,
        Self::U8,
        Self::I32,
        Self::I64,
        Self::Bool,
    ];

    /// Our name, then those of BLAS, rocBLAS and the Python frameworks.
    fn spellings(self) -> &'static [&'static str] {
        match self {
            Self::F32 => &["f32", "s", "f32_r", "single", "float32", "fp32"],
            Self::F64 => &["f64", "d", "f64_r", "double", "float64", "fp64"],
            Self::C64 => &["c64", "c", "f32_c", "complex64"],
            Self::C128 => &["c128", "z", "f64_c", "complex128"],
            Self::F16 => &["f16", "h", "f16_r", "half", "float16", "fp16"],
            Self::Bf16 => &["bf16", "bf16_r", "bfloat16"],
            Self::Tf32 => &["tf32"],
            Self::E4m3 => &["e4m3", "e4m3fn", "float8_e4m3fn"],
            Self::E5m2 => &["e5m2", "float8_e5m2"],
            Self::E4m3Fnuz => &["e4m3fnuz", "f8_r", "float8_e4m3fnuz"],
            Self::E5m2Fnuz => &["e5m2fnuz", "bf8_r", "float8_e5m2fnuz"],
            Self::I8 => &["i8", "i8_r", "int8"],
            Self::U8 => &["u8", "u8_r", "uint8"],
            Self::I32 => &["i32", "i32_r", "int32"],
            Self::I64 => &["i64", "int64"],
            Self::Bool => &["bool"],
        }
    }

    pub fn name(self) -> &'static str {
        self.spellings()[0]
    }

    /// Looks a type up by any of its spellings, in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        let spelt = |dtype: &Self| dtype.spellings().iter().any(|s| s.eq_ignore_ascii_case(name));
        Self::ALL.into_iter().find(spelt)
    }

    /// The format of one lane: the element, or each part of a complex element.
    pub const fn format(self) -> Format {
        match self {
            Self::F32 | Self::C64 => Format::Float(Float::F32),
            Self::F64 | Self::C128 => Format::Float(Float::F64),
            Self::F16 => Format::Float(Float::F16),
            Self::Bf16 => Format::Float(Float::BF16),
            Self::Tf32 => Format::Float(Float::TF32),
            Self::E4m3 => Format::Float(Float::E4M3),
            Self::E5m2 => Format::Float(Float::E5M2),
            Self::E4m3Fnuz => Format::Float(Float::E4M3_FNUZ),
            Self::E5m2Fnuz => Format::Float(Float::E5M2_FNUZ),
            Self::I8 => Format::Int { bytes: 1, signed: true },
            Self::U8 | Self::Bool => Format::Int { bytes: 1, signed: false },
            Self::I32 => Format::Int { bytes: 4, signed: true },
            Self::I64 => Format::Int { bytes: 8, signed: true },
        }
    }

    pub const fn is_complex(self) -> bool {
        matches!(self, Self::C64 | Self::C128)
    }

    pub const fn is_integer(self) -> bool {
        matches!(self.format(), Format::Int { .. })
    }

    pub const fn is_fp8(self) -> bool {
        self.bytes() == 1 && !self.is_integer()
    }

    /// Lanes in an element: two for complex types, otherwise one.
    pub const fn lanes(self) -> usize {
        if self.is_complex() { 2 } else { 1 }
    }

    /// The size of an element.
    pub const fn bytes(self) -> usize {
        self.format().bytes() * self.lanes()
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
