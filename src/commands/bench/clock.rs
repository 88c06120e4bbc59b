//! The real clock, read from the processor's counter where that is reliable.

use std::hint::black_box;

use crate::units::Nanos;

#[derive(Debug, Clone)]
pub struct Clock {
    counter: quanta::Clock,
    zero: u64,
}

impl Clock {
    /// A clock that reads zero now. The first in a process takes a moment to calibrate.
    pub fn start() -> Self {
        let counter = quanta::Clock::new();
        let zero = counter.raw();
        Self { counter, zero }
    }

    #[inline]
    pub fn now(&self) -> Nanos {
        Nanos(self.counter.delta_as_nanos(self.zero, self.counter.raw()))
    }

    /// The nanoseconds that one reading takes, in the best of a few tries.
    pub fn reading_ns(&self) -> f64 {
        const READINGS: u32 = 10_000;
        let one_try = |_| {
            let start = self.now();
            (0..READINGS).for_each(|_| _ = black_box(self.now()));
            self.now().saturating_sub(start).0 as f64 / f64::from(READINGS)
        };
        (0..5).map(one_try).fold(f64::INFINITY, f64::min)
    }
}
