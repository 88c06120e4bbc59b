//! `bench.png`: the admit path on one thread, and under contention.

use itertools::Itertools;

use super::machine::Machine;
use super::{Measurement, Row, Sharing, Variant, most_threads};
use crate::output::chart::{Axis, Bar, Bars, Canvas, Font, Picture, Style, colour};
use crate::output::table::Cell;
use crate::units::counted;

pub const FILE: &str = "bench.png";

/// How many numbers of keys fit side by side.
const MAX_KEY_COUNTS: usize = 3;

/// A column of bars: one figure, at one number of keys.
struct Column {
    heading: String,
    keys: u32,
    figure: fn(Measurement) -> f64,
}

pub fn draw(rows: &[Row], machine: &Machine, font: &Font) -> Picture {
    let subtitle = format!("The admit path with interned keys, on {machine}.");
    let mut canvas = Canvas::new(font, "What each limiter costs", &subtitle);
    for warning in &machine.warnings {
        let style = Style::SMALL.coloured(colour::ALARM);
        canvas.paragraph(&format!("Warning: {warning}."), style);
    }

    let mut counts: Vec<u32> = rows.iter().map(|row| row.keys).sorted().dedup().collect();
    while counts.len() > MAX_KEY_COUNTS {
        counts.remove(counts.len() / 2);
    }
    let by_keys = |figure| {
        counts.iter().map(move |&keys| Column {
            heading: counted(keys.into(), "key"),
            keys,
            figure,
        })
    };
    let memory = counts.last().map(|&keys| Column {
        heading: "Bytes a key".into(),
        keys,
        figure: |measured| measured.bytes_per_key,
    });

    let (alone, mut shared): (Vec<&Row>, Vec<&Row>) =
        rows.iter().partition(|row| row.sharing == Sharing::None);
    let title = "One thread: nanoseconds a decision (less is better)";
    let columns = by_keys(|measured| measured.timing.ns_per_decision).chain(memory);
    section(&mut canvas, title, &alone, &columns.collect_vec());

    let threads = most_threads(rows);
    shared.retain(|row| row.threads == threads);
    let title = format!(
        "Shared by {}: millions of decisions a second (more is better)",
        counted(threads.into(), "thread")
    );
    let columns = by_keys(|measured| measured.timing.per_second / 1e6);
    section(&mut canvas, &title, &shared, &columns.collect_vec());
    canvas.finish(FILE)
}

/// Adds a table with a row for each sharing and limiter in `rows`.
fn section(canvas: &mut Canvas, title: &str, rows: &[&Row], columns: &[Column]) {
    if rows.is_empty() {
        return;
    }
    canvas.band(Style::HEADING.line_height());
    canvas.paragraph(title, Style::HEADING);
    let figure = |row: &Row, column: &Column| {
        row.overlapped(Variant::Admit)
            .filter(|_| row.keys == column.keys)
            .map(column.figure)
    };
    let mut bars = Bars::default();
    for column in columns {
        let figures = rows.iter().filter_map(|row| figure(row, column));
        bars.column(&column.heading, Axis::count(figures.fold(1.0, f64::max)));
    }
    for sharing in rows.iter().map(|row| row.sharing).sorted().dedup() {
        if sharing != Sharing::None {
            bars.group(sharing.name());
        }
        let rows = rows.iter().filter(|row| row.sharing == sharing);
        for (name, line) in &rows.chunk_by(|row| &row.limiter.name) {
            let line = line.collect_vec();
            let bar = |column| match line.iter().find_map(|row| figure(row, column)) {
                Some(figure) => Bar::new(Cell::Real(figure).readable())
                    .part(figure, colour::policy(sharing as usize)),
                None => Bar::new(Cell::Empty.readable()),
            };
            bars.row(name, columns.iter().map(bar));
        }
    }
    bars.draw(canvas);
}
