//! Tells crawlers from people by their timing alone.
//!
//! People come in irregular page loads and stop to read. A program keeps a beat, or never rests.
//! A key that does either is judged a crawler for a while: `behaviour` bans it, and `diversion`
//! serves it cached pages.

use std::num::NonZeroU16;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::Invalid;
use crate::limiter::Key;
use crate::units::{Nanos, Period, Share};

/// A page's requests can be evenly spaced by chance, so a beat must last this long to count.
const SHORTEST_BEAT: Nanos = Nanos::from_secs(5);

/// Bans a key whose timing is too regular or too relentless.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct BehaviourConfig {
    /// How many gaps between requests are judged together: 20 by default.
    samples: Option<NonZeroU16>,
    /// Gaps whose standard deviation is under this share of their mean are too regular: 20% by
    /// default. 0 turns the test off.
    regularity: Option<Share>,
    /// Going on this long without a pause is too relentless: 10m by default.
    relentless: Option<Period>,
    /// The gap that counts as a pause: 30s by default.
    pause: Option<Period>,
    /// How long the judgement lasts: 10m by default.
    ban: Option<Period>,
    /// Also count a user agent that declares a bot as a crawler's.
    #[serde(default)]
    pub(super) declared: bool,
}

impl BehaviourConfig {
    pub(super) fn check(&self) -> Result<(), Invalid> {
        let enough = self.samples.is_none_or(|samples| samples.get() >= 3);
        Invalid::unless(enough, "samples", "it takes at least 3 gaps to see a beat")
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Sign {
    Regular,
    Relentless,
}

#[derive(Debug, Clone, Copy, Default)]
enum Record {
    #[default]
    Unknown,
    Watched {
        last: Nanos,
        busy_since: Nanos,
        /// The gaps since the last judgement: where they start, how many, and their squares' sum.
        sampled_since: Nanos,
        gaps: u32,
        squares: f64,
    },
    Judged {
        until: Nanos,
        sign: Sign,
    },
}

pub struct Judge {
    samples: u32,
    regularity: f64,
    relentless: Nanos,
    pause: Nanos,
    ban: Nanos,
    records: Vec<Record>,
}

impl Judge {
    pub fn new(config: &BehaviourConfig, keys: usize) -> Self {
        let or =
            |period: Option<Period>, seconds| period.map_or(Nanos::from_secs(seconds), Period::get);
        Self {
            samples: config.samples.map_or(20, |samples| samples.get().into()),
            regularity: config.regularity.map_or(0.2, Share::get),
            relentless: or(config.relentless, 600),
            pause: or(config.pause, 30),
            ban: or(config.ban, 600),
            records: vec![Record::Unknown; keys],
        }
    }

    /// The record of `key` after a request at `now`.
    fn updated(&self, key: Key, now: Nanos) -> Record {
        let fresh = |busy_since| Record::Watched {
            last: now,
            busy_since,
            sampled_since: now,
            gaps: 0,
            squares: 0.0,
        };
        let judged = |sign| Record::Judged {
            until: now + self.ban,
            sign,
        };
        match self.records[key as usize] {
            record @ Record::Judged { until, .. } if now < until => record,
            Record::Unknown | Record::Judged { .. } => fresh(now),
            Record::Watched {
                last,
                busy_since,
                sampled_since,
                gaps,
                squares,
            } => {
                let gap = now - last;
                let busy_since = if gap >= self.pause { now } else { busy_since };
                let (gaps, squares) = (
                    gaps.saturating_add(1),
                    squares + gap.0 as f64 * gap.0 as f64,
                );
                let mean = (now - sampled_since).0 as f64 / f64::from(gaps);
                let deviation = || (squares / f64::from(gaps) - mean * mean).max(0.0).sqrt();
                if now - busy_since >= self.relentless {
                    judged(Sign::Relentless)
                } else if gaps < self.samples || now - sampled_since < SHORTEST_BEAT {
                    Record::Watched {
                        last: now,
                        busy_since,
                        sampled_since,
                        gaps,
                        squares,
                    }
                } else if deviation() < self.regularity * mean {
                    judged(Sign::Regular)
                } else {
                    fresh(busy_since)
                }
            }
        }
    }

    /// Takes note of a request, and says whether its key now counts as a crawler.
    pub fn is_crawler(&mut self, key: Key, now: Nanos) -> bool {
        let record = self.updated(key, now);
        self.records[key as usize] = record;
        matches!(record, Record::Judged { .. })
    }

    pub fn retry_after(&self, key: Key, now: Nanos) -> Option<Nanos> {
        match self.records[key as usize] {
            Record::Judged { until, .. } => Some(until.saturating_sub(now)),
            _ => None,
        }
    }

    pub fn explain(&self, key: Key, now: Nanos) -> String {
        match self.updated(key, now) {
            Record::Judged { until, sign } => {
                let sign = match sign {
                    Sign::Regular => "too regular",
                    Sign::Relentless => "too relentless",
                };
                format!(
                    "timing was {sign}: a crawler for another {}",
                    (until - now).rounded()
                )
            }
            _ => "timing could be a person's".into(),
        }
    }
}
