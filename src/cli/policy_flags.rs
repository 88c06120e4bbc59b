//! The flags that give the policies of `try` and `replay`.

use std::path::PathBuf;

use super::layering::LayeringFlags;

#[derive(Debug, clap::Args)]
pub struct PolicyFlags {
    /// A limiter, such as 'nginx rate=10r/s burst=20'; repeat it to compare several
    #[arg(
        short,
        long = "limiter",
        value_name = "SPEC",
        required_unless_present = "configs"
    )]
    pub limiters: Vec<String>,

    /// An nginx or HAProxy config, or `-`; repeat it to compare several
    #[arg(long = "config", value_name = "FILE")]
    pub configs: Vec<PathBuf>,

    #[command(flatten)]
    pub layering: LayeringFlags,
}
