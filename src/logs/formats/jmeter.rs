//! The results of JMeter, as CSV or as XML. By default, `timeStamp` is when a request began.

use super::format::{Format, Predicate, Shape, Time};
use crate::logs::config::TimeUnit;

const TRANSACTION: &[u8] = b"Number of samples in transaction";

pub const HTTP: Format = Format {
    title: "JMeter results",
    shape: Shape::Columns("timeStamp elapsed label"),
    time: Time::Start("timeStamp"),
    duration: "elapsed",
    duration_unit: |_| TimeUnit::Ms,
    target: "URL label",
    method: "method",
    status: "responseCode",
    // A transaction's row sums other rows. It has no URL, and nor has a step that sends nothing.
    is_request: Some(Predicate {
        columns: "URL responseMessage",
        holds: |[url, message, _]| {
            !matches!(url, b"" | b"null") && !message.starts_with(TRANSACTION)
        },
    }),
    samples: &[
        (
            "timeStamp,elapsed,label,responseCode,URL
1772625600250,111,cart,429,https://example.com/shop\n1772625600250,900,journey,200,null",
            "0.25 host=example.com path=/shop status=429 duration=111000000 refused",
        ),
        (
            r#"<?xml version="1.0" encoding="UTF-8"?>
<testResults version="1.2">
<sample t="900" ts="1772625600200" lb="journey" rc="200">
  <httpSample t="111" ts="1772625600250" lb="a &quot;b&quot;" rc="200">
    <method class="java.lang.String">GET</method>
    <java.net.URL>https://example.com/shop?a=1&amp;b=2</java.net.URL>
  </httpSample>
</sample>
</testResults>"#,
            "0.25 method=GET host=example.com path=/shop request_uri=/shop?a=1&b=2 status=200 duration=111000000",
        ),
    ],
    ..Format::EMPTY
};

/// No row has a URL if JMeter was told not to save it, or tested another protocol such as gRPC.
pub const OTHER: Format = Format {
    target: "label",
    is_request: Some(Predicate {
        columns: "responseMessage",
        holds: |[message, ..]| !message.starts_with(TRANSACTION),
    }),
    samples: &[(
        "timeStamp,elapsed,label,URL\n1772625600250,1,GetCart,null",
        "0.25 path=GetCart duration=1000000",
    )],
    ..HTTP
};
