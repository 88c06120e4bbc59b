//! Which requests a policy's figures are about.

use super::RunSettings;
use crate::request::{Batch, Request, Scope};
use crate::units::Nanos;

/// Keeps the requests that are measured. The others are simulated all the same.
#[derive(Debug)]
pub(super) struct Filter {
    start: Nanos,
    scopes: Option<Vec<Scope>>,
    kept: Batch,
}

impl Filter {
    pub fn new(settings: &RunSettings, policy: &str) -> Self {
        Self {
            start: settings.measured.start,
            scopes: settings.scopes.get(policy).cloned(),
            kept: Batch::default(),
        }
    }

    pub fn is_scoped(&self) -> bool {
        self.scopes.is_some()
    }

    #[inline]
    pub fn keeps(&self, request: Request) -> bool {
        let covers = |scope: &Scope| scope.covers(request.client, request.entry);
        request.arrival() >= self.start
            && (self.scopes.as_ref()).is_none_or(|scopes| scopes.iter().any(covers))
    }

    pub fn apply<'a>(&'a mut self, batch: &'a Batch) -> &'a Batch {
        if !self.is_scoped() {
            return self.kept.arrived_from(self.start, batch);
        }
        let rows: Vec<u32> = (0..batch.len() as u32)
            .filter(|&row| self.keeps(batch.get(row as usize)))
            .collect();
        self.kept.view(batch, &rows)
    }
}
