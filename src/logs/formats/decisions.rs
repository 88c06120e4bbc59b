//! limsim's own `decisions.csv`. Its `start_time` is that of the original log, if there was one, so
//! only `time_s` says when each attempt was sent.

use super::format::{Format, Shape, Time};
use super::generic;

pub const FORMAT: Format = Format {
    title: "limsim decisions",
    shape: Shape::Columns("time_s decision delay_us retry_after_s"),
    time: Time::Start("time_s"),
    samples: &[(
        "time_s,key,decision,delay_us,retry_after_s,start_time,path
1772625600.25,ann,admit,0,,2026-01-01T00:00:00Z,/shop",
        "0.25 client=ann path=/shop",
    )],
    ..generic::FORMAT
};
