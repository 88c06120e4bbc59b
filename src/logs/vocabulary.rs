//! What fields are usually called. Each list has the likeliest name first, as [`folded`] leaves it.

use itertools::Itertools;

use super::config::TimeUnit;
use super::privacy::folded;

const START_TIMES: &str = "startutc startlocal requestcreationtime starttime startedat start \
    arrivaltime arrival receivedat";
const OTHER_TIMES: &str = "msec ts timestamp time timeiso8601 timelocal datetime eventtime epoch \
    unixtime t createdat date offset elapsed second seconds minute hour requesttime";
const END_TIMES: &str = "endtime endedat end finishedat completedat";
/// nginx logs these when a request ends.
const NGINX_TIMES: &str = "msec timeiso8601 timelocal";

pub(super) const KEYS: &str = "key client clientid";
pub(super) const ADDRESSES: &str = "requestclientip requestremoteip requestremoteaddr clienthost \
    clientip remoteaddr clientaddr remoteip remoteaddress clientaddress ip ipaddress address addr \
    sourceip srcip cip httprequestremoteip downstreamremoteaddress remotehost remote client";
pub(super) const ACCOUNTS: &str = "account accountid user userid username remoteuser \
    clientusername customer customerid tenant tenantid apikey";
pub(super) const CLIENTS: [&str; 3] = [KEYS, ADDRESSES, ACCOUNTS];
pub(super) const PATHS: &str =
    "path requesturi requestpath uri urlpath url requesturl endpoint request";
pub(super) const STATUSES: &str =
    "status statuscode downstreamstatus elbstatuscode httpstatus responsestatus responsecode";
pub(super) const COSTS: &str = "cost weight";
pub(super) const COUNTS: &str = "count requests hits requestcount offered total value n";
/// Fields of a program's own messages.
pub(super) const MESSAGES: &str = "msg message level log";
pub(super) const MESSAGE_TEXTS: &str = "msg message event";
/// Beside one of these, a `start` or `msec` of plain numbers is more often an offset or a duration.
pub(super) const EXACT_TIMES: &str = "timestamp time";
pub(super) const VAGUE_TIMES: &str = "start msec";

/// The first of `names` that the earliest possible word of `list` stands for.
pub(super) fn first_of(names: &[String], list: &str) -> Option<usize> {
    all_of(names, &[list]).first().copied()
}

/// All of `names` that a word of one of the `lists` stands for, the likeliest first.
pub(super) fn all_of(names: &[String], lists: &[&str]) -> Vec<usize> {
    let names: Vec<String> = names.iter().map(|name| folded(name)).collect();
    let words = lists.iter().flat_map(|list| list.split(' '));
    words
        .flat_map(|word| names.iter().positions(move |name| name == word))
        .collect()
}

/// The field that holds a request header, under any of the prefixes that servers give it.
pub(super) fn header(names: &[String], header: &str) -> Option<usize> {
    let list = [
        "",
        "http",
        "requestheaders",
        "request",
        "headers",
        "reqheaders",
    ];
    first_of(
        names,
        &list.map(|prefix| format!("{prefix}{header}")).join(" "),
    )
}

pub(super) fn user_agent(names: &[String]) -> Option<usize> {
    header(names, "useragent").or_else(|| first_of(names, "agent ua useragentoriginal"))
}

pub(super) fn forwarded(names: &[String]) -> Option<usize> {
    let others = "xff forwardedfor xforwarded proxyaddxforwardedfor";
    header(names, "xforwardedfor").or_else(|| first_of(names, others))
}

/// The field that a user means by `wanted`.
pub(super) fn find(names: &[String], wanted: &str) -> Option<usize> {
    let exact = names.iter().position(|name| name == wanted);
    let word = Some(folded(wanted)).filter(|word| !word.is_empty());
    exact.or_else(|| header(names, &word?))
}

/// Whether `name` is `word`, alone or with a unit or `utc` after it, and which unit that is.
fn with_unit(name: &str, word: &str) -> Option<Option<TimeUnit>> {
    match folded(name).strip_prefix(word)? {
        "" | "utc" => Some(None),
        unit => TimeUnit::named(unit).map(Some),
    }
}

fn is_among(name: &str, list: &str) -> bool {
    list.split(' ').any(|word| with_unit(name, word).is_some())
}

fn time_words() -> impl Iterator<Item = &'static str> {
    let lists = [START_TIMES, OTHER_TIMES, END_TIMES];
    lists.into_iter().flat_map(|list| list.split(' '))
}

/// The fields whose names suggest the time of a request, the likeliest first.
pub(super) fn time_columns(names: &[String]) -> Vec<usize> {
    let names: Vec<String> = names.iter().map(|name| folded(name)).collect();
    let mut columns = Vec::new();
    for word in time_words() {
        let is_it = |name: &String| name.starts_with(word) && with_unit(name, word).is_some();
        columns.extend((0..names.len()).filter(|&column| is_it(&names[column])));
    }
    columns
}

/// The unit that a name such as `time_ms`, `Delay (s)` or `minute` gives.
pub(super) fn unit_of(name: &str) -> Option<TimeUnit> {
    // Despite its name, nginx's `$msec` is in seconds.
    if folded(name) == "msec" {
        return None;
    }
    let lower = name.to_lowercase();
    let last_word = lower
        .rsplit(|c: char| !c.is_alphabetic())
        .find(|w| !w.is_empty());
    let attached = || time_words().find_map(|word| with_unit(name, word)?);
    last_word.and_then(TimeUnit::named).or_else(attached)
}

/// The field to subtract from `time` to get a request's start, if `time` is known to be its end,
/// and the unit that its name gives.
pub(super) fn duration(
    names: &[String],
    time: usize,
    logs_ends: bool,
) -> Option<(usize, Option<TimeUnit>)> {
    let name = &names[time];
    let is_end = logs_ends || is_among(name, END_TIMES) || is_among(name, NGINX_TIMES);
    let words: &[&str] = match () {
        () if is_among(name, START_TIMES) => &[],
        () if is_end => &["requesttime", "duration"],
        () => &["requesttime"],
    };
    words.iter().find_map(|word| {
        let others = names.iter().enumerate().filter(|(field, _)| *field != time);
        let mut units = others.map(|(field, name)| (field, with_unit(name, word)));
        units.find_map(|(field, unit)| Some((field, unit?)))
    })
}
