//! Remembers the results of an expensive function, for all threads.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Mutex;

use super::locked;

#[derive(Debug)]
pub struct Cache<K, V>(Mutex<HashMap<K, V>>);

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + Eq + Hash, V: Clone> Cache<K, V> {
    /// The lock is not held during `compute`, which may run parallel work that uses this cache.
    pub fn get(&self, key: &K, compute: impl FnOnce() -> V) -> V {
        if let Some(value) = locked(&self.0).get(key) {
            return value.clone();
        }
        let value = compute();
        locked(&self.0).entry(key.clone()).or_insert(value).clone()
    }
}
