//! `limsim replay`, from its options to its results.

use std::path::PathBuf;

use itertools::Itertools;

use super::hits::{caveats, effect, most_hit, refusals, run_in_scope};
use super::keys::{LogInput, introduction};
use super::spreads::{self, run_with_other_spreads};
use crate::commands::workflow::{Job, Printout, Status, ensure_backend};
use crate::gateway::{Assumptions, Gateway};
use crate::logs::TraceConfig;
use crate::metrics::metric::OFFERED;
use crate::output::answer::Answer;
use crate::output::folder::Kind;
use crate::output::report::{files, write_table};
use crate::output::section::Section;
use crate::scenario::{Layering, Plan};
use crate::units::Period;

#[derive(Debug, Clone)]
pub struct Options {
    /// The files, and how to read them.
    pub log: TraceConfig,
    /// A SPEC for each limiter.
    pub limiters: Vec<String>,
    /// nginx or HAProxy configs, which come before the limiters.
    pub configs: Vec<PathBuf>,
    pub assumptions: Assumptions,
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
        let mut stages = Gateway::read_stages(&self.configs, &self.assumptions)?;
        stages.extend(Plan::read_specs(&self.limiters, Some(&log.default_key))?);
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
    let scenario = LogInput::load(plan, options.decisions)?;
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
    let by_zone_and_location = report.sections.clone();
    let measured = in_scope.as_ref().unwrap_or(&results);
    let answer = Answer::new(&scenario, measured);
    let mut lines = match &measured.policies[..] {
        [policy] => effect(&scenario, policy),
        // Limiters that apply to different requests are not alternatives.
        policies if !policies.iter().map(|policy| OFFERED.of(policy)).all_equal() => {
            vec!["Each limiter is measured on the requests that it applies to.".into()]
        }
        _ => answer.verdict,
    };
    lines.extend(answer.problems);
    if let Some(table) = spreads {
        write_table(&folder.staging, "spread.csv", &table)?;
        lines.extend(spreads::uncertainty(&table));
        report
            .sections
            .push(spreads::section(&table, options.log.spread));
    }
    lines.extend(caveats(&scenario, &results));
    report.finding.splice(0..0, lines.clone());
    if let Some(table) = refusals(&scenario, &results) {
        write_table(&folder.staging, "refusals.csv", &table)?;
    }

    let mut printout = Printout::new(report.summary.clone(), Status::Success);
    printout.wrapped_text(&lines);
    let most_hit = most_hit(&report);
    // A single row would only repeat the first lines.
    if answer.table.rows.len() > 1 || most_hit.is_none() {
        printout.table_for_screen(&answer.table);
    }
    by_zone_and_location
        .iter()
        .for_each(|section| printout.section(section));
    most_hit.into_iter().for_each(|table| printout.table(table));
    let introduction = introduction(&scenario);
    printout.text(introduction.clone());
    report
        .sections
        .push(Section::new("The log", introduction, None));
    let saved = folder.save(&report, Kind::Simulation)?;
    printout.footer.push(saved);
    Ok(printout)
}
