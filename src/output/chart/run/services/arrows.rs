//! The places of the boxes of `services.png` in pixels, and the arrows between them.

use itertools::Itertools;

use super::layout::Layout;
use crate::metrics::CallTotals;
use crate::output::chart::{Align, Area, Canvas, Colour, Style, colour};
use crate::output::services::{NOTABLE_AMPLIFICATION, System};
use crate::sim::{BACKEND, ClientConfig};

const WIDEST_BOX: i32 = 280;
const ROW_GAP: i32 = 28;
const NARROWEST_GAP: i32 = 48;
const HEAD_LENGTH: i32 = 14;

type Point = (i32, i32);

pub struct Grid<'a> {
    layout: &'a Layout,
    area: Area,
    width: i32,
    height: i32,
    /// The distance from one column to the next.
    pitch: i32,
}

impl<'a> Grid<'a> {
    /// Adds room for boxes of this `height`, with a gap on the left for the users' arrow.
    pub fn new(canvas: &mut Canvas, layout: &'a Layout, height: i32) -> Self {
        let larger = |size: (i32, i32), place: &(usize, usize)| {
            (
                size.0.max(place.0 as i32 + 1),
                size.1.max(place.1 as i32 + 1),
            )
        };
        let (columns, rows) = layout.places.values().fold((2, 1), larger);
        let area = canvas.band(rows * (height + ROW_GAP));
        let width = (area.width() / columns - NARROWEST_GAP).min(WIDEST_BOX);
        Self {
            pitch: (area.width() - NARROWEST_GAP - width) / (columns - 1),
            layout,
            area,
            width,
            height,
        }
    }

    fn corner(&self, id: usize) -> Point {
        let (column, row) = self.layout.places[&id];
        (
            NARROWEST_GAP + column as i32 * self.pitch,
            row as i32 * (self.height + ROW_GAP),
        )
    }

    pub fn area_of(&self, id: usize) -> Area {
        let (left, top) = self.corner(id);
        self.area
            .part(left..left + self.width, top..top + self.height)
    }

    /// Where the arrows to a service end.
    fn entry(&self, id: usize) -> Point {
        let (left, top) = self.corner(id);
        (left, top + self.height / 2)
    }

    /// The path from one box to another, up to the arrow's head.
    fn route(&self, from: usize, to: usize) -> Vec<Point> {
        let ((left, top), end) = (self.corner(from), self.entry(to));
        let mut path = vec![(left + self.width, top + self.height / 2)];
        // A call that skips a column goes below the row. Each caller's column has its own height there.
        if end.0 - left > self.pitch {
            let below = top + self.height + 7 * (1 + left / self.pitch);
            let half_gap = (self.pitch - self.width) / 2;
            path.extend([(path[0].0 + half_gap, below), (end.0 - half_gap, below)]);
        }
        path
    }

    /// Draws an arrow for each call, thicker the more that call multiplies the load. Each callee
    /// is labelled with the largest of those factors.
    pub fn draw_arrows(&self, system: &System<'_>, totals: &[CallTotals]) {
        let mut arrows = Vec::new();
        for &to in self.layout.places.keys() {
            let CallTotals { calls, retries, .. } = totals[to];
            let attempts = |client: &ClientConfig| {
                let measured = calls as f64 / (calls - retries).max(1) as f64;
                measured.clamp(1.0, client.max_attempts().into())
            };
            if to == BACKEND {
                let (path, style) = (vec![(0, self.entry(to).1)], Style::SMALL);
                (self.label_area(to, 26)).text(Align::Left, "users", style);
                arrows.push((attempts(&system.policy.client), to, path));
            }
            if let Some(from) = self.layout.distant_caller(system, to) {
                self.draw_arrow(self.route(from, to), to, 2, colour::NEUTRAL);
            }
            let calls = system.calls_to(to);
            for (from, call) in calls.filter(|(from, _)| self.layout.places.contains_key(from)) {
                let share = call.config.share.map_or(1.0, |share| share.get());
                let count = (f64::from(call.config.count()) * share).max(1.0);
                arrows.push((count * attempts(&call.client), to, self.route(from, to)));
            }
        }
        // The largest factors come last, so that they lie on top.
        arrows.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (factor, to, path) in arrows {
            if factor < NOTABLE_AMPLIFICATION {
                self.draw_arrow(path, to, 2, colour::MUTED);
                continue;
            }
            self.draw_arrow(
                path,
                to,
                (2.0 * factor).round().min(8.0) as u32,
                colour::ALARM,
            );
            let (label, decimals) = (self.label_area(to, -26), usize::from(factor < 9.95));
            label.mark(colour::BACKGROUND);
            let text = format!("{factor:.decimals$}x");
            label.text(Align::Center, &text, Style::SMALL.coloured(colour::ALARM));
        }
    }

    /// Room for a few letters on the left of a box, this far below its arrows' heads.
    fn label_area(&self, id: usize, below: i32) -> Area {
        let (x, y) = self.entry(id);
        self.area.part(x - 44..x - 2, y + below - 9..y + below + 9)
    }

    /// Draws along `path`, and ends in a head that points at a service.
    fn draw_arrow(&self, mut path: Vec<Point>, to: usize, width: u32, colour: Colour) {
        let (x, y) = self.entry(to);
        path.push((x - HEAD_LENGTH, y));
        for (from, to) in path.into_iter().tuple_windows() {
            self.area.line(from, to, width, colour);
        }
        for back in 1..=HEAD_LENGTH {
            let half = back * (5 + width as i32) / HEAD_LENGTH;
            (self.area).line((x - back, y - half), (x - back, y + half), 1, colour);
        }
    }
}
