//! Counts the clients of each class, where the user's classes can divide one client's requests.

use super::{ClassResults, Event};
use crate::collections::Column;
use crate::request::{Batch, Class, Field, KeyBy, Keying};
use crate::traffic::Traffic;

/// One client's requests in one class.
#[derive(Debug, Clone, Copy)]
struct Member {
    class: Class,
    is_hit: bool,
}

#[derive(Debug)]
pub(super) struct Members {
    keying: Keying,
    /// An entry for each pair of a client and a class. It is `None` until the pair has a request.
    members: Vec<Option<Member>>,
}

impl Members {
    /// Returns `None` if the user has set no classes.
    pub fn new(traffic: &Traffic) -> Option<Self> {
        let key = KeyBy::Composite(vec![vec![Field::Client], vec![Field::Class]]);
        let keying = traffic.has_class_settings().then(|| traffic.keying(&key))?;
        let members = vec![None; keying.values()?.len() as usize];
        Some(Self { keying, members })
    }

    pub fn record(&mut self, event: Event, batch: &Batch, classes: &Column<Class>) {
        if event != Event::Offered && !event.is_harm() {
            return;
        }
        for (row, request) in batch.iter().enumerate() {
            let member = &mut self.members[self.keying.key(request.client, request.entry) as usize];
            let (class, is_hit) = (classes.get(row), false);
            member.get_or_insert(Member { class, is_hit }).is_hit |= event.is_harm();
        }
    }

    /// Sets the numbers of clients in `classes`. A client counts in each class that it has requests
    /// in, and as hit in each class where one of them was harmed.
    pub fn count(self, classes: &mut [ClassResults]) {
        for class in &mut *classes {
            (class.clients, class.clients_hit) = (0, 0);
        }
        for Member { class, is_hit } in self.members.into_iter().flatten() {
            classes[class as usize].clients += 1;
            classes[class as usize].clients_hit += u64::from(is_hit);
        }
    }
}
