//! One graph of `boundary.png`, and the scale that it shares with its neighbours.

use std::ops::Range;

use crate::output::chart::run::view::most;
use crate::output::chart::{Axis, Colour, Plot, Steps, Swatch, colour};
use crate::units::Nanos;

/// Graphs with the same limit always share a scale. They share it with other graphs only if that
/// shrinks them by at most this factor.
const MAX_SHRINKING: f64 = 5.0;

#[derive(Clone, Copy)]
pub enum Kind {
    /// The amount in the last window, against the limit if there is one.
    RunningTotal { limit: Option<f64> },
    /// The amount in each step.
    Columns,
    /// The attempts in the backend's queue.
    Queue,
}

pub struct Graph<'a> {
    pub kind: Kind,
    pub caption: String,
    /// The key whose requests it counts.
    pub key: Option<&'a str>,
    pub span: Range<Nanos>,
    pub offered: Steps,
    /// The values that are drawn in the policy's colour, in front of what was `offered`.
    pub values: Steps,
}

impl Graph<'_> {
    fn limit(&self) -> Option<f64> {
        match self.kind {
            Kind::RunningTotal { limit } => limit,
            Kind::Columns | Kind::Queue => None,
        }
    }

    /// The height that must be shown. The offered load may be cut off.
    fn needed(&self) -> f64 {
        self.values.max().max(self.limit().unwrap_or(0.0))
    }

    /// The vertical axis, which graphs of the same quantity among `all` share.
    pub fn y_axis(&self, all: &[&Self]) -> Axis {
        let alike =
            (all.iter()).filter(|other| (&other.caption, other.key) == (&self.caption, self.key));
        let with_same_limit = alike.clone().filter(|other| other.limit() == self.limit());
        let largest = self.limit().map_or(f64::MAX, |_| {
            most(with_same_limit.map(|other| other.needed())) * MAX_SHRINKING
        });
        let alike = alike.filter(|other| other.needed() <= largest);
        let needed = most(alike.clone().map(|other| other.needed()));
        let offered = most(alike.map(|other| other.offered.max()));
        let headroom = match self.kind {
            Kind::Columns => 4.0,
            _ => 1.5,
        };
        Axis::count(offered.clamp(needed, needed * headroom)).whole()
    }

    pub fn draw(&self, plot: &Plot, colour: Colour) {
        for (steps, colour) in [(&self.offered, colour::NEUTRAL), (&self.values, colour)] {
            match self.kind {
                Kind::Columns => plot.columns(steps, colour),
                _ => plot.fill(steps, 0.0, colour),
            }
        }
        if let Some(limit) = self.limit() {
            plot.fill(&self.values, limit, colour::ALARM);
            plot.horizontal(limit, Swatch::Dashes(colour::TEXT));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn graphs_with_the_same_limit_have_the_same_scale() {
        let graphs = [93.0, 199.0, 600.0].map(|peak| Graph {
            kind: Kind::RunningTotal { limit: Some(100.0) },
            caption: String::new(),
            key: None,
            span: Nanos::ZERO..Nanos::SECOND,
            offered: Steps::default(),
            values: Steps {
                values: vec![peak],
                ..Steps::default()
            },
        });
        let all = graphs.each_ref();
        assert_eq!(graphs[0].y_axis(&all).range, graphs[2].y_axis(&all).range);
    }
}
