//! The leading dimensions and strides that a case leaves out.

use crate::field::Field::{self, *};
use crate::routine::{Batching, Routine, Variant};
use crate::tree::{Symbol, Symbols};

/// A flat case that is being completed.
pub struct Draft<'a> {
    pub cells: &'a mut [i64],
    pub present: u128,
    pub symbols: &'a Symbols,
}

impl<'a> Draft<'a> {
    fn get(&self, field: Field) -> Option<i64> {
        (self.present & field.bit() != 0).then(|| self.cells[field.slot()])
    }

    fn set(&mut self, field: Field, value: i64) {
        self.cells[field.slot()] = value;
        self.present |= field.bit();
    }

    /// Sets a field unless it has a value, and gives its value.
    fn fill(&mut self, field: Field, value: i64) -> i64 {
        let value = self.get(field).unwrap_or(value);
        self.set(field, value);
        value
    }

    fn text(&self, field: Field) -> &'a str {
        self.symbols.text(self.get(field).unwrap_or(0) as Symbol)
    }

    fn is(&self, field: Field, letter: &str) -> bool {
        self.text(field).eq_ignore_ascii_case(letter)
    }

    fn product(&self, factors: [Field; 2]) -> Option<i64> {
        Some(self.get(factors[0])?.wrapping_mul(self.get(factors[1])?))
    }

    /// Applies `stride_scale`.
    pub fn scale_strides(&mut self, scale: f64) {
        let Routine { family, batching: Batching::Strided, variant, is_bad_arg: false } =
            Routine::of(self.text(Function))
        else {
            return;
        };
        let has_ex_rule = matches!(family, "dot" | "dotc" | "rot" | "axpy" | "nrm2" | "scal" | "trsm");
        if variant == Variant::Ex3 || (variant == Variant::Ex && !has_ex_rule) {
            return;
        }
        let scaled = |product: i64| match scale.fract() {
            0.0 => product.wrapping_mul(scale as i64),
            _ => (product as f64 * scale) as i64,
        };
        for (stride, factors) in self.overwriting_rules(family) {
            if let Some(product) = self.product(factors) {
                self.set(stride, scaled(product).wrapping_abs());
            }
        }
        let (whole, n) = (Some(scale as i64), self.get(N));
        let defaults = match family {
            "hpmv" => vec![(StrideA, n.map(|n| scaled(n.wrapping_mul(n.wrapping_add(1)) / 2)))],
            "rotg" => [StrideA, StrideB, StrideC, StrideD].map(|stride| (stride, whole)).into(),
            "rotmg" => {
                let fivefold = (StrideC, whole.map(|whole| whole.wrapping_mul(5)));
                vec![(StrideA, whole), (StrideB, whole), fivefold, (StrideX, whole), (StrideY, whole)]
            }
            "tbmv" => {
                let length = n.zip(self.get(Incx)).map(|(n, incx)| n.wrapping_mul(incx.wrapping_abs()));
                vec![(StrideA, self.product([N, Lda]).map(scaled)), (StrideX, length.map(scaled))]
            }
            _ => Vec::new(),
        };
        for (stride, value) in defaults {
            if let Some(value) = value {
                self.fill(stride, value);
            }
        }
    }

    /// The strides that the scale overwrites, each with the fields that it is the product of.
    fn overwriting_rules(&self, family: &str) -> Vec<(Field, [Field; 2])> {
        let (x, y) = (|length| (StrideX, [length, Incx]), |length| (StrideY, [length, Incy]));
        let (a, b, c) = (|cols| (StrideA, [cols, Lda]), |cols| (StrideB, [cols, Ldb]), (StrideC, [N, Ldc]));
        let packed = (StrideA, [N, N]);
        let cols = |trans| if self.is(trans, "N") { N } else { M };
        let order = if self.is(Side, "L") { M } else { N };
        let [x_length, y_length] = if matches!(self.text(TransA), "T" | "C") { [M, N] } else { [N, M] };
        match family {
            "asum" | "nrm2" | "scal" | "swap" | "copy" | "dot" | "dotc" | "rot" | "rotm" | "iamax" | "iamin"
            | "axpy" | "hpmv" => vec![x(N), y(N)],
            "tpmv" => vec![x(N), packed],
            "trmv" | "trsv" | "tbsv" => vec![x(N), a(N)],
            "gemv" => vec![x(x_length), y(y_length)],
            "gbmv" => vec![x(x_length), y(y_length), a(N)],
            "ger" | "geru" | "gerc" => vec![x(M), y(N)],
            "hemv" | "hbmv" | "sbmv" | "her" | "her2" | "syr2" => vec![x(N), y(N), a(N)],
            "spr" | "spr2" | "hpr" | "hpr2" | "tpsv" => vec![x(N), y(N), packed],
            "dgmm" => vec![a(N), c, x(order)],
            "geam" => vec![a(cols(TransA)), b(cols(TransB)), c],
            "trmm" => vec![a(order), b(N), c],
            "trsm" => vec![a(order), b(N)],
            _ => Vec::new(),
        }
    }

    pub fn fill_absent(&mut self) {
        self.fill(StrideX, 0);
        self.fill(StrideY, 0);
        let has_transposes = self.text(TransA) != "*" && self.text(TransB) != "*";
        let [m, n, k, batch] = [M, N, K, BatchCount].map(|field| self.get(field).unwrap_or(0));
        let a = if self.is(TransA, "N") { [m, k] } else { [k, m] };
        let b = if self.is(TransB, "N") { [k, n] } else { [n, k] };
        for (ld, stride, [rows, cols]) in
            [(Lda, StrideA, a), (Ldb, StrideB, b), (Ldc, StrideC, [m, n]), (Ldd, StrideD, [m, n])]
        {
            let tight = if rows == 0 { 1 } else { rows };
            let ld = self.fill(ld, if has_transposes { tight } else { 0 });
            self.fill(stride, if has_transposes && batch > 0 { ld.wrapping_mul(cols) } else { 0 });
        }
    }
}
