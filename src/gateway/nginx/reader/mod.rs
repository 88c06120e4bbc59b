//! From directives to a [`Config`]: the state of that work, and the values that directives take.

mod blocks;
mod instructions;
mod limits;
mod maps;
mod referers;
mod servers;
mod settings;
mod variables;

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;

use super::Config;
use super::blocks::Block;
use super::config::MEMOS;
use super::ids::{BlockId, VariableId};
use super::limits::{LimitKind, Limits};
use super::servers::Servers;
use super::syntax::{self, Directive};
use crate::gateway::assumptions::Assumptions;
use crate::gateway::findings::Fingerprint;
use crate::gateway::inputs::{Input, InputNames};
use crate::gateway::lookup::AddressRange;
use crate::gateway::placeholders::unfilled;
use crate::gateway::sources::{Position, Sources};
use crate::gateway::values::Constants;

struct Reader<'a> {
    sources: &'a Sources,
    assumptions: &'a Assumptions,
    is_fragment: bool,
    constants: Constants,
    inputs: InputNames,
    variables: IndexSet<String>,
    assigned: HashSet<VariableId>,
    /// The directive that defines each variable, by its name.
    defining: HashMap<String, &'a Directive>,
    limits: Limits,
    zone_places: HashMap<String, usize>,
    blocks: Vec<Block>,
    fingerprints: Vec<(BlockId, Fingerprint)>,
    servers: Servers,
    /// The names of the server that is being read.
    server_names: Vec<String>,
    log_formats: Vec<&'a Directive>,
    /// The formats that an `access_log` names.
    used_formats: HashSet<&'a str>,
}

pub fn read(mut sources: Sources, assumptions: &Assumptions) -> anyhow::Result<Config> {
    let parsed = syntax::parse(&mut sources, assumptions)?;
    if parsed.directives.is_empty() {
        anyhow::bail!("{} has no directive", sources.file_name(Sources::MAIN));
    }
    let http = parsed.directives.iter().find(|top| top.name == "http");
    let directives = http.map_or(&parsed.directives[..], Directive::children);
    if let Some(missing) = directives.iter().find(|own| own.name == "include") {
        let path = &missing.args[0].text;
        return Err(syntax::missing_include(&sources, path, missing.at));
    }
    let mut reader = Reader {
        sources: &sources,
        assumptions,
        is_fragment: http.is_none(),
        constants: Constants::default(),
        inputs: InputNames::default(),
        variables: IndexSet::new(),
        assigned: HashSet::new(),
        defining: HashMap::new(),
        limits: Limits::default(),
        zone_places: HashMap::new(),
        blocks: Vec::new(),
        fingerprints: Vec::new(),
        servers: Servers::default(),
        server_names: Vec::new(),
        log_formats: Vec::new(),
        used_formats: HashSet::new(),
    };
    for input in [Input::PEER, Input::TARGET, Input::METHOD, Input::HOST] {
        reader.inputs.mark_used(input);
    }
    reader.gather(directives)?;
    let has_servers = directives
        .iter()
        .any(|directive| directive.name == "server");
    // Without a server, the missing folder must be where the servers are.
    if let Some((at, glob)) = parsed
        .missing_folders
        .first()
        .filter(|_| http.is_some() && !has_servers)
    {
        return Err(syntax::missing_include(&sources, glob, *at));
    }
    let start = Position {
        file: Sources::MAIN,
        line: 1,
    };
    reader.http(directives, http.map_or(start, |http| http.at))?;
    let definitions = reader.definitions()?;
    reader.finish_servers(&definitions);
    let is_unused = |format: &&Directive| {
        (format.args.first()).is_none_or(|name| !reader.used_formats.contains(name.text.as_str()))
    };
    let mut formats = reader.log_formats.clone();
    formats.sort_by_key(is_unused);
    Ok(Config {
        log_formats: formats
            .into_iter()
            .map(|format| (as_written(format), format.at))
            .collect(),
        has_limits: LimitKind::ALL.map(|kind| {
            reader
                .limits
                .lines
                .iter()
                .any(|line| reader.limits.zones[line.zone].kind() == kind)
        }),
        is_fragment: http.is_none(),
        has_servers,
        memos: reader.constants.memos(MEMOS),
        constants: reader.constants,
        inputs: reader.inputs,
        variables: reader.variables,
        definitions,
        limits: reader.limits,
        blocks: reader.blocks,
        fingerprints: reader.fingerprints,
        servers: reader.servers,
        missing_folders: parsed.missing_folders,
        files: assumptions.file_matcher()?,
        assumptions: assumptions.clone(),
        sources,
    })
}

/// A `log_format` directive as one line.
fn as_written(format: &Directive) -> String {
    let quoted = |text: &str| text.replace('\\', "\\\\").replace('\'', "\\'");
    let words = format.texts();
    let options = 1 + usize::from(words.get(1).is_some_and(|word| word.starts_with("escape=")));
    let (options, pieces) = words.split_at(options.min(words.len()));
    format!(
        "log_format {} '{}';",
        options.join(" "),
        quoted(&pieces.concat())
    )
}

impl<'a> Reader<'a> {
    /// Finds what may be used above the line that defines it.
    fn gather(&mut self, directives: &'a [Directive]) -> anyhow::Result<()> {
        for directive in directives {
            let (name, words) = (directive.name.as_str(), directive.texts());
            let defined = match name {
                "limit_req_zone" | "limit_conn_zone" => self.zone(directive).map(|()| None)?,
                "log_format" => {
                    self.log_formats.push(directive);
                    None
                }
                "access_log" => {
                    self.used_formats.extend(words.get(1));
                    None
                }
                "map" | "geo" | "split_clients" => words.last(),
                _ if sets_by_script(name) => words.first(),
                _ if let Some(message) = unfilled(name) => {
                    return Err(self.sources.error(directive.at, message));
                }
                _ => None,
            };
            // A map's named captures exist even if nothing reads the map.
            for entry in directive.children().iter().filter(|_| name == "map") {
                if let Some(pattern) = entry
                    .name
                    .strip_prefix('~')
                    .filter(|pattern| pattern.contains("(?"))
                {
                    self.regex(pattern.trim_start_matches('*'), false, entry.at);
                }
            }
            match defined.and_then(|word| word.strip_prefix('$')) {
                Some(variable) => {
                    _ = self
                        .defining
                        .insert(variable.to_ascii_lowercase(), directive)
                }

                None => self.gather(directive.children())?,
            }
        }
        Ok(())
    }

    fn argument<'d>(&self, directive: &'d Directive, index: usize) -> anyhow::Result<&'d str> {
        let missing = || {
            let message = format!("`{}` has too few arguments", directive.name);
            self.sources.error(directive.at, message)
        };
        Ok(&directive.args.get(index).ok_or_else(missing)?.text)
    }

    /// A value that `parse` accepts.
    fn value<'t, T>(
        &self,
        text: &'t str,
        at: Position,
        expected: &str,
        parse: impl FnOnce(&'t str) -> Option<T>,
    ) -> anyhow::Result<T> {
        parse(text).ok_or_else(|| self.sources.bad_value(text, at, "nginx", expected))
    }

    /// A text in which nginx would not replace variables, so that any is a placeholder.
    fn literal<'t>(&self, text: &'t str, at: Position) -> anyhow::Result<&'t str> {
        let has_brackets = ["{{", "<%=", "${"].iter().any(|open| text.contains(open));
        match unfilled(text).filter(|_| has_brackets || text.starts_with('$')) {
            Some(message) => Err(self.sources.error(at, message)),
            None => Ok(text),
        }
    }

    fn flag(&self, directive: &Directive) -> anyhow::Result<bool> {
        let parse = |text: &str| {
            ["off", "on"]
                .iter()
                .position(|word| text.eq_ignore_ascii_case(word))
        };
        Ok(self.value(
            self.argument(directive, 0)?,
            directive.at,
            "on or off",
            parse,
        )? == 1)
    }

    fn network(&self, text: &str, at: Position) -> anyhow::Result<AddressRange> {
        let expected = "an address or a network (limsim looks up no host names)";
        self.value(text, at, expected, AddressRange::parse)
    }
}

/// Whether a directive gives a variable a value that limsim cannot work out.
fn sets_by_script(name: &str) -> bool {
    name.starts_with("set_") && name != "set_real_ip_from" || ["js_set", "perl_set"].contains(&name)
}
