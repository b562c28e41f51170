//! Finds in running text what may be a masked host or address, whatever touches it.

use regex::Regex;
use runprint_model::{
    destination::Destination,
    pattern::{Depth, HostPattern, Pattern},
};

/// Plain or defanged.
const DOT: &str = r"(?:\.|\[\.\])";
/// No address is longer.
const LONGEST_ADDRESS: usize = 45;

/// In each expression, the first group is the candidate.
#[derive(Clone)]
pub struct Scanner(Vec<Regex>);

impl Scanner {
    pub fn new(patterns: &[Pattern]) -> Result<Self, regex::Error> {
        let hosts = patterns.iter().filter_map(|pattern| match pattern {
            Pattern::Hosts(hosts) => Some(expression(hosts)),
            Pattern::Addresses(_) => None,
        });
        let hosts = hosts.collect::<Vec<_>>().join("|");
        // Only a letter or a digit makes it another name: `notcorp.test` is not `corp.test`.
        let above = format!(r"[\pL\pN][\w\\-]*{DOT}(?:[\w\\-]+{DOT})*");
        let mut expressions = vec![format!(
            "(?i)(?:^|[^a-z0-9])((?:{above})?(?:{hosts}))(?:[^a-z0-9]|$)"
        )];
        // After the hosts, so that the stand-ins of these are not masked again.
        if patterns
            .iter()
            .any(|it| matches!(it, Pattern::Addresses(_)))
        {
            let four = format!("[0-9]{{1,3}}(?:{DOT}[0-9]{{1,3}}){{3}}");
            let six = "(?:[0-9a-f]{1,4}|:)(?::[0-9a-f]{0,4}){0,6}(?::[0-9a-f]{1,4}|::)";
            let apart = |address| format!("(?i)(?:^|[^0-9])({address})");
            expressions.extend([four.as_str(), six].map(apart));
        }
        let compiled = expressions.iter().map(|it| Regex::new(it));
        compiled.collect::<Result<_, _>>().map(Self)
    }

    /// Replaces each candidate for which `hide` gives a text.
    pub fn replace(&self, text: &str, hide: impl Fn(&Destination) -> Option<String>) -> String {
        self.0.iter().fold(text.to_owned(), |text, expression| {
            let (mut shown, mut copied, mut from) = (String::new(), 0, 0);
            while let Some(found) = expression.captures_at(&text, from).and_then(|it| it.get(1)) {
                if let Some(hidden) = hide(&Destination::new(&found.as_str().replace("[.]", "."))) {
                    shown.extend([&text[copied..found.start()], &hidden]);
                    (copied, from) = (found.end(), found.end());
                } else {
                    // Another may start inside it, as in `1.10.1.2.3`.
                    let inside = found.end().saturating_sub(LONGEST_ADDRESS);
                    from = text.ceil_char_boundary(inside.max(found.start()).max(from + 1));
                }
            }
            shown + &text[copied..]
        })
    }
}

/// It takes all that the pattern does, and with a range of numbers somewhat more.
fn expression(pattern: &HostPattern) -> String {
    let label = |label: &str| {
        let parts = label
            .split(['{', '}'])
            .enumerate()
            .map(|(place, part)| match place % 2 {
                0 => regex::escape(part).replace(r"\*", r"[\w-]*"),
                _ => "[0-9]+".to_owned(),
            });
        let unicode = regex::escape(&idna::domain_to_unicode(label).0);
        format!("(?:{}|{unicode})", parts.collect::<String>())
    };
    let mut labels: Vec<_> = pattern.labels().map(label).collect();
    labels.extend((pattern.depth == Depth::Below).then(|| r"[\w\\-]+".to_owned()));
    labels.reverse();
    labels.join(DOT)
}
