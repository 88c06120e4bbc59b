//! The verdict on each attempt, with its reason, in the order in which attempts were sent.

use std::collections::VecDeque;
use std::io;

use super::{AttemptId, Context};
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
pub type Log<'a> = Box<dyn FnMut(Decision) -> io::Result<()> + Send + 'a>;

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
    first_serial: u64,
}

impl PendingDecisions {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Makes room for the next attempt, and returns its serial number.
    pub fn open(&mut self, request: Request, attempt: u32, cost: Cost) -> u64 {
        let decision = Decision {
            request,
            attempt,
            cost,
            verdict: FinalVerdict::Reject(None),
            layer: None,
            reason: String::new(),
            key: None,
        };
        self.entries.push_back(Entry {
            decision,
            longest_wait: Nanos::ZERO,
            queue_reason: String::new(),
            is_closed: false,
        });
        self.first_serial + self.entries.len() as u64 - 1
    }

    fn entry(&mut self, serial: u64) -> &mut Entry {
        &mut self.entries[(serial - self.first_serial) as usize]
    }

    /// Stores a layer's reason, unless an earlier layer held the attempt longer.
    pub fn explain(&mut self, serial: u64, layer: usize, reason: String, held: Nanos) {
        let entry = self.entry(serial);
        if held >= entry.longest_wait {
            (
                entry.decision.layer,
                entry.decision.reason,
                entry.longest_wait,
            ) = (Some(layer), reason, held);
        }
    }

    /// Keeps the reason of a layer that has put the attempt in its queue.
    pub fn start_wait(&mut self, serial: u64, reason: String) {
        self.entry(serial).queue_reason = reason;
    }

    /// Passes the reason that [`Self::start_wait`] kept to [`Self::explain`].
    pub fn end_wait(&mut self, serial: u64, layer: usize, held: Nanos) {
        let reason = std::mem::take(&mut self.entry(serial).queue_reason);
        self.explain(serial, layer, reason, held);
    }

    pub fn close(&mut self, serial: u64, verdict: FinalVerdict) {
        let entry = self.entry(serial);
        (entry.decision.verdict, entry.is_closed) = (verdict, true);
    }

    /// Moves the closed decisions that no open one precedes to `out`.
    pub fn drain_closed(&mut self, out: &mut Vec<Decision>) {
        while let Some(entry) = self.entries.pop_front_if(|entry| entry.is_closed) {
            self.first_serial += 1;
            out.push(entry.decision);
        }
    }
}

impl Context {
    /// Tells the attempt's decision what the stage counts it by. `key` is called only if decisions
    /// are kept.
    pub fn report_key(&mut self, id: AttemptId, key: impl FnOnce() -> Option<String>) {
        let attempt = &self.attempts[id];
        if let Some(decisions) = self.decisions.as_mut().filter(|_| attempt.is_from_user()) {
            decisions.entry(attempt.serial).decision.key = key().map(String::into_boxed_str);
        }
    }
}
