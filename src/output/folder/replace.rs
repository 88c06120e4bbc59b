//! Swaps a folder's previous results for the staged ones, wholly or not at all.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::error::FolderError;
use super::ownership::Ownership;
use super::workspace::{Workspace, uninterrupted};
use crate::output::manifest::{self, Checksum, Manifest};

/// The name of the temporary manifest. It starts with a dot, which no result file does.
const INTERIM: &str = ".interim";

pub(super) fn replace(
    folder: &Path,
    workspace: &Workspace,
    ownership: &mut Ownership,
    next: &Manifest,
) -> Result<(), FolderError> {
    let previous = Manifest::read(folder)?;
    let old = replaceable(folder, ownership, previous.as_ref(), next)?;

    // Whatever needs room on the disk is written before anything in the folder changes.
    let (incoming, outgoing) = (workspace.incoming(), workspace.outgoing());
    let manifest_path = folder.join(manifest::FILE_NAME);
    let kept_manifest = outgoing.join(manifest::FILE_NAME);
    let interim = next.while_replacing(old.clone());
    let prepare = || {
        fs::write(incoming.join(manifest::FILE_NAME), next.to_json())?;
        fs::write(incoming.join(INTERIM), interim.to_json())?;
        if previous.is_some() {
            fs::copy(&manifest_path, &kept_manifest)?;
        }
        // If the process is killed from here on, this manifest marks the folder as partial and
        // lists both runs' files, so that the next run may replace them.
        fs::rename(incoming.join(INTERIM), &manifest_path)
    };

    uninterrupted(|| {
        prepare().map_err(FolderError::writing(&manifest_path))?;
        let mut moves = Moves::default();
        let mut swap = || {
            for name in old.keys() {
                let path = folder.join(name);
                // Where case is ignored, two of the names may be one file.
                if path.exists() {
                    (moves.make(&path, &outgoing.join(name)))
                        .map_err(FolderError::writing(&path))?;
                }
            }
            let names = next.files.iter().map(String::as_str);
            names.chain([manifest::FILE_NAME]).try_for_each(|name| {
                let path = folder.join(name);
                (moves.make(&incoming.join(name), &path)).map_err(FolderError::writing(&path))
            })
        };
        swap().inspect_err(|_| {
            // Should this fail too, the interim manifest stays, and marks the folder as partial.
            _ = moves.undo().and_then(|()| match previous {
                Some(_) => fs::rename(&kept_manifest, &manifest_path),
                None => fs::remove_file(&manifest_path),
            });
        })
    })
}

/// The files in `folder` that limsim wrote. Fails if any other is in the way of the `next` ones.
fn replaceable(
    folder: &Path,
    ownership: &mut Ownership,
    previous: Option<&Manifest>,
    next: &Manifest,
) -> Result<BTreeMap<String, Checksum>, FolderError> {
    let listed = previous.map(|previous| previous.files.clone());
    let listed = listed.unwrap_or_default();
    let mut ours = BTreeMap::new();
    for name in listed.union(&next.files) {
        match ownership.check(folder, previous, name) {
            // A file of the previous run that a user has changed is kept.
            Err(FolderError::Changed(_)) if !next.files.contains(name) => {}
            checked => ours.extend(checked?.map(|checksum| (name.clone(), checksum))),
        }
    }
    Ok(ours)
}

/// Renames that can be taken back.
#[derive(Default)]
struct Moves(Vec<(PathBuf, PathBuf)>);

impl Moves {
    fn make(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)?;
        self.0.push((from.into(), to.into()));
        Ok(())
    }

    fn undo(&self) -> io::Result<()> {
        let mut latest_first = self.0.iter().rev();
        latest_first.try_for_each(|(from, to)| fs::rename(to, from))
    }
}

#[cfg(test)]
mod tests {
    use crate::output::folder::{Kind, Staging};

    use super::*;

    #[test]
    fn a_failure_half_way_puts_the_previous_results_back() {
        let folder = tempfile::tempdir().unwrap();
        let stage = |content: &str| {
            let staging = Staging::begin(folder.path()).unwrap();
            staging.write("a.csv", content).unwrap();
            staging.write("b.csv", content).unwrap();
            staging
        };
        let contents = || {
            ["a.csv", "b.csv", manifest::FILE_NAME]
                .map(|name| fs::read_to_string(folder.path().join(name)).unwrap())
        };
        stage("old").commit(Kind::Simulation).unwrap();
        let before = contents();

        let staging = stage("new");
        fs::remove_file(staging.workspace.incoming().join("b.csv")).unwrap();
        let error = staging.commit(Kind::Simulation).unwrap_err();
        assert!(error.to_string().contains("b.csv"), "{error}");
        assert_eq!(contents(), before);
    }
}
