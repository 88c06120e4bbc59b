//! What `limsim live` prints and writes once the run is over.

use itertools::Itertools;

use super::{Args, Measured, Status};
use crate::commands::live::{self, Account, Reading};
use crate::output::folder::{Kind, Staging};
use crate::output::metric::Expectations;
use crate::output::report::{OCCASIONAL_FILES, Report, Section, files, hgrm_file, write_table};
use crate::scenario::Scenario;
use crate::units::Share;

const AGREEMENT: &str = "agreement.csv";
const STATUSES: &str = "statuses.csv";
const SENDS: &str = "sends.csv";

impl Args {
    /// Every file that the run may write: a refusal afterwards would lose the measurement.
    pub(super) fn files(&self, scenario: &Scenario) -> Vec<String> {
        let more = [AGREEMENT, STATUSES, SENDS]
            .into_iter()
            .chain(OCCASIONAL_FILES);
        files(&scenario.plan, self.decisions)
            .chain(more.map(String::from))
            .chain([hgrm_file(live::POLICY)])
            .collect()
    }

    /// Saves the results before it prints them, since printing can fail.
    pub(super) fn report(
        &self,
        scenario: &Scenario,
        measured: &Measured,
        staging: Staging,
        kind: Kind,
    ) -> anyhow::Result<Status> {
        let reading = Reading::new(&measured.recording, &measured.limits.rejections, scenario);
        let decisions = self.decisions.then_some(&staging);
        let (results, agreements) = live::replay(scenario, reading, decisions)?;
        let account = Account::new(reading, &measured.limits);
        let mut report = Report::new(scenario, &results, self.command(scenario, measured));
        report.finding.splice(0..0, Account::burst(&results));

        let mut failures = Expectations::of(scenario)?.failures(&report.summary);
        failures
            .iter_mut()
            .for_each(|line| line.insert_str(0, "Expectation failed: "));
        if let Some(least) = self.min_agreement.map(Share::get) {
            failures.extend(account.nothing_to_compare().or(agreements.shortfall(least)));
        }
        let alarms: Vec<String> = account
            .stop()
            .into_iter()
            .chain(account.warnings())
            .collect();
        let (delivery, agreed) = (account.sentences(), agreements.sentences());
        let finding = report.finding.clone();
        let status = if failures.is_empty() {
            Status::Success
        } else {
            Status::CheckFailed
        };
        report.finding = [&alarms[..], &failures, &agreed, &finding].concat();
        let place = vec![format!("Requests went to {}", measured.place)];
        for (file, title, lines, table) in [
            (
                AGREEMENT,
                "Agreement with the server",
                Vec::new(),
                agreements.table(),
            ),
            (STATUSES, "The server's answers", place, account.statuses()),
            (SENDS, "Sending", delivery.clone(), account.sends()),
        ] {
            write_table(&staging, file, &table)?;
            report.sections.push(Section {
                title: title.into(),
                lines,
                table: Some(table),
                ..Section::default()
            });
        }
        self.destination.write(&mut report, &staging)?;
        staging.commit(kind)?;

        report.finding = finding;
        self.output.report(&report)?;
        for lines in [&delivery, &alarms, &failures, &agreed] {
            self.output.paragraph(lines)?;
        }
        Ok(status)
    }

    /// Leaves out `--yes`, so that whoever repeats the run is asked.
    fn command(&self, scenario: &Scenario, measured: &Measured) -> Vec<String> {
        let file = self
            .scenario
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        let align = clap::ValueEnum::to_possible_value(&self.align);
        let options = [
            ("--seed", Some(scenario.plan.seed.to_string())),
            ("--url", measured.url.clone()),
            ("--key-header", Some(self.key_header.clone())),
            ("--rejected", Some(self.rejected.iter().join(","))),
            ("--connections", Some(self.connections.to_string())),
            ("--timeout", self.timeout.map(|time| time.to_string())),
            ("--align", align.map(|align| align.get_name().to_owned())),
        ];
        let options = options
            .into_iter()
            .filter_map(|(flag, value)| Some([flag.into(), value?]));
        let switches = [
            ("--trace-paths", self.trace_paths),
            ("--keep-going", self.keep_going),
        ];
        let switches = switches
            .into_iter()
            .filter(|(_, is_on)| *is_on)
            .map(|(flag, _)| flag.into());
        ["live".into(), file.into_owned()]
            .into_iter()
            .chain(options.flatten())
            .chain(switches)
            .collect()
    }
}
