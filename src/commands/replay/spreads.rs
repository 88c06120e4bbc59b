//! How much the answer depends on where in its second each request fell.

use clap::ValueEnum;
use itertools::Itertools;

use crate::logs::Spread;
use crate::metrics::Results;
use crate::metrics::metric::*;
use crate::output::report::Section;
use crate::output::summary;
use crate::output::table::Table;
use crate::scenario::Scenario;
use crate::sim::Options;

pub fn has_whole_seconds(scenario: &Scenario) -> bool {
    scenario.traffic.traces().any(|trace| trace.whole_seconds)
}

pub fn spread_name(spread: Spread) -> String {
    let value = spread.to_possible_value().expect("no spread is hidden");
    value.get_name().to_owned()
}

/// The runs with the spreads other than the headline's.
pub struct Spreads {
    headline: Spread,
    others: Vec<(Spread, Results)>,
}

impl Spreads {
    /// Runs the other spreads while `run` works out the headline. Finer stamps need none.
    pub fn beside<T>(
        scenario: &Scenario,
        headline: Spread,
        run: impl FnOnce() -> anyhow::Result<T>,
    ) -> anyhow::Result<(T, Option<Self>)> {
        if !has_whole_seconds(scenario) {
            return Ok((run()?, None));
        }
        let mut bare = scenario.clone();
        bare.settings.peak_spans.clear();
        let other = |spread: Spread| {
            let options = Options {
                spread: Some(spread),
                without_claims: true,
                ..Options::default()
            };
            anyhow::Ok((spread, bare.run(options)?))
        };
        std::thread::scope(|scope| {
            let others = Spread::value_variants().iter().copied();
            let others = others.filter(|&spread| spread != headline);
            let running = others
                .map(|spread| scope.spawn(move || other(spread)))
                .collect_vec();
            let result = run()?;
            let others = running
                .into_iter()
                .map(|thread| {
                    (thread.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                })
                .try_collect()?;
            Ok((result, Some(Self { headline, others })))
        })
    }

    /// `spread.csv`: a row for each policy and spread, the `headline` first.
    pub fn table(&self, headline: &Results) -> Table {
        let metrics = [
            OFFERED,
            ADMITTED,
            DELAYED,
            REJECTED,
            ACCEPTANCE_RATE,
            IMMEDIATE_RATE,
            CLIENTS_HIT,
            CLIENTS_HIT_RATE,
            MAX_MS,
        ];
        let mut table = summary::by_policy([], &metrics);
        table.columns.insert(1, "spread".into());
        let others = || {
            self.others
                .iter()
                .map(|(spread, results)| (*spread, results))
        };
        for policy in 0..headline.policies.len() {
            for (spread, results) in [(self.headline, headline)].into_iter().chain(others()) {
                let mut row = summary::row(&results.policies[policy], &metrics);
                row.insert(1, spread_name(spread).into());
                table.push(row);
            }
        }
        table
    }

    /// The gist of [`Self::table`], for people.
    pub fn section(&self, table: &Table) -> Section {
        let placing = match self.headline {
            Spread::Random => {
                "The figures above place requests at random within their second. Real traffic \
                 clumps, so the truth is usually above them, towards `none` (all at once)."
            }
            Spread::Even => {
                "The figures above space each client's requests evenly, which is the best case. \
                 Real traffic clumps, so the truth is usually above even the `random` figures."
            }
            Spread::None => {
                "The figures above put all of a second's requests at its start, which overstates \
                 bursts. The truth usually lies between them and the `random` figures."
            }
        };
        Section {
            title: "Whole-second stamps".into(),
            lines: vec![
                "The stamps are whole seconds, which hides how close together requests came."
                    .into(),
                placing.into(),
            ],
            table: Some(table.select(&["policy", "spread", "delayed", "rejected", "clients_hit"])),
            ..Section::default()
        }
    }
}
