//! Expanding and comparing patterns in host memory, one contiguous line at a time.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use kernelproof_numerics::{Format, Lane, vectorised, with_lane};
use kernelproof_ops::{Axis, Expected, Operand, Pattern};

use super::layout::{MARGIN, poisoned_ends};
use super::lines::{Line, Lines};
use super::order::Order;
use super::{Findings, Mismatch};

/// Elements compared at a time.
const CHUNK: usize = 512;
/// No gap within a region of this size is long enough to be left partly unpoisoned.
const SMALL_BYTES: usize = 64 << 10;

/// An operand in its arena. `E` holds one element.
pub struct Placed<'a, E> {
    operand: &'a Operand,
    arena: &'a mut [E],
    /// The operand's first element.
    start: usize,
    lines: Lines,
    poison: E,
}

/// Writes a line's elements from position `first` on.
#[inline(always)]
fn gather<E: Copy>(pool: &[E], axis: &Axis, first: usize, line: &mut [E]) {
    match *axis {
        Axis::Table(ref offsets) => {
            for (element, &offset) in line.iter_mut().zip(&offsets[first..]) {
                *element = pool[offset as usize];
            }
        }
        Axis::Cycle { period: 1, .. } => line.fill(pool[0]),
        Axis::Cycle { period, step: 1 } => {
            let phase = axis.offset(first);
            let head = line.len().min(period - phase);
            line[..head].copy_from_slice(&pool[phase..][..head]);
            let mut done = line.len().min(period);
            if done > head {
                line[head..done].copy_from_slice(&pool[..done - head]);
            }
            while done < line.len() {
                let more = done.min(line.len() - done);
                line.copy_within(..more, done);
                done += more;
            }
        }
        Axis::Cycle { .. } => {
            line.iter_mut().zip(first..).for_each(|(element, position)| *element = pool[axis.offset(position)])
        }
    }
}

/// Up to `len` of a line's elements from position `first` on: in the pool itself if a long run of
/// them lies there, and otherwise in `scratch`.
#[inline(always)]
fn run_of<'a, E: Pod>(pool: &'a [E], axis: &Axis, first: usize, len: usize, scratch: &'a mut Vec<E>) -> &'a [E] {
    if let Axis::Cycle { period, step: 1 } = *axis
        && period >= len.min(CHUNK / 4)
    {
        let phase = axis.offset(first);
        return &pool[phase..period.min(phase + len)];
    }
    scratch.resize(len.min(CHUNK), E::zeroed());
    gather(pool, axis, first, scratch);
    scratch
}

#[inline(always)]
fn same_bytes<E: Pod>(one: &[E], other: &[E]) -> bool {
    cast_slice::<E, u8>(one) == cast_slice::<E, u8>(other)
}

/// The digest of an output is the wrapping sum of this over its lanes.
#[inline(always)]
fn mix(lane: usize, bits: u64) -> u64 {
    let mixed = (bits ^ (lane as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    (mixed ^ mixed >> 32).wrapping_mul(0x94d0_49bb_1331_11eb)
}

impl<'a, E: Pod + PartialEq> Placed<'a, E> {
    pub fn new(operand: &'a Operand, arena: &'a mut [u8], start_byte: usize) -> Self {
        let (format, mut poison) = (operand.dtype.format(), E::zeroed());
        for lane in bytemuck::bytes_of_mut(&mut poison).chunks_mut(format.bytes()) {
            with_lane!(format.bytes(), L => lane.copy_from_slice(bytemuck::bytes_of(&L::from_bits(format.poison_bits()))));
        }
        Self {
            operand,
            arena: cast_slice_mut(arena),
            start: start_byte / size_of::<E>(),
            lines: Lines::new(operand),
            poison,
        }
    }

    /// Visits the poisoned parts of the arena: both margins and every gap.
    #[inline(always)]
    fn for_each_gap(
        lines: &Lines,
        pattern: &Pattern,
        start: usize,
        arena_len: usize,
        mut visit: impl FnMut(Range<usize>),
    ) {
        let margin = MARGIN / size_of::<E>();
        visit(start.saturating_sub(margin)..start);
        let mut end = start;
        if lines.has_gaps {
            lines.for_each(
                pattern,
                #[inline(always)]
                |Line { offset, .. }| {
                    let line = start + offset;
                    let (head, tail) = poisoned_ends(line - end, size_of::<E>());
                    visit(end..end + head);
                    if tail > 0 {
                        visit(line - tail..line);
                    }
                    end = line + lines.len;
                },
            );
        } else {
            end += lines.outer.iter().fold(lines.len, |elements, outer| elements * outer.1);
        }
        visit(end..arena_len.min(end + margin));
    }

    /// The operand with its margins, if that is small enough to copy and compare in one piece.
    pub fn small_region(&self) -> Option<&[u8]> {
        let margin = MARGIN / size_of::<E>();
        let end = (self.start + self.operand.span_bytes() / size_of::<E>() + margin).min(self.arena.len());
        let region = cast_slice(&self.arena[self.start.saturating_sub(margin)..end]);
        (region.len() <= SMALL_BYTES).then_some(region)
    }

    pub fn expand(&mut self, pattern: &Pattern) {
        let small = self.small_region().map(<[u8]>::len);
        let Self { ref mut arena, start, ref lines, poison, .. } = *self;
        let (pool, axis) = (cast_slice::<u8, E>(pattern.pool.bytes()), lines.inner_axis(pattern));
        vectorised(
            #[inline(always)]
            || {
                let is_poison = pool == [poison];
                match small {
                    Some(bytes) if is_poison || lines.has_gaps => {
                        arena[start.saturating_sub(MARGIN / size_of::<E>())..][..bytes / size_of::<E>()].fill(poison);
                        if is_poison {
                            return;
                        }
                    }
                    _ => Self::for_each_gap(
                        lines,
                        pattern,
                        start,
                        arena.len(),
                        #[inline(always)]
                        |gap| arena[gap].fill(poison),
                    ),
                }
                let listed = lines.listed(axis);
                let axis = listed.as_ref().unwrap_or(axis);
                let is_scattered = matches!(axis, Axis::Table(_));
                lines.for_each(
                    pattern,
                    #[inline(always)]
                    |Line { offset, base, twin }| match twin.filter(|_| is_scattered) {
                        Some(twin) => arena.copy_within(start + twin..start + twin + lines.len, start + offset),
                        None => gather(&pool[base..], axis, 0, &mut arena[start + offset..][..lines.len]),
                    },
                );
            },
        );
    }

    /// The first element around the operand, or in it if it is an input, that is no longer as it
    /// was. It is given in bytes from the operand's start.
    pub fn first_change(&self, pattern: &Pattern) -> Option<i64> {
        let Self { ref arena, start, ref lines, poison, .. } = *self;
        let (pool, axis) = (cast_slice::<u8, E>(pattern.pool.bytes()), lines.inner_axis(pattern));
        let (mut changed, mut scratch) = (None, Vec::new());
        vectorised(
            #[inline(always)]
            || {
                Self::for_each_gap(
                    lines,
                    pattern,
                    start,
                    arena.len(),
                    #[inline(always)]
                    |gap| {
                        if !arena[gap.clone()].iter().fold(true, |all, element| all & (*element == poison)) {
                            changed = changed.or_else(|| gap.into_iter().find(|&position| arena[position] != poison));
                        }
                    },
                );
                if self.operand.is_output() {
                    return;
                }
                lines.for_each(
                    pattern,
                    #[inline(always)]
                    |Line { offset, base, twin }| {
                        let line = |offset: usize| &arena[start + offset..][..lines.len];
                        // A twin was compared already, and is quicker to compare with than a table.
                        if matches!(axis, Axis::Table(_))
                            && twin.is_some_and(|twin| same_bytes(line(twin), line(offset)))
                        {
                            return;
                        }
                        let mut first = 0;
                        while first < lines.len {
                            let wanted = run_of(&pool[base..], axis, first, lines.len - first, &mut scratch);
                            let at = start + offset + first;
                            if !same_bytes(&arena[at..][..wanted.len()], wanted) {
                                changed = changed.or_else(|| {
                                    (at..)
                                        .zip(wanted)
                                        .find(|&(position, wanted)| arena[position] != *wanted)
                                        .map(|found| found.0)
                                });
                            }
                            first += wanted.len();
                        }
                    },
                );
            },
        );
        changed.map(|position| (position as i64 - start as i64) * size_of::<E>() as i64)
    }

    /// Compares every element of an output, which is operand number `index`. `L` holds one lane.
    pub fn compare<L: Lane>(&self, index: usize, expected: &Expected, format: Format, findings: &mut Findings) {
        let Self { ref arena, start, ref lines, .. } = *self;
        let order = Order::<L>::new(format);
        let (lows, axis) = (cast_slice::<u8, E>(expected.low.pool.bytes()), lines.inner_axis(&expected.low));
        let highs = expected.high.as_ref().map(|pool| cast_slice::<u8, E>(pool.bytes()));
        let (mut low_scratch, mut high_scratch) = (Vec::new(), Vec::new());
        vectorised(
            #[inline(always)]
            || {
                lines.for_each(
                    &expected.low,
                    #[inline(always)]
                    |Line { offset, base, twin }| {
                        let line = |offset: usize| &arena[start + offset..][..lines.len];
                        // With the bits of a twin that was right, a line is right too.
                        if findings.wrong == 0
                            && lines.len <= CHUNK
                            && twin.is_some_and(|twin| same_bytes(line(twin), line(offset)))
                        {
                            return;
                        }
                        let mut first = 0;
                        while first < lines.len {
                            let low = run_of(&lows[base..], axis, first, lines.len - first, &mut low_scratch);
                            let high = match highs {
                                Some(highs) => {
                                    run_of(&highs[base..], axis, first, lines.len - first, &mut high_scratch)
                                }
                                None => low,
                            };
                            let actual = &arena[start + offset + first..][..low.len()];
                            let [low_lanes, high_lanes, lanes] = [low, high, actual].map(cast_slice::<E, L>);
                            if !order.surely_admits(low_lanes, high_lanes, lanes)
                                && !order.admits_all(low_lanes, high_lanes, lanes)
                            {
                                self.record(index, offset + first, &order, [low, high, actual], findings);
                            }
                            first += low.len();
                        }
                    },
                );
            },
        );
    }

    /// Adds the wrong elements of a run, which starts at `offset`, to the findings.
    #[cold]
    fn record<L: Lane>(
        &self,
        operand: usize,
        offset: usize,
        order: &Order<L>,
        [low, high, actual]: [&[E]; 3],
        findings: &mut Findings,
    ) {
        let lanes = |elements: &[E], position: usize| {
            let lanes = cast_slice::<E, L>(&elements[position..=position]);
            [lanes[0], lanes[lanes.len() - 1]]
        };
        let mut ends = None;
        for position in 0..actual.len() {
            if !order.admits_all(&lanes(low, position), &lanes(high, position), &lanes(actual, position)) {
                findings.wrong += 1;
                ends.get_or_insert([position; 2])[1] = position;
                if findings.examples.len() < Findings::MAX_EXAMPLES {
                    findings.examples.push(Mismatch {
                        operand,
                        offset: offset + position,
                        bits: lanes(actual, position).map(L::bits),
                    });
                }
            }
        }
        if findings.examples[0].operand == operand {
            for index in ends.into_iter().flatten().filter_map(|position| self.operand.index_at(offset + position)) {
                findings.extent.resize(index.len(), [usize::MAX, 0]);
                for ([first, last], position) in findings.extent.iter_mut().zip(index) {
                    (*first, *last) = (position.min(*first), position.max(*last));
                }
            }
        }
    }

    pub fn digest<L: Lane>(&self, pattern: &Pattern) -> u64 {
        let mut digest = 0u64;
        self.lines.for_each(pattern, |Line { offset, .. }| {
            let lanes = cast_slice::<E, L>(&self.arena[self.start + offset..][..self.lines.len]);
            for (lane, bits) in (offset * self.operand.dtype.lanes()..).zip(lanes) {
                digest = digest.wrapping_add(mix(lane, bits.bits()));
            }
        });
        digest
    }
}
