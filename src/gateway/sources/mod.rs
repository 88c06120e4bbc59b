//! The files of a config: reading them, and naming a place in them.

mod includes;

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow, ensure};
use memchr::memmem;

use super::placeholders::unfilled;
use crate::config::printable;

/// The most text in a config, counting a file each time that it is included.
const MAX_BYTES: usize = 64 << 20;
const MAX_FILES: usize = 100_000;

/// The line with which `nginx -T` starts each file.
const DUMP_HEADING: &[u8] = b"# configuration file ";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(u32);

/// A line of a config.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Position {
    pub file: FileId,
    pub line: u32,
}

/// Some bytes of a file, which a patch can replace.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Span {
    pub file: FileId,
    pub bytes: Range<usize>,
}

/// A word of a config.
#[derive(Debug, Clone)]
pub struct Word {
    /// Without quotes and escapes.
    pub text: String,
    /// As it was written, with any quotes.
    pub span: Span,
}

#[derive(Debug)]
pub struct File {
    /// As messages name it.
    pub path: PathBuf,
    /// The file on disk that holds it, relative to the config's folder where that is possible.
    pub stored_as: PathBuf,
    /// All of that file.
    pub bytes: Arc<[u8]>,
    /// Its part of `bytes`, which is all of them unless it comes from `nginx -T`.
    pub part: Range<usize>,
}

impl File {
    pub fn text(&self) -> &[u8] {
        &self.bytes[self.part.clone()]
    }
}

#[derive(Debug, Default)]
pub struct Sources {
    files: Vec<File>,
    by_path: HashMap<PathBuf, FileId>,
    /// The folder of the main file, which relative paths start from.
    folder: PathBuf,
    is_dump: bool,
    /// The main file, unless it was piped in.
    opened: Option<PathBuf>,
    bytes_used: usize,
    files_used: usize,
    /// The lines that the user has left out, each with the entries of `skip` that name it.
    pub skipped: HashMap<Position, HashSet<String>>,
}

impl Sources {
    pub const MAIN: FileId = FileId(0);

    /// Reads the main file, or standard input for `-`.
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let mut sources = Self {
            opened: (path != Path::new("-")).then(|| path.into()),
            folder: path.parent().unwrap_or(path).into(),
            ..Self::default()
        };
        let (path, bytes) = if sources.opened.is_none() {
            (Path::new("stdin"), read_all(std::io::stdin())?)
        } else {
            (path, read_file(path)?)
        };
        let parts = dumped_files(&bytes);
        let stored_as = sources.relative(path);
        if let Some((main, _)) = parts.first() {
            sources.is_dump = true;
            sources.folder = main.parent().unwrap_or(main).into();
        } else {
            sources.add_whole(path.into(), bytes.clone());
        }
        for (path, part) in parts {
            if sources.opened.is_none() {
                // nginx ends each file with a line break of its own.
                let text = &bytes[part];
                sources.add_whole(path, text.strip_suffix(b"\n").unwrap_or(text).into());
            } else {
                sources.add(File {
                    path,
                    stored_as: stored_as.clone(),
                    bytes: bytes.clone(),
                    part,
                });
            }
        }
        Ok(sources)
    }

    pub fn file(&self, id: FileId) -> &File {
        &self.files[id.0 as usize]
    }

    pub fn on_disk(&self) -> Vec<PathBuf> {
        let included = self.files.iter().skip(1).filter(|_| !self.is_dump);
        self.opened
            .iter()
            .chain(included.map(|file| &file.path))
            .cloned()
            .collect()
    }

    /// Whether a file has this text, in any letter case.
    pub fn mentions(&self, text: &str) -> bool {
        let text = text.to_ascii_lowercase();
        (self.files.iter())
            .any(|file| memmem::find(&file.text().to_ascii_lowercase(), text.as_bytes()).is_some())
    }

    /// The rest of each comment that starts with `opening`, and the line that it is about: its own,
    /// or the next one if it stands alone.
    pub fn comments(&self, opening: &str) -> Vec<(Position, String)> {
        let (finder, mut found) = (memmem::Finder::new(opening), Vec::new());
        for (file, id) in self.files.iter().zip(0..) {
            for (text, line) in file.text().split(|&byte| byte == b'\n').zip(1..) {
                if let Some(start) = finder.find(text) {
                    let at = Position {
                        file: FileId(id),
                        line: line + u32::from(text.trim_ascii_start().starts_with(b"#")),
                    };
                    let rest = String::from_utf8_lossy(&text[start + opening.len()..]);
                    found.push((at, rest.into()));
                }
            }
        }
        found
    }

    /// `file:line`.
    pub fn name(&self, at: Position) -> String {
        format!("{}:{}", self.file_name(at.file), at.line)
    }

    pub fn file_name(&self, id: FileId) -> String {
        printable(&self.file(id).path.to_string_lossy()).into_owned()
    }

    /// The same without the config's folder, for tables and for results that are shared.
    pub fn short_name(&self, at: Position) -> String {
        let path = self.relative(&self.file(at.file).path);
        format!("{}:{}", printable(&path.to_string_lossy()), at.line)
    }

    /// An error at a line. The line itself is never quoted, because it may hold a secret.
    pub fn error(&self, at: Position, message: impl fmt::Display) -> anyhow::Error {
        anyhow!("{}: {}", self.name(at), printable(&message.to_string()))
    }

    /// The error for a value that `product` would refuse. It does not quote the value, because
    /// that may be a secret.
    pub fn bad_value(
        &self,
        text: &str,
        at: Position,
        product: &str,
        expected: &str,
    ) -> anyhow::Error {
        let message =
            unfilled(text).unwrap_or_else(|| format!("{product} expects {expected} here"));
        self.error(at, message)
    }

    /// Counts one more use of a file against the limits.
    pub fn count_use(&mut self, id: FileId) -> anyhow::Result<()> {
        self.files_used += 1;
        self.count_bytes(self.file(id).part.len())
    }

    /// Counts text that is read once more, such as a `defaults` section, against the limits.
    pub fn count_bytes(&mut self, bytes: usize) -> anyhow::Result<()> {
        self.bytes_used += bytes;
        ensure!(
            self.bytes_used <= MAX_BYTES && self.files_used <= MAX_FILES,
            "with its includes, the config is over the limit of 64 MB or 100,000 files"
        );
        Ok(())
    }

    fn relative(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.folder).unwrap_or(path).into()
    }

    fn add_whole(&mut self, path: PathBuf, bytes: Arc<[u8]>) -> FileId {
        let mark = if bytes.starts_with("\u{feff}".as_bytes()) {
            3
        } else {
            0
        };
        self.add(File {
            stored_as: self
                .link_target(&path)
                .unwrap_or_else(|| self.relative(&path)),
            path,
            part: mark..bytes.len(),
            bytes,
        })
    }

    /// Where a link leads within the config's folder. `patch` refuses to change a link itself.
    fn link_target(&self, path: &Path) -> Option<PathBuf> {
        let folder = Path::new(".").join(&self.folder).canonicalize().ok()?;
        let target = path.canonicalize().ok().filter(|_| !self.is_dump)?;
        Some(target.strip_prefix(folder).ok()?.into())
    }

    fn add(&mut self, file: File) -> FileId {
        let id = FileId(self.files.len() as u32);
        self.by_path.insert(file.path.clone(), id);
        self.files.push(file);
        id
    }
}

fn read_file(path: &Path) -> anyhow::Result<Arc<[u8]>> {
    let file = std::fs::File::open(path).map_err(anyhow::Error::from);
    file.and_then(read_all)
        .with_context(|| format!("cannot read {}", printable(&path.to_string_lossy())))
}

fn read_all(input: impl Read) -> anyhow::Result<Arc<[u8]>> {
    let mut bytes = Vec::new();
    input.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= MAX_BYTES, "it is over the limit of 64 MB");
    ensure!(!bytes.contains(&0), "it is not text in ASCII or UTF-8");
    Ok(bytes.into())
}

/// The files in the output of `nginx -T`, or nothing for any other text.
fn dumped_files(bytes: &[u8]) -> Vec<(PathBuf, Range<usize>)> {
    let mut files: Vec<(PathBuf, Range<usize>)> = Vec::new();
    let mut start = 0;
    for line in bytes.split_inclusive(|&byte| byte == b'\n') {
        let heading = line.trim_ascii_end().strip_prefix(DUMP_HEADING);
        if let Some(path) = heading.and_then(|rest| rest.strip_suffix(b":")) {
            if let Some((_, part)) = files.last_mut() {
                part.end = start;
            }
            let path = String::from_utf8_lossy(path).into_owned();
            files.push((path.into(), start + line.len()..bytes.len()));
        } else if files.is_empty() && !line.starts_with(b"nginx:") && !line.trim_ascii().is_empty()
        {
            break;
        }
        start += line.len();
    }
    files
}
