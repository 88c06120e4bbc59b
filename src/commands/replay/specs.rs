//! A SPEC as the user wrote it, with one value changed.

use itertools::Itertools;

use crate::config::Table;
use crate::sim::StageSpec;
use crate::traffic::Traffic;

/// The words of a valid SPEC. One ends at white space where all before it is a SPEC too.
fn words(spec: &str) -> impl Iterator<Item = &str> {
    let spaces = spec.match_indices(char::is_whitespace).map(|(at, _)| at);
    let ends = spaces.filter(|&at| Table::from_spec("algorithm", &spec[..at]).is_ok());
    let cuts = [0].into_iter().chain(ends).chain([spec.len()]);
    let words = cuts
        .tuple_windows()
        .map(|(start, end)| spec[start..end].trim());
    words.filter(|word| !word.is_empty())
}

/// Sets `key` in a valid SPEC, or removes it.
pub fn with_value(spec: &str, key: &str, value: Option<&str>) -> String {
    let mut words = words(spec).map(str::to_owned).collect_vec();
    let names_key = |(index, word): (usize, &String)| match word.split_once('=') {
        Some((own, _)) => own == key,
        None if index == 0 => key == "algorithm",
        None => word == key,
    };
    let found = words.iter().enumerate().position(names_key);
    let place = found.inspect(|&place| _ = words.remove(place));
    let word = value.map(|value| match key {
        "algorithm" => (0, value.to_owned()),
        _ => (place.unwrap_or(words.len()), format!("{key}={value}")),
    });
    if let Some((place, word)) = word {
        words.insert(place, word);
    }
    words.join(" ")
}

/// The SPEC of `stage` with the same effect on `traffic`, which names clients only as results do:
/// by their hashes, if they are secret or anonymized.
pub fn shareable(spec: &str, stage: &StageSpec, traffic: &Traffic) -> String {
    let excepted = &stage.selection.except_clients;
    let shown = traffic.shareable_clients(&stage.selection);
    if shown
        .iter()
        .eq(excepted.iter().map(|pattern| &pattern.text))
    {
        return words(spec).join(" ");
    }
    let list = serde_json::Value::from(&shown[..]).to_string();
    with_value(spec, "except_clients", (!shown.is_empty()).then_some(&list))
}

#[cfg(test)]
mod tests {
    use super::with_value;

    #[test]
    fn a_value_is_replaced_in_place_or_added() {
        let spec = "nginx  rate=1/s paths=['/a burst=1'] nodelay";
        for (key, value, expected) in [
            (
                "rate",
                Some("2/s"),
                "nginx rate=2/s paths=['/a burst=1'] nodelay",
            ),
            (
                "burst",
                Some("5"),
                "nginx rate=1/s paths=['/a burst=1'] nodelay burst=5",
            ),
            (
                "nodelay",
                Some("false"),
                "nginx rate=1/s paths=['/a burst=1'] nodelay=false",
            ),
            (
                "algorithm",
                Some("gcra"),
                "gcra rate=1/s paths=['/a burst=1'] nodelay",
            ),
            ("paths", None, "nginx rate=1/s nodelay"),
        ] {
            assert_eq!(with_value(spec, key, value), expected);
        }
    }
}
