//! Reads the samples in each format's declaration.

use itertools::Itertools;

use super::formats::{FORMATS, generic};
use super::{Trace, TraceConfig};
use crate::request::Field::{self, *};
use crate::units::Nanos;

/// 2026-03-04T12:00:00Z, the second in which the request of every sample begins.
const NOON: Nanos = Nanos::from_secs(1_772_625_600);
const FIELDS: [Field; 9] = [
    Client, Account, Method, Host, Path, Uri, Status, UserAgent, Duration,
];

fn read(text: &str) -> anyhow::Result<Trace> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, text)?;
    let config = TraceConfig {
        file: vec![file.path().into()],
        ..TraceConfig::default()
    };
    Trace::read(&config, "".as_ref(), &FIELDS)
}

/// Each request's time and fields. The URI is given only if it differs from the path.
fn describe(trace: &Trace) -> String {
    let request = |row: usize| {
        let value = |field: &Field| {
            let values = trace.field(field)?;
            let raw = values.dictionary.raw(values.ids.get(row));
            (!raw.is_empty()).then(|| String::from_utf8_lossy(&raw).into_owned())
        };
        let shown = FIELDS
            .iter()
            .filter(|&field| *field != Uri || value(&Uri) != value(&Path));
        let fields = shown.filter_map(|field| Some(format!(" {field}={}", value(field)?)));
        let is_refused = trace.refused.as_ref().is_some_and(|all| all.get(row));
        let time = (trace.origin.unwrap() + trace.times[row] - NOON).as_secs_decimal();
        let refused = if is_refused { " refused" } else { "" };
        format!("{time}{}{refused}", fields.collect::<String>())
    };
    (0..trace.times.len()).map(request).join("\n")
}

#[test]
fn each_format_reads_its_samples() {
    for format in FORMATS.iter().chain([&&generic::FORMAT]) {
        assert!(!format.samples.is_empty(), "{}", format.title);
        for (text, expected) in format.samples {
            let trace =
                read(&format!("{text}\n")).unwrap_or_else(|error| panic!("{error:#}\n{text}"));
            assert_eq!(describe(&trace), *expected, "{text}");
            assert!(
                format.is_generic() || trace.format == format.title,
                "{text}"
            );
        }
    }
}
