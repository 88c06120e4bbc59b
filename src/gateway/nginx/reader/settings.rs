//! Reads the settings that a block has or inherits.

use std::sync::Arc;

use super::Reader;
use crate::gateway::inputs::Input;
use crate::gateway::lookup::AddressRange;
use crate::gateway::nginx::real_ip::Proxies;
use crate::gateway::nginx::settings::{Access, ErrorPage, RealIp, Settings, Target};
use crate::gateway::nginx::syntax::Directive;
use crate::gateway::sources::Position;

/// Words in Lua which show that it may limit a request, or send it to another location.
const LIMITING_LUA: [&str; 4] = ["limit", "429", "exec", "shared"];

/// Words in Lua which show that it may end or change a request before its limits apply.
const INTERFERING_LUA: [&str; 8] = [
    "exit", "redirect", "require", "set_", "clear_", "ngx.var", "say", "print",
];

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
                    self.inputs.mark_used(Input::STATUS);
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
            self.inputs.mark_used(Input::STATUS);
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
