//! The JSON Schema of scenario files, put together from the types that read them.

use schemars::generate::SchemaSettings;
use schemars::transform::transform_subschemas;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};

use super::expect::Expectation;
use super::file::Settings;
use super::gateway::ConfigKeys;
use super::policy::Layers;
use crate::limiter::AlgorithmConfig;
use crate::logs::TraceConfig;
use crate::metrics::Target;
use crate::request::Selection;
use crate::sim::{CallConfig, ClientConfig, Enforcement, Fault, Replication, STAGES, ServerConfig};
use crate::traffic::{SHAPES, Source, SyntheticSettings};

/// In a scenario, one value stands for a list of one.
fn allow_one_for_a_list(schema: &mut Schema) {
    transform_subschemas(&mut allow_one_for_a_list, schema);
    let types = match schema.get("items").map(|items| &items["type"]) {
        Some(Value::Array(types)) => types.clone(),
        Some(single) if single == "string" || single == "object" => vec![single.clone()],
        _ => return,
    };
    schema.insert("type".into(), [vec![json!("array")], types].concat().into());
}

/// One table with the keys of all `parts` and `more`, and no others.
fn table(parts: impl IntoIterator<Item = Schema>, more: Value) -> Value {
    let mut table = json!({ "type": "object", "properties": more, "required": [], "additionalProperties": false });
    for mut part in parts {
        allow_one_for_a_list(&mut part);
        for (key, value) in part
            .get("properties")
            .and_then(Value::as_object)
            .into_iter()
            .flatten()
        {
            table["properties"][key] = value.clone();
        }
        if let (Some(Value::Array(keys)), Value::Array(all)) =
            (part.get("required"), &mut table["required"])
        {
            all.extend(keys.iter().cloned());
        }
        if let (Some(description), None) = (part.get("description"), table.get("description")) {
            table["description"] = description.clone();
        }
    }
    table
}

/// A list of tables, in each of which the value of `tag` picks the other keys.
fn tagged(tag: &str, variants: Vec<(&str, Vec<Schema>)>) -> Value {
    let names: Vec<&str> = variants.iter().map(|(name, _)| *name).collect();
    let cases = variants.into_iter().map(|(name, parts)| {
        json!({
            "if": { "properties": { tag: { "const": name } }, "required": [tag] },
            "then": table(parts, json!({ tag: { "const": name }, "name": { "type": "string" } })),
        })
    });
    list(
        json!({ "type": "object", "properties": { tag: { "enum": names } }, "required": [tag], "allOf": cases.collect::<Vec<_>>() }),
    )
}

fn list(item: Value) -> Value {
    json!({ "type": "array", "items": item })
}

fn only<T: JsonSchema>(generator: &mut SchemaGenerator) -> Value {
    table([T::json_schema(generator)], json!({}))
}

pub fn schema() -> Value {
    let generator = &mut SchemaSettings::draft07()
        .with(|settings| settings.inline_subschemas = true)
        .into_generator();
    let common = SyntheticSettings::json_schema(generator);
    let mut shapes: Vec<_> = SHAPES
        .iter()
        .map(|shape| (shape.name, vec![(shape.schema)(generator), common.clone()]))
        .collect();
    shapes.push((Source::TRACE, vec![TraceConfig::json_schema(generator)]));
    let mut limiters: Vec<_> = (AlgorithmConfig::NAMES.iter())
        .map(|&name| (name, vec![AlgorithmConfig::schema(name, generator)]))
        .collect();
    limiters.extend(
        STAGES
            .iter()
            .map(|stage| (stage.name, vec![(stage.schema)(generator)])),
    );
    for (_, parts) in &mut limiters {
        parts.extend([
            Selection::json_schema(generator),
            Replication::json_schema(generator),
            Enforcement::json_schema(generator),
        ]);
    }
    let (client, layers) = (
        only::<ClientConfig>(generator),
        Layers::json_schema(generator),
    );
    let call_parts = [
        CallConfig::json_schema(generator),
        ClientConfig::json_schema(generator),
        layers.clone(),
    ];
    let mut call = table(
        call_parts,
        json!({ "to": { "type": "string", "description": "The dependency that is called." } }),
    );
    call["required"] = json!(["to"]);
    let backend = table(
        [ServerConfig::json_schema(generator), layers],
        json!({ "calls": list(call) }),
    );
    let (mut dependency, mut overrides) = (backend.clone(), backend.clone());
    dependency["properties"]["name"] = json!({ "type": "string" });
    dependency["required"] = json!(["name", "workers", "service"]);
    overrides["required"] = json!([]);
    let policy = json!({
        "name": { "type": "string" },
        "backend": overrides,
        "dependency": { "type": "object", "additionalProperties": overrides },
        "client": client,
    });
    let tables = json!({
        "name": { "type": "string", "description": "Names the result folder: the file's stem by default." },
        "traffic": tagged("shape", shapes),
        "limiter": tagged("algorithm", limiters),
        "policy": list(table([Layers::json_schema(generator), ConfigKeys::json_schema(generator)], policy)),
        "backend": backend,
        "dependency": list(dependency),
        "client": client,
        "fault": list(only::<Fault>(generator)),
        "sla": only::<Target>(generator),
        "expect": list(only::<Expectation>(generator)),
    });
    let mut root = table([Settings::json_schema(generator)], tables);
    root["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    root["title"] = "limsim scenario".into();
    root["required"] = json!(["traffic"]);
    root
}
