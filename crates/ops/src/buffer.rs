//! An operand together with its memory on the host, as a formula sees it.

use kernelproof_numerics::Matrix;

use crate::operand::Operand;

/// `bytes` runs from the operand's first element to the end of its last.
#[derive(Debug)]
pub struct Buffer<'a> {
    pub operand: &'a Operand,
    pub bytes: &'a mut [u8],
}

/// The size and the stride of a matrix's rows, then of its columns.
pub type MatrixAxes = [(usize, usize); 2];

/// Each method takes the matrix's offset in elements, and a lane: 1 is the imaginary part.
impl Buffer<'_> {
    /// The matrix as lines of evenly spaced lanes: their length, their starts in bytes, and the spacing.
    fn lines(
        &self,
        offset: usize,
        [(rows, row_stride), (cols, col_stride)]: MatrixAxes,
        lane: usize,
    ) -> (usize, impl Iterator<Item = usize> + use<>, usize) {
        let (len, step) = match (cols, row_stride == cols * col_stride) {
            (1, _) => (rows, row_stride),
            (_, true) => (rows * cols, col_stride),
            (_, false) => (cols, col_stride),
        };
        let dtype = self.operand.dtype;
        let starts = (0..).map(move |row| (offset + row * row_stride) * dtype.bytes() + lane * dtype.format().bytes());
        (len.max(1), starts, step.max(1) * dtype.lanes())
    }

    /// Reads one row after another.
    pub fn read_rows(&self, offset: usize, axes: MatrixAxes, lane: usize) -> Vec<f64> {
        let (len, starts, step) = self.lines(offset, axes, lane);
        let mut values = vec![0.0; axes[0].0 * axes[1].0];
        for (line, start) in values.chunks_mut(len).zip(starts) {
            self.operand.dtype.format().decode_into(&self.bytes[start..], step, line);
        }
        values
    }

    /// Reads in the order of memory, which is quicker.
    pub fn read_matrix(&self, offset: usize, [rows, cols]: MatrixAxes, lane: usize) -> Matrix {
        let read = |axes: MatrixAxes| Matrix::new(axes[0].0, axes[1].0, self.read_rows(offset, axes, lane));
        if rows.1 < cols.1 { read([cols, rows]).transposed() } else { read([rows, cols]) }
    }

    /// Rounds `values`, which hold one row after another, into the matrix.
    pub fn write_rows(&mut self, offset: usize, axes: MatrixAxes, lane: usize, values: &[f64]) {
        let (len, starts, step) = self.lines(offset, axes, lane);
        for (line, start) in values.chunks(len).zip(starts) {
            self.operand.dtype.format().encode_into(line, &mut self.bytes[start..], step);
        }
    }
}

/// Rows that repeat. These methods treat elements as bytes, and so take no lane.
impl Buffer<'_> {
    /// The matrix as runs of adjacent bytes: their length, and their starts.
    fn runs(&self, offset: usize, mut axes: MatrixAxes) -> (usize, impl Iterator<Item = usize> + use<>) {
        if axes[1].1 != 1 || axes[1].0 == 1 {
            axes.swap(0, 1);
        }
        let ([(mut rows, row_stride), (mut cols, col_stride)], mut len) = (axes, 1);
        if col_stride == 1 || cols == 1 {
            (len, cols) = (cols, 1);
            if row_stride == len {
                (len, rows) = (len * rows, 1);
            }
        }
        let bytes = self.operand.dtype.bytes();
        let row = move |row| (0..cols).map(move |col| (offset + row * row_stride + col * col_stride) * bytes);
        (len * bytes, (0..rows).flat_map(row))
    }

    /// Whether each row has the bits of the row `period` before it. The matrix has more rows than that.
    pub(crate) fn repeats(&self, offset: usize, [(rows, stride), cols]: MatrixAxes, period: usize) -> bool {
        let (len, mut starts) = self.runs(offset, [(rows - period, stride), cols]);
        let shift = period * stride * self.operand.dtype.bytes();
        starts.all(|start| self.bytes[start..][..len] == self.bytes[start + shift..][..len])
    }

    /// Fills the matrix with copies of its first `period` rows.
    pub(crate) fn repeat(&mut self, offset: usize, [(rows, stride), cols]: MatrixAxes, period: usize) {
        let mut done = period;
        while done < rows {
            let (len, starts) = self.runs(offset, [(done.min(rows - done), stride), cols]);
            let shift = done * stride * self.operand.dtype.bytes();
            starts.for_each(|start| self.bytes.copy_within(start..start + len, start + shift));
            done *= 2;
        }
    }
}
