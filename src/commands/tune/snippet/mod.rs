//! The winner as a product's configuration, if that gives the simulated verdicts.

mod inputs;
mod patterns;
mod placement;

use std::hash::{DefaultHasher, Hash, Hasher};

pub use inputs::ServerField;

use super::sweep::Sweep;
use crate::limiter::AlgorithmConfig;
use crate::limiter::snippet::Snippet;
use crate::logs::Spread;
use crate::output::section::Section;
use crate::privacy::hide_credentials;
use crate::sim::{Decision, FinalVerdict, Options, StageSpec};

/// The settings that need no line of their own in a snippet.
const ALWAYS_COVERED: [&str; 6] = ["algorithm", "name", "key", "counts", "replicas", "balance"];

/// The configuration of a sweep's winner, or a sentence that says why there is none.
pub fn section(sweep: &Sweep<'_>, server_fields: &[ServerField]) -> anyhow::Result<Section> {
    let winner = sweep.grid.limiter(&sweep.best);
    let nearest_product = winner
        .algorithm()
        .and_then(|own| own.nearest_product()?.parse().ok());
    let printed = nearest_product.map_or_else(|| winner.clone(), |own| winner.with_algorithm(own));
    let mut snippet = snippet(sweep, &winner, &printed, server_fields);
    let mut lines = Vec::new();
    if let (Ok(_), Some(nearest)) = (&snippet, printed.algorithm())
        && winner.algorithm() != Some(nearest)
    {
        lines.push(format!(
            "`{nearest}` gives the same verdicts on this traffic."
        ));
        if !have_same_verdicts(sweep, [winner.clone(), printed.clone()])? {
            snippet = Err(format!("`{nearest}` gives other verdicts"));
        }
    }
    let code = match snippet {
        Ok(snippet) => {
            let replicas = winner.replication.replicas();
            let each = (replicas > 1).then(|| format!(", on each of the {replicas} replicas"));
            let has_others = sweep.evaluator.slot.policy(&winner)?.stages().count() > 1;
            let beside = has_others.then_some(", beside the other limiters");
            let (each, beside) = (each.unwrap_or_default(), beside.unwrap_or_default());
            lines.push(format!("For {}{each}{beside}:", snippet.product));
            snippet.lines
        }
        Err(cause) => {
            lines = vec![format!("No config is printed: {cause}.")];
            Vec::new()
        }
    };
    Ok(Section {
        title: "Configuration".into(),
        lines,
        code,
        ..Section::default()
    })
}

/// The snippet of `printed`, which is the `winner` or a product that stands in for it.
fn snippet(
    sweep: &Sweep<'_>,
    winner: &StageSpec,
    printed: &StageSpec,
    server_fields: &[ServerField],
) -> Result<Snippet, String> {
    let (own, product) =
        (winner.algorithm().zip(printed.algorithm())).ok_or("it is not a rate limiter")?;
    let placement = placement::of(winner, &sweep.evaluator.scenario, server_fields)?;
    let counts_cost = |limiter: &StageSpec| limiter.nominal().is_some_and(|it| it.counts_cost);
    if placement.has_costs && counts_cost(winner) && !counts_cost(printed) {
        return Err(format!(
            "the requests have costs, which {} cannot count",
            product.name()
        ));
    }
    let snippet = product.snippet(&placement)?;
    if (snippet.lines.iter()).any(|line| hide_credentials(line) != *line) {
        return Err("it would show a credential".into());
    }
    // Whatever is left must be the algorithm's own, so a new kind of setting is refused by default.
    let mut rest = winner
        .table
        .without(&[&ALWAYS_COVERED, snippet.covers].concat());
    _ = AlgorithmConfig::read(own.name(), &mut rest);
    match rest.unknown_key() {
        Some(key) => Err(format!(
            "the lines for {} would leave out `{key}`",
            snippet.product
        )),
        None => Ok(snippet),
    }
}

/// Whether two limiters reject and delay the very same attempts, with each spread that is checked.
fn have_same_verdicts(sweep: &Sweep<'_>, limiters: [StageSpec; 2]) -> anyhow::Result<bool> {
    let scenario = sweep.evaluator.scenario_with(&limiters, None)?;
    let also_none = sweep
        .evaluator
        .checks_spread_none()
        .then_some(Some(Spread::None));
    for spread in also_none.into_iter().chain([None]) {
        let mut hashes = [DefaultHasher::new(), DefaultHasher::new()];
        let logs = hashes.iter_mut().map(|hash| {
            Box::new(move |decision: &Decision| {
                match decision.verdict {
                    FinalVerdict::Admit(wait) => Some(wait.0 > 0).hash(hash),
                    FinalVerdict::Reject(_) => None::<bool>.hash(hash),
                }
                Ok(())
            }) as _
        });
        scenario.run(Options {
            spread,
            logs: logs.collect(),
            ..Options::default()
        })?;
        if hashes[0].finish() != hashes[1].finish() {
            return Ok(false);
        }
    }
    Ok(true)
}
