//! What each kind of request costs and asks for, and who sends it.
//!
//! A synthetic source has one kind per path and a trace one per row, so a request need carry
//! only its kind, whatever the limiters ask about it.

use std::sync::Arc;

use indexmap::IndexSet;

use super::feed::{Feed, Supply};
use super::shapes::Sender;
use super::source::Synthetic;
use crate::collections::Column;
use crate::logs::{Labels, Names, Trace};
use crate::units::Cost;

/// An index into [`Catalog::class_names`].
pub type Class = u32;

/// A text for each kind, interned to dense indices.
#[derive(Debug, Clone)]
pub struct Labelling {
    pub ids: Arc<Column<u32>>,
    names: LabelNames,
}

#[derive(Debug, Clone)]
enum LabelNames {
    Recorded(Arc<Names>),
    Merged(Arc<IndexSet<String>>),
}

impl Labelling {
    /// Equal texts from different sources get one index. A trace may lack the field.
    pub(super) fn new<'a>(
        feeds: &'a [Feed],
        recorded: impl Fn(&'a Trace) -> Option<&'a Labels>,
        synthetic: impl Fn(&Feed, &Synthetic) -> Vec<String>,
    ) -> Self {
        if let [feed] = feeds
            && let Some(labels) = feed.trace().and_then(&recorded)
        {
            return Self {
                ids: labels.ids.clone(),
                names: LabelNames::Recorded(labels.names.clone()),
            };
        }
        let mut names = IndexSet::new();
        let mut intern = |name: &str| names.insert_full(name.to_owned()).0 as u32;
        let ids = by_kind(feeds, |feed| {
            Arc::new(match (&feed.supply, feed.trace().and_then(&recorded)) {
                (_, Some(labels)) => {
                    let ids: Vec<u32> = (0..labels.names.len() as u32)
                        .map(|id| intern(labels.names.get(id)))
                        .collect();
                    labels.ids.map(|id| ids[id as usize])
                }
                (Supply::Synthetic { source, .. }, _) => synthetic(feed, source)
                    .iter()
                    .map(|name| intern(name))
                    .collect::<Vec<_>>()
                    .into(),
                _ => Column::Same(intern("")),
            })
        });
        Self {
            ids,
            names: LabelNames::Merged(Arc::new(names)),
        }
    }

    /// How many different texts there are.
    pub fn count(&self) -> u32 {
        match &self.names {
            LabelNames::Recorded(names) => names.len() as u32,
            LabelNames::Merged(names) => names.len() as u32,
        }
    }

    pub fn name(&self, id: u32) -> &str {
        match &self.names {
            LabelNames::Recorded(names) => names.get(id),
            LabelNames::Merged(names) => &names[id as usize],
        }
    }
}

fn by_kind<'a, T: Copy + PartialEq>(
    feeds: &'a [Feed],
    mut column: impl FnMut(&'a Feed) -> Arc<Column<T>>,
) -> Arc<Column<T>> {
    Column::joined(
        feeds
            .iter()
            .map(|feed| (column(feed), feed.kinds.len()))
            .collect(),
    )
}

pub(super) fn paths_of(_: &Feed, source: &Synthetic) -> Vec<String> {
    match source.shape.paths() {
        [] => vec![source.senders.path.clone().unwrap_or_else(|| "/".into())],
        paths => paths.to_vec(),
    }
}

/// Each column is indexed by [`super::Kind`].
#[derive(Debug, Clone)]
pub struct Catalog {
    pub costs: Arc<Column<Cost>>,
    pub classes: Arc<Column<Class>>,
    pub class_names: Vec<String>,
    /// By class: whether it is known to be bots.
    pub bot_classes: Vec<bool>,
    pub paths: Labelling,
    /// Whether the user agent says that a bot sent it.
    pub declared_bots: Arc<Column<bool>>,
    /// Whether a bot did send it, as far as is known. No server sees this.
    pub bots: Arc<Column<bool>>,
    /// Whether the real server refused it, if any source knows.
    pub refused: Option<Arc<Column<bool>>>,
}

impl Catalog {
    pub const PEOPLE: &str = "people";
    pub const BOTS: &str = "bots";

    pub(super) fn new(feeds: &[Feed]) -> Self {
        let mut class_names = IndexSet::new();
        let mut class = |name: &str| class_names.insert_full(name.to_owned()).0 as Class;
        let classes = by_kind(feeds, |feed| {
            Arc::new(match feed.trace().and_then(|trace| trace.bots.as_ref()) {
                Some(bots) if !feed.named => {
                    let classes = [class(Self::PEOPLE), class(Self::BOTS)];
                    bots.map(|is_bot| classes[usize::from(is_bot)])
                }
                _ => Column::Same(class(&feed.name)),
            })
        });
        let sent_by = |senders: &[Sender]| {
            by_kind(feeds, |feed| match &feed.supply {
                Supply::Synthetic { source, .. } => {
                    Arc::new(Column::Same(senders.contains(&source.shape.sender())))
                }
                Supply::Recorded { trace, .. } => trace.bots.clone().unwrap_or_default(),
            })
        };
        let is_bots = |class: &String| {
            feeds.iter().any(|feed| match feed.synthetic() {
                Some(source) => feed.name == *class && source.shape.sender() != Sender::Person,
                None => class == Self::BOTS,
            })
        };
        let refused = |feed: &Feed| feed.trace().and_then(|trace| trace.refused.clone());
        Self {
            costs: by_kind(feeds, |feed| match &feed.supply {
                Supply::Synthetic { source, .. } => {
                    Arc::new(Column::Same(source.senders.cost.map_or(1, Into::into)))
                }
                Supply::Recorded { trace, .. } => trace.costs.clone(),
            }),
            classes,
            bot_classes: class_names.iter().map(is_bots).collect(),
            class_names: class_names.into_iter().collect(),
            paths: Labelling::new(feeds, |trace| trace.paths.as_ref(), paths_of),
            declared_bots: sent_by(&[Sender::DeclaredBot]),
            bots: sent_by(&[Sender::DeclaredBot, Sender::HiddenBot]),
            refused: (feeds.iter().any(|feed| refused(feed).is_some()))
                .then(|| by_kind(feeds, |feed| refused(feed).unwrap_or_default())),
        }
    }

    pub fn has_costs(&self) -> bool {
        *self.costs != Column::Same(1)
    }
}
