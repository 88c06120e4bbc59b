//! The table of `try`, with a line for each group of consecutive requests that got the same verdict.

use std::collections::BTreeSet;

use crate::metrics::Results;
use crate::output::decisions::Rows;
use crate::output::table::{Cell, Table};
use crate::request::KeyBy;
use crate::scenario::Scenario;
use crate::sim::{Decision, FinalVerdict, Log, Options};
use crate::units::{Cost, Nanos, grouped};

/// The shortest and the longest of some times.
#[derive(Debug, Clone, Copy)]
struct TimeRange(Nanos, Nanos);

impl TimeRange {
    fn include(&mut self, time: Nanos) {
        *self = Self(self.0.min(time), self.1.max(time));
    }

    fn text(self) -> String {
        match (self.0.rounded(), self.1.rounded()) {
            (least, most) if least == most => least.to_string(),
            (least, most) => format!("{least} to {most}"),
        }
    }
}

/// The words for a verdict, and the time that follows them.
fn describe(verdict: FinalVerdict) -> (&'static str, Option<Nanos>) {
    match verdict {
        FinalVerdict::Admit(Nanos::ZERO) => ("immediate", None),
        FinalVerdict::Admit(wait) => ("delayed", Some(wait)),
        FinalVerdict::Reject(Some(wait)) => ("rejected, retry after", Some(wait)),
        FinalVerdict::Reject(None) => ("rejected", None),
    }
}

/// Consecutive requests that got the same verdict.
#[derive(Debug)]
struct Group {
    first: u64,
    count: u64,
    arrivals: TimeRange,
    /// The key and the cost are set only if all the requests share them.
    key: Option<Cell>,
    cost: Option<Cost>,
    verdict: &'static str,
    waits: Option<TimeRange>,
    /// The reason for the first request's verdict.
    reason: String,
}

impl Group {
    fn verdict(&self) -> String {
        match self.waits {
            Some(waits) => format!("{} {}", self.verdict, waits.text()),
            None => self.verdict.into(),
        }
    }

    fn requests(&self) -> String {
        match self.count {
            1 => grouped(self.first + 1),
            count => format!(
                "{}-{}",
                grouped(self.first + 1),
                grouped(self.first + count)
            ),
        }
    }
}

/// Gathers the first groups of one policy.
struct VerdictCollector<'a> {
    rows: Rows<'a>,
    starts_group: &'a (dyn Fn(u64) -> bool + Sync),
    most: usize,
    groups: Vec<Group>,
    is_full: bool,
}

impl VerdictCollector<'_> {
    fn record(&mut self, decision: &Decision) {
        if self.is_full {
            return;
        }
        let (verdict, wait) = describe(decision.verdict);
        let (request, key) = (decision.request, self.rows.key(decision));
        if let Some(group) = self.groups.last_mut()
            && group.verdict == verdict
            && !(self.starts_group)(request.number)
        {
            group.count += 1;
            group.arrivals.include(request.at);
            group.key.take_if(|own| *own != key);
            group.cost.take_if(|own| *own != decision.cost);
            if let Some((waits, wait)) = group.waits.as_mut().zip(wait) {
                waits.include(wait);
            }
        } else if self.groups.len() == self.most {
            self.is_full = true;
        } else {
            self.groups.push(Group {
                first: request.number,
                count: 1,
                arrivals: TimeRange(request.at, request.at),
                key: Some(key),
                cost: Some(decision.cost),
                verdict,
                waits: wait.map(|wait| TimeRange(wait, wait)),
                reason: decision.reason.clone(),
            });
        }
    }
}

/// The first `most` groups of each policy.
fn groups(
    scenario: &Scenario,
    most: usize,
    starts_group: &(dyn Fn(u64) -> bool + Sync),
) -> anyhow::Result<(Vec<Vec<Group>>, Results)> {
    let mut collectors: Vec<_> = (scenario.plan.policies.iter())
        .map(|policy| VerdictCollector {
            rows: Rows::new(policy, &scenario.traffic),
            starts_group,
            most,
            groups: Vec::new(),
            is_full: false,
        })
        .collect();
    let logs = collectors.iter_mut().map(|collector| {
        Box::new(move |decision: &Decision| {
            collector.record(decision);
            Ok(())
        }) as Log<'_>
    });
    let options = Options {
        logs: logs.collect(),
        ..Options::default()
    };
    let results = scenario.run(options)?;
    let groups = collectors.into_iter().map(|collector| collector.groups);
    Ok((groups.collect(), results))
}

/// What the policies of a scenario without retries said to its first requests.
pub struct Verdicts {
    /// The verdicts, with a column for each policy. With one policy, it holds the reasons too.
    pub table: Table,
    /// With several policies, the reason for each of their groups.
    pub reasons: Option<Table>,
    /// How many requests the table covers.
    pub shown: u64,
    pub results: Results,
}

impl Verdicts {
    /// Simulates the scenario and tabulates it in at most `lines` rows. With `each`, every request
    /// has a row of its own.
    pub fn new(scenario: &Scenario, lines: usize, each: bool) -> anyhow::Result<Self> {
        let (own, results) = groups(scenario, lines, &|_| each)?;
        let names = scenario.plan.policies.iter().map(|policy| &*policy.name);
        let reason = if own.iter().flatten().any(|group| group.count > 1) {
            "reason (for the first)"
        } else {
            "reason"
        };
        // A line ends where any policy's verdict changes, so the scenario is simulated again.
        let starts: BTreeSet<u64> = own.iter().flatten().map(|group| group.first).collect();
        let aligned = (own.len() > 1)
            .then(|| groups(scenario, lines, &|request| starts.contains(&request)))
            .transpose()?;
        let columns = aligned.as_ref().map_or(&own, |(groups, _)| groups);
        let shown = columns[0].iter().map(|group| group.count).sum();

        let mut table = requests(scenario, &columns[0]);
        let mut add = |name: &str, groups: &[Group], text: fn(&Group) -> String| {
            table.columns.push(name.into());
            for (row, group) in table.rows.iter_mut().zip(groups) {
                row.push(text(group).into());
            }
        };
        let mut reasons = None;
        if let [groups] = &own[..] {
            add("verdict", groups, Group::verdict);
            add(reason, groups, |group| group.reason.clone());
        } else {
            let reasons = reasons.insert(Table::new(["limiter", "requests", reason]));
            for ((name, column), own) in names.zip(columns).zip(&own) {
                add(name, column, Group::verdict);
                for group in own.iter().take_while(|group| group.first < shown) {
                    reasons.push([name.into(), group.requests().into(), (*group.reason).into()]);
                }
            }
        }
        Ok(Self {
            table,
            reasons,
            shown,
            results,
        })
    }
}

/// The columns that say which requests a line is about.
fn requests(scenario: &Scenario, groups: &[Group]) -> Table {
    let mut table = Table::new(["requests", "count", "at", "key", "cost"]);
    for group in groups {
        table.push([
            group.requests().into(),
            Cell::Count(group.count),
            group.arrivals.text().into(),
            group.key.clone().unwrap_or("various".into()),
            group
                .cost
                .map_or("various".into(), |cost| Cell::Count(cost.into())),
        ]);
    }
    let traffic = &scenario.traffic;
    let mut shown = vec!["requests", "count", "at"];
    let has_clients = traffic
        .sources
        .iter()
        .any(|source| source.clients.len() > 1);
    let is_keyed = (scenario.plan.stages()).any(|stage| stage.key != KeyBy::Global);
    shown.extend((has_clients || is_keyed).then_some("key"));
    shown.extend(traffic.table.has_costs().then_some("cost"));
    table.select(&shown)
}
