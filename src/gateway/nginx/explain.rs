//! The steps that one request takes through a config, each with its line.

use super::Config;
use super::keys::Keys;
use super::limits::Limits;
use super::router::Router;
use crate::gateway::inputs::Binding;
use crate::gateway::running::{Step, shown_key};
use crate::gateway::unknown::Known;
use crate::gateway::values::{RequestId, Value};

impl Config {
    /// Lists the request's server, its locations, and each zone that counts it with its key. If no
    /// zone does, the last step says why.
    pub fn explain(
        &self,
        limits: &Limits,
        bindings: &[Binding],
        request: RequestId,
    ) -> Known<Vec<Step>> {
        let mut router = Router::new(self, bindings);
        router.route(request)?;
        let (route, mut keys) = (router.outcome.route, router.outcome.keys.iter());
        let values = &router.request.values;
        let server = self.server_of(route.block as usize);
        let step = |what: &str, detail, at| Step {
            what: what.into(),
            detail,
            at,
        };
        let is_default = route.is_unknown_host && self.servers.list.len() > 1;
        let because = if is_default {
            " (the default, since no server_name matches)"
        } else {
            ""
        };
        let mut steps = vec![step(
            "server",
            format!("{}{because}", self.label(server)),
            self.blocks[server].at,
        )];
        // `visit` adds a step for a block's location, unless the request is there already.
        let mut last = server;
        let mut visit = |block: u32, steps: &mut Vec<Step>| {
            let location = self.location_of(block as usize);
            if std::mem::replace(&mut last, location) != location {
                steps.push(step(
                    "location",
                    self.label(location),
                    self.blocks[location].at,
                ));
            }
        };
        router
            .outcome
            .first_location
            .inspect(|&block| visit(block, &mut steps));
        visit(route.block, &mut steps);
        // Each check is a kind of limit, `limit_req` or `limit_conn`, and the block that applies it.
        for (kind, block) in route.checks.into_iter().flatten() {
            visit(block, &mut steps);
            let level = self.blocks[block as usize].level(kind);
            for (line, &key) in limits.lines_of(level).iter().zip(&mut keys) {
                let zone = &limits.zones[line.zone];
                let dry_run = if level.is_dry_run { " (dry run)" } else { "" };
                steps.push(step(
                    &format!("zone {}", zone.name),
                    format!("{}{dry_run}", self.describe_line(limits, line)),
                    line.at,
                ));
                let key = match key {
                    Value::EMPTY => "empty, so the zone does not count it".into(),
                    key => shown_key(
                        &values.text(key),
                        &values.text(router.request.address.unwrap_or_default()),
                        Keys::of(self).may_be_secret(&zone.key),
                    ),
                };
                steps.push(step("key", key, zone.at));
            }
        }
        if route.checks[0].is_none() {
            let block = &self.blocks[route.block as usize];
            let has_lines = block.levels.iter().any(|level| !level.lines.is_empty());
            steps.push(match router.outcome.returned {
                Some((status, at)) => step(
                    "no limit",
                    format!("nginx answers {status} before any limit"),
                    at,
                ),
                None if has_lines => step(
                    "no limit",
                    "no zone here has a key for it, or nginx answers first".into(),
                    block.at,
                ),
                None => step("no limit", "none applies here".into(), block.at),
            });
        }
        Ok(steps)
    }
}
