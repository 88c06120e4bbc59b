//! `limsim check`: a config's limits and mistakes, and what a change to it does to a log.

mod change;
mod differences;

use std::path::{Path, PathBuf};

use itertools::Itertools;

pub use self::change::Comparison;
use self::differences::shown;
use super::workflow::{Job, Printout, Status};
use crate::gateway::{ALLOW, Assumptions, Gateway, Mistake};
use crate::output::table::{Cell, Table};
use crate::privacy::hide_credentials;
use crate::units::counted;

#[derive(Debug, Clone)]
pub struct Options {
    pub config: PathBuf,
    pub assumptions: Assumptions,
    /// The config that it replaces.
    pub against: Option<PathBuf>,
    /// The logs to replay through both configs, and what the new one must meet.
    pub comparison: Option<Comparison>,
}

pub fn run(options: &Options, job: &Job<'_>) -> anyhow::Result<Printout> {
    let new = Gateway::read(&options.config, &options.assumptions)?;
    let old = (options.against.as_ref())
        .map(|path| Gateway::read(path, &options.assumptions))
        .transpose()?;
    let (mut printout, log_notes) = match (&old, &options.comparison) {
        (Some(old), Some(comparison)) => comparison.run(old, &new, job)?,
        (Some(old), None) => {
            let mut printout = Printout::default();
            add_new_mistakes(&mut printout, old, &new);
            differences::add(&mut printout, &new, &new.differences_since(old), None);
            (printout, Vec::new())
        }
        (None, _) => (check_one(&new, &options.config), Vec::new()),
    };
    // The notes are part of the output, so that a comment on a pull request has them too.
    let unused = Gateway::unused_flags(old.iter().chain([&new]));
    let notes = [new.notes(), new.unchecked(), unused, log_notes].concat();
    printout.text(notes.iter().unique().map(|note| format!("note: {note}")));
    Ok(printout)
}

/// Adds the mistakes that the old config lacks.
fn add_new_mistakes(printout: &mut Printout, old: &Gateway, new: &Gateway) {
    let (kept, added) = new.mistakes_since(old);
    printout
        .data
        .get_or_insert_with(|| mistake_table(new, &added));
    let also = match kept.len() {
        0 => String::new(),
        count => format!(
            " It keeps {} of the old one, which a check without --against lists.",
            counted(count as u64, "mistake")
        ),
    };
    printout.text([format!(
        "The new config adds {}.{also}",
        mistake_count(&added)
    )]);
    add_mistakes(printout, new, &added);
    if !added.is_empty() {
        printout.status = Status::CheckFailed;
    }
}

/// Lists the mistakes and the limits of a config that is not compared with another.
fn check_one(gateway: &Gateway, path: &Path) -> Printout {
    let mistakes = gateway.mistakes();
    let mut printout = Printout::new(
        mistake_table(gateway, &mistakes),
        Status::of_check(mistakes.is_empty()),
    );
    let mut routes = Table::new([gateway.terms()[1], "line", "limits"]);
    for route in gateway.routes() {
        let mut heading = [shown(&route.route), gateway.place(route.at).into()].into_iter();
        for (limit, _) in &route.limits {
            let mut next = || heading.next().unwrap_or("".into());
            routes.push([next(), next(), shown(limit)]);
        }
    }
    let name = if path == Path::new("-") {
        "The config".into()
    } else {
        path.to_string_lossy()
    };
    printout.text([format!("{name} has {}.", mistake_count(&mistakes))]);
    add_mistakes(&mut printout, gateway, &mistakes);
    printout.table(routes);
    printout
}

fn mistake_count(mistakes: &[Mistake]) -> String {
    match mistakes.len() {
        0 => "no known mistake".into(),
        count => counted(count as u64, "mistake"),
    }
}

fn add_mistakes(printout: &mut Printout, gateway: &Gateway, mistakes: &[Mistake]) {
    for mistake in mistakes {
        let (at, kind) = (mistake.at, mistake.kind.name());
        let lines = [
            format!("{}:{}: {kind}", gateway.file_name(at), at.line),
            mistake.effect.clone(),
            format!("Fix: {}", mistake.fix),
        ];
        printout.text(lines.map(|line| hide_credentials(&line).into_owned()));
    }
    printout.text(mistakes.last().map(|last| {
        format!(
            "If one is deliberate, end its line with a comment such as: {ALLOW}{}",
            last.kind.name()
        )
    }));
}

fn mistake_table(gateway: &Gateway, mistakes: &[Mistake]) -> Table {
    let mut table = Table::new(["file", "line", "mistake", "message"]);
    for mistake in mistakes {
        table.push([
            gateway.file_name(mistake.at).into(),
            Cell::Count(mistake.at.line.into()),
            mistake.kind.name().into(),
            shown(&format!("{} {}", mistake.effect, mistake.fix)),
        ]);
    }
    table
}
