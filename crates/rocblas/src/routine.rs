//! What the name of a test function says.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Batching {
    None,
    Pointers,
    Strided,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    Plain,
    /// With a type for each operand.
    Ex,
    /// With 8-bit floats.
    Ex3,
}

/// `FAMILY[_batched|_strided_batched][_ex|_ex3][_bad_arg]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Routine<'a> {
    pub family: &'a str,
    pub batching: Batching,
    pub variant: Variant,
    pub is_bad_arg: bool,
}

/// Parts of the names of the functions that test rocBLAS's own machinery.
const INTERNALS: &[&str] = &[
    "atomics_mode",
    "check_numerics_",
    "_get_solutions",
    "helper_utilities",
    "_internal_interfaces",
    "logging",
    "multiheaded",
    "_operators",
    "ostream_threadsafety",
    "set_get_",
];

/// The letter of each precision in a typed name, with the type of its data and that of its real scalars.
const PRECISIONS: [(&str, &str, &str); 6] = [
    ("s", "f32_r", "f32_r"),
    ("d", "f64_r", "f64_r"),
    ("c", "f32_c", "f32_r"),
    ("z", "f64_c", "f64_r"),
    ("h", "f16_r", "f16_r"),
    ("bf", "bf16_r", "bf16_r"),
];

fn without<'a, T: Copy>(name: &'a str, suffixes: &[(&str, T)], otherwise: T) -> (&'a str, T) {
    suffixes
        .iter()
        .find_map(|&(suffix, meaning)| Some((name.strip_suffix(suffix)?, meaning)))
        .unwrap_or((name, otherwise))
}

impl<'a> Routine<'a> {
    pub fn of(function: &'a str) -> Self {
        let (name, is_bad_arg) = without(function, &[("_bad_arg", true)], false);
        let (name, variant) = without(name, &[("_ex", Variant::Ex), ("_ex3", Variant::Ex3)], Variant::Plain);
        let batchings = [("_strided_batched", Batching::Strided), ("_batched", Batching::Pointers)];
        let (family, batching) = without(name, &batchings, Batching::None);
        Self { family, batching, variant, is_bad_arg }
    }

    pub fn is_internal(&self) -> bool {
        INTERNALS.iter().any(|part| self.family.contains(part))
    }

    /// Whether older releases called its order `m`, as their logs still do.
    pub fn had_order_m(&self) -> bool {
        matches!(self.family, "trmv" | "tbmv" | "tpmv" | "trsv")
    }

    /// Whether rocBLAS's client has such a function. It drops a case of any other without a word.
    pub fn exists(&self) -> bool {
        crate::names::families().any(|family| family == self.family) || self.is_internal()
    }
}

/// The type that `-r` of `rocblas-bench` means by a letter.
pub fn precision(letter: &str) -> Option<&'static str> {
    PRECISIONS.iter().find(|precision| precision.0 == letter).map(|precision| precision.1)
}

/// The function in a typed name such as `rocblas_sgemm_64`, and its `a_type` and `b_type` if the name has them.
pub fn split_typed(name: &str) -> (String, Option<[&'static str; 2]>) {
    let name = name.rsplit("rocblas_").next().unwrap_or(name);
    let name = name.strip_suffix("_64").unwrap_or(name).replacen("dotu", "dot", 1);
    if Routine::of(&name).variant != Variant::Plain {
        return (name, None);
    }
    let (index, typed) = name.strip_prefix('i').map_or(("", &*name), |rest| ("i", rest));
    for (letter, data, real) in PRECISIONS {
        let real_letter = PRECISIONS.iter().find(|other| other.1 == real).map_or("", |other| other.0);
        // As in `sgemm`, `csscal` and `scnrm2`.
        let prefixes = [([letter, ""], data), ([letter, real_letter], real), ([real_letter, letter], data)];
        for (prefix, b_type) in prefixes {
            let function = typed.strip_prefix(&prefix.concat()).map(|rest| format!("{index}{rest}"));
            if let Some(function) = function.filter(|function| Routine::of(function).exists()) {
                return (function, Some([data, b_type]));
            }
        }
    }
    (name, None)
}
