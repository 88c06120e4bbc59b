//! The parts of a config that limsim does not model.

use itertools::Itertools;

use super::Config;
use super::conditions::{Acl, Term};
use super::expressions::Fetch;
use super::rules::{Action, Rule};
use super::syntax::call;
use crate::gateway::inputs::InputNames;
use crate::gateway::sources::Position;

/// The fetches that measure the load on a frontend, a backend or a server.
const LOAD_FETCHES: [&str; 9] = [
    "fe_req_rate",
    "fe_sess_rate",
    "fe_conn",
    "be_sess_rate",
    "be_conn",
    "srv_sess_rate",
    "srv_conn",
    "queue",
    "avg_queue",
];

impl Rule {
    /// Whether it refuses requests by a load that no table holds.
    pub fn limits_without_table(&self, acls: &[Acl], inputs: &InputNames) -> bool {
        matches!(self.action, Action::End { .. })
            && self.condition.tests(acls).any(|test| {
                let Fetch::Input(input) = test.expression.fetch else {
                    return false;
                };
                LOAD_FETCHES.contains(&call(inputs.name(input)).0)
            })
    }
}

impl Config {
    /// Drops the rules that are no limit and apply where a skipped test fails. Otherwise
    /// `auth unless { http_auth(users) }` would answer every request.
    pub(super) fn drop_rules_that_negate_skipped_tests(&mut self) {
        for place in 0..self.proxies.len() {
            let mut rules = std::mem::take(&mut self.proxies[place].rules);
            rules.retain(|rule| {
                let negates_skipped = |term: Term| {
                    term.is_negated != rule.condition.is_unless
                        && self.acls[term.acl].tests.iter().any(|test| test.is_skipped)
                };
                self.touches_tables(rule) || !rule.condition.terms().any(negates_skipped)
            });
            self.proxies[place].rules = rules;
        }
    }

    /// The scripts and changes to maps, which may change a verdict.
    pub fn scripts(&self) -> Vec<Position> {
        let scripts = self
            .rules()
            .filter(|rule| matches!(rule.action, Action::Unsupported));
        scripts.map(|rule| rule.at).collect()
    }

    pub fn notes(&self) -> Vec<String> {
        let lines = self
            .proxies
            .iter()
            .flat_map(|proxy| &proxy.limits_without_table);
        let note = |&at| {
            let place = self.sources.short_name(at);
            format!(
                "{place}: this limit uses no stick table, so it is not modelled and rejects nothing here"
            )
        };
        lines.unique().map(note).collect()
    }
}
