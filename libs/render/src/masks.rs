//! Keeps internal hosts out of what is public.
//!
//! Each host gets a stand-in name of its own, so two masked records differ exactly where the
//! real ones do. The key keeps a reader from testing guesses.

use std::sync::{Arc, LazyLock};

use moka::sync::Cache;
use runprint_diff::Aliases;
use runprint_model::{
    destination::{Destination, LOCALHOST, STAND_IN_DOMAIN, Tag},
    pattern::{Depth, Pattern, PatternError},
    v1,
};
use sha2::{Digest, Sha256};

use crate::scanner::Scanner;

/// No vowels, so that no stand-in spells a word.
const LETTERS: &[u8; 16] = b"bcdfghjkmnpqrstv";

/// The patterns and the key.
type Stored = (v1::Rules, Vec<u8>);

/// An installation's aliases and masks, ready for use.
#[derive(Clone, Default)]
pub struct Rules {
    pub aliases: Aliases,
    pub masks: Masks,
    pub patterns: v1::Rules,
}

impl Rules {
    /// `key` must be secret, and the same wherever stand-ins are to match.
    pub fn new(patterns: v1::Rules, key: &[u8]) -> Result<Self, PatternError> {
        let aliases = Aliases::new(&patterns.aliases)?;
        let masks = Masks::new(&patterns.masks, key, &aliases)?;
        Ok(Self {
            aliases,
            masks,
            patterns,
        })
    }

    /// From what the store holds. They seldom change, and masks take a while to compile.
    pub fn of_stored(stored: Option<Stored>) -> Result<Arc<Self>, PatternError> {
        static RECENT: LazyLock<Cache<Stored, Arc<Rules>>> = LazyLock::new(|| Cache::new(16));
        let stored = stored.unwrap_or_default();
        let parse = || Self::new(stored.0.clone(), &stored.1).map(Arc::new);
        let rules = RECENT.try_get_with_by_ref(&stored, parse);
        rules.map_err(Arc::unwrap_or_clone)
    }

    /// The masks for what anybody may read, or else none.
    pub fn masks_if(&self, is_public: bool) -> &Masks {
        if is_public { &self.masks } else { Masks::NONE }
    }
}

/// The default masks nothing.
#[derive(Clone, Default)]
pub struct Masks(Option<Box<Keyed>>);

#[derive(Clone)]
struct Keyed {
    patterns: Vec<Pattern>,
    scanner: Scanner,
    key: Vec<u8>,
    aliases: Aliases,
}

impl Masks {
    /// For those who may see everything.
    pub const NONE: &Self = &Self(None);

    /// A host's subdomains are masked with it. Hosts that `aliases` make equal share a stand-in.
    pub fn new(
        written: &[impl AsRef<str>],
        key: &[u8],
        aliases: &Aliases,
    ) -> Result<Self, PatternError> {
        if written.is_empty() {
            return Ok(Self(None));
        }
        let mut patterns = Vec::new();
        // A name that imitates a stand-in is masked too, or it would pass for the host behind that.
        for text in written.iter().map(AsRef::as_ref).chain([STAND_IN_DOMAIN]) {
            let mut pattern = text.parse()?;
            if let Pattern::Hosts(hosts) = &mut pattern {
                if !text.contains(char::is_alphanumeric) {
                    let cause = "would mask every word; name a domain, such as corp.example.org";
                    return Err(PatternError::new(text, cause));
                }
                if hosts.depth == Depth::Exact {
                    hosts.depth = Depth::Domain;
                }
            }
            patterns.push(pattern);
        }
        let too_many = |_| PatternError::new(written[0].as_ref(), "is one of too many masks");
        Ok(Self(Some(Box::new(Keyed {
            scanner: Scanner::new(&patterns).map_err(too_many)?,
            patterns,
            key: key.to_vec(),
            aliases: aliases.clone(),
        }))))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn hides(&self, destination: &Destination) -> bool {
        self.stand_in(destination).is_some()
    }

    pub fn stand_in(&self, destination: &Destination) -> Option<String> {
        self.0.as_ref()?.stand_in(destination)
    }

    /// Text such as a step's name, with a stand-in for each masked host or address in it.
    pub fn text(&self, text: &str) -> String {
        self.replace(text, |stand_in| stand_in)
    }

    /// What people write gets no stand-ins, or a stranger could write down a guess and compare.
    pub fn prose(&self, text: &str) -> String {
        self.replace(text, |_| "[masked]".to_owned())
    }

    fn replace(&self, text: &str, shown: fn(String) -> String) -> String {
        let Some(masks) = &self.0 else {
            return text.to_owned();
        };
        masks
            .scanner
            .replace(text, |found| masks.stand_in(found).map(shown))
    }
}

impl Keyed {
    fn stand_in(&self, destination: &Destination) -> Option<String> {
        let covers = |it: &Destination| self.patterns.iter().any(|mask| mask.matches(it));
        match destination {
            // Loopback and instance metadata are the same everywhere, and their tags must show.
            Destination::Address(ip) if !ip.is_loopback() && Tag::of(*ip, &[]).is_none() => {
                // An address is no host, so the two never share a stand-in.
                covers(destination).then(|| self.name_for(&ip.to_string()))
            }
            Destination::Host(host) if host != LOCALHOST => {
                // A resolver's search list, or a job, can put more labels after a masked name.
                let dots = host.rmatch_indices('.').map(|(at, _)| at);
                let mut ends = [host.len()].into_iter().chain(dots);
                let end = ends.find(|end| covers(&Destination::Host(host[..*end].into())))?;
                Some(self.name_for(self.aliases.of(destination).unwrap_or(host)) + &host[end..])
            }
            _ => None,
        }
    }

    fn name_for(&self, hidden: &str) -> String {
        let digest = Sha256::new_with_prefix(&self.key).chain_update(hidden);
        let letter = |byte: &u8| char::from(LETTERS[usize::from(byte % 16)]);
        let label: String = digest.finalize()[..12].iter().map(letter).collect();
        format!("{label}.{STAND_IN_DOMAIN}")
    }
}
