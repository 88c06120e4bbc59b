//! Every metric, in the order of the columns of the result files.

use super::Formula::{Both, Change, Class, Job, Peak, Policy};
use super::{Better, Metric, Unit, Value};
use crate::metrics::{ClassResults, Defence, Event, Latency};
use crate::units::Nanos;

/// Each entry has the meaning, the constant, the name, the unit, the better way and the formula.
macro_rules! declare {
    ($(#[doc = $meaning:literal] $id:ident $name:literal, $unit:ident, $better:ident, $formula:expr;)*) => {
        $(
            #[doc = $meaning]
            pub const $id: Metric = Metric {
                name: $name,
                unit: Unit::$unit,
                better: Better::$better,
                meaning: $meaning.trim_ascii(),
                formula: $formula,
                span: None,
                class: None,
            };
        )*
        pub const ALL: &[Metric] = &[$($id),*];
    };
}

declare! {
    /// Requests that clients wanted served.
    OFFERED "offered", Count, Neither, Both(|class| count(class.counts[Event::Offered]));
    /// Tries, retries included.
    ATTEMPTS "attempts", Count, Lower, Both(|class| count(class.counts.attempts()));
    /// Attempts that passed every layer, with or without a wait.
    ADMITTED "admitted", Count, Higher, Both(|class| count(class.counts[Event::Admitted]));
    /// Admitted attempts that waited in a layer.
    DELAYED "delayed", Count, Lower, Both(|class| count(class.counts[Event::Delayed]));
    /// Attempts that a layer turned away.
    REJECTED "rejected", Count, Lower, Both(|class| count(class.counts[Event::Rejected]));
    /// Admitted attempts that the backend had no room for.
    DROPPED "dropped", Count, Lower, Both(|class| count(class.counts[Event::Dropped]));
    /// Admitted attempts that the backend failed.
    ERRORS "errors", Count, Lower, Both(|class| count(class.counts[Event::Errored]));
    /// Admitted attempts that were given up before their answer.
    TIMED_OUT "timed_out", Count, Lower, Both(|class| count(class.counts[Event::TimedOut]));
    /// Requests that got a full answer.
    SUCCEEDED "succeeded", Count, Higher, Both(|class| count(class.counts[Event::Succeeded]));
    /// Requests that got a lesser answer, such as a fallback's.
    DEGRADED "degraded", Count, Lower, Both(|class| count(class.counts[Event::Degraded]));
    /// Requests that got no answer.
    FAILED "failed", Count, Lower, Both(|class| count(class.counts[Event::Failed]));
    /// The share of attempts that were admitted.
    ACCEPTANCE_RATE "acceptance_rate", Share, Higher,
        Both(|class| Value::share(class.counts[Event::Admitted], class.counts.attempts()));
    /// The share of attempts that were admitted without a wait.
    IMMEDIATE_RATE "immediate_rate", Share, Higher,
        Both(|class| Value::share(class.counts.immediate(), class.counts.attempts()));
    /// The share of requests that succeeded.
    AVAILABILITY "availability", Share, Higher,
        Both(|class| of_offered(class, class.counts[Event::Succeeded]));
    /// The share of requests that got any answer.
    AVAILABILITY_WITH_DEGRADED "availability_with_degraded", Share, Higher,
        Both(|class| of_offered(class, class.counts.answered()));
    /// Clients that sent a request.
    CLIENTS "clients", Count, Neither, Both(|class| count(class.clients));
    /// Clients with an attempt that was delayed, rejected, failed, degraded or over the latency target.
    CLIENTS_HIT "clients_hit", Count, Lower, Both(|class| count(class.clients_hit));
    /// The share of clients that were hit.
    CLIENTS_HIT_RATE "clients_hit_rate", Share, Lower,
        Both(|class| Value::share(class.clients_hit, class.clients));
    /// The mean time from first arrival to success.
    MEAN_MS "mean_ms", Milliseconds, Lower, Both(|class| mean(&class.latency));
    /// The median time to success.
    P50_MS "p50_ms", Milliseconds, Lower,
        Both(|class| Value::milliseconds(class.latency.quantile(0.5)));
    /// The 90th percentile of the time to success.
    P90_MS "p90_ms", Milliseconds, Lower,
        Both(|class| Value::milliseconds(class.latency.quantile(0.9)));
    /// The 99th percentile of the time to success.
    P99_MS "p99_ms", Milliseconds, Lower,
        Both(|class| Value::milliseconds(class.latency.quantile(0.99)));
    /// The 99.9th percentile of the time to success.
    P999_MS "p999_ms", Milliseconds, Lower,
        Both(|class| Value::milliseconds(class.latency.quantile(0.999)));
    /// The longest time to success.
    MAX_MS "max_ms", Milliseconds, Lower,
        Both(|class| Value::milliseconds(class.latency.quantile(1.0)));
    /// The mean time to any answer, full or degraded.
    ANSWER_MEAN_MS "answer_mean_ms", Milliseconds, Lower,
        Both(|class| mean(&class.answer_latency()));
    /// The 99th percentile of the time to any answer.
    ANSWER_P99_MS "answer_p99_ms", Milliseconds, Lower,
        Both(|class| Value::milliseconds(class.answer_latency().quantile(0.99)));
    /// The work of hops and the backend on attempts that did not succeed.
    WASTED_S "wasted_s", Seconds, Lower, Both(|class| Some(Value::Real(class.wasted as f64 / 1e9)));
    /// The most attempts released in any span [t, t + span), all keys together. Exact, not binned.
    PEAK "peak", Count, Lower, Peak { in_cost: false };
    /// The most cost released in any such span, if requests have costs.
    PEAK_COST "peak_cost", Count, Lower, Peak { in_cost: true };
    /// The peak as a multiple of the policy's own limit.
    LIMIT_RATIO "limit_ratio", Number, Lower,
        Policy(|policy| policy.limit_ratio().map(Value::Real));
    /// Attempts that were still waiting at `duration`.
    BACKLOG_AT_END "backlog_at_end", Count, Lower,
        Policy(|policy| count(policy.backlog().attempts));
    /// How long after `duration` the last of them ended.
    DRAIN_S "drain_s", Seconds, Lower, Policy(|policy| seconds(policy.backlog().drain));
    /// The busy share of the backend's workers, up to `duration`.
    UTILIZATION "utilization", Share, Neither,
        Policy(|policy| policy.utilization().map(Value::Share));
    /// The share of requests that succeeded, within the latency target if there is one.
    GOOD_RATE "good_rate", Share, Higher,
        Both(|class| of_offered(class, class.counts.good()));
    /// The nines that `good_rate` shows.
    NINES "nines", Number, Higher,
        Policy(|policy| Some(Value::Exact(policy.service_level()?.nines.count())));
    /// The share of this run's error budget that was used.
    BUDGET_SPENT "budget_spent", Number, Lower,
        Policy(|policy| policy.service_level()?.budget_spent.map(Value::Real));
    /// The full outage that would have failed as many requests in this run.
    DOWNTIME_S "downtime_s", Seconds, Lower,
        Policy(|policy| Some(Value::Real(policy.service_level()?.downtime.seconds().as_f64())));
    /// How long after the last fault the system had recovered. Empty if it had not.
    RECOVERY_S "recovery_s", Seconds, Lower, Policy(|policy| seconds(policy.recovery()?.time()?));
    /// The share of a month's error budget that `downtime_s` takes.
    MONTHLY_BUDGET_SPENT "monthly_budget_spent", Number, Lower,
        Policy(|policy| policy.service_level()?.monthly_budget_spent.map(Value::Real));
    /// When the last request ended. Empty if the duration cut a batch job short.
    FINISH_S "finish_s", Seconds, Lower,
        Policy(|policy| seconds(policy.finish.filter(|_| !policy.is_job_cut_short())?));
    /// The good requests a second, over the duration, or until `finish_s` after a large backlog or a closed loop's `count`.
    GOODPUT "goodput", Number, Higher, Policy(|policy| policy.goodput().map(Value::Real));
    /// When a batch job's last request ended, whatever other traffic there is.
    JOB_FINISH_S "job_finish_s", Seconds, Lower, Job(|job| seconds(job.finish()?));
    /// The job's attempts and calls that any limiter rejected.
    JOB_REJECTIONS "job_rejections", Count, Lower, Job(|job| count(job.rejections));
    /// Attempts that met a challenge.
    CHALLENGED "challenged", Count, Lower,
        Class(|class| count(class.attempts_stopped[Defence::Challenge as usize]));
    /// Attempts that met a ban.
    BANNED "banned", Count, Lower,
        Class(|class| count(class.attempts_stopped[Defence::Ban as usize]));
    /// Attempts that were diverted.
    DIVERTED "diverted", Count, Lower,
        Class(|class| count(class.attempts_stopped[Defence::Diversion as usize]));
    /// Clients that met a challenge.
    CLIENTS_CHALLENGED "clients_challenged", Count, Lower,
        Class(|class| count(class.clients_stopped[Defence::Challenge as usize]));
    /// Clients that met a ban.
    CLIENTS_BANNED "clients_banned", Count, Lower,
        Class(|class| count(class.clients_stopped[Defence::Ban as usize]));
    /// Clients that were diverted.
    CLIENTS_DIVERTED "clients_diverted", Count, Lower,
        Class(|class| count(class.clients_stopped[Defence::Diversion as usize]));
    /// In `check --against`: requests that the new config rejects and the old one admits.
    NEWLY_REJECTED "newly_rejected", Count, Lower, Change(|change| change.newly_rejected);
    /// In `check --against`: requests that the new config admits and the old one rejects.
    NEWLY_ADMITTED "newly_admitted", Count, Neither, Change(|change| change.newly_admitted);
    /// In `check --against`: clients that the new config hits and the old one leaves alone.
    CLIENTS_NEWLY_HIT "clients_newly_hit", Count, Lower, Change(|change| change.clients_newly_hit);
}

fn count(count: u64) -> Option<Value> {
    Some(Value::Count(count))
}

fn seconds(time: Nanos) -> Option<Value> {
    Some(Value::Seconds(time))
}

fn mean(latency: &Latency) -> Option<Value> {
    latency.mean().map(|nanos| Value::Real(nanos / 1e6))
}

fn of_offered(class: &ClassResults, requests: u64) -> Option<Value> {
    Value::share(requests, class.counts[Event::Offered])
}
