//! Python literals, as `ast.literal_eval` reads them: the values of an INI inventory.

use serde_json::{Map, Number, Value};

/// Python too gives up on deep nesting, and Ansible then keeps the text.
const MAX_DEPTH: usize = 100;

/// The literal that `text` spells, or else the text itself.
pub fn value(text: &str) -> Value {
    Reader { rest: text }.whole().unwrap_or_else(|| Value::from(text))
}

/// Each method gives `None` as soon as the text cannot be a literal.
struct Reader<'a> {
    rest: &'a str,
}

impl Reader<'_> {
    fn whole(&mut self) -> Option<Value> {
        let mut items = vec![self.item(0)?];
        let mut is_tuple = false;
        while !self.at_end() {
            self.expect(',')?;
            is_tuple = true;
            if !self.at_end() {
                items.push(self.item(0)?);
            }
        }
        if is_tuple { Some(Value::Array(items)) } else { items.pop() }
    }

    fn at_end(&mut self) -> bool {
        matches!(self.peek(), None | Some('#'))
    }

    fn peek(&mut self) -> Option<char> {
        self.rest = self.rest.trim_start_matches([' ', '\t']);
        self.rest.chars().next()
    }

    fn eat(&mut self, wanted: char) -> bool {
        self.peek();
        self.rest.strip_prefix(wanted).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, wanted: char) -> Option<()> {
        self.eat(wanted).then_some(())
    }

    fn next_char(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let next = chars.next()?;
        self.rest = chars.as_str();
        Some(next)
    }

    fn item(&mut self, depth: usize) -> Option<Value> {
        if depth > MAX_DEPTH {
            None
        } else if self.eat('[') {
            self.items(Vec::new(), ']', depth)
        } else if self.eat('(') {
            self.parenthesised(depth)
        } else if self.eat('{') {
            self.braced(depth)
        } else if self.string_prefix().is_some() {
            self.strings()
        } else if self.eat('-') {
            number(self.word(), true)
        } else if self.eat('+') {
            number(self.word(), false)
        } else {
            match self.word() {
                "True" => Some(Value::Bool(true)),
                "False" => Some(Value::Bool(false)),
                "None" => Some(Value::Null),
                word => number(word, false),
            }
        }
    }

    /// The rest of a sequence, after its opening bracket or after the `items` read so far.
    fn items(&mut self, mut items: Vec<Value>, close: char, depth: usize) -> Option<Value> {
        while !self.eat(close) {
            if !items.is_empty() {
                self.expect(',')?;
                if self.eat(close) {
                    break;
                }
            }
            items.push(self.item(depth + 1)?);
        }
        Some(Value::Array(items))
    }

    fn parenthesised(&mut self, depth: usize) -> Option<Value> {
        if self.eat(')') {
            return Some(Value::Array(Vec::new()));
        }
        let first = self.item(depth + 1)?;
        if self.eat(')') { Some(first) } else { self.items(vec![first], ')', depth) }
    }

    /// A dict, or a set, which becomes a list.
    fn braced(&mut self, depth: usize) -> Option<Value> {
        let mut map = Map::new();
        while !self.eat('}') {
            let key = self.item(depth + 1)?;
            if key.is_object() || key.is_array() {
                return None;
            }
            if !self.eat(':') {
                return if map.is_empty() { self.items(vec![key], '}', depth) } else { None };
            }
            map.insert(key.as_str().map_or_else(|| key.to_string(), str::to_owned), self.item(depth + 1)?);
            if self.peek() != Some('}') {
                self.expect(',')?;
            }
        }
        Some(Value::Object(map))
    }

    /// A name or a number, with the sign of its exponent.
    fn word(&mut self) -> &str {
        self.peek();
        let mut previous = ' ';
        let end = self.rest.find(|c: char| {
            let is_exponent_sign = matches!(c, '+' | '-') && matches!(previous, 'e' | 'E');
            previous = c;
            !(c.is_alphanumeric() || c == '_' || c == '.' || is_exponent_sign)
        });
        let (word, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest;
        word
    }

    /// The letters before an opening quote, if a string starts here.
    fn string_prefix(&mut self) -> Option<&'static str> {
        self.peek();
        ["", "r", "u", "b", "br", "rb"].into_iter().find(|prefix| {
            let parts = self.rest.split_at_checked(prefix.len());
            parts.is_some_and(|(head, rest)| head.eq_ignore_ascii_case(prefix) && rest.starts_with(['\'', '"']))
        })
    }

    /// Adjacent strings are one string.
    fn strings(&mut self) -> Option<Value> {
        let mut text = String::new();
        while let Some(prefix) = self.string_prefix() {
            self.rest = self.rest.get(prefix.len()..)?;
            let quote = ["'''", "\"\"\"", "'", "\""].into_iter().find(|quote| self.rest.starts_with(quote))?;
            self.rest = self.rest.strip_prefix(quote)?;
            while !self.rest.starts_with(quote) {
                match self.next_char()? {
                    '\\' if prefix.contains('r') => text.extend(['\\', self.next_char()?]),
                    '\\' => self.escape(&mut text)?,
                    other => text.push(other),
                }
            }
            self.rest = self.rest.strip_prefix(quote)?;
        }
        Some(Value::String(text))
    }

    fn escape(&mut self, text: &mut String) -> Option<()> {
        let octal_digits = self.rest.chars().take(3).take_while(|c| c.is_digit(8)).count();
        if octal_digits > 0 {
            text.push(self.code_point(octal_digits, 8)?);
            return Some(());
        }
        let meant = match self.next_char()? {
            'n' => '\n',
            't' => '\t',
            'r' => '\r',
            'a' => '\x07',
            'b' => '\x08',
            'f' => '\x0c',
            'v' => '\x0b',
            'x' => self.code_point(2, 16)?,
            'u' => self.code_point(4, 16)?,
            'U' => self.code_point(8, 16)?,
            itself @ ('\\' | '\'' | '"') => itself,
            unknown => {
                text.push('\\');
                unknown
            }
        };
        text.push(meant);
        Some(())
    }

    fn code_point(&mut self, length: usize, radix: u32) -> Option<char> {
        let (digits, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        char::from_u32(digits.chars().try_fold(0, |sum, digit| Some(sum * radix + digit.to_digit(radix)?))?)
    }
}

/// A number that JSON cannot hold stays text, so that no digit is lost.
fn number(word: &str, negative: bool) -> Option<Value> {
    let lower = word.to_ascii_lowercase();
    let (radix, body) = match lower.split_at_checked(2) {
        Some(("0x", body)) => (16, body.strip_prefix('_').unwrap_or(body)),
        Some(("0o", body)) => (8, body.strip_prefix('_').unwrap_or(body)),
        Some(("0b", body)) => (2, body.strip_prefix('_').unwrap_or(body)),
        _ => (10, lower.as_str()),
    };
    let is_digit = |c: char| c.is_digit(radix);
    let between_digits = |(at, _)| body[..at].ends_with(is_digit) && body[at + 1..].starts_with(is_digit);
    if !body.starts_with(|c| is_digit(c) || c == '.') || !body.match_indices('_').all(between_digits) {
        return None;
    }
    let digits = body.replace('_', "");
    let sign = if negative { "-" } else { "" };
    let signed = format!("{sign}{digits}");
    let number = if digits.chars().all(is_digit) {
        if radix == 10 && digits.starts_with('0') && digits.contains(|c| c != '0') {
            return None;
        }
        i128::from_str_radix(&signed, radix).ok().and_then(Number::from_i128)
    } else if radix == 10 {
        Number::from_f64(signed.parse().ok()?)
    } else {
        return None;
    };
    Some(number.map_or_else(|| Value::from(format!("{sign}{word}")), Value::Number))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn literals_are_typed() {
        let cases = [
            ("True", json!(true)),
            ("None", json!(null)),
            ("3.10", json!(3.1)),
            ("-1_000", json!(-1000)),
            ("0x1F", json!(31)),
            ("00", json!(0)),
            ("1e-2", json!(0.01)),
            ("\"50Gi\" # size", json!("50Gi")),
            (r"'a\n\x41\101\d' r'\n'", json!("a\nAA\\d\\n")),
            ("'''it's'''", json!("it's")),
            ("{'k': True, 1: [(), (2), (3,)],}", json!({"k": true, "1": [[], 2, [3]]})),
            ("1, 'a'", json!([1, "a"])),
            ("{'only'}", json!(["only"])),
            ("'{\"k\": 1}'", json!("{\"k\": 1}")),
            ("123456789012345678901234567890", json!("123456789012345678901234567890")),
        ];
        for (text, expected) in cases {
            assert_eq!(value(text), expected, "{text}");
        }
    }

    #[test]
    fn everything_else_is_text() {
        let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
        let cases = ["", "true", "null", "007", "1_", "1.2.3", "50Gi # size", "{\"k\": true}", "{{ x }}", "{{ 1 }}"];
        for text in cases.into_iter().chain(["'open", "[1 2]", "[,]", "--1", "inf", ".", "é'", "'\\xé'", &deep]) {
            assert_eq!(value(text), json!(text));
        }
    }

    #[test]
    fn json_without_its_keywords_reads_back() {
        fn any(random: &mut fastrand::Rng, depth: u8) -> Value {
            let text = |random: &mut fastrand::Rng| -> String {
                (0..random.u8(..6))
                    .filter_map(|_| random.choice("a'\"\\\n\u{1}é#{, ".chars().collect::<Vec<_>>()))
                    .collect()
            };
            match random.u8(..if depth == 0 { 2 } else { 4 }) {
                0 => json!(random.i64(..)),
                1 => json!(text(random)),
                2 => (0..random.u8(..4)).map(|_| any(random, depth - 1)).collect(),
                _ => (0..random.u8(..4)).map(|_| (text(random), any(random, depth - 1))).collect(),
            }
        }
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..1000 {
            let expected = any(&mut random, 3);
            assert_eq!(value(&expected.to_string()), expected);
        }
    }
}
