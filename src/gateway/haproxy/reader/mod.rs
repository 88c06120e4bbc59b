//! From lines to a [`Config`]: sections, and the state of that work.

mod conditions;
mod converters;
mod expressions;
mod rules;
mod skips;
mod tables;

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::conditions::Acl;
use super::config::{Capture, MEMOS, Proxy};
use super::syntax::{self, Line, call};
use super::tables::TableId;
use super::{Config, Limits};
use crate::gateway::assumptions::Assumptions;
use crate::gateway::findings::{Fingerprint, hash};
use crate::gateway::inputs::{Input, InputNames};
use crate::gateway::placeholders::unfilled;
use crate::gateway::sources::{Position, Sources};
use crate::gateway::unknown::{Cause, Known};
use crate::gateway::values::Constants;

/// The keywords that start a section.
const SECTIONS: [&str; 18] = [
    "global",
    "defaults",
    "frontend",
    "backend",
    "listen",
    "peers",
    "userlist",
    "resolvers",
    "cache",
    "http-errors",
    "mailers",
    "program",
    "ring",
    "log-forward",
    "fcgi-app",
    "crt-store",
    "traces",
    "acme",
];

struct Reader<'a> {
    sources: &'a mut Sources,
    assumptions: &'a Assumptions,
    lines: &'a [Line],
    /// The names of all captures.
    captured: HashSet<String>,
    constants: Constants,
    inputs: InputNames,
    limits: Limits,
    acls: Vec<Acl>,
    /// The named ACLs of the current section.
    acl_places: HashMap<String, usize>,
    /// A hash of the lists and maps that each line names.
    list_hashes: HashMap<Position, u64>,
    variables: IndexSet<String>,
    table_places: HashMap<String, TableId>,
    section_name: String,
    /// The first use of a table that does not exist. It is reported once its line is read.
    undefined_table: Option<(Position, String)>,
}

struct Section<'l> {
    heading: &'l Line,
    body: &'l [Line],
}

/// Whether the first line starts a section. In nginx, such a line would end in `;` or open a block.
pub fn is_config(sources: &Sources) -> bool {
    let file = sources.file(Sources::MAIN);
    let lines = file
        .text()
        .split(|&byte| byte == b'\n')
        .map(<[u8]>::trim_ascii);
    let mut lines = lines.filter(|line| !line.is_empty() && !b"#.{<".contains(&line[0]));
    lines.next().is_some_and(|first| {
        let first = String::from_utf8_lossy(first);
        let code = first.split('#').next().unwrap_or_default().trim_end();
        !code.ends_with([';', '{'])
            && code
                .split_whitespace()
                .next()
                .is_some_and(|word| SECTIONS.contains(&word))
    })
}

pub fn read(mut sources: Sources, assumptions: &Assumptions) -> anyhow::Result<Config> {
    let mut inputs = InputNames::default();
    let lines = syntax::parse(&sources, assumptions, &mut inputs)?;
    let runs = lines.chunk_by(|_, next| !SECTIONS.contains(&next.keyword()));
    let sections: Vec<Section<'_>> = runs
        .map(|run| Section {
            heading: &run[0],
            body: &run[1..],
        })
        .collect();
    let mut reader = Reader {
        sources: &mut sources,
        assumptions,
        lines: &lines,
        captured: lines
            .iter()
            .filter_map(Capture::of)
            .map(|own| own.name)
            .collect(),
        constants: Constants::default(),
        inputs,
        limits: Limits::default(),
        acls: Vec::new(),
        acl_places: HashMap::new(),
        list_hashes: HashMap::new(),
        variables: IndexSet::new(),
        table_places: HashMap::new(),
        section_name: String::new(),
        undefined_table: None,
    };
    for input in [Input::PEER, Input::FRONTEND] {
        reader.inputs.mark_used(input);
    }
    sections
        .iter()
        .try_for_each(|section| reader.tables_of(section))?;
    let (mut proxies, mut global) = (Vec::new(), Proxy::default());
    let mut defaults = IndexMap::<&str, &[Line]>::new();
    for &Section { heading, body } in &sections {
        match heading.keyword() {
            "global" => global.rules.extend(reader.proxy(heading, &[], body)?.rules),
            "defaults" => {
                defaults.shift_remove(heading.text(1));
                defaults.insert(heading.text(1), body);
            }
            "frontend" | "backend" | "listen" => {
                let named = (heading.text(2) == "from").then(|| defaults.get(heading.text(3)));
                let inherited = named.unwrap_or(defaults.last().map(|(_, body)| body));
                proxies.push(reader.proxy(
                    heading,
                    inherited.copied().unwrap_or_default(),
                    body,
                )?);
            }
            _ => {}
        }
    }
    let mut config = Config {
        fingerprints: sections
            .iter()
            .flat_map(|section| reader.fingerprints(section))
            .collect(),
        memos: reader.constants.memos(MEMOS),
        constants: reader.constants,
        inputs: reader.inputs,
        limits: reader.limits,
        acls: reader.acls,
        counted_variables: vec![None; reader.variables.len()],
        global_rules: global.rules,
        backend_places: (proxies
            .iter()
            .enumerate()
            .filter(|(_, proxy)| proxy.is_backend))
        .map(|(place, proxy)| (proxy.name.clone().into(), place))
        .collect(),
        proxies,
        frontends: Vec::new(),
        awaits_responses: false,
        assumptions: assumptions.clone(),
        sources,
    };
    config.analyse();
    if config.awaits_responses {
        config.inputs.mark_used(Input::DURATION);
        config.inputs.mark_used(Input::STATUS);
    }
    Ok(config)
}

impl Capture {
    /// The capture that a line adds to the log, if it does.
    fn of(line: &Line) -> Option<Self> {
        let after = |keyword: &str| {
            let place = line.words.iter().position(|word| word.text == keyword)?;
            Some(line.text(place + 1))
        };
        let name = match (line.keyword(), line.text(1)) {
            ("capture", "request") => line.text(3).into(),
            ("http-request", "capture") | ("tcp-request", "content") => {
                match call(after("len").and(after("capture"))?) {
                    ("req.hdr" | "hdr" | "req.fhdr", names) if names.len() == 1 => names[0].into(),
                    ("req.cook" | "cook", names) if names.len() == 1 => cookie_name(names[0]),
                    (fetch, _) => format!("captured-{fetch}"),
                }
            }
            _ => return None,
        };
        Some(Self {
            name,
            length: after("len").and_then(|length| length.parse().ok()),
            at: line.at,
        })
    }
}

/// The name of the capture that holds one cookie.
fn cookie_name(cookie: &str) -> String {
    format!("cookie-{cookie}")
}

impl Reader<'_> {
    fn fingerprints(&self, Section { heading, body }: &Section<'_>) -> Vec<Fingerprint> {
        let fingerprint = |line: &Line| {
            let words: Vec<&String> = line.words.iter().map(|word| &word.text).collect();
            Fingerprint {
                name: match line.keyword() {
                    "acl" => format!("acl {}", line.text(1)),
                    keyword => keyword.into(),
                },
                within: Some(
                    format!("{} {}", heading.keyword(), heading.text(1))
                        .trim_end()
                        .into(),
                ),
                limits: Vec::new(),
                at: line.at,
                hash: hash((words, self.list_hashes.get(&line.at))),
            }
        };
        body.iter().map(fingerprint).collect()
    }

    fn tables_of(&mut self, Section { heading, body }: &Section<'_>) -> anyhow::Result<()> {
        for line in *body {
            let (name, options) = match (heading.keyword(), line.keyword()) {
                ("peers", "table") => (
                    format!("{}/{}", heading.text(1), line.text(1)),
                    line.words.get(2..),
                ),
                (_, "stick-table") => (heading.text(1).into(), line.words.get(1..)),
                _ => continue,
            };
            let table = self.table(name.clone(), line, options.unwrap_or_default())?;
            self.table_places.insert(name, self.limits.tables.len());
            self.limits.tables.push(table);
        }
        Ok(())
    }

    fn proxy(&mut self, heading: &Line, defaults: &[Line], body: &[Line]) -> anyhow::Result<Proxy> {
        let mut proxy = Proxy {
            name: heading.text(1).into(),
            is_frontend: heading.keyword() != "backend",
            is_backend: heading.keyword() != "frontend",
            at: heading.at,
            ..Proxy::default()
        };
        self.section_name.clone_from(&proxy.name);
        self.acl_places.clear();
        let inherited = defaults.iter().flat_map(|line| &line.words);
        self.sources
            .count_bytes(inherited.map(|word| word.text.len() + 1).sum())?;
        for line in defaults.iter().chain(body) {
            if let Some(capture) = Capture::of(line) {
                proxy.captures.push(capture);
                // Skipping a capture only accepts that it may have cut a value.
                self.skips(line.at);
            }
            match (line.keyword(), line.text(1)) {
                ("acl", name) => {
                    let test = self.test(
                        line.words.get(2..).unwrap_or_default(),
                        line.at,
                        line.unknown_if,
                    )?;
                    let acl = *self
                        .acl_places
                        .entry(name.into())
                        .or_insert(self.acls.len());
                    self.acls
                        .resize_with(self.acls.len().max(acl + 1), Acl::default);
                    self.acls[acl].tests.push(test);
                }
                ("default_backend", name) => proxy.default_backend = Some(name.into()),
                ("server" | "server-template" | "dispatch", _) => proxy.has_servers = true,
                ("log-format", format) => proxy.log_format = Some(format.into()),
                ("option", "httplog" | "tcplog") => proxy.log_format = None,
                ("bind", addresses) => {
                    let is_tls = line.words.iter().any(|word| word.text == "ssl");
                    let ports = addresses
                        .split(',')
                        .map(|address| address.rsplit(':').next()?.parse().ok());
                    proxy.binds.extend(ports.map(|port| (port, is_tls)));
                }
                ("rate-limit", "sessions") => proxy.limits_without_table.push(line.at),
                (keyword, _) if let Some(message) = unfilled(keyword) => {
                    return Err(self.sources.error(line.at, message));
                }
                _ => proxy.rules.extend(self.rule(line)?),
            }
            if let Some((at, name)) = &self.undefined_table {
                return Err(self.sources.error(
                    *at,
                    format!("there is no stick-table in a section named {name}"),
                ));
            }
        }
        proxy.rules.retain(|rule| !self.skips_rule(rule));
        let by_load =
            (proxy.rules.iter()).filter(|rule| rule.limits_without_table(&self.acls, &self.inputs));
        proxy
            .limits_without_table
            .extend(by_load.map(|rule| rule.at));
        proxy.rules.sort_by_key(|rule| rule.phase);
        Ok(proxy)
    }

    /// See [`Assumptions::skips`].
    fn skips(&mut self, at: Position) -> bool {
        let line = self.lines.binary_search_by_key(&at, |line| line.at).ok();
        let words = line.iter().flat_map(|&line| &self.lines[line].words);
        let words: Vec<&str> = words.map(|word| word.text.as_str()).collect();
        self.assumptions.skips(self.sources, at, &words)
    }

    fn variable(&mut self, name: &str) -> usize {
        self.variables.insert_full(name.into()).0
    }

    /// The current section's table, if no name is given.
    fn table_named(&mut self, name: Option<&str>, at: Position) -> TableId {
        let name = name.unwrap_or(&self.section_name);
        self.table_places.get(name).copied().unwrap_or_else(|| {
            self.undefined_table.get_or_insert((at, name.into()));
            0
        })
    }

    /// The entries of a list or map file, each with its line.
    fn list(&mut self, path: &str, at: Position) -> Known<Vec<(String, Position)>> {
        let found = self.sources.find(path).ok().flatten();
        let id = found
            .and_then(|ids| ids.first().copied())
            .filter(|&id| self.sources.count_use(id).is_ok());
        let Some(id) = id else {
            return self
                .skips(at)
                .then(Vec::new)
                .ok_or(Cause::MissingFile.at(at));
        };
        let file = self.sources.file(id);
        let text = String::from_utf8_lossy(file.text());
        let lines = text.lines().map(str::trim).zip(1..);
        let entries = lines.filter(|(text, _)| !text.is_empty() && !text.starts_with('#'));
        let entries: Vec<(String, Position)> = entries
            .map(|(text, line)| (text.into(), Position { file: id, line }))
            .collect();
        let texts: Vec<&String> = entries.iter().map(|(text, _)| text).collect();
        let known = self.list_hashes.entry(at).or_default();
        *known = hash((*known, texts));
        Ok(entries)
    }

    /// A value that `parse` accepts.
    fn value<'t, T>(
        &self,
        text: &'t str,
        at: Position,
        expected: &str,
        parse: impl FnOnce(&'t str) -> Option<T>,
    ) -> anyhow::Result<T> {
        parse(text).ok_or_else(|| self.sources.bad_value(text, at, "HAProxy", expected))
    }
}
