//! The Execution Summary: a job's record at full fidelity, for its step summary.
//!
//! It is HTML tables, in which Markdown is not read, and a job's text is always code, which
//! GitHub turns into no mention or link.

use std::{collections::HashMap, fmt::Write};

use runprint_model::{
    activity::{Activity, activities},
    actor::{package_label, script_label},
    capture::{began_after, causes},
    job::JobName,
    kind::KINDS,
    particulars::Particulars,
    v1::{Association, Lineage, Profile, RemoteName},
};

use crate::escape::in_html;

/// A quarter of what GitHub takes from one step.
pub const MAX_SUMMARY_BYTES: usize = 256 * 1024;
/// For the titles, headers and cut lines of all tables.
const RESERVED_BYTES: usize = 4 * 1024;
const MAX_NAME_BYTES: usize = 512;
const MAX_CAUSES: usize = 20;

/// Markdown with every port, protocol, pid and recorded name. At most 256 KiB; a table that
/// was cut says so. No name in it is cut, so that the whole text can be masked afterwards.
pub fn execution_summary(profile: &Profile) -> String {
    let steps = profile
        .steps
        .iter()
        .map(|step| (step.id, step.name.as_str()));
    let mut summary = Summary {
        text: format!("## Execution Summary\n\n{}", preamble(profile)),
        steps: steps.collect(),
    };
    let all = activities(profile);
    let contacts = |is_substrate| {
        let own = all
            .iter()
            .filter(|it| !it.is_claimed() && it.is_substrate() == is_substrate);
        own.filter_map(|it| Some(reach_row(it, it.association()?)))
            .collect::<Vec<_>>()
    };
    let workload = contacts(false);
    let reach = ["Destination", "Address", "Protocol", "Ports"];

    if workload.is_empty() {
        summary
            .text
            .push_str("\nThe job reached no outbound destination.\n");
    }
    summary.table("Connections", &reach, workload);
    for kind in KINDS.iter().filter(|kind| !kind.is_contact()) {
        let [title, object] = kind.titles;
        let rows = all.iter().filter(|it| it.kind().id == kind.id).map(|it| {
            let addresses = it.addresses().into_iter().map(|it| code(&it.to_string()));
            let access = it.access().map(|_| Particulars {
                scripts: [].into(),
                ..Particulars::of([it])
            });
            let particulars = access.unwrap_or_default().phrases(1, code);
            let action = it.actor.package().filter(|_| kind.is_action());
            let cell = lines(
                [code(&it.unaltered_object())]
                    .into_iter()
                    .chain(action.map(|it| code(&package_label(it))))
                    .chain(addresses)
                    .chain(particulars),
            );
            (vec![cell], it.actor.lineage)
        });
        summary.table(title, &[object], rows.collect());
    }
    let survivors = profile.survivors.iter().map(|s| (Vec::new(), Some(s)));
    summary.table("Still running when the job ended", &[], survivors.collect());
    summary.table("DNS and background traffic", &reach, contacts(true));
    summary.text
}

fn preamble(profile: &Profile) -> String {
    let brief = |text: &str| {
        code(if text.len() > MAX_NAME_BYTES {
            "…"
        } else {
            text
        })
    };
    let name = JobName::of_profile(profile);
    let mut text = String::from("<p>");
    if !name.workflow.is_empty() {
        let _ = write!(text, "{} / ", brief(&name.workflow));
    }
    text.push_str(&brief(&name.label()));
    let commit = profile.run.as_ref().map_or("", |run| &run.commit_sha);
    for (label, value) in [("commit", commit), ("profile", &profile.id)] {
        if !value.is_empty() {
            let _ = write!(text, " · {label} {}", brief(value));
        }
    }
    text.push_str("</p>\n\n");

    let before = began_after(profile).iter().take(MAX_CAUSES);
    if let before @ [_, ..] = &before.map(|it| brief(it)).collect::<Vec<_>>()[..] {
        let _ = write!(
            text,
            "<p>The record begins after {}.</p>\n\n",
            before.join(", ")
        );
    }
    let causes = causes([profile]);
    if causes.is_empty() {
        return text + "The capture is complete.\n";
    }
    text.push_str("**The capture is incomplete**, so the job may have reached more:\n\n<ul>\n");
    for cause in causes.iter().take(MAX_CAUSES) {
        let _ = writeln!(text, "<li>{}</li>", cause.text(brief));
    }
    if causes.len() > MAX_CAUSES {
        let _ = writeln!(text, "<li>and {} more</li>", causes.len() - MAX_CAUSES);
    }
    text + "</ul>\n"
}

/// A table's own cells, and the process that its last columns describe.
type Row<'a> = (Vec<String>, Option<&'a Lineage>);

fn reach_row<'a>(activity: &Activity, association: &'a Association) -> Row<'a> {
    let backed = association.remote_names.iter().map(|name| code(&name.name));
    let claimed = |name: &RemoteName| format!("{} (claimed)", code(&name.name));
    let names = lines(backed.chain(association.claimed_names.iter().map(claimed)));
    let ports = &association.remote_ports;
    let mut address = code(&association.remote_address);
    if association.proxy_port != 0 {
        let _ = write!(address, " (proxy, port {})", association.proxy_port);
    }
    if let Some(tag) = activity.tag() {
        let _ = write!(address, " ({})", tag.text());
    }
    let ports: Vec<_> = ports.iter().map(u32::to_string).collect();
    let cells = vec![
        names,
        address,
        code(&association.protocol),
        ports.join(", "),
    ];
    (cells, association.lineage.as_ref())
}

struct Summary<'a> {
    text: String,
    steps: HashMap<u32, &'a str>,
}

impl<'a> Summary<'a> {
    fn table(&mut self, title: &str, own: &[&str], rows: Vec<Row<'a>>) {
        let all = rows.len();
        if all == 0 {
            return;
        }
        let headers = [own, &["Process", "PID", "Step", "Package"]].concat();
        let headers = headers.join("</th><th>");
        let _ = writeln!(
            self.text,
            "\n### {title}\n\n<table>\n<tr><th>{headers}</th></tr>"
        );
        // A quarter of what is left stays for the tables that follow.
        let left = (MAX_SUMMARY_BYTES - RESERVED_BYTES).saturating_sub(self.text.len());
        let limit = self.text.len() + left / 4 * 3;
        let mut shown = 0;
        for (mut cells, lineage) in rows {
            cells.extend(lineage.map(|l| self.process_cells(l)).unwrap_or_default());
            let row = format!("<tr><td>{}</td></tr>\n", cells.join("</td><td>"));
            if self.text.len() + row.len() <= limit {
                self.text.push_str(&row);
                shown += 1;
            }
        }
        self.text.push_str("</table>\n");
        if shown < all {
            let _ = writeln!(self.text, "\n<sub>rendered {shown} of {all} rows</sub>");
        }
    }

    fn process_cells(&self, lineage: &Lineage) -> [String; 4] {
        let ancestry: Vec<_> = lineage.ancestry.iter().map(|name| code(name)).collect();
        let package = lineage.package.as_ref().map(package_label);
        let script = script_label(lineage).map(|it| format!("<br>under {}", code(&it)));
        [
            ancestry.join(" → ") + &script.unwrap_or_default(),
            lineage.pid.to_string(),
            code(self.steps.get(&lineage.step).unwrap_or(&"")),
            code(&package.unwrap_or_default()),
        ]
    }
}

fn code(text: &str) -> String {
    match text {
        "" => String::new(),
        _ => format!("<code>{}</code>", in_html(text)),
    }
}

fn lines(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join("<br>")
}
