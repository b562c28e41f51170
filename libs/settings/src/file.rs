//! Turns a TOML file's values into the defaults of their flags.

use std::{collections::BTreeMap, fs, path::Path};

use clap::{Arg, ArgAction, Command};
use toml::{Table, Value};

/// The flag that names the file.
pub const CONFIG: &str = "config";

/// By flag, without its dashes.
type Settings = BTreeMap<String, Vec<String>>;

/// No error quotes a value, which may be a secret.
pub fn apply(command: Command, path: &Path) -> Result<Command, String> {
    let text = fs::read_to_string(path).map_err(|error| error.to_string())?;
    let table = text.parse::<Table>().map_err(|error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        let line = before.filter(|byte| *byte == b'\n').count() + 1;
        format!("line {line}: {}", error.message())
    })?;
    apply_table(command, &table, Settings::new(), "")
}

fn apply_table(
    mut command: Command,
    table: &Table,
    mut settings: Settings,
    prefix: &str,
) -> Result<Command, String> {
    for (key, value) in table {
        let flag = key.replace('_', "-");
        match value {
            Value::Table(_) if command.find_subcommand(key).is_some() => {}
            Value::Table(_) => return Err(format!("unknown command [{prefix}{key}]")),
            _ if flag != CONFIG && has_flag(&command, &flag) => {
                let invalid = || format!("`{prefix}{key}` must be a value or a list of values");
                settings.insert(flag, words(value).ok_or_else(invalid)?);
            }
            _ => return Err(format!("unknown setting `{prefix}{key}`")),
        }
    }
    for flag in command.get_arguments() {
        let takes_many =
            matches!(flag.get_action(), ArgAction::Append) || flag.get_value_delimiter().is_some();
        if let Some((key, values)) = flag
            .get_long()
            .and_then(|long| settings.get_key_value(long))
            && values.len() != 1
            && !takes_many
        {
            return Err(format!("`{key}` takes one value"));
        }
    }
    command = command.mut_args(|flag| with_default(flag, &settings));

    let empty = Table::new();
    for subcommand in command.get_subcommands_mut() {
        let name = subcommand.get_name();
        let own = table.get(name).and_then(Value::as_table).unwrap_or(&empty);
        let prefix = format!("{prefix}{name}.");
        *subcommand = apply_table(subcommand.clone(), own, settings.clone(), &prefix)?;
    }
    Ok(command)
}

fn with_default(flag: Arg, settings: &Settings) -> Arg {
    match flag.get_long().and_then(|long| settings.get(long)) {
        Some(values) => {
            let flag = flag.default_values(values.clone());
            // A value may be a secret, so --help must not show it.
            let shows = flag.get_action().takes_values();
            flag.required(false).hide_default_value(shows)
        }
        None => flag,
    }
}

fn has_flag(command: &Command, long: &str) -> bool {
    command
        .get_arguments()
        .any(|flag| flag.get_long() == Some(long))
        || command.get_subcommands().any(|below| has_flag(below, long))
}

fn words(value: &Value) -> Option<Vec<String>> {
    let word = |value: &Value| match value {
        Value::String(text) => Some(text.clone()),
        Value::Array(_) | Value::Table(_) => None,
        scalar => Some(scalar.to_string()),
    };
    match value {
        Value::Array(values) => values.iter().map(word).collect(),
        single => word(single).map(|word| vec![word]),
    }
}
