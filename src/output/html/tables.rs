//! The tables that only the page has, cut from those of the result files.

use itertools::Itertools;

use crate::metrics::Recorder;
use crate::output::clients::first_hit;
use crate::output::finding::downtime;
use crate::output::report::Report;
use crate::output::table::Table;

const CLIENTS_FOR_EACH_POLICY: usize = 5;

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
        "failed",
        "availability",
    ]);
    let defences = ["clients_challenged", "clients_banned", "clients_diverted"];
    names.extend(
        defences
            .into_iter()
            .filter(|name| classes.has_nonzero(name)),
    );
    classes.select(&names)
}

pub fn clients_hit(report: &Report<'_>) -> Table {
    first_hit(&report.clients, CLIENTS_FOR_EACH_POLICY)
}

/// The verdict on a policy's service level, and the downtime that its failures equal.
fn verdict(recorder: &Recorder) -> String {
    let Some(level) = recorder.service_level() else {
        if recorder.backlog().is_growing {
            return "no claim: the backlog was still growing".into();
        }
        return "no claim: no requests".into();
    };
    let verdict = match (level.meets_target, recorder.settings.target.availability) {
        (Some(true), _) => "meets the target: ",
        (Some(false), _) => "misses the target: ",
        (None, Some(_)) => "cannot tell: ",
        (None, None) => "",
    };
    format!("{verdict}{}, with {}", level.nines, downtime(level))
}

pub fn service_levels(report: &Report<'_>) -> Table {
    let (summary, settings) = (&report.summary.policies, &report.scenario.settings);
    let columns = [
        ("policy", true),
        ("availability", true),
        ("good_rate", settings.target.latency.is_some()),
        (
            "availability_with_degraded",
            summary.has_nonzero("degraded"),
        ),
        ("recovery_s", settings.faulty.is_some()),
    ];
    let names = columns
        .into_iter()
        .filter(|column| column.1)
        .map(|column| column.0);
    let mut table = summary.select(&names.collect_vec());
    table.columns.push("verdict".into());
    for (row, recorder) in table.rows.iter_mut().zip(&report.results.recorders) {
        row.push(verdict(recorder).into());
    }
    table
}
