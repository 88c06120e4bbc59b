//! A lower bound for a limiter without a formula: the best of a few greedy clients.

use itertools::Itertools;

use crate::limiter::worst_case::{Client, Schedule, Strategy, Tactic};
use crate::limiter::{AlgorithmConfig, Keys, RunInfo};
use crate::units::{Nanos, Period};

/// The most requests that one greedy client sends.
const BUDGET: u128 = 1_000_000;

/// How many windows a late start waits. That is enough for a bucket that starts empty to fill, at
/// usual settings.
const LATE_WINDOWS: u64 = 100;

/// Tries a fresh limiter, and one that saw a request at time 0 and then nothing until just before the
/// end of its first or second window, or until half a span before the end of a much later one.
pub(super) fn best_strategy(
    config: &AlgorithmConfig,
    span: Period,
    own: Tactic,
) -> Option<Strategy> {
    let window = config
        .nominal()
        .map_or(span, |nominal| nominal.window)
        .get();
    let late_end = window.saturating_mul(span.get().0 / window.0 + LATE_WINDOWS);
    let starts = [
        Nanos(1),
        window,
        window + window,
        late_end - Nanos(span.get().0 / 2),
    ];
    let tactics = [Tactic::Greedy, own].into_iter().dedup();
    let strategies = tactics.cartesian_product(starts).map(|(tactic, start)| {
        let send = move |client: &mut Client| {
            client.send_now();
            client.wait_until(start - Nanos(1));
            fill_span(client, tactic, span);
        };
        let mut client = client_of(config);
        send(&mut client);
        let released = client.peak(span);
        Strategy {
            released,
            exact: false,
            setup_requests: client.sent() - released,
            send: Box::new(send),
        }
    });
    strategies.reduce(Strategy::or_better)
}

fn fill_span(client: &mut Client, tactic: Tactic, span: Period) {
    let deadline = client.now() + span.get() - Nanos(1);
    let goes_on = |client: &Client| {
        client.now() <= deadline && client.sent() < BUDGET && !client.is_out_of_time()
    };
    match tactic {
        Tactic::Greedy => client.send(BUDGET, Schedule::until(deadline)),
        Tactic::WarmUp(time) => client.send(BUDGET, Schedule::until(deadline.saturating_add(time))),
        Tactic::UntilRejected => {
            while goes_on(client) {
                if !client.send_now() {
                    let next = client.next_request();
                    client.wait_until(next.time);
                }
            }
        }
        Tactic::Pause { seconds } => {
            while goes_on(client) {
                let second = client.now().0 / Nanos::SECOND.0;
                let last_chance = deadline.min(Nanos::from_secs(second + 1) - Nanos(1));
                client.send(
                    BUDGET,
                    Schedule {
                        last_chance,
                        ..Schedule::until(deadline)
                    },
                );
                client.wait_until(Nanos::SECOND.saturating_mul(second + seconds));
            }
        }
    }
}

pub fn client_of(config: &AlgorithmConfig) -> Client {
    Client::new(config.start(RunInfo::open_ended(Keys::Global)))
}
