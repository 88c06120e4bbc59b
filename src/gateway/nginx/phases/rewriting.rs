//! The rewrite phases: `set`, `if`, `rewrite`, `return` and `break`.

use super::{Exit, Pass, Phase};
use crate::gateway::nginx::config::Step;
use crate::gateway::nginx::ids::BlockId;
use crate::gateway::nginx::instructions::{AfterRewrite, Condition, Instruction, Rewrite};
use crate::gateway::nginx::request::Request;
use crate::gateway::unknown::Known;
use crate::gateway::values::Value;

impl<'a> Pass<'_, 'a> {
    pub(super) fn instructions(&mut self, instructions: &'a [Instruction]) -> Known<Option<Exit>> {
        for instruction in instructions {
            let exit = match instruction {
                Instruction::Set(variable, template) => {
                    let value = self.request.text(template);
                    self.request.set(*variable, value);
                    None
                }
                Instruction::SetByScript(variable) => {
                    self.request.unset(*variable);
                    None
                }
                Instruction::If {
                    condition,
                    is_negated,
                    block,
                } => self.branch(condition, *is_negated, *block)?,
                Instruction::Rewrite(rewrite) => self.rewrite(rewrite)?,
                Instruction::Return(answer) => {
                    self.outcome.returned = Some((answer.status, answer.at));
                    Some(Exit::To(if answer.is_final {
                        Phase::Done
                    } else {
                        Phase::Error(answer.status)
                    }))
                }
                Instruction::Break => {
                    self.rewritten_at = None;
                    Some(Exit::Stop)
                }
            };
            if exit.is_some() {
                return Ok(exit);
            }
        }
        Ok(None)
    }

    fn branch(
        &mut self,
        condition: &'a Condition,
        is_negated: bool,
        block: BlockId,
    ) -> Known<Option<Exit>> {
        let body = &self.blocks[block];
        let holds = match self.test(condition) {
            Ok(holds) => holds != is_negated,
            Err(unknown) => {
                if let Condition::Matches(_, _, groups) = condition {
                    self.request.captures = Err(unknown);
                    (groups.named.iter())
                        .for_each(|&(variable, _)| self.request.set(variable, Err(unknown)));
                }
                // A block that only sets variables needs no second pass: they become unknown.
                let only_sets = body
                    .instructions
                    .iter()
                    .all(|instruction| matches!(instruction, Instruction::Set(..)));
                if only_sets
                    && self.here().try_files.is_none()
                    && body.content == self.here().content
                {
                    for instruction in &body.instructions {
                        if let Instruction::Set(variable, _) = instruction {
                            self.request.set(*variable, Err(unknown));
                        }
                    }
                    return Ok(None);
                }
                self.assume(unknown)
            }
        };
        if !holds {
            return Ok(None);
        }
        if body.parent != self.server {
            self.block = block;
        }
        self.instructions(&body.instructions)
    }

    fn test(&mut self, condition: &'a Condition) -> Known<bool> {
        let request = &mut *self.request;
        match condition {
            Condition::IsSet(variable) => {
                let value = request.text(variable)?;
                Ok(
                    value != Value::EMPTY
                        && !request.test(Step::IsZero, value, |text| text == b"0"),
                )
            }
            Condition::Equals(left, right) => {
                let (left, right) = (request.text(left)?, request.text(right)?);
                Ok(left == right || request.values.text(left) == request.values.text(right))
            }
            Condition::Matches(subject, regex, groups) => {
                let subject = request.text(subject)?;
                request.matches(regex, groups, subject)
            }
            Condition::Exists(path, kind) => Ok(self.existing(path, *kind)?.is_some()),
        }
    }

    fn rewrite(&mut self, rewrite: &'a Rewrite) -> Known<Option<Exit>> {
        let request = &mut *self.request;
        if !request.matches(&rewrite.regex, &rewrite.groups, request.uri)? {
            return Ok(None);
        }
        if let AfterRewrite::Redirect(status) = rewrite.then {
            self.outcome.returned = Some((status, rewrite.regex.at));
            return Ok(Some(Exit::To(Phase::Error(status))));
        }
        let uri = request.text(&rewrite.path)?;
        if request.config.inputs.reads_query {
            request.args = Some(rewritten_query(request, rewrite));
        }
        request.uri = uri;
        self.is_internal = true;
        self.rewritten_at = (rewrite.then != AfterRewrite::Break).then_some(rewrite.regex.at);
        Ok(match rewrite.then {
            _ if uri == Value::EMPTY => Some(Exit::To(Phase::Error(500))),
            AfterRewrite::Continue => None,
            _ => Some(Exit::Stop),
        })
    }
}

fn rewritten_query(request: &mut Request<'_>, rewrite: &Rewrite) -> Known<Value> {
    let kept = if rewrite.keeps_query {
        request.args()
    } else {
        Ok(Value::EMPTY)
    };
    match (
        rewrite.query.as_ref().map(|query| request.query(query)),
        kept,
    ) {
        (None, kept) => kept,
        (Some(new), Ok(Value::EMPTY)) => new,
        (Some(Ok(new)), Ok(kept)) => Ok(request.values.build(|values, out| {
            out.extend([values.text(new), values.text(kept)].join(&b'&'));
        })),
        (Some(new), kept) => new.and(kept),
    }
}
