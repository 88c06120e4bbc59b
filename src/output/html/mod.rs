//! `report.html`: everything about a run, in one page that needs no other file.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use itertools::Itertools;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::chart::Picture;
use super::clients::first_hit;
use super::details;
use super::report::Report;
use super::section::Section;
use super::summary::{by_class, by_policy, is_used};
use super::table::{Cell, Table};
use crate::config::printable;
use crate::metrics::metric::*;
use crate::scenario::Scenario;
use crate::traffic::Source;

const VERSION: &str = concat!("limsim ", env!("CARGO_PKG_VERSION"));

/// The page's content security policy, which forbids scripts and the network.
const CONTENT_POLICY: &str = "default-src 'none'; img-src data:; style-src 'unsafe-inline'";

/// The rows of a table that a page has room for.
const MAX_ROWS: usize = 1_000;

const CLIENTS_FOR_EACH_POLICY: usize = 5;

/// A cell with more letters than this may take several lines.
const LONG_TEXT: usize = 40;

/// The letters in each line of such a cell, at its narrowest.
const WRAPPED_WIDTH: usize = 30;

/// The letters and padding that fit across the page, and the padding of one column.
const PAGE_WIDTH: usize = 140;
const PADDING: usize = 2;

pub fn page(report: &Report<'_>, charts: &[Picture]) -> String {
    let mut parts = vec![
        ("Finding", finding(&report.finding)),
        ("Summary", table(&report.headline)),
        (
            "Charts",
            html! { @for chart in charts { (picture(chart)) } },
        ),
        ("Who was hit", who_was_hit(report)),
    ];
    let (scenario, target) = (report.scenario, report.scenario.settings.target);
    if (scenario.plan.policies.iter())
        .any(|policy| policy.stages().count() > 1 || details::has_limiter_behind(policy))
    {
        parts.push(("Layers", table(&details::layers(scenario, report.results))));
    }
    parts.extend(
        super::services::table(scenario, report.results).map(|all| ("Services", table(&all))),
    );
    if target.availability.is_some() || target.latency.is_some() {
        parts.push(("SLA verdict", sla(report)));
    }
    document(scenario, &report.command, parts, &report.sections)
}

/// A page about many runs of a scenario, which has only a finding and a command's own sections.
pub fn page_of_sections(
    scenario: &Scenario,
    command: &[String],
    lines: &[String],
    sections: &[Section],
) -> String {
    document(
        scenario,
        command,
        vec![("Finding", finding(lines))],
        sections,
    )
}

fn document<'a>(
    scenario: &Scenario,
    command: &[String],
    mut parts: Vec<(&'a str, Markup)>,
    sections: &'a [Section],
) -> String {
    let name = printable(&scenario.plan.name);
    parts.extend(sections.iter().map(|own| (&*own.title, section(own))));
    if !scenario.notes.is_empty() {
        parts.push(("Notes", list(&scenario.notes)));
    }
    parts.push(("Reproduce it", reproduction(scenario, command)));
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

fn list(lines: &[String]) -> Markup {
    html! {
        @if !lines.is_empty() {
            ul { @for line in lines { li { (printable(line)) } } }
        }
    }
}

fn finding(lines: &[String]) -> Markup {
    // A command's verdict can quote the finding.
    let lines = lines.iter().unique().cloned().collect_vec();
    html! {
        @if let Some((first, rest)) = lines.split_first() {
            p.lead { (printable(first)) }
            (list(rest))
        }
    }
}

/// A table, or several with the same first columns if it is wider than the page.
fn table(whole: &Table) -> Markup {
    let width = |column: usize| {
        let cells = whole.rows.iter().take(MAX_ROWS);
        let widths = cells.map(|row| row[column].readable().chars().count());
        let widths = widths.map(|width| {
            if width > LONG_TEXT {
                WRAPPED_WIDTH
            } else {
                width
            }
        });
        widths.fold(whole.columns[column].chars().count(), usize::max) + PADDING
    };
    let columns = 0..whole.columns.len();
    let names = (columns.clone().take(2)).take_while(|&at| at == 0 || !whole.is_numeric(at));
    let names = names.collect_vec();
    let room = PAGE_WIDTH.saturating_sub(names.iter().map(|&at| width(at)).sum());
    let (mut parts, mut used) = (vec![names.clone()], 0);
    for column in columns.skip(names.len()) {
        if used > 0 && used + width(column) > room {
            parts.push(names.clone());
            used = 0;
        }
        used += width(column);
        parts.last_mut().expect("there is a part").push(column);
    }
    html! {
        @for part in &parts { (columns_of(whole, part)) }
        @if whole.rows.len() > MAX_ROWS {
            p.aside { "The rest of its " (whole.rows.len()) " rows are in the CSV files." }
        }
    }
}

fn columns_of(table: &Table, columns: &[usize]) -> Markup {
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
                @for &at in columns {
                    th class=[is_text[at].then_some("text")] { (printable(&table.columns[at])) }
                }
            } }
            tbody {
                @for row in table.rows.iter().take(MAX_ROWS) {
                    "\n"
                    tr { @for &at in columns { (cell(&row[at], is_text[at])) } }
                }
            }
        } }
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
    let results = report.results;
    let mut metrics = vec![
        CLIENTS,
        CLIENTS_HIT,
        OFFERED,
        DELAYED,
        REJECTED,
        FAILED,
        AVAILABILITY,
    ];
    let defences = [CLIENTS_CHALLENGED, CLIENTS_BANNED, CLIENTS_DIVERTED].into_iter();
    metrics.extend(defences.filter(|metric| is_used(metric, results)));
    let classes = match report.scenario.traffic.table.class_names.len() {
        1 => by_policy(&results.policies, &metrics),
        _ => by_class(results, &metrics),
    };
    let clients = first_hit(&report.clients, CLIENTS_FOR_EACH_POLICY);
    html! {
        p.aside { "A client is hit if any of its attempts was delayed, rejected, failed, degraded or slower than the target." }
        (table(&classes))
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
    let mut metrics = vec![GOOD_RATE, NINES, DOWNTIME_S];
    metrics.extend(target.availability.map(|_| BUDGET_SPENT));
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
        @if report.target_verdicts.is_empty() { (table(&by_policy(&report.results.policies, &metrics))) }
    }
}

fn section(section: &Section) -> Markup {
    html! {
        @for line in &section.lines { p { (printable(line)) } }
        @if !section.code.is_empty() {
            pre { code { @for line in &section.code { (printable(line)) "\n" } } }
        }
        @if let Some(rows) = &section.table { (table(rows)) }
        @if let Some(chart) = &section.picture { (picture(chart)) }
    }
}

/// The command for a POSIX shell.
fn command_line(arguments: &[String]) -> String {
    let quoted = arguments.iter().map(|argument| {
        let argument = printable(argument);
        (shlex::try_quote(&argument).expect("printable text has no NUL")).into_owned()
    });
    std::iter::once("limsim".into()).chain(quoted).join(" ")
}

fn reproduction(scenario: &Scenario, command: &[String]) -> Markup {
    let is_anonymous = scenario.traffic.is_anonymous();
    // The page is the same whichever line endings the scenario was saved with.
    let lines = |text: &str| {
        let plan = &scenario.plan;
        let tests = plan.stages().flat_map(|stage| stage.selection.tests());
        let tests = tests.chain(plan.sources.iter().flat_map(Source::written_values));
        let text = scenario.traffic.hide_patterns(text, tests);
        let line = |line: &str| line.split('\t').map(printable).join("\t");
        text.lines().map(line).join("\n")
    };
    html! {
        p { "With " (VERSION) " and seed " (scenario.plan.seed) ":" }
        pre { code { (command_line(command)) } }
        @if let Some((text, _)) = &scenario.plan.file {
            @if is_anonymous {
                p { "The scenario's text is left out, because its trace is anonymized and the text may name clients." }
            } @else {
                h3 { "The scenario" }
                pre { code { (lines(text)) } }
            }
        }
    }
}
