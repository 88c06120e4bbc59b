//! nginx: a token bucket of burst + 1 on a clock of milliseconds, which rounds the drain down at each
//! admission. A client that sends only when the drain is a whole number loses nothing to that.

use super::buckets::Bucket;
use super::client::Schedule;
use super::{Attack, ticks_within};
use crate::limiter::nginx::{self, REQUEST};
use crate::units::Nanos;

const TOKEN: u128 = REQUEST as u128;

/// A span, in nginx's terms.
struct Span<'a> {
    config: &'a nginx::Config,
    /// The level drained in a second.
    rate: u128,
    /// How far the clock moves.
    millis: u128,
}

impl Span<'_> {
    fn drain(&self, millis: u128) -> u128 {
        self.rate * millis / 1000
    }

    /// The most released in time, if the level falls by `drained` while the requests arrive and
    /// their truncated delays hide another `hidden`.
    ///
    /// The n-th request stands at least at level 1000 (n − 1) − drained. That must be within the
    /// burst, and what is above `delay` must be gone by the end of the span's last millisecond.
    fn released(&self, drained: u128, hidden: u128) -> u128 {
        let admitted = u128::from(self.config.burst) + 1 + drained / TOKEN;
        admitted.min(u128::from(self.config.undelayed()) + 1 + (drained + hidden) / TOKEN)
    }

    /// No client loses less to rounding than one that loses nothing.
    fn ceiling(&self) -> u128 {
        let drained = self.drain(self.millis);
        let by_the_end = (self.rate * (self.millis + 1) - 1) / 1000;
        self.released(drained, by_the_end - drained)
    }

    fn bucket(&self, beat: u128) -> Bucket {
        Bucket {
            size: u128::from(self.config.burst) + 1,
            token: TOKEN,
            gain: self.drain(beat),
        }
    }

    /// What a client is sure to get by sending all it may every `beat` milliseconds, and at the end.
    fn on_beat(&self, beat: u128) -> u128 {
        let (bucket, beats) = (self.bucket(beat), self.millis / beat);
        if bucket.never_spills() {
            let drained = beats * bucket.gain + self.drain(self.millis % beat);
            self.released(drained, (self.rate - 1) / 1000)
        } else if self.config.longest_delay() == Nanos::ZERO {
            bucket.yields(beats)
        } else {
            1
        }
    }
}

pub(super) fn attack(config: &nginx::Config, reach: Nanos) -> Attack {
    let span = Span {
        config,
        rate: config.drain_rate().into(),
        millis: ticks_within(reach, Nanos::MILLISECOND),
    };
    // Without a burst each admission leaves level 0, so the shortest gap is always the best one.
    let shortest_gap = (TOKEN * 1000).div_ceil(span.rate);
    // A second drains a whole number, so a longer beat has nothing to gain.
    let beat = (1..=1000)
        .chain([shortest_gap])
        .min_by_key(|&beat| std::cmp::Reverse(span.on_beat(beat)))
        .unwrap_or(1);
    let released = span.on_beat(beat);
    let is_plain_bucket = span.rate.is_multiple_of(1000) && config.longest_delay() == Nanos::ZERO;
    let start = Nanos::MILLISECOND - Nanos(1);
    let schedule = Schedule::on_ticks(Nanos::MILLISECOND, beat as u64, start + reach);
    Attack {
        released,
        exact: config.burst == 0 || is_plain_bucket || released == span.ceiling(),
        lead_in: 0,
        play: Box::new(move |client| {
            client.wait_until(start);
            client.send(released, schedule);
        }),
    }
}
