//! The verdict on each attempt, with its reason, in the order in which attempts were sent.

use std::collections::VecDeque;
use std::io;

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

struct Entry {
    decision: Decision,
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
    /// The reasons of decisions that have been written. They are used again, because freeing them
    /// on the writer's thread is slow.
    spare_reasons: Vec<String>,
}

impl PendingDecisions {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Makes room for the next attempt, and returns its number among the decisions.
    pub fn open(&mut self, request: Request, attempt: u32, cost: Cost) -> u64 {
        let mut reason = self.spare_reasons.pop().unwrap_or_default();
        reason.clear();
        let decision = Decision {
            request,
            attempt,
            cost,
            verdict: FinalVerdict::Reject(None),
            layer: None,
            reason,
            key: None,
        };
        self.entries.push_back(Entry {
            decision,
            longest_wait: Nanos::ZERO,
            queue_reason: String::new(),
            is_closed: false,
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
            (entry.decision.layer, entry.longest_wait) = (Some(layer), held);
            entry.decision.reason.clone_from(&reason);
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
        self.entry(number).decision.key = key.map(String::into_boxed_str);
    }

    pub fn close(&mut self, number: u64, verdict: FinalVerdict) {
        let entry = self.entry(number);
        (entry.decision.verdict, entry.is_closed) = (verdict, true);
    }

    /// Replaces the content of `out` with the closed decisions that no open one precedes.
    pub fn drain_closed(&mut self, out: &mut Vec<Decision>) {
        self.spare_reasons
            .extend(out.drain(..).map(|written| written.reason));
        while let Some(entry) = self.entries.pop_front_if(|entry| entry.is_closed) {
            self.first_number += 1;
            out.push(entry.decision);
        }
    }
}
