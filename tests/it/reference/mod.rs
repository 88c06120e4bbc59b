//! A naive model of a whole policy, with which the engine must agree request by request.
//!
//! The model follows `docs/systems.md`, `docs/services.md` and `docs/limiters.md`, and takes none
//! of the engine's short cuts.
//!
//! To cover a new stage, describe it in `system`, write it out in `text`, make it up in
//! `random`, and give it its behaviour in `model`.

mod breaker;
mod draws;
mod model;
mod pool;
mod queue;
mod random;
mod record;
mod system;
mod text;
mod zones;

use limsim::metrics::{Event, Results, ServiceResults};
use limsim::output::summary;
use limsim::scenario::Scenario;
use limsim::sim::{FinalVerdict, Options};

use self::random::Generator;
use self::record::{Decision, ServiceTotals, Totals, Verdict};
use self::system::{Algorithm, Balance, Call, Client, Layer, Scope, Service, Source, System, Zone};
use crate::simulated::scenario;
use crate::support::{Row, csv_rows};

/// The engine takes other paths when it gives no `decisions`.
fn run_engine(scenario: &Scenario, batch: usize, decisions: Option<&mut Vec<Decision>>) -> Results {
    let mut options = Options {
        batch: Some(batch),
        ..Options::default()
    };
    if let Some(decisions) = decisions {
        options.logs.push(Box::new(|decision| {
            decisions.push(Decision {
                request: decision.request.number,
                attempt: decision.attempt,
                sent: decision.request.at.0,
                verdict: match decision.verdict {
                    FinalVerdict::Admit(delay) => Verdict::Admit { delay: delay.0 },
                    FinalVerdict::Reject(pause) => Verdict::Reject {
                        retry_after: pause.map(|pause| pause.0),
                    },
                },
                layer: decision
                    .layer
                    .map(|limit| scenario.plan.policies[0].limits()[limit].layer),
            });
            Ok(())
        }));
    }
    scenario.run(options).unwrap()
}

fn class_rows(results: &Results) -> Vec<Row> {
    let mut csv = Vec::new();
    summary::write_classes(results, &mut csv).unwrap();
    csv_rows(str::from_utf8(&csv).unwrap())
}

fn service_totals(service: &ServiceResults) -> ServiceTotals {
    let mean = service.latency.mean().unwrap_or(0.0);
    ServiceTotals {
        succeeded: service.succeeded,
        errors: service.errors,
        dropped: service.dropped,
        rejected: service.rejected,
        abandoned: service.abandoned,
        retries: service.retries,
        repeats: service.repeats,
        latency: (mean * service.succeeded as f64).round() as u64,
        queued: service.queued as u64,
        worked: service.worked as u64,
        wasted: service.wasted as u64,
    }
}

/// Asserts that the engine and the model agree, and returns the totals of each source.
fn compare(system: &System, batch: usize) -> Vec<Totals> {
    let text = text::scenario_text(system);
    let scenario = scenario(&text);
    let mut decisions = Vec::new();
    let with_decisions = run_engine(&scenario, batch, Some(&mut decisions));
    let record = model::simulate(system);
    let (expected, totals) = (record.decisions, record.sources);
    for index in 0..decisions.len().max(expected.len()) {
        assert_eq!(
            decisions.get(index),
            expected.get(index),
            "the engine (left) and the model (right) differ in\n{text}"
        );
    }
    let without_decisions = run_engine(&scenario, batch, None);
    for (results, mode) in [(with_decisions, "with"), (without_decisions, "without")] {
        // A plain backend has no figures of its own.
        let services = &results.policies[0].services;
        if system.services.len() > 1 || !services.is_empty() {
            let services: Vec<_> = services.iter().map(service_totals).collect();
            assert_eq!(services, record.services, "{mode} decisions, in\n{text}");
        }
        let rows = class_rows(&results);
        assert_eq!(rows.len(), totals.len());
        for (row, totals) in rows.iter().zip(&totals) {
            for (column, expected) in totals.columns() {
                let (class, actual) = (&row["class"], row[column].parse::<f64>().ok());
                // Times are given to six digits.
                let is_close = |(a, b): (f64, f64)| (a - b).abs() <= b * 6e-6;
                assert!(
                    actual == expected || actual.zip(expected).is_some_and(is_close),
                    "{mode} decisions, {class}.{column} is {actual:?} and not {expected:?} in\n{text}"
                );
            }
        }
    }
    totals
}

/// Set `REFERENCE_SYSTEMS` to try more systems after a change to the engine.
fn system_count() -> u64 {
    std::env::var("REFERENCE_SYSTEMS").map_or(300, |count| count.parse().unwrap())
}

#[test]
fn random_systems_agree_with_the_model() {
    // In system 556, a request that a batch of layers delayed is released as a queue times out.
    // In system 2051, a fallback answers an attempt whose client has already given up.
    for seed in (0..system_count()).chain([556, 2051]) {
        let mut random = Generator::new(seed);
        compare(&random.system(), random.pick(&[3, 20, 1_000]));
    }
}

#[test]
fn random_graphs_agree_with_the_model() {
    // In graph 463, a call times out while its rejection crosses the network.
    // In graphs 593 and 942, a call and its caller have the same deadline.
    // In graphs 2115 and 2130, calls in parallel hedge at the same instant.
    for seed in (0..system_count() / 2).chain([463, 593, 942, 2115, 2130]) {
        let mut random = Generator::new(seed);
        compare(&random.graph(), random.pick(&[3, 1_000]));
    }
}

/// Covers what the model lacks: shared workers, `least-connections`, closed loops and bans.
#[test]
fn every_request_and_call_of_a_random_graph_is_accounted_for() {
    for seed in 0..system_count() / 5 {
        let mut system = Generator::new(seed).graph();
        system
            .services
            .iter_mut()
            .for_each(|service| service.max_wait = None);
        // Nothing stands in the way of this call, so the last service must get each one.
        let mut last = Service::plain(1, None, 1_000, false);
        last.name = "last".into();
        let (to, caller) = (system.services.len(), system.services.len() - 1);
        system.services[caller].calls.push(Call {
            to,
            share: 1.0,
            count: 1,
            latency: 0,
            optional: false,
            layers: Vec::new(),
            client: Client::default(),
        });
        system.services.push(last);
        let text = text::scenario_text(&system)
            .replace("'fifo'", "'shared'")
            .replace("'two-choices'", "'least-connections'")
            .replace("'fixed-window'", "'fixed-window'; ban='5ms'")
            + "; [[traffic]]; shape='closed-loop'; clients=3; think='2ms'";
        let results = run_engine(&scenario(&text), 7, None);
        let (counts, services) = (results.policies[0].counts(), &results.policies[0].services);
        let sum = |events: &[Event]| events.iter().map(|&event| counts[event]).sum::<u64>();
        let admitted = counts[Event::Admitted];
        assert_eq!(counts[Event::Offered], counts.ended(), "{text}");
        assert_eq!(
            counts.attempts(),
            admitted + counts[Event::Rejected],
            "{text}"
        );
        let endings = [
            Event::Succeeded,
            Event::Dropped,
            Event::Errored,
            Event::TimedOut,
        ];
        assert_eq!(
            [sum(&endings), services[0].calls()],
            [admitted; 2],
            "{text}"
        );
        let (caller, last) = (&services[caller], &services[to]);
        assert!(
            (caller.succeeded..=caller.calls()).contains(&last.calls()),
            "{text}"
        );
    }
}

#[test]
fn a_breaker_with_hundreds_of_calls_in_flight_agrees_with_the_model() {
    for seed in 0..4 {
        let totals = compare(&Generator::new(seed).crowded_system(), 1_000);
        assert!(totals[0].admitted > 1_000 && totals[0].rejected > 0);
    }
}

#[test]
fn replicas_overshoot_their_limit_until_they_sync() {
    const MILLISECOND: u64 = 1_000_000;
    let admitted = |sync| {
        let zone = Zone {
            name: "shared".into(),
            scope: Scope::default(),
            algorithm: Algorithm::FixedWindow {
                limit: 60,
                window: 60_000 * MILLISECOND,
                count_rejected: false,
            },
            replicas: 3,
            balance: Balance::RoundRobin,
            sync,
        };
        let source = Source {
            gap: 100 * MILLISECOND,
            count: 600,
            cost: 1,
            ..Source::default()
        };
        let system = System {
            sources: vec![source],
            layers: vec![Layer::Zones(vec![zone])],
            ..System::default()
        };
        compare(&system, 64)[0].admitted
    };
    // At the first sync each replica knows of 50 requests, so each admits 10 more.
    assert_eq!(admitted(Some(5_000 * MILLISECOND)), 80);
    assert_eq!(admitted(Some(0)), 60);
    assert_eq!(admitted(None), 180);
}
