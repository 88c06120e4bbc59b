//! What the engine simulates: traffic, and the policies that are compared on it.

use super::stages::FaultConfig;
use super::{Fault, Policy, Service};
use crate::config::{Invalid, SpecError, Table};
use crate::metrics::RunSettings;
use crate::traffic::Traffic;
use crate::units::{Nanos, counted};

#[derive(Debug, Clone, Copy)]
pub struct Input<'a> {
    pub traffic: &'a Traffic,
    pub policies: &'a [Policy],
    pub faults: &'a [Fault],
    pub settings: &'a RunSettings,
    /// No request arrives from then on. It is the run's duration, unless closed loops may take as
    /// long as they need.
    pub arrivals_end: Nanos,
    pub seed: u64,
}

impl Fault {
    /// Reads a `[[fault]]` table, which must fit the services of each of the `policies`.
    pub fn read(table: &mut Table, policies: &[Policy]) -> Result<Self, SpecError> {
        let config: FaultConfig = table.finish()?;
        let has_workers = policies.iter().all(|policy| policy.backend().is_some());
        let fault = config
            .fault(Service::BACKEND_NAME, has_workers)
            .map_err(|invalid| table.error_for(invalid))?;
        for Policy { services, .. } in policies {
            let service = services
                .iter()
                .find(|service| service.name == fault.service);
            if service.is_none() && fault.service != Service::BACKEND_NAME {
                let names: Vec<_> = services.iter().map(|service| &service.name).collect();
                return Err(SpecError::unknown("service", &fault.service, &names)
                    .or_at(table.place_of("on")));
            }
            let replicas = service.map_or(1, |service| service.server.replicas());
            if fault.replica.is_some_and(|number| number > replicas) {
                let cause = format!(
                    "`{}` has only {}",
                    fault.service,
                    counted(replicas.into(), "replica")
                );
                return Err(table.error_for(Invalid::new("replica", cause)));
            }
        }
        Ok(fault)
    }
}
