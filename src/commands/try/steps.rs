//! The steps that each source's first request takes through a gateway config.

use itertools::Itertools;

use crate::commands::workflow::Printout;
use crate::gateway::Gateway;
use crate::output::table::{Cell, Table};
use crate::privacy::hide_credentials;
use crate::request::Request;
use crate::scenario::Scenario;

pub fn add_steps(printout: &mut Printout, scenario: &Scenario) -> anyhow::Result<()> {
    let configs = scenario
        .plan
        .stages()
        .filter_map(|stage| Some((&stage.name, Gateway::of(stage)?)));
    let pairs = configs
        .cartesian_product(&scenario.traffic.sources)
        .collect_vec();
    for ((name, gateway), source) in &pairs {
        let request = Request {
            client: source.clients.start,
            entry: source.entries.start,
            ..Request::default()
        };
        let mut table = Table::new(["step", "line", "for the first request"]);
        for step in gateway.explain(&request, &scenario.traffic)? {
            table.push(
                [
                    &step.what,
                    &gateway.place(step.at),
                    &*hide_credentials(&step.detail),
                ]
                .map(Cell::from),
            );
        }
        match pairs.len() {
            1 => printout.table(table),
            _ => printout.captioned_table(format!("{} in {name}:", source.name), table),
        }
    }
    Ok(())
}
