//! What the figures of a run count, and what they may be taken to mean.

use limsim::metrics::{Metric, Requirement, metric};

use crate::simulated::{Run, assert_near};
use crate::support::{Sandbox, repo};

const SLA: &str = "[sla]; availability='99.9%'";
const ONE_WORKER: &str = "[backend]; workers=1; service={ distribution='constant', mean='1s' }";

#[test]
fn a_client_is_hit_by_every_kind_of_failure() {
    // The first client is served in a second. The second comes while the worker is busy.
    let traffic = "[[traffic]]; name='first'; shape='burst'; count=1; \
                   [[traffic]]; name='second'; shape='burst'; count=1; at='1ms'";
    let fallback = "[[limiter]]; algorithm='fallback'; answer='cached'; timeout='1500ms'";
    for (harm, column) in [
        ("queue=0", "dropped"),
        ("[[fault]]; kind='errors'; ratio=1; start='1s'", "errors"),
        ("[client]; timeout='1500ms'", "timed_out"),
        (fallback, "degraded"),
        ("[sla]; latency='1500ms'", "slow"),
    ] {
        let sandbox = Sandbox::new();
        let text = format!("duration='5s'; {traffic}; {ONE_WORKER}; {harm}");
        sandbox.write("s.toml", text.replace(';', "\n"));
        sandbox.limsim(&["run", "s.toml", "--out", "out"]).exits(0);
        let classes = sandbox.csv("out/classes.csv");
        let hit = [0, 1].map(|class| &*classes[class]["clients_hit"]);
        assert_eq!(hit, ["0", "1"], "{column}");
        let first = &sandbox.csv("out/clients.csv")[0];
        assert_eq!([&*first["client"], &*first[column]], ["second", "1"]);
        assert!(sandbox.read("out/report.html").contains("hit most"));
    }
}

#[test]
fn a_fault_is_an_incident_with_its_own_downtime() {
    let run = Run::new(&format!(
        "duration='200s'; [[traffic]]; shape='steady'; rate='10/s'; \
         [[fault]]; kind='outage'; start='100s'; end='162s'; {SLA}"
    ));
    let [downtime, spent] = run.figures(["downtime_s", "monthly_budget_spent"]);
    assert_eq!(downtime, 62.0);
    assert_near(spent, 62.0 / 2_592.0, 1e-5);
    let finding = run.finding().join(" ");
    assert!(
        finding.contains("62 s of downtime in these 3m20s, 310.0x what it allows.")
            && finding.contains("2.4% of a month's error budget"),
        "{finding}"
    );
}

#[test]
fn only_a_steady_state_is_extrapolated_to_a_month() {
    let is_extrapolated = |traffic: &str, limiter: &str| {
        let run = Run::new(&format!(
            "duration='1m'; [[traffic]]; {traffic}; [[limiter]]; {limiter}; {SLA}"
        ));
        let finding = run.finding().join(" ");
        assert!(finding.contains("of downtime"), "{finding}");
        finding.contains("downtime a month")
    };
    let (steady, bucket) = (
        "shape='poisson'; rate='20/s'",
        "algorithm='token-bucket'; rate='10/s'",
    );
    let small_bucket = format!("{bucket}; burst=5");
    assert!(is_extrapolated(steady, &small_bucket));
    let log = repo("scenarios/access.log");
    for traffic in [
        "shape='burst'; count=50; every='5s'",
        "shape='spikes'; rate='20/s'; spike_rate='90/s'; spike_length='2s'; spike_every='9s'",
        "shape='poisson'; rate='20/s'; end='58s'",
        &format!("shape='trace'; file='{}'; spread='none'", log.display()),
    ] {
        assert!(!is_extrapolated(traffic, &small_bucket), "{traffic}");
    }
    // These limiters are still using up what they started with.
    assert!(!is_extrapolated(steady, &format!("{bucket}; burst=300")));
    assert!(!is_extrapolated(
        steady,
        "algorithm='fixed-window'; limit=20; window='1h'"
    ));
}

#[test]
fn the_manual_lists_the_metrics_as_they_are_declared() {
    let row = |metric: &Metric| {
        let is_peak = metric.is_any(&[metric::PEAK, metric::PEAK_COST]);
        let span = if is_peak { "_<span>" } else { "" };
        format!("| `{}{span}` | {} |\n", metric.name, metric.meaning)
    };
    let rows: String = metric::ALL.iter().map(row).collect();
    let manual = std::fs::read_to_string(repo("docs/results.md")).unwrap();
    let table = format!("|---|---|\n{rows}\n");
    assert!(
        manual.contains(&table),
        "docs/results.md should have:\n{table}"
    );
}

#[test]
fn a_threshold_takes_the_unit_of_its_metric() {
    let threshold = |text: &str| text.parse::<Requirement>().map(|own| own.threshold).ok();
    assert_eq!(threshold("a.b.p99_ms<=1.5s"), Some(1_500.0));
    assert_eq!(threshold("recovery_s<1m"), Some(60.0));
    assert_eq!(threshold("peak_cost_1.5s<=1_000"), Some(1_000.0));
    assert_eq!(threshold("good_rate>=99.9%"), Some(0.999));
    for mistake in ["good_rate>=99.9", "rejected<=1s", "people.nines>=3", ">=3"] {
        assert_eq!(threshold(mistake), None, "{mistake}");
    }
}
