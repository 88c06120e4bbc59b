//! What replacing one config with another does to the requests of a log.

use std::cmp::Reverse;

use itertools::Itertools;

use super::{add_new_mistakes, differences};
use crate::commands::replay::{LogInput, introduction, with_short_texts};
use crate::commands::workflow::{AT_ONCE, Job, Printout, Status, has_spread_stamps, run_at_once};
use crate::gateway::{Gateway, Usage};
use crate::logs::TraceConfig;
use crate::metrics::{ChangeCounts, Event, Requirement, Results, Value, metric};
use crate::output::folder::Kind;
use crate::output::report::files;
use crate::output::table::{Cell, Table};
use crate::output::{clients, summary};
use crate::request::ClientId;
use crate::scenario::Scenario;
use crate::units::{counted, grouped};

/// The most clients in a list of those whom the change affects.
const MOST_SHOWN: usize = 10;

#[derive(Debug, Clone)]
pub struct Comparison {
    pub log: TraceConfig,
    /// What the new config must meet.
    pub requirements: Vec<Requirement>,
    pub seed: u64,
}

impl Comparison {
    /// Returns the notes on how the log was read too.
    pub fn run(
        &self,
        old: &Gateway,
        new: &Gateway,
        job: &Job<'_>,
    ) -> anyhow::Result<(Printout, Vec<String>)> {
        let stages = vec![old.clone().into_stage("old"), new.clone().into_stage("new")];
        let mut plan = LogInput::new(self.log.clone()).plan(&stages);
        plan.seed = self.seed;
        plan.compare(stages);
        let folder = job.open(&plan.name, &plan.files(), files(&plan, false))?;
        let mut scenario = LogInput::load(plan, false)?;
        scenario.settings.is_change = true;
        for requirement in &self.requirements {
            requirement
                .metric
                .check(&scenario.settings, &scenario.traffic.table)?;
        }
        let results = with_changes(&scenario, folder.simulate(&scenario)?);
        let mut failures = self.failures(&results, "");
        if failures.is_empty() && !self.requirements.is_empty() && has_spread_stamps(&scenario) {
            let at_once = run_at_once(&scenario, self.seed)?;
            failures = self.failures(&with_changes(&scenario, at_once), AT_ONCE);
        }

        let mut verdict = vec![finding(&results)];
        verdict.extend(match &self.requirements[..] {
            [] => Vec::new(),
            _ if failures.is_empty() => vec![format!(
                "It meets {}.",
                self.requirements.iter().join(" and ")
            )],
            _ => failures.clone(),
        });
        let (differences, usages) = (new.differences_since(old), usages(&results));
        verdict.extend(differences::untested(&differences, usages));
        let mut report = folder.report(&scenario, &results);
        report.finding.splice(0..0, verdict.clone());
        let mut printout = Printout::new(
            report.summary.clone(),
            Status::of_check(failures.is_empty()),
        );
        printout.text(verdict);
        printout.text(introduction(&scenario));
        printout.table(overview(&results));
        let newly_hit = newly_hit(&results)
            .sorted_by_key(|&client| Reverse(results.policies[1].clients.hits(client)));
        let listed = newly_hit.take(MOST_SHOWN).collect_vec();
        if !listed.is_empty() {
            let table = clients::listed(&scenario, &results, vec![Vec::new(), listed]);
            let shown = [
                "client",
                "offered",
                "delayed",
                "rejected",
                "user_agent",
                "top_paths",
            ];
            printout.captioned_table(
                "Newly hit, the most first:",
                with_short_texts(table.select(&shown)),
            );
        }
        if let Some(table) = newly_admitted(&scenario, &results) {
            printout.captioned_table("Rejected less often, the most first:", table);
        }
        add_new_mistakes(&mut printout, old, new);
        differences::add(&mut printout, new, &differences, Some(usages));
        if let Some(table) = differences::reach(old, new, usages) {
            printout.captioned_table("The requests that each limit counts:", table);
        }
        printout
            .footer
            .push(folder.save(&report, Kind::Simulation)?);
        Ok((printout, scenario.notes.clone()))
    }

    fn failures(&self, results: &Results, circumstance: &str) -> Vec<String> {
        let failure = |requirement: &Requirement| {
            let value = requirement.metric.of(&results.policies[1]);
            let shown = Cell::from(value).readable().into_owned();
            (!requirement.holds_for(value.map(Value::number))).then(|| {
                format!("Requirement failed{circumstance}: {requirement}, but it is {shown}.")
            })
        };
        self.requirements.iter().filter_map(failure).collect()
    }
}

fn usages(results: &Results) -> [&Usage; 2] {
    [0, 1].map(|policy| Usage::of(&results.policies[policy]).expect("both policies are configs"))
}

/// The clients that the new config delays or rejects, and that the old one left alone.
fn newly_hit(results: &Results) -> impl Iterator<Item = ClientId> {
    let [old, new] = [0, 1].map(|policy| &results.policies[policy].clients);
    results
        .active_clients()
        .filter(|&client| new.is_hit(client) && !old.is_hit(client))
}

/// The clients that the new config rejects less often than the old one, if there are any.
fn newly_admitted(scenario: &Scenario, results: &Results) -> Option<Table> {
    let rejected = |policy: usize, client| {
        results.policies[policy]
            .clients
            .get(Event::Rejected, client)
    };
    let gain = |client| rejected(0, client).saturating_sub(rejected(1, client));
    let listed = (results.active_clients())
        .filter(|&client| gain(client) > 0)
        .k_smallest_by_key(MOST_SHOWN, |&client| (Reverse(gain(client)), client))
        .collect_vec();
    let mut table = clients::listed(scenario, results, vec![listed.clone(), Vec::new()]);
    table
        .columns
        .extend(["old_rejected".into(), "new_rejected".into()]);
    for (row, client) in table.rows.iter_mut().zip(listed) {
        row.extend([0, 1].map(|policy| Cell::Count(rejected(policy, client))));
    }
    let shown = [
        "client",
        "offered",
        "old_rejected",
        "new_rejected",
        "user_agent",
        "top_paths",
    ];
    (!table.rows.is_empty()).then(|| with_short_texts(table.select(&shown)))
}

/// Adds to the new config's results how they differ from the old one's.
fn with_changes(scenario: &Scenario, mut results: Results) -> Results {
    let (traffic, class_of) = (&scenario.traffic, scenario.traffic.client_classes());
    let mut changes = vec![ChangeCounts::default(); traffic.table.class_names.len()];
    let [old, new] = usages(&results);
    for entry in traffic
        .sources
        .iter()
        .flat_map(|source| source.entries.clone())
    {
        let (before, after) = (old.is_rejected(entry), new.is_rejected(entry));
        let change = &mut changes[traffic.table.classes.get(entry as usize) as usize];
        change.newly_rejected += u64::from(after && !before);
        change.newly_admitted += u64::from(before && !after);
    }
    newly_hit(&results)
        .for_each(|client| changes[class_of(client) as usize].clients_newly_hit += 1);
    let new = &mut results.policies[1];
    for (class, change) in new.classes.iter_mut().zip(changes) {
        class.change = change;
        new.total.change.newly_rejected += change.newly_rejected;
        new.total.change.newly_admitted += change.newly_admitted;
        new.total.change.clients_newly_hit += change.clients_newly_hit;
    }
    results
}

fn finding(results: &Results) -> String {
    let total = &results.policies[1].total;
    format!(
        "The new config newly rejects {}, newly admits {}, and newly hits {} of {}.",
        counted(total.change.newly_rejected, "request"),
        grouped(total.change.newly_admitted),
        grouped(total.change.clients_newly_hit),
        counted(total.clients, "client")
    )
}

/// Both configs side by side, by class if several have requests.
fn overview(results: &Results) -> Table {
    use metric::*;
    let metrics = [
        OFFERED,
        DELAYED,
        REJECTED,
        CLIENTS_HIT,
        NEWLY_REJECTED,
        NEWLY_ADMITTED,
        CLIENTS_NEWLY_HIT,
    ];
    let classes = results.policies[1]
        .classes
        .iter()
        .filter(|class| class.clients > 0);
    if (2..=MOST_SHOWN).contains(&classes.count()) {
        summary::by_class(results, &metrics)
    } else {
        summary::by_policy(&results.policies, &metrics)
    }
}
