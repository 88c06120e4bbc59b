//! Everything that there is to say about a run, and the names of the files that say it.

use super::chart::Font;
use super::folder::{Staging, file_stem};
use super::section::Section;
use super::table::{Format, Table};
use super::{answer, chart, clients, finding, gateway, summary};
use crate::metrics::Results;
use crate::scenario::{Plan, Scenario};

pub struct Report<'a> {
    pub scenario: &'a Scenario,
    pub results: &'a Results,
    pub summary: Table,
    /// The columns of the summary that say something about this run, the most important first.
    pub headline: Table,
    pub clients: Table,
    /// What the run showed, in sentences, with the most alarming first.
    pub finding: Vec<String>,
    /// Each policy's verdict on its availability target, if that rests on more runs than this one.
    pub target_verdicts: Vec<String>,
    pub sections: Vec<Section>,
    /// The arguments of a limsim command that gives these results again. They hold no folder
    /// and nothing secret.
    pub command: Vec<String>,
    /// The font of the charts.
    pub font: Font,
}

/// The files that the results of nearly every run have.
pub const FILES: [&str; 11] = [
    "summary.csv",
    "classes.csv",
    "clients.csv",
    "layers.csv",
    "latency.csv",
    "timeline.csv",
    "boundary.png",
    "timeline.png",
    "acceptance.png",
    "latency.png",
    "report.html",
];

/// The files that only some runs have.
pub const OCCASIONAL_FILES: [&str; 10] = [
    "job.png",
    "states.csv",
    "states.png",
    "services.csv",
    "services.png",
    "services-timeline.png",
    "backend.png",
    "layers.png",
    "classes.png",
    "waste.png",
];

/// The files that a run of `plan` is expected to write.
pub fn files(plan: &Plan, with_decisions: bool) -> impl Iterator<Item = String> {
    let fixed = FILES
        .into_iter()
        .chain(with_decisions.then_some("decisions.csv"));
    let histograms = plan.policies.iter().map(|policy| hgrm_file(&policy.name));
    fixed.map(String::from).chain(histograms)
}

pub fn hgrm_file(policy: &str) -> String {
    format!("latency-{}.hgrm", file_stem(policy))
}

fn headline(scenario: &Scenario, results: &Results) -> Table {
    summary::by_policy(&results.policies, &answer::main_metrics(scenario, results))
}

impl<'a> Report<'a> {
    pub fn new(scenario: &'a Scenario, results: &'a Results, command: Vec<String>) -> Self {
        let (summary, clients) = rayon::join(
            || summary::summary(scenario, results),
            || clients::clients(scenario, results),
        );
        Self {
            scenario,
            results,
            headline: headline(scenario, results),
            summary,
            clients,
            finding: finding::finding(scenario, results),
            target_verdicts: Vec::new(),
            sections: gateway::sections(scenario, results),
            command,
            font: Font::default(),
        }
    }

    /// Takes the headline and the finding from a run that measured only some of the requests.
    pub fn lead_with(&mut self, results: &Results) {
        self.headline = headline(self.scenario, results);
        self.finding = finding::finding(self.scenario, results);
    }

    /// What to tell a user if the charts will show boxes for a name.
    pub fn font_note(&self) -> Option<String> {
        let names = chart::names(self.scenario, self.results);
        let name = names.iter().find(|name| !self.font.covers(name))?;
        Some(format!(
            "The charts' font lacks letters of `{name}`, which they show as boxes. \
             Give a font that has them with --font FILE."
        ))
    }
}

pub fn write_table(staging: &Staging, name: &str, table: &Table) -> anyhow::Result<()> {
    Ok(table.write(Format::Csv, &mut staging.create(name)?)?)
}
