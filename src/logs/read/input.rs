//! A file or standard input as blocks of whole lines.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use anyhow::{Context, bail};
use flate2::read::MultiGzDecoder;

use crate::config::decoded;
use crate::logs::syntax::lines::MAX_LINE_BYTES;
use crate::logs::wrappers::Wrapper;

/// A block is small enough to stay in the processor's cache between reading and parsing.
pub const BLOCK_BYTES: usize = 256 << 10;

const GZIP: &[u8] = b"\x1f\x8b";
/// How files that cannot be read start, and what to do with them.
const UNSUPPORTED: [(&[u8], &str); 6] = [
    (
        b"PK\x03\x04",
        "a zip archive or a workbook: unpack it, or save the sheet as CSV",
    ),
    (b"\xd0\xcf\x11\xe0", "a workbook: save the sheet as CSV"),
    (
        b"\x28\xb5\x2f\xfd",
        "compressed with zstd: pipe `zstd -dc` into `-`",
    ),
    (b"\xfd7zX", "compressed with xz: pipe `xz -dc` into `-`"),
    (b"BZh9", "compressed with bzip2: pipe `bzip2 -dc` into `-`"),
    (
        b"\0\0\0\0\x063.1",
        "the binary log of Gatling 3.12 or later: convert it to CSV",
    ),
];

/// Text that ends with a whole line, or with the file. Its buffer is reused.
#[derive(Debug, Default)]
pub struct Block {
    buffer: Vec<u8>,
    len: usize,
}

impl Block {
    pub fn text(&self) -> &[u8] {
        &self.buffer[..self.len]
    }
}

pub struct Input {
    reader: Box<dyn Read + Send>,
    /// Bytes that have been read ahead. The first `handed_out` of them are in a block already.
    ahead: Vec<u8>,
    handed_out: usize,
    ended: bool,
}

fn explain(error: io::Error) -> anyhow::Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => anyhow::anyhow!("the gzip data is cut off"),
        _ => error.into(),
    }
}

impl Input {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let mut bytes: Box<dyn Read + Send> = if path == Path::new("-") {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(path).context("cannot open it")?)
        };
        let mut magic = Vec::new();
        bytes.by_ref().take(8).read_to_end(&mut magic)?;
        if let Some((_, kind)) = UNSUPPORTED
            .iter()
            .find(|(start, _)| magic.starts_with(start))
        {
            bail!("it is {kind}");
        }
        let is_gzip = magic.starts_with(GZIP);
        let bytes = Cursor::new(magic).chain(bytes);
        Ok(Self::new(if is_gzip {
            Box::new(decoded(MultiGzDecoder::new(bytes)))
        } else {
            Box::new(decoded(bytes))
        }))
    }

    fn new(reader: Box<dyn Read + Send>) -> Self {
        Self {
            reader,
            ahead: Vec::new(),
            handed_out: 0,
            ended: false,
        }
    }

    /// The text inside `wrappers`. No block may have been taken yet.
    pub fn unwrapped(self, wrappers: &[&Wrapper]) -> Self {
        wrappers.iter().fold(self, |input, wrapper| {
            let whole = Cursor::new(input.ahead).chain(input.reader);
            Self::new(wrapper.reader(Box::new(whole)))
        })
    }

    /// Reads ahead until [`Self::head`] has `bytes`, or the whole file.
    pub fn look_ahead(&mut self, bytes: usize) -> anyhow::Result<()> {
        if !self.ended {
            let wanted = bytes.saturating_sub(self.ahead.len()) as u64;
            let mut more = self.reader.by_ref().take(wanted);
            more.read_to_end(&mut self.ahead).map_err(explain)?;
            self.ended = self.ahead.len() < bytes;
        }
        Ok(())
    }

    /// The start of the file, as long as no block has been taken.
    pub fn head(&self) -> &[u8] {
        &self.ahead
    }

    pub fn has_ended(&self) -> bool {
        self.ended
    }

    /// Fills `block` with as much as `whole_part` says is complete. False at the end of the file.
    ///
    /// A line over [`MAX_LINE_BYTES`] is handed out in part, for the parser to refuse by number.
    pub fn next_block(
        &mut self,
        block: &mut Block,
        whole_part: impl Fn(&[u8]) -> usize,
    ) -> anyhow::Result<bool> {
        let mut filled = 0;
        for size in [BLOCK_BYTES, 2 * MAX_LINE_BYTES] {
            if block.buffer.len() < size {
                block.buffer.resize(size, 0);
            }
            filled += self.fill(&mut block.buffer[filled..size])?;
            if filled < size {
                block.len = filled;
                return Ok(filled > 0);
            }
            block.len = whole_part(&block.buffer[..filled]);
            if block.len > 0 {
                let rest = block.buffer[block.len..filled].iter().copied();
                self.ahead.splice(..self.handed_out, rest);
                self.handed_out = 0;
                return Ok(true);
            }
        }
        block.len = filled;
        Ok(true)
    }

    fn fill(&mut self, buffer: &mut [u8]) -> anyhow::Result<usize> {
        let mut filled = (&self.ahead[self.handed_out..]).read(buffer)?;
        self.handed_out += filled;
        while filled < buffer.len() && !self.ended {
            match self.reader.read(&mut buffer[filled..]) {
                Ok(0) => self.ended = true,
                Ok(count) => filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(explain(error)),
            }
        }
        Ok(filled)
    }
}
