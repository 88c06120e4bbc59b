//! Which fields are read from a trace's files, and which of them share a column.

use std::sync::Arc;

use itertools::Itertools;

use super::dictionary::{LoggedValues, Visibility};
use super::read::collect::{FieldColumn, Keep};
use super::read::files::TraceFile;
use crate::collections::Column;
use crate::request::{Field, Values};

/// One field of a trace.
#[derive(Debug)]
pub struct LoggedField {
    pub field: Field,
    pub ids: Arc<Column<u32>>,
    pub values: Arc<LoggedValues>,
    /// What the field is in the log: the address, the path, a column with its own name, and so on.
    pub logged_as: Option<Field>,
}

impl LoggedField {
    pub fn to_values(&self) -> Values {
        Values {
            ids: self.ids.clone(),
            dictionary: self.values.clone(),
        }
    }
}

pub struct FieldPlan<'a> {
    wanted: &'a [Field],
    /// For each column, the fields that it holds. The first has the client.
    columns: Vec<Vec<Field>>,
    /// For each column, how many of its values are kept.
    pub keep: Vec<Keep>,
}

impl<'a> FieldPlan<'a> {
    /// Sets the sources of the `files`. Fields with the same source in every file share a column.
    pub fn new(files: &mut [TraceFile], wanted: &'a [Field]) -> Self {
        let always = [Field::Client, Field::Path, Field::UserAgent];
        let mut columns: Vec<Vec<Field>> = Vec::new();
        for field in always.iter().chain(wanted).unique() {
            let source = |file: &mut TraceFile| file.layout.expect(field);
            let sources = files.iter_mut().map(source).collect_vec();
            if *field != Field::Client && sources.iter().all(Option::is_none) {
                continue;
            }
            let is_same = |&i: &usize| files.iter().map(|file| &file.sources[i]).eq(&sources);
            if let Some(shared) = (0..columns.len()).find(is_same) {
                columns[shared].push(field.clone());
            } else {
                columns.push(vec![field.clone()]);
                (files.iter_mut().zip(sources)).for_each(|(file, own)| file.sources.push(own));
            }
        }
        let keep = |fields: &Vec<Field>| match &fields[..] {
            [only @ Field::Path] if !wanted.contains(only) => Keep::SomePaths,
            [only @ Field::UserAgent] if !wanted.contains(only) => Keep::SomeUserAgents,
            _ => Keep::All,
        };
        Self {
            wanted,
            keep: columns.iter().map(keep).collect(),
            columns,
        }
    }

    /// The fields that the `files` turned out to have, from the columns that were `read`.
    pub fn finish(
        self,
        read: Vec<FieldColumn>,
        files: &[TraceFile],
        anonymize: bool,
    ) -> Vec<LoggedField> {
        let mut found = Vec::new();
        for (index, (fields, column)) in self.columns.into_iter().zip(read).enumerate() {
            let sources = || {
                (files.iter())
                    .filter_map(|file| Some((&file.layout, file.sources[index].as_ref()?)))
            };
            let visibility = if anonymize && !fields.iter().all(is_impersonal) {
                Visibility::Anonymous
            } else if sources().any(|(layout, source)| layout.is_secret(source)) {
                Visibility::Secret
            } else {
                Visibility::Plain
            };
            let (ids, texts) = column.finish();
            let (ids, values) = (
                Arc::new(ids),
                Arc::new(LoggedValues::new(texts, visibility)),
            );
            // A wanted field that is empty in every row is there only if a file has a column for it.
            let is_known = fields.iter().any(|field| self.wanted.contains(field))
                && sources().any(|(layout, source)| layout.is_known(source));
            // The combined format has a referer wherever it has a user agent.
            let is_empty_referer = fields.contains(&Field::Named("http_referer".into()))
                && sources().next().is_some()
                && found
                    .iter()
                    .any(|own: &LoggedField| own.field == Field::UserAgent);
            if index == 0 || is_known || is_empty_referer || !values.is_blank() {
                found.extend(fields.into_iter().map(|field| LoggedField {
                    field,
                    ids: ids.clone(),
                    values: values.clone(),
                    logged_as: sources().next().map(|(layout, own)| layout.logged_as(own)),
                }));
            }
        }
        found
    }
}

/// Whether a field says nothing about who sent a request, so that `anonymize` can leave it.
fn is_impersonal(field: &Field) -> bool {
    use Field::{Class, Duration, Host, Method, Status};
    matches!(field, Method | Host | Status | Duration | Class)
}
