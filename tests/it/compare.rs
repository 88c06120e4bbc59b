use std::fmt::Write;
use std::fs;

use limsim::commands::compare::MAX_UNPAIRED_ROWS;
use limsim::output::folder::Kind;
use proptest::prelude::*;

use crate::folder::publish;
use crate::support::{Finished, Sandbox, csv_rows, seeded};

const SUMMARY: &str = "\
policy,admitted,availability,good_rate,p99_ms
counter,200,0.9999,0.9999,1.1
bucket,100,1,0.5,
";

/// Four white pixels in a row, of which the first few are black.
fn chart(black: usize, color: png::ColorType) -> Vec<u8> {
    let mut pixels = vec![255; 4 * color.samples()];
    pixels[..black * color.samples()].fill(0);
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, 4, 1);
    encoder.set_color(color);
    encoder
        .write_header()
        .unwrap()
        .write_image_data(&pixels)
        .unwrap();
    file
}

fn results(sandbox: &Sandbox, folder: &str, kind: Kind) {
    let files: [(&str, &[u8]); 4] = [
        ("summary.csv", SUMMARY.as_bytes()),
        (
            "timeline.csv",
            b"policy,time_s,offered\ncounter,0,0\ncounter,1,10\ncounter,2,10\n",
        ),
        ("boundary.png", &chart(1, png::ColorType::Rgb)),
        (
            "report.html",
            b"<h1>200</h1>\n<p>limsim 0.1.0, seed 1</p>\n",
        ),
    ];
    publish(&sandbox.path(folder), kind, &files).unwrap();
}

/// The same results in `old` and `new`.
fn twins() -> Sandbox {
    let sandbox = Sandbox::new();
    results(&sandbox, "old", Kind::Simulation);
    results(&sandbox, "new", Kind::Simulation);
    sandbox
}

fn edit(sandbox: &Sandbox, file: &str, from: &str, to: &str) {
    let text = sandbox.read(file);
    assert!(text.contains(from), "no {from} in {file}");
    sandbox.write(file, text.replace(from, to));
}

fn compare(sandbox: &Sandbox, options: &[&str]) -> Finished {
    sandbox.limsim(&[&["compare", "old", "new"], options].concat())
}

#[test]
fn order_spelling_version_and_a_users_notes_are_no_difference() {
    let sandbox = twins();
    sandbox.write(
        "new/summary.csv",
        "\u{feff}p99_ms,policy,admitted,availability,good_rate\r\n\
         ,bucket,100.0,1,0.5\r\n1.10,counter,200,0.9999,0.9999\r\n",
    );
    sandbox.write("new/boundary.png", chart(1, png::ColorType::Grayscale));
    sandbox.write("new/notes.txt", "mine");
    edit(&sandbox, "new/report.html", "0.1.0", "12.0.3-rc.1");
    edit(
        &sandbox,
        "new/manifest.json",
        env!("CARGO_PKG_VERSION"),
        "12.0.3",
    );
    compare(&sandbox, &[]).exits(0).says("4 files in 1 folder");
    edit(&sandbox, "new/report.html", "seed 1", "seed 2");
    compare(&sandbox, &[]).exits(1).says("line 2");
}

#[test]
fn a_tolerance_is_relative_and_for_success_rates_applies_to_the_failures() {
    for (from, to, status, said) in [
        ("1.1", "1.111", 0, "up 1%"),
        ("1.1", "1.1111", 1, "up 1.01%"),
        ("200", "198", 0, "down 1%"),
        ("200,0.9999", "200,0.999901", 0, "failures down 1%"),
        ("200,0.9999", "200,0.991", 1, "failures up 8900%"),
        ("0.9999,1.1", "0.991,1.1", 1, "good_rate"),
        ("100,1,", "100,0.999999,", 1, "failures up from zero"),
        ("0.5,", "0.5,0", 1, "changed"),
        ("1.1", "NaN", 1, "changed"),
    ] {
        let sandbox = twins();
        edit(&sandbox, "new/summary.csv", from, to);
        compare(&sandbox, &[]).exits(1);
        compare(&sandbox, &["--tolerance", "1%"])
            .exits(status)
            .says(said);
    }
}

#[test]
fn whatever_is_missing_is_a_difference_either_way_round() {
    let remove = |sandbox: &Sandbox, file: &str| fs::remove_file(sandbox.path(file)).unwrap();
    for missing in ["file", "manifest", "row", "column", "folder"] {
        let sandbox = twins();
        match missing {
            "file" => remove(&sandbox, "new/boundary.png"),
            "manifest" => remove(&sandbox, "new/manifest.json"),
            "row" => edit(&sandbox, "new/timeline.csv", "counter,1,10\n", ""),
            "column" => edit(&sandbox, "new/summary.csv", "admitted", "let_in"),
            _ => results(&sandbox, "old/deep/er", Kind::Simulation),
        }
        let what = missing.replace("manifest", "file");
        for (args, side) in [(["old", "new"], "candidate"), (["new", "old"], "baseline")] {
            let finished = sandbox.limsim(&["compare", args[0], args[1], "--tolerance", "50%"]);
            finished
                .exits(1)
                .says(&format!("{what} missing from the {side}"));
        }
    }
}

#[test]
fn charts_decide_only_without_a_tolerance_and_can_be_drawn() {
    let sandbox = twins();
    sandbox.write("new/boundary.png", chart(2, png::ColorType::Rgb));
    compare(&sandbox, &["--tolerance", "1%"])
        .exits(0)
        .says("reported");
    compare(&sandbox, &["--diff", "new/changes"])
        .exits(1)
        .says("1 pixel (25%)");

    let file = fs::read(sandbox.path("new/changes/boundary-diff.png")).unwrap();
    let mut reader = png::Decoder::new(std::io::Cursor::new(file))
        .read_info()
        .unwrap();
    let mut pixels = [0; 12];
    reader.next_frame(&mut pixels).unwrap();
    let coloured: Vec<bool> = pixels.chunks(3).map(|rgb| rgb[0] != rgb[2]).collect();
    assert_eq!(coloured, [false, true, false, false]);

    compare(&sandbox, &["--diff", "old"])
        .exits(2)
        .says("folder of its own");
    sandbox.write("new/boundary.png", chart(1, png::ColorType::Rgb));
    compare(&sandbox, &["--diff", "new/changes"]).exits(0);
    assert!(!sandbox.path("new/changes/boundary-diff.png").exists());
}

#[test]
fn comparing_nothing_is_an_error() {
    let sandbox = twins();
    sandbox.write("empty/notes.txt", "mine");
    results(&sandbox, "tree/live", Kind::Partial);
    results(&sandbox, "torn", Kind::Simulation);
    edit(&sandbox, "torn/summary.csv", ",1,0.5,", "");
    for (candidate, cause) in [
        ("empty", "no results"),
        ("absent", "cannot read absent"),
        ("new/../old", "same folder"),
        ("new/summary.csv", "is a file"),
        ("tree", "partial"),
        ("torn", "summary.csv"),
    ] {
        sandbox
            .limsim(&["compare", "old", candidate])
            .exits(2)
            .says(cause);
    }
    compare(&sandbox, &["--tolerance", "1"])
        .exits(2)
        .says("`1%`");
    compare(&sandbox, &["--tolerance", "-1%"])
        .exits(2)
        .says("negative");
}

#[test]
fn timings_are_left_out_of_an_exact_comparison_but_never_pass_alone() {
    let sandbox = Sandbox::new();
    results(&sandbox, "old/bench", Kind::Timing);
    results(&sandbox, "new/bench", Kind::Timing);
    edit(&sandbox, "new/bench/summary.csv", "200", "210");
    compare(&sandbox, &[]).exits(2).says("all timings");
    results(&sandbox, "old/burst", Kind::Simulation);
    results(&sandbox, "new/burst", Kind::Simulation);
    compare(&sandbox, &[]).exits(0).says("Left out bench/");
    compare(&sandbox, &["--tolerance", "1%"]).exits(1);
    compare(&sandbox, &["--tolerance", "5%"]).exits(0);
}

#[test]
fn the_summary_leads_and_each_column_shows_its_biggest_move() {
    let sandbox = twins();
    edit(&sandbox, "new/summary.csv", "200", "202");
    edit(&sandbox, "new/summary.csv", "100", "150");
    edit(
        &sandbox,
        "new/timeline.csv",
        "1,10\ncounter,2,10",
        "1,11\ncounter,2,30",
    );
    assert_eq!(
        compare(&sandbox, &["--format", "csv"]).exits(1).stdout,
        "file,policy,row,column,baseline,candidate,relative_change,rows,verdict,change\n\
         summary.csv,bucket,,admitted,100,150,0.5,1,differs,up 50%\n\
         summary.csv,counter,,admitted,200,202,0.01,1,differs,up 1%\n\
         timeline.csv,counter,time_s=2,offered,10,30,2,2,differs,up 200% (worst of 2 rows)\n"
    );
    let json = compare(&sandbox, &["--format", "json"]).stdout;
    assert_eq!(
        json.parse::<serde_json::Value>().unwrap()[0]["candidate"],
        150
    );
    compare(&sandbox, &["--format", "markdown"]).says("| summary.csv  | bucket ");
}

#[test]
fn people_get_a_screenful() {
    let sandbox = twins();
    let extra: String = (0..50).map(|n| format!("p{n},1,1,1,1\n")).collect();
    sandbox.write("new/summary.csv", SUMMARY.to_owned() + &extra);
    let listed = compare(&sandbox, &[]).exits(1).says("And 30 more").stdout;
    assert_eq!(listed.matches("missing").count(), 20);
    assert_eq!(
        compare(&sandbox, &["--all"])
            .stdout
            .matches("missing")
            .count(),
        50
    );
}

#[test]
fn sweep_rows_are_known_by_their_varied_keys() {
    let sandbox = Sandbox::new();
    sandbox.write("old/sweep.csv", "rate,policy,admitted\n1/s,a,1\n2/s,a,2\n");
    sandbox.write("new/sweep.csv", "rate,policy,admitted\n2/s,a,3\n1/s,a,1\n");
    compare(&sandbox, &[])
        .exits(1)
        .says("in 1 place")
        .says("rate=2/s");
}

#[test]
fn files_too_far_out_of_step_differ() {
    let sandbox = twins();
    for side in ["old", "new"] {
        let mut rows = "policy,request\n".to_owned();
        for request in 0..MAX_UNPAIRED_ROWS / 2 + 2 {
            writeln!(rows, "{side},{request}").unwrap();
        }
        sandbox.write(&format!("{side}/decisions.csv"), rows);
    }
    compare(&sandbox, &[])
        .exits(1)
        .says("the rest not compared");
}

/// Rows of a client and a count, in any order.
fn clients() -> impl Strategy<Value = Vec<(u8, u8)>> {
    let rows = prop::collection::btree_map(0..12u8, 1..3u8, 0..12);
    rows.prop_map(Vec::from_iter).prop_shuffle()
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn every_changed_or_missing_row_is_counted_once(old in clients(), new in clients()) {
        let sandbox = twins();
        for (side, rows) in [("old", &old), ("new", &new)] {
            let rows: String = rows.iter().map(|(client, n)| format!("a,{client},{n}\n")).collect();
            sandbox.write(&format!("{side}/clients.csv"), format!("policy,client,offered\n{rows}"));
        }
        let find = |rows: &[(u8, u8)], client| rows.iter().copied().find(|row| row.0 == client);
        let expected = (0..12).filter(|&client| find(&old, client) != find(&new, client)).count();
        let finished = compare(&sandbox, &["--format", "csv"]).exits((expected > 0).into());
        let rows = csv_rows(&finished.stdout);
        let counted: usize = rows.iter().map(|row| row["rows"].parse::<usize>().unwrap()).sum();
        prop_assert_eq!(counted, expected);
    }
}
