//! What the rules of a config do with its tables, as far as that shows without a request.

use itertools::Itertools;

use super::Config;
use super::conditions::{Matcher, Operator, Test};
use super::config::Proxy;
use super::expressions::{Converter, Expression, Fetch, Operand};
use super::rules::{Action, Phase, Rule};
use super::tables::{Counter, TableId, TableUse};
use crate::gateway::sources::Position;

/// How long a chain of variables is followed against the order of the file.
pub const VARIABLE_PASSES: usize = 4;

impl Config {
    pub fn table_use(&self, expression: &Expression) -> Option<TableUse> {
        let fetched = match expression.fetch {
            Fetch::Counter {
                slot,
                table,
                counter,
                ..
            } => Some(TableUse {
                slot,
                table,
                counter: Some(counter),
            }),
            Fetch::Variable(variable) => self.counted_variables[variable],
            _ => None,
        };
        fetched.or_else(|| {
            expression
                .converters
                .iter()
                .find_map(|converter| match *converter {
                    Converter::Table(table, counter) => Some(TableUse {
                        slot: None,
                        table: Some(table),
                        counter,
                    }),
                    Converter::Arithmetic(_, Operand::Variable(variable)) => {
                        self.counted_variables[variable]
                    }
                    _ => None,
                })
        })
    }

    /// The tests of a rule's condition that read a table, each with whether it is negated.
    pub fn table_tests<'a>(
        &'a self,
        rule: &'a Rule,
    ) -> impl Iterator<Item = (&'a Test, TableUse, bool)> {
        rule.condition.terms().flat_map(move |term| {
            let is_negated = term.is_negated != rule.condition.is_unless;
            let tests = self.acls[term.acl].tests.iter();
            tests
                .filter_map(move |test| Some((test, self.table_use(&test.expression)?, is_negated)))
        })
    }

    /// The proxies whose rules a request to this one can meet: itself, and the frontends of a backend.
    pub(super) fn with_frontends(&self, place: usize) -> impl Iterator<Item = &Proxy> {
        let own = &self.proxies[place];
        let frontends = self
            .frontends
            .iter()
            .map(|&frontend| &self.proxies[frontend]);
        let leading_here = frontends.filter(move |frontend| {
            !own.is_frontend
                && frontend
                    .backends
                    .as_ref()
                    .is_none_or(|backends| backends.contains(&place))
        });
        std::iter::once(own).chain(leading_here)
    }

    /// The rules that may have taken a slot for a request in a proxy, each with its table.
    pub fn possible_trackers(
        &self,
        proxy: usize,
        wanted: usize,
    ) -> impl Iterator<Item = (&Rule, TableId)> {
        let rules = self.with_frontends(proxy).flat_map(|proxy| &proxy.rules);
        rules.filter_map(move |rule| match rule.action {
            Action::Track { slot, table, .. } if slot == wanted => Some((rule, table)),
            _ => None,
        })
    }

    /// The same, but only the proxy's own if it has any, since its rules are written for those.
    pub fn trackers(&self, proxy: usize, slot: usize) -> Vec<(&Rule, TableId)> {
        let own = self.proxies[proxy].rules.as_ptr_range();
        self.possible_trackers(proxy, slot)
            .max_set_by_key(|(rule, _)| own.contains(&std::ptr::from_ref(rule)))
    }

    pub fn tables_of(&self, proxy: usize, used: TableUse) -> Vec<TableId> {
        match (used.table, used.slot) {
            (None, Some(slot)) => self
                .trackers(proxy, slot)
                .into_iter()
                .map(|(_, table)| table)
                .collect(),
            (table, _) => table.into_iter().collect(),
        }
    }

    pub(super) fn touches_tables(&self, rule: &Rule) -> bool {
        matches!(
            rule.action,
            Action::Track { .. }
                | Action::Increment { .. }
                | Action::SetTag { .. }
                | Action::Unsupported
        ) || self.table_tests(rule).next().is_some()
            || rule
                .action
                .expressions()
                .iter()
                .any(|expression| self.table_use(expression).is_some())
    }

    /// Whether a rule applies while a count is low, as `allow if { sc_http_req_rate(0) lt 10 }` does.
    fn needs_low_count(&self, rule: &Rule) -> bool {
        self.table_tests(rule)
            .next()
            .is_some_and(|(test, _, is_negated)| {
                let is_direct = test
                    .expression
                    .converters
                    .iter()
                    .all(|converter| !matches!(converter, Converter::Arithmetic(..)));
                let wants_low = match test.matcher {
                    Ok(Matcher::Number(list)) if is_direct => {
                        self.limits.comparisons[list].iter().any(|comparison| {
                            matches!(comparison.operator, Operator::Below | Operator::AtMost)
                                || comparison.holds(0) && !comparison.holds(i64::MAX)
                        })
                    }
                    _ => false,
                };
                wants_low != is_negated
            })
    }

    pub(super) fn analyse(&mut self) {
        for _ in 0..VARIABLE_PASSES {
            for rule in self.proxies.iter().flat_map(|proxy| &proxy.rules) {
                if let Action::SetVariable {
                    variable, value, ..
                } = &rule.action
                {
                    let tested = self.table_tests(rule).map(|(_, used, _)| used);
                    let used = value
                        .iter()
                        .filter_map(|part| self.table_use(part))
                        .chain(tested)
                        .next();
                    self.counted_variables[*variable] = self.counted_variables[*variable].or(used);
                }
            }
        }
        self.drop_rules_that_negate_skipped_tests();
        let uses_tables: Vec<bool> = (self.proxies.iter())
            .map(|proxy| proxy.rules.iter().any(|rule| self.touches_tables(rule)))
            .collect();
        let counts_statuses = self
            .limits
            .tables
            .iter()
            .any(|table| table.counts_statuses());
        for place in 0..self.proxies.len() {
            self.link_backends(place);
            let proxy = &self.proxies[place];
            let leads_to_tables = match &proxy.backends {
                Some(backends) => backends.iter().any(|&backend| uses_tables[backend]),
                None => (self.proxies.iter().zip(&uses_tables))
                    .any(|(other, &uses)| uses && !other.is_frontend),
            };
            let mut is_followed = counts_statuses || leads_to_tables;
            for index in (0..proxy.rules.len()).rev() {
                let rule = &self.proxies[place].rules[index];
                let (touches_tables, needs_low_count) =
                    (self.touches_tables(rule), self.needs_low_count(rule));
                is_followed |= touches_tables;
                let rule = &mut self.proxies[place].rules[index];
                (rule.affects_verdict, rule.needs_low_count) = (is_followed, needs_low_count);
                self.awaits_responses |= touches_tables && rule.phase == Phase::Response;
            }
            self.proxies[place].has_limits = uses_tables[place] || leads_to_tables;
        }
        self.awaits_responses |= counts_statuses || self.open_connections_read().is_some();
        self.frontends = (0..self.proxies.len())
            .filter(|&place| self.proxies[place].is_frontend)
            .collect();
    }

    fn link_backends(&mut self, place: usize) {
        let proxy = &self.proxies[place];
        let fallback = proxy
            .default_backend
            .as_ref()
            .and_then(|name| self.backend_named(name.as_bytes()));
        let chosen = proxy.rules.iter().filter_map(|rule| match &rule.action {
            Action::UseBackend(name) => Some(match &name[..] {
                [
                    Expression {
                        fetch: Fetch::Text(name),
                        ..
                    },
                ] => Some(self.backend_named(self.constants.text(*name))),
                _ => None,
            }),
            _ => None,
        });
        let backends = chosen
            .chain([Some(fallback.filter(|_| proxy.is_frontend))])
            .collect::<Option<Vec<_>>>();
        self.proxies[place].backends =
            backends.map(|backends| backends.into_iter().flatten().collect());
        self.proxies[place].fallback = fallback;
    }

    /// A rule that reads `conn_cur`, which takes the duration of each request.
    pub fn open_connections_read(&self) -> Option<Position> {
        self.rules()
            .find(|rule| {
                self.table_tests(rule)
                    .any(|(_, used, _)| used.counter == Some(Counter::OpenConnections))
            })
            .map(|rule| rule.at)
    }
}
