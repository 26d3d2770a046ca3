//! Plane rotations: applying them, and making them.

use super::dense::Dense;
use super::formulas::{Formula, Results};
use crate::param::Scalar;

/// Roundings behind each number that describes a rotation, with room for the scaling that guards its range.
const ROUNDINGS: f64 = 24.0;

pub fn rotate(formula: &Formula) -> Results {
    let matrix = if formula.case.get("c").is_some() {
        let (cosine, sine) = (formula.scalar("c"), formula.scalar("s"));
        [[cosine, sine], [-sine.conj(), cosine]]
    } else {
        let &[flag, h11, h21, h12, h22] = &formula.get("param").data[..] else {
            unreachable!("`param` has five elements")
        };
        match flag.re {
            -1.0 => [[h11, h12], [h21, h22]],
            0.0 => [[Scalar::ONE, h12], [h21, Scalar::ONE]],
            1.0 => [[h11, Scalar::ONE], [-Scalar::ONE, h22]],
            _ => return Vec::new(),
        }
    };
    let turned = matrix.map(|[of_x, of_y]| formula.combine(&[(of_x, formula.get("x")), (of_y, formula.get("y"))]));
    ["x", "y"].into_iter().zip(turned).collect()
}

pub fn givens(formula: &Formula) -> Results {
    let [a, b] = ["a", "b"].map(|name| formula.get(name).data[0]);
    let (length, near) = (a.norm().hypot(b.norm()), |value: Scalar| Dense::single(value, ROUNDINGS * formula.roundoff));
    if formula.adder.lanes == 2 {
        let phase = a / a.norm();
        return vec![
            ("a", near(phase * length)),
            ("c", near((a.norm() / length).into())),
            ("s", near(phase * b.conj() / length)),
        ];
    }
    let (a, b) = (a.re, b.re);
    let r = length.copysign(if a.abs() > b.abs() { a } else { b });
    let (c, s) = if r == 0.0 { (1.0, 0.0) } else { (a / r, b / r) };
    // One number from which both c and s can be had again.
    let z = if a.abs() > b.abs() || r == 0.0 {
        s
    } else if c == 0.0 {
        1.0
    } else {
        1.0 / c
    };
    ["a", "b", "c", "s"].into_iter().zip([r, z, c, s].map(|value| near(value.into()))).collect()
}

/// For positive scale factors that stay far from where the routine rescales them.
pub fn modified_givens(formula: &Formula) -> Results {
    let [d1, d2, x1, y1] = ["d1", "d2", "x1", "y1"].map(|name| formula.get(name).data[0].re);
    let (p1, p2, relative) = (d1 * x1, d2 * y1, ROUNDINGS * formula.roundoff);
    let (entries, scalars) = if p2 == 0.0 {
        ([Some(-2.0), None, None, None, None], [d1, d2, x1])
    } else if (p1 * x1).abs() > (p2 * y1).abs() {
        let (h21, h12) = (-y1 / x1, p2 / p1);
        let growth = 1.0 - h12 * h21;
        ([Some(0.0), None, Some(h21), Some(h12), None], [d1 / growth, d2 / growth, x1 * growth])
    } else {
        let (h11, h22) = (p1 / p2, x1 / y1);
        let growth = 1.0 + h11 * h22;
        ([Some(1.0), Some(h11), None, None, Some(h22)], [d2 / growth, d1 / growth, y1 * growth])
    };
    // What the flag implies need not be stored.
    let bound = entries.iter().map(|entry| [entry.map_or(f64::INFINITY, |value| relative * value.abs()); 2]).collect();
    let param =
        Dense { bound, ..Dense::column(entries.iter().map(|entry| entry.unwrap_or_default().into()).collect()) };
    ["d1", "d2", "x1"]
        .into_iter()
        .zip(scalars.map(|value| Dense::single(value, relative)))
        .chain([("param", param)])
        .collect()
}
