//! Keys in the order of their last use, for the products that forget the least recently used.

use std::hint::black_box;

use super::Key;

/// A key's number plus one, which leaves 0 for [`HEAD`].
type Node = u32;

/// The node that is older than the oldest key and newer than the newest.
const HEAD: Node = 0;

/// A doubly linked ring through [`HEAD`].
pub(super) struct RecentKeys {
    /// Each node's older and newer neighbour. A key outside the ring has zeros.
    links: Vec<(Node, Node)>,
    len: u32,
}

impl RecentKeys {
    /// An empty list, for keys numbered below `keys`.
    pub fn new(keys: u32) -> Self {
        Self {
            links: vec![(HEAD, HEAD); keys as usize + 1],
            len: 0,
        }
    }

    pub fn len(&self) -> u32 {
        self.len
    }

    #[inline]
    pub fn oldest(&self) -> Option<Key> {
        self.links[HEAD as usize].1.checked_sub(1)
    }

    /// Takes `key` out of the list, and says whether it was there.
    #[inline]
    pub fn remove(&mut self, key: Key) -> bool {
        let (older, newer) = std::mem::take(&mut self.links[key as usize + 1]);
        let was_listed = older != HEAD || self.oldest() == Some(key);
        if was_listed {
            self.link(older, newer);
            self.len -= 1;
        }
        was_listed
    }

    /// Adds a key that is not in the list, as the newest.
    #[inline]
    pub fn push(&mut self, key: Key) {
        let (newest, _) = self.links[HEAD as usize];
        self.link(newest, key + 1);
        self.link(key + 1, HEAD);
        self.len += 1;
    }

    /// Makes the oldest key of a list that is not empty the newest, and returns it.
    #[inline]
    pub fn renew_oldest(&mut self) -> Key {
        let oldest = self.links[HEAD as usize].1 - 1;
        self.remove(oldest);
        self.push(oldest);
        oldest
    }

    #[inline]
    fn link(&mut self, older: Node, newer: Node) {
        self.links[older as usize].1 = newer;
        self.links[newer as usize].0 = older;
    }

    /// Brings the links of `keys`, and then those of their neighbours, into the processor's cache.
    pub fn prefetch(&self, keys: &[Key]) {
        for &key in keys {
            black_box(self.links[key as usize + 1]);
        }
        for &key in keys {
            let (older, newer) = self.links[key as usize + 1];
            black_box((self.links[older as usize], self.links[newer as usize]));
        }
    }
}
