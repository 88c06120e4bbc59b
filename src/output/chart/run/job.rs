//! `job.png`: how much of a batch job was done at each time, and what each policy's finish cost.

use itertools::Itertools;

use super::view::{PolicyView, Run, most, time_text};
use crate::metrics::Event;
use crate::output::chart::{Axis, Bar, Bars, Picture, Swatch, colour};
use crate::units::{Nanos, grouped, percent};

/// The share of a job of this `size` that had succeeded over time, until the policy's last request.
fn progress(policy: &PolicyView<'_>, size: u64) -> Vec<(f64, f64)> {
    let (timeline, mut done) = (&policy.results.timeline, 0);
    let finish = policy.results.finish.unwrap_or_default();
    let rows = timeline.rows().take_while(|row| row.start <= finish);
    let points = rows.map(|row| {
        done += row.counts[Event::Succeeded];
        let end = (row.start + timeline.step()).min(finish);
        (end.0 as f64, done as f64 / size as f64)
    });
    std::iter::once((0.0, 0.0)).chain(points).collect()
}

pub(super) fn draw(run: &Run<'_>) -> Option<Picture> {
    let settings = &run.scenario.settings;
    let size = settings
        .job
        .as_ref()
        .filter(|_| settings.is_batch_job)?
        .size;
    let last = run
        .policies
        .iter()
        .filter_map(|policy| policy.results.finish)
        .max()?;
    let lines = run
        .policies
        .iter()
        .map(|policy| progress(policy, size))
        .collect_vec();
    let mut canvas = run.canvas(
        "How soon the job was done",
        "the share of its requests that had succeeded.",
    );
    for policy in &run.policies {
        canvas.legend(Swatch::Line(policy.colour), policy.name());
    }
    canvas.legend(Swatch::Dot(colour::MUTED), "its last request ended");
    if lines.iter().any(|line| line[line.len() - 1].1 < 1.0) {
        canvas.legend(colour::NEUTRAL, "ended without all requests done");
    }
    canvas.band(12);
    let span = Nanos::ZERO..last + Nanos(last.0 / 50);
    let plot = canvas.plot(300, &Axis::time(span.clone(), 12), &Axis::share());
    for (policy, line) in run.policies.iter().zip(&lines) {
        plot.line(line.clone(), policy.colour);
    }

    let rejections =
        |policy: &PolicyView<'_>| policy.results.job.as_ref().map_or(0, |job| job.rejections);
    let most_rejections = most(run.policies.iter().map(|it| rejections(it) as f64));
    let mut bars = Bars::default();
    bars.column("Succeeded", None);
    bars.column("Ended after", Axis::time(span, 4));
    bars.column("Rejections", Axis::count(most_rejections).whole());
    for (policy, line) in run.policies.iter().zip(&lines) {
        let ((end, done), finish) = (*line.last()?, policy.results.job.as_ref()?.finish());
        // A job that loses requests ends early, which is no merit.
        let colour = if done < 1.0 {
            colour::NEUTRAL
        } else {
            policy.colour
        };
        let time = match finish {
            Some(_) => {
                plot.dot((end, done), policy.colour);
                Bar::new(time_text(finish)).part(end, colour)
            }
            None => Bar::new("did not finish"),
        };
        let rejected =
            Bar::new(grouped(rejections(policy))).part(rejections(policy) as f64, policy.colour);
        bars.row(policy.name(), [Bar::new(percent(done)), time, rejected]);
    }
    canvas.band(12);
    bars.draw(&mut canvas);
    Some(canvas.finish("job.png"))
}
