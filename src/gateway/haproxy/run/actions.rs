//! What each rule does to the request and to the tables.

use super::{Haproxy, Outcome};
use crate::gateway::haproxy::config::Step;
use crate::gateway::haproxy::rules::{Action, Phase, Rule};
use crate::gateway::haproxy::tables::Event;
use crate::gateway::http::split_query;
use crate::gateway::inputs::Input;
use crate::gateway::lookup::address;
use crate::gateway::unknown::{Feature, Known};
use crate::gateway::values::Value;

impl<'a> Haproxy<'a> {
    pub(super) fn rules(&mut self, rules: &'a [Rule]) -> Known<Option<Outcome>> {
        for rule in rules {
            let holds = self.holds(&rule.condition);
            let reading = self.reading;
            match (&rule.action, holds) {
                (Action::Allow | Action::UseBackend(_), Ok(false)) if rule.needs_low_count => {
                    self.request.deciding_reading = reading.or(self.request.deciding_reading);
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
                (_, Err(_)) if !rule.affects_verdict => {}
                (_, Err(unknown)) => return Err(unknown),
                (Action::Allow, _) => break,
                (Action::End { is_error, .. }, _) => {
                    if *is_error {
                        self.count(0, Event::Error);
                    }
                    let is_plain = rule.condition.terms().next().is_none() || *is_error;
                    let cause = reading.or(self.request.deciding_reading.filter(|_| is_plain));
                    return Ok(Some(Outcome::Ended(rule.at, cause)));
                }
                (Action::UseBackend(name), _) => {
                    let name = self.formatted(name).or_else(|unknown| {
                        if rule.affects_verdict {
                            Err(unknown)
                        } else {
                            Ok(None)
                        }
                    })?;
                    let name = name.map_or(Value::EMPTY, |name| self.text(name));
                    let (config, memo) =
                        (self.config, self.config.memos.nth(Step::Backend as usize));
                    self.request.backend = self
                        .values
                        .choose(memo, name, |name| Ok(config.backend_named(name)))?;
                    if !rule.needs_low_count {
                        self.request.deciding_reading =
                            self.reading.or(self.request.deciding_reading);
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
                self.request.note_table(*table);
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
                _ if input == Input::PEER && address(&self.values.text(new)).is_none() => {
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
