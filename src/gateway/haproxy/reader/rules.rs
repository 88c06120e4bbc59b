//! Reads the rules of a frontend or a backend.

use super::Reader;
use crate::gateway::haproxy::expressions::MAX_SLOTS;
use crate::gateway::haproxy::rules::{Action, Phase, Rule};
use crate::gateway::haproxy::syntax::{Line, call};
use crate::gateway::haproxy::tables::Counter;
use crate::gateway::inputs::Input;
use crate::gateway::sources::{Position, Word};

impl Reader<'_> {
    /// The rule that a line is, unless it cannot affect a limit.
    pub fn rule(&mut self, line: &Line) -> anyhow::Result<Option<Rule>> {
        let (phase, start) = match (line.keyword(), line.text(1)) {
            ("tcp-request", "connection") => (Phase::Connection, 2),
            ("tcp-request", "session") => (Phase::Session, 2),
            ("tcp-request", "content") => (Phase::Content, 2),
            ("http-request", _) => (Phase::Request, 1),
            ("http-response", _) => (Phase::Response, 1),
            ("redirect", _) => (Phase::Redirect, 0),
            ("use_backend" | "set-var" | "set-var-fmt", _) => (Phase::Switch, 0),
            ("monitor-uri", _) => return self.monitor(line).map(Some),
            _ => return Ok(None),
        };
        let words = &line.words[start..];
        let end = words
            .iter()
            .position(|word| word.text == "if" || word.text == "unless");
        let (action, condition) = words.split_at(end.unwrap_or(words.len()));
        let Some(action) = self.action(action, phase, line.at)? else {
            return Ok(None);
        };
        Ok(Some(Rule {
            phase,
            action,
            condition: self.condition(condition, line.at, line.unknown_if)?,
            at: line.at,
            affects_verdict: true,
            needs_low_count: false,
        }))
    }

    fn monitor(&mut self, line: &Line) -> anyhow::Result<Rule> {
        let as_word = |text: &str| Word {
            text: text.into(),
            ..line.words[0].clone()
        };
        let words = ["if", "{", "pathq", line.text(1), "}"].map(as_word);
        Ok(Rule {
            phase: Phase::Monitor,
            action: Action::End {
                name: line.keyword().into(),
                is_error: false,
            },
            condition: self.condition(&words, line.at, line.unknown_if)?,
            at: line.at,
            affects_verdict: true,
            needs_low_count: false,
        })
    }

    fn action(
        &mut self,
        words: &[Word],
        phase: Phase,
        at: Position,
    ) -> anyhow::Result<Option<Action>> {
        let text = |index: usize| words.get(index).map_or("", |word| word.text.as_str());
        let (name, arguments) = call(text(0));
        let slot = |text: Option<&&str>| {
            let slot = |text: &str| text.parse().ok().filter(|&slot| slot < MAX_SLOTS);
            self.value(
                text.unwrap_or(&""),
                at,
                "the number of a track-sc slot",
                slot,
            )
        };
        let counter = |name: &str| Counter::named(name, || arguments.first()?.parse().ok());
        Ok(Some(match name {
            "allow" | "accept" => Action::Allow,
            "deny" | "tarpit" | "auth" | "reject" | "silent-drop" | "return" | "redirect"
            | "use-service" => Action::End {
                name: name.into(),
                is_error: ["deny", "tarpit", "auth"].contains(&name) && phase == Phase::Request,
            },
            "use_backend" => Action::UseBackend(self.format(text(1), at)),
            _ if let Some(digit) = name.strip_prefix("track-sc") => Action::Track {
                slot: slot(arguments.first().or(Some(&digit)))?,
                key: self.expression(text(1), true, at),
                table: self.table_named((text(2) == "table").then(|| text(3)), at),
            },
            _ if let Some(Counter::Total(event)) =
                name.strip_prefix("sc-inc-").and_then(counter) =>
            {
                Action::Increment {
                    slot: slot(arguments.last())?,
                    event,
                }
            }
            _ if let Some(tag) = name.strip_prefix("sc-set-").and_then(counter) => {
                let value = text(1)
                    .parse::<i64>()
                    .map_or(text(1).into(), |number| format!("int({number})"));
                Action::SetTag {
                    slot: slot(arguments.last())?,
                    tag,
                    value: self.expression(&value, false, at),
                }
            }
            "set-var" | "set-var-fmt" | "unset-var" => {
                // In the global section, the name is a word of its own.
                let (variable, value) = arguments
                    .first()
                    .map_or((text(1), text(2)), |name| (name, text(1)));
                Action::SetVariable {
                    variable: self.variable(variable),
                    value: match name {
                        "set-var" => vec![self.expression(value, false, at)],
                        _ => self.format(value, at),
                    },
                    only_if_unset: arguments.contains(&"ifnotset")
                        || arguments.contains(&"ifnotexists"),
                }
            }
            "set-map" | "del-map" | "add-acl" | "del-acl" | "sc-add-gpc" => Action::Unsupported,
            _ if name.starts_with("lua.") => Action::Unsupported,
            _ if phase == Phase::Response => return Ok(None),
            "set-header" | "add-header" | "del-header" | "replace-header" | "replace-value" => {
                Action::SetInput {
                    input: self.inputs.header(text(1)),
                    value: (!name.starts_with("replace"))
                        .then(|| self.format(if name == "del-header" { "" } else { text(2) }, at)),
                    appends: name == "add-header",
                }
            }
            "set-src" => Action::SetInput {
                input: Input::PEER,
                value: Some(vec![self.expression(text(1), false, at)]),
                appends: false,
            },
            "set-path" => Action::SetPath(self.format(text(1), at)),
            "set-method" | "set-uri" | "set-pathq" | "set-query" | "replace-path"
            | "replace-pathq" | "replace-uri" | "normalize-uri" => {
                let is_plain = ["set-method", "set-uri", "set-pathq"].contains(&name);
                Action::SetInput {
                    input: if name == "set-method" {
                        Input::METHOD
                    } else {
                        Input::TARGET
                    },
                    value: is_plain.then(|| self.format(text(1), at)),
                    appends: false,
                }
            }
            _ => return Ok(None),
        }))
    }
}
