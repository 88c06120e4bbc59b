//! Workers behind a first-in, first-out queue.
//!
//! Nothing that arrives later can overtake a request, so its start and finish are known the
//! moment that it arrives. The backend therefore needs no timers, and its queue takes no memory.

use std::collections::VecDeque;
use std::num::NonZeroU32;
use std::ops::Range;

use rand::RngExt;
use schemars::JsonSchema;
use serde::Deserialize;

use super::service_time::{Foresight, ServiceConfig, ServiceTime};
use super::workers::Workers;
use super::{Effect, Fault};
use crate::config::{Invalid, SpecError, Table};
use crate::rng::Seed;
use crate::units::Nanos;

const MAX_WORKERS: u32 = 1_000_000;
/// The most attempts in a backend's queue.
pub const MAX_QUEUE: u64 = 50_000_000;

/// What serves the requests that the limiters release.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
pub struct BackendConfig {
    /// How many requests it serves at once.
    pub workers: NonZeroU32,
    /// How many may wait for a worker: any number by default.
    pub queue: Option<u64>,
    #[schemars(with = "ServiceConfig")]
    pub service: ServiceTime,
}

impl BackendConfig {
    pub fn read(table: &mut Table) -> Result<Self, SpecError> {
        // Read on its own first, so that a contradiction within it is shown at its line.
        table.value::<ServiceTime>("service")?;
        let config: Self = table.finish()?;
        Invalid::unless(
            config.workers.get() <= MAX_WORKERS,
            "workers",
            "is above the limit of 1,000,000",
        )
        .and(Invalid::unless(
            config.queue.is_none_or(|queue| queue <= MAX_QUEUE),
            "queue",
            "is above the limit of 50,000,000",
        ))
        .map_err(|invalid| table.blame(invalid))?;
        Ok(config)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Served {
    Done,
    Error,
    /// The queue was full.
    Dropped,
}

/// What the backend does with a request. One that gets no worker starts and finishes on arrival.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Service {
    pub start: Nanos,
    pub finish: Nanos,
    pub result: Served,
}

struct Pool {
    workers: Workers,
    service: ServiceTime,
    foresight: Foresight,
    /// The places in a bounded queue, and when each request in it will start.
    queue: Option<(u64, VecDeque<Nanos>)>,
}

pub struct Backend {
    /// Without one, work takes no time.
    pool: Option<Pool>,
    /// In order of their start.
    faults: Vec<Fault>,
    /// When the first begins and the last ends.
    trouble: Range<Nanos>,
    service_luck: Seed,
    error_luck: Seed,
}

impl Backend {
    pub fn new(config: Option<&BackendConfig>, faults: &[Fault], seed: Seed) -> Self {
        let mut faults = faults.to_vec();
        faults.sort_by_key(|fault| fault.span.start);
        Self {
            pool: config.map(|config| Pool {
                workers: Workers::new(config.workers.get()),
                service: config.service,
                foresight: Foresight::default(),
                queue: config.queue.map(|places| (places, VecDeque::new())),
            }),
            trouble: faults
                .first()
                .map_or(Nanos::NEVER, |fault| fault.span.start)
                ..faults
                    .iter()
                    .map(|fault| fault.span.end)
                    .max()
                    .unwrap_or_default(),
            faults,
            service_luck: ServiceTime::seed(seed),
            error_luck: seed.named("errors"),
        }
    }

    /// Whether every request succeeds the moment that it arrives.
    pub fn is_instant(&self) -> bool {
        self.pool.is_none() && self.faults.is_empty()
    }

    /// Saves drawing the service times that `foresight` has.
    pub fn foresee(&mut self, foresight: &Foresight) {
        if let Some(pool) = &mut self.pool {
            pool.foresight.adopt(foresight, pool.service);
        }
    }

    /// `now` never decreases between calls.
    #[inline(always)]
    pub fn serve(&mut self, now: Nanos, request: u64, attempt: u32) -> Service {
        let at_once = |result| Service {
            start: now,
            finish: now,
            result,
        };
        let is_down = |fault: &Fault| fault.effect == Effect::Outage && fault.span.contains(&now);
        if self.trouble.contains(&now) && self.faults.iter().any(is_down) {
            return at_once(Served::Error);
        }
        let Some(pool) = &mut self.pool else {
            return suffer(
                &self.faults,
                at_once(Served::Done),
                self.error_luck,
                request,
                attempt,
            );
        };
        let start = now.max(pool.workers.first_free());
        if let Some((places, starts)) = &mut pool.queue
            && start > now
        {
            while starts.pop_front_if(|start| *start <= now).is_some() {}
            if starts.len() as u64 >= *places {
                return at_once(Served::Dropped);
            }
            starts.push_back(start);
        }
        let foreseen = pool.foresight.get(request, attempt);
        let work =
            foreseen.unwrap_or_else(|| pool.service.draw(self.service_luck, request, attempt));
        let finish = start.saturating_add(work);
        let mut service = Service {
            start,
            finish,
            result: Served::Done,
        };
        if finish >= self.trouble.start && start < self.trouble.end {
            service = suffer(&self.faults, service, self.error_luck, request, attempt);
        }
        pool.workers.occupy(service.finish);
        service
    }
}

/// Errors and slowdowns hit the work that starts during them; a stall pauses any work.
fn suffer(faults: &[Fault], healthy: Service, seed: Seed, request: u64, attempt: u32) -> Service {
    let Service {
        start,
        finish,
        mut result,
    } = healthy;
    let mut work = finish - start;
    let mut fails = 0.0;
    for fault in faults.iter().filter(|fault| fault.span.contains(&start)) {
        match fault.effect {
            Effect::Errors(ratio) => fails += (1.0 - fails) * ratio.get(),
            Effect::Slowdown(factor) => work = Nanos::nearest(work.0 as f64 * factor),
            Effect::Outage | Effect::Stall => {}
        }
    }
    if fails > 0.0 && seed.rng_for(request, attempt).random::<f64>() < fails {
        result = Served::Error;
    }
    let mut resumed = start;
    for stall in faults.iter().filter(|fault| fault.effect == Effect::Stall) {
        if stall.span.end > resumed && stall.span.start < resumed.saturating_add(work) {
            work = work - stall.span.start.saturating_sub(resumed);
            resumed = stall.span.end;
        }
    }
    Service {
        start,
        finish: resumed.saturating_add(work),
        result,
    }
}
