//! Reads `set`, `if`, `rewrite`, `return` and `break`.

use super::{Reader, sets_by_script};
use crate::gateway::nginx::blocks::BlockKind;
use crate::gateway::nginx::ids::BlockId;
use crate::gateway::nginx::instructions::{
    AfterRewrite, Condition, FileKind, Instruction, Return, Rewrite,
};
use crate::gateway::nginx::syntax::Directive;

fn is_url(text: &str) -> bool {
    ["http://", "https://", "$scheme"]
        .iter()
        .any(|start| text.starts_with(start))
}

impl Reader<'_> {
    /// The instruction that a directive is, if it is one.
    pub fn instruction(
        &mut self,
        directive: &Directive,
        within: BlockId,
    ) -> anyhow::Result<Option<Instruction>> {
        let at = directive.at;
        Ok(Some(match directive.name.as_str() {
            "set" => {
                let value = self.template(self.argument(directive, 1)?, at)?;
                Instruction::Set(self.assigned(&directive.args[0].text), value)
            }
            name if sets_by_script(name) => {
                Instruction::SetByScript(self.variable(self.argument(directive, 0)?))
            }
            "if" => {
                let (condition, is_negated) = self.condition(directive)?;
                let block = self.block(BlockKind::If, within, directive.children(), at)?;
                self.contents(block, directive.children())?;
                Instruction::If {
                    condition: condition.into(),
                    is_negated,
                    block,
                }
            }
            "rewrite" => Instruction::Rewrite(self.rewrite(directive)?.into()),
            "return" => {
                let first = self.argument(directive, 0)?;
                let status = if is_url(first) {
                    302
                } else {
                    self.status(first, at)?
                };
                let has_body = directive
                    .args
                    .get(1)
                    .is_some_and(|body| !body.text.is_empty());
                let is_final = match status {
                    301..=303 | 307 | 308 => false,
                    ..400 => true,
                    _ => has_body,
                };
                Instruction::Return(Return {
                    status,
                    is_final,
                    at,
                })
            }
            "break" => Instruction::Break,
            _ => return Ok(None),
        }))
    }

    fn condition(&mut self, directive: &Directive) -> anyhow::Result<(Condition, bool)> {
        let (at, mut words) = (directive.at, directive.texts());
        let unreadable = || self.sources.error(at, "nginx does not take this condition");
        // A bracket is a word of its own, or a part of the word beside it.
        let first = words
            .first()
            .and_then(|word| word.strip_prefix('('))
            .ok_or_else(unreadable)?;
        words.splice(..1, Some(first).filter(|word| !word.is_empty()));
        let last = words
            .pop()
            .and_then(|word| word.strip_suffix(')'))
            .ok_or_else(unreadable)?;
        words.extend(Some(last).filter(|word| !word.is_empty()));
        let operator = match words[..] {
            [operator, _] | [_, operator, _] => operator,
            _ => "",
        };
        let condition = match (operator.trim_start_matches('!'), &words[..]) {
            ("", [variable]) => Condition::IsSet(self.template(variable, at)?),
            ("=", [left, _, right]) => {
                Condition::Equals(self.template(left, at)?, self.template(right, at)?)
            }
            (test @ ("~" | "~*"), [subject, _, pattern]) => {
                let (regex, groups) = self.regex(self.literal(pattern, at)?, test == "~*", at);
                Condition::Matches(self.template(subject, at)?, regex, groups)
            }
            ("-f" | "-x", [_, path]) => Condition::Exists(self.template(path, at)?, FileKind::File),
            ("-d", [_, path]) => Condition::Exists(self.template(path, at)?, FileKind::Folder),
            ("-e", [_, path]) => Condition::Exists(self.template(path, at)?, FileKind::Either),
            _ => return Err(unreadable()),
        };
        Ok((condition, operator.starts_with('!')))
    }

    fn rewrite(&mut self, directive: &Directive) -> anyhow::Result<Rewrite> {
        let (at, replacement) = (directive.at, self.argument(directive, 1)?);
        let then = match directive.args.get(2).map(|flag| flag.text.as_str()) {
            Some("permanent") => AfterRewrite::Redirect(301),
            Some("redirect") => AfterRewrite::Redirect(302),
            _ if is_url(replacement) => AfterRewrite::Redirect(302),
            Some("last") => AfterRewrite::Last,
            Some("break") => AfterRewrite::Break,
            None => AfterRewrite::Continue,
            Some(flag) => self.value(flag, at, "last, break, redirect or permanent", |_| None)?,
        };
        let (regex, groups) = self.regex(self.literal(&directive.args[0].text, at)?, false, at);
        // Where a redirect leads affects no limit.
        let replacement = if let AfterRewrite::Redirect(_) = then {
            ""
        } else {
            replacement
        };
        let without_mark = replacement.strip_suffix('?');
        let text = without_mark.unwrap_or(replacement);
        let (path, query) = text
            .split_once('?')
            .map_or((text, None), |(path, query)| (path, Some(query)));
        Ok(Rewrite {
            regex,
            groups,
            path: self.template(path, at)?,
            query: query
                .map(|query| self.query_template(query, at))
                .transpose()?,
            keeps_query: without_mark.is_none(),
            then,
        })
    }
}
