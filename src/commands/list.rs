//! `limsim list`: what can be named in a SPEC or a scenario, from the schemas of the types that read it.

use itertools::Itertools;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, json_schema};
use serde_json::{Value, json};

use super::workflow::{Block, Printout};
use crate::config::SpecError;
use crate::limiter::AlgorithmConfig;
use crate::logs::{TraceConfig, format_summaries};
use crate::output::table::Table;
use crate::sim::STAGES;
use crate::traffic::{SHAPES, Source};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Algorithm,
    Product,
    Stage,
    Shape,
    LogFormat,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Algorithm => "algorithm",
            Self::Product => "product",
            Self::Stage => "stage",
            Self::Shape => "shape",
            Self::LogFormat => "log format",
        }
    }

    fn heading(self) -> &'static str {
        match self {
            Self::Algorithm => "Algorithms, for -l or [[limiter]]",
            Self::Product => "Products in their own settings, for -l or [[limiter]]",
            Self::Stage => "Other stages, for -l or [[limiter]]",
            Self::Shape => "Traffic shapes, for -t or [[traffic]]",
            Self::LogFormat => "Log formats, which are recognised without a flag",
        }
    }
}

struct Entry {
    kind: Kind,
    /// The main name, and then any aliases.
    names: Vec<&'static str>,
    schema: Value,
}

fn entries() -> Vec<Entry> {
    let generator = &mut SchemaSettings::default()
        .with(|settings| settings.inline_subschemas = true)
        .into_generator();
    let mut entries = Vec::new();
    let mut add = |kind, names: &[&'static str], schema: Schema| {
        let (names, schema) = (names.to_vec(), schema.to_value());
        entries.push(Entry {
            kind,
            names,
            schema,
        });
    };
    let products = AlgorithmConfig::PRODUCTS.chunks(1);
    for names in AlgorithmConfig::ALGORITHMS.iter().copied().chain(products) {
        let schema = AlgorithmConfig::schema(names[0], generator);
        let is_product = schema.get("x-recorded").is_some();
        add(
            if is_product {
                Kind::Product
            } else {
                Kind::Algorithm
            },
            names,
            schema,
        );
    }
    for stage in STAGES {
        add(Kind::Stage, &[stage.name], (stage.schema)(generator));
    }
    for shape in SHAPES {
        add(Kind::Shape, &[shape.name], (shape.schema)(generator));
    }
    add(
        Kind::Shape,
        &[Source::TRACE],
        TraceConfig::json_schema(generator),
    );
    for (title, description) in format_summaries().unique_by(|(title, _)| *title) {
        add(
            Kind::LogFormat,
            &[title],
            json_schema!({ "description": description }),
        );
    }
    entries
}

/// Describes everything called `name`. Without a name, or with that of a kind, it lists names.
pub fn run(name: Option<&str>) -> Result<Printout, SpecError> {
    let entries = entries();
    let Some(name) = name else {
        return Ok(overview(entries.iter().collect()));
    };
    let wanted = name.to_lowercase().replace('_', "-");
    let of_kind = entries
        .iter()
        .filter(|entry| wanted.trim_end_matches('s') == entry.kind.name().replace(' ', "-"));
    let named = entries.iter().filter(|entry| entry.is_called(&wanted));
    match (named.collect_vec(), of_kind.collect_vec()) {
        (named, _) if !named.is_empty() => Ok(details(&named)),
        (_, of_kind) if !of_kind.is_empty() => Ok(overview(of_kind)),
        _ => {
            let names = entries.iter().flat_map(|entry| &entry.names).unique();
            Err(SpecError::unknown("name", name, &names.collect_vec()))
        }
    }
}

fn overview(entries: Vec<&Entry>) -> Printout {
    let mut printout = Printout::default();
    let mut data = Table::new(["kind", "name", "summary"]);
    for (kind, entries) in &entries.into_iter().chunk_by(|entry| entry.kind) {
        let mut table = Table::new(["name", "summary"]);
        for entry in entries {
            let summary = entry.description().next().unwrap_or_default();
            table.push([entry.names.join(", ").into(), summary.as_str().into()]);
            data.push([kind.name().into(), entry.names[0].into(), summary.into()]);
        }
        printout.blocks.push(Block::Heading(kind.heading().into()));
        printout.table(table);
    }
    printout.data = Some(data);
    printout
        .footer
        .push("`limsim list NAME` shows the keys of one.".into());
    printout
}

fn details(entries: &[&Entry]) -> Printout {
    let mut printout = Printout::default();
    let mut data = Table::new(["key", "default", "meaning", "spellings"]);
    for entry in entries {
        let title = format!("{} ({})", entry.names.join(", "), entry.kind.name());
        printout.blocks.push(Block::Heading(title));
        printout.text(entry.description());
        let mut table = Table::new(["key", "default", "meaning"]);
        for (key, schema) in entry
            .keys()
            .filter(|(_, schema)| schema["x-spelling-of"].is_null())
        {
            let (default, meaning) = (entry.default_of(key, schema), meaning(schema));
            let spellings = entry
                .keys()
                .filter(|(_, other)| other["x-spelling-of"] == json!(key));
            let spellings = spellings.map(|(spelling, _)| spelling).join(" ");
            table.push([key, &default, &meaning].map(|text| text.as_str().into()));
            data.push([key.clone(), default, meaning, spellings].map(Into::into));
        }
        if !table.rows.is_empty() {
            printout.table(table);
        }
        printout.text(entry.product_notes());
    }
    printout.data = Some(data);
    printout
}

impl Entry {
    /// A log format has only a title, so it answers to any word of that too.
    fn is_called(&self, wanted: &str) -> bool {
        let mut words = self
            .names
            .iter()
            .flat_map(|name| name.split(' ').chain([*name]));
        words.any(|word| word.eq_ignore_ascii_case(wanted))
    }

    /// A sentence for each line. The first is the summary.
    fn description(&self) -> impl Iterator<Item = String> {
        let text = text(&self.schema["description"])
            .split_whitespace()
            .join(" ");
        let sentences = text
            .split_inclusive(". ")
            .map(|sentence| sentence.trim().to_owned());
        sentences.collect_vec().into_iter()
    }

    fn keys(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.schema["properties"].as_object().into_iter().flatten()
    }

    fn default_of(&self, key: &str, schema: &Value) -> String {
        if items(&self.schema["required"]).contains(&json!(key)) || schema["x-required"] == true {
            return "required".into();
        }
        text(&schema["default"])
    }

    fn product_notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        let spellings = self
            .keys()
            .filter(|(_, schema)| !schema["x-spelling-of"].is_null());
        for (label, names) in [
            ("Also spelled", spellings.map(|(key, _)| key).join(", ")),
            (
                "Not modelled",
                items(&self.schema["x-unmodelled"])
                    .iter()
                    .map(text)
                    .join(", "),
            ),
        ] {
            notes.extend((!names.is_empty()).then(|| format!("{label}: {names}.")));
        }
        notes.extend(
            self.schema
                .get("x-recorded")
                .map(|version| match version.as_str() {
                    Some(version) => {
                        format!("It gives the verdicts that were recorded from version {version}.")
                    }
                    None => "It follows the product's source, and has not been recorded.".into(),
                }),
        );
        notes
    }
}

/// A key's description, and its values if it has a few named ones.
fn meaning(schema: &Value) -> String {
    let named = items(&schema["oneOf"])
        .iter()
        .map(|variant| &variant["const"]);
    let values = named
        .chain(items(&schema["enum"]))
        .filter_map(Value::as_str)
        .join(", ");
    let description = text(&schema["description"]).split_whitespace().join(" ");
    if values.is_empty() {
        return description;
    }
    format!("{description} One of: {values}.").trim().into()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}
