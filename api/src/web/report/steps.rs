//! What ran, with or without traffic: steps, install scripts, and what outlived the job.

use maud::{Markup, html};
use runprint_model::{
    actor::package_label,
    names,
    v1::{Lineage, Step},
};

use super::Sheet;
use crate::web::{
    Text,
    text::{counted, duration},
};

const MAX_ROWS: usize = 500;
const MAX_PROGRAMS: usize = 40;

fn rest(count: usize, noun: &str) -> Markup {
    html! {
        @if count > MAX_ROWS {
            p .legend { "The JSON has " (counted(count - MAX_ROWS, &format!("more {noun}"))) "." }
        }
    }
}

fn ancestry(lineage: &Lineage) -> Markup {
    html! { span .processes { @for name in &lineage.ancestry { span { (Text(name)) } " " } } }
}

impl Sheet<'_> {
    pub(super) fn steps(&self) -> Markup {
        let steps: Vec<_> = self
            .profile
            .steps
            .iter()
            .filter(|s| !s.scaffolding)
            .collect();
        html! {
            @if !steps.is_empty() {
                section #steps aria-labelledby="steps-title" {
                    h2 #steps-title { "Steps and their programs" }
                    div .card {
                        ol .rows { @for step in steps.iter().take(MAX_ROWS) { (self.step(step)) } }
                        (rest(steps.len(), "step"))
                    }
                }
            }
        }
    }

    fn step(&self, step: &Step) -> Markup {
        html! {
            li {
                div .line {
                    span { (Text(names::step(&step.name).as_deref().unwrap_or("(no name)"))) }
                    @if let Some(start) = self.elapsed(step.started_at) {
                        span .when {
                            (duration(start))
                            @if let Some(end) = self.elapsed(step.ended_at) { " to " (duration(end)) }
                        }
                    }
                }
                div .facts.mono {
                    @for program in step.programs.iter().take(MAX_PROGRAMS) { span { (Text(program)) } " " }
                    @if step.programs.len() > MAX_PROGRAMS {
                        span { (step.programs.len() - MAX_PROGRAMS) " more in the JSON" }
                    }
                }
            }
        }
    }

    pub(super) fn inventory(&self) -> Markup {
        let (actions, packages) = (&self.profile.actions, &self.profile.packages);
        html! {
            @if !actions.is_empty() || !packages.is_empty() {
                section #inventory aria-labelledby="inventory-title" {
                    h2 #inventory-title { "Actions and packages" }
                    div .card {
                        ul .rows {
                            @for used in actions.iter().take(MAX_ROWS) {
                                li {
                                    div .mono { (Text(&used.package.as_ref().map(package_label).unwrap_or_default())) }
                                    div .facts.mono { (Text(if used.commit_sha.is_empty() { "commit unknown" } else { &used.commit_sha })) }
                                }
                            }
                        }
                        (rest(actions.len(), "action"))
                        @if !packages.is_empty() {
                            details {
                                summary .basis { (counted(packages.len(), "installed package")) }
                                p .basis.facts.mono { @for package in packages.iter().take(MAX_ROWS) { span { (Text(&package_label(package))) } " " } }
                                (rest(packages.len(), "package"))
                            }
                        }
                    }
                }
            }
        }
    }

    pub(super) fn scripts_and_survivors(&self) -> Markup {
        let (scripts, survivors) = (&self.profile.install_scripts, &self.profile.survivors);
        html! {
            @if !scripts.is_empty() {
                section #scripts aria-labelledby="scripts-title" {
                    h2 #scripts-title { "Install scripts that ran" }
                    div .card {
                        ul .rows {
                            @for script in scripts.iter().take(MAX_ROWS) {
                                @let package = script.lineage.as_ref().and_then(|l| l.package.as_ref());
                                li .line {
                                    span .mono { (Text(&package.map_or("(unknown)".into(), package_label))) }
                                    span .when { (Text(&script.script)) }
                                }
                            }
                        }
                        (rest(scripts.len(), "script"))
                    }
                }
            }
            @if !survivors.is_empty() {
                section #survivors aria-labelledby="survivors-title" {
                    h2 #survivors-title { "Still running when the job ended" }
                    div .card {
                        ul .rows {
                            @for lineage in survivors.iter().take(MAX_ROWS) {
                                li .line { (ancestry(lineage)) span .when { "pid " (lineage.pid) } }
                            }
                        }
                        (rest(survivors.len(), "survivor"))
                    }
                }
            }
        }
    }
}
