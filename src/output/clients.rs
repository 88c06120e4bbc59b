//! The clients that each policy hit most and, from a log, who they are and what they asked for.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use itertools::Itertools;

use super::table::{Cell, Table};
use crate::metrics::{Event, PolicyResults, Results};
use crate::privacy::remove_queries;
use crate::request::{ClientId, Dictionary, Field};
use crate::scenario::Scenario;
use crate::traffic::LoadedSource;

const LISTED: usize = 100;
const TOP_PATHS: usize = 3;

/// The ways to be hit after being admitted. Their columns come last.
const FAILURES: [(&str, Event); 5] = [
    ("dropped", Event::Dropped),
    ("errors", Event::Errored),
    ("timed_out", Event::TimedOut),
    ("degraded", Event::Degraded),
    ("slow", Event::Slow),
];

/// By the times that they were hit, then by the attempts rejected, then by the requests offered.
fn most_hit(policy: &PolicyResults, results: &Results) -> Vec<ClientId> {
    let rank = |client| {
        (
            policy.clients.hits(client),
            policy.clients.get(Event::Rejected, client),
            results.offered(policy, client),
            Reverse(client),
        )
    };
    results
        .active_clients()
        .map(rank)
        .k_largest(LISTED)
        .map(|rank| rank.3.0)
        .collect()
}

/// A column that says what the listed clients of a trace sent most often.
struct Commonest {
    column: &'static str,
    field: Field,
    most: usize,
    format: fn(&str, u64) -> String,
}

const COMMONEST: [Commonest; 2] = [
    Commonest {
        column: "user_agent",
        field: Field::UserAgent,
        most: 1,
        format: |agent, _| agent.into(),
    },
    Commonest {
        column: "top_paths",
        field: Field::Path,
        most: TOP_PATHS,
        format: |path, count| format!("{path} ({count})"),
    },
];

/// Counts the values of a field by their texts without query strings.
struct TextCounter<'a> {
    dictionary: &'a dyn Dictionary,
    /// For each value that has been seen, the place of its text in `texts`.
    places: Vec<Option<u32>>,
    texts: IndexSet<String, RandomState>,
    /// By text. All are 0 between calls.
    counts: Vec<u64>,
}

impl<'a> TextCounter<'a> {
    fn new(dictionary: &'a dyn Dictionary) -> Self {
        Self {
            dictionary,
            places: vec![None; dictionary.len() as usize],
            texts: IndexSet::default(),
            counts: vec![0; dictionary.len() as usize],
        }
    }

    fn commonest(
        &mut self,
        ids: &[u32],
        most: usize,
    ) -> impl Iterator<Item = (Reverse<u64>, &str)> {
        let mut counted = Vec::new();
        for &id in ids {
            let place = *self.places[id as usize].get_or_insert_with(|| {
                let text = self.dictionary.raw(id);
                let text = remove_queries(&String::from_utf8_lossy(&text)).into_owned();
                self.texts.insert_full(text).0 as u32
            }) as usize;
            counted.extend((self.counts[place] == 0).then_some(place));
            self.counts[place] += 1;
        }
        let ranked = counted.into_iter().map(|place| {
            let count = std::mem::take(&mut self.counts[place]);
            (Reverse(count), self.texts[place].as_str())
        });
        ranked.k_smallest(most)
    }
}

impl Commonest {
    /// The text for each of the `listed` clients, unless no trace has the field.
    fn texts(
        &self,
        scenario: &Scenario,
        listed: &[ClientId],
    ) -> Option<BTreeMap<ClientId, String>> {
        let of_source = |source: &LoadedSource| {
            let (trace, first) = (source.trace()?, source.clients.start);
            let (clients, values) = (trace.clients().ids, trace.field(&self.field)?);
            let own = listed
                .iter()
                .filter(|client| source.clients.contains(client));
            let own = own.unique().collect_vec();
            let mut places = vec![u32::MAX; source.clients.len()];
            for (place, &client) in (0..).zip(&own) {
                places[(client - first) as usize] = place;
            }
            let mut sent = vec![Vec::new(); own.len()];
            for row in 0..source.expected(scenario.settings.duration()) as usize {
                if let Some(ids) = sent.get_mut(places[clients.get(row) as usize] as usize) {
                    ids.push(values.ids.get(row));
                }
            }
            let mut counter = TextCounter::new(&*values.dictionary);
            let texts = own.into_iter().zip(sent).filter(|(_, ids)| !ids.is_empty());
            let texts = texts.map(|(&client, ids)| {
                let top = counter.commonest(&ids, self.most);
                let mut top =
                    top.map(|(count, text)| (self.format)(&trace.describe(text), count.0));
                (client, top.join(", "))
            });
            Some(texts.collect_vec())
        };
        let of_sources = scenario
            .traffic
            .sources
            .iter()
            .filter_map(of_source)
            .collect_vec();
        (!of_sources.is_empty()).then(|| of_sources.into_iter().flatten().collect())
    }
}

pub fn clients(scenario: &Scenario, results: &Results) -> Table {
    let hit = results
        .policies
        .iter()
        .map(|policy| most_hit(policy, results));
    listed(scenario, results, hit.collect())
}

/// The same columns for a list of clients for each policy.
pub fn listed(scenario: &Scenario, results: &Results, hit: Vec<Vec<ClientId>>) -> Table {
    let listed = hit.concat();
    let [agents, paths] = &COMMONEST;
    let texts = rayon::join(
        || agents.texts(scenario, &listed),
        || paths.texts(scenario, &listed),
    );
    let commonest = COMMONEST.iter().zip([texts.0, texts.1]);
    let (columns, commonest): (Vec<_>, Vec<_>) = commonest
        .filter_map(|(field, texts)| Some((field.column, texts?)))
        .unzip();
    let counts = [
        "policy", "client", "offered", "attempts", "admitted", "delayed", "rejected",
    ];
    let mut table = Table::new(
        counts
            .into_iter()
            .chain(columns)
            .chain(FAILURES.map(|(name, _)| name)),
    );
    for (policy, clients) in results.policies.iter().zip(hit) {
        for client in clients {
            let count = |event| policy.clients.get(event, client);
            let (offered, rejected) = (results.offered(policy, client), count(Event::Rejected));
            let attempts = offered + count(Event::Retried) - count(Event::Unanswered);
            let counts = [
                offered,
                attempts,
                attempts - rejected,
                count(Event::Delayed),
                rejected,
            ];
            let names = [
                policy.name.as_str().into(),
                scenario.traffic.client_name(client).into_owned().into(),
            ];
            let commonest = commonest
                .iter()
                .map(|texts| texts.get(&client).cloned().into());
            table.push(
                names
                    .into_iter()
                    .chain(counts.map(Cell::Count))
                    .chain(commonest)
                    .chain(FAILURES.map(|(_, event)| count(event).into())),
            );
        }
    }
    table
}

/// Of a table from [`clients`], the main columns of the first few that each policy did hit.
pub fn first_hit(clients: &Table, for_each_policy: usize) -> Table {
    let mut harms = vec!["delayed", "rejected"];
    let failures = FAILURES.iter().map(|(name, _)| *name);
    harms.extend(failures.filter(|name| clients.has_nonzero(name)));
    let names = [
        &["policy", "client", "offered"],
        &*harms,
        &["user_agent", "top_paths"],
    ];
    let mut table = clients.select(&names.concat());
    let is_hit = |row: &&Vec<Cell>| row[3..][..harms.len()].iter().any(Cell::is_nonzero);
    let policies = table.rows.chunk_by(|a, b| a[0] == b[0]);
    let shown = policies.flat_map(|rows| rows.iter().filter(is_hit).take(for_each_policy));
    table.rows = shown.cloned().collect();
    table
}
