//! Fitting a scenario to a real run, and finding out what the run will send.

use std::ops::RangeInclusive;

use crate::metrics::Event;
use crate::scenario::{Plan, Scenario};
use crate::sim::Options;
use crate::units::{Nanos, Period};

/// The name under which the real server is reported.
pub const POLICY: &str = "live";

/// The most requests in a live run. Each takes 32 bytes until the run is over.
pub const MAX_REQUESTS: u64 = 50_000_000;

/// Requests this close together are expected to need a connection each.
const BURST_SPAN: Period = Period::new(Nanos::from_millis(5)).unwrap();

/// Frees the name `live` for the server. Returns a note if a policy had that name.
pub fn rename_live_policy(plan: &mut Plan) -> Option<String> {
    let find = |plan: &Plan, name: &str| {
        (plan.policies.iter()).position(|policy| policy.name.eq_ignore_ascii_case(name))
    };
    let index = find(plan, POLICY)?;
    let mut name = POLICY.to_owned();
    while find(plan, &name).is_some() {
        name += "-model";
    }
    let old = std::mem::replace(&mut plan.policies[index].name, name.clone());
    for expectation in &mut plan.expectations {
        if expectation.policy.as_ref() == Some(&old) {
            expectation.policy = Some(name.clone());
        }
    }
    Some(format!(
        "The scenario's policy `{old}` is shown as `{name}`, because `{POLICY}` is the server."
    ))
}

/// Takes the retries away, since they are never sent. Returns a note if there were any.
pub fn remove_retries(plan: &mut Plan) -> Option<String> {
    let clients = plan.policies.iter_mut().map(|policy| &mut policy.client);
    let retries: u32 = clients
        .map(|client| std::mem::take(&mut client.retries))
        .sum();
    (retries > 0).then(|| "Retries are never sent, so the models run without them too.".into())
}

/// Keeps the expectations that name no policy, and applies them to the server alone.
pub fn keep_server_expectations(plan: &mut Plan) {
    plan.expectations
        .retain(|expectation| expectation.policy.is_none());
    for expectation in &mut plan.expectations {
        expectation.policy = Some(POLICY.into());
    }
}

/// Ends a scenario's traffic at `end`, if it lasts longer.
pub fn cut_short(scenario: &mut Scenario, end: Nanos) {
    let measured = &mut scenario.settings.measured;
    measured.end = measured.end.min(end);
    measured.start = measured.start.min(measured.end - Nanos(1));
}

/// A round time near `now` for a stopped run to end at. Any in `gap`, which lies between the last
/// request that was sent and the next, gives the same requests.
pub(super) fn round_end(gap: RangeInclusive<Nanos>, now: Nanos) -> Nanos {
    let end = now.min(*gap.end()).max(*gap.start());
    let units = (0..=7).rev().map(|digits| 10u64.pow(digits));
    let mut near =
        units.flat_map(|unit| [end.0 / unit * unit, end.0.next_multiple_of(unit)].map(Nanos));
    near.find(|time| gap.contains(time)).unwrap_or(end)
}

/// What a run will send.
#[derive(Debug, Clone, Copy)]
pub struct PlannedLoad {
    pub requests: u64,
    /// The most requests in any second.
    pub peak: u64,
    /// The most requests that are due at almost the same moment.
    pub burst: u64,
    /// The longest that any model takes over a request.
    pub slowest: Nanos,
}

impl PlannedLoad {
    /// Measures the planned load. It runs the models too, so that one that cannot finish fails
    /// before anything is sent.
    pub fn of(scenario: &Scenario) -> anyhow::Result<Self> {
        let mut all = scenario.clone();
        all.settings.measured.start = Nanos::ZERO;
        let models = all.run(Options::default())?.policies;
        let slowest = models
            .iter()
            .filter_map(|policy| policy.total.latency.quantile(1.0));

        all.plan = Plan::new(String::new(), Vec::new());
        all.plan.seed = scenario.plan.seed;
        all.plan.compare(Vec::new());
        all.settings.peak_spans = vec![Period::SECOND.into(), BURST_SPAN.into()];
        let unlimited = &all.run(Options::default())?.policies[0];
        let peak = |span| unlimited.peak(span, false).map_or(0, |burst| burst.amount);
        Ok(Self {
            requests: unlimited.counts()[Event::Offered],
            peak: peak(Period::SECOND),
            burst: peak(BURST_SPAN),
            slowest: slowest.max().unwrap_or_default(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stopped_run_ends_at_a_round_time_between_two_requests() {
        let end = |first, last| round_end(Nanos(first)..=Nanos(last), Nanos(2_098_768_239)).0;
        assert_eq!(end(2_080_000_001, 2_100_000_000), 2_090_000_000);
        assert_eq!(end(2_098_000_001, u64::MAX), 2_100_000_000);
        assert_eq!(end(2_098_710_000, 2_098_750_500), 2_098_750_000);
        assert_eq!(end(2_000_000_001, 2_000_000_000), 2_000_000_001);
    }
}
