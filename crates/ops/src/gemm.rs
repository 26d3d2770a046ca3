//! `gemm`: `C = alpha * op(A) * op(B) + beta * C`.

use kernelproof_numerics::{Arithmetic, DType, Stream};

use crate::buffer::Buffer;
use crate::case::{Case, CaseError};
use crate::contract::Contract;
use crate::op::{Op, Tier};
use crate::operand::{Operand, Role};
use crate::param::{Kind, Param, Scalar, Value};
use crate::product::{self, Dimension, Product, Sizes, types};
use crate::recipe::Fills;

#[derive(Debug)]
pub struct Gemm;

const TRANSPOSES: Kind = Kind::Choice(&["n", "t", "c"]);
const LEADING_DIMENSIONS: [&str; 3] = ["lda", "ldb", "ldc"];
const MAX_THREADS: usize = 64;
const STRIDES: [&str; 3] = ["stride_a", "stride_b", "stride_c"];

pub(crate) const BATCH: [Param; 2] = [
    Param::new("batch", Kind::Integer, "number of problems; 1", |_| 1.into()),
    Param::new(
        "batching",
        Kind::Choice(&["none", "strided", "pointers", "threads"]),
        "how a batch is passed; none for one problem, else strided",
        |case| if case.integer("batch") == 1 { "none" } else { "strided" }.into(),
    ),
];

const PARAMS: &[Param] = &[
    Param::of_operands("m", Kind::Size, "rows of op(A) and C; 128", |_| 128.into()),
    Param::of_operands("n", Kind::Size, "columns of op(B) and C; 128", |_| 128.into()),
    Param::of_operands("k", Kind::Size, "columns of op(A) and rows of op(B); 128", |_| 128.into()),
    Param::new("transa", TRANSPOSES, "op(A): as it is, transposed, or conjugate-transposed; n", |_| "n".into()),
    Param::new("transb", TRANSPOSES, "op(B), likewise; n", |_| "n".into()),
    Param::new("alpha", Kind::Scalar, "scales the product; 1", |_| 1.0.into()),
    Param::new("beta", Kind::Scalar, "scales C; 0", |_| 0.0.into()),
    Param::of_operands("layout", Kind::Choice(&["col", "row"]), "column- or row-major; col", |_| "col".into()),
    Param::of_operands("lda", Kind::Integer, "leading dimension of A; the smallest", |case| tight_ld(case, 0).into()),
    Param::of_operands("ldb", Kind::Integer, "leading dimension of B; the smallest", |case| tight_ld(case, 1).into()),
    Param::of_operands("ldc", Kind::Integer, "leading dimension of C; the smallest", |case| tight_ld(case, 2).into()),
    BATCH[0],
    BATCH[1],
    Param::of_operands("stride_a", Kind::Integer, "from one A to the next, 0 to share it; packed", |case| {
        packed_stride(case, 0).into()
    }),
    Param::of_operands("stride_b", Kind::Integer, "from one B to the next, 0 to share it; packed", |case| {
        packed_stride(case, 1).into()
    }),
    Param::of_operands("stride_c", Kind::Integer, "from one C to the next; packed", |case| {
        packed_stride(case, 2).into()
    }),
    types::BTYPE,
    types::OUT,
    types::COMPUTE,
    types::SCALE_A,
    types::SCALE_B,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transpose {
    No,
    Yes,
    Conjugate,
}

impl Transpose {
    fn of(case: &Case, name: &str) -> Self {
        match case.choice(name) {
            "n" => Self::No,
            "t" => Self::Yes,
            _ => Self::Conjugate,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Batching {
    None,
    Strided,
    /// An array of pointers, one for each matrix.
    Pointers,
    /// One plain call for each matrix, all at once from threads of their own.
    Threads,
}

/// A gemm case's arguments, as libraries take them. Arrays are in the order A, B, C.
#[derive(Clone, Copy, Debug)]
pub struct GemmShape {
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub transposes: [Transpose; 2],
    /// Rounded to the compute type, like `beta`.
    pub alpha: Scalar,
    pub beta: Scalar,
    pub row_major: bool,
    pub leading: [usize; 3],
    pub batch: usize,
    pub batching: Batching,
    pub strides: [usize; 3],
    pub dtypes: [DType; 3],
    pub compute: DType,
    /// Factors on A and B, as 8-bit kernels take them.
    pub scales: [f64; 2],
}

impl GemmShape {
    /// The arguments of `case`, if it is a gemm.
    pub fn of(case: &Case) -> Option<Self> {
        (case.op().name() == Gemm.name()).then(|| Self::read(case))
    }

    fn read(case: &Case) -> Self {
        Self {
            m: case.integer("m"),
            n: case.integer("n"),
            k: case.integer("k"),
            transposes: ["transa", "transb"].map(|name| Transpose::of(case, name)),
            alpha: types::rounded_scalar(case, "alpha"),
            beta: types::rounded_scalar(case, "beta"),
            row_major: case.choice("layout") == "row",
            leading: LEADING_DIMENSIONS.map(|name| case.integer(name)),
            batch: case.integer("batch"),
            batching: match case.choice("batching") {
                "none" => Batching::None,
                "strided" => Batching::Strided,
                "pointers" => Batching::Pointers,
                _ => Batching::Threads,
            },
            strides: STRIDES.map(|name| case.integer(name)),
            dtypes: types::operand_types(case),
            compute: case.type_of("compute"),
            scales: types::scales(case),
        }
    }

    /// The same product in column-major form, and whether A and B changed places for it.
    ///
    /// A row-major C is the column-major `Cᵀ = op(B)ᵀ * op(A)ᵀ`.
    pub fn column_major(mut self) -> (Self, bool) {
        let swapped = std::mem::take(&mut self.row_major);
        if swapped {
            (self.m, self.n) = (self.n, self.m);
            self.transposes.swap(0, 1);
            self.leading.swap(0, 1);
            self.strides.swap(0, 1);
            self.dtypes.swap(0, 1);
            self.scales.swap(0, 1);
        }
        (self, swapped)
    }
}

/// What the rows and the columns of operand `which` stand for, as it is stored.
fn stored_dimensions(case: &Case, which: usize) -> [Dimension; 2] {
    let flipped = |name| case.choice(name) != "n";
    match which {
        0 if flipped("transa") => [Dimension::Depth, Dimension::Row],
        0 => [Dimension::Row, Dimension::Depth],
        1 if flipped("transb") => [Dimension::Col, Dimension::Depth],
        1 => [Dimension::Depth, Dimension::Col],
        _ => [Dimension::Row, Dimension::Col],
    }
}

fn stored_shape(case: &Case, which: usize) -> [usize; 2] {
    stored_dimensions(case, which).map(|dimension| match dimension {
        Dimension::Row => case.integer("m"),
        Dimension::Col => case.integer("n"),
        _ => case.integer("k"),
    })
}

/// The length of an operand's contiguous lines, and their number.
fn lines(case: &Case, which: usize) -> (usize, usize) {
    let [rows, cols] = stored_shape(case, which);
    if case.choice("layout") == "row" { (cols, rows) } else { (rows, cols) }
}

fn tight_ld(case: &Case, which: usize) -> usize {
    lines(case, which).0.max(1)
}

fn packed_stride(case: &Case, which: usize) -> usize {
    case.integer(LEADING_DIMENSIONS[which]).saturating_mul(lines(case, which).1.max(1))
}

pub(crate) fn validate_batch(case: &Case) -> Result<(), CaseError> {
    let batching = case.choice("batching");
    if batching == "none" && case.integer("batch") != 1 {
        return Err(CaseError::in_param("batching", "`batching=none` needs `batch=1`"));
    }
    if batching == "threads" && case.integer("batch") > MAX_THREADS {
        return Err(CaseError::in_param("batch", format!("`batching=threads` takes a batch of at most {MAX_THREADS}")));
    }
    Ok(())
}

/// `packed` is the parameter's default.
pub(crate) fn validate_stride(
    case: &Case,
    stride: &str,
    packed: usize,
    operand: impl FnOnce() -> Operand,
) -> Result<(), CaseError> {
    let given = case.integer(stride);
    if given == packed {
        return Ok(());
    } else if case.choice("batching") == "none" {
        return Err(CaseError::in_param(stride, format!("`{stride}` needs a batch; add `batch=N`")));
    }
    let operand = operand();
    if !operand.is_nested() || (operand.is_output() && given == 0 && case.integer("batch") > 1) {
        let message = format!("`{stride}={given}` makes matrices overlap; {packed} keeps them apart");
        return Err(CaseError::in_param(stride, message));
    }
    Ok(())
}

fn as_product(case: &Case, operands: &[Operand]) -> Product {
    let batch_axis = (operands[0].shape.len() == 3).then_some(Dimension::Batch(0));
    let dimensions = [0, 1, 2].map(|which| batch_axis.into_iter().chain(stored_dimensions(case, which)).collect());
    let [scale_a, scale_b] = types::scales(case);
    let alpha = types::rounded_scalar(case, "alpha") * scale_a * scale_b;
    let conjugates = ["transa", "transb"].map(|name| case.choice(name) == "c");
    Product::new(operands, dimensions, conjugates, alpha, types::rounded_scalar(case, "beta"))
}

impl Op for Gemm {
    fn name(&self) -> &str {
        "gemm"
    }

    fn summary(&self) -> &str {
        "C = alpha * op(A) * op(B) + beta * C"
    }

    fn params(&self) -> &[Param] {
        PARAMS
    }

    fn dtypes(&self) -> &[DType] {
        types::DTYPES
    }

    fn validate(&self, case: &Case) -> Result<(), CaseError> {
        types::validate(case, &["alpha", "beta"])?;
        validate_batch(case)?;
        for (which, (ld, stride)) in LEADING_DIMENSIONS.into_iter().zip(STRIDES).enumerate() {
            let (given, least) = (case.integer(ld), tight_ld(case, which));
            if given < least {
                return Err(CaseError::in_param(ld, format!("`{ld}` must be at least {least}, not {given}")));
            }
            validate_stride(case, stride, packed_stride(case, which), || self.operands(case).swap_remove(which))?;
        }
        Ok(())
    }

    fn operands(&self, case: &Case) -> Vec<Operand> {
        let batch = (case.choice("batching") != "none").then(|| case.integer("batch"));
        let dtypes = types::operand_types(case);
        let operand = |(which, (name, role)): (usize, _)| {
            let ld = case.integer(LEADING_DIMENSIONS[which]);
            let strides = if case.choice("layout") == "row" { [ld, 1] } else { [1, ld] };
            Operand {
                name,
                role,
                dtype: dtypes[which],
                shape: batch.into_iter().chain(stored_shape(case, which)).collect(),
                strides: batch.map(|_| case.integer(STRIDES[which])).into_iter().chain(strides).collect(),
            }
        };
        [("A", Role::Input), ("B", Role::Input), ("C", Role::InOut)].into_iter().enumerate().map(operand).collect()
    }

    fn contract(&self, case: &Case) -> Contract {
        types::contract(case)
    }

    fn work(&self, case: &Case) -> f64 {
        product::work(case, &[case.integer("batch")])
    }

    fn recipe_bytes(&self, case: &Case) -> f64 {
        as_product(case, &case.operands()).recipe_bytes()
    }

    fn evaluate(&self, case: &Case, arithmetic: &dyn Arithmetic, buffers: &mut [Buffer]) {
        as_product(case, &case.operands()).evaluate(arithmetic, buffers);
    }

    fn fills(&self, case: &Case, operands: &[Operand], contract: &Contract) -> Box<dyn Fills> {
        as_product(case, operands).fills(contract)
    }

    fn sweep(&self, tier: Tier, dtype: DType) -> Vec<Case> {
        let mut sweep =
            Sweep { dtype, random: Stream::new(&format!("gemm {} {dtype}", tier.name()), 0), cases: Vec::new() };
        for sizes in product::sizes(tier, dtype, &mut sweep.random) {
            sweep.add(sizes, &[]);
        }
        sweep.matrix_units(tier);
        sweep.scalars(tier);
        sweep.batches(tier);
        sweep.concurrent_callers(tier);
        if tier == if product::thinning(Tier::Quick, dtype) <= 3 { Tier::Quick } else { Tier::Standard } {
            sweep.huge_strides();
        }
        sweep.cases
    }
}

type Named = (&'static str, Value);

/// Turns sizes into cases, drawing every other parameter.
struct Sweep {
    dtype: DType,
    random: Stream,
    cases: Vec<Case>,
}

impl Sweep {
    fn case(&self, named: &[Named]) -> Case {
        Case::of(&Gemm, self.dtype, named.iter().cloned()).expect("sweeps hold valid cases")
    }

    /// Adds a case of these sizes, in which `fixed` overrides what is drawn.
    fn add(&mut self, sizes: Sizes, fixed: &[Named]) {
        let random = &mut self.random;
        let mut named = vec![("m", sizes.m.into()), ("n", sizes.n.into()), ("k", sizes.k.into())];
        named.extend(types::draw(self.dtype, sizes.k, random));
        for (name, transposed) in ["transa", "transb"].into_iter().zip(sizes.transposed) {
            let conjugated = random.one_in(if self.dtype.is_complex() { 2 } else { 8 });
            named.push((name, ["n", "t", "n", "c"][usize::from(transposed) + 2 * usize::from(conjugated)].into()));
        }
        // Most cases keep exact scalars, since only those run every fill.
        let inexact = random.one_in(6) && sizes.k <= 64;
        let alpha = if random.coin() { 1.0.into() } else { types::draw_scalar(self.dtype, inexact, random) };
        let other = types::draw_scalar(self.dtype, inexact, random);
        named.extend([("alpha", alpha.into()), ("beta", random.pick(&[0.0.into(), 1.0.into(), other]).into())]);
        // Row-major turns into column-major with m and n exchanged. Exchanging them here too keeps
        // each size on the path through the kernel that it was chosen for.
        if random.one_in(3) && fixed.iter().all(|entry| entry.0 != "layout") {
            named.push(("layout", "row".into()));
            for (name, _) in &mut named {
                *name = match *name {
                    "m" => "n",
                    "n" => "m",
                    "transa" => "transb",
                    "transb" => "transa",
                    other => other,
                };
            }
        }
        named.extend_from_slice(fixed);
        if self.random.coin() {
            let tight = self.case(&named);
            for name in LEADING_DIMENSIONS {
                let least = tight.integer(name);
                let padded =
                    self.random.pick(&[least, least + 1, least + 3, least + 8, (least + 1).next_multiple_of(16)]);
                named.insert(0, (name, padded.into()));
            }
        }
        self.cases.push(self.case(&named));
    }

    fn sizes_up_to(&mut self, limit: usize) -> Sizes {
        Sizes::draw([0; 3].map(|_| self.random.between(1, limit)), &mut self.random)
    }

    /// Narrow types reach their fast paths, or run at all, only with k contiguous in both factors
    /// and lines that are multiples of 16 bytes.
    fn matrix_units(&mut self, tier: Tier) {
        let is_narrow = self.dtype.format().precision() <= 11;
        for _ in (0..[24, 300, 1000][tier as usize]).filter(|_| is_narrow) {
            let limit = self.random.pick(&[3, 3, 5, 9, 20]) * (1 + tier as usize);
            let [m, k] = [0; 2].map(|_| 16 * self.random.between(1, limit.min(9 + 40 * tier as usize)));
            let sizes = Sizes { m, n: self.random.between(1, 4 * limit), k, transposed: [true, false] };
            let tight = [("layout", "col".into()), ("lda", k.into()), ("ldb", k.into()), ("ldc", m.into())];
            self.add(sizes, &tight);
        }
    }

    /// Every special alpha with every special beta, and with every kind of empty problem.
    fn scalars(&mut self, tier: Tier) {
        let scalars = types::special_scalars(self.dtype);
        let stride = product::thinning(tier, self.dtype).div_ceil(4);
        for (alpha, beta) in
            scalars.iter().flat_map(|&alpha| scalars.iter().map(move |&beta| (alpha, beta))).step_by(stride)
        {
            let is_shortcut = |scalar: Scalar| scalar == 0.0.into() || scalar == 1.0.into();
            let limits: &[usize] =
                if is_shortcut(alpha) && is_shortcut(beta) { &[4, 12, 40, 100, 100, 160] } else { &[24] };
            for &limit in limits {
                let sizes = self.sizes_up_to(limit);
                self.add(sizes, &[("alpha", alpha.into()), ("beta", beta.into())]);
            }
        }
        // Bits 0 to 2 empty m, n and k. With k alone, C must still be scaled.
        for (empty, limit) in (1..8).map(|empty| (empty, 20)).chain([4, 12, 40, 100].map(|limit| (4, limit))) {
            for beta in [0.0, 1.0, -2.0, 3.0] {
                let mut sizes = self.sizes_up_to(limit);
                for (bit, size) in [&mut sizes.m, &mut sizes.n, &mut sizes.k].into_iter().enumerate() {
                    *size *= !empty >> bit & 1;
                }
                self.add(sizes, &[("beta", beta.into())]);
            }
        }
    }

    fn batches(&mut self, tier: Tier) {
        let counts = [0, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 17, 33, 65, 257];
        let rounds = [8usize, 40, 200][tier as usize].div_ceil(product::thinning(tier, self.dtype));
        for round in 0..rounds {
            for (position, batch) in counts.into_iter().enumerate() {
                let limit = if batch < 5 && self.random.one_in(4) { 100 } else { 400 / (batch + 16) + 4 };
                let sizes = self.sizes_up_to(limit);
                let batching = ["strided", "pointers"][(round + position) % 2];
                self.add(sizes, &[("batch", batch.into()), ("batching", batching.into())]);
                let packed = self.cases.pop().expect("a case was just added");
                let mut given = packed.given();
                for name in STRIDES {
                    let least = packed.integer(name);
                    let shared = if name == "stride_c" { least } else { 0 };
                    let stride = self.random.pick(&[
                        least,
                        least,
                        least + 1,
                        least.next_multiple_of(16),
                        least.next_multiple_of(16),
                        shared,
                    ]);
                    given[Case::param_index(&Gemm, name).expect("gemm has strides")] = Some(stride.into());
                }
                self.cases.push(Case::new(&Gemm, self.dtype, given).expect("wider strides are valid"));
            }
        }
    }

    /// Calls long enough to overlap, which shows state that callers share.
    fn concurrent_callers(&mut self, tier: Tier) {
        for _ in 0..[4usize, 12, 60][tier as usize].div_ceil(product::thinning(tier, self.dtype)) {
            let sizes = Sizes::draw([0; 3].map(|_| self.random.between(48, 128)), &mut self.random);
            self.add(sizes, &[("batch", 4.into()), ("batching", "threads".into())]);
        }
    }

    /// Offsets past 2^31 and 2^32 elements. Each stride fits 32 bits, and few pages are touched.
    fn huge_strides(&mut self) {
        let huge = Value::from((1 << 30) + 16);
        for (which, name) in LEADING_DIMENSIONS.into_iter().enumerate() {
            for (round, size) in [3, 3, 3, 3, 9, 9, 9, 9, 5, 5].into_iter().enumerate() {
                let layout = ("layout", if round < 8 { "col" } else { "row" }.into());
                let sizes = Sizes::with_transposes([size; 3], round);
                self.add(sizes, &[layout, ("alpha", 1.0.into()), (name, huge.clone())]);
            }
            for layout in ["col", "row"] {
                let sizes = self.sizes_up_to(4);
                self.add(sizes, &[("layout", layout.into()), ("batch", 5.into()), (STRIDES[which], huge.clone())]);
            }
        }
    }
}
