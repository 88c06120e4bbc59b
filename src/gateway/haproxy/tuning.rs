//! Changing the threshold and the period of one table, both in the model and in the text.

use std::num::NonZeroU64;

use anyhow::Context;
use itertools::Itertools;

use super::conditions::{Comparison, Matcher, Operator};
use super::expressions::Converter;
use super::tables::{Counter, Event, TableId};
use super::{Config, Limits};
use crate::gateway::change::Change;
use crate::gateway::patch::Edit;
use crate::gateway::sources::Position;
use crate::limiter::{AlgorithmConfig, haproxy};
use crate::units::{Nanos, Period};

struct Threshold {
    counter: Counter,
    /// The highest rate that passes.
    limit: i64,
    /// Its place in [`Limits::comparisons`].
    list: usize,
    at: Position,
}

/// What to add to a `limit`, the highest rate that passes, to get the number that a rule writes.
fn offset(comparison: &Comparison) -> Option<i64> {
    match comparison.operator {
        Operator::Above | Operator::AtMost => Some(0),
        Operator::AtLeast | Operator::Below => Some(1),
        _ => None,
    }
}

/// HAProxy's spelling, in the largest unit that is exact.
fn spelled(duration: Nanos) -> String {
    let units = [
        (Nanos::DAY, "d"),
        (Nanos::HOUR, "h"),
        (Nanos::MINUTE, "m"),
        (Nanos::SECOND, "s"),
    ];
    let exact = units
        .into_iter()
        .find(|(unit, _)| duration.0.is_multiple_of(unit.0));
    let (unit, name) = exact.unwrap_or((Nanos::MILLISECOND, "ms"));
    format!("{}{name}", duration.0 / unit.0)
}

impl Config {
    /// Each comparison of one of a table's rates with a number, with those of requests first.
    fn thresholds(&self, table: TableId) -> Vec<Threshold> {
        let rules = self
            .proxies
            .iter()
            .enumerate()
            .flat_map(|(place, proxy)| proxy.rules.iter().map(move |rule| (place, rule)));
        let tests = rules.flat_map(|(place, rule)| {
            self.table_tests(rule)
                .filter(move |(_, used, _)| self.tables_of(place, *used).contains(&table))
        });
        let compared = tests.filter_map(|(test, used, _)| {
            let is_direct = matches!(
                test.expression.converters.last(),
                None | Some(Converter::Table(..))
            );
            let (Ok(Matcher::Number(list)), Some(counter @ Counter::Rate(_)), true) =
                (&test.matcher, used.counter, is_direct)
            else {
                return None;
            };
            let only = self.limits.comparisons[*list].iter().exactly_one().ok()?;
            Some(Threshold {
                counter,
                limit: only.number.checked_sub(offset(only)?)?,
                list: *list,
                at: test.expression.at,
            })
        });
        compared
            .sorted_by_key(|own| own.counter != Counter::Rate(Event::Request))
            .collect()
    }

    /// The rate of the first threshold, and the comparisons that equal that threshold.
    fn tuned(&self, table: TableId) -> Option<(Counter, Vec<usize>)> {
        let all = self.thresholds(table);
        let &Threshold { counter, limit, .. } = all.first()?;
        let alike = (all.iter()).filter(|own| (own.counter, own.limit) == (counter, limit));
        Some((counter, alike.map(|own| own.list).unique().collect()))
    }

    /// A warning if a new period also changes a threshold that is not tuned.
    pub fn side_effect(&self, table: TableId, change: Change<'_>) -> Option<String> {
        let (AlgorithmConfig::Haproxy(wanted), all) = (change.values, self.thresholds(table))
        else {
            return None;
        };
        let first = all.first()?;
        let other =
            (all.iter()).find(|own| own.counter == first.counter && own.limit != first.limit)?;
        let (period, _) = self.limits.tables[table]
            .store(first.counter)?
            .period
            .as_ref()?;
        (*period != wanted.window.get()).then(|| {
            format!(
                "{} tests the same rate and keeps its number, which now counts over {} and not {period}.",
                self.sources.short_name(other.at),
                wanted.window.get()
            )
        })
    }

    pub fn settings(&self, limits: &Limits, table: TableId) -> anyhow::Result<AlgorithmConfig> {
        let settings = self.tuned(table).and_then(|(counter, lists)| {
            let (comparison, store) = (
                &limits.comparisons[lists[0]][0],
                limits.tables[table].store(counter)?,
            );
            Some(AlgorithmConfig::Haproxy(haproxy::Config {
                limit: NonZeroU64::new((comparison.number - offset(comparison)?).try_into().ok()?)?,
                window: Period::new(store.period.as_ref()?.0)?,
            }))
        });
        let name = &limits.tables[table].name;
        settings.with_context(|| format!("no rule compares a rate of the table {name} with a number, so there is nothing to tune"))
    }

    pub fn change(&self, limits: &mut Limits, table: TableId, change: Change<'_>) -> Vec<Edit> {
        let (AlgorithmConfig::Haproxy(wanted), Some((counter, lists))) =
            (change.values, self.tuned(table))
        else {
            return Vec::new();
        };
        let mut edits = Vec::new();
        for list in lists {
            let comparison = &mut limits.comparisons[list][0];
            let number = wanted.limit.get() as i64 + offset(comparison).unwrap_or_default();
            if std::mem::replace(&mut comparison.number, number) != number {
                edits.push(Edit {
                    span: comparison.span.clone(),
                    text: number.to_string(),
                });
            }
        }
        let (table, window) = (&mut limits.tables[table], wanted.window.get());
        let store = table
            .stores
            .iter_mut()
            .find(|store| store.counter == counter);
        let period = store
            .and_then(|store| store.period.as_mut())
            .filter(|(period, _)| *period != window);
        // An entry must outlive the new period, or the change would be a mistake that `check` finds.
        let expire = table
            .expire
            .as_mut()
            .filter(|(expire, _)| period.is_some() && *expire < window);
        for (duration, span) in period.into_iter().chain(expire) {
            *duration = window;
            edits.push(Edit {
                span: span.clone(),
                text: spelled(window),
            });
        }
        edits
    }
}
