//! The requests at the start of a file, by which the rest is judged.

use anyhow::{anyhow, ensure};

use super::filter::RequestFilter;
use crate::config::{nearest, printable};
use crate::logs::syntax::Schema;

pub const MAX_COLUMNS_LISTED: usize = 40;

#[derive(Clone, Copy)]
pub struct Sample<'a> {
    /// The name of the format, for messages.
    pub title: &'a str,
    pub schema: &'a Schema,
    pub filter: &'a RequestFilter,
    /// The first lines of the file, without wrappers.
    pub head: &'a [u8],
}

impl Sample<'_> {
    /// The values of `columns` in each request.
    pub fn rows(self, columns: Vec<usize>) -> impl Iterator<Item = Vec<Vec<u8>>> {
        let needed = [&columns[..], &self.filter.columns()].concat();
        let mut splitter = self.schema.splitter(&needed);
        let (body, _) = self.schema.body(self.head);
        self.schema.records(body).filter_map(move |record| {
            let row = splitter.split(record.text).ok()?;
            let values = columns.iter().map(|&column| row.cell(column).into());
            self.filter.accepts(row).then(|| values.collect())
        })
    }

    /// The values of a column that are neither empty nor a dash.
    pub fn values(self, column: usize) -> impl Iterator<Item = Vec<u8>> {
        let values = self.rows(vec![column]).flatten();
        values.filter(|value| !matches!(value[..], [] | [b'-']))
    }

    /// Drops from `columns` those that few requests have: half as many as have the commonest, or
    /// fewer. Only in JSON can a line have columns that the others lack.
    pub fn common(self, columns: Vec<usize>) -> Vec<usize> {
        if !self.schema.is_json() || columns.len() < 2 {
            return columns;
        }
        let mut counts = vec![0; columns.len()];
        for row in self.rows(columns.clone()) {
            for (count, value) in counts.iter_mut().zip(row) {
                *count += usize::from(!value.is_empty());
            }
        }
        let most = counts.iter().copied().max();
        let counted = columns.into_iter().zip(counts);
        let common = counted.filter(|&(_, count)| Some(count * 2) > most);
        common.map(|(column, _)| column).collect()
    }

    /// The column that a user means by `name`.
    pub fn named(self, name: &str) -> anyhow::Result<usize> {
        let columns = &self.schema.columns;
        columns.find(name).ok_or_else(|| self.lacks_named(name))
    }

    pub fn lacks_named(self, name: &str) -> anyhow::Error {
        let nearest = nearest(name, &self.schema.columns.names);
        let hint = nearest.map(|nearest| format!(" Did you mean `{}`?", printable(nearest)));
        self.lacks(&format!("`{}`", printable(name)), &hint.unwrap_or_default())
    }

    /// An error that says `what` column is missing, and lists those that there are.
    pub fn lacks(self, what: &str, advice: &str) -> anyhow::Error {
        let noun = self.schema.table().map_or("field", |_| "column");
        let names = self.schema.names();
        let listed = names[..names.len().min(MAX_COLUMNS_LISTED)].join(", ");
        let more = if names.len() > MAX_COLUMNS_LISTED {
            ", …"
        } else {
            ""
        };
        let (title, listed) = (self.title, printable(&listed));
        anyhow!("this {title} has no {noun} {what}, only: {listed}{more}.{advice}")
    }

    /// Refuses a table's column that has the name of another, since either could be meant.
    pub fn ensure_unique(self, column: usize) -> anyhow::Result<()> {
        let names = &self.schema.columns.names;
        let namesakes = names.iter().filter(|name| **name == names[column]);
        ensure!(
            self.schema.table().is_none() || namesakes.count() == 1,
            "two columns are called `{}`: rename one",
            printable(&names[column])
        );
        Ok(())
    }
}
