//! Who a limit would have hit.

use std::cmp::Reverse;

use super::spreads::has_whole_seconds;
use crate::metrics::{Counts, Defence, Event, PolicyResults, Results};
use crate::output::clients::first_hit;
use crate::output::table::{Cell, Table};
use crate::request::{RequestTable, Scope};
use crate::scenario::Scenario;
use crate::sim::{Options, StageSpec};
use crate::units::{Nanos, counted, grouped, percent};

/// How many of each policy's clients are printed.
const MOST_SHOWN: usize = 5;
const AGENT_CHARS: usize = 40;
const PATHS_CHARS: usize = 50;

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

/// What each policy would have done, after a warning if one client sends most of the traffic.
pub fn finding(scenario: &Scenario, results: &Results) -> Vec<String> {
    let mut lines = Vec::from_iter(dominant_client(scenario, results));
    let has_clients = (scenario.traffic.traces()).any(|trace| trace.client_field.is_some());
    for policy in &results.policies {
        let (name, counts) = (&policy.name, policy.counts());
        if counts[Event::Offered] == 0 {
            lines.push(format!("{name} applies to no request."));
            continue;
        }
        let clients = policy.total.clients;
        let mut line = if policy.settings.scopes.contains_key(name) {
            format!(
                "Of the requests that it applies to, {name} would have {}.",
                describe_effect(counts)
            )
        } else {
            format!("{name} would have {}.", describe_effect(counts))
        };
        if let Some(wait) = policy
            .total
            .latency
            .quantile(1.0)
            .filter(|&wait| wait > Nanos::ZERO)
        {
            let what = match scenario.plan.services.first() {
                Some(_) => "slowest answer takes",
                None => "longest wait is",
            };
            line += &format!(" The {what} {}.", wait.rounded());
        }
        if has_clients {
            let hit = policy.total.clients_hit;
            line += &format!(
                " It hits {} of {}; {} are never touched.",
                grouped(hit),
                counted(clients, "client"),
                percent((clients - hit) as f64 / clients as f64)
            );
        }
        lines.push(line);
        lines.extend(bots_and_people(policy));
        if policy.refused_in_log[Event::Offered] > 0 {
            let [before, newly_rejected, still, newly_admitted] = changes(policy).map(grouped);
            lines.push(format!(
                "The server had already refused {before} (429 or 503). With {}, {newly_rejected} \
                 newly rejected, {still} still rejected and {newly_admitted} newly admitted.",
                policy.name
            ));
        }
    }
    if (scenario.plan.stages()).any(|stage| stage.defence() == Some(Defence::Challenge)) {
        lines.push(
            "A log does not say who would solve a challenge: self-declared bots are given \
             `bots_pass`, and everyone else `people_pass`."
                .into(),
        );
    }
    let watches_timing =
        |stage: &StageSpec| matches!(stage.defence(), Some(Defence::Ban | Defence::Diversion));
    if has_whole_seconds(scenario) && scenario.plan.stages().any(watches_timing) {
        lines.push(
            "Whole-second stamps hide regular gaps shorter than a few seconds, and the spread `even` \
             invents them. Judge a defence that watches timing on a log with milliseconds."
                .into(),
        );
    }
    lines
}

fn describe_effect(counts: Counts) -> String {
    let offered = counts[Event::Offered];
    let share = |event| percent(counts[event] as f64 / offered as f64);
    let rejected = format!(
        "rejected {} of {} ({})",
        grouped(counts[Event::Rejected]),
        counted(offered, "request"),
        share(Event::Rejected)
    );
    match counts[Event::Delayed] {
        0 => rejected,
        delayed => format!(
            "{rejected} and delayed {} ({})",
            grouped(delayed),
            share(Event::Delayed)
        ),
    }
}

fn bots_and_people(policy: &PolicyResults) -> Option<String> {
    let counts = |name: &str| {
        let class = policy.classes.iter().find(|class| class.name == name)?;
        Some(class.counts).filter(|counts| counts[Event::Offered] > 0)
    };
    let (bots, people) = (counts(RequestTable::BOTS)?, counts(RequestTable::PEOPLE)?);
    Some(format!(
        "From self-declared bots it {}; from people (everyone else) it {}.",
        describe_effect(bots),
        describe_effect(people)
    ))
}

fn dominant_client(scenario: &Scenario, results: &Results) -> Option<String> {
    scenario.traffic.traces().next()?.client_field.as_ref()?;
    let load = |client| (results.demand.get(client), Reverse(client));
    let (most, Reverse(client)) = results.active_clients().map(load).max()?;
    let all: u64 = results
        .active_clients()
        .map(|client| results.demand.get(client))
        .sum();
    (most * 2 > all).then(|| {
        format!(
            "One client, {}, sends {} of the requests. If it is a proxy in front of the server, \
             the limit counts everyone behind it as one: log X-Forwarded-For and pass --key \
             x-forwarded-for, with --trusted-proxy for your own proxies.",
            scenario.traffic.client_name(client),
            percent(most as f64 / all as f64)
        )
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

/// The first few rows of `clients.csv` for each policy, cut down to fit a terminal.
pub fn most_hit(clients: &Table) -> Table {
    let mut table = first_hit(clients, MOST_SHOWN);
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
