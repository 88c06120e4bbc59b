//! Tables as people save them, and the spellings of times.

use limsim::config::Table;
use limsim::logs::read_counts;
use limsim::units::Nanos;

use super::*;

#[test]
fn everyday_tables_read_as_clean_ones() {
    let clean = "time,client,cost\n0.5,ann,1200\n2.25,bo,1\n";
    let utf16 = format!("\u{feff}{clean}");
    let utf16: Vec<u8> = utf16.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        clean,
        &format!("\u{feff}{clean}"),
        &clean.replace('\n', "\r\n"),
        &clean.replace('\n', "\r"),
        &clean.replace(',', "\t"),
        &clean.replace('\n', ",,\n,,,,\n\n"),
        &format!("Traffic, March\nDate,2026-03-04\n\n{clean}"),
        &format!("# exported\n{clean}time,client,cost\n"),
        "sep=;\ntime;client;cost\n0,5;ann;1.200\n2,25;bo;1",
        "time;client;cost\n0.5;ann;1200\n2.25;bo;1.0",
        " Cost , Client ID ,\"TIME (ms)\"\n\"1,200\", ann , 500\n1,bo,2.25e3\n",
        "time,note,key,cost\n0.5,\"two\n{}\nlines, \"\"quoted\"\"\",ann,1200\n2.25,5\" disk,bo,1\n",
    ];
    for content in texts.map(str::as_bytes).into_iter().chain([&utf16[..]]) {
        let trace = read(content, &[]);
        let text = String::from_utf8_lossy(content);
        assert_eq!(rows(&trace), ["0.5 ann x1200", "2.25 bo"], "{text}");
        assert_eq!((trace.origin, trace.notes.len()), (None, 0), "{text}");
    }
}

#[test]
fn only_a_time_is_needed() {
    for table in [
        "time\n1.5\n3\n",
        "Time\n1,5\n3\n",
        "1.5\n3\n",
        "time,\n1.5,\n3,\n",
        "{\"t\":1.5}\n{\"t\":3}\n",
    ] {
        assert_eq!(rows(&read(table, &[])), ["1.5 -", "3 -"], "{table}");
    }
}

#[test]
fn scenario_keys_name_the_columns() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "when,who,in,out\n1500,ann,7,3\n500,bo,2,\n");
    let spec = "trace file=t.csv time_column=When time_unit=ms key_column=who cost_column=in,out";
    let mut table = Table::from_spec("shape", spec).unwrap();
    table.choice("shape", &["trace"]).unwrap();
    let trace = Trace::read(&table.finish().unwrap(), &sandbox.path(""), &[]);
    assert_eq!(rows(&trace.unwrap()), ["0.5 bo x2", "1.5 ann x10"]);
}

#[test]
fn one_instant_has_many_spellings() {
    let instant = |table: String, flags: &[&str]| {
        let trace = read(table, flags);
        trace.origin.unwrap() + trace.times[0]
    };
    // 2026-03-14 13:05:09 UTC
    let expected = Nanos::from_secs(1_773_493_509);
    for stamp in [
        "2026-03-14T13:05:09Z",
        "2026-03-14 13:05:09",
        "2026-03-14 13:05:09.0000000 UTC",
        "2026-03-14T18:35:09+05:30",
        "2026-03-14 08:05:09-05",
        "2026-03-14 14:05:09 +0100 CET",
        "2026-03-14T14:05:09+01:00[Europe/Paris]",
        "2026/03/14 13:05:09",
        "20260314T130509Z",
        "20260314130509",
        "14/03/2026 13:05:09",
        "3/14/2026 1:05:09 PM",
        "14.03.26 13:05:09",
        "14 March 2026 13:05:09",
        "14/Mar/2026:13:05:09 +0000",
        "Sat, 14 Mar 2026 13:05:09 GMT",
        "Sat Mar 14 13:05:09 2026",
        "Mar 14, 2026 @ 13:05:09.000",
        "2026年3月14日 13:05:09",
        "1773493509",
        "1773493509000",
        "1773493509000000",
        "1773493509000000000",
        "1.773493509e9",
    ] {
        assert_eq!(
            instant(format!("time,key\n\"{stamp}\",a\n"), &[]),
            expected,
            "{stamp}"
        );
    }
    for table in [
        "date,time\n2026-03-14,13:05:09\n",
        "Zeitpunkt;Dauer\n14.03.2026 13:05:09;3\n",
        "time,date\n0.25,2026-03-14 13:05:09\n",
    ] {
        assert_eq!(instant(table.into(), &[]), expected, "{table}");
    }
    let serial = "time\n46095.5452430556\n".into();
    assert_eq!(instant(serial, &["--time-unit", "spreadsheet"]), expected);
}

#[test]
fn an_ambiguous_file_names_the_setting_that_settles_it() {
    let dates = "time\n03/04/2026 00:00:00\n04/04/2026 00:00:00\n";
    refused(
        dates,
        &["--max-unreadable", "100%"],
        &["line 2", "03/04/2026", "`date_order` (--date-order)"],
    );
    assert_eq!(
        read(dates, &["--date-order", "day-first"]).times[1],
        Nanos::DAY
    );
    assert_eq!(
        read(dates, &["--date-order", "month-first"]).times[1],
        Nanos::DAY.saturating_mul(31)
    );
    assert_eq!(
        read(format!("{dates}13/04/2026 00:00:00\n"), &[]).times[1],
        Nanos::DAY
    );

    let marks = "time\tkey\n950\ta\n1,050\ta\n";
    refused(marks, &[], &["1,050", "--decimal-mark"]);
    assert_eq!(
        rows(&read(marks, &["--decimal-mark", "point"])),
        ["950 a", "1050 a"]
    );
    refused(
        "time\n46095.5452430556\n",
        &[],
        &["spreadsheet", "--time-unit"],
    );
    refused("time,key,time\n1,a,2\n", &[], &["two columns"]);
    refused("1.5,ann\n2.5,bo\n", &[], &["no header"]);
    refused("wann,wer\n1.5,ann\n", &[], &["wann, wer", "--time-column"]);
}

#[test]
fn bad_values_are_refused_by_name() {
    for (row, cause) in [
        ("-1,1", "is negative"),
        ("NaN,1", "is not a time"),
        ("1e99,1", "is too large"),
        ("99999999999,1", "between the years"),
        ("1.77349E+12,1", "has lost digits"),
        ("2026-02-30 10:00:00,1", "not a date in the calendar"),
        ("2026-03-14 13:05:09 CST,1", "names its zone"),
        ("13:05:09,1", "without a date"),
        ("1,-2", "cost `-2` is negative"),
        ("1,0.5", "not a whole number"),
        ("1,4294967296", "above the limit"),
        ("1,", "cost is missing"),
        ("1,5,1", "more cells than the header"),
        ("1,\"5", "not closed"),
    ] {
        refused(format!("time,cost\n{row}\n"), &[], &["line 2", cause]);
    }
    refused("time,cost\n1,1\n2,-1", &[], &["line 3", "negative"]);
    refused(
        "time\n1\n2\n1773493509\n",
        &[],
        &["line 4", "a date among plain seconds"],
    );
}

#[test]
fn quoted_line_breaks_survive_block_edges() {
    let row = |n| format!("{n},\"first\n{n},second\",c{}\n", n % 7);
    let table = format!(
        "time,note,key\n{}oops\n",
        (0..30_000).map(row).collect::<String>()
    );
    let trace = read(table, &[]);
    assert_eq!(
        (trace.times.len(), trace.clients().dictionary.len()),
        (30_000, 7)
    );
    assert!(trace.notes[0].contains("line 60002"), "{:?}", trace.notes);
}

#[test]
fn counts_start_at_the_first_date_or_at_their_own_zero() {
    let counts = |table: &str| {
        let sandbox = Sandbox::new();
        let read = read_counts(
            &sandbox.write("c.csv", table).path("c.csv"),
            &Default::default(),
        );
        read.map_err(|error| format!("{error:#}"))
    };
    let minutes = |first: u64| {
        let start = |minute| Nanos::MINUTE.saturating_mul(minute);
        Ok(vec![(start(first), 1_200.0), (start(first + 1), 0.5)])
    };
    assert_eq!(counts("time,count\n60,1200\n120,0.5\n"), minutes(1));
    assert_eq!(counts("minute,pageviews\n2,1200\n3,0.5\n"), minutes(2));
    assert_eq!(
        counts("Load\nTime;Requests\n14.03.2026 13:06;0,5\n14.03.2026 13:05;1.200\n"),
        minutes(0)
    );
    for (table, cause) in [
        ("time,count\n0,5\n60,-1\n", "line 3: count `-1` is negative"),
        ("time,count\n0,5\n0,6\n", "lines 2 and 3"),
        ("time,a,b\n0,1,2\n", "no column for the count"),
    ] {
        let error = counts(table).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
