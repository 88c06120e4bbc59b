//! What became of a file's lines, and whether too many were lost.

use anyhow::bail;

use super::clip::Edge;
use super::config::setting;
use super::flaw::{Cause, Flaw};
use crate::units::{Share, counted, grouped, percent};

const EXAMPLES: usize = 3;
const USUAL_MAX_UNREADABLE: f64 = 0.01;

/// Line numbers count from 0.
#[derive(Debug, Default)]
pub(super) struct Tally {
    pub lines: u64,
    pub requests: u64,
    /// Lines that are not requests, by no fault.
    pub skipped: u64,
    pub unreadable: u64,
    examples: Vec<(u64, Flaw)>,
    cut_first: Option<(u64, Flaw)>,
    /// The last line so far, which is unreadable after all if more follow.
    cut_last: Option<(u64, Flaw)>,
    /// What stops the reading, however rare it is.
    refusal: Option<(u64, String)>,
    /// Whether some stamp has a fraction of a second.
    pub precise: bool,
    pub has_status: bool,
    /// Requests with an `X-Forwarded-For` header, and those of them logged under the proxy's address.
    pub forwarded: u64,
    pub unresolved: u64,
}

impl Tally {
    pub fn refuse(&mut self, line: u64, cause: String) {
        self.refusal.get_or_insert((line, cause));
    }

    pub fn count_flaw(&mut self, line: u64, flaw: Flaw, cut: Option<Edge>) {
        match flaw.cause {
            Cause::NotARequest => self.skipped += 1,
            Cause::AmbiguousDate if self.refusal.is_some() => {}
            Cause::AmbiguousDate => self.refuse(line, flaw.to_string()),
            Cause::Unreadable(_) if cut == Some(Edge::First) => {
                // It may start in the middle of a query string.
                self.cut_first = Some((
                    line,
                    Flaw {
                        excerpt: None,
                        ..flaw
                    },
                ));
            }
            Cause::Unreadable(_) if cut == Some(Edge::Last) => self.cut_last = Some((line, flaw)),
            Cause::Unreadable(_) => {
                self.unreadable += 1;
                if self.examples.len() < EXAMPLES {
                    self.examples.push((line, flaw));
                }
            }
        }
    }

    /// Adds the tally of the lines that come next.
    pub fn append(&mut self, next: &Self) -> anyhow::Result<()> {
        if let Some((line, cause)) = &next.refusal {
            bail!("line {}: {cause}", self.lines + line + 1);
        }
        let goes_on = next.requests + next.skipped + next.unreadable > 0 || next.cut_last.is_some();
        if let Some((line, flaw)) = self.cut_last.take_if(|_| goes_on) {
            self.count_flaw(line, flaw, None);
        }
        let renumbered = |(line, flaw): &(u64, Flaw)| (self.lines + line, flaw.clone());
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
        self.unresolved += next.unresolved;
        Ok(())
    }

    fn examples(&self) -> Vec<String> {
        let describe = |(line, flaw): &(u64, Flaw)| format!("line {}: {flaw}", line + 1);
        self.examples.iter().map(describe).collect()
    }

    pub fn check(&self, title: &str, allowed: Option<Share>) -> anyhow::Result<()> {
        let allowed = allowed.map_or(USUAL_MAX_UNREADABLE, Share::get);
        let total = self.requests + self.skipped + self.unreadable;
        let share = self.unreadable as f64 / total.max(1) as f64;
        if share > allowed {
            bail!(
                "{} of {} in this {title} cannot be read ({}, and {} is allowed):\n  {}\n\
                 To go on without them, raise {}.",
                grouped(self.unreadable),
                counted(total, "line"),
                percent(share),
                percent(allowed),
                self.examples().join("\n  "),
                setting("max_unreadable")
            );
        }
        Ok(())
    }

    pub fn notes(&self, file: &str) -> Vec<String> {
        let mut notes = Vec::new();
        if self.unreadable > 0 {
            let (count, examples) = (counted(self.unreadable, "unreadable line"), self.examples());
            notes.push(format!(
                "{file}: left out {count} ({}).",
                examples.join("; ")
            ));
        }
        for (edge, cut) in [("first", &self.cut_first), ("last", &self.cut_last)] {
            let Some((line, flaw)) = cut else { continue };
            let line = line + 1;
            notes.push(format!(
                "{file}: left out the {edge} line, which seems cut off (line {line}: {flaw})."
            ));
        }
        notes
    }
}
