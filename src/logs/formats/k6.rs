//! The results of k6, from `--out csv` or `--out json`. A row is one sample of one metric, and the
//! samples of a request are stamped when it ends.

use super::format::{Format, Predicate, Shape, Time};
use crate::logs::config::TimeUnit;

/// Each request has one sample of `http_req_duration`, which also shows when it began.
pub const DURATIONS: Format = Format {
    title: "k6 results",
    shape: Shape::Columns("metric_name|metric metric_value|data.value"),
    time: Time::End("timestamp data.time"),
    duration: "metric_value data.value",
    duration_unit: |_| TimeUnit::Ms,
    target: "url data.tags.url name data.tags.name",
    method: "method data.tags.method",
    status: "status data.tags.status",
    has_messages: true,
    is_request: Some(Predicate {
        columns: "metric_name metric type",
        holds: |row| is_sample_of(b"http_req_duration", row),
    }),
    samples: &[(
        r#"{"type":"Metric","data":{"name":"http_req_duration"},"metric":"http_req_duration"}
{"metric":"http_reqs","type":"Point","data":{"time":"2026-03-04T12:00:00.75Z","value":1}}
{"metric":"http_req_duration","type":"Point","data":{"time":"2026-03-04T12:00:00.75Z","value":500,"tags":{"method":"GET","status":"200","url":"https://example.com/shop"}}}"#,
        "0.25 method=GET host=example.com path=/shop status=200 duration=500000000",
    )],
    ..Format::EMPTY
};

/// Results that have been filtered down to `http_reqs` show only when requests ended.
pub const COUNTS: Format = Format {
    duration: "",
    is_request: Some(Predicate {
        columns: "metric_name metric type",
        holds: |row| is_sample_of(b"http_reqs", row),
    }),
    samples: &[(
        "metric_name,timestamp,metric_value,method,url
http_reqs,1772625600,1.000000,GET,https://example.com/shop\nvus,1772625601,2.000000,,",
        "0 method=GET host=example.com path=/shop",
    )],
    ..DURATIONS
};

fn is_sample_of(metric: &[u8], [in_csv, in_json, kind]: [&[u8]; 3]) -> bool {
    in_csv == metric || (in_json == metric && kind == b"Point")
}
