//! Naming the mistake behind wrong results, where one fits all the evidence.

use super::{Dimension, Part, Product};
use crate::param::Scalar;
use crate::recipe::WrongElement;

/// Small integers coincide often, so fewer wrong elements than this prove nothing.
const MIN_EVIDENCE: usize = 4;
const MAX_DEPTH: usize = 1 << 16;

#[derive(Clone, Copy, Debug)]
enum Mistake {
    Untouched,
    NoBeta,
    BetaIsOne,
    AlphaIsOne,
    Missing(usize),
    MissingFrom(usize),
    MissingBelow(usize),
    Doubled(usize),
}

/// The terms of one result.
struct Sum {
    /// `prefix[k]` adds the products below `k`.
    prefix: Vec<Scalar>,
    old: Scalar,
}

impl Product {
    fn sum_at(&self, wrong: &WrongElement) -> Sum {
        let entry = |part: &Part, term: usize| {
            let position = |&(dimension, stride): &(Dimension, usize)| match dimension {
                _ if stride == 0 => 0,
                Dimension::Depth => term,
                _ => self.out.axes.iter().position(|axis| axis.0 == dimension).map_or(0, |axis| wrong.index[axis]),
            };
            let value = wrong.recipe.before[part.operand].value(&part.axes.iter().map(position).collect::<Vec<_>>());
            if part.conjugate { value.conj() } else { value }
        };
        let mut prefix = vec![Scalar::ZERO];
        for term in (0..self.depth).filter(|_| self.multiplies()) {
            prefix.push(prefix[term] + entry(&self.factors[0], term) * entry(&self.factors[1], term));
        }
        Sum { prefix, old: entry(&self.out, 0) }
    }

    fn result_with(&self, mistake: Mistake, Sum { prefix, old }: &Sum) -> Scalar {
        let all = prefix[prefix.len() - 1];
        let scaled_old = if self.accumulates() { self.beta * old } else { Scalar::ZERO };
        let products = match mistake {
            Mistake::Untouched => return *old,
            Mistake::NoBeta => return self.alpha * all,
            Mistake::BetaIsOne => return self.alpha * all + old,
            Mistake::AlphaIsOne => return all + scaled_old,
            Mistake::Missing(term) => all - (prefix[term + 1] - prefix[term]),
            Mistake::Doubled(term) => all + (prefix[term + 1] - prefix[term]),
            Mistake::MissingFrom(term) => prefix[term],
            Mistake::MissingBelow(term) => all - prefix[term],
        };
        self.alpha * products + scaled_old
    }

    pub fn explain(&self, evidence: &[WrongElement]) -> Option<String> {
        if evidence.len() < MIN_EVIDENCE || self.depth > MAX_DEPTH {
            return None;
        }
        let depth = if self.multiplies() { self.depth } else { 0 };
        let mut mistakes = vec![Mistake::Untouched, Mistake::NoBeta, Mistake::BetaIsOne, Mistake::AlphaIsOne];
        mistakes.extend((0..depth).flat_map(|term| [Mistake::Missing(term), Mistake::Doubled(term)]));
        mistakes.extend(
            (0..depth.saturating_sub(1)).map(Mistake::MissingFrom).chain((2..depth).map(Mistake::MissingBelow)),
        );
        let format = self.out.dtype.format();
        for wrong in evidence {
            let sum = self.sum_at(wrong);
            mistakes.retain(|&mistake| {
                let result = self.result_with(mistake, &sum);
                Scalar::new(format.round(result.re), format.round(result.im)) == wrong.actual
            });
            if mistakes.is_empty() {
                return None;
            }
        }
        Some(match mistakes[..] {
            [Mistake::Untouched, ..] => "it was left as it was".into(),
            [Mistake::NoBeta] => "beta times the old value is missing".into(),
            [Mistake::BetaIsOne] => "the old value was added without beta".into(),
            [Mistake::AlphaIsOne] => "alpha was not applied".into(),
            [Mistake::Missing(term)] => format!("the product for k={term} is missing"),
            [Mistake::Doubled(term)] => format!("the product for k={term} is counted twice"),
            [Mistake::MissingFrom(term)] => format!("the products from k={term} on are missing"),
            [Mistake::MissingBelow(term)] => format!("the products below k={term} are missing"),
            _ => return None,
        })
    }
}
