//! Gives each request of a trace the class that `classes` and `class_by` ask for.

use std::sync::Arc;

use indexmap::IndexSet;
use itertools::Itertools;
use rayon::prelude::*;

use crate::config::SpecError;
use crate::logs::TraceConfig;
use crate::request::{Class, Field, FieldTest, FieldValues, Lookup, Matches, Values};
use crate::units::grouped;

/// The most classes. Each has its own counters and histograms in every policy.
const MAX_CLASSES: u32 = 1_000;

/// The class of each of `rows`. `defaults` has the classes of those that no setting names.
///
/// The rules' classes come first, in their order, and are kept even if they have no request.
pub(super) fn classify(
    settings: &TraceConfig,
    defaults: &Values,
    rows: usize,
    field: impl Fn(&Field) -> Result<Values, SpecError>,
) -> Result<Values, SpecError> {
    let mut names = IndexSet::new();
    let mut class = |name: &str| names.insert_full(name.to_owned()).0 as Class;
    let evaluate = |test: &FieldTest| {
        let tested = field(&test.field)?;
        Ok(Matches::new(test, |name| {
            let Values { ids, dictionary } = field(name).unwrap_or_else(|_| tested.clone());
            let lookup = Lookup::ByEntry(ids);
            FieldValues { lookup, dictionary }
        }))
    };
    let mut rules = Vec::new();
    for rule in &settings.classes {
        let tests: Vec<Matches> = rule
            .tests()
            .iter()
            .map(evaluate)
            .collect::<Result<_, SpecError>>()?;
        rules.push((class(&rule.name), tests));
    }
    let by_rule = |row: usize| {
        let holds = |test: &Matches| test.holds(0, row as u32);
        Some(rules.iter().find(|(_, tests)| tests.iter().all(holds))?.0)
    };
    let by_rule: Vec<Option<Class>> = (0..rows).into_par_iter().map(by_rule).collect();

    let by_field = settings.class_by.as_ref().map(&field).transpose()?;
    // A class is made when its first request is met, so that none of these is empty.
    let mut fallbacks = by_field
        .iter()
        .chain([defaults])
        .map(|values| {
            (
                values,
                values.empty_id(),
                vec![None; values.dictionary.len() as usize],
            )
        })
        .collect_vec();
    let mut ids = Vec::with_capacity(rows);
    for (row, by_rule) in by_rule.into_iter().enumerate() {
        let id = by_rule.or_else(|| {
            fallbacks
                .iter_mut()
                .find_map(|(values, empty_id, classes)| {
                    let id = Some(values.ids.get(row)).filter(|&id| Some(id) != *empty_id)?;
                    Some(
                        *classes[id as usize]
                            .get_or_insert_with(|| class(&values.dictionary.shown(id))),
                    )
                })
        });
        let id = id.expect("every request has a default class");
        if id >= MAX_CLASSES {
            let limit = grouped(MAX_CLASSES.into());
            let error =
                SpecError::unplaced(format!("there are more than the limit of {limit} classes"));
            return Err(
                error.with_help("name the few that matter, as in `--class 'big:tenant=a,b'`")
            );
        }
        ids.push(id);
    }
    Ok(Values {
        ids: Arc::new(ids.into()),
        dictionary: Arc::new(names),
    })
}
