//! Parts of sentences that several kinds of finding share.

use itertools::Itertools;

use crate::metrics::PolicyResults;
use crate::units::{counted, grouped};

/// A ratio such as `2.0x`. It has as many digits as it takes to show that it is above 1.
pub fn times(ratio: f64) -> String {
    let fewest = if (ratio * 10.0).fract() == 0.0 || ratio >= 10.0 {
        1
    } else {
        2
    };
    let shows_excess = |&decimals: &usize| (ratio - 1.0) * 10f64.powi(decimals as i32) >= 0.5;
    let decimals = (fewest..16).find(shows_excess).unwrap_or(fewest);
    format!("{ratio:.decimals$}x")
}

/// What a limit has counted, as in `5 requests` or `a cost of 12`.
pub fn amount(count: u64, in_cost: bool) -> String {
    if in_cost {
        format!("a cost of {}", grouped(count))
    } else {
        counted(count, "request")
    }
}

/// A policy's name in a sentence. A bare `none` would say the opposite, as in `none misses the target`.
pub fn policy_name(name: &str) -> &str {
    match name {
        "none" => "the policy none",
        _ => name,
    }
}

pub fn names(policies: &[&PolicyResults]) -> String {
    let names = policies.iter().map(|policy| policy_name(&policy.name));
    listed(&names.collect_vec())
}

/// `a`, `a and b`, `a, b and c`, or `a, b and 7 others`.
pub fn listed(names: &[&str]) -> String {
    match names {
        [a, b] => format!("{a} and {b}"),
        [a, b, c] => format!("{a}, {b} and {c}"),
        [a, b, ..] => format!("{a}, {b} and {} others", names.len() - 2),
        _ => names.concat(),
    }
}
