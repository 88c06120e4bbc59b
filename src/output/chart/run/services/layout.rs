//! Which services of a policy are drawn, and where.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use crate::output::chart::run::view::{most, ratio};
use crate::output::services::System;
use crate::sim::{BACKEND, Policy};

const MAX_COLUMNS: usize = 5;
const MAX_ROWS: usize = 3;

pub struct Layout {
    /// The column and the row of each service that is drawn.
    pub places: BTreeMap<usize, (usize, usize)>,
    /// How many services that users reach are not drawn.
    pub left_out: usize,
}

pub fn callees(policy: &Policy, service: usize) -> impl Iterator<Item = usize> {
    policy.services[service].calls.iter().map(|call| call.to)
}

/// For each service that users reach, the most calls that lead from the backend to it.
pub fn depths(policy: &Policy) -> BTreeMap<usize, usize> {
    let (mut depths, mut level) = (BTreeMap::new(), BTreeSet::from([0]));
    for depth in 0..policy.services.len() {
        depths.extend(level.iter().map(|&service| (service, depth)));
        level = (level.iter().flat_map(|&service| callees(policy, service))).collect();
    }
    depths
}

/// The services of these systems, the most important first, each with whether it matters at all.
/// Those that gave way first lead, then those on the way to them, and then others in trouble.
/// The share of failed calls, and then the utilization, settle ties.
pub fn by_importance(systems: &[System<'_>]) -> Vec<(usize, bool)> {
    let paths = systems
        .iter()
        .filter_map(|system| Some(system.diagnose()?.path));
    let paths = paths.collect_vec();
    let importance = |id: usize| {
        let is_first = paths.iter().any(|path| path.last() == Some(&id));
        let is_on_path = paths.iter().any(|path| path.contains(&id));
        let is_troubled = (systems.iter()).any(|it| it.worst_incident(id).is_some());
        let services = systems.iter().map(|it| &it.results.services[id]);
        let failing = services
            .clone()
            .map(|it| ratio(it.calls() - it.succeeded, it.calls()));
        let shares = [most(failing), most(services.map(|it| it.utilization))];
        let reasons = [id == BACKEND, is_first, is_on_path, is_troubled];
        (reasons, shares.map(|share| (share * 100.0) as u32))
    };
    let reached = systems.iter().flat_map(|it| depths(it.policy).into_keys());
    let ranked = reached.unique().map(|id| (Reverse(importance(id)), id));
    let ranked = ranked.sorted();
    ranked
        .map(|(Reverse((reasons, _)), id)| (id, reasons.contains(&true)))
        .collect()
}

impl Layout {
    /// Chooses the services to draw for `systems` that all have the same calls. If not all fit and
    /// some are in trouble, only those are drawn.
    pub fn new(systems: &[System<'_>]) -> Self {
        let (depths, ranked) = (depths(systems[0].policy), by_importance(systems));
        let all = Self::of(&depths, ranked.iter().map(|&(id, _)| id));
        let important = ranked.iter().filter(|(_, matters)| *matters);
        if all.left_out == 0 || important.clone().count() == 1 {
            return all;
        }
        Self::of(&depths, important.map(|&(id, _)| id))
    }

    /// Places as many of the `services` as fit, in a column for each depth.
    fn of(depths: &BTreeMap<usize, usize>, services: impl Iterator<Item = usize>) -> Self {
        let mut columns: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for id in services {
            let rows = columns.get(&depths[&id]).map(Vec::len);
            if rows.map_or(columns.len() < MAX_COLUMNS, |rows| rows < MAX_ROWS) {
                columns.entry(depths[&id]).or_default().push(id);
            }
        }
        let mut places = BTreeMap::new();
        for (column, ids) in columns.into_values().enumerate() {
            let rows = ids.into_iter().sorted().enumerate();
            places.extend(rows.map(|(row, id)| (id, (column, row))));
        }
        let left_out = depths.len() - places.len();
        Self { places, left_out }
    }

    /// The nearest drawn service that reaches this one, if it does so only through others that are
    /// left out.
    pub fn distant_caller(&self, system: &System<'_>, id: usize) -> Option<usize> {
        let callers = system.leading_to(id).into_iter().rev().skip(1);
        let nearest = callers
            .into_iter()
            .find(|caller| self.places.contains_key(caller))?;
        (!callees(system.policy, nearest).contains(&id)).then_some(nearest)
    }
}
