//! The limits of an HAProxy config in plain words, and its mistakes that pass `haproxy -c`.

use itertools::Itertools;

use super::Config;
use super::conditions::{Matcher, Operator, Test};
use super::config::Proxy;
use super::expressions::{Converter, Effect, Fetch};
use super::rules::{Action, Phase, Rule};
use super::tables::{Counter, Event, Table, TableUse};
use crate::gateway::findings::{Counted, Mistake, MistakeKind, RouteLimits};

impl Config {
    pub fn mistakes(&self) -> Vec<Mistake> {
        let rules = self.proxies.iter().enumerate().flat_map(|(place, proxy)| {
            proxy
                .rules
                .iter()
                .enumerate()
                .map(move |(index, _)| (place, index))
        });
        let untracked = rules.filter_map(|(proxy, rule)| self.untracked_test(proxy, rule));
        self.limits
            .tables
            .iter()
            .filter_map(short_expiry)
            .chain(untracked)
            .collect()
    }

    fn untracked_test(&self, place: usize, index: usize) -> Option<Mistake> {
        let (proxy, rule) = (&self.proxies[place], &self.proxies[place].rules[index]);
        // A response also passes the rules of its backend, which may have tracked it.
        if rule.phase == Phase::Response
            && proxy
                .backends
                .as_ref()
                .is_none_or(|backends| !backends.is_empty())
        {
            return None;
        }
        let tests = self.table_tests(rule).map(|(test, ..)| &test.expression);
        let mut slots = tests
            .chain(rule.action.expressions())
            .filter_map(|expression| match expression.fetch {
                Fetch::Counter { slot, .. } => slot,
                _ => None,
            });
        let is_later = |tracker: &Rule| {
            proxy.rules[index..]
                .iter()
                .any(|later| std::ptr::eq(later, tracker))
        };
        let slot = slots.find(|&slot| {
            self.possible_trackers(place, slot)
                .all(|(tracker, _)| is_later(tracker))
        })?;
        let backends = proxy
            .backends
            .iter()
            .flatten()
            .flat_map(|&backend| self.trackers(backend, slot));
        let (effect, fix) = match self.possible_trackers(place, slot).chain(backends).next() {
            Some((tracker, _)) => (
                format!(
                    "This rule tests sc{slot} before track-sc{slot} ({}) has run, so the test never matches.",
                    self.sources.short_name(tracker.at)
                ),
                if tracker.phase > rule.phase {
                    "Track in the same kind of rule as this one, above it."
                } else {
                    "Move the track-sc rule above this one."
                },
            ),
            // The frontend may be in another file.
            None if self.with_frontends(place).all(|proxy| !proxy.is_frontend) => return None,
            None => (
                format!(
                    "This rule tests sc{slot}, but no track-sc{slot} runs before it, so the test never matches."
                ),
                "Add a track-sc rule above it, or test the slot that is tracked.",
            ),
        };
        Some(MistakeKind::TrackAfterDeny.found(rule.at, [&proxy.name], effect, fix))
    }

    pub fn routes(&self) -> Vec<RouteLimits> {
        let route = |(place, proxy): (usize, &Proxy)| {
            let limit = |rule| {
                let words = self.describe_rule(place, rule)?;
                let (_, used, _) = self.table_tests(rule).next()?;
                let table = self.tables_of(place, used).first().copied();
                Some((words, table.map_or(Counted::Nowhere, Counted::Limit)))
            };
            let mut others = (proxy.limits_without_table.iter())
                .map(|_| "one without a table, which is not modelled")
                .collect_vec();
            let mut limits = proxy.rules.iter().filter_map(limit).collect_vec();
            if limits.is_empty() && others.is_empty() && proxy.is_frontend {
                others.push(if proxy.has_limits {
                    "none of its own"
                } else {
                    "none"
                });
            }
            limits.extend(
                others
                    .into_iter()
                    .map(|words| (words.into(), Counted::Nowhere)),
            );
            (!limits.is_empty()).then(|| RouteLimits {
                route: proxy.label(),
                place,
                at: proxy.at,
                limits,
            })
        };
        self.proxies.iter().enumerate().filter_map(route).collect()
    }

    /// Such as "logins: deny above 5 requests in 10s per src, counted if login".
    pub fn describe_rule(&self, proxy: usize, rule: &Rule) -> Option<String> {
        let action = match &rule.action {
            Action::End { name, .. } => name.clone(),
            Action::Allow => "allow".into(),
            Action::UseBackend(name)
                if let [only] = &name[..]
                    && let Fetch::Text(name) = only.fetch =>
            {
                format!(
                    "send to {}",
                    String::from_utf8_lossy(self.constants.text(name))
                )
            }
            _ => return None,
        };
        let reads = |test: &Test| {
            !matches!(
                test.expression.fetch,
                Fetch::Counter {
                    effect: Effect::Increment | Effect::Clear,
                    ..
                }
            )
        };
        let tests = self
            .table_tests(rule)
            .filter(|(test, ..)| reads(test))
            .collect_vec();
        let &(_, first, _) = tests.first()?;
        let tables = self
            .tables_of(proxy, first)
            .into_iter()
            .unique()
            .map(|table| &self.limits.tables[table].name)
            .join(", ");
        let counts = tests
            .iter()
            .map(|&(test, used, is_negated)| self.describe_test(proxy, test, used, is_negated))
            .join(", or ");
        let has_more = rule.condition.terms().count() > 1;
        let condition = if has_more {
            format!(" ({})", rule.condition.shown)
        } else {
            String::new()
        };
        let tables = if tables.is_empty() {
            "no table"
        } else {
            &tables
        };
        Some(format!("{tables}: {action} {counts}{condition}"))
    }

    fn describe_test(&self, proxy: usize, test: &Test, used: TableUse, is_negated: bool) -> String {
        let table = self
            .tables_of(proxy, used)
            .first()
            .map(|&table| &self.limits.tables[table]);
        let period = table
            .zip(used.counter)
            .and_then(|(table, counter)| table.store(counter)?.period.as_ref());
        let things = match used.counter {
            Some(Counter::OpenConnections) => "open connections".into(),
            Some(counter @ (Counter::Rate(event) | Counter::Total(event))) => match event {
                Event::Request => "requests".into(),
                Event::Connection | Event::Session => "connections".into(),
                Event::Error => "client errors".into(),
                Event::Failure => "server errors".into(),
                _ => format!("marks ({counter})"),
            },
            Some(Counter::Unmodelled) => "of a counter that is not modelled".into(),
            None => "entries".to_owned(),
        };
        let is_direct = matches!(test.expression.fetch, Fetch::Counter { .. })
            && test.expression.converters.is_empty()
            || matches!(&test.expression.converters[..], [.., Converter::Table(..)]);
        let bound = match test.matcher {
            Ok(Matcher::Number(list))
                if is_direct && let [only] = &self.limits.comparisons[list][..] =>
            {
                let side = match (only.operator, is_negated) {
                    (Operator::Above, false) | (Operator::AtMost, true) => "above",
                    (Operator::AtLeast, false) | (Operator::Below, true) => "from",
                    (Operator::Below, false) | (Operator::AtLeast, true) => "below",
                    (Operator::AtMost, false) | (Operator::Above, true) => "up to",
                    (_, false) => "at",
                    (_, true) => "except at",
                };
                format!("{side} {}", only.number)
            }
            _ => "by the number of".into(),
        };
        let trackers = used
            .slot
            .into_iter()
            .flat_map(|slot| self.trackers(proxy, slot));
        let key = |(tracker, _): (&Rule, _)| {
            format!(
                " per {} {}",
                tracker.action.expressions()[0].shown,
                tracker.condition.shown
            )
            .trim_end()
            .to_owned()
        };
        let keys = match test.expression.fetch {
            Fetch::Counter { slot: None, .. } => " per src".into(),
            _ => trackers.map(key).join(", else"),
        };
        format!(
            "{bound} {things}{}{keys}",
            period.map_or(String::new(), |(period, _)| format!(" in {period}"))
        )
    }
}

fn short_expiry(table: &Table) -> Option<Mistake> {
    let (expire, _) = table.expire.as_ref()?;
    let rates = table
        .stores
        .iter()
        .filter_map(|store| Some((store.period.as_ref()?.0, store.counter)));
    let (period, counter) = rates
        .max_by_key(|(period, _)| *period)
        .filter(|(period, _)| expire < period)?;
    let effect = format!(
        "Entries of {} expire after {expire}, but {counter} counts over {period}, so a pause of {expire} wipes a client's count.",
        table.name
    );
    Some(MistakeKind::ExpireShorterThanPeriod.found(
        table.at,
        [&table.name],
        effect,
        format!("Set expire to at least {period}."),
    ))
}
