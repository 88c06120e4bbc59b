//! Lines that end in a carriage return alone, as some spreadsheets on a Mac save them.

use super::wrapper::{Kind, Unwrap, Wrapper};

pub const WRAPPER: Wrapper = Wrapper {
    title: "lines that end in carriage returns",
    kind: Kind::Lines,
    fits: |head| !head.contains(&b'\n') && head.contains(&b'\r'),
    is_certain: true,
    start: || Box::new(CarriageReturns),
};

struct CarriageReturns;

impl Unwrap for CarriageReturns {
    fn feed(&mut self, text: &[u8], out: &mut Vec<u8>) -> usize {
        out.extend(text.iter().map(|&c| if c == b'\r' { b'\n' } else { c }));
        text.len()
    }
}
