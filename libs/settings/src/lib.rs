//! Lets every long flag also come from a `RUNPRINT_*` variable or from one TOML file.
//!
//! `--kafka-brokers` is `RUNPRINT_KAFKA_BROKERS` and `kafka-brokers = …`. A flag wins over a
//! variable, and a variable over the file. In the file, a key at the top is for every
//! command that has that flag, and one in a table such as `[profile.show]` for that command
//! and those below it. A key that is no command's flag is refused.
//!
//! To clap, the file's values are defaults, which its `requires` and groups do not see.

mod file;
mod reference;

use std::{env, ffi::OsString, path::PathBuf};

use clap::{
    Arg, ArgAction, Command, Parser, builder::BoolishValueParser, error::ErrorKind, value_parser,
};
use file::CONFIG;

/// As the first argument, it prints the program's part of docs/settings.md.
const REFERENCE: &str = "--help-markdown";

/// In place of `T::parse()`. It adds `--config`.
pub fn parse<T: Parser>() -> T {
    try_parse_from(env::args_os()).unwrap_or_else(|error| error.exit())
}

pub fn try_parse_from<T: Parser>(
    arguments: impl IntoIterator<Item = impl Into<OsString>>,
) -> Result<T, clap::Error> {
    let arguments: Vec<OsString> = arguments.into_iter().map(Into::into).collect();
    let config = Arg::new(CONFIG)
        .long(CONFIG)
        .value_name("FILE")
        .value_parser(value_parser!(PathBuf))
        .global(true)
        .display_order(usize::MAX)
        .help("A TOML file whose keys are flags without their dashes");
    let mut command = with_variables(T::command().arg(config));
    if arguments.get(1).is_some_and(|word| word == REFERENCE) {
        let page = reference::markdown(&command);
        let printer = Command::new("reference").override_help(page);
        return Err(printer.try_get_matches_from(["", "--help"]).unwrap_err());
    }
    let matches = match config_path(&arguments) {
        None => command.try_get_matches_from_mut(arguments)?,
        Some(path) => {
            let refusal = |problem: String| {
                let message = format!("{}: {problem}\n", path.display());
                clap::Error::raw(ErrorKind::InvalidValue, message)
            };
            let mut file = file::File::read(&path).map_err(refusal)?;
            command = file.apply(command).map_err(refusal)?;
            let matches = command.try_get_matches_from_mut(arguments);
            matches.map_err(|error| file.explain(&error).map_or(error, refusal))?
        }
    };
    T::from_arg_matches(&matches).map_err(|error| error.format(&mut command))
}

fn variable(flag: &str) -> String {
    format!("RUNPRINT_{}", flag.to_uppercase().replace('-', "_"))
}

fn with_variables(command: Command) -> Command {
    command
        .mut_args(with_variable)
        .mut_subcommands(with_variables)
}

fn with_variable(flag: Arg) -> Arg {
    let Some(name) = flag.get_long().map(variable) else {
        return flag;
    };
    let flag = if flag.get_env().is_none() {
        flag.env(name)
    } else {
        flag
    };
    match flag.get_action() {
        ArgAction::SetTrue => flag.value_parser(BoolishValueParser::new()),
        // A variable holds a list one a line, unless the flag takes commas.
        ArgAction::Append if flag.get_value_delimiter().is_none() => {
            flag.value_delimiter('\n').hide_env_values(true)
        }
        // A value may be a secret, so --help must not show it.
        _ => flag.hide_env_values(true),
    }
}

/// The file has to be read before the rest is parsed, since it may hold required flags.
fn config_path(arguments: &[OsString]) -> Option<PathBuf> {
    let mut own = arguments.iter().skip(1).take_while(|word| *word != "--");
    while let Some(word) = own.next() {
        if word == "--config" {
            return own.next().map(PathBuf::from);
        }
        if let Some(path) = word
            .to_str()
            .and_then(|word| word.strip_prefix("--config="))
        {
            return Some(path.into());
        }
    }
    env::var_os(variable(CONFIG)).map(PathBuf::from)
}
