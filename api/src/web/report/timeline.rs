//! The picture of when each step ran and when it first reached each destination.
//!
//! Widths are percentages and heights pixels, so that text keeps its size on any screen.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet, HashMap},
};

use maud::{Markup, html};
use runprint_model::{names, text::visible};
use runprint_render::report::Row;

use super::Sheet;
use crate::web::text::{counted, duration};

const MAX_LANES: usize = 40;
/// Contacts closer together than this share of the job are one dot.
const SLOTS: i64 = 150;
const NAMES_PER_DOT: usize = 5;
const LABEL_CHARS: usize = 32;
const AXIS_HEIGHT: usize = 24;
const LANE_HEIGHT: usize = 42;
const NOTE_HEIGHT: usize = 16;

struct Lane<'r, 'a> {
    name: Cow<'a, str>,
    span: Option<(i64, i64)>,
    /// The first contact with each destination.
    contacts: BTreeMap<String, (i64, &'r Row<'a>)>,
}

#[derive(Default)]
struct Dot {
    at: i64,
    is_added: bool,
    is_workload: bool,
    names: BTreeSet<String>,
}

/// A host keeps its end, which says who owns it.
fn label(text: &str, keep_end: bool) -> String {
    let text: Vec<_> = visible(text).chars().collect();
    match text.len().checked_sub(LABEL_CHARS + 1) {
        None => text.iter().collect(),
        Some(over) if keep_end => ['…'].iter().chain(&text[over + 2..]).collect(),
        Some(_) => text[..LABEL_CHARS - 1].iter().chain(&['…']).collect(),
    }
}

fn percent(at: i64, whole: i64) -> String {
    let hundredths = at.clamp(0, whole) * 10_000 / whole;
    format!("{}.{:02}%", hundredths / 100, hundredths % 100)
}

/// A round interval that divides the job into at most five parts.
fn tick(whole: i64) -> i64 {
    let seconds = [
        1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200,
    ];
    let mut round = [100, 200, 500].into_iter().chain(seconds.map(|s| s * 1000));
    round.find(|tick| tick * 5 >= whole).unwrap_or(whole / 4)
}

impl<'r, 'a> Lane<'r, 'a> {
    fn new(name: Cow<'a, str>, span: Option<(i64, i64)>) -> Self {
        let contacts = BTreeMap::new();
        Self {
            name,
            span,
            contacts,
        }
    }

    fn added(&self) -> impl Iterator<Item = &(i64, &'r Row<'a>)> {
        self.contacts.values().filter(|(_, row)| row.is_added())
    }

    fn height(&self) -> usize {
        LANE_HEIGHT + self.added().next().map_or(0, |_| NOTE_HEIGHT)
    }

    /// What was added is drawn last, on top.
    fn dots(&self, whole: i64) -> Vec<Dot> {
        let mut dots = BTreeMap::<_, Dot>::new();
        for (name, &(at, row)) in &self.contacts {
            let is_added = row.is_added();
            let dot = dots.entry((is_added, at * SLOTS / whole)).or_default();
            (dot.at, dot.is_added) = (at, is_added);
            dot.is_workload |= !row.is_substrate();
            dot.names.insert(name.clone());
        }
        dots.into_values().collect()
    }

    fn draw(&self, top: usize, whole: i64) -> Markup {
        let middle = top + 27;
        html! {
            g .lane {
                text .name x="0" y=(top + 14) { (label(&self.name, false)) }
                @if let Some((start, end)) = self.span {
                    text .took x="100%" y=(top + 14) { (duration(end - start)) }
                    rect .span x=(percent(start, whole)) y=(middle - 5) rx="3" height="10"
                        width=(percent((end - start).max(whole / 200), whole)) {}
                }
                @for dot in self.dots(whole) {
                    @let names: Vec<_> = dot.names.iter().take(NAMES_PER_DOT).map(String::as_str).collect();
                    circle .added[dot.is_added].quiet[!dot.is_workload] cx=(percent(dot.at, whole)) cy=(middle)
                        r=(if dot.is_added { 6 } else { 4 }) {
                        title {
                            (duration(dot.at)) ": " (names.join(", "))
                            @if dot.names.len() > names.len() { " and " (dot.names.len() - names.len()) " more" }
                        }
                    }
                }
                @if let Some((at, row)) = self.added().min_by_key(|(at, _)| at) {
                    @let note = match self.added().count() - 1 {
                        0 => label(&row.defanged(), true),
                        more => label(&format!("{} and {more} more", row.defanged()), true),
                    };
                    // As far along its own length as the dot is along the job, so that it always fits.
                    @let share = usize::try_from(at * 100 / whole).unwrap_or(0);
                    @let shift = format!("-{}ch", note.chars().count() * share / 100);
                    text .note x=(percent(*at, whole)) y=(middle + 21) dx=(shift) { (note) }
                }
            }
        }
    }
}

impl<'a> Sheet<'a> {
    fn lanes(&self) -> Vec<Lane<'_, 'a>> {
        let mut lanes = Vec::new();
        let mut places = HashMap::new();
        for step in self.profile.steps.iter().filter(|step| !step.scaffolding) {
            let end = self.elapsed(step.ended_at.or(self.profile.ended_at));
            let span = self.elapsed(step.started_at).zip(end);
            places.insert(step.id, lanes.len());
            let name = names::step(&step.name).unwrap_or("(no name)".into());
            lanes.push(Lane::new(name, span));
        }
        let outside = lanes.len();
        lanes.push(Lane::new("Outside any step".into(), None));
        for row in self
            .report
            .rows
            .iter()
            .filter(|row| row.kind().is_contact())
        {
            for activity in row.sources() {
                let Some(at) = self.elapsed(activity.time()) else {
                    continue;
                };
                let step = activity.actor.lineage.map_or(0, |lineage| lineage.step);
                let lane = &mut lanes[places.get(&step).copied().unwrap_or(outside)];
                let known = lane.contacts.entry(row.defanged()).or_insert((at, row));
                if (!row.is_added(), at) < (!known.1.is_added(), known.0) {
                    *known = (at, row);
                }
            }
        }
        lanes.retain(|lane| lane.span.is_some() || !lane.contacts.is_empty());
        lanes
    }

    pub(super) fn timeline(&self) -> Markup {
        let all = self.lanes();
        // With too many, those that say least go.
        let mut kept: Vec<_> = all.iter().enumerate().collect();
        kept.sort_by_cached_key(|(_, lane)| {
            (lane.added().next().is_none(), lane.contacts.is_empty())
        });
        kept.truncate(MAX_LANES);
        kept.sort_by_key(|(place, _)| *place);
        let contacts = all.iter().flat_map(|lane| lane.contacts.values());
        let ends = all.iter().filter_map(|lane| Some(lane.span?.1));
        let ends = ends.chain(contacts.map(|(at, _)| *at));
        let whole = ends.chain(self.elapsed(self.profile.ended_at)).max();
        let Some(whole) = whole.filter(|whole| *whole > 0 && !all.is_empty()) else {
            return html! {};
        };
        let tops = kept.iter().scan(AXIS_HEIGHT, |next, (_, lane)| {
            Some(std::mem::replace(next, *next + lane.height()))
        });
        let height = AXIS_HEIGHT + kept.iter().map(|(_, lane)| lane.height()).sum::<usize>();
        let ticks = (0..).map(|n| n * tick(whole));
        html! {
            section #timeline aria-labelledby="timeline-title" {
                h2 #timeline-title { "Timeline" }
                figure .card {
                    svg .timeline width="100%" height=(height) role="img"
                        aria-label="When each step ran, and when it first reached each destination. The tree and the steps below give the same times." {
                        @for at in ticks.take_while(|at| at * 10 < whole * 9) {
                            line .grid x1=(percent(at, whole)) x2=(percent(at, whole)) y1=(AXIS_HEIGHT - 6) y2=(height) {}
                            text .tick x=(percent(at, whole)) y="12" { (duration(at)) }
                        }
                        @for ((_, lane), top) in kept.iter().zip(tops) { (lane.draw(top, whole)) }
                    }
                    figcaption .legend {
                        span .key.span { "step" } " "
                        span .key { "first contact with a destination" } " "
                        @if !self.report.added.is_empty() { span .key.added { "added" } " " }
                        span .key.quiet { "background" }
                        @if all.len() > kept.len() { " " (counted(all.len() - kept.len(), "step")) " left out for room." }
                    }
                }
            }
        }
    }
}
