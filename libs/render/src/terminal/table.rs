//! Columns and colour. What is given here must be inert already.

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const ADDED: Style = AnsiColor::Green.on_default();
pub const REMOVED: Style = AnsiColor::Red.on_default();
pub const WARNING: Style = AnsiColor::Yellow.on_default();

pub fn paint(style: Style, text: &str) -> String {
    format!("{style}{text}{style:#}")
}

pub type Cell = (Style, String);

/// Its columns only ever widen, so rows can be printed as they come.
#[derive(Default)]
pub struct Columns(Vec<usize>);

impl Columns {
    pub fn fit(&mut self, row: &[Cell]) {
        self.0.resize(self.0.len().max(row.len()), 0);
        for (width, (_, text)) in self.0.iter_mut().zip(row) {
            *width = text.width().max(*width);
        }
    }

    pub fn line(&mut self, row: &[Cell]) -> String {
        self.fit(row);
        let mut line = String::new();
        for (width, (style, text)) in self.0.iter().zip(row) {
            if !text.is_empty() {
                line.push_str(&paint(*style, text));
            }
            line.push_str(&" ".repeat(width - text.width() + 2));
        }
        line.trim_end().to_owned() + "\n"
    }
}

pub fn table(rows: &[Vec<Cell>]) -> String {
    let mut columns = Columns::default();
    for row in rows {
        columns.fit(row);
    }
    rows.iter().map(|row| columns.line(row)).collect()
}

pub fn plain_table(rows: Vec<Vec<String>>) -> String {
    let plain = |row: Vec<String>| row.into_iter().map(|text| (PLAIN, text)).collect();
    table(&rows.into_iter().map(plain).collect::<Vec<_>>())
}
