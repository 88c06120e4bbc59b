//! The numbers by which the parts of a config refer to each other.

/// A place among the config's blocks.
pub type BlockId = usize;

/// A place among the config's variables.
pub type VariableId = usize;
