//! What `check` says about a config: each route's limits, and its mistakes.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use super::sources::Position;
use super::usage::Usage;

/// The limits that apply to one kind of request.
#[derive(Debug, Clone)]
pub struct RouteLimits {
    pub route: String,
    /// Its place in [`super::Usage::routes`].
    pub place: usize,
    pub at: Position,
    /// In plain words. A route without a limit has one sentence that says so.
    pub limits: Vec<(String, Counted)>,
}

/// Where a run counts the requests that meet one limit of a route.
#[derive(Debug, Clone, Copy)]
pub enum Counted {
    Route(usize),
    Limit(usize),
    Nowhere,
}

impl Counted {
    pub fn requests(self, usage: &Usage) -> Option<u64> {
        match self {
            Self::Route(place) => Some(usage.routes[place].requests),
            Self::Limit(place) => Some(usage.limits[place].requests),
            Self::Nowhere => None,
        }
    }
}

/// A directive that can decide which limit a request meets, or with which key.
#[derive(Debug, Clone)]
pub struct Fingerprint {
    /// Such as `geo $office` or `rewrite`.
    pub name: String,
    /// The route or server that it is in, if it is in one.
    pub within: Option<String>,
    /// The zones or tables that are known to depend on it.
    pub limits: Vec<String>,
    pub at: Position,
    /// A hash of all that it says, which shows a change without quoting a secret.
    pub hash: u64,
}

pub fn hash(contents: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(contents)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum MistakeKind {
    InheritedLimitReplaced,
    ReturnBeforeLimit,
    NoBurst,
    RealIpMissing,
    ZoneUnused,
    EmptyKey,
    RegexShadowsLimit,
    LimitAfterRedirect,
    ZoneTooSmall,
    GeoValueIsLiteral,
    ExpireShorterThanPeriod,
    TrackAfterDeny,
}

impl MistakeKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::InheritedLimitReplaced => "inherited-limit-replaced",
            Self::ReturnBeforeLimit => "return-before-limit",
            Self::NoBurst => "no-burst",
            Self::RealIpMissing => "real-ip-missing",
            Self::ZoneUnused => "zone-unused",
            Self::EmptyKey => "empty-key",
            Self::RegexShadowsLimit => "regex-shadows-limit",
            Self::LimitAfterRedirect => "limit-after-redirect",
            Self::ZoneTooSmall => "zone-too-small",
            Self::GeoValueIsLiteral => "geo-value-is-literal",
            Self::ExpireShorterThanPeriod => "expire-shorter-than-period",
            Self::TrackAfterDeny => "track-after-deny",
        }
    }
}

#[derive(Debug, Clone)]
pub struct Mistake {
    pub kind: MistakeKind,
    pub at: Position,
    /// The names of the routes and the zone that it concerns. With `kind`, they identify the mistake
    /// when lines move.
    pub subject: Vec<String>,
    pub effect: String,
    pub fix: String,
}

impl MistakeKind {
    pub(super) fn found(
        self,
        at: Position,
        subject: impl IntoIterator<Item = impl Into<String>>,
        effect: String,
        fix: impl Into<String>,
    ) -> Mistake {
        Mistake {
            kind: self,
            at,
            subject: subject.into_iter().map(Into::into).collect(),
            effect,
            fix: fix.into(),
        }
    }
}
