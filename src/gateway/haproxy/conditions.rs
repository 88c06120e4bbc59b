//! ACLs, and the conditions that rules make of them.

use super::expressions::Expression;
use super::patterns::Patterns;
use crate::gateway::inputs::Input;
use crate::gateway::sources::Span;
use crate::gateway::unknown::{Known, Unknown};
use crate::gateway::values::MemoId;

/// It holds if any test does.
#[derive(Debug, Default)]
pub struct Acl {
    pub tests: Vec<Test>,
}

/// One `acl` line, or one pair of braces.
#[derive(Debug)]
pub struct Test {
    pub expression: Expression,
    pub matcher: Known<Matcher>,
    /// An `.if` around the line whose answer is not known.
    pub unknown_if: Option<Unknown>,
    /// The input that alone decides the test, if one does, and a memo of its answers.
    pub memo: Option<(Input, MemoId)>,
    /// Whether the user has left it out, so that it never matches.
    pub is_skipped: bool,
}

#[derive(Debug)]
pub enum Matcher {
    Found,
    True,
    /// A place in [`super::Limits::comparisons`], for the number or for the text's length.
    Number(usize),
    Length(usize),
    Text(Patterns, MemoId),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Equal,
    Above,
    AtLeast,
    Below,
    AtMost,
    /// From the number up to this one.
    UpTo(i64),
}

#[derive(Debug, Clone)]
pub struct Comparison {
    pub operator: Operator,
    pub number: i64,
    pub span: Span,
}

impl Comparison {
    pub fn holds(&self, value: i64) -> bool {
        match self.operator {
            Operator::Equal => value == self.number,
            Operator::Above => value > self.number,
            Operator::AtLeast => value >= self.number,
            Operator::Below => value < self.number,
            Operator::AtMost => value <= self.number,
            Operator::UpTo(last) => (self.number..=last).contains(&value),
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Term {
    pub acl: usize,
    pub is_negated: bool,
}

/// Any clause must hold, and all terms of that clause. A rule without one has one empty clause.
#[derive(Debug)]
pub struct Condition {
    pub clauses: Vec<Vec<Term>>,
    pub is_unless: bool,
    /// An `.if` around the rule whose answer is not known.
    pub unknown_if: Option<Unknown>,
    /// With `if` or `unless`, and without the patterns that could be secrets.
    pub shown: String,
}

impl Condition {
    pub fn terms(&self) -> impl Iterator<Item = Term> {
        self.clauses.iter().flatten().copied()
    }

    pub fn tests<'a>(&'a self, acls: &'a [Acl]) -> impl Iterator<Item = &'a Test> {
        self.terms().flat_map(|term| &acls[term.acl].tests)
    }
}
