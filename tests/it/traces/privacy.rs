//! Credentials reach no output, and ordinary text stays readable.

use itertools::Itertools;
use limsim::privacy::{hide_addresses, hide_credentials};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;

use super::*;

const TOKEN: &str = "tok_example_4f9a0c27e1b85d63a7f2";
const OTHER_TOKEN: &str = "Zk3Qm9XbT7wLp2RvN8cY5hJd";

#[test]
fn a_credential_is_hidden_wherever_it_stands() {
    // The part between the angle brackets must go.
    for marked in [
        "<tok_example_4f9a0c27e1b85d63a7f2>",
        "/reset-password/<9f8e7d6c5b4a39281706f5e4d3c2b1a0>",
        "/reset-password/<s3cr3tvalue>",
        "/cb%3Faccess_token=<s3cr3tvalue>",
        "/go?to=%2Fcb%253Ftoken%253D<swordfish>",
        "/maps?zoom=3&key=<swordfish>&lang=de",
        "/a;jsessionid=<swordfish>/b",
        "/hooks/<550e8400-e29b-41d4-a716-446655440000>",
        "sk_live_<exampleexample>",
        "key-<abcdefghijklmnopqrstuvwxyz>",
        "<AKIAIOSFODNN7EXAMPLE>",
        "<wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY>",
        "<eyJhbGciOiJub25lIn0.e30.c2ln>",
        "curl -H 'Authorization: <Token swordfish>'",
        "X-Api-Key: <swordfish>",
        "sent Bearer <swordfish> twice",
        "Basic <YW5uOnB3>",
        "https://ann:<swordfish>@example.com/",
        "password = \"<correct horse>\"",
        "{\"client_secret\":\"<swordfish>\"}",
        "when.api_key=<swordfish> burst=5",
        "when = { token = [\"<swordfish>\", \"<marlin>\"] }",
    ] {
        let text = marked.replace(['<', '>'], "");
        let hidden = hide_credentials(&text);
        for secret in marked.split(['<', '>']).skip(1).step_by(2) {
            let pieces = secret.split([' ', '/', '.', '-']);
            assert!(pieces.into_iter().all(|p| !hidden.contains(p)), "{hidden}");
        }
        assert_eq!(hide_credentials(&hidden), hidden, "it is hashed only once");
    }
}

#[test]
fn ordinary_text_stays_as_it_is() {
    for text in [
        "2001:db8:85a3:8d3:1319:8a2e:370:7348",
        "ec2-203-0-113-25.compute-1.amazonaws.com",
        "ann.smith1987@example.com",
        "checkout-7d9f8b6c5d-x2k4p",
        "customer_00000000000000012345",
        "/api/v2/getUserByIdAndOrganizationName",
        "/product/Samsung-Galaxy-A7-2018-SM-A750F-DS-128GB-4G-LTE",
        "/static/main.3f9a0c27e1b85d63a7f2.js",
        "/oauth2/token/introspect",
        "/image/60844/productModel/200x200",
        "/wiki/%D8%A7%DB%8C%D8%B1%D8%A7%D9%86%20%D8%B2%D9%85%DB%8C%D9%86",
        "Mozilla/5.0 (Linux; Android 8.0.0; SAMSUNG SM-G950F Build/R16NW) AppleWebKit/537.36",
        "token-bucket10: rejected 5 of the Basic Plan, by its bearer token",
        "token-bucket rate=5/s key=api_key when.token=* max_tokens=1000",
        "limit_req_zone $http_x_api_key zone=api_key:10m rate=10r/s;",
        "2026-03-14T13:05:09.123456789Z",
    ] {
        assert_eq!(hide_credentials(text), text);
    }
}

#[test]
fn nearly_all_random_keys_are_recognised_without_a_hint() {
    let (digits, small) = ("0123456789", "abcdefghijklmnopqrstuvwxyz");
    let capitals = small.to_uppercase();
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    for alphabet in [
        format!("{digits}abcdef"),
        format!("{digits}{small}"),
        format!("{digits}{small}{capitals}"),
        format!("{digits}{small}{capitals}-_"),
        format!("{digits}{small}{capitals}+/"),
    ] {
        let letters = alphabet.chars().collect_vec();
        for (length, most_missed) in [(20, 60), (32, 15), (44, 15)] {
            let key = |_| String::from_iter(letters.choose_iter(&mut random).unwrap().take(length));
            let keys = (0..500).map(key);
            let missed = keys.filter(|key| hide_credentials(key) == *key).count();
            assert!(
                missed <= most_missed,
                "{missed} of {length} from {alphabet}"
            );
        }
    }
}

#[test]
fn mail_addresses_are_addresses() {
    for (text, expected) in [
        ("/users/ann@example.com/orders", "/users/(address)/orders"),
        ("/u/ann%2Bshop%40example.co.uk", "/u/(address)"),
        ("/u/ann%2540example.com", "/u/(address)"),
        ("script/1 (josé@example.com)", "script/1 ((address))"),
        ("/logo@2x.png", "/logo@2x.png"),
        ("/npm/react@18.2.0/index.js", "/npm/react@18.2.0/index.js"),
    ] {
        assert_eq!(hide_addresses(text), expected);
    }
}

/// Runs a command, and asserts that nothing it prints or writes has any of `secrets`.
#[track_caller]
fn assert_hidden(sandbox: &Sandbox, arguments: &[&str], status: i32, secrets: &[&str]) {
    let finished = sandbox.limsim(arguments).exits(status);
    let files = sandbox.path("out").read_dir().into_iter().flatten();
    let written = files.map(|file| std::fs::read(file.unwrap().path()).unwrap());
    for bytes in written.chain([finished.stdout.into(), finished.stderr.into()]) {
        let text = String::from_utf8_lossy(&bytes);
        let leaked = secrets.iter().find(|&secret| text.contains(secret));
        assert_eq!(leaked, None, "{arguments:?}: {text:.2000}");
    }
}

#[test]
fn no_command_shows_a_token_from_a_log_or_from_its_user() {
    let sandbox = Sandbox::new();
    let rows = format!("0.1,{TOKEN},/a/{OTHER_TOKEN}\n0.2,{OTHER_TOKEN},/cb%3Fq=swordfish\n");
    sandbox.write("a.csv", format!("time,key,path\n{}", rows.repeat(3)));
    let spec = format!("nginx rate=1r/s except_clients={TOKEN}");
    let scenario = format!(
        "traffic = [{{ shape = 'trace', file = 'a.csv' }}] # {OTHER_TOKEN} is ours
         limiter = [{{ algorithm = 'nginx', rate = '1/s', except_clients = ['{TOKEN}'] }}]"
    );
    sandbox.write("a.toml", &scenario);
    sandbox.write("bad.toml", scenario.replace("1/s", "soon"));
    let burst = format!("burst count=2 path=/a/{TOKEN}");
    let secrets = [&TOKEN[12..22], &OTHER_TOKEN[..10], "swordfish"];
    for (arguments, status) in [
        (&["run", "bad.toml"][..], 2),
        (&["replay", "a.csv", "--seed", TOKEN], 2),
        (
            &[
                "try",
                "-l",
                "nginx rate=1r/s key=path",
                "-t",
                &burst,
                "--format=json",
            ],
            0,
        ),
        (&["run", "a.toml", "--out=out"], 0),
        (
            &["replay", "a.csv", "-l", &spec, "--decisions", "--out=out"],
            0,
        ),
    ] {
        assert_hidden(&sandbox, arguments, status, &secrets);
    }
    let clients = sandbox.csv("out/clients.csv");
    assert_eq!(
        [&clients[0]["rejected"], &clients[1]["rejected"]],
        ["2", "0"]
    );
    assert_ne!(clients[0]["client"], clients[1]["client"]);
}

#[test]
fn anonymized_results_show_no_mail_address() {
    let sandbox = Sandbox::new();
    let line = log_line(
        "192.0.2.1",
        0,
        "/u/ann%40example.com",
        "\"job (bo@example.com)\"",
    );
    sandbox.write("a.log", line.repeat(3));
    let arguments = [
        "replay",
        "a.log",
        "-l",
        "nginx rate=1r/m",
        "--anonymize",
        "--out=out",
    ];
    assert_hidden(&sandbox, &arguments, 0, &["example.com"]);
}
