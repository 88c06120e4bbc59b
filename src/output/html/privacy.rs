//! Keeps the clients that a user typed out of the page of an anonymized trace.

use std::cmp::Reverse;

use itertools::Itertools;

use crate::scenario::Scenario;
use crate::traffic::Origin;

pub struct Privacy<'a> {
    pub is_anonymous: bool,
    /// The longest first, so that no part of one is left over from covering another.
    clients: Vec<&'a String>,
}

impl<'a> Privacy<'a> {
    pub fn of(scenario: &'a Scenario) -> Self {
        let is_anonymous = (scenario.plan.sources.iter())
            .any(|source| matches!(&source.origin, Origin::Recorded(trace) if trace.anonymize));
        let clients = (scenario.plan.stages())
            .flat_map(|part| &part.selection.except_clients)
            .map(|pattern| &pattern.text)
            .filter(|client| is_anonymous && !client.is_empty())
            .unique()
            .sorted_by_key(|client| Reverse(client.len()));
        Self {
            is_anonymous,
            clients: clients.collect(),
        }
    }

    /// Text that may hold a SPEC, without the clients that it lists.
    pub fn cover(&self, text: &str) -> String {
        let Some((before, listed)) = text.split_once("except_clients") else {
            return text.into();
        };
        let covered = (self.clients.iter())
            .fold(listed.to_owned(), |text, client| text.replace(*client, "…"));
        format!("{before}except_clients{covered}")
    }
}
