//! The numbers that stand for texts and for memos.

/// A text. Equal texts from different fields have different values, but the empty text is always
/// [`Value::EMPTY`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Value(pub u32);

impl Value {
    pub const EMPTY: Self = Self(0);
}

/// Names the remembered results of one step of a config.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct MemoId(pub(super) u32);

impl MemoId {
    /// One of the memos that were reserved together.
    pub fn nth(self, offset: usize) -> Self {
        Self(self.0 + offset as u32)
    }
}
