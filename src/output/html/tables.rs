//! The tables that only the page has, cut from those of the result files.

use itertools::Itertools;

use crate::metrics::{Event, Recorder};
use crate::output::clients::first_hit;
use crate::output::figures::{is_too_short, service_level};
use crate::output::finding::times;
use crate::output::report::Report;
use crate::output::table::{Cell, Table};
use crate::sla::{Calendar, Span};
use crate::units::percent;

const CLIENTS_FOR_EACH_POLICY: usize = 5;

fn is_used(table: &Table, name: &str) -> bool {
    let is_above_zero = |cell: &Cell| cell.number() > Some(0.0);
    (table.column(name))
        .is_some_and(|column| table.rows.iter().any(|row| is_above_zero(&row[column])))
}

/// By class if there are several, and with what defences did if they did anything.
pub fn classes_hit(report: &Report<'_>) -> Table {
    let classes = &report.summary.classes;
    let mut names = vec!["policy"];
    names.extend((classes.rows.len() > report.summary.policies.rows.len()).then_some("class"));
    names.extend([
        "clients",
        "clients_hit",
        "offered",
        "delayed",
        "rejected",
        "availability",
    ]);
    let defences = ["clients_challenged", "clients_banned", "clients_diverted"];
    names.extend(defences.into_iter().filter(|name| is_used(classes, name)));
    classes.select(&names)
}

pub fn clients_hit(report: &Report<'_>) -> Table {
    first_hit(&report.clients, CLIENTS_FOR_EACH_POLICY)
}

/// The verdict, the error budget spent, and the downtime that the level would mean in a month.
fn judge(recorder: &Recorder) -> [Cell; 3] {
    let Some((level, nines)) = service_level(recorder) else {
        let reason = if recorder.backlog().is_growing {
            "the backlog was still growing"
        } else {
            "no requests"
        };
        return [
            format!("no claim: {reason}").into(),
            Cell::Empty,
            Cell::Empty,
        ];
    };
    let goal = recorder.settings.target.availability;
    let verdict = match goal {
        Some(goal) if level >= goal && is_too_short(goal, recorder.counts()[Event::Offered]) => {
            format!("cannot tell: {nines}")
        }
        Some(goal) if level >= goal => format!("meets the target: {nines}"),
        Some(_) => format!("misses the target: {nines}"),
        None => nines.to_string(),
    };
    let spent = goal
        .map(|goal| level.budget_spent(goal))
        .filter(|spent| spent.is_finite());
    let spent = spent.map(|spent| {
        if spent > 1.0 {
            times(spent)
        } else {
            percent(spent)
        }
    });
    let monthly = level.downtime(Span::Month.length(Calendar::Simple));
    [verdict.into(), spent.into(), monthly.to_string().into()]
}

pub fn service_levels(report: &Report<'_>) -> Table {
    let (summary, settings) = (&report.summary.policies, &report.scenario.settings);
    let columns = [
        ("policy", true),
        ("availability", true),
        ("good_rate", settings.target.latency.is_some()),
        ("availability_with_degraded", is_used(summary, "degraded")),
        ("recovery_s", settings.faulty.is_some()),
    ];
    let names = columns
        .into_iter()
        .filter(|column| column.1)
        .map(|column| column.0);
    let mut table = summary.select(&names.collect_vec());
    table
        .columns
        .extend(["verdict", "error budget spent", "downtime a month"].map(String::from));
    for (row, recorder) in table.rows.iter_mut().zip(&report.results.recorders) {
        row.extend(judge(recorder));
    }
    let has_target = settings.target.availability.is_some();
    let kept = table
        .columns
        .iter()
        .filter(|name| has_target || *name != "error budget spent");
    table.select(&kept.map(String::as_str).collect_vec())
}
