//! The gate on full profiles: every attempt of the head against the base branch's recent runs.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
};

use runprint_model::v1::{Profile, Scope};

use super::{Basis, Finding, Kind, Policy, Verdict, verdict::job_label};
use crate::{
    Aliases, Head, Job, JobKey, JobName, can_be_baseline,
    destination::{Destination, NO_DESTINATION, Tag},
    escape::{cut, in_tree},
    gaps, is_purged, names,
    record::{self, Actor, Contact, Record},
};

/// Holds on each (path, package, name, port) and each looked-up name that none of
/// `base_runs` has for the same job, whichever attempt it came from.
///
/// `earlier_attempts` are the head's records that a re-run replaced. The baselines inside
/// `head` are not used: an earlier push of the pull request must not vouch for a later one.
pub fn judge_profiles(
    head: &Head,
    earlier_attempts: &[&Profile],
    base_runs: &[&Profile],
    policy: &Policy,
    aliases: &Aliases,
) -> Verdict {
    let mut verdict = Verdict::new(&head.commit, Basis::Profiles);
    check_evidence(&mut verdict, head);
    for profile in earlier_attempts {
        if let Some(gap) = describe_gaps(profile) {
            let attempt = JobName::of(profile).run_attempt;
            let about = format!("attempt {attempt} of {gap}");
            // Its findings would have held the merge, and a purge must not lift that.
            if is_purged(profile) {
                verdict.lacks(about);
            } else {
                verdict.notes.push(about);
            }
        }
    }

    let mut base: HashMap<JobKey, Known> = HashMap::new();
    for profile in base_runs.iter().filter(|profile| can_be_baseline(profile)) {
        let known = base.entry(JobKey::of_profile(profile)).or_default();
        known.learn(profile, aliases);
    }
    let mut latest_attempt = BTreeMap::new();
    for profile in head.profiles().chain(earlier_attempts.iter().copied()) {
        let attempt = JobName::of(profile).run_attempt;
        for finding in news(profile, base.get(&JobKey::of_profile(profile)), aliases) {
            let latest = latest_attempt.entry(finding).or_insert(attempt);
            *latest = attempt.max(*latest);
        }
    }
    for (mut finding, attempt) in latest_attempt {
        finding.attempt = Some(attempt).filter(|attempt| *attempt > 0);
        verdict.weigh(finding, policy);
    }
    verdict
}

/// Every chain and lookup of these profiles, the substrate's included, compared with nothing.
pub fn recorded_chains<'a>(profiles: impl IntoIterator<Item = &'a Profile>) -> Vec<Finding> {
    let (nothing, aliases) = (Known::default(), Aliases::default());
    let profiles = profiles.into_iter();
    let chains = profiles.flat_map(|profile| news(profile, Some(&nothing), &aliases));
    chains.collect::<BTreeSet<_>>().into_iter().collect()
}

/// A host or an address that someone wrote, spelled as a finding would. `None` for what is
/// neither, such as a pattern or a URL.
pub fn destination_as_recorded(written: &str) -> Option<String> {
    // As copied from a comment, a name is defanged.
    let written = written.trim().replace("[.]", ".");
    // These two are a finding's own spellings.
    if written == NO_DESTINATION || written.contains("\\x") {
        return Some(written);
    }
    match Destination::new(&written) {
        Destination::Unknown => None,
        Destination::Host(_) if written.contains(['*', '/', ':', ' ', '{', '@']) => None,
        destination => Some(destination.to_string()),
    }
}

fn check_evidence(verdict: &mut Verdict, head: &Head) {
    if head.pending {
        verdict.waits();
    } else if head.nothing_ran() {
        verdict.lacks("no job ran for this commit".to_owned());
    } else if head.has_no_record() {
        verdict.lacks("no job was recorded".to_owned());
    }
    let mut reasons = Vec::new();
    for job in &head.jobs {
        let about =
            |name: &JobName, words| format!("{}: {words}", job_label(&name.workflow, &name.job));
        match job {
            Job::Recorded { profile, .. } => reasons.extend(describe_gaps(profile)),
            Job::NotRecorded { name, expected } if *expected => {
                reasons.push(about(name, "ran with no record, though one was expected"));
            }
            Job::NotRecorded { name, .. } => verdict.notes.push(about(name, "ran with no record")),
            Job::Outstanding { name } if !head.pending => {
                reasons.push(about(name, "had not finished when the wait for it ended"));
            }
            Job::Outstanding { .. } | Job::NoLongerRun { .. } => {}
        }
    }
    reasons.sort();
    verdict.notes.sort();
    for reason in reasons {
        verdict.lacks(reason);
    }
}

fn describe_gaps(profile: &Profile) -> Option<String> {
    let causes = gaps::causes(profile);
    let causes: Vec<_> = causes.iter().map(|c| c.text(|d| cut(d).into())).collect();
    let name = JobName::of(profile);
    let job = job_label(&name.workflow, &name.job);
    (!causes.is_empty()).then(|| format!("{job}: capture incomplete: {}", causes.join("; ")))
}

/// What is compared. A package's version is left out, so a bump that changes nothing is quiet.
#[derive(PartialEq, Eq, Hash)]
struct Reach<'a> {
    path: Vec<Cow<'a, str>>,
    package: Option<(&'a str, &'a str)>,
    destination: Destination,
    port: Option<u32>,
    metadata: bool,
}

impl<'a> Reach<'a> {
    fn new(contact: &Contact<'a>, port: Option<u32>, aliases: &Aliases) -> Self {
        let package = contact.actor.package;
        Self {
            path: contact.actor.path_key(),
            package: package.map(|package| (&*package.ecosystem, &*package.name)),
            destination: contact.destination.aliased(aliases),
            port,
            metadata: contact.tag == Some(Tag::InstanceMetadata),
        }
    }
}

/// A loopback port is picked anew in every run, so it is not compared.
fn ports(contact: &Contact) -> Vec<Option<u32>> {
    let loopback = record::target(contact.association).is_some_and(|ip| ip.is_loopback());
    match &contact.association.remote_ports[..] {
        ports if ports.is_empty() || loopback => vec![None],
        ports => ports.iter().map(|&p| (p != 0).then_some(p)).collect(),
    }
}

/// The union of one job's runs on the base branch.
#[derive(Default)]
struct Known<'a> {
    workload: HashSet<Reach<'a>>,
    /// Contacted or looked up, by anyone.
    names: HashSet<Destination>,
}

impl<'a> Known<'a> {
    fn learn(&mut self, profile: &'a Profile, aliases: &Aliases) {
        for contact in Record::new(profile).contacts() {
            if !contact.substrate {
                let ports = ports(&contact).into_iter();
                let reaches = ports.map(|port| Reach::new(&contact, port, aliases));
                self.workload.extend(reaches);
            }
            self.names.insert(contact.destination.aliased(aliases));
        }
        let looked_up = profile.lookups.iter().map(|l| Destination::new(&l.name));
        self.names
            .extend(looked_up.map(|name| name.aliased(aliases)));
    }
}

/// Everything in the profile that is not `known`; with no base run, all of its workload.
fn news(profile: &Profile, known: Option<&Known>, aliases: &Aliases) -> Vec<Finding> {
    let record = Record::new(profile);
    let is_new = |name: &Destination| known.map(|k| !k.names.contains(&name.aliased(aliases)));
    let mut findings = Vec::new();
    for contact in record.contacts() {
        for port in ports(&contact) {
            let kind = match known {
                _ if contact.substrate && is_new(&contact.destination) == Some(true) => {
                    Kind::Substrate
                }
                _ if contact.substrate => continue,
                Some(known)
                    if known
                        .workload
                        .contains(&Reach::new(&contact, port, aliases)) =>
                {
                    continue;
                }
                Some(_) => Kind::Added,
                None => Kind::Uncompared,
            };
            findings.push(Finding {
                port,
                claimed: contact.claimed,
                instance_metadata: contact.tag == Some(Tag::InstanceMetadata),
                ..cite(kind, profile, &contact.actor, &contact.destination)
            });
        }
    }
    for lookup in &profile.lookups {
        let name = Destination::new(&lookup.name);
        let kind = match (lookup.scope(), is_new(&name)) {
            (Scope::Substrate, Some(true)) => Kind::Substrate,
            (Scope::Substrate, _) | (_, Some(false)) => continue,
            _ => Kind::Lookup,
        };
        let actor = record.actor(lookup.lineage.as_ref());
        findings.push(cite(kind, profile, &actor, &name));
    }
    findings
}

fn cite(kind: Kind, profile: &Profile, actor: &Actor, destination: &Destination) -> Finding {
    let name = JobName::of(profile);
    let shown = |name: &&str| in_tree(&cut(names::process(name)));
    let package_names = actor.package.map(|package| {
        let qualified = format!("{}:{}", package.ecosystem, package.name);
        vec![package.name.clone(), qualified]
    });
    let workflow_path = profile.run.as_ref().map(|run| run.workflow_path.clone());
    Finding {
        kind,
        workflow: name.workflow,
        job: name.job,
        step: actor.step.as_deref().map(str::to_owned),
        chain: actor.path().iter().map(shown).collect(),
        package: actor.package.map(record::package_label),
        destination: destination.to_string(),
        workflow_path: workflow_path.unwrap_or_default(),
        package_names: package_names.unwrap_or_default(),
        ..Finding::default()
    }
}
