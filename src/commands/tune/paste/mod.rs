//! The winner as configuration for nginx, HAProxy or Guava.

mod guava;
mod haproxy;
mod key;
mod nginx;

use itertools::Itertools;
use rust_decimal::prelude::ToPrimitive;

use super::Sweep;
use super::advice::misses;
use super::evaluator::Evaluation;
use crate::limiter::AlgorithmConfig;
use crate::output::report::Section;
use crate::sim::StageSpec;
use crate::units::{Period, Rate};
use key::Counting;

/// Lines of a product's configuration, and the ways in which they may not do what was simulated.
#[derive(Debug, Default)]
struct Snippet {
    lines: Vec<String>,
    caveats: Vec<String>,
}

impl Snippet {
    fn line(&mut self, line: impl Into<String>) {
        self.lines.push(line.into());
    }

    fn caveat(&mut self, caveat: impl Into<String>) {
        self.caveats.push(caveat.into());
    }
}

fn snippet(rule: &AlgorithmConfig, counting: &Counting) -> Option<(&'static str, Snippet)> {
    Some(match rule {
        AlgorithmConfig::Nginx(config) => ("nginx", nginx::snippet(config, counting)),
        AlgorithmConfig::Haproxy(config) => ("HAProxy", haproxy::snippet(config, counting)),
        AlgorithmConfig::Guava(config) => ("Guava", guava::snippet(config, counting)),
        _ => return None,
    })
}

#[derive(Debug, Default)]
pub struct Paste {
    /// What to know before pasting, or why there is nothing to paste.
    pub remarks: Vec<String>,
    /// The product's name, and its lines.
    pub code: Option<(&'static str, Vec<String>)>,
}

impl Paste {
    pub fn section(&self) -> Section {
        let (product, code) = self.code.clone().unzip();
        Section {
            title: product.map_or("Configuration".into(), |product| {
                format!("Configuration for {product}")
            }),
            lines: self.remarks.clone(),
            code: code.unwrap_or_default(),
            ..Section::default()
        }
    }
}

/// For a sweep with a winner. `proxies` are the trusted ones that may be named.
pub fn paste(sweep: &Sweep<'_>, proxies: &[String]) -> anyhow::Result<Paste> {
    let (candidate, evaluation) = sweep.pick();
    let stage = sweep.grid.limiter(candidate);
    let counting = Counting::of(&stage, &sweep.evaluator.scenario, proxies);
    let own = stage.algorithm().and_then(|rule| snippet(rule, &counting));
    let mut paste = Paste::default();
    let advice = "To get configuration to paste, tune `nginx`, `haproxy` or `guava` itself.";
    let (product, snippet) = match (own, stage.algorithm().and_then(stand_in)) {
        (Some(own), _) => own,
        (None, None) => {
            paste.remarks.push(format!(
                "nginx, HAProxy and Guava have no limiter like it. {advice}"
            ));
            return Ok(paste);
        }
        (None, Some(rule)) => {
            let (product, snippet) = snippet(&rule, &counting).expect("a stand-in is a product's");
            let nearest = format!(
                "{product} has no limiter that behaves exactly like it. The nearest, `{rule}`,"
            );
            let other = &sweep.evaluator.evaluate(vec![stage.with_algorithm(rule)])?[0];
            if !other.meets() {
                paste.remarks.push(format!(
                    "{nearest} misses {}. {advice}",
                    misses(sweep.evaluator.goal, other)
                ));
                return Ok(paste);
            }
            paste.remarks.push(format!(
                "{nearest} meets the requirements too: on this traffic it {}, and the winner {}.",
                effect(sweep, other),
                effect(sweep, evaluation)
            ));
            (product, snippet)
        }
    };
    paste.remarks.extend(counting.guess);
    paste.remarks.extend(snippet.caveats);
    paste.remarks.extend(placement(&stage));
    paste.code = Some((product, snippet.lines));
    Ok(paste)
}

fn effect(sweep: &Sweep<'_>, evaluation: &Evaluation) -> String {
    let figure = |column| sweep.evaluator.cell(evaluation, column).readable();
    format!(
        "rejects {} and delays {}",
        figure("rejected"),
        figure("delayed")
    )
}

/// The rate as a whole number a second or a minute, rounded up.
fn nginx_rate(rate: Rate) -> String {
    let (events, nanos) = rate.ratio();
    let per = |period: Period| u128::from(events) * u128::from(period.get().0);
    match per(Period::SECOND) % u128::from(nanos.0) {
        0 => format!("{}r/s", per(Period::SECOND) / u128::from(nanos.0)),
        _ => format!("{}r/m", per(Period::MINUTE).div_ceil(nanos.0.into())),
    }
}

/// The product's limiter that comes nearest to a general algorithm.
fn stand_in(rule: &AlgorithmConfig) -> Option<AlgorithmConfig> {
    let spec = match rule {
        AlgorithmConfig::LeakyBucket(config) => format!(
            "nginx rate={} burst={}",
            nginx_rate(config.rate),
            config.queue
        ),
        AlgorithmConfig::TokenBucket(config) => {
            // nginx counts the requests beyond the first.
            let (rate, undelayed) = (nginx_rate(config.rate), config.burst() - 1);
            let (events, nanos) = config.rate.ratio();
            match u128::from(config.max_wait.get().0) * u128::from(events) / u128::from(nanos.0) {
                0 => format!("nginx rate={rate} burst={undelayed} nodelay"),
                waiting => format!(
                    "nginx rate={rate} burst={} delay={undelayed}",
                    waiting + u128::from(undelayed)
                ),
            }
        }
        window => {
            let limit = window.nominal()?;
            format!(
                "haproxy limit={} window={}",
                limit.count.to_u64()?,
                limit.window
            )
        }
    };
    spec.parse().ok()
}

/// What the SPEC says about where the limiter stands, which no line of the snippet does.
fn placement(stage: &StageSpec) -> Option<String> {
    let place = &stage.selection;
    let keys = [
        ("`paths`", !place.paths.is_empty()),
        ("`except_paths`", !place.except_paths.is_empty()),
        ("`except_clients`", !place.except_clients.is_empty()),
        ("`replicas`", stage.replication.replicas() > 1),
    ];
    let given = keys
        .iter()
        .filter(|(_, is_given)| *is_given)
        .map(|(key, _)| key)
        .join(" and ");
    (!given.is_empty()).then(|| {
        format!(
            "These lines limit every request that reaches them, on one server. They leave out the \
             SPEC's {given}, so they behave as simulated only once you place them to match."
        )
    })
}
