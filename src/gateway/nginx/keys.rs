//! What a zone's key is made of, as far as the config shows without a request.

use std::collections::HashMap;

use indexmap::IndexSet;
use itertools::Itertools;

use super::Config;
use super::instructions::Instruction;
use super::variables::{Definition, Template, VariableId};
use crate::gateway::inputs::Input;
use crate::gateway::values::Interner;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// The variables whose text can end up in the key.
    Carried,
    /// Also those that a `map` or `geo` chooses by.
    Consulted,
}

/// The values that `set` gives each variable.
pub struct Keys<'a> {
    config: &'a Config,
    assignments: HashMap<VariableId, Vec<&'a Template>>,
}

impl<'a> Keys<'a> {
    pub fn of(config: &'a Config) -> Self {
        let instructions = config.blocks.iter().flat_map(|block| &block.instructions);
        let sets = instructions.filter_map(|instruction| match instruction {
            Instruction::Set(variable, value) => Some((*variable, value)),
            _ => None,
        });
        Self {
            config,
            assignments: sets.into_group_map(),
        }
    }

    pub fn variables(&self, key: &Template, reach: Reach) -> IndexSet<VariableId> {
        let (mut found, mut next): (IndexSet<_>, _) = (key.variables().collect(), 0);
        while let Some(&variable) = found.get_index(next) {
            let mut templates = self.assignments.get(&variable).cloned().unwrap_or_default();
            match (&self.config.definitions[variable], reach) {
                (Definition::Map(map), _) => {
                    templates.extend(map.results.iter().chain(&map.default));
                    templates.extend((reach == Reach::Consulted).then_some(&map.source));
                }
                (Definition::Geo(geo), Reach::Consulted) => templates.extend(&geo.source),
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
                Definition::Argument(..) | Definition::Cookie(..) | Definition::Given(_) => true,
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
