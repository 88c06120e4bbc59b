//! The worst case of a token bucket, which also serves the leaky bucket and nginx.

use num_integer::Integer;

use super::{Strategy, ticks_within};
use crate::limiter::Align;
use crate::units::{Nanos, Rate};

/// A bucket of `size` tokens, each of `token` parts, which gains `gain` parts in each refill.
#[derive(Debug, Clone, Copy)]
pub struct Bucket {
    pub size: u128,
    pub token: u128,
    pub gain: u128,
}

impl Bucket {
    /// A bucket refilled `every` so often, with `token` and `gain` in lowest terms.
    pub fn new(size: u64, rate: Rate, every: Nanos) -> Self {
        let (events, nanos) = rate.ratio();
        let (token, gain) = (
            u128::from(nanos.0),
            u128::from(events) * u128::from(every.0),
        );
        let common = token.gcd(&gain);
        Self {
            size: size.into(),
            token: token / common,
            gain: gain / common,
        }
    }

    /// Whether a refill always fits beside the part of a token that a greedy client leaves.
    pub fn never_overflows(self) -> bool {
        self.gain <= (self.size - 1) * self.token
    }

    /// The tokens that a full bucket and so many `refills` hold in all.
    fn supply(self, refills: u128) -> u128 {
        self.size + refills * self.gain / self.token
    }

    /// The most that can be taken, without waiting, from a full bucket and so many `refills`.
    ///
    /// Taking each token at once overflows the least. If a refill can overflow all the same, each gives
    /// size − 1 tokens and a rest. The rests add up until the bucket is full, and then start from 0.
    pub fn yields(self, refills: u128) -> u128 {
        if self.never_overflows() {
            return self.supply(refills);
        }
        let rest = self.gain - (self.size - 1) * self.token;
        self.size + (self.size - 1) * refills + refills / self.token.div_ceil(rest)
    }

    /// The strategy that gets the most through a bucket. Requests that may wait take each refill as
    /// it comes, so nothing overflows.
    ///
    /// If the span's first release did not wait, the span has at most a full bucket and the refills
    /// after its first instant. If it did, the span opens with a refill, which found less than a token.
    pub fn strategy(self, every: Nanos, extent: Nanos, may_wait: bool, align: Align) -> Strategy {
        let refills = ticks_within(extent, every);
        let from_full = |released| match align {
            Align::Clock => Strategy::greedy_from(every - Nanos(1), released),
            // One request starts the periods, and the span opens once the bucket is full.
            Align::FirstRequest => {
                let periods = u64::try_from((self.size * self.token).div_ceil(self.gain) + 1)
                    .unwrap_or(u64::MAX);
                Strategy::greedy_from(every.saturating_mul(periods) - Nanos(1), released)
                    .after_first_request()
            }
        };
        if !may_wait {
            return from_full(self.yields(refills));
        }
        let refills_from_start = u128::from(extent.0 / every.0) + 1;
        let released = (refills_from_start * self.gain).div_ceil(self.token);
        // The j-th request to wait is one part short before its refill if j × token ≡ 1 (mod gain).
        let (token, gain) = (self.token as i128, self.gain as i128);
        let setup_requests = self.size + (token.extended_gcd(&gain).x - 1).rem_euclid(gain) as u128;
        let from_backlog = Strategy {
            released,
            setup_requests,
            ..Strategy::greedy_from(Nanos::ZERO, setup_requests + released)
        };
        from_full(self.supply(refills)).or_better(from_backlog)
    }
}
