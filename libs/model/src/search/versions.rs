//! Versions as advisories list them. GitHub's, npm's and Python's spellings mix in one advisory,
//! and each registry orders pre-releases in its own way. So where only those differ, a range holds.

use std::{cmp::Ordering, str::FromStr};

use super::invalid::MAX_BYTES;

const INVALID: &str =
    "has no version, list or range such as 1.2.3, \"1.2.3, 1.2.4\" or \">= 1.0, < 1.3\"";
const OPERATORS: [&str; 10] = [">=", "<=", "==", "!=", "~=", ">", "<", "=", "^", "~"];

#[derive(Debug, Clone, PartialEq, Eq)]
struct Version {
    numbers: Vec<u64>,
    /// Such as `rc1`, without its punctuation.
    suffix: String,
}

impl Version {
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim_start_matches(['v', 'V']).split('+').next()?;
        let end = text.find(|it: char| !it.is_ascii_digit() && it != '.');
        let (numbers, suffix) = text.split_at(end.unwrap_or(text.len()));
        let numbers = numbers
            .trim_end_matches('.')
            .split('.')
            .map(|it| it.parse().ok());
        Some(Self {
            numbers: numbers.collect::<Option<_>>()?,
            suffix: suffix.to_ascii_lowercase().replace(['.', '-', '_'], ""),
        })
    }

    fn number(&self, place: usize) -> u64 {
        self.numbers.get(place).copied().unwrap_or(0)
    }

    /// By the first `places` numbers alone.
    fn compare(&self, other: &Self, places: usize) -> Ordering {
        let numbers = |it: &Self| {
            (0..places)
                .map(|place| it.number(place))
                .collect::<Vec<_>>()
        };
        numbers(self).cmp(&numbers(other))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Bound {
    operator: &'static str,
    version: Version,
}

impl Bound {
    fn holds(&self, it: &Version) -> bool {
        let (own, length) = (&self.version, self.version.numbers.len());
        let order = it.compare(own, length.max(it.numbers.len()));
        let is_same = order.is_eq() && it.suffix == own.suffix;
        let is_unsure = order.is_eq() && !is_same;
        let shares = |places: usize| it.compare(own, places).is_eq();
        match self.operator {
            _ if matches!(&*own.suffix, "x" | "*" | "xx" | "**") && self.operator == "=" => {
                shares(length)
            }
            "=" => is_same,
            "!=" => !is_same,
            ">=" => order.is_ge(),
            "<=" => order.is_le(),
            ">" => order.is_gt() || is_unsure,
            "<" => order.is_lt() || is_unsure,
            "~" => order.is_ge() && shares(length.min(2)),
            "~=" => order.is_ge() && shares(length - 1),
            _ => {
                let first = own.numbers.iter().position(|number| *number != 0);
                order.is_ge() && shares(first.map_or(length, |place| place + 1))
            }
        }
    }
}

/// Any one list of bounds will do, if all of it holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Versions(Vec<Vec<Bound>>);

impl Versions {
    /// A version that cannot be read may be any.
    pub fn may_hold(&self, version: &str) -> bool {
        Version::parse(version).is_none_or(|it| {
            let mut lists = self.0.iter();
            lists.any(|bounds| bounds.iter().all(|bound| bound.holds(&it)))
        })
    }
}

fn bounds(text: &str) -> Option<Vec<Bound>> {
    let (mut all, mut rest) = (Vec::new(), text.trim());
    while !rest.is_empty() {
        let operator = OPERATORS.into_iter().find(|it| rest.starts_with(it));
        rest = rest[operator.map_or(0, str::len)..].trim_start();
        let (version, after) = rest.split_at(rest.find([' ', ',']).unwrap_or(rest.len()));
        all.push(Bound {
            operator: operator.filter(|it| *it != "==").unwrap_or("="),
            version: Version::parse(version)?,
        });
        rest = after.trim_start_matches([' ', ',']);
    }
    (!all.is_empty()).then_some(all)
}

impl FromStr for Versions {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, &'static str> {
        if text.len() > MAX_BYTES {
            return Err("is too long");
        }
        let mut lists = Vec::new();
        for part in text.replace(" or ", "||").replace(';', "||").split("||") {
            let part = match part.split_once(" - ") {
                Some((first, last)) => format!(">={first} <={last}"),
                None => part.to_owned(),
            };
            let mut range: Vec<Bound> = Vec::new();
            for bound in bounds(&part).ok_or(INVALID)? {
                // No version is two others, or in a range that begins after another has ended.
                let has_ended = range.iter().any(|it| it.operator.starts_with('<'));
                let has_begun = range.iter().any(|it| it.operator.starts_with('>'));
                match bound.operator {
                    "=" | "^" | "~" => lists.push(vec![bound]),
                    ">" | ">="
                        if has_ended
                            && (has_begun || range[0].version.numbers <= bound.version.numbers) =>
                    {
                        lists.push(std::mem::replace(&mut range, vec![bound]));
                    }
                    _ => range.push(bound),
                }
            }
            lists.extend((!range.is_empty()).then_some(range));
        }
        Ok(Self(lists))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_holds_what_its_advisory_means() {
        let versions = [
            "0.9.1",
            "1.0",
            "1.2.3-rc.1",
            "1.2.3",
            "1.2.10",
            "1.3.0",
            "2.0.0.post1",
        ];
        for (written, expected) in [
            ("1.2.3", "3"),
            ("v1.0.0", "1"),
            ("1.2.3rc1", "2"),
            ("1.2.3, 1.3.0", "35"),
            ("= 1.2.3 || = 1.3.0", "35"),
            (">= 1.0.0, < 1.2.3", "12"),
            (">=1.2.4,<=1.3", "45"),
            ("<1.3, >=1.2.4", "4"),
            ("< 1.0, >= 1.3", "056"),
            (">= 0.9, < 1.0, >= 1.3, < 1.4", "05"),
            ("1.0 - 1.2.3", "123"),
            ("1.2.x", "234"),
            ("==1.2.*", "234"),
            ("^1.2.3", "2345"),
            ("^0.9.0", "0"),
            ("~1.2.3", "234"),
            ("~=1.2", "2345"),
            (">1.3, !=2.0.0", "6"),
        ] {
            let range: Versions = written.parse().unwrap();
            let held = (0..versions.len()).filter(|it| range.may_hold(versions[*it]));
            assert_eq!(
                held.map(|it| it.to_string()).collect::<String>(),
                expected,
                "{written}"
            );
            assert!(range.may_hold(""));
        }
    }
}
