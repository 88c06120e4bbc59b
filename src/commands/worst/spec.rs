//! A SPEC for a command that looks at one rate limiter, outside any system.

use crate::config::{SpecError, Table};
use crate::limiter::AlgorithmConfig;
use crate::sim::StageSpec;

/// Keys that choose requests are checked as anywhere else, so that any limiter's SPEC can be pasted.
pub fn read_limiter(spec: &str, command: &str) -> Result<(StageSpec, AlgorithmConfig), SpecError> {
    let table = Table::from_spec("algorithm", spec)?;
    let refuse = |key: &str, what: &str| {
        let cause =
            format!("`{command}` looks at one rate limiter on its own, so it takes no {what}");
        let help = "`limsim try` and `limsim run` simulate whole systems";
        table.place_of(key).error(cause).with_help(help)
    };
    if let Some(key) = ["replicas", "balance", "sync"]
        .into_iter()
        .find(|key| table.contains(key))
    {
        return Err(refuse(key, &format!("`{key}`")));
    }
    let stage = StageSpec::read(table.clone(), None)?;
    let config = stage.algorithm().cloned();
    Ok((
        stage,
        config.ok_or_else(|| refuse("algorithm", "other kind of stage"))?,
    ))
}
