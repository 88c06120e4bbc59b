//! What every run needs to know about its requests, whatever its limiters ask.

use std::sync::Arc;

use crate::collections::Column;
use crate::units::Cost;

/// An index into [`RequestTable::class_names`].
pub type Class = u32;

/// Columns that are indexed by a request's [`super::EntryId`].
#[derive(Debug, Clone)]
pub struct RequestTable {
    pub costs: Arc<Column<Cost>>,
    pub classes: Arc<Column<Class>>,
    pub class_names: Vec<String>,
    /// For each class, whether it is known to be bots.
    pub bot_classes: Vec<bool>,
    /// Whether the user agent says that a bot sent the request.
    pub declared_bots: Arc<Column<bool>>,
    /// Whether a bot did send it, as far as is known. No server sees this.
    pub bots: Arc<Column<bool>>,
    /// Whether the real server refused it, if any source knows.
    pub refused: Option<Arc<Column<bool>>>,
}

impl RequestTable {
    /// The two classes of a log that has user agents and no name.
    pub const PEOPLE: &str = "people";
    pub const BOTS: &str = "bots";

    pub fn has_costs(&self) -> bool {
        *self.costs != Column::Same(1)
    }
}
