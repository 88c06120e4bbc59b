//! A distribution of times: percentiles to three significant digits, and an exact mean and maximum.
//!
//! Times are counted in the bins of an HdrHistogram. That type itself is slow to record into and
//! takes 16 kB when empty, which is too much for each class of each policy.

use hdrhistogram::Histogram;
use itertools::Itertools;

use crate::units::Nanos;

/// Three significant digits take this many bits after the leading one.
const DIGIT_BITS: u32 = 10;

#[inline]
fn bin_of(time: Nanos) -> usize {
    let dropped_bits = (time.0 | 1 << DIGIT_BITS).ilog2() - DIGIT_BITS;
    ((dropped_bits as usize) << DIGIT_BITS) + (time.0 >> dropped_bits) as usize
}

/// The shortest time in a bin.
fn start_of(bin: usize) -> u64 {
    let dropped_bits = (bin >> DIGIT_BITS).saturating_sub(1);
    ((bin - (dropped_bits << DIGIT_BITS)) as u64) << dropped_bits
}

#[derive(Debug, Clone, Default)]
pub struct Latency {
    /// A count for each of the first bins. It grows only when `listed` would otherwise be longer,
    /// so that a few long times take little memory.
    counts: Vec<u64>,
    /// The bin of each time that was beyond `counts` when it was recorded.
    listed: Vec<u16>,
    count: u64,
    total: u128,
    longest: Nanos,
}

impl Latency {
    pub fn record(&mut self, time: Nanos, count: u64) {
        self.extend([(time, count)]);
    }

    /// Records each time, with how often it occurred.
    #[inline(always)]
    pub(super) fn extend(&mut self, times: impl IntoIterator<Item = (Nanos, u64)>) {
        // Local sums stay in registers.
        let (mut all, mut total, mut longest) = (self.count, self.total, self.longest);
        for (time, count) in times {
            self.add_to_bin(bin_of(time), count);
            all += count;
            total += u128::from(time.0) * u128::from(count);
            longest = longest.max(time);
        }
        (self.count, self.total, self.longest) = (all, total, longest);
    }

    #[inline]
    fn add_to_bin(&mut self, bin: usize, count: u64) {
        match self.counts.get_mut(bin) {
            Some(counted) => *counted += count,
            None => self.add_beyond_counts(bin, count),
        }
    }

    #[cold]
    fn add_beyond_counts(&mut self, bin: usize, count: u64) {
        if self.listed.len() as u64 + count < bin as u64 {
            (self.listed).extend(std::iter::repeat_n(bin as u16, count as usize));
        } else {
            self.counts.resize(bin + 1, 0);
            self.counts[bin] = count;
        }
    }

    /// Bins with their counts, in rising order. A bin can come more than once.
    fn bins(&self) -> impl Iterator<Item = (usize, u64)> {
        let counted = self.counts.iter().copied().enumerate();
        let listed = self.listed.iter().copied().sorted_unstable();
        (counted.filter(|&(_, count)| count > 0)).merge(listed.map(|bin| (bin.into(), 1)))
    }

    /// Sorts the list once, which makes each later percentile quick.
    pub(super) fn sort(&mut self) {
        self.listed.sort_unstable();
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// The mean, in nanoseconds.
    pub fn mean(&self) -> Option<f64> {
        (self.count > 0).then(|| self.total as f64 / self.count as f64)
    }

    /// The time that this share of the values do not exceed, rounded up by at most 0.1%.
    pub fn quantile(&self, share: f64) -> Option<Nanos> {
        let wanted = (share * self.count as f64).ceil() as u64;
        let mut seen = 0;
        let (bin, _) = self.bins().find(|(_, count)| {
            seen += count;
            seen >= wanted
        })?;
        if share == 0.0 {
            return Some(Nanos(start_of(bin)));
        }
        Some(self.clamped(start_of(bin + 1).wrapping_sub(1)))
    }

    /// A value of [`Self::histogram`], which rounds up, as a time that is not beyond the longest.
    pub fn clamped(&self, value: u64) -> Nanos {
        Nanos(value).min(self.longest)
    }

    /// The times as a histogram of nanoseconds.
    pub fn histogram(&self) -> Histogram<u64> {
        let mut histogram = Histogram::new(3).expect("3 digits are allowed");
        for (bin, count) in self.bins() {
            (histogram.record_n(start_of(bin), count)).expect("the histogram grows as needed");
        }
        histogram
    }
}

impl std::ops::AddAssign<&Self> for Latency {
    fn add_assign(&mut self, other: &Self) {
        (other.bins()).for_each(|(bin, count)| self.add_to_bin(bin, count));
        self.count += other.count;
        self.total += other.total;
        self.longest = self.longest.max(other.longest);
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::rng::Seed;

    #[test]
    fn percentiles_are_those_of_an_hdr_histogram() {
        let mut rng = Seed::new(1).stream();
        for len in [1, 7, 500, 50_000] {
            let mut expected = Histogram::<u64>::new(3).unwrap();
            let mut halves = [Latency::default(), Latency::default()];
            for index in 0..len {
                let time = rng.random::<u64>() >> 2 >> rng.random_range(0..64);
                let count = rng.random_range(1..4);
                expected.record_n(time, count).unwrap();
                halves[index % 2].record(Nanos(time), count);
            }
            let [mut latency, other] = halves;
            latency += &other;
            assert!(latency.histogram() == expected);
            for share in [0.0, 0.1, 0.5, 0.99, 1.0] {
                let time = latency.clamped(expected.value_at_quantile(share));
                assert_eq!(latency.quantile(share), Some(time));
            }
        }
    }

    #[test]
    fn a_few_long_times_take_little_memory() {
        let mut latency = Latency::default();
        latency.record(Nanos::MINUTE, 3);
        assert_eq!((latency.counts.len(), latency.listed.len()), (0, 3));
    }
}
