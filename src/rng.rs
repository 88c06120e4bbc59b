//! Reproducible randomness: every draw follows from the seed and from what it is for.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, RngExt, SeedableRng};
use rand_xoshiro::SplitMix64;

use crate::units::Share;

/// The same numbers on every system, unlike rand's default generators.
pub type Prng = Xoshiro256PlusPlus;

/// A family of random streams. Branches with different labels are independent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Seed(u64);

impl Seed {
    pub fn new(seed: u64) -> Self {
        Self(Prng::seed_from_u64(seed).next_u64())
    }

    pub fn branch(self, label: u64) -> Self {
        Self(Prng::seed_from_u64(self.seed(label, u32::MAX)).next_u64())
    }

    pub fn named(self, label: &str) -> Self {
        label
            .bytes()
            .fold(self, |seed, byte| seed.branch(byte.into()))
    }

    #[inline(always)]
    fn seed(self, thing: u64, attempt: u32) -> u64 {
        // Odd multipliers keep neighbouring labels far apart; the generators do the mixing.
        self.0
            ^ thing.wrapping_mul(0xd134_2543_de82_ef95)
            ^ u64::from(attempt).wrapping_mul(0xaf25_1af3_b0f0_25b5)
    }

    /// A draw or two for one try at one thing, such as an attempt of a request. Unlike a stream,
    /// it costs nothing to start.
    #[inline(always)]
    pub fn rng_for(self, thing: u64, attempt: u32) -> impl Rng {
        SplitMix64::seed_from_u64(self.seed(thing, attempt))
    }

    /// One of many streams.
    pub fn numbered_stream(self, number: u64) -> Prng {
        Prng::seed_from_u64(self.seed(number, 0))
    }

    pub fn stream(self) -> Prng {
        self.numbered_stream(0)
    }

    /// True for this share of things.
    #[inline]
    pub fn happens(self, share: Share, thing: u64, attempt: u32) -> bool {
        self.rng_for(thing, attempt).random::<f64>() < share.get()
    }
}
