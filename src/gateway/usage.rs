//! What each limit and each route of a config did in one run.

use foldhash::{HashMap, HashSet};

use super::values::RequestId;
use crate::metrics::PolicyResults;
use crate::request::{ClientId, EntryId};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    pub requests: u64,
    pub delayed: u64,
    pub rejected: u64,
    /// The requests that a limit in dry run would have rejected.
    pub would_reject: u64,
    /// The clients with a request that was delayed, rejected or would have been rejected.
    pub clients_hit: u64,
}

/// What a limit did to a request that it did not pass at once.
#[derive(Debug, Clone, Copy)]
pub enum Hit {
    Delayed,
    Rejected,
    WouldReject,
}

#[derive(Debug, Clone, Default)]
pub struct Usage {
    /// The counts of each nginx zone or HAProxy table.
    pub limits: Vec<Counts>,
    /// The counts of each nginx location, or of each HAProxy frontend and backend.
    pub routes: Vec<Counts>,
    /// For each client, how many requests a limit in dry run would have rejected.
    pub would_reject: HashMap<ClientId, u64>,
    /// Whether each line of a log was rejected. The list ends at the last rejected line.
    rejected: Vec<bool>,
    /// Each client that was hit, with the limit and the route where that happened.
    hits: HashSet<(ClientId, u32, u32)>,
}

impl Usage {
    /// The usage of a policy's config, if it has one.
    pub fn of(results: &PolicyResults) -> Option<&Self> {
        results
            .stage_results
            .iter()
            .find_map(|result| result.downcast_ref())
    }

    pub(super) fn new(limits: usize, routes: usize) -> Self {
        Self {
            limits: vec![Counts::default(); limits],
            routes: vec![Counts::default(); routes],
            ..Self::default()
        }
    }

    pub(super) fn record(&mut self, hit: Hit, request: RequestId, limit: usize, route: usize) {
        for counts in [&mut self.limits[limit], &mut self.routes[route]] {
            match hit {
                Hit::Delayed => counts.delayed += 1,
                Hit::Rejected => counts.rejected += 1,
                Hit::WouldReject => counts.would_reject += 1,
            }
        }
        self.hits
            .insert((request.client, limit as u32, route as u32));
        if let Hit::WouldReject = hit {
            *self.would_reject.entry(request.client).or_default() += 1;
        }
        if let Hit::Rejected = hit {
            let entry = request.entry as usize;
            self.rejected
                .resize(self.rejected.len().max(entry + 1), false);
            self.rejected[entry] = true;
        }
    }

    /// Whether the request on a line of a log was rejected.
    pub fn is_rejected(&self, entry: EntryId) -> bool {
        self.rejected.get(entry as usize) == Some(&true)
    }

    /// Fills in `clients_hit` at the end of the run.
    pub(super) fn finished(mut self) -> Self {
        let (mut of_limits, mut of_routes) = (HashSet::default(), HashSet::default());
        for (client, limit, route) in std::mem::take(&mut self.hits) {
            self.limits[limit as usize].clients_hit += u64::from(of_limits.insert((client, limit)));
            self.routes[route as usize].clients_hit += u64::from(of_routes.insert((client, route)));
        }
        self
    }
}
