//! A running nginx: its zones, and the verdict on a request whose route is known.

use itertools::izip;

use super::Config;
use super::limits::{Allowance, Level, LimitKind, Limits};
use super::routes::{NO_KEY, Routes};
use crate::gateway::running::{Decision, Running, Verdict};
use crate::gateway::unknown::Known;
use crate::gateway::usage::{Hit, Usage};
use crate::gateway::values::RequestId;
use crate::limiter::{self, FETCHED_TOGETHER, Key, nginx};
use crate::units::Nanos;

pub struct Nginx<'a> {
    limits: &'a Limits,
    routes: &'a Routes,
    plans: Vec<Plan>,
    /// By line, unless it is a `limit_conn`.
    lines: Vec<Option<nginx::Nginx>>,
    /// By zone: the states of a `limit_req_zone`, and each key's open requests in the other kind.
    zones: Vec<Option<nginx::Zone>>,
    open: Vec<Vec<u32>>,
    usage: Usage,
    /// The first row whose keys have not been fetched, and for each zone a list to fetch them with.
    fetched_until: usize,
    next_keys: Vec<Vec<Key>>,
}

/// The limits of one route.
#[derive(Default)]
struct Plan {
    location: usize,
    /// By kind of limit.
    checks: [Check; 2],
    has_connections_first: bool,
    /// The zone of each of a request's keys.
    zones: Vec<usize>,
}

#[derive(Clone, Default)]
struct Check {
    level: Level,
    /// The place of its first line's key among the request's keys.
    first_key: usize,
}

impl Check {
    /// Each line that has a key for the request, and that key.
    #[inline]
    fn keyed(&self, keys: &[Key]) -> impl Iterator<Item = (usize, Key)> {
        let keys = keys[self.first_key..].iter().copied();
        self.level
            .lines
            .clone()
            .zip(keys)
            .filter(|(_, key)| *key != NO_KEY)
    }
}

impl<'a> Nginx<'a> {
    pub fn new(config: &Config, limits: &'a Limits, routes: &'a Routes) -> Self {
        let plan = |route: &super::phases::Route| {
            let mut plan = Plan {
                location: config.location_of(route.block as usize),
                has_connections_first: matches!(route.checks[0], Some((LimitKind::Connections, _))),
                ..Plan::default()
            };
            for (kind, block) in route.checks.into_iter().flatten() {
                let level = config.blocks[block as usize].level(kind).clone();
                let (first_key, lines) = (plan.zones.len(), &limits.lines[level.lines.clone()]);
                plan.zones.extend(lines.iter().map(|line| line.zone));
                plan.checks[kind as usize] = Check { level, first_key };
            }
            plan
        };
        let mut largest: Vec<Option<&nginx::Config>> = vec![None; limits.zones.len()];
        let (mut open, mut lines) = (vec![Vec::new(); limits.zones.len()], Vec::new());
        for line in &limits.lines {
            lines.push(match &line.allowance {
                Allowance::Requests(settings) => {
                    let both = largest[line.zone].into_iter().chain([settings]);
                    largest[line.zone] = both.max_by_key(|settings| settings.burst);
                    Some(settings.algorithm())
                }
                Allowance::Connections(_) => {
                    open[line.zone].resize(routes.keys[line.zone].len() as usize, 0);
                    None
                }
            });
        }
        let zones = izip!(&limits.zones, &routes.keys, largest).map(|(zone, keys, largest)| {
            let capacity = zone.capacity(config.key_bytes(&zone.key, keys));
            Some(nginx::Zone::new(largest?, keys.len(), capacity))
        });
        Self {
            limits,
            routes,
            plans: routes.routes.iter().map(plan).collect(),
            lines,
            zones: zones.collect(),
            open,
            usage: Usage::new(limits.zones.len(), config.blocks.len()),
            fetched_until: 0,
            next_keys: vec![Vec::new(); limits.zones.len()],
        }
    }

    /// Brings the states for the next rows into the processor's cache. A log's rows arrive nearly
    /// in order.
    #[inline(never)]
    fn fetch(&mut self, first: usize) {
        for (route, keys) in self.routes.starting_at(first).take(FETCHED_TOGETHER) {
            for (&zone, &key) in self.plans[route].zones.iter().zip(keys) {
                self.next_keys[zone].push(key);
            }
        }
        for (zone, keys) in self.zones.iter().zip(&mut self.next_keys) {
            zone.iter().for_each(|zone| zone.fetch(keys));
            keys.clear();
        }
        self.fetched_until = first + FETCHED_TOGETHER;
    }

    /// The first zone over its burst refuses, and then none is charged. Otherwise all are, and the
    /// longest delay applies.
    #[inline]
    fn limit_requests(
        &mut self,
        route: usize,
        keys: &[Key],
        now: Nanos,
        mut reason: Option<&mut Vec<String>>,
    ) -> (Verdict, Option<usize>) {
        let check = &self.plans[route].checks[LimitKind::Requests as usize];
        let (mut longest, mut delayed_by) = (Nanos::ZERO, None);
        for (line, key) in check.keyed(keys) {
            let place = self.limits.lines[line].zone;
            let (Some(zone), Some(line)) = (&mut self.zones[place], &self.lines[line]) else {
                continue;
            };
            self.usage.limits[place].requests += 1;
            if let Some(reason) = &mut reason {
                let dry_run = if check.level.is_dry_run {
                    " (dry run)"
                } else {
                    ""
                };
                reason.push(format!(
                    "{}: {}{dry_run}",
                    self.limits.zones[place].name,
                    zone.explain(line, now, key)
                ));
            }
            match zone.check(line, now, key) {
                limiter::Verdict::Reject(_) => return (Verdict::Reject, Some(place)),
                limiter::Verdict::Admit(wait) if wait > longest => {
                    (longest, delayed_by) = (wait, Some(place))
                }
                limiter::Verdict::Admit(_) => {}
            }
        }
        for (line, key) in check.keyed(keys) {
            if let (Some(zone), Some(line)) = (
                &mut self.zones[self.limits.lines[line].zone],
                &self.lines[line],
            ) {
                zone.charge(line, now, key);
            }
        }
        (Verdict::Admit(longest), delayed_by)
    }

    fn limit_connections(
        &mut self,
        route: usize,
        keys: &[Key],
        mut reason: Option<&mut Vec<String>>,
    ) -> (Verdict, Option<usize>) {
        for (line, key) in self.plans[route].checks[LimitKind::Connections as usize].keyed(keys) {
            let line = &self.limits.lines[line];
            let (open, &Allowance::Connections(most)) =
                (self.open[line.zone][key as usize], &line.allowance)
            else {
                continue;
            };
            self.usage.limits[line.zone].requests += 1;
            if let Some(reason) = &mut reason {
                reason.push(format!(
                    "{}: {open} of {most} are in progress",
                    self.limits.zones[line.zone].name
                ));
            }
            if open >= most {
                return (Verdict::Reject, Some(line.zone));
            }
        }
        self.count_open(route, keys, 1);
        (Verdict::Admit(Nanos::ZERO), None)
    }

    fn count_open(&mut self, route: usize, keys: &[Key], change: i32) {
        for (line, key) in self.plans[route].checks[LimitKind::Connections as usize].keyed(keys) {
            let open = &mut self.open[self.limits.lines[line].zone][key as usize];
            *open = open.saturating_add_signed(change);
        }
    }
}

impl Running for Nginx<'_> {
    fn decide(
        &mut self,
        request: RequestId,
        now: Nanos,
        has_waited: bool,
        mut reason: Option<&mut Vec<String>>,
    ) -> Known<Decision> {
        let row = self.routes.row(request);
        if row >= self.fetched_until {
            self.fetch(row);
        }
        let (route, keys) = self.routes.of(row);
        let Plan {
            location,
            has_connections_first,
            ..
        } = self.plans[route];
        let mut kinds = LimitKind::ALL;
        if has_connections_first {
            kinds.reverse();
        }
        self.usage.routes[location].requests += u64::from(!has_waited);
        let mut decision = Decision::PASS;
        for &kind in &kinds[usize::from(has_waited)..] {
            let level = &self.plans[route].checks[kind as usize].level;
            let is_dry_run = level.is_dry_run;
            if level.lines.is_empty() {
                continue;
            }
            if let Verdict::Admit(wait @ Nanos(1..)) = decision.verdict {
                decision.verdict = Verdict::Wait(wait);
                break;
            }
            let (verdict, limit) = match kind {
                LimitKind::Requests => self.limit_requests(route, keys, now, reason.as_deref_mut()),
                LimitKind::Connections => {
                    self.limit_connections(route, keys, reason.as_deref_mut())
                }
            };
            match (verdict, limit) {
                (Verdict::Reject, Some(limit)) if is_dry_run => {
                    self.usage
                        .record(Hit::WouldReject, request, limit, location)
                }
                (Verdict::Reject, Some(place)) => {
                    self.usage.record(Hit::Rejected, request, place, location);
                    if decision.connection.is_some() {
                        self.count_open(route, keys, -1);
                    }
                    return Ok(Decision {
                        verdict,
                        limit,
                        connection: None,
                    });
                }
                _ if kind == LimitKind::Connections => decision.connection = Some(row as u64),
                (_, Some(place)) if !is_dry_run => {
                    self.usage.record(Hit::Delayed, request, place, location);
                    (decision.verdict, decision.limit) = (verdict, limit);
                }
                _ => {}
            }
        }
        Ok(decision)
    }

    fn close(&mut self, connection: u64, _: Nanos) -> Known<()> {
        let (route, keys) = self.routes.of(connection as usize);
        self.count_open(route, keys, -1);
        Ok(())
    }

    fn retry_after(&self, request: RequestId, now: Nanos) -> Option<Nanos> {
        let (route, keys) = self.routes.of(self.routes.row(request));
        let waits = self.plans[route].checks[LimitKind::Requests as usize]
            .keyed(keys)
            .filter_map(|(line, key)| {
                let zone = self.zones[self.limits.lines[line].zone].as_ref()?;
                zone.retry_after(self.lines[line].as_ref()?, now, key)
            });
        waits.max().filter(|&wait| wait > Nanos::ZERO)
    }

    fn usage(&mut self) -> &mut Usage {
        &mut self.usage
    }
}
