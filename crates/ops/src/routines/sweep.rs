//! The built-in sweeps of the BLAS routines. They assume no particular kernel.

use kernelproof_numerics::{DType, Stream};

use super::Routine;
use super::signature::{STRIDES, Token};
use super::table::Form;
use crate::case::Case;
use crate::op::{Op, Tier};
use crate::param::{Kind, Scalar, Value};
use crate::product::types::{draw_scalar, special_scalars};

type Named = (&'static str, Value);

const EDGES: &[usize] = &[72, 96, 128, 160, 192, 256, 320, 384, 512, 768, 1024, 2048, 4096, 8192, 10_240, 32_768];

struct Sweep {
    routine: &'static Routine,
    dtype: DType,
    tier: Tier,
    random: Stream,
    cases: Vec<Case>,
}

pub fn cases(routine: &'static Routine, tier: Tier, dtype: DType) -> Vec<Case> {
    let random = Stream::new(&format!("{} {} {dtype}", routine.name(), tier.name()), 0);
    let mut sweep = Sweep { routine, dtype, tier, random, cases: Vec::new() };
    let rounds = [1, 4, 24][tier as usize];
    for _ in 0..rounds {
        sweep.sizes();
        sweep.scalars();
        sweep.batches();
    }
    if tier < Tier::Nightly {
        sweep.huge_strides();
    }
    sweep.cases
}

impl Sweep {
    fn has(&self, name: &str) -> bool {
        self.routine.params().iter().any(|param| param.name == name)
    }

    fn size_names(&self) -> Vec<&'static str> {
        ["m", "n", "k"].into_iter().filter(|name| self.has(name)).collect()
    }

    fn is_real(&self, name: &str) -> bool {
        self.routine
            .tokens
            .iter()
            .any(|token| matches!(token, Token::Param { param, is_real: true } if param.name == name))
    }

    /// Adds a case in which `fixed` overrides what is drawn, and sizes are drawn up to `most`.
    fn add(&mut self, most: usize, fixed: &[Named]) {
        // Not every transpose suits every routine, nor every increment.
        let drawn = (0..12).find_map(|_| self.draw(most, fixed));
        self.cases.extend(drawn);
    }

    fn draw(&mut self, most: usize, fixed: &[Named]) -> Option<Case> {
        let (routine, dtype) = (self.routine, self.dtype);
        let (is_inexact, has_increments) = (self.random.one_in(6), self.random.one_in(3));
        let mut named = Vec::new();
        for param in routine.params() {
            let is_real = self.is_real(param.name);
            let random = &mut self.random;
            let value: Value = match (param.name, param.kind) {
                ("kl" | "ku", _) => random.pick(&[0, 1, 2, 3, 5, 9, most]).into(),
                (_, Kind::Size) => random.between(1, most).into(),
                ("layout", _) => random.pick(&["col", "col", "row"]).into(),
                ("batching", _) => continue,
                ("compute", _) if dtype == DType::F16 && random.one_in(3) => dtype.into(),
                (_, Kind::Choice(choices)) => random.pick(choices).into(),
                (_, Kind::Signed) if has_increments => Value::signed(random.pick(&[1, 2, 3, -1, -1, -2, 0, 17])),
                ("alpha" | "beta", _) if random.one_in(3) => {
                    random.pick(&[1.0, f64::from(param.name == "alpha")]).into()
                }
                (_, Kind::Scalar) => draw_scalar(if is_real { DType::F32 } else { dtype }, is_inexact, random).into(),
                _ => continue,
            };
            named.push((param.name, value));
        }
        named.extend_from_slice(fixed);
        let leading =
            Vec::from_iter(["lda", "ldb", "ldc"].into_iter().filter(|name| self.has(name) && self.random.one_in(3)));
        let tight = Case::of(routine, dtype, named.clone()).ok()?;
        for name in leading {
            let least = tight.integer(name);
            named.insert(0, (name, self.random.pick(&[least + 1, least + 3, (least + 1).next_multiple_of(16)]).into()));
        }
        Case::of(routine, dtype, named).ok()
    }

    /// Every small size, then each size alone near likely block edges, then all of them large together.
    fn sizes(&mut self) {
        let (names, level, tier) = (self.size_names(), self.routine.row.form.level(), self.tier as usize);
        if names.is_empty() {
            return self.add(1, &[]);
        }
        let is_square = |name| {
            (name != "k" && names.len() == 1 && level > 1) || (name == "n" && !names.contains(&"m") && level > 1)
        };
        for (turn, size) in (1..=70).enumerate() {
            let name = names[turn % names.len()];
            // Unit increments take a kernel's vector path, with its tails.
            let unit = ["incx", "incy"].into_iter().filter(|name| self.has(name)).map(|name| (name, Value::signed(1)));
            self.add(20, &Vec::from_iter(unit.chain([(name, size.into())])));
            self.add(if size % 2 == 0 { 4 } else { 9 }, &Vec::from_iter((level == 1).then(|| (name, size.into()))));
        }
        if let [first, second, ..] = names[..] {
            let side = if level == 2 { 9 } else { 6 };
            (0..side * side)
                .for_each(|pair| self.add(9, &[(first, (1 + pair / side).into()), (second, (1 + pair % side).into())]));
        }
        let may_be_square = self.has("side") && level == 3;
        for &name in &names {
            let longest = match level {
                3 if is_square(name) || may_be_square => [260, 520, 1030][tier],
                _ if is_square(name) => [260, 1030, 2050][tier],
                1 => 32_768,
                _ => 4096,
            };
            for &edge in EDGES.iter().filter(|&&edge| edge <= longest) {
                let size = edge + self.random.below(3) - 1;
                self.add(if edge > 512 { 5 } else { 12 }, &[(name, size.into())]);
            }
        }
        for least in [33, 33, 65, 65, 129, [129, 257, 513][tier]].into_iter().filter(|_| names.len() > 1) {
            let large = Vec::from_iter(names.iter().map(|&name| (name, self.random.between(least, least + 15).into())));
            self.add(least, &large);
        }
    }

    /// Every special alpha with every special beta, on plain problems and on each kind of empty one.
    fn scalars(&mut self) {
        let values = |name| {
            let all =
                special_scalars(if self.is_real(name) { super::signature::real_type(self.dtype) } else { self.dtype });
            Vec::from_iter(
                all.into_iter()
                    .filter(|_| self.has(name))
                    .map(|value| Some((name, value)))
                    .chain((!self.has(name)).then_some(None)),
            )
        };
        let (alphas, betas) = (values("alpha"), values("beta"));
        let is_shortcut =
            |scalar: Option<(_, Scalar)>| scalar.is_none_or(|(_, value)| value == Scalar::ZERO || value == Scalar::ONE);
        for (alpha, beta) in alphas.iter().flat_map(|&alpha| betas.iter().map(move |&beta| (alpha, beta))) {
            let fixed =
                Vec::from_iter([alpha, beta].into_iter().flatten().map(|(name, value)| (name, Value::from(value))));
            let repeats = if is_shortcut(alpha) && is_shortcut(beta) {
                6
            } else if alpha.is_none() || beta.is_none() {
                4
            } else {
                0
            };
            (0..repeats).for_each(|turn| self.add([3, 12, 40][turn % 3], &fixed));
            if repeats == 0 && (is_shortcut(alpha) || is_shortcut(beta) || self.random.one_in(8)) {
                self.add(12, &fixed);
            }
        }
        for name in self.size_names() {
            for turn in 0..if name == "k" { 16 } else { 4 } {
                let mut fixed = vec![(name, 0.into())];

                fixed.extend(self.has("uplo").then(|| ("uplo", ["u", "l"][turn % 2].into())));
                fixed.extend(self.has("beta").then(|| ("beta", [0.0, -2.0, 0.0, 1.0][turn / 2 % 4].into())));
                self.add([2, 9][turn / 8], &fixed);
            }
        }
    }

    fn batches(&mut self) {
        for (turn, batch) in [0usize, 1, 2, 3, 5, 9, 33, 4, 4].into_iter().enumerate() {
            let batching = if batch == 4 { "threads" } else { ["strided", "pointers"][turn % 2] };
            // Concurrent calls must be long enough to overlap.
            let most = if batch == 4 { [0, 4000, 150, 48][self.routine.row.form.level()] } else { 12 };
            let Some(packed) =
                (0..12).find_map(|_| self.draw(most, &[("batch", batch.into()), ("batching", batching.into())]))
            else {
                continue;
            };
            let mut given = packed.given();
            for (_, param) in STRIDES {
                if let Ok(index) = Case::param_index(self.routine, param.name) {
                    let least = packed.integer(param.name);
                    given[index] =
                        Some(self.random.pick(&[least, least, least + 1, least.next_multiple_of(16), 0]).into());
                }
            }
            self.cases.push(Case::new(self.routine, self.dtype, given).unwrap_or(packed));
        }
    }

    /// Offsets past 2^31 bytes and elements. Netlib counts a vector's elements in 32 bits, so those stay below.
    fn huge_strides(&mut self) {
        let sizes = Vec::from_iter(self.size_names().into_iter().map(|name| (name, Value::from(4))));
        let far = (1 << 29) + 16;
        let increments =
            ["incx", "incy"].into_iter().flat_map(|name| [far, -far].map(|increment| (name, Value::signed(increment))));
        for stride in increments.chain(["lda", "ldb", "ldc"].map(|name| (name, Value::from((1 << 30) + 16)))) {
            if self.has(stride.0) && self.routine.row.form != Form::Inverse {
                self.add(4, &Vec::from_iter(sizes.iter().cloned().chain([stride])));
            }
        }
    }
}
