//! Which policy wins, and why.
//!
//! Each criterion in turn keeps the policies that are about as good as the best one that is left.

use itertools::Itertools;

use super::criteria::{Criterion, Kind, MARGIN, criteria};
use crate::metrics::{Counts, Event, Metric, PolicyResults};
use crate::output::phrases::names;
use crate::scenario::Scenario;

pub struct Ranking<'a> {
    pub winners: Vec<&'a PolicyResults>,
    /// Each criterion that ruled a policy out, and the indexes of those policies.
    deciding: Vec<(Criterion, Vec<usize>)>,
    /// The index of the first winner.
    first: usize,
}

impl<'a> Ranking<'a> {
    /// Ranks the policies by the requests that were good.
    pub fn new(scenario: &Scenario, policies: &'a [PolicyResults]) -> Self {
        Self::by(scenario, policies, Counts::good)
    }

    /// The ranking if degraded answers count as good, unless it shares a winner with this one.
    pub fn with_degraded(
        &self,
        scenario: &Scenario,
        policies: &'a [PolicyResults],
    ) -> Option<Self> {
        let other = Self::by(scenario, policies, |counts| {
            counts.good() + counts[Event::Degraded]
        });
        (!other.winners.iter().any(|policy| self.has_winner(policy))).then_some(other)
    }

    fn by(scenario: &Scenario, policies: &'a [PolicyResults], good: fn(&Counts) -> u64) -> Self {
        let mut left = (0..policies.len()).collect_vec();
        let mut deciding = Vec::new();
        for criterion in criteria(scenario, policies, good) {
            let costs = left.iter().map(|&index| criterion.costs[index]);
            let most = costs.fold(f64::INFINITY, f64::min) * MARGIN;
            let is_worse = |index: &mut usize| criterion.costs[*index] > most;
            let ruled_out = left.extract_if(.., is_worse).collect_vec();
            if !ruled_out.is_empty() {
                deciding.push((criterion, ruled_out));
            }
        }
        Self {
            winners: left.iter().map(|&index| &policies[index]).collect(),
            deciding,
            first: left[0],
        }
    }

    pub fn has_winner(&self, policy: &PolicyResults) -> bool {
        self.winners.iter().any(|winner| winner.name == policy.name)
    }

    /// The metrics that show the last criterion, which decided between the closest policies.
    pub fn metrics(&self) -> &[Metric] {
        (self.deciding.last()).map_or(&[], |(criterion, _)| &criterion.metrics)
    }

    /// Names the winners, what decided between the closest policies, and how those were chosen.
    pub fn sentence(&self) -> String {
        let Some(((last, runners_up), earlier)) = self.deciding.split_last() else {
            return "No policy serves this traffic better than the others.".into();
        };
        // A condition is worth naming only if a policy that failed it could otherwise have won.
        let is_rival = |&index: &usize| last.costs[index] <= last.costs[self.first] * MARGIN;
        let scope = earlier
            .iter()
            .rev()
            .find_map(|(criterion, ruled_out)| match &criterion.kind {
                Kind::Amount(name) => {
                    let tied = runners_up.iter().chain([&self.first]);
                    let is_exact = tied.map(|&index| criterion.costs[index]).all_equal();
                    let near = if is_exact { "" } else { "near " };
                    Some(format!(" after a {near}tie on {name}"))
                }
                Kind::Condition(met) => {
                    (ruled_out.iter().any(is_rival)).then(|| format!(" of the policies {met}"))
                }
            });
        let verb = if self.winners.len() == 1 {
            "wins"
        } else {
            "win"
        };
        format!(
            "{} {verb}, with {}{}.",
            names(&self.winners),
            last.best,
            scope.unwrap_or_default()
        )
    }
}
