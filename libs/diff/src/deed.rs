//! Digests of who did what, by which an alert names activities across runs, jobs and repositories.
//! They are stored, so their spelling never changes.

use std::collections::BTreeSet;

use runprint_model::{
    activity::{Activity, What, activities},
    actor::package_name,
    bundle::domain_of,
    destination::Destination,
    names,
    v1::{ActivityKind, Profile},
    watched,
};
use sha2::{Digest, Sha256};

pub type Deed = [u8; 16];

/// How much one deed stands for, so that a flood of activities takes few.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Breadth {
    Exact,
    /// Any name under the same domain.
    Domain,
    /// All of its kind that the same package or program did in this one profile.
    Kind,
    /// All that this one profile has.
    Profile,
}

/// Its package without the version, or else its program.
pub(crate) fn who(activity: &Activity) -> String {
    let actor = activity.writer().unwrap_or(&activity.actor);
    let package = actor.package().map(package_name);
    package.unwrap_or_else(|| actor.program_family().to_owned())
}

pub(crate) fn object(activity: &Activity) -> String {
    let (name, file) = (activity.name(), activity.path().rsplit('/').next());
    match activity.kind().id {
        ActivityKind::RanWritten => names::file_key(name),
        _ if watched::is_known_by_file(name) => {
            format!("{name}/{}", names::file_key(file.unwrap_or_default()))
        }
        _ => activity.object(),
    }
}

pub(crate) fn digest(parts: &[&str]) -> Deed {
    let mut digest = Sha256::new();
    for part in parts {
        digest.update((part.len() as u64).to_be_bytes());
        digest.update(part);
    }
    let digest = digest.finalize();
    std::array::from_fn(|place| digest[place])
}

pub(crate) fn deed(
    activity: &Activity,
    port: Option<u32>,
    profile: &Profile,
    breadth: Breadth,
) -> Option<Deed> {
    let (kind, who) = (activity.kind().finding, who(activity));
    let place = format!("{} {}", port.unwrap_or(0), activity.is_metadata());
    Some(match breadth {
        Breadth::Exact => digest(&["exact", kind, &who, &object(activity), &place]),
        Breadth::Domain => digest(&[
            "domain",
            kind,
            &who,
            domain_of(activity.destination()?)?,
            &place,
        ]),
        Breadth::Kind => digest(&["kind", kind, &who, &profile.id]),
        Breadth::Profile => digest(&["profile", &profile.id]),
    })
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Deeds(pub BTreeSet<Deed>);

impl Deeds {
    /// One that is about no activity.
    pub fn named(parts: &[&str]) -> Self {
        Self([digest(parts)].into())
    }

    /// From digests in a row.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self(bytes.as_chunks().0.iter().copied().collect())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.iter().flatten().copied().collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, activity: &Activity, port: Option<u32>, profile: &Profile) -> bool {
        use Breadth::{Domain, Exact, Kind, Profile};
        let deeds = [Exact, Domain, Kind, Profile].into_iter();
        let mut deeds = deeds.filter_map(|breadth| deed(activity, port, profile, breadth));
        !self.is_empty() && deeds.any(|it| self.0.contains(&it))
    }

    /// The profile as it would be if it had done none of these, if it did any.
    pub(crate) fn withheld_from(&self, profile: &Profile) -> Option<Profile> {
        if self.is_empty() {
            return None;
        }
        let is_withheld = |it: &Activity| {
            let mut ports = it.ports().iter().copied().map(Some).chain([None]);
            !it.is_substrate() && ports.any(|port| self.has(it, port, profile))
        };
        let (mut gone, mut claims) = (BTreeSet::new(), BTreeSet::new());
        for activity in activities(profile).into_iter().filter(is_withheld) {
            match activity.what {
                What::Reached {
                    claim: Some(_),
                    association,
                    destination,
                    ..
                } => claims.insert((address(association), destination)),
                What::Reached { association, .. } => gone.insert(address(association)),
                What::LookedUp { lookup, .. } => gone.insert(address(lookup)),
                What::Accessed { access, .. } => gone.insert(address(access)),
                What::UsedAction(used) => gone.insert(address(used)),
                What::RanScript { .. } => false,
            };
        }
        let mut trusted = (gone.len() + claims.len() > 0).then(|| profile.clone())?;
        for (copy, own) in trusted.associations.iter_mut().zip(&profile.associations) {
            let is_withheld = |name| claims.contains(&(address(own), name));
            (copy.claimed_names).retain(|it| !is_withheld(Destination::new(&it.name)));
        }
        keep(&mut trusted.associations, &profile.associations, &gone);
        keep(&mut trusted.lookups, &profile.lookups, &gone);
        keep(&mut trusted.accesses, &profile.accesses, &gone);
        keep(&mut trusted.actions, &profile.actions, &gone);
        Some(trusted)
    }
}

fn address<T>(item: &T) -> usize {
    std::ptr::from_ref(item).addr()
}

/// Takes from `copies` those whose original is `gone`.
fn keep<T>(copies: &mut Vec<T>, originals: &[T], gone: &BTreeSet<usize>) {
    let mut stays = originals.iter().map(|it| !gone.contains(&address(it)));
    copies.retain(|_| stays.next().unwrap_or(true));
}
