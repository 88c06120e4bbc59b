//! Phrases that the explanations of several algorithms share.

use crate::units::{Cost, grouped};

/// Writes a number from its whole part and its thousandths, so that 1234 and 500 give `1,234.5`.
pub(super) fn with_thousandths(whole: u64, thousandths: u64) -> String {
    let mut text = grouped(whole);
    if thousandths > 0 {
        text.push('.');
        // The leading 1 keeps the zeros after the point.
        text += itoa::Buffer::new().format(1_000 + thousandths)[1..].trim_end_matches('0');
    }
    text
}

/// The reason for a cost that is above `most`. `bound` is the name of the key that sets `most`.
pub(super) fn never_fits(cost: Cost, bound: &str, most: u64) -> String {
    let (cost, most) = (grouped(cost.into()), grouped(most));
    format!("never fits: cost {cost} is above the {bound} of {most}")
}

/// How much of a window's limit is `used` in the stretch of time named by `place`.
pub(super) fn usage(used: u64, limit: u64, cost: Cost, place: &str) -> String {
    if u64::from(cost) > limit {
        return never_fits(cost, "limit", limit);
    }
    // Counts stop just past the limit, where they no longer change a verdict.
    let used = if used > limit {
        "over".to_owned()
    } else {
        grouped(used) + " of"
    };
    used + " " + &grouped(limit) + " used " + place + &needs(cost)
}

/// The end of a reason that gives the cost, unless that is the usual 1.
pub(super) fn needs(cost: Cost) -> String {
    if cost == 1 {
        String::new()
    } else {
        format!("; needs {}", grouped(cost.into()))
    }
}
