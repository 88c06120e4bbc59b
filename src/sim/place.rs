//! The ways to name a part of a policy.

pub const MAX_LAYERS: usize = 32;

/// An index into a policy's services.
pub type ServiceId = usize;

/// The service that users reach.
pub const BACKEND: ServiceId = 0;

/// A part of a policy that can have layers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Path {
    /// Between the users and the backend.
    Users,
    /// In front of each replica of a service.
    Service(ServiceId),
    /// On the caller's side of one of a service's calls.
    Call { from: ServiceId, index: usize },
}

impl Path {
    /// Whether the attempts on it are the users' own, and not calls between services.
    #[inline]
    pub fn carries_users(self) -> bool {
        matches!(self, Self::Users | Self::Service(BACKEND))
    }
}

/// An index into the graph's nodes.
pub type StageId = u32;

/// A layer's position in the policy, under which its events are recorded.
#[derive(Debug, Clone, Copy)]
pub(super) struct Place {
    pub path: Path,
    /// The first of its rows among the policy's [limits](super::Policy::limits).
    pub first_row: usize,
}
