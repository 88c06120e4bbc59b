//! The limits that differ between two configs, and how many of a log's requests meet each.

use itertools::Itertools;

use crate::commands::workflow::Printout;
use crate::gateway::{ChangedRoute, Differences, Gateway, Usage};
use crate::output::table::{Cell, Table};
use crate::privacy::hide_credentials;
use crate::units::counted;

/// What the old config and the new one did with a log.
pub type Usages<'a> = [&'a Usage; 2];

/// A warning if the log has no request for a route whose limits change.
pub fn untested(differences: &Differences, usages: Usages<'_>) -> Option<String> {
    let is_untested = |route: &&ChangedRoute| {
        let sides = route.limits.iter().zip(usages);
        let counts = sides
            .flat_map(|(limits, usage)| limits.iter().filter_map(|(_, own)| own.requests(usage)));
        counts.max() == Some(0)
    };
    let mut routes = differences.routes.iter().filter(is_untested);
    let first = hide_credentials(&routes.next()?.route);
    let others = match routes.count() as u64 {
        0 => String::new(),
        count => format!(" and {}", counted(count, "other")),
    };
    Some(format!(
        "The log does not test the change to {first}{others}: no request meets those limits."
    ))
}

pub fn add(
    printout: &mut Printout,
    new: &Gateway,
    differences: &Differences,
    usages: Option<Usages<'_>>,
) {
    let Differences { routes, directives } = differences;
    if routes.is_empty() && directives.is_empty() {
        printout.text(["No limit changes.".into()]);
    }
    if !routes.is_empty() {
        let columns = [new.terms()[1], "config", "limit", "requests"];
        let mut table = Table::new(columns);
        for ChangedRoute { route, limits } in routes {
            let mut name = Some(route.as_str());
            for (side, config) in ["old", "new"].into_iter().enumerate() {
                for (words, own) in &limits[side] {
                    let requests = usages.and_then(|usages| own.requests(usages[side]));
                    let name = shown(name.take().unwrap_or_default());
                    table.push([
                        name,
                        config.into(),
                        shown(words),
                        requests.map_or(Cell::Empty, Cell::Count),
                    ]);
                }
            }
        }
        let table = table.select(&columns[..if usages.is_some() { 4 } else { 3 }]);
        printout.captioned_table("The limits that change:", table);
    }
    if !directives.is_empty() {
        let mut table = Table::new(["directive", "line", &format!("{}s", new.terms()[0])]);
        for directive in directives {
            let place = directive.place.as_deref().unwrap_or("removed");
            let limits = directive.limits.iter().join(", ");
            let limits = if limits.is_empty() {
                Cell::Empty
            } else {
                shown(&limits)
            };
            table.push([shown(&directive.name), place.into(), limits]);
        }
        printout.captioned_table("These changes can decide whom the limits apply to:", table);
    }
}

/// The zones or tables of both configs that count more or fewer requests than before, if any do.
pub fn reach(old: &Gateway, new: &Gateway, [before, after]: Usages<'_>) -> Option<Table> {
    let mut table = Table::new([new.terms()[0], "old_requests", "new_requests"]);
    let old_limits = old.limits();
    for ((name, _), after) in new.limits().into_iter().zip(&after.limits) {
        let place = old_limits.iter().position(|(own, _)| *own == name);
        let before = place.map(|place| before.limits[place].requests);
        if let Some(before) = before.filter(|&before| before != after.requests) {
            table.push([
                shown(name),
                Cell::Count(before),
                Cell::Count(after.requests),
            ]);
        }
    }
    (!table.rows.is_empty()).then_some(table)
}

pub fn shown(text: &str) -> Cell {
    hide_credentials(text).as_ref().into()
}
