//! nginx's syntax: directives, blocks and includes.

mod lexer;

use self::lexer::{End, Lexer};
use crate::gateway::assumptions::Assumptions;
use crate::gateway::placeholders::unfilled;
use crate::gateway::sources::{FileId, Position, Sources, Word};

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

/// Folders that packages install empty, so that a copy in Git lacks them.
const STOCK_FOLDERS: [&str; 3] = ["conf.d", "default.d", "sites-enabled"];

/// The directives that must not be lost to a missing `;` on the line above.
const LIMIT_DIRECTIVES: [&str; 4] = [
    "limit_req",
    "limit_conn",
    "limit_req_zone",
    "limit_conn_zone",
];

/// Blocks whose contents cannot affect a limit on HTTP requests.
const UNREAD_BLOCKS: [&str; 5] = ["events", "stream", "mail", "types", "upstream"];

/// What a block holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Contents {
    /// The directives outside any block. A missing include stays among them, since it matters only
    /// if none of them is the `http` block.
    Outermost,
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

    pub fn words(&self) -> Vec<&str> {
        [vec![self.name.as_str()], self.texts()].concat()
    }

    pub fn children(&self) -> &[Directive] {
        self.block.as_deref().unwrap_or_default()
    }
}

/// The directives of a config, with its includes put in their places.
pub struct Parsed {
    pub directives: Vec<Directive>,
    /// The includes of a glob in one of [`STOCK_FOLDERS`] that does not exist.
    pub missing_folders: Vec<(Position, String)>,
}

pub fn parse(sources: &mut Sources, assumptions: &Assumptions) -> anyhow::Result<Parsed> {
    let mut parser = Parser {
        sources,
        assumptions,
        open_files: Vec::new(),
        missing_folders: Vec::new(),
    };
    let mut directives = Vec::new();
    parser.file(Sources::MAIN, 0, Contents::Outermost, &mut directives)?;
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
            sources.name(at)
        )
    });
    sources.error(at, message)
}

struct Parser<'a> {
    sources: &'a mut Sources,
    assumptions: &'a Assumptions,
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
            let is_lost =
                |word: &Word| LIMIT_DIRECTIVES.contains(&&*word.text) && lexer.starts_line(word);
            let has_directives = matches!(contents, Contents::Outermost | Contents::Directives);
            if has_directives && words[1..].iter().any(is_lost) {
                return fail(
                    at,
                    "a `;` is missing here, so the limit below is read as an argument",
                );
            }
            (words.iter_mut()).for_each(|word| self.assumptions.fill_placeholders(&mut word.text));
            let mut directive = Directive {
                name: words.remove(0).text,
                args: words,
                block: None,
                at,
            };
            let is_kept = contents != Contents::Unread && !self.leaves_out(&directive);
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

    /// Whether a directive is a script that the user leaves out. Skipping a `rewrite` only accepts
    /// its loop, and skipping a `log_format` accepts what that lacks.
    fn leaves_out(&mut self, directive: &Directive) -> bool {
        let name = directive.name.as_str();
        let is_script = name.contains("_by_lua") || name == "js_access";
        let is_skipped = (is_script || ["rewrite", "log_format"].contains(&name))
            && (self.assumptions).skips(self.sources, directive.at, &directive.words());
        is_script && is_skipped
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
        // These are links to files outside the config, which only load modules.
        if path.contains("modules-enabled/") {
            return Ok(());
        }
        let found = self.sources.find(path);
        let Some(files) = found.map_err(|why| self.sources.error(at, format_args!("{why:#}")))?
        else {
            let mut parts = path.rsplit('/');
            let [name, folder] = [(); 2].map(|()| parts.next().unwrap_or_default());
            if STOCK_FILES.contains(&name)
                || path.contains("modules-")
                || path.contains("nginx/modules/")
                || self.assumptions.skips(self.sources, at, &include.words())
            {
                return Ok(());
            }
            if name.contains(['*', '?', '[']) && STOCK_FOLDERS.contains(&folder) {
                self.missing_folders.push((at, (*path).into()));
                return Ok(());
            }
            if contents == Contents::Directives {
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
