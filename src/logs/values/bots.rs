//! User agents that say they are crawlers.

use std::sync::LazyLock;

use memchr::memmem::Finder;

/// What declares a bot besides the word `bot`. A crawler names its owner with a link after a `+`.
const MARKS: &str = "crawl spider slurp scrapy +http externalhit externalagent googleother \
    mediapartners-google ia_archiver anthropic-ai headlesschrome";

static BOT: LazyLock<Finder> = LazyLock::new(|| Finder::new("bot"));
static FINDERS: LazyLock<Vec<Finder>> =
    LazyLock::new(|| MARKS.split(' ').map(Finder::new).collect());

/// Whether a user agent says that it is a crawler. General HTTP clients such as curl do not count,
/// because customers use them too.
pub fn declares_a_bot(agent: &[u8]) -> bool {
    let agent = agent.to_ascii_lowercase();
    // Cubot is a maker of phones, not a bot.
    let ends_a_bots_name = |at: usize| {
        !agent.get(at + 3).is_some_and(u8::is_ascii_alphabetic) && !agent[..at].ends_with(b"cu")
    };
    BOT.find_iter(&agent).any(ends_a_bots_name)
        || FINDERS.iter().any(|mark| mark.find(&agent).is_some())
}
