//! What a zone's key is made of, as far as the config shows without a request.

use std::collections::HashMap;

use indexmap::IndexSet;
use itertools::Itertools;

use super::Config;
use super::ids::VariableId;
use super::instructions::{Condition, Instruction};
use super::variables::{Definition, Part, Template};
use crate::gateway::inputs::Input;
use crate::gateway::values::Interner;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// The variables whose text can end up in the key.
    Carried,
    /// Also those that a `map` or `geo` chooses by, or that a capture is taken from.
    Consulted,
}

pub struct Keys<'a> {
    config: &'a Config,
    /// The values that `set` gives each variable.
    assignments: HashMap<VariableId, Vec<&'a Template>>,
    /// The texts that each named capture is taken from.
    named_subjects: HashMap<VariableId, Vec<&'a Template>>,
    /// The texts that an `if` can take `$1` to `$9` from.
    numbered_subjects: Vec<&'a Template>,
}

fn has_capture(template: &Template) -> bool {
    (template.parts.iter()).any(|part| matches!(part, Part::Capture(_)))
}

impl<'a> Keys<'a> {
    pub fn of(config: &'a Config) -> Self {
        let instructions = config.blocks.iter().flat_map(|block| &block.instructions);
        let sets = instructions
            .clone()
            .filter_map(|instruction| match instruction {
                Instruction::Set(variable, value) => Some((*variable, value)),
                _ => None,
            });
        let of_conditions = instructions.filter_map(|instruction| match instruction {
            Instruction::If { condition, .. }
                if let Condition::Matches(subject, _, groups) = &**condition =>
            {
                (groups.count > 0).then_some((groups, subject))
            }
            _ => None,
        });
        let maps = config.definitions.iter().filter_map(|own| match own {
            Definition::Map(map) => Some(map),
            _ => None,
        });
        let of_maps = maps
            .flat_map(|map| (map.regexes.entries.iter()).map(|(groups, _)| (groups, &map.source)));
        let named = (of_conditions.clone().chain(of_maps)).flat_map(|(groups, subject)| {
            (groups.named.iter()).map(move |&(variable, _)| (variable, subject))
        });
        Self {
            config,
            named_subjects: named.into_group_map(),
            numbered_subjects: of_conditions.map(|(_, subject)| subject).collect(),
            assignments: sets.into_group_map(),
        }
    }

    pub fn variables(&self, key: &Template, reach: Reach) -> IndexSet<VariableId> {
        let is_consulted = reach == Reach::Consulted;
        let subjects_of = |template: &Template| {
            let subjects =
                (is_consulted && has_capture(template)).then_some(&self.numbered_subjects);
            subjects.into_iter().flatten().copied()
        };
        let first = subjects_of(key).flat_map(Template::variables);
        let (mut found, mut next): (IndexSet<_>, _) = (key.variables().chain(first).collect(), 0);
        while let Some(&variable) = found.get_index(next) {
            let mut templates = self.assignments.get(&variable).cloned().unwrap_or_default();
            let named = self.named_subjects.get(&variable).filter(|_| is_consulted);
            let numbered = templates.iter().flat_map(|own| subjects_of(own));
            templates.extend(numbered.collect_vec());
            templates.extend(named.into_iter().flatten());
            match (&self.config.definitions[variable], reach) {
                (Definition::Map(map), _) => {
                    templates.extend(map.results.iter().chain(&map.default));
                    templates.extend(is_consulted.then_some(&map.source));
                }
                (Definition::Geo(geo), Reach::Consulted) => templates.extend(&geo.source),
                (Definition::Split(split), Reach::Consulted) => templates.push(&split.source),
                _ => {}
            }
            found.extend(templates.into_iter().flat_map(Template::variables));
            next += 1;
        }
        found
    }

    fn definitions(&self, key: &Template, reach: Reach) -> impl Iterator<Item = &'a Definition> {
        let variables = self.variables(key, reach).into_iter();
        variables.map(|variable| &self.config.definitions[variable])
    }

    pub fn has_address(&self, key: &Template) -> bool {
        (self.definitions(key, Reach::Carried))
            .any(|definition| matches!(definition, Definition::Address))
    }

    /// Whether a client can leave out the header, cookie or argument that a variable is.
    pub fn is_optional(&self, variable: VariableId) -> bool {
        match &self.config.definitions[variable] {
            _ if self.assignments.contains_key(&variable) => false,
            Definition::Argument(..) | Definition::Cookie(..) => true,
            Definition::Input { input, .. } => self.config.inputs.name(*input).starts_with("http_"),
            _ => false,
        }
    }

    pub fn is_per_client(&self, key: &Template) -> bool {
        let mut carried = self.variables(key, Reach::Carried).into_iter();
        self.has_address(key) || carried.any(|variable| self.is_optional(variable))
    }

    /// A `set` or a capture counts too, since the path can decide whether it happens.
    pub fn may_depend_on_target(&self, key: &Template) -> bool {
        let is_independent = |variable: VariableId| {
            !self.assignments.contains_key(&variable)
                && matches!(
                    self.config.definitions[variable],
                    Definition::Address
                        | Definition::Input { .. }
                        | Definition::Host
                        | Definition::ServerName
                        | Definition::Cookie(..)
                        | Definition::Map(_)
                        | Definition::Geo(_)
                )
        };
        has_capture(key) || !(self.variables(key, Reach::Consulted).into_iter()).all(is_independent)
    }

    /// Whether the key may hold a credential, whatever it looks like.
    pub fn may_be_secret(&self, key: &Template) -> bool {
        let is_public = |input: Input| {
            let name = self.config.inputs.name(input);
            [
                "remote_addr",
                "host",
                "http_user_agent",
                "http_x_forwarded_for",
                "http_x_real_ip",
            ]
            .contains(&name)
        };
        self.definitions(key, Reach::Consulted)
            .any(|definition| match definition {
                Definition::Input { input, .. } => !is_public(*input),
                Definition::Argument(..) | Definition::Cookie(..) | Definition::Assumed(_) => true,
                Definition::Args | Definition::RequestUri => true,
                _ => false,
            })
    }
}

impl Config {
    pub fn key_may_be_secret(&self, zone: usize) -> bool {
        Keys::of(self).may_be_secret(&self.limits.zones[zone].key)
    }

    /// The usual length of a zone's keys in nginx, which holds a client's address in 4 or 16 bytes.
    pub fn key_bytes(&self, key: &Template, texts: &Interner) -> usize {
        let is_binary = |variable: VariableId| self.variables[variable] == "binary_remote_addr";
        let saved = if Keys::of(self)
            .variables(key, Reach::Carried)
            .into_iter()
            .any(is_binary)
        {
            10
        } else {
            0
        };
        texts.mean_bytes().saturating_sub(saved)
    }
}
