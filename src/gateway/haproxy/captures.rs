//! The headers that HAProxy captures for its log, which it cuts at their `len`.

use super::Config;
use super::analysis::VARIABLE_PASSES;
use super::conditions::{Comparison, Matcher, Operator, Test};
use super::config::Capture;
use super::expressions::{Converter, Expression, Fetch, HeaderReading, Operand, TextConverter};
use super::rules::{Action, Rule};
use super::tables::KeyType;
use crate::gateway::inputs::{Binding, Input};
use crate::gateway::unknown::{Cause, Unknown};

/// The input that an expression reads, if a capture can hold it.
fn input_of(expression: &Expression) -> Option<Input> {
    match expression.fetch {
        Fetch::Input(input) | Fetch::Header { input, .. } => Some(input),
        Fetch::Cookie(_, captured) => captured.or(Some(Input::COOKIES)),
        Fetch::Base { .. } => Some(Input::HOST),
        _ => None,
    }
}

/// How many bytes of its input an expression reads, if its user reads `used` bytes of its result.
fn reach(expression: &Expression, used: usize) -> usize {
    let keeps_places = |converter: &&Converter| {
        matches!(
            converter,
            Converter::Text(TextConverter::Lower | TextConverter::Upper)
        )
    };
    match expression.converters.iter().find(|own| !keeps_places(own)) {
        _ if matches!(
            expression.fetch,
            Fetch::Cookie(_, None) | Fetch::Base { .. }
        ) =>
        {
            usize::MAX
        }
        None => used,
        Some(Converter::Map { keys, .. }) => keys.reach,
        Some(_) => usize::MAX,
    }
}

/// The length of a value before HAProxy wrote some of its bytes as `#22`.
fn captured_length(logged: &[u8]) -> usize {
    (logged.len()).saturating_sub(2 * memchr::memchr_iter(b'#', logged).count())
}

impl Config {
    /// The captured request headers, if the frontends agree on what each place in the log holds.
    pub fn captures(&self) -> Vec<String> {
        let names = |&place: &usize| {
            let captures = self.proxies[place].captures.iter();
            captures.map(|capture| capture.name.clone()).collect()
        };
        let lists: Vec<Vec<String>> = self.frontends.iter().map(names).collect();
        let longest = lists.iter().max_by_key(|list| list.len());
        longest
            .filter(|longest| lists.iter().all(|list| longest.starts_with(list)))
            .cloned()
            .unwrap_or_default()
    }

    /// How many bytes of its expression's result decide a test.
    fn tested_bytes(&self, test: &Test) -> usize {
        // No comparison tells apart two numbers above this one.
        let highest = |list: usize| {
            let last = |own: &Comparison| match own.operator {
                Operator::UpTo(last) if last < i64::MAX => last,
                Operator::AtLeast | Operator::Below => own.number.saturating_sub(1),
                _ => own.number,
            };
            let numbers = self.limits.comparisons[list].iter().map(last);
            numbers.max().unwrap_or(0).max(0) as usize
        };
        let is_count = matches!(
            test.expression.fetch,
            Fetch::Header {
                reading: HeaderReading::Count,
                ..
            }
        );
        match test.matcher {
            Ok(Matcher::Found) => 1,
            Ok(Matcher::Number(list)) if is_count && highest(list) == 0 => 1,
            Ok(Matcher::Length(list)) => highest(list) + 1,
            Ok(Matcher::Text(ref patterns, _)) => patterns.reach,
            _ => usize::MAX,
        }
    }

    /// For each input, how many bytes at its start can decide a verdict.
    fn reaches(&self) -> Vec<usize> {
        let mut inputs = vec![0; self.inputs.all().count()];
        let mut variables = vec![0; self.counted_variables.len()];
        let rules: Vec<&Rule> = self.rules().filter(|rule| rule.affects_verdict).collect();
        // A rule that sets a header or a variable counts only as far as a later rule reads that.
        for rule in (0..VARIABLE_PASSES).flat_map(|_| rules.iter().rev()) {
            let used = match rule.action {
                Action::SetInput {
                    input: Input::PEER, ..
                } => usize::MAX,
                Action::SetInput { input, .. } => inputs[input.index()],
                Action::SetVariable { variable, .. } => variables[variable],
                Action::Track { table, .. } => match self.limits.tables[table].key_type {
                    KeyType::Text(length) | KeyType::Binary(length) => length,
                    _ => usize::MAX,
                },
                _ => usize::MAX,
            };
            let tests = rule.condition.tests(&self.acls);
            let tested = tests.map(|test| (&test.expression, self.tested_bytes(test)));
            let own = rule.action.expressions().iter().map(|own| (own, used));
            for (expression, used) in tested.chain(own).filter(|_| used > 0) {
                let known = match expression.fetch {
                    Fetch::Variable(variable) => Some(&mut variables[variable]),
                    _ => input_of(expression).map(|input| &mut inputs[input.index()]),
                };
                if let Some(known) = known {
                    *known = reach(expression, used).max(*known);
                }
                for converter in &expression.converters {
                    if let Converter::Arithmetic(_, Operand::Variable(variable))
                    | Converter::Concat(_, Some(variable), _) = *converter
                    {
                        variables[variable] = usize::MAX;
                    }
                }
            }
        }
        inputs
    }

    /// A capture that the log's longest value fills, and past whose end a verdict reads.
    pub fn cut_capture(&self, bindings: &[Binding]) -> Option<Unknown> {
        let reaches = self.reaches();
        let is_cut = |capture: &&Capture| {
            let (Some(input), Some(length)) =
                (self.inputs.find_header(&capture.name), capture.length)
            else {
                return false;
            };
            let Binding::Field(values, _) = &bindings[input.index()] else {
                return false;
            };
            let lengths = (0..values.len()).map(|id| captured_length(&values.raw(id)));
            reaches[input.index()] > length && lengths.max() == Some(length)
        };
        let captures = self.proxies.iter().flat_map(|proxy| &proxy.captures);
        let mut open = captures.filter(|capture| !self.sources.skipped.contains_key(&capture.at));
        open.find(is_cut)
            .map(|capture| Cause::CutCapture.at(capture.at))
    }
}
