//! Opening a trace's files, and reading them one after the other.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use super::Wanted;
use super::batch::Batch;
use super::collect::Collector;
use super::config::TraceConfig;
use super::input::{Block, Input};
use super::layout::Layout;
use super::pipeline;
use super::tally::Tally;
use crate::config::printable;

/// How far to look for a first request, past start-up messages.
const MAX_HEAD_BYTES: usize = 4 << 20;

/// A file whose format is known.
pub(super) struct TraceFile {
    /// As the user wrote it.
    pub name: String,
    path: PathBuf,
    pub layout: Layout,
}

/// Opens the files that are not empty, and orders them by their first stamps, so that the order
/// they were named in does not matter. Only those that cannot be opened twice stay open.
pub(super) fn open(
    config: &TraceConfig,
    base: &Path,
    wanted: &Wanted,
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
        if let Some(layout) = recognise(&mut input, config, wanted).context(name.clone())? {
            let stays_open = config.file.len() == 1 || written == Path::new("-") || !path.is_file();
            files.push((
                TraceFile { name, path, layout },
                stays_open.then_some(input),
            ));
        }
    }
    // Of rotated files that start in the same second, the higher number is the older.
    files.sort_by_cached_key(|(file, _)| (file.layout.timing.first, Reverse(file.path.clone())));
    Ok(files.into_iter().unzip())
}

fn recognise(
    input: &mut Input,
    config: &TraceConfig,
    wanted: &Wanted,
) -> anyhow::Result<Option<Layout>> {
    let judge = |input: &Input| match input.head()? {
        head if head.trim_ascii().is_empty() && input.has_ended() => Ok(None),
        head => Layout::of(head, config, wanted).map(Some),
    };
    match judge(input) {
        Ok(Some(layout)) if !layout.is_tentative => Ok(Some(layout)),
        last @ Ok(None) => last,
        last if input.has_ended() => last,
        _ => {
            input.look_ahead(MAX_HEAD_BYTES)?;
            judge(input)
        }
    }
}

/// A block, and where it is from.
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
    /// False after the last block of the last file.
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
            closed => closed.insert(Input::open(&file.path)?),
        };
        input.next_block(block, |text| file.layout.format.whole_part(text))
    }
}

/// Feeds every request to `collector`, in the order of the files, and returns a tally for each.
pub(super) fn read(
    files: &[TraceFile],
    inputs: Vec<Option<Input>>,
    collector: &mut Collector,
) -> anyhow::Result<Vec<Tally>> {
    let mut recorders: Vec<Tally> = files.iter().map(|_| Tally::default()).collect();
    let mut reader = Reader {
        files,
        inputs,
        current: 0,
        has_started: false,
    };
    pipeline::run(
        |job| reader.next(job),
        |job, (file, batch): &mut (usize, Batch)| {
            *file = job.file;
            batch.parse(&files[job.file].layout, job.block.text(), job.starts_file);
        },
        |(file, batch)| {
            let tallied = recorders[*file].append(&batch.tally);
            tallied.with_context(|| files[*file].name.clone())?;
            collector.append(batch)
        },
    )?;
    Ok(recorders)
}
