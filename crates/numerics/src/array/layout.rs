//! Moving elements about. Nothing here rounds.

use std::borrow::Cow;
use std::ops::Range;

use super::Array;

/// The distance between neighbours along each axis.
fn steps_of(shape: &[usize]) -> Vec<usize> {
    (0..shape.len()).map(|axis| shape[axis + 1..].iter().product()).collect()
}

/// Copies the elements that `axes`, each a size and a step, reach from the start of `source`.
fn copy_strided(source: &[f64], axes: &[(usize, usize)], target: &mut Vec<f64>) {
    match *axes {
        [] => target.push(source[0]),
        [(len, 0)] => target.resize(target.len() + len, source[0]),
        [(len, 1)] => target.extend_from_slice(&source[..len]),
        [(len, step)] => target.extend((0..len).map(|position| source[position * step])),
        [(len, step), ref inner @ ..] => {
            (0..len).for_each(|slice| copy_strided(&source[slice * step..], inner, target))
        }
    }
}

pub(super) const TILE: usize = 256;

/// An array broadcast to a shape, and read a few elements at a time with no copy of the whole.
pub(super) struct Tiles<'a> {
    source: Cow<'a, Array>,
    /// How often each element of `source` repeats at once, and then how often all of it does.
    each: usize,
    times: usize,
}

impl<'a> Tiles<'a> {
    pub fn new(array: &'a Array, shape: &[usize]) -> Self {
        let own = [&vec![1; shape.len() - array.rank()], &array.shape[..]].concat();
        let end = own.iter().rposition(|&size| size != 1).map_or(0, |last| last + 1);
        let start = own.iter().position(|&size| size != 1).unwrap_or(0);
        let [times, each] = [&shape[..start], &shape[end..]].map(|sizes| sizes.iter().product::<usize>());
        if own[start..end] == shape[start..end] && if each > 1 { each } else { array.len() } >= 16 {
            Self { source: Cow::Borrowed(array), each, times }
        } else {
            Self { source: array.broadcast(shape), each: 1, times: 1 }
        }
    }

    /// `visit` gets the number of a tile's first element, its values, and at least as many bounds.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(usize, &[f64], &[f64])) {
        let (Self { source, each, times }, mut first) = (self, 0);
        let (mut values, mut bounds) = ([0.0; TILE], [0.0; TILE]);
        let (runs, run) = if *each > 1 { (source.len(), *each) } else { (1, source.len()) };
        for number in (0..runs).cycle().take(runs * times) {
            if *each > 1 {
                values[..run.min(TILE)].fill(source.value[number]);
                bounds[..run.min(TILE)].fill(source.bound_at(number));
            }
            for start in (0..run).step_by(TILE) {
                let len = TILE.min(run - start);
                let (values, bounds) = match *each {
                    1 => (&source.value[start..][..len], source.bound.get(start..start + len).unwrap_or(&bounds)),
                    _ => (&values[..len], &bounds[..]),
                };
                visit(first, values, bounds);
                first += len;
            }
        }
    }
}

impl Array {
    /// Applies one rearrangement to the values and to their errors. `rearrange` also gets the padding.
    fn rearranged(&self, shape: Vec<usize>, padding: f64, rearrange: impl Fn(&[f64], f64) -> Vec<f64>) -> Self {
        let errors = |errors: &[f64]| if errors.is_empty() { Vec::new() } else { rearrange(errors, 0.0) };
        let (bound, variance) = (errors(&self.bound), errors(&self.variance));
        Self { bound, variance, ..self.sibling(shape, rearrange(&self.value, padding)) }
    }

    fn strided(&self, shape: Vec<usize>, first: usize, steps: impl Iterator<Item = usize>) -> Self {
        let mut axes: Vec<(usize, usize)> = Vec::new();
        for (&size, step) in shape.iter().zip(steps).filter(|axis| *axis.0 != 1) {
            match axes.last_mut() {
                Some(outer) if outer.1 == size * step => *outer = (outer.0 * size, step),
                _ => axes.push((size, step)),
            }
        }
        let len = shape.iter().product();
        self.rearranged(shape, 0.0, |source, _| {
            let mut target = Vec::with_capacity(len);
            if len > 0 {
                copy_strided(&source[first..], &axes, &mut target);
            }
            target
        })
    }

    pub fn reshaped(self, shape: &[usize]) -> Self {
        assert_eq!(shape.iter().product::<usize>(), self.len(), "{:?} is not {shape:?}", self.shape);
        Self { shape: shape.into(), ..self }
    }

    /// Replaces a run of axes by others with as many elements.
    pub fn regrouped(self, axes: Range<usize>, sizes: &[usize]) -> Self {
        let shape = [&self.shape[..axes.start], sizes, &self.shape[axes.end..]].concat();
        self.reshaped(&shape)
    }

    pub fn merged(self, axes: Range<usize>) -> Self {
        let size = self.shape[axes.clone()].iter().product();
        self.regrouped(axes, &[size])
    }

    /// Axis `i` of the result is axis `order[i]` of this.
    pub fn permuted(&self, order: &[usize]) -> Self {
        let steps = steps_of(&self.shape);
        self.strided(order.iter().map(|&axis| self.shape[axis]).collect(), 0, order.iter().map(|&axis| steps[axis]))
    }

    pub fn swapped(&self, one: usize, other: usize) -> Self {
        let mut order = Vec::from_iter(0..self.rank());
        order.swap(one, other);
        self.permuted(&order)
    }

    /// With its last two axes exchanged.
    pub fn transposed(&self) -> Self {
        self.swapped(self.rank() - 2, self.rank() - 1)
    }

    /// Repeats along missing leading axes and along axes of size one.
    pub fn broadcast(&self, shape: &[usize]) -> Cow<'_, Self> {
        if self.shape == shape {
            return Cow::Borrowed(self);
        }
        let missing = shape.len() - self.rank();
        assert!(self.shape.iter().zip(&shape[missing..]).all(|(&own, &size)| own == 1 || own == size));
        let own = self.shape.iter().zip(steps_of(&self.shape)).map(|(&size, step)| if size == 1 { 0 } else { step });
        Cow::Owned(self.strided(shape.into(), 0, std::iter::repeat_n(0, missing).chain(own)))
    }

    /// The shape to which these broadcast, lined up from the right.
    pub fn joint_shape(shapes: &[&[usize]]) -> Vec<usize> {
        let rank = shapes.iter().map(|shape| shape.len()).max().unwrap_or(0);
        let size = |from_right| {
            let sizes = shapes.iter().filter_map(|shape| shape.iter().rev().nth(from_right));
            sizes.copied().find(|&size| size != 1).unwrap_or(1)
        };
        (0..rank).rev().map(size).collect()
    }

    pub fn sliced(&self, axis: usize, range: Range<usize>) -> Self {
        let (mut shape, steps) = (self.shape.clone(), steps_of(&self.shape));
        shape[axis] = range.len();
        self.strided(shape, range.start * steps[axis], steps.into_iter())
    }

    /// The slices at `positions` along `axis`. A position past the end gives `padding`.
    pub fn picked(&self, axis: usize, positions: &[usize], padding: f64) -> Self {
        let (mut shape, inner) = (self.shape.clone(), self.shape[axis + 1..].iter().product::<usize>());
        let size = std::mem::replace(&mut shape[axis], positions.len());
        let len = shape.iter().product();
        self.rearranged(shape, padding, |source, padding| {
            let mut target = Vec::with_capacity(len);
            for sheet in source.chunks(size * inner) {
                if inner == 1 {
                    target.extend(positions.iter().map(|&position| sheet.get(position).copied().unwrap_or(padding)));
                    continue;
                }
                for &position in positions {
                    if position < size {
                        target.extend_from_slice(&sheet[position * inner..][..inner]);
                    } else {
                        target.resize(target.len() + inner, padding);
                    }
                }
            }
            target
        })
    }

    /// The element that each of `indices` names along `axis`, as `torch.gather` takes it.
    pub fn gathered(&self, axis: usize, indices: &Self) -> Self {
        let (size, inner) = (self.shape[axis], self.shape[axis + 1..].iter().product::<usize>());
        let sheet = indices.shape[axis] * inner;
        let place = |(number, &index): (usize, &f64)| (number / sheet * size + index as usize) * inner + number % inner;
        let places: Vec<usize> = indices.value.iter().enumerate().map(place).collect();
        self.rearranged(indices.shape.clone(), 0.0, |source, _| places.iter().map(|&place| source[place]).collect())
    }

    pub fn joined(axis: usize, parts: &[Self]) -> Self {
        let mut shape = parts[0].shape.clone();
        shape[axis] = parts.iter().map(|part| part.shape[axis]).sum();
        let (sheets, len) = (shape[..axis].iter().product::<usize>(), shape.iter().product());
        let join = |field: fn(&Self) -> &[f64]| {
            if parts.iter().all(|part| field(part).is_empty()) {
                return Vec::new();
            }
            let sources: Vec<_> = parts.iter().map(|part| part.or_zeros(field(part))).collect();
            let mut target = Vec::with_capacity(len);
            for sheet in 0..sheets {
                for source in &sources {
                    target.extend_from_slice(&source[sheet * source.len() / sheets..][..source.len() / sheets]);
                }
            }
            target
        };
        let (bound, variance) = (join(|part| &part.bound), join(|part| &part.variance));
        Self { bound, variance, ..parts[0].sibling(shape, join(|part| &part.value)) }
    }

    /// `axes` moved to the end, and the length of the rows that they make.
    pub fn as_rows(&self, axes: &[usize]) -> (Cow<'_, Self>, usize) {
        let (order, len) = (self.row_order(axes), axes.iter().map(|&axis| self.shape[axis]).product());
        let is_in_place = order.iter().filter(|&&axis| self.shape[axis] > 1).is_sorted();
        (if is_in_place { Cow::Borrowed(self) } else { Cow::Owned(self.permuted(&order)) }, len)
    }

    /// Undoes [`Array::as_rows`] on these elements, for an array of `shape`.
    pub fn rows_put_back(self, shape: &[usize], axes: &[usize]) -> Self {
        let order = Self { shape: shape.into(), ..Self::default() }.row_order(axes);
        if order.iter().filter(|&&axis| shape[axis] > 1).is_sorted() {
            return self.reshaped(shape);
        }
        let mut inverse = Vec::from_iter(0..shape.len());
        inverse.sort_by_key(|&position| order[position]);
        self.reshaped(&Vec::from_iter(order.iter().map(|&axis| shape[axis]))).permuted(&inverse)
    }

    fn row_order(&self, axes: &[usize]) -> Vec<usize> {
        (0..self.rank()).filter(|axis| !axes.contains(axis)).chain(axes.iter().copied()).collect()
    }
}
