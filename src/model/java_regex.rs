//! Java's regular expressions, as far as they can be given exactly the same meaning.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use anyhow::{Result, anyhow, bail};
use serde_with::{DeserializeFromStr, SerializeDisplay};

/// Java's `$` also matches before a last line end, which in a binary key is just another byte.
const END: &str = r"(?:(?mR:$)(?:\r\n|\r|\n)?|[\x{85}\x{2028}\x{2029}])\z";
const POSIX_CLASSES: [&str; 9] = ["Alnum", "Alpha", "ASCII", "Digit", "Lower", "Punct", "Space", "Upper", "XDigit"];

/// Matches as HBase's RegexStringComparator does: anywhere in the bytes, once they are decoded as UTF-8.
#[derive(Clone, Debug, SerializeDisplay, DeserializeFromStr)]
pub struct JavaRegex {
    text: String,
    regex: regex::Regex,
}

impl JavaRegex {
    pub fn is_match(&self, bytes: &[u8]) -> bool {
        // Java decodes a surrogate as one bad character, and Rust as one for each byte.
        static SURROGATE: LazyLock<regex::bytes::Regex> = LazyLock::new(|| {
            regex::bytes::Regex::new(r"(?-u)\xED[\xA0-\xBF][\x80-\xBF]?").expect("the pattern is valid")
        });
        match str::from_utf8(bytes) {
            Ok(text) => self.regex.is_match(text),
            Err(_) => self.regex.is_match(&String::from_utf8_lossy(&SURROGATE.replace_all(bytes, b"\xFF"))),
        }
    }
}

impl FromStr for JavaRegex {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<JavaRegex> {
        let translated = Translation { rest: text, done: String::new() }.pattern()?;
        // The error's first lines show the translation, which the user did not write.
        let cause = |error: regex::Error| anyhow!("{}", error.to_string().rsplit("error: ").next().unwrap_or_default());
        let regex = regex::RegexBuilder::new(&translated).dot_matches_new_line(true).build().map_err(cause)?;
        Ok(JavaRegex { text: text.to_owned(), regex })
    }
}

struct Translation<'a> {
    rest: &'a str,
    done: String,
}

impl Translation<'_> {
    fn next(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    fn skip(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn pattern(mut self) -> Result<String> {
        // Our `$` consumes the line end, so nothing may follow it. For each open group: whether it holds one.
        let (mut groups, mut at_end) = (Vec::new(), false);
        while let Some(next) = self.next() {
            match next {
                '|' => at_end = false,
                ')' => at_end = groups.pop().unwrap_or(false),
                _ if at_end => bail!("text after $ is not supported"),
                '$' => (at_end, groups) = (true, vec![true; groups.len()]),
                '(' if self.rest.starts_with('?') && !self.skip("?:") => {
                    bail!("of the (? groups only (?: is supported")
                }
                '(' => groups.push(false),
                '*' | '+' | '?' | '}' if self.rest.starts_with('+') => bail!("{next}+ is not supported"),
                _ => {}
            }
            match next {
                '$' => self.done.push_str(END),
                '[' => self.class()?,
                '\\' => self.escape()?,
                other => self.done.push(other),
            }
        }
        Ok(self.done)
    }

    fn class(&mut self) -> Result<()> {
        let opening = if self.skip("^") { "[^" } else { "[" };
        self.done.push_str(opening);
        if self.skip("]") {
            self.done.push_str(r"\]");
        }
        while let Some(next) = self.next() {
            match next {
                '[' => bail!("a class inside a class is not supported"),
                '&' | '-' if self.rest.starts_with(next) => bail!("{next}{next} in a class is not supported"),
                '\\' => self.escape()?,
                '~' => self.literal(next),
                other => self.done.push(other),
            }
            if next == ']' {
                break;
            }
        }
        Ok(())
    }

    fn escape(&mut self) -> Result<()> {
        let Some(next) = self.next() else { bail!("it ends in a backslash") };
        let class = match next {
            'd' | 'D' => "digit",
            's' | 'S' => "space",
            'w' | 'W' => "word",
            'p' | 'P' if let Some(name) = POSIX_CLASSES.into_iter().find(|name| self.skip(&format!("{{{name}}}"))) => {
                name
            }
            'Q' => {
                let (quoted, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
                self.rest = rest;
                quoted.chars().for_each(|quoted| self.literal(quoted));
                return Ok(());
            }
            'A' | 'a' | 'f' | 'n' | 'r' | 't' | 'u' | 'x' | 'z' => {
                self.done.extend(['\\', next]);
                return Ok(());
            }
            _ if next.is_ascii_alphanumeric() => bail!("\\{next} is not supported"),
            _ => {
                self.literal(next);
                return Ok(());
            }
        };
        let negation = if next.is_ascii_uppercase() { "^" } else { "" };
        self.done.push_str(&format!("[[:{negation}{}:]]", class.to_ascii_lowercase()));
        Ok(())
    }

    fn literal(&mut self, literal: char) {
        self.done.push_str(&format!(r"\x{{{:X}}}", u32::from(literal)));
    }
}

impl fmt::Display for JavaRegex {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.text.fmt(f)
    }
}

impl PartialEq for JavaRegex {
    fn eq(&self, other: &JavaRegex) -> bool {
        self.text == other.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_mean_what_they_mean_in_java() {
        let cases: [(&str, &[u8], bool); 12] = [
            (r"^a\d+$", b"a12\n", true),
            (r"^a\d+$", "a١".as_bytes(), false),
            (r"^a.$", b"a\r\n", false),
            (r"^(a$|b)", b"bc", true),
            (r"^.$", "é".as_bytes(), true),
            (r"^..$", b"\xED\xA0\x80\xFF", true),
            (r"\xFF", b"\xFF", false),
            (r"^\Q.*\E\<", b".*<", true),
            (r"^[\w-]+\W$", b"a-b!", true),
            (r"^[]~~]$", b"~", true),
            (r"^\p{XDigit}{2}\P{Alpha}", b"fF1", true),
            ("", b"any", true),
        ];
        for (pattern, key, matches) in cases {
            assert_eq!(pattern.parse::<JavaRegex>().unwrap().is_match(key), matches, "{pattern}");
        }
    }

    #[test]
    fn what_would_mean_something_else_is_refused() {
        for pattern in ["a*+a", "(?i)k", "(?!a)", r"(a)\1", r"\bx", "[a[b]]", "[a-z&&b]", "(a$|b)c", "a$b", "(", "\\"] {
            assert!(pattern.parse::<JavaRegex>().is_err(), "{pattern}");
        }
    }
}
