//! The route and the keys of every request, found once for all runs on the same traffic.

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use itertools::Itertools;
use rayon::prelude::*;

use super::Config;
use super::cache::RouteCache;
use super::keys::Keys;
use super::limits::{LimitKind, Line};
use super::phases::Route;
use super::router::Router;
use crate::gateway::inputs::{Binding, Input};
use crate::gateway::rows::Rows;
use crate::gateway::unknown::{Cause, Known, Unknown};
use crate::gateway::values::{Interner, Memo, RequestId, Value};
use crate::limiter::{FETCHED_TOGETHER, Key};
use crate::traffic::Traffic;
use crate::units::counted;

/// Each thread evaluates the distinct values of its own rows, so more threads repeat more work.
const MAX_THREADS: usize = 4;
const MIN_ROWS_PER_THREAD: usize = 50_000;

/// The key of a zone that skips a request.
pub const NO_KEY: Key = 0;

#[derive(Debug)]
pub struct Routes {
    rows: Rows,
    pub routes: IndexSet<Route, RandomState>,
    /// For each row, the place of its route and then its keys.
    cells: Vec<u32>,
    width: usize,
    /// By zone, the text of each key.
    pub keys: Vec<Interner>,
    pub notes: Vec<String>,
}

impl Config {
    /// The lines that a route's requests have keys for, in order.
    pub fn lines_of(&self, route: &Route) -> impl Iterator<Item = &Line> {
        let levels = route
            .checks
            .into_iter()
            .flatten()
            .map(|(kind, block)| self.blocks[block as usize].level(kind));
        levels.flat_map(|level| self.limits.lines_of(level))
    }
}

impl Routes {
    pub fn find(config: &Config, traffic: &Traffic, bindings: &[Binding]) -> anyhow::Result<Self> {
        if let Some((at, message)) = config.servers.unfilled_name() {
            return Err(config.sources.error(*at, message));
        }
        let most_lines = |kind| {
            config
                .blocks
                .iter()
                .map(|block| block.level(kind).lines.len())
                .max()
        };
        let width = 1 + LimitKind::ALL
            .into_iter()
            .filter_map(most_lines)
            .sum::<usize>();
        let rows = Rows::of(traffic)?;
        let mut cells = vec![0; rows.len() * width];
        let threads = rayon::current_num_threads().min(MAX_THREADS);
        let share = rows.len().div_ceil(threads).max(MIN_ROWS_PER_THREAD);
        let route_part = |(part, cells): (usize, &mut [u32])| -> Known<_> {
            let mut cache = RouteCache::new(config, bindings);
            let (mut numbers, mut requests) = (part * share.., Vec::new());
            for cells in cells.chunks_mut(FETCHED_TOGETHER * width) {
                let numbers = numbers.by_ref().take(cells.len() / width);
                requests.clear();
                requests.extend(numbers.map(|row| rows.request(row)));
                cache.route(&requests, cells)?;
            }
            Ok(cache)
        };
        let parts: Vec<_> = cells
            .par_chunks_mut(share * width)
            .enumerate()
            .map(route_part)
            .collect();
        let explained = |unknown: Unknown| unknown.error(&config.sources, &config.inputs);
        let mut found = Self {
            rows,
            routes: IndexSet::default(),
            cells: Vec::new(),
            width,
            keys: vec![Interner::default(); config.limits.zones.len()],
            notes: Vec::new(),
        };
        let (mut counts, mut unknown_hosts) = (Vec::new(), Vec::new());
        let mut field_keys = found.keys.iter().map(|_| Memo::default()).collect_vec();
        for (part, cells) in parts.into_iter().zip(cells.chunks_mut(share * width)) {
            let RouteCache { router, routes, .. } = part.map_err(explained)?;
            found.merge(&router, &routes, cells, &mut field_keys, &mut counts);
            let unknown = router
                .hosts
                .iter()
                .filter(|(_, listeners)| listeners.all.iter().all(|listener| !listener.is_named));
            let name = |(host, _): &(Value, _)| {
                String::from_utf8_lossy(&router.request.values.text(*host)).into_owned()
            };
            unknown_hosts.extend(unknown.map(name).filter(|name| !name.is_empty()).take(3));
        }
        found.cells = cells;
        if traffic.traces().next().is_some() {
            found
                .ensure_durations(config, bindings)
                .map_err(explained)?;
            found.notes = found.notes_on(config, &counts, &unknown_hosts);
            if traffic.traces().any(|trace| trace.unresolved_forwarding) {
                found.notes.extend(found.note_on_proxy(config));
            }
        }
        Ok(found)
    }

    /// Replaces one thread's own numbers of routes and keys with those of all threads.
    /// `field_keys` has for each zone the keys of those values that all threads number alike.
    fn merge(
        &mut self,
        router: &Router<'_>,
        routes: &IndexSet<Route, RandomState>,
        cells: &mut [u32],
        field_keys: &mut [Memo],
        counts: &mut Vec<u64>,
    ) {
        let (config, values) = (router.request.config, &router.request.values);
        let shared = |route: &Route| {
            (
                self.routes.insert_full(*route).0,
                config.lines_of(route).map(|line| line.zone).collect_vec(),
            )
        };
        let routes = routes.iter().map(shared).collect_vec();
        counts.resize(self.routes.len(), 0);
        let mut own_keys = self.keys.iter().map(|_| Memo::default()).collect_vec();
        for cells in cells.chunks_exact_mut(self.width) {
            let (route, zones) = &routes[cells[0] as usize];
            cells[0] = *route as u32;
            counts[*route] += 1;
            for (cell, &zone) in cells[1..].iter_mut().zip(zones) {
                let value = Value(*cell);
                if value == Value::EMPTY {
                    continue;
                }
                let memo = if values.is_of_field(value) {
                    &mut field_keys[zone]
                } else {
                    &mut own_keys[zone]
                };
                *cell = memo.get(value).unwrap_or_else(|| {
                    let key = self.keys[zone].intern(&values.text(value));
                    memo.insert(value, key);
                    key
                });
            }
        }
    }

    fn ensure_durations(&self, config: &Config, bindings: &[Binding]) -> Known<()> {
        let mut lines = self.routes.iter().flat_map(|route| config.lines_of(route));
        match lines.find(|line| config.limits.zones[line.zone].kind() == LimitKind::Connections) {
            Some(line) if matches!(bindings[Input::DURATION.index()], Binding::Missing) => {
                Err(Cause::Missing(Input::DURATION).at(line.at))
            }
            _ => Ok(()),
        }
    }

    fn notes_on(&self, config: &Config, counts: &[u64], unknown_hosts: &[String]) -> Vec<String> {
        let most_taken = |is_picked: &dyn Fn(&Route) -> bool| {
            let picked = self
                .routes
                .iter()
                .zip(counts)
                .filter(|(route, _)| is_picked(route))
                .collect_vec();
            let requests = counted(picked.iter().map(|(_, count)| **count).sum(), "request");
            picked
                .into_iter()
                .max_by_key(|(_, count)| **count)
                .map(|(route, _)| (*route, requests))
        };
        let mut notes = Vec::new();
        if let Some((
            Route {
                missing_file: Some(at),
                ..
            },
            requests,
        )) = most_taken(&|route| route.missing_file.is_some())
        {
            notes.push(format!(
                "{}: a log does not say which files exist, so each was taken to be missing, which led {requests} to a limit. Name those that exist with --file, as in --file '*.css'",
                config.sources.short_name(at)
            ));
        }
        let is_misrouted = |route: &Route| {
            route.is_unknown_host && config.server(route.block as usize).name().is_some()
        };
        if let Some((route, requests)) =
            most_taken(&is_misrouted).filter(|_| !unknown_hosts.is_empty())
        {
            let server = config.server_of(route.block as usize);
            notes.push(format!(
                "{}: this server took {requests} for hosts that no server_name matches, such as {}. If other files serve those, pass the whole config",
                config.sources.short_name(config.blocks[server].at),
                unknown_hosts.iter().unique().take(3).join(", ")
            ));
        }
        notes
    }

    /// For a log in which most requests came through a proxy.
    fn note_on_proxy(&self, config: &Config) -> Option<String> {
        let (keys, mut direct) = (
            Keys::of(config),
            self.routes.iter().filter(|route| {
                config.blocks[route.block as usize]
                    .settings
                    .real_ip
                    .proxies
                    .is_none()
            }),
        );
        let zone = direct.find_map(|route| {
            let mut zones = config
                .lines_of(route)
                .map(|line| &config.limits.zones[line.zone]);
            zones.find(|zone| keys.has_address(&zone.key))
        })?;
        Some(format!(
            "{}: real-ip-missing: most requests carry a forwarded address, but no set_real_ip_from trusts their proxy, so its clients share one key in the zone {}",
            config.sources.short_name(zone.at),
            zone.name
        ))
    }

    pub fn keys_per_row(&self) -> usize {
        self.width - 1
    }

    #[inline]
    pub fn row(&self, request: RequestId) -> usize {
        self.rows.row(request)
    }

    /// The place of a row's route, and its keys.
    #[inline]
    pub fn of(&self, row: usize) -> (usize, &[Key]) {
        let cells = &self.cells[row * self.width..][..self.width];
        (cells[0] as usize, &cells[1..])
    }
}
