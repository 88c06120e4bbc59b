//! The parts of a config that limsim does not model.

use itertools::Itertools;

use super::Config;
use super::conditions::Acl;
use super::expressions::{Converter, Expression, Fetch};
use super::rules::{Action, Rule};
use super::syntax::call;
use super::tables::Counter;
use crate::gateway::inputs::InputNames;
use crate::gateway::sources::Position;
use crate::gateway::unknown::{Cause, Feature, Unknown};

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

impl Expression {
    fn reads_unmodelled_counter(&self) -> bool {
        matches!(
            self.fetch,
            Fetch::Counter {
                counter: Counter::Unmodelled,
                ..
            }
        ) || (self.converters.iter())
            .any(|converter| matches!(converter, Converter::Table(_, Some(Counter::Unmodelled))))
    }

    fn is_unsupported(&self) -> bool {
        matches!(self.fetch, Fetch::Unknown(_))
            || (self.converters.iter()).any(|converter| matches!(converter, Converter::Unknown(_)))
            || self.reads_unmodelled_counter()
    }
}

impl Rule {
    /// The lines that keep the rule from being evaluated, whatever the log has.
    pub fn unsupported_lines(&self, acls: &[Acl]) -> Vec<Position> {
        let is_own = matches!(
            self.action,
            Action::Unsupported | Action::SetInput { value: None, .. }
        );
        let tests = || self.condition.tests(acls);
        let expressions = (tests().map(|test| &test.expression))
            .chain(self.action.expressions())
            .filter(|expression| expression.is_unsupported());
        let unknowns = tests()
            .flat_map(|test| [test.guard, test.matcher.as_ref().err().copied()])
            .chain([self.condition.guard])
            .flatten()
            .filter(|unknown| matches!(unknown.cause, Cause::Unsupported(_)));
        (is_own.then_some(self.at).into_iter())
            .chain(expressions.map(|expression| expression.at))
            .chain(unknowns.map(|unknown| unknown.at))
            .collect()
    }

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
    /// A counter that is not modelled, and that a condition reads itself or through a variable.
    pub fn unmodelled_counter(&self) -> Option<Unknown> {
        let mut read = self.rules().flat_map(|rule| {
            let is_kept = matches!(rule.action, Action::SetVariable { .. });
            let kept = rule.action.expressions().iter().filter(move |_| is_kept);
            let tests = rule.condition.tests(&self.acls);
            tests.map(|test| &test.expression).chain(kept)
        });
        let found = read.find(|expression| expression.reads_unmodelled_counter())?;
        Some(Feature::Counter.at(found.at))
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
