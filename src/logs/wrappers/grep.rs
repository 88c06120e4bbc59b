//! The file name and the line number that `grep -Hn` puts first, as in `access.log:17:line`.

use memchr::memchr;

use super::wrapper::{Kind, Wrapper, most_lines, prefix};
use crate::logs::values::number::leading_digits;

pub const FILE_NAMES: Wrapper = Wrapper {
    title: "grep -H",
    kind: Kind::Lines,
    fits: |head| most_lines(head, after_file_name),
    is_certain: false,
    start: || prefix(after_file_name),
};

pub const LINE_NUMBERS: Wrapper = Wrapper {
    title: "grep -n",
    kind: Kind::Lines,
    // An IPv6 address or a time of day also starts with digits and a colon, but those repeat.
    fits: |head| {
        let mut last = 0;
        most_lines(head, |line| {
            let (number, _) = line_number(line)?;
            (std::mem::replace(&mut last, number) < number).then_some(())
        })
    },
    is_certain: false,
    start: || prefix(|line| Some(line_number(line)?.1)),
};

fn line_number(line: &[u8]) -> Option<(u64, &[u8])> {
    let (number, rest) = leading_digits(line)?;
    Some((number, rest.strip_prefix(b":")?)).filter(|_| rest.len() < line.len())
}

fn after_file_name(line: &[u8]) -> Option<&[u8]> {
    let (name, rest) = line.split_at(memchr(b':', line)?);
    let is_in_name = |c: &u8| c.is_ascii_alphanumeric() || b"./\\_-+@~".contains(c);
    // An address has no letter past `f`, and the start of an ISO date has only a `T`.
    let is_name = name.iter().all(is_in_name) && name.iter().any(|c| matches!(c, b'g'..=b'z'));
    let is_port = leading_digits(&rest[1..])
        .is_some_and(|(port, after)| matches!(port, 80 | 443 | 1024..) && after.starts_with(b" "));
    let is_date = matches!(name, [b'0'..=b'9', _, b'/', ..]);
    ((is_name && !is_port && !is_date) || name == b"(standard input)").then_some(&rest[1..])
}
