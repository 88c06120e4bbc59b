//! A running HAProxy: the order of its rules.

mod actions;
mod converting;
mod fetching;
mod matching;

use std::hint::black_box;

use itertools::Itertools;

use super::config::Step;
use super::entries::Entries;
use super::request::{Reading, Request, Sample};
use super::rules::{Phase, Rule};
use super::tables::Event;
use super::{Config, Limits};
use crate::gateway::inputs::{Binding, Input};
use crate::gateway::sources::Position;
use crate::gateway::unknown::{Cause, Known};
use crate::gateway::values::{RequestId, Value, Values};
use crate::units::Nanos;

pub struct Haproxy<'a> {
    pub config: &'a Config,
    pub limits: &'a Limits,
    pub values: Values<'a>,
    pub tables: Vec<Entries<'a>>,
    pub request: Request,
    pub now: Nanos,
    /// The first reading of a table since this was last cleared.
    pub reading: Option<Reading>,
    /// By proxy.
    rules_by_phase: Vec<[&'a [Rule]; PHASES]>,
    /// The frontend for requests that name none.
    only_frontend: Known<usize>,
    /// The variables as the global section leaves them.
    globals: Vec<(Known<Option<Sample>>, Option<Reading>)>,
}

/// What became of a request.
#[derive(Debug, Clone, Copy)]
pub enum Outcome {
    /// A server answers it.
    Forwarded,
    /// HAProxy answers it at this line. That is a rejection if a reading of a table led there.
    Ended(Position, Option<Reading>),
}

const PHASES: usize = Phase::Response as usize + 1;

/// `rules` are in the order of their phases.
fn by_phase(rules: &[Rule]) -> [&[Rule]; PHASES] {
    let start = |phase| rules.partition_point(|rule| (rule.phase as usize) < phase);
    std::array::from_fn(|phase| &rules[start(phase)..start(phase + 1)])
}

impl<'a> Haproxy<'a> {
    pub fn new(config: &'a Config, limits: &'a Limits, bindings: &'a [Binding]) -> Self {
        let tables = limits.tables.iter().enumerate();
        let mut haproxy = Self {
            config,
            limits,
            values: Values::new(&config.constants, bindings),
            tables: tables.map(|(id, table)| Entries::new(id, table)).collect(),
            request: Request::default(),
            now: Nanos::ZERO,
            reading: None,
            rules_by_phase: config
                .proxies
                .iter()
                .map(|proxy| by_phase(&proxy.rules))
                .collect(),
            only_frontend: config
                .only_frontend()
                .map_err(|at| Cause::NoFrontend.at(at)),
            globals: Vec::new(),
        };
        haproxy.request.variables = vec![(Ok(None), None); config.counted_variables.len()];
        // These rules only set variables, which hold any failure until it matters.
        _ = haproxy.rules(by_phase(&config.global_rules)[Phase::Switch as usize]);
        haproxy.globals = haproxy.request.variables.clone();
        haproxy
    }

    /// Runs the request rules. The request stays in `self.request` for [`Self::finish`].
    pub fn begin(&mut self, id: RequestId, now: Nanos) -> Known<Outcome> {
        self.now = now;
        let request = &mut self.request;
        (request.id, request.backend, request.deciding_reading) = (id, None, None);
        request.tracked.clear();
        request.tables.clear();
        request.changed.clear();
        request.variables.clone_from(&self.globals);
        self.choose_frontend()?;
        let frontend = &self.config.proxies[self.request.frontend];
        for phase in [
            Phase::Connection,
            Phase::Session,
            Phase::Content,
            Phase::Monitor,
            Phase::Request,
            Phase::Redirect,
            Phase::Switch,
        ] {
            match phase {
                Phase::Content => self.count(0, Event::Session),
                Phase::Monitor => self.count(0, Event::Request),
                _ => {}
            }
            if let Some(ended) = self.phase(self.request.frontend, phase)? {
                return Ok(ended);
            }
        }
        let own = frontend.is_backend.then_some(self.request.frontend);
        self.request.backend = self.request.backend.or(frontend.fallback).or(own);
        let Some(place) = self.request.backend else {
            return Ok(Outcome::Ended(frontend.at, self.request.deciding_reading));
        };
        let (backend, tracked_before) = (&self.config.proxies[place], self.request.tracked.len());
        for phase in [Phase::Content, Phase::Request, Phase::Redirect] {
            if Some(place) == own {
                break;
            }
            if phase == Phase::Request {
                self.count(tracked_before, Event::Request);
            }
            if let Some(ended) = self.phase(place, phase)? {
                return Ok(ended);
            }
        }
        Ok(if backend.has_servers {
            Outcome::Forwarded
        } else {
            Outcome::Ended(backend.at, self.request.deciding_reading)
        })
    }

    /// Ends `self.request`, with the server's answer if it was forwarded.
    pub fn finish(&mut self, outcome: Outcome, now: Nanos) -> Known<()> {
        self.now = now;
        if let Outcome::Forwarded = outcome {
            self.count_status(0)?;
            let proxies = self
                .request
                .backend
                .into_iter()
                .chain([self.request.frontend]);
            for proxy in proxies.dedup() {
                if self.phase(proxy, Phase::Response)?.is_some() {
                    break;
                }
            }
        }
        for &(_, entry, _) in &self.request.tracked {
            self.tables[entry.table].release(entry, now);
        }
        Ok(())
    }

    /// Counts an event in the entries that were tracked after the first `skipped`.
    fn count(&mut self, skipped: usize, event: Event) {
        for &(_, entry, _) in &self.request.tracked[skipped..] {
            self.tables[entry.table].count(entry, event, self.now);
        }
    }

    fn count_status(&mut self, skipped: usize) -> Known<()> {
        let mut tables = self.request.tracked[skipped..]
            .iter()
            .map(|(_, entry, _)| &self.limits.tables[entry.table]);
        let Some(table) = tables.find(|table| table.counts_statuses()) else {
            return Ok(());
        };
        match self.values.number(self.input(Input::STATUS, table.at)?) {
            Some(400..500) => self.count(skipped, Event::Error),
            Some(500 | 502..=504 | 506..600) => self.count(skipped, Event::Failure),
            _ => {}
        }
        Ok(())
    }

    /// HAProxy's log marks the name of a frontend with `~` for a request over TLS.
    fn choose_frontend(&mut self) -> Known<()> {
        let config = self.config;
        let logged = self
            .values
            .optional_input(Input::FRONTEND, self.request.id)
            .unwrap_or_default();
        let memo = config.memos.nth(Step::Frontend as usize);
        let found = self.values.choose(memo, logged, |name| {
            let bare = name.strip_suffix(b"~").unwrap_or(name);
            let mut proxies = config.proxies.iter();
            let named =
                proxies.position(|proxy| proxy.is_frontend && proxy.name.as_bytes() == bare);
            Ok(named.map(|place| 2 * place + name.len() - bare.len()))
        })?;
        let is_named = logged != Value::EMPTY && self.values.varies(Input::FRONTEND);
        self.request.is_tls = found
            .map(|found| found % 2 == 1)
            .filter(|&is_tls| is_tls || is_named);
        self.request.frontend = match found {
            Some(found) => found / 2,
            None => self.only_frontend?,
        };
        Ok(())
    }

    pub fn is_tls(&self, at: Position) -> Known<bool> {
        let binds = &self.config.proxies[self.request.frontend].binds;
        match (
            self.input(Input::SCHEME, at),
            binds.iter().map(|(_, is_tls)| *is_tls).all_equal_value(),
        ) {
            // A synthetic request has no scheme, and takes TLS if the frontend offers it.
            (Ok(Value::EMPTY), _) => Ok(binds.iter().any(|(_, is_tls)| *is_tls)),
            (Ok(scheme), _) => Ok(*self.values.text(scheme) == *b"https"),
            (_, Ok(is_tls)) => Ok(is_tls),
            (Err(unknown), _) => self.request.is_tls.ok_or(unknown),
        }
    }

    pub fn port(&self, at: Position) -> Known<Sample> {
        self.input(Input::PORT, at)
            .map(Sample::Text)
            .or_else(|unknown| {
                let binds = self.config.proxies[self.request.frontend].binds.iter();
                let possible = binds.filter(|(_, is_tls)| self.is_tls(at) != Ok(!is_tls));
                let port = possible
                    .map(|(port, _)| *port)
                    .all_equal_value()
                    .ok()
                    .flatten();
                port.map(|port| Sample::Number(port.into())).ok_or(unknown)
            })
    }

    /// Runs a proxy's rules of one phase.
    #[inline]
    fn phase(&mut self, proxy: usize, phase: Phase) -> Known<Option<Outcome>> {
        match self.rules_by_phase[proxy][phase as usize] {
            [] => Ok(None),
            rules => self.rules(rules),
        }
    }

    /// Brings the answers of ACLs and the entries of the clients' addresses into the processor's
    /// cache. Each step has a loop of its own, so that its waits for memory overlap.
    pub fn fetch_ahead(&mut self, requests: &[RequestId]) {
        let mut values = vec![Value::EMPTY; requests.len()];
        let tests = self.config.acls.iter().flat_map(|acl| &acl.tests);
        for (input, memo) in tests.filter_map(|test| test.memo) {
            if self.values.results(memo).is_large() {
                self.values.fill(input, requests, values.iter_mut());
                let answers = self.values.results(memo);
                values
                    .iter()
                    .for_each(|&value| _ = black_box(answers.get(value)));
            }
        }
        self.values.fill(Input::PEER, requests, values.iter_mut());
        for (table, entries) in self.limits.tables.iter().zip(&self.tables) {
            let keys = self.values.results(table.memos.nth(1));
            if keys.is_large() {
                let key = |&address: &Value| Some(Value(keys.get(address)?.checked_sub(1)?));
                entries.fetch(&values.iter().filter_map(key).collect_vec());
            }
        }
    }
}
