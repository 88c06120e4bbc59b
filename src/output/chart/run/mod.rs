//! The pictures of a run, one to a file.

mod acceptance;
mod backend;
mod boundary;
mod classes;
mod history;
mod latency;
mod layers;
mod timeline;
mod waste;

use rayon::prelude::*;

use super::{Align, Area, Canvas, Colour, Font, Picture, Style, Swatch, colour};
use crate::metrics::{ClassResults, Event, Recorder, Results};
use crate::scenario::{Policy, Scenario};
use crate::units::{Nanos, Period, grouped, percent};

/// The ways for a request to end.
const ENDINGS: [Event; 3] = [Event::Succeeded, Event::Degraded, Event::Failed];

/// Past this many policies, a chart says less than the table.
const MOST_SHOWN: usize = 12;

/// Each gives nothing where it has nothing to say. Those of the first four always do.
const CHARTS: [fn(&Run<'_>) -> Option<Picture>; 8] = [
    boundary::draw,
    timeline::draw,
    acceptance::draw,
    latency::draw,
    backend::draw,
    layers::draw,
    classes::draw,
    waste::draw,
];

/// The charts that apply to a run, in the order to read them.
pub fn pictures(scenario: &Scenario, results: &Results, font: &Font) -> Vec<Picture> {
    let count = results.recorders.len();
    let mut chosen: Vec<usize> = (0..count.min(MOST_SHOWN)).collect();
    if let Some((worst, _)) = results.worst.filter(|(worst, _)| *worst >= MOST_SHOWN) {
        chosen[MOST_SHOWN - 1] = worst;
    }
    let show = |(place, index): (usize, usize)| Shown {
        recorder: &results.recorders[index],
        policy: scenario.plan.policies.get(index),
        colour: colour::policy(place),
        total: results.recorders[index].total(),
    };
    let run = Run {
        scenario,
        results,
        font,
        shown: chosen.into_iter().enumerate().map(show).collect(),
    };
    let drawn = CHARTS
        .par_iter()
        .with_max_len(1)
        .filter_map(|draw| draw(&run));
    let mut pictures: Vec<Picture> = drawn.collect();
    // With a fault, or with no limit to break, the worst burst is not the story.
    let has_limit = run
        .shown
        .iter()
        .any(|shown| shown.recorder.limit_ratio().is_some());
    if scenario.settings.faulty.is_some() || !has_limit {
        pictures.rotate_left(1);
    }
    pictures
}

/// Every name of a user's that [`pictures`] may have to draw.
pub fn names(scenario: &Scenario, results: &Results) -> Vec<String> {
    let recorders = results.recorders.iter();
    let keys = recorders
        .clone()
        .flat_map(|recorder| &recorder.limit_usage.subject.key);
    let layered = (scenario.plan.policies.iter()).filter(|policy| policy.layers.len() > 1);
    let classes = &scenario.traffic.catalog.class_names;
    std::iter::once(&scenario.plan.name)
        .chain(recorders.map(|recorder| &recorder.name))
        .chain(keys.map(|(_, name)| name))
        .chain(classes.iter().filter(|_| classes.len() > 1))
        .cloned()
        .chain(layered.flat_map(Policy::layer_names))
        .collect()
}

struct Run<'a> {
    scenario: &'a Scenario,
    results: &'a Results,
    font: &'a Font,
    shown: Vec<Shown<'a>>,
}

/// A policy in a chart.
struct Shown<'a> {
    recorder: &'a Recorder,
    /// One that was observed for real has none.
    policy: Option<&'a Policy>,
    colour: Colour,
    total: ClassResults,
}

impl Run<'_> {
    /// The subtitle says which scenario it is, and whether policies were left out.
    fn canvas(&self, title: &str, explanation: &str) -> Canvas {
        let mut subtitle = format!("{}: {explanation}", brief(&self.scenario.plan.name));
        if self.shown.len() < self.results.recorders.len() {
            let all = grouped(self.results.recorders.len() as u64);
            subtitle += &format!(" These are {MOST_SHOWN} of {all} policies; summary.csv has all.");
        }
        Canvas::new(self.font, title, &subtitle)
    }

    /// For a legend: the policies' own colours, their pale shades, and the mark of what was lost.
    fn swatches(&self) -> [Swatch; 3] {
        let own = |is_pale| Swatch::Policies {
            count: self.shown.len(),
            is_pale,
        };
        [own(false), own(true), Swatch::Hatch]
    }

    fn happened(&self, event: Event) -> bool {
        self.shown.iter().any(|shown| shown.total.counts[event] > 0)
    }
}

impl Shown<'_> {
    const LABEL_WIDTH: i32 = 216;

    fn name(&self) -> &str {
        &self.recorder.name
    }

    /// The lengths of a bar of three parts of a whole, marked as in [`Run::swatches`].
    fn stack(&self, parts: [u64; 3]) -> impl Iterator<Item = (f64, Swatch)> {
        let whole = parts.iter().sum();
        let swatches = [
            self.colour.into(),
            colour::pale(self.colour).into(),
            Swatch::Hatch,
        ];
        parts
            .map(|part| ratio(part, whole))
            .into_iter()
            .zip(swatches)
    }

    /// The exact peak of all releases, in the shortest span that has one.
    fn shortest_peak(&self) -> Option<(Period, u64)> {
        let span = self
            .recorder
            .settings
            .peak_spans
            .iter()
            .map(|span| span.length)
            .min()?;
        Some((span, self.recorder.peak(span, false)?.amount))
    }

    /// `50% succeeded`.
    fn success(&self) -> String {
        match self.total.counts[Event::Offered] {
            0 => "no requests".into(),
            all => percent(ratio(self.total.counts[Event::Succeeded], all)) + " succeeded",
        }
    }

    /// Its name after a chip of its colour.
    fn title(&self, canvas: &mut Canvas, mut line: Area) {
        let chip = line.take_left(12).inset(0, (line.height() - 12) / 2);
        canvas.fill(chip, self.colour);
        line.take_left(7);
        canvas.text(line, Align::Left, self.name(), Style::HEADING);
    }

    /// Adds a band with the name and some remarks on the left, and gives the rest of it.
    fn lane(&self, canvas: &mut Canvas, height: i32, remarks: &[String]) -> Area {
        let mut band = canvas.band(height);
        let mut label = band.take_left(Self::LABEL_WIDTH);
        label.take_right(10);
        self.title(canvas, label.take_top(24));
        label.take_left(19);
        for remark in remarks {
            canvas.text(label.take_top(20), Align::Left, remark, Style::SMALL);
        }
        band
    }
}

/// A name, short enough to stand in a sentence.
fn brief(name: &str) -> String {
    match name.char_indices().nth(40) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name.into(),
    }
}

/// Zero if there is no whole.
fn ratio(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

/// A percentage, or a dash if there is no whole.
fn share(part: u64, whole: u64) -> String {
    let cell = crate::output::figures::share(part, whole);
    cell.readable().into_owned()
}

fn most(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(0.0, f64::max)
}

/// A time to three digits, or a dash.
fn moment(time: Option<Nanos>) -> String {
    let rounded = |time: Nanos| {
        let step = 10u64.pow(time.0.max(1).ilog10().saturating_sub(2));
        match time < Nanos::MINUTE {
            true => Nanos((time.0 + step / 2) / step * step),
            false => time.rounded(),
        }
    };
    time.map_or("-".into(), |time| rounded(time).to_string())
}
