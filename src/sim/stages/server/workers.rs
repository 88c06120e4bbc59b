//! When each worker is next free, in a tournament tree.
//!
//! Unlike a heap, it visits the same nodes whatever the times are, so the processor never has to
//! guess a branch.

use crate::units::Nanos;

/// Numbers of leaves for which the compiler unrolls the way to the root, which halves its cost.
const UNROLLED: [usize; 3] = [16, 128, 1_024];

/// A time, and in the bits below it the number of a worker, so that one comparison carries both.
trait Entry: Copy + Ord + Into<u128> {
    fn truncated(wide: u128) -> Self;
}

impl Entry for u64 {
    #[inline]
    fn truncated(wide: u128) -> Self {
        wide as Self
    }
}

impl Entry for u128 {
    #[inline]
    fn truncated(wide: u128) -> Self {
        wide
    }
}

/// Node 1 is the root, and the second half are the leaves. Each holds the least entry below it.
/// The number of leaves is a power of two. A leaf without a worker holds the greatest entry.
enum Tree {
    Narrow(Vec<u64>),
    Wide(Vec<u128>),
}

pub struct Workers {
    tree: Tree,
    /// From this time on, a time and a worker's number no longer fit in 64 bits together.
    wide_from: Nanos,
    first_free: Nanos,
}

impl Workers {
    pub fn new(count: u32) -> Self {
        let unrolled = UNROLLED
            .into_iter()
            .find(|&leaves| count as usize <= leaves);
        let leaves = unrolled.unwrap_or((count as usize).next_power_of_two());
        let mut nodes = vec![u64::MAX; leaves];
        nodes.extend(0..u64::from(count));
        nodes.resize(2 * leaves, u64::MAX);
        for node in (1..leaves).rev() {
            nodes[node] = nodes[2 * node].min(nodes[2 * node + 1]);
        }
        Self {
            tree: Tree::Narrow(nodes),
            wide_from: Nanos(u64::MAX / leaves as u64),
            first_free: Nanos::ZERO,
        }
    }

    #[inline]
    pub fn first_free(&self) -> Nanos {
        self.first_free
    }

    /// Gives the worker that is free first a job that ends at `finish`.
    #[inline(always)]
    pub fn occupy(&mut self, finish: Nanos) {
        self.first_free = match &mut self.tree {
            Tree::Narrow(nodes) if finish < self.wide_from => match nodes.len() {
                len if len == 2 * UNROLLED[0] => {
                    replace_least(&mut nodes[..2 * UNROLLED[0]], finish)
                }
                len if len == 2 * UNROLLED[1] => {
                    replace_least(&mut nodes[..2 * UNROLLED[1]], finish)
                }
                len if len == 2 * UNROLLED[2] => {
                    replace_least(&mut nodes[..2 * UNROLLED[2]], finish)
                }
                _ => replace_least(nodes, finish),
            },
            _ => self.occupy_wide(finish),
        };
    }

    #[cold]
    fn occupy_wide(&mut self, finish: Nanos) -> Nanos {
        match &mut self.tree {
            Tree::Wide(nodes) => replace_least(nodes, finish),
            Tree::Narrow(nodes) => {
                let widen = |&entry: &u64| match entry {
                    u64::MAX => u128::MAX,
                    _ => entry.into(),
                };
                self.tree = Tree::Wide(nodes.iter().map(widen).collect());
                self.occupy_wide(finish)
            }
        }
    }
}

/// Gives the least entry's worker a new `time`, and returns the time that is then the least.
#[inline(always)]
fn replace_least<E: Entry>(nodes: &mut [E], time: Nanos) -> Nanos {
    let leaves = nodes.len() / 2;
    let worker = nodes[1].into() as usize & (leaves - 1);
    let mut least = E::truncated(u128::from(time.0) * leaves as u128 + worker as u128);
    // The length is a power of two, and masking spares a bounds check at every level.
    let last = nodes.len() - 1;
    let levels = leaves.ilog2();
    for level in 0..levels {
        let node = (leaves + worker) >> level;
        nodes[node & last] = least;
        least = least.min(nodes[(node ^ 1) & last]);
    }
    nodes[1] = least;
    Nanos((least.into() >> levels) as u64)
}

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;
    use std::collections::BinaryHeap;

    use rand::RngExt;

    use super::*;
    use crate::rng::Seed;

    #[test]
    fn it_agrees_with_a_heap_before_and_after_times_outgrow_narrow_entries() {
        for count in [1, 2, 5, 100, 1_025] {
            let mut rng = Seed::new(count.into()).stream();
            let mut workers = Workers::new(count);
            let mut heap = BinaryHeap::from(vec![Reverse(Nanos::ZERO); count as usize]);
            for job in 0..64 * 200 {
                let Reverse(free) = heap.pop().unwrap();
                assert_eq!(workers.first_free(), free);
                let finish = free.saturating_add(Nanos(rng.random_range(0..1 << (job / 200))));
                workers.occupy(finish);
                heap.push(Reverse(finish));
            }
            assert!(matches!(workers.tree, Tree::Wide(_)));
        }
    }
}
