//! What a set of cases of one op has in common.

use kernelproof_ops::{Case, Kind, Param, Value};

/// Traits that held for every case added so far.
#[derive(Clone, Debug, Default)]
pub struct Likeness {
    count: u64,
    params: Vec<(&'static Param, Traits)>,
}

#[derive(Clone, Debug, PartialEq)]
struct Traits {
    /// The one value that all have.
    value: Option<Value>,
    always_default: bool,
    never_default: bool,
    /// The rest is for sizes alone.
    least: usize,
    /// The most trailing zero bits of any size.
    evenness: u32,
    /// The low bits that all sizes share with the first: those below the lowest bit set here.
    differing_bits: usize,
    first: usize,
}

impl Traits {
    fn of(param: &Param, value: &Value, is_default: bool) -> Self {
        let size = match (param.kind, value) {
            (Kind::Size, &Value::Integer(size)) => size,
            _ => 0,
        };
        // Other integers follow the sizes when left to their defaults, so their values say nothing.
        let value = (param.kind != Kind::Integer || !is_default).then(|| value.clone());
        let (always_default, never_default) =
            if param.kind == Kind::Size { (false, false) } else { (is_default, !is_default) };
        Self {
            value,
            always_default,
            never_default,
            least: size,
            evenness: size.trailing_zeros(),
            differing_bits: 0,
            first: size,
        }
    }

    fn merged(&self, other: &Self) -> Self {
        let differing = self.differing_bits | (self.first ^ other.first);
        Self {
            value: self.value.clone().filter(|_| self.value == other.value),
            always_default: self.always_default && other.always_default,
            never_default: self.never_default && other.never_default,
            least: self.least.min(other.least),
            evenness: self.evenness.max(other.evenness),
            differing_bits: differing & differing.wrapping_neg(),
            first: self.first,
        }
    }

    /// The traits in words, leaving out those that `all` shares and those that chance explains.
    fn words(&self, param: &Param, all: &Self, count: u64) -> Vec<String> {
        let name = param.name;
        match &self.value {
            Some(value) if all.value.is_none() => return vec![format!("{name}={value}")],
            Some(_) => return Vec::new(),
            None => {}
        }
        let mut words = Vec::new();
        if self.never_default && !all.never_default {
            words.push(format!("{name} not at its default"));
        }
        if self.least > 2 * all.least + 4 {
            words.push(format!("{name} at least {}", self.least));
        }
        let (modulus, step) = (self.differing_bits, 2u64 << self.evenness.min(32));
        if modulus > all.differing_bits.max(1) {
            let rest = self.first % modulus;
            words.push(if rest == 0 {
                format!("{name} a multiple of {modulus}")
            } else {
                format!("{name} mod {modulus} = {rest}")
            });
        } else if self.evenness < all.evenness && count >= 6 * step {
            words.push(format!("{name} not a multiple of {step}"));
        }
        words
    }
}

fn traits_of(case: &Case) -> impl Iterator<Item = (&'static Param, Traits)> {
    let params = case.op().params().iter().zip(case.values()).enumerate();
    params.map(|(index, (param, value))| (param, Traits::of(param, value, case.is_default(index))))
}

impl Likeness {
    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn add(&mut self, case: &Case) {
        if self.count == 0 {
            self.params = traits_of(case).collect();
        }
        for ((_, shared), (_, traits)) in self.params.iter_mut().zip(traits_of(case)) {
            *shared = shared.merged(&traits);
        }
        self.count += 1;
    }

    /// Whether `case` has every shared trait.
    pub fn covers(&self, case: &Case) -> bool {
        self.count > 0
            && self
                .params
                .iter()
                .zip(traits_of(case))
                .all(|((_, shared), (_, traits))| shared.merged(&traits) == *shared)
    }

    /// What sets these cases apart from `all`, which includes them: `beta=1, k at least 33`.
    pub fn contrast(&self, all: &Self) -> Option<String> {
        // Among fewer cases, traits are shared by chance.
        const MIN_CASES: u64 = 12;
        let words = self.params.iter().zip(&all.params).flat_map(|((param, own), (_, all))| {
            // Most cases leave most parameters at their defaults.
            if own.always_default && self.count < 8 * MIN_CASES {
                Vec::new()
            } else {
                own.words(param, all, self.count)
            }
        });
        Some(words.collect::<Vec<_>>().join(", ")).filter(|text| self.count >= MIN_CASES && !text.is_empty())
    }
}
