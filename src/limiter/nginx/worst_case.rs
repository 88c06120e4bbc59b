//! nginx's worst case. It is a token bucket of burst + 1 on a clock of milliseconds, which rounds the
//! drain down at each admission. A client that sends only when the drain is whole loses nothing.

use super::config::Config;
use super::level::REQUEST;
use crate::limiter::worst_case::bucket::Bucket;
use crate::limiter::worst_case::{Schedule, Strategy, ticks_within};
use crate::units::Nanos;

const TOKEN: u128 = REQUEST as u128;

/// A span, in nginx's terms.
struct Span<'a> {
    config: &'a Config,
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

    /// What a client would get if it lost nothing to rounding.
    fn upper_bound(&self) -> u128 {
        let drained = self.drain(self.millis);
        let by_the_end = (self.rate * (self.millis + 1) - 1) / 1000;
        self.released(drained, by_the_end - drained)
    }

    fn bucket(&self, gap: u128) -> Bucket {
        Bucket {
            size: u128::from(self.config.burst) + 1,
            token: TOKEN,
            gain: self.drain(gap),
        }
    }

    /// What a client is sure to get by sending all it may every `gap` milliseconds, and at the end.
    fn with_gap(&self, gap: u128) -> u128 {
        let (bucket, gaps) = (self.bucket(gap), self.millis / gap);
        if bucket.never_overflows() {
            let drained = gaps * bucket.gain + self.drain(self.millis % gap);
            self.released(drained, (self.rate - 1) / 1000)
        } else if self.config.delay_at_burst() == Nanos::ZERO {
            bucket.yields(gaps)
        } else {
            1
        }
    }
}

pub(super) fn strategy(config: &Config, extent: Nanos) -> Strategy {
    let span = Span {
        config,
        rate: config.drain_rate().into(),
        millis: ticks_within(extent, Nanos::MILLISECOND),
    };
    // Without a burst each admission leaves level 0, so the shortest gap is always the best one.
    let shortest_gap = (TOKEN * 1000).div_ceil(span.rate);
    // A second drains a whole number, so a longer gap has nothing to gain.
    let gap = (1..=1000)
        .chain([shortest_gap])
        .min_by_key(|&gap| std::cmp::Reverse(span.with_gap(gap)))
        .unwrap_or(1);
    let released = span.with_gap(gap);
    let is_plain_bucket = span.rate.is_multiple_of(1000) && config.delay_at_burst() == Nanos::ZERO;
    let start = Nanos::MILLISECOND - Nanos(1);
    let schedule = Schedule::on_ticks(Nanos::MILLISECOND, gap as u64, start + extent);
    Strategy {
        released,
        exact: config.burst == 0 || is_plain_bucket || released == span.upper_bound(),
        setup_requests: 0,
        send: Box::new(move |client| {
            client.wait_until(start);
            client.send(released, schedule);
        }),
    }
}
