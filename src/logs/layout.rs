//! Which field of a file holds each fact about a request.

use anyhow::bail;

use super::Wanted;
use super::config::{Network, TimeUnit, TraceConfig, setting};
use super::format::{Format, Syntax, Writer};
use super::messages::Sieve;
use super::sample::Sample;
use super::timing::Timing;
use super::{privacy, vocabulary};
use crate::request::{Field, KeyBy};

/// How a row gets one of its labels.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Absent,
    /// The address that the request came from, as the server saw it.
    Peer,
    Forwarded,
    /// The network of the peer, or with trusted proxies, of the forwarded client.
    Subnet {
        v4: u8,
        v6: u8,
    },
    Path(usize),
    Text(usize),
    /// A field that may hold addresses or URLs.
    Key(usize),
    Secret(usize),
}

/// The places of the labels that every trace has. [`Wanted::keys`] come after them.
pub(super) const CLIENT: usize = 0;
pub(super) const PATH: usize = 1;
pub(super) const AGENT: usize = 2;

#[derive(Debug)]
pub(super) struct Layout {
    pub format: Format,
    pub timing: Timing,
    /// What to subtract from the time, which is then the request's end.
    pub duration: Option<(usize, TimeUnit)>,
    /// A field that is named like a duration, but is not used as one.
    pub doubtful_duration: Option<usize>,
    /// A column that could have been meant as the time instead.
    pub rival_time: Option<usize>,
    pub peer: Option<usize>,
    pub forwarded: Option<usize>,
    pub status: Option<usize>,
    pub costs: Vec<usize>,
    pub labels: Vec<Source>,
    pub trusted: Vec<Network>,
    /// A JSON line with none of these fields is a message, not a request.
    pub request_marks: Vec<usize>,
    /// Finds the messages that do have one of them.
    pub sieve: Option<Sieve>,
    /// Whether the lines that this was judged by may all have been messages.
    pub is_tentative: bool,
    /// Caddy logs a failed request twice: in the access log, and as an error.
    pub logger: Option<usize>,
    /// Whether messages must not quote the file.
    pub confidential: bool,
    /// Whether the peer is the client only because the user has not said otherwise, so that
    /// forwarded addresses would put it in doubt.
    pub is_client_guessed: bool,
}

impl TraceConfig {
    /// What counts as the client, if the user has said.
    fn chosen_client(&self) -> anyhow::Result<Option<KeyBy>> {
        let column = self.key_column.clone().map(Field::Named).map(KeyBy::Field);
        Ok(match (&self.client, column) {
            (None | Some(KeyBy::Field(Field::Client) | KeyBy::Global), Some(column)) => {
                Some(column)
            }
            (Some(subnet @ KeyBy::Field(Field::Subnet { .. })), _) => Some(subnet.clone()),
            (Some(client), Some(column)) if *client != column => bail!(
                "`client` (--key) and {} both say what a client is: give one",
                setting("key_column")
            ),
            (None, None) if !self.trusted_proxy.is_empty() => Some(KeyBy::Field(Field::Forwarded)),
            (client, _) => client.clone(),
        })
    }
}

impl Layout {
    /// Judges by `head`, the first lines of a file.
    pub fn of(head: &[u8], config: &TraceConfig, wanted: &Wanted) -> anyhow::Result<Self> {
        let format = Format::recognise(head, config)?;
        let (mut sample, names) = (Sample::new(&format, head), &format.fields);
        let first_of = |list| vocabulary::first_of(names, list);
        let (is_table, is_json) = match format.syntax {
            Syntax::Table(_) => (true, false),
            Syntax::Json(_) => (false, true),
            _ => (false, false),
        };
        let key_column = config.key_column.as_deref().map(|name| sample.named(name));
        let key_column = key_column.transpose()?;
        let forwarded = vocabulary::forwarded(names);
        if is_json {
            let named = config
                .client
                .iter()
                .chain(&wanted.keys)
                .filter_map(|by| match by {
                    KeyBy::Field(
                        Field::Named(_)
                        | Field::Method
                        | Field::Host
                        | Field::Status
                        | Field::Class,
                    ) => vocabulary::find(names, &by.to_string()),
                    _ => None,
                });
            let keys: Vec<usize> = named.chain(key_column).chain(forwarded).collect();
            sample = sample.without_messages(&keys);
        }
        let likeliest = |list| sample.likeliest(list, &[list]);
        let likeliest_client = |list| sample.likeliest(list, &vocabulary::CLIENTS);
        let (path, agent) = (likeliest(vocabulary::PATHS), vocabulary::user_agent(names));
        let address = likeliest_client(vocabulary::ADDRESSES);
        let peer = match config.client {
            Some(KeyBy::Field(Field::Subnet { .. })) => key_column.or(address),
            _ => address,
        };
        let peer = peer.or(likeliest_client(vocabulary::KEYS));
        let account = likeliest(vocabulary::ACCOUNTS);

        let key = |field: usize| match privacy::is_secret(&names[field]) {
            true => Source::Secret(field),
            false => Source::Key(field),
        };
        let own_key = likeliest_client(vocabulary::KEYS).filter(|&key| Some(key) != address);
        let usual_client = match (own_key.filter(|_| is_table || path.is_none()), address) {
            (Some(field), _) => key(field),
            (None, Some(_)) => Source::Peer,
            (None, None) if forwarded.is_some() => Source::Forwarded,
            (None, None) => own_key.or(account).map_or(Source::Absent, key),
        };
        let needs = |field: Option<usize>, what| field.ok_or_else(|| sample.lacks(what, ""));
        let source = |by: &KeyBy, client: Source| {
            anyhow::Ok(match by {
                KeyBy::Global | KeyBy::Field(Field::Client | Field::Address) => client,
                KeyBy::Field(Field::Account) => key(needs(account, "for the account")?),
                KeyBy::Field(Field::Forwarded) => {
                    needs(forwarded.or(peer), "for an address").map(|_| Source::Forwarded)?
                }
                &KeyBy::Field(Field::Subnet { v4, v6 }) => {
                    needs(peer, "for an address").map(|_| Source::Subnet { v4, v6 })?
                }
                KeyBy::Field(Field::Path) => Source::Path(needs(path, "for the path")?),
                KeyBy::Field(Field::UserAgent) => Source::Text(needs(agent, "for the user agent")?),
                other => match sample.named(&other.to_string())? {
                    field if Some(field) == address => Source::Peer,
                    field => key(field),
                },
            })
        };
        let chosen = config.chosen_client()?;
        let client = source(
            chosen.as_ref().unwrap_or(&KeyBy::Field(Field::Client)),
            usual_client,
        )?;
        let mut labels = vec![
            client,
            path.map_or(Source::Absent, Source::Path),
            agent.map_or(Source::Absent, Source::Text),
        ];
        for by in &wanted.keys {
            labels.push(source(by, client)?);
        }

        let costs = config.cost_column.iter().map(|name| sample.named(name));
        let mut costs = costs.collect::<anyhow::Result<Vec<_>>>()?;
        // In a server's log, a field called `cost` is more often a duration.
        if costs.is_empty() && (is_table || path.is_none()) {
            costs.extend(likeliest(vocabulary::COSTS));
        }
        let timing = sample.timing(config, &costs)?;
        let is_caddy = format.writer == Writer::Caddy;
        let mut request_marks = Vec::new();
        if is_json {
            request_marks.extend([peer, path, client.field()].into_iter().flatten());
            if request_marks.is_empty() && first_of(vocabulary::MESSAGES).is_some() {
                let advice = format!(
                    " If its lines are requests, name one with {}.",
                    setting("key_column")
                );
                return Err(sample.lacks("for a client or a path", &advice));
            }
        }
        for field in costs
            .iter()
            .copied()
            .chain([timing.field])
            .chain(client.field().or(peer))
        {
            sample.ensure_unique(field)?;
        }
        let named_duration = vocabulary::duration(names, timing.field, is_caddy);
        let duration = named_duration
            .map(|(field, unit)| (field, unit.or(is_caddy.then_some(TimeUnit::S))))
            .filter(|&(field, unit)| sample.holds_durations(field, unit, &timing))
            .map(|(field, unit)| (field, unit.unwrap_or(TimeUnit::S)));
        let times = vocabulary::all_of(names, &[vocabulary::EXACT_TIMES, vocabulary::VAGUE_TIMES]);
        let mut rivals = times.into_iter().filter(|&field| field != timing.field);
        let names_servers = matches!(format.syntax, Syntax::Combined | Syntax::Haproxy)
            && (forwarded.zip(peer)).is_some_and(|(field, peer)| sample.holds_servers(field, peer));
        Ok(Self {
            duration,
            doubtful_duration: named_duration
                .filter(|_| duration.is_none())
                .map(|(field, _)| field),
            status: likeliest(vocabulary::STATUSES),
            logger: first_of("logger").filter(|_| is_caddy),
            trusted: config.trusted_proxy.clone(),
            is_client_guessed: chosen.is_none() && client == Source::Peer && !names_servers,
            rival_time: rivals
                .next()
                .filter(|_| is_table && config.time_column.is_none()),
            is_tentative: sample.may_lack_requests(),
            sieve: sample.into_sieve(),
            confidential: config.anonymize
                || (!is_json && names.iter().any(|name| privacy::is_secret(name))),
            timing,
            peer,
            forwarded,
            costs,
            labels,
            request_marks,
            format,
        })
    }

    pub fn fields_in_use(&self) -> Vec<usize> {
        let single = [
            Some(self.timing.field),
            self.timing.date_field,
            self.duration.map(|(field, _)| field),
            self.peer,
            self.forwarded,
            self.status,
            self.logger,
        ];
        let labels = self.labels.iter().map(|source| source.field());
        let fields = single.into_iter().chain(labels).flatten();
        let sieved = self.sieve.iter().flat_map(Sieve::fields);
        fields
            .chain(self.costs.iter().copied())
            .chain(sieved)
            .collect()
    }

    /// What the clients are, for people: "`remote_addr`", or "the /24 or /64 network".
    pub fn client_description(&self) -> Option<String> {
        let named = |field: usize| format!("`{}`", self.format.fields[field]);
        match self.labels[CLIENT] {
            Source::Peer => self.peer.map(named),
            Source::Forwarded => Some("the forwarded address".into()),
            Source::Subnet { v4, v6 } => Some(format!("the /{v4} or /{v6} network")),
            source => source.field().map(named),
        }
    }
}

impl Source {
    fn field(self) -> Option<usize> {
        match self {
            Self::Path(field) | Self::Text(field) | Self::Key(field) | Self::Secret(field) => {
                Some(field)
            }
            _ => None,
        }
    }
}
