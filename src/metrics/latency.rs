//! A distribution of times: percentiles to three significant digits, and an exact mean and maximum.

use hdrhistogram::Histogram;

use crate::units::Nanos;

#[derive(Debug, Clone)]
pub struct Latency {
    histogram: Histogram<u64>,
    total: u128,
    longest: Nanos,
}

impl Default for Latency {
    fn default() -> Self {
        Self {
            histogram: Histogram::new(3).expect("3 digits are allowed"),
            total: 0,
            longest: Nanos::ZERO,
        }
    }
}

impl Latency {
    #[inline(always)]
    pub fn record(&mut self, time: Nanos, count: u64) {
        self.histogram
            .record_n(time.0, count)
            .expect("the histogram grows as needed");
        self.total += u128::from(time.0) * u128::from(count);
        self.longest = self.longest.max(time);
    }

    pub fn count(&self) -> u64 {
        self.histogram.len()
    }

    /// In nanoseconds.
    pub fn mean(&self) -> Option<f64> {
        (self.count() > 0).then(|| self.total as f64 / self.count() as f64)
    }

    /// The time that this share of the values do not exceed, rounded up by at most 0.1%.
    pub fn quantile(&self, share: f64) -> Option<Nanos> {
        (self.count() > 0).then(|| self.clamped(self.histogram.value_at_quantile(share)))
    }

    /// A value of [`Self::histogram`], which rounds up, as a time that was not beyond the longest.
    pub fn clamped(&self, value: u64) -> Nanos {
        Nanos(value).min(self.longest)
    }

    /// In nanoseconds.
    pub fn histogram(&self) -> &Histogram<u64> {
        &self.histogram
    }
}

impl<'a> std::iter::Sum<&'a Self> for Latency {
    fn sum<I: Iterator<Item = &'a Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |mut all, part| {
            all.histogram
                .add(&part.histogram)
                .expect("the histogram grows as needed");
            all.total += part.total;
            all.longest = all.longest.max(part.longest);
            all
        })
    }
}

/// Three significant digits take this many bits after the leading one.
const DIGIT_BITS: u32 = 10;

/// Times on their way into a [`Latency`], counted at its resolution. Recording each one in the
/// histogram would take a fifth of a run with a backend.
#[derive(Debug, Clone, Default)]
pub(super) struct Intake {
    counts: Vec<u64>,
    total: u128,
    longest: Nanos,
}

impl Intake {
    /// Takes each time, and how often it occurred.
    #[inline(always)]
    pub fn extend(&mut self, times: impl IntoIterator<Item = (Nanos, u64)>) {
        let (mut total, mut longest) = (self.total, self.longest);
        for (time, count) in times {
            let dropped_bits = (time.0 | 1 << DIGIT_BITS).ilog2() - DIGIT_BITS;
            let index = ((dropped_bits as usize) << DIGIT_BITS) + (time.0 >> dropped_bits) as usize;
            if index >= self.counts.len() {
                std::hint::cold_path();
                self.counts.resize(index + 1, 0);
            }
            self.counts[index] += count;
            total += u128::from(time.0) * u128::from(count);
            longest = longest.max(time);
        }
        (self.total, self.longest) = (total, longest);
    }
}

impl From<Intake> for Latency {
    fn from(intake: Intake) -> Self {
        let mut latency = Self::default();
        for (index, count) in (0u64..).zip(intake.counts).filter(|(_, count)| *count > 0) {
            let dropped_bits = (index >> DIGIT_BITS).saturating_sub(1);
            let time = (index - (dropped_bits << DIGIT_BITS)) << dropped_bits;
            latency.record(Nanos(time), count);
        }
        Self {
            total: intake.total,
            longest: intake.longest,
            ..latency
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::rng::Seed;

    #[test]
    fn an_intake_loses_nothing_that_the_histogram_keeps() {
        let mut rng = Seed::new(1).stream();
        let (mut direct, mut intake) = (Latency::default(), Intake::default());
        for _ in 0..50_000 {
            let time = Nanos(rng.random::<u64>() >> 2 >> rng.random_range(0..64));
            let count = rng.random_range(1..4);
            direct.record(time, count);
            intake.extend([(time, count)]);
        }
        let taken = Latency::from(intake);
        assert!(taken.histogram == direct.histogram);
        assert_eq!((taken.total, taken.longest), (direct.total, direct.longest));
    }
}
