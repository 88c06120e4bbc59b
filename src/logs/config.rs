//! The settings of a trace.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::str::FromStr;

use ipnet::IpNet;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::request::{ClassRule, Field, KeyBy};
use crate::units::{Nanos, Share, UnitError};

/// The requests of a log or a recorded trace. Each is also a flag of the commands that read a log.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct TraceConfig {
    /// Access logs or CSV files, plain or gzip, in any order; `-` is standard input
    pub file: Vec<PathBuf>,

    /// What counts as one client: client, x-forwarded-for, subnet, path, user-agent, a column,
    /// or global
    pub client: Option<KeyBy>,

    /// Addresses or networks of your own proxies, which X-Forwarded-For is read past
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub trusted_proxy: Vec<Network>,

    /// Where in its second a request with a whole-second stamp is put (random unless given)
    #[serde(default)]
    pub spread: Spread,

    /// A name for the requests that match, as in partners:client=203.0.113.0/24; the first match
    /// wins, and the rest keep their class
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub classes: Vec<ClassRule>,

    /// The field of which each value is a class, such as plan
    pub class_by: Option<Field>,

    /// Show every client as a short hash
    #[serde(default)]
    pub anonymize: bool,

    /// The log_format of nginx or log-format of HAProxy that wrote the lines, if they are not
    /// recognised
    pub log_format: Option<String>,

    /// Formats that may have written the lines, such as those in a gateway's config. The one that
    /// fits is used.
    #[serde(skip)]
    pub candidate_formats: Vec<String>,

    /// The request headers that HAProxy captures, in the order of its config
    #[serde(default)]
    pub captures: Vec<String>,

    /// Statuses that mean a refusal by the real server, besides 429, 444 and 503
    #[serde(default)]
    pub refused_status: Vec<u16>,

    /// The column or field that holds the time
    pub time_column: Option<String>,

    /// The column or field that names the client
    pub key_column: Option<String>,

    /// The column or field that holds the cost; several are added
    #[serde(default)]
    pub cost_column: Vec<String>,

    /// The unit of times that are numbers, if neither their size nor their header tells
    pub time_unit: Option<TimeUnit>,

    /// How to read a date such as 03/04/2026
    pub date_order: Option<DateOrder>,

    /// How to read a number such as 1,500
    pub decimal_mark: Option<DecimalMark>,

    /// The share of a file's lines that may be unreadable (1% unless given)
    pub max_unreadable: Option<Share>,
}

/// A setting's name for a message, in both of its spellings.
pub(super) fn setting(key: &str) -> String {
    format!("`{key}` (--{})", key.replace('_', "-"))
}

/// Where in its second a request with a whole-second stamp is put.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Spread {
    /// At seeded random offsets, in the order of the file
    #[default]
    Random,
    /// The i-th of one client's n requests at i/n
    Even,
    /// All at the start of the second
    None,
}

impl Spread {
    pub const ALL: [Self; 3] = [Self::Random, Self::Even, Self::None];

    pub fn name(self) -> &'static str {
        match self {
            Self::Random => "random",
            Self::Even => "even",
            Self::None => "none",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum TimeUnit {
    #[serde(alias = "seconds")]
    S,
    #[serde(alias = "milliseconds")]
    Ms,
    #[serde(alias = "µs", alias = "microseconds")]
    Us,
    #[serde(alias = "nanoseconds")]
    Ns,
    #[serde(alias = "m", alias = "minutes")]
    Min,
    #[serde(alias = "hours")]
    H,
    // Days since the end of 1899, as spreadsheets count dates.
    Spreadsheet,
}

impl TimeUnit {
    pub(super) fn length(self) -> Nanos {
        match self {
            Self::S => Nanos::SECOND,
            Self::Ms => Nanos::MILLISECOND,
            Self::Us => Nanos::MICROSECOND,
            Self::Ns => Nanos(1),
            Self::Min => Nanos::MINUTE,
            Self::H => Nanos::HOUR,
            Self::Spreadsheet => Nanos::DAY,
        }
    }

    /// The unit that a lower-case word in a header stands for.
    pub(super) fn named(word: &str) -> Option<Self> {
        Some(match word {
            "s" | "sec" | "secs" | "second" | "seconds" => Self::S,
            "ms" | "msec" | "millis" | "milliseconds" => Self::Ms,
            "us" | "µs" | "μs" | "usec" | "micros" | "microseconds" => Self::Us,
            "ns" | "nanos" | "nanoseconds" => Self::Ns,
            "min" | "minute" | "minutes" => Self::Min,
            "h" | "hour" | "hours" => Self::H,
            _ => return None,
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DecimalMark {
    #[default]
    Point,
    Comma,
}

/// One address, or a block of them such as `10.0.0.0/8`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Network(pub IpNet);

impl Network {
    pub(super) fn contains(self, address: IpAddr) -> bool {
        self.0.contains(&address)
    }
}

impl fmt::Display for Network {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl FromStr for Network {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        let text = text.trim();
        let single = || text.parse::<IpAddr>().ok().map(IpNet::from);
        text.parse().ok().or_else(single).map(Self).ok_or_else(|| {
            UnitError(format!(
                "`{text}` is not an address or a network, such as 10.0.0.0/8"
            ))
        })
    }
}

crate::spelled_as_text!(Network, "An address, or a network such as 10.0.0.0/8.");
