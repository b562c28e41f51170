//! Alerts, and who has accepted them.

use std::fmt::Write;

use runprint_model::{
    text::{counted, visible},
    v1::{Alert, AlertedJob, ListAlertsResponse},
};

use super::{
    table::{FAINT, PLAIN, STRONG, WARNING, paint, table},
    words::{self, list, moment},
};
use crate::alert::{details, place, sentence};

fn count(number: u64, noun: &str) -> String {
    counted(number.try_into().unwrap_or(usize::MAX), noun)
}

pub fn alerts(found: &ListAlertsResponse, include_accepted: bool) -> String {
    let mut text: String = found.alerts.iter().map(|it| heading(it) + "\n").collect();
    let noun = if include_accepted {
        "alert"
    } else {
        "open alert"
    };
    let _ = writeln!(
        text,
        "{}. Compared with earlier runs: {} with no pull request. Learning, with no earlier run: {}.",
        counted(found.alerts.len(), noun),
        count(found.compared_jobs, "job"),
        found.learning_jobs
    );
    if !found.next_page_token.is_empty() {
        text += &(paint(WARNING, "There are MORE: set --limit 0.") + "\n");
    }
    text
}

fn heading(alert: &Alert) -> String {
    let first = alert.first.clone().unwrap_or_default();
    let state = if alert.open {
        paint(WARNING, "open")
    } else {
        "accepted".to_owned()
    };
    let jobs = alert.repositories.iter().map(|it| it.job_count).sum();
    let names = alert
        .repositories
        .iter()
        .map(|it| words::name(&it.repository));
    format!(
        "{}  {state}  {}\n  {}  {} in {}\n  {}  {}, {}\n",
        visible(&alert.id),
        paint(STRONG, &sentence(&first, words::name)),
        paint(FAINT, "where"),
        count(jobs, "job"),
        list(names),
        paint(FAINT, "since"),
        moment(first.time),
        place(&first, words::name),
    )
}

pub fn alert(alert: &Alert) -> String {
    let mut text = heading(alert);
    let lines = alert.jobs.first().map(|it| details(it, words::name));
    if let Some(lines) = lines.filter(|it| !it.is_empty()) {
        let _ = writeln!(text, "\nIn the latest job:\n  {}", lines.join("\n  "));
    }
    let row = |job: &AlertedJob| {
        let run = job.run.clone().unwrap_or_default();
        vec![
            (PLAIN, format!("  {}", moment(job.time))),
            if job.accepted {
                (PLAIN, "accepted".to_owned())
            } else {
                (WARNING, "open".to_owned())
            },
            (PLAIN, words::name(&run.repository)),
            (PLAIN, format!("run {}", run.run_id)),
            (PLAIN, place(job, words::name)),
            (FAINT, words::name(&job.profile_id)),
        ]
    };
    let _ = write!(
        text,
        "\nJobs, the latest first:\n{}",
        table(&alert.jobs.iter().map(row).collect::<Vec<_>>())
    );
    for (index, it) in alert.decisions.iter().enumerate() {
        let _ = writeln!(
            text,
            "{}{}  {} in {} by {}: {}",
            if index == 0 { "\n" } else { "" },
            moment(it.time),
            if it.accepted {
                "accepted"
            } else {
                "opened again"
            },
            words::name(&it.repository),
            visible(&it.by),
            visible(&it.reason)
        );
    }
    text
}
