//! How two configs differ in their limits, as far as that shows without a request.

use std::collections::HashSet;
use std::hash::Hash;

use indexmap::IndexMap;
use itertools::Itertools;

use super::config::{Gateway, Product};
use super::findings::{Counted, Fingerprint, RouteLimits};

#[derive(Debug)]
pub struct Differences {
    pub routes: Vec<ChangedRoute>,
    pub directives: Vec<ChangedDirective>,
}

#[derive(Debug)]
pub struct ChangedRoute {
    pub route: String,
    /// For the old config and then the new one, the limits that only it has.
    pub limits: [Vec<(String, Counted)>; 2],
}

/// A directive other than a limit that can change whom the limits count.
#[derive(Debug)]
pub struct ChangedDirective {
    pub name: String,
    /// Its line in the new config, unless it was removed.
    pub place: Option<String>,
    pub limits: Vec<String>,
}

fn grouped<K: Hash + Eq, T>(items: Vec<T>, key: impl Fn(&T) -> K) -> IndexMap<K, Vec<T>> {
    let mut groups = IndexMap::<K, Vec<T>>::new();
    (items.into_iter()).for_each(|item| groups.entry(key(&item)).or_default().push(item));
    groups
}

impl Gateway {
    pub fn differences_since(&self, old: &Self) -> Differences {
        let [before, after] = [old, self].map(|own| grouped(own.routes(), |own| own.route.clone()));
        let mut routes = Vec::new();
        for name in after.keys().chain(before.keys()).unique() {
            let [before, after] = [&before, &after].map(|all| all.get(name).into_iter().flatten());
            for pair in before.zip_longest(after) {
                let limits = match pair.left_and_right() {
                    (Some(before), Some(after)) => [only_in(before, after), only_in(after, before)],
                    (Some(before), None) => [before.limits.clone(), self.in_place_of(old, before)],
                    (None, Some(after)) => [old.in_place_of(self, after), after.limits.clone()],
                    (None, None) => continue,
                };
                if limits.iter().any(|own| !own.is_empty()) {
                    let route = name.clone();
                    routes.push(ChangedRoute { route, limits });
                }
            }
        }
        // All that is in an added or removed route is a part of that change.
        let is_shared = |own: &Fingerprint| {
            (own.within.iter()).all(|name| before.contains_key(name) == after.contains_key(name))
        };
        Differences {
            routes,
            directives: self.changed_directives(old, is_shared),
        }
    }

    /// The limits that the requests of a route meet here, if only `other` has that route.
    fn in_place_of(&self, other: &Self, route: &RouteLimits) -> Vec<(String, Counted)> {
        let taker = match (&self.product, &other.product) {
            (Product::Nginx(own, _), Product::Nginx(other, _)) => own.taker_of(other, route.place),
            _ => None,
        };
        let Some(taker) = taker else {
            return vec![(format!("no such {}", self.terms()[1]), Counted::Nowhere)];
        };
        let limit = |(limit, _)| (format!("under {}, {limit}", taker.route), Counted::Nowhere);
        taker.limits.iter().cloned().map(limit).collect()
    }

    fn changed_directives(
        &self,
        old: &Self,
        is_wanted: impl Fn(&Fingerprint) -> bool,
    ) -> Vec<ChangedDirective> {
        let [before, after] = [old, self].map(|gateway| {
            let mut all = match &gateway.product {
                Product::Nginx(config, _) => config.fingerprints(),
                Product::Haproxy(config, _) => config.fingerprints(),
            };
            all.retain(&is_wanted);
            grouped(all, |own| match &own.within {
                Some(within) => format!("{} in {within}", own.name),
                None => own.name.clone(),
            })
        });
        let changed = |name: &String| {
            let [before, after] = [&before, &after].map(|all| all.get(name).into_iter().flatten());
            let [old_hashes, new_hashes] =
                [&before, &after].map(|own| own.clone().map(|own| own.hash));
            let known: HashSet<u64> = old_hashes.clone().collect();
            let first = after
                .clone()
                .find_or_first(|own| !known.contains(&own.hash));
            let limits = before.chain(after).flat_map(|own| own.limits.clone());
            old_hashes.ne(new_hashes).then(|| ChangedDirective {
                name: name.clone(),
                place: first.map(|own| self.place(own.at)),
                limits: limits.unique().collect(),
            })
        };
        let names = after.keys().chain(before.keys()).unique();
        names.filter_map(changed).collect()
    }
}

fn only_in(route: &RouteLimits, other: &RouteLimits) -> Vec<(String, Counted)> {
    let shared: HashSet<&String> = other.limits.iter().map(|(words, _)| words).collect();
    let own = route
        .limits
        .iter()
        .filter(|(words, _)| !shared.contains(words));
    own.cloned().collect()
}
