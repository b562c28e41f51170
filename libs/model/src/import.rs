//! Profiles from files, for which nobody vouches.

use prost::Message;

use crate::{
    ids::{AgentName, ProfileId},
    v1::Profile,
};

/// No agent's name has a colon.
const MARK: &str = "imported:";

pub fn is_imported(agent: &str) -> bool {
    agent.starts_with(MARK)
}

/// Marks the profile itself, so that no copy of it passes for a recorded one either. Its id comes
/// from its content, so an import replaces nothing.
pub fn mark_imported(profile: &mut Profile) -> ProfileId {
    let recorder = profile.recorder.get_or_insert_default();
    let named = recorder.agent.trim_start_matches(MARK).parse::<AgentName>();
    recorder.agent = format!("{MARK}{}", named.as_ref().map_or("", AgentName::as_str));
    (profile.id, profile.revision) = (String::new(), 1);
    // The first release knew no sensors, and a file that it imported must keep its id.
    let mut content = profile.clone();
    content.capture.iter_mut().for_each(|it| it.sensors.clear());
    let id = ProfileId::of_import(&content.encode_to_vec());
    profile.id = id.to_string();
    id
}
