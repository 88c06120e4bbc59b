//! Builds the run's [`RequestTable`] from its sources.

use std::sync::Arc;

use super::loaded::{LoadedSource, Requests, join_sources};
use super::shapes::Shape;
use crate::collections::Column;
use crate::request::{Field, Lookup, RequestTable};

pub(super) fn request_table(sources: &[LoadedSource]) -> RequestTable {
    fn joined<T: Copy + PartialEq>(
        sources: &[LoadedSource],
        column: impl Fn(&Requests) -> Arc<Column<T>>,
    ) -> Arc<Column<T>> {
        let part = |source: &LoadedSource| (column(&source.requests), source.entries.len());
        Column::joined(sources.iter().map(part).collect())
    }
    let sent_by = |is_bot: fn(&dyn Shape) -> bool| {
        joined(sources, |requests| match requests {
            Requests::Synthetic(source) => Arc::new(Column::Same(is_bot(&*source.shape))),
            Requests::Recorded(source) => source.trace.bots.clone().unwrap_or_default(),
        })
    };
    let is_bots = |class: &String| {
        sources.iter().any(|source| match source.generator() {
            Some(generator) => {
                let own = generator
                    .settings
                    .field(&Field::Class)
                    .unwrap_or(&source.name);
                own == class && generator.shape.is_bot()
            }
            None => class == RequestTable::BOTS,
        })
    };
    let refused = |requests: &Requests| match requests {
        Requests::Synthetic(_) => None,
        Requests::Recorded(source) => source.trace.refused.clone(),
    };
    let classes = join_sources(sources, |source| match source.recording() {
        Some(recording) => Some(recording.classes.clone().into()),
        None => source.field(&Field::Class),
    });
    let class_names: Vec<String> = (0..classes.len())
        .map(|id| classes.shown(id).into())
        .collect();
    let Lookup::ByEntry(classes) = classes.lookup else {
        unreachable!("no class depends on a synthetic client")
    };
    RequestTable {
        costs: joined(sources, |requests| match requests {
            Requests::Synthetic(source) => {
                Arc::new(Column::Same(source.settings.cost.map_or(1, Into::into)))
            }
            Requests::Recorded(source) => source.trace.costs.clone(),
        }),
        classes,
        bot_classes: class_names.iter().map(is_bots).collect(),
        class_names,
        declared_bots: sent_by(|shape| shape.user_agent().is_some()),
        bots: sent_by(|shape| shape.is_bot()),
        refused: (sources
            .iter()
            .any(|source| refused(&source.requests).is_some()))
        .then(|| joined(sources, |requests| refused(requests).unwrap_or_default())),
    }
}
