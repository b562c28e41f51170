//! A program's commands and flags as Markdown.

use std::{collections::HashMap, fmt::Write};

use clap::{Arg, Command};

pub fn markdown(program: &Command) -> String {
    let mut page = Page::default();
    let _ = writeln!(page.text, "## {}", program.get_name());
    page.add(program, program.get_name());
    page.text
}

#[derive(Default)]
struct Page {
    text: String,
    /// Each row, and the command under which it stands.
    rows: HashMap<String, String>,
}

impl Page {
    fn add(&mut self, command: &Command, name: &str) {
        let arguments = command.get_arguments();
        let arguments = arguments.filter(|flag| !flag.is_hide_set() && !flag.is_global_set());
        let arguments: Vec<_> = arguments.collect();
        if !arguments.is_empty() {
            let about = command.get_about().map(ToString::to_string);
            let about = prose(about.unwrap_or_default().trim_end_matches('.'));
            let _ = writeln!(self.text, "\n### {name}\n\n{about}.");
            self.add_arguments(&arguments, name);
        }
        for below in command.get_subcommands() {
            if !below.is_hide_set() {
                self.add(below, &format!("{name} {}", below.get_name()));
            }
        }
    }

    /// A flag that an earlier command has too is only named.
    fn add_arguments(&mut self, arguments: &[&Arg], command: &str) {
        let (mut table, mut shared) = (String::new(), Vec::<(String, Vec<String>)>::new());
        for argument in arguments {
            let row = row(argument);
            let (Some(earlier), Some(flag)) = (self.rows.get(&row), argument.get_long()) else {
                table += &row;
                self.rows.insert(row, command.to_owned());
                continue;
            };
            let flag = format!("`--{flag}`");
            match shared.iter_mut().find(|(name, _)| name == earlier) {
                Some((_, flags)) => flags.push(flag),
                None => shared.push((earlier.clone(), vec![flag])),
            }
        }
        if !table.is_empty() {
            let _ = write!(
                self.text,
                "\n| Setting | Default | Meaning |\n|---|---|---|\n{table}"
            );
        }
        for (earlier, flags) in shared {
            let (anchor, flags) = (earlier.replace(' ', "-"), flags.join(", "));
            let _ = writeln!(self.text, "\nAs for [{earlier}](#{anchor}): {flags}.");
        }
    }
}

fn row(argument: &Arg) -> String {
    let takes_value = argument.get_action().takes_values();
    let mut words = Vec::from_iter(argument.get_long().map(|flag| format!("--{flag}")));
    if takes_value {
        let name = argument.get_value_names().and_then(<[_]>::first);
        let name = name.map_or_else(
            || argument.get_id().as_str().to_uppercase(),
            ToString::to_string,
        );
        let is_list = matches!(argument.get_action(), clap::ArgAction::Append);
        words.push(if is_list { format!("{name}…") } else { name });
    }

    let help = argument.get_long_help().or(argument.get_help());
    let help = help.map(ToString::to_string).unwrap_or_default();
    // A default that clap does not know is described at the end of the help.
    let described = help.strip_suffix(']');
    let described = described.and_then(|help| help.rsplit_once(" [default: "));
    let values = argument.get_default_values().iter();
    let values: Vec<_> = values.map(|value| value.to_string_lossy()).collect();
    let default = match described {
        Some((_, default)) => prose(default),
        None if argument.is_required_set() => "required".to_owned(),
        None if values.is_empty() => String::new(),
        None => format!("`{}`", values.join(",")),
    };

    let mut meaning = prose(described.map_or(&help, |(help, _)| help));
    let choices = argument.get_possible_values();
    let choices = choices.iter().filter(|choice| !choice.is_hide_set());
    let choices: Vec<_> = choices.map(|one| format!("`{}`", one.get_name())).collect();
    if takes_value && !choices.is_empty() {
        let _ = write!(meaning, " ({})", choices.join(", "));
    }
    let cells = [format!("`{}`", words.join(" ")), default, meaning];
    let cells = cells.map(|cell| cell.replace('|', r"\|"));
    format!("| {} |\n", cells.join(" | "))
}

/// Help as one line of Markdown, in which only what is between backticks has a style.
fn prose(help: &str) -> String {
    let (mut text, mut is_code) = (String::new(), false);
    for letter in help
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
        .chars()
    {
        is_code ^= letter == '`';
        if !is_code && "*<[$~".contains(letter) {
            text.push('\\');
        }
        text.push(letter);
    }
    text
}
