//! The flags of `limsim sla`.

use super::choices::choices;
use super::print::Output;
use crate::commands::sla::{self, Target};
use crate::commands::workflow::Status;
use crate::sla::prometheus::{Counted, Indicator, Label, Selector};
use crate::sla::{Availability, Calendar, Nines, Span, System};
use crate::units::{Nanos, Rate};

const EXAMPLES: &str = "\
Examples:
  limsim sla --nines 4
  limsim sla --availability 99.95 --rate 5000/s --cost 1000/s --alerts
  limsim sla --nines 3 --prometheus --requests http_requests_total --errors http_errors_total
  limsim sla --downtime 43m --per month
  limsim sla --compose 'series(99.95, parallel(99.99, 99.9))'";

/// How much downtime does this target allow?
///
/// Without a target, it tabulates two to six nines.
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The target in nines, whole or half: 3.5 is 99.95%. Repeat it to compare several
    #[arg(
        long,
        group = "target",
        value_name = "N",
        allow_negative_numbers = true
    )]
    nines: Vec<Nines>,
    /// The target as a percentage, with or without %. Repeat it to compare several
    #[arg(
        long,
        group = "target",
        value_name = "PERCENT",
        allow_hyphen_values = true
    )]
    availability: Vec<Availability>,
    /// The target as downtime in each --per period, such as 43m
    #[arg(
        long,
        group = "target",
        requires = "per",
        value_name = "DURATION",
        allow_hyphen_values = true
    )]
    downtime: Option<Nanos>,
    /// The target as a system of independent parts, from series(...) and parallel(...)
    #[arg(long, group = "target", value_name = "SYSTEM")]
    compose: Option<System>,
    /// The period of interest: year, quarter, month, week, day, or a duration such as 28d
    #[arg(long, value_name = "PERIOD", allow_hyphen_values = true)]
    per: Option<Span>,
    /// How long a year, a quarter and a month are
    #[arg(long, value_parser = choices::<Calendar>(), default_value = "simple")]
    calendar: Calendar,
    /// Traffic, such as 5000/s: adds the error budget in requests
    #[arg(long, allow_hyphen_values = true)]
    rate: Option<Rate>,
    /// What an outage costs, such as 1000/s or 50000/h: adds the money at stake
    #[arg(long, value_name = "RATE", allow_hyphen_values = true)]
    cost: Option<Rate>,
    /// Add multi-window burn-rate alerts, for a month unless --per names another period
    #[arg(long)]
    alerts: bool,
    /// Print those alerts as a Prometheus rule file. It needs --requests, and --errors or --good
    #[arg(long, requires_all = ["requests", "counted"], conflicts_with_all = ["format", "rate", "cost"])]
    prometheus: bool,
    /// Your counter of all requests, such as 'http_requests_total{job="api"}'
    #[arg(long, value_name = "SELECTOR", requires = "prometheus")]
    requests: Option<Selector>,
    /// Your counter of bad requests, such as 'http_requests_total{job="api",code=~"5..|429"}'
    #[arg(
        long,
        value_name = "SELECTOR",
        group = "counted",
        requires = "prometheus"
    )]
    errors: Option<Selector>,
    /// Or your counter of good requests, such as 'request_seconds_bucket{le="0.5"}'
    #[arg(
        long,
        value_name = "SELECTOR",
        group = "counted",
        requires = "prometheus"
    )]
    good: Option<Selector>,
    /// Give each value of these labels its own error budget
    #[arg(
        long,
        value_name = "LABEL",
        value_delimiter = ',',
        requires = "prometheus"
    )]
    by: Vec<Label>,
    /// The name of the rule group, and the value of the rules' `slo` label
    #[arg(long, default_value = "availability", requires = "prometheus", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: String,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn execute(mut self) -> anyhow::Result<Status> {
        self.availability
            .extend(self.nines.iter().map(|nines| nines.availability()));
        let target = match (self.compose, self.downtime.zip(self.per)) {
            (Some(system), _) => Target::System(system),
            (_, Some((downtime, per))) => Target::Downtime(downtime, per),
            _ => Target::Levels(self.availability),
        };
        let counted = (self.errors.map(Counted::Errors)).or(self.good.map(Counted::Good));
        let options = sla::Options {
            target,
            per: self.per,
            calendar: self.calendar,
            rate: self.rate,
            cost: self.cost,
            alerts: self.alerts || self.prometheus,
            prometheus: self
                .requests
                .zip(counted)
                .map(|(requests, counted)| Indicator {
                    name: self.name,
                    requests,
                    counted,
                    by: self.by,
                }),
        };
        self.output.print(sla::run(&options)?)
    }
}
