//! One key of a test or a rule: the parameters that it sets and the values that they take.

use kernelproof_input::{Place, Problem};
use kernelproof_ops::{Case, Kind, Op, Param, Value};

use crate::fields::DTYPE;
use crate::type_sets::TypeSets;
use crate::yaml::{Entry, Node, Shape};

/// What a key can set in a case.
#[derive(Clone, Copy, PartialEq)]
pub enum Slot {
    DType,
    Param(usize),
}

const DTYPE_PARAM: &Param = &Param::new(DTYPE[0], Kind::Type, "", |case| case.dtype().into());

impl Slot {
    pub fn all(op: &dyn Op) -> impl Iterator<Item = Self> + use<> {
        std::iter::once(Self::DType).chain((0..op.params().len()).map(Self::Param))
    }

    pub fn find(op: &dyn Op, name: &str) -> Option<Self> {
        if DTYPE.contains(&name) {
            return Some(Self::DType);
        }
        op.params().iter().position(|param| param.name.eq_ignore_ascii_case(name)).map(Self::Param)
    }

    pub fn param(self, op: &dyn Op) -> &Param {
        match self {
            Self::DType => DTYPE_PARAM,
            Self::Param(index) => &op.params()[index],
        }
    }

    fn value_in(self, case: &Case) -> Value {
        match self {
            Self::DType => case.dtype().into(),
            Self::Param(index) => case.values()[index].clone(),
        }
    }
}

/// Consecutive points of an axis.
enum Run {
    /// One point, with a value for each slot.
    Row(Vec<Value>),
    /// At each point, every slot takes the same number.
    Range { first: usize, last: usize, step: usize },
}

impl Run {
    fn len(&self) -> u64 {
        match self {
            Self::Row(_) => 1,
            Self::Range { first, last, step } => ((last - first) / step) as u64 + 1,
        }
    }
}

pub struct Axis {
    /// Of the key.
    pub place: Place,
    pub slots: Vec<Slot>,
    /// Each run, after the number of points before it.
    runs: Vec<(u64, Run)>,
    /// Saturates, which the case limit then refuses.
    pub points: u64,
}

impl Axis {
    fn new(place: Place, slots: Vec<Slot>, runs: Vec<Run>) -> Self {
        let mut points = 0u64;
        let number = |run: Run| {
            let before = points;
            points = points.saturating_add(run.len());
            (before, run)
        };
        let runs = runs.into_iter().map(number).collect();
        Self { place, slots, runs, points }
    }

    /// The axis whose only point is `case`.
    pub fn of_case(case: &Case, place: Place) -> Self {
        let slots: Vec<Slot> = Slot::all(case.op()).collect();
        let row = slots.iter().map(|slot| slot.value_in(case)).collect();
        Self::new(place, slots, vec![Run::Row(row)])
    }

    /// The names in a key: one, or several as in `m,n,k` and `m=n=k`.
    pub fn names(entry: &Entry) -> impl Iterator<Item = &str> {
        entry.key.split([',', '=']).map(str::trim)
    }

    /// Reads the values of `entry`, whose names stand for `slots`.
    pub fn read(entry: &Entry, op: &dyn Op, slots: Vec<Slot>, type_sets: &TypeSets) -> Result<Self, Problem> {
        let params: Vec<&Param> = slots.iter().map(|slot| slot.param(op)).collect();
        let runs = match (entry.key.contains(','), entry.key.contains('=')) {
            (true, true) => {
                let remedy = "write `m,n` for rows of values, or `m=n` for equal values";
                return Err(entry.place.problem(format!("`{}` mixes `,` and `=`; {remedy}", entry.key)));
            }
            (true, false) => {
                let rows =
                    entry.items_keeping(|list| list.iter().any(|item| matches!(item.shape(), Shape::Text(_))))?;
                rows.into_iter().map(|row| read_row(row, &entry.key, &params)).collect::<Result<_, _>>()?
            }
            _ => entry.parse_each(|text| parse_shared(text, op, &params, type_sets))?.into_iter().flatten().collect(),
        };
        Ok(Self::new(entry.place.clone(), slots, runs))
    }

    /// The value of each slot at point `index`.
    pub fn point(&self, index: u64) -> impl Iterator<Item = (Slot, Value)> {
        let (before, run) = &self.runs[self.runs.partition_point(|(before, _)| *before <= index) - 1];
        self.slots.iter().enumerate().map(move |(position, &slot)| match run {
            Run::Row(values) => (slot, values[position].clone()),
            Run::Range { first, step, .. } => (slot, Value::Integer(first + step * (index - before) as usize)),
        })
    }

    /// Whether some point agrees with `case`, which must be of this axis's op.
    pub fn contains(&self, case: &Case) -> bool {
        let values = || self.slots.iter().map(|slot| slot.value_in(case));
        self.runs.iter().any(|(_, run)| match *run {
            Run::Row(ref row) => values().zip(row).all(|(value, wanted)| value == *wanted),
            Run::Range { first, last, step } => match values().next() {
                Some(Value::Integer(number)) if (first..=last).contains(&number) => {
                    (number - first).is_multiple_of(step) && values().all(|value| value == Value::Integer(number))
                }
                _ => false,
            },
        })
    }
}

fn read_row(row: &Node, key: &str, params: &[&Param]) -> Result<Run, Problem> {
    let wanted = format!("a row of {} values for `{key}`", params.len());
    let Shape::List(cells) = row.shape() else {
        return Err(row.unexpected(&format!("{wanted} (`{}` gives them equal values)", key.replace(',', "="))));
    };
    if cells.len() != params.len() {
        return Err(row.place.problem(format!("expected {wanted}, found {}", cells.len())));
    }
    let read = |(cell, param): (&Node, &&Param)| {
        param.parse(cell.text("one value in a row")?).map_err(|message| cell.place.problem(message))
    };
    cells.iter().zip(params).map(read).collect::<Result<_, _>>().map(Run::Row)
}

/// Reads a value, a range or a type set that all of `params` take alike.
fn parse_shared(text: &str, op: &dyn Op, params: &[&Param], type_sets: &TypeSets) -> Result<Vec<Run>, String> {
    if params.iter().all(|param| param.kind == Kind::Type) {
        let row = |dtype| Run::Row(vec![Value::Type(dtype); params.len()]);
        return Ok(type_sets.resolve(text, op.dtypes())?.into_iter().map(row).collect());
    }
    let Some((first, rest)) = text.split_once("..") else {
        return Ok(vec![Run::Row(params.iter().map(|param| param.parse(text)).collect::<Result<_, _>>()?)]);
    };
    if let Some(param) = params.iter().find(|param| !matches!(param.kind, Kind::Size | Kind::Integer)) {
        return Err(format!("`{}` takes no range such as `{text}`; list its values", param.name));
    }
    let number = |part: &str| match params[0].parse(part) {
        Ok(Value::Integer(number)) => Ok(number),
        _ => Err(format!("`{text}` is not a range of whole numbers, such as `1..64` or `8..64 step 8`")),
    };
    let rest = rest.to_ascii_lowercase();
    let (last, step) = rest.split_once("step").unwrap_or((&rest, "1"));
    // An open end suits rules. In a test, it exceeds the case limit.
    let last = if last.trim().is_empty() { usize::MAX >> 4 } else { number(last)? };
    let (first, step) = (number(first)?, number(step)?);
    if step == 0 {
        return Err(format!("the range `{text}` never ends; its step must be at least 1"));
    }
    if first > last {
        return Err(format!("the range `{text}` is empty; did you mean `{last}..{first}`?"));
    }
    Ok(vec![Run::Range { first, last, step }])
}
