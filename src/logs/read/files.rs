//! Opening a trace's files, and reading them one after the other.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use super::batch::Batch;
use super::collect::Collector;
use super::input::{BLOCK_BYTES, Block, Input};
use super::line_counts::LineCounts;
use super::pipeline;
use crate::config::printable;
use crate::logs::config::TraceConfig;
use crate::logs::layout::{Layout, Source};

/// How far to look for a first request, past start-up messages.
const MAX_HEAD_BYTES: usize = 4 << 20;

/// A file whose layout is known.
pub struct TraceFile {
    /// The name as the user wrote it.
    pub name: String,
    path: PathBuf,
    pub layout: Layout,
    /// Where the file has each of the fields that are to be read.
    pub sources: Vec<Option<Source>>,
    /// What became of its lines, once it has been read.
    pub counts: LineCounts,
}

/// Opens the files that are not empty, and orders them by their first stamps, so that the order
/// they were named in does not matter. Only those that cannot be opened twice stay open.
pub fn open(
    config: &TraceConfig,
    base: &Path,
) -> anyhow::Result<(Vec<TraceFile>, Vec<Option<Input>>)> {
    ensure!(!config.file.is_empty(), "`file` names no file");
    let mut seen = BTreeSet::new();
    let mut files = Vec::new();
    for written in &config.file {
        let (name, path) = match written.to_string_lossy() {
            name if name == "-" => ("standard input".into(), written.clone()),
            name => (printable(&name).into_owned(), base.join(written)),
        };
        let identity = path.canonicalize().unwrap_or_else(|_| path.clone());
        ensure!(
            seen.insert(identity),
            "{name} is named twice, which would double its requests"
        );
        let mut input = Input::open(&path).context(name.clone())?;
        if let Some(layout) = find_layout(&mut input, config).context(name.clone())? {
            let stays_open = config.file.len() == 1 || written == Path::new("-") || !path.is_file();
            let input = stays_open.then(|| input.unwrapped(&layout.wrappers));
            let (sources, counts) = Default::default();
            files.push((
                TraceFile {
                    name,
                    path,
                    layout,
                    sources,
                    counts,
                },
                input,
            ));
        }
    }
    // Of rotated files that start in the same second, the one with the higher number is older.
    files.sort_by_cached_key(|(file, _)| {
        (file.layout.reader.timing.first, Reverse(file.path.clone()))
    });
    Ok(files.into_iter().unzip())
}

/// `None` if the file is empty. More of it is read if its first block does not settle the layout.
fn find_layout(input: &mut Input, config: &TraceConfig) -> anyhow::Result<Option<Layout>> {
    input.look_ahead(BLOCK_BYTES)?;
    if input.has_ended() && input.head().trim_ascii().is_empty() {
        return Ok(None);
    }
    let layout = Layout::find(input.head(), input.has_ended(), config);
    if input.has_ended() || layout.as_ref().is_ok_and(|layout| !layout.is_tentative) {
        return layout.map(Some);
    }
    input.look_ahead(MAX_HEAD_BYTES)?;
    Layout::find(input.head(), input.has_ended(), config).map(Some)
}

/// A block, and which file it is from.
#[derive(Default)]
struct Job {
    file: usize,
    starts_file: bool,
    block: Block,
}

struct Reader<'a> {
    files: &'a [TraceFile],
    inputs: Vec<Option<Input>>,
    current: usize,
    has_started: bool,
}

impl Reader<'_> {
    /// Fills `job`, or returns false after the last block of the last file.
    fn next(&mut self, job: &mut Job) -> anyhow::Result<bool> {
        while let Some(file) = self.files.get(self.current) {
            (job.file, job.starts_file) = (self.current, !self.has_started);
            self.has_started = self
                .read(file, &mut job.block)
                .with_context(|| file.name.clone())?;
            if self.has_started {
                return Ok(true);
            }
            self.inputs[self.current] = None;
            self.current += 1;
        }
        Ok(false)
    }

    fn read(&mut self, file: &TraceFile, block: &mut Block) -> anyhow::Result<bool> {
        let input = match &mut self.inputs[self.current] {
            Some(input) => input,
            closed => closed.insert(Input::open(&file.path)?.unwrapped(&file.layout.wrappers)),
        };
        input.next_block(block, |text| file.layout.schema.whole_part(text))
    }
}

/// Feeds every request to `collector`, in the order of the files, and sets the files' counts.
pub fn read(
    files: &mut [TraceFile],
    inputs: Vec<Option<Input>>,
    collector: &mut Collector,
) -> anyhow::Result<()> {
    let mut counts: Vec<LineCounts> = files.iter().map(|_| LineCounts::default()).collect();
    let mut reader = Reader {
        files,
        inputs,
        current: 0,
        has_started: false,
    };
    pipeline::run(
        |job| reader.next(job),
        |job, (index, batch): &mut (usize, Batch)| {
            let file = &files[job.file];
            *index = job.file;
            batch.parse(
                &file.layout,
                &file.sources,
                job.block.text(),
                job.starts_file,
            );
        },
        |(index, batch)| {
            let file = &files[*index];
            let appended = counts[*index].append(&batch.counts, file.layout.line_noun());
            appended.with_context(|| file.name.clone())?;
            collector.append(batch)
        },
    )?;
    for (file, counts) in files.iter_mut().zip(counts) {
        file.counts = counts;
    }
    Ok(())
}
