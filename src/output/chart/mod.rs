//! Charts: a small drawing toolkit, and the pictures of a run.
//!
//! A [`Canvas`] grows downwards, a band at a time, so nothing has to know its height beforehand.
//! A band holds a [`Plot`], a table of [`Bars`], or plain rectangles and text.
//!
//! ```
//! use limsim::output::chart::{Axis, Bar, Bars, Canvas, Font, colour};
//!
//! let font = Font::default();
//! let mut canvas = Canvas::new(&font, "Time to decide", "Less is better.");
//! let mut bars = Bars::default();
//! bars.column("Nanoseconds", Some(Axis::count(48.0)));
//! bars.row("token-bucket", [Bar::new([(4.0, colour::policy(0))], "4")]);
//! bars.row("sliding-log", [Bar::new([(48.0, colour::policy(1))], "48")]);
//! bars.draw(&mut canvas);
//! assert!(canvas.finish("speed.png").png.starts_with(b"\x89PNG"));
//! ```

mod axis;
mod bars;
mod canvas;
pub mod colour;
mod font;
mod plot;
mod raster;
mod run;

pub use axis::{Axis, amount};
pub use bars::{Bar, Bars};
pub use canvas::{Align, Area, Canvas, Swatch};
pub use colour::Colour;
pub use font::{Font, Style};
pub use plot::Plot;
pub use run::{names, pictures};

/// A chart, as a result file.
#[derive(Debug, Clone)]
pub struct Picture {
    /// Such as `boundary.png`.
    pub file: String,
    /// What it shows, for a reader who cannot see it.
    pub caption: String,
    pub png: Vec<u8>,
}
