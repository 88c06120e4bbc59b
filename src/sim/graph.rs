//! A policy as running stages, each of which knows the next.

use std::sync::Arc;

use super::any_stage::AnyStage;
use super::balancer::Balancer;
use super::deadlines::Deadlines;
use super::numbering::Numbering;
use super::place::{BACKEND, Place, ServiceId, StageId};
use super::seeds;
use super::stages::{Client, Faults, FifoServer, LoadBalancer, Network, Replica};
use super::task::Outgoing;
use super::{Input, Layer, Path, Policy, StageSpec};
use crate::rng::Seed;
use crate::units::Nanos;

/// A stage and its place in the policy.
pub(super) struct Node<'a> {
    pub layer: Layer<'a>,
    pub next: StageId,
    /// How many stages follow it, up to the server.
    pub height: u8,
    /// The stage's position, or `None` if it is not a `[[limiter]]`.
    pub place: Option<Place>,
    /// Whether a user's attempt that passes it counts as admitted.
    pub is_last_layer: bool,
    /// Whether its calls are counted, or its reasons kept for `decisions.csv`.
    pub is_observed: bool,
    pub deadlines: Deadlines,
}

/// Builds each path from its server backwards, so that the stage after a new one is known.
struct Builder<'a> {
    policy: &'a Policy,
    input: Input<'a>,
    seed: Seed,
    keeps_decisions: bool,
    nodes: Vec<Node<'a>>,
    /// The first stage of each service that has been built.
    entries: Vec<Option<StageId>>,
}

/// Builds the stages of a policy from its layer `first` on. The last one is the users' client. If
/// `fifo` is given, it serves as the backend.
pub(super) fn build<'a>(
    policy: &'a Policy,
    input: Input<'a>,
    first: usize,
    fifo: Option<FifoServer<'a>>,
    keeps_decisions: bool,
) -> Vec<Node<'a>> {
    let seed = Seed::new(input.seed);
    let mut builder = Builder {
        policy,
        input,
        seed,
        keeps_decisions,
        nodes: Vec::new(),
        entries: vec![None; policy.services.len()],
    };
    let mut next = match fifo {
        Some(server) => builder.add(Layer::without_selector(AnyStage::Fifo(server)), None),
        None => builder.service(BACKEND),
    };
    for (index, specs) in policy.layers.iter().enumerate().skip(first).rev() {
        let layer = Layer::start(
            specs,
            input.traffic,
            seed,
            policy.horizon(index, input.arrivals_end),
        );
        next = builder.add_layer(layer, Path::Users, index, next);
    }
    builder.add(
        Layer::without_selector(AnyStage::Client(Client::new(
            policy.client,
            None,
            seed,
            &input.traffic.table,
        ))),
        Some(next),
    );
    builder.nodes
}

impl<'a> Builder<'a> {
    fn add(&mut self, layer: Layer<'a>, next: Option<StageId>) -> StageId {
        self.nodes.push(Node {
            layer,
            next: next.unwrap_or(StageId::MAX),
            height: next.map_or(0, |next| self.nodes[next as usize].height + 1),
            place: None,
            is_last_layer: false,
            is_observed: false,
            deadlines: Deadlines::default(),
        });
        self.nodes.len() as StageId - 1
    }

    fn add_layer(&mut self, layer: Layer<'a>, path: Path, index: usize, next: StageId) -> StageId {
        let id = self.add(layer, Some(next));
        let node = &mut self.nodes[id as usize];
        node.place = Some(Place {
            path,
            first_row: self.policy.first_row(path, index),
        });
        node.is_observed = self.keeps_decisions || !path.carries_users();
        node.is_last_layer = self.policy.last_user_layer() == Some((path, index));
        id
    }

    fn add_layers(
        &mut self,
        layers: &'a [Vec<StageSpec>],
        path: Path,
        seed: Seed,
        mut next: StageId,
    ) -> StageId {
        for (index, specs) in layers.iter().enumerate().rev() {
            let layer = Layer::start(specs, self.input.traffic, seed, Nanos::HORIZON);
            next = self.add_layer(layer, path, index, next);
        }
        next
    }

    /// Builds a service, and returns its first stage: a load balancer if there are replicas, and
    /// then each replica's layers and server.
    fn service(&mut self, id: ServiceId) -> StageId {
        if let Some(entry) = self.entries[id] {
            return entry;
        }
        let service = &self.policy.services[id];
        let seed = seeds::of_service(self.policy, self.seed, id);
        let mut calls = Vec::new();
        for (index, call) in service.calls.iter().enumerate() {
            let seed = seeds::of_call(self.policy, self.seed, id, index);
            let client = self.call(id, index, seed);
            calls.extend((1..=call.config.count()).map(|nth| Outgoing {
                client,
                numbering: Numbering::new(seed, nth),
            }));
        }
        let (calls, count) = (Arc::<[_]>::from(calls), service.server.replicas());
        let replica = |number| {
            let faults = Faults::new(self.input.faults, &service.name, number, count, seed);
            let server = Replica::new(
                &service.server,
                id,
                calls.clone(),
                faults,
                seed,
                &self.input.traffic.table,
            );
            let server = self.add(Layer::without_selector(AnyStage::Replica(server)), None);
            self.add_layers(
                &service.layers,
                Path::Service(id),
                seed.branch(number.into()),
                server,
            )
        };
        let replicas: Vec<StageId> = (0..count).map(replica).collect();
        let mut entry = replicas[0];
        if count > 1 {
            let balancer = Balancer::new(
                service.server.balance.unwrap_or_default(),
                count.into(),
                seed.named("balance"),
            );
            entry = self.add(
                Layer::without_selector(AnyStage::Other(Box::new(LoadBalancer {
                    balancer,
                    replicas,
                }))),
                Some(entry),
            );
        }
        *self.entries[id].insert(entry)
    }

    /// Builds one call, and returns its first stage: a client, and then its layers, the network and
    /// the service that it calls.
    fn call(&mut self, from: ServiceId, index: usize, seed: Seed) -> StageId {
        let call = &self.policy.services[from].calls[index];
        let mut next = self.service(call.to);
        if call.config.latency > Nanos::ZERO {
            next = self.add(
                Layer::without_selector(AnyStage::Other(Box::new(Network {
                    round_trip: call.config.latency,
                }))),
                Some(next),
            );
        }
        next = self.add_layers(&call.layers, Path::Call { from, index }, seed, next);
        let client = Client::new(
            call.client,
            Some(call.config),
            seed,
            &self.input.traffic.table,
        );
        self.add(
            Layer::without_selector(AnyStage::Client(client)),
            Some(next),
        )
    }
}
