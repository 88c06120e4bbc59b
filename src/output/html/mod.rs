//! `report.html`: everything about a run, in one page that needs no other file.

mod privacy;
mod tables;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use itertools::Itertools;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::chart::Picture;
use super::report::{Report, Section};
use super::table::{Cell, Table};
use crate::config::printable;
use privacy::Privacy;

const VERSION: &str = concat!("limsim ", env!("CARGO_PKG_VERSION"));

/// Forbids scripts and the network, whatever the page might hold.
const CONTENT_POLICY: &str = "default-src 'none'; img-src data:; style-src 'unsafe-inline'";

/// The rows of a table that a page has room for.
const MOST_ROWS: usize = 1_000;

/// A cell with more letters than this may take several lines.
const LONG_TEXT: usize = 40;

pub fn page(report: &Report<'_>, charts: &[Picture]) -> String {
    let privacy = Privacy::of(report.scenario);
    let name = printable(&report.scenario.plan.name);
    let mut parts = vec![
        ("Finding", finding(report, &privacy)),
        ("Summary", table(&report.headline)),
        (
            "Charts",
            html! { @for chart in charts { (picture(chart)) } },
        ),
        ("Who was hit", who_was_hit(report)),
        ("SLA verdict", sla(report)),
    ];
    parts.extend((report.sections.iter()).map(|own| (&*own.title, section(own, &privacy))));
    if !report.scenario.notes.is_empty() {
        parts.push(("Notes", list(&report.scenario.notes, &privacy)));
    }
    parts.push(("Reproduce it", reproduction(report, &privacy)));
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(CONTENT_POLICY);
                title { (name) " - limsim" }
                link rel="icon" href="data:,";
                style { @for line in include_str!("page.css").lines() { (PreEscaped(line)) "\n" } }
            }
            body {
                header {
                    h1 { (name) }
                    nav {
                        @for (index, (title, _)) in parts.iter().enumerate() {
                            a href={ "#part-" (index) } { (printable(title)) }
                        }
                    }
                }
                main {
                    @for (index, (title, content)) in parts.iter().enumerate() {
                        "\n"
                        section id={ "part-" (index) } { h2 { (printable(title)) } (content) }
                    }
                }
                footer { "Made by " (VERSION) "." }
            }
        }
        "\n"
    };
    page.into_string()
}

fn list(lines: &[String], privacy: &Privacy<'_>) -> Markup {
    html! {
        @if !lines.is_empty() {
            ul { @for line in lines { li { (printable(&privacy.cover(line))) } } }
        }
    }
}

fn finding(report: &Report<'_>, privacy: &Privacy<'_>) -> Markup {
    html! {
        @if let Some((first, rest)) = report.finding.split_first() {
            p.lead { (printable(&privacy.cover(first))) }
            (list(rest, privacy))
        }
    }
}

fn table(table: &Table) -> Markup {
    let is_text: Vec<bool> = (0..table.columns.len())
        .map(|column| !table.is_numeric(column))
        .collect();
    let cell = |cell: &Cell, is_text: bool| {
        let text = cell.readable();
        let class = if text.chars().count() > LONG_TEXT {
            "text long"
        } else {
            "text"
        };
        html! { td class=[is_text.then_some(class)] { (text) } }
    };
    html! {
        div.scroll { table {
            thead { tr {
                @for (name, is_text) in table.columns.iter().zip(&is_text) {
                    th class=[is_text.then_some("text")] {
                        @for word in printable(name).split_inclusive('_') { (word) wbr; }
                    }
                }
            } }
            tbody {
                @for row in table.rows.iter().take(MOST_ROWS) {
                    "\n"
                    tr { @for (value, &is_text) in row.iter().zip(&is_text) { (cell(value, is_text)) } }
                }
            }
        } }
        @if table.rows.len() > MOST_ROWS {
            p.aside { "The rest of its " (table.rows.len()) " rows are in the CSV files." }
        }
    }
}

fn picture(picture: &Picture) -> Markup {
    html! {
        "\n"
        figure {
            img alt=(printable(&picture.caption))
                src={ "data:image/png;base64," (PreEscaped(BASE64.encode(&picture.png))) };
        }
    }
}

fn who_was_hit(report: &Report<'_>) -> Markup {
    let clients = tables::clients_hit(report);
    html! {
        p.aside { "A client is hit if any of its attempts was delayed, rejected, failed, degraded or slower than the target." }
        (table(&tables::classes_hit(report)))
        @if clients.rows.is_empty() {
            p { "No client was hit." }
        } @else {
            h3 { "The clients that each policy hit most" }
            (table(&clients))
        }
    }
}

fn sla(report: &Report<'_>) -> Markup {
    let target = report.scenario.settings.target;
    html! {
        p {
            @match target.availability {
                Some(goal) => { "The target is that " (goal) " of requests succeed" }
                None => { "No availability target was set. A request is good if it succeeds" }
            }
            @if let Some(latency) = target.latency { " within " (latency) }
            ". A rejected request and a degraded answer both count against it."
        }
        @for verdict in &report.target_verdicts { p { (printable(verdict)) } }
        @if report.target_verdicts.is_empty() { (table(&tables::service_levels(report))) }
    }
}

fn section(section: &Section, privacy: &Privacy<'_>) -> Markup {
    html! {
        @for line in &section.lines { p { (printable(&privacy.cover(line))) } }
        @if !section.code.is_empty() {
            pre { code { @for line in &section.code { (printable(&privacy.cover(line))) "\n" } } }
        }
        @if let Some(rows) = &section.table { (table(rows)) }
        @if let Some(chart) = &section.picture { (picture(chart)) }
    }
}

/// The command for a POSIX shell.
fn command_line(arguments: &[String], privacy: &Privacy<'_>) -> String {
    let quoted = arguments.iter().map(|argument| {
        let argument = privacy.cover(argument);
        let argument = printable(&argument);
        (shlex::try_quote(&argument).expect("printable text has no NUL")).into_owned()
    });
    std::iter::once("limsim".into()).chain(quoted).join(" ")
}

fn reproduction(report: &Report<'_>, privacy: &Privacy<'_>) -> Markup {
    // The same text, whichever line ends it was saved with.
    let lines = |text: &str| {
        let line = |line: &str| line.split('\t').map(printable).join("\t");
        text.lines().map(line).join("\n")
    };
    html! {
        p { "With " (VERSION) " and seed " (report.results.seed) ":" }
        pre { code { (command_line(&report.command, privacy)) } }
        @if let Some((text, _)) = &report.scenario.plan.file {
            @if privacy.is_anonymous {
                p { "The scenario's text is left out, because its trace is anonymized and the text may name clients." }
            } @else {
                h3 { "The scenario" }
                pre { code { (lines(text)) } }
            }
        }
    }
}
