//! Names for lists of types.

use std::collections::BTreeMap;

use kernelproof_input::Problem;
use kernelproof_numerics::DType::{self, Bf16, C64, C128, E4m3, E4m3Fnuz, E5m2, E5m2Fnuz, F16, F32, F64};
use kernelproof_ops::unknown;

use crate::yaml::Entry;

/// Stands for every type of the op at hand.
const ALL: &str = "all";

const BUILT_IN: &[(&str, &[DType])] = &[
    ("real", &[F32, F64]),
    ("complex", &[C64, C128]),
    ("blas", &[F32, F64, C64, C128]),
    ("halves", &[F16, Bf16]),
    ("fp8", &[E4m3, E5m2, E4m3Fnuz, E5m2Fnuz]),
];

#[derive(Clone)]
pub struct TypeSets(BTreeMap<String, Vec<DType>>);

impl Default for TypeSets {
    fn default() -> Self {
        Self(BUILT_IN.iter().map(|&(name, dtypes)| (name.to_owned(), dtypes.to_vec())).collect())
    }
}

impl TypeSets {
    /// Every name that [`TypeSets::resolve`] takes, without the types' other spellings.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        DType::ALL.into_iter().map(|dtype| dtype.name()).chain(self.0.keys().map(String::as_str)).chain([ALL])
    }

    /// The types that `name`, a type or a set, stands for.
    pub fn resolve(&self, name: &str, all: &[DType]) -> Result<Vec<DType>, String> {
        self.find(name, all).ok_or_else(|| unknown("type", name, self.names()))
    }

    fn find(&self, name: &str, all: &[DType]) -> Option<Vec<DType>> {
        match DType::from_name(name) {
            Some(dtype) => Some(vec![dtype]),
            None if name.eq_ignore_ascii_case(ALL) => Some(all.to_vec()),
            None => self.0.get(&name.to_lowercase()).cloned(),
        }
    }

    /// Defining a set again is allowed if nothing changes, since a file may be included twice.
    pub fn define(&mut self, entry: &Entry) -> Result<(), Problem> {
        let mut dtypes = Vec::new();
        for dtype in entry.parse_each(|name| self.resolve(name, &DType::ALL))?.concat() {
            if !dtypes.contains(&dtype) {
                dtypes.push(dtype);
            }
        }
        if let Some(existing) = self.find(&entry.key, &DType::ALL).filter(|existing| *existing != dtypes) {
            let meaning = existing.into_iter().map(DType::name).collect::<Vec<_>>().join(", ");
            return Err(entry.place.problem(format!("`{}` already means {meaning}; choose another name", entry.key)));
        }
        self.0.insert(entry.key.clone(), dtypes);
        Ok(())
    }
}
