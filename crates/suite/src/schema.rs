//! The JSON Schema of the suite format, for completion and early warnings in editors.

use std::collections::BTreeMap;

use kernelproof_ops::{ContractPatch, Kind, Op, Outcome, Param, Tier, all_ops};
use serde_json::{Map, Value, json};

use crate::backend::BACKEND_KINDS;
use crate::fields::{self, Key};
use crate::reader::FORMAT_VERSION;
use crate::rule::excusable_outcomes;
use crate::type_sets::TypeSets;

/// A JSON Schema (draft 7) of suites for the registered ops, in their lower-case spelling.
pub fn schema() -> Value {
    let mut ops = all_ops();
    ops.sort_by_key(|op| op.name());
    let mut definitions = shared_definitions(&ops);
    let test = with_parameters(fields::TEST_KEYS, &ops, json!({"anyOf": requiring(&[fields::OP, fields::CASE])}));
    definitions.insert("test".into(), one_or_many("test", json!({"anyOf": [reference("case_text"), test]})));
    for (name, keys) in [("known_bug", fields::KNOWN_BUG_KEYS), ("unsupported", fields::UNSUPPORTED_KEYS)] {
        let rule = with_parameters(keys, &ops, json!({"required": fields::REASON}));
        definitions.insert(name.into(), one_or_many(name, json!({"anyOf": [{"type": "string"}, rule]})));
    }
    for (name, params) in params_by_name(&ops) {
        let mut values = Vec::from_iter(params.iter().map(|param| value_of(param.kind)));
        values.sort_by_key(Value::to_string);
        values.dedup();
        let mut definition = one_or_many(&definition_name(name), json!({"anyOf": values}));
        if params.iter().all(|param| param.help == params[0].help) {
            definition["description"] = params[0].help.into();
        }
        definitions.insert(definition_name(name), definition);
    }
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "kernelproof suite",
        "type": "object",
        "properties": properties(fields::FILE_KEYS),
        "additionalProperties": false,
        "definitions": definitions,
    })
}

fn shared_definitions(ops: &[&dyn Op]) -> Map<String, Value> {
    let open_ended = |names: Vec<&str>| json!({"type": "string", "examples": names});
    let lists = [
        ("backend", open_ended(BACKEND_KINDS.to_vec())),
        ("case", reference("case_text")),
        ("category", open_ended(Tier::ALL.map(Tier::name).to_vec())),
        ("dtype", open_ended(TypeSets::default().names().collect())),
        ("op", json!({"enum": ops.iter().map(|op| op.name()).collect::<Vec<_>>()})),
        ("outcome", json!({"enum": excusable_outcomes().map(Outcome::name).collect::<Vec<_>>()})),
        ("path", json!({"type": "string"})),
    ];
    let mut definitions: Map<_, _> =
        lists.into_iter().map(|(name, one)| (name.into(), one_or_many(name, one))).collect();
    definitions.insert("case_text".into(), json!({"type": "string", "pattern": "^[^:]+:[^:]+"}));
    definitions.insert("contract".into(), contract());
    definitions
}

fn contract() -> Value {
    let property = |&(key, rust_type, help): &(&str, &str, &str)| {
        let json_type = match rust_type {
            "bool" => "boolean",
            "u32" | "usize" => "integer",
            _ => "string",
        };
        (key.to_owned(), json!({"type": json_type, "description": help}))
    };
    let properties: Map<_, _> = ContractPatch::KEYS.iter().map(property).collect();
    json!({"type": "object", "properties": properties, "additionalProperties": false})
}

fn properties(keys: &[Key]) -> Map<String, Value> {
    keys.iter().flat_map(|&key| key.iter().map(move |&spelling| (spelling.to_owned(), property(key)))).collect()
}

fn property(key: Key) -> Value {
    let (description, schema) = match key {
        fields::BACKENDS => ("Backend kinds, or globs on the text given to -b.", reference("backend")),
        fields::CASE => ("Cases as text, in place of an op, a type and parameters.", reference("case")),
        fields::CATEGORY => ("Names for --category to select.", reference("category")),
        fields::CONTRACT => ("What the kernel promises, where its types do not say.", reference("contract")),
        fields::DEFINITIONS => ("A place for YAML anchors.", json!({})),
        fields::DTYPE => ("Types and type sets.", reference("dtype")),
        fields::INCLUDE => ("Other suites, relative to this file.", reference("path")),
        fields::KNOWN_BUGS => ("Cases that are expected to fail.", reference("known_bug")),
        fields::NAME => ("A name for -k and --gtest_filter to match.", json!({"type": "string"})),
        fields::OP => ("The ops, as `kernelproof ops` lists them.", reference("op")),
        fields::OUTCOMES => ("The failures expected; any if omitted.", reference("outcome")),
        fields::REASON => ("Why, for reports to show.", json!({"type": "string"})),
        fields::SOMETIMES => ("Whether the cases covered may also pass.", json!({"type": "boolean"})),
        fields::WHEN => ("An expression on a case's text, as -k takes it.", json!({"type": "string"})),
        fields::TESTS => ("Each test runs every combination of its values.", reference("test")),
        fields::TYPE_SETS => {
            ("Names for lists of types.", json!({"type": "object", "additionalProperties": reference("dtype")}))
        }
        fields::UNSUPPORTED => ("Cases that the backend is expected to refuse.", reference("unsupported")),
        fields::VERSION => ("The version of the suite format.", json!({"const": FORMAT_VERSION})),
        _ => unreachable!("the schema describes every key"),
    };
    // Draft 7 ignores what stands beside a `$ref`.
    json!({"description": description, "allOf": [schema]})
}

/// Adds to `object` the format's `keys`, the type, and the parameters of every op.
fn with_parameters(keys: &[Key], ops: &[&dyn Op], mut object: Value) -> Value {
    let mut all: Map<_, _> =
        params_by_name(ops).into_keys().map(|name| (name.into(), reference(&definition_name(name)))).collect();
    all.extend(properties(&[keys, &[fields::DTYPE]].concat()));
    object["type"] = "object".into();
    object["properties"] = all.into();
    object["patternProperties"] = json!({
        ",": {"description": "Rows, each with one value for each key.", "type": "array", "minItems": 1},
        "=": {"description": "Values that all these keys take alike."},
    });
    object["additionalProperties"] = false.into();
    object
}

fn value_of(kind: Kind) -> Value {
    match kind {
        Kind::Size | Kind::Integer => {
            json!({"type": ["integer", "string"], "minimum": 0, "pattern": r"^\d+( *\.\. *\d*( *step *\d+)?)?$"})
        }
        Kind::Shape => json!({"type": ["integer", "string"], "minimum": 0, "pattern": r"^(none|\d+(x\d+)*)$"}),
        Kind::Signed => json!({"type": ["integer", "string"], "pattern": r"^-?\d+(x-?\d+)*$"}),
        Kind::Flag => json!({"type": "boolean"}),
        Kind::Scalar => json!({"type": ["number", "string"]}),
        Kind::Type => reference("dtype"),
        Kind::Choice(choices) => json!({"enum": choices}),
    }
}

/// The definition called `name`: `one`, or lists of it to any depth.
fn one_or_many(name: &str, one: Value) -> Value {
    json!({"if": {"type": "array"}, "then": {"minItems": 1, "items": reference(name)}, "else": one})
}

fn requiring(keys: &[Key]) -> Vec<Value> {
    keys.concat().into_iter().map(|spelling| json!({"required": [spelling]})).collect()
}

fn params_by_name(ops: &[&dyn Op]) -> BTreeMap<&'static str, Vec<Param>> {
    let mut named: BTreeMap<_, Vec<_>> = BTreeMap::new();
    ops.iter().flat_map(|op| op.params()).for_each(|&param| named.entry(param.name).or_default().push(param));
    named
}

fn definition_name(param: &str) -> String {
    format!("parameter.{param}")
}

fn reference(name: &str) -> Value {
    json!({"$ref": format!("#/definitions/{name}")})
}
