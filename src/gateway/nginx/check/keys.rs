//! The mistakes by which a key does not tell clients apart.

use itertools::Itertools;

use super::{Checker, per_second};
use crate::gateway::findings::MistakeKind;
use crate::gateway::nginx::blocks::{Block, BlockKind};
use crate::gateway::nginx::ids::{BlockId, VariableId};
use crate::gateway::nginx::instructions::{Condition, Instruction};
use crate::gateway::nginx::keys::Reach;
use crate::gateway::nginx::variables::Part;

impl Checker<'_> {
    pub(super) fn real_ip(&mut self, id: BlockId) {
        let block = &self.config.blocks[id];
        let real_ip = &block.settings.real_ip;
        let (at, flaw, fix) = match (&real_ip.header, self.config.server(id).proxy_protocol) {
            (&Some((_, at)), _) | (None, Some(at)) if real_ip.proxies.is_none() => (
                at,
                "no set_real_ip_from trusts it",
                "Add set_real_ip_from with the proxy's network, beside real_ip_header.",
            ),
            (None, Some(at)) => (
                at,
                "nginx reads X-Real-IP and not the PROXY protocol",
                "Add real_ip_header proxy_protocol.",
            ),
            _ => return,
        };
        let lines = block
            .levels
            .iter()
            .flat_map(|level| self.config.limits.lines_of(level));
        if let Some(zone) = lines
            .map(|line| self.zone_of(line))
            .find(|zone| self.keys.has_address(&zone.key))
        {
            let effect = format!(
                "Requests come through a proxy, but {flaw}, so all its clients share one key in the zone {}.",
                zone.name
            );
            self.found
                .push(MistakeKind::RealIpMissing.found(at, [&zone.name], effect, fix));
        }
    }

    pub(super) fn empty_key(&mut self, id: BlockId) {
        let (block, lines) = (&self.config.blocks[id], self.lines(id));
        if block.kind == BlockKind::Server && block.locations.covers_every_path() {
            return;
        }
        let is_optional = |part: &Part| matches!(part, Part::Variable(variable) if self.keys.is_optional(*variable));
        for zone in lines.iter().map(|line| self.zone_of(line)).collect_vec() {
            let parts = &zone.key.parts;
            if parts.is_empty() || !parts.iter().all(is_optional) {
                continue;
            }
            let variables = zone.key.variables().collect_vec();
            // Another limit may be there for the requests that leave the key out.
            let is_covered = lines.iter().map(|line| self.zone_of(line)).any(|other| {
                let consulted = self.keys.variables(&other.key, Reach::Consulted);
                let is_fallback = variables
                    .iter()
                    .any(|variable| consulted.contains(variable));
                !other.is_defined
                    || !other.key.parts.iter().all(is_optional)
                        && (is_fallback || per_second(other) <= per_second(zone))
            });
            let is_required = [id, self.config.server_of(id)]
                .into_iter()
                .any(|id| self.requires(&self.config.blocks[id], &variables));
            // A subrequest or a script may ask for any credential.
            let settings = &block.settings;
            let is_credential =
                |&id: &VariableId| self.config.variables[id] == "http_authorization";
            let is_authenticated = settings.auth_request.is_some()
                || settings.scripts.iter().any(Option::is_some)
                || settings.has_auth_basic && variables.iter().any(is_credential);
            if !is_covered && !is_required && !is_authenticated {
                let key = variables
                    .iter()
                    .map(|&variable| format!("${}", self.config.variables[variable]))
                    .join(" and ");
                let effect = format!(
                    "A request without {key} has an empty key, so the zone {} does not limit it.",
                    zone.name
                );
                let fix = "Fall back on $binary_remote_addr with a map, or refuse such requests.";
                self.found
                    .push(MistakeKind::EmptyKey.found(zone.at, [&zone.name], effect, fix));
            }
        }
    }

    /// Whether a block answers requests by what one of these variables is.
    fn requires(&self, block: &Block, variables: &[VariableId]) -> bool {
        block.instructions.iter().any(|instruction| {
            let Instruction::If {
                condition, block, ..
            } = instruction
            else {
                return false;
            };
            let (Condition::IsSet(tested)
            | Condition::Equals(tested, _)
            | Condition::Matches(tested, ..)
            | Condition::Exists(tested, _)) = &**condition;
            let consulted = self.keys.variables(tested, Reach::Consulted);
            self.config.always_returns(*block).is_some()
                && variables
                    .iter()
                    .any(|variable| consulted.contains(variable))
        })
    }
}
