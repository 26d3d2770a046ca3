//! Telling the author of a kernel that raised how to declare what it was never meant to take.

use kernelproof_ops::{Case, Kind, Operand, Value};

/// A line that names the declarations which would have kept `case` away, if it is unusual.
pub fn hint(case: &Case, operands: &[Operand]) -> Option<String> {
    let (mut kinds, mut limits) = (Vec::new(), Vec::new());
    for (index, (param, value)) in case.op().params().iter().zip(case.values()).enumerate() {
        let (kind, limit) = match (param.name, value) {
            (_, Value::Integer(0)) if param.kind == Kind::Size => ("empty", ">= 1"),
            ("shape", Value::Shape(sizes)) if sizes.contains(&0) => ("empty", ">= 1"),
            _ if case.is_default(index) => continue,
            ("other_shape", _) => {
                kinds.push("broadcast");
                continue;
            }
            ("batch", Value::Shape(_)) => ("batched", "== none"),
            ("vector", _) => ("one-dimensional", "== none"),
            _ => continue,
        };
        kinds.push(kind);
        limits.push(format!("{} {limit}", param.name));
    }
    kinds.dedup();
    let mut declarations = Vec::from_iter((!limits.is_empty()).then(|| format!("limits=\"{}\"", limits.join(", "))));
    kinds.extend((!operands.iter().all(Operand::is_contiguous)).then_some("strided"));
    if kinds.contains(&"strided") || kinds.contains(&"broadcast") {
        declarations.push("contiguous=True".into());
    }
    (!kinds.is_empty())
        .then(|| format!("if it is not meant for {} operands, declare {}", kinds.join(" or "), declarations.join(", ")))
}
