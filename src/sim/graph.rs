//! A policy as running stages, each of which knows the next.

use super::deadlines::Deadlines;
use super::stages::{Client, FifoServer};
use super::{Action, Call, Context, Policy, Setup, Stage, StageSpec};
use crate::limiter::Key;
use crate::request::{Keying, Request, Scope};
use crate::traffic::Traffic;
use crate::units::Nanos;

/// An index into the graph's nodes.
pub(super) type StageId = u32;

/// Which requests a stage applies to, and the key of each.
pub(super) struct Selector {
    pub scope: Scope,
    pub keying: Keying,
}

impl Selector {
    pub fn new(spec: &StageSpec, traffic: &Traffic) -> Self {
        Self {
            scope: spec.scope(traffic),
            keying: traffic.keying(&spec.key),
        }
    }

    /// The request's key, unless the stage does not apply to it.
    #[inline(always)]
    pub fn key(&self, request: &Request) -> Option<Key> {
        let Request { client, entry, .. } = *request;
        self.scope
            .covers(client, entry)
            .then(|| self.keying.key(client, entry))
    }
}

pub(super) const NOT_APPLICABLE: &str = "does not apply to this request";

/// A running stage, which is only asked about the requests that it applies to.
pub struct Layer<'a> {
    pub(super) stage: Box<dyn Stage + 'a>,
    /// `None` if the stage sees every request under one key, or selects for itself.
    selector: Option<Selector>,
}

impl<'a> Layer<'a> {
    /// Starts one `[[limiter]]`, or several rate limiters that act together.
    pub fn start(
        specs: &'a [StageSpec],
        traffic: &'a Traffic,
        seed: crate::rng::Seed,
        horizon: Nanos,
    ) -> Self {
        let selector = Selector::new(&specs[0], traffic);
        let keys = selector.keying.range(traffic);
        let selects_all = selector.scope.is_everything() && keys.count() == 1;
        let selects_for_itself = specs[0].algorithm().is_some();
        Self {
            stage: specs[0].config.start(&Setup {
                specs,
                traffic,
                seed,
                keys,
                horizon,
            }),
            selector: (!selects_all && !selects_for_itself).then_some(selector),
        }
    }

    fn unselective(stage: impl Stage + 'a) -> Self {
        Self {
            stage: Box::new(stage),
            selector: None,
        }
    }

    /// Fills in the call's key, and returns whether the stage applies to it.
    #[inline(always)]
    fn selects(&self, call: &mut Call) -> bool {
        let key = self
            .selector
            .as_ref()
            .map_or(Some(0), |selector| selector.key(&call.request));
        call.key = key.unwrap_or_default();
        key.is_some()
    }

    #[inline(always)]
    pub fn on_request(&mut self, call: &mut Call, context: &mut Context) -> Action {
        if self.selects(call) {
            self.stage.on_request(call, context)
        } else {
            Action::Forward
        }
    }

    pub(super) fn explain(&mut self, call: &mut Call, context: &Context) -> String {
        if self.selects(call) {
            self.stage.explain(call, context)
        } else {
            NOT_APPLICABLE.into()
        }
    }
}

/// A stage and its place in the policy.
pub(super) struct Node<'a> {
    pub layer: Layer<'a>,
    pub next: StageId,
    /// How many stages come before it.
    pub depth: u8,
    /// Its index among the policy's layers. The client and the server have none.
    pub row: Option<usize>,
    /// Whether an attempt that passes it counts as admitted.
    pub is_last_layer: bool,
    pub deadlines: Deadlines,
}

/// The stage that requests enter the graph at.
pub(super) const CLIENT: StageId = 0;

/// Chains the client, the policy's last `layers` and the server.
pub(super) fn build<'a>(
    policy: &Policy,
    client: Client<'a>,
    layers: Vec<Layer<'a>>,
    server: FifoServer,
) -> Vec<Node<'a>> {
    let count = policy.layers.len();
    let rows = (count - layers.len()..).map(Some);
    let stages = std::iter::once((Layer::unselective(client), None))
        .chain(layers.into_iter().zip(rows))
        .chain([(Layer::unselective(server), None)]);
    let node = |(depth, (layer, row)): (u8, (_, Option<usize>))| Node {
        layer,
        next: StageId::from(depth) + 1,
        depth,
        row,
        is_last_layer: row.is_some_and(|row| row + 1 == count),
        deadlines: Deadlines::default(),
    };
    (0..).zip(stages).map(node).collect()
}
