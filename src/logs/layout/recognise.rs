//! Finding the wrappers and the format of a file from its first lines.

use std::borrow::Cow;
use std::cmp::Reverse;

use anyhow::anyhow;
use itertools::Itertools;

use super::filter::{BoundPredicate, RequestFilter};
use super::sample::Sample;
use crate::logs::config::{TraceConfig, setting};
use crate::logs::formats::{FORMATS, Format, Shape, Time, generic, haproxy_log_format, log_format};
use crate::logs::syntax::columns::Columns;
use crate::logs::syntax::lines::{lines, whole_lines};
use crate::logs::syntax::{Schema, Syntax, header, json};
use crate::logs::values::error::excerpt;
use crate::logs::values::stamp::{clock_of, find_time_of_day};
use crate::logs::wrappers::{WRAPPERS, Wrapper};

/// Formats are compared by how many requests they read, up to this many.
const ENOUGH_REQUESTS: usize = 100;
const MAX_WRAPPERS: usize = 6;

/// A format that the lines of a file may have.
pub struct Candidate {
    pub format: &'static Format,
    pub schema: Schema,
    /// How many of the first lines it reads as requests.
    pub requests: usize,
}

pub struct Recognised {
    /// The outermost first.
    pub wrappers: Vec<&'static Wrapper>,
    /// The first whole lines, without the wrappers.
    pub head: Vec<u8>,
    pub candidate: Candidate,
}

/// Takes off one wrapper after another, and tries the formats before and after each, because a
/// line can merely look wrapped. `head` is the start of the file.
pub fn recognise(head: &[u8], is_all: bool, config: &TraceConfig) -> anyhow::Result<Recognised> {
    let (mut wrappers, mut attempts) = (Vec::<&Wrapper>::new(), Vec::new());
    let mut text = Cow::Borrowed(head);
    loop {
        let wrapper = WRAPPERS.iter().find(|wrapper| (wrapper.fits)(&text));
        let wrapper = wrapper.filter(|_| wrappers.len() < MAX_WRAPPERS);
        // The user's own format may describe a wrapper too.
        if config.log_format.is_some() || !wrapper.is_some_and(|wrapper| wrapper.is_certain) {
            let head = &text[..if is_all {
                text.len()
            } else {
                whole_lines(&text)
            }];
            attempts.push(
                best_format(head, &wrappers, config).map(|candidate| Recognised {
                    wrappers: wrappers.clone(),
                    head: head.into(),
                    candidate,
                }),
            );
        }
        let Some(wrapper) = wrapper else { break };
        text = wrapper.unwrap_head(&text, is_all).into();
        wrappers.push(wrapper);
    }
    let candidates = || attempts.iter().flatten().map(|found| &found.candidate);
    let most = candidates().map(|candidate| candidate.requests).max();
    let merit = |Candidate {
                     format,
                     schema,
                     requests,
                 }: &Candidate| {
        let is_declared = !format.is_generic();
        let fields = if is_declared {
            0
        } else {
            field_count(&schema.columns)
        };
        (
            is_declared && *requests > 0,
            Some(requests * 2) > most,
            fields,
        )
    };
    // Among equals, the last is the one with the most wrappers taken off.
    let merits = attempts
        .iter()
        .map(|attempt| Some(merit(&attempt.as_ref().ok()?.candidate)));
    let best = merits.collect_vec().into_iter().position_max();
    attempts.swap_remove(best.expect("the innermost text is always tried"))
}

/// How many of a request's main fields have a column with a usual name.
fn field_count(columns: &Columns) -> usize {
    let format = generic::FORMAT;
    let lists = [format.key, format.address, format.target, format.status].into_iter();
    lists.filter_map(|list| columns.first_of(list)).count() + columns.times().len().min(1)
}

/// The first format that reads over half as many of the lines of `head` as any other does.
fn best_format(
    head: &[u8],
    wrappers: &[&Wrapper],
    config: &TraceConfig,
) -> anyhow::Result<Candidate> {
    let candidate = |(format, schema)| Candidate::new(format, schema, head, config);
    let is_given = |text: &&String| !matches!(text.trim(), "combined" | "common");
    if let Some(text) = config.log_format.as_ref().filter(is_given) {
        let candidates = given_format(text, config)?.into_iter().map(candidate);
        return first_good(candidates.collect()).ok_or_else(|| anyhow!("it has no format"));
    }
    // A short format also fits the start of a longer one's lines.
    let offered = config.candidate_formats.iter();
    let offered = offered.flat_map(|text| given_format(text, config).unwrap_or_default());
    let offered = offered.sorted_by_key(|(_, schema)| Reverse(schema.columns.len()));
    let declared = FORMATS.iter().flat_map(|&format| {
        let schemas = text_schemas(format, config);
        schemas.into_iter().map(move |schema| (format, schema))
    });
    let candidates = offered.chain(declared).map(candidate);
    let mut candidates = candidates.filter(|own| own.requests > 0).collect_vec();
    if let Some(schema) = named_columns(head, candidates.is_empty(), config)? {
        candidates.push(by_columns(schema, head, config));
    }
    first_good(candidates).ok_or_else(|| unrecognised(head, wrappers, config))
}

fn first_good(candidates: Vec<Candidate>) -> Option<Candidate> {
    let most = candidates.iter().map(|own| own.requests).max()?;
    (candidates.into_iter()).find(|own| own.requests * 2 > most || most == 0)
}

fn given_format(
    text: &str,
    config: &TraceConfig,
) -> anyhow::Result<Vec<(&'static Format, Schema)>> {
    if haproxy_log_format::is_haproxy(text) {
        let schemas = haproxy_log_format::schemas(text, &config.captures)?.into_iter();
        return Ok(schemas
            .map(|own| (&haproxy_log_format::FORMAT, own))
            .collect());
    }
    Ok(vec![(&log_format::FORMAT, log_format::schema(text)?)])
}

fn text_schemas(format: &Format, config: &TraceConfig) -> Vec<Schema> {
    let schema = |text: &&str| Schema::from_template(text).expect("a declared template is valid");
    match format.shape {
        Shape::Templates(templates) => templates.iter().map(schema).collect(),
        Shape::Custom(schemas) => schemas(config),
        Shape::Columns(_) => Vec::new(),
    }
}

/// The schema of JSON or of a table, which name their own columns.
fn named_columns(
    head: &[u8],
    may_be_table: bool,
    config: &TraceConfig,
) -> anyhow::Result<Option<Schema>> {
    // A table can have JSON in a quoted cell, and a JSON log can start with a banner.
    let are_json = lines(head).map(|line| line.text.starts_with(b"{"));
    let are_json = are_json.take(ENOUGH_REQUESTS).collect_vec();
    let is_json = are_json.first() == Some(&true)
        || are_json.iter().filter(|&&is| is).count() * 2 > are_json.len();
    if may_be_table
        && !is_json
        && let Some((table, columns)) = header::find(head, config.time_column.as_deref())?
    {
        return Ok(Some(Schema::new(columns, Syntax::Table(table))));
    }
    let paths = json::find_columns(head)?;
    let columns = Columns::new(paths.iter().map(|path| path.join(".")));
    Ok((!paths.is_empty()).then(|| Schema::new(columns, Syntax::Json(paths))))
}

/// The first format that has the columns of `schema` and finds requests in `head`. If none finds
/// any, it is the first that has the columns, and otherwise the generic format.
fn by_columns(schema: Schema, head: &[u8], config: &TraceConfig) -> Candidate {
    let has = |name: &str| schema.columns.first_of(&name.replace('|', " ")).is_some();
    let has_columns = |format: &&&Format| match format.shape {
        Shape::Columns(names) => names.split(' ').all(has),
        _ => false,
    };
    let has_no_requests = |format: &&&Format| count_requests(format, &schema, head, config) == 0;
    let format = FORMATS
        .iter()
        .filter(has_columns)
        .min_by_key(has_no_requests);
    Candidate::new(format.unwrap_or(&&generic::FORMAT), schema, head, config)
}

impl Candidate {
    fn new(format: &'static Format, schema: Schema, head: &[u8], config: &TraceConfig) -> Self {
        let requests = count_requests(format, &schema, head, config);
        Self {
            format,
            schema,
            requests,
        }
    }

    pub fn title(&self) -> &'static str {
        match (self.format.title, self.schema.table()) {
            ("", None) => "JSON Lines log",
            ("", Some(table)) if table.delimiter == b'\t' => "TSV",
            ("", Some(_)) => "CSV",
            (title, _) => title,
        }
    }
}

/// How many lines split, pass the format's predicate and have a time where the format expects one.
fn count_requests(format: &Format, schema: &Schema, head: &[u8], config: &TraceConfig) -> usize {
    let columns = &schema.columns;
    let filter = format.is_request.map_or(RequestFilter::All, |predicate| {
        RequestFilter::Predicate(BoundPredicate::new(predicate, |name| {
            columns.first_of(name)
        }))
    });
    let time = match (format.time, &schema.syntax) {
        (Time::Start(names) | Time::End(names), _) => columns.first_of(names),
        (Time::ByName, Syntax::Text(_)) => columns.times().first().copied(),
        (Time::ByName, _) => None,
    };
    let named = config
        .time_column
        .as_deref()
        .and_then(|name| columns.find(name));
    let sample = Sample {
        title: format.title,
        schema,
        filter: &filter,
        head,
    };
    let is_time = |value: &Vec<u8>| find_time_of_day(value).is_some() || clock_of(value).is_some();
    let rows = sample.rows(Vec::from_iter(time.map(|time| named.unwrap_or(time))));
    let requests = rows.filter(|times| times.iter().all(is_time));
    requests.take(ENOUGH_REQUESTS).count()
}

fn unrecognised(head: &[u8], wrappers: &[&Wrapper], config: &TraceConfig) -> anyhow::Error {
    if head.iter().filter(|&&byte| byte == 0).count() > head.len() / 4 {
        return anyhow!("it is binary, or UTF-16 without a byte-order mark: save it as UTF-8");
    }
    let Some(line) = lines(head).next() else {
        return match wrappers.last() {
            Some(wrapper) => anyhow!("it is {}, but has no request near its start", wrapper.title),
            None => anyhow!("its first line is over the limit of 1 MB"),
        };
    };
    let inside = wrappers
        .iter()
        .rev()
        .map(|wrapper| format!(" inside {}", wrapper.title));
    let first = excerpt(line.text).filter(|_| !config.anonymize);
    let first = first.map(|text| format!(", and starts with `{text}`"));
    anyhow!(
        "its format is not recognised. The text{} is no known log, no JSON and no table with a \
         header such as `time`{}. For another log, give {}; for a table, {}",
        inside.collect::<String>(),
        first.unwrap_or_default(),
        setting("log_format"),
        setting("time_column")
    )
}
