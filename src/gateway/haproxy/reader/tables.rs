//! Reads a `stick-table` line.

use super::Reader;
use crate::gateway::haproxy::syntax::{Line, call, comma_separated};
use crate::gateway::haproxy::tables::{Counter, KeyType, Store, Table};
use crate::gateway::sources::{Position, Span, Word};
use crate::units::Nanos;

/// The size of HAProxy's arrays of `gpc` and `gpt`.
const MAX_ARRAY: u8 = 100;

/// A number and a unit, which is milliseconds by default. HAProxy rounds up to a millisecond.
fn duration(text: &str) -> Option<Nanos> {
    let unit = if text.ends_with(|c: char| c.is_ascii_digit()) {
        "ms"
    } else {
        ""
    };
    let nanos: Nanos = format!("{text}{unit}").parse().ok()?;
    let millis = nanos.0.div_ceil(Nanos::MILLISECOND.0);
    (millis <= i32::MAX as u64).then(|| Nanos::from_millis(millis))
}

impl Reader<'_> {
    /// `options` are the words after `stick-table`.
    pub fn table(&mut self, name: String, line: &Line, options: &[Word]) -> anyhow::Result<Table> {
        let at = line.at;
        if let Some(unknown) = line.unknown_if {
            return Err(unknown.error(self.sources, &self.inputs));
        }
        let all = |name: &'static str| {
            let pairs = options.windows(2).filter(move |pair| pair[0].text == name);
            pairs.map(|pair| &pair[1])
        };
        let text = |name| all(name).next().map(|word| word.text.as_str());
        let number = |text: &str| text.parse::<u16>().ok().map(usize::from);
        let length = text("len")
            .map(|text| self.value(text, at, "a length", number))
            .transpose()?;
        let key_type = self.value(
            text("type").unwrap_or_default(),
            at,
            "the table's type",
            |name| {
                Some(match name {
                    "ip" | "ipv4" => KeyType::Ipv4,
                    "ipv6" => KeyType::Ipv6,
                    "integer" => KeyType::Integer,
                    "string" => KeyType::Text(length.unwrap_or(31)),
                    "binary" => KeyType::Binary(length.unwrap_or(32)),
                    _ => return None,
                })
            },
        )?;
        let expire = match all("expire").next() {
            Some(word) => Some((
                self.value(&word.text, at, "a duration", duration)?,
                word.span.clone(),
            )),
            None => None,
        };
        let mut stores = Vec::new();
        for word in all("store") {
            let mut end = 0;
            for item in comma_separated(&word.text) {
                end += item.len() + 1;
                self.add_stores(item, word, end - 1, at, &mut stores)?;
            }
        }
        Ok(Table {
            name,
            key_type,

            expire: expire.filter(|(expire, _)| *expire > Nanos::ZERO),
            stores,
            at,
            memos: self.constants.memos(2),
        })
    }

    /// `item` is a part of `word` that ends at `end`.
    fn add_stores(
        &self,
        item: &str,
        word: &Word,
        end: usize,
        at: Position,
        stores: &mut Vec<Store>,
    ) -> anyhow::Result<()> {
        let (name, arguments) = call(item);
        let is_array = ["gpc", "gpc_rate", "gpt"].contains(&name);
        let count = arguments
            .first()
            .filter(|_| is_array)
            .and_then(|count| count.parse().ok());
        for counter in (0..count.unwrap_or(1).min(MAX_ARRAY))
            .filter_map(|index| Counter::named(name, || Some(index)))
            .filter(|&counter| counter != Counter::Unmodelled)
        {
            let mut period = None;
            if let Counter::Rate(_) = counter {
                let text = arguments.last().copied().unwrap_or_default();
                let positive = |text| duration(text).filter(|&period| period > Nanos::ZERO);
                let length = self.value(text, at, "a period such as 10s", positive)?;
                let opening_quote = usize::from(word.span.bytes.len() > word.text.len());
                let close = word.span.bytes.start + opening_quote + end - 1;
                let span = Span {
                    file: at.file,
                    bytes: close.saturating_sub(text.len())..close,
                };
                period = Some((length, span));
            }
            stores.push(Store { counter, period });
        }
        Ok(())
    }
}
