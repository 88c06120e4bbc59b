//! Damaged configs give an error or a result, and never a panic. `GATEWAY_MUTATIONS` tries more.

use limsim::gateway::{Assumptions, Change, Gateway};
use limsim::scenario::Plan;
use limsim::traffic::Source;

use super::real::Random;
use super::{random_haproxy, random_nginx};
use crate::support::Sandbox;

const PIECES: [&str; 26] = [
    "{",
    "}",
    ";",
    "\"",
    "'",
    "\\",
    "$",
    "${",
    "{{",
    "}}",
    "#",
    "\n",
    " ",
    "(",
    ")",
    ",",
    "!",
    "%[",
    "é",
    "~",
    "0",
    "-1",
    "99999999999999999999",
    "include gateway.conf;",
    "x_by_lua_block {",
    "\n.if defined(A)\n",
];

fn mutate(text: &mut Vec<u8>, random: &mut Random) {
    let start = random.below(text.len());
    let most = random.pick(&[1, 2, 12, 80]);
    let end = text.len().min(start + random.below(most));
    let other = random.below(text.len());
    let replacement = match random.below(3) {
        0 => Vec::new(),
        1 => random.pick(&PIECES).into(),
        _ => text[other..text.len().min(other + random.below(40))].to_vec(),
    };
    text.splice(start..end, replacement);
}

/// Does all that can be done with a config.
fn exercise(gateway: Gateway) -> anyhow::Result<()> {
    _ = (gateway.mistakes(), gateway.routes());
    for (name, _) in gateway.limits() {
        if let Ok((place, values)) = gateway.tunable(name) {
            gateway
                .changed(
                    place,
                    Change {
                        values: &values,
                        keys: &["burst".into()],
                    },
                )
                .patch();
        }
    }
    let sources = ["/a/b.php?k=1", "/old/x", "/"]
        .map(|path| Source::from_spec(&format!("burst count=3 path={path}")).unwrap());
    let mut plan = Plan::new("fuzz".into(), sources.into());
    plan.compare(vec![gateway.into_stage("config")]);
    plan.load()?.run(Default::default()).map(drop)
}

#[test]
fn no_damaged_config_panics() {
    let rounds = std::env::var("GATEWAY_MUTATIONS").map_or(150, |count| count.parse().unwrap());
    let (sandbox, mut ran) = (Sandbox::new(), 0);
    (random_haproxy::LISTS.iter()).for_each(|(name, text)| _ = sandbox.write(name, text));
    for seed in 0..rounds {
        let random = &mut Random::new(seed);
        let mut text =
            random.pick(&[random_nginx::config, random_haproxy::config])(random, 80).into_bytes();
        (0..=random.below(3)).for_each(|_| mutate(&mut text, random));
        sandbox.write("gateway.conf", &text);
        let attempt = std::panic::catch_unwind(|| {
            Gateway::read(&sandbox.path("gateway.conf"), &Assumptions::default()).and_then(exercise)
        });
        let result =
            attempt.unwrap_or_else(|_| panic!("seed {seed}:\n{}", String::from_utf8_lossy(&text)));
        ran += u64::from(result.is_ok());
    }
    assert!(
        ran > rounds / 5,
        "only {ran} configs were whole enough to run"
    );
}
