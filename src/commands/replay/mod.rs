//! Limiters over a log: who counts as a client, who is hit, and how far the log can be trusted.

mod hits;
mod keys;
mod spreads;
mod workflow;

use std::path::{Path, PathBuf};

pub use hits::{finding, run_in_scope};
pub use keys::{Keyed, introduction};
pub use spreads::{has_whole_seconds, spread_name};
pub use workflow::{Options, run};

/// What to call the results of some logs: `access` for `access.log.2.gz`.
pub fn name_of(files: &[PathBuf]) -> String {
    let first = files.iter().filter_map(|file| file.file_name()).min();
    let first = first.unwrap_or_default().to_string_lossy();
    let unrotated = first
        .trim_end_matches(".gz")
        .trim_end_matches(|c: char| c.is_ascii_digit() || c == '-');
    let name = match unrotated.trim_end_matches('.') {
        name if name.contains('.') => name,
        _ => first.trim_end_matches(".gz"),
    };
    match Path::new(name).file_stem().and_then(|stem| stem.to_str()) {
        None | Some("-") => "stdin".into(),
        Some(stem) => stem.into(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn rotated_logs_share_a_name() {
        for (file, name) in [
            ("/var/log/access.log", "access"),
            ("access.log.2.gz", "access"),
            ("access.log-20260304", "access"),
            ("example.com.log", "example.com"),
            ("day-12.csv", "day-12"),
            ("web1", "web1"),
            ("-", "stdin"),
        ] {
            assert_eq!(super::name_of(&[file.into()]), name);
        }
    }
}
