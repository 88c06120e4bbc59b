//! A policy, which is one of the systems that a run compares: a client, the layers that its
//! requests meet, and the services behind them.

use itertools::Itertools;

use super::{BACKEND, ClientConfig, Path, Service, ServiceId, StageSpec};
use crate::units::Nanos;

#[derive(Debug, Clone)]
pub struct Policy {
    pub name: String,
    /// The layers, with the one nearest the user first. A layer of several stages is a group of
    /// rate limiters that act together.
    pub layers: Vec<Vec<StageSpec>>,
    pub client: ClientConfig,
    /// The backend and then its dependencies. Without a backend, work takes no time.
    pub services: Vec<Service>,
}

/// Something that can delay or reject, with a row of its own in `layers.csv`.
#[derive(Debug, Clone)]
pub struct Limit<'a> {
    pub name: String,
    pub stage: &'a StageSpec,
    pub path: Path,
    /// The index of its layer on that path.
    pub layer: usize,
    /// Whether its stage is the only one in that layer.
    pub is_alone: bool,
}

impl Policy {
    pub fn backend(&self) -> Option<&Service> {
        self.services.get(BACKEND)
    }

    /// Each layer, with its path and its index there. Those that the users' attempts meet are first.
    fn all_layers(&self) -> impl Iterator<Item = (Path, usize, &Vec<StageSpec>)> {
        let behind = self
            .services
            .iter()
            .enumerate()
            .flat_map(|(from, service)| {
                let calls = service.calls.iter().enumerate();
                let calls =
                    calls.map(move |(index, call)| (Path::Call { from, index }, &call.layers));
                std::iter::once((Path::Service(from), &service.layers)).chain(calls)
            });
        let paths = std::iter::once((Path::Users, &self.layers)).chain(behind);
        paths.flat_map(|(path, layers)| {
            (layers.iter().enumerate()).map(move |(index, layer)| (path, index, layer))
        })
    }

    /// The stages between the users and the backend.
    pub fn stages(&self) -> impl Iterator<Item = &StageSpec> {
        self.layers.iter().flatten()
    }

    /// The stages between the users and the backend, and those of every service and call.
    pub fn all_stages(&self) -> impl Iterator<Item = &StageSpec> {
        self.all_layers().flat_map(|(_, _, layer)| layer)
    }

    /// The policy's stage, if it has exactly one between the users and the backend.
    pub fn only_stage(&self) -> Option<&StageSpec> {
        self.stages().exactly_one().ok()
    }

    /// The name of each layer before the backend, with a `+` between limiters that act together.
    pub fn layer_names(&self) -> impl Iterator<Item = String> {
        self.layers
            .iter()
            .map(|layer| layer.iter().map(|stage| &stage.name).join("+"))
    }

    /// Every limit of every stage. A limiter that stands in several places is named after each.
    pub fn limits(&self) -> Vec<Limit<'_>> {
        let mut limits = Vec::new();
        for (path, layer, stages) in self.all_layers() {
            for stage in stages {
                limits.extend(stage.limit_names().into_iter().map(|name| Limit {
                    name,
                    stage,
                    path,
                    layer,
                    is_alone: stages.len() == 1,
                }));
            }
        }
        let uses = limits.iter().map(|limit| limit.name.clone()).counts();
        for limit in limits.iter_mut().filter(|limit| uses[&limit.name] > 1) {
            let name_of = |id: ServiceId| &self.services[id].name;
            limit.name += &match limit.path {
                Path::Users => String::new(),
                Path::Service(id) => format!(" at {}", name_of(id)),
                Path::Call { from, index } => format!(
                    " from {} to {}",
                    name_of(from),
                    name_of(self.services[from].calls[index].to)
                ),
            };
        }
        limits
    }

    pub fn limit_names(&self) -> impl Iterator<Item = String> {
        self.limits().into_iter().map(|limit| limit.name)
    }

    /// The index in [`Self::limits`] of a layer's first limit.
    pub(super) fn first_row(&self, path: Path, layer: usize) -> usize {
        let earlier = self
            .all_layers()
            .take_while(|other| (other.0, other.1) != (path, layer));
        earlier
            .flat_map(|(_, _, stages)| stages)
            .map(|stage| stage.limit_names().len())
            .sum()
    }

    /// The layer after which a user's attempt counts as admitted.
    pub(super) fn last_user_layer(&self) -> Option<(Path, usize)> {
        let on_the_way = self
            .all_layers()
            .take_while(|(path, ..)| path.carries_users());
        on_the_way.last().map(|(path, index, _)| (path, index))
    }

    /// The latest time at which an attempt can reach the layer with this index in `layers`.
    pub(super) fn horizon(&self, layer: usize, arrivals_end: Nanos) -> Nanos {
        let sees_only_arrivals = layer == 0 && self.client.max_attempts() == 1;
        if sees_only_arrivals {
            arrivals_end
        } else {
            Nanos::HORIZON
        }
    }
}
