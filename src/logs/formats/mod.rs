//! The log formats. To add one, declare it in a file of its own, as `aws_alb.rs` does for text and
//! `caddy.rs` for JSON, and list it in [`FORMATS`].

mod format;

pub mod generic;

mod aws_alb;
mod aws_waf;
mod caddy;
mod cloudflare;
mod combined;
mod decisions;
mod envoy;
mod gatling;
mod google_cloud;
mod haproxy;
mod har;
mod ingress_nginx;
mod jmeter;
mod k6;
mod pino;
mod s3;
mod traefik;
mod uwsgi;
mod w3c;

pub mod haproxy_log_format;
pub mod log_format;

pub use format::{Decode, Format, Predicate, Shape, Time};

/// Where several formats fit a file, the first is used, so a special one precedes a general one.
pub const FORMATS: &[&Format] = &[
    &ingress_nginx::FORMAT,
    &combined::FORMAT,
    &haproxy::FORMAT,
    &envoy::ISTIO,
    &envoy::ENVOY,
    &envoy::JSON,
    &aws_alb::APPLICATION,
    &aws_alb::CLASSIC,
    &s3::FORMAT,
    &uwsgi::FORMAT,
    &gatling::FORMAT,
    &caddy::FORMAT,
    &traefik::FORMAT,
    &cloudflare::FORMAT,
    &google_cloud::FORMAT,
    &aws_waf::FORMAT,
    &pino::FASTIFY,
    &pino::HTTP,
    &w3c::FORMAT,
    &k6::DURATIONS,
    &k6::COUNTS,
    &jmeter::HTTP,
    &jmeter::OTHER,
    &har::FORMAT,
    &decisions::FORMAT,
];

/// The title of each format, and a sentence on how its time is read.
pub fn format_summaries() -> impl Iterator<Item = (&'static str, &'static str)> {
    let known = FORMATS.iter().map(|format| (format.title, format.time));
    known
        .chain([("CSV or JSON Lines", generic::FORMAT.time)])
        .map(|(title, time)| {
            let summary = match time {
                Time::Start(_) => "Its time is when a request began.",
                Time::End(_) => {
                    "Its time is when a request ended, so any logged duration is taken off."
                }
                Time::ByName => "The names of its columns say what its time means.",
            };
            (title, summary)
        })
}
