//! Values in numbered places that are used again, like the `slab` crate's.
//!
//! Unlike a slab, it does not mark free places, which saves the event loop a check. A
//! removed value stays readable until its place is given to another.

use std::ops::{Index, IndexMut};

pub struct Arena<T> {
    values: Vec<T>,
    free: Vec<u32>,
}

impl<T> Default for Arena<T> {
    fn default() -> Self {
        Self {
            values: Vec::new(),
            free: Vec::new(),
        }
    }
}

impl<T: Clone> Arena<T> {
    pub fn len(&self) -> usize {
        self.values.len() - self.free.len()
    }

    #[inline(always)]
    pub fn insert(&mut self, value: T) -> u32 {
        let index = self.free.pop().unwrap_or_else(|| {
            std::hint::cold_path();
            self.values.push(value.clone());
            self.values.len() as u32 - 1
        });
        self[index] = value;
        index
    }

    #[inline(always)]
    pub fn remove(&mut self, index: u32) {
        self.free.push(index);
    }

    #[inline(always)]
    pub fn get(&self, index: u32) -> Option<&T> {
        self.values.get(index as usize)
    }
}

impl<T> Index<u32> for Arena<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: u32) -> &T {
        &self.values[index as usize]
    }
}

impl<T> IndexMut<u32> for Arena<T> {
    #[inline(always)]
    fn index_mut(&mut self, index: u32) -> &mut T {
        &mut self.values[index as usize]
    }
}
