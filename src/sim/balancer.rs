//! Chooses a replica for each call.

use rand::RngExt;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::Invalid;
use crate::rng::Seed;
use crate::sim::Call;

const MAX_REPLICAS: u16 = 1_000;

pub fn check_replicas(replicas: u16) -> Result<(), Invalid> {
    Invalid::unless(
        replicas <= MAX_REPLICAS,
        "replicas",
        "is above the limit of 1,000",
    )
}

/// Which replica a request goes to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Balance {
    /// Each in turn, over all requests.
    #[default]
    RoundRobin,
    Random,
    /// Always the same one for a client, chosen by a hash of the client.
    Sticky,
    /// The less busy of two that are drawn at random, as in Envoy. Only for a service.
    TwoChoices,
    /// The one with the fewest calls, and any of them in a tie. Only for a service.
    LeastConnections,
}

impl Balance {
    /// Whether it must know how many calls each replica has.
    pub fn follows_load(self) -> bool {
        matches!(self, Self::TwoChoices | Self::LeastConnections)
    }
}

pub struct Balancer {
    balance: Balance,
    seed: Seed,
    /// The replica that the latest call went to.
    pub last: usize,
    /// The unanswered calls of each replica.
    loads: Vec<u32>,
    /// The replicas by rising load, the place of each in that list, and for each load how many have
    /// at most that load. Only `least-connections` uses them.
    by_load: Vec<usize>,
    places: Vec<usize>,
    at_most: Vec<usize>,
}

impl Balancer {
    pub fn new(balance: Balance, replicas: usize, seed: Seed) -> Self {
        let in_order = || (0..replicas).collect();
        Self {
            balance,
            seed,
            last: replicas - 1,
            loads: vec![0; replicas],
            by_load: in_order(),
            places: in_order(),
            at_most: vec![replicas],
        }
    }

    /// The replica that this call should go to.
    #[inline]
    pub fn choose(&self, call: &Call) -> usize {
        let count = self.loads.len();
        let mut rng = match self.balance {
            Balance::RoundRobin if self.last + 1 == count => return 0,
            Balance::RoundRobin => return self.last + 1,
            Balance::Sticky => self.seed.rng_for(call.request.client.into(), 0),
            Balance::Random | Balance::TwoChoices | Balance::LeastConnections => {
                self.seed.rng_for(call.request.number, call.attempt)
            }
        };
        if self.balance == Balance::LeastConnections {
            let least = self.loads[self.by_load[0]];
            let tied = self.at_most[least as usize];
            return self.by_load[rng.random_range(0..tied as u32) as usize];
        }
        let mut draw = || rng.random_range(0..count as u32) as usize;
        let first = draw();
        let second = if self.balance == Balance::TwoChoices {
            draw()
        } else {
            first
        };
        if self.loads[second] < self.loads[first] {
            second
        } else {
            first
        }
    }

    /// Counts a call that goes to this replica, if the balancer follows the load. Returns whether it
    /// does, in which case [`Self::remove_call`] must follow.
    #[inline]
    pub fn add_call(&mut self, replica: usize) -> bool {
        let follows_load = self.balance.follows_load();
        if follows_load {
            self.set_load(replica, self.loads[replica] + 1);
        }
        follows_load
    }

    #[inline]
    pub fn remove_call(&mut self, replica: usize) {
        self.set_load(replica, self.loads[replica] - 1);
    }

    /// Changes a replica's load by one. To keep `by_load` sorted, the replica first moves to the
    /// last place among those with its load if that rises, and to the first place if it falls.
    fn set_load(&mut self, replica: usize, load: u32) {
        if self.balance == Balance::LeastConnections {
            let (lower, rises) = (load.min(self.loads[replica]), load > self.loads[replica]);
            if load as usize == self.at_most.len() {
                self.at_most.push(self.loads.len());
            }
            let boundary = &mut self.at_most[lower as usize];
            let place = *boundary - usize::from(rises);
            *boundary = place + usize::from(!rises);
            let other = self.by_load[place];
            self.by_load.swap(place, self.places[replica]);
            self.places.swap(other, replica);
        }
        self.loads[replica] = load;
    }
}
