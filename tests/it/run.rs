//! `limsim run`, as a user calls it.

use crate::support::{Sandbox, csv_rows, repo};

const COUNTER: &str =
    "[[limiter]]; name='counter'; algorithm='fixed-window'; limit=100; window='1m'";
const RANDOM: &str = "duration='20s'; [[traffic]]; shape='poisson'; rate='50/s'; clients=9";

fn with(text: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", text.replace("; ", "\n"));
    sandbox
}

#[test]
fn every_shipped_scenario_meets_its_expectations_and_fits_a_screen() {
    let files = std::fs::read_dir(repo("scenarios")).unwrap();
    let files = files.map(|entry| entry.unwrap().path());
    for path in files.filter(|path| path.extension() == Some("toml".as_ref())) {
        let finished = Sandbox::new().limsim(&["run", path.to_str().unwrap()]);
        crate::answers::assert_fits_a_screen(&finished);
        finished.exits(0).says("expectations held");
    }
}

#[test]
fn bursts_a_whole_second_apart_are_the_doubling_too() {
    let sandbox = with(&format!(
        "[[traffic]]; shape='burst'; count=100; at='59s'; [[traffic]]; shape='burst'; count=100; at='60s'; {COUNTER}"
    ));
    (sandbox.limsim(&["run", "s.toml"]).exits(0))
        .says("counter let 200 requests through in 1m, 2.0x its limit");
    assert_eq!(sandbox.csv("results/s/summary.csv")[0]["peak_1s"], "100");
}

#[test]
fn a_claim_is_in_the_limits_own_unit_and_for_one_key() {
    let sandbox = with(&format!(
        "[[traffic]]; name='few'; shape='burst'; count=90; clients=50; \
         [[traffic]]; name='big'; shape='edge-burst'; window='1m'; count=30; cost=5; {COUNTER}; key='client'"
    ));
    (sandbox.limsim(&["run", "s.toml"]).exits(0))
        .says("counter let a cost of 200 through in 1s, 2.0x its limit")
        .says("All came from big.");
    assert_eq!(
        sandbox.csv("results/s/summary.csv")[0]["peak_cost_1s"],
        "200"
    );
}

#[test]
fn the_same_seed_gives_the_same_bytes_on_any_number_of_threads() {
    let sandbox = with(&format!(
        "{RANDOM}; {COUNTER}; [[limiter]]; algorithm='none'; [backend]; workers=2; service={{ distribution='exponential', mean='30ms' }}"
    ));
    for (folder, threads, seed) in [("a", "1", "7"), ("b", "5", "7"), ("c", "5", "8")] {
        let mut command = sandbox.command(&[
            "run",
            "s.toml",
            "--decisions",
            "--out",
            folder,
            "--seed",
            seed,
        ]);
        assert!(
            command
                .env("RAYON_NUM_THREADS", threads)
                .output()
                .unwrap()
                .status
                .success()
        );
    }
    // The manifest has a checksum of every file.
    assert_eq!(
        sandbox.read("a/manifest.json"),
        sandbox.read("b/manifest.json")
    );
    sandbox.limsim(&["compare", "a", "c"]).exits(1);
}

#[test]
fn a_failed_or_empty_expectation_prints_the_value_and_exits_1() {
    let expect = |rest: &str| {
        with(&format!(
            "[[traffic]]; shape='burst'; count=150; {COUNTER}; [[expect]]; policy='counter'; {rest}"
        ))
        .limsim(&["run", "s.toml"])
    };
    expect("metric='burst.rejected'; max=49")
        .exits(1)
        .says("burst.rejected is 50, expected at most 49");
    expect("metric='utilization'; max=1")
        .exits(1)
        .says("utilization is empty");
    expect("metric='acceptance_rate'; min='66%'").exits(0);
}

#[test]
fn seeds_give_a_range_and_an_expectation_must_hold_for_each() {
    let sandbox = with(RANDOM);
    let printed = sandbox
        .limsim(&["run", "s.toml", "--seeds", "5", "--format", "csv"])
        .exits(0)
        .stdout;
    let mut offered: Vec<u32> = (sandbox.csv("results/s/seeds.csv").iter())
        .map(|row| row["offered"].parse().unwrap())
        .collect();
    offered.sort_unstable();
    let range = &csv_rows(&printed)[0];
    assert_eq!(
        ["min", "median", "max"].map(|column| range[column].parse::<u32>().unwrap()),
        [offered[0], offered[2], offered[4]]
    );
    let all_but_one = with(&format!(
        "{RANDOM}; [[expect]]; metric='offered'; max={}",
        offered[4] - 1
    ));
    all_but_one
        .limsim(&["run", "s.toml", "--seeds", "5"])
        .exits(1)
        .says("failed with seed");
}

#[test]
fn decisions_are_written_on_request_and_removed_when_stale() {
    let sandbox = with(
        "[[traffic]]; shape='burst'; count=3; [[limiter]]; algorithm='leaky-bucket'; rate='3/s'; queue=1",
    );
    sandbox.limsim(&["run", "s.toml", "--decisions"]).exits(0);
    let text = sandbox.read("results/s/decisions.csv");
    assert!(text.starts_with("policy,request,time_s,key,cost,decision,delay_us,reason"));
    let rows = csv_rows(&text);
    let verdicts: Vec<_> = rows
        .iter()
        .map(|row| [&*row["request"], &*row["decision"], &*row["delay_us"]])
        .collect();
    assert_eq!(
        verdicts,
        [
            ["0", "admit", "0"],
            ["1", "admit", "333333.334"],
            ["2", "reject", "0"]
        ]
    );
    sandbox.limsim(&["run", "s.toml"]).exits(0);
    assert!(!sandbox.path("results/s/decisions.csv").exists());
}

#[test]
fn no_name_writes_outside_the_folder() {
    let sandbox = with(
        "name='../../up'; [[traffic]]; shape='burst'; count=1; [[limiter]]; name='../x'; algorithm='none'",
    );
    sandbox.limsim(&["run", "s.toml"]).exits(0);
    let listed = |folder: &str| std::fs::read_dir(sandbox.path(folder)).unwrap().count();
    assert_eq!((listed(""), listed("results")), (2, 1));
}

#[test]
fn several_scenarios_get_a_folder_each_and_one_table() {
    let sandbox = with(RANDOM);
    sandbox.write(
        "t.toml",
        "peak_spans=['2s']\n[[traffic]]\nshape='burst'\ncount=4",
    );
    let printed = sandbox
        .limsim(&["run", "s.toml", "t.toml", "--out", "o", "--format", "json"])
        .exits(0)
        .stdout;
    let rows: serde_json::Value = printed.parse().unwrap();
    assert_eq!(
        (rows[1]["scenario"].as_str(), rows[1]["peak_2s"].as_u64()),
        (Some("t"), Some(4))
    );
    assert_eq!(sandbox.csv("o/t/summary.csv")[0]["offered"], "4");
    sandbox
        .limsim(&["run", "s.toml", "s.toml"])
        .exits(2)
        .says("would share a result folder");
}

#[test]
fn a_run_without_requests_has_empty_figures() {
    let sandbox = with(&format!(
        "duration='1s'; [[traffic]]; shape='burst'; count=1; at='1s'; {COUNTER}"
    ));
    sandbox
        .limsim(&["run", "s.toml"])
        .exits(0)
        .says("sends nothing");
    let summary = &sandbox.csv("results/s/summary.csv")[0];
    assert_eq!(
        [
            &summary["offered"],
            &summary["availability"],
            &summary["p99_ms"]
        ],
        ["0", "", ""]
    );
}

#[test]
fn a_witness_replays_to_its_peak() {
    for spec in [
        "fixed-window limit=100 window=1m",
        "nginx rate=10r/s burst=20 delay=8",
        "guava rate=5/s max_wait=2s",
        "haproxy limit=20 window=10s",
    ] {
        let sandbox = Sandbox::new();
        let printed = sandbox
            .limsim(&[
                "worst",
                "-l",
                spec,
                "--span",
                "7s",
                "--witness",
                "w.csv",
                "--format",
                "csv",
            ])
            .exits(0)
            .stdout;
        let (algorithm, keys) = spec.split_once(' ').unwrap();
        let keys = keys.replace('=', "='").replace(' ', "'\n");
        sandbox.write("s.toml", format!("peak_spans=['7s']\n[[traffic]]\nshape='trace'\nfile='w.csv'\n[[limiter]]\nalgorithm='{algorithm}'\n{keys}'"));
        sandbox.limsim(&["run", "s.toml"]).exits(0);
        assert_eq!(
            sandbox.csv("results/s/summary.csv")[0]["peak_7s"],
            csv_rows(&printed)[0]["max_released"],
            "{spec}"
        );
    }
}

#[test]
fn clock_aligned_windows_follow_the_traces_own_clock() {
    let sandbox = with(
        "[[traffic]]; shape='trace'; file='t.csv'; [[limiter]]; algorithm='counter'; limit=1; window='1m'",
    );
    sandbox.write(
        "t.csv",
        "time\n2026-03-01T10:00:58.5Z\n2026-03-01T10:00:59.5Z\n2026-03-01T10:01:00.0Z\n",
    );
    sandbox.limsim(&["run", "s.toml"]).exits(0);
    assert_eq!(sandbox.csv("results/s/summary.csv")[0]["admitted"], "2");
}

#[test]
fn work_past_the_end_of_time_stops_the_run_and_keeps_the_old_results() {
    let slow = |count| {
        format!(
            "[[traffic]]; shape='burst'; count={count}; [backend]; workers=1; service={{ distribution='constant', mean='365d' }}"
        )
    };
    let sandbox = with(&slow(1));
    sandbox.limsim(&["run", "s.toml"]).exits(0);
    let before = sandbox.read("results/s/manifest.json");
    sandbox.write("s.toml", slow(1_000).replace("; ", "\n"));
    sandbox
        .limsim(&["run", "s.toml"])
        .exits(2)
        .says("limit of 100 years");
    assert_eq!(sandbox.read("results/s/manifest.json"), before);
}

#[test]
fn a_runaway_backlog_stops_at_its_bound() {
    let sandbox = with(
        "[[traffic]]; shape='burst'; count=1000000000; [[limiter]]; algorithm='leaky-bucket'; rate='1000/s'; queue=1000000000",
    );
    sandbox
        .limsim(&["run", "s.toml"])
        .exits(2)
        .says("limit of 5,000,000 attempts");
}

#[test]
fn anonymizing_changes_no_verdict_and_cannot_be_undone_by_trying_addresses() {
    let clients = |third: &str| {
        let sandbox = with(
            "[[traffic]]; shape='trace'; file='t.csv'; anonymize=true; [[limiter]]; algorithm='counter'; limit=1; window='1m'; key='client'; except_clients=['10.0.0.0/8']",
        );
        sandbox.write(
            "t.csv",
            format!("time,client\n1,192.0.2.1\n1,192.0.2.1\n2,10.1.1.1\n2,10.1.1.1\n3,{third}\n"),
        );
        sandbox.limsim(&["run", "s.toml"]).exits(0);
        assert_eq!(sandbox.csv("results/s/summary.csv")[0]["rejected"], "1");
        sandbox.csv("results/s/clients.csv").swap_remove(0)["client"].clone()
    };
    assert_eq!(clients("192.0.2.2"), clients("192.0.2.2"));
    assert_ne!(clients("192.0.2.2"), clients("192.0.2.3"));
}

#[test]
fn a_burst_long_after_the_traffic_is_still_drawn() {
    let sandbox = with(&format!(
        "{RANDOM}; [[limiter]]; algorithm='hop'; time='1d'"
    ));
    sandbox.limsim(&["run", "s.toml"]).exits(0);
    assert!(sandbox.path("results/s/boundary.png").exists());
}
