//! From a routine's signature to its parameters, and to the arguments of a call.

use kernelproof_numerics::DType;

use super::storage::Storage;
use super::table::{Form, Row};
use crate::case::Case;
use crate::operand::Role;
use crate::param::{Kind, Param, Scalar, Value};

#[derive(Clone, Copy, Debug)]
pub enum Token {
    Param {
        param: Param,
        is_real: bool,
    },
    Operand {
        name: &'static str,
        role: Role,
        is_real: bool,
    },
    /// LAPACK's status, which a call needs room for.
    Info,
}

/// One argument of a call, in the order of the Fortran interface.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Argument {
    /// Its name, and its letter in lower case.
    Flag(&'static str, u8),
    Integer(i64),
    /// Rounded to its type.
    Scalar(Scalar, DType),
    Operand(usize),
    /// The operand that a function returns.
    Result(usize),
    Info,
}

macro_rules! leading {
    ($name:literal, $operand:literal) => {
        Param::of_operands($name, Kind::Integer, concat!("leading dimension of ", $operand, "; the smallest"), |case| {
            Storage::of(case, $operand).least_leading().into()
        })
    };
}

macro_rules! strides {
    ($($name:literal $operand:literal)*) => {
        /// For each operand that a batch may space out, the parameter that does so.
        pub const STRIDES: &[(&str, Param)] = &[$((
            $operand,
            Param::of_operands($name, Kind::Integer, concat!("from one ", $operand, " to the next; packed"), |case| {
                Storage::of(case, $operand).packed_stride(case, $operand).into()
            }),
        )),*];
    };
}
strides!("stride_a" "A" "stride_b" "B" "stride_c" "C" "stride_x" "x" "stride_y" "y");

const TRANSPOSES: Kind = Kind::Choice(&["n", "t", "c"]);

const PARAMS: &[Param] = &[
    Param::of_operands("m", Kind::Size, "rows; 128", |_| 128.into()),
    Param::of_operands("n", Kind::Size, "columns, or the order; 128", |_| 128.into()),
    Param::of_operands("k", Kind::Size, "terms of each sum, or diagonals beside the main one; 32", |_| 32.into()),
    Param::new("kl", Kind::Size, "diagonals below the main one; 32", |_| 32.into()),
    Param::new("ku", Kind::Size, "diagonals above it; 32", |_| 32.into()),
    Param::new("side", Kind::Choice(&["l", "r"]), "whether A, or diag(x), is on the left or the right; l", |_| {
        "l".into()
    }),
    Param::new("uplo", Kind::Choice(&["u", "l"]), "the triangle that is stored; u", |_| "u".into()),
    Param::new("trans", TRANSPOSES, "op: as it is, transposed, or conjugate-transposed; n", |_| "n".into()),
    Param::new("transa", TRANSPOSES, "op(A): as it is, transposed, or conjugate-transposed; n", |_| "n".into()),
    Param::new("transb", TRANSPOSES, "op(B), likewise; n", |_| "n".into()),
    Param::new("diag", Kind::Choice(&["n", "u"]), "whether the diagonal is stored, or is ones; n", |_| "n".into()),
    Param::new("alpha", Kind::Scalar, "1", |_| 1.0.into()),
    Param::new("beta", Kind::Scalar, "0", |_| 0.0.into()),
    Param::new("c", Kind::Scalar, "the cosine; 0.6", |_| 0.6.into()),
    Param::new("s", Kind::Scalar, "the sine; 0.8", |_| 0.8.into()),
    Param::of_operands("layout", Kind::Choice(&["col", "row"]), "column- or row-major; col", |_| "col".into()),
    leading!("lda", "A"),
    leading!("ldb", "B"),
    leading!("ldc", "C"),
    Param::new("incx", Kind::Signed, "from one element of x to the next; 1", |_| Value::signed(1)),
    Param::new("incy", Kind::Signed, "likewise for y; 1", |_| Value::signed(1)),
];

pub fn tokens(row: &Row) -> Vec<Token> {
    let token = |word: &'static str| {
        let role = match word.as_bytes()[word.len() - 1] {
            b'*' => Role::InOut,
            b'!' => Role::Output,
            _ => Role::Input,
        };
        let word = word.trim_end_matches(['*', '!']);
        let (name, is_real) = word.strip_suffix(":r").map_or((word, false), |name| (name, true));
        match PARAMS.iter().find(|param| param.name == name && role == Role::Input) {
            Some(&param) => Token::Param { param, is_real },
            None if name == "info" => Token::Info,
            None => Token::Operand { name, role, is_real },
        }
    };
    row.signature.split(' ').map(token).collect()
}

pub fn params(row: &Row, tokens: &[Token]) -> Vec<Param> {
    let is_named = |name| tokens.iter().any(|token| matches!(token, Token::Param { param, .. } if param.name == name));
    let has_operand =
        |wanted| tokens.iter().any(|token| matches!(token, Token::Operand { name, .. } if *name == wanted));
    let mut all = Vec::from_iter(
        PARAMS.iter().copied().filter(|param| is_named(param.name) || (param.name == "layout" && row.form.level() > 1)),
    );
    all.extend(crate::gemm::BATCH);
    all.extend(STRIDES.iter().filter(|stride| has_operand(stride.0)).map(|stride| stride.1));
    if row.dtypes.contains(&DType::F16) {
        all.push(Param::new("compute", Kind::Type, "type of sums and scalars; at least 32 bits wide", |case| {
            widened(case.dtype()).into()
        }));
    }
    if row.form == Form::RotateModified {
        all.push(Param::new("flag", Kind::Choice(&["-1", "0", "1", "-2"]), "the first element of `param`; -1", |_| {
            "-1".into()
        }));
    }
    all
}

fn widened(dtype: DType) -> DType {
    if dtype.bytes() == 2 { DType::F32 } else { dtype }
}

pub fn real_type(dtype: DType) -> DType {
    match dtype {
        DType::C64 => DType::F32,
        DType::C128 => DType::F64,
        real => real,
    }
}

pub fn scalar_type(case: &Case) -> DType {
    case.get("compute").map_or(case.dtype(), |_| case.type_of("compute"))
}

/// A scalar as the kernel receives it.
pub fn scalar(case: &Case, name: &str) -> Option<Scalar> {
    let (&Value::Scalar(value), format) = (case.get(name)?, scalar_type(case).format()) else { return None };
    Some(Scalar::new(format.round(value.re), format.round(value.im)))
}

/// The arguments of `case`, each with its name.
pub fn arguments(tokens: &[Token], case: &Case) -> Vec<(&'static str, Argument)> {
    let mut operands = 0..;
    let argument = |token: &Token| match *token {
        Token::Info => ("info", Argument::Info),
        Token::Operand { name: "result", .. } => ("result", Argument::Result(operands.next().unwrap_or_default())),
        Token::Operand { name, .. } => (name, Argument::Operand(operands.next().unwrap_or_default())),
        Token::Param { param: Param { name, kind, .. }, is_real } => (
            name,
            match kind {
                Kind::Choice(_) => Argument::Flag(name, case.choice(name).as_bytes()[0]),
                Kind::Signed => Argument::Integer(case.signed(name)[0]),
                Kind::Scalar => {
                    let dtype = if is_real { real_type(scalar_type(case)) } else { scalar_type(case) };
                    Argument::Scalar(scalar(case, name).unwrap_or_default(), dtype)
                }
                _ => Argument::Integer(case.integer(name) as i64),
            },
        ),
    };
    tokens.iter().map(argument).collect()
}
