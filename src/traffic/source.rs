//! One `[[traffic]]` table.

use std::path::Path;

use super::shapes::SHAPES;
use super::synthetic::Synthetic;
use crate::config::{Place, SpecError, Table};
use crate::logs::TraceConfig;
use crate::request::{ClassRule, Field, FieldTest, Pattern, PatternKind};

#[derive(Debug, Clone)]
pub enum Origin {
    Synthetic(Box<Synthetic>),
    Recorded(Box<TraceConfig>),
}

/// A source of requests, with valid settings. If it is a trace, its files are not yet read.
#[derive(Debug, Clone)]
pub struct Source {
    /// Its class in reports. Sources with one name are one class.
    pub name: Option<String>,
    pub shape: &'static str,
    pub origin: Origin,
    /// Where it was written, unless flags made it.
    pub place: Option<Place>,
}

impl Source {
    pub const TRACE: &str = "trace";

    /// Reads a table, whose file names are relative to the folder `base`.
    pub fn read(table: &mut Table, base: &Path) -> Result<Self, SpecError> {
        let names: Vec<_> = SHAPES
            .iter()
            .map(|shape| shape.name)
            .chain([Self::TRACE])
            .collect();
        let shape = table.choice("shape", &names)?;
        let name = table.name()?;
        let origin = match SHAPES.iter().find(|known| known.name == shape) {
            Some(shape) => Origin::Synthetic(Box::new(Synthetic::read(shape, table, base)?)),
            None => Origin::Recorded(Box::new(table.finish()?)),
        };
        Ok(Self {
            name,
            shape,
            origin,
            place: Some(table.place().clone()),
        })
    }

    pub fn from_spec(spec: &str) -> Result<Self, SpecError> {
        Self::read(&mut Table::from_spec("shape", spec)?, Path::new(""))
    }

    pub fn recorded(config: TraceConfig) -> Self {
        Self {
            name: None,
            shape: Self::TRACE,
            origin: Origin::Recorded(Box::new(config)),
            place: None,
        }
    }

    pub fn class_rules(&self) -> &[ClassRule] {
        match &self.origin {
            Origin::Recorded(config) => &config.classes,
            Origin::Synthetic(_) => &[],
        }
    }

    pub fn class_tests(&self) -> impl Iterator<Item = FieldTest> {
        self.class_rules().iter().flat_map(ClassRule::tests)
    }

    /// A test for each value that the source's table states, for finding the secret ones.
    pub fn written_values(&self) -> Vec<FieldTest> {
        let Origin::Synthetic(synthetic) = &self.origin else {
            return self.class_tests().collect();
        };
        let test = |(field, text): (&Field, &String)| FieldTest {
            setting: "fields".into(),
            field: field.clone(),
            patterns: vec![Pattern {
                text: text.clone(),
                kind: PatternKind::Exact,
            }],
        };
        synthetic.settings.fields.iter().map(test).collect()
    }

    /// An error that points at the source's table.
    pub fn error(&self, message: impl std::fmt::Display) -> SpecError {
        self.locate(SpecError::unplaced(message))
    }

    pub(super) fn locate(&self, error: SpecError) -> SpecError {
        self.place.iter().fold(error, SpecError::or_at)
    }
}
