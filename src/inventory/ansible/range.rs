//! Host patterns: `node[01:20].example.com:2222`.

use crate::model::InputError;

const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
/// The most hosts that an inventory may list, counting a host once for each mention.
pub const MAX_HOSTS: usize = 100_000;
const MAX_PATTERN: usize = 300;

pub fn too_many() -> InputError {
    InputError::new(format!("the inventory lists more than the limit of {MAX_HOSTS} hosts"))
}

/// The hosts that a pattern names, without its port.
pub fn expand(pattern: &str) -> Result<Vec<String>, InputError> {
    if pattern.len() > MAX_PATTERN {
        return Err(InputError::new(format!("a host name is longer than the limit of {MAX_PATTERN} bytes")));
    }
    let mut rest = without_port(pattern);
    let mut names = vec![String::new()];
    while let Some((head, tail)) = rest.split_once('[') {
        let (range, tail) = tail.split_once(']').ok_or_else(|| malformed("lacks its `]`"))?;
        let members = members(range)?;
        if names.len().saturating_mul(members.len()) > MAX_HOSTS {
            return Err(too_many());
        }
        names =
            names.iter().flat_map(|name| members.iter().map(move |member| format!("{name}{head}{member}"))).collect();
        rest = tail;
    }
    Ok(names.into_iter().map(|name| name + rest).collect())
}

fn without_port(pattern: &str) -> &str {
    let Some((host, port)) = pattern.rsplit_once(':') else { return pattern };
    if port.is_empty() || !port.bytes().all(|byte| byte.is_ascii_digit()) {
        return pattern;
    }
    if let Some(address) = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        return address;
    }
    // A colon outside every range marks a bare IPv6 address, whose last group is no port.
    let is_ipv6 = host.split('[').any(|part| part.rsplit(']').next().is_some_and(|outside| outside.contains(':')));
    if is_ipv6 { pattern } else { host }
}

fn members(range: &str) -> Result<Vec<String>, InputError> {
    let (first, last, step) = match range.split(':').collect::<Vec<_>>()[..] {
        [first, last] => (first, last, "1"),
        [first, last, step] => (first, last, step),
        _ => return Err(malformed("needs a first and a last member")),
    };
    let step = step.parse().ok().filter(|step| *step > 0).ok_or_else(|| malformed("needs a positive step"))?;
    let letter = |text: &str| if text.len() == 1 { LETTERS.find(text) } else { None };
    if let (Some(first), Some(last)) = (letter(first), letter(last)) {
        if first > last {
            return Err(malformed("runs backwards"));
        }
        let letters = &LETTERS[first..=last];
        return Ok(letters.chars().step_by(step).map(String::from).collect());
    }
    let width = if first.len() > 1 && first.starts_with('0') { first.len() } else { 0 };
    if width > 0 && width != last.len() {
        return Err(malformed("with leading zeros needs ends of equal length"));
    }
    let number = |text: &str| text.parse::<u64>().map_err(|_| malformed("needs two numbers or two letters"));
    let numbers = if first.is_empty() { 0 } else { number(first)? }..=number(last)?;
    Ok(numbers.step_by(step).take(MAX_HOSTS + 1).map(|number| format!("{number:0width$}")).collect())
}

fn malformed(fault: &str) -> InputError {
    InputError::new(format!("a host range {fault}")).help("write it as node[1:3], node[01:10:2] or node[a:c]")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_expand() {
        let cases = [
            ("m.example:22", "m.example"),
            ("m[1:3].x:22", "m1.x m2.x m3.x"),
            ("m[08:12:2]", "m08 m10 m12"),
            ("[a:b]-[:1]", "a-0 a-1 b-0 b-1"),
            ("2001:db8::1", "2001:db8::1"),
            ("[2001:db8::1]:22", "2001:db8::1"),
        ];
        for (pattern, expected) in cases {
            assert_eq!(expand(pattern).unwrap().join(" "), expected);
        }
    }

    #[test]
    fn bad_ranges_name_their_fault() {
        let cases = [
            ("m[1:3", "lacks its"),
            ("m[1]", "first and a last"),
            ("m[1:3:0]", "positive step"),
            ("m[b:a]", "backwards"),
            ("m[01:100]", "equal length"),
            ("m[1:z]", "two numbers"),
            ("m[0:18446744073709551615]", "limit of 100000"),
            ("m[0:999][0:999]", "limit of 100000"),
        ];
        for (pattern, expected) in cases {
            assert!(expand(pattern).unwrap_err().message.contains(expected), "{pattern}");
        }
    }
}
