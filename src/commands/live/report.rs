//! What `limsim live` writes and prints once the sending is over.

use super::diagnostics::{Diagnostics, worst_burst};
use super::playback::play_back;
use super::prepare::POLICY;
use super::recording::{Recording, Stop};
use super::settings::SendSettings;
use super::verdicts::ServerVerdicts;
use crate::commands::workflow::{Printout, ResultFolder, Status};
use crate::output::folder::Kind;
use crate::output::report::{self, OCCASIONAL_FILES, hgrm_file, write_table};
use crate::output::section::Section;
use crate::scenario::{Plan, Scenario};
use crate::units::Share;

const AGREEMENT: &str = "agreement.csv";
const STATUSES: &str = "statuses.csv";
const SENDS: &str = "sends.csv";

/// Every file that the run may write, since a refusal afterwards would lose the measurement.
pub fn files(plan: &Plan, with_decisions: bool) -> impl Iterator<Item = String> {
    let own = [AGREEMENT, STATUSES, SENDS]
        .into_iter()
        .chain(OCCASIONAL_FILES);
    report::files(plan, with_decisions)
        .chain(own.map(String::from))
        .chain([hgrm_file(POLICY)])
}

/// A run whose sending is over.
pub struct Measurement {
    pub scenario: Scenario,
    pub recording: Recording,
    pub settings: SendSettings,
    /// Where the requests went, in words.
    pub destination: String,
    /// The expectations that the models missed.
    pub failures: Vec<String>,
}

impl Measurement {
    /// Writes the results. A run that was cut short, or measured nothing, gets a separate folder.
    pub fn save(
        mut self,
        mut folder: ResultFolder<'_>,
        min_agreement: Option<Share>,
    ) -> anyhow::Result<Printout> {
        let (scenario, recording) = (&self.scenario, &self.recording);
        let verdicts = ServerVerdicts::new(recording, &self.settings.rejections, scenario);
        let is_whole = recording.stop.is_none() && !verdicts.is_empty();
        if !is_whole {
            folder.switch_to_partial()?;
        }
        let (results, agreements) = play_back(scenario, verdicts, &folder)?;
        let mut report = folder.report(scenario, &results);
        report.finding.splice(0..0, worst_burst(&results));

        if is_whole {
            let missed = scenario.missed_expectations(&results);
            (self.failures).extend(
                missed
                    .iter()
                    .map(|line| format!("Expectation failed: {line}")),
            );
        }
        (self.failures).extend(min_agreement.and_then(|least| agreements.shortfall(least.get())));
        let diagnostics = Diagnostics::new(verdicts, &self.settings);
        let (sending, warnings) = (diagnostics.sentences(), diagnostics.warnings());
        let agreed = agreements.sentences();

        let mut printout = Printout::default();
        printout.summary(&report);
        for lines in [
            &report.finding,
            &sending,
            &warnings,
            &self.failures,
            &agreed,
        ] {
            printout.text(lines.clone());
        }
        printout.status = match recording.stop {
            Some((Stop::Interrupted, _)) => Status::Interrupted,
            Some((Stop::Errors, _)) => {
                Status::Failed("sustained errors or timeouts stopped the run")
            }
            Some((Stop::Behind(_), _)) => {
                Status::Failed("the generator fell too far behind to go on")
            }
            None if is_whole => Status::of_check(self.failures.is_empty()),
            None if !recording.has_status() => Status::Failed("the server answered no request"),
            None if min_agreement.is_some() => Status::CheckFailed,
            None => Status::Failed("the run has measured nothing"),
        };

        report.finding = [warnings, self.failures, agreed, report.finding].concat();
        let destination = vec![format!("Requests went to {}", self.destination)];
        for (file, title, lines, table) in [
            (
                AGREEMENT,
                "Agreement with the server",
                Vec::new(),
                agreements.table(),
            ),
            (
                STATUSES,
                "The server's answers",
                destination,
                diagnostics.statuses(),
            ),
            (SENDS, "Sending", sending, diagnostics.sends()),
        ] {
            write_table(&folder.staging, file, &table)?;
            report
                .sections
                .push(Section::new(title, lines, Some(table)));
        }
        let kind = if is_whole {
            Kind::Timing
        } else {
            Kind::Partial
        };
        printout.footer.push(folder.save(&report, kind)?);
        Ok(printout)
    }
}
