//! Choosing the layout of a file from its first lines and the user's settings.

use anyhow::bail;

use super::fields::FieldColumns;
use super::file::Layout;
use super::filter::{BoundPredicate, FieldCount, RequestFilter};
use super::intervals;
use super::recognise::{Recognised, recognise};
use super::sample::Sample;
use super::source::{FieldReader, Source};
use super::timing::Timing;
use crate::logs::config::{DecimalMark, TraceConfig, setting};
use crate::logs::formats::{Format, generic};
use crate::logs::syntax::Schema;
use crate::logs::values::number::Number;
use crate::privacy::is_secret_name;
use crate::request::{Field, KeyBy};

/// Too Many Requests, nginx's closed connection, and the status that nginx refuses with by default.
const REFUSALS: [u16; 3] = [429, 444, 503];

impl Layout {
    /// `head` is the start of the file, or if `is_all`, the whole of it.
    pub fn find(head: &[u8], is_all: bool, config: &TraceConfig) -> anyhow::Result<Self> {
        let Recognised {
            wrappers,
            head,
            candidate,
        } = recognise(head, is_all, config)?;
        let (title, format, mut schema) = (candidate.title(), candidate.format, candidate.schema);
        let is_generic = format.is_generic();
        let mut is_tentative = candidate.requests == 0;
        let chosen = chosen_client(config)?;

        if let Some(prefix) = format.header_prefix {
            let forwarded = (!format.address.is_empty()).then_some("X-Forwarded-For");
            for header in forwarded.into_iter().chain(["User-Agent"]) {
                schema.expect(&format!("{prefix}{header}"));
            }
        }
        let mut bind = |predicate| BoundPredicate::new(predicate, |name| schema.expect(name));
        let [is_request, is_denial, is_outage] =
            [format.is_request, format.is_denial, format.is_outage].map(|predicate| {
                predicate
                    .map(&mut bind)
                    .filter(|predicate| predicate.columns().next().is_some())
            });
        let mut filter = is_request.map_or(RequestFilter::All, RequestFilter::Predicate);
        if is_generic && let Some(mut count) = field_count(&schema, chosen.as_ref(), config) {
            is_tentative |= !count.calibrate(&schema, &head) && count.message.is_some();
            filter = RequestFilter::FieldCount(count);
        }

        let sample = Sample {
            title,
            schema: &schema,
            filter: &filter,
            head: &head,
        };
        let mut columns = FieldColumns::find(sample, format);
        let key_column = config.key_column.as_deref().map(|name| sample.named(name));
        if let (Some(column), Some(Field::Subnet { .. })) = (key_column.transpose()?, &chosen) {
            columns.address = Some(column);
        }
        let (costs, mut notes) = (cost_columns(sample, format, &columns, config)?, Vec::new());
        if schema.is_json()
            && matches!(filter, RequestFilter::All)
            && is_generic
            && schema.columns.first_of("msg message level log").is_some()
        {
            let advice = format!(
                " If its lines are requests, name one with {}.",
                setting("key_column")
            );
            return Err(sample.lacks("for a client or a path", &advice));
        }
        let timing = Timing::find(sample, format, &costs, config, &mut notes)?;
        if is_generic && config.cost_column.is_empty() && costs.is_empty() {
            intervals::ensure_rows_are_requests(sample, &columns, &timing)?;
        }
        let may_be_proxy = chosen.is_none() && !columns.forwarded_holds_servers(sample);
        let has_secrets =
            !schema.is_json() && schema.columns.names.iter().any(|n| is_secret_name(n));

        let mut layout = Self {
            title,
            format,
            wrappers,
            reader: FieldReader {
                columns,
                timing,
                trusted: config.trusted_proxy.clone(),
                decode_user_agent: format.decode_user_agent,
                is_table: is_generic && schema.table().is_some(),
            },
            schema,
            filter,
            costs,
            refused_statuses: [&REFUSALS[..], &config.refused_status].concat(),
            is_denial,
            is_outage,
            client: None,
            is_client_assumed: false,
            is_tentative,
            is_confidential: config.anonymize || has_secrets,
            notes,
        };
        layout.choose_client(chosen, &head)?;
        layout.is_client_assumed = may_be_proxy && layout.client == Some(Source::Address);
        Ok(layout)
    }

    fn choose_client(&mut self, chosen: Option<Field>, head: &[u8]) -> anyhow::Result<()> {
        let FieldColumns {
            address,
            forwarded,
            key,
            account,
            target,
            status,
            ..
        } = self.reader.columns;
        // In a server's log, a column called `key` or `client_id` is less often the client.
        let own_key = key.filter(|_| self.schema.table().is_some() || target.is_none());
        self.client = (own_key.map(Source::Key))
            .or(address.map(|_| Source::Address))
            .or(forwarded.map(|_| Source::Forwarded))
            .or(key.or(account).map(Source::Key));
        let field = chosen.unwrap_or(Field::Client);
        self.client = self.source(&field);
        let sample = Sample {
            title: self.title,
            schema: &self.schema,
            filter: &self.filter,
            head,
        };
        match (&self.client, field) {
            (None, Field::Client | Field::Address) => {}
            (None, Field::Forwarded | Field::Subnet { .. }) => {
                return Err(sample.lacks("for an address", ""));
            }
            (None, field) => return Err(sample.lacks_named(&field.to_string())),
            (Some(_), _) => {}
        }
        let client = self.client.as_ref().and_then(Source::column);
        for &column in self.costs.iter().chain(&client.or(address)) {
            sample.ensure_unique(column)?;
        }
        // From here on, only the columns that were chosen make a line a request.
        if let RequestFilter::FieldCount(count) = &mut self.filter {
            let clients = [client, address, forwarded].into_iter().flatten().collect();
            count.fields = [clients, Vec::from_iter(target), Vec::from_iter(status)];
        }
        Ok(())
    }
}

/// What counts as the client, if the user has said.
fn chosen_client(config: &TraceConfig) -> anyhow::Result<Option<Field>> {
    let field = match &config.client {
        Some(KeyBy::Field(field)) => Some(field.clone()),
        Some(key @ KeyBy::Composite(_)) => {
            bail!("`client` is one field: give `{key}` as the `key` of the limiters")
        }
        Some(KeyBy::Global) => Some(Field::Client),
        None => None,
    };
    Ok(match (field, config.key_column.clone().map(Field::Named)) {
        (None | Some(Field::Client), Some(column)) => Some(column),
        (Some(subnet @ Field::Subnet { .. }), _) => Some(subnet),
        (Some(field), Some(column)) if field != column => bail!(
            "`client` (--key) and {} both say what a client is: give one",
            setting("key_column")
        ),
        (None, None) if !config.trusted_proxy.is_empty() => Some(Field::Forwarded),
        (field, _) => field,
    })
}

/// The filter for JSON of no known format, unless it has no column for a client or a path.
fn field_count(
    schema: &Schema,
    client: Option<&Field>,
    config: &TraceConfig,
) -> Option<FieldCount> {
    let format = generic::FORMAT;
    let columns = &schema.columns;
    let names = [
        client.map(Field::to_string),
        config.key_column.clone(),
        Some("x_forwarded_for".into()),
    ];
    let mut clients = columns.all_of(&[format.key, format.address, format.account].join(" "));
    clients.extend(names.iter().flatten().filter_map(|name| columns.find(name)));
    let fields = [
        clients,
        columns.all_of(format.target),
        columns.all_of(format.status),
    ];
    (schema.is_json() && fields[0].len() + fields[1].len() > 0).then(|| FieldCount {
        fields,
        message: columns.first_of(generic::MESSAGE_TEXTS),
        needs_two: false,
    })
}

fn cost_columns(
    sample: Sample,
    format: &Format,
    columns: &FieldColumns,
    config: &TraceConfig,
) -> anyhow::Result<Vec<usize>> {
    if !config.cost_column.is_empty() {
        return config
            .cost_column
            .iter()
            .map(|name| sample.named(name))
            .collect();
    }
    // Some servers log a request's duration as its `cost`, with a fraction or a unit.
    let is_cost = |value: Vec<u8>| {
        Number::read(&value, DecimalMark::Point)
            .and_then(Number::as_cost)
            .is_ok()
    };
    let holds_costs = |&column: &usize| {
        sample.schema.table().is_some()
            || columns.target.is_none()
            || sample.values(column).all(is_cost)
    };
    let named = sample.common(sample.schema.columns.all_of(format.cost));
    Ok(named.into_iter().take(1).filter(holds_costs).collect())
}
