//! Why a result folder cannot be written.

use std::io;
use std::path::{Path, PathBuf};

use crate::output::manifest::ManifestError;

const ADVICE: &str = "move or delete it, or choose another folder";

#[derive(Debug, thiserror::Error)]
pub enum FolderError {
    #[error("cannot write to {path}")]
    Io { path: PathBuf, source: io::Error },
    #[error("{0} was not written by limsim, so it is not overwritten: {ADVICE}")]
    Foreign(PathBuf),
    #[error("{0} has changed since limsim wrote it, so it is not overwritten: {ADVICE}")]
    Changed(PathBuf),
    #[error(
        "{0} is an input of this command, and the results would replace it: choose another folder"
    )]
    Input(PathBuf),
    #[error("`{0}` cannot be the name of a result file")]
    BadName(String),
    #[error(transparent)]
    Manifest(ManifestError),
}

impl FolderError {
    pub(super) fn writing(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io {
            path: path.to_owned(),
            source,
        }
    }
}

impl From<ManifestError> for FolderError {
    fn from(error: ManifestError) -> Self {
        match error {
            ManifestError::Foreign(path) => Self::Foreign(path),
            other => Self::Manifest(other),
        }
    }
}
