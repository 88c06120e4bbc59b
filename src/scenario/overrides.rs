//! Finds the key of a scenario that a path such as `dependency.db.workers` means, and changes it.

use itertools::Itertools;

use crate::config::{Override, Place, SpecError, Table, unique_names};

/// The keys that hold several tables, each with the key that names a table which has no `name`.
const LISTS: [(&str, &str); 7] = [
    ("traffic", "shape"),
    ("limiter", "algorithm"),
    ("policy", "name"),
    ("dependency", "name"),
    ("fault", "kind"),
    ("expect", "metric"),
    ("calls", "to"),
];

pub(super) fn apply(root: &mut Table, changes: &[Override]) -> Result<(), SpecError> {
    if let Some(change) = changes.iter().duplicates_by(|change| &change.path).next() {
        return Err(change
            .place
            .error(format!("`{}` is given twice", change.path)));
    }
    // A policy starts from the shared tables, so those change first.
    for change in changes
        .iter()
        .sorted_by_key(|change| change.path.starts_with("policy."))
    {
        let (mut table, mut path) = match change.path.strip_prefix("policy.") {
            Some(path) => within_policy(root, path, &change.place)?,
            None => (&mut *root, &*change.path),
        };
        while let Some((key, rest)) = path.split_once('.') {
            (table, path) = descend(table, key, rest, &change.place)?;
        }
        table.apply(path, change)?;
    }
    Ok(())
}

/// A note if a change to a shared table does not reach some policies, which set that key themselves.
pub(super) fn shadowed(root: &Table, change: &Override) -> Option<String> {
    let (kind @ ("backend" | "client" | "dependency"), path) = change.path.split_once('.')? else {
        return None;
    };
    let mut root = root.clone();
    let (shared, path) = descend(&mut root, kind, path, &change.place).ok()?;
    let name = shared
        .text("name")
        .filter(|_| kind == "dependency")
        .map(String::from);
    let key = path.split('.').next()?;
    let name_if_own = |policy: &mut Table| {
        let mut own = policy.tables_mut(kind).pop()?;
        if let Some(name) = &name {
            own = own.tables_mut(name).pop()?;
        }
        own.contains(key).then(|| {
            (policy.text("name")).map_or_else(|| default_policy_name(policy), String::from)
        })
    };
    let policies = root
        .tables_mut("policy")
        .into_iter()
        .filter_map(name_if_own)
        .join(", ");
    (!policies.is_empty()).then(|| {
        format!(
            "`{}` does not change the policies with their own `{key}`: {policies}.",
            change.path
        )
    })
}

/// The table under `key` that `path` starts in, and the rest of the path.
fn descend<'t, 'p>(
    table: &'t mut Table,
    key: &str,
    path: &'p str,
    place: &Place,
) -> Result<(&'t mut Table, &'p str), SpecError> {
    let Some(&(_, default_name)) = LISTS.iter().find(|(list, _)| *list == key) else {
        return Ok((table.table_mut(key, place)?, path));
    };
    let mut tables = table.tables_mut(key);
    let defaults = tables.iter().map(|table| match key {
        "policy" => default_policy_name(table),
        _ => table.text(default_name).unwrap_or(key).into(),
    });
    let defaults = defaults.collect_vec();
    let given = tables.iter().map(|table| table.text("name"));
    let names = unique_names(given.zip(defaults.iter().map(String::as_str)));
    let numbers = (1..=names.len())
        .map(|number| number.to_string())
        .collect_vec();
    // A name may have dots of its own, so the longest one that fits is meant.
    let fitting = |names: &[String]| {
        let rest = |(index, name): (usize, &String)| {
            Some((index, path.strip_prefix(name.as_str())?.strip_prefix('.')?))
        };
        names
            .iter()
            .enumerate()
            .filter_map(rest)
            .min_by_key(|(_, rest)| rest.len())
    };
    let first = path.split('.').next().unwrap_or(path);
    // The only table of its kind needs no name.
    let is_own_key = matches!(&tables[..], [only] if first == path || only.contains(first));
    match fitting(&names)
        .or_else(|| fitting(&numbers))
        .or(is_own_key.then_some((0, path)))
    {
        Some((index, rest)) => Ok((tables.swap_remove(index), rest)),
        None if names.is_empty() => Err(place.error(format!("the scenario has no `{key}` table"))),
        None if first == path => {
            let error = place.error(format!(
                "say which `{key}` is meant, as in `{key}.{}.KEY`",
                names[0]
            ));
            Err(error.with_help(format!("valid here: {}", names.join(", "))))
        }
        None => Err(SpecError::unknown(key, first, &names).or_at(place)),
    }
}

/// A policy without a `name` is called after its layers.
fn default_policy_name(policy: &Table) -> String {
    let layers: Option<Vec<Vec<String>>> = policy.clone().value("layers").unwrap_or_default();
    let layers = layers.filter(|layers| !layers.is_empty());
    layers.map_or("none".into(), |layers| layers.concat().join("+"))
}

/// The table of a policy that `path` leads to first, and the rest of the path. A policy overrides a
/// shared table key by key, so to change part of a key such as `service` it needs its own copy.
fn within_policy<'t, 'p>(
    root: &'t mut Table,
    path: &'p str,
    place: &Place,
) -> Result<(&'t mut Table, &'p str), SpecError> {
    let mut shared = root.without(&["policy"]);
    let (policy, path) = descend(root, "policy", path, place)?;
    let Some((key @ ("backend" | "client" | "dependency"), path)) = path.split_once('.') else {
        return Ok((policy, path));
    };
    let (shared, path) = descend(&mut shared, key, path, place)?;
    let mut own = policy.table_mut(key, place)?;
    if let Some(name) = shared.text("name").filter(|_| key == "dependency") {
        own = own.table_mut(name, place)?;
    }
    if path.contains('.') {
        *own = own.clone().over(Some(shared));
    }
    Ok((own, path))
}
