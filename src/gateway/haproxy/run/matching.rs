//! Whether a condition holds for the current request.

use super::Haproxy;
use super::fetching::header_parts;
use crate::gateway::haproxy::conditions::{Condition, Matcher, Test};
use crate::gateway::haproxy::expressions::{Converter, Fetch, HeaderReading};
use crate::gateway::haproxy::request::Sample;
use crate::gateway::unknown::Known;

impl Haproxy<'_> {
    /// Whether a condition holds. `self.reading` becomes the reading that decided it, if any did.
    pub fn holds(&mut self, condition: &Condition) -> Known<bool> {
        let (mut answer, mut deciding) = (Ok(false), None);
        for clause in &condition.clauses {
            let (mut all, mut first) = (Ok(true), None);
            for term in clause {
                self.reading = None;
                let holds = self
                    .any_test(&self.config.acls[term.acl].tests)
                    .map(|holds| holds != term.is_negated);
                first = first.or(self.reading);
                match holds {
                    Ok(true) => {}
                    Ok(false) => {
                        (all, deciding) = (Ok(false), deciding.or(self.reading));
                        break;
                    }
                    unknown => all = unknown,
                }
            }
            match all {
                Ok(true) => {
                    (answer, deciding) = (Ok(true), first);
                    break;
                }
                Ok(false) => {}
                unknown => answer = unknown,
            }
        }
        self.reading = deciding;
        let holds = answer? != condition.is_unless;
        condition
            .unknown_if
            .filter(|_| holds)
            .map_or(Ok(holds), Err)
    }

    fn any_test(&mut self, tests: &[Test]) -> Known<bool> {
        let (mut answer, mut earlier) = (Ok(false), None);
        for test in tests {
            self.reading = None;
            match (self.passes(test), test.unknown_if) {
                (Ok(true), None) => return Ok(true),
                (Ok(false), _) => earlier = earlier.or(self.reading),
                (Ok(true), Some(unknown)) | (Err(unknown), _) => answer = Err(unknown),
            }
        }
        self.reading = earlier;
        answer
    }

    #[inline]
    fn passes(&mut self, test: &Test) -> Known<bool> {
        let Some((input, memo)) = test.memo else {
            return self.evaluate(test);
        };
        let value = self.input(input, test.expression.at)?;
        if let Some(answer) = self.values.results(memo).get(value) {
            return Ok(answer == 1);
        }
        let answer = self.evaluate(test)?;
        self.values.results(memo).insert(value, answer.into());
        Ok(answer)
    }

    /// An ACL tries every part of a header, where other uses take the last.
    fn evaluate(&mut self, test: &Test) -> Known<bool> {
        let expression = &test.expression;
        if let Fetch::Header {
            input,
            occurrence: None,
            reading: reading @ (HeaderReading::Text | HeaderReading::Address),
        } = expression.fetch
        {
            let header = self.input(input, expression.at)?;
            let text = self.values.text(header);
            if text.contains(&b',') {
                let text = text.into_owned();
                // A `table_` converter ends the search after the first part.
                let reads_table = (expression.converters.iter())
                    .any(|converter| matches!(converter, Converter::Table(..)));
                for part in header_parts(&text).take(if reads_table { 1 } else { usize::MAX }) {
                    let part = self.values.intern(part);
                    let sample = self.header_sample(part, reading);
                    let converted = self.converted(sample, expression)?;
                    if self.matches(converted, test)? {
                        return Ok(true);
                    }
                }
                return Ok(false);
            }
        }
        let sample = self.sample(expression)?;
        self.matches(sample, test)
    }

    fn matches(&mut self, sample: Option<Sample>, test: &Test) -> Known<bool> {
        let Some(sample) = sample else {
            return Ok(false);
        };
        let comparisons = &self.limits.comparisons;
        let compare = |list: usize, number| {
            comparisons[list]
                .iter()
                .any(|comparison| comparison.holds(number))
        };
        Ok(match test.matcher.as_ref().map_err(|unknown| *unknown)? {
            Matcher::Found => true,
            Matcher::True => self.number(sample).is_some_and(|number| number != 0),
            Matcher::Number(list) => self
                .number(sample)
                .is_some_and(|number| compare(*list, number)),
            Matcher::Length(list) => {
                let text = self.text(sample);
                compare(*list, self.values.text(text).len() as i64)
            }
            Matcher::Text(patterns, memo) => {
                let text = self.text(sample);
                self.values
                    .choose(*memo, text, |text| patterns.find(text))?
                    .is_some()
            }
        })
    }
}
