//! Measures candidates on a log without simulating the keys that never come near their limits.
//!
//! If a limiter passes all requests of a key at once, so does the same limiter with a higher rate
//! or burst. So a group of candidates is first tried with its lowest values, and only the keys that
//! get a request delayed or rejected are kept. The group is then halved, and each half narrows the
//! keys further. The requests that were left out are added to each candidate's results, which makes
//! them exact.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::evaluator::{Evaluator, Measurement};
use super::grid::Candidate;
use super::subset::{Subset, WholeLog};
use crate::logs::Spread;
use crate::request::{Batch, Keying, Request, Scope};
use crate::sim::{Options, StageSpec};
use crate::units::Nanos;

/// A group of at most this many candidates is simulated together, and not halved again.
const SMALL_GROUP: usize = 8;
/// For fewer candidates than this, narrowing the keys costs more than it saves.
pub const MIN_GROUP: usize = 4;

type Measured = BTreeMap<Candidate, Measurement>;

/// Measures those of the `candidates` that the shortcut suits. `done` is called with the number of
/// candidates that have just been measured.
pub fn measure(
    evaluator: &Evaluator<'_>,
    candidates: &[Candidate],
    spread: Option<Spread>,
    done: &(dyn Fn(usize) + Sync),
) -> anyhow::Result<Measured> {
    let (mut measured, limiter) = (Measured::new(), evaluator.grid.first());
    if !are_keys_independent(evaluator, &limiter)? {
        return Ok(measured);
    }
    let mut groups = comparable_groups(evaluator, candidates);
    groups.retain(|group| group.len() >= MIN_GROUP);
    if !groups.is_empty() {
        let log = Log::new(evaluator, &limiter, spread)?;
        for mut group in groups {
            measured.extend(log.measure(&mut group, None, done)?);
        }
    }
    Ok(measured)
}

/// Whether what happens to a request of the log depends on nothing but the earlier ones of its key.
fn are_keys_independent(evaluator: &Evaluator<'_>, limiter: &StageSpec) -> anyhow::Result<bool> {
    let (scenario, policy) = (&evaluator.scenario, evaluator.slot.policy(limiter)?);
    Ok(WholeLog::suits(scenario)
        && policy
            .only_stage()
            .is_some_and(|only| only.algorithm().is_some())
        && limiter.replication.replicas() == 1
        && scenario.traffic.keying(&limiter.key).values().is_some())
}

/// Groups the candidates that differ only in values of which a higher one is more lenient. They
/// also have the same window, so that `limit_ratio` follows the same key for all of them.
fn comparable_groups<'c>(
    evaluator: &Evaluator<'_>,
    candidates: &'c [Candidate],
) -> Vec<Vec<&'c Candidate>> {
    let with_label = |candidate: &'c Candidate| {
        let limiter = evaluator.grid.limiter(candidate);
        let (limit, ordered) = (
            limiter.nominal()?,
            limiter.algorithm()?.lenient_when_higher(),
        );
        let values = evaluator.grid.values(candidate);
        let others = values.filter(|(key, _)| !ordered.contains(key));
        let others = others.map(|(_, value)| value.text.clone()).collect_vec();
        let label = (others, limit.window, limit.count.fract());
        (limiter.replication.replicas() == 1).then_some((label, candidate))
    };
    let groups = candidates.iter().filter_map(with_label).into_group_map();
    groups.into_values().collect()
}

/// For each key, whether it can change a figure that is read. If only some classes are read, a key
/// without a request or a client of those classes cannot. That leaves out the busiest bots when the
/// goal is about people.
fn keys_that_matter(evaluator: &Evaluator<'_>, keying: &Keying, requests: &Batch) -> Vec<bool> {
    let (traffic, metrics) = (&evaluator.scenario.traffic, || evaluator.goal.metrics());
    let all_matter = !evaluator.is_goal_only || metrics().any(|metric| metric.class.is_none());
    let mut matters = vec![all_matter; keying.range(traffic).count() as usize];
    if !all_matter {
        let is_named = |name| metrics().any(|metric| metric.class.as_ref() == Some(name));
        let is_read = traffic.table.class_names.iter().map(is_named).collect_vec();
        let class_of = traffic.client_classes();
        for Request { client, entry, .. } in requests.iter() {
            let classes = [traffic.table.classes.get(entry as usize), class_of(client)];
            matters[keying.key(client, entry) as usize] |=
                classes.iter().any(|&class| is_read[class as usize]);
        }
    }
    matters
}

struct Log<'a> {
    evaluator: &'a Evaluator<'a>,
    spread: Option<Spread>,
    whole: WholeLog,
    keying: Keying,
    /// The requests that the limiter applies to.
    scope: Scope,
    /// For each key, whether its verdicts can change a figure that is read.
    matters: Vec<bool>,
}

/// The requests of some keys of a log. All its other requests pass at once.
struct Keys<'a> {
    subset: Subset<'a>,
    /// The candidate that delayed or rejected a request of each of these keys.
    found_by: Candidate,
    /// The longest time between two requests of one key.
    longest_pause: Nanos,
}

impl Keys<'_> {
    /// Whether `limiter` treats these keys the same without the others. Other keys' requests can
    /// make it forget one, but only after a pause.
    fn suits(&self, limiter: &StageSpec) -> bool {
        (limiter.algorithm())
            .is_some_and(|it| !it.forgets_keys() || self.longest_pause < it.forgets_after())
    }
}

impl<'a> Log<'a> {
    fn new(
        evaluator: &'a Evaluator<'a>,
        limiter: &StageSpec,
        spread: Option<Spread>,
    ) -> anyhow::Result<Self> {
        let unlimited = [limiter.with_algorithm("none".parse()?)];
        let scenario = evaluator.scenario_with(&unlimited, evaluator.scope.as_ref())?;
        let whole = WholeLog::new(&scenario, evaluator.scope.as_ref(), spread)?;
        let keying = scenario.traffic.keying(&limiter.key);
        Ok(Self {
            evaluator,
            spread,
            matters: keys_that_matter(evaluator, &keying, &whole.requests),
            keying,
            scope: limiter.scope(&scenario.traffic),
            whole,
        })
    }

    /// Measures a `group` of candidates. `known` holds every key that any of them can delay or
    /// reject.
    fn measure(
        &self,
        group: &mut [&Candidate],
        known: Option<&Keys<'_>>,
        done: &(dyn Fn(usize) + Sync),
    ) -> anyhow::Result<Measured> {
        let grid = self.evaluator.grid;
        let range = |axis: usize| group.iter().map(|own| own[axis]).minmax().into_option();
        let (lowest, highest): (Candidate, Candidate) =
            (0..grid.axes.len()).filter_map(range).unzip();
        let narrower = self.narrow(known, &lowest);
        let known = narrower.as_ref().or(known);
        if group.len() <= SMALL_GROUP {
            let mut measured = Measured::new();
            let suited = |own: &&&Candidate| known.is_some_and(|it| it.suits(&grid.limiter(own)));
            let suited = group
                .iter()
                .filter(suited)
                .map(|&own| own.clone())
                .collect_vec();
            if !suited.is_empty() {
                let limiters = suited.iter().map(|own| grid.limiter(own)).collect_vec();
                let together = self.evaluator.measure_together(
                    &limiters,
                    self.spread,
                    known.map(|known| &known.subset),
                )?;
                measured.extend(suited.into_iter().zip(together));
            }
            done(measured.len());
            return Ok(measured);
        }
        // The halves differ most if the axis with the widest ratio of values is cut.
        let size = |axis: usize, index: usize| {
            grid.axes[axis].values[index].size.unwrap_or_default() + 1.0
        };
        let ratio = |&axis: &usize| size(axis, highest[axis]) / size(axis, lowest[axis]);
        let widest = (0..lowest.len()).max_by(|a, b| ratio(a).total_cmp(&ratio(b)));
        group.sort_by_key(|own| widest.map(|axis| own[axis]));
        let (strict, lenient) = group.split_at_mut(group.len() / 2);
        let halves = rayon::join(
            || self.measure(strict, known, done),
            || self.measure(lenient, known, done),
        );
        Ok(halves.0?.into_iter().chain(halves.1?).collect())
    }

    /// The part of `known`, or of the whole log, with the keys that the candidate `lowest` delays
    /// or rejects. `None` if simulating `lowest` would show nothing new, or could be wrong because
    /// it forgets keys.
    fn narrow(&self, known: Option<&Keys<'_>>, lowest: &Candidate) -> Option<Keys<'_>> {
        let limiter = self.evaluator.grid.read(lowest).ok()?;
        let is_useful = match known {
            Some(known) => known.found_by != *lowest && known.suits(&limiter),
            None => !limiter.algorithm()?.forgets_keys(),
        };
        let requests = known.map_or(&self.whole.requests, |known| &known.subset.requests);
        let mut scenario = is_useful
            .then(|| self.evaluator.scenario_with(&[limiter], None))?
            .ok()?;
        scenario.settings.peak_spans.clear();
        let options = Options {
            arrivals: Some(requests),
            ..Options::default()
        };
        let results = scenario.run(options).ok()?.policies.remove(0);

        let mut is_kept = vec![false; self.matters.len()];
        let key_of = |request: Request| self.keying.key(request.client, request.entry) as usize;
        let hit = requests
            .iter()
            .filter(|it| results.clients.is_hit(it.client));
        let followed = results
            .limit_usage
            .terms
            .key
            .iter()
            .map(|key| key.0 as usize);
        hit.map(key_of)
            .chain(followed)
            .for_each(|key| is_kept[key] = self.matters[key]);

        let (mut rows, mut longest_pause) = (Vec::new(), Nanos::ZERO);
        let mut last_seen = vec![Nanos::NEVER; self.matters.len()];
        for (index, request) in requests.iter().enumerate() {
            if is_kept[key_of(request)] && self.scope.covers(request.client, request.entry) {
                rows.push(known.map_or(index as u32, |known| known.subset.rows[index]));
                let previous = std::mem::replace(&mut last_seen[key_of(request)], request.at);
                longest_pause = longest_pause.max(request.at.saturating_sub(previous));
            }
        }
        Some(Keys {
            subset: self.whole.subset(rows),
            found_by: lowest.clone(),
            longest_pause,
        })
    }
}
