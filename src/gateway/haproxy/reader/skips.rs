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

    /// Makes a test never match if it cannot be evaluated and the user leaves it out. The other
    /// tests of its ACL and of its condition stay, because they may be a limit.
    pub fn apply_skip(&mut self, test: &mut Test) {
        let lines = [
            (test.expression.is_unsupported()).then_some(test.expression.at),
            unsupported_line(test.unknown_if),
            unsupported_line(test.matcher.as_ref().err().copied()),
        ];
        if self.skips_any(lines.into_iter().flatten()) {
            test.expression.fetch = Fetch::Number(0);
            test.expression.converters.clear();
            (test.matcher, test.unknown_if, test.memo) = (Ok(Matcher::True), None, None);
            test.is_skipped = true;
        }
    }

    /// Whether a rule's action cannot be evaluated, and the user leaves it out.
    pub fn skips_rule(&mut self, rule: &Rule) -> bool {
        let has_unsupported_action = matches!(
            rule.action,
            Action::Unsupported | Action::SetInput { value: None, .. }
        ) || (rule.action.expressions().iter())
            .any(Expression::is_unsupported);
        let lines = [
            has_unsupported_action.then_some(rule.at),
            unsupported_line(rule.condition.unknown_if),
        ];
        self.skips_any(lines.into_iter().flatten())
    }
}
