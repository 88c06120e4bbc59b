//! The hidden folder where files wait, and its removal however the process ends.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::collections::locked;

/// The workspace is inside the result folder, so that a rename never crosses file systems.
const NAME: &str = ".limsim-staging";

static IN_USE: Mutex<Vec<Paths>> = Mutex::new(Vec::new());

/// Removes every workspace, in a process that is about to exit.
pub(super) fn remove_all() {
    let in_use = locked(&IN_USE);
    in_use.iter().rev().for_each(Paths::remove);
    // The lock is never released, so that no thread stages or commits anything between here and the exit.
    std::mem::forget(in_use);
}

/// Runs `work` to its end before Ctrl-C takes effect.
pub(super) fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    let _guard = locked(&IN_USE);
    work()
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Paths {
    root: PathBuf,
    /// The folders above it that did not exist before, deepest first.
    created: Vec<PathBuf>,
}

impl Paths {
    const NEW: &str = "new";
    const OLD: &str = "old";
    const LOCK: &str = "lock";

    fn claim(&self) -> io::Result<File> {
        let lock_path = self.root.join(Self::LOCK);
        if self.root.is_symlink() || lock_path.is_symlink() {
            return Err(io::Error::other(format!("{NAME} there is a link")));
        }
        fs::create_dir_all(&self.root)?;
        let lock = File::options().append(true).create(true).open(&lock_path)?;
        // A file system without locks gives another error, and is still good for one run at a time.
        if matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) || !lock_path.exists() {
            return Err(io::Error::other("another limsim is writing there"));
        }
        Ok(lock)
    }

    /// Empties the workspace of whatever a killed process left there.
    fn reset(&self) -> io::Result<()> {
        self.discard_files();
        fs::create_dir(self.root.join(Self::NEW))?;
        fs::create_dir(self.root.join(Self::OLD))
    }

    fn discard_files(&self) {
        _ = fs::remove_dir_all(self.root.join(Self::NEW));
        _ = fs::remove_dir_all(self.root.join(Self::OLD));
    }

    fn remove(&self) {
        self.discard_files();
        _ = fs::remove_file(self.root.join(Self::LOCK));
        _ = fs::remove_dir(&self.root);
        self.remove_created_if_empty();
    }

    fn remove_created_if_empty(&self) {
        for folder in &self.created {
            _ = fs::remove_dir(folder);
        }
    }
}

/// The sole right to write results into one folder, and room to prepare them.
#[derive(Debug)]
pub(super) struct Workspace {
    paths: Paths,
    _lock: File,
}

impl Workspace {
    pub fn claim(folder: &Path) -> io::Result<Self> {
        let missing = folder.ancestors().take_while(|above| !above.exists());
        let paths = Paths {
            root: folder.join(NAME),
            created: missing.map(Path::to_owned).collect(),
        };
        let mut in_use = locked(&IN_USE);
        let lock = paths.claim().inspect_err(|_| {
            _ = fs::remove_dir(&paths.root);
            paths.remove_created_if_empty();
        })?;
        paths.reset().inspect_err(|_| paths.remove())?;
        in_use.push(paths.clone());
        Ok(Self { paths, _lock: lock })
    }

    /// Where files wait to enter the result folder.
    pub fn incoming(&self) -> PathBuf {
        self.paths.root.join(Paths::NEW)
    }

    /// Where the previous run's files are kept until they have all been replaced.
    pub fn outgoing(&self) -> PathBuf {
        self.paths.root.join(Paths::OLD)
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        let mut in_use = locked(&IN_USE);
        self.paths.remove();
        in_use.retain(|paths| *paths != self.paths);
    }
}
