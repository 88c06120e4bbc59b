//! Reproducible randomness: every draw follows from the seed and from what it is for.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, RngExt, SeedableRng};
use rand_xoshiro::SplitMix64;

use crate::units::Share;

/// A generator that gives the same numbers on every system, unlike rand's default generators.
pub type Prng = Xoshiro256PlusPlus;

/// The source of many random streams. Seeds that are derived with different labels are independent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Seed(u64);

impl Seed {
    pub fn new(seed: u64) -> Self {
        Self(Prng::seed_from_u64(seed).next_u64())
    }

    /// An independent seed for the part of a run that has this number.
    pub fn branch(self, label: u64) -> Self {
        Self(Prng::seed_from_u64(self.mix(label, u32::MAX)).next_u64())
    }

    /// An independent seed for the part of a run that has this name.
    pub fn named(self, label: &str) -> Self {
        label
            .bytes()
            .fold(self, |seed, byte| seed.branch(byte.into()))
    }

    /// Combines the seed with two numbers, to start a generator from.
    #[inline]
    fn mix(self, id: u64, attempt: u32) -> u64 {
        // Odd multipliers keep neighbouring labels far apart; the generators do the mixing.
        self.0
            ^ id.wrapping_mul(0xd134_2543_de82_ef95)
            ^ u64::from(attempt).wrapping_mul(0xaf25_1af3_b0f0_25b5)
    }

    /// A generator for a few draws about one attempt of the request or client `id`. Unlike a
    /// stream, it costs nothing to start.
    #[inline]
    pub fn rng_for(self, id: u64, attempt: u32) -> impl Rng {
        SplitMix64::seed_from_u64(self.mix(id, attempt))
    }

    /// One of the seed's independent streams.
    pub fn numbered_stream(self, number: u64) -> Prng {
        Prng::seed_from_u64(self.mix(number, 0))
    }

    pub fn stream(self) -> Prng {
        self.numbered_stream(0)
    }

    /// True with the probability `share`, and always the same for one `id` and `attempt`.
    #[inline]
    pub fn happens(self, share: Share, id: u64, attempt: u32) -> bool {
        self.rng_for(id, attempt).random::<f64>() < share.get()
    }
}
