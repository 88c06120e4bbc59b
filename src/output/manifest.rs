//! `manifest.json`: what a result folder is, and which of its files limsim wrote.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::config::read_text;

pub const FILE_NAME: &str = "manifest.json";

/// The layout of result folders that this version reads and writes.
pub const FORMAT_VERSION: u64 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Results from virtual time, which are the same on every run.
    Simulation,
    /// Results from a real clock, which are never the same twice.
    Timing,
    /// Results from a run that was cut short, or that measured nothing.
    Partial,
    /// Pictures of how two sets of results differ.
    Difference,
}

#[derive(Debug, thiserror::Error)]
pub enum ManifestError {
    #[error("cannot read {path}")]
    Unreadable { path: PathBuf, source: io::Error },
    #[error("{0} was not written by limsim")]
    Foreign(PathBuf),
    #[error("{path} is damaged: {cause}")]
    Damaged { path: PathBuf, cause: String },
    #[error(
        "{path} has format version {found}, and this limsim knows only {FORMAT_VERSION}: upgrade it"
    )]
    Newer { path: PathBuf, found: u64 },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    format_version: u64,
    limsim_version: String,
    pub kind: Kind,
    /// The command that wrote the folder, and a hash of where its input was. limsim 0.1.0 wrote none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    pub files: BTreeSet<String>,
    #[serde(default)]
    checksums: BTreeMap<String, Checksum>,
    /// The previous run's files, listed only while they are being replaced.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    replacing: BTreeMap<String, Checksum>,
}

impl Manifest {
    pub(super) fn new(
        kind: Kind,
        origin: Option<String>,
        checksums: BTreeMap<String, Checksum>,
    ) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            limsim_version: env!("CARGO_PKG_VERSION").into(),
            kind,
            origin,
            files: checksums.keys().cloned().collect(),
            checksums,
            replacing: BTreeMap::new(),
        }
    }

    /// Describes the folder at any moment between holding the `old` files and holding these.
    pub(super) fn while_replacing(&self, old: BTreeMap<String, Checksum>) -> Self {
        Self {
            kind: match self.kind {
                // Pictures of differences are not results, so they cannot be partial results.
                Kind::Difference => Kind::Difference,
                _ => Kind::Partial,
            },
            files: self.files.iter().chain(old.keys()).cloned().collect(),
            replacing: old,
            ..self.clone()
        }
    }

    /// The manifest in `folder`, if there is one.
    pub fn read(folder: &Path) -> Result<Option<Self>, ManifestError> {
        let path = folder.join(FILE_NAME);
        let text = match fs::symlink_metadata(&path) {
            Ok(found) if !found.is_file() => return Err(ManifestError::Foreign(path)),
            found => found.and_then(|_| read_text(&path)),
        };
        match text {
            Ok(text) => Self::parse(&text, path).map(Some),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(source) => Err(ManifestError::Unreadable { path, source }),
        }
    }

    fn parse(text: &str, path: PathBuf) -> Result<Self, ManifestError> {
        if !text.contains("\"limsim_version\"") {
            return Err(ManifestError::Foreign(path));
        }
        let json = text.parse::<serde_json::Value>();
        let version = json.as_ref().map(|json| json["format_version"].as_u64());
        if let Ok(Some(found)) = version
            && found > FORMAT_VERSION
        {
            return Err(ManifestError::Newer { path, found });
        }
        let cause = match json.and_then(serde_json::from_value::<Self>) {
            Ok(manifest) => match manifest.files.iter().find(|name| !can_list(name)) {
                None => return Ok(manifest),
                Some(name) => format!("`{name}` is not the name of a result file"),
            },
            Err(error) => error.to_string(),
        };
        Err(ManifestError::Damaged { path, cause })
    }

    pub(super) fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("every key is text") + "\n"
    }

    /// The checksum of the file `name` in `folder`, if it still is what limsim wrote there.
    pub(super) fn verify(&self, folder: &Path, name: &str) -> io::Result<Option<Checksum>> {
        let path = folder.join(name);
        // Many file systems ignore case, so one file may answer to both spellings.
        let name = name.to_lowercase();
        let recorded: Vec<Checksum> = (self.checksums.iter().chain(&self.replacing))
            .filter(|(listed, _)| listed.to_lowercase() == name)
            .map(|(_, checksum)| *checksum)
            .collect();
        if recorded.is_empty() || !fs::symlink_metadata(&path)?.is_file() {
            return Ok(None);
        }
        let mut writer = ChecksumWriter::new(io::sink());
        let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
        io::copy(&mut file, &mut writer)?;
        Ok(Some(writer.checksum()).filter(|found| recorded.contains(found)))
    }
}

/// Whether `name` is a visible file directly in the folder on every system, and not the manifest.
pub(super) fn can_list(name: &str) -> bool {
    !name.is_empty()
        && !name.starts_with('.')
        && !name.contains(['/', '\\', ':', '\0'])
        && !name.eq_ignore_ascii_case(FILE_NAME)
}

/// Tells a file that limsim wrote from one that a user edited or put in its place.
/// Carriage returns do not count, because Git adds them on Windows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Checksum(u32);

/// A writer that keeps the checksum of what went through it.
#[derive(Debug)]
pub(super) struct ChecksumWriter<W> {
    out: W,
    crc: flate2::Crc,
}

impl<W> ChecksumWriter<W> {
    pub fn new(out: W) -> Self {
        let crc = flate2::Crc::new();
        Self { out, crc }
    }

    pub fn checksum(&self) -> Checksum {
        Checksum(self.crc.sum())
    }
}

impl<W: Write> Write for ChecksumWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = &bytes[..self.out.write(bytes)?];
        let mut start = 0;
        for end in memchr::memchr_iter(b'\r', written).chain([written.len()]) {
            self.crc.update(&written[start..end]);
            start = end + 1;
        }
        Ok(written.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
