//! The flags of `limsim sla`.

use super::choices::choices;
use super::print::Output;
use crate::commands::sla::{self, Target};
use crate::commands::workflow::Status;
use crate::sla::{Availability, Calendar, Nines, Span, System};
use crate::units::{Nanos, Rate};

const EXAMPLES: &str = "\
Examples:
  limsim sla --nines 4
  limsim sla --availability 99.95 --rate 5000/s --cost 1000/s --alerts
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
        let options = sla::Options {
            target,
            per: self.per,
            calendar: self.calendar,
            rate: self.rate,
            cost: self.cost,
            alerts: self.alerts,
        };
        self.output.print(sla::run(&options)?)
    }
}
