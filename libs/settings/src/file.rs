//! Turns a TOML file's values into the defaults of their flags.

use std::{collections::BTreeMap, error::Error, fs, path::Path};

use clap::{
    Arg, ArgAction, Command,
    error::{ContextKind, ContextValue},
};
use runprint_model::saved;
use toml::de::{DeTable, DeValue};

/// The flag that names the file.
pub const CONFIG: &str = "config";
const MAX_BYTES: usize = 1 << 20;

/// By flag, without its dashes.
type Settings = BTreeMap<String, Setting>;

#[derive(Clone)]
struct Setting {
    /// Its line and key.
    place: String,
    values: Vec<String>,
}

/// No error quotes a value, which may be a secret.
pub struct File {
    text: String,
    /// Each with its flag, from all tables.
    applied: Vec<(String, Setting)>,
}

impl File {
    pub fn read(path: &Path) -> Result<Self, String> {
        let bytes = fs::read(path).map_err(|error| error.to_string())?;
        Ok(Self {
            text: saved::decode(&bytes, MAX_BYTES).map_err(|error| error.to_string())?,
            applied: Vec::new(),
        })
    }

    pub fn apply(&mut self, command: Command) -> Result<Command, String> {
        let text = self.text.clone();
        let table = DeTable::parse(&text).map_err(|error| {
            let line = self.line_at(error.span().map_or(0, |span| span.start));
            format!("line {line}: {}", error.message())
        })?;
        self.apply_table(command, table.get_ref(), Settings::new(), "")
    }

    /// What to say in place of clap's error, if that is about one of the file's values.
    pub fn explain(&self, error: &clap::Error) -> Option<String> {
        let context = |kind| error.get(kind).map(ContextValue::to_string);
        let (flag, value) = (
            context(ContextKind::InvalidArg)?,
            context(ContextKind::InvalidValue)?,
        );
        let flag = flag.trim_start_matches('-').split([' ', '=', '[']).next()?;
        let (_, setting) = self.applied.iter().find(|(own, setting)| {
            own == flag && setting.values.iter().any(|own| own.contains(&value))
        })?;
        let choices = context(ContextKind::ValidValue).filter(|choices| !choices.is_empty());
        let cause = (error.source().map(ToString::to_string))
            .or(choices.map(|choices| format!("expected one of {choices}")))
            .unwrap_or_else(|| error.kind().to_string());
        Some(format!("{}: {cause}", setting.place))
    }

    fn line_at(&self, offset: usize) -> usize {
        self.text
            .bytes()
            .take(offset)
            .filter(|byte| *byte == b'\n')
            .count()
            + 1
    }

    fn apply_table(
        &mut self,
        mut command: Command,
        table: &DeTable,
        mut settings: Settings,
        prefix: &str,
    ) -> Result<Command, String> {
        for (key, value) in table {
            let (line, key) = (self.line_at(key.span().start), key.get_ref());
            let (flag, place) = (
                key.replace('_', "-"),
                format!("line {line}: `{prefix}{key}`"),
            );
            match value.get_ref() {
                DeValue::Table(_) if command.find_subcommand(&**key).is_some() => {}
                DeValue::Table(_) => {
                    return Err(format!("line {line}: unknown command [{prefix}{key}]"));
                }
                value if flag != CONFIG && has_flag(&command, &flag) => {
                    let invalid = || format!("{place} must be a value or a list of values");
                    let values = words(value).ok_or_else(invalid)?;
                    let setting = Setting { place, values };
                    self.applied.push((flag.clone(), setting.clone()));
                    settings.insert(flag, setting);
                }
                _ => return Err(format!("line {line}: unknown setting `{prefix}{key}`")),
            }
        }
        for flag in command.get_arguments() {
            let takes_many = matches!(flag.get_action(), ArgAction::Append)
                || flag.get_value_delimiter().is_some();
            if let Some(setting) = flag.get_long().and_then(|long| settings.get(long))
                && setting.values.len() != 1
                && !takes_many
            {
                return Err(format!("{} takes one value", setting.place));
            }
        }
        command = command.mut_args(|flag| with_default(flag, &settings));

        let empty = DeTable::new();
        for subcommand in command.get_subcommands_mut() {
            let name = subcommand.get_name();
            let own = table.get(name).and_then(|own| own.get_ref().as_table());
            let (own, prefix) = (own.unwrap_or(&empty), format!("{prefix}{name}."));
            *subcommand = self.apply_table(subcommand.clone(), own, settings.clone(), &prefix)?;
        }
        Ok(command)
    }
}

fn with_default(flag: Arg, settings: &Settings) -> Arg {
    match flag.get_long().and_then(|long| settings.get(long)) {
        Some(setting) => {
            let flag = flag.default_values(setting.values.clone());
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

fn words(value: &DeValue) -> Option<Vec<String>> {
    let word = |value: &DeValue| match value {
        DeValue::String(text) => Some(text.to_string()),
        DeValue::Integer(it) => Some(
            i128::from_str_radix(it.as_str(), it.radix())
                .ok()?
                .to_string(),
        ),
        DeValue::Float(number) => Some(number.as_str().to_owned()),
        DeValue::Boolean(switch) => Some(switch.to_string()),
        DeValue::Datetime(time) => Some(time.to_string()),
        DeValue::Array(_) | DeValue::Table(_) => None,
    };
    match value {
        DeValue::Array(values) => values.iter().map(|it| word(it.get_ref())).collect(),
        single => word(single).map(|word| vec![word]),
    }
}
