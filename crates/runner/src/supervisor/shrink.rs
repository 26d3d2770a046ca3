//! Finding the simplest case that still fails: defaults before other values, and small before large.

use std::collections::HashSet;

use kernelproof_ops::{Case, Kind, Value};

/// `fails` says whether a case fails alike, or gives `None` to end the search.
pub fn shrink(case: &Case, fails: impl FnMut(&Case) -> Option<bool>) -> Case {
    let mut search = Search { best: case.clone(), tried: HashSet::from([case.to_string()]), fails, ended: false };
    loop {
        let before = search.best.clone();
        search.drop_parameters();
        search.cap_all_sizes();
        for slot in search.slots() {
            search.lower(slot);
        }
        if search.best == before || search.ended {
            return search.best;
        }
    }
}

/// A parameter, and a position in it if it is a shape.
type Slot = (usize, usize);

struct Search<F> {
    best: Case,
    tried: HashSet<String>,
    fails: F,
    ended: bool,
}

fn integers(value: &mut Value) -> &mut [usize] {
    match value {
        Value::Integer(integer) => std::slice::from_mut(integer),
        Value::Shape(sizes) => sizes,
        _ => &mut [],
    }
}

impl<F: FnMut(&Case) -> Option<bool>> Search<F> {
    fn is_size(&self, index: usize) -> bool {
        self.best.op().params()[index].always_shown
    }

    /// The best case's values, with sizes spelt out even where they equal their defaults.
    fn given(&self) -> Vec<Option<Value>> {
        let mut given = self.best.given();
        for (index, entry) in given.iter_mut().enumerate().filter(|(index, _)| self.is_size(*index)) {
            *entry = Some(self.best.values()[index].clone());
        }
        given
    }

    /// Tries the best case with `change` made, and keeps that if it is valid, new and failing.
    fn attempt(&mut self, change: impl FnOnce(&mut [Option<Value>])) -> bool {
        let mut given = self.given();
        change(&mut given);
        let Ok(case) = Case::new(self.best.op(), self.best.dtype(), given) else { return false };
        if self.ended || !self.tried.insert(case.to_string()) {
            return false;
        }
        let fails = (self.fails)(&case);
        self.ended = fails.is_none();
        if fails == Some(true) {
            self.best = case;
        }
        fails == Some(true)
    }

    fn drop_parameters(&mut self) {
        let count = self.best.values().len();
        let optional: Vec<usize> = (0..count).filter(|&index| !self.is_size(index)).collect();
        self.attempt(|given| optional.iter().for_each(|&index| given[index] = None));
        // Later parameters depend on earlier ones, so they go first.
        for &index in optional.iter().rev() {
            self.attempt(|given| given[index] = None);
            if let (Kind::Choice(choices), &Value::Choice(chosen)) =
                (self.best.op().params()[index].kind, &self.best.values()[index])
            {
                let is_default = self.best.is_default(index);
                let mut earlier = choices.iter().take_while(|&&choice| !is_default && choice != chosen);
                earlier.any(|&choice| self.attempt(|given| given[index] = Some(choice.into())));
            }
            if let (&Value::Scalar(scalar), false) = (&self.best.values()[index], self.best.is_default(index)) {
                let simpler = [1.0, 0.0, 2.0, -1.0].into_iter().take_while(|&simple| scalar != simple.into());
                simpler.into_iter().any(|simple| self.attempt(|given| given[index] = Some(simple.into())));
            }
        }
        for index in 0..count {
            if let Some(Value::Shape(sizes)) = self.given()[index].take() {
                let without = |axis: usize| Value::Shape([&sizes[..axis], &sizes[axis + 1..]].concat());
                (0..sizes.len()).any(|axis| self.attempt(|given| given[index] = Some(without(axis))));
            }
        }
    }

    fn slots(&self) -> Vec<Slot> {
        let positions = |(index, mut entry): (usize, Option<Value>)| {
            (0..entry.as_mut().map_or(0, |value| integers(value).len())).map(move |position| (index, position))
        };
        self.given().into_iter().enumerate().flat_map(positions).collect()
    }

    /// Sizes often matter only together, so they are first lowered together.
    fn cap_all_sizes(&mut self) {
        let sizes: Vec<usize> = (0..self.best.values().len()).filter(|&index| self.is_size(index)).collect();
        [1, 2, 3, 4, 8].into_iter().any(|cap| {
            self.attempt(|given| {
                for &index in &sizes {
                    given[index].iter_mut().flat_map(integers).for_each(|size| *size = cap.min(*size));
                }
            })
        });
    }

    fn set(&mut self, (index, position): Slot, to: usize) -> bool {
        self.attempt(|given| given[index].iter_mut().for_each(|value| integers(value)[position] = to))
    }

    /// Tries the small values, then those that keep the remainder by a likely tile, then bisects.
    fn lower(&mut self, slot: Slot) {
        let Some(mut value) = self.given()[slot.0].take() else { return };
        let current = integers(&mut value)[slot.1];
        let powers = (0..current.max(1).ilog2() + 1).map(|bits| 1usize << bits);
        let mut candidates: Vec<usize> = powers
            .flat_map(|power| [power, power + 1, current % power, power + current % power])
            .chain(1..=8)
            .collect();
        candidates.retain(|candidate| (1..current).contains(candidate));
        candidates.sort_unstable();
        candidates.dedup();
        let found = candidates.iter().position(|&candidate| self.set(slot, candidate));
        let mut failing = found.map_or(current, |position| candidates[position]);
        let mut passing = candidates[..found.unwrap_or(candidates.len())].last().copied().unwrap_or(0);
        while passing + 1 < failing {
            let middle = passing.midpoint(failing);
            *if self.set(slot, middle) { &mut failing } else { &mut passing } = middle;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shrunk(case: &str, fails: impl Fn(&Case) -> bool) -> String {
        shrink(&case.parse().unwrap(), |case| Some(fails(case))).to_string()
    }

    #[test]
    fn finds_the_first_size_past_a_tile() {
        let fails = |case: &Case| case.integer("k") > 32 && !case.integer("k").is_multiple_of(32);
        assert_eq!(shrunk("gemm:f32:m=128,n=77,k=1000,transa=t,beta=2,ldc=200", fails), "gemm:f32:m=1,n=1,k=33");
    }

    #[test]
    fn keeps_what_the_failure_needs() {
        let fails =
            |case: &Case| case.integer("m") > 192 && case.choice("transb") == "t" && case.scalar("beta").re != 0.0;
        let smallest = shrunk("gemm:f64:m=513,n=9,k=40,transa=t,transb=t,alpha=2,beta=0.7,batch=3", fails);
        assert_eq!(smallest, "gemm:f64:m=193,n=1,k=1,transb=t,beta=1");
    }

    #[test]
    fn lowers_a_leading_dimension_that_must_stay_padded() {
        let fails = |case: &Case| case.integer("ldc") > case.integer("m") && case.integer("n") > 1;
        assert_eq!(shrunk("gemm:f32:m=20,n=20,k=20,ldc=32", fails), "gemm:f32:m=1,n=2,k=1,ldc=2");
    }

    #[test]
    fn prefers_earlier_choices() {
        let fails = |case: &Case| case.choice("transa") != "n";
        assert_eq!(shrunk("gemm:f32:m=5,n=5,k=5,transa=c", fails), "gemm:f32:m=1,n=1,k=1,transa=t");
    }

    #[test]
    fn stops_when_told_to() {
        let case: Case = "gemm:f32:m=9,n=9,k=9".parse().unwrap();
        assert_eq!(shrink(&case, |_| None), case);
    }
}
