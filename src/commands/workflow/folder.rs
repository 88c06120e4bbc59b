//! Choosing a command's result folder, simulating into it, and saving the report there.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::command_line::CommandLine;
use super::console::Console;
use crate::metrics::Results;
use crate::output::chart::Font;
use crate::output::decisions::DecisionFiles;
use crate::output::folder::{FolderError, Kind, Staging, file_stem};
use crate::output::manifest::Manifest;
use crate::output::report::Report;
use crate::scenario::Scenario;
use crate::sim::Options;
use crate::units::Nanos;

/// One call of a command that writes a result folder.
#[derive(Clone)]
pub struct Job<'a> {
    pub console: &'a dyn Console,
    pub command: CommandLine,
    /// The result folder. By default it is one under `results`.
    pub out: Option<PathBuf>,
    /// A font file for the letters that the charts' own font lacks.
    pub font: Option<PathBuf>,
}

impl Job<'_> {
    /// Opens the folder that `files` will be written to. Call it before the work, so that a folder
    /// which cannot be used is refused at once.
    ///
    /// `inputs` are the files that the command reads, besides those of its command line. The
    /// default folder is `results/NAME`, or `results/NAME-COMMAND` if that holds other results.
    pub fn open(
        &self,
        name: &str,
        inputs: &[PathBuf],
        files: impl IntoIterator<Item = impl Into<String>>,
    ) -> anyhow::Result<ResultFolder<'_>> {
        let read = |path: &PathBuf| {
            Font::read(path).with_context(|| format!("cannot use --font {}", path.display()))
        };
        let font = self.font.as_ref().map(read).transpose()?;
        let file_use = FileUse {
            command: &self.command,
            inputs: (inputs.iter().chain(&self.command.files).chain(&self.font))
                .cloned()
                .collect(),
            files: files.into_iter().map(Into::into).collect(),
        };
        let staging = match &self.out {
            Some(out) => file_use.stage(out)?,
            None => {
                let usual = Path::new("results").join(file_stem(name));
                let others = suffixed(&usual, &self.command.name);
                let mut folders = [usual.clone()].into_iter().chain(others);
                let folder = folders.find(|folder| file_use.may_replace(folder));
                file_use.stage(&folder.expect("the names never run out"))?
            }
        };
        Ok(ResultFolder {
            console: self.console,
            file_use,
            staging,
            font: font.unwrap_or_default(),
        })
    }
}

/// `FOLDER-suffix`, `FOLDER-suffix-2`, and so on without end.
fn suffixed(folder: &Path, suffix: &str) -> impl Iterator<Item = PathBuf> {
    (1u64..).map(move |number| {
        let mut name = folder.file_name().unwrap_or_default().to_owned();
        name.push(format!("-{suffix}"));
        if number > 1 {
            name.push(format!("-{number}"));
        }
        folder.with_file_name(name)
    })
}

/// What a command reads and writes, which decides the folders that it can use.
struct FileUse<'a> {
    command: &'a CommandLine,
    inputs: Vec<PathBuf>,
    files: Vec<String>,
}

impl FileUse<'_> {
    fn stage(&self, folder: &Path) -> Result<Staging, FolderError> {
        let mut staging = Staging::begin(folder)?;
        staging.origin = Some(self.command.origin());
        staging.protect_inputs(&self.inputs)?.reserve(&self.files)
    }

    /// Whether `folder` holds no results, or those of the same command on the same input.
    fn may_replace(&self, folder: &Path) -> bool {
        // If the manifest cannot be read, staging says why.
        let Ok(Some(manifest)) = Manifest::read(folder) else {
            return true;
        };
        // Standard input or a pipe may hold something else each time, and cannot be read again.
        let is_stream = |input: &PathBuf| {
            input == Path::new("-")
                || fs::metadata(input).is_ok_and(|kind| !kind.is_file() && !kind.is_dir())
        };
        if self.inputs.iter().any(is_stream) {
            return false;
        }
        if let Some(origin) = &manifest.origin {
            return *origin == self.command.origin();
        }
        // limsim 0.1.0 recorded no origin, but its page shows the command. A live measurement
        // cannot be made again, so it is never replaced on that evidence alone.
        let command = &self.command.name;
        let names = self.command.file_names();
        let names = shlex::try_join(names.iter().map(String::as_str)).unwrap_or_default();
        match fs::read_to_string(folder.join("report.html")) {
            Ok(page) => {
                manifest.kind == Kind::Simulation
                    && page.contains(&format!("<code>limsim {command} {names} "))
            }
            Err(_) => command == "bench" && manifest.files.contains("bench.csv"),
        }
    }
}

/// A result folder that is being filled. Dropping it leaves the previous results as they were.
pub struct ResultFolder<'a> {
    console: &'a dyn Console,
    file_use: FileUse<'a>,
    pub staging: Staging,
    pub font: Font,
}

impl ResultFolder<'_> {
    /// Runs a scenario with its own seed, and writes `decisions.csv` if that file was reserved.
    pub fn simulate(&self, scenario: &Scenario) -> anyhow::Result<Results> {
        let show = self.console.start_progress();
        let duration = scenario.settings.duration().as_secs_f64();
        let progress = |now: Nanos| show(now.as_secs_f64() / duration);
        self.with_decision_logs(scenario, |files| {
            scenario.run(Options {
                logs: files.map_or_else(Vec::new, |files| files.logs(scenario)),
                progress: Some(&progress),
                ..Options::default()
            })
        })
    }

    /// Calls `run` with the files for each policy's decisions, if `decisions.csv` was reserved.
    pub fn with_decision_logs<T>(
        &self,
        scenario: &Scenario,
        run: impl FnOnce(Option<&mut DecisionFiles<'_>>) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        if !self
            .file_use
            .files
            .iter()
            .any(|name| name == "decisions.csv")
        {
            return run(None);
        }
        let mut files = DecisionFiles::new(scenario, &self.staging)?;
        let result = run(Some(&mut files))?;
        files.join()?;
        Ok(result)
    }

    /// Starts the report of a run, with the command that repeats it.
    pub fn report<'r>(&self, scenario: &'r Scenario, results: &'r Results) -> Report<'r> {
        let mut report = Report::new(scenario, results, self.file_use.command.arguments(scenario));
        report.font = self.font.clone();
        report
    }

    /// Switches to a `-partial` folder beside this one, so that whole results stay as they are.
    /// The work is done by now, so a folder with a user's file in the way is passed over.
    pub fn switch_to_partial(&mut self) -> anyhow::Result<()> {
        let whole = match self.staging.folder() {
            folder if folder.file_name().is_some() => folder.to_owned(),
            folder => folder.canonicalize()?,
        };
        for folder in suffixed(&whole, "partial").filter(|folder| self.file_use.may_replace(folder))
        {
            match self.file_use.stage(&folder) {
                Err(FolderError::Foreign(_) | FolderError::Changed(_) | FolderError::Input(_)) => {}
                staging => {
                    self.staging = staging?;
                    break;
                }
            }
        }
        Ok(())
    }

    /// Writes the report's files and commits. Returns the line that says where the results are.
    pub fn save(self, report: &Report<'_>, kind: Kind) -> anyhow::Result<String> {
        self.console.notes(report.font_note().as_slice());
        report.write(&self.staging)?;
        self.commit(kind)
    }

    /// Makes the staged files the folder's results. Returns the line that says where they are.
    pub fn commit(self, kind: Kind) -> anyhow::Result<String> {
        let line = format!("Results are in {}", self.staging.folder().display());
        self.staging.commit(kind)?;
        Ok(line)
    }
}
