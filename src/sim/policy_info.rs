//! What to measure about each policy.

use rayon::prelude::*;
use rust_decimal::Decimal;

use super::{Input, Policy};
use crate::limiter::Nominal;
use crate::metrics::{LimitTerms, PolicyInfo};
use crate::request::{Keying, Scope};
use crate::traffic::LoadQuery;
use crate::units::{Nanos, Period};

/// Restates a limit with a whole count, so that 2.5 a second becomes 5 in 2 s. Otherwise even a
/// perfect pace would seem to break the limit.
fn in_whole_requests(limit: Nominal) -> Nominal {
    let unit = 10u128.pow(limit.count.scale());
    let times = u64::try_from(unit / num_integer::gcd(limit.count.mantissa().unsigned_abs(), unit))
        .unwrap_or(u64::MAX);
    let window = Period::new(limit.window.get().saturating_mul(times).min(Nanos::HORIZON))
        .unwrap_or(limit.window);
    let times = Decimal::from(window.get().0) / Decimal::from(limit.window.get().0);
    Nominal {
        count: (limit.count * times).normalize(),
        window,
        ..limit
    }
}

/// The terms of a policy's own limit. A policy with several layers has none.
fn own_terms(policy: &Policy, input: Input<'_>) -> Option<LimitTerms> {
    let (stage, traffic) = (policy.only_stage()?, input.traffic);
    let limit = in_whole_requests(stage.nominal()?);
    let in_cost = limit.counts_cost && traffic.table.has_costs();
    let (keying, scope) = (traffic.keying(&stage.key), stage.scope(traffic));
    let key = match keying {
        Keying::Global => None,
        _ => {
            let (client, entry) = traffic.busiest(LoadQuery {
                by: stage.key.clone(),
                selection: stage.selection.clone(),
                window: limit.window,
                in_cost,
                duration: input.settings.duration(),
            })?;
            Some((
                keying.key(client, entry),
                keying.name(client, entry, traffic).into_owned(),
            ))
        }
    };
    Some(LimitTerms {
        limit: Some(limit),
        window: limit.window,
        in_cost,
        keying,
        key,
        scope,
    })
}

/// The terms for a run without any limit: all requests, in the first peak span.
fn plain_terms(input: Input<'_>) -> LimitTerms {
    LimitTerms {
        limit: None,
        window: input
            .settings
            .peak_spans
            .first()
            .map_or(Period::SECOND, |span| span.length),
        in_cost: false,
        keying: Keying::Global,
        key: None,
        scope: Scope::default(),
    }
}

/// Describes each policy, and then each of the `observed` names. Unless `measures_limits` is set,
/// no policy is measured against its own limit.
pub fn policy_infos(
    input: Input<'_>,
    observed: impl Iterator<Item = String>,
    measures_limits: bool,
) -> Vec<PolicyInfo> {
    let policies = input.policies;
    let all_terms: Vec<_> = policies
        .par_iter()
        .map(|policy| measures_limits.then(|| own_terms(policy, input)).flatten())
        .collect();
    // A policy without a limit is shown in the terms of the first that has one.
    let shared = match all_terms.iter().flatten().next() {
        Some(terms) => LimitTerms {
            limit: None,
            ..terms.clone()
        },
        None => plain_terms(input),
    };
    // A real server is held to the models' limit, unless they disagree about what that is.
    let compared = |terms: &LimitTerms| {
        (
            terms.limit.map(|limit| limit.count),
            terms.window,
            terms.in_cost,
            terms.key.clone(),
        )
    };
    let mut limited = all_terms.iter().flatten();
    let first = limited.next();
    let agreed = first.filter(|first| limited.all(|other| compared(other) == compared(first)));
    let real = agreed.unwrap_or(&shared).clone();
    let modelled = policies
        .iter()
        .zip(all_terms)
        .map(|(policy, terms)| PolicyInfo {
            name: policy.name.clone(),
            layers: policy
                .limits()
                .iter()
                .map(|limit| limit.stage.defence())
                .collect(),
            workers: policy
                .backend()
                .map(|backend| backend.server.total_workers()),
            terms: terms.unwrap_or_else(|| shared.clone()),
        });
    let observed = observed.map(|name| PolicyInfo {
        name,
        layers: Vec::new(),
        workers: None,
        terms: real.clone(),
    });
    modelled.chain(observed).collect()
}
