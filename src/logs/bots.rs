//! User agents that say they are crawlers.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use rayon::prelude::*;

use super::names::Labels;
use crate::collections::Column;

/// Besides `bot`. A link after a plus sign is how a crawler names its owner.
const MARKS: &str = "crawl spider slurp scrapy +http externalhit externalagent googleother \
    mediapartners-google ia_archiver anthropic-ai headlesschrome";

static BOT: LazyLock<Finder> = LazyLock::new(|| Finder::new("bot"));
static FINDERS: LazyLock<Vec<Finder>> =
    LazyLock::new(|| MARKS.split(' ').map(Finder::new).collect());

/// Whether each row's user agent declares a bot.
pub(super) fn among(agents: &Labels) -> Column<bool> {
    let ids = (0..agents.names.len() as u32).into_par_iter();
    let by_id: Vec<bool> = ids
        .map(|id| declares_a_bot(agents.names.get(id).as_bytes()))
        .collect();
    let mut bots = Column::default();
    bots.look_up(&by_id.into(), &agents.ids);
    bots
}

/// General HTTP libraries, such as curl, do not count: customers use them too.
pub(super) fn declares_a_bot(agent: &[u8]) -> bool {
    let agent = agent.to_ascii_lowercase();
    // Cubot makes phones.
    let ends_a_bots_name = |at: usize| {
        !agent.get(at + 3).is_some_and(u8::is_ascii_alphabetic) && !agent[..at].ends_with(b"cu")
    };
    BOT.find_iter(&agent).any(ends_a_bots_name)
        || FINDERS.iter().any(|mark| mark.find(&agent).is_some())
}
