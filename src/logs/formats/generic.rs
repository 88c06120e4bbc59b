//! Any table or JSON Lines log, read by the usual names of its columns.

use super::format::{Format, Predicate};

pub const FORMAT: Format = Format {
    key: "key client client_id",
    address: "request.client_ip request.remote_ip request.remote_addr client_host client_ip \
        remote_addr realip_remote_addr client_addr remote_ip remote_address client_address ip \
        ip_address address addr source_ip src_ip c_ip httpRequest.remoteIp req.remoteAddress \
        req.ip downstream_remote_address remote_host remote client",
    connection: "realip_remote_addr",
    account: "account account_id user user_id username remote_user client_username customer \
        customer_id tenant tenant_id api_key",
    target: "path request_uri request_path uri url_path url request_url req.url endpoint request",
    query: "args query_string query",
    method: "method request_method http_method req.method verb",
    host: "host http_host request_host server_name authority",
    status: "status status_code downstream_status elb_status_code http_status response_status \
        response_code res.statusCode response",
    cost: "cost weight",
    user_agent: "agent ua user_agent.original",
    forwarded: "xff forwarded_for x_forwarded proxy_add_x_forwarded_for",
    is_denial: Some(Predicate {
        columns: "limit_req_status limit_conn_status",
        holds: |verdicts| verdicts.contains(&&b"REJECTED"[..]),
    }),
    samples: &[
        (
            "timestamp,client,path,status\n2026-03-04T12:00:00.25Z,ann,/shop?a=1,429",
            "0.25 client=ann path=/shop request_uri=/shop?a=1 status=429 refused",
        ),
        (
            r#"{"msec":"1772625600.750","remote_addr":"192.0.2.1","request":"GET /shop HTTP/1.1","request_time":"0.500","http_user_agent":"a \x22b\x22"}"#,
            r#"0.25 client=192.0.2.1 method=GET path=/shop user-agent=a "b" duration=500000000"#,
        ),
    ],
    ..Format::EMPTY
};

/// The columns that have the text of a program's own message.
pub const MESSAGE_TEXTS: &str = "msg message event";
