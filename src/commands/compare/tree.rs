//! Finds the result folders under a path.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use super::files::{SUMMARY_FILES, unreadable};
use crate::output::manifest::{self, Kind, Manifest, ManifestError};

const RESULT_EXTENSIONS: [&str; 4] = [".csv", ".hgrm", ".html", ".png"];

#[derive(Debug)]
pub struct Folder {
    pub path: PathBuf,
    pub kind: Kind,
    /// Whether limsim 0.1.0 wrote it, whose files have fewer columns.
    pub is_first_release: bool,
    /// The files that the manifest lists, whether or not they are there, and any that look like results.
    pub files: BTreeSet<String>,
}

/// Result folders by their path from the root: empty, or ending in `/`.
pub type Tree = BTreeMap<String, Folder>;

/// The result folders in and under `root`, leaving out the tree that it is compared with.
pub fn find(root: &Path, other: &Path) -> anyhow::Result<Tree> {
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
    ensure!(
        !tree.is_empty(),
        "no results in or under {}",
        root.display()
    );
    Ok(tree)
}

pub fn real_path(path: &Path) -> anyhow::Result<PathBuf> {
    path.canonicalize().with_context(unreadable(path))
}

fn visible_entries(folder: &Path) -> anyhow::Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for entry in folder.read_dir().with_context(unreadable(folder))? {
        let name = entry.with_context(unreadable(folder))?.file_name();
        names.insert(name.to_string_lossy().into_owned());
    }
    names.retain(|name| !name.starts_with('.'));
    Ok(names)
}

impl Folder {
    fn read(path: PathBuf, mut files: BTreeSet<String>) -> anyhow::Result<Option<Self>> {
        // A summary marks a result folder even if it was copied without its manifest.
        let has_summary = SUMMARY_FILES.iter().any(|name| files.contains(*name));
        let mut is_first_release = false;
        let kind = match Manifest::read(&path) {
            Ok(Some(manifest)) => {
                is_first_release = manifest.origin.is_none();
                files.extend(manifest.files);
                manifest.kind
            }
            Ok(None) | Err(ManifestError::Foreign(_)) if !has_summary => return Ok(None),
            Ok(None) if files.contains("bench.csv") => Kind::Timing,
            Ok(None) => Kind::Simulation,
            Err(error) => return Err(error.into()),
        };
        match kind {
            Kind::Partial => bail!(
                "{} holds partial results, from a run that was cut short: run it again, or remove it",
                path.display()
            ),
            Kind::Difference => Ok(None),
            _ if !files.iter().any(|name| path.join(name).is_file()) => Ok(None),
            Kind::Simulation | Kind::Timing => Ok(Some(Self {
                path,
                kind,
                is_first_release,
                files,
            })),
        }
    }

    pub fn has_manifest(&self) -> bool {
        self.path.join(manifest::FILE_NAME).exists()
    }
}
