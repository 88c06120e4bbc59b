//! What people expect of any command-line tool, and of its manual.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::CommandFactory;
use limsim::cli::Cli;
use serde_json::Value;

use crate::support::{Sandbox, csv_rows, repo};

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    entries
        .flat_map(|path| {
            if path.is_dir() {
                files_in(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap().to_str().unwrap().to_owned()
}

#[test]
fn init_writes_every_shipped_file_and_never_overwrites() {
    let mut written = BTreeSet::new();
    for example in csv_rows(
        &Sandbox::new()
            .limsim(&["init", "--list", "--format", "csv"])
            .exits(0)
            .stdout,
    ) {
        let sandbox = Sandbox::new();
        sandbox.limsim(&["init", &example["example"]]).exits(0);
        let files = files_in(&sandbox.path(""));
        for scenario in files
            .iter()
            .filter(|file| file.extension() == Some("toml".as_ref()))
        {
            limsim::scenario::Plan::read(scenario)
                .unwrap()
                .load()
                .unwrap();
        }
        let main = files
            .iter()
            .max_by_key(|file| file.extension() == Some("toml".as_ref()))
            .unwrap();
        std::fs::write(main, "mine").unwrap();
        sandbox
            .limsim(&["init", &example["example"]])
            .exits(2)
            .says("exists already");
        assert_eq!(std::fs::read_to_string(main).unwrap(), "mine");
        written.extend(files.iter().map(|file| file_name(file)));
    }
    assert_eq!(
        written,
        files_in(&repo("scenarios"))
            .iter()
            .map(|file| file_name(file))
            .collect()
    );
}

#[test]
fn every_help_has_an_example_and_no_colour_when_asked() {
    for command in Cli::command().get_subcommands() {
        let name = command.get_name();
        let output = Sandbox::new()
            .command(&[name, "--help"])
            .env("NO_COLOR", "1")
            .env("CLICOLOR_FORCE", "1")
            .output()
            .unwrap();
        let help = String::from_utf8(output.stdout).unwrap();
        let examples = help
            .split_once("Example")
            .unwrap_or_else(|| panic!("{help}"))
            .1;
        assert!(
            examples.contains(&format!("limsim {name}")) && !help.contains('\x1b'),
            "{help}"
        );
    }
}

#[test]
fn completions_know_the_flags() {
    Sandbox::new()
        .limsim(&["completions", "bash"])
        .exits(0)
        .says("--decisions");
}

/// The keys in `value` that `schema` does not list.
fn unknown_keys(value: &toml::de::DeValue<'_>, schema: &Value) -> Vec<String> {
    if let Some(items) = value.as_array() {
        return items
            .iter()
            .flat_map(|item| unknown_keys(item.get_ref(), &schema["items"]))
            .collect();
    }
    let Some(table) = value.as_table() else {
        return Vec::new();
    };
    let tag = schema["required"][0].as_str().unwrap_or_default();
    let chosen = table.get(tag).and_then(|word| word.get_ref().as_str());
    let case = schema["allOf"].as_array().and_then(|cases| {
        cases
            .iter()
            .find(|case| case["if"]["properties"][tag]["const"].as_str() == chosen)
    });
    let mut spellings = schema["anyOf"].as_array().into_iter().flatten();
    let as_table = spellings.find(|spelling| spelling["type"] == "object");
    let schema = case
        .map(|case| &case["then"])
        .or(as_table)
        .unwrap_or(schema);
    let check = |(key, value): (
        &toml::Spanned<toml::de::DeString<'_>>,
        &toml::Spanned<toml::de::DeValue<'_>>,
    )| {
        match schema["properties"].get(key.get_ref().as_ref()) {
            Some(schema) => unknown_keys(value.get_ref(), schema),
            None if schema["additionalProperties"].is_object() => Vec::new(),
            None => vec![key.to_string()],
        }
    };
    table.iter().flat_map(check).collect()
}

#[test]
fn the_schema_knows_every_key_of_the_shipped_scenarios() {
    let schema: Value = Sandbox::new()
        .limsim(&["schema"])
        .exits(0)
        .stdout
        .parse()
        .unwrap();
    let unknown = |text: &str| {
        unknown_keys(
            &toml::de::DeValue::Table(toml::de::DeTable::parse(text).unwrap().into_inner()),
            &schema,
        )
    };
    for file in files_in(&repo("scenarios"))
        .iter()
        .filter(|file| file.extension() == Some("toml".as_ref()))
    {
        assert_eq!(
            unknown(&std::fs::read_to_string(file).unwrap()),
            [""; 0],
            "{file:?}"
        );
    }
    assert_eq!(
        unknown("[[limiter]]\nalgorithm='nginx'\nqueue=1"),
        ["queue"]
    );
}

/// Runs each `$` line of a page's `console` blocks in a shell, in a folder with the scenarios.
#[cfg(unix)]
fn run_examples(page: &Path) -> usize {
    let sandbox = Sandbox::new();
    for file in files_in(&repo("scenarios")) {
        sandbox.write(
            file.strip_prefix(repo("")).unwrap().to_str().unwrap(),
            std::fs::read(&file).unwrap(),
        );
    }
    let binaries = Path::new(env!("CARGO_BIN_EXE_limsim"))
        .parent()
        .unwrap()
        .display();
    let path = format!("{binaries}:{}", std::env::var("PATH").unwrap());
    let text = std::fs::read_to_string(page).unwrap();
    let blocks = text
        .split("```console")
        .skip(1)
        .map(|rest| rest.split_once("```").unwrap().0);
    let examples: Vec<&str> = blocks
        .flat_map(|block| block.split("\n$ ").skip(1))
        .collect();
    for example in &examples {
        let example = example.replace("\\\n", "");
        let (command, expected) = example.split_once('\n').unwrap_or((&example, ""));
        let mut shell = std::process::Command::new("sh");
        let shell = shell
            .args(["-c", &format!("exec 2>&1; {command}")])
            .current_dir(sandbox.path(""));
        let printed = String::from_utf8(shell.env("PATH", &path).output().unwrap().stdout).unwrap();
        let (printed, expected) = (
            format!("$ {command}\n{}\n", printed.trim_end()),
            format!("$ {command}\n{}\n", expected.trim_end()),
        );
        snapbox::Assert::new()
            .normalize_paths(false)
            .eq(printed, expected);
    }
    examples.len()
}

#[test]
#[cfg(unix)]
fn the_examples_in_the_manual_print_what_they_say() {
    let pages = files_in(&repo("docs"))
        .into_iter()
        .chain([repo("README.md")]);
    let mut examples = 0;
    for page in pages.filter(|page| page.extension() == Some("md".as_ref())) {
        let count = run_examples(&page);
        let is_guide = page.starts_with(repo("docs/guides"));
        assert!(count > 0 || !is_guide, "{page:?} has no example");
        examples += count;
    }
    assert!(examples >= 10, "only {examples} examples were found");
}

#[test]
#[cfg(target_os = "linux")]
fn help_that_cannot_be_written_is_an_error() {
    for args in [&["--help"][..], &["--version"], &["sla", "-h"]] {
        let (sandbox, full) = (Sandbox::new(), std::fs::File::create("/dev/full").unwrap());
        let output = sandbox.command(args).stdout(full).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{args:?}");
    }
}

#[test]
fn the_scenario_in_the_manual_runs() {
    let manual = std::fs::read_to_string(repo("docs/scenarios.md")).unwrap();
    let scenario = manual
        .split_once("```toml")
        .unwrap()
        .1
        .split_once("```")
        .unwrap()
        .0;
    Sandbox::new()
        .write("s.toml", scenario)
        .limsim(&["run", "s.toml"])
        .exits(0)
        .says("1 expectation held");
}
