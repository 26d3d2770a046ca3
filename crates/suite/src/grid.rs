//! Every combination of some axes of one op. A test enumerates it, and a rule asks what lies in it.

use std::collections::HashSet;

use kernelproof_input::{Place, Problem, Problems};
use kernelproof_ops::{Case, CaseError, Culprit, Op, Value, find_op};

use crate::axis::{Axis, Slot};
use crate::fields::{CASE, Fields, OP};
use crate::type_sets::TypeSets;
use crate::yaml::{Entry, Node};

pub struct Grid {
    pub op: &'static dyn Op,
    /// The last varies fastest.
    axes: Vec<Axis>,
}

impl Grid {
    pub fn of_case(case: &Case, place: &Place) -> Self {
        Self { op: case.op(), axes: vec![Axis::of_case(case, place.clone())] }
    }

    pub fn read_case(node: &Node) -> Result<Self, Problem> {
        let text = node.text("a case such as `gemm:f32:m=8`")?;
        let case = text.parse().map_err(|error| node.place.problem(format!("{error} (in `{text}`)")))?;
        Ok(Self::of_case(&case, &node.place))
    }

    /// One grid for each value of `case` or of `op`, or `None` if neither key is there.
    pub fn read_named(fields: &Fields, type_sets: &TypeSets, problems: &mut Problems) -> Option<Vec<Self>> {
        if let Some(cases) = fields.get(CASE) {
            for entry in fields.rest.iter().copied().chain(fields.get(OP)) {
                let message =
                    format!("`{}` cannot go with `case`, whose text gives the op, type and parameters", entry.key);
                problems.report(entry.place.problem(message));
            }
            let items = problems.check(cases.items()).unwrap_or_default();
            return Some(items.into_iter().filter_map(|item| problems.check(Self::read_case(item))).collect());
        }
        let ops = problems.check(read_ops(fields.get(OP)?)).unwrap_or_default();
        Some(ops.into_iter().map(|op| Self::read(op, fields, type_sets, problems)).collect())
    }

    /// Reads the type and parameters among `fields`, leaving out those that have problems.
    pub fn read(op: &'static dyn Op, fields: &Fields, type_sets: &TypeSets, problems: &mut Problems) -> Self {
        let mut grid = Self { op, axes: Vec::new() };
        for entry in &fields.rest {
            if problems.should_stop() {
                break;
            }
            let axis = grid.free_slots(entry, fields).and_then(|slots| Axis::read(entry, op, slots, type_sets));
            grid.axes.extend(problems.check(axis));
        }
        grid.axes.sort_by_key(|axis| !axis.slots.contains(&Slot::DType));
        grid
    }

    fn free_slots(&self, entry: &Entry, fields: &Fields) -> Result<Vec<Slot>, Problem> {
        let mut slots = Vec::new();
        for name in Axis::names(entry) {
            let slot = Slot::find(self.op, name).ok_or_else(|| {
                let names: Vec<&str> = Slot::all(self.op).map(|slot| slot.param(self.op).name).collect();
                fields.unknown(&format!("{} key", self.op.name()), entry, name, &names)
            })?;
            if slots.contains(&slot) || self.axis_of(slot).is_some() {
                return Err(entry.place.problem(format!("`{name}` is given twice; keep one")));
            }
            slots.push(slot);
        }
        Ok(slots)
    }

    pub fn axis_of(&self, slot: Slot) -> Option<&Axis> {
        self.axes.iter().find(|axis| axis.slots.contains(&slot))
    }

    /// Saturates at `u64::MAX`.
    pub fn count(&self) -> u64 {
        self.axes.iter().fold(1, |count, axis| count.saturating_mul(axis.points))
    }

    pub fn contains(&self, case: &Case) -> bool {
        case.op().name() == self.op.name() && self.axes.iter().all(|axis| axis.contains(case))
    }

    /// The values of combination `index`, from the last axis to the first.
    fn combination(&self, mut index: u64) -> impl Iterator<Item = (Slot, Value)> {
        self.axes.iter().rev().flat_map(move |axis| {
            let point = index % axis.points;
            index /= axis.points;
            axis.point(point)
        })
    }

    /// The case at `index`. The grid must have an axis for the type.
    pub fn case(&self, index: u64) -> Result<Case, CaseError> {
        let (mut dtype, mut given) = (None, vec![None; self.op.params().len()]);
        for (slot, value) in self.combination(index) {
            match (slot, value) {
                (Slot::Param(position), value) => given[position] = Some(value),
                (Slot::DType, Value::Type(value)) => dtype = Some(value),
                (Slot::DType, _) => unreachable!("`dtype` is read as a type"),
            }
        }
        Case::new(self.op, dtype.expect("a test has a type"), given)
    }

    /// Points at the key that the op blames for rejecting the case at `index`, or else at `test`.
    pub fn rejection(&self, index: u64, error: &CaseError, test: &Place) -> Problem {
        let slot = match &error.culprit {
            Culprit::DType => Some(Slot::DType),
            Culprit::Param(name) => Slot::find(self.op, name),
            Culprit::Op | Culprit::Whole => None,
        };
        let place = slot.and_then(|slot| self.axis_of(slot)).map_or(test, |axis| &axis.place);
        let mut values: Vec<_> = self.combination(index).collect();
        values.sort_by_key(|&(slot, _)| Slot::all(self.op).position(|other| other == slot));
        let values: Vec<_> =
            values.iter().map(|(slot, value)| format!("{}={value}", slot.param(self.op).name)).collect();
        place.problem(format!("{error} (in the combination {})", values.join(", ")))
    }
}

fn read_ops(entry: &Entry) -> Result<Vec<&'static dyn Op>, Problem> {
    let ops = entry.parse_each(|name| find_op(name).map_err(|error| error.message))?;
    let mut seen = HashSet::new();
    if let Some(repeat) = ops.iter().find(|op| !seen.insert(op.name())) {
        return Err(entry.place.problem(format!("`{}` is listed twice; keep one", repeat.name())));
    }
    Ok(ops)
}
