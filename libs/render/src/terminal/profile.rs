//! One profile as a tree of who did what.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Write,
};

use runprint_diff::{Diff, Group, group};
use runprint_model::{
    activity::Activity,
    actor::{Actor, Actors},
    capture::causes,
    destination::Destination,
    inert::in_tree,
    kind::KINDS,
    text::counted,
    v1::{Association, Profile, ProfileSummary},
};

use super::{
    leaves::{Leaf, draw},
    table::{FAINT, PLAIN, STRONG, WARNING, paint, table},
    words::{self, list},
};

/// Who reached what, then the other kinds of activity, what outlived the job and what the capture
/// lacks.
pub fn profile_tree(profile: &Profile) -> String {
    let mut entries = Diff::alone([profile]).entries;
    entries.retain(|entry| !entry.activity.is_claimed());
    let groups = group(entries, |a, b| place(a).cmp(&place(b)));
    let leaves = |wanted: &dyn Fn(&Group) -> bool| -> Vec<_> {
        let groups = groups.iter().filter(|it| wanted(it));
        groups.map(|it| leaf(&it.actor, describe(it))).collect()
    };
    let is_workload = |it: &Group| it.kind().is_contact() && !it.is_substrate();
    let reached = groups
        .iter()
        .filter(|it| is_workload(it))
        .map(|it| it.destination());
    let mut sections = vec![match reached.collect::<BTreeSet<_>>().len() {
        0 => "The job reached no outbound destination.\n".to_owned(),
        count => {
            let reached = counted(count, "destination");
            format!(
                "The job reached {reached}:\n{}",
                draw(leaves(&is_workload), "")
            )
        }
    }];

    let others = KINDS.iter().filter(|kind| !kind.is_contact());
    let others = others.map(|kind| (kind.titles[0], leaves(&|it| it.kind().id == kind.id)));
    let substrate = leaves(&|it| it.kind().is_contact() && it.is_substrate());
    let mut actors = Actors::new(profile);
    let survivors = profile.survivors.iter().map(|it| actors.of(Some(it)));
    let survivors = survivors.map(|it| leaf(&it, format!("pid {}", it.pid())));
    let last = [
        ("DNS and background traffic", substrate),
        ("Still running when the job ended", survivors.collect()),
    ];
    for (title, leaves) in others.chain(last).filter(|(_, it)| !it.is_empty()) {
        sections.push(format!("{title}:\n{}", draw(leaves, "")));
    }

    let causes = causes([profile]);
    let mut capture = if causes.is_empty() {
        "The capture is complete.\n".to_owned()
    } else {
        paint(
            WARNING,
            "The capture is INCOMPLETE, so the job may have reached more:",
        ) + "\n"
    };
    for cause in causes {
        let _ = writeln!(capture, "- {}", cause.text(in_tree));
    }
    sections.push(capture);
    sections.join("\n")
}

/// One leaf stands for all that differs only in pid, address, port, protocol or claim.
fn place<'s>(it: &'s Activity) -> impl Ord + 's {
    let what = (
        it.kind().class,
        it.is_substrate(),
        it.destination(),
        it.name(),
    );
    (
        what,
        it.actor.recorded_path(),
        it.actor.package(),
        &it.actor.step,
    )
}

fn leaf<'a>(actor: &Actor<'a>, text: String) -> Leaf<'a> {
    Leaf::new(
        actor.recorded_path().to_vec(),
        text,
        actor.package(),
        actor.step.as_deref(),
    )
}

fn describe(group: &Group) -> String {
    let associations = || group.activities().filter_map(Activity::association);
    let address = |association: &Association| Destination::new(&association.remote_address);
    let mut text = format!("{} {}", group.kind().sign, in_tree(&group.object()));
    if let Some(tag) = group.tag() {
        let _ = write!(text, " ({})", tag.text());
    }
    if group.is_substrate() && !group.kind().is_contact() {
        text.push_str("  (background)");
    }

    let direct = associations().filter(|association| association.proxy_port == 0);
    let addresses = direct
        .map(address)
        .filter(|it| Some(it) != group.destination());
    let mut details = vec![list(addresses.filter(|it| *it != Destination::Unknown))];
    let mut ports: BTreeMap<&str, Vec<u32>> = BTreeMap::new();
    for (activity, association) in group.activities().zip(associations()) {
        ports
            .entry(&association.protocol)
            .or_default()
            .extend(activity.ports());
    }
    for (protocol, ports) in ports {
        let detail = format!("{} {}", in_tree(protocol), list(ports));
        details.push(detail.trim().to_owned());
    }
    for detail in details.iter().filter(|detail| !detail.is_empty()) {
        let _ = write!(text, "  {detail}");
    }

    let relayed = associations().filter(|association| association.proxy_port != 0);
    let proxies = list(relayed.map(|a| format!("{} port {}", address(a), a.proxy_port)));
    if !proxies.is_empty() {
        let _ = write!(text, " · through proxy {proxies}");
    }
    let claims: BTreeSet<_> = group
        .activities()
        .flat_map(Activity::claimed_names)
        .collect();
    for phrase in group.particulars().phrases(words::LISTED, in_tree) {
        let _ = write!(text, " · {phrase}");
    }
    for claim in claims {
        let _ = write!(text, " · claims to be {claim} (unverified)");
    }
    text
}

/// The tree below a table of which job it is.
pub fn described_profile(profile: &Profile, summary: &ProfileSummary) -> String {
    format!("{}\n{}", heading(summary), profile_tree(profile))
}

fn heading(summary: &ProfileSummary) -> String {
    let run = summary.run.clone().unwrap_or_default();
    let number = |number: u64| Some(number).filter(|it| *it != 0).map(|it| it.to_string());
    let identity = summary.identity();
    let facts = [
        ("job", STRONG, words::job(summary)),
        ("repository", PLAIN, words::name(&run.repository)),
        ("commit", PLAIN, words::name(&run.commit_sha)),
        ("pull request", PLAIN, words::pull_request(run.pull_request)),
        (
            "run",
            PLAIN,
            words::name(&number(run.run_id).unwrap_or_default()),
        ),
        ("ended", PLAIN, words::moment(summary.ended_at)),
        ("agent", PLAIN, words::name(&summary.agent)),
        (
            "identity",
            words::identity(identity).0,
            words::vouching(identity).to_owned(),
        ),
    ];
    let known = facts.into_iter().filter(|(.., text)| text != words::NONE);
    let rows = known.map(|(label, style, text)| vec![(FAINT, label.to_owned()), (style, text)]);
    table(&rows.collect::<Vec<_>>())
}
