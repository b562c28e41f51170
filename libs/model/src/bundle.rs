//! Many names under one domain, which are one piece of news: data that leaves in DNS questions
//! makes thousands.

use std::hash::Hash;

use foldhash::{HashMap, HashMapExt};

use crate::destination::Destination;

/// Fewer say more one by one.
const FEWEST: usize = 10;

pub struct Bundle {
    /// Places in the list that was given. There is one, unless it has a pattern.
    pub members: Vec<usize>,
    /// Such as `*.example.org`, or `**.example.org` where the names lie deeper too. It is written
    /// as a policy would allow them, and no recorded name can have a `*`.
    pub pattern: Option<Destination>,
}

/// The registered domain that a host lies below.
pub fn domain_of(destination: &Destination) -> Option<&str> {
    let Destination::Host(host) = destination else {
        return None;
    };
    psl::domain_str(host).filter(|domain| domain.len() < host.len())
}

/// Each item is a destination and all else that sets it apart. The bundles keep their order.
pub fn bundles<'d, K: Hash + Eq>(
    items: impl IntoIterator<Item = (Option<&'d Destination>, K)>,
) -> Vec<Bundle> {
    let alone = |place| Bundle {
        members: vec![place],
        pattern: None,
    };
    let (mut all, mut domains) = (Vec::new(), HashMap::<_, Vec<_>>::new());
    for (place, (destination, rest)) in items.into_iter().enumerate() {
        let below = destination.and_then(|it| {
            let Destination::Host(host) = it else {
                return None;
            };
            Some((domain_of(it)?, host.split_once('.')?.1))
        });
        match below {
            Some((domain, parent)) => domains
                .entry((domain, rest))
                .or_default()
                .push((place, parent)),
            None => all.push(alone(place)),
        }
    }
    for names in domains.into_values() {
        let (members, parents): (Vec<_>, Vec<_>) = names.into_iter().unzip();
        if members.len() < FEWEST {
            all.extend(members.into_iter().map(alone));
        } else {
            let pattern = Some(Destination::Host(pattern_below(&parents)));
            all.push(Bundle { members, pattern });
        }
    }
    all.sort_unstable_by_key(|bundle| bundle.members[0]);
    all
}

fn pattern_below(parents: &[&str]) -> String {
    let mut common: Vec<_> = parents[0].rsplit('.').collect();
    for parent in parents {
        let shared = common.iter().zip(parent.rsplit('.'));
        common.truncate(shared.take_while(|(a, b)| *a == b).count());
    }
    let is_flat = parents.iter().all(|parent| *parent == parents[0]);
    common.push(if is_flat { "*" } else { "**" });
    common.reverse();
    common.join(".")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bundled(shape: &str, count: usize, more: &[&str]) -> Vec<String> {
        let numbered = (0..count).map(|n| shape.replace('N', &n.to_string()));
        let names = numbered.chain(more.iter().map(|it| (*it).to_owned()));
        let names: Vec<_> = names.map(|it| Destination::new(&it)).collect();
        let line = |it: Bundle| {
            let name = it.pattern.unwrap_or(names[it.members[0]].clone());
            format!("{name} {}", it.members.len())
        };
        let found = bundles(names.iter().map(|it| (Some(it), ())));
        found.into_iter().map(line).collect()
    }

    #[test]
    fn only_many_names_of_one_owner_are_joined() {
        assert_eq!(
            bundled("N.x.a.test", 10, &["a.test"]),
            ["*.x.a.test 10", "a.test 1"]
        );
        assert_eq!(bundled("x.N.a.test", 10, &["y.a.test"]), ["**.a.test 11"]);
        assert_eq!(bundled("N.a.test", 9, &["x.b.test"]).len(), 10);
        assert_eq!(bundled("tenant-N.github.io", 12, &[]).len(), 12);
    }
}
