//! What users stored with a released limsim. These tests stay for good.

use crate::support::{Sandbox, csv_rows, repo};

/// A copy of the scenario that limsim 0.1.0 ran, with its results in `results/shop` and `stored`.
fn stored_by_first_release() -> Sandbox {
    let sandbox = Sandbox::new();
    for (from, to) in [
        ("", "."),
        ("results/shop", "results/shop"),
        ("results/shop", "stored"),
    ] {
        for entry in repo("tests/released/format-1")
            .join(from)
            .read_dir()
            .unwrap()
        {
            let entry = entry.unwrap();
            if entry.path().is_file() {
                let name = format!("{to}/{}", entry.file_name().display());
                sandbox.write(&name, std::fs::read(entry.path()).unwrap());
            }
        }
    }
    sandbox
}

#[test]
fn a_stored_scenario_runs_again_into_its_stored_folder() {
    let sandbox = stored_by_first_release();
    let compare = ["compare", "stored", "results/shop", "--format", "csv"];
    sandbox.limsim(&compare).exits(0);

    let run = sandbox.limsim(&["run", "shop.toml"]).exits(0);
    run.says("Results are in results/shop\n");
    // Later releases may add columns, and word or draw things differently.
    let compared = sandbox.limsim(&compare);
    assert_ne!(compared.status, Some(2), "{}", compared.stderr);
    for difference in csv_rows(&compared.stdout) {
        // `clients_hit` has since come to count the clients whose requests failed too.
        let is_redefined = difference["column"].starts_with("clients_hit");
        let is_new = difference["verdict"] == "reported";
        assert!(
            is_new || is_redefined || !difference["file"].ends_with(".csv"),
            "{difference:?}"
        );
    }
}

#[test]
fn a_stored_folder_is_not_replaced_by_another_command() {
    let sandbox = stored_by_first_release();
    let replay = sandbox.limsim(&["replay", "shop.csv", "-l", "none"]);
    replay.exits(0).says("results/shop-replay");
    sandbox
        .limsim(&["compare", "stored", "results/shop"])
        .exits(0);
}
