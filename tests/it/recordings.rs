//! The models against the verdicts of the real limiters, in `tests/recordings`.

use limsim::limiter::{AlgorithmConfig, Keys, RunInfo, Verdict};
use limsim::units::Nanos;

use crate::support::repo;

const TOLERANCE: Nanos = Nanos(5_000);

/// Time, key, cost, and the delay in microseconds unless it was rejected.
type Request = (String, String, u32, Option<u64>);

fn replay(name: &str, text: &str) {
    let spec = text
        .lines()
        .find_map(|line| line.strip_prefix("# limiter: "))
        .unwrap();
    let requests: Vec<Request> = csv::ReaderBuilder::new()
        .comment(Some(b'#'))
        .from_reader(text.as_bytes())
        .deserialize()
        .map(Result::unwrap)
        .collect();
    assert!(requests.len() > 100, "{name}");
    let (config, keys): (AlgorithmConfig, _) = match spec.strip_suffix(" key=client") {
        Some(spec) => (spec.parse().unwrap(), Keys::Dense(requests.len() as u32)),
        None => (spec.parse().unwrap(), Keys::Global),
    };
    let time = |seconds: &str| format!("{seconds}s").parse::<Nanos>().unwrap();
    let mut names = indexmap::IndexSet::new();
    // The horizon chooses between narrow and wide arithmetic.
    for horizon in [time(&requests.last().unwrap().0), Nanos::HORIZON] {
        let mut limiter = config.start(RunInfo {
            horizon,
            ..RunInfo::open_ended(keys)
        });
        for (row, (seconds, key, cost, delay_us)) in requests.iter().enumerate() {
            let (key, _) = names.insert_full(key);
            let verdict = limiter.decide(time(seconds), key as u32, *cost);
            let agrees = match (verdict, delay_us) {
                (Verdict::Admit(wait), Some(micros)) => {
                    wait.0.abs_diff(micros * 1000) <= TOLERANCE.0
                }
                (verdict, _) => !verdict.is_admit() && delay_us.is_none(),
            };
            assert!(
                agrees,
                "{name}, request {row}: {verdict:?}, recorded {delay_us:?}"
            );
        }
    }
}

#[test]
fn every_decision_and_delay_matches_the_real_limiter() {
    let mut replayed = 0;
    for entry in repo("tests/recordings").read_dir().unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "csv") {
            replay(
                &path.to_string_lossy(),
                &std::fs::read_to_string(&path).unwrap(),
            );
            replayed += 1;
        }
    }
    assert_eq!(replayed, 84);
}
