//! `limsim worst`: the most that one client can get through.

use std::path::Path;

use anyhow::Context;
use itertools::Itertools;
use rust_decimal::prelude::ToPrimitive;

use crate::commands::workflow::Printout;
use crate::commands::worst::{self, Bound, Figure};
use crate::config::SpecError;
use crate::limiter::worst_case::{Tactic, WorstCase};
use crate::limiter::{AlgorithmConfig, MaxWait};
use crate::output::table::{Cell, Table};
use crate::units::{Nanos, Period, grouped, significant};

/// The digits of a ratio. They are enough that 1,005 against 1,000 does not read as 1.
const RATIO_DIGITS: i32 = 4;

/// One limiter and its figures.
struct Case {
    name: String,
    key: Option<String>,
    config: AlgorithmConfig,
    spans: Vec<(Period, Figure)>,
    burst: Figure,
}

/// Finds the worst case of each SPEC within each span, and writes a trace that reaches the first.
pub fn run(
    limiters: &[String],
    spans: &[Period],
    witness: Option<&Path>,
) -> anyhow::Result<Printout> {
    let cases = limiters.iter().map(|spec| Case::read(spec, spans));
    let mut cases = cases.collect::<Result<Vec<_>, _>>()?;
    let written = witness
        .map(|path| cases[0].write_witness(path))
        .transpose()?;
    let mut printout = Printout::default();
    printout.text([verdict(&cases)]);
    printout.table(readable_table(&cases));
    printout.data = Some(data_table(&cases));
    let caveats = cases.iter().filter_map(Case::caveat).unique();
    printout.text(caveats.chain(written));
    Ok(printout)
}

/// Names the limiter that can be taken furthest over its limit.
fn verdict(cases: &[Case]) -> String {
    let ratio = |case: &Case| {
        let (span, figure) = case.main_span();
        case.ratio(span, figure).unwrap_or(f64::INFINITY)
    };
    let loosest = (cases.iter().rev()).max_by(|a, b| ratio(a).total_cmp(&ratio(b)));
    let case = loosest.expect("there is a limiter");
    let (span, figure) = case.main_span();
    let amount = match (figure.released, ratio(case)) {
        (Bound::Unbounded, _) => "any number through".into(),
        (_, f64::INFINITY) => format!("{} through in {span}", readable(figure)),
        (_, ratio) => {
            let at_least = if figure.exact { "" } else { "at least " };
            let ratio = significant(ratio, RATIO_DIGITS);
            format!("{at_least}{ratio}x its limit through in {span}")
        }
    };
    let which = if cases.len() > 1 {
        " is the loosest"
    } else {
        ""
    };
    format!("{}{which}: one client can get {amount}.", case.name)
}

impl Case {
    fn read(spec: &str, spans: &[Period]) -> Result<Self, SpecError> {
        let (stage, config) = worst::read_limiter(spec, "worst")?;
        // A client that is never rejected is never banned, so a ban changes no other worst case.
        if stage.table.contains("ban")
            && matches!(
                config.worst_case(Nanos::ZERO),
                WorstCase::Unknown(Tactic::UntilRejected)
            )
        {
            let cause = "this limiter's worst client gets rejected on purpose, which `worst` cannot combine with `ban`";
            return Err(stage.table.place_of("ban").error(cause));
        }
        let name = stage.table.contains("name").then_some(stage.name);
        let key = stage.table.text("key").map(String::from);
        let mut spans = spans.to_vec();
        if spans.is_empty() {
            spans.push(Period::SECOND);
            spans.extend(config.nominal().map(|nominal| nominal.window));
            spans.dedup();
        }
        let figure = |span| (span, worst::most_released(&config, span));
        Ok(Self {
            name: name.unwrap_or_else(|| config.to_string()),
            key: key.filter(|key| !key.eq_ignore_ascii_case("global")),
            spans: spans.into_iter().map(figure).collect(),
            burst: worst::largest_burst(&config),
            config,
        })
    }

    /// The limit's count, scaled to `span`. A limit promises nothing for a part of its period, so
    /// a shorter span is compared with the whole count.
    fn nominal(&self, span: Period) -> Option<f64> {
        let nominal = self.config.nominal()?;
        let periods = span.get().0 as f64 / nominal.window.get().0 as f64;
        Some(nominal.count.to_f64()? * periods.max(1.0))
    }

    fn ratio(&self, span: Period, figure: Figure) -> Option<f64> {
        let released = match figure.released {
            Bound::Finite(count) => count as f64,
            Bound::Unbounded => f64::INFINITY,
        };
        Some(released / self.nominal(span)?)
    }

    /// The span of the limiter's own period, or else the last span.
    fn main_span(&self) -> (Period, Figure) {
        let window = self.config.nominal().map(|nominal| nominal.window);
        let own = self.spans.iter().find(|(span, _)| window == Some(*span));
        *own.unwrap_or(&self.spans[self.spans.len() - 1])
    }

    /// How a client can get more than the figures say.
    fn caveat(&self) -> Option<String> {
        let key = self.key.as_ref()?;
        if !key.eq_ignore_ascii_case("client") {
            return Some(format!(
                "The figures are for one value of `{key}`: a client that can change it gets as much for each."
            ));
        }
        self.config.forgets_keys().then(|| {
            format!(
                "A client starts afresh each time that others make {} forget it.",
                self.name
            )
        })
    }

    /// Returns a line that says what was written.
    fn write_witness(&mut self, path: &Path) -> anyhow::Result<String> {
        let (span, figure) = &mut self.spans[0];
        let failure = || format!("cannot write a witness to {}", path.display());
        let witness = worst::witness(&self.config, *span).with_context(failure)?;
        worst::write_trace(path, &witness.requests).with_context(failure)?;
        *figure = witness.figure;
        Ok(format!(
            "Wrote {}: {} requests, of which {} releases {} within {span}.",
            path.display(),
            grouped(witness.requests.len() as u64),
            self.name,
            count(figure.released).readable(),
        ))
    }
}

fn count(released: Bound) -> Cell {
    match released {
        Bound::Finite(count) => {
            u64::try_from(count).map_or_else(|_| count.to_string().into(), Cell::Count)
        }
        Bound::Unbounded => Cell::Real(f64::INFINITY),
    }
}

fn readable(figure: Figure) -> String {
    let prefix = if figure.exact { "" } else { "at least " };
    format!("{prefix}{}", count(figure.released).readable())
}

fn readable_table(cases: &[Case]) -> Table {
    let mut table = Table::default();
    let ratio = |ratio| {
        let digits = significant(ratio, RATIO_DIGITS).parse();
        digits.map_or(Cell::Real(ratio), Cell::Exact)
    };
    let figure_cell = |figure: Figure| {
        if figure.exact {
            count(figure.released)
        } else {
            readable(figure).into()
        }
    };
    for case in cases {
        let delay = case.config.longest_delay().map(|delay| match delay {
            MaxWait::Within(delay) => delay.rounded().to_string(),
            MaxWait::Forever => "inf".into(),
        });
        for &(span, figure) in &case.spans {
            table.push_named([
                ("limiter", case.name.as_str().into()),
                ("span", span.to_string().into()),
                ("most released", figure_cell(figure)),
                (
                    "nominal",
                    case.nominal(span).map_or(Cell::Empty, Cell::Real),
                ),
                ("ratio", case.ratio(span, figure).map_or(Cell::Empty, ratio)),
                ("at once", figure_cell(case.burst)),
                ("longest delay", delay.clone().into()),
            ]);
        }
    }
    table
}

fn data_table(cases: &[Case]) -> Table {
    let mut table = Table::default();
    for case in cases {
        let delay = case.config.longest_delay().map(|delay| match delay {
            MaxWait::Within(delay) => delay.into(),
            MaxWait::Forever => Cell::Real(f64::INFINITY),
        });
        for &(span, figure) in &case.spans {
            table.push_named([
                ("span_s", span.get().into()),
                ("max_released", count(figure.released)),
                ("exact", Cell::Flag(figure.exact)),
                (
                    "nominal",
                    case.nominal(span).map_or(Cell::Empty, Cell::Real),
                ),
                (
                    "ratio",
                    case.ratio(span, figure).map_or(Cell::Empty, Cell::Real),
                ),
                ("instant_burst", count(case.burst.released)),
                ("instant_burst_exact", Cell::Flag(case.burst.exact)),
                ("longest_delay_s", delay.clone().into()),
                ("limiter", case.name.as_str().into()),
            ]);
        }
    }
    table
}
