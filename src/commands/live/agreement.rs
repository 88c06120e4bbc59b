//! How often each model gave the same verdict as the server.

use super::verdicts::ServerVerdicts;
use crate::output::phrases::policy_name;
use crate::output::table::{Cell, Table};
use crate::scenario::Scenario;
use crate::sim::{Decision, FinalVerdict, Log};
use crate::units::{Nanos, grouped, percent};

/// One model against the server, over the measured requests on which the server gave a verdict.
#[derive(Debug, Default)]
struct Agreement {
    policy: String,
    /// All measured requests, whether or not the server gave a verdict.
    sent: u64,
    compared: u64,
    only_model_admitted: u64,
    only_live_admitted: u64,
    /// The second of the latest request, and how many more the model admitted in it.
    second: u64,
    surplus: i64,
    /// The sum of the absolute surpluses of all earlier seconds.
    unmatched: u64,
}

impl Agreement {
    fn record(&mut self, at: Nanos, model_admits: bool, live_admits: bool) {
        let second = at.0 / Nanos::SECOND.0;
        if std::mem::replace(&mut self.second, second) != second {
            self.unmatched += std::mem::take(&mut self.surplus).unsigned_abs();
        }
        self.compared += 1;
        self.only_model_admitted += u64::from(model_admits && !live_admits);
        self.only_live_admitted += u64::from(live_admits && !model_admits);
        self.surplus += i64::from(model_admits) - i64::from(live_admits);
    }

    fn agreed(&self) -> u64 {
        self.compared - self.only_model_admitted - self.only_live_admitted
    }

    /// How many verdicts agree if it does not matter which of a second's requests were admitted.
    fn agreed_in_number(&self) -> u64 {
        self.compared - self.unmatched - self.surplus.unsigned_abs()
    }

    fn of_compared(&self, count: u64) -> f64 {
        count as f64 / self.compared as f64
    }

    fn of_sent(&self) -> f64 {
        self.agreed() as f64 / self.sent as f64
    }

    fn describe(&self) -> String {
        let is_all = self.compared == self.sent;
        let which = if is_all {
            "requests"
        } else {
            "the requests with a verdict"
        };
        let mut text = format!(
            "{} agreed with the server on {} of {which} ({} of {})",
            policy_name(&self.policy),
            percent(self.of_compared(self.agreed())),
            grouped(self.agreed()),
            grouped(self.compared),
        );
        if !is_all {
            text += &format!(
                ", which is {} of the {} sent",
                percent(self.of_sent()),
                grouped(self.sent)
            );
        }
        if self.agreed_in_number() > self.agreed() {
            let in_number = percent(self.of_compared(self.agreed_in_number()));
            text += &format!(", and on {in_number} by the number admitted each second");
        }
        text + "."
    }
}

#[derive(Debug)]
pub struct Agreements {
    measure_from: Nanos,
    models: Vec<Agreement>,
}

impl Agreements {
    pub(super) fn new(scenario: &Scenario) -> Self {
        let models = scenario.plan.policies.iter().map(|policy| Agreement {
            policy: policy.name.clone(),
            ..Agreement::default()
        });
        Self {
            measure_from: scenario.settings.measured.start,
            models: models.collect(),
        }
    }

    /// A log for each model, which passes its decisions on to the one in `next_logs`, if any.
    pub(super) fn logs<'a>(
        &'a mut self,
        verdicts: ServerVerdicts<'a>,
        next_logs: Vec<Log<'a>>,
    ) -> Vec<Log<'a>> {
        let (mut next_logs, from) = (next_logs.into_iter(), self.measure_from);
        let admits = |verdict| matches!(verdict, FinalVerdict::Admit(_));
        let log = |model: &'a mut Agreement| -> Log<'a> {
            let mut next_log = next_logs.next();
            Box::new(move |decision: &Decision| {
                let request = decision.request;
                model.sent += u64::from(request.at >= from);
                if let Some(live) = verdicts.verdict(request).filter(|_| request.at >= from) {
                    model.record(request.at, admits(decision.verdict), admits(live));
                }
                next_log.as_mut().map_or(Ok(()), |log| log(decision))
            })
        };
        self.models.iter_mut().map(log).collect()
    }

    /// Why no model reaches `least`, if none does. A request without a verdict agrees with none.
    pub fn shortfall(&self, least: f64) -> Option<String> {
        let is_reached = self.models.iter().any(|model| model.of_sent() >= least);
        (!is_reached).then(|| {
            let least = percent(least);
            format!("No model agreed with the server on {least} of the requests sent.")
        })
    }

    pub fn table(&self) -> Table {
        let mut table = Table::new([
            "policy",
            "compared",
            "agreed",
            "agreement",
            "only_model_admitted",
            "only_live_admitted",
            "agreement_by_second",
        ]);
        for model in &self.models {
            table.push([
                model.policy.as_str().into(),
                model.compared.into(),
                model.agreed().into(),
                Cell::share(model.agreed(), model.compared),
                model.only_model_admitted.into(),
                model.only_live_admitted.into(),
                Cell::share(model.agreed_in_number(), model.compared),
            ]);
        }
        table
    }

    pub fn sentences(&self) -> Vec<String> {
        let compared = self.models.iter().filter(|model| model.compared > 0);
        compared.map(Agreement::describe).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn verdicts_that_swap_within_a_second_agree_in_number() {
        let mut model = Agreement::default();
        for (ms, model_admits, live_admits) in [
            (0, true, true),
            (100, true, false),
            (200, false, true),
            (900, true, false),
            (1_000, false, true),
            (1_100, false, false),
        ] {
            model.record(Nanos::from_millis(ms), model_admits, live_admits);
        }
        assert_eq!((model.agreed(), model.agreed_in_number()), (2, 4));
    }
}
