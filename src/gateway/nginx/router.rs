//! One request's outcome, where the log may leave questions open.
//!
//! A question such as an unlogged header is tried with both answers. Only if they lead to
//! different limits or keys does a verdict depend on it.

use super::Config;
use super::config::Step;
use super::phases::{Outcome, Pass};
use super::request::Request;
use super::servers::{Listener, Listeners};
use crate::gateway::inputs::{Binding, Input};
use crate::gateway::unknown::{Cause, Known, Unknown};
use crate::gateway::values::{RequestId, Value, Values};

/// The most combinations of answers that are tried for one request.
const MAX_PASSES: usize = 64;

pub struct Router<'a> {
    pub request: Request<'a>,
    pub outcome: Outcome,
    /// For each distinct host.
    pub hosts: Vec<(Value, Listeners)>,
    assumptions: Vec<(Unknown, bool)>,
    /// Outcomes that are compared with `outcome`: on another socket, and with other answers.
    spares: [Outcome; 2],
}

impl<'a> Router<'a> {
    pub fn new(config: &'a Config, bindings: &'a [Binding]) -> Self {
        Self {
            request: Request::new(config, Values::new(&config.constants, bindings)),
            outcome: Outcome::default(),
            hosts: Vec::new(),
            assumptions: Vec::new(),
            spares: Default::default(),
        }
    }

    /// Leaves the request's outcome in `self.outcome`.
    pub fn route(&mut self, id: RequestId) -> Known<()> {
        self.request.id = id;
        let (config, host) = (self.request.config, self.host()?);
        let sockets = &config.servers.sockets;
        if let [only] = self.hosts[host].1.all[..] {
            return self.follow(only);
        }
        let values = &self.request.values;
        let port = values
            .optional_input(Input::PORT, id)
            .map(|port| values.text(port));
        let is_on_port = |listener: &Listener| {
            port.as_deref() == Some(&*values.text(sockets[listener.socket].port))
        };
        let is_tls = self.request.logged_tls();
        let has_scheme = |listener: &Listener| is_tls == Some(sockets[listener.socket].is_tls);
        let Listeners { all, likely } = &self.hosts[host].1;
        let logged = likely.iter().chain(all).copied().find(is_on_port);
        let by_scheme = likely.iter().any(has_scheme);
        drop(port);
        if let Some(listener) = logged {
            return self.follow(listener);
        }
        let mut best: Option<u8> = None;
        for place in 0..self.hosts[host].1.likely.len() {
            let listener = self.hosts[host].1.likely[place];
            if by_scheme && !has_scheme(&listener) {
                continue;
            }
            std::mem::swap(&mut self.outcome, &mut self.spares[0]);
            self.follow(listener)?;
            let fit = self.fit_with_logged_status();
            if best == Some(fit) && !self.agrees_with(&self.spares[0]) {
                return Err(
                    Cause::NoPort.at(config.blocks[config.servers.list[listener.server].block].at)
                );
            }
            if best >= Some(fit) {
                std::mem::swap(&mut self.outcome, &mut self.spares[0]);
            }
            best = best.max(Some(fit));
        }
        Ok(())
    }

    /// Tells a port that only redirects from the one that serves: a `return` shows in the log.
    fn fit_with_logged_status(&self) -> u8 {
        let Some((returned, _)) = self
            .outcome
            .returned
            .filter(|_| self.outcome.route.checks[0].is_none())
        else {
            return 1;
        };
        let values = &self.request.values;
        let logged = values
            .optional_input(Input::STATUS, self.request.id)
            .and_then(|status| values.number(status));
        if logged == Some(returned.into()) && (300..400).contains(&returned) {
            2
        } else {
            0
        }
    }

    /// The place of the request's host in `self.hosts`.
    fn host(&mut self) -> Known<usize> {
        let (config, request) = (self.request.config, &mut self.request);
        let last = config.servers.list.last().map_or(0, |server| server.block);
        let at = config.blocks[last].at;
        let host = request
            .host(at)
            .or(config.servers.only_host.ok_or(Cause::NoHost.at(at)))?;
        let (memo, hosts) = (request.memo(Step::Listeners), &mut self.hosts);
        let place = request.values.try_memo(memo, host, |values| {
            hosts.push((host, config.servers.listeners(&values.text(host))?));
            Ok(hosts.len() as u32 - 1)
        });
        Ok(place? as usize)
    }

    fn follow(&mut self, listener: Listener) -> Known<()> {
        self.assumptions.clear();
        Pass::run(
            &mut self.request,
            listener,
            &mut self.assumptions,
            &mut self.outcome,
        )?;
        for passes in 1.. {
            while self.assumptions.pop_if(|(_, answer)| *answer).is_some() {}
            let Some((question, answer)) = self.assumptions.last_mut() else {
                break;
            };
            let question = *question;
            *answer = true;
            Pass::run(
                &mut self.request,
                listener,
                &mut self.assumptions,
                &mut self.spares[1],
            )?;
            if passes == MAX_PASSES || !self.agrees_with(&self.spares[1]) {
                return Err(question);
            }
        }
        Ok(())
    }

    fn agrees_with(&self, other: &Outcome) -> bool {
        let (config, values) = (self.request.config, &self.request.values);
        let limits = |outcome: &Outcome| {
            let checks = outcome.route.checks.into_iter().flatten();
            checks.flat_map(|(kind, block)| {
                let level = config.blocks[block as usize].level(kind);
                let lines = config.limits.lines_of(level).iter();
                lines.map(|line| (line.zone, &line.allowance, level.is_dry_run))
            })
        };
        let is_same = |(&own, &other): (&Value, &Value)| {
            own == other || values.text(own) == values.text(other)
        };
        limits(&self.outcome).eq(limits(other))
            && self.outcome.keys.iter().zip(&other.keys).all(is_same)
    }
}
