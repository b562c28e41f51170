//! What makes two activities the same.

use runprint_model::{
    activity::Activity,
    actor::Actor,
    capture::sensors,
    destination::Destination,
    inventory::is_action,
    kind::{Kind, Sameness},
    names,
    v1::{ActivityKind, Package, Profile, Sensor},
    watched,
};

use crate::aliases::Aliases;

/// Which activities are compared, and by which of their fields.
#[derive(Debug, Clone, Copy)]
pub struct KeySpec<'s> {
    aliases: &'s Aliases,
    is_contract: bool,
    /// Whether the action that did something sets it apart, as a package does.
    by_action: bool,
}

/// A package's version is left out, so that a bump that changes nothing is quiet.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Key<'k> {
    class: ActivityKind,
    object: Object<'k>,
    path: &'k str,
    package: Option<(&'k str, &'k str)>,
    port: Option<u32>,
    /// A known name that now leads to instance metadata is news.
    is_metadata: bool,
}

#[derive(Debug, Default, PartialEq, Eq, Hash)]
enum Object<'k> {
    #[default]
    Any,
    Destination(&'k Destination),
    Alias(&'k str),
    Name(&'k str),
    /// A family or place, and a [`names::file_key`].
    File(&'k str, String),
}

impl<'s> KeySpec<'s> {
    /// Every kind of activity, and contacts by programs, package, name and port.
    pub fn exact(aliases: &'s Aliases) -> Self {
        Self {
            aliases,
            is_contract: false,
            by_action: true,
        }
    }

    /// As the comment's contract has it: the workload's contacts alone, by chain and name.
    pub fn contract(aliases: &'s Aliases) -> Self {
        Self {
            aliases,
            is_contract: true,
            by_action: false,
        }
    }

    /// A profile with no inventory names no action, so beside one no profile's actions count.
    pub(crate) fn among<'p>(mut self, mut profiles: impl Iterator<Item = &'p Profile>) -> Self {
        self.by_action &= profiles.all(|it| sensors(it).contains(&Sensor::Inventory));
        self
    }

    fn package<'k>(self, actor: &Actor<'k>) -> Option<(&'k str, &'k str)> {
        let counts = |it: &&Package| !self.is_contract && (self.by_action || !is_action(it));
        let package = actor.package().filter(counts)?;
        Some((&package.ecosystem, &package.name))
    }

    fn of_writer<'k>(self, activity: &'k Activity, object: Object<'k>) -> Key<'k> {
        Key {
            class: activity.kind().class,
            object,
            package: activity.writer().and_then(|it| self.package(it)),
            ..Key::default()
        }
    }

    pub(crate) fn covers_kind(self, kind: &Kind) -> bool {
        !self.is_contract || kind.is_contact()
    }

    /// Those that are compared one by one. A loopback port is picked anew in every run.
    pub(crate) fn ports<'a>(self, activity: &Activity<'a>) -> &'a [u32] {
        if self.is_contract || activity.is_on_loopback() {
            return &[];
        }
        activity.ports()
    }

    /// `None` if the activity is not compared.
    pub(crate) fn key<'k>(self, activity: &'k Activity, port: Option<u32>) -> Option<Key<'k>>
    where
        's: 'k,
    {
        let kind = activity.kind();
        if self.is_contract && (activity.is_substrate() || !kind.is_contact()) {
            return None;
        }
        let of_package = Key {
            class: kind.class,
            package: self.package(&activity.actor),
            ..Key::default()
        };
        match kind.sameness {
            // The runner's own processes change with its release, so only its hosts count.
            _ if activity.is_substrate() => self.name_key(activity),
            Sameness::Name => self.name_key(activity),
            Sameness::Package => Some(of_package),
            Sameness::Program => Some(Key {
                object: self.object(activity),
                path: activity.actor.program_family(),
                ..of_package
            }),
            Sameness::Writer => {
                let file = names::file_key(&activity.access()?.name);
                Some(self.of_writer(activity, Object::File("", file)))
            }
            Sameness::Commit => {
                let action = activity
                    .actor
                    .package()
                    .filter(|_| !activity.name().is_empty())?;
                Some(Key {
                    object: Object::Name(activity.name()),
                    path: &action.version,
                    package: Some((&action.ecosystem, &action.name)),
                    ..of_package
                })
            }
            Sameness::Chain => Some(Key {
                object: self.object(activity),
                path: if self.is_contract {
                    activity.actor.path_key()
                } else {
                    activity.actor.programs_key()
                },
                port,
                is_metadata: activity.is_metadata(),
                ..of_package
            }),
        }
    }

    /// A compiler's output is known by any other, and by its name too: a cache may have brought it.
    pub(crate) fn second_key<'k>(self, activity: &'k Activity) -> Option<Key<'k>> {
        (!self.is_contract && activity.is_compiled()).then(|| self.of_writer(activity, Object::Any))
    }

    /// Whatever was done with a name makes the name known.
    pub(crate) fn name_key<'k>(self, activity: &'k Activity) -> Option<Key<'k>>
    where
        's: 'k,
    {
        (!self.is_contract).then(|| Key {
            object: self.object(activity),
            ..Key::default()
        })
    }

    fn object<'k>(self, activity: &'k Activity) -> Object<'k>
    where
        's: 'k,
    {
        let Some(destination) = activity.destination() else {
            let (name, file) = (activity.name(), activity.path().rsplit('/').next());
            return match file.filter(|_| watched::is_known_by_file(name)) {
                Some(file) => Object::File(name, names::file_key(file)),
                None => Object::Name(name),
            };
        };
        let alias = self.aliases.of(destination);
        alias.map_or(Object::Destination(destination), Object::Alias)
    }
}
