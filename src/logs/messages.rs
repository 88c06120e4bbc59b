//! Telling the requests of a JSON log from the program's own messages, which share its fields.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::format::Format;
use super::{address, vocabulary};

/// Where fewer than one line in so many has several marks, one mark is all that a request has.
const RARE: usize = 10;

/// What the requests of one log have in common.
#[derive(Debug, Default)]
pub(super) struct Sieve {
    /// The fields for the client, the path and the status, each if most requests have it.
    marks: Vec<usize>,
    message: Option<usize>,
    /// What requests say in that field, such as "handled request".
    familiar: BTreeSet<Vec<u8>>,
}

/// The values of one line, in the order of their fields and without the empty ones.
struct Line(Vec<(usize, Vec<u8>)>);

impl Line {
    fn cell(&self, field: usize) -> &[u8] {
        let place = self.0.binary_search_by_key(&field, |(own, _)| *own);
        place.map_or(&[], |place| &self.0[place].1)
    }

    fn holds(&self, field: usize) -> bool {
        let value = self.cell(field);
        !value.is_empty() && !address::is_listening(value)
    }
}

/// What the first lines of a JSON log show.
pub(super) struct Census {
    pub sieve: Sieve,
    /// For each record.
    pub is_request: Vec<bool>,
    /// For each field, how many requests have it.
    pub holders: Vec<usize>,
    /// Whether these lines may all be messages, with the requests further down.
    pub is_doubtful: bool,
}

impl Census {
    /// `keys` are the fields that the user has named as clients.
    pub fn of(format: &Format, body: &[u8], keys: &[usize]) -> Self {
        let (names, lines) = (&format.fields, lines(format, body));
        let clients = vocabulary::all_of(names, &vocabulary::CLIENTS);
        let kinds = [
            [keys, &clients].concat(),
            vocabulary::all_of(names, &[vocabulary::PATHS]),
            vocabulary::all_of(names, &[vocabulary::STATUSES]),
        ];
        let message = vocabulary::first_of(names, vocabulary::MESSAGE_TEXTS);
        let speaks = |line: &Line| message.is_some_and(|field| line.holds(field));
        let marks_of = |line: &Line| {
            let is_held = |kind: &&Vec<usize>| kind.iter().any(|&field| line.holds(field));
            kinds.iter().filter(is_held).count()
        };

        // A line with a message and one mark has a say only where fuller lines are rare, not
        // counting the start-up lines above the first of them.
        let mut voters: Vec<&Line> = lines.iter().filter(|line| marks_of(line) > 0).collect();
        let is_full = |line: &&Line| marks_of(line) > 1;
        let full = voters.iter().copied().filter(is_full).count();
        let first_full = voters.iter().position(is_full).unwrap_or(0);
        if full * RARE >= voters.len() - first_full {
            voters.retain(|line| is_full(line) || !speaks(line));
        }
        let votes = |field: usize| voters.iter().filter(|line| line.holds(field)).count();
        let usual = |kind: &Vec<usize>| {
            let commonest = kind.iter().min_by_key(|&&field| Reverse(votes(field)));
            commonest.copied().filter(|&f| votes(f) * 2 > voters.len())
        };
        let marks: Vec<usize> = kinds.iter().filter_map(usual).collect();
        let is_typical = |line: &&&Line| marks.iter().all(|&field| line.holds(field));
        let typical = voters.iter().filter(is_typical);
        let sieve = Sieve {
            familiar: typical
                .filter_map(|line| Some(line.cell(message?).into()))
                .collect(),
            marks,
            message,
        };

        let is_request = |line: &Line| !sieve.is_message(|field| line.cell(field));
        let is_request: Vec<bool> = lines.iter().map(is_request).collect();
        let mut holders = vec![0; names.len()];
        for (line, _) in lines.iter().zip(&is_request).filter(|(_, is)| **is) {
            line.0.iter().for_each(|&(field, _)| holders[field] += 1);
        }
        Self {
            is_doubtful: full == 0 && message.is_some(),
            sieve,
            is_request,
            holders,
        }
    }
}

fn lines(format: &Format, body: &[u8]) -> Vec<Line> {
    let mut splitter = format.splitter(&Vec::from_iter(0..format.fields.len()));
    let mut cells = vec![0..0; format.fields.len()];
    let mut line = |text| {
        let text = splitter.split(text, &mut cells).ok()?;
        let held = cells.iter().cloned().enumerate();
        let held = held.filter(|(_, cell)| !cell.is_empty());
        Some(held.map(|(f, cell)| (f, text[cell].into())).collect())
    };
    let records = format.records(body);
    records
        .map(|record| Line(line(record.text).unwrap_or_default()))
        .collect()
}

impl Sieve {
    pub fn fields(&self) -> impl Iterator<Item = usize> {
        self.marks.iter().copied().chain(self.message)
    }

    /// A request may lack one mark. A message has one at most, or an address to listen on.
    pub fn is_message<'a>(&self, cell: impl Fn(usize) -> &'a [u8]) -> bool {
        let values = || self.marks.iter().map(|&field| cell(field));
        let held = values().filter(|value| !value.is_empty()).count();
        let missing = self.marks.len() - held;
        if missing == 0 && held != 1 {
            return false;
        }
        let is_listening = values().any(address::is_listening);
        match self.message.map(&cell).filter(|text| !text.is_empty()) {
            Some(text) => {
                (is_listening || (missing > 0 && held <= 1)) && !self.familiar.contains(text)
            }
            None => (is_listening && missing > 0) || missing > 1,
        }
    }
}
