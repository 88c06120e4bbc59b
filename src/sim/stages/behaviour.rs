//! Tells crawlers from people by their timing alone.
//!
//! People come in irregular page loads and stop to read. A program sends at regular intervals, or
//! never pauses. A key that does either counts as a crawler for a while: `behaviour` bans it, and
//! `diversion` serves it cached pages.

use std::num::NonZeroU16;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::Invalid;
use crate::metrics::Defence;
use crate::request::RequestTable;
use crate::sim::{Action, Call, Context, Setup, Stage, StageConfig};
use crate::units::{Nanos, Period, Share};

/// A page's requests can be evenly spaced by chance, so regular gaps must last this long to count.
const MIN_REGULAR_SPAN: Nanos = Nanos::from_secs(5);

/// Bans a key whose timing is too regular or too relentless, or serves it cached pages.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct BehaviourConfig<const DIVERTS: bool> {
    /// How many gaps between requests are judged together: 20 by default.
    samples: Option<NonZeroU16>,
    /// Gaps whose standard deviation is under this share of their mean are too regular: 20% by
    /// default. 0 turns the test off.
    regularity: Option<Share>,
    /// Going on this long without a pause is too relentless: 10m by default.
    relentless: Option<Period>,
    /// The gap that counts as a pause: 30s by default.
    pause: Option<Period>,
    /// How long a key counts as a crawler: 10m by default.
    ban: Option<Period>,
    /// Also count a user agent that declares a bot as a crawler's.
    #[serde(default)]
    declared: bool,
}

impl<const DIVERTS: bool> StageConfig for BehaviourConfig<DIVERTS> {
    fn validate(&self) -> Result<(), Invalid> {
        let enough = self.samples.is_none_or(|samples| samples.get() >= 3);
        Invalid::unless(
            enough,
            "samples",
            "it takes at least 3 gaps to see that they are regular",
        )
    }

    fn is_batchable(&self) -> bool {
        !DIVERTS
    }

    fn defence(&self) -> Option<Defence> {
        Some(if DIVERTS {
            Defence::Diversion
        } else {
            Defence::Ban
        })
    }

    fn start<'a>(&'a self, setup: &Setup<'a>) -> Box<dyn Stage + 'a> {
        let or_seconds =
            |period: Option<Period>, seconds| period.map_or(Nanos::from_secs(seconds), Period::get);
        Box::new(CrawlerDetector {
            samples: self.samples.map_or(20, |samples| samples.get().into()),
            regularity: self.regularity.map_or(0.2, Share::get),
            relentless: or_seconds(self.relentless, 600),
            pause: or_seconds(self.pause, 30),
            ban: or_seconds(self.ban, 600),
            trusts_user_agent: self.declared,
            action: if DIVERTS {
                Action::Divert
            } else {
                Action::REJECT
            },
            table: &setup.traffic.table,
            states: vec![KeyState::Unseen; setup.key_count()],
        })
    }
}

/// The recent timing of a key that may still be a person.
#[derive(Debug, Clone, Copy)]
struct Timing {
    last_request: Nanos,
    /// When its last pause ended.
    busy_since: Nanos,
    /// The start of the gaps that have not been judged yet.
    sampled_since: Nanos,
    gaps: u32,
    sum_of_squared_gaps: f64,
}

impl Timing {
    fn starting_at(now: Nanos) -> Self {
        Self {
            last_request: now,
            busy_since: now,
            sampled_since: now,
            gaps: 0,
            sum_of_squared_gaps: 0.0,
        }
    }
}

#[derive(Debug, Clone, Copy)]
enum KeyState {
    Unseen,
    Observed(Timing),
    Crawler { until: Nanos, evidence: Evidence },
}

#[derive(Debug, Clone, Copy)]
enum Evidence {
    Regular,
    Relentless,
}

struct CrawlerDetector<'a> {
    samples: u32,
    regularity: f64,
    relentless: Nanos,
    pause: Nanos,
    ban: Nanos,
    trusts_user_agent: bool,
    /// What happens to a crawler's requests.
    action: Action,
    table: &'a RequestTable,
    states: Vec<KeyState>,
}

impl CrawlerDetector<'_> {
    fn declares_bot(&self, call: &Call) -> bool {
        self.trusts_user_agent && self.table.declared_bots.get(call.request.entry as usize)
    }

    /// The state of the call's key once the call is counted.
    fn state_after(&self, call: &Call) -> KeyState {
        let now = call.now();
        let mut timing = match self.states[call.key as usize] {
            state @ KeyState::Crawler { until, .. } if now < until => return state,
            KeyState::Unseen | KeyState::Crawler { .. } => {
                return KeyState::Observed(Timing::starting_at(now));
            }
            KeyState::Observed(timing) => timing,
        };
        let gap = now - std::mem::replace(&mut timing.last_request, now);
        if gap >= self.pause {
            timing.busy_since = now;
        }
        timing.gaps = timing.gaps.saturating_add(1);
        timing.sum_of_squared_gaps += gap.0 as f64 * gap.0 as f64;

        let (span, gaps) = (now - timing.sampled_since, f64::from(timing.gaps));
        let mean = span.0 as f64 / gaps;
        let deviation = || {
            (timing.sum_of_squared_gaps / gaps - mean * mean)
                .max(0.0)
                .sqrt()
        };
        let crawler = |evidence| KeyState::Crawler {
            until: now + self.ban,
            evidence,
        };
        if now - timing.busy_since >= self.relentless {
            crawler(Evidence::Relentless)
        } else if timing.gaps < self.samples || span < MIN_REGULAR_SPAN {
            KeyState::Observed(timing)
        } else if deviation() < self.regularity * mean {
            crawler(Evidence::Regular)
        } else {
            KeyState::Observed(Timing {
                busy_since: timing.busy_since,
                ..Timing::starting_at(now)
            })
        }
    }
}

impl Stage for CrawlerDetector<'_> {
    fn on_request(&mut self, call: &Call, _: &mut Context) -> Action {
        if self.declares_bot(call) {
            return self.action;
        }
        let state = self.state_after(call);
        self.states[call.key as usize] = state;
        match state {
            KeyState::Crawler { .. } => self.action,
            _ => Action::Forward,
        }
    }

    fn explain(&mut self, call: &Call, _: &Context) -> String {
        match self.state_after(call) {
            _ if self.declares_bot(call) => "its user agent declares a bot".into(),
            KeyState::Crawler { until, evidence } => {
                let evidence = match evidence {
                    Evidence::Regular => "too regular",
                    Evidence::Relentless => "too relentless",
                };
                format!(
                    "timing was {evidence}: a crawler for another {}",
                    (until - call.now()).rounded()
                )
            }
            _ => "timing could be a person's".into(),
        }
    }

    fn retry_after(&self, call: &Call) -> Option<Nanos> {
        match self.states[call.key as usize] {
            KeyState::Crawler { until, .. } => Some(until.saturating_sub(call.now())),
            _ => None,
        }
    }
}
