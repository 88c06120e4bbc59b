//! `limsim replay`, from its options to its results.

use super::hits::{finding, most_hit, refusals, run_in_scope};
use super::keys::{LogInput, introduction};
use super::spreads::{self, run_with_other_spreads};
use crate::commands::workflow::{Job, Printout, ensure_backend};
use crate::logs::TraceConfig;
use crate::output::folder::Kind;
use crate::output::report::{Section, files, write_table};
use crate::scenario::{Layering, Plan};
use crate::units::Period;

#[derive(Debug, Clone)]
pub struct Options {
    /// The files, and how to read them.
    pub log: TraceConfig,
    /// A SPEC for each limiter.
    pub limiters: Vec<String>,
    pub layering: Layering,
    /// Whether the headline also counts the requests that no limiter applies to.
    pub all_requests: bool,
    pub service_time: Option<Period>,
    pub seed: u64,
    /// Whether to write `decisions.csv`.
    pub decisions: bool,
}

impl Options {
    fn plan(&self) -> anyhow::Result<Plan> {
        let log = LogInput::new(self.log.clone());
        let stages = Plan::read_specs(&self.limiters, Some(&log.default_key))?;
        let mut plan = log.plan(&stages);
        plan.seed = self.seed;
        plan.set_service_time(self.service_time)?;
        plan.arrange(stages, self.layering)?;
        ensure_backend(&plan)?;
        Ok(plan)
    }
}

pub fn run(options: &Options, job: &Job<'_>) -> anyhow::Result<Printout> {
    let plan = options.plan()?;
    let folder = job.open(&plan.name, &plan.files(), files(&plan, options.decisions))?;
    let scenario = LogInput::load(plan)?;
    job.console.notes(&scenario.notes);

    let (results, spreads) =
        run_with_other_spreads(&scenario, options.log.spread, || folder.simulate(&scenario))?;
    let in_scope = if options.all_requests {
        None
    } else {
        run_in_scope(&scenario)?
    };
    let mut report = folder.report(&scenario, &results);
    if let Some(in_scope) = &in_scope {
        report.lead_with(in_scope);
    }
    let hits = finding(&scenario, in_scope.as_ref().unwrap_or(&results));
    report.finding.splice(0..0, hits);

    let (mut printout, introduction) = (Printout::default(), introduction(&scenario));
    printout.text(introduction.clone());
    printout.summary(&report);
    printout.text(report.finding.clone());
    if let Some(table) = spreads {
        write_table(&folder.staging, "spread.csv", &table)?;
        let section = spreads::section(&table, options.log.spread);
        printout.section(&section);
        report.sections.push(section);
    }
    if let Some(table) = refusals(&scenario, &results) {
        write_table(&folder.staging, "refusals.csv", &table)?;
    }
    let has_clients = (scenario.traffic.traces()).any(|log| log.client_field.is_some());
    let most_hit = most_hit(&report.clients);
    if has_clients && !most_hit.rows.is_empty() {
        printout.captioned_table("Hit most:", most_hit);
    }
    report.sections.push(Section {
        title: "The log".into(),
        lines: introduction,
        ..Section::default()
    });
    let saved = folder.save(&report, Kind::Simulation)?;
    printout.footer.push(saved);
    Ok(printout)
}
