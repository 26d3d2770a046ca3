//! A call's recipe as the device kernels read it, and their report. `kernels.cu` mirrors these structs.

use bytemuck::{Pod, Zeroable, bytes_of, cast_slice};
use kernelproof_numerics::{DType, Format};
use kernelproof_ops::{Axis, Operand, Outcome, Pattern, Pool};

use super::device::Site;
use super::layout::{MARGIN, MAX_WHOLE_GAP, SLACK};
use super::lines::Lines;
use super::order::Order;
use super::{Findings, Mismatch, Scene, Violation};
use crate::fault::Fault;

const MAX_RANK: usize = 8;
/// A warp takes this many elements of a line at a time.
const CHUNK: usize = 2048;
/// Keeps the byte offset of a violation positive.
const OFFSET_BIAS: i64 = MARGIN as i64;

/// Places within a program are in bytes from its start, and zero means none.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Walk {
    period: u64,
    step: u64,
    table: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Source {
    low: u64,
    high: u64,
    fixed: u64,
    inner: Walk,
    outer: [Walk; MAX_RANK],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct View {
    address: u64,
    lane_bytes: u64,
    lanes: u64,
    is_output: u64,
    digest: u64,
    poison: u64,
    sign: u64,
    max_ordered: u64,
    sign_is_nan: u64,
    /// From here on, in elements.
    margins: [u64; 2],
    whole_gap: u64,
    gap_end: u64,
    line_len: u64,
    lines: u64,
    chunk: u64,
    rank: u64,
    sizes: [u64; MAX_RANK],
    strides: [u64; MAX_RANK],
    before: Source,
    after: Source,
    samples: u64,
    sample_count: u64,
    first_sample: u64,
}

/// All zeros before a call, so each least value is kept as the greatest of its complement.
/// The bits of the samples follow it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Report {
    filled_at: u64,
    not_inspected_at: u64,
    not_violation: u64,
    wrong: u64,
    digest: u64,
    example_count: u64,
    /// Operand, offset, and the bits of two lanes.
    examples: [[u64; 4]; Findings::MAX_EXAMPLES],
    /// Of the first output, along its outer axes and then along a line.
    not_first: [u64; MAX_RANK + 1],
    last: [u64; MAX_RANK + 1],
}

pub struct Program {
    /// A view for each operand, then pools and tables.
    pub bytes: Vec<u8>,
    /// The most pieces of work that any operand has.
    pub tasks: usize,
    pub reader: Reader,
}

/// What it takes to turn a report into findings.
pub struct Reader {
    /// Each run of samples from one operand, with its length.
    samples: Vec<(Format, usize)>,
    /// The first output, and where in the report each of its axes is.
    extent: Option<(usize, Vec<Option<usize>>)>,
}

impl Program {
    pub fn new(scene: &Scene, sites: &[Site]) -> Result<Self, Fault> {
        let mut bytes = Vec::with_capacity(32 << 10);
        bytes.resize(scene.operands.len() * size_of::<View>(), 0);
        let mut program = Self { bytes, tasks: 1, reader: Reader { samples: Vec::new(), extent: None } };
        for (index, (operand, site)) in scene.operands.iter().zip(sites).enumerate() {
            let view = program.view(scene, index, operand, site)?;
            program.bytes[index * size_of::<View>()..][..size_of::<View>()].copy_from_slice(bytes_of(&view));
        }
        Ok(program)
    }

    fn append(&mut self, data: &[u8]) -> u64 {
        let start = self.bytes.len().next_multiple_of(16);
        self.bytes.resize(start, 0);
        self.bytes.extend_from_slice(data);
        start as u64
    }

    fn walk(&mut self, axis: &Axis) -> Walk {
        match *axis {
            Axis::Cycle { period, step } => Walk { period: period as u64, step: step as u64, table: 0 },
            Axis::Table(ref offsets) => Walk { period: 1, step: 0, table: self.append(cast_slice(offsets)) },
        }
    }

    fn source(&mut self, lines: &Lines, pattern: &Pattern, high: Option<&Pool>) -> Source {
        let low = self.append(pattern.pool.bytes());
        let high = high.map_or(low, |pool| self.append(pool.bytes()));
        let mut source = Source {
            low,
            high,
            fixed: lines.fixed_offset(pattern) as u64,
            inner: self.walk(lines.inner_axis(pattern)),
            ..Source::zeroed()
        };
        for (walk, &(axis, ..)) in source.outer.iter_mut().zip(&lines.outer) {
            *walk = self.walk(&pattern.axes[axis]);
        }
        source
    }

    fn view(&mut self, scene: &Scene, index: usize, operand: &Operand, site: &Site) -> Result<View, Fault> {
        let (lines, format, element) = (Lines::new(operand), operand.dtype.format(), operand.dtype.bytes());
        if lines.outer.len() > MAX_RANK {
            return Err(Fault::plain(
                Outcome::Skipped,
                format!("operands on a device have at most {MAX_RANK} strided axes"),
            ));
        }
        let line_count = if lines.len == 0 { 0 } else { lines.outer.iter().map(|outer| outer.1).product() };
        self.tasks = self.tasks.max(line_count * lines.len.div_ceil(CHUNK));
        let order = Order::<u64>::new(scene.compared_as(index));
        let elements = |bytes: usize| (bytes / element) as u64;
        let expected = scene.recipe.after[index].as_ref();
        let mut view = View {
            address: site.address as u64,
            lane_bytes: format.bytes() as u64,
            lanes: DType::lanes(operand.dtype) as u64,
            is_output: operand.is_output().into(),
            digest: (scene.digest && operand.is_output()).into(),
            poison: format.poison_bits(),
            sign: order.sign,
            max_ordered: order.max_ordered,
            sign_is_nan: order.odd_nan.is_some().into(),
            margins: [site.before, site.after - operand.span_bytes()].map(|room| elements(room.min(MARGIN))),
            whole_gap: elements(MAX_WHOLE_GAP),
            gap_end: elements(SLACK),
            line_len: lines.len as u64,
            lines: line_count as u64,
            chunk: CHUNK as u64,
            rank: lines.outer.len() as u64,
            before: self.source(&lines, &scene.recipe.before[index], None),
            after: expected
                .map_or(Source::zeroed(), |expected| self.source(&lines, &expected.low, expected.high.as_ref())),
            first_sample: self.reader.samples.iter().map(|run| run.1 as u64).sum(),
            ..View::zeroed()
        };
        for (position, &(_, size, stride)) in lines.outer.iter().enumerate() {
            (view.sizes[position], view.strides[position]) = (size as u64, stride as u64);
        }
        let samples: Vec<u64> = scene
            .recipe
            .samples
            .iter()
            .filter(|sample| sample.operand == index)
            .map(|sample| sample.offset as u64)
            .collect();
        (view.samples, view.sample_count) = (self.append(cast_slice(&samples)), samples.len() as u64);
        self.reader.samples.push((format, samples.len()));
        if expected.is_some() && self.reader.extent.is_none() {
            let slot = |axis| {
                if lines.inner == Some(axis) {
                    Some(MAX_RANK)
                } else {
                    lines.outer.iter().position(|outer| outer.0 == axis)
                }
            };
            self.reader.extent = Some((index, (0..operand.shape.len()).map(slot).collect()));
            view.is_output = 2;
        }
        Ok(view)
    }
}

impl Reader {
    /// The length of the report with its samples, in 64-bit words.
    pub fn words(&self) -> usize {
        size_of::<Report>() / 8 + self.samples.iter().map(|run| run.1).sum::<usize>()
    }

    pub fn read(&self, words: &[u64]) -> Findings {
        let (report, samples) = words.split_at(size_of::<Report>() / 8);
        let report: &Report = &cast_slice(report)[0];
        let example = |&[operand, offset, re, im]: &[u64; 4]| Mismatch {
            operand: operand as usize,
            offset: offset as usize,
            bits: [re, im],
        };
        let mut examples: Vec<Mismatch> =
            report.examples.iter().take(report.example_count as usize).map(example).collect();
        examples.sort_by_key(|example| (example.operand, example.offset));
        let extent =
            self.extent.as_ref().filter(|extent| examples.first().is_some_and(|example| example.operand == extent.0));
        let ends = |slot: &Option<usize>| {
            slot.map_or([0, 0], |slot| [!report.not_first[slot] as usize, report.last[slot] as usize])
        };
        let violation = !report.not_violation;
        let formats = self.samples.iter().flat_map(|&(format, count)| std::iter::repeat_n(format, count));
        Findings {
            violation: (report.not_violation != 0).then(|| Violation {
                operand: (violation >> 56) as usize,
                offset: (violation << 8 >> 8) as i64 - OFFSET_BIAS,
                write: true,
            }),
            wrong: report.wrong,
            extent: extent.map(|extent| extent.1.iter().map(ends).collect()).unwrap_or_default(),
            examples,
            samples: formats.zip(samples).map(|(format, &bits)| format.decode(bits)).collect(),
            digest: report.digest,
            device_seconds: (!report.not_inspected_at).saturating_sub(report.filled_at) as f64 * 1e-9,
            reported_seconds: None,
        }
    }
}
