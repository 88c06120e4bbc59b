//! `set`, `if`, `rewrite`, `return` and `break`, which nginx runs in order before any limit.

use super::ids::{BlockId, VariableId};
use super::variables::{Groups, Template};
use crate::gateway::regex::Regex;
use crate::gateway::sources::Position;

#[derive(Debug)]
pub enum Instruction {
    Set(VariableId, Template),
    /// A script sets the variable, so only the log or the user can say to what.
    SetByScript(VariableId),
    If {
        condition: Box<Condition>,
        is_negated: bool,
        block: BlockId,
    },
    Rewrite(Box<Rewrite>),
    Return(Return),
    Break,
}

#[derive(Debug)]
pub enum Condition {
    /// Neither empty nor `0`.
    IsSet(Template),
    Equals(Template, Template),
    Matches(Template, Regex, Groups),
    Exists(Template, FileKind),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    File,
    Folder,
    Either,
}

#[derive(Debug, Clone, Copy)]
pub struct Return {
    pub status: u16,
    /// Whether nginx sends the answer as it is, so that no `error_page` applies.
    pub is_final: bool,
    pub at: Position,
}

#[derive(Debug)]
pub struct Rewrite {
    pub regex: Regex,
    pub groups: Groups,
    pub path: Template,
    pub query: Option<Template>,
    /// Whether the request's own arguments follow the new ones.
    pub keeps_query: bool,
    pub then: AfterRewrite,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AfterRewrite {
    Continue,
    Last,
    Break,
    Redirect(u16),
}
