//! Traefik's access log in JSON.

use super::format::{Format, Predicate, Shape, Time};
use crate::logs::config::TimeUnit;

pub const FORMAT: Format = Format {
    title: "Traefik JSON log",
    shape: Shape::Columns("ClientHost"),
    time: Time::Start("StartUTC StartLocal time"),
    duration: "Duration",
    duration_unit: |_| TimeUnit::Ns,
    // `ClientHost` is the whole of `X-Forwarded-For`, if the request has that header.
    address: "ClientHost",
    connection: "ClientAddr",
    account: "ClientUsername",
    target: "RequestPath",
    method: "RequestMethod",
    host: "RequestHost",
    status: "DownstreamStatus",
    header_prefix: Some("request_"),
    has_messages: true,
    is_request: Some(Predicate {
        columns: "ClientHost RequestPath",
        holds: |[client, path, _]| !client.is_empty() || !path.is_empty(),
    }),
    // Traefik's own limits answer 429. A 503 that no server sent means that none was up.
    is_outage: Some(Predicate {
        columns: "DownstreamStatus OriginStatus",
        holds: |[sent, origin, _]| sent == b"503" && origin == b"0",
    }),
    samples: &[(
        r#"{"level":"info","msg":"Configuration loaded","time":"2026-03-04T11:59:50Z"}
{"ClientAddr":"10.0.0.5:41","ClientHost":"192.0.2.1","DownstreamStatus":503,"Duration":7000,"OriginStatus":0,"RequestMethod":"GET","RequestPath":"/shop","StartUTC":"2026-03-04T12:00:00.25Z","time":"2026-03-04T12:00:09Z"}"#,
        "0.25 client=192.0.2.1 method=GET path=/shop status=503 duration=7000",
    )],
    ..Format::EMPTY
};
