//! The verdict on each attempt, with its reason, in the order in which attempts were sent.

use std::collections::VecDeque;
use std::io;

use crate::collections::overwrite_and_clear;
use crate::request::Request;
use crate::units::{Cost, Nanos};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FinalVerdict {
    /// The attempt was released after this much waiting in all layers together.
    Admit(Nanos),
    /// The attempt was rejected. A retry would pass the layer after this long, if the layer can tell.
    Reject(Option<Nanos>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Decision {
    /// The request at the time when this attempt was sent.
    pub request: Request,
    /// How many attempts at the same request came before this one.
    pub attempt: u32,
    pub cost: Cost,
    pub verdict: FinalVerdict,
    /// The index, among the policy's limits, of the limit that rejected the attempt or delayed it
    /// longest, or else of the last one. `None` if the policy has no limit.
    pub layer: Option<usize>,
    /// That layer's reason, in its own terms.
    pub reason: String,
    /// The key as results show it, if a stage that has keys of its own held or rejected the attempt.
    pub key: Option<Box<str>>,
}

/// A function that receives each decision of one policy.
pub type Log<'a> = Box<dyn FnMut(&Decision) -> io::Result<()> + Send + 'a>;

/// A decision without its texts.
#[derive(Clone, Copy)]
struct Summary {
    request: Request,
    attempt: u32,
    cost: Cost,
    verdict: FinalVerdict,
    layer: Option<u32>,
}

impl Default for Summary {
    fn default() -> Self {
        Self {
            request: Request::default(),
            attempt: 0,
            cost: 0,
            verdict: FinalVerdict::Reject(None),
            layer: None,
        }
    }
}

/// Decisions that are ready to be written. Their texts are joined, because another core reads them,
/// and that is slow for strings that lie scattered in memory.
#[derive(Default)]
pub(super) struct ClosedDecisions {
    /// Each decision, with the lengths of its reason and its key in `texts`.
    rows: Vec<(Summary, u32, Option<u32>)>,
    texts: String,
}

impl ClosedDecisions {
    #[inline]
    fn push(&mut self, entry: &Entry) {
        let mut add = |text: &str| {
            self.texts += text;
            text.len() as u32
        };
        let (reason, key) = (add(&entry.reason), entry.key.as_deref().map(add));
        self.rows.push((entry.summary, reason, key));
    }

    /// Gives each decision to `log`, and forgets it.
    pub fn write(&mut self, log: &mut Log<'_>) -> io::Result<()> {
        let (mut texts, mut reason) = (self.texts.as_str(), String::new());
        let mut next_text = |len: u32| {
            let text;
            (text, texts) = texts.split_at(len as usize);
            text
        };
        for &(summary, reason_len, key_len) in &self.rows {
            next_text(reason_len).clone_into(&mut reason);
            let decision = Decision {
                request: summary.request,
                attempt: summary.attempt,
                cost: summary.cost,
                verdict: summary.verdict,
                layer: summary.layer.map(|layer| layer as usize),
                reason,
                key: key_len.map(|len| next_text(len).into()),
            };
            log(&decision)?;
            reason = decision.reason;
        }
        overwrite_and_clear(&mut self.rows);
        let mut bytes = std::mem::take(&mut self.texts).into_bytes();
        overwrite_and_clear(&mut bytes);
        self.texts = String::from_utf8(bytes).expect("it is empty");
        Ok(())
    }
}

#[derive(Default)]
struct Entry {
    summary: Summary,
    reason: String,
    key: Option<String>,
    longest_wait: Nanos,
    /// The reason of the layer in whose queue the attempt waits, until the wait's length is known.
    queue_reason: String,
    is_closed: bool,
}

/// The decisions that cannot be written yet. A delay in an early layer lets later attempts
/// overtake, so each decision waits here for the earlier ones.
#[derive(Default)]
pub(super) struct PendingDecisions {
    entries: VecDeque<Entry>,
    first_number: u64,
    pub closed: ClosedDecisions,
}

impl PendingDecisions {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Makes room for the next attempt, and returns its number among the decisions.
    pub fn open(&mut self, request: Request, attempt: u32, cost: Cost) -> u64 {
        self.entries.push_back(Entry {
            summary: Summary {
                request,
                attempt,
                cost,
                ..Summary::default()
            },
            ..Entry::default()
        });
        self.first_number + self.entries.len() as u64 - 1
    }

    fn entry(&mut self, number: u64) -> &mut Entry {
        &mut self.entries[(number - self.first_number) as usize]
    }

    /// Stores a layer's reason, unless an earlier layer held the attempt longer.
    pub fn explain(&mut self, number: u64, layer: usize, reason: String, held: Nanos) {
        let entry = self.entry(number);
        if held >= entry.longest_wait {
            (entry.summary.layer, entry.longest_wait) = (Some(layer as u32), held);
            entry.reason = reason;
        }
    }

    /// Keeps the reason of a layer that has put the attempt in its queue.
    pub fn start_wait(&mut self, number: u64, reason: String) {
        self.entry(number).queue_reason = reason;
    }

    /// Passes the reason that [`Self::start_wait`] kept to [`Self::explain`].
    pub fn end_wait(&mut self, number: u64, layer: usize, held: Nanos) {
        let reason = std::mem::take(&mut self.entry(number).queue_reason);
        self.explain(number, layer, reason, held);
    }

    pub fn set_key(&mut self, number: u64, key: Option<String>) {
        self.entry(number).key = key;
    }

    pub fn close(&mut self, number: u64, verdict: FinalVerdict) {
        let entry = self.entry(number);
        (entry.summary.verdict, entry.is_closed) = (verdict, true);
        while let Some(entry) = self.entries.front().filter(|entry| entry.is_closed) {
            self.closed.push(entry);
            self.entries.pop_front();
            self.first_number += 1;
        }
    }
}
