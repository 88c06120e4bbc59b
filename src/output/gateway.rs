//! What the zones and locations of gateway configs did: `zones.csv` and `locations.csv`.

use std::cmp::Reverse;

use itertools::Itertools;

use super::section::Section;
use super::table::{Cell, Table};
use crate::gateway::{Counts, Gateway, Position, Usage};
use crate::metrics::Results;
use crate::privacy::hide_credentials;
use crate::scenario::Scenario;

pub const FILES: [&str; 2] = ["zones.csv", "locations.csv"];

const COUNTS: [&str; 5] = [
    "requests",
    "delayed",
    "rejected",
    "dry_run_rejected",
    "clients_hit",
];

/// The most locations that people are shown, and the most zones that a sentence names.
const MOST_SHOWN: usize = 12;

fn configs<'a>(
    scenario: &'a Scenario,
    results: &'a Results,
) -> impl Iterator<Item = (&'a str, &'a Gateway, &'a Usage)> {
    let policies = scenario.plan.policies.iter().zip(&results.policies);
    policies.filter_map(|(policy, results)| {
        Some((
            &*policy.name,
            policy.stages().find_map(Gateway::of)?,
            Usage::of(results)?,
        ))
    })
}

fn hits(counts: &Counts) -> u64 {
    counts.delayed + counts.rejected + counts.would_reject
}

/// The tables of [`FILES`], if any policy has a config. The locations hit most come first.
pub fn tables(scenario: &Scenario, results: &Results) -> Option<[Table; 2]> {
    let [mut zones, mut locations] = ["zone", "location"]
        .map(|name| Table::new(["policy", name, "line"].into_iter().chain(COUNTS)));
    for (policy, gateway, usage) in configs(scenario, results) {
        let row = |name: &str, at: Position, counts: &Counts| {
            let names = [policy, &hide_credentials(name), &gateway.place(at)].map(Cell::from);
            let counts = [
                counts.requests,
                counts.delayed,
                counts.rejected,
                counts.would_reject,
                counts.clients_hit,
            ];
            names.into_iter().chain(counts.map(Cell::Count))
        };
        for ((name, at), counts) in gateway.limits().into_iter().zip(&usage.limits) {
            zones.push(row(name, at, counts));
        }
        let visited = usage
            .routes
            .iter()
            .enumerate()
            .filter(|(_, counts)| counts.requests > 0);
        for (place, counts) in
            visited.sorted_by_key(|(_, counts)| Reverse((hits(counts), counts.requests)))
        {
            let (name, at) = gateway.route(place);
            locations.push(row(&name, at, counts));
        }
    }
    configs(scenario, results)
        .next()
        .map(|_| [zones, locations])
}

/// The same tables for people. The first is introduced by a sentence that names the limits which
/// never fire.
pub fn sections(scenario: &Scenario, results: &Results) -> Vec<Section> {
    let (Some(tables), Some((_, first, _))) =
        (tables(scenario, results), configs(scenario, results).next())
    else {
        return Vec::new();
    };
    let has_several = configs(scenario, results).count() > 1;
    let idle = configs(scenario, results).filter_map(|(policy, gateway, usage)| {
        let limits = gateway.limits().into_iter().zip(&usage.limits);
        let names = limits
            .filter(|(_, counts)| hits(counts) == 0)
            .map(|((name, _), _)| name)
            .collect_vec();
        let (term, within) = (
            gateway.terms()[0],
            if has_several {
                format!(" in {policy}")
            } else {
                String::new()
            },
        );
        match &names[..] {
            [] => None,
            [name] => Some(format!("The {term} {name} never fires{within}.")),
            _ if names.len() > MOST_SHOWN => {
                Some(format!("{} {term}s never fire{within}.", names.len()))
            }
            _ => Some(format!(
                "The {term}s {} never fire{within}.",
                names.join(", ")
            )),
        }
    });
    let section =
        |((mut table, term), lines): ((Table, &str), Vec<String>)| {
            table.columns[1] = term.into();
            let mut shown = Vec::from_iter(has_several.then_some("policy"));
            shown.extend([term, "line"]);
            shown.extend(COUNTS.into_iter().filter(|&name| {
                ["requests", "rejected"].contains(&name) || table.has_nonzero(name)
            }));
            let policies = std::mem::take(&mut table.rows)
                .into_iter()
                .chunk_by(|row| row[0].clone());
            let most = if term == first.terms()[0] {
                usize::MAX
            } else {
                MOST_SHOWN
            };
            table.rows = policies
                .into_iter()
                .flat_map(|(_, rows)| rows.take(most))
                .collect();
            Section::new(format!("By {term}"), lines, Some(table.select(&shown)))
        };
    tables
        .into_iter()
        .zip(first.terms())
        .zip([idle.collect(), Vec::new()])
        .map(section)
        .collect()
}
