//! The first rows of a file, which show how it writes times and numbers.

use anyhow::{anyhow, bail};
use itertools::Itertools;

use super::config::{DecimalMark, TimeUnit, TraceConfig, setting};

use super::format::Format;
use super::messages::{Census, Sieve};
use super::number::Number;
use super::privacy::folded;
use super::stamp::{Clock, Notation, StampReader, clock_of, find_time_of_day};
use super::timing::Timing;
use super::{address, vocabulary};
use crate::config::{nearest, printable};
use crate::units::Nanos;

/// Spreadsheets' day numbers for the years 2000 to 2063.
const LIKELY_DAY_NUMBERS: std::ops::Range<u64> = 36_526..60_000;
const DURATIONS_TO_JUDGE: usize = 200;
const MAX_FIELDS_LISTED: usize = 40;

pub(super) struct Sample<'a> {
    format: &'a Format,
    body: &'a [u8],
    /// For a log that can hold messages, which are then left out of the sample.
    census: Option<Census>,
}

impl<'a> Sample<'a> {
    pub fn new(format: &'a Format, head: &'a [u8]) -> Self {
        let (body, _) = format.body(head);
        Self {
            format,
            body,
            census: None,
        }
    }

    /// Only the requests of a JSON log, in which the user has named the fields `keys`.
    pub fn without_messages(self, keys: &[usize]) -> Self {
        let census = Some(Census::of(self.format, self.body, keys));
        Self { census, ..self }
    }

    pub fn may_lack_requests(&self) -> bool {
        self.census
            .as_ref()
            .is_some_and(|census| census.is_doubtful)
    }

    pub fn into_sieve(self) -> Option<Sieve> {
        self.census.map(|census| census.sieve)
    }

    /// Those of some `rivals` that over half as many requests have as have the commonest.
    fn prevalent(&self, mut rivals: Vec<usize>) -> Vec<usize> {
        if let Some(Census { holders, .. }) = &self.census {
            let most = rivals.iter().map(|&field| holders[field]).max();
            rivals.retain(|&field| Some(holders[field] * 2) > most);
        }
        rivals
    }

    /// The likeliest field of `list` that is prevalent among those of the `rivals`.
    pub fn likeliest(&self, list: &str, rivals: &[&str]) -> Option<usize> {
        let names = &self.format.fields;
        let prevalent = self.prevalent(vocabulary::all_of(names, rivals));
        let mut listed = vocabulary::all_of(names, &[list]).into_iter();
        listed.find(|field| prevalent.contains(field))
    }

    /// The values of a field that are not empty.
    fn values(&self, field: usize) -> impl Iterator<Item = Vec<u8>> {
        self.rows(vec![field])
            .flatten()
            .filter(|value| !value.is_empty())
    }

    fn rows(&self, fields: Vec<usize>) -> impl Iterator<Item = Vec<Vec<u8>>> {
        let mut splitter = self.format.splitter(&fields);
        let mut cells = vec![0..0; self.format.fields.len()];
        let records = self.format.records(self.body).enumerate();
        let is_request = |index: usize| self.census.as_ref().is_none_or(|c| c.is_request[index]);
        let requests = records.filter(move |&(index, _)| is_request(index));
        requests.filter_map(move |(_, record)| {
            let text = splitter.split(record.text, &mut cells).ok()?;
            Some(
                fields
                    .iter()
                    .map(|&field| text[cells[field].clone()].into())
                    .collect(),
            )
        })
    }

    /// The field that a user's `name` stands for.
    pub fn named(&self, name: &str) -> anyhow::Result<usize> {
        let fields = &self.format.fields;
        vocabulary::find(fields, name).ok_or_else(|| {
            let hint =
                nearest(name, fields).map(|near| format!(" Did you mean `{}`?", printable(near)));
            self.lacks(&format!("`{}`", printable(name)), &hint.unwrap_or_default())
        })
    }

    /// An error that says `what` is missing, and lists what there is.
    pub fn lacks(&self, what: &str, advice: &str) -> anyhow::Error {
        let Format { fields, title, .. } = self.format;
        let noun = if self.format.delimiter().is_some() {
            "column"
        } else {
            "field"
        };
        let listed = fields[..fields.len().min(MAX_FIELDS_LISTED)].join(", ");
        let more = if fields.len() > MAX_FIELDS_LISTED {
            ", …"
        } else {
            ""
        };
        anyhow!(
            "this {title} has no {noun} {what}, only: {}{more}.{advice}",
            printable(&listed)
        )
    }

    /// Refuses a field that another one has the name of, since either could be meant.
    pub fn ensure_unique(&self, field: usize) -> anyhow::Result<()> {
        let names = &self.format.fields;
        let name = &names[field];
        if self.format.delimiter().is_some() && names.iter().filter(|n| *n == name).count() > 1 {
            bail!("two columns are called `{}`: rename one", printable(name));
        }
        Ok(())
    }

    fn holds_dates(&self, field: usize) -> bool {
        self.values(field)
            .take(5)
            .any(|value| clock_of(&value) == Some(Clock::Calendar))
    }

    fn holds_times_of_day(&self, field: usize) -> bool {
        self.values(field)
            .take(5)
            .any(|value| find_time_of_day(&value) == Some(0))
    }

    fn time_field(&self, config: &TraceConfig) -> anyhow::Result<usize> {
        if let Some(name) = &config.time_column {
            return self.named(name);
        }
        let fields = &self.format.fields;
        let likely = self.prevalent(vocabulary::time_columns(fields));
        let vague = vocabulary::all_of(fields, &[vocabulary::VAGUE_TIMES]);
        let exact = vocabulary::first_of(fields, vocabulary::EXACT_TIMES);
        let by_name = likely.first().map(|&first| {
            let is_better = |exact: &usize| vague.contains(&first) && likely.contains(exact);
            exact.filter(is_better).unwrap_or(first)
        });
        // Beside a column of date-times, a `time` of small numbers is a duration.
        let is_stamp = |&field: &usize| {
            let has_clock = || {
                self.values(field)
                    .take(5)
                    .any(|v| find_time_of_day(&v).is_some())
            };
            let is_day = folded(&fields[field]) == "date" && !has_clock();
            self.holds_times_of_day(field) || (self.holds_dates(field) && !is_day)
        };
        if let Some(field) = likely.iter().copied().find(is_stamp).or(by_name) {
            return Ok(field);
        }
        let dated = (0..fields.len().min(MAX_FIELDS_LISTED)).filter(|&f| self.holds_dates(f));
        match dated.collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            _ => Err(self.lacks(
                "for the time",
                &format!(" Name it with {}.", setting("time_column")),
            )),
        }
    }

    /// `numbers` are the other fields whose values can show the decimal mark.
    pub fn timing(&self, config: &TraceConfig, numbers: &[usize]) -> anyhow::Result<Timing> {
        let field = self.time_field(config)?;
        let fields = &self.format.fields;
        let date_field = match self.holds_times_of_day(field) {
            true => (0..fields.len().min(MAX_FIELDS_LISTED)).find(|&f| self.holds_dates(f)),
            false => None,
        };
        let times = self.rows(date_field.into_iter().chain([field]).collect());
        let times: Vec<Vec<u8>> = times.map(|parts| parts.join(&b' ')).collect();
        let mut notation = Notation {
            unit: config
                .time_unit
                .or_else(|| vocabulary::unit_of(&fields[field])),
            order: config.date_order,
            mark: match config.decimal_mark {
                Some(mark) => mark,
                None => self.decimal_mark(&times, numbers)?,
            },
        };
        let mut reader = StampReader::new(notation);
        let mut proof = times
            .iter()
            .filter_map(|time| reader.read(time).ok().and(reader.proven_order()));
        notation.order = notation.order.or_else(|| proof.next());
        if notation.unit.is_none() {
            refuse_day_numbers(&times, notation.mark, &fields[field])?;
        }
        let mut reader = StampReader::new(notation);
        let stamps: Vec<_> = times
            .iter()
            .filter_map(|time| reader.read(time).ok())
            .collect();
        let plain = stamps
            .iter()
            .filter(|stamp| stamp.clock == Clock::Plain)
            .count();
        let clock = if plain * 2 > stamps.len() {
            Clock::Plain
        } else {
            Clock::Calendar
        };
        Ok(Timing {
            field,
            date_field,
            notation,
            clock,
            precise: stamps.iter().any(|stamp| stamp.precise),
            first: stamps
                .iter()
                .find(|stamp| stamp.clock == clock)
                .map(|stamp| stamp.time),
        })
    }

    /// Whether a field that is named like a duration holds durations in `unit`, or without one,
    /// in seconds. Those are whole only beside whole stamps, and then mostly 0 or 1.
    pub fn holds_durations(&self, field: usize, unit: Option<TimeUnit>, timing: &Timing) -> bool {
        let values: Vec<_> = self
            .values(field)
            .filter(|value| value != b"-")
            .take(DURATIONS_TO_JUDGE)
            .collect();
        let durations: Vec<_> = values
            .iter()
            .filter_map(|value| timing.duration(value, unit.unwrap_or(TimeUnit::S)))
            .collect();
        let is_whole = values
            .iter()
            .all(|value| value.iter().all(u8::is_ascii_digit));
        let above = |limit| {
            durations
                .iter()
                .filter(|&&duration| duration > limit)
                .count()
        };
        let is_unlikely = above(Nanos::MINUTE) > 0
            || above(Nanos::SECOND) * 2 > durations.len()
            || (timing.precise && above(Nanos::ZERO) > 0);
        durations.len() * 2 >= values.len() && !(unit.is_none() && is_whole && is_unlikely)
    }

    /// Whether a field without a name, which looks like forwarded addresses, has the site's own
    /// servers instead: they share a port, or are fewer than the peers that they serve.
    pub fn holds_servers(&self, field: usize, peer: usize) -> bool {
        let mut rows = self.rows(vec![field, peer]).collect_vec();
        rows.retain(|row| address::hops(&row[0]).next().is_some());
        let column = |index: usize| rows.iter().map(move |row| &row[index][..]);
        let ports: Option<Vec<_>> = column(0).map(address::port).collect();
        let are_fewer = column(0).unique().count() < column(1).unique().count();
        match ports {
            Some(ports) => are_fewer || (ports.len() > 1 && ports.iter().all_equal()),
            None => {
                are_fewer
                    && column(0).all(address::is_internal)
                    && !column(1).any(address::is_internal)
            }
        }
    }

    fn decimal_mark(&self, times: &[Vec<u8>], numbers: &[usize]) -> anyhow::Result<DecimalMark> {
        let Some(delimiter) = self.format.delimiter() else {
            return Ok(DecimalMark::Point);
        };
        let times = times.iter().filter(|time| find_time_of_day(time).is_none());
        let others = numbers.iter().flat_map(|&field| self.values(field));
        let shown: Vec<_> = times
            .clone()
            .cloned()
            .chain(others)
            .filter_map(|v| DecimalMark::shown_by(&v))
            .collect();
        let commas = shown
            .iter()
            .filter(|&&mark| mark == DecimalMark::Comma)
            .count();
        if !shown.is_empty() {
            return Ok(if commas * 2 > shown.len() {
                DecimalMark::Comma
            } else {
                DecimalMark::Point
            });
        }
        let (usual, other) = match delimiter {
            b';' => (DecimalMark::Comma, b'.'),
            _ => (DecimalMark::Point, b','),
        };
        let is_open = |time: &&Vec<u8>| time.contains(&other) && Number::read(time, usual).is_ok();
        match times.clone().find(is_open) {
            Some(time) => bail!(
                "the time `{}` is ambiguous, as its mark could be decimal or part thousands: \
                 set {} to point or comma",
                String::from_utf8_lossy(time),
                setting("decimal_mark")
            ),
            None => Ok(usual),
        }
    }
}

/// A date cell formatted as a number would pass for seconds, and squeeze a day into one.
fn refuse_day_numbers(times: &[Vec<u8>], mark: DecimalMark, name: &str) -> anyhow::Result<()> {
    let numbers = times.iter().map_while(|time| Number::read(time, mark).ok());
    let numbers: Vec<Number> = numbers.collect();
    let is_fine = numbers.iter().any(|number| number.places >= 5);
    if !numbers.is_empty()
        && numbers
            .iter()
            .all(|n| LIKELY_DAY_NUMBERS.contains(&n.whole))
        && (is_fine || folded(name).contains("date"))
    {
        bail!(
            "the time `{}` is ambiguous, as it could be seconds or a spreadsheet's date: \
             set {} to s or spreadsheet",
            String::from_utf8_lossy(&times[0]),
            setting("time_unit"),
        );
    }
    Ok(())
}
