//! `limsim sla`: how much downtime a target allows.

use anyhow::{Context, bail, ensure};
use rust_decimal::Decimal;

use super::Status;
use super::print::{Output, note};
use crate::output::table::{Cell, Table};
use crate::sla::{Alert, Availability, Calendar, Downtime, Nines, Span, System};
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
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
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

/// One way to count what a target allows.
#[derive(Debug, Clone, Copy)]
enum Measure {
    Time,
    Requests(Rate),
    Money(Rate),
}

impl Measure {
    fn column(self) -> &'static str {
        match self {
            Self::Time => "downtime_s",
            Self::Requests(_) => "error_budget_requests",
            Self::Money(_) => "cost",
        }
    }

    fn heading(self) -> String {
        match self {
            Self::Time => "downtime allowed".into(),
            Self::Requests(rate) => format!("failed requests at {rate}"),
            Self::Money(rate) => format!("cost at {rate}"),
        }
    }

    fn exact(self, downtime: Downtime) -> anyhow::Result<Decimal> {
        let amount = match self {
            Self::Time => Some(downtime.seconds()),
            // A part of a request cannot fail.
            Self::Requests(rate) => downtime.loss_at(rate).map(|lost| lost.floor()),
            Self::Money(rate) => downtime.loss_at(rate),
        };
        amount.with_context(|| format!("too large to work out: {}", self.heading()))
    }

    fn readable(self, downtime: Downtime) -> anyhow::Result<Cell> {
        let amount = self.exact(downtime)?;
        Ok(match (self, u64::try_from(amount)) {
            (Self::Time, _) => downtime.to_string().into(),
            (Self::Money(_), _) => Cell::Real(amount.as_f64()),
            (Self::Requests(_), Ok(count)) => count.into(),
            (Self::Requests(_), Err(_)) => Cell::Exact(amount),
        })
    }
}

impl Args {
    pub fn execute(self) -> anyhow::Result<Status> {
        let targets = self.targets()?;
        let alerts = self.ladders(&targets)?;
        if !self.output.format.is_for_people() {
            self.output.table(&self.data(&targets, &alerts)?)?;
        } else {
            match targets[..] {
                [target] => self.show_one(target)?,
                _ => self.show_several(&targets)?,
            }
            if self.alerts {
                self.show_alerts(&alerts)?;
            }
        }
        for (target, alert) in alerts {
            if alert.error_rate >= Decimal::ONE {
                note(format_args!(
                    "warning: at {target} the alert over {} can never fire, even in a full outage",
                    alert.long_window
                ));
            }
        }
        Ok(Status::Success)
    }

    fn targets(&self) -> anyhow::Result<Vec<Availability>> {
        let mut targets = self.availability.clone();
        targets.extend(self.nines.iter().map(|nines| nines.availability()));
        targets.extend(self.compose.iter().map(System::availability));
        if let Some((downtime, per)) = self.downtime.zip(self.per) {
            match Availability::of_downtime(downtime, per.length(self.calendar)) {
                Some(target) => targets.push(target),
                None => bail!("--downtime {downtime} is longer than its period, --per {per}"),
            }
        }
        if targets.is_empty() {
            targets.extend((2..=6).map(|count| Nines::whole(count).availability()));
        }
        Ok(targets)
    }

    fn spans(&self) -> Vec<Span> {
        let mut spans = match self.per {
            Some(_) if self.downtime.is_none() => Vec::new(),
            _ => Span::NAMED.to_vec(),
        };
        spans.extend(self.per.filter(|per| !spans.contains(per)));
        spans
    }

    fn measures(&self) -> impl Iterator<Item = Measure> {
        let requests = self.rate.map(Measure::Requests);
        let money = self.cost.map(Measure::Money);
        [Some(Measure::Time), requests, money].into_iter().flatten()
    }

    fn alert_span(&self) -> Span {
        self.per.unwrap_or(Span::Month)
    }

    fn ladders(&self, targets: &[Availability]) -> anyhow::Result<Vec<(Availability, Alert)>> {
        let mut alerts = Vec::new();
        for &target in targets.iter().filter(|_| self.alerts) {
            let has_budget = !target.error_rate().is_zero();
            ensure!(
                has_budget,
                "--alerts needs an error budget, and 100% has none"
            );
            let ladder = Alert::ladder(target, self.alert_span().length(self.calendar));
            ensure!(!ladder.is_empty(), "--alerts needs a period of 1h or more");
            alerts.extend(ladder.into_iter().map(|alert| (target, alert)));
        }
        Ok(alerts)
    }

    /// One table for programs: a row per period or, if there are any, per alert.
    fn data(
        &self,
        targets: &[Availability],
        alerts: &[(Availability, Alert)],
    ) -> anyhow::Result<Table> {
        let mut columns = vec!["availability_percent", "period", "period_s"];
        columns.extend(self.measures().map(Measure::column));
        let budget = |target: Availability, span: Span| {
            let length = span.length(self.calendar);
            let percent = Cell::Exact(target.percent());
            let mut row = vec![percent, span.to_string().into(), length.get().into()];
            for measure in self.measures() {
                row.push(Cell::Exact(measure.exact(target.downtime(length))?));
            }
            anyhow::Ok(row)
        };
        if !self.alerts {
            let mut table = Table::new(columns);
            for &target in targets {
                for span in self.spans() {
                    table.push(budget(target, span)?);
                }
            }
            return Ok(table);
        }
        columns.extend(["severity", "long_window_s", "short_window_s"]);
        columns.extend(["burn_rate", "error_rate", "budget_spent"]);
        let mut table = Table::new(columns);
        for &(target, alert) in alerts {
            let mut row = budget(target, self.alert_span())?;
            row.push(alert.severity.to_string().into());
            row.extend([alert.long_window, alert.short_window].map(Cell::from));
            row.extend([alert.burn_rate, alert.error_rate, alert.budget_spent].map(Cell::Exact));
            table.push(row);
        }
        Ok(table)
    }

    fn show_one(&self, target: Availability) -> anyhow::Result<()> {
        let headings = ["period".into(), "days".into()].into_iter();
        let mut table = Table::new(headings.chain(self.measures().map(Measure::heading)));
        for span in self.spans() {
            let length = span.length(self.calendar);
            let days = length.get().as_secs_decimal() / Nanos::DAY.as_secs_decimal();
            let mut row = vec![span.to_string().into(), Cell::Exact(days.round_dp(6))];
            for measure in self.measures() {
                row.push(measure.readable(target.downtime(length))?);
            }
            table.push(row);
        }
        let origin = match (&self.compose, self.downtime.zip(self.per)) {
            (Some(system), _) => format!("With independent failures, {system} has"),
            (_, Some((downtime, per))) => format!("{downtime} of downtime per {per} leaves"),
            _ => "Target:".into(),
        };
        let nines = target.nines().map(|nines| format!(" ({nines})"));
        let nines = nines.unwrap_or_default();
        (self.output).say(format_args!("{origin} {target} availability{nines}"))?;
        self.output.say("")?;
        self.output.table(&table)
    }

    fn show_several(&self, targets: &[Availability]) -> anyhow::Result<()> {
        for (index, measure) in self.measures().enumerate() {
            let headings = ["nines".into(), "availability".into()].into_iter();
            let mut table = Table::new(headings.chain(self.spans().iter().map(Span::to_string)));
            for target in targets {
                let nines = target.nines().map(|nines| Cell::Exact(nines.count()));
                let mut row = vec![nines.into(), target.to_string().into()];
                for span in self.spans() {
                    row.push(measure.readable(target.downtime(span.length(self.calendar)))?);
                }
                table.push(row);
            }
            if index > 0 {
                self.output.say("")?;
            }
            let mut heading = measure.heading();
            heading[..1].make_ascii_uppercase();
            self.output.say(format_args!("{heading}:"))?;
            self.output.say("")?;
            self.output.table(&table)?;
        }
        Ok(())
    }

    fn show_alerts(&self, alerts: &[(Availability, Alert)]) -> anyhow::Result<()> {
        let short = |number: Decimal| number.round_sf(4).unwrap_or(number).normalize();
        let percent = |share: Decimal| format!("{}%", short(share * Decimal::ONE_HUNDRED)).into();
        let mut table = Table::new([
            "target",
            "severity",
            "burn rate",
            "long window",
            "short window",
            "error rate",
            "budget spent",
        ]);
        for (target, alert) in alerts {
            table.push([
                target.to_string().into(),
                alert.severity.to_string().into(),
                Cell::Exact(short(alert.burn_rate)),
                alert.long_window.to_string().into(),
                alert.short_window.to_string().into(),
                percent(alert.error_rate),
                percent(alert.budget_spent),
            ]);
        }
        self.output.say("")?;
        self.output.say(format_args!(
            "Alerts for a budget per {}. Each fires while both windows are above its error rate:",
            self.alert_span()
        ))?;
        self.output.say("")?;
        self.output.table(&table)
    }
}
