//! The inherited settings, other than limits, that decide which limit a request meets.

use std::sync::Arc;

use super::reader::Reader;
use super::real_ip::Proxies;
use super::referers::Referers;
use super::syntax::Directive;
use super::variables::Template;
use crate::gateway::inputs::Input;
use crate::gateway::lookup::{AddressRange, Networks};
use crate::gateway::sources::Position;
use crate::gateway::values::MemoId;

/// Words in Lua which show that it may limit a request, or send it to another location.
const LIMITING_LUA: [&str; 4] = ["limit", "429", "exec", "shared"];

/// Words in Lua which show that it may end or change a request before its limits apply.
const INTERFERING_LUA: [&str; 8] = [
    "exit", "redirect", "require", "set_", "clear_", "ngx.var", "say", "print",
];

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
    trusted_at: Position,
    pub header: Option<(String, Position)>,
    is_recursive: bool,
    /// All of the above, if any proxy is trusted.
    pub proxies: Option<Arc<Proxies>>,
}

/// `allow` and `deny`, in order.
#[derive(Debug)]
pub struct Access {
    /// Runs of rules that agree: whether they allow, and their networks.
    runs: Vec<(bool, Networks)>,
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

impl Reader<'_> {
    pub fn settings(
        &mut self,
        directives: &[Directive],
        inherited: Arc<Settings>,
    ) -> anyhow::Result<Arc<Settings>> {
        let mut own = Settings::clone(&inherited);
        let (mut error_pages, mut index, mut access) = (Vec::new(), Vec::new(), Vec::new());
        for directive in directives {
            let (at, words) = (directive.at, directive.texts());
            let is_off = words == ["off"];
            match directive.name.as_str() {
                "error_page" => error_pages.push(self.error_page(directive)?),
                "recursive_error_pages" => own.has_recursive_error_pages = !is_off,
                name if name.ends_with("_intercept_errors") => {
                    self.inputs.using(Input::STATUS);
                    own.intercepts_errors = (!is_off).then(|| self.inputs.named("upstream_status"));
                }
                "internal" => own.is_internal = true,
                "merge_slashes" => own.keeps_double_slashes = is_off,
                "allow" | "deny" => access.push(directive),
                "auth_basic" => own.has_auth_basic = !is_off,
                "auth_request" => {
                    let uri = self.template(self.argument(directive, 0)?, at)?;
                    own.auth_request = (!is_off).then_some(uri);
                }
                "satisfy" => own.satisfies_any = words == ["any"],
                "index" => {
                    for file in words {
                        index.push(self.template(file, at)?);
                    }
                }
                "js_access" => own.scripts[1] = Some(at),
                name if let Some((phase, form)) = name.split_once("_by_lua") => {
                    let code = words.last().copied().unwrap_or_default();
                    let has_any = |words: &[&str]| words.iter().any(|word| code.contains(word));
                    let may_interfere = form == "_file" || has_any(&INTERFERING_LUA);
                    let script = (may_interfere || has_any(&LIMITING_LUA)).then_some(at);
                    match phase {
                        "rewrite" | "server_rewrite" => own.scripts[0] = script,
                        "access" => own.scripts[1] = script,
                        "content" if has_any(&LIMITING_LUA) => own.scripts[1] = script,
                        _ => {}
                    }
                }
                _ => {}
            }
        }
        if !error_pages.is_empty() {
            own.error_pages = error_pages.into();
        }
        if own.has_auth_basic || own.auth_request.is_some() {
            self.inputs.using(Input::STATUS);
            let is_hidden = own.hidden_refusals().next().is_some();
            own.auth_status = is_hidden.then(|| self.inputs.named("auth_status"));
        }
        own.referers = self.referers(directives)?.map(Arc::new).or(own.referers);
        if !index.is_empty() {
            own.index = index.into();
        }
        if !access.is_empty() {
            own.access = Some(self.access(&access)?.into());
        }
        self.real_ip(directives, &mut own.real_ip)?;
        Ok(own.into())
    }

    fn real_ip(&mut self, directives: &[Directive], real_ip: &mut RealIp) -> anyhow::Result<()> {
        let (mut trusted, mut is_changed) = (Vec::new(), false);
        for directive in directives {
            let at = directive.at;
            match (directive.name.as_str(), &directive.texts()[..]) {
                ("set_real_ip_from", ["unix:"]) => trusted.extend(AddressRange::parse("0.0.0.0")),
                ("set_real_ip_from", [network]) => {
                    trusted.push(self.network(network, at)?);
                    real_ip.trusted_at = at;
                }
                ("real_ip_header", [header]) => {
                    real_ip.header = Some((self.literal(header, at)?.into(), at));
                }
                ("real_ip_recursive", _) => real_ip.is_recursive = self.flag(directive)?,
                _ => continue,
            }
            is_changed = true;
        }
        if !trusted.is_empty() {
            real_ip.trusted = trusted.into();
        }
        if is_changed && !real_ip.trusted.is_empty() {
            let default = ("X-Real-IP".to_owned(), real_ip.trusted_at);
            let (header, at) = real_ip.header.as_ref().unwrap_or(&default);
            real_ip.proxies = Some(Arc::new(Proxies {
                trusted: real_ip
                    .trusted
                    .iter()
                    .map(|&network| (network, 0))
                    .collect(),
                header: match header.as_str() {
                    "proxy_protocol" => self.inputs.named("proxy_protocol_addr"),
                    header => self.inputs.header(header),
                },
                is_recursive: real_ip.is_recursive,
                at: *at,
                memos: self.constants.memos(2),
            }));
        }
        Ok(())
    }

    fn access(&mut self, rules: &[&Directive]) -> anyhow::Result<Access> {
        let all = rules.iter().position(|rule| rule.texts() == ["all"]);
        let mut runs = Vec::new();
        for run in rules[..all.unwrap_or(rules.len())].chunk_by(|a, b| a.name == b.name) {
            let with_address = run.iter().filter(|rule| rule.texts() != ["unix:"]);
            let networks =
                with_address.map(|rule| Ok((self.network(self.argument(rule, 0)?, rule.at)?, 0)));
            runs.push((
                run[0].name == "allow",
                networks.collect::<anyhow::Result<_>>()?,
            ));
        }
        Ok(Access {
            runs,
            denies_the_rest: all.is_some_and(|all| rules[all].name == "deny"),
            memo: self.constants.memo(),
        })
    }

    fn error_page(&mut self, directive: &Directive) -> anyhow::Result<ErrorPage> {
        self.argument(directive, 1)?;
        let (at, mut words) = (directive.at, directive.texts());
        let target = Target::Uri(self.target_template(words.pop().unwrap_or_default(), at)?);
        let changes_status = words.pop_if(|word| word.starts_with('=')).is_some();
        let statuses = words.into_iter().map(|word| self.status(word, at));
        Ok(ErrorPage {
            statuses: statuses.collect::<Result<_, _>>()?,
            target,
            changes_status,
            at,
        })
    }

    pub fn target(&mut self, text: &str, at: Position) -> anyhow::Result<Target> {
        Ok(match text.strip_prefix('=') {
            Some(status) => Target::Status(self.status(status, at)?),
            None => Target::Uri(self.target_template(text, at)?),
        })
    }

    pub fn status(&self, text: &str, at: Position) -> anyhow::Result<u16> {
        self.value(text, at, "a status such as 404", |text| text.parse().ok())
    }
}
