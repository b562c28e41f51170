//! A block's proof panel, in which one proof is open at a time, and a recorded chain.

use maud::{Markup, html};
use runprint_model::{actor::package_label, destination::Destination};
use runprint_policy::Finding;
use runprint_walkthrough::{
    Standing, chain_remark,
    model::{Attachment, Block, Citation, Excerpt, proof::Kind},
    write::{proof_label, proof_word},
};

use super::{
    markdown::markdown,
    reading::{Reading, attachment_route},
};
use crate::web::{Host, Text};

/// Of those that one runtime proof matches.
const MAX_CHAINS: usize = 20;

pub fn chain(chain: &Finding) -> Markup {
    html! {
        div .chain {
            div {
                @if let Some(host) = &chain.destination { (Host(host)) } @else { span .host { (Text(&chain.name)) } }
                @if let Some(port) = chain.port { span .muted.mono { ":" (port) } }
                @if let Some(package) = &chain.package { " " span .package { (Text(&package_label(package))) } }
                @if chain.claimed { " " span .badge.warn { "claimed by the job, unverified" } }
                @if chain.instance_metadata { " " span .badge.removed { "instance metadata" } }
                @if let Some(remark) = chain_remark(chain) { " " span .badge { (remark) } }
            }
            div .processes { @for program in &chain.chain { span { (Text(program)) } " " } }
            div .facts {
                span { (Text(&chain.job.to_string())) } " "
                @if let Some(step) = &chain.step { span { (Text(step)) } }
                @for phrase in chain.particulars.phrases(usize::MAX, str::to_owned) { " " span { (Text(&phrase)) } }
            }
        }
    }
}

impl Reading<'_> {
    pub(super) fn proofs(&self, block: &Block) -> Markup {
        let proofs = block
            .proofs
            .iter()
            .filter_map(|it| Some((it.kind.as_ref()?, &it.caption)));
        // The block lists the added chains that it explains anyway.
        let first = proofs.clone().position(|(kind, _)| {
            !matches!(kind, Kind::Runtime(it) if self.loaded.record.standing(it) == Standing::Recorded)
        });
        html! {
            div .proofs {
                h3 .label { "Proof" }
                @if block.proofs.is_empty() {
                    p .muted.small {
                        @if block.children.is_empty() { "The author offers none." } @else { "None but the blocks that establish it." }
                    }
                }
                @for (index, (kind, caption)) in proofs.enumerate() {
                    details .proof name={ "proofs-" (block.id) } open[first == Some(index)] {
                        summary {
                            span .kind { (proof_word(kind)) }
                            span .name { (title(kind, caption)) }
                            @if let Kind::Runtime(citation) = kind { (self.standing(citation)) }
                        }
                        div .shown { (self.proof(kind)) }
                    }
                }
            }
        }
    }

    fn standing(&self, citation: &Citation) -> Markup {
        let standing = self.loaded.record.standing(citation);
        let tone = match standing {
            Standing::Recorded => "added",
            Standing::NotRecorded => "removed",
            Standing::Pending => "warn",
        };
        html! { span class={ "badge standing " (tone) } { (standing.text()) } }
    }

    fn proof(&self, kind: &Kind) -> Markup {
        html! {
            @match kind {
                Kind::Test(test) => @match &test.excerpt {
                    Some(excerpt) => (self.pointed_at(excerpt)),
                    None => p .muted {
                        code { (Text(&test.name)) } " was not found in "
                        @if test.path.is_empty() { "the diff" } @else { code { (Text(&test.path)) } }
                        ", so its code is not shown."
                    },
                },
                Kind::Code(code) => @match &code.excerpt {
                    Some(excerpt) => (self.pointed_at(excerpt)),
                    None => p .muted { code { (Text(&code.path)) } " is binary, too large or no plain file." },
                },
                Kind::Command(command) => {
                    pre .command { @for line in command.lines() { (Text(line)) "\n" } }
                    p .muted.small { "Runprint has not run this. Read it before you do." }
                },
                Kind::Attachment(attachment) => (self.attachment(attachment)),
                Kind::Link(link) => p { a href=(link) rel="nofollow noreferrer" { (Text(link)) } },
                Kind::Note(note) => (markdown(note)),
                Kind::Runtime(citation) => (self.cited(citation, kind)),
            }
        }
    }

    fn pointed_at(&self, excerpt: &Excerpt) -> Markup {
        let (head, first) = (&self.loaded.walkthrough.head_sha, excerpt.first_line);
        let link = self.on_github(&format!("blob/{head}")).and_then(|link| {
            let mut link = url::Url::parse(&link).ok()?;
            link.path_segments_mut()
                .ok()?
                .extend(excerpt.path.split('/'));
            Some(format!("{link}#L{first}"))
        });
        html! {
            (self.excerpt(excerpt))
            p .muted.small.source {
                a href=[link] { (Text(&excerpt.path)) ":" (first) }
                @if excerpt.cut { " · it goes on beyond what is shown" }
            }
        }
    }

    fn attachment(&self, attachment: &Attachment) -> Markup {
        let link = self
            .visitor
            .site()
            .path(&attachment_route(self.loaded, &attachment.digest));
        html! {
            @if attachment.media_type.starts_with("image/") {
                a href=(link) { img src=(link) alt=(attachment.name) loading="lazy"; }
            } @else if attachment.media_type.starts_with("video/") {
                video src=(link) controls preload="none" {}
            }
            p .muted.small.source { a href=(link) { (Text(&attachment.name)) } " · " (attachment.size.div_ceil(1024)) " KiB" }
        }
    }

    fn cited(&self, citation: &Citation, kind: &Kind) -> Markup {
        let record = &self.loaded.record;
        let chains: Vec<_> = record.cited(citation).collect();
        html! {
            @for cited in chains.iter().take(MAX_CHAINS) { (chain(cited)) }
            @if let Some(more @ 1..) = chains.len().checked_sub(MAX_CHAINS) { p .muted { "and " (more) " more" } }
            @if chains.is_empty() {
                p { "No job of this commit is on record with " code { (Text(&proof_label(kind))) } "." }
                @if let Some(caveat) = record.caveat() { p .muted.small { "Note: " (Text(&caveat)) "." } }
            }
        }
    }
}

fn title(kind: &Kind, caption: &str) -> Markup {
    let label = proof_label(kind);
    html! {
        @match kind {
            _ if !caption.is_empty() => (Text(caption)),
            Kind::Test(test) => code { (Text(&test.name)) },
            Kind::Runtime(citation) if runprint_model::kind::Kind::of_cited(&citation.destination).is_some() => span .host { (Text(&citation.destination)) },
            Kind::Runtime(citation) => (Host(&Destination::from_shown(&citation.destination))),
            Kind::Note(note) => (Text(&note.lines().next().unwrap_or_default().replace(['*', '`'], ""))),
            Kind::Link(_) | Kind::Attachment(_) => (Text(label.lines().next().unwrap_or_default())),
            _ => code { (Text(label.lines().next().unwrap_or_default())) },
        }
    }
}
