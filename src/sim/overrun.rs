//! The errors of a run whose backlog or length grows past what can be simulated.

use std::cmp::Reverse;

use itertools::Itertools;

use super::Policy;
use super::any_stage::AnyStage;
use super::graph::Node;
use crate::units::{Nanos, grouped};

/// The most attempts that can wait in a policy's layers, or for their turn to be retried.
const MAX_BACKLOG: usize = 5_000_000;
/// The most attempts in a backend's queue.
pub const MAX_QUEUE: u64 = 50_000_000;
/// A place is named as the cause if it holds this many attempts. The callers that wait for those
/// attempts can make up the rest of the backlog.
const NOTABLE_BACKLOG: usize = MAX_BACKLOG / 50;
/// The most clients that an error names.
const MAX_NAMED: usize = 3;
const GENERAL_ADVICE: &str =
    "Bound the wait with `queue`, `max_wait` or `limit`, lower any `retries`, or shorten the run";

#[derive(Debug, Clone, thiserror::Error)]
pub enum Overrun {
    #[error(
        "the backlog has run away: at {} more than the limit of {} attempts were waiting. {}",
        .0.rounded(),
        grouped(MAX_BACKLOG as u64),
        .1.as_deref().unwrap_or(GENERAL_ADVICE)
    )]
    Backlog(Nanos, Option<String>),
    #[error(
        "the backlog has run away: at {} more than the limit of {} attempts were in the backend's queue. \
         Bound it with `queue`, or shorten the run",
        .0.rounded(),
        grouped(MAX_QUEUE)
    )]
    Queue(Nanos),
    #[error(
        "its work would go on for longer than the limit of 100 years. Bound the waits, the queue or the backoff"
    )]
    Horizon,
    #[error(
        "at {} the closed loop sends without end, because its requests take no time. Give it a `think` time or a `count`, or give the client a `backoff`",
        .0.rounded()
    )]
    EndlessLoop(Nanos),
}

impl Overrun {
    /// Whether the system could not keep up, as opposed to the scenario being at fault.
    pub fn is_backlog(&self) -> bool {
        !matches!(self, Self::EndlessLoop(_))
    }

    pub(super) fn check_backlog(waiting: usize, now: Nanos) -> Result<(), Self> {
        Self::Backlog(now, None).unless(waiting <= MAX_BACKLOG)
    }

    /// Adds where a backlog is and what would bound it, given the policy's stages and the number
    /// of `retries` that wait for their backoff.
    #[cold]
    pub(super) fn locate(self, policy: &Policy, nodes: &[Node<'_>], retries: usize) -> Self {
        let Self::Backlog(now, _) = self else {
            return self;
        };
        let mut queued = vec![0; policy.services.len()];
        for node in nodes {
            if let AnyStage::Replica(replica) = &node.layer.stage {
                let (service, calls) = replica.backlog();
                queued[service] += calls;
            }
        }
        let longest = (policy.services.iter().zip(queued)).max_by_key(|&(_, calls)| calls);
        let fewer_retries = retry_advice(policy);
        let advice = match longest {
            Some((service, calls)) if calls >= retries.max(NOTABLE_BACKLOG) => Some(format!(
                "Calls pile up at `{}`, where {} were queued. Give it a `queue`, a `max_wait` or more `workers`{}",
                service.name,
                grouped(calls as u64),
                fewer_retries.map_or(String::new(), |advice| format!(", or {advice}"))
            )),
            _ => (fewer_retries.filter(|_| retries >= NOTABLE_BACKLOG))
                .map(|advice| format!("Retries pile up during their `backoff`: {advice}")),
        };
        Self::Backlog(now, advice)
    }

    pub(super) fn check_queue(queued: u64, now: Nanos) -> Result<(), Self> {
        Self::Queue(now).unless(queued <= MAX_QUEUE)
    }

    #[inline]
    pub(super) fn check_time(time: Nanos) -> Result<Nanos, Self> {
        if time <= Nanos::HORIZON {
            Ok(time)
        } else {
            Err(Self::Horizon)
        }
    }

    #[inline]
    fn unless(self, is_within_limit: bool) -> Result<(), Self> {
        if is_within_limit { Ok(()) } else { Err(self) }
    }
}

/// Names the clients that repeat their attempts, if any do.
fn retry_advice(policy: &Policy) -> Option<String> {
    let calls = policy.services.iter().flat_map(|from| {
        from.calls.iter().map(|call| {
            let to = &policy.services[call.to].name;
            (
                format!("the call from `{}` to `{to}`", from.name),
                call.client,
            )
        })
    });
    let clients = std::iter::once(("[client]".to_owned(), policy.client)).chain(calls);
    let names = clients
        .filter(|(_, client)| client.max_attempts() > 1)
        .sorted_by_key(|(_, client)| Reverse(client.max_attempts()))
        .map(|(name, _)| name)
        .take(MAX_NAMED)
        .join(" and ");
    (!names.is_empty()).then(|| format!("set a `budget` or fewer `retries` for {names}"))
}
