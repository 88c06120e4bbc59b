//! Random conditions and keys over a log and synthetic sources, against a model that looks at the
//! text of each request.

use std::collections::HashMap;

use itertools::Itertools;
use limsim::request::{Batch, KeyBy, Selection};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use crate::simulated::scenario;
use crate::support::{Sandbox, seeded};

const FIELDS: [&str; 5] = ["client", "account", "path", "plan", "team"];
const PATTERNS: [&str; 7] = ["a", "b", "-", "*", "/a*", "*#2", "~[13]$"];

/// A request's value for each of `FIELDS`.
type Texts = [String; 5];

fn text<'a>(request: &'a Texts, field: &str) -> &'a str {
    &request[FIELDS.iter().position(|own| *own == field).unwrap()]
}

fn matches(pattern: &str, text: &str) -> bool {
    match pattern {
        "-" => text.is_empty(),
        "*" => !text.is_empty(),
        "/a*" => text.starts_with("/a"),
        "*#2" => text.ends_with("#2"),
        "~[13]$" => text.ends_with(['1', '3']),
        _ => text == pattern,
    }
}

type Condition = Vec<(&'static str, Vec<&'static str>)>;

fn condition() -> impl Strategy<Value = Condition> {
    let patterns = prop::collection::vec(subsequence(&PATTERNS, 1..4), 2);
    (subsequence(&FIELDS, 0..3), patterns)
        .prop_map(|(fields, patterns)| fields.into_iter().zip(patterns).collect())
}

fn holds(condition: &Condition, request: &Texts) -> bool {
    (condition.iter()).all(|(field, patterns)| {
        patterns
            .iter()
            .any(|pattern| matches(pattern, text(request, field)))
    })
}

fn written(condition: &Condition) -> String {
    let entries = condition
        .iter()
        .map(|(field, patterns)| format!("{field}={patterns:?}"));
    format!("{{{}}}", entries.format(","))
}

/// Each part is the field that gave its value, and that value.
fn key_of<'a>(key: &[Vec<&'a str>], request: &'a Texts) -> Vec<Option<(&'a str, &'a str)>> {
    let part = |fields: &Vec<&'a str>| {
        let mut values = fields.iter().map(|&field| (field, text(request, field)));
        values.find(|(_, value)| !value.is_empty())
    };
    key.iter().map(part).collect()
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn scopes_and_keys_agree_with_the_text_of_each_request(
        rows in prop::collection::vec(
            (select(&["c1", "c2", "c3"]), select(&["a", "b"]), select(&["/a", "/ab", "/b"]),
             select(&["a", "b", ""]), select(&["a", ""])),
            1..30,
        ),
        key in prop::collection::vec(subsequence(&FIELDS, 1..3).prop_shuffle(), 1..4),
        when in condition(),
        unless in condition(),
    ) {
        let row = |(client, account, path, plan, team)| [client, account, path, plan, team].map(String::from);
        let logged: Vec<Texts> = rows.into_iter().chain([("c1", "a", "/a", "a", "a")]).map(row).collect();
        let lines = logged.iter().map(|row| format!("0,{}\n", row.join(","))).join("");
        let sandbox = Sandbox::new();
        sandbox.write("log.csv", format!("time,{}\n{lines}", FIELDS.join(",")));
        let key_text = key.iter().map(|part| part.join("|")).join("+");
        let scenario = scenario(&format!(
            "duration='1s'; [[traffic]]; shape='trace'; file='{}'; \
             [[traffic]]; name='x'; shape='crawler'; rate='20/s'; clients=5; accounts=2; \
             paths=['/a', '/c']; fields={{plan='a', team=''}}; \
             [[traffic]]; name='y'; shape='burst'; count=20; clients=3; fields={{plan='', team='a'}}; \
             [[limiter]]; algorithm='none'; key='{key_text}'; when={}; unless={}",
            sandbox.path("log.csv").display(), written(&when), written(&unless),
        ));
        let selection: &Selection = &scenario.plan.stages().next().unwrap().selection;
        let traffic = &scenario.traffic;
        let (scope, keying) = (traffic.scope(selection), traffic.keying(&key_text.parse::<KeyBy>().unwrap()));
        let mut batch = Batch::default();
        traffic.stream(scenario.settings.duration(), 1, None).refill(&mut batch, 1_000);
        prop_assert_eq!(batch.len(), logged.len() + 40);

        let texts = |client: u32, entry: u32| {
            let source = traffic.source_of(client);
            let (client, entry) = (client - source.clients.start, (entry - source.entries.start) as usize);
            let name = |number: u32| format!("{}#{}", source.name, number + 1);
            match source.name.as_str() {
                "x" => [name(client), name(client % 2), ["/a", "/c"][entry].into(), "a".into(), "".into()],
                "y" => [name(client), name(client), "/".into(), "".into(), "a".into()],
                _ => logged[entry].clone(),
            }
        };
        let requests = batch.iter().map(|request| (request, texts(request.client, request.entry))).collect_vec();
        let (mut ids, mut keys) = (HashMap::new(), HashMap::new());
        for (request, texts) in &requests {
            let is_covered = holds(&when, texts) && (unless.is_empty() || !holds(&unless, texts));
            prop_assert_eq!(scope.covers(request.client, request.entry), is_covered, "{:?}", texts);
            let (id, key) = (keying.key(request.client, request.entry), key_of(&key, texts));
            prop_assert!(id < keying.values().unwrap().len());
            prop_assert_eq!(*ids.entry(key.clone()).or_insert(id), id, "{:?} has two ids", texts);
            prop_assert_eq!(&*keys.entry(id).or_insert(key.clone()), &key);
        }
    }
}
