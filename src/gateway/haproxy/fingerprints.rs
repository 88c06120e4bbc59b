//! The lines that decide which table counts a request, and whether a count refuses it.

use std::collections::HashMap;

use super::Config;
use super::rules::{Action, Rule};
use crate::gateway::findings::Fingerprint;
use crate::gateway::sources::Position;

impl Config {
    pub fn fingerprints(&self) -> Vec<Fingerprint> {
        let mut tables_by_line = HashMap::<Position, Vec<String>>::new();
        for table in &self.limits.tables {
            tables_by_line.insert(table.at, vec![table.name.clone()]);
        }
        tables_by_line.extend(self.global_rules.iter().map(|rule| (rule.at, Vec::new())));
        for (place, proxy) in self.proxies.iter().enumerate() {
            let others = &proxy.limits_without_table;
            tables_by_line.extend(others.iter().map(|&at| (at, Vec::new())));
            let affects_verdict = |rule: &&Rule| rule.affects_verdict || others.contains(&rule.at);
            for rule in proxy.rules.iter().filter(affects_verdict) {
                let tests = self.table_tests(rule);
                let mut tables: Vec<_> = tests
                    .flat_map(|(_, used, _)| self.tables_of(place, used))
                    .collect();
                if let Action::Track { table, .. } = rule.action {
                    tables.push(table);
                }
                let acls = rule
                    .condition
                    .tests(&self.acls)
                    .map(|test| test.expression.at);
                for at in acls.chain([rule.at]) {
                    let names = tables
                        .iter()
                        .map(|&table| self.limits.tables[table].name.clone());
                    tables_by_line.entry(at).or_default().extend(names);
                }
            }
        }
        let complete = |own: &Fingerprint| {
            let limits = tables_by_line.get(&own.at).cloned();
            Some(Fingerprint {
                limits: limits.or((own.name == "default_backend").then(Vec::new))?,
                ..own.clone()
            })
        };
        self.fingerprints.iter().filter_map(complete).collect()
    }
}
