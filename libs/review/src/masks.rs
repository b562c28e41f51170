//! Keeps internal hosts out of what is public.
//!
//! Each host gets a stand-in name of its own, so two masked records differ exactly where the
//! real ones do. The key keeps a reader from testing guesses.

use std::{fmt, net::IpAddr};

use ipnet::IpNet;
use runprint_model::{
    text::ip_literal,
    v1::{Association, Profile, Review, Run},
};
use sha2::{Digest, Sha256};

use crate::{
    Aliases, PatternError,
    destination::{Destination, LOCALHOST, Tag},
    gate::Target,
    pattern::HostPattern,
    record,
};

/// Reserved by RFC 2606, so that no real host has such a name.
const DOMAIN: [&str; 2] = ["masked", "invalid"];
/// No vowels, so that no stand-in spells a word.
const LETTERS: &[u8; 16] = b"bcdfghjkmnpqrstv";

/// The default masks nothing.
#[derive(Clone, Default)]
pub struct Masks {
    hosts: Vec<HostPattern>,
    networks: Vec<IpNet>,
    key: Vec<u8>,
    aliases: Aliases,
}

/// Whether a mask made this name, or a job wants it to look so.
pub(crate) fn is_stand_in(host: &str) -> bool {
    let labels = host.split('.');
    let mut pairs = labels.clone().zip(labels.skip(1));
    pairs.any(|pair| <[&str; 2]>::from(pair) == DOMAIN)
}

impl Masks {
    /// Takes host patterns, addresses and ranges, as a policy does. A host's subdomains are masked
    /// with it.
    pub fn new(patterns: &[impl AsRef<str>]) -> Result<Self, PatternError> {
        let mut masks = Self::default();
        for written in patterns.iter().map(AsRef::as_ref) {
            match written.parse()? {
                Target::Addresses(network) => masks.networks.push(network),
                Target::Hosts(_) if !written.contains(char::is_alphanumeric) => {
                    let cause = "would mask every word; name a domain, such as corp.example.org";
                    return Err(PatternError::new(written, cause));
                }
                Target::Hosts(pattern) => masks.hosts.push(pattern),
            }
        }
        Ok(masks)
    }

    /// `key` must be secret, and the same wherever stand-ins are to match. Hosts that `aliases`
    /// make equal share a stand-in.
    #[must_use]
    pub fn keyed(self, key: &[u8], aliases: &Aliases) -> Self {
        let (key, aliases) = (key.to_vec(), aliases.clone());
        Self {
            key,
            aliases,
            ..self
        }
    }

    pub fn is_empty(&self) -> bool {
        self.hosts.is_empty() && self.networks.is_empty()
    }

    pub fn hides(&self, name_or_address: &str) -> bool {
        self.stand_in(name_or_address).is_some()
    }

    /// The name or address as it may be shown.
    pub fn destination(&self, name_or_address: &str) -> String {
        let stand_in = self.stand_in(name_or_address);
        stand_in.unwrap_or_else(|| name_or_address.to_owned())
    }

    /// Text such as a step's name, with each host name and IPv4 address in it masked.
    pub fn text(&self, mut rest: &str) -> String {
        let is_inner = |it: char| it.is_alphanumeric() || matches!(it, '.' | '-' | '_');
        let mut masked = String::with_capacity(rest.len());
        while let Some(start) = rest.find(char::is_alphanumeric) {
            let run = rest[start..].split(|it| !is_inner(it)).next();
            let word = run.unwrap_or_default().trim_end_matches(['.', '-', '_']);
            masked.push_str(&rest[..start]);
            self.push_word(word, &mut masked);
            rest = &rest[start + word.len()..];
        }
        masked + rest
    }

    /// A name may be joined to other words, as in `runner-10.1.2.3` or `db.corp.test_2`.
    fn push_word(&self, mut rest: &str, masked: &mut String) {
        const JOINTS: [char; 2] = ['-', '_'];
        const JOINTS_IN_A_NAME: usize = 16;
        while !rest.is_empty() {
            let joints = rest.match_indices(JOINTS).take(JOINTS_IN_A_NAME);
            let ends: Vec<_> = joints.map(|(at, _)| at).chain([rest.len()]).collect();
            let hide = |end: &usize| Some((*end, self.stand_in(&rest[..*end])?));
            let (end, shown) = ends
                .iter()
                .rev()
                .find_map(hide)
                .unwrap_or_else(|| (ends[0], rest[..ends[0]].to_owned()));
            let next = rest.len().min(end + 1);
            masked.push_str(&shown);
            masked.push_str(&rest[end..next]);
            rest = &rest[next..];
        }
    }

    /// The names of programs and packages stay, since they are compared and are no hosts.
    pub fn apply(&self, profile: &Profile) -> Profile {
        let mut profile = profile.clone();
        if self.is_empty() {
            return profile;
        }
        for association in &mut profile.associations {
            self.mask_association(association);
        }
        for lookup in &mut profile.lookups {
            for name in lookup.addresses.iter_mut().chain([&mut lookup.name]) {
                *name = self.destination(name);
            }
        }
        let steps = profile.steps.iter_mut();
        self.mask_texts(steps.flat_map(|step| [&mut step.name, &mut step.action]));
        let gaps = profile.capture.iter_mut().flat_map(|it| &mut it.gaps);
        self.mask_texts(gaps.map(|gap| &mut gap.detail));
        self.mask_texts(profile.recorder.iter_mut().map(|by| &mut by.agent));
        profile.run = profile.run.map(|run| self.run(run));
        profile
    }

    pub fn run(&self, mut run: Run) -> Run {
        self.mask_texts([&mut run.workflow, &mut run.job, &mut run.job_name]);
        self.mask_texts([&mut run.runner_name]);
        self.mask_texts(run.matrix.iter_mut().map(|leg| &mut leg.value));
        run
    }

    pub fn review(&self, review: &Review) -> Review {
        let mut review = review.clone();
        let jobs = review.jobs.iter_mut();
        self.mask_texts(jobs.flat_map(|job| [&mut job.workflow, &mut job.name]));
        review
    }

    pub(crate) fn mask_texts<'a>(&self, texts: impl IntoIterator<Item = &'a mut String>) {
        for text in texts {
            *text = self.text(text);
        }
    }

    fn mask_association(&self, association: &mut Association) {
        // Once an address looks like a name, it must not become a leaf that it was not before.
        let target = record::target(association);
        let is_hidden_target = |name: &str| {
            ip_literal(name).is_some_and(|address| Some(address) == target && self.hides(name))
        };
        let claims = &mut association.claimed_names;
        claims.retain(|claim| !is_hidden_target(&claim.name));
        let names = &mut association.remote_names;
        names.sort_by_key(|name| ip_literal(&name.name).is_some() && self.hides(&name.name));
        let names = names.iter_mut().chain(claims).map(|name| &mut name.name);
        for name in names.chain([&mut association.remote_address]) {
            *name = self.destination(name);
        }
    }

    fn stand_in(&self, recorded: &str) -> Option<String> {
        if self.is_empty() {
            return None;
        }
        match Destination::new(recorded) {
            Destination::Address(address) if self.covers(address) => {
                Some(self.name_for(&address.to_string()))
            }
            Destination::Host(host) if host != LOCALHOST => {
                // A resolver's search list, or a job, can put more labels after a masked name.
                let dots = host.rmatch_indices('.').map(|(at, _)| at);
                let mut ends = [host.len()].into_iter().chain(dots);
                let end = ends.find(|end| self.ends_masked(&host[..*end]))?;
                // An address is no host, so the two never share a stand-in.
                Some(self.name_for(self.aliases.resolve(&host)) + &host[end..])
            }
            _ => None,
        }
    }

    /// Loopback and instance metadata are the same everywhere, and their tags must show.
    fn covers(&self, address: IpAddr) -> bool {
        let is_common = address.is_loopback() || Tag::of(address, &[]).is_some();
        !is_common && self.networks.iter().any(|it| it.contains(&address))
    }

    /// A name that imitates a stand-in is masked too, or it would pass for the host behind that.
    fn ends_masked(&self, host: &str) -> bool {
        host.rsplit('.').take(2).eq(DOMAIN.into_iter().rev())
            || self.hosts.iter().any(|pattern| pattern.matches_end(host))
    }

    fn name_for(&self, hidden: &str) -> String {
        let digest = Sha256::new_with_prefix(&self.key).chain_update(hidden);
        let letter = |byte: &u8| char::from(LETTERS[usize::from(byte % 16)]);
        let label: String = digest.finalize()[..12].iter().map(letter).collect();
        format!("{label}.{}", DOMAIN.join("."))
    }
}

/// Changes with the patterns, and never shows the key.
impl fmt::Debug for Masks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts = self.hosts.iter().map(HostPattern::as_str);
        f.debug_list()
            .entries(hosts)
            .entries(&self.networks)
            .finish()
    }
}
