//! A limiter's key and conditions, in terms of what a server sees.

use itertools::Itertools;

use super::inputs::{Inputs, ServerField};
use super::patterns;
use crate::limiter::snippet::{Placement, ServerKey, Test};
use crate::request::{Field, FieldTest};
use crate::scenario::Scenario;
use crate::sim::StageSpec;

/// Translates the limiter's key and conditions. An error says why no server can be set up to match.
pub fn of(
    limiter: &StageSpec,
    scenario: &Scenario,
    server_fields: &[ServerField],
) -> Result<Placement, String> {
    let traffic = &*scenario.traffic;
    let mut inputs = Inputs::new(scenario, server_fields);
    let mut key = Vec::new();
    for part in limiter.key.parts() {
        let alternatives = part.iter().filter_map(|field| inputs.of(field).transpose());
        key.push(alternatives.try_collect::<_, Vec<_>, _>()?);
    }
    key.retain(|part| !part.is_empty());

    let is_anonymous = traffic.is_anonymous();
    let mut server_tests = |tests: &[FieldTest]| -> Result<Vec<Test>, String> {
        let server_test = |FieldTest {
                               setting,
                               field,
                               patterns,
                           }: &FieldTest| {
            let input = inputs.of(field)?.ok_or("the log names no clients")?;
            let test = patterns::test(input, patterns);
            match test.map_err(|cause| format!("`{setting}` has {cause}"))? {
                Test::Within(_) if is_anonymous => Err(format!("--anonymize hides `{setting}`")),
                test => Ok(test),
            }
        };
        tests.iter().map(server_test).collect()
    };
    // `except_clients` also matches the names of sources, which matters only if one is named.
    let mut exceptions = limiter.selection.exceptions();
    exceptions.retain(|tests| {
        let is_source = |name: &str| traffic.sources.iter().any(|source| source.name == name);
        tests[0].field != Field::Source || tests[0].patterns.iter().any(|it| is_source(&it.text))
    });
    let when = server_tests(&limiter.selection.required())?;
    let unless = exceptions
        .iter()
        .map(|tests| server_tests(tests))
        .try_collect()?;
    if !traffic
        .hidden_patterns(limiter.selection.tests())
        .is_empty()
    {
        return Err("a condition has names that results do not show".into());
    }
    Ok(Placement {
        key: ServerKey(key),
        when,
        unless,
        proxies: inputs.proxies()?,
        ban: limiter.ban(),
        keys: traffic.keying(&limiter.key).range(traffic).count().into(),
        has_costs: traffic.table.has_costs() && limiter.counts_cost(),
    })
}
