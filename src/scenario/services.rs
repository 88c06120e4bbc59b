//! Reads `[backend]` and the `[[dependency]]` tables into a graph of services.

use itertools::Itertools;

use super::policy::{check_distinct, read_layers};
use crate::config::{Invalid, SpecError, Table};
use crate::sim::{
    BACKEND, CallConfig, ClientConfig, ServerConfig, Service, ServiceCall, ServiceId, StageSpec,
};
use crate::units::grouped;

const MAX_SERVICES: usize = 200;
/// The most services that one request passes through in a row.
const MAX_DEPTH: usize = 32;
/// The most calls that a service makes for each that it serves.
const MAX_FAN_OUT: u64 = 1_000;
/// The most calls that one request can cause, if every attempt fails and is repeated as often as
/// its budget allows.
const MAX_CALLS_PER_REQUEST: u64 = 1_000_000;
const MAX_REPLICAS_TOGETHER: u64 = 20_000;

/// The tables of the backend and of each dependency, which a policy may override key by key.
#[derive(Debug, Clone, Default)]
pub(super) struct ServiceTables {
    backend: Option<Table>,
    dependencies: Vec<(String, Table)>,
}

impl ServiceTables {
    pub fn new(backend: Option<Table>, tables: Vec<Table>) -> Result<Self, SpecError> {
        if let Some(table) = tables.get(MAX_SERVICES - 1) {
            return Err(table.place().error(format!(
                "a scenario can have at most {MAX_SERVICES} services"
            )));
        }
        let named = |mut table: Table| match table.name()? {
            None => Err(table.place().error("a dependency needs a `name`")),
            Some(name) if name.eq_ignore_ascii_case(Service::BACKEND_NAME) => {
                Err(table.error_for(Invalid::new("name", "that is the name of the `[backend]`")))
            }
            Some(name) => Ok((name, table)),
        };
        let dependencies: Vec<_> = tables.into_iter().map(named).try_collect()?;
        check_distinct(
            "dependency",
            dependencies
                .iter()
                .map(|(name, table)| (name.as_str(), table)),
        )?;
        Ok(Self {
            backend,
            dependencies,
        })
    }

    /// These tables with the `backend` and `dependency` keys of a policy's table laid over them.
    pub fn overridden_by(&self, policy: &mut Table) -> Result<Self, SpecError> {
        let mut tables = self.clone();
        if let Some(own) = policy.table("backend")? {
            tables.backend = Some(own.over(self.backend.as_ref()));
        }
        let names: Vec<&String> = self.dependencies.iter().map(|(name, _)| name).collect();
        for (name, own) in policy.named_tables("dependency")? {
            let Some(index) = names.iter().position(|known| **known == name) else {
                return Err(SpecError::unknown("dependency", &name, &names).or_at(own.place()));
            };
            let mut merged = own.over(Some(&self.dependencies[index].1));
            merged.name()?;
            tables.dependencies[index].1 = merged;
        }
        Ok(tables)
    }

    /// The backend and then each dependency. `limiters` are those that their layers can name.
    pub fn read(self, limiters: &[StageSpec]) -> Result<Vec<Service>, SpecError> {
        let Some(backend) = self.backend else {
            return match self.dependencies.first() {
                Some((_, table)) => Err(table
                    .place()
                    .error("a dependency needs a `[backend]` that calls it")),
                None => Ok(Vec::new()),
            };
        };
        let tables =
            std::iter::once((Service::BACKEND_NAME.to_owned(), backend)).chain(self.dependencies);
        let (names, tables): (Vec<_>, Vec<_>) = tables.unzip();
        let services: Vec<_> = (names.iter().zip(tables))
            .map(|(name, table)| read_service(name, table, &names, limiters))
            .try_collect()?;
        check_size(&services)?;
        Ok(services)
    }
}

fn read_service(
    name: &str,
    mut table: Table,
    names: &[String],
    limiters: &[StageSpec],
) -> Result<Service, SpecError> {
    let layers = read_layers(&mut table, limiters)?;
    let calls = table.tables("calls")?;
    let server: ServerConfig = table.finish()?;
    server
        .validate()
        .map_err(|invalid| table.error_for(invalid))?;
    let calls = calls
        .into_iter()
        .map(|call| read_call(call, names, limiters))
        .try_collect()?;
    Ok(Service {
        name: name.into(),
        server: server.without_unused_keys(),
        layers,
        calls,
        table,
    })
}

fn read_call(
    mut table: Table,
    names: &[String],
    limiters: &[StageSpec],
) -> Result<ServiceCall, SpecError> {
    let callee: Option<String> = table.value("to")?;
    if callee.is_none() && names.iter().any(|name| table.contains(name)) {
        let error = table
            .place()
            .error("`calls` is a list, and a policy replaces all of it");
        return Err(error
            .with_help("write every call, as in `calls = [{ to = \"db\", timeout = \"70ms\" }]`"));
    }
    let layers = read_layers(&mut table, limiters)?;
    let config: CallConfig = table.take()?;
    let client = ClientConfig::read(&mut table)?;
    let callee = callee.ok_or_else(|| {
        table
            .place()
            .error("a call needs `to`, the name of a dependency")
    })?;
    let to = names.iter().position(|name| *name == callee);
    let to = to.ok_or_else(|| {
        SpecError::unknown("dependency", &callee, &names[1..]).or_at(table.place_of("to"))
    })?;
    Ok(ServiceCall {
        to,
        config,
        client,
        layers,
    })
}

/// The size of the tree of calls that one call to a service can cause.
#[derive(Debug, Clone, Copy)]
struct CallTree {
    depth: usize,
    calls: f64,
}

/// Refuses a cycle, and a graph that is past a limit.
fn check_size(services: &[Service]) -> Result<(), SpecError> {
    let mut known = vec![None; services.len()];
    for id in 0..services.len() {
        call_tree(services, id, &mut Vec::new(), &mut known)?;
    }
    let replicas: u64 = services
        .iter()
        .map(|service| u64::from(service.server.replicas()))
        .sum();
    let cause = format!(
        "the services have {} replicas together, and the limit is {}",
        grouped(replicas),
        grouped(MAX_REPLICAS_TOGETHER)
    );
    Invalid::unless(replicas <= MAX_REPLICAS_TOGETHER, "replicas", cause)
        .map_err(|invalid| services[BACKEND].table.error_for(invalid))
}

/// Measures the tree of calls below a service. `callers` are the services on the way to it, and
/// `known` has the trees that are already measured.
fn call_tree(
    services: &[Service],
    id: ServiceId,
    callers: &mut Vec<ServiceId>,
    known: &mut [Option<CallTree>],
) -> Result<CallTree, SpecError> {
    if let Some(tree) = known[id] {
        return Ok(tree);
    }
    let service = &services[id];
    let refuse = |cause: String| Err(service.table.error_for(Invalid::new("calls", cause)));
    let (mut total, mut fan_out) = (
        CallTree {
            depth: 1,
            calls: 1.0,
        },
        0,
    );
    callers.push(id);
    for call in &service.calls {
        if let Some(start) = callers.iter().position(|&caller| caller == call.to) {
            let cycle = callers[start..]
                .iter()
                .chain([&call.to])
                .map(|&id| &services[id].name)
                .join(" -> ");
            return refuse(format!("the services call each other in a cycle: {cycle}"));
        }
        let callee = call_tree(services, call.to, callers, known)?;
        let count = u64::from(call.config.count());
        fan_out += count;
        total.depth = total.depth.max(callee.depth + 1);
        total.calls += callee.calls * count as f64 * call.client.sustained_attempts();
    }
    callers.pop();
    if fan_out > MAX_FAN_OUT {
        refuse(format!(
            "a service can make at most {} calls for each that it serves",
            grouped(MAX_FAN_OUT)
        ))
    } else if total.depth > MAX_DEPTH {
        refuse(format!(
            "a request can pass through at most {MAX_DEPTH} services in a row"
        ))
    } else if total.calls > MAX_CALLS_PER_REQUEST as f64 {
        refuse(format!(
            "with every retry, one call to `{}` can cause {} calls, and the limit is {}. \
             Lower `retries` or `count`, or give the calls a `budget`",
            service.name,
            grouped(total.calls as u64),
            grouped(MAX_CALLS_PER_REQUEST)
        ))
    } else {
        Ok(*known[id].insert(total))
    }
}
