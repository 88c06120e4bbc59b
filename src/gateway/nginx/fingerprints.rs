//! The directives, other than limits, that decide which limit a request meets and with which key.

use itertools::Itertools;

use super::Config;
use super::blocks::BlockKind;
use super::ids::BlockId;
use super::keys::{Keys, Reach};
use crate::gateway::findings::Fingerprint;

impl Config {
    pub fn fingerprints(&self) -> Vec<Fingerprint> {
        let keys = Keys::of(self);
        let consulted = self.limits.zones.iter().flat_map(|zone| {
            let variables = keys.variables(&zone.key, Reach::Consulted).into_iter();
            variables.map(|variable| (variable, zone.name.clone()))
        });
        let zones = consulted.into_group_map();
        let complete = |(block, own): &(BlockId, Fingerprint)| {
            let (block, mut own) = (self.location_of(*block), own.clone());
            own.within = match self.blocks[block].kind {
                BlockKind::Http => None,
                BlockKind::Server => self.server(block).name().map(String::from),
                _ => Some(self.route_name(block)),
            };
            if let Some((_, variable)) = own.name.split_once('$') {
                // A variable that nothing reads changes nothing.
                let variable = self.variables.get_index_of(variable)?;
                own.limits = zones.get(&variable).cloned().unwrap_or_default();
            }
            Some(own)
        };
        self.fingerprints.iter().filter_map(complete).collect()
    }
}
