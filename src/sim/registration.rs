//! Makes a stage a value of `algorithm`, by pairing its name with a reader and a schema of its keys.

use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;

use super::StageConfig;
use crate::config::{SpecError, Table};
use crate::limiter::{Declaration, declared_schema};

/// Reads a stage's own keys from its table. The first argument is the value of `algorithm`.
type Reader = fn(&str, &mut Table) -> Result<Arc<dyn StageConfig>, SpecError>;

/// A value of `algorithm`, and how to read the other keys that go with it.
pub struct Registration {
    pub name: &'static str,
    pub(super) read: Reader,
    pub schema: fn(&mut SchemaGenerator) -> Schema,
}

pub(super) const fn register<C>(name: &'static str) -> Registration
where
    C: StageConfig + DeserializeOwned + JsonSchema + 'static,
{
    Registration {
        name,
        read: |_, table| Ok(Arc::new(table.finish::<C>()?)),
        schema: C::json_schema,
    }
}

/// The settings of a stage that models a product, which are also read in the product's spellings.
pub trait ProductStage: DeserializeOwned + JsonSchema + 'static {
    fn declaration() -> Declaration;
}

pub(super) const fn register_product<C: StageConfig + ProductStage>(
    name: &'static str,
) -> Registration {
    Registration {
        name,
        read: |name, table| {
            let declaration = C::declaration();
            let mut table = declaration.respell::<C>(name, table)?;
            Ok(Arc::new(declaration.finish::<C>(&mut table)?))
        },
        schema: |generator| declared_schema::<C>(&C::declaration(), generator),
    }
}
