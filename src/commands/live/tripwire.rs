//! Tells sustained trouble from a blip.

use crate::units::Nanos;

/// Trouble is sustained when most of the outcomes in a spell this long are bad.
pub const SPELL: Nanos = Nanos::from_secs(2);

/// A spell goes on until it has this many outcomes.
const FEWEST: u64 = 10;

/// A spell starts with a bad outcome.
#[derive(Debug, Default)]
pub struct Tripwire {
    began: Option<Nanos>,
    outcomes: u64,
    bad: u64,
}

impl Tripwire {
    /// Takes the next outcome, and says whether it ends a spell of trouble.
    pub fn trips(&mut self, now: Nanos, is_bad: bool) -> bool {
        let Some(began) = self.began.or(is_bad.then_some(now)) else {
            return false;
        };
        self.began = Some(began);
        self.outcomes += 1;
        self.bad += u64::from(is_bad);
        if now < began + SPELL || self.outcomes < FEWEST {
            return false;
        }
        let spell = std::mem::take(self);
        spell.bad * 2 > spell.outcomes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The millisecond at which it trips, with an outcome every `gap` of them.
    fn trips_at(gap: usize, is_bad: impl Fn(u64) -> bool) -> Option<u64> {
        let mut wire = Tripwire::default();
        let mut times = (0..60_000).step_by(gap);
        times.find(|&ms| wire.trips(Nanos::from_millis(ms), is_bad(ms)))
    }

    #[test]
    fn only_sustained_trouble_trips_it() {
        assert_eq!(trips_at(1, |ms| ms >= 5_000), Some(7_000));
        assert_eq!(trips_at(1_000, |_| true), Some(9_000));
        assert_eq!(trips_at(1, |ms| (5_000..5_900).contains(&ms)), None);
        assert_eq!(trips_at(1, |ms| ms % 3 == 0), None);
    }
}
