//! `limsim sla`: how much downtime a target allows.

use anyhow::{Context, bail, ensure};
use rust_decimal::Decimal;

use super::workflow::{Block, Printout, Status};
use crate::output::table::{Cell, Table};
use crate::sla::prometheus::Indicator;
use crate::sla::{Alert, Availability, Calendar, Downtime, Nines, Span, System};
use crate::units::{Nanos, Rate};

/// An availability that was worked out is rounded for people if it has more decimal places than this.
const MAX_DERIVED_PLACES: u32 = 8;

/// The ways to state a target.
#[derive(Debug, Clone)]
pub enum Target {
    /// Availabilities to compare. Without any, they are two to six nines.
    Levels(Vec<Availability>),
    /// So much downtime in each period.
    Downtime(Nanos, Span),
    /// The availability of a system of independent parts.
    System(System),
}

#[derive(Debug, Clone)]
pub struct Options {
    pub target: Target,
    /// The period of interest.
    pub per: Option<Span>,
    pub calendar: Calendar,
    /// The traffic, to give the error budget in requests.
    pub rate: Option<Rate>,
    /// What an outage costs, to give the money at stake.
    pub cost: Option<Rate>,
    /// Whether to add burn-rate alerts.
    pub alerts: bool,
    /// If given, the alerts are printed as Prometheus rules, and nothing else is.
    pub prometheus: Option<Indicator>,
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

pub fn run(options: &Options) -> anyhow::Result<Printout> {
    let targets = options.targets()?;
    let alerts = options.alerts_for(&targets)?;
    let mut printout = Printout::new(options.data(&targets, &alerts)?, Status::Success);
    if let Some(indicator) = &options.prometheus {
        let [target] = targets[..] else {
            bail!("--prometheus needs a single target, such as --availability 99.9");
        };
        let alerts: Vec<_> = alerts.iter().map(|(_, alert)| *alert).collect();
        let rules = indicator.rules(target, options.alert_span(), &alerts);
        let lines = rules.lines().map(String::from).collect();
        printout.blocks.push(Block::Code(lines));
    } else if let [target] = targets[..] {
        printout.blocks.push(options.by_period(target)?);
    } else {
        for measure in options.measures() {
            printout.blocks.push(options.by_target(&targets, measure)?);
        }
    }
    if options.alerts && options.prometheus.is_none() {
        printout.blocks.push(options.alert_table(&alerts));
    }
    for (target, alert) in alerts {
        if alert.error_rate >= Decimal::ONE {
            printout.footer.push(format!(
                "warning: at {target} the alert over {} can never fire, even in a full outage",
                alert.long_window
            ));
        }
    }
    Ok(printout)
}

impl Options {
    fn targets(&self) -> anyhow::Result<Vec<Availability>> {
        Ok(match &self.target {
            Target::Levels(levels) if levels.is_empty() => (2..=6)
                .map(|count| Nines::whole(count).availability())
                .collect(),
            Target::Levels(levels) => levels.clone(),
            Target::System(system) => vec![system.availability()],
            Target::Downtime(downtime, per) => {
                match Availability::of_downtime(*downtime, per.length(self.calendar)) {
                    Some(target) => vec![target],
                    None => bail!("--downtime {downtime} is longer than its period, --per {per}"),
                }
            }
        })
    }

    fn spans(&self) -> Vec<Span> {
        let mut spans = match self.per {
            Some(_) if !matches!(self.target, Target::Downtime(..)) => Vec::new(),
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

    fn alerts_for(&self, targets: &[Availability]) -> anyhow::Result<Vec<(Availability, Alert)>> {
        let mut alerts = Vec::new();
        for &target in targets.iter().filter(|_| self.alerts) {
            let has_budget = !target.error_rate().is_zero();
            ensure!(
                has_budget,
                "--alerts needs an error budget, and 100% has none"
            );
            let of_target = Alert::for_target(target, self.alert_span().length(self.calendar));
            ensure!(
                !of_target.is_empty(),
                "--alerts needs a period of 1h or more"
            );
            alerts.extend(of_target.into_iter().map(|alert| (target, alert)));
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

    fn by_period(&self, target: Availability) -> anyhow::Result<Block> {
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
        let origin = match &self.target {
            Target::System(system) => format!("With independent failures, {system} has"),
            Target::Downtime(downtime, per) => format!("{downtime} of downtime per {per} leaves"),
            Target::Levels(_) => "Target:".into(),
        };
        let nines = target.nines().map(|nines| format!(" ({nines})"));
        let nines = nines.unwrap_or_default();
        let is_long = target.percent().scale() > MAX_DERIVED_PLACES;
        let shown = match self.target {
            Target::System(_) | Target::Downtime(..) if is_long => target.rounded(),
            _ => target,
        };
        let caption = format!("{origin} {shown} availability{nines}");
        Ok(Block::Table(Some(caption), table))
    }

    fn by_target(&self, targets: &[Availability], measure: Measure) -> anyhow::Result<Block> {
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
        let mut caption = measure.heading() + ":";
        caption[..1].make_ascii_uppercase();
        Ok(Block::Table(Some(caption), table))
    }

    fn alert_table(&self, alerts: &[(Availability, Alert)]) -> Block {
        let short = |number: Decimal| number.round_sf(4).unwrap_or(number).normalize();
        let percent = |share: Decimal| format!("{}%", short(share * Decimal::ONE_HUNDRED)).into();
        let mut table = Table::default();
        for (target, alert) in alerts {
            table.push_named([
                ("target", target.to_string().into()),
                ("severity", alert.severity.to_string().into()),
                ("burn rate", Cell::Exact(short(alert.burn_rate))),
                ("long window", alert.long_window.to_string().into()),
                ("short window", alert.short_window.to_string().into()),
                ("error rate", percent(alert.error_rate)),
                ("budget spent", percent(alert.budget_spent)),
            ]);
        }
        let caption = format!(
            "Alerts for a budget per {}. Each fires while both windows are above its error rate:",
            self.alert_span()
        );
        Block::Table(Some(caption), table)
    }
}
