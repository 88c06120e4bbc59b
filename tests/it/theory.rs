//! Queues, balancers, closed loops and retries against closed forms.
//!
//! Each tolerance is the sampling error of a million requests. A debug build is too slow for so
//! many, so it runs fewer with a wider tolerance. Set `OPTIMISED_LIMSIM` to the full path of a
//! release build to run them all.

use std::process::Command;

use crate::simulated::assert_near;
use crate::support::Sandbox;

/// The program to run, and the number of requests in a run.
fn program() -> (String, f64) {
    match std::env::var("OPTIMISED_LIMSIM") {
        Ok(path) => (path, 1e6),
        Err(_) => (env!("CARGO_BIN_EXE_limsim").into(), 50_000.0),
    }
}

/// The result folder of a run.
struct Run(Sandbox);

impl Run {
    /// Runs a scenario that has about `rate` requests a second, after `warm_up` seconds.
    fn new(rate: u32, warm_up: u32, scenario: &str) -> Self {
        let ((program, requests), sandbox) = (program(), Sandbox::new());
        let duration = warm_up + requests as u32 / rate;
        let text = format!("duration='{duration}s'; measure_from='{warm_up}s'; {scenario}");
        sandbox.write("theory.toml", text.replace(';', "\n"));
        let mut command = Command::new(program);
        command.current_dir(sandbox.path("."));
        let output = command
            .args(["run", "theory.toml", "--out", "out"])
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        Self(sandbox)
    }

    /// A figure from the row of a CSV file that has this index.
    fn cell(&self, file: &str, row: usize, column: &str) -> f64 {
        self.0.csv(&format!("out/{file}.csv"))[row][column]
            .parse()
            .unwrap()
    }

    fn figures<const N: usize>(&self, columns: [&str; N]) -> [f64; N] {
        columns.map(|column| self.cell("summary", 0, column))
    }
}

fn exponential(mean_ms: u32) -> String {
    format!("service={{ distribution='exponential', mean='{mean_ms}ms' }}")
}

/// Poisson traffic at this rate a second, and the `system` that it meets.
fn poisson(rate: u32, system: &str) -> Run {
    Run::new(
        rate,
        0,
        &format!("[[traffic]]; shape='poisson'; rate='{rate}/s'; {system}"),
    )
}

fn service(name: &str, workers: u32, mean_ms: u32, calls: &str) -> String {
    let header = match name {
        "backend" => "[backend]".to_owned(),
        _ => format!("[[dependency]]; name='{name}'"),
    };
    format!(
        "{header}; workers={workers}; {}; blocking=false; calls=[{calls}];",
        exponential(mean_ms)
    )
}

#[track_caller]
fn assert_theory(actual: f64, expected: f64, tolerance: f64) {
    assert_near(actual, expected, tolerance * (1e6 / program().1).sqrt());
}

#[track_caller]
fn assert_figure(run: &Run, metric: &str, expected: f64, tolerance: f64) {
    assert_theory(run.figures([metric])[0], expected, tolerance);
}

#[test]
fn a_closed_loop_follows_the_machine_repairman_model() {
    let run = Run::new(
        95,
        0,
        &format!(
            "[[traffic]]; shape='closed-loop'; clients=25; \
         think={{ distribution='exponential', mean='200ms' }}; [backend]; workers=1; {}",
            exponential(10)
        ),
    );
    assert_figure(&run, "goodput", 94.9778, 0.005);
    assert_figure(&run, "mean_ms", 63.2193, 0.02);
}

#[test]
fn services_in_a_row_and_with_routing_follow_jackson_networks() {
    let tandem = [
        service("backend", 4, 4, "{to='b'}"),
        service("b", 8, 8, "{to='c'}"),
        service("c", 2, 2, ""),
    ];
    assert_figure(&poisson(800, &tandem.concat()), "mean_ms", 22.8259, 0.02);
    let routed = [
        service(
            "backend",
            2,
            3,
            "{to='a', share='70%'}, {to='b', share='30%'}",
        ),
        service("a", 1, 2, "{to='db', share='25%'}"),
        service("b", 4, 20, "{to='db'}"),
        service("db", 3, 9, ""),
    ];
    assert_figure(&poisson(500, &routed.concat()), "mean_ms", 27.3872, 0.025);
}

#[test]
fn parallel_calls_follow_the_fork_join_queue() {
    let front = "[backend]; workers=999; service='0s'; parallel=true; calls=[{to='a'}, {to='b'}];";
    let run = poisson(
        70,
        &[front, &service("a", 1, 10, ""), &service("b", 1, 10, "")].concat(),
    );
    assert_figure(&run, "mean_ms", 47.0833, 0.025);
}

#[test]
fn shared_workers_depend_only_on_the_mean() {
    let run = poisson(
        70,
        "[backend]; workers=1; discipline='shared'; service={ distribution='lognormal', mean='10ms', p99='60ms' }",
    );
    assert_figure(&run, "mean_ms", 33.3333, 0.03);
    assert_figure(&run, "utilization", 0.7, 0.01);
}

#[test]
fn lifo_has_the_mean_of_fifo_and_a_longer_tail() {
    let run = poisson(
        80,
        &format!(
            "[backend]; workers=1; discipline='lifo'; {}",
            exponential(10)
        ),
    );
    assert_figure(&run, "mean_ms", 50.0, 0.045);
    assert_figure(&run, "p99_ms", 629.944, 0.085);
}

#[test]
fn each_balancer_has_its_known_mean() {
    for (balance, mean, tolerance) in [
        ("random", 50.0, 0.035),
        ("round-robin", 32.6738, 0.035),
        ("two-choices", 25.3515, 0.025),
        ("least-connections", 19.5313, 0.025),
    ] {
        let system = format!(
            "[backend]; workers=1; replicas=4; balance='{balance}'; {}",
            exponential(10)
        );
        assert_figure(&poisson(320, &system), "mean_ms", mean, tolerance);
    }
}

#[test]
fn a_longest_wait_drops_its_known_share() {
    let run = poisson(
        440,
        &format!("[backend]; workers=4; max_wait='30ms'; {}", exponential(10)),
    );
    let [dropped, offered] = run.figures(["dropped", "offered"]);
    assert_theory(dropped / offered, 0.116_922, 0.04);
}

#[test]
fn priorities_follow_cobhams_formula() {
    let run = Run::new(
        80,
        0,
        &format!(
            "[[traffic]]; name='high'; shape='poisson'; rate='30/s'; \
         [[traffic]]; name='low'; shape='poisson'; rate='50/s'; \
         [backend]; workers=1; discipline='priority'; priority=['high']; {}",
            exponential(10)
        ),
    );
    assert_theory(run.cell("classes", 0, "mean_ms"), 21.4286, 0.015);
    assert_theory(run.cell("classes", 1, "mean_ms"), 67.1429, 0.06);
}

#[test]
fn a_hedge_cuts_the_tail_for_little_load() {
    let run = poisson(
        100,
        "[client]; hedge='50ms'; [backend]; workers=999; service={ distribution='lognormal', mean='20ms', p99='150ms' }",
    );
    assert_figure(&run, "p99_ms", 74.0726, 0.01);
    let [attempts, offered] = run.figures(["attempts", "offered"]);
    assert_theory(attempts / offered, 1.085_09, 0.005);
}

#[test]
fn retries_at_three_levels_multiply() {
    let run = poisson(
        1_000,
        &[
            "[client]; retries=2; [[fault]]; on='c'; kind='errors'; ratio=0.9;",
            &service("backend", 99, 1, "{to='b', retries=2}"),
            &service("b", 99, 1, "{to='c', retries=2}"),
            &service("c", 99, 1, ""),
        ]
        .concat(),
    );
    let [failed, offered] = run.figures(["failed", "offered"]);
    let calls = run.cell("services", 2, "calls");
    assert_theory(calls / offered, 9.4185, 0.005);
    assert_theory(failed / offered, 0.058_149_7, 0.015);
    assert_near(
        run.cell("services", 2, "amplification"),
        calls / offered,
        1e-5,
    );
}

#[test]
fn a_throttling_client_sends_k_times_what_the_backend_accepts() {
    // A window of a twentieth of the usual length settles in a twentieth of the time.
    let run = Run::new(
        1_000,
        30,
        "[[traffic]]; shape='poisson'; rate='1000/s'; \
         [[limiter]]; name='client'; algorithm='client-throttle'; window='6s'; \
         [[limiter]]; name='server'; algorithm='token-bucket'; rate='100/s'; burst=50; \
         [[policy]]; layers=['client', 'server']",
    );
    let seconds = program().1 / 1_000.0;
    assert_theory(run.cell("layers", 1, "attempts") / seconds, 200.0, 0.01);
}
