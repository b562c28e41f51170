//! How others' text, times and counts are written on a page.

use maud::{Render, html};
use runprint_model::{destination::Destination, text::visible};

/// Untrusted text. Control and bidirectional characters are spelled out, and right-to-left
/// letters cannot reorder what stands beside them.
pub struct Text<'a>(pub &'a str);

impl Render for Text<'_> {
    fn render_to(&self, buffer: &mut String) {
        if self.0.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
            self.0.render_to(buffer);
        } else {
            html! { bdi { (visible(self.0)) } }.render_to(buffer);
        }
    }
}

/// A host or an address as the comment writes it: in ASCII, and defanged so that nothing makes
/// a link of it. It is never cut.
pub struct Host<'a>(pub &'a Destination);

impl Render for Host<'_> {
    fn render_to(&self, buffer: &mut String) {
        html! { span .host { (self.0.defanged()) } }.render_to(buffer);
    }
}

/// Milliseconds since 1970, as UTC to the minute.
pub struct Time(pub i64);

impl Render for Time {
    fn render_to(&self, buffer: &mut String) {
        if let Ok(instant) = jiff::Timestamp::from_millisecond(self.0) {
            let shown = instant.strftime("%Y-%m-%d %H:%M UTC");
            html! { time datetime=(instant) { (shown) } }.render_to(buffer);
        }
    }
}

/// Such as `0.4s`, `12s`, `3m 05s` or `2h 10m`.
pub fn duration(ms: i64) -> String {
    match ms.max(0) / 1000 {
        ..10 if ms.max(0) % 1000 >= 100 => {
            format!("{}.{}s", ms.max(0) / 1000, ms.max(0) % 1000 / 100)
        }
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 if seconds % 60 == 0 => format!("{}m", seconds / 60),
        seconds @ ..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds % 3600 / 60),
    }
}

/// Such as `1 job` or `12,000 jobs`.
pub fn counted(count: usize, noun: &str) -> String {
    let mut number = count.to_string();
    for place in (1..number.len()).rev().skip(2).step_by(3) {
        number.insert(place, ',');
    }
    format!("{number} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_can_neither_open_a_tag_nor_reorder_its_neighbours() {
        assert_eq!(Text("<a b=\"c\">").render().0, "&lt;a b=&quot;c&quot;&gt;");
        let shown = "<bdi>&lt;\\u{202e}\\n\u{5d0}</bdi>";
        assert_eq!(Text("<\u{202e}\n\u{5d0}").render().0, shown);
    }

    #[test]
    fn durations_and_counts_read_well() {
        let durations = [-5, 450, 7_050, 12_900, 60_000, 185_000, 7_800_000].map(duration);
        assert_eq!(
            durations,
            ["0s", "0.4s", "7s", "12s", "1m", "3m 05s", "2h 10m"]
        );
        let counts = [1, 999, 1_234_567].map(|count| counted(count, "job"));
        assert_eq!(counts, ["1 job", "999 jobs", "1,234,567 jobs"]);
    }
}
