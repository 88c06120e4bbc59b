//! A running HAProxy: the order of its rules, and what each does to the tables.

use itertools::Itertools;

use super::entries::Entries;
use super::request::{Reading, Request, Sample};
use super::rules::{Action, Phase, Rule};
use super::tables::Event;
use super::{Config, Limits};
use crate::gateway::http::split_query;
use crate::gateway::inputs::{Binding, Input};
use crate::gateway::sources::Position;
use crate::gateway::unknown::{Cause, Feature, Known};
use crate::gateway::values::{RequestId, Value, Values};
use crate::units::Nanos;

/// The memos of steps that every config has.
enum Step {
    Frontend,
    Backend,
}

pub const MEMOS: usize = Step::Backend as usize + 1;

pub struct Haproxy<'a> {
    pub config: &'a Config,
    pub limits: &'a Limits,
    pub values: Values<'a>,
    pub tables: Vec<Entries<'a>>,
    pub request: Request,
    pub now: Nanos,
    /// The first reading of a table since this was last cleared.
    pub reading: Option<Reading>,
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
            only_frontend: config
                .only_frontend()
                .map_err(|at| Cause::NoFrontend.at(at)),
            globals: Vec::new(),
        };
        haproxy.request.variables = vec![(Ok(None), None); config.counted_variables.len()];
        // These rules only set variables, which hold any failure until it matters.
        _ = haproxy.rules(&config.global_rules, Phase::Switch);
        haproxy.globals = haproxy.request.variables.clone();
        haproxy
    }

    /// Runs the request rules. The request stays in `self.request` for [`Self::finish`].
    pub fn begin(&mut self, id: RequestId, now: Nanos) -> Known<Outcome> {
        self.now = now;
        let request = &mut self.request;
        (request.id, request.backend, request.steered_by) = (id, None, None);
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
            if let Some(ended) = self.rules(&frontend.rules, phase)? {
                return Ok(ended);
            }
        }
        let own = frontend.is_backend.then_some(self.request.frontend);
        self.request.backend = self.request.backend.or(frontend.fallback).or(own);
        let Some(place) = self.request.backend else {
            return Ok(Outcome::Ended(frontend.at, self.request.steered_by));
        };
        let (backend, tracked_before) = (&self.config.proxies[place], self.request.tracked.len());
        for phase in [Phase::Content, Phase::Request, Phase::Redirect] {
            if Some(place) == own {
                break;
            }
            if phase == Phase::Request {
                self.count(tracked_before, Event::Request);
            }
            if let Some(ended) = self.rules(&backend.rules, phase)? {
                return Ok(ended);
            }
        }
        Ok(if backend.has_servers {
            Outcome::Forwarded
        } else {
            Outcome::Ended(backend.at, self.request.steered_by)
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
                if self
                    .rules(&self.config.proxies[proxy].rules, Phase::Response)?
                    .is_some()
                {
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
                let possible = binds.filter(|(_, is_tls)| self.request.is_tls != Some(!is_tls));
                let port = possible
                    .map(|(port, _)| *port)
                    .all_equal_value()
                    .ok()
                    .flatten();
                port.map(|port| Sample::Number(port.into())).ok_or(unknown)
            })
    }

    fn rules(&mut self, rules: &'a [Rule], phase: Phase) -> Known<Option<Outcome>> {
        let start = rules.partition_point(|rule| rule.phase < phase);
        for rule in rules[start..].iter().take_while(|rule| rule.phase == phase) {
            let holds = self.holds(&rule.condition);
            let reading = self.reading;
            match (&rule.action, holds) {
                (Action::Allow | Action::UseBackend(_), Ok(false)) if rule.favours_low_counts => {
                    self.request.steered_by = reading.or(self.request.steered_by);
                }
                (_, Ok(false)) => {}
                (
                    Action::SetVariable {
                        variable,
                        value,
                        only_if_unset,
                    },
                    holds,
                ) => {
                    if !(*only_if_unset
                        && matches!(self.request.variables[*variable].0, Ok(Some(_))))
                    {
                        let sample = holds.and_then(|_| self.formatted(value));
                        if sample != Ok(None) || value.is_empty() {
                            self.request.variables[*variable] = (sample, self.reading);
                        }
                    }
                }
                (Action::SetInput { .. } | Action::SetPath(_), holds) => {
                    self.change_input(rule, holds)
                }
                (_, Err(_)) if !rule.matters => {}
                (_, Err(unknown)) => return Err(unknown),
                (Action::Allow, _) => break,
                (Action::End { is_error, .. }, _) => {
                    if *is_error {
                        self.count(0, Event::Error);
                    }
                    let is_plain = rule.condition.terms().next().is_none() || *is_error;
                    let cause = reading.or(self.request.steered_by.filter(|_| is_plain));
                    return Ok(Some(Outcome::Ended(rule.at, cause)));
                }
                (Action::UseBackend(name), _) => {
                    let name = self
                        .formatted(name)
                        .or_else(|unknown| if rule.matters { Err(unknown) } else { Ok(None) })?;
                    let name = name.map_or(Value::EMPTY, |name| self.text(name));
                    let (config, memo) =
                        (self.config, self.config.memos.nth(Step::Backend as usize));
                    self.request.backend = self
                        .values
                        .choose(memo, name, |name| Ok(config.backend_named(name)))?;
                    if !rule.favours_low_counts {
                        self.request.steered_by = self.reading.or(self.request.steered_by);
                    }
                    break;
                }
                _ => self.change_table(rule)?,
            }
        }
        Ok(None)
    }

    fn change_table(&mut self, rule: &Rule) -> Known<()> {
        let now = self.now;
        match &rule.action {
            Action::Track { slot, .. } if self.request.entry(*slot).is_some() => {}
            Action::Track { slot, key, table } => {
                let Some(key) = self
                    .sample(key)?
                    .and_then(|sample| self.key(*table, sample))
                else {
                    return Ok(());
                };
                let (entry, before) = (
                    self.tables[*table].find_or_add(key, now),
                    self.request.tracked.len(),
                );
                self.tables[*table].track(entry, now);
                self.request.meets(*table);
                self.request.tracked.push((*slot, entry, rule.at));
                if rule.phase >= Phase::Request {
                    self.count(before, Event::Request);
                }
                if rule.phase == Phase::Response {
                    self.count_status(before)?;
                }
            }
            Action::Increment { slot, event } => {
                if let Some(entry) = self.request.entry(*slot) {
                    self.tables[entry.table].count(entry, *event, now);
                }
            }
            Action::SetTag { slot, tag, value } => {
                let value = self.sample(value)?.and_then(|sample| self.number(sample));
                if let Some((entry, value)) = self.request.entry(*slot).zip(value) {
                    self.tables[entry.table].change(entry, *tag, now, |_| value);
                }
            }
            _ => return Err(Feature::ScriptOrMapChange.at(rule.at)),
        }
        Ok(())
    }

    fn change_input(&mut self, rule: &Rule, holds: Known<bool>) {
        let input = match rule.action {
            Action::SetInput { input, .. } => input,
            _ => Input::TARGET,
        };
        let value = holds.and_then(|_| {
            let (old, sample) = (
                self.input(input, rule.at),
                self.formatted(rule.action.expressions())?,
            );
            let new = sample.map_or(Value::EMPTY, |sample| self.text(sample));
            let parts = match rule.action {
                Action::SetInput { value: None, .. } => {
                    return Err(Feature::Replacement.at(rule.at));
                }
                _ if input == Input::PEER
                    && crate::gateway::lookup::address(&self.values.text(new)).is_none() =>
                {
                    return old;
                }
                Action::SetInput { appends: true, .. } if old != Ok(Value::EMPTY) => {
                    [old?, self.values.intern(b", "), new]
                }
                Action::SetPath(_) => {
                    let target = self.values.text(old?).into_owned();
                    [
                        new,
                        self.values.intern(&target[split_query(&target).0.len()..]),
                        Value::EMPTY,
                    ]
                }
                _ => return Ok(new),
            };
            let joined = self.joined(&parts, rule.at)?;
            Ok(self.text(joined))
        });
        self.request.changed.push((input, value));
    }
}
