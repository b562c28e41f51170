//! What a run with no pull request did that is new, as its commit's check run says it.

use std::{collections::BTreeMap, fmt::Write};

use runprint_model::{BaseUrl, inert::shown_name, text::counted, v1::AlertedJob};

use crate::{
    alert::{details, place, sentence},
    comment::BUDGET,
    masks::Masks,
    public::{Mask, Public, mask_all},
};

#[derive(Debug, Clone, Default)]
pub struct Drift {
    /// Each job that shows an alert, with that alert's id.
    pub alerts: Vec<(String, AlertedJob)>,
    /// How many jobs had earlier runs to compare with, and how many had none.
    pub compared: usize,
    pub learning: usize,
    /// How many jobs may have done more than their records show.
    pub incomplete: usize,
}

impl Drift {
    pub fn is_open(&self) -> bool {
        self.alerts.iter().any(|(_, job)| !job.accepted)
    }

    /// Whether the lack of an alert means that nothing was new.
    pub fn is_conclusive(&self) -> bool {
        self.learning + self.incomplete == 0
    }

    /// The open ones come first.
    fn by_alert(&self) -> BTreeMap<(bool, &str), Vec<&AlertedJob>> {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for (id, job) in &self.alerts {
            all.entry((job.accepted, id.as_str()))
                .or_default()
                .push(job);
        }
        all
    }
}

impl Mask for Drift {
    fn mask(&mut self, masks: &Masks) {
        mask_all(self.alerts.iter_mut().map(|(_, job)| job), masks);
    }
}

/// In a code span GitHub makes no link, mention or formula.
fn code(text: &str) -> String {
    format!("`{}`", shown_name(if text.is_empty() { "-" } else { text }))
}

impl Public<Drift> {
    /// One line, with none of a job's text.
    pub fn title(&self) -> String {
        match self
            .by_alert()
            .keys()
            .filter(|(accepted, _)| !accepted)
            .count()
        {
            0 if self.incomplete > 0 => format!(
                "No alert, and {}",
                counted(self.incomplete, "incomplete record")
            ),
            0 if self.learning > 0 => format!(
                "Learning: {} with no earlier run",
                counted(self.learning, "job")
            ),
            0 if self.alerts.is_empty() => "Nothing new".to_owned(),
            0 => "All that is new has been accepted".to_owned(),
            open => counted(open, "open alert"),
        }
    }

    /// At most 60,000 bytes. With `pages`, each alert is a link.
    pub fn markdown(&self, pages: Option<&BaseUrl>) -> String {
        let mut text = format!(
            "{} compared with recent runs.",
            counted(self.compared, "job")
        );
        if self.learning > 0 {
            let jobs = counted(self.learning, "job");
            let _ = write!(
                text,
                " {jobs} learning: with no earlier run, what it does is the baseline of later ones."
            );
        }
        if self.incomplete > 0 {
            let _ = write!(
                text,
                " {} may have done more than was recorded.",
                counted(self.incomplete, "job")
            );
        }
        text.push('\n');
        let (alerts, mut shown) = (self.by_alert(), 0);
        for ((accepted, id), jobs) in &alerts {
            let name = pages.map_or(format!("`{id}`"), |url| {
                format!("[`{id}`]({url}/alerts/{id})")
            });
            let state = if *accepted { "Accepted" } else { "**Open**" };
            let mut item = format!(
                "\n* {state} alert {name}: {}\n  * {}",
                sentence(jobs[0], code),
                place(jobs[0], code)
            );
            if jobs.len() > 1 {
                let _ = write!(item, ", and {}", counted(jobs.len() - 1, "more job"));
            }
            for line in details(jobs[0], code) {
                let _ = write!(item, "\n  * {line}");
            }
            if text.len() + item.len() < BUDGET - 100 {
                text += &item;
                shown += 1;
            }
        }
        if shown < alerts.len() {
            let _ = write!(
                text,
                "\n* and {}",
                counted(alerts.len() - shown, "more alert")
            );
        }
        text
    }
}
