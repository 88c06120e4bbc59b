//! The server access log of Amazon S3. Its time is when the request was received.

use super::format::{Format, Predicate, Shape, Time};
use crate::logs::config::TimeUnit;

pub const FORMAT: Format = Format {
    title: "S3 access log",
    shape: Shape::Templates(&[
        "$bucket_owner $bucket [$time_local] $remote_ip $requester $request_id $operation $object \
         \"$request\" $status $error_code $bytes_sent $object_size $duration $turn_around_time \
         \"$referer\" \"$user_agent\"",
    ]),
    time: Time::Start("time_local"),
    duration: "duration",
    duration_unit: |_| TimeUnit::Ms,
    address: "remote_ip",
    account: "requester",
    target: "request",
    status: "status",
    // S3 also logs its own work, such as expiring objects, and each object of a batch or a copy.
    // Such a line has a dash for its request, with or without quotes.
    has_messages: true,
    is_request: Some(Predicate {
        columns: "request",
        holds: |[request, ..]| request != b"-",
    }),
    samples: &[(
        r#"ab12 shop [04/Mar/2026:11:00:00 +0000] - AmazonS3 7A53 S3.EXPIRE.OBJECT a.txt "-" - - - 9 - - "-" "-" -
ab12 shop [04/Mar/2026:12:00:00 +0000] 192.0.2.1 ann 7A54 REST.GET.OBJECT a.txt "GET /a.txt HTTP/1.1" 503 SlowDown 61 - 7000 - "-" "curl/8" - x= SigV4
ab12 shop [04/Mar/2026:12:00:01 +0000] 192.0.2.1 ann 7A55 BATCH.DELETE.OBJECT a.txt - 204 - - 9 - - - - -"#,
        "0 client=192.0.2.1 account=ann method=GET path=/a.txt status=503 user-agent=curl/8 duration=7000000000 refused",
    )],
    ..Format::EMPTY
};
