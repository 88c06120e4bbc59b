//! Multi-window burn-rate alerts: a fast burn of the error budget pages, a slow one files a ticket.

use std::fmt;

use rust_decimal::Decimal;

use super::Availability;
use crate::units::{Nanos, Period};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    Page,
    Ticket,
}

impl fmt::Display for Severity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Self::Page => "page",
            Self::Ticket => "ticket",
        })
    }
}

/// Fires while the error rate is above `error_rate` over both windows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Alert {
    pub severity: Severity,
    pub long_window: Nanos,
    /// Lets the alert clear soon after the errors stop.
    pub short_window: Nanos,
    /// The share of the period's budget that is gone when it fires.
    pub budget_spent: Decimal,
    /// How fast the error budget is being spent. At 1, it lasts exactly the period.
    pub burn_rate: Decimal,
    /// The error rate above which the alert fires. At 1 or more, it can never fire.
    pub error_rate: Decimal,
}

impl Alert {
    /// The alerts that guard `target` over `period`, less any whose window is longer than that.
    pub fn for_target(target: Availability, period: Period) -> Vec<Self> {
        let alert = |severity, percent, hours| {
            let long_window = Nanos::HOUR.saturating_mul(hours);
            let budget_spent = Decimal::new(percent, 2);
            let window = long_window.as_secs_decimal();
            Self {
                severity,
                long_window,
                short_window: Nanos(long_window.0 / 12),
                budget_spent,
                burn_rate: budget_spent * period.get().as_secs_decimal() / window,
                error_rate: budget_spent * target.downtime(period).seconds() / window,
            }
        };
        let mut alerts = vec![
            alert(Severity::Page, 2, 1),
            alert(Severity::Page, 5, 6),
            alert(Severity::Ticket, 10, 72),
        ];
        alerts.retain(|alert| alert.long_window <= period.get());
        alerts
    }
}
