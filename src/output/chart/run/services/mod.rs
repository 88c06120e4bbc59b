//! `services.png`: each policy's graph of services, with their load, time and wasted work.

mod arrows;
mod layout;
mod timeline;

use std::collections::HashMap;

use itertools::Itertools;

use self::arrows::Grid;
use self::layout::{Layout, callees};
pub(super) use self::timeline::draw as draw_timeline;
use super::view::{PolicyView, Run, ratio, time_text};
use crate::metrics::CallTotals;
use crate::output::chart::{Align, Area, Canvas, Colour, Picture, Style, Swatch, amount, colour};
use crate::output::services::{NOTABLE_AMPLIFICATION, System, fan_out, fault_name};
use crate::sim::Path;
use crate::units::{Nanos, counted, grouped, percent};

const BOX_HEIGHT: i32 = 147;
const LINE_HEIGHT: i32 = 21;
/// The most lines about faults and limiters in a box.
const MAX_REMARKS: usize = 2;

const QUEUE: Colour = Colour(230, 159, 0);
const OWN_WORK: Colour = Colour(8, 69, 135);

/// The policies that have dependencies.
fn graphs<'a>(run: &'a Run<'a>) -> Option<Vec<(&'a PolicyView<'a>, System<'a>)>> {
    let policies = run
        .policies
        .iter()
        .filter(|it| it.results.services.len() > 1);
    let graphs = policies.filter_map(|policy| Some((policy, policy.system?)));
    Some(graphs.collect_vec()).filter(|graphs| !graphs.is_empty())
}

fn time_legend(canvas: &mut Canvas) {
    canvas.legend(QUEUE, "in its queue");
    canvas.legend(OWN_WORK, "its own work");
    canvas.legend(colour::NEUTRAL, "waiting for its calls");
}

/// The mean nanoseconds of a call: in the queue, in the service's own work, and in all.
fn mean_times(system: &System<'_>, id: usize, totals: &CallTotals) -> [f64; 3] {
    // Without calls, all that is not work is a wait for workers, even if they are shared.
    let queued = match callees(system.policy, id).next() {
        Some(_) => totals.queued,
        None => totals.time - totals.worked,
    };
    [queued, totals.worked, totals.time].map(|sum| totals.per_call(sum))
}

pub(super) fn draw(run: &Run<'_>) -> Option<Picture> {
    let graphs = graphs(run)?;
    let mut canvas = run.canvas(
        "Where load grew, time went and work was wasted",
        "a bar splits the mean time of all calls. A call is late if its caller had given up.",
    );
    time_legend(&mut canvas);
    let label = "calls that multiply the load: retries, hedges or fan-out";
    canvas.legend(Swatch::Line(colour::ALARM), label);
    let calls = |system: &System<'_>| {
        let services = 0..system.policy.services.len();
        services
            .map(|id| callees(system.policy, id).collect_vec())
            .collect_vec()
    };
    // Policies with the same calls share a layout, so that they can be compared.
    let alike = graphs
        .iter()
        .map(|(_, system)| *system)
        .into_group_map_by(calls);
    let layouts: HashMap<_, _> = (alike.iter())
        .map(|(calls, systems)| (calls, Layout::new(systems)))
        .collect();
    for (policy, system) in &graphs {
        draw_policy(&mut canvas, policy, system, &layouts[&calls(system)]);
    }
    Some(canvas.finish("services.png"))
}

/// A service's faults, and what the limiters on the way to it rejected.
fn remarks(system: &System<'_>, id: usize) -> Vec<String> {
    let leads_here = |path| match path {
        Path::Users => false,
        Path::Service(service) => service == id,
        Path::Call { from, index } => system.policy.services[from].calls[index].to == id,
    };
    let rejections = (system
        .rejections(&system.whole_run(), leads_here)
        .into_iter())
    .map(|(limit, count)| format!("{} rejected {}", limit.stage.name, grouped(count)));
    let faults = system.faults(id).map(fault_name).unique().join(", ");
    let remarks = Some(faults).filter(|faults| !faults.is_empty()).into_iter();
    remarks.chain(rejections).take(MAX_REMARKS).collect()
}

fn draw_policy(canvas: &mut Canvas, policy: &PolicyView<'_>, system: &System<'_>, layout: &Layout) {
    let diagnosis = system.diagnose();
    let mut heading = policy.draw_name(&mut canvas.band(30));
    heading.take_text(&format!("   {}", policy.good_share()), Style::BODY);
    if let Some(diagnosis) = &diagnosis {
        let text = format!("   {}", diagnosis.headline().replace('`', ""));
        heading.take_text(&text, Style::BODY.coloured(colour::ALARM));
    }

    let first = diagnosis.and_then(|diagnosis| diagnosis.gave_way());
    let totals = system.during(system.whole_run()).totals;
    let most_remarks = layout
        .places
        .keys()
        .map(|&id| remarks(system, id).len())
        .max();
    let height = BOX_HEIGHT + LINE_HEIGHT * most_remarks.unwrap_or(0) as i32;
    let grid = Grid::new(canvas, layout, height);
    grid.draw_arrows(system, &totals);
    for &id in layout.places.keys() {
        draw_service(&grid.area_of(id), system, id, &totals, Some(id) == first);
    }
    if layout.left_out > 0 {
        let others = counted(layout.left_out as u64, "less affected service");
        let remark =
            format!("Not shown: {others}, which pale arrows pass through. services.csv has all.");
        canvas.paragraph(&remark, Style::SMALL);
    }
}

fn draw_service(
    area: &Area,
    system: &System<'_>,
    id: usize,
    totals: &[CallTotals],
    is_first: bool,
) {
    let (border, colour) = if is_first {
        (3, colour::ALARM)
    } else {
        (1, colour::MUTED)
    };
    area.mark(colour);
    area.inset(border, border).mark(colour::BACKGROUND);
    let (mut inside, plain) = (area.inset(10, 6), Style::SMALL.coloured(colour::TEXT));
    let (service, alarm) = (&system.results.services[id], plain.coloured(colour::ALARM));
    (inside.take_top(26)).text(Align::Left, &service.name, Style::HEADING);

    let mut line = inside.take_top(LINE_HEIGHT);
    line.take_text(&format!("{} calls", amount(service.calls() as f64)), plain);
    let factor = service.amplification().unwrap_or(1.0) * fan_out(totals, id).unwrap_or(1.0);
    if factor >= NOTABLE_AMPLIFICATION {
        line.take_text(&format!("  {factor:.1}x load"), alarm);
    }
    let of_calls = |count| percent(ratio(count, service.calls()));
    let failed = of_calls(service.calls() - service.succeeded);
    let workers = match system.policy.services[id].server.replicas() {
        1 => "workers".into(),
        replicas => format!("{replicas} replicas,"),
    };
    for text in [
        format!("{failed} failed, {} late", of_calls(service.abandoned)),
        format!("{workers} {} busy", percent(service.utilization)),
        format!("{}s of work wasted", amount(service.wasted as f64 / 1e9)),
    ] {
        inside.take_top(LINE_HEIGHT).text(Align::Left, &text, plain);
    }

    let (mut line, [queued, worked, mean]) =
        (inside.take_top(25), mean_times(system, id, &totals[id]));
    let time = time_text((totals[id].calls > 0).then(|| Nanos::nearest(mean)));
    line.take_right(68).text(Align::Right, &time, plain);
    if mean > 0.0 {
        let mut bar = line.inset(0, 5);
        bar.mark(colour::NEUTRAL);
        let pixels_per_nano = f64::from(bar.width()) / mean;
        for (time, colour) in [(queued, QUEUE), (worked, OWN_WORK)] {
            let part = bar.take_left((time * pixels_per_nano).round() as i32);
            if part.width() > 0 {
                part.mark(colour);
            }
        }
    }
    for remark in remarks(system, id) {
        inside
            .take_top(LINE_HEIGHT)
            .text(Align::Left, &remark, alarm);
    }
}
