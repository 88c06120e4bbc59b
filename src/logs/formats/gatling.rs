//! Gatling's `simulation.log`, which was text up to version 3.11.

use super::format::{Format, Shape, Time};

pub const FORMAT: Format = Format {
    title: "Gatling log",
    shape: Shape::Templates(&[
        "REQUEST\t$group\t$name\t$start\t$end\t$result",
        // Versions 3.0 to 3.3, and then 2.2 and 2.3.
        "REQUEST\t$user\t$group\t$name\t$start\t$end\t$result",
        "REQUEST\t$scenario\t$user\t$group\t$name\t$start\t$end\t$result",
    ]),
    time: Time::Start("start"),
    // Gatling logs the name that the script gave to a request, which is often its path.
    target: "name",
    has_messages: true,
    samples: &[
        (
            "RUN\tShop\tshop\t1772625590000\t \t3.5.1
REQUEST\t\t/shop\t1772625600250\t1772625600900\tOK\t \nUSER\tbrowse\tEND\t1772625601000",
            "0.25 path=/shop",
        ),
        (
            "REQUEST\t7\tcart\t/shop\t1772625600250\t1772625600900\tKO\tfound 429",
            "0.25 path=/shop",
        ),
    ],
    ..Format::EMPTY
};
