//! A run and its policies as the charts show them: their colours, labels and lanes.

use itertools::{Itertools, Position};

use crate::metrics::{ClassResults, Event, PolicyResults, Results};
use crate::output::chart::area::shorten;
use crate::output::chart::{
    Align, Area, Axis, Bar, Canvas, Colour, Font, Plot, Style, Swatch, colour,
};
use crate::output::services::System;
use crate::scenario::{Policy, Scenario};
use crate::units::{Nanos, Period, grouped, percent};

/// The room for a policy's name and remarks on the left of its lane.
pub const LABEL_WIDTH: i32 = 216;

/// Past this many policies, a chart says less than the table.
pub const MOST_SHOWN: usize = 12;

pub struct Run<'a> {
    pub scenario: &'a Scenario,
    pub results: &'a Results,
    pub font: &'a Font,
    pub policies: Vec<PolicyView<'a>>,
}

impl Run<'_> {
    /// Starts a chart, whose subtitle names the scenario and says whether policies were left out.
    pub fn canvas(&self, title: &str, explanation: &str) -> Canvas {
        let mut subtitle = format!("{}: {explanation}", shorten(&self.scenario.plan.name, 40));
        if self.policies.len() < self.results.policies.len() {
            let all = grouped(self.results.policies.len() as u64);
            subtitle += &format!(" These are {MOST_SHOWN} of {all} policies; summary.csv has all.");
        }
        Canvas::new(self.font, title, &subtitle)
    }

    pub fn has_limit(&self) -> bool {
        (self.policies.iter()).any(|policy| policy.results.limit_ratio().is_some())
    }

    pub fn has_services(&self) -> bool {
        self.policies.iter().any(|policy| policy.system.is_some())
    }

    pub fn own_colours(&self) -> Swatch {
        Swatch::Policies(self.policies.len())
    }

    pub fn pale_colours(&self) -> Swatch {
        Swatch::PalePolicies(self.policies.len())
    }

    /// Adds the legend of [`PolicyView::stacked_bar`].
    pub fn stacked_legend(&self, canvas: &mut Canvas, [first, second, third]: [&str; 3]) {
        canvas.legend(self.own_colours(), first);
        canvas.legend(self.pale_colours(), second);
        canvas.legend(Swatch::Hatch, third);
    }

    pub fn happened(&self, event: Event) -> bool {
        (self.policies.iter()).any(|policy| policy.total.counts[event] > 0)
    }
}

pub struct PolicyView<'a> {
    pub results: &'a PolicyResults,
    /// The policy's settings. A real server has none.
    pub config: Option<&'a Policy>,
    /// Its services, if they were measured one by one.
    pub system: Option<System<'a>>,
    pub colour: Colour,
    pub total: &'a ClassResults,
}

impl PolicyView<'_> {
    pub fn name(&self) -> &str {
        &self.results.name
    }

    /// A bar of the shares of three parts: in its colour, in its pale colour, and hatched.
    pub fn stacked_bar(&self, figure: String, parts: [u64; 3]) -> Bar {
        let [first, second, third] = parts.map(|part| ratio(part, parts.iter().sum()));
        Bar::new(figure)
            .part(first, self.colour)
            .part(second, colour::pale(self.colour))
            .part(third, Swatch::Hatch)
    }

    /// The most releases in the shortest of the peak spans, and that span.
    pub fn shortest_peak(&self) -> Option<(u64, Period)> {
        let spans = self.results.settings.peak_spans.iter();
        let span = spans.map(|span| span.length).min()?;
        Some((self.results.peak(span, false)?.amount, span))
    }

    /// A remark such as `50% succeeded`.
    pub fn success(&self) -> String {
        match self.total.counts[Event::Offered] {
            0 => "no requests".into(),
            all => percent(ratio(self.total.counts[Event::Succeeded], all)) + " succeeded",
        }
    }

    /// Like [`Self::success`], but a success counts only within the latency target, if there is one.
    pub fn good_share(&self) -> String {
        let (good, all) = (self.total.counts.good(), self.total.counts[Event::Offered]);
        match self.results.settings.target.latency.filter(|_| all > 0) {
            Some(target) => format!("{} within {target}", percent(ratio(good, all))),
            None => self.success(),
        }
    }

    /// Writes its name after a square of its colour, and returns the rest of the line.
    pub fn draw_name(&self, area: &mut Area) -> Area {
        let mut line = area.take_top(24);
        line.take_left(19).part(0..12, 6..18).mark(self.colour);
        line.take_text(self.name(), Style::HEADING);
        line
    }
}

/// Adds a lane for each policy, with its name and remarks on the left. Returns the rest of each
/// lane and its horizontal axis, which has labels only in the last.
pub fn lanes<'a>(
    canvas: &mut Canvas,
    policies: impl IntoIterator<Item = (&'a PolicyView<'a>, Vec<String>)>,
    height: i32,
    x: &Axis,
) -> Vec<(Area, Axis)> {
    let lane = |(position, (policy, remarks)): (Position, (&PolicyView<'_>, Vec<String>))| {
        let (x, gap) = if position.is_last() {
            (x.clone(), Plot::LABEL_HEIGHT)
        } else {
            (x.without_labels(), 18)
        };
        let mut lane = canvas.band(height + gap).take_top(height);
        let mut label = lane.take_left(LABEL_WIDTH).take_left(LABEL_WIDTH - 10);
        policy.draw_name(&mut label);
        label.take_left(19);
        for remark in remarks {
            label.take_top(20).text(Align::Left, &remark, Style::SMALL);
        }
        (lane, x)
    };
    policies.into_iter().with_position().map(lane).collect()
}

/// `part` divided by `whole`, or zero if `whole` is zero.
pub fn ratio(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

/// A percentage, or a dash if the whole is zero.
pub fn share(part: u64, whole: u64) -> String {
    crate::output::table::Cell::share(part, whole)
        .readable()
        .into()
}

pub fn most(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(0.0, f64::max)
}

/// A rounded time, or a dash.
pub fn time_text(time: Option<Nanos>) -> String {
    time.map_or("-".into(), |time| time.rounded().to_string())
}

/// Splits items into as few rows as possible, of about equal length.
pub fn even_rows<T>(items: &[T], most_across: usize) -> impl Iterator<Item = &[T]> {
    items.chunks(items.len().div_ceil(items.len().div_ceil(most_across)))
}
