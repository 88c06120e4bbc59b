//! What to tell a user whose backlog has run away: where it is, and what would bound it.

use std::cmp::Reverse;

use itertools::Itertools;

use super::Policy;
use super::any_stage::AnyStage;
use super::graph::Node;
use super::overrun::MAX_BACKLOG;
use crate::units::grouped;

/// A place is named as the cause if it holds this many attempts. The callers that wait for those
/// attempts can make up the rest of the backlog.
const NOTABLE_BACKLOG: usize = MAX_BACKLOG / 50;
/// The most clients that an error names.
const MAX_NAMED: usize = 3;

/// `retries` is the number of retries that wait for their backoff.
pub(super) fn backlog_advice(
    policy: &Policy,
    nodes: &[Node<'_>],
    retries: usize,
) -> Option<String> {
    let mut queued = vec![0; policy.services.len()];
    for node in nodes {
        if let AnyStage::Replica(replica) = &node.layer.stage {
            queued[replica.service()] += replica.backlog();
        }
    }
    let longest = (policy.services.iter().zip(queued)).max_by_key(|&(_, calls)| calls);
    let fewer_retries = retry_advice(policy);
    match longest {
        Some((service, calls)) if calls >= retries.max(NOTABLE_BACKLOG) => Some(format!(
            "Calls pile up at `{}`, where {} were queued. Give it a `queue`, a `max_wait` or more `workers`{}",
            service.name,
            grouped(calls as u64),
            fewer_retries.map_or(String::new(), |advice| format!(", or {advice}"))
        )),
        _ => (fewer_retries.filter(|_| retries >= NOTABLE_BACKLOG))
            .map(|advice| format!("Retries pile up during their `backoff`: {advice}")),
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
