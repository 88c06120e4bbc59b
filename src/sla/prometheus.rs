//! Burn-rate alerts as a Prometheus rule file.

use std::fmt::Write;
use std::str::FromStr;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use rust_decimal::Decimal;

use super::{Alert, Availability, Span};
use crate::units::{Nanos, UnitError};

/// A PromQL selector of counters, such as `http_requests_total{code=~"5.."}`.
#[derive(Debug, Clone)]
pub struct Selector(String);

impl FromStr for Selector {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        static SELECTOR: LazyLock<Regex> = LazyLock::new(|| {
            let value = r#""([^"\\\pC]|\\[\\"])*"|'([^'\\\pC]|\\[\\'])*'|`[^`\pC]*`"#;
            let matcher = format!(" *{LABEL} *(=|!=|=~|!~) *({value}) *");
            let matchers = format!(r"\{{{matcher}(,{matcher})*(, *)?\}}");
            let name = "[a-zA-Z_:][a-zA-Z0-9_:]*";
            Regex::new(&format!("^({name}( *{matchers})?|{matchers})$")).expect("a valid pattern")
        });
        if SELECTOR.is_match(text.trim()) {
            return Ok(Self(text.trim().into()));
        }
        Err(UnitError(
            "expected a counter's name and any labels, with no function or range, and in single \
             quotes so that the shell keeps the double ones: 'http_requests_total{code=~\"5..\"}'"
                .into(),
        ))
    }
}

const LABEL: &str = "[a-zA-Z_][a-zA-Z0-9_]*";

/// The name of a Prometheus label.
#[derive(Debug, Clone)]
pub struct Label(String);

impl FromStr for Label {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        let label = Regex::new(&format!("^{LABEL}$")).expect("a valid pattern");
        if label.is_match(text) {
            return Ok(Self(text.into()));
        }
        Err(UnitError("a label has only letters, digits and `_`".into()))
    }
}

/// The part of all requests that the user counts.
#[derive(Debug, Clone)]
pub enum Counted {
    Errors(Selector),
    Good(Selector),
}

/// How the user's Prometheus measures a service.
#[derive(Debug, Clone)]
pub struct Indicator {
    /// Tells these rules apart from those of other targets.
    pub name: String,
    pub requests: Selector,
    pub counted: Counted,
    /// Each value of these labels has an error budget of its own.
    pub by: Vec<Label>,
}

impl Indicator {
    /// A rule that records the error rate for each window, and then one for each alert.
    pub fn rules(&self, target: Availability, period: Span, alerts: &[Alert]) -> String {
        // A JSON string is also a valid string in YAML and in PromQL. Labels are templates, so
        // their braces are replaced.
        let name = serde_json::Value::from(self.name.replace(['{', '}'], "_"));
        let record = |window: Nanos| format!("slo:error_rate:ratio_rate{window}");
        let mut yaml = format!("groups:\n  - name: {name}\n    rules:\n");
        let windows = alerts
            .iter()
            .flat_map(|alert| [alert.short_window, alert.long_window]);
        for window in windows.sorted().dedup() {
            let (record, rate) = (record(window), self.error_rate(window));
            _ = write!(
                yaml,
                "      - record: {record}
        expr: |
          {rate}
        labels:
          slo: {name}
"
            );
        }
        for alert in alerts {
            let (severity, long_window) = (alert.severity, alert.long_window);
            let threshold = alert.error_rate.round_sf(6).unwrap_or_default().normalize();
            let [long, short] = [long_window, alert.short_window]
                .map(|window| format!("{}{{slo={name}}} > {threshold}", record(window)));
            let spent = (alert.budget_spent * Decimal::ONE_HUNDRED).normalize();
            _ = write!(
                yaml,
                "      - alert: ErrorBudgetBurn
        expr: |
          {long}
          and {short}
        labels:
          severity: {severity}
          window: {long_window}
        annotations:
          summary: Over {spent}% of the error budget of {target} per {period} went in {long_window}.
"
            );
        }
        yaml
    }

    fn error_rate(&self, window: Nanos) -> String {
        let by = match self.by.iter().map(|label| &label.0).join(", ") {
            labels if labels.is_empty() => labels,
            labels => format!(" by ({labels}) "),
        };
        let rate = |counter: &Selector| format!("sum{by}(rate({}[{window}]))", counter.0);
        let all = rate(&self.requests);
        match &self.counted {
            Counted::Errors(errors) => format!("{} / {all}", rate(errors)),
            // A counter has no series until its first event, as after a restart into an outage.
            Counted::Good(good) => format!("1 - ({} or 0 * {all}) / {all}", rate(good)),
        }
    }
}
