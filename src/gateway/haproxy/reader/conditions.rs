//! Reads ACLs and conditions.

use itertools::Itertools;

use super::Reader;
use crate::gateway::haproxy::conditions::{
    Acl, Comparison, Condition, Matcher, Operator, Term, Test,
};
use crate::gateway::haproxy::expressions::Fetch;
use crate::gateway::haproxy::patterns::{Method, Patterns};
use crate::gateway::inputs::Input;
use crate::gateway::lookup::AddressRange;
use crate::gateway::placeholders::placeholders;
use crate::gateway::sources::{Position, Word};
use crate::gateway::unknown::{Cause, Feature, Known, Unknown};

const PREDEFINED: [(&str, &str); 19] = [
    ("TRUE", "always_true"),
    ("FALSE", "always_false"),
    ("HTTP", "always_true"),
    ("HTTP_1.0", "req.ver 1.0"),
    ("HTTP_1.1", "req.ver 1.1"),
    ("HTTP_2.0", "req.ver 2.0"),
    ("HTTP_3.0", "req.ver 3.0"),
    ("LOCALHOST", "src 127.0.0.0/8 ::1"),
    ("HTTP_URL_SLASH", "url_beg /"),
    ("HTTP_URL_STAR", "url *"),
    ("WAIT_END", "wait_end"),
    ("METH_GET", "method GET HEAD"),
    ("METH_HEAD", "method HEAD"),
    ("METH_POST", "method POST"),
    ("METH_PUT", "method PUT"),
    ("METH_DELETE", "method DELETE"),
    ("METH_OPTIONS", "method OPTIONS"),
    ("METH_CONNECT", "method CONNECT"),
    ("METH_TRACE", "method TRACE"),
];

fn comparisons(words: &[Word]) -> Option<Vec<Comparison>> {
    let (mut operator, mut all) = (Operator::Equal, Vec::new());
    for Word { text, span } in words {
        let bound = |text: &str, open| {
            if text.is_empty() {
                Some(open)
            } else {
                text.parse().ok()
            }
        };
        let (operator, number) = match text.as_str() {
            word if word.starts_with(char::is_alphabetic) => {
                operator = match word {
                    "eq" => Operator::Equal,
                    "gt" => Operator::Above,
                    "ge" => Operator::AtLeast,
                    "lt" => Operator::Below,
                    "le" => Operator::AtMost,
                    _ => return None,
                };
                continue;
            }
            number if let Ok(number) = number.parse() => (operator, number),
            range => {
                let (first, last) = range.split_once([':', '-'])?;
                (
                    Operator::UpTo(bound(last, i64::MAX)?),
                    bound(first, i64::MIN)?,
                )
            }
        };
        let span = span.clone();
        all.push(Comparison {
            operator,
            number,
            span,
        });
    }
    Some(all)
}

/// The fetch and the method that a keyword such as `path_beg` or `hdr_dom(host)` stands for.
fn without_method(keyword: &str) -> Option<(String, Method)> {
    let (name, rest) = keyword.split_at(keyword.find(['(', ',']).unwrap_or(keyword.len()));
    let (fetch, method) = name.rsplit_once('_')?;
    let fetches = [
        "path", "url", "base", "hdr", "req.hdr", "cook", "req.cook", "urlp",
    ];
    let method =
        Method::named(method).filter(|&method| method != Method::Ip && fetches.contains(&fetch))?;
    Some((format!("{fetch}{rest}"), method))
}

impl Reader<'_> {
    /// `words` start at the fetch.
    pub fn test(
        &mut self,
        words: &[Word],
        at: Position,
        unknown_if: Option<Unknown>,
    ) -> anyhow::Result<Test> {
        let (keyword, mut rest) = words
            .split_first()
            .ok_or_else(|| self.sources.error(at, "this ACL tests nothing"))?;
        let (fetch, mut method) = without_method(&keyword.text).unzip();
        let expression = self.expression(fetch.as_deref().unwrap_or(&keyword.text), false, at);
        let (mut ignores_case, mut files) = (false, Vec::new());
        while let [flag, after @ ..] = rest {
            let argument = after.first().map_or("", |word| word.text.as_str());
            match flag.text.as_str() {
                "-i" => ignores_case = true,
                "-f" => files.push(argument),
                "-m" => {
                    method = Some(self.value(argument, at, "a matching method", Method::named)?)
                }
                "-n" | "-M" | "-u" | "--" => {}
                _ => break,
            }
            let has_argument = ["-f", "-m", "-u"].contains(&flag.text.as_str());
            rest = after.get(usize::from(has_argument)..).unwrap_or_default();
            if flag.text == "--" {
                break;
            }
        }
        let method = match method.unwrap_or(expression.method) {
            Method::Unstated if rest.is_empty() && files.is_empty() => Method::Bool,
            Method::Unstated if files.is_empty() && comparisons(rest).is_some() => Method::Int,
            method => method,
        };
        let placeholder = rest.iter().find_map(|word| placeholders(&word.text).next());
        let matcher = match method {
            _ if let Some((_, name)) = placeholder => {
                Err(Cause::Placeholder(self.inputs.named(name)).at(at))
            }
            Method::Found => Ok(Matcher::Found),
            Method::Bool => Ok(Matcher::True),
            Method::Int | Method::Len if !files.is_empty() => Err(Feature::NumberList.at(at)),
            Method::Int | Method::Len => {
                let list = self.value("", at, "a comparison such as `gt 10`", |_| {
                    comparisons(rest)
                })?;
                self.limits.comparisons.push(list);
                let place = self.limits.comparisons.len() - 1;
                Ok(if method == Method::Int {
                    Matcher::Number(place)
                } else {
                    Matcher::Length(place)
                })
            }
            _ => self.text_matcher(method, ignores_case, &files, rest, at),
        };
        let mut test = Test {
            memo: expression
                .only_input()
                .map(|input| (input, self.constants.memo())),
            expression,
            matcher,
            unknown_if,
            is_skipped: false,
        };
        self.apply_skip(&mut test);
        Ok(test)
    }

    fn text_matcher(
        &mut self,
        method: Method,
        ignores_case: bool,
        files: &[&str],
        words: &[Word],
        at: Position,
    ) -> Known<Matcher> {
        let lists: Vec<_> = files.iter().map(|file| self.list(file, at)).try_collect()?;
        let listed = lists
            .iter()
            .flatten()
            .map(|(text, at)| (text.as_str(), *at));
        let patterns = listed.chain(words.iter().map(|word| (word.text.as_str(), at)));
        let patterns = patterns.filter(|&(text, at)| {
            let is_host_name = method == Method::Ip && AddressRange::parse(text).is_none();
            !(is_host_name && self.skips(at))
        });
        let patterns = Patterns::new(method, ignores_case, &patterns.collect_vec())?;
        Ok(Matcher::Text(patterns, self.constants.memo()))
    }

    /// `words` start at `if` or `unless`, or are none.
    pub fn condition(
        &mut self,
        words: &[Word],
        at: Position,
        unknown_if: Option<Unknown>,
    ) -> anyhow::Result<Condition> {
        let keyword = words.first().map_or("", |word| word.text.as_str());
        let (mut clauses, mut clause, mut shown) = (Vec::new(), Vec::new(), keyword.to_owned());
        let (mut rest, mut is_negated) = (words.get(1..).unwrap_or_default(), false);
        while let [word, after @ ..] = rest {
            rest = after;
            let name = word.text.trim_start_matches('!');
            is_negated ^= (word.text.len() - name.len()) % 2 == 1;
            let (acl, text) = match name {
                "" => continue,
                "||" | "or" | "OR" => {
                    clauses.push(std::mem::take(&mut clause));
                    shown.push_str(" or");
                    continue;
                }
                "{" => {
                    let end = rest.iter().position(|word| word.text == "}");
                    let end =
                        end.ok_or_else(|| self.sources.error(at, "this `{` has no closing `}`"))?;
                    let test = self.test(&rest[..end], at, None)?;
                    let text = shown_test(&test, &rest[..end]);
                    rest = &rest[end + 1..];
                    (self.add_acl(test), text)
                }
                _ => (self.acl_named(word, name, at)?, name.into()),
            };
            shown.extend([if is_negated { " !" } else { " " }, &text]);
            clause.push(Term { acl, is_negated });
            is_negated = false;
        }
        clauses.push(clause);
        Ok(Condition {
            clauses,
            is_unless: keyword == "unless",
            unknown_if,
            shown,
        })
    }

    fn add_acl(&mut self, test: Test) -> usize {
        self.acls.push(Acl { tests: vec![test] });
        self.acls.len() - 1
    }

    fn acl_named(&mut self, word: &Word, name: &str, at: Position) -> anyhow::Result<usize> {
        if let Some(&acl) = self.acl_places.get(name) {
            return Ok(acl);
        }
        let predefined = PREDEFINED.iter().find(|(known, _)| *known == name);
        let text = match predefined {
            Some((_, text)) => text,
            None if name.starts_with("HTTP_") || name == "REQ_CONTENT" => name,
            None => {
                return Err(self.sources.error(
                    at,
                    "a word of this condition is no ACL that is defined above it",
                ));
            }
        };
        let as_word = |text: &str| Word {
            text: text.into(),
            ..word.clone()
        };
        let test = self.test(&text.split(' ').map(as_word).collect_vec(), at, None)?;
        Ok(self.add_acl(test))
    }
}

/// Only the patterns of paths, methods, hosts, addresses and numbers are shown.
fn shown_test(test: &Test, words: &[Word]) -> String {
    let is_public = matches!(test.matcher, Ok(Matcher::Number(_) | Matcher::Found))
        || matches!(
            test.expression.fetch,
            Fetch::Path
                | Fetch::Source
                | Fetch::Input(Input::METHOD)
                | Fetch::Header {
                    input: Input::HOST,
                    ..
                }
        );
    let keyword = without_method(&words[0].text).filter(|_| test.expression.converters.is_empty());
    let keyword = keyword.map_or(&test.expression.shown, |_| &words[0].text);
    let patterns = words[1..]
        .iter()
        .map(|word| format!(" {}", word.text))
        .join("");
    format!(
        "{{ {keyword}{} }}",
        if is_public || patterns.is_empty() {
            &patterns
        } else {
            " ..."
        }
    )
}
