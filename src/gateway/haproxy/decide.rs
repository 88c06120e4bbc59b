//! HAProxy's verdict on a request, and the words for it.

use std::borrow::Cow;

use super::Limits;
use super::request::{Reading, Request};
use super::rules::Action;
use super::run::{Haproxy, Outcome};
use super::tables::KeyType;
use crate::gateway::inputs::Input;
use crate::gateway::running::{Decision, Running, Step, Verdict, shown_key};
use crate::gateway::unknown::Known;
use crate::gateway::usage::{Hit, Usage};
use crate::gateway::values::{RequestId, Value};
use crate::units::Nanos;

pub struct Decider<'a> {
    haproxy: Haproxy<'a>,
    /// The requests that a server is working on, and the places among them that are free again.
    in_progress: Vec<Request>,
    free: Vec<usize>,
    usage: Usage,
    /// The key whose entry caused the latest rejection.
    rejected_key: Value,
}

impl<'a> Decider<'a> {
    pub fn new(haproxy: Haproxy<'a>) -> Self {
        Self {
            usage: Usage::new(haproxy.limits.tables.len(), haproxy.config.proxies.len()),
            haproxy,
            in_progress: Vec::new(),
            free: Vec::new(),
            rejected_key: Value::EMPTY,
        }
    }
}

impl Running for Decider<'_> {
    fn decide(
        &mut self,
        id: RequestId,
        now: Nanos,
        _: bool,
        reason: Option<&mut Vec<String>>,
    ) -> Known<Decision> {
        let outcome = self.haproxy.begin(id, now)?;
        let request = &self.haproxy.request;
        let route = request.backend.unwrap_or(request.frontend);
        self.usage.routes[route].requests += 1;
        (request.tables.iter()).for_each(|&table| self.usage.limits[table].requests += 1);
        if let Some(reason) = reason {
            reason.extend(self.haproxy.reason(outcome));
        }
        let mut decision = Decision::PASS;
        match outcome {
            Outcome::Ended(_, Some(Reading { table, key, .. })) => {
                self.rejected_key = key;
                self.usage.record(Hit::Rejected, id, table, route);
                (decision.verdict, decision.limit) = (Verdict::Reject, Some(table));
            }
            Outcome::Forwarded if self.haproxy.config.awaits_responses => {
                let place = self.free.pop().unwrap_or(self.in_progress.len());
                self.in_progress
                    .resize_with(self.in_progress.len().max(place + 1), Request::default);
                std::mem::swap(&mut self.in_progress[place], &mut self.haproxy.request);
                decision.connection = Some(place as u64);
                return Ok(decision);
            }
            _ => {}
        }
        self.haproxy.finish(outcome, now)?;
        Ok(decision)
    }

    fn fetch(&mut self, requests: &[RequestId]) {
        self.haproxy.fetch_ahead(requests);
    }

    fn close(&mut self, connection: u64, now: Nanos) -> Known<()> {
        std::mem::swap(
            &mut self.in_progress[connection as usize],
            &mut self.haproxy.request,
        );
        self.free.push(connection as usize);
        self.haproxy.finish(Outcome::Forwarded, now)
    }

    fn key(&self, _: RequestId, _: usize) -> Option<Cow<'_, [u8]>> {
        Some(self.haproxy.values.text(self.rejected_key))
    }

    fn usage(&mut self) -> &mut Usage {
        &mut self.usage
    }
}

impl Limits {
    pub fn key_may_be_secret(&self, table: usize) -> bool {
        !matches!(self.tables[table].key_type, KeyType::Ipv4 | KeyType::Ipv6)
    }
}

impl Haproxy<'_> {
    /// The count that refused the current request, or else the counts of its entries.
    fn reason(&self, outcome: Outcome) -> Vec<String> {
        let tables = &self.limits.tables;
        match outcome {
            Outcome::Ended(at, reading) => {
                let line = self.config.sources.short_name(at);
                vec![match reading {
                    Some(Reading {
                        table,
                        counter: Some(counter),
                        value,
                        ..
                    }) => format!(
                        "{}: {counter} is {value}, so {line} refuses it",
                        tables[table].name
                    ),
                    Some(Reading { table, .. }) => {
                        format!("{}: {line} refuses it", tables[table].name)
                    }
                    None => format!("{line} answers it, and no table is the cause"),
                }]
            }
            Outcome::Forwarded => {
                let entries = self.request.tracked.iter().map(|(_, entry, _)| *entry);
                let counts = entries.flat_map(|entry| {
                    tables[entry.table]
                        .stores
                        .iter()
                        .map(move |store| (entry, store.counter))
                });
                let words = counts.filter_map(|(entry, counter)| {
                    let value = self.tables[entry.table].read(entry, counter, self.now)?;
                    Some(format!(
                        "{}: {counter} is {value}",
                        tables[entry.table].name
                    ))
                });
                words.collect()
            }
        }
    }

    /// The steps that a request takes through the config while its tables are empty.
    pub fn explain(&mut self, id: RequestId) -> Known<Vec<Step>> {
        let outcome = self.begin(id, Nanos::ZERO)?;
        let (config, request) = (self.config, &self.request);
        let step = |what: &str, detail, at| Step {
            what: what.into(),
            detail,
            at,
        };
        let mut steps = Vec::new();
        let backend = request
            .backend
            .filter(|&backend| backend != request.frontend);
        for (what, place) in [("frontend", request.frontend)]
            .into_iter()
            .chain(backend.map(|backend| ("backend", backend)))
        {
            let proxy = &config.proxies[place];
            steps.push(step(what, proxy.name.clone(), proxy.at));
            for rule in &proxy.rules {
                let tracked = request.tracked.iter().find(|(.., at)| *at == rule.at);
                if let (Some((_, entry, _)), Action::Track { key, .. }) = (tracked, &rule.action) {
                    let table = &self.limits.tables[entry.table];
                    let is_secret = self.limits.key_may_be_secret(entry.table)
                        && !["src", "path"].contains(&key.shown.as_str());
                    let peer = self
                        .values
                        .text(self.input(Input::PEER, rule.at).unwrap_or_default());
                    let shown = shown_key(&self.values.text(entry.key), &peer, is_secret);
                    steps.push(step(
                        "key",
                        format!("{shown} in {}, from {}", table.name, key.shown),
                        rule.at,
                    ));
                }
                let is_read = config.table_tests(rule).any(|(_, used, _)| {
                    config
                        .tables_of(place, used)
                        .iter()
                        .any(|table| request.tables.contains(table))
                });
                steps.extend(
                    config
                        .describe_rule(place, rule)
                        .filter(|_| is_read)
                        .map(|words| step("rule", words, rule.at)),
                );
                if matches!(outcome, Outcome::Ended(at, None) if at == rule.at) {
                    steps.push(step("no limit", "HAProxy answers it here".into(), rule.at));
                    break;
                }
            }
        }
        Ok(steps)
    }
}
