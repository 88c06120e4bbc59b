//! The rows as tables: one with everything, and two short ones for people.

use itertools::Itertools;

use super::stopwatch::Timing;
use super::{Row, Sharing, Variant};
use crate::output::table::{Cell, Table};
use crate::units::counted;

/// A column's name, and its cell in a row.
type Column<'a> = (String, Box<dyn Fn(&Row) -> Cell + 'a>);

fn column<'a>(name: impl Into<String>, cell: impl Fn(&Row) -> Cell + 'a) -> Column<'a> {
    (name.into(), Box::new(cell))
}

fn timed(name: &str, variant: Variant, cell: fn(Timing) -> Cell) -> Column<'static> {
    column(name, move |row| {
        row.get(variant)
            .map(|measured| cell(measured.timing))
            .into()
    })
}

fn median(name: &str, variant: Variant) -> Column<'static> {
    timed(name, variant, |timing| Cell::Real(timing.ns_per_decision))
}

fn bytes(name: &str, variant: Variant) -> Column<'static> {
    column(name, move |row| {
        (row.get(variant)
            .map(|measured| Cell::Real(measured.bytes_per_key)))
        .into()
    })
}

fn algorithm() -> Column<'static> {
    column("algorithm", |row| row.limiter.name.as_str().into())
}

fn sharing() -> Column<'static> {
    column("sharing", |row| row.sharing.name().into())
}

fn keys() -> Column<'static> {
    column("keys", |row| Cell::Count(row.keys.into()))
}

fn spread(timing: Timing) -> Cell {
    Cell::Share((timing.spread * 1_000.0).round() / 1_000.0)
}

fn table<'r>(columns: &[Column], rows: impl IntoIterator<Item = &'r Row<'r>>) -> Table {
    let mut table = Table::new(columns.iter().map(|(name, _)| name));
    for row in rows {
        table.push(columns.iter().map(|(_, cell)| cell(row)));
    }
    table
}

/// The content of `bench.csv`.
pub fn complete(rows: &[Row]) -> Table {
    let mut columns = vec![
        algorithm(),
        sharing(),
        column("threads", |row| Cell::Count(row.threads.into())),
        keys(),
    ];
    for variant in Variant::ALL {
        let name = |figure: &str| match variant {
            Variant::Admit => figure.to_owned(),
            _ => format!("{}_{figure}", variant.name()),
        };
        columns.push(median(&name("ns_per_decision"), variant));
        if matches!(variant, Variant::Admit | Variant::Hashed) {
            columns.push(bytes(&name("bytes_per_key"), variant));
        }
        columns.extend([
            timed(&name("decisions_per_s"), variant, |timing| {
                Cell::Real(timing.per_second)
            }),
            timed(&name("spread"), variant, spread),
            timed(&name("overlapped"), variant, |timing| {
                Cell::Flag(timing.overlapped)
            }),
            timed(&name("p99_ns"), variant, |timing| timing.p99_ns.into()),
            timed(&name("p999_ns"), variant, |timing| timing.p999_ns.into()),
        ]);
    }
    columns.push(column("spec", |row| row.limiter.config.to_string().into()));
    table(&columns, rows)
}

/// The rows without sharing.
pub fn alone(rows: &[Row]) -> Table {
    let columns = [
        algorithm(),
        keys(),
        median("admit ns", Variant::Admit),
        timed("spread", Variant::Admit, spread),
        timed("p99 ns", Variant::Admit, |timing| timing.p99_ns.into()),
        median("reject ns", Variant::Reject),
        bytes("bytes/key", Variant::Admit),
        median("hashed ns", Variant::Hashed),
        bytes("hashed bytes/key", Variant::Hashed),
    ];
    table(
        &columns,
        rows.iter().filter(|row| row.sharing == Sharing::None),
    )
}

/// The shared rows with `threads` threads: a line for each algorithm and sharing, and for each
/// number of keys the millions of decisions a second, if the threads overlapped.
pub fn contended(rows: &[Row], threads: u32) -> Table {
    let is_wanted = |row: &&Row| row.sharing != Sharing::None && row.threads == threads;
    let rows: Vec<&Row> = rows.iter().filter(is_wanted).collect();
    let counts: Vec<u32> = rows.iter().map(|row| row.keys).unique().collect();
    let mut columns = vec![algorithm(), sharing()];
    for (place, &keys) in counts.iter().enumerate() {
        // The variants are shown only for the fewest keys, where contention is worst.
        let variants: &[Variant] = match place {
            0 => &[Variant::Admit, Variant::Reject, Variant::Tasks],
            _ => &[Variant::Admit],
        };
        for &variant in variants {
            let name = match variant {
                Variant::Admit => counted(keys.into(), "key"),
                _ => format!("{}, {}", counted(keys.into(), "key"), variant.name()),
            };
            let rows = &rows;
            columns.push(column(name, move |line| {
                let is_cell = |row: &&&Row| row.line() == line.line() && row.keys == keys;
                rows.iter()
                    .find(is_cell)
                    .and_then(|row| row.overlapped(variant))
                    .map(|measured| Cell::Real(measured.timing.per_second / 1e6))
                    .into()
            }));
        }
    }
    table(&columns, rows.iter().copied().unique_by(|row| row.line()))
}

impl Row<'_> {
    fn line(&self) -> (&str, Sharing) {
        (&self.limiter.name, self.sharing)
    }
}
