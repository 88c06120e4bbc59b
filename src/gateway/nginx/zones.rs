//! The zones of a running nginx, and what the limits of one block do to them.

use itertools::izip;

use super::Config;
use super::limits::{Allowance, Level, LimitKind, Limits};
use super::routes::NO_KEY;
use crate::gateway::running::Verdict;
use crate::gateway::usage::Usage;
use crate::gateway::values::Interner;
use crate::limiter::{self, Key, nginx};
use crate::units::Nanos;

/// A block's lines of one kind, so one of the two lists is empty.
pub struct Check {
    pub kind: LimitKind,
    pub is_dry_run: bool,
    requests: Vec<Line<nginx::Nginx>>,
    connections: Vec<Line<u32>>,
}

struct Line<A> {
    zone: usize,
    /// The place of its key among the request's keys.
    key: usize,
    allowance: A,
}

impl Check {
    pub fn new(limits: &Limits, kind: LimitKind, level: &Level, first_key: usize) -> Self {
        let (mut requests, mut connections) = (Vec::new(), Vec::new());
        for (key, line) in (first_key..).zip(limits.lines_of(level)) {
            let zone = line.zone;
            match &line.allowance {
                Allowance::Requests(settings) => requests.push(Line {
                    zone,
                    key,
                    allowance: settings.algorithm(),
                }),
                &Allowance::Connections(allowance) => connections.push(Line {
                    zone,
                    key,
                    allowance,
                }),
            }
        }
        Self {
            kind,
            is_dry_run: level.is_dry_run,
            requests,
            connections,
        }
    }
}

/// Each line that has a key for the request, and that key.
#[inline]
fn keyed<'l, A>(lines: &'l [Line<A>], keys: &[Key]) -> impl Iterator<Item = (&'l Line<A>, Key)> {
    let with_keys = lines.iter().map(|line| (line, keys[line.key]));
    with_keys.filter(|(_, key)| *key != NO_KEY)
}

pub struct Zones<'a> {
    limits: &'a Limits,
    /// By zone: the states of a `limit_req_zone`, and each key's open requests in the other kind.
    states: Vec<Option<nginx::Zone>>,
    open: Vec<Vec<u32>>,
    pub usage: Usage,
}

impl<'a> Zones<'a> {
    /// `keys` has the keys of each zone.
    pub fn new(config: &Config, limits: &'a Limits, keys: &[Interner]) -> Self {
        let mut largest: Vec<Option<&nginx::Config>> = vec![None; limits.zones.len()];
        let mut open = vec![Vec::new(); limits.zones.len()];
        for line in &limits.lines {
            match &line.allowance {
                Allowance::Requests(settings) => {
                    let both = largest[line.zone].into_iter().chain([settings]);
                    largest[line.zone] = both.max_by_key(|settings| settings.burst);
                }
                Allowance::Connections(_) => {
                    open[line.zone].resize(keys[line.zone].len() as usize, 0);
                }
            }
        }
        let states = izip!(&limits.zones, keys, largest).map(|(zone, keys, largest)| {
            let capacity = || zone.capacity(config.key_bytes(&zone.key, keys));
            Some(nginx::Zone::new(largest?, keys.len(), capacity()))
        });
        Self {
            limits,
            states: states.collect(),
            open,
            usage: Usage::new(limits.zones.len(), config.blocks.len()),
        }
    }

    #[inline]
    pub fn fetch(&self, zone: usize, key: Key) {
        self.states[zone].iter().for_each(|zone| zone.fetch(key));
    }

    /// The verdict, and the zone that rejects or delays. If there is a `reason`, the zones' own
    /// words are added to it.
    #[inline]
    pub fn decide(
        &mut self,
        check: &Check,
        keys: &[Key],
        now: Nanos,
        reason: Option<&mut Vec<String>>,
    ) -> (Verdict, Option<usize>) {
        match check.kind {
            LimitKind::Requests => self.limit_requests(check, keys, now, reason),
            LimitKind::Connections => self.limit_connections(check, keys, reason),
        }
    }

    /// The first zone over its burst refuses, and then none is charged. Otherwise all are, and the
    /// longest delay applies.
    #[inline(always)]
    fn limit_requests(
        &mut self,
        check: &Check,
        keys: &[Key],
        now: Nanos,
        mut reason: Option<&mut Vec<String>>,
    ) -> (Verdict, Option<usize>) {
        let (mut longest, mut delayed_by) = (Nanos::ZERO, None);
        for (line, key) in keyed(&check.requests, keys) {
            let Some(zone) = &mut self.states[line.zone] else {
                continue;
            };
            self.usage.limits[line.zone].requests += 1;
            if let Some(reason) = &mut reason {
                let dry_run = if check.is_dry_run { " (dry run)" } else { "" };
                let words = zone.explain(&line.allowance, now, key);
                reason.push(format!(
                    "{}: {words}{dry_run}",
                    self.limits.zones[line.zone].name
                ));
            }
            match zone.check(&line.allowance, now, key) {
                limiter::Verdict::Reject(_) => return (Verdict::Reject, Some(line.zone)),
                limiter::Verdict::Admit(wait) if wait > longest => {
                    (longest, delayed_by) = (wait, Some(line.zone))
                }
                limiter::Verdict::Admit(_) => {}
            }
        }
        for (line, key) in keyed(&check.requests, keys) {
            if let Some(zone) = &mut self.states[line.zone] {
                zone.charge(&line.allowance, now, key);
            }
        }
        (Verdict::Admit(longest), delayed_by)
    }

    fn limit_connections(
        &mut self,
        check: &Check,
        keys: &[Key],
        mut reason: Option<&mut Vec<String>>,
    ) -> (Verdict, Option<usize>) {
        for (line, key) in keyed(&check.connections, keys) {
            let (open, most) = (self.open[line.zone][key as usize], line.allowance);
            self.usage.limits[line.zone].requests += 1;
            if let Some(reason) = &mut reason {
                let name = &self.limits.zones[line.zone].name;
                reason.push(format!("{name}: {open} of {most} are in progress"));
            }
            if open >= most {
                return (Verdict::Reject, Some(line.zone));
            }
        }
        self.count_open(check, keys, 1);
        (Verdict::Admit(Nanos::ZERO), None)
    }

    pub fn count_open(&mut self, check: &Check, keys: &[Key], change: i32) {
        for (line, key) in keyed(&check.connections, keys) {
            let open = &mut self.open[line.zone][key as usize];
            *open = open.saturating_add_signed(change);
        }
    }

    pub fn retry_after(&self, check: &Check, keys: &[Key], now: Nanos) -> Option<Nanos> {
        let waits = keyed(&check.requests, keys).filter_map(|(line, key)| {
            (self.states[line.zone].as_ref()?).retry_after(&line.allowance, now, key)
        });
        waits.max()
    }
}
