//! Finding a column by its name. Letter case and punctuation are ignored, so `Client IP` is
//! `client_ip`. A list of names is separated by spaces, and has the likeliest first.

use std::ops::Index;

use itertools::Itertools;

use crate::logs::config::TimeUnit;

pub const START_TIMES: &str = "StartUTC StartLocal request_creation_time start_time started_at \
    start arrival_time arrival received_at";
const OTHER_TIMES: &str = "msec ts timestamp time time_iso8601 time_local datetime event_time \
    epoch unix_time t created_at date offset elapsed second seconds minute hour request_time";
pub const END_TIMES: &str = "end_time ended_at end finished_at completed_at";
/// What servers put before the name of a request header.
const HEADER_PREFIXES: &str = "http request.headers request headers req.headers \
    httpRequest.headers cs";

/// A name without letter case or punctuation.
pub fn folded(name: &str) -> String {
    let letters = name.chars().filter(|c| c.is_alphanumeric());
    letters.flat_map(char::to_lowercase).collect()
}

/// The names of a file's columns.
#[derive(Debug, Default)]
pub struct Columns {
    pub names: Vec<String>,
    folded: Vec<String>,
}

impl Index<usize> for Columns {
    type Output = str;

    fn index(&self, column: usize) -> &str {
        &self.names[column]
    }
}

impl Columns {
    pub fn new(names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut columns = Self::default();
        (names.into_iter()).for_each(|name| columns.push(name.as_ref()));
        columns
    }

    pub fn push(&mut self, name: &str) {
        self.names.push(name.into());
        self.folded.push(folded(name));
    }

    pub fn len(&self) -> usize {
        self.names.len()
    }

    /// The columns that have a name in `list`, in the order of the list.
    pub fn all_of(&self, list: &str) -> Vec<usize> {
        let named = |name: String| self.folded.iter().positions(move |own| *own == name);
        list.split_whitespace()
            .map(folded)
            .flat_map(named)
            .collect()
    }

    pub fn first_of(&self, list: &str) -> Option<usize> {
        self.all_of(list).first().copied()
    }

    /// The column that a user means by `name`, which may be a request header without its prefix.
    pub fn find(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|own| own == name).or_else(|| {
            let header = folded(name.strip_prefix("http_").unwrap_or(name));
            let prefixes = HEADER_PREFIXES.split(' ').chain([""]);
            let prefixed = prefixes.map(|prefix| format!("{prefix}{header}")).join(" ");
            let list = format!("{} {prefixed}", folded(name));
            self.first_of(&list).filter(|_| !header.is_empty())
        })
    }

    /// Like [`Self::all_of`], but a name may end in a unit or in `utc`, as `time_ms` does.
    pub fn with_units(&self, list: &str) -> Vec<(usize, Option<TimeUnit>)> {
        let named = |word: String| {
            let columns = self.folded.iter().enumerate();
            columns.filter_map(move |(column, name)| match name.strip_prefix(&word)? {
                "" | "utc" => Some((column, None)),
                unit => Some((column, Some(TimeUnit::named(unit)?))),
            })
        };
        list.split_whitespace()
            .map(folded)
            .flat_map(named)
            .collect()
    }

    fn times_with_units(&self) -> impl Iterator<Item = (usize, Option<TimeUnit>)> {
        let lists = [START_TIMES, OTHER_TIMES, END_TIMES].into_iter();
        lists.flat_map(|list| self.with_units(list))
    }

    /// The columns whose names suggest the time of a request, the likeliest first.
    pub fn times(&self) -> Vec<usize> {
        self.times_with_units().map(|(column, _)| column).collect()
    }

    /// The unit in a column's name, such as `time_ms`, `Delay (s)` or `minute`.
    pub fn unit(&self, column: usize) -> Option<TimeUnit> {
        // Despite its name, nginx's `$msec` is in seconds.
        if self.folded[column] == "msec" {
            return None;
        }
        let lower = self.names[column].to_lowercase();
        let mut words = lower.rsplit(|c: char| !c.is_alphabetic());
        let last_word = words.find(|word| !word.is_empty());
        let attached = || self.times_with_units().find(|time| time.0 == column)?.1;
        last_word.and_then(TimeUnit::named).or_else(attached)
    }
}
