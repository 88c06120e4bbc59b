use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Seek, Write};
use std::path::Path;

use limsim::output::folder::{FolderError, Kind, Staging, file_stem};
use limsim::output::manifest::Manifest;
use proptest::prelude::*;

use crate::support::{Sandbox, seeded};

pub fn publish(folder: &Path, kind: Kind, files: &[(&str, &[u8])]) -> Result<(), FolderError> {
    let staging = Staging::begin(folder)?;
    for (name, content) in files {
        staging.write(name, content)?;
    }
    staging.commit(kind)
}

/// Writes the named files, each holding `content`, to `out`.
fn run(sandbox: &Sandbox, names: &[&str], content: &str) -> Result<(), FolderError> {
    let files: Vec<_> = names
        .iter()
        .map(|&name| (name, content.as_bytes()))
        .collect();
    publish(&sandbox.path("out"), Kind::Simulation, &files)
}

/// Everything in `out`, hidden entries included.
fn contents(sandbox: &Sandbox) -> BTreeMap<String, Option<String>> {
    let entries = fs::read_dir(sandbox.path("out")).unwrap();
    let read = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().unwrap();
        (name, fs::read_to_string(entry.path()).ok())
    };
    entries.map(|entry| read(entry.unwrap())).collect()
}

fn names(sandbox: &Sandbox) -> Vec<String> {
    contents(sandbox).into_keys().collect()
}

#[track_caller]
fn assert_refused(sandbox: &Sandbox, cause: &str) {
    let before = contents(sandbox);
    let error = run(sandbox, &["a.csv", "b.csv"], "new").unwrap_err();
    assert!(error.to_string().contains(cause), "{error}");
    assert_eq!(contents(sandbox), before);
}

#[test]
fn a_run_replaces_its_own_files_and_leaves_the_rest() {
    let sandbox = Sandbox::new();
    run(&sandbox, &["a.csv", "stale.csv", "edited.csv"], "old\n").unwrap();
    sandbox.write("out/notes.txt", "mine");
    sandbox.write("out/edited.csv", "mine");
    // As Git checks it out on Windows.
    sandbox.write("out/a.csv", "old\r\n");
    run(&sandbox, &["a.csv"], "new").unwrap();
    assert_eq!(
        names(&sandbox),
        ["a.csv", "edited.csv", "manifest.json", "notes.txt"]
    );
    assert_eq!(sandbox.read("out/a.csv"), "new");
}

#[test]
fn the_manifest_does_not_depend_on_order_threads_or_history() {
    let (plain, threaded) = (Sandbox::new(), Sandbox::new());
    run(&plain, &["b.csv", "a.csv"], "same").unwrap();
    run(&threaded, &["c.csv"], "old").unwrap();
    let staging = Staging::begin(threaded.path("out")).unwrap();
    std::thread::scope(|scope| {
        for name in ["a.csv", "b.csv"] {
            let staging = &staging;
            scope.spawn(move || {
                let mut scratch = staging.scratch().unwrap();
                scratch.write_all(b"same").unwrap();
                scratch.rewind().unwrap();
                std::io::copy(&mut scratch, &mut staging.create(name).unwrap()).unwrap();
            });
        }
    });
    staging.commit(Kind::Simulation).unwrap();
    assert_eq!(contents(&plain), contents(&threaded));
    let json: serde_json::Value = plain.read("out/manifest.json").parse().unwrap();
    assert_eq!(json["format_version"], 1);
    assert_eq!(json["files"], serde_json::json!(["a.csv", "b.csv"]));
}

#[test]
fn a_users_file_is_never_overwritten() {
    let sandbox = Sandbox::new();
    sandbox.write("out/b.csv", "mine");
    assert_refused(&sandbox, "b.csv was not written by limsim");
    run(&sandbox, &["a.csv"], "old").unwrap();
    assert_refused(&sandbox, "b.csv was not written by limsim");
    sandbox.write("out/a.csv", "own");
    assert_refused(&sandbox, "a.csv has changed");
}

#[test]
fn a_file_in_the_way_is_refused_before_the_work_and_after_it() {
    let sandbox = Sandbox::new();
    run(&sandbox, &["a.csv", "b.csv"], "old").unwrap();
    sandbox.write("out/b.csv", "own").write("out/c.csv", "mine");
    let reserve = |name| Staging::begin(sandbox.path("out"))?.reserve([name]);
    assert!(matches!(reserve("b.csv"), Err(FolderError::Changed(_))));
    assert!(matches!(reserve("c.csv"), Err(FolderError::Foreign(_))));
    let staging = reserve("a.csv").unwrap();
    staging.write("a.csv", "new").unwrap();
    sandbox.write("out/a.csv", "edited meanwhile");
    assert!(matches!(
        staging.commit(Kind::Timing),
        Err(FolderError::Changed(_))
    ));
}

#[test]
fn a_manifest_that_cannot_be_trusted_is_refused() {
    let sandbox = Sandbox::new();
    run(&sandbox, &["a.csv"], "old").unwrap();
    sandbox.write("outside.csv", "old");
    let ours = sandbox.read("out/manifest.json");
    let absolute = serde_json::json!(sandbox.path("outside.csv")).to_string();
    for (manifest, cause) in [
        (r#"{"files": ["a.csv"]}"#.into(), "not written by limsim"),
        (ours[..ours.len() - 9].into(), "damaged"),
        (ours.replace("a.csv", "../outside.csv"), "not the name"),
        (ours.replace("\"a.csv\"", &absolute), "not the name"),
        (ours.replace("n\": 1", "n\": 2"), "format version 2"),
    ] {
        sandbox.write("out/manifest.json", manifest);
        assert_refused(&sandbox, cause);
    }
    assert_eq!(sandbox.read("outside.csv"), "old");
}

#[test]
fn no_name_leaves_the_folder_and_a_failure_leaves_no_folder() {
    let sandbox = Sandbox::new();
    for name in ["../a", "/a", r"..\a", "c:a", "..", "", "Manifest.json"] {
        let error = publish(&sandbox.path("out/deep"), Kind::Timing, &[(name, b"")]);
        assert!(matches!(error, Err(FolderError::BadName(_))), "{name}");
    }
    assert!(!sandbox.path("out").exists());
    sandbox.write("out", "a file");
    assert!(run(&sandbox, &["a.csv"], "new").is_err());
    assert_eq!(sandbox.read("out"), "a file");
}

#[test]
fn only_one_run_writes_to_a_folder_at_a_time() {
    let sandbox = Sandbox::new();
    let first = Staging::begin(sandbox.path("out")).unwrap();
    first.write("a.csv", "first").unwrap();
    assert!(run(&sandbox, &["a.csv"], "second").is_err());
    first.commit(Kind::Simulation).unwrap();
    assert_eq!(sandbox.read("out/a.csv"), "first");
}

#[test]
fn safe_names_stay_as_they_are() {
    for name in ["counter", "令牌桶", "burst 1.5x (new)", "console"] {
        assert_eq!(file_stem(name), name);
    }
    assert!(file_stem("网关/限流").starts_with("网关_限流~"));
    for device in ["nul", "COM1", "aux.v2"] {
        assert!(file_stem(device).starts_with('_'), "{device}");
    }
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn any_names_become_distinct_files(
        wanted in prop::collection::btree_set(r"[a_./\\:~ \x00\n桶]{0,4}|桶{90}[ab]", 1..20),
    ) {
        let sandbox = Sandbox::new();
        let stems: Vec<String> = wanted.iter().map(|name| file_stem(name)).collect();
        run(&sandbox, &stems.iter().map(String::as_str).collect::<Vec<_>>(), "").unwrap();
        prop_assert_eq!(names(&sandbox).len(), wanted.len() + 1);
    }
}

#[cfg(unix)]
mod unix {
    use std::io::{BufRead, BufReader};
    use std::os::unix::fs::symlink;
    use std::process::{Child, Command, Stdio};

    use limsim::output::folder::on_interrupt;

    use super::*;

    #[test]
    fn links_are_never_followed() {
        for name in ["a.csv", "b.csv", "manifest.json", ".limsim-staging"] {
            let sandbox = Sandbox::new();
            run(&sandbox, &["a.csv"], "old").unwrap();
            sandbox.write("outside/new/file", "old");
            let link = sandbox.path("out").join(name);
            _ = fs::remove_file(&link);
            let is_file = !name.starts_with('.');
            let target = if is_file {
                "outside/new/file"
            } else {
                "outside"
            };
            symlink(sandbox.path(target), link).unwrap();
            assert_refused(&sandbox, if is_file { name } else { "cannot write" });
            assert_eq!(sandbox.read("outside/new/file"), "old");
        }
    }

    /// The process that the tests below interrupt, starve and kill.
    #[test]
    #[ignore = "runs only as the child of another test"]
    fn writer() {
        let Ok(role) = std::env::var("WRITER_ROLE") else {
            return;
        };
        let staging = Staging::begin("out").unwrap();
        // Small enough to stay in the buffer, so that a full disk shows only when it is dropped.
        write!(staging.create("a.csv").unwrap(), "{:9000}", "new").unwrap();
        let (interrupted, interruption) = std::sync::mpsc::channel();
        if role == "hook" {
            on_interrupt(move || interrupted.send(()).unwrap());
        }
        eprintln!("ready");
        match role.as_str() {
            "hook" => interruption.recv().unwrap(),
            "wait" => _ = std::io::stdin().read(&mut [0]),
            _ => {}
        }
        staging.commit(Kind::Partial).unwrap();
        if role == "repeat" {
            for content in ["one", "two"].repeat(10_000) {
                let files = ["a", "b", "c", "d", content].map(|name| (name, content.as_bytes()));
                publish("out".as_ref(), Kind::Simulation, &files).unwrap();
            }
        }
    }

    fn start(sandbox: &Sandbox, role: &str, shell_setup: &str) -> Child {
        let mut child = Command::new("sh")
            .args(["-c", &format!("{shell_setup} exec \"$0\" \"$@\"")])
            .arg(std::env::current_exe().unwrap())
            .args([
                "folder::unix::writer",
                "--exact",
                "--ignored",
                "--nocapture",
            ])
            .env("WRITER_ROLE", role)
            .current_dir(sandbox.path(""))
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut line = String::new();
        let mut stderr = BufReader::with_capacity(1, child.stderr.as_mut().unwrap());
        stderr.read_line(&mut line).unwrap();
        assert_eq!(line, "ready\n");
        child
    }

    fn interrupt(mut child: Child) -> Option<i32> {
        let _kept_open = child.stdin.take();
        let kill = format!("kill -INT {}", child.id());
        Command::new("sh").args(["-c", &kill]).status().unwrap();
        child.wait().unwrap().code()
    }

    fn with_results() -> (Sandbox, BTreeMap<String, Option<String>>) {
        let sandbox = Sandbox::new();
        run(&sandbox, &["a.csv", "b.csv"], "old").unwrap();
        let before = contents(&sandbox);
        (sandbox, before)
    }

    #[test]
    fn ctrl_c_leaves_the_previous_results() {
        let (sandbox, before) = with_results();
        assert_eq!(interrupt(start(&sandbox, "wait", "")), Some(130));
        assert_eq!(contents(&sandbox), before);
    }

    #[test]
    fn a_hook_takes_over_ctrl_c() {
        let sandbox = Sandbox::new();
        assert_eq!(interrupt(start(&sandbox, "hook", "")), Some(0));
        let manifest = Manifest::read(&sandbox.path("out")).unwrap().unwrap();
        assert_eq!(manifest.kind, Kind::Partial);
    }

    #[test]
    fn a_full_disk_leaves_the_previous_results() {
        let (sandbox, before) = with_results();
        let child = start(&sandbox, "commit", "trap '' XFSZ; ulimit -f 4;");
        let stderr = child.wait_with_output().unwrap().stderr;
        let stderr = String::from_utf8(stderr).unwrap();
        assert!(stderr.contains("out/a.csv"), "{stderr}");
        assert_eq!(contents(&sandbox), before);
    }

    #[test]
    fn a_kill_at_any_moment_leaves_a_folder_that_the_next_run_can_use() {
        let (sandbox, before) = with_results();
        for round in 0..40 {
            let mut child = start(&sandbox, "repeat", "");
            std::thread::sleep(std::time::Duration::from_micros(round * 97));
            child.kill().unwrap();
            child.wait().unwrap();
            run(&sandbox, &["a.csv", "b.csv"], "old").unwrap();
            assert_eq!(contents(&sandbox), before);
        }
    }
}
