//! How a vector or a matrix is stored: with an increment, in full, as a band, or packed; whole or by one triangle.

use std::ops::Range;

use super::dense::Dense;
use super::table::Form;
use crate::case::Case;
use crate::param::Scalar;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    Full,
    Band,
    Packed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mirror {
    Symmetric,
    Hermitian,
}

/// The entries that a matrix stores, and what stands for the rest.
#[derive(Clone, Copy, Debug)]
pub struct Matrix {
    rows: usize,
    cols: usize,
    /// How many diagonals are stored below the main one, and above it.
    diagonals: [usize; 2],
    packing: Packing,
    is_row_major: bool,
    /// The rest is zeros if there is none.
    pub mirror: Option<Mirror>,
    /// The diagonal is ones, and what is stored there goes unread.
    is_unit: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Storage {
    /// A negative increment walks it from its far end, and zero stays on one element.
    Vector {
        len: usize,
        increment: i64,
    },
    Matrix(Matrix),
    /// One number, with no axes.
    Single,
}

impl Storage {
    /// It reads only the parameters that come before the leading dimensions, and the increments for vectors.
    pub fn of(case: &Case, operand: &str) -> Self {
        let form = super::form_of(case);
        let size = |name| case.integer(name);
        let is = |name, letter: &'static str| case.get(name) == Some(&letter.into());
        let flipped = |name, [rows, cols]: [usize; 2]| if is(name, "n") { [rows, cols] } else { [cols, rows] };
        let general = |[rows, cols]: [usize; 2]| Matrix {
            rows,
            cols,
            diagonals: [rows, cols],
            packing: Packing::Full,
            is_row_major: is("layout", "row"),
            mirror: None,
            is_unit: false,
        };
        let half = |order: usize, packing, mirror| {
            let width = if packing == Packing::Band { size("k") } else { order };
            let diagonals = if is("uplo", "u") { [0, width] } else { [width, 0] };
            Matrix { diagonals, packing, mirror, is_unit: is("diag", "u"), ..general([order; 2]) }
        };
        let (sides, sided) = (|| [size("m"), size("n")], || size(if is("side", "l") { "m" } else { "n" }));
        Self::Matrix(match (operand, form) {
            ("x" | "y", _) => {
                let which = usize::from(operand == "y");
                let len = match form {
                    Form::General(_) => flipped("trans", sides())[1 - which],
                    Form::Outer { .. } => sides()[which],
                    Form::Diagonal => sided(),
                    _ => size("n"),
                };
                return Self::Vector { len, increment: case.signed(["incx", "incy"][which])[0] };
            }
            ("param", _) => return Self::Vector { len: 5, increment: 1 },
            (_, form) if form.level() == 1 => return Self::Single,
            (_, Form::General(Packing::Band)) => {
                Matrix { diagonals: [size("kl"), size("ku")], packing: Packing::Band, ..general(sides()) }
            }
            (_, Form::Mirrored(mirror, packing) | Form::Update { mirror, packing, .. }) => {
                half(size("n"), packing, Some(mirror))
            }
            (_, Form::Triangular(packing) | Form::Solve(packing)) => half(size("n"), packing, None),
            (_, Form::Inverse) | ("C", Form::Product) => half(size("n"), Packing::Full, None),
            ("A", Form::MirroredProduct(mirror)) => half(sided(), Packing::Full, Some(mirror)),
            ("A", Form::TriangularProduct | Form::TriangularSolve) => half(sided(), Packing::Full, None),
            ("C", Form::RankK { mirror, .. }) => half(size("n"), Packing::Full, Some(mirror)),
            (_, Form::RankK { .. }) => general(flipped("trans", [size("n"), size("k")])),
            ("A", Form::Product) => general(flipped("transa", [size("n"), size("k")])),
            (_, Form::Product) => general(flipped("transb", [size("k"), size("n")])),
            ("A", Form::Sum) => general(flipped("transa", sides())),
            ("B", Form::Sum) => general(flipped("transb", sides())),
            _ => general(sides()),
        })
    }

    /// The rows and the columns of the whole.
    pub fn sides(self) -> [usize; 2] {
        match self {
            Self::Vector { len, .. } => [len, 1],
            Self::Matrix(matrix) => [matrix.rows, matrix.cols],
            Self::Single => [1; 2],
        }
    }

    /// Of what is stored. A band has a row for each line, and a packed matrix is one line.
    pub fn shape(self) -> Vec<usize> {
        match self {
            Self::Vector { len, increment } => vec![if increment == 0 { len.min(1) } else { len }],
            Self::Matrix(Matrix { rows, cols, packing: Packing::Full, .. }) => vec![rows, cols],
            Self::Matrix(Matrix { rows, packing: Packing::Packed, .. }) => vec![rows * (rows + 1) / 2],
            Self::Matrix(matrix) => {
                vec![if matrix.is_row_major { matrix.rows } else { matrix.cols }, self.least_leading()]
            }
            Self::Single => Vec::new(),
        }
    }

    pub fn least_leading(self) -> usize {
        match self {
            Self::Matrix(Matrix { diagonals: [below, above], packing: Packing::Band, .. }) => below + above + 1,
            Self::Matrix(matrix) => if matrix.is_row_major { matrix.cols } else { matrix.rows }.max(1),
            _ => 1,
        }
    }

    pub fn strides(self, case: &Case, operand: &str) -> Vec<usize> {
        let leading = || case.integer(["lda", "ldb", "ldc"][usize::from(operand.as_bytes()[0] - b'A')]);
        match self {
            Self::Vector { increment, .. } => vec![increment.unsigned_abs().max(1) as usize],
            Self::Matrix(Matrix { packing: Packing::Packed, .. }) => vec![1],
            Self::Matrix(Matrix { packing: Packing::Full, is_row_major: false, .. }) => vec![1, leading()],
            Self::Matrix(_) => vec![leading(), 1],
            Self::Single => Vec::new(),
        }
    }

    pub fn packed_stride(self, case: &Case, operand: &str) -> usize {
        let reaches = self
            .shape()
            .into_iter()
            .zip(self.strides(case, operand))
            .map(|(size, stride)| size.max(1).saturating_mul(stride));
        reaches.max().unwrap_or(1)
    }

    /// Visits each entry that is stored and used: its row, its column, and its number in the order of the shape.
    pub fn for_each(self, mut visit: impl FnMut(usize, usize, usize)) {
        match self {
            Self::Vector { len, increment } => {
                (0..len).for_each(|row| {
                    visit(
                        row,
                        0,
                        if increment > 0 {
                            row
                        } else if increment < 0 {
                            len - 1 - row
                        } else {
                            0
                        },
                    )
                });
            }
            Self::Matrix(matrix) => {
                for row in 0..matrix.rows {
                    let cols = matrix.cols_of(row).filter(|&col| !(matrix.is_unit && col == row));
                    cols.for_each(|col| visit(row, col, matrix.place(row, col)));
                }
            }
            Self::Single => visit(0, 0, 0),
        }
    }

    pub fn is_hermitian(self) -> bool {
        matches!(self, Self::Matrix(Matrix { mirror: Some(Mirror::Hermitian), .. }))
    }

    /// The most entries in one row.
    pub fn width(self) -> usize {
        if let Self::Matrix(Matrix { diagonals: [below, above], cols, .. }) = self {
            cols.min(below + above + 1)
        } else {
            1
        }
    }

    pub fn unpack(self, stored: &[Scalar]) -> Dense {
        let [rows, cols] = self.sides();
        let (mirror, is_unit) =
            if let Self::Matrix(matrix) = self { (matrix.mirror, matrix.is_unit) } else { (None, false) };
        let mut dense = Dense::from_fn(rows, cols, |row, col| f64::from(is_unit && row == col).into());
        self.for_each(|row, col, place| {
            let entry = stored[place];
            dense.data[row * cols + col] = entry;
            match mirror {
                Some(Mirror::Hermitian) if row == col => dense.data[row * cols + col].im = 0.0,
                Some(Mirror::Hermitian) => dense.data[col * cols + row] = entry.conj(),
                Some(Mirror::Symmetric) => dense.data[col * cols + row] = entry,
                None => {}
            }
        });
        dense
    }

    /// Writes the used entries of `whole`, and their bounds if there is room for any.
    pub fn pack(self, whole: &Dense, stored: &mut [Scalar], bounds: &mut [[f64; 2]]) {
        self.for_each(|row, col, place| {
            let (at, is_real) = (row * whole.cols + col, row == col && self.is_hermitian());
            stored[place] = if is_real { whole.data[at].re.into() } else { whole.data[at] };
            if let (Some(room), Some(&[re, im])) = (bounds.get_mut(place), whole.bound.get(at)) {
                *room = [re, if is_real { 0.0 } else { im }];
            }
        });
    }
}

impl Matrix {
    fn cols_of(self, row: usize) -> Range<usize> {
        row.saturating_sub(self.diagonals[0])..self.cols.min(row + self.diagonals[1] + 1)
    }

    /// Row-major storage is the column-major storage of the transpose.
    fn place(self, row: usize, col: usize) -> usize {
        let [below, above] = self.diagonals;
        let (along, line, ahead) = if self.is_row_major { (col, row, below) } else { (row, col, above) };
        match self.packing {
            Packing::Full => row * self.cols + col,
            Packing::Band => line * (below + above + 1) + ahead + along - line,
            Packing::Packed if ahead > 0 => along + line * (line + 1) / 2,
            Packing::Packed => along + line * (2 * self.rows - line - 1) / 2,
        }
    }
}
