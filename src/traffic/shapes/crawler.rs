//! A program that walks a site at an even rate, and may obey `robots.txt`.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use jiff::civil::Time;
use rand::RngExt;
use schemars::JsonSchema;
use serde::Deserialize;
use texting_robots::Robot;

use super::poisson::MeanRate;
use super::shape::{Config, Shape, seconds};
use crate::config::{Invalid, read_text};
use crate::rng::Seed;
use crate::traffic::Load;
use crate::traffic::stream::{Arrivals, ClientPicker, Stream};
use crate::units::{Nanos, Rate, Share, UnitError};

/// Part of each day, where time 0 is midnight. It may run past midnight.
#[derive(Debug, Clone, Copy)]
struct Hours {
    opens: Nanos,
    length: Nanos,
}

impl Hours {
    const ALL_DAY: Self = Self {
        opens: Nanos::ZERO,
        length: Nanos::DAY,
    };

    /// The first instant from `time` on that lies within the hours.
    fn next_open(self, time: Nanos) -> Nanos {
        let since_opening = Nanos((time + Nanos::DAY - self.opens).0 % Nanos::DAY.0);
        if since_opening < self.length {
            time
        } else {
            time + Nanos::DAY - since_opening
        }
    }
}

impl FromStr for Hours {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        let since_midnight = |clock: &str| match clock.trim() {
            "24:00" => Some(Nanos::ZERO),
            clock => {
                let time = Time::strptime("%H:%M", clock).ok()?;
                Some(Nanos::from_secs(
                    time.duration_since(Time::midnight()).as_secs() as u64,
                ))
            }
        };
        let (opens, closes) = (text.split_once('-'))
            .and_then(|(opens, closes)| since_midnight(opens).zip(since_midnight(closes)))
            .ok_or_else(|| {
                UnitError(format!(
                    "`{text}` is not two times of day, as in `01:00-05:30`"
                ))
            })?;
        let length = if closes > opens {
            closes - opens
        } else {
            closes + Nanos::DAY - opens
        };
        Ok(Self { opens, length })
    }
}

crate::spelled_as_text!(
    Hours,
    "Two times of day, such as 01:00-05:30. Time 0 is midnight."
);

/// A program that fetches pages at an even rate, from each of its clients in turn.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct CrawlerConfig {
    /// From all its clients together.
    rate: Rate,
    /// What it fetches, in turn.
    #[serde(default)]
    paths: Vec<String>,
    /// Lengthen each gap at random, by up to this share of it.
    #[serde(default)]
    jitter: Share,
    /// A `robots.txt` file whose `Disallow` and `Crawl-delay` it obeys.
    robots: Option<PathBuf>,
    /// The user agent by which it declares itself a bot. Without one it poses as a browser.
    agent: Option<String>,
    /// When it crawls.
    hours: Option<Hours>,
}

#[derive(Debug, Clone)]
struct Crawler {
    /// The gap between requests, in nanoseconds.
    gap: f64,
    jitter: Share,
    paths: Vec<String>,
    hours: Hours,
    agent: Option<String>,
    /// Whether `robots.txt` leaves it nothing to fetch.
    is_disallowed: bool,
}

/// The name of the group in `robots` that applies to `agent`: the longest one that is among the
/// agent's product names, whatever their versions and letter case.
fn group_for<'a>(agent: &str, robots: &'a str) -> Option<&'a str> {
    let products = |text: &str| -> Vec<String> {
        let words = text.split([' ', ';', ',', '(', ')']);
        let names = words.filter_map(|word| word.split('/').next());
        names
            .filter(|name| !name.is_empty())
            .map(str::to_lowercase)
            .collect()
    };
    let own = products(agent);
    let groups = robots.split(['\n', '\r']).filter_map(|line| {
        let (key, name) = line.split('#').next()?.split_once(':')?;
        (key.trim().eq_ignore_ascii_case("user-agent")).then_some(name.trim())
    });
    let applies = |group: &&str| {
        let group = products(group);
        !group.is_empty() && own.windows(group.len()).any(|names| names == group)
    };
    groups.filter(applies).max_by_key(|group| group.len())
}

impl Config for CrawlerConfig {
    fn shape(self, base: &Path) -> Result<impl Shape + 'static, Invalid> {
        let mut crawler = Crawler {
            gap: 1e9 / MeanRate::of(self.rate, "rate")?.0,
            jitter: self.jitter,
            paths: self.paths,
            hours: self.hours.unwrap_or(Hours::ALL_DAY),
            agent: self.agent.clone(),
            is_disallowed: false,
        };
        let Some(file) = self.robots else {
            return Ok(crawler);
        };
        Invalid::unless(
            !crawler.paths.is_empty(),
            "robots",
            "list the `paths` that the crawler would like to fetch",
        )?;
        let rules = read_text(&base.join(&file))
            .map_err(anyhow::Error::from)
            .and_then(|text| {
                let group = self
                    .agent
                    .as_deref()
                    .and_then(|agent| group_for(agent, &text));
                Robot::new(group.unwrap_or("*"), text.as_bytes())
            })
            .map_err(|cause| {
                Invalid::new("robots", format!("cannot read {}: {cause}", file.display()))
            })?;
        crawler.paths.retain(|path| rules.allowed(path));
        crawler.is_disallowed = crawler.paths.is_empty();
        if let Some(delay) = rules.delay {
            crawler.gap = crawler.gap.max(f64::from(delay) * 1e9);
        }
        Ok(crawler)
    }
}

impl Shape for Crawler {
    fn scaled(&self, load: Load) -> Result<Arc<dyn Shape>, Invalid> {
        let gap = 1e9 / MeanRate(1e9 / self.gap).scaled(load)?.0;
        Ok(Arc::new(Self {
            gap,
            ..self.clone()
        }))
    }

    fn stream<'a>(
        &'a self,
        active: Range<Nanos>,
        mut picker: ClientPicker<'a>,
        seed: Seed,
    ) -> Box<dyn Stream + 'a> {
        let mut rng = seed.stream();
        let mut due = if self.is_disallowed {
            active.end
        } else {
            active.start
        };
        let paths = self.paths.len().max(1) as u32;
        let turns = (0..picker.clients).cycle().zip((0..paths).cycle());
        Box::new(Arrivals(turns.map_while(move |(turn, path)| {
            let client = match picker.zipf {
                Some(zipf) => zipf.draw(&mut picker.rng),
                None => turn,
            };
            let time = self.hours.next_open(due.min(active.end));
            // Jitter only lengthens a gap, so a crawl delay is never cut short.
            let gap = self.gap * (1.0 + self.jitter.get() * rng.random::<f64>());
            due = time.saturating_add(Nanos::nearest(gap));
            (time < active.end).then_some((
                time,
                picker.first_client + client,
                picker.first_entry + path,
            ))
        })))
    }

    fn expected(&self, active: Range<Nanos>) -> f64 {
        if self.is_disallowed {
            0.0
        } else {
            seconds(&active) * 1e9 / self.gap
        }
    }

    fn paths(&self) -> &[String] {
        &self.paths
    }

    fn is_bot(&self) -> bool {
        true
    }

    fn user_agent(&self) -> Option<&str> {
        self.agent.as_deref()
    }
}
