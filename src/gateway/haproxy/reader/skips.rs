//! Leaves out the tests and rules that cannot be evaluated, where the user asks for that.

use super::Reader;
use crate::gateway::haproxy::conditions::{Matcher, Test};
use crate::gateway::haproxy::expressions::{Converter, Expression, Fetch};
use crate::gateway::haproxy::rules::{Action, Rule};
use crate::gateway::haproxy::tables::Counter;
use crate::gateway::sources::Position;
use crate::gateway::unknown::{Cause, Unknown};

impl Expression {
    fn is_unsupported(&self) -> bool {
        let is_unknown = |converter: &Converter| {
            matches!(
                converter,
                Converter::Unknown(_) | Converter::Table(_, Some(Counter::Unmodelled))
            )
        };
        matches!(
            self.fetch,
            Fetch::Unknown(_)
                | Fetch::Counter {
                    counter: Counter::Unmodelled,
                    ..
                }
        ) || self.converters.iter().any(is_unknown)
    }
}

fn unsupported_line(unknown: Option<Unknown>) -> Option<Position> {
    let unsupported = unknown.filter(|unknown| matches!(unknown.cause, Cause::Unsupported(_)));
    unsupported.map(|unknown| unknown.at)
}

impl Reader<'_> {
    fn skips_any(&mut self, lines: impl Iterator<Item = Position>) -> bool {
        lines.filter(|&at| self.skips(at)).count() > 0
    }

    /// Makes a test never match if it cannot be evaluated and the user leaves it out. The rest of
    /// its ACL and its condition may be a limit, so they stay.
    pub fn apply_skip(&mut self, test: &mut Test) {
        let lines = [
            (test.expression.is_unsupported()).then_some(test.expression.at),
            unsupported_line(test.guard),
            unsupported_line(test.matcher.as_ref().err().copied()),
        ];
        if self.skips_any(lines.into_iter().flatten()) {
            test.expression.fetch = Fetch::Number(0);
            test.expression.converters.clear();
            (test.matcher, test.guard, test.memo) = (Ok(Matcher::True), None, None);
            test.is_skipped = true;
        }
    }

    /// Whether a rule's action cannot be evaluated, and the user leaves it out.
    pub fn skips_rule(&mut self, rule: &Rule) -> bool {
        let is_own = matches!(
            rule.action,
            Action::Unsupported | Action::SetInput { value: None, .. }
        ) || (rule.action.expressions().iter()).any(Expression::is_unsupported);
        let lines = [
            is_own.then_some(rule.at),
            unsupported_line(rule.condition.guard),
        ];
        self.skips_any(lines.into_iter().flatten())
    }
}
