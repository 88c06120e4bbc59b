//! What `check` says about a config: each route's limits, and its mistakes.

use super::sources::Position;

/// The limits that apply to one kind of request.
#[derive(Debug, Clone)]
pub struct RouteLimits {
    pub route: String,
    pub at: Position,
    /// In plain words. A route without a limit has one sentence that says so.
    pub limits: Vec<String>,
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
