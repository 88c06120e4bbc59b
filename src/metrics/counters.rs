//! A count for each client, small enough that a million of them stay in the processor's cache.

use std::collections::BTreeMap;

use crate::request::{Batch, ClientId};

#[derive(Debug)]
pub struct Counters {
    low: Vec<u16>,
    /// The rest of each count that does not fit in `low`. Few clients have one.
    carried: BTreeMap<ClientId, u64>,
}

impl Counters {
    pub fn new(clients: u32) -> Self {
        Self {
            low: vec![0; clients as usize],
            carried: BTreeMap::new(),
        }
    }

    pub fn count(&mut self, batch: &Batch) {
        let low = self.low.as_mut_slice();
        batch.clients.count_values(batch.len(), |client, more| {
            let slot = &mut low[client as usize];
            let total = u64::from(*slot) + more;
            *slot = total as u16;
            if total > u16::MAX.into() {
                // Leaving 1 in `low` lets it alone show whether a client was counted at all.
                *slot = 1;
                *self.carried.entry(client).or_default() += total - 1;
            }
        });
    }

    pub fn get(&self, client: ClientId) -> u64 {
        u64::from(self.low[client as usize]) + self.carried.get(&client).unwrap_or(&0)
    }

    #[inline]
    pub fn has(&self, client: ClientId) -> bool {
        self.low[client as usize] > 0
    }

    /// The clients with a count above zero.
    pub fn counted(&self) -> impl Iterator<Item = ClientId> {
        (0..)
            .zip(&self.low)
            .filter_map(|(client, &low)| (low > 0).then_some(client))
    }
}
