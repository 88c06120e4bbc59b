//! Finds the result folders under a path.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::CompareError;
use crate::output::manifest::{self, Kind, Manifest, ManifestError};

/// Every command that writes results writes one of these, so they mark a result folder even
/// when its manifest was left behind.
pub(super) const HEADLINE_FILES: [&str; 3] = ["summary.csv", "sweep.csv", "bench.csv"];

const RESULT_EXTENSIONS: [&str; 4] = [".csv", ".hgrm", ".html", ".png"];

#[derive(Debug)]
pub(super) struct Folder {
    pub path: PathBuf,
    pub kind: Kind,
    /// Those that the manifest lists, whether or not they are there, and any that look like results.
    pub files: BTreeSet<String>,
}

/// Result folders by their path from the root: empty, or ending in `/`.
pub(super) type Tree = BTreeMap<String, Folder>;

/// The result folders in and under `root`, leaving out the tree that it is compared with.
pub(super) fn find(root: &Path, other: &Path) -> Result<Tree, CompareError> {
    let mut tree = Tree::new();
    let mut seen = BTreeSet::from([real_path(other)?]);
    let mut waiting = vec![(String::new(), root.to_owned())];
    while let Some((prefix, path)) = waiting.pop() {
        // Links may lead in a circle.
        if !seen.insert(real_path(&path)?) {
            continue;
        }
        let mut files = BTreeSet::new();
        for name in visible_entries(&path)? {
            let entry = path.join(&name);
            if entry.is_dir() {
                waiting.push((format!("{prefix}{name}/"), entry));
            } else if RESULT_EXTENSIONS.iter().any(|end| name.ends_with(end)) {
                files.insert(name);
            }
        }
        tree.extend(Folder::read(path, files)?.map(|folder| (prefix, folder)));
    }
    if tree.is_empty() {
        return Err(CompareError::NoResults(root.into()));
    }
    Ok(tree)
}

pub(super) fn real_path(path: &Path) -> Result<PathBuf, CompareError> {
    path.canonicalize().map_err(CompareError::reading(path))
}

fn visible_entries(folder: &Path) -> Result<BTreeSet<String>, CompareError> {
    let mut names = BTreeSet::new();
    for entry in folder.read_dir().map_err(CompareError::reading(folder))? {
        let name = entry.map_err(CompareError::reading(folder))?.file_name();
        names.insert(name.to_string_lossy().into_owned());
    }
    names.retain(|name| !name.starts_with('.'));
    Ok(names)
}

impl Folder {
    fn read(path: PathBuf, mut files: BTreeSet<String>) -> Result<Option<Self>, CompareError> {
        let has_headline = HEADLINE_FILES.iter().any(|name| files.contains(*name));
        let kind = match Manifest::read(&path) {
            Ok(Some(manifest)) => {
                files.extend(manifest.files);
                manifest.kind
            }
            Ok(None) | Err(ManifestError::Foreign(_)) if !has_headline => return Ok(None),
            Ok(None) if files.contains("bench.csv") => Kind::Timing,
            Ok(None) => Kind::Simulation,
            Err(error) => return Err(error.into()),
        };
        match kind {
            Kind::Partial => Err(CompareError::Partial(path)),
            Kind::Difference => Ok(None),
            _ if !files.iter().any(|name| path.join(name).is_file()) => Ok(None),
            Kind::Simulation | Kind::Timing => Ok(Some(Self { path, kind, files })),
        }
    }

    pub fn has_manifest(&self) -> bool {
        self.path.join(manifest::FILE_NAME).exists()
    }
}
