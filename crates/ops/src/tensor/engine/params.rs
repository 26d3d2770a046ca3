//! Parameters that many tensor ops have.

use std::ops::RangeBounds;

use super::{Valid, require};
use crate::case::Case;
use crate::param::{Fitting, Kind, Param, Value};

const MAX_RANK: usize = 8;
/// No sum or product of two sizes overflows.
const MAX_SIZE: usize = 1 << 32;

const VIEWS: Kind =
    Kind::Choice(&["contiguous", "channels_last", "heads_last", "transposed", "padded", "stepped", "distant"]);

pub const LAYOUTS: [Param; 3] = [
    Param::of_operands("layout", VIEWS, "how the first input lies in memory; contiguous", |_| "contiguous".into()),
    Param::of_operands("layout_other", VIEWS, "how the other inputs do; as the first", |case| {
        case.choice("layout").into()
    }),
    Param::of_operands("layout_out", VIEWS, "how the outputs do; as the first input", |case| {
        case.choice("layout").into()
    }),
];

pub const fn shape(help: &'static str, default: fn(&Case) -> Value) -> Param {
    Param { always_shown: true, ..Param::of_operands("shape", Kind::Shape, help, default) }
}

pub const SHAPE: Param = shape("of the input; 128x128", |_| vec![128, 128].into());
pub const IMAGE_SHAPE: Param = shape("batch, channels, then positions; 2x16x12x12", |_| vec![2, 16, 12, 12].into());

pub const fn size(name: &'static str, help: &'static str, default: fn(&Case) -> Value) -> Param {
    Param::of_operands(name, Kind::Size, help, default)
}

pub const fn real(name: &'static str, help: &'static str, default: fn(&Case) -> Value) -> Param {
    Param::new(name, Kind::Scalar, help, default)
}

pub const fn off(name: &'static str, help: &'static str) -> Param {
    Param::new(name, Kind::Flag, help, |_| false.into())
}

pub const fn on(name: &'static str, help: &'static str) -> Param {
    Param::new(name, Kind::Flag, help, |_| true.into())
}

/// Axes count from zero, but the last alone is -1.
fn spell_axes(case: &Case, value: Value) -> Value {
    let (Value::Signed(axes), rank) = (&value, case.shape("shape").len() as i64) else { return value };
    if axes.iter().any(|axis| !(-rank..rank).contains(axis)) {
        return value;
    }
    let mut axes: Vec<i64> = axes.iter().map(|axis| axis.rem_euclid(rank)).collect();
    axes.sort_unstable();
    if axes == [rank - 1] { Value::signed(-1) } else { Value::Signed(axes) }
}

pub const DIM: Param = Param::new("dim", Kind::Signed, "the axis; -1, the last", |_| Value::signed(-1))
    .spelt(spell_axes)
    .fitted(Fitting::Essential);
pub const FIRST_DIM: Param = Param::new("dim", Kind::Signed, "the axis; 0", |_| Value::signed(0));

/// The case's `shape`, if it has a rank within `ranks`. Only its first axis may be empty.
pub fn shape_of(case: &Case, ranks: impl RangeBounds<usize> + std::fmt::Debug) -> Valid<&[usize]> {
    let shape = case.shape("shape");
    require(ranks.contains(&shape.len()), "shape", || {
        let allowed = Vec::from_iter((0..=MAX_RANK).filter(|rank| ranks.contains(rank)));
        let (least, most) = (allowed[0], allowed[allowed.len() - 1]);
        let count = if least == most { least.to_string() } else { format!("{least} to {most}") };
        format!("the `shape` of {} has {count} axes, not {}", case.op().name(), shape.len())
    })?;
    require(!shape.iter().skip(1).any(|&size| size == 0), "shape", || {
        "only the first axis of `shape` may be empty".into()
    })?;
    Ok(shape)
}

/// The distinct axes of an array of `rank` that a parameter names.
pub fn axes_of(case: &Case, name: &str, rank: usize) -> Valid<Vec<usize>> {
    let (axes, limit) = (case.axes(name, rank), rank as i64);
    let is_in_range = case.signed(name).iter().all(|axis| (-limit..limit).contains(axis));
    require(is_in_range, name, || format!("`{name}` must lie from {} to {}", -limit, limit - 1))?;
    require((1..axes.len()).all(|at| !axes[..at].contains(&axes[at])), name, || {
        format!("`{name}` names an axis twice")
    })?;
    Ok(axes)
}

pub fn axis_of(case: &Case, name: &str, rank: usize) -> Valid<usize> {
    number_of(case, name)?;
    Ok(axes_of(case, name, rank)?[0])
}

pub fn number_of(case: &Case, name: &str) -> Valid<i64> {
    require(case.signed(name).len() == 1, name, || format!("`{name}` must be one number"))?;
    Ok(case.signed(name)[0])
}

/// The axis `dim` of a valid case.
pub fn dim(case: &Case) -> usize {
    case.axes("dim", case.shape("shape").len())[0]
}

pub fn positive(case: &Case, name: &str) -> Valid<usize> {
    require(case.integer(name) > 0, name, || format!("`{name}` must be at least 1"))?;
    Ok(case.integer(name))
}

pub fn within(case: &Case, name: &str, least: f64, most: f64) -> Valid<()> {
    require((least..=most).contains(&case.real(name)), name, || {
        format!("`{name}` must lie from {} to {}", Value::from(least), Value::from(most))
    })
}

/// The limits that hold for every tensor op.
pub fn validate(case: &Case) -> Valid<()> {
    for (Param { name, .. }, value) in case.op().params().iter().zip(case.values()) {
        let (count, sizes) = match value {
            Value::Integer(size) => (1, std::slice::from_ref(size)),
            Value::Shape(sizes) => (sizes.len(), &sizes[..]),
            Value::Signed(numbers) => (numbers.len(), &[][..]),
            Value::Scalar(scalar) => {
                require(scalar.im == 0.0, name, || format!("`{name}` must be real"))?;
                continue;
            }
            _ => continue,
        };
        let most = if *name == "shape" { MAX_RANK } else { 4096 };
        require(count <= most, name, || format!("`{name}` has at most {most} entries"))?;
        require(sizes.iter().all(|&size| size < MAX_SIZE), name, || format!("`{name}` must be below 2^32"))?;
    }
    let elements: f64 =
        case.get("shape").map_or(1.0, |_| case.shape("shape").iter().map(|&size| size.max(1) as f64).product());
    require(elements <= 2f64.powi(48), "shape", || "`shape` has more than 2^48 elements".into())
}
