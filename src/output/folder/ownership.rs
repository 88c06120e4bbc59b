//! Tells the files that limsim wrote, and may replace, from those of users.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::SystemTime;
use std::{fs, io};

use super::error::FolderError;
use crate::output::manifest::{Checksum, Manifest};

/// The files found to be limsim's, with their size and date at that time, so that none is read twice.
#[derive(Debug, Default)]
pub(super) struct Ownership(BTreeMap<String, ((u64, SystemTime), Checksum)>);

impl Ownership {
    /// The checksum of the file `name`, if there is one. Fails if the file is a user's.
    pub fn check(
        &mut self,
        folder: &Path,
        previous: Option<&Manifest>,
        name: &str,
    ) -> Result<Option<Checksum>, FolderError> {
        let path = folder.join(name);
        let found = match fs::symlink_metadata(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            found => found.map_err(FolderError::writing(&path))?,
        };
        let modified = found.modified().map_err(FolderError::writing(&path))?;
        let stamp = (found.len(), modified);
        if let Some(&(_, checksum)) = self.0.get(name).filter(|(then, _)| *then == stamp) {
            return Ok(Some(checksum));
        }
        let checksum = previous.map_or(Ok(None), |previous| previous.verify(folder, name));
        match checksum.map_err(FolderError::writing(&path))? {
            Some(checksum) => {
                self.0.insert(name.into(), (stamp, checksum));
                Ok(Some(checksum))
            }
            None if previous.is_some_and(|previous| previous.files.contains(name)) => {
                Err(FolderError::Changed(path))
            }
            None => Err(FolderError::Foreign(path)),
        }
    }
}
