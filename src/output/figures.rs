//! The columns of `summary.csv` and `classes.csv`.

use super::table::{Cell, Table};
use crate::metrics::{
    ClassResults, Counts, Event, Latency, LayerEvent, Recorder, Recovery, Results,
};
use crate::request::ClientId;
use crate::scenario::{Policy, Scenario};
use crate::sim::Defence;
use crate::traffic::Class;
use crate::units::Nanos;

type Figures = Vec<(String, Cell)>;

fn named<const N: usize>(figures: [(&str, Cell); N]) -> impl Iterator<Item = (String, Cell)> {
    figures
        .into_iter()
        .map(|(name, cell)| (name.to_owned(), cell))
}

pub fn share(stage: u64, whole: u64) -> Cell {
    if whole == 0 {
        Cell::Empty
    } else {
        Cell::Share(stage as f64 / whole as f64)
    }
}

fn real(number: Option<f64>) -> Cell {
    number.map_or(Cell::Empty, Cell::Real)
}

pub fn milliseconds(time: Option<Nanos>) -> Cell {
    real(time.map(|time| time.0 as f64 / 1e6))
}

fn mean_ms(latency: &Latency) -> Cell {
    real(latency.mean().map(|nanos| nanos / 1e6))
}

/// How many clients there are of some kind, and how many of them something applies to.
#[derive(Debug, Clone, Copy, Default)]
struct Among {
    all: u64,
    hit: u64,
}

/// The figures that a policy and each of its classes have alike.
fn common(recorder: &ClassResults, clients: Among) -> Figures {
    let ClassResults {
        counts,
        latency,
        degraded_latency,
        wasted,
    } = recorder;
    let count = |event: Event| Cell::Count(counts[event]);
    let answered: Latency = [latency, degraded_latency].into_iter().sum();
    let (offered, attempts) = (counts[Event::Offered], counts.attempts());
    named([
        ("offered", offered.into()),
        ("attempts", attempts.into()),
        ("admitted", count(Event::Admitted)),
        ("delayed", count(Event::Delayed)),
        ("rejected", count(Event::Rejected)),
        ("dropped", count(Event::Dropped)),
        ("errors", count(Event::Errored)),
        ("timed_out", count(Event::TimedOut)),
        ("succeeded", count(Event::Succeeded)),
        ("degraded", count(Event::Degraded)),
        ("failed", count(Event::Failed)),
        ("acceptance_rate", share(counts[Event::Admitted], attempts)),
        ("immediate_rate", share(counts.immediate(), attempts)),
        ("availability", share(counts[Event::Succeeded], offered)),
        (
            "availability_with_degraded",
            share(offered - counts[Event::Failed], offered),
        ),
        ("clients", clients.all.into()),
        ("clients_hit", clients.hit.into()),
        ("clients_hit_rate", share(clients.hit, clients.all)),
        ("mean_ms", mean_ms(latency)),
        ("p50_ms", milliseconds(latency.quantile(0.5))),
        ("p90_ms", milliseconds(latency.quantile(0.9))),
        ("p99_ms", milliseconds(latency.quantile(0.99))),
        ("p999_ms", milliseconds(latency.quantile(0.999))),
        ("max_ms", milliseconds(latency.quantile(1.0))),
        ("answer_mean_ms", mean_ms(&answered)),
        ("answer_p99_ms", milliseconds(answered.quantile(0.99))),
        ("wasted_s", Cell::Real(*wasted as f64 / 1e9)),
    ])
    .collect()
}

fn of_policy(recorder: &Recorder, clients: Among, has_costs: bool) -> Figures {
    let (settings, counts, backlog) = (&recorder.settings, recorder.counts(), recorder.backlog());
    let mut figures = common(&recorder.total(), clients);
    for (prefix, in_cost) in [("peak", false), ("peak_cost", true)] {
        let spans = settings.peak_spans.iter().filter(|_| has_costs || !in_cost);
        figures.extend(spans.map(|span| {
            (
                format!("{prefix}_{}", span.label),
                recorder
                    .peak(span.length, in_cost)
                    .map(|peak| peak.amount)
                    .into(),
            )
        }));
    }
    let level = recorder.service_level();
    let recovery = match recorder.recovery() {
        Some(Recovery::After(time)) => Some(time),
        Some(Recovery::NotByTheEnd) | None => None,
    };
    let offered = counts[Event::Offered];
    figures.extend(named([
        ("limit_ratio", real(recorder.limit_ratio())),
        ("backlog_at_end", backlog.attempts.into()),
        ("drain_s", backlog.drain.into()),
        (
            "utilization",
            recorder.utilization().map_or(Cell::Empty, Cell::Share),
        ),
        ("good_rate", share(counts.good(), offered)),
        (
            "nines",
            level.map(|level| Cell::Exact(level.nines.count())).into(),
        ),
        (
            "budget_spent",
            real(level.and_then(|level| level.budget_spent)),
        ),
        (
            "downtime_s",
            real(level.map(|level| level.downtime.seconds().as_f64())),
        ),
        ("recovery_s", recovery.into()),
        (
            "monthly_budget_spent",
            real(level.and_then(|level| level.monthly_budget_spent)),
        ),
    ]));
    figures
}

/// What the crawler defences of a policy did to one class.
#[derive(Debug, Clone, Copy, Default)]
struct Defended {
    challenged: u64,
    banned: u64,
    diverted: u64,
    clients_challenged: u64,
    clients_banned: u64,
    clients_diverted: u64,
}

impl Defended {
    fn of(
        recorder: &Recorder,
        policy: Option<&Policy>,
        class: Class,
        class_of: &impl Fn(ClientId) -> Class,
    ) -> Self {
        let count = |defence: Defence| {
            let layers = recorder
                .layers
                .iter()
                .zip(policy.iter().flat_map(|policy| &policy.layers));
            let layers: Vec<_> = layers
                .filter(|(_, stages)| stages[0].defence() == Some(defence))
                .map(|(layer, _)| layer)
                .collect();
            let events = [LayerEvent::Delayed, LayerEvent::Rejected];
            let attempts: u64 = layers
                .iter()
                .flat_map(|layer| events.map(|event| layer.count(event, Some(class))))
                .sum();
            let clients = layers
                .iter()
                .filter(|_| attempts > 0)
                .filter_map(|layer| layer.clients_hit.as_ref())
                .map(|hit| hit.counted());
            let clients = itertools::Itertools::dedup(itertools::kmerge(clients));
            (
                attempts,
                clients.filter(|&client| class_of(client) == class).count() as u64,
            )
        };
        let (challenged, clients_challenged) = count(Defence::Challenge);
        let (banned, clients_banned) = count(Defence::Ban);
        let (diverted, clients_diverted) = count(Defence::Diversion);
        Self {
            challenged,
            banned,
            diverted,
            clients_challenged,
            clients_banned,
            clients_diverted,
        }
    }

    fn figures(self) -> impl Iterator<Item = (String, Cell)> {
        named([
            ("challenged", self.challenged.into()),
            ("banned", self.banned.into()),
            ("diverted", self.diverted.into()),
            ("clients_challenged", self.clients_challenged.into()),
            ("clients_banned", self.clients_banned.into()),
            ("clients_diverted", self.clients_diverted.into()),
        ])
    }
}

/// What a policy's defences gained against bots, and what that cost everyone else.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tradeoff {
    /// Of the bots' classes together.
    pub bots: Counts,
    /// The other clients, and how many of them met each defence.
    pub people: u64,
    pub challenged: u64,
    pub banned: u64,
    pub diverted: u64,
}

impl Tradeoff {
    pub fn of(
        recorder: &Recorder,
        policy: Option<&Policy>,
        scenario: &Scenario,
        results: &Results,
    ) -> Self {
        let class_of = scenario.traffic.client_classes();
        let is_bot = &scenario.traffic.catalog.bot_classes;
        let people = results
            .active_clients()
            .filter(|&client| !is_bot[class_of(client) as usize]);
        let mut tradeoff = Self {
            people: people.count() as u64,
            ..Self::default()
        };
        for (class, &is_bot) in is_bot.iter().enumerate() {
            if is_bot {
                tradeoff.bots += recorder.classes[class].counts;
            } else {
                let harm = Defended::of(recorder, policy, class as Class, &class_of);
                tradeoff.challenged += harm.clients_challenged;
                tradeoff.banned += harm.clients_banned;
                tradeoff.diverted += harm.clients_diverted;
            }
        }
        tradeoff
    }
}

/// The figures of a run: a row for each policy, and one for each policy and class.
#[derive(Debug, Clone, Default)]
pub struct Summary {
    pub policies: Table,
    pub classes: Table,
}

fn add_row(table: &mut Table, keys: &[(&str, &str)], figures: Figures) {
    let keys = keys
        .iter()
        .map(|&(name, text)| (name.to_owned(), text.into()));
    let (columns, row): (Vec<String>, Vec<Cell>) = keys.chain(figures).unzip();
    table.columns = columns;
    table.push(row);
}

impl Summary {
    pub fn new(scenario: &Scenario, results: &Results) -> Self {
        let catalog = &scenario.traffic.catalog;
        let class_of = scenario.traffic.client_classes();
        let mut summary = Self::default();
        for (index, recorder) in results.recorders.iter().enumerate() {
            let mut clients = vec![Among::default(); catalog.class_names.len()];
            for client in results.clients_of(recorder) {
                let among = &mut clients[class_of(client) as usize];
                among.all += 1;
                among.hit += u64::from(recorder.clients.is_hit(client));
            }
            let everyone = Among {
                all: clients.iter().map(|class| class.all).sum(),
                hit: clients.iter().map(|class| class.hit).sum(),
            };
            add_row(
                &mut summary.policies,
                &[("policy", &recorder.name)],
                of_policy(recorder, everyone, catalog.has_costs()),
            );
            for (class, name) in catalog.class_names.iter().enumerate() {
                let mut figures = common(&recorder.classes[class], clients[class]);
                figures.extend(
                    Defended::of(
                        recorder,
                        scenario.plan.policies.get(index),
                        class as Class,
                        &class_of,
                    )
                    .figures(),
                );
                add_row(
                    &mut summary.classes,
                    &[("policy", &recorder.name), ("class", name)],
                    figures,
                );
            }
        }
        summary
    }

    /// The columns that a run of `scenario` will have, with rows that mean nothing.
    pub fn blank(scenario: &Scenario) -> Self {
        Self::new(scenario, &crate::sim::blank_results(scenario.input()))
    }
}
