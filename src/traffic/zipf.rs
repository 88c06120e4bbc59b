//! Clients drawn by Zipf's law, in constant time, from an alias table.
//!
//! rand_distr has one too, but it branches on a value that misses the cache, and so takes five
//! times as long with a million clients.

use std::hint::select_unpredictable;

use rand::Rng;
use rayon::prelude::*;

use crate::rng::Prng;

/// An alias table. Each client has a column, which holds the chance that a draw of this column
/// picks that client, in units of 2^-32, and the client that is picked otherwise.
#[derive(Debug)]
pub struct ZipfTable(Vec<(u32, u32)>);

impl ZipfTable {
    /// The n-th of `clients` is drawn in proportion to 1 / n^`exponent`.
    pub fn new(clients: u32, exponent: f64) -> Self {
        let weight = |client: u32| libm::exp(-exponent * libm::log(f64::from(client) + 1.0));
        let weights: Vec<f64> = (0..clients).into_par_iter().map(weight).collect();
        let scale = f64::from(clients) / weights.iter().sum::<f64>();
        let mut columns: Vec<_> = (0..clients).map(|client| (u32::MAX, client)).collect();
        let own = |height: f64| (height * 2f64.powi(32)) as u32;
        // The weights fall, so the heaviest clients fill up the columns of the lightest. A donor
        // that has less than a column left is filled up in turn by the next.
        let (mut donor, mut left) = (0, weights[0] * scale);
        let mut light = weights.len() - 1;
        while donor < light {
            if left >= 1.0 {
                let height = weights[light] * scale;
                columns[light] = (own(height), donor as u32);
                left -= 1.0 - height;
                light -= 1;
            } else {
                columns[donor] = (own(left), donor as u32 + 1);
                donor += 1;
                left += weights[donor] * scale - 1.0;
            }
        }
        Self(columns)
    }

    #[inline]
    pub fn draw(&self, rng: &mut Prng) -> u32 {
        // The high half of the product picks a column, and the low half a height within it.
        let spot = u128::from(rng.next_u64()) * self.0.len() as u128;
        let (column, height) = ((spot >> 64) as u32, (spot >> 32) as u32);
        let (own, alias) = self.0[column as usize];
        select_unpredictable(height < own, column, alias)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_client_gets_its_share_of_the_table() {
        for (clients, exponent) in [
            (1, 1.1),
            (2, 3.0),
            (7, 0.0),
            (1_000, 0.3),
            (1_000, 1.1),
            (50, 40.0),
        ] {
            let mut shares = vec![0.0; clients as usize];
            for (column, &(own, alias)) in ZipfTable::new(clients, exponent).0.iter().enumerate() {
                let own = f64::from(own) / 2f64.powi(32);
                shares[column] += own / f64::from(clients);
                shares[alias as usize] += (1.0 - own) / f64::from(clients);
            }
            let weights: Vec<f64> = (1..=clients)
                .map(|rank| f64::from(rank).powf(-exponent))
                .collect();
            for (share, weight) in shares.iter().zip(&weights) {
                assert!(
                    (share - weight / weights.iter().sum::<f64>()).abs() < 1e-9,
                    "{clients} {exponent}"
                );
            }
        }
    }
}
