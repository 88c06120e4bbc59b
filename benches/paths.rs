//! The time for each attempt through `limsim run`, for every algorithm, shape and kind of system.
//!
//! Run it with `cargo bench --bench paths`, or add `-- WORD` for the jobs whose name has that word.

mod common;

use limsim::output::table::{Cell, Format, Table};

const POISSON: &str = "shape='poisson'; rate='100000/s'";
const BUCKET: &str = "[[limiter]]; algorithm='token-bucket'; rate='80000/s'; burst=100";

/// A name, the keys of a limiter for all requests, and those of one for each of a million clients.
const ALGORITHMS: [(&str, &str, &str); 9] = [
    ("token-bucket", "rate='80000/s'; burst=100", "rate='5/m'"),
    (
        "fixed-window",
        "limit=80000; window='1s'",
        "limit=5; window='1m'",
    ),
    (
        "sliding-log",
        "limit=80000; window='1s'",
        "limit=5; window='1m'",
    ),
    (
        "sliding-window",
        "limit=80000; window='1s'",
        "limit=5; window='1m'",
    ),
    (
        "bucketed-window",
        "limit=80000; window='1s'",
        "limit=5; window='1m'",
    ),
    (
        "leaky-bucket",
        "rate='80000/s'; queue=1000",
        "rate='5/m'; queue=5",
    ),
    ("guava", "rate='80000/s'", "rate='5/m'"),
    (
        "nginx",
        "rate='80000r/s'; burst=100; nodelay=true",
        "rate='5r/m'; burst=4; nodelay=true",
    ),
    (
        "haproxy",
        "limit=100000; window='1s'",
        "limit=5; window='1m'",
    ),
];

const SHAPES: [(&str, &str); 6] = [
    ("steady", "rate='100000/s'"),
    ("burst", "count=1000; over='1ms'; every='10ms'"),
    (
        "spikes",
        "rate='80000/s'; spike_rate='300000/s'; spike_length='1s'; spike_every='10s'",
    ),
    ("curve", "points=[[0, 0], ['200s', '200000/s']]"),
    ("browse", "rate='100000/s'; clients=100000"),
    ("crawler", "rate='100000/s'; clients=1000"),
];

const SYSTEM: &str = "shape='poisson'; rate='95000/s'; clients=10000; \
    [[limiter]]; algorithm='nginx'; key='client'; rate='20r/s'; burst=5; nodelay=true; \
    [[limiter]]; algorithm='token-bucket'; rate='100000/s'; burst=100; \
    [[limiter]]; algorithm='guava'; rate='98000/s'; max_wait='2ms'; [[limiter]]; algorithm='breaker'; open_time='1s'; \
    [[policy]]; layers=['nginx', 'token-bucket', 'guava', 'breaker']; \
    [backend]; workers=100; service={ distribution='exponential', mean='1ms' }; \
    [client]; timeout='5ms'; retries=2; backoff='10ms'; jitter='full'; \
    [[fault]]; kind='errors'; ratio=0.6; start='20s'; end='24s'";

/// A job for each queue discipline and balancer, and one for a large graph, all at 90% load.
fn service_jobs() -> Vec<(String, String)> {
    let traffic = "name='users'; shape='poisson'; rate='9000/s'; clients=100000";
    let pool = |workers: u32, mean: &str| {
        format!("workers={workers}; service={{ distribution='exponential', mean='{mean}' }}")
    };
    let mut jobs = Vec::new();
    for discipline in ["lifo", "adaptive-lifo", "codel", "priority", "shared"] {
        let classes = if discipline == "priority" {
            "priority=['users']"
        } else {
            ""
        };
        let backend = format!(
            "[backend]; {}; discipline='{discipline}'; {classes}",
            pool(100, "10ms")
        );
        jobs.push((
            format!("discipline {discipline}"),
            format!("{traffic}; {backend}"),
        ));
    }
    for balance in [
        "round-robin",
        "random",
        "sticky",
        "two-choices",
        "least-connections",
    ] {
        let backend = format!(
            "[backend]; {}; replicas=1000; balance='{balance}'; queue=100",
            pool(1, "100ms")
        );
        jobs.push((
            format!("1,000 replicas, {balance}"),
            format!("{traffic}; {backend}"),
        ));
    }
    // The backend calls 7 services, each of which calls 6 more.
    let service = |id: u32| {
        let callees = if id == 0 {
            1..8
        } else {
            6 * id + 2..(6 * id + 8).min(50)
        };
        let calls: Vec<_> = callees
            .map(|callee| format!("{{ to='{callee}', timeout='1s' }}"))
            .collect();
        let header = if id == 0 {
            "[backend]".into()
        } else {
            format!("[[dependency]]; name='{id}'")
        };
        format!(
            "; {header}; {}; blocking=false; parallel=true; calls=[{}]",
            pool(10, "10ms"),
            calls.join(", ")
        )
    };
    let graph: String = (0..50).map(service).collect();
    jobs.push((
        "50 services".into(),
        format!("shape='poisson'; rate='900/s'{graph}"),
    ));
    jobs
}

/// Each job's name, and its scenario from the first source's keys on.
fn jobs() -> Vec<(String, String)> {
    let keyed =
        |limiter: &str| format!("{POISSON}; clients=1000000; [[limiter]]; key='client'; {limiter}");
    let mut jobs = Vec::new();
    for (name, global, each) in ALGORITHMS {
        jobs.push((
            name.into(),
            format!("{POISSON}; [[limiter]]; algorithm='{name}'; {global}"),
        ));
        jobs.push((
            format!("{name}, keyed"),
            keyed(&format!("algorithm='{name}'; {each}")),
        ));
    }
    jobs.extend(SHAPES.map(|(name, keys)| {
        (
            format!("shape {name}"),
            format!("shape='{name}'; {keys}; {BUCKET}"),
        )
    }));
    let others = [
        (
            "nginx that delays, keyed",
            keyed("algorithm='nginx'; rate='1r/s'; burst=5"),
        ),
        (
            "skewed clients",
            keyed("algorithm='token-bucket'; rate='5/m'").replace("clients=", "zipf=1.1; clients="),
        ),
        (
            "two sources with costs",
            format!(
                "shape='poisson'; rate='50000/s'; [[traffic]]; shape='poisson'; rate='50000/s'; cost=3; {BUCKET}"
            ),
        ),
        (
            "20 policies",
            format!("{POISSON}{}", format!("; {BUCKET}").repeat(20)),
        ),
        ("layers, retries and a breaker", SYSTEM.into()),
        (
            "retries with a long backoff",
            SYSTEM
                .replace("timeout='5ms'", "timeout='1s'")
                .replace("backoff='10ms'", "backoff='2s'")
                .replace("ratio=0.6", "ratio=0.3")
                .replace("end='24s'", "end='200s'"),
        ),
        ("decisions", format!("{POISSON}; end='20s'; {BUCKET}")),
    ];
    jobs.extend(others.map(|(name, text)| (name.into(), text)));
    jobs.extend(service_jobs());
    jobs
}

fn main() -> std::io::Result<()> {
    let word = std::env::args()
        .skip(1)
        .find(|arg| !arg.starts_with('-'))
        .unwrap_or_default();
    let mut table = Table::new(["job", "attempts", "seconds", "ns_per_attempt"]);
    for (name, text) in jobs().into_iter().filter(|job| job.0.contains(&word)) {
        let folder = tempfile::tempdir()?;
        let mut command = common::run_command(
            folder.path(),
            "job",
            &format!("duration='200s'; [[traffic]]; {text}"),
        );
        command.args((name == "decisions").then_some("--decisions"));
        let (seconds, attempts) = (
            common::race(&mut [command])[0],
            common::attempts(&folder.path().join("job")),
        );
        table.push(
            [name.into()]
                .into_iter()
                .chain([attempts, seconds, seconds * 1e9 / attempts].map(Cell::Real)),
        );
    }
    table.write(Format::Markdown, &mut std::io::stdout())
}
