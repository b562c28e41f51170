//! Figures as they are printed and saved.

use std::{fmt, fs, time::Instant};

use serde::Serialize;

use crate::Plan;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
}

impl Target {
    fn is_met_by(self, value: f64) -> bool {
        match self {
            Self::AtMost(limit) => value <= limit,
            Self::AtLeast(limit) => value >= limit,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtMost(limit) => write!(f, "at most {limit}"),
            Self::AtLeast(limit) => write!(f, "at least {limit}"),
        }
    }
}

#[derive(Serialize)]
struct Figure {
    row: String,
    name: String,
    unit: &'static str,
    median: f64,
    least: f64,
    most: f64,
    samples: Vec<f64>,
    target: Option<Target>,
    met: Option<bool>,
}

#[derive(Serialize)]
pub struct Report {
    machine: String,
    plan: Plan,
    figures: Vec<Figure>,
    #[serde(skip)]
    row: String,
    #[serde(skip)]
    started: Instant,
}

impl Report {
    pub fn begin(plan: Plan) -> Self {
        let machine = machine();
        println!("{machine}\nEach figure is a median, with the least and the most in brackets.");
        if cfg!(debug_assertions) || plan.shrink > 1 {
            println!("This is a debug build or a shrunk run, to which the targets do not apply.");
        }
        Self {
            machine,
            plan,
            figures: Vec::new(),
            row: String::new(),
            started: Instant::now(),
        }
    }

    pub fn row(&mut self, id: &str, title: &str) {
        id.clone_into(&mut self.row);
        println!("\n{id}: {title}");
    }

    pub fn add(&mut self, name: &str, unit: &'static str, samples: impl IntoIterator<Item = f64>) {
        self.judge(name, unit, samples, None);
    }

    pub fn judge(
        &mut self,
        name: &str,
        unit: &'static str,
        samples: impl IntoIterator<Item = f64>,
        target: impl Into<Option<Target>>,
    ) {
        let (samples, target): (Vec<_>, _) = (samples.into_iter().collect(), target.into());
        let (median, least, most) = (median(&samples), rank(&samples, 0.0), rank(&samples, 1.0));
        let met = target.map(|target| target.is_met_by(median));
        let value = format!("{} {unit}", digits(median));
        let spread = match samples.len() {
            1 => String::new(),
            _ => format!("[{} to {}]", digits(least), digits(most)),
        };
        let verdict = target.map_or_else(String::new, |target| {
            format!(
                "{target}: {}",
                if met == Some(true) { "met" } else { "MISSED" }
            )
        });
        println!(
            "{}",
            format!("  {name:<58} {value:<20} {spread:<24} {verdict}").trim_end()
        );
        self.figures.push(Figure {
            row: self.row.clone(),
            name: name.to_owned(),
            unit,
            median,
            least,
            most,
            samples,
            target,
            met,
        });
    }

    pub fn json(&self) -> String {
        serde_json::to_string_pretty(self).expect("figures are JSON")
    }

    pub fn conclude(&self) {
        let with = |met| {
            self.figures
                .iter()
                .filter(move |figure| figure.met == Some(met))
        };
        println!(
            "\n{} targets met and {} missed, in {} s.",
            with(true).count(),
            with(false).count(),
            self.started.elapsed().as_secs()
        );
        for figure in with(false) {
            println!("  missed in {}: {}", figure.row, figure.name);
        }
    }
}

fn sorted(samples: &[f64]) -> Vec<f64> {
    assert!(!samples.is_empty(), "a figure needs a sample");
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted
}

pub fn median(samples: &[f64]) -> f64 {
    let sorted = sorted(samples);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

/// The least sample that this share of the samples does not exceed.
pub fn rank(samples: &[f64], share: f64) -> f64 {
    let needed = share * samples.len() as f64;
    let mut counted = (1_u32..).zip(sorted(samples));
    let found = counted.find(|(count, _)| f64::from(*count) >= needed);
    found.expect("a share is at most 1").1
}

fn digits(value: f64) -> String {
    let places = match value.abs() {
        _ if value.fract() == 0.0 => 0,
        100.0.. => 0,
        10.0.. => 1,
        _ => 3,
    };
    format!("{value:.places$}")
}

fn machine() -> String {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    let processors = read("/proc/cpuinfo");
    let mut lines = processors.lines();
    let model = lines.find_map(|line| Some(line.strip_prefix("model name")?.split_once(": ")?.1));
    format!(
        "{} cores of {}, Linux {}, load average {}",
        std::thread::available_parallelism().map_or(0, usize::from),
        model.unwrap_or(std::env::consts::ARCH),
        read("/proc/sys/kernel/osrelease").trim(),
        read("/proc/loadavg").split(' ').next().unwrap_or_default(),
    )
}
