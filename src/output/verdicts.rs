//! Decisions for people: runs of equal verdicts, a line each.

use std::collections::BTreeSet;
use std::mem::discriminant;

use super::decisions::Rows;
use super::table::{Cell, Table};
use crate::metrics::Results;
use crate::request::KeyBy;
use crate::scenario::Scenario;
use crate::sim::{Decision, FinalVerdict, Log, Options};
use crate::units::{Cost, Nanos, grouped};

/// The least and the most of some times.
#[derive(Debug, Clone, Copy)]
struct Between(Nanos, Nanos);

impl Between {
    fn widen(&mut self, other: Self) {
        *self = Self(self.0.min(other.0), self.1.max(other.1));
    }

    fn text(self) -> String {
        match (self.0.rounded(), self.1.rounded()) {
            (least, most) if least == most => least.to_string(),
            (least, most) => format!("{least} to {most}"),
        }
    }
}

#[derive(Debug, Clone, Copy)]
enum Verdict {
    Immediate,
    Delayed(Between),
    RejectedFor(Between),
    /// No retry would pass, or the limiter cannot tell when.
    Rejected,
}

impl Verdict {
    fn of(verdict: FinalVerdict) -> Self {
        match verdict {
            FinalVerdict::Admit(Nanos::ZERO) => Self::Immediate,
            FinalVerdict::Admit(wait) => Self::Delayed(Between(wait, wait)),
            FinalVerdict::Reject(Some(wait)) => Self::RejectedFor(Between(wait, wait)),
            FinalVerdict::Reject(None) => Self::Rejected,
        }
    }

    fn text(self) -> String {
        match self {
            Self::Immediate => "immediate".into(),
            Self::Delayed(wait) => format!("delayed {}", wait.text()),
            Self::RejectedFor(wait) => format!("rejected, retry after {}", wait.text()),
            Self::Rejected => "rejected".into(),
        }
    }
}

/// Requests in a row that met the same verdict.
#[derive(Debug)]
struct Run {
    first: u64,
    count: u64,
    arrivals: Between,
    /// If they all have the same.
    key: Option<String>,
    cost: Option<Cost>,
    verdict: Verdict,
    /// The first one's.
    reason: String,
}

impl Run {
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

/// Gathers the first runs of one policy.
struct VerdictCollector<'a> {
    rows: Rows<'a>,
    starts_run: &'a (dyn Fn(u64) -> bool + Sync),
    most: usize,
    runs: Vec<Run>,
    is_full: bool,
}

impl VerdictCollector<'_> {
    fn record(&mut self, decision: Decision) {
        if self.is_full {
            return;
        }
        let (request, verdict) = (decision.request, Verdict::of(decision.verdict));
        let (key, arrival) = (self.rows.key(&decision), Between(request.at, request.at));
        if let Some(run) = self.runs.last_mut()
            && discriminant(&run.verdict) == discriminant(&verdict)
            && !(self.starts_run)(request.number)
        {
            run.count += 1;
            run.arrivals.widen(arrival);
            run.key.take_if(|own| *own != key);
            run.cost.take_if(|own| *own != decision.cost);
            if let (
                Verdict::Delayed(waits) | Verdict::RejectedFor(waits),
                Verdict::Delayed(wait) | Verdict::RejectedFor(wait),
            ) = (&mut run.verdict, verdict)
            {
                waits.widen(wait);
            }
        } else if self.runs.len() == self.most {
            self.is_full = true;
        } else {
            self.runs.push(Run {
                first: request.number,
                count: 1,
                arrivals: arrival,
                key: Some(key.into_owned()),
                cost: Some(decision.cost),
                verdict,
                reason: decision.reason,
            });
        }
    }
}

/// The first `most` runs of each policy.
fn runs(
    scenario: &Scenario,
    most: usize,
    starts_run: &(dyn Fn(u64) -> bool + Sync),
) -> anyhow::Result<(Vec<Vec<Run>>, Results)> {
    let mut recorders: Vec<_> = (scenario.plan.policies.iter())
        .map(|policy| VerdictCollector {
            rows: Rows::new(policy, &scenario.traffic),
            starts_run,
            most,
            runs: Vec::new(),
            is_full: false,
        })
        .collect();
    let logs = recorders.iter_mut().map(|recorder| {
        Box::new(move |decision| {
            recorder.record(decision);
            Ok(())
        }) as Log<'_>
    });
    let options = Options {
        logs: logs.collect(),
        ..Options::default()
    };
    let results = scenario.run(options)?;
    let runs = recorders.into_iter().map(|recorder| recorder.runs);
    Ok((runs.collect(), results))
}

/// What the policies of a scenario without retries said to its first requests.
pub struct Verdicts {
    /// With one policy it holds the reasons too. Several stand side by side.
    pub table: Table,
    /// With several policies, the reason for each of their runs.
    pub reasons: Option<Table>,
    /// How many requests the table covers.
    pub shown: u64,
    pub results: Results,
}

impl Verdicts {
    /// In at most `lines` rows. With `each`, every request has its own.
    pub fn new(scenario: &Scenario, lines: usize, each: bool) -> anyhow::Result<Self> {
        let (own, results) = runs(scenario, lines, &|_| each)?;
        let names = scenario.plan.policies.iter().map(|policy| &*policy.name);
        let reason = if own.iter().flatten().any(|run| run.count > 1) {
            "reason (for the first)"
        } else {
            "reason"
        };
        // A line ends where any policy's verdict changes, which only a first run can show.
        let starts: BTreeSet<u64> = own.iter().flatten().map(|run| run.first).collect();
        let aligned = (own.len() > 1)
            .then(|| runs(scenario, lines, &|request| starts.contains(&request)))
            .transpose()?;
        let columns = aligned.as_ref().map_or(&own, |(runs, _)| runs);
        let shown = columns[0].iter().map(|run| run.count).sum();

        let mut table = requests(scenario, &columns[0]);
        let mut add = |name: &str, runs: &[Run], text: fn(&Run) -> String| {
            table.columns.push(name.into());
            for (row, run) in table.rows.iter_mut().zip(runs) {
                row.push(text(run).into());
            }
        };
        let mut reasons = None;
        if let [runs] = &own[..] {
            add("verdict", runs, |run| run.verdict.text());
            add(reason, runs, |run| run.reason.clone());
        } else {
            let reasons = reasons.insert(Table::new(["limiter", "requests", reason]));
            for ((name, column), own) in names.zip(columns).zip(&own) {
                add(name, column, |run| run.verdict.text());
                for run in own.iter().take_while(|run| run.first < shown) {
                    reasons.push([name.into(), run.requests().into(), (*run.reason).into()]);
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
fn requests(scenario: &Scenario, runs: &[Run]) -> Table {
    let mut table = Table::new(["requests", "count", "at", "key", "cost"]);
    for run in runs {
        table.push([
            run.requests().into(),
            Cell::Count(run.count),
            run.arrivals.text().into(),
            run.key.as_deref().unwrap_or("various").into(),
            run.cost
                .map_or("various".into(), |cost| Cell::Count(cost.into())),
        ]);
    }
    let traffic = &scenario.traffic;
    let mut shown = vec!["requests", "count", "at"];
    let has_clients = traffic.feeds.iter().any(|feed| feed.clients.len() > 1);
    let is_keyed = (scenario.plan.stages()).any(|part| part.key != KeyBy::Global);
    shown.extend((has_clients || is_keyed).then_some("key"));
    shown.extend(traffic.catalog.has_costs().then_some("cost"));
    table.select(&shown)
}
