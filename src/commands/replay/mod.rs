//! Limiters over a log: who counts as a client, who is hit, and how far the log can be trusted.

mod hits;
mod keys;
mod specs;
mod spreads;

use std::path::{Path, PathBuf};

pub use hits::{finding, most_hit, refusals, run_in_scope};
pub use keys::{Keyed, introduction};
pub use specs::{shareable, with_value};
pub use spreads::{Spreads, has_whole_seconds, spread_name};

/// The files' own names, without their folders and whatever order they were given in.
pub fn file_names(files: &[PathBuf]) -> Vec<String> {
    let name = |file: &PathBuf| {
        let name = file.file_name().unwrap_or(file.as_os_str());
        name.to_string_lossy().into_owned()
    };
    let mut names: Vec<String> = files.iter().map(name).collect();
    names.sort();
    names
}

/// What to call the results of some logs: `access` for `access.log.2.gz`.
pub fn name_of(files: &[PathBuf]) -> String {
    let first = file_names(files).into_iter().next().unwrap_or_default();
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
