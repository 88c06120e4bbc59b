//! A running nginx: the verdict on a request whose route is known.

use std::borrow::Cow;

use super::Config;
use super::limits::{LimitKind, Limits};
use super::phases::Route;
use super::routes::Routes;
use super::zones::{Check, Zones};
use crate::gateway::running::{Decision, Running, Verdict};
use crate::gateway::unknown::Known;
use crate::gateway::usage::{Hit, Usage};
use crate::gateway::values::RequestId;
use crate::units::Nanos;

pub struct Nginx<'a> {
    routes: &'a Routes,
    /// By route.
    plans: Vec<Plan>,
    zones: Zones<'a>,
}

/// The limits of one route.
struct Plan {
    location: usize,
    /// In the order in which a request meets them.
    checks: Vec<Check>,
    /// The zone of each of a row's keys. Keys past the route's own are empty, and have zone 0.
    key_zones: Vec<usize>,
}

impl Plan {
    fn new(config: &Config, limits: &Limits, route: &Route, keys: usize) -> Self {
        let (mut checks, mut key_zones) = (Vec::new(), Vec::new());
        for (kind, block) in route.checks.into_iter().flatten() {
            let level = config.blocks[block as usize].level(kind);
            checks.push(Check::new(limits, kind, level, key_zones.len()));
            key_zones.extend(limits.lines_of(level).iter().map(|line| line.zone));
        }
        key_zones.resize(keys, 0);
        Self {
            location: config.location_of(route.block as usize),
            checks,
            key_zones,
        }
    }
}

impl<'a> Nginx<'a> {
    pub fn new(config: &Config, limits: &'a Limits, routes: &'a Routes) -> Self {
        let plan = |route| Plan::new(config, limits, route, routes.keys_per_row());
        Self {
            routes,
            plans: routes.routes.iter().map(plan).collect(),
            zones: Zones::new(config, limits, &routes.keys),
        }
    }

    fn release(&mut self, row: usize) {
        let (route, keys) = self.routes.of(row);
        for check in &self.plans[route].checks {
            self.zones.count_open(check, keys, -1);
        }
    }
}

impl Running for Nginx<'_> {
    #[inline(always)]
    fn decide(
        &mut self,
        request: RequestId,
        now: Nanos,
        has_waited: bool,
        mut reason: Option<&mut Vec<String>>,
    ) -> Known<Decision> {
        let row = self.routes.row(request);
        let (route, keys) = self.routes.of(row);
        let Plan {
            location, checks, ..
        } = &self.plans[route];
        self.zones.usage.routes[*location].requests += u64::from(!has_waited);
        let mut decision = Decision::PASS;
        for check in &checks[usize::from(has_waited)..] {
            if let Verdict::Admit(wait @ Nanos(1..)) = decision.verdict {
                decision.verdict = Verdict::Wait(wait);
                break;
            }
            let (verdict, limit) = self.zones.decide(check, keys, now, reason.as_deref_mut());
            let mut record = |hit, zone| self.zones.usage.record(hit, request, zone, *location);
            match (verdict, limit) {
                (Verdict::Reject, Some(zone)) if check.is_dry_run => record(Hit::WouldReject, zone),
                (Verdict::Reject, Some(zone)) => {
                    record(Hit::Rejected, zone);
                    if decision.connection.is_some() {
                        self.release(row);
                    }
                    return Ok(Decision {
                        verdict,
                        limit,
                        connection: None,
                    });
                }
                _ if check.kind == LimitKind::Connections => decision.connection = Some(row as u64),
                (_, Some(zone)) if !check.is_dry_run => {
                    record(Hit::Delayed, zone);
                    (decision.verdict, decision.limit) = (verdict, limit);
                }
                _ => {}
            }
        }
        Ok(decision)
    }

    fn fetch(&mut self, requests: &[RequestId]) {
        for &request in requests {
            let (route, keys) = self.routes.of(self.routes.row(request));
            for (&zone, &key) in self.plans[route].key_zones.iter().zip(keys) {
                self.zones.fetch(zone, key);
            }
        }
    }

    fn close(&mut self, connection: u64, _: Nanos) -> Known<()> {
        self.release(connection as usize);
        Ok(())
    }

    fn retry_after(&self, request: RequestId, now: Nanos) -> Option<Nanos> {
        let (route, keys) = self.routes.of(self.routes.row(request));
        let checks = self.plans[route].checks.iter();
        let waits = checks.filter_map(|check| self.zones.retry_after(check, keys, now));
        waits.max().filter(|&wait| wait > Nanos::ZERO)
    }

    fn key(&self, request: RequestId, zone: usize) -> Option<Cow<'_, [u8]>> {
        let (route, keys) = self.routes.of(self.routes.row(request));
        let place = (self.plans[route].key_zones.iter()).position(|&own| own == zone)?;
        Some(self.routes.keys[zone].text(keys[place]).into())
    }

    fn usage(&mut self) -> &mut Usage {
        &mut self.zones.usage
    }
}
