//! The colours of all charts.

pub use plotters::style::RGBColor as Colour;

pub const BACKGROUND: Colour = Colour(255, 255, 255);
pub const TEXT: Colour = Colour(28, 33, 40);
/// The colour of text that explains.
pub const MUTED: Colour = Colour(92, 101, 112);
pub const GRID: Colour = Colour(232, 235, 238);
/// The colour of what a policy is measured against, such as the load that was offered.
pub const NEUTRAL: Colour = Colour(211, 215, 221);
/// The colour of what went wrong. No policy has it.
pub const ALARM: Colour = Colour(204, 51, 17);

/// The colours of policies. They are from the palettes of Okabe and Ito and of Paul Tol, which are
/// made for all kinds of colour vision, without the yellows that are faint on white.
const POLICIES: [Colour; 8] = [
    Colour(0, 114, 178),
    Colour(230, 159, 0),
    Colour(0, 158, 115),
    Colour(204, 121, 167),
    Colour(86, 180, 233),
    Colour(51, 34, 136),
    Colour(153, 153, 51),
    Colour(136, 34, 85),
];

/// How many policies can be told apart by colour alone.
pub const DISTINCT: usize = POLICIES.len();

/// The colour of the policy with this index. Past [`DISTINCT`] they repeat, so label what has one.
pub fn policy(index: usize) -> Colour {
    POLICIES[index % DISTINCT]
}

/// The colour that is `share` of the way from `from` to `to`.
pub fn blend(from: Colour, to: Colour, share: f64) -> Colour {
    let channel = |from: u8, to: u8| {
        (f64::from(from) + (f64::from(to) - f64::from(from)) * share).round() as u8
    };
    Colour(
        channel(from.0, to.0),
        channel(from.1, to.1),
        channel(from.2, to.2),
    )
}

/// How unlike two colours are.
pub fn distance(a: Colour, b: Colour) -> u32 {
    let square = |a: u8, b: u8| u32::from(a.abs_diff(b)).pow(2);
    square(a.0, b.0) + square(a.1, b.1) + square(a.2, b.2)
}

/// A paler shade, for the lesser of two parts.
pub fn pale(colour: Colour) -> Colour {
    blend(BACKGROUND, colour, 0.5)
}

/// The colour of text that can be read on `background`.
pub fn text_on(background: Colour) -> Colour {
    let Colour(red, green, blue) = background;
    let brightness = 3 * u32::from(red) + 6 * u32::from(green) + u32::from(blue);
    if brightness > 1_400 { TEXT } else { BACKGROUND }
}
