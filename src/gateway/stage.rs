//! A config as a stage of a policy.

use std::any::Any;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock, Weak};

use itertools::Itertools;

use super::inputs::{Binding, Input};
use super::running::{Decision, Running, Step, Verdict};
use super::unknown::{Cause, Known, Unknown};
use super::usage::Usage;
use super::values::RequestId;
use super::{Gateway, Given, Product, haproxy, nginx};
use crate::config::unique_names;
use crate::metrics::StageResult;
use crate::request::Request;
use crate::sim::{
    Action, AttemptId, Call, Context, KeyUse, Response, Setup, Stage, StageConfig, StageSpec,
    Ticket, TimerKind,
};
use crate::traffic::Traffic;
use crate::units::Nanos;

/// What a config needs from the traffic that it runs on.
#[derive(Debug)]
pub(super) struct Prepared {
    traffic: Weak<Traffic>,
    bindings: Vec<Binding>,
    /// Only nginx's can be found ahead.
    routes: Option<nginx::Routes>,
    /// Whether a request lasts until the simulated backend answers, and not as long as was logged.
    awaits_backend: bool,
    /// The same for other traffic, as at each load of a sweep.
    next: OnceLock<Box<Prepared>>,
}

impl Prepared {
    fn is_for(&self, traffic: &Traffic) -> bool {
        std::ptr::eq(self.traffic.as_ptr(), traffic)
    }
}

impl Gateway {
    /// The config that a stage is, if it is one.
    pub fn of(stage: &StageSpec) -> Option<&Self> {
        (&*stage.config as &dyn Any).downcast_ref()
    }

    pub fn into_stage(self, name: &str) -> StageSpec {
        let mut stage = StageSpec::custom("config", self).expect("the SPEC is valid");
        stage.name = name.into();
        stage
    }

    /// Names each config by its file, and by its folder if that is needed too.
    pub fn stage_names(paths: &[PathBuf]) -> Vec<String> {
        let last = |path: &PathBuf, parts: usize| match path.to_str() {
            Some("-") => "config".to_owned(),
            _ => path
                .iter()
                .tail(parts)
                .map(|part| part.to_string_lossy())
                .join("/"),
        };
        let parts = if paths.iter().map(|path| last(path, 1)).all_unique() {
            1
        } else {
            2
        };
        let names = paths.iter().map(|path| last(path, parts)).collect_vec();
        unique_names(names.iter().map(|name| (None, name.as_str())))
    }

    pub fn read_stages(paths: &[PathBuf], given: &Given) -> anyhow::Result<Vec<StageSpec>> {
        paths
            .iter()
            .zip(Self::stage_names(paths))
            .map(|(path, name)| Ok(Self::read(path, given)?.into_stage(&name)))
            .collect()
    }

    /// Binds the config to the traffic, once for it and all its changed copies. Returns notes.
    pub fn prepare(&self, traffic: &Arc<Traffic>) -> anyhow::Result<Vec<String>> {
        if self
            .all_prepared()
            .all(|prepared| !prepared.is_for(traffic))
        {
            let (mut new, mut end) = (Box::new(self.bind(traffic)?), &*self.prepared);
            while let Err(back) = end.set(new) {
                (new, end) = (back, &end.wait().next);
            }
        }
        let routed = self
            .prepared(traffic)
            .routes
            .iter()
            .flat_map(|routes| routes.notes.clone());
        Ok(self.notes().into_iter().chain(routed).collect())
    }

    fn bind(&self, traffic: &Arc<Traffic>) -> anyhow::Result<Prepared> {
        let (_, inputs, given) = self.parts();
        let bindings = inputs.bind(given, traffic)?;
        let has_durations = !matches!(bindings[Input::DURATION.index()], Binding::Missing);
        let is_made_up = traffic.traces().next().is_none();
        let routes = match &self.product {
            Product::Nginx(config, _) => {
                config.ensure_zones()?;
                let notes = traffic
                    .traces()
                    .map(|log| config.check_stand_ins(log, &bindings));
                let notes: Vec<_> = notes.flatten_ok().try_collect()?;
                let mut routes = nginx::Routes::find(config, traffic, &bindings)?;
                routes.notes.extend(notes);
                Some(routes)
            }
            Product::Haproxy(config, _) => {
                let timed = config.open_connections_read();
                let untimed = timed.filter(|_| !has_durations && !is_made_up);
                let unknown = (untimed.map(|at| Cause::Missing(Input::DURATION).at(at)))
                    .or_else(|| config.unmodelled_counter())
                    .or_else(|| config.cut_capture(&bindings).filter(|_| !is_made_up));
                unknown.map_or(Ok(None), |unknown| Err(self.explained(unknown)))?
            }
        };
        Ok(Prepared {
            traffic: Arc::downgrade(traffic),
            bindings,
            routes,
            awaits_backend: is_made_up && !has_durations,
            next: OnceLock::new(),
        })
    }

    fn all_prepared(&self) -> impl Iterator<Item = &Prepared> {
        std::iter::successors(self.prepared.get(), |prepared| prepared.next.get()).map(Box::as_ref)
    }

    fn prepared(&self, traffic: &Traffic) -> &Prepared {
        let found = self
            .all_prepared()
            .find(|prepared| prepared.is_for(traffic));
        found.expect("a scenario prepares its configs")
    }

    fn explained(&self, unknown: Unknown) -> anyhow::Error {
        let (sources, inputs, _) = self.parts();
        unknown.error(sources, inputs)
    }

    /// The way of a request through the config.
    pub fn explain(&self, request: &Request, traffic: &Traffic) -> anyhow::Result<Vec<Step>> {
        let (bindings, id) = (&self.prepared(traffic).bindings, RequestId::of(request));
        let steps = match &self.product {
            Product::Nginx(config, limits) => config.explain(limits, bindings, id),
            Product::Haproxy(config, limits) => {
                haproxy::Haproxy::new(config, limits, bindings).explain(id)
            }
        };
        steps.map_err(|unknown| self.explained(unknown))
    }

    /// Whether the end of a request changes anything.
    fn follows_requests(&self) -> bool {
        match &self.product {
            Product::Nginx(config, _) => config.limits_connections(),
            Product::Haproxy(config, _) => config.awaits_responses,
        }
    }
}

impl StageConfig for Gateway {
    fn start<'a>(&'a self, setup: &Setup<'a>) -> Box<dyn Stage + 'a> {
        let prepared @ Prepared {
            bindings, routes, ..
        } = self.prepared(setup.traffic);
        match (&self.product, routes) {
            (Product::Nginx(config, limits), Some(routes)) => Box::new(GatewayStage::new(
                self,
                prepared,
                nginx::Nginx::new(config, limits, routes),
            )),
            (Product::Haproxy(config, limits), _) => Box::new(GatewayStage::new(
                self,
                prepared,
                haproxy::Decider::new(haproxy::Haproxy::new(config, limits, bindings)),
            )),
            (Product::Nginx(..), None) => unreachable!("preparing finds nginx's routes"),
        }
    }

    fn is_batchable(&self) -> bool {
        // nginx checks `limit_conn` after a delay, so a request can wait and then be rejected.
        let is_synchronous =
            !self.can_delay() && self.all_prepared().all(|prepared| !prepared.awaits_backend);
        !self.follows_requests() || is_synchronous
    }

    fn can_delay(&self) -> bool {
        matches!(&self.product, Product::Nginx(_, limits) if limits.can_delay())
    }

    fn key_use(&self) -> KeyUse {
        KeyUse::None
    }

    fn limit_names(&self) -> Vec<String> {
        self.limits()
            .into_iter()
            .map(|(name, _)| name.into())
            .collect()
    }
}

struct GatewayStage<'a, R> {
    gateway: &'a Gateway,
    prepared: &'a Prepared,
    running: R,
    /// The open connections, by when they end and then in the order in which they opened.
    open: BinaryHeap<Reverse<(Nanos, u64, u64)>>,
    opened: u64,
    /// The requests that wait to meet more limits: each with its wait, and the limit that caused it.
    waiting: foldhash::HashMap<AttemptId, (RequestId, Nanos, Option<usize>)>,
    /// The decision that `explain` has already made for the next call.
    explained: Option<Decision>,
    /// The first verdict that could not be evaluated. The run is void after it.
    failure: Option<Unknown>,
}

impl<'a, R: Running> GatewayStage<'a, R> {
    fn new(gateway: &'a Gateway, prepared: &'a Prepared, running: R) -> Self {
        Self {
            gateway,
            prepared,
            running,
            open: BinaryHeap::new(),
            opened: 0,
            waiting: Default::default(),
            explained: None,
            failure: None,
        }
    }

    fn unless_failed<T>(&mut self, result: Known<T>) -> Option<T> {
        result
            .map_err(|unknown| self.failure.get_or_insert(unknown))
            .ok()
    }

    #[inline(always)]
    fn decide(
        &mut self,
        request: RequestId,
        now: Nanos,
        has_waited: bool,
        reason: Option<&mut Vec<String>>,
    ) -> Decision {
        while let Some(&Reverse((end, _, connection))) =
            self.open.peek().filter(|first| first.0.0 <= now)
        {
            self.open.pop();
            let closed = self.running.close(connection, end);
            self.unless_failed(closed);
        }
        if self.failure.is_some() {
            return Decision::PASS;
        }
        let decision = self.running.decide(request, now, has_waited, reason);
        self.unless_failed(decision).unwrap_or(Decision::PASS)
    }

    /// Arranges for a request's connection to close once it has been served, from `start` on.
    fn follow(
        &mut self,
        connection: u64,
        id: AttemptId,
        request: RequestId,
        start: Nanos,
        context: &mut Context,
    ) {
        let prepared = self.prepared;
        if prepared.awaits_backend {
            return context.await_response(id, 0, connection);
        }
        let logged = match &prepared.bindings[Input::DURATION.index()] {
            Binding::Missing => Default::default(),
            Binding::Constant(text) => text.into(),
            Binding::Field(values, _) => values.raw(values.id(request.client, request.entry)),
        };
        let nanos = std::str::from_utf8(&logged)
            .ok()
            .and_then(|text| text.parse().ok());
        self.opened += 1;
        self.open.push(Reverse((
            start.saturating_add(Nanos(nanos.unwrap_or(0))),
            self.opened,
            connection,
        )));
    }
}

impl<R: Running> Stage for GatewayStage<'_, R> {
    #[inline]
    fn on_request(&mut self, call: &Call, context: &mut Context) -> Action {
        let (request, now) = (RequestId::of(&call.request), call.now());
        let decision = match self.explained.take() {
            Some(decision) => decision,
            None => self.decide(request, now, false, None),
        };
        decision.limit.inspect(|&limit| context.attribute_to(limit));
        match decision.verdict {
            Verdict::Reject => Action::REJECT,
            Verdict::Admit(wait) => {
                decision.connection.inspect(|&connection| {
                    self.follow(connection, call.id, request, now + wait, context)
                });
                crate::limiter::Verdict::Admit(wait).into()
            }
            Verdict::Wait(wait) => {
                self.waiting
                    .insert(call.id, (request, wait, decision.limit));
                context.set_timer(now + wait, TimerKind::Release { height: 0 }, call.id, 0);
                Action::Hold
            }
        }
    }

    fn on_timer(&mut self, id: AttemptId, _: u32, context: &mut Context) {
        let Some((request, waited, delayed_by)) = self.waiting.remove(&id) else {
            return;
        };
        let decision = self.decide(request, context.now(), true, None);
        decision
            .limit
            .or(delayed_by)
            .inspect(|&limit| context.attribute_to(limit));
        if decision.verdict == Verdict::Reject {
            return context.reject(id);
        }
        decision
            .connection
            .inspect(|&connection| self.follow(connection, id, request, context.now(), context));
        context.resume(id, waited);
    }

    fn on_response(
        &mut self,
        ticket: &Ticket,
        response: Response,
        _: &mut Context,
    ) -> Option<Response> {
        let closed = self.running.close(ticket.data, response.at);
        self.unless_failed(closed);
        Some(response)
    }

    /// A rule of HAProxy's can change a table as it reads it, so the decision is made only once.
    fn explain(&mut self, call: &Call, _: &Context) -> String {
        let mut reasons = Vec::new();
        self.explained = Some(self.decide(
            RequestId::of(&call.request),
            call.now(),
            false,
            Some(&mut reasons),
        ));
        if reasons.is_empty() {
            "no limit applies".into()
        } else {
            reasons.join("; ")
        }
    }

    fn retry_after(&self, call: &Call) -> Option<Nanos> {
        self.running
            .retry_after(RequestId::of(&call.request), call.now())
    }

    fn finish(&mut self) -> anyhow::Result<Option<StageResult>> {
        if let Some(unknown) = self.failure {
            return Err(self.gateway.explained(unknown));
        }
        let usage: Usage = std::mem::take(self.running.usage()).finished();
        Ok(Some(Box::new(usage)))
    }
}
