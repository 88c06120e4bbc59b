//! The flags that make several limiters one policy.

use crate::scenario::Layering;

#[derive(Debug, clap::Args)]
#[group(multiple = false)]
pub struct LayeringFlags {
    /// Make the limiters the layers of one policy, nearest the user first
    #[arg(long)]
    stack: bool,

    /// Make the limiters one layer: a request must pass all, and one that is rejected is charged
    /// to none of the others
    #[arg(long)]
    together: bool,
}

impl LayeringFlags {
    pub fn layering(&self) -> Layering {
        match (self.stack, self.together) {
            (true, _) => Layering::Stack,
            (_, true) => Layering::Together,
            _ => Layering::Compare,
        }
    }
}
