//! Buffers that one core fills and another reads.
//!
//! After the reading, both cores have a copy in their cache, and each new write must wait for the
//! reader to give up its own. Where the cores share no cache, that can double the writer's time.
//! If the reader overwrites the buffer, the writer's copy is dropped. The writer's processor then
//! prefetches the buffer as it is filled, and the writes do not wait.

use std::hint::black_box;

/// Overwrites a buffer that this core has read and another will fill again.
pub fn overwrite<T: Clone + Default>(buffer: &mut [T]) {
    buffer.fill(T::default());
    black_box(buffer);
}

pub fn overwrite_and_clear<T: Clone + Default>(buffer: &mut Vec<T>) {
    overwrite(buffer);
    buffer.clear();
}
