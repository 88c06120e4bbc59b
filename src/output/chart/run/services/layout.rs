//! Which services of a policy are drawn, and where.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use crate::metrics::ServiceResults;
use crate::sim::Policy;

const MAX_COLUMNS: usize = 5;
const MAX_ROWS: usize = 3;

pub struct Layout {
    /// The column and the row of each service that is drawn.
    pub places: BTreeMap<usize, (usize, usize)>,
    /// How many services that users reach are not drawn.
    pub left_out: usize,
}

fn callees(policy: &Policy, service: usize) -> impl Iterator<Item = usize> {
    policy.services[service].calls.iter().map(|call| call.to)
}

/// For each service that users reach, the most calls that lead from the backend to it.
fn depths(policy: &Policy) -> BTreeMap<usize, usize> {
    let (mut depths, mut level) = (BTreeMap::new(), BTreeSet::from([0]));
    for depth in 0..policy.services.len() {
        depths.extend(level.iter().map(|&service| (service, depth)));
        level = (level.iter().flat_map(|&service| callees(policy, service))).collect();
    }
    depths
}

impl Layout {
    /// Chooses the services to draw. The backend and the service that gave way `first` are always
    /// drawn. The others that gave way come next, and then those that wasted most or were busiest.
    pub fn new(policy: &Policy, services: &[ServiceResults], first: Option<usize>) -> Self {
        let depths = depths(policy);
        let importance = |&id: &usize| {
            let service = &services[id];
            let (is_needed, gave_way) = (id == 0 || Some(id) == first, service.gave_way.is_some());
            Reverse((
                is_needed,
                gave_way,
                service.wasted,
                (service.utilization * 1e3) as u32,
            ))
        };
        let mut columns: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for id in depths.keys().copied().sorted_by_key(importance) {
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

    /// The drawn services that one calls, directly or through services that are left out.
    pub fn callees(&self, policy: &Policy, from: usize) -> BTreeSet<usize> {
        let (mut reached, mut pending) = (BTreeSet::new(), vec![from]);
        while let Some(service) = pending.pop() {
            let new = callees(policy, service).filter(|&callee| reached.insert(callee));
            pending.extend(new.filter(|callee| !self.places.contains_key(callee)));
        }
        reached.retain(|callee| self.places.contains_key(callee));
        reached
    }
}
