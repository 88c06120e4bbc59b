//! nginx's syntax: words, blocks and includes.

use crate::gateway::given::Given;
use crate::gateway::sources::{FileId, Position, Sources, Span};
use crate::gateway::word::{Word, fill_placeholders, placeholder_length, unfilled};

/// The deepest nesting of blocks and includes together.
const MAX_DEPTH: usize = 64;

/// Files that come with nginx or certbot and hold nothing that affects a limit.
const STOCK_FILES: [&str; 12] = [
    "mime.types",
    "fastcgi.conf",
    "fastcgi_params",
    "scgi_params",
    "uwsgi_params",
    "proxy_params",
    "koi-utf",
    "koi-win",
    "win-utf",
    "options-ssl-nginx.conf",
    "snakeoil.conf",
    "fastcgi-php.conf",
];

/// Blocks whose contents cannot affect a limit on HTTP requests.
const UNREAD_BLOCKS: [&str; 5] = ["events", "stream", "mail", "types", "upstream"];

/// What a block holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Contents {
    Directives,
    /// The entries of a `map` or `geo`. A missing include stays among them, since it matters only
    /// if the block's variable is used.
    Entries,
    Unread,
}

#[derive(Debug)]
pub struct Directive {
    pub name: String,
    pub args: Vec<Word>,
    /// A block of Lua is the last argument instead.
    pub block: Option<Vec<Directive>>,
    pub at: Position,
}

impl Directive {
    pub fn texts(&self) -> Vec<&str> {
        self.args.iter().map(|word| word.text.as_str()).collect()
    }

    pub fn children(&self) -> &[Directive] {
        self.block.as_deref().unwrap_or_default()
    }
}

/// The directives of a config, with its includes put in their places.
pub struct Parsed {
    pub directives: Vec<Directive>,
    /// The includes of a glob whose folder does not exist, which nginx accepts.
    pub missing_folders: Vec<(Position, String)>,
}

pub fn parse(sources: &mut Sources, given: &Given) -> anyhow::Result<Parsed> {
    let mut parser = Parser {
        sources,
        given,
        open_files: Vec::new(),
        missing_folders: Vec::new(),
    };
    let mut directives = Vec::new();
    parser.file(Sources::MAIN, 0, Contents::Directives, &mut directives)?;
    Ok(Parsed {
        directives,
        missing_folders: parser.missing_folders,
    })
}

pub fn missing_include(sources: &Sources, path: &str, at: Position) -> anyhow::Error {
    let message = unfilled(path).unwrap_or_else(|| {
        format!(
            "cannot find the included file {path}. Copy it beside the config or pass the output of \
             `nginx -T`; if it affects no limit, leave it out with --skip {}",
            sources.short_name(at)
        )
    });
    sources.error(at, message)
}

struct Parser<'a> {
    sources: &'a mut Sources,
    given: &'a Given,
    open_files: Vec<FileId>,
    missing_folders: Vec<(Position, String)>,
}

impl Parser<'_> {
    fn file(
        &mut self,
        id: FileId,
        depth: usize,
        contents: Contents,
        out: &mut Vec<Directive>,
    ) -> anyhow::Result<()> {
        self.sources.count_use(id)?;
        let file = self.sources.file(id);
        let bytes = file.bytes.clone();
        let mut lexer = Lexer {
            text: &bytes[..file.part.end],
            offset: file.part.start,
            at: Position { file: id, line: 1 },
        };
        self.open_files.push(id);
        self.block(&mut lexer, None, depth, contents, out)?;
        self.open_files.pop();
        Ok(())
    }

    /// Reads to the `}` of the block that was `opened`, or else to the end of the file.
    fn block(
        &mut self,
        lexer: &mut Lexer<'_>,
        opened: Option<Position>,
        depth: usize,
        contents: Contents,
        out: &mut Vec<Directive>,
    ) -> anyhow::Result<()> {
        if depth > MAX_DEPTH {
            let message = "blocks and includes are nested over the limit of 64 deep";
            return Err(self.sources.error(lexer.at, message));
        }
        loop {
            let statement = lexer.statement();
            let (mut words, at, end) =
                statement.map_err(|(at, why)| self.sources.error(at, why))?;
            let fail = |at, message: &str| Err(self.sources.error(at, message));
            match (end, words.is_empty(), opened) {
                (End::Close, true, Some(_)) | (End::File, true, None) => return Ok(()),
                (End::File, true, Some(at)) => return fail(at, "this block has no closing `}`"),
                (End::Close, true, None) => return fail(at, "this `}` closes no block"),
                (End::Close | End::File, false, _) => {
                    let placeholder = unfilled(&words[0].text);
                    return fail(
                        at,
                        placeholder.as_deref().unwrap_or("a `;` is missing here"),
                    );
                }
                (_, true, _) => return fail(at, "a directive is missing before `;` or `{`"),
                _ => {}
            }
            (words.iter_mut()).for_each(|word| fill_placeholders(&mut word.text, self.given));
            let mut directive = Directive {
                name: words.remove(0).text,
                args: words,
                block: None,
                at,
            };
            let is_kept = contents != Contents::Unread && !self.given.skips(self.sources, at);
            if end == End::Open && directive.name.ends_with("_by_lua_block") {
                let unclosed = || self.sources.error(at, "this block has no closing `}`");
                directive.args.push(lexer.lua().ok_or_else(unclosed)?);
            } else if end == End::Open {
                let inner = match directive.name.as_str() {
                    name if !is_kept || UNREAD_BLOCKS.contains(&name) => Contents::Unread,
                    "map" | "geo" => Contents::Entries,
                    _ => Contents::Directives,
                };
                let children = directive.block.insert(Vec::new());
                self.block(lexer, Some(at), depth + 1, inner, children)?;
            }
            if is_kept && directive.name == "include" {
                self.include(directive, depth, contents, out)?;
            } else if is_kept {
                out.push(directive);
            }
        }
    }

    fn include(
        &mut self,
        include: Directive,
        depth: usize,
        contents: Contents,
        out: &mut Vec<Directive>,
    ) -> anyhow::Result<()> {
        let (at, [path]) = (include.at, &include.texts()[..]) else {
            return Err(self.sources.error(include.at, "`include` takes one path"));
        };
        let found = self.sources.find(path);
        let Some(files) = found.map_err(|why| self.sources.error(at, format_args!("{why:#}")))?
        else {
            let name = path.rsplit('/').next().unwrap_or_default();
            if STOCK_FILES.contains(&name)
                || path.contains("modules-")
                || path.contains("nginx/modules/")
            {
                return Ok(());
            }
            if path.contains(['*', '?', '[']) {
                self.missing_folders.push((at, (*path).into()));
                return Ok(());
            }
            if contents != Contents::Entries {
                return Err(missing_include(self.sources, path, at));
            }
            out.push(include);
            return Ok(());
        };
        for file in files {
            let stored_as = |id: FileId| {
                (
                    &self.sources.file(id).stored_as,
                    &self.sources.file(id).part,
                )
            };
            if (self.open_files.iter()).any(|&open| stored_as(open) == stored_as(file)) {
                let name = self.sources.file_name(file);
                let message = format!("the includes are circular: {name} includes itself");
                return Err(self.sources.error(at, message));
            }
            self.file(file, depth + 1, contents, out)?;
        }
        Ok(())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum End {
    Semicolon,
    Open,
    Close,
    File,
}

struct Lexer<'a> {
    text: &'a [u8],
    offset: usize,
    at: Position,
}

type Fault = (Position, &'static str);

impl Lexer<'_> {
    fn rest(&self) -> &[u8] {
        &self.text[self.offset..]
    }

    fn advance(&mut self, bytes: usize) {
        let passed = &self.rest()[..bytes.min(self.rest().len())];
        let lines = passed.iter().filter(|&&byte| byte == b'\n').count();
        self.offset += passed.len();
        self.at.line += lines as u32;
    }

    /// Moves just past the next `end`, or to the end of the file.
    fn advance_past(&mut self, end: &[u8]) {
        let found = memchr::memmem::find(self.rest(), end);
        self.advance(found.map_or(usize::MAX, |start| start + end.len()));
    }

    /// The words up to the next `;` or brace, and the line on which they start.
    fn statement(&mut self) -> Result<(Vec<Word>, Position, End), Fault> {
        let (mut words, mut start) = (Vec::new(), self.at);
        loop {
            if words.is_empty() {
                start = self.at;
            }
            let end = match self.rest() {
                [] => End::File,
                [b'{' | b'<', b'%', next, ..] if *next != b'=' => {
                    return Err((
                        self.at,
                        "this is a template's code: render the template first",
                    ));
                }
                [b';', ..] => End::Semicolon,
                [b'{', ..] if placeholder_length(self.rest()).is_none() => End::Open,
                [b'}', ..] => End::Close,
                [b'#', ..] => {
                    self.advance_past(b"\n");
                    continue;
                }
                [space, ..] if space.is_ascii_whitespace() => {
                    self.advance(1);
                    continue;
                }
                _ => {
                    words.push(self.word()?);
                    continue;
                }
            };
            self.advance(1);
            return Ok((words, start, end));
        }
    }

    fn word(&mut self) -> Result<Word, Fault> {
        let rest = self.rest();
        let quote = Some(rest[0]).filter(|first| b"\"'".contains(first));
        let (mut length, mut text) = (usize::from(quote.is_some()), Vec::new());
        loop {
            let (taken, meant): (usize, &[u8]) = match (&rest[length..], quote) {
                ([], Some(_)) => return Err((self.at, "this quote is never closed")),
                ([last, ..], Some(quote)) if *last == quote => {
                    length += 1;
                    break;
                }
                ([b'\\', b'n', ..], _) => (2, b"\n"),
                ([b'\\', b'r', ..], _) => (2, b"\r"),
                ([b'\\', b't', ..], _) => (2, b"\t"),
                ([b'\\', b'"' | b'\'' | b'\\', ..], _) => (2, &rest[length + 1..length + 2]),
                ([b'\\', _, ..] | [b'$', b'{', ..], _) => (2, &rest[length..length + 2]),
                (ahead, None) if let Some(taken) = placeholder_length(ahead) => {
                    (taken, &ahead[..taken])
                }
                ([] | [b';' | b'{', ..], None) => break,
                ([space, ..], None) if space.is_ascii_whitespace() => break,
                (ahead, _) => (1, &ahead[..1]),
            };
            text.extend_from_slice(meant);
            length += taken;
        }
        let start = self.offset;
        self.advance(length);
        Ok(self.word_since(start, &text))
    }

    fn word_since(&self, start: usize, text: &[u8]) -> Word {
        Word {
            text: String::from_utf8_lossy(text).into_owned(),
            span: Span {
                file: self.at.file,
                bytes: start..self.offset,
            },
        }
    }

    /// The Lua up to the brace that closes its block. Braces in strings and comments do not count.
    fn lua(&mut self) -> Option<Word> {
        let (start, mut depth) = (self.offset, 1);
        while depth > 0 {
            let code = self.rest().strip_prefix(b"--").unwrap_or(self.rest());
            let level = code
                .iter()
                .skip(1)
                .take_while(|&&byte| byte == b'=')
                .count();
            if code.first() == Some(&b'[') && code.get(level + 1) == Some(&b'[') {
                self.advance_past(format!("]{}]", "=".repeat(level)).as_bytes());
                continue;
            }
            match *self.rest() {
                [] => return None,
                [b'-', b'-', ..] => self.advance_past(b"\n"),
                [b'"' | b'\'', ..] => _ = self.word().ok()?,
                [first, ..] => {
                    depth += i32::from(first == b'{') - i32::from(first == b'}');
                    self.advance(if first == b'=' { level + 1 } else { 1 });
                }
            }
        }
        Some(self.word_since(start, &self.text[start..self.offset - 1]))
    }
}
