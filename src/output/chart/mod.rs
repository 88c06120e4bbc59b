//! Charts: a thin layer over plotters, and the pictures of a run.
//!
//! A [`Canvas`] grows downwards, a band at a time, so nothing has to know its height beforehand.
//! A band is an [`Area`], which takes text, boxes and lines, a [`Plot`] or a table of [`Bars`].
//!
//! ```
//! use limsim::output::chart::{Axis, Canvas, Font, Swatch, colour};
//!
//! let mut canvas = Canvas::new(&Font::default(), "Capacity", "Goodput against load.");
//! canvas.legend(Swatch::Line(colour::policy(0)), "shedding");
//! let plot = canvas.plot(300, &Axis::count(2.0), &Axis::count(90.0).in_unit("/s"));
//! plot.line([(0.5, 45.0), (1.0, 88.0), (2.0, 90.0)], colour::policy(0));
//! plot.dot((1.0, 88.0), colour::ALARM);
//! assert!(canvas.finish("sweep.png").png.starts_with(b"\x89PNG"));
//! ```

mod area;
mod axis;
mod bars;
mod bitmap;
mod canvas;
pub mod colour;
mod font;
mod plot;
mod run;

pub use area::{Align, Area, Swatch};
pub use axis::{Axis, amount, round_times};
pub use bars::{Bar, Bars};
pub use canvas::{Canvas, Picture};
pub use colour::Colour;
pub use font::{Font, Style};
pub use plot::{Plot, Steps};
pub use run::{names, pictures};
