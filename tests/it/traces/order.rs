//! Time order, several files, and the spreads.

use limsim::logs::Spread;
use limsim::units::Nanos;
use proptest::prelude::*;

use super::*;
use crate::support::seeded;

fn arrivals(trace: &Trace, spread: Spread, seed: u64) -> Vec<(u64, u32)> {
    let arrivals = trace.arrivals(spread, seed);
    arrivals.map(|(time, row)| (time.0, row)).collect()
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn rows_are_sorted_and_ties_keep_the_order_of_the_file(
        times in prop::collection::vec(prop_oneof![0..20u32, 0..90_000_000u32], 1..300),
    ) {
        let mut lines: Vec<_> = times.iter().zip(2..).collect();
        let table: String = lines.iter().map(|(time, n)| format!("{time},c{n},{n}\n")).collect();
        lines.sort_by_key(|(time, _)| **time);
        let expected: Vec<_> = lines.iter().map(|(time, n)| format!("{time} c{n} x{n}")).collect();
        prop_assert_eq!(rows(&read(format!("time,key,cost\n{table}"), &["--time-unit=s"])), expected);
    }

    #[test]
    fn a_spread_keeps_each_row_in_its_second_and_each_client_in_order(
        lines in prop::collection::vec((0..5usize, 0..4u8), 1..200),
        spread in prop::sample::select(&[Spread::Random, Spread::Even, Spread::None][..]),
        seed: u64,
    ) {
        let line = |&(second, client)| log_line(&format!("c{client}"), second, "/", "\"-\"");
        let trace = read(lines.iter().map(line).collect::<String>(), &[]);
        let mut placed = arrivals(&trace, spread, seed);
        prop_assert!(placed.is_sorted());
        placed.sort_by_key(|&(_, row)| row);
        let mut latest = [0; 4];
        prop_assert_eq!(placed.len(), lines.len());
        for (index, (time, row)) in placed.into_iter().enumerate() {
            prop_assert_eq!(row as usize, index);
            prop_assert_eq!(Nanos::from_secs(time / Nanos::SECOND.0), trace.times[index]);
            let latest = &mut latest[trace.clients().ids.get(index) as usize];
            prop_assert!(std::mem::replace(latest, time) <= time);
        }
    }
}

#[test]
fn the_even_spread_spaces_each_clients_requests() {
    let log = ["a", "b", "a", "a", "b"].map(|client| log_line(client, 0, "/", "\"-\""));
    let expected = [
        (0, 0),
        (0, 1),
        (333_333_334, 2),
        (500_000_000, 4),
        (666_666_667, 3),
    ];
    assert_eq!(
        arrivals(&read(log.concat(), &[]), Spread::Even, 1),
        expected
    );
}

#[test]
fn the_random_spread_is_uniform_and_seeded() {
    let line = |row: usize| format!("{}\n", NOON + row as u64 / 2);
    let trace = read((0..20_000).map(line).collect::<String>(), &[]);
    let placed = arrivals(&trace, Spread::Random, 1);
    assert_eq!(placed, arrivals(&trace, Spread::Random, 1));
    assert_ne!(placed, arrivals(&trace, Spread::Random, 2));
    let mut tenths = [0; 10];
    for (time, _) in placed {
        tenths[(time / 100_000_000 % 10) as usize] += 1;
    }
    assert!(
        tenths.iter().all(|count| (1_850..2_150).contains(count)),
        "{tenths:?}"
    );
}

#[test]
fn only_stamps_that_hide_the_fraction_are_spread() {
    for table in [
        "time\n5\n5\n",
        "time\n2026-03-04 12:00:05.000\n2026-03-04 12:00:05.000\n",
    ] {
        let trace = read(table, &[]);
        assert_eq!(
            arrivals(&trace, Spread::Random, 1),
            arrivals(&trace, Spread::None, 1)
        );
    }
    let (whole, fine) = (format!("{NOON}\n{NOON}\n"), format!("{NOON}.25\n"));
    let files = [("a", whole.as_bytes()), ("b", fine.as_bytes())];
    let trace = read_files(&files, &[], &[]).unwrap();
    assert_eq!(
        arrivals(&trace, Spread::Even, 1),
        [(0, 0), (250_000_000, 2), (500_000_000, 1)]
    );
}

#[test]
fn rotated_files_in_any_order_read_as_one() {
    let line = |n: usize| {
        log_line(
            &format!("10.0.0.{}", n % 251),
            n / 7,
            &format!("/{n}"),
            "\"-\"",
        )
    };
    let part = |lines: std::ops::Range<usize>| lines.map(line).collect::<String>().into_bytes();
    let two_members = [gzip(&part(0..4_000)), gzip(&part(4_000..9_000))].concat();
    let (middle, newest) = (part(9_000..20_000), part(20_000..40_000));
    let mut files = [
        ("log", &newest[..]),
        ("log.2.gz", &two_members),
        ("empty", b""),
        ("log.1", &middle),
    ];
    let expected = rows(&read(part(0..40_000), &[]));
    for _ in 0..2 {
        assert!(rows(&read_files(&files, &[], &[]).unwrap()) == expected);
        files.reverse();
    }
    let twice = read_files(&[files[0], files[0]], &[], &[]);
    assert!(twice.unwrap_err().contains("named twice"));
}
