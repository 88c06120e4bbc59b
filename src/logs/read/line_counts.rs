//! What became of a file's lines, and whether too many were lost.

use anyhow::bail;

use crate::logs::config::setting;
use crate::logs::values::error::{Cause, LineError};
use crate::units::{Share, counted, grouped, percent};

const EXAMPLES: usize = 3;
const USUAL_MAX_UNREADABLE: f64 = 0.01;

/// The first or the last line of a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Edge {
    First,
    Last,
}

/// The counts for a file or a block of it, in which line numbers start at 0.
#[derive(Debug, Default)]
pub struct LineCounts {
    pub lines: u64,
    pub requests: u64,
    /// Messages and other lines that are not meant to be requests.
    pub skipped: u64,
    pub unreadable: u64,
    examples: Vec<(u64, LineError)>,
    cut_first: Option<(u64, LineError)>,
    /// The last line so far, if it seems cut off. It counts as unreadable if more lines follow.
    cut_last: Option<(u64, LineError)>,
    /// An error that stops the reading, and its line.
    fatal: Option<(u64, String)>,
    /// Whether some stamp has a fraction of a second.
    pub precise: bool,
    pub has_status: bool,
    /// Requests with an `X-Forwarded-For` header.
    pub forwarded: u64,
    /// Requests whose logged address is that of a proxy, where it is taken for the client.
    pub behind_proxy: u64,
    /// Whether a header was believed because a trusted proxy sent it.
    pub has_trusted_peer: bool,
}

impl LineCounts {
    pub fn fail(&mut self, line: u64, cause: String) {
        self.fatal.get_or_insert((line, cause));
    }

    pub fn count_error(&mut self, line: u64, error: LineError, cut: Option<Edge>) {
        match error.cause {
            Cause::NotARequest => self.skipped += 1,
            Cause::AmbiguousDate => self.fail(line, error.to_string()),
            Cause::Unreadable(_) if cut == Some(Edge::First) => {
                // The line is not quoted, because it may start in the middle of a secret.
                self.cut_first = Some((
                    line,
                    LineError {
                        excerpt: None,
                        ..error
                    },
                ));
            }
            Cause::Unreadable(_) if cut == Some(Edge::Last) => self.cut_last = Some((line, error)),
            Cause::Unreadable(_) => {
                self.unreadable += 1;
                if self.examples.len() < EXAMPLES {
                    self.examples.push((line, error));
                }
            }
        }
    }

    /// Adds the counts of the next block. `noun` is what messages call a line.
    pub fn append(&mut self, next: &Self, noun: &str) -> anyhow::Result<()> {
        if let Some((line, cause)) = &next.fatal {
            bail!("{noun} {}: {cause}", self.lines + line + 1);
        }
        let goes_on = next.requests + next.skipped + next.unreadable > 0 || next.cut_last.is_some();
        if let Some((line, error)) = self.cut_last.take_if(|_| goes_on) {
            self.count_error(line, error, None);
        }
        let renumbered = |(line, error): &(u64, LineError)| (self.lines + line, error.clone());
        self.examples.extend(next.examples.iter().map(renumbered));
        self.examples.truncate(EXAMPLES);
        self.cut_first = self.cut_first.take().or(next.cut_first.clone());
        self.cut_last = self
            .cut_last
            .take()
            .or(next.cut_last.as_ref().map(renumbered));
        self.lines += next.lines;
        self.requests += next.requests;
        self.skipped += next.skipped;
        self.unreadable += next.unreadable;
        self.precise |= next.precise;
        self.has_status |= next.has_status;
        self.forwarded += next.forwarded;
        self.behind_proxy += next.behind_proxy;
        self.has_trusted_peer |= next.has_trusted_peer;
        Ok(())
    }

    fn examples(&self, noun: &str) -> Vec<String> {
        let describe = |(line, error): &(u64, LineError)| format!("{noun} {}: {error}", line + 1);
        self.examples.iter().map(describe).collect()
    }

    /// Fails if more than the `allowed` share of the lines is unreadable.
    pub fn check(&self, (title, noun): (&str, &str), allowed: Option<Share>) -> anyhow::Result<()> {
        let allowed = allowed.map_or(USUAL_MAX_UNREADABLE, Share::get);
        let total = self.requests + self.skipped + self.unreadable;
        let share = self.unreadable as f64 / total.max(1) as f64;
        if share > allowed {
            bail!(
                "{} of {} in this {title} cannot be read ({}, and {} is allowed):\n  {}\n\
                 To go on without them, raise {}.",
                grouped(self.unreadable),
                counted(total, noun),
                percent(share),
                percent(allowed),
                self.examples(noun).join("\n  "),
                setting("max_unreadable")
            );
        }
        Ok(())
    }

    pub fn notes(&self, file: &str, noun: &str) -> Vec<String> {
        let mut notes = Vec::new();
        if self.unreadable > 0 {
            let (count, examples) = (
                counted(self.unreadable, &format!("unreadable {noun}")),
                self.examples(noun),
            );
            notes.push(format!(
                "{file}: left out {count} ({}).",
                examples.join("; ")
            ));
        }
        for (edge, cut) in [("first", &self.cut_first), ("last", &self.cut_last)] {
            let Some((line, error)) = cut else { continue };
            let line = line + 1;
            notes.push(format!(
                "{file}: left out the {edge} {noun}, which seems cut off ({noun} {line}: {error})."
            ));
        }
        notes
    }
}
