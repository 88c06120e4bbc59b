//! `limsim check` on one config.

use super::ZONES;
use crate::support::{Sandbox, csv_rows, repo};

/// Checks a config in which `# name` ends each line that has a mistake. `SLOW` and `FAST` are
/// limits, and `PASS` is an upstream.
#[track_caller]
fn finds_the_marked_mistakes(config: &str) {
    let zones = ZONES.split_inclusive(';').zip(["SLOW", "FAST"]);
    let zones: String = zones
        .filter(|(_, name)| config.contains(name))
        .map(|(zone, _)| zone)
        .collect();
    let config = (zones + config)
        .replace("SLOW", "limit_req zone=slow burst=5;")
        .replace("FAST", "limit_req zone=fast burst=5;")
        .replace("PASS", "proxy_pass http://app;");
    let marked = config
        .lines()
        .zip(1..)
        .filter_map(|(text, line)| Some(format!("{line} {}", text.split_once("# ")?.1)))
        .filter(|mark| !mark.contains("limsim:"));
    let marked: Vec<String> = marked.collect();
    let finished = Sandbox::new()
        .write("a.conf", &config)
        .limsim(&["check", "a.conf", "--format", "csv"]);
    let found = csv_rows(&finished.stdout).into_iter();
    let found: Vec<String> = found
        .map(|row| format!("{} {}", row["line"], row["mistake"]))
        .collect();
    assert_eq!(found, marked, "{config}\n{}", finished.stderr);
    assert!(finished.stdout.starts_with("file,line,mistake,message\n"));
    finished.exits((!marked.is_empty()).into());
}

#[test]
fn a_limit_that_replaces_a_stricter_one() {
    finds_the_marked_mistakes(
        "server { SLOW
           location /a { FAST PASS } # inherited-limit-replaced
           location /b { FAST SLOW PASS }
           location /c { PASS } }
         server { server_name b; FAST location / { SLOW PASS } }",
    );
}

#[test]
fn a_return_before_the_limit() {
    finds_the_marked_mistakes(
        "server {
           location /a { SLOW return 200 ok; } # return-before-limit
           location /b { SLOW rewrite ^ /new permanent; } # return-before-limit
           location /c { SLOW if ($arg_a) { return 204; } PASS }
           location /d { SLOW rewrite ^/d/(.+) /$1 break; return 404; PASS }
           location /e { SLOW location /e/f { PASS } return 404; } }
         server { server_name b; SLOW location = /health { return 200; } }",
    );
}

#[test]
fn a_rewrite_or_a_servers_return_before_the_limit() {
    finds_the_marked_mistakes(
        "server {
           location /a/ { SLOW rewrite ^/a/(.*)$ /i.php?q=$1 last; } # return-before-limit
           location /b/ { SLOW rewrite ^/b/(.*) https://b.test/$1; } # return-before-limit
           location /c/ { SLOW rewrite ^/c/(?!own) /i.php last; PASS }
           location /d/ { SLOW rewrite ^/d/$ /i.php last; PASS }
           location /e/ { SLOW rewrite ^ /same last; }
           location = /same { SLOW PASS } location = /i.php { PASS } }
         server { server_name b; return 301 https://b.test;
           location /a { SLOW PASS } } # return-before-limit
         server { server_name c; error_page 503 @a; return 503; location @a { SLOW PASS } }",
    );
}

#[test]
fn a_comment_allows_a_deliberate_mistake() {
    finds_the_marked_mistakes(
        "server { SLOW
           location /a { FAST } # limsim: allow no-burst, inherited-limit-replaced
           location /b { FAST } # inherited-limit-replaced
           # limsim: allow inherited-limit-replaced
           location /c { FAST } }",
    );
}

#[test]
fn a_config_in_part_is_checked_as_far_as_it_goes() {
    finds_the_marked_mistakes(
        r"server { limit_req zone=site burst=5; limit_conn open 5;
            location /a/ { limit_req zone=api; } # no-burst
            location /b/ { limit_req zone=api burst=5; PASS }
            location ~ ^/b/v1 { limit_req zone=other burst=5; PASS } }",
    );
    let zone = "limit_req_zone $binary_remote_addr zone=a:1m rate=1r/s;";
    finds_the_marked_mistakes(&format!("http {{ {zone} }}"));
    finds_the_marked_mistakes(&format!(
        "http {{ {zone} server {{ }} include conf.d/*.conf; }}"
    ));
}

#[test]
fn zones_without_a_burst_a_user_or_room() {
    finds_the_marked_mistakes(
        "limit_req_zone $binary_remote_addr zone=small:32k rate=1r/s; # zone-too-small
         limit_req_zone $server_name zone=site:32k rate=1r/s;
         limit_req_zone $binary_remote_addr zone=spare:1m rate=1r/s; # zone-unused
         server { limit_req zone=small burst=1;
           limit_req zone=site nodelay; # no-burst
           location /a { PASS } location /b { PASS } }",
    );
    finds_the_marked_mistakes(
        "limit_req_zone $binary_remote_addr zone=for_other_files:1m rate=1r/s;",
    );
}

#[test]
fn a_proxy_that_is_not_trusted() {
    finds_the_marked_mistakes(
        "limit_req_zone $host zone=host:1m rate=1r/s;
         server { SLOW real_ip_header X-Forwarded-For; } # real-ip-missing
         server { server_name b; SLOW listen 81 proxy_protocol; } # real-ip-missing
         server { server_name c; SLOW real_ip_header X-Real-IP; set_real_ip_from 10.0.0.0/8; }
         server { server_name e; SLOW listen 82 proxy_protocol; set_real_ip_from 10.0.0.0/8; } # real-ip-missing
         server { server_name d; limit_req zone=host burst=1; real_ip_header X-Real-IP; }",
    );
}

#[test]
fn a_key_that_a_client_can_leave_out() {
    finds_the_marked_mistakes(
        r#"limit_req_zone $http_x_key zone=a:1m rate=1r/s; # empty-key
           limit_req_zone $cookie_id$arg_id zone=b:1m rate=1r/s; # empty-key
           limit_req_zone $http_x_key zone=required:1m rate=1r/s;
           limit_req_zone $http_x_key zone=covered:1m rate=1r/s;
           map $http_x_key $anonymous { "" $binary_remote_addr; }
           limit_req_zone $anonymous zone=anonymous:1m rate=9r/s;
           limit_req_zone $binary_remote_addr$arg_id zone=both:1m rate=1r/s;
           limit_req_zone $http_host zone=host:1m rate=1r/s;
           limit_req_zone $http_authorization zone=user:1m rate=1r/s;
           server {
             location /f { limit_req zone=user burst=1; auth_basic a; }
             location /g { limit_req zone=required burst=1; auth_request /auth; }
             location /a { limit_req zone=a burst=1; FAST }
             location /b { limit_req zone=b burst=1; }
             location /c { limit_req zone=required burst=1; if ($http_x_key = "") { return 401; } }
             location /d { limit_req zone=covered burst=1; limit_req zone=anonymous burst=1; }
             location /e { limit_req zone=both burst=1; limit_req zone=host burst=1; } }"#,
    );
}

#[test]
fn a_regular_expression_that_takes_limited_requests() {
    finds_the_marked_mistakes(
        r"server { location /admin/ { SLOW PASS }
            location ~ \.php$ { PASS } } # regex-shadows-limit
          server { server_name b; location /api/ { SLOW PASS }
            location ~ ^/api/v\d+/ { PASS } } # regex-shadows-limit
          server { server_name c; location /downloads/ { SLOW }
            location ~* \.(zip|pdf)$ { expires 1d; } } # regex-shadows-limit
          server { server_name d; location /login { SLOW PASS }
            location ~ ^/(login|logout) { FAST PASS } } # regex-shadows-limit
          server { server_name e; location ^~ /admin/ { SLOW PASS } location ~ \.php$ { PASS } }
          server { server_name f; location /admin/ { SLOW PASS } location ~ \.php$ { SLOW PASS } }
          server { server_name g; location / { SLOW PASS } location /api/ { SLOW PASS }
            location ~* \.(css|js|json|png)$ { PASS } location ~ /\. { deny all; }
            location ~ ^/api/search { FAST PASS } location ~ ^/health { PASS } }",
    );
}

#[test]
fn a_limit_after_an_internal_redirect() {
    finds_the_marked_mistakes(
        r"server { location /a { FAST
              try_files $uri /index.php$is_args$args; } # limit-after-redirect
            location /b { FAST
              error_page 404 = @app; } # limit-after-redirect
            location /c { try_files $uri @app; }
            location /d { SLOW try_files $uri @app; }
            location /e { FAST PASS error_page 429 503 @app; }
            location = /index.php { SLOW PASS } location @app { SLOW PASS } }
          server { server_name b; FAST error_page 404 /404.html; location /login { SLOW } }",
    );
}

#[test]
fn a_variable_as_the_value_of_a_geo() {
    finds_the_marked_mistakes(
        r#"geo $key { 10.0.0.0/8 "";
             default $binary_remote_addr; } # geo-value-is-literal
           geo $price { default $5; }
           limit_req_zone $key zone=a:1m rate=1r/s; limit_req zone=a burst=1;"#,
    );
}

#[test]
fn the_mistakes_of_haproxy() {
    finds_the_marked_mistakes(
        "frontend a
           stick-table type ip size 1k expire 5s store gpc0,http_req_rate(10s) # expire-shorter-than-period
           acl fast sc0_http_req_rate gt 9
           http-request deny if fast # track-after-deny
           http-request track-sc0 src
           http-request deny if fast
           http-request deny if { sc_http_req_rate(1) gt 9 } # track-after-deny
           default_backend c
         frontend b
           stick-table type ip size 1k expire 10s store http_req_rate(10s)
           http-request deny if { sc0_http_req_rate gt 9 } or { src_http_req_rate gt 9 }
           tcp-request connection track-sc0 src
           tcp-request content reject if { sc1_http_req_rate gt 9 } # track-after-deny
           http-request track-sc1 src
         backend c
           http-request deny if { sc0_http_req_rate gt 9 }",
    );
}

#[test]
fn each_route_is_listed_with_the_limits_that_apply_to_it() {
    let check = |config: &str| {
        Sandbox::new().limsim(&[
            "check",
            repo("tests/configs").join(config).to_str().unwrap(),
        ])
    };
    check("nginx-try-files/nginx.conf")
        .exits(1)
        .says("nginx.conf:38: limit-after-redirect")
        .says("php: 2 a second per client address, plus a burst of 5 at once (if there is no such file)")
        .says("none: it answers 429 first");
    check("haproxy-two-tables/haproxy.cfg")
        .exits(0)
        .says("st_all: deny above 15 requests in 10s per src unless office or static");
}
