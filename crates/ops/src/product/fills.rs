//! Which fills a product gets. `docs/method.md` says what each one finds.

use kernelproof_numerics::Stream;

use super::draft::Canvas;
use super::limits::Limits;
use super::{Product, dense, planted, selector};
use crate::recipe::{Aim, DotProduct, Fill, Fills, Recipe, WrongElement};

pub const SMALL: Fill = Fill::new("small", Aim::Structure);
pub const ZEROS: Fill = Fill::new("zeros", Aim::Structure);
pub const SPECIAL: Fill = Fill::new("special", Aim::Structure);
pub const WIDE: [Fill; 2] = [Fill::new("wide", Aim::Precision), Fill::new("wide-t", Aim::Precision)];
pub const SELECTOR: [Fill; 2] = [Fill::new("selector", Aim::Precision), Fill::new("selector-t", Aim::Precision)];
pub const SPIKE: Fill = Fill::new("spike", Aim::Precision);
pub const ROUND: Fill = Fill::new("round", Aim::Precision);
pub const TIE: Fill = Fill::new("tie", Aim::Precision);
pub const PROBE: Fill = Fill::new("probe", Aim::Precision);
pub const RANGE: Fill = Fill::new("range", Aim::Range);
pub const SUBNORMAL: Fill = Fill::new("subnormal", Aim::Precision);
pub const FULL_RANGE: Fill = Fill::new("full-range", Aim::Precision);
pub const SAME_SIGN: Fill = Fill::new("same-sign", Aim::Precision);
pub const INFINITY: Fill = Fill::new("infinity", Aim::Inconsistency { control: &INFINITY_CONTROL });
pub const INFINITY_CONTROL: Fill = Fill::new("infinity-control", Aim::Structure);
pub const ALL_NAN: Fill = Fill::new("all-nan", Aim::Soiling);

pub struct ProductFills {
    pub product: Product,
    pub limits: Limits,
}

impl ProductFills {
    fn applicable(&self) -> Vec<Fill> {
        let Self { product, limits } = self;
        if product.is_empty() {
            return vec![SMALL, SPECIAL];
        }
        if product.out.dtype.is_integer() {
            return vec![SMALL, FULL_RANGE, SAME_SIGN, ZEROS];
        }
        if !product.multiplies() {
            return vec![SMALL, PROBE, SPECIAL];
        }
        let exact = limits.is_exact(1.0, planted::SMALL_OLD);
        let direct = !limits.three_m;
        let narrows = limits.output.precision < limits.accumulator.bits;
        // The wide fill's results are too short to show the last bits of such an output.
        let widens = limits.input_bits.iter().sum::<u32>() < limits.output_bits;
        let offered = [
            (SMALL, true),
            (WIDE[0], exact),
            (PROBE, true),
            (SPECIAL, true),
            (SELECTOR[0], direct),
            (SELECTOR[1], direct),
            (WIDE[1], exact),
            (SPIKE, direct && product.depth >= 3 && planted::spike_unit(limits).is_some()),
            (ROUND, exact && (narrows || widens)),
            (TIE, exact && narrows),
            (ZEROS, true),
            (RANGE, exact),
            (SUBNORMAL, !limits.flushes && planted::subnormal_scales(limits, 0).is_some()),
            (INFINITY, exact && product.depth >= 3 && product.holds_infinity()),
            (ALL_NAN, true),
        ];
        offered.into_iter().filter_map(|(fill, applies)| applies.then_some(fill)).collect()
    }
}

impl Fills for ProductFills {
    fn list(&self) -> Vec<Fill> {
        let mut fills = self.applicable();
        fills.retain(|fill| !(self.limits.finite_only && [SPECIAL, INFINITY, ALL_NAN].contains(fill)));
        fills
    }

    fn recipe(&self, fill: Fill, random: Stream) -> Recipe {
        let Self { product, limits } = self;
        let canvas = Canvas::new(product, limits, fill, random);
        if product.is_empty() || fill == ALL_NAN {
            canvas.all_poison()
        } else if fill == Fill::RANDOM {
            dense::random(canvas)
        } else if product.out.dtype.is_integer() {
            dense::integers(canvas, fill)
        } else if fill == INFINITY || fill == INFINITY_CONTROL {
            dense::infinities(canvas, fill == INFINITY)
        } else if fill == PROBE {
            dense::probe(canvas)
        } else if let Some(side) = SELECTOR.iter().position(|&selector| selector == fill) {
            selector::select(canvas, side)
        } else {
            planted::plant(canvas, fill)
        }
    }

    fn dot_product(&self) -> Option<DotProduct> {
        let product = &self.product;
        let [left, right] = product.factors.each_ref().map(|part| part.dtype.format().float());
        let output = product.out.dtype.format().float()?;
        let dot = DotProduct { terms: product.depth, inputs: [left?, right?], output, scale: product.alpha.re };
        (product.multiplies() && !product.is_empty() && product.alpha.im == 0.0).then_some(dot)
    }

    fn sum_of(&self, terms: &[(usize, [f64; 2])]) -> Option<Recipe> {
        // Like the infinity fill, it has one distinct row and column, and draws nothing.
        Some(dense::sum_of(Canvas::new(&self.product, &self.limits, INFINITY, Stream::new("", 0)), terms))
    }

    fn explain(&self, evidence: &[WrongElement]) -> Option<String> {
        self.product.explain(evidence)
    }
}
