//! Values in numbered places that are used again, like the `slab` crate's.
//!
//! Unlike a slab, it does not mark free places, which saves the event loop a check. A
//! removed value stays readable until its place is given to another.

use std::ops::{Index, IndexMut};

/// A number that no place has. It ends a list whose values name each other.
pub const NO_PLACE: u32 = u32::MAX;

#[derive(Default)]
struct Place<T> {
    value: T,
    /// While the place is free, the next free one.
    next_free: u32,
}

#[derive(Default)]
pub struct Arena<T> {
    places: Vec<Place<T>>,
    /// The place that is used next. It is just past the end if none is free.
    first_free: u32,
}

impl<T: Default> Arena<T> {
    /// The most values that it has held at once.
    pub fn peak_len(&self) -> usize {
        self.places.len()
    }

    /// Returns the number of the value's place.
    #[inline(always)]
    pub fn insert(&mut self, value: T) -> u32 {
        let index = self.first_free;
        while index as usize >= self.places.len() {
            self.grow();
        }
        let place = &mut self.places[index as usize];
        self.first_free = place.next_free;
        place.value = value;
        index
    }

    #[cold]
    fn grow(&mut self) {
        self.places.push(Place {
            value: T::default(),
            next_free: self.first_free + 1,
        });
    }

    /// Frees a place, and returns the value that is left in it.
    #[inline]
    pub fn remove(&mut self, index: u32) -> &mut T {
        let place = &mut self.places[index as usize];
        place.next_free = std::mem::replace(&mut self.first_free, index);
        &mut place.value
    }

    #[inline]
    pub fn get(&self, index: u32) -> Option<&T> {
        self.places.get(index as usize).map(|place| &place.value)
    }
}

impl<T> Index<u32> for Arena<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: u32) -> &T {
        &self.places[index as usize].value
    }
}

impl<T> IndexMut<u32> for Arena<T> {
    #[inline]
    fn index_mut(&mut self, index: u32) -> &mut T {
        &mut self.places[index as usize].value
    }
}
