//! The inherited settings, other than limits, that decide which limit a request meets.

use std::sync::Arc;

use super::real_ip::Proxies;
use super::referers::Referers;
use super::variables::Template;
use crate::gateway::inputs::Input;
use crate::gateway::lookup::{AddressRange, Networks};
use crate::gateway::sources::Position;
use crate::gateway::values::MemoId;

#[derive(Debug, Clone, Default)]
pub struct Settings {
    pub real_ip: RealIp,
    pub error_pages: Arc<[ErrorPage]>,
    pub has_recursive_error_pages: bool,
    /// The input that has the upstream's status, if `error_page` applies to that too.
    pub intercepts_errors: Option<Input>,
    pub referers: Option<Arc<Referers>>,
    pub is_internal: bool,
    pub keeps_double_slashes: bool,
    pub access: Option<Arc<Access>>,
    pub has_auth_basic: bool,
    pub auth_request: Option<Template>,
    /// The input that has the status of an authentication, if an `error_page` hides it from the log.
    pub auth_status: Option<Input>,
    pub satisfies_any: bool,
    pub index: Arc<[Template]>,
    /// Scripts that may change a verdict: one before the limits, and one after them.
    pub scripts: [Option<Position>; 2],
}

#[derive(Debug, Clone, Default)]
pub struct RealIp {
    pub trusted: Arc<[AddressRange]>,
    pub trusted_at: Position,
    pub header: Option<(String, Position)>,
    pub is_recursive: bool,
    /// All of the above, if any proxy is trusted.
    pub proxies: Option<Arc<Proxies>>,
}

/// `allow` and `deny`, in order.
#[derive(Debug)]
pub struct Access {
    /// Runs of rules that agree: whether they allow, and their networks.
    pub runs: Vec<(bool, Networks)>,
    /// Whether the rules end in `deny all`.
    pub denies_the_rest: bool,
    pub memo: MemoId,
}

#[derive(Debug)]
pub struct ErrorPage {
    pub statuses: Vec<u16>,
    pub target: Target,
    /// Whether the client gets another status, as with `=`.
    pub changes_status: bool,
    pub at: Position,
}

/// Where `try_files` or `error_page` sends a request.
#[derive(Debug)]
pub enum Target {
    Uri(Template),
    Status(u16),
}

impl Settings {
    /// The statuses of a failed authentication that an `error_page` replaces, each with that line.
    pub fn hidden_refusals(&self) -> impl Iterator<Item = (u16, Position)> {
        let pages = self.error_pages.iter().filter(|page| page.changes_status);
        let all = pages.flat_map(|page| page.statuses.iter().map(|&status| (status, page.at)));
        all.filter(|&(status, _)| status == 401 || status == 403 && self.auth_request.is_some())
    }
}

impl Access {
    pub fn allows(&self, address: &[u8]) -> bool {
        let mut runs = self.runs.iter();
        let run = runs.find(|(_, networks)| networks.find_text(address).is_some());
        run.map_or(!self.denies_the_rest, |(allows, _)| *allows)
    }
}
