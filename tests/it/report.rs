//! The charts and the page of a run.

use std::collections::BTreeSet;

use base64::Engine;
use limsim::output::chart::{Colour, colour};

use crate::support::{Sandbox, repo};

const ALWAYS: [&str; 4] = [
    "acceptance.png",
    "boundary.png",
    "latency.png",
    "timeline.png",
];

const BURST: &str = "[[traffic]]\nshape = 'burst'\ncount = 30\nover = '1s'\n";
const BACKEND: &str =
    "[backend]\nworkers = 2\nservice = { distribution = 'constant', mean = '40ms' }\n";

fn counter(name: &str, settings: &str) -> String {
    format!("[[limiter]]\nname = '{name}'\nalgorithm = 'fixed-window'\n{settings}\n")
}

fn shipped(name: &str) -> String {
    std::fs::read_to_string(repo(&format!("scenarios/{name}.toml"))).unwrap()
}

/// Leaves the results in `out`.
#[track_caller]
fn run(scenario: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("s.toml", scenario);
    sandbox.limsim(&["run", "s.toml", "--out", "out"]).exits(0);
    sandbox
}

fn bytes(sandbox: &Sandbox, file: &str) -> Vec<u8> {
    std::fs::read(sandbox.path("out").join(file)).unwrap()
}

fn charts(sandbox: &Sandbox) -> BTreeSet<String> {
    let files = std::fs::read_dir(sandbox.path("out")).unwrap();
    let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.ends_with(".png")).collect()
}

/// Rows of pixels.
struct Image(Vec<Vec<Colour>>);

impl Image {
    fn read(sandbox: &Sandbox, file: &str) -> Self {
        let mut decoder = png::Decoder::new(std::io::Cursor::new(bytes(sandbox, file)));
        decoder.set_transformations(png::Transformations::EXPAND);
        let mut reader = decoder.read_info().unwrap();
        let mut samples = vec![0; reader.output_buffer_size().unwrap()];
        let frame = reader.next_frame(&mut samples).unwrap();
        let row = |row: &[u8]| {
            row.chunks(3)
                .map(|rgb| Colour(rgb[0], rgb[1], rgb[2]))
                .collect()
        };
        Self(samples.chunks(frame.line_size).map(row).collect())
    }

    fn has_clear_edges(&self) -> bool {
        let sides = self.0.iter().flat_map(|row| [&row[0], &row[row.len() - 1]]);
        let mut edges = sides.chain(&self.0[0]).chain(&self.0[self.0.len() - 1]);
        edges.all(|pixel| *pixel == colour::BACKGROUND)
    }

    /// The longest upright stretch of one colour.
    fn tallest(&self, colour: Colour) -> usize {
        let in_column = |x: usize| {
            let stretches = self.0.split(|row| row[x] != colour);
            stretches.map(<[_]>::len).max().unwrap()
        };
        (0..self.0[0].len()).map(in_column).max().unwrap()
    }
}

#[test]
fn any_run_gets_the_four_charts_with_nothing_cut_off() {
    let many: String = (1..40)
        .map(|n| counter(&format!("n{n}"), &format!("limit = {n}\nwindow = '1s'")))
        .collect();
    let scenarios = [
        "duration = '1s'\n[[traffic]]\nshape = 'burst'\ncount = 1\nat = '5s'\n".to_owned(),
        "[[traffic]]\nshape = 'burst'\ncount = 1\n".into(),
        format!(
            "duration = '1us'\n{BURST}{}",
            counter("a", "limit = 1\nwindow = '1ns'")
        ),
        format!(
            "duration = '100y'\n{BURST}at = '99y'\n{}",
            counter("a", "limit = 1\nwindow = '100y'")
        ),
        format!(
            "duration = '1d'\nmeasure_from = '1h'\n{BURST}every = '1h'\nclients = 3\ncost = 7\n{}",
            counter(
                &"long-".repeat(12),
                "limit = 20\nwindow = '1m'\nkey = 'client'"
            )
        ),
        format!(
            "peak_spans = []\nbin = '7s'\n{BURST}cost = 9\n{}",
            counter("none-fit", "limit = 1\nwindow = '1s'")
        ),
        format!("{BURST}{many}"),
    ];
    for scenario in scenarios {
        let sandbox = run(&scenario);
        assert_eq!(
            charts(&sandbox),
            ALWAYS.map(String::from).into(),
            "{scenario}"
        );
        for chart in ALWAYS {
            assert!(
                Image::read(&sandbox, chart).has_clear_edges(),
                "{chart} of {scenario}"
            );
        }
    }
}

#[test]
fn a_whole_system_gets_the_other_charts_and_the_page_holds_them_all() {
    let sandbox = run(&format!(
        "{BURST}name = 'a'\n{BURST}name = 'b'\n{}{}[[policy]]\nname = 'both'\nlayers = ['x', 'y']\n{BACKEND}[client]\ntimeout = '100ms'\n",
        counter("x", "limit = 50\nwindow = '1s'"),
        counter("y", "limit = 40\nwindow = '1s'"),
    ));
    let others = ["backend.png", "classes.png", "layers.png", "waste.png"];
    assert_eq!(
        charts(&sandbox),
        ALWAYS.into_iter().chain(others).map(String::from).collect()
    );
    let page = sandbox.read("out/report.html");
    for chart in charts(&sandbox) {
        let encoded = base64::engine::general_purpose::STANDARD.encode(bytes(&sandbox, &chart));
        assert!(
            page.contains(&format!("\"data:image/png;base64,{encoded}\"")),
            "{chart}"
        );
    }
    assert!(!page.contains("://") && !page.contains("<script"));
}

#[test]
fn the_counters_excess_is_drawn_as_tall_as_its_limit() {
    let scenario = shipped("burst");
    let (without_backend, _) = scenario.split_once("[backend]").unwrap();
    let image = Image::read(&run(without_backend), "boundary.png");
    let (excess, sliding_log) = (
        image.tallest(colour::ALARM),
        image.tallest(colour::policy(1)),
    );
    let allowed = image.tallest(colour::policy(0));
    assert!(excess > 80 && excess.abs_diff(allowed) < 8 && allowed.abs_diff(sliding_log) < 8);

    let within_limit = run(&format!(
        "{BURST}{}",
        counter("ten", "limit = 10\nwindow = '1s'")
    ));
    assert_eq!(
        Image::read(&within_limit, "boundary.png").tallest(colour::ALARM),
        0
    );
}

#[test]
fn the_boundary_chart_shows_that_only_the_token_bucket_spares_the_backend_and_its_users() {
    let mut image = Image::read(&run(&shipped("burst")), "boundary.png");
    let bottom = Image(image.0.split_off(image.0.len() - 250));
    let [counter, sliding_log, token_bucket] =
        [0, 1, 2].map(|policy| bottom.tallest(colour::policy(policy)));
    // Their queues peak at 150, at about 95, and at a few requests.
    assert!(counter > 100 && (60..80).contains(&sliding_log) && token_bucket < 10);
    let has_red = |third: usize| {
        let mut parts = bottom.0.iter().flat_map(|row| row.chunks(427).nth(third));
        parts.any(|part| part.contains(&colour::ALARM))
    };
    assert_eq!([0, 1, 2].map(has_red), [true, true, false]);
}

#[test]
fn a_graph_of_fifty_services_fits_its_chart_and_marks_the_one_that_gave_way() {
    let service = |number: usize| {
        let callees = (3 * number + 1..=3 * number + 3).filter(|&callee| callee < 50);
        let calls: Vec<_> = callees.map(|to| format!("{{ to = 's{to}' }}")).collect();
        format!(
            "workers = 50\nservice = '1ms'\ncalls = [{}]\n",
            calls.join(", ")
        )
    };
    let mut scenario = format!("{BURST}[backend]\n{}", service(0));
    for number in 1..50 {
        scenario += &format!("[[dependency]]\nname = 's{number}'\n{}", service(number));
    }
    let healthy = Image::read(&run(&scenario), "services.png");
    assert!(healthy.tallest(colour::ALARM) < 20);
    let sandbox = run(&format!(
        "{scenario}[[fault]]\nkind = 'outage'\non = 's44'\n"
    ));
    let image = Image::read(&sandbox, "services.png");
    assert!(image.has_clear_edges() && image.0.len() < 800);
    assert!(image.tallest(colour::ALARM) > 100);
    let page = sandbox.read("out/report.html");
    assert!(page.contains("s44 gave way first") && page.contains("<h2>Services"));
}

#[test]
fn a_limiter_on_a_call_is_drawn_against_the_calls_that_reached_it() {
    // Of 30 requests, 10 make their three calls, and the first call of each other one is rejected.
    let sandbox = run(&format!(
        "{BURST}[backend]\nworkers = 9\nservice = '1ms'\ncalls = [{{ to = 'db', count = 3, layers = ['quota'] }}]\n\
         [[dependency]]\nname = 'db'\nworkers = 9\nservice = '1ms'\n{}",
        counter("quota", "limit = 30\nwindow = '1m'")
    ));
    assert!(!charts(&sandbox).contains("acceptance.png"));
    let image = Image::read(&sandbox, "layers.png");
    let width =
        |row: &[Colour], colour| row.iter().filter(|&&pixel| pixel == colour).count() as f64;
    let bars = (image
        .0
        .iter()
        .filter(|row| width(row, colour::ALARM) > 100.0))
    .map(|row| (2.0 * width(row, colour::policy(0)) / width(row, colour::ALARM)).round() as u8);
    // Halves of what was lost: the backend served 10 and lost 20, and the quota passed 30 of 50.
    assert_eq!(BTreeSet::from_iter(bars), [1, 3].into());
    assert!(Image::read(&sandbox, "services-timeline.png").has_clear_edges());
}

#[test]
fn a_batch_job_gets_a_chart_of_its_progress() {
    let job = format!("[[traffic]]\nshape = 'closed-loop'\nclients = 2\ncount = 50\n{BACKEND}");
    for duration in ["", "duration = '100ms'\n"] {
        let sandbox = run(&format!("{duration}{job}"));
        assert!(!charts(&sandbox).contains("boundary.png"));
        let image = Image::read(&sandbox, "job.png");
        // Only a job that finishes has a bar for its time.
        assert_eq!(image.tallest(colour::policy(0)) > 20, duration.is_empty());
        assert!(image.has_clear_edges());
    }
}

#[test]
fn smoothing_does_not_flatten_a_burst_in_the_timeline() {
    // The burst doubles the load for one row, which merging five rows would make 1.2 times.
    let steady = "duration = '15m'\n[[traffic]]\nshape = 'steady'\nrate = '100/s'\n";
    let burst = "[[traffic]]\nshape = 'burst'\ncount = 100\nat = '5m'\n";
    let rejecting = counter("one", "limit = 1\nwindow = '1h'");
    let image = Image::read(&run(&format!("{steady}{burst}{rejecting}")), "timeline.png");
    let wide_rows = image.0.iter().filter(|row| {
        row.iter()
            .filter(|pixel| **pixel == colour::NEUTRAL)
            .count()
            > 500
    });
    let ratio = image.tallest(colour::NEUTRAL) as f64 / wide_rows.count() as f64;
    assert!((1.9..2.1).contains(&ratio), "{ratio}");
}

#[test]
fn neither_threads_nor_folders_nor_line_ends_change_a_byte() {
    let (first, second) = (run(&shipped("burst")), Sandbox::new());
    second.write("deep/s.toml", shipped("burst").replace('\n', "\r\n"));
    let mut command = second.command(&["run", "deep/s.toml", "--out", "out"]);
    assert!(
        command
            .env("RAYON_NUM_THREADS", "1")
            .output()
            .unwrap()
            .status
            .success()
    );
    for file in charts(&first).into_iter().chain(["report.html".into()]) {
        assert!(bytes(&first, &file) == bytes(&second, &file), "{file}");
    }
}

#[test]
fn the_page_leads_with_the_finding_and_ends_with_the_way_to_reproduce_it() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "my burst.toml",
        shipped("burst").replace("[sla]", "[sla]\navailability = '90%'"),
    );
    sandbox
        .limsim(&["run", "my burst.toml", "--out", "out", "--seed", "7"])
        .exits(0);
    let page = sandbox.read("out/report.html");
    let in_order = [
        "token-bucket wins",
        "counter let 200 requests through",
        "misses the target",
        "meets the target",
        "<table>",
        "<img",
        "<h2>Who was hit",
        "<h2>SLA verdict",
        concat!("limsim ", env!("CARGO_PKG_VERSION"), " and seed 7"),
        "limsim run 'my burst.toml' --seed 7",
        "# Why a counter is not enough.",
    ];
    in_order
        .iter()
        .fold(&*page, |rest, text| rest.split_once(text).expect(text).1);
}

#[test]
fn users_text_stays_text_in_the_page() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.csv",
        format!("time,client\n{}", "1.5,<i>客户</i>\n".repeat(3)),
    );
    let limiter = counter("限流<b>\"&", "limit = 1\nwindow = '1s'\nkey = 'client'");
    sandbox.write(
        "s.toml",
        format!("# </code><b>\n[[traffic]]\nshape = 'trace'\nfile = 't.csv'\n{limiter}"),
    );
    sandbox.limsim(&["run", "s.toml", "--out", "out"]).exits(0);
    let page = sandbox.read("out/report.html");
    assert!(page.contains("限流&lt;b&gt;&quot;&amp;") && page.contains("&lt;i&gt;客户"));
    assert!(!page.contains("<b>") && !page.contains("<i>"));
}

#[test]
fn the_page_of_an_anonymized_trace_names_no_client() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.csv",
        format!(
            "time,client\n{}",
            "1.5,203.0.113.7\n1.5,203.0.113.8\n".repeat(3)
        ),
    );
    let limiter = counter(
        "a",
        "limit = 1\nwindow = '1s'\nkey = 'client'\nexcept_clients = ['203.0.113.7']",
    );
    let trace = "[[traffic]] # 203.0.113.8 is the office\nshape = 'trace'\nfile = 't.csv'\nanonymize = true\n";
    sandbox.write("s.toml", format!("{trace}{limiter}"));
    let spec = "fixed-window limit=1 window=1s except_clients=203.0.113.7";
    for command in [
        &["run", "s.toml"][..],
        &["replay", "t.csv", "--anonymize", "-l", spec],
    ] {
        sandbox
            .limsim(&[command, &["--out", "out"]].concat())
            .exits(0);
        let page = sandbox.read("out/report.html");
        assert!(
            page.contains("hit most") && !page.contains("203.0.113"),
            "{command:?}"
        );
    }
}

#[test]
fn a_font_fills_in_the_letters_that_the_built_in_one_lacks() {
    // DejaVu Sans Mono has the symbols of APL, and DejaVu Sans does not.
    let sandbox = Sandbox::new();
    sandbox.write(
        "s.toml",
        format!("{BURST}{}", counter("⍉⍎", "limit = 1\nwindow = '1s'")),
    );
    sandbox.write("mono.ttf", dejavu::sans_mono::regular());
    let limsim =
        |more: &[&str]| sandbox.limsim(&[&["run", "s.toml", "--out", "out"], more].concat());
    limsim(&[])
        .exits(0)
        .says("lacks letters of `⍉⍎`")
        .says("--font FILE");
    let with_boxes = bytes(&sandbox, "acceptance.png");
    assert!(
        !limsim(&["--font", "mono.ttf"])
            .exits(0)
            .stderr
            .contains("--font")
    );
    assert!(bytes(&sandbox, "acceptance.png") != with_boxes);
    limsim(&["--font", "s.toml"])
        .exits(2)
        .says("not a TrueType or OpenType font");
    limsim(&["--font", "absent.ttf"])
        .exits(2)
        .says("absent.ttf");
}

#[test]
fn a_table_that_is_wider_than_the_page_is_split() {
    let page = run(&shipped("burst")).read("out/report.html");
    let summary = page.split("<h2>").find(|part| part.starts_with("Summary"));
    let tables = summary.unwrap().split("<table>").skip(1);
    let tables = tables.collect::<Vec<_>>();
    assert_eq!(tables.len(), 2);
    assert!(tables[1].contains(">token-bucket<") && tables[1].contains(">utilization<"));
}
