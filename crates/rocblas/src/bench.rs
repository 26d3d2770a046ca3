//! The options of `rocblas-bench`, read into the fields of a test.

use std::collections::BTreeMap;

use crate::routine::{Batching, Routine, precision};

#[derive(Clone, Copy)]
enum Takes {
    Integer(i64),
    Size(i64),
    Real(f64),
    /// With no default if it is empty.
    Word(&'static str),
}

use Takes::{Integer, Real, Size, Word};

const TYPES: [&str; 5] = ["a_type", "b_type", "c_type", "d_type", "compute_type"];

/// Each field, its default, and its spellings besides `--FIELD`.
const OPTIONS: &[(&str, Takes, &str)] = &[
    ("function", Word(""), "-f"),
    ("precision", Word("f32_r"), "-r"),
    ("a_type", Word(""), ""),
    ("b_type", Word(""), ""),
    ("c_type", Word(""), ""),
    ("d_type", Word(""), ""),
    ("compute_type", Word(""), ""),
    ("composite_compute_type", Word(""), ""),
    ("M", Size(128), "-m --sizem"),
    ("N", Size(128), "-n --sizen"),
    ("K", Size(128), "-k --sizek"),
    ("KL", Integer(32), "--kl"),
    ("KU", Integer(32), "--ku"),
    ("lda", Integer(128), ""),
    ("ldb", Integer(128), ""),
    ("ldc", Integer(128), ""),
    ("ldd", Integer(128), ""),
    ("stride_a", Integer(16384), ""),
    ("stride_b", Integer(16384), ""),
    ("stride_c", Integer(16384), ""),
    ("stride_d", Integer(16384), ""),
    ("stride_x", Integer(16384), ""),
    ("stride_y", Integer(16384), ""),
    ("incx", Integer(1), ""),
    ("incy", Integer(1), ""),
    ("alpha", Real(1.0), ""),
    ("alphai", Real(0.0), ""),
    ("beta", Real(0.0), ""),
    ("betai", Real(0.0), ""),
    ("transA", Word("N"), "--transposeA"),
    ("transB", Word("N"), "--transposeB"),
    ("side", Word("L"), ""),
    ("uplo", Word("U"), ""),
    ("diag", Word("N"), ""),
    ("batch_count", Integer(1), "--batch"),
    ("algo", Integer(0), ""),
    ("solution_index", Integer(0), ""),
    ("flags", Integer(0), ""),
    ("geam_op", Integer(0), "--geam_ex_op"),
    ("math_mode", Integer(0), ""),
    ("api", Integer(0), ""),
];

/// Options about timing, data, devices and printing, which are no part of a call. These take a value.
const IGNORED: &str = "--initialization --init -i --iters -j --cold_iters -v --verify -t --test --workspace \
    --workspace_size --device --parallel_devices --flush_batch_count --flush_memory_size --use_hipblaslt";
const IGNORED_SWITCHES: &str =
    "--any_stride --HMM --atomics_allowed --atomics_not_allowed --fortran --log_function_name --log_datatype -z";

fn is_among(word: &str, words: &str) -> bool {
    !word.is_empty() && words.split(' ').any(|other| other == word)
}

#[derive(Default)]
struct Call<'a> {
    integers: BTreeMap<&'static str, i64>,
    reals: BTreeMap<&'static str, f64>,
    words: BTreeMap<&'static str, &'a str>,
}

impl<'a> Call<'a> {
    /// `None` takes the default. The error says what the text should have been.
    fn set(&mut self, field: &'static str, takes: Takes, text: Option<&'a str>) -> Result<(), &'static str> {
        match takes {
            Integer(default) => {
                self.integers.insert(field, text.map_or(Ok(default), str::parse).map_err(|_| "an integer")?);
            }
            Size(default) => {
                let size = text.map_or(Some(default), |text| text.parse().ok()).filter(|&size| size >= 0);
                self.integers.insert(field, size.ok_or("a size of 0 or more")?);
            }
            Real(default) => {
                self.reals.insert(field, text.map_or(Ok(default), str::parse).map_err(|_| "a number")?);
            }
            Word(_) if text.is_some_and(|text| !text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')) => {
                return Err("a word");
            }
            Word(default) => {
                self.words.insert(field, text.unwrap_or(default));
            }
        }
        Ok(())
    }

    /// What `rocblas-bench` does to the arguments of the gemm family, and of no other.
    fn repair_gemm(&mut self, batching: Batching) {
        let [m, n, k] = ["M", "N", "K"].map(|size| self.integers[size]);
        let is_plain = |trans| self.words[trans].eq_ignore_ascii_case("N");
        let rows = [if is_plain("transA") { m } else { k }, if is_plain("transB") { k } else { n }, m, m];
        for (ld, rows) in ["lda", "ldb", "ldc", "ldd"].into_iter().zip(rows) {
            self.integers.insert(ld, self.integers[ld].max(rows));
        }
        for (stride, ld) in
            [("stride_c", "ldc"), ("stride_d", "ldd")].into_iter().filter(|_| batching == Batching::Strided)
        {
            self.integers.insert(stride, self.integers[stride].max(self.integers[ld].saturating_mul(n)));
        }
        if batching == Batching::None {
            self.integers.insert("batch_count", 1);
        }
    }
}

fn yaml_float(real: f64) -> String {
    match format!("{real:e}").split_once('e') {
        None => format!("{real}").to_lowercase().replace("inf", ".inf").replace("nan", ".nan"),
        Some((mantissa, exponent)) => {
            let (dot, sign) =
                (if mantissa.contains('.') { "" } else { ".0" }, if exponent.starts_with('-') { "" } else { "+" });
            format!("{mantissa}{dot}e{sign}{exponent}")
        }
    }
}

/// The fields of the call that `arguments` name, as the inside of a YAML mapping. With no `-f` they name none.
pub fn entry(arguments: &[&str]) -> Result<Option<String>, String> {
    let has_n = arguments.iter().any(|&word| matches!(word, "-n" | "--sizen"));
    let (mut call, mut fields, mut arguments) = (Call::default(), Vec::new(), arguments.iter().copied());
    OPTIONS.iter().try_for_each(|&(field, takes, _)| call.set(field, takes, None))?;
    while let Some(flag) = arguments.next() {
        let option =
            OPTIONS.iter().find(|option| flag.strip_prefix("--") == Some(option.0) || is_among(flag, option.2));
        if flag == "--outofplace" {
            fields.push("outofplace: true".into());
        } else if option.is_some() || is_among(flag, IGNORED) {
            let text = arguments.next().ok_or_else(|| format!("`{flag}` needs a value"))?;
            let set = option.map_or(Ok(()), |&(field, takes, _)| call.set(field, takes, Some(text)));
            set.map_err(|wanted| format!("`{flag}` takes {wanted}, not `{text}`"))?;
        } else if flag.contains("_filter") {
            return Err(format!("`{flag}` is not read here; select with `-k` or `--gtest_filter`, before any `--`"));
        } else if !is_among(flag, IGNORED_SWITCHES) {
            return Err(format!("`{flag}` is no option of rocblas-bench"));
        }
    }
    let function = call.words["function"].trim_start_matches("testing_");
    call.words.insert("function", function);
    match Routine::of(function) {
        Routine { family: "", .. } => return Ok(None),
        Routine { family: "gemm", batching, .. } => call.repair_gemm(batching),
        routine if routine.had_order_m() && !has_n => call.integers.extend([("N", call.integers["M"])]),
        _ => {}
    }
    let shared = call.words.remove("precision").unwrap_or_default();
    for field in TYPES {
        let given = Some(call.words[field]).filter(|given| !given.is_empty()).unwrap_or(shared);
        call.words.insert(field, precision(given).unwrap_or(given));
    }
    let words = call.words.iter().filter(|(_, word)| !word.is_empty());
    fields.extend(words.map(|(field, word)| format!("{field}: '{word}'")));
    fields.extend(call.integers.iter().map(|(field, integer)| format!("{field}: {integer}")));
    fields.extend(call.reals.iter().map(|(field, &real)| format!("{field}: {}", yaml_float(real))));
    Ok(Some(fields.join(", ")))
}
