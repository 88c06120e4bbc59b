//! Where the results of a run that was cut short, or never answered, go.

use std::path::{Path, PathBuf};

use crate::output::folder::{FolderError, Staging};

/// Beside `folder`, which must exist, so that its whole results stay as they are. The load has been
/// sent by now, so a folder with a user's file in the way is passed over for the next name.
pub fn stage_partial(folder: &Path, files: &[String]) -> anyhow::Result<(PathBuf, Staging)> {
    let named = match folder.file_name() {
        Some(_) => folder.to_owned(),
        None => folder.canonicalize()?,
    };
    let (mut suffix, mut number) = ("-partial".to_owned(), 1);
    loop {
        let mut name = named.file_name().unwrap_or_default().to_owned();
        name.push(&suffix);
        let partial = named.with_file_name(name);
        match Staging::begin(&partial).and_then(|staging| staging.reserve(files)) {
            Err(FolderError::Foreign(_) | FolderError::Changed(_)) => number += 1,
            staging => return Ok((partial, staging?)),
        }
        suffix = format!("-partial-{number}");
    }
}
