//! Result folders: files are written to a hidden folder, and then replace the previous run's together.
//!
//! Only files that limsim wrote, and that nobody has changed since, are replaced or removed.
//! An error or Ctrl-C leaves the folder as it was.

mod error;
mod interrupt;
mod name;
mod ownership;
mod replace;
mod workspace;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

pub use super::manifest::Kind;
use super::manifest::{self, Checksum, ChecksumWriter, Manifest};
use crate::collections::locked;
pub use error::FolderError;
pub use interrupt::on_interrupt;
pub use name::file_stem;
use ownership::Ownership;
use workspace::{Workspace, uninterrupted};

/// Results that are not yet in their folder. Dropping the staging discards them.
#[derive(Debug)]
pub struct Staging {
    folder: PathBuf,
    /// What the manifest will give as the origin of the results.
    pub origin: Option<String>,
    workspace: Workspace,
    ownership: Ownership,
    /// The checksum of each finished file, or the error that cut it short.
    files: Mutex<BTreeMap<String, io::Result<Checksum>>>,
}

impl Staging {
    /// Prepares to write to `folder`. Call it before the work, so that a folder that cannot be used
    /// is refused at once.
    pub fn begin(folder: impl AsRef<Path>) -> Result<Self, FolderError> {
        let folder = folder.as_ref();
        interrupt::install_handler();
        let workspace = if folder.exists() && !folder.is_dir() {
            Err(io::Error::other("it is a file, not a folder"))
        } else {
            Workspace::claim(folder)
        };
        let workspace = workspace.map_err(FolderError::writing(folder))?;
        Manifest::read(folder)?;
        Ok(Self {
            folder: folder.to_owned(),
            origin: None,
            workspace,
            ownership: Ownership::default(),
            files: Mutex::default(),
        })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Fails if a commit could remove or overwrite one of `inputs`, where `-` is standard input.
    pub fn protect_inputs(self, inputs: &[PathBuf]) -> Result<Self, FolderError> {
        let real_path = |input: &PathBuf| match input.to_str() {
            Some("-") => fs::canonicalize("/dev/stdin").ok(),
            _ => fs::canonicalize(input).ok(),
        };
        let inputs: BTreeSet<PathBuf> = inputs.iter().filter_map(real_path).collect();
        // A commit touches no file but those that the previous manifest lists.
        let previous = Manifest::read(&self.folder)?.into_iter();
        let mut replaced =
            (previous.flat_map(|manifest| manifest.files)).map(|name| self.folder.join(name));
        match replaced.find(|path| real_path(path).is_some_and(|path| inputs.contains(&path))) {
            Some(path) => Err(FolderError::Input(path)),
            None => Ok(self),
        }
    }

    /// Names files that will be written, so that a user's file in their way is refused now, and
    /// not when the work is done.
    pub fn reserve(
        mut self,
        names: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self, FolderError> {
        let previous = Manifest::read(&self.folder)?;
        for name in names {
            (self.ownership).check(&self.folder, previous.as_ref(), &name.into())?;
        }
        Ok(self)
    }

    /// A new result file. Put users' names through [`file_stem`] first.
    pub fn create(&self, name: &str) -> Result<StagedFile<'_>, FolderError> {
        if !manifest::can_list(name) {
            return Err(FolderError::BadName(name.into()));
        }
        let file = uninterrupted(|| File::create_new(self.workspace.incoming().join(name)))
            .map_err(FolderError::writing(&self.folder.join(name)))?;
        Ok(StagedFile {
            staging: self,
            name: name.into(),
            out: BufWriter::with_capacity(1 << 16, ChecksumWriter::new(file)),
            failure: None,
        })
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<(), FolderError> {
        let mut file = self.create(name)?;
        file.failure = file.out.write_all(bytes.as_ref()).err();
        drop(file);
        match &locked(&self.files)[name] {
            Ok(_) => Ok(()),
            Err(error) => Err(FolderError::writing(&self.folder.join(name))(copy(error))),
        }
    }

    /// An unnamed file on the folder's own disk, which is gone once closed.
    pub fn scratch(&self) -> Result<File, FolderError> {
        uninterrupted(|| tempfile::tempfile_in(self.workspace.incoming()))
            .map_err(FolderError::writing(&self.folder))
    }

    /// Makes the staged files the folder's results, unless the writing of any has failed.
    pub fn commit(mut self, kind: Kind) -> Result<(), FolderError> {
        let mut checksums = BTreeMap::new();
        for (name, written) in std::mem::take(&mut *locked(&self.files)) {
            let checksum = written.map_err(FolderError::writing(&self.folder.join(&name)))?;
            checksums.insert(name, checksum);
        }
        let manifest = Manifest::new(kind, self.origin.take(), checksums);
        replace::replace(
            &self.folder,
            &self.workspace,
            &mut self.ownership,
            &manifest,
        )
    }
}

/// A buffered writer of one result file. Drop it when done: [`Staging::commit`] reports a
/// failure to write the last bytes.
#[derive(Debug)]
pub struct StagedFile<'a> {
    staging: &'a Staging,
    name: String,
    out: BufWriter<ChecksumWriter<File>>,
    failure: Option<io::Error>,
}

impl StagedFile<'_> {
    /// Remembers that the file is incomplete, and names it in the error.
    #[cold]
    fn fail(&mut self, error: io::Error) -> io::Error {
        if error.kind() == io::ErrorKind::Interrupted {
            return error;
        }
        self.failure = Some(copy(&error));
        let path = self.staging.folder.join(&self.name);
        io::Error::new(error.kind(), FolderError::writing(&path)(error))
    }
}

impl Write for StagedFile<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes).map_err(|error| self.fail(error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush().map_err(|error| self.fail(error))
    }
}

impl Drop for StagedFile<'_> {
    fn drop(&mut self) {
        let written = self.failure.take().map_or_else(|| self.out.flush(), Err);
        let checksum = written.map(|()| self.out.get_ref().checksum());
        locked(&self.staging.files).insert(std::mem::take(&mut self.name), checksum);
    }
}

fn copy(error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), error.to_string())
}
