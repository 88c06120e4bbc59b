//! A config as a stage of a policy.

mod run;

use std::any::Any;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use itertools::Itertools;

use self::run::GatewayStage;
use super::assumptions::Assumptions;
use super::config::{Gateway, Product};
use super::inputs::{Binding, Input};
use super::prepared::Prepared;
use super::running::Step;
use super::unknown::{Cause, Unknown};
use super::values::RequestId;
use super::{haproxy, nginx};
use crate::config::unique_names;
use crate::request::Request;
use crate::sim::{KeyUse, Setup, Stage, StageConfig, StageSpec};
use crate::traffic::Traffic;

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

    pub fn read_stages(
        paths: &[PathBuf],
        assumptions: &Assumptions,
    ) -> anyhow::Result<Vec<StageSpec>> {
        paths
            .iter()
            .zip(Self::stage_names(paths))
            .map(|(path, name)| Ok(Self::read(path, assumptions)?.into_stage(&name)))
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
        let (_, inputs, assumptions) = self.parts();
        let bindings = inputs.bind(assumptions, traffic)?;
        let has_durations = !matches!(bindings[Input::DURATION.index()], Binding::Missing);
        let is_synthetic = traffic.traces().next().is_none();
        let routes = match &self.product {
            Product::Nginx(config, _) => {
                config.ensure_zones()?;
                let notes = traffic
                    .traces()
                    .map(|log| config.check_logged_variables(log, &bindings));
                let notes: Vec<_> = notes.flatten_ok().try_collect()?;
                let mut routes = nginx::Routes::find(config, traffic, &bindings)?;
                routes.notes.extend(notes);
                Some(routes)
            }
            Product::Haproxy(config, _) => {
                let timed = config.open_connections_read();
                let untimed = timed.filter(|_| !has_durations && !is_synthetic);
                let unknown = (untimed.map(|at| Cause::Missing(Input::DURATION).at(at)))
                    .or_else(|| config.cut_capture(&bindings).filter(|_| !is_synthetic));
                unknown.map_or(Ok(None), |unknown| Err(self.explained(unknown)))?
            }
        };
        Ok(Prepared {
            traffic: Arc::downgrade(traffic),
            bindings,
            routes,
            awaits_backend: is_synthetic && !has_durations,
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

    /// The steps that a request takes through the config.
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

    /// For each line of a log, whether a run needs it. The others pass at once and change no
    /// verdict, wherever in their seconds the requests fall. `versions` are changed copies of one
    /// config, and the answer holds for each. It is `None` if this cannot be told.
    pub fn needed_entries(versions: &[&Self], traffic: &Traffic) -> Option<Vec<bool>> {
        let log = traffic.sources.iter().exactly_one().ok()?.trace()?;
        let parts = versions.iter().map(|version| match &version.product {
            Product::Nginx(config, limits) => Some((config, limits)),
            Product::Haproxy(..) => None,
        });
        let (configs, limits): (Vec<_>, Vec<_>) = parts.collect::<Option<_>>()?;
        let routes = versions.first()?.prepared(traffic).routes.as_ref()?;
        Some(configs[0].needed_rows(&limits, routes, &log.times))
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
