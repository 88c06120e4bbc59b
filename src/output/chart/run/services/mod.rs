//! `services.png`: each policy's graph of services, with their load, time and wasted work.

mod layout;

use itertools::Itertools;

use self::layout::Layout;
use super::{PolicyView, Run, ratio, time_text};
use crate::metrics::ServiceResults;
use crate::output::chart::{Align, Area, Canvas, Colour, Picture, Style, Swatch, amount, colour};
use crate::output::services::{NOTABLE_AMPLIFICATION, first_to_give_way};
use crate::sim::Policy;
use crate::units::{Nanos, counted, percent, significant};

const BOX_HEIGHT: i32 = 147;
const WIDEST_BOX: i32 = 280;
const ROW_GAP: i32 = 20;
const NARROWEST_GAP: i32 = 56;

const QUEUE: Colour = Colour(230, 159, 0);
const OWN_WORK: Colour = Colour(8, 69, 135);

pub(super) fn draw(run: &Run<'_>) -> Option<Picture> {
    let has_graph = |policy: &&PolicyView<'_>| policy.results.services.len() > 1;
    run.policies.iter().find(has_graph)?;
    let mut canvas = run.canvas(
        "Where load grew, time went and work was wasted",
        "a bar splits the mean time of the calls that succeeded. A call is late if its caller had given up.",
    );
    canvas.legend(QUEUE, "in its queue");
    canvas.legend(OWN_WORK, "its own work");
    canvas.legend(colour::NEUTRAL, "its calls");
    let label = "load multiplied by retries or hedges; thicker is more";
    canvas.legend(Swatch::Line(colour::ALARM), label);
    for policy in run.policies.iter().filter(has_graph) {
        draw_policy(&mut canvas, policy, policy.config?);
    }
    Some(canvas.finish("services.png"))
}

fn draw_policy(canvas: &mut Canvas, policy: &PolicyView<'_>, config: &Policy) {
    let services = &policy.results.services;
    let first = first_to_give_way(config, services);
    let layout = Layout::new(config, services, first);

    let mut heading = canvas.band(30).take_top(24);
    heading.take_left(19).part(0..12, 6..18).mark(policy.colour);
    heading.take_text(policy.name(), Style::HEADING);
    heading.take_text(&format!("   {}", policy.good_share()), Style::BODY);
    if let Some((at, _)) = first.and_then(|id| services[id].gave_way) {
        let (name, at) = (
            &services[first.unwrap_or(0)].name,
            significant(at.as_secs_f64(), 3),
        );
        let text = format!("   {name} gave way first, at {at}s");
        heading.take_text(&text, Style::BODY.coloured(colour::ALARM));
    }

    let larger = |size: (usize, usize), place: &(usize, usize)| {
        (size.0.max(place.0 + 1), size.1.max(place.1 + 1))
    };
    let (columns, rows) = layout.places.values().fold((2, 1), larger);
    let band = canvas.band(rows as i32 * (BOX_HEIGHT + ROW_GAP));
    let width = ((band.width() + NARROWEST_GAP) / columns as i32 - NARROWEST_GAP).min(WIDEST_BOX);
    let pitch = (band.width() - width) / (columns as i32 - 1);
    let corner = |id: usize| {
        let (column, row) = layout.places[&id];
        (column as i32 * pitch, row as i32 * (BOX_HEIGHT + ROW_GAP))
    };
    for &from in layout.places.keys() {
        let (left, top) = corner(from);
        for to in layout.callees(config, from) {
            let (start, end) = ((left + width, top + BOX_HEIGHT / 2), corner(to));
            let mut path = vec![start];
            // A call that skips a column goes round its boxes, through the gap below the row.
            if end.0 - left > pitch {
                let (below, run_up) = (top + BOX_HEIGHT + ROW_GAP / 2, (pitch - width) / 2);
                path.extend([(start.0 + run_up, below), (end.0 - run_up, below)]);
            }
            path.push((end.0, end.1 + BOX_HEIGHT / 2));
            draw_arrow(&band, path, services[to].amplification().unwrap_or(1.0));
        }
        let area = band.part(left..left + width, top..top + BOX_HEIGHT);
        draw_service(&area, &services[from], Some(from) == first);
    }
    if layout.left_out > 0 {
        let others = counted(layout.left_out as u64, "less affected service");
        let remark = format!("Not shown: {others}, which arrows pass over. services.csv has all.");
        canvas.paragraph(&remark, Style::SMALL);
    }
}

/// Draws along `path`, and ends in a head that points to the right.
fn draw_arrow(area: &Area, mut path: Vec<(i32, i32)>, amplification: f64) {
    const HEAD: i32 = 14;
    let (width, colour) = if amplification >= NOTABLE_AMPLIFICATION {
        (
            (2.0 * amplification).round().min(10.0) as u32,
            colour::ALARM,
        )
    } else {
        (2, colour::MUTED)
    };
    let Some((x, y)) = path.pop() else { return };
    path.push((x - HEAD, y));
    for (from, to) in path.into_iter().tuple_windows() {
        area.line(from, to, width, colour);
    }
    for back in 1..=HEAD {
        let half = back * (5 + width as i32) / HEAD;
        area.line((x - back, y - half), (x - back, y + half), 1, colour);
    }
}

fn draw_service(area: &Area, service: &ServiceResults, gave_way_first: bool) {
    let (border, colour) = if gave_way_first {
        (3, colour::ALARM)
    } else {
        (1, colour::MUTED)
    };
    area.mark(colour);
    area.inset(border, border).mark(colour::BACKGROUND);
    let (mut inside, plain) = (area.inset(10, 6), Style::SMALL.coloured(colour::TEXT));
    (inside.take_top(26)).text(Align::Left, &service.name, Style::HEADING);

    let mut line = inside.take_top(21);
    line.take_text(&format!("{} calls", amount(service.calls() as f64)), plain);
    if let Some(factor) = (service.amplification()).filter(|&it| it >= NOTABLE_AMPLIFICATION) {
        line.take_text(
            &format!("  {factor:.1}x load"),
            plain.coloured(colour::ALARM),
        );
    }
    let of_calls = |count| percent(ratio(count, service.calls()));
    let failed = of_calls(service.calls() - service.succeeded);
    let text = format!("{failed} failed, {} late", of_calls(service.abandoned));
    inside.take_top(21).text(Align::Left, &text, plain);
    let text = format!("workers {} busy", percent(service.utilization));
    inside.take_top(21).text(Align::Left, &text, plain);
    let text = format!("{}s of work wasted", amount(service.wasted as f64 / 1e9));
    inside.take_top(21).text(Align::Left, &text, plain);

    let mean = service.latency.mean();
    let time = time_text(mean.map(Nanos::nearest));
    inside.take_right(68).text(Align::Right, &time, plain);
    if let Some(mean) = mean.filter(|&mean| mean > 0.0) {
        let mut bar = inside.inset(0, 5);
        bar.mark(colour::NEUTRAL);
        let pixels_per_nano = f64::from(bar.width()) / mean / service.succeeded as f64;
        for (total, colour) in [(service.queued, QUEUE), (service.worked, OWN_WORK)] {
            let part = bar.take_left((total as f64 * pixels_per_nano).round() as i32);
            if part.width() > 0 {
                part.mark(colour);
            }
        }
    }
}
