//! Who a limit would have hit.

use std::cmp::Reverse;
use std::net::IpAddr;
use std::str::FromStr;

use itertools::Itertools;

use super::spreads::has_whole_seconds;
use crate::gateway::Usage;
use crate::metrics::{Defence, Event, PolicyResults, Results};
use crate::output::clients::first_hit;
use crate::output::report::Report;
use crate::output::table::{Cell, Table};
use crate::request::{Field, Scope};
use crate::scenario::Scenario;
use crate::sim::{Options, StageSpec};
use crate::units::{counted, grouped, percent};

/// How many clients are printed, for all policies together.
const MOST_SHOWN: usize = 5;
/// The longest IPv6 address fits.
const CLIENT_CHARS: usize = 39;
const AGENT_CHARS: usize = 24;
const PATHS_CHARS: usize = 32;

/// Another run, in which each policy is measured only on the requests that its limiters apply to.
/// There is none if every policy applies to all requests.
pub fn run_in_scope(scenario: &Scenario) -> anyhow::Result<Option<Results>> {
    let mut scoped = scenario.clone();
    for policy in &scenario.plan.policies {
        let scopes = policy.stages().map(|stage| stage.scope(&scenario.traffic));
        let scopes: Vec<Scope> = scopes.collect();
        if !scopes.iter().any(Scope::is_everything) {
            scoped.settings.scopes.insert(policy.name.clone(), scopes);
        }
    }
    (!scoped.settings.scopes.is_empty())
        .then(|| scoped.run(Options::default()))
        .transpose()
}

fn has_clients(scenario: &Scenario) -> bool {
    (scenario.traffic.traces()).any(|trace| trace.client_field.is_some())
}

/// What a policy would have done to the log's requests and clients.
pub fn effect(scenario: &Scenario, policy: &PolicyResults) -> Vec<String> {
    let (name, counts, total) = (&policy.name, policy.counts(), &policy.total);
    if counts[Event::Offered] == 0 {
        return vec![format!("{name} applies to no request.")];
    }
    let share = |event| percent(counts[event] as f64 / counts[Event::Offered] as f64);
    let is_scoped = policy.settings.scopes.contains_key(name);
    let mut lines = vec![format!(
        "{}{name} would have rejected {} of {} ({}).",
        if is_scoped { "Where it applies, " } else { "" },
        grouped(counts[Event::Rejected]),
        counted(counts[Event::Offered], "request"),
        share(Event::Rejected)
    )];
    if let (delayed @ 1.., Some(longest)) = (counts[Event::Delayed], total.latency.quantile(1.0)) {
        let what = policy
            .workers
            .map_or("longest wait is", |_| "slowest answer takes");
        let (delayed, share, longest) =
            (grouped(delayed), share(Event::Delayed), longest.rounded());
        lines.push(format!(
            "It would have delayed {delayed} ({share}). The {what} {longest}."
        ));
    }
    if has_clients(scenario) {
        let (hit, clients) = (grouped(total.clients_hit), counted(total.clients, "client"));
        lines.push(format!("It hits {hit} of {clients}."));
    }
    lines.extend(Usage::of(policy).map_or_else(Vec::new, |usage| dry_run(scenario, usage)));
    if policy.refused_in_log[Event::Offered] > 0 {
        let [before, newly_rejected, still, newly_admitted] = changes(policy).map(grouped);
        lines.push(format!(
            "The server had refused {before}: {newly_rejected} newly rejected, {still} still \
             rejected and {newly_admitted} newly admitted."
        ));
    }
    lines
}

/// What a config's limits in dry run would have rejected, and from whom.
fn dry_run(scenario: &Scenario, usage: &Usage) -> Vec<String> {
    let by_client = &usage.would_reject;
    if by_client.is_empty() {
        return Vec::new();
    }
    let all = grouped(by_client.values().sum());
    let total = format!("Its limits in dry run would have rejected {all} more");
    if !has_clients(scenario) {
        return vec![format!("{total}.")];
    }
    let most = (by_client.iter())
        .k_smallest_by_key(MOST_SHOWN, |&(client, count)| (Reverse(count), client))
        .map(|(&client, &count)| {
            let name = shortened(scenario.traffic.client_name(client).as_ref(), CLIENT_CHARS);
            format!("{name} ({})", grouped(count))
        });
    let clients = counted(by_client.len() as u64, "client");
    vec![
        format!("{total}, from {clients}."),
        format!("Hit most in dry run: {}.", most.format(", ")),
    ]
}

/// What may make the figures differ from the real server's.
pub fn caveats(scenario: &Scenario, results: &Results) -> Vec<String> {
    let mut lines = dominant_client(scenario, results).map_or_else(Vec::new, Vec::from);
    if (scenario.plan.stages()).any(|stage| stage.defence() == Some(Defence::Challenge)) {
        lines.push(
            "A log does not say who solves a challenge: declared bots get `bots_pass`, others `people_pass`."
                .into(),
        );
    }
    let watches_timing =
        |stage: &StageSpec| matches!(stage.defence(), Some(Defence::Ban | Defence::Diversion));
    if has_whole_seconds(scenario) && scenario.plan.stages().any(watches_timing) {
        lines.push(
            "A defence that watches timing needs a log with milliseconds to see gaps of under a few seconds."
                .into(),
        );
    }
    lines
}

fn dominant_client(scenario: &Scenario, results: &Results) -> Option<[String; 2]> {
    scenario.traffic.traces().next()?.client_field.as_ref()?;
    let load = |client| (results.demand.get(client), Reverse(client));
    let (most, Reverse(client)) = results.active_clients().map(load).max()?;
    let all: u64 = results
        .active_clients()
        .map(|client| results.demand.get(client))
        .sum();
    let clients = (most * 2 > all).then(|| scenario.traffic.field(&Field::Client))??;
    // Only an address can be that of a proxy.
    let address = IpAddr::from_str(&String::from_utf8_lossy(&clients.raw(client)));
    address.is_ok().then(|| {
        let (client, share) = (scenario.traffic.client_name(client), percent(most as f64 / all as f64));
        [
            format!("One client, {client}, sends {share} of the requests. If it is a proxy, log X-Forwarded-For"),
            match scenario.plan.gateways().next() {
                Some(gateway) => format!("and have the config take the client from it, with {}.", gateway.forwarding_directive()),
                None => "and pass --key x-forwarded-for, with --trusted-proxy for your own proxies.".into(),
            },
        ]
    })
}

/// The counts of requests that were refused in the log, newly rejected, still rejected and newly admitted.
fn changes(policy: &PolicyResults) -> [u64; 4] {
    let refused = &policy.refused_in_log;
    let (before, still) = (refused[Event::Offered], refused[Event::Rejected]);
    [
        before,
        policy.counts()[Event::Rejected] - still,
        still,
        before - still,
    ]
}

/// `refusals.csv`: each policy's rejections against the real server's, if the log has statuses.
pub fn refusals(scenario: &Scenario, results: &Results) -> Option<Table> {
    scenario.traffic.table.refused.as_ref()?;
    let mut table = Table::new([
        "policy",
        "refused_in_log",
        "newly_rejected",
        "still_rejected",
        "newly_admitted",
    ]);
    for policy in &results.policies {
        let name = [policy.name.as_str().into()].into_iter();
        table.push(name.chain(changes(policy).map(Cell::Count)));
    }
    Some(table)
}

/// The first few rows of `clients.csv`, cut down to fit a terminal, unless no client was hit.
pub fn most_hit(report: &Report<'_>) -> Option<Table> {
    let policies = report.results.policies.len();
    let mut table = first_hit(&report.clients, MOST_SHOWN / policies);
    let mut names = table.columns.iter().map(String::as_str).collect_vec();
    names.retain(|&name| match name {
        "policy" => policies > 1,
        "delayed" | "rejected" => table.has_nonzero(name),
        _ => true,
    });
    table = with_short_texts(table.select(&names));
    (has_clients(report.scenario) && !table.rows.is_empty()).then(|| table.for_screen())
}

/// A table of clients with their user agents and paths cut down to fit a terminal.
pub fn with_short_texts(mut table: Table) -> Table {
    let (agents, paths) = (table.column("user_agent"), table.column("top_paths"));
    for row in &mut table.rows {
        if let Some(column) = agents {
            row[column] = shortened(distinctive_part(&row[column].plain()), AGENT_CHARS).into();
        }
        if let Some(column) = paths {
            row[column] = shortened(&row[column].plain(), PATHS_CHARS).into();
        }
    }
    table
}

/// A user agent without the opening that nearly all of them share.
fn distinctive_part(agent: &str) -> &str {
    match agent.split_once("compatible; ") {
        Some((_, name)) => name.trim_end_matches(')'),
        None => agent.strip_prefix("Mozilla/5.0 ").unwrap_or(agent),
    }
}

fn shortened(text: &str, chars: usize) -> String {
    match text.chars().nth(chars) {
        Some(_) => text.chars().take(chars - 3).chain("...".chars()).collect(),
        None => text.into(),
    }
}
