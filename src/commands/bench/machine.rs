//! The machine that the timings come from, and reasons to doubt them.

use std::fmt;
use std::num::NonZeroUsize;
use std::time::Instant;

use serde::Serialize;
use sysinfo::{CpuRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

use super::{Clock, Row, most_threads};
use crate::units::{counted, percent, significant};

/// A measurement on one thread is unsteady if its quartiles are further apart than this.
const STEADY_SPREAD: f64 = 0.1;

/// The share of those measurements that may be unsteady on a quiet machine.
const UNSTEADY_SHARE: f64 = 0.2;

/// How much of a core other programs may take from the benchmark's threads.
const SPARED_CORES: f64 = 0.25;

/// The cores that this process may use.
pub fn cores() -> u32 {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get) as u32
}

/// A description of the machine. It holds no host or user name, so that it can be published with
/// the results.
#[derive(Debug, Clone, Serialize)]
pub struct Machine {
    pub processor: String,
    pub architecture: &'static str,
    pub cores: u32,
    pub memory_bytes: u64,
    pub system: Option<String>,
    pub kernel: Option<String>,
    pub limsim: &'static str,
    pub optimised: bool,
    pub clock_reading_ns: f64,
    /// How many cores other programs kept busy, on average.
    pub busy_cores: f64,
    pub warnings: Vec<String>,
}

impl fmt::Display for Machine {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "{} with {}",
            self.processor,
            counted(self.cores.into(), "core")
        )
    }
}

/// Watches what else the machine does while the benchmark runs.
pub struct Observer {
    system: System,
    start: Instant,
    own_cpu_ms: u64,
}

impl Observer {
    pub fn start() -> Result<Self, sysinfo::Error> {
        let mut system = System::new()?;
        system.refresh_memory();
        system.refresh_cpu_specifics(CpuRefreshKind::nothing().with_usage());
        Ok(Self {
            own_cpu_ms: own_cpu_ms(&mut system),
            start: Instant::now(),
            system,
        })
    }

    /// How many cores other programs kept busy. It is 0 for a run that is too short for the
    /// system's counters to move.
    fn busy_cores(&mut self) -> f64 {
        let elapsed = self.start.elapsed();
        if elapsed < sysinfo::MINIMUM_CPU_UPDATE_INTERVAL {
            return 0.0;
        }
        self.system.refresh_cpu_usage();
        let all =
            f64::from(self.system.global_cpu_usage()) / 100.0 * self.system.cpus().len() as f64;
        let own_ms = own_cpu_ms(&mut self.system).saturating_sub(self.own_cpu_ms);
        (all - own_ms as f64 / elapsed.as_millis() as f64).max(0.0)
    }

    pub fn finish(mut self, rows: &[Row]) -> Machine {
        let busy_cores = self.busy_cores();
        let cpus = self.system.cpus();
        let conditions = Conditions {
            cores: cores(),
            threads: most_threads(rows),
            all_cores: cpus.len() as u32,
            busy_cores,
            unsteady: unsteady_share(rows),
            not_overlapped: rows
                .iter()
                .flat_map(Row::timings)
                .filter(|timing| !timing.overlapped)
                .count() as u32,
            optimised: !cfg!(debug_assertions),
        };
        let brand = cpus.first().map(|cpu| cpu.brand().trim());
        Machine {
            processor: brand
                .filter(|brand| !brand.is_empty())
                .unwrap_or("unknown processor")
                .into(),
            architecture: std::env::consts::ARCH,
            cores: conditions.cores,
            memory_bytes: self.system.total_memory(),
            system: System::long_os_version().ok(),
            kernel: System::kernel_version().ok(),
            limsim: env!("CARGO_PKG_VERSION"),
            optimised: conditions.optimised,
            clock_reading_ns: hundredths(Clock::start().reading_ns()),
            busy_cores: hundredths(busy_cores),
            warnings: conditions.warnings(),
        }
    }
}

fn hundredths(number: f64) -> f64 {
    (number * 100.0).round() / 100.0
}

fn own_cpu_ms(system: &mut System) -> u64 {
    let Ok(own) = sysinfo::get_current_pid() else {
        return 0;
    };
    let cpu = ProcessRefreshKind::nothing().with_cpu();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, cpu);
    system
        .process(own)
        .map_or(0, sysinfo::Process::accumulated_cpu_time)
}

/// The share of measurements that are unsteady. Only those on one thread count, because contention
/// is unsteady on any machine.
fn unsteady_share(rows: &[Row]) -> f64 {
    let alone = rows.iter().filter(|row| row.threads == 1);
    let spreads: Vec<f64> = alone
        .flat_map(Row::timings)
        .map(|timing| timing.spread)
        .collect();
    let unsteady = spreads.iter().filter(|&&spread| spread > STEADY_SPREAD);
    unsteady.count() as f64 / spreads.len().max(1) as f64
}

#[derive(Clone, Copy)]
struct Conditions {
    cores: u32,
    threads: u32,
    /// The machine's cores. They are more than `cores` in a container that is given a part of the
    /// machine.
    all_cores: u32,
    busy_cores: f64,
    unsteady: f64,
    /// The measurements whose threads did not overlap.
    not_overlapped: u32,
    optimised: bool,
}

impl Conditions {
    fn warnings(self) -> Vec<String> {
        let Self { cores, threads, .. } = self;
        let mut warnings = Vec::new();
        if threads > cores {
            warnings.push(format!(
                "this machine has fewer cores ({cores}) than threads ({threads}), so threads took turns \
                 instead of contending; keep --threads to {cores}"
            ));
        }
        let free = f64::from(self.all_cores.max(cores)) - self.busy_cores;
        if free + SPARED_CORES < f64::from(threads.min(cores)) {
            warnings.push(format!(
                "the machine was noisy: other programs kept {} of its cores busy; stop them and run again",
                significant(self.busy_cores, 2)
            ));
        }
        if self.unsteady > UNSTEADY_SHARE {
            warnings.push(format!(
                "the machine was noisy: {} of the timings on one thread spread by over {}; a longer --time helps",
                percent(hundredths(self.unsteady)),
                percent(STEADY_SPREAD)
            ));
        }
        if self.not_overlapped > 0 {
            warnings.push(format!(
                "in {} the threads seldom ran at once, so the summary and chart leave those out and \
                 bench.csv has `overlapped` false; use a quieter machine or a longer --time",
                counted(self.not_overlapped.into(), "shared timing")
            ));
        }
        if !self.optimised {
            warnings.push("this is a debug build, many times slower than `--release`".into());
        }
        warnings
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUIET: Conditions = Conditions {
        cores: 2,
        threads: 2,
        all_cores: 2,
        busy_cores: 0.1,
        unsteady: 0.05,
        not_overlapped: 0,
        optimised: true,
    };

    #[test]
    fn each_doubt_has_its_warning() {
        let warnings = |change: fn(&mut Conditions)| {
            let mut conditions = QUIET;
            change(&mut conditions);
            conditions.warnings().join("\n")
        };
        assert_eq!(warnings(|_| {}), "");
        assert!(warnings(|it| it.threads = 4).contains("fewer cores (2) than threads (4)"));
        assert!(warnings(|it| it.busy_cores = 0.9).contains("kept 0.9 of its cores busy"));
        assert_eq!(warnings(|it| (it.busy_cores, it.all_cores) = (3.0, 16)), "");
        assert!(warnings(|it| it.unsteady = 0.5).contains("50% of the timings"));
        assert!(warnings(|it| it.not_overlapped = 3).contains("in 3 shared timings"));
        assert!(warnings(|it| it.optimised = false).contains("debug build"));
    }
}
