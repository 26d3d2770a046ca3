//! The device models against a capture from a card, and against the contracts that they claim.

use kernelproof_numerics::{
    Addend, Arithmetic, DEVICE_MODELS, DType, DeviceModel, Matrix, Oracle, ScaledProduct, Stream, Unit, pow2,
};

const EXCERPT: &str = include_str!("h100_capture.txt");

fn model(name: &str) -> &'static DeviceModel {
    DEVICE_MODELS.iter().find(|model| model.name == name).unwrap()
}

/// One product from the card. `a` and `b` have a row for each term.
#[derive(Clone)]
struct Capture {
    title: String,
    inputs: [DType; 2],
    compute: DType,
    fast: bool,
    alpha: f64,
    beta: f64,
    a: Matrix,
    b: Matrix,
    c: Matrix,
    d: Matrix,
}

fn parse_matrix(line: &str, dtype: DType) -> Matrix {
    let (rows, digits) = (line.split(' ').skip(1), 2 * dtype.bytes());
    let decode = |hex: &[u8]| dtype.format().decode(u64::from_str_radix(str::from_utf8(hex).unwrap(), 16).unwrap());
    let values: Vec<_> = rows.clone().flat_map(|row| row.as_bytes().chunks(digits).map(decode)).collect();
    let rows = rows.count();
    Matrix::new(rows, values.len() / rows.max(1), values)
}

fn parse(text: &str) -> Vec<Capture> {
    let lines: Vec<_> = text.lines().filter(|line| !line.starts_with('#')).collect();
    let capture = |lines: &[&str]| {
        let words: Vec<_> = lines[0].split(' ').collect();
        let [a, b, compute] = [1, 2, 3].map(|word| DType::from_name(words[word]).unwrap());
        Capture {
            title: lines[0].into(),
            inputs: [a, b],
            compute,
            fast: words[4] == "fast",
            alpha: words[6].parse().unwrap(),
            beta: words[7].parse().unwrap(),
            a: parse_matrix(lines[1], a).transposed(),
            b: parse_matrix(lines[2], b).transposed(),
            c: parse_matrix(lines[3], compute),
            d: parse_matrix(lines[4], compute),
        }
    };
    lines.chunks(5).map(capture).collect()
}

impl Capture {
    /// Outputs in which the H100 model and the card differ. All NaNs count as one value.
    fn differences(&self) -> usize {
        let unit = model("h100").unit(self.inputs, self.compute, self.fast).unwrap();
        let (old, card) = (self.c.row_major(), self.d.row_major());
        let addend = (self.beta != 0.0).then_some(Addend { scale: self.beta, values: &old });
        let product = ScaledProduct { scale: self.alpha, left: &self.a, right: &self.b };
        let values = unit.sum_of_products(card.len(), &[product], addend.as_slice()).value;
        let same = |x: f64, y: f64| x.to_bits() == y.to_bits() || (x.is_nan() && y.is_nan());
        values.iter().zip(&*card).filter(|&(&x, &y)| !same(x, y)).count()
    }

    /// The same product with `run` zero terms after every `run` terms, so that blocks hold half as many.
    fn spread(&self, run: usize) -> Self {
        let spread = |matrix: &Matrix| {
            let (cols, values) = (matrix.cols(), matrix.row_major());
            let padded: Vec<_> =
                values.chunks(run * cols).flat_map(|run| [run, &vec![0.0; run.len()]].concat()).collect();
            Matrix::new(2 * matrix.rows(), cols, padded)
        };
        Self { a: spread(&self.a), b: spread(&self.b), ..self.clone() }
    }
}

fn assert_equals_card(text: &str) {
    let captures = parse(text);
    assert!(!captures.is_empty());
    let mut failed = false;
    for capture in captures {
        let (differences, outputs) = (capture.differences(), capture.d.rows() * capture.d.cols());
        println!("{}, k={}: {differences} of {outputs} differ", capture.title, capture.a.rows());
        failed |= differences > 0;
    }
    assert!(!failed);
}

#[test]
fn h100_equals_the_card() {
    assert_equals_card(EXCERPT);
}

#[test]
#[ignore = "needs KERNELPROOF_CAPTURE, the path of a full capture"]
fn h100_equals_a_full_capture() {
    assert_equals_card(&std::fs::read_to_string(std::env::var("KERNELPROOF_CAPTURE").unwrap()).unwrap());
}

fn plain_captures() -> impl Iterator<Item = Capture> {
    parse(EXCERPT).into_iter().filter(|capture| capture.title.ends_with("normal 1.0 0.0"))
}

#[test]
fn the_capture_rules_out_other_block_sizes() {
    let mut checked = 0;
    for capture in plain_captures() {
        let size = match capture.inputs[0] {
            DType::F16 | DType::Bf16 => 16,
            DType::Tf32 => 8,
            DType::E4m3 | DType::E5m2 => 32,
            _ => continue,
        };
        assert!(capture.spread(size / 2).differences() > 0, "{}", capture.title);
        checked += 1;
    }
    assert_eq!(checked, 8);
}

#[test]
fn the_capture_tells_fast_accumulation_from_the_default() {
    for capture in plain_captures().filter(|capture| capture.inputs[0].is_fp8()) {
        assert!(Capture { fast: !capture.fast, ..capture }.differences() > 0);
    }
}

fn every_unit() -> Vec<(String, [DType; 2], DType, Unit)> {
    let mut units = Vec::new();
    for model in DEVICE_MODELS {
        for inputs in DType::ALL.into_iter().flat_map(|a| DType::ALL.map(|b| [a, b])) {
            for (compute, fast) in DType::ALL.into_iter().flat_map(|compute| [(compute, false), (compute, true)]) {
                if let Some(unit) = model.unit(inputs, compute, fast) {
                    units.push((format!("{} {inputs:?}: {}", model.name, unit.describe()), inputs, compute, unit));
                }
            }
        }
    }
    units
}

fn draw(stream: &mut Stream, dtype: DType, len: usize) -> Vec<f64> {
    let spread = if dtype.is_integer() { 40.0 } else { 1.0 };
    (0..len).map(|_| dtype.format().round(spread * stream.normal())).collect()
}

#[test]
fn every_unit_keeps_its_contract() {
    let mut stream = Stream::new("contract", 1);
    for (name, inputs, compute, unit) in every_unit() {
        for (rows, cols, depth) in [(3, 37, 1), (19, 2, 45), (5, 17, 300), (2, 2, 0), (0, 3, 4), (3, 0, 4)] {
            let left = Matrix::new(depth, rows, draw(&mut stream, inputs[0], depth * rows));
            let right = Matrix::new(cols, depth, draw(&mut stream, inputs[1], depth * cols)).transposed();
            let (len, old) = (rows * cols, draw(&mut stream, compute, rows * cols));
            let products = [ScaledProduct { scale: 3.0, left: &left, right: &right }];
            let addends = [Addend { scale: -5.0, values: &old }];
            let got = unit.sum_of_products(len, &products, &addends).value;
            let want = Oracle(unit.accumulator()).sum_of_products(len, &products, &addends);
            assert_eq!(got.len(), len);
            for (at, &got) in got.iter().enumerate() {
                let error = (got - want.value[at] - want.residual[at]).abs();
                let bound = if compute.is_integer() { 0.0 } else { want.bound[at] };
                assert!(error <= bound, "{name}, k={depth}: {error} > {bound}");
                assert_eq!(got, compute.format().round(got), "{name}");
            }
        }
    }
}

/// The dot product of `terms` with themselves in bf16, with the signs of `terms`.
fn signed_squares(device: &str, terms: &[f64]) -> f64 {
    let left = Matrix::new(terms.len(), 1, terms.to_vec());
    let unit = model(device).unit([DType::Bf16; 2], DType::F32, false).unwrap();
    unit.sum_of_products(1, &[ScaledProduct { scale: 1.0, left: &left, right: &left.map(f64::abs) }], &[]).value[0]
}

#[test]
fn generations_differ_in_how_they_align() {
    // Eight products of 2^-26 are each lost beside 1, unless they have a block to themselves.
    let terms = [&[pow2(-13); 8][..], &[1.0]].concat();
    assert_eq!(signed_squares("h100", &terms), 1.0);
    assert_eq!(signed_squares("a100", &terms), 1.0 + pow2(-23));
    // A tiny negative accumulator is truncated by NVIDIA, and rounded down by AMD.
    let terms = [&[-pow2(-20)][..], &[0.0; 15], &[1.0]].concat();
    assert_eq!(signed_squares("b200", &terms), 1.0);
    assert_eq!(signed_squares("mi300", &terms), 1.0 - pow2(-24));
}

#[test]
fn devices_lack_the_units_that_they_do_not_have() {
    assert!(model("v100").unit([DType::Bf16; 2], DType::F32, false).is_none());
    assert!(model("a100").unit([DType::E4m3; 2], DType::F32, false).is_none());
    assert!(model("mi300").unit([DType::E4m3; 2], DType::F32, false).is_none());
    assert!(model("h100").unit([DType::F16, DType::Bf16], DType::F32, false).is_none());
    assert!(model("h100").unit([DType::F32; 2], DType::F64, false).is_none());
}
