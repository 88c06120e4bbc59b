//! Flags whose value is a variant of an enum. The enum's JSON Schema supplies their names and help.

use std::ffi::OsStr;
use std::marker::PhantomData;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Arg, Command, Error};
use schemars::{JsonSchema, schema_for};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Parses a value in any letter case, and lists the variants in help and completions.
#[derive(Clone)]
pub struct Choices<T>(pub Vec<PossibleValue>, pub PhantomData<T>);

pub fn choices<T: JsonSchema>() -> Choices<T> {
    Choices(variants(schema_for!(T).as_value()), PhantomData)
}

/// The variants that a schema allows. There are none if it does not describe an enum.
pub fn variants(schema: &Value) -> Vec<PossibleValue> {
    let list = |key: &str| schema[key].as_array().into_iter().flatten();
    // clap takes only static names.
    let named = |name: &Value| Some(PossibleValue::new(&*name.as_str()?.to_owned().leak()));
    let help = schema["description"].as_str().unwrap_or_default();
    let documented = named(&schema["const"]).map(|variant| variant.help(help.to_owned()));
    (list("enum").filter_map(named).chain(documented))
        .chain(list("oneOf").flat_map(variants))
        .collect()
}

impl<T: DeserializeOwned + Clone + Send + Sync + 'static> TypedValueParser for Choices<T> {
    type Value = T;

    fn parse_ref(&self, command: &Command, arg: Option<&Arg>, value: &OsStr) -> Result<T, Error> {
        serde_json::from_value(value.to_string_lossy().to_lowercase().into()).map_err(|_| {
            let listed = PossibleValuesParser::new(self.0.clone()).parse_ref(command, arg, value);
            listed.expect_err("the schema lists only valid names")
        })
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(self.0.iter().cloned()))
    }
}
