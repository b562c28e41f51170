//! Input and output for the commands that work on files alone.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Context;
use runprint_diff::{Files, Head, Overrides, Source};
use runprint_model::{
    json,
    saved::{self, DecodeError},
    text::visible,
};

/// As clap's own. For the gate, 1 means "hold".
const USAGE: u8 = 2;
const MAX_TEXT_BYTES: usize = 1 << 20;

/// The path as diagnostics show it.
pub fn name(path: &Path) -> String {
    match path.to_str() {
        Some("-") => "standard input".to_owned(),
        _ => visible(&path.to_string_lossy()),
    }
}

/// Reads a file, or standard input for `-`, and never more than `limit` bytes of it.
pub fn read(path: &Path, limit: usize) -> anyhow::Result<Vec<u8>> {
    let bytes = || -> anyhow::Result<_> {
        if path == Path::new("-") {
            return read_at_most(io::stdin(), limit);
        }
        let file = File::open(path)?;
        if file.metadata()?.len() > limit as u64 {
            return Err(DecodeError::TooLarge { limit }.into());
        }
        read_at_most(file, limit)
    };
    bytes().with_context(|| name(path))
}

fn read_at_most(reader: impl Read, limit: usize) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    anyhow::ensure!(bytes.len() <= limit, DecodeError::TooLarge { limit });
    Ok(bytes)
}

/// The path itself, or the JSON files in it if it is a folder.
fn files_at(path: &Path) -> anyhow::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let entries = path
        .read_dir()
        .and_then(|all| all.map(|it| Ok(it?.path())).collect());
    let mut files: Vec<PathBuf> = entries.with_context(|| name(path))?;
    files.retain(|file| {
        file.extension()
            .is_some_and(|it| it.eq_ignore_ascii_case("json"))
    });
    files.sort();
    Ok(files)
}

/// One commit's jobs, each with its earlier runs. What was left out or assumed goes to standard error.
pub fn head(own: &[PathBuf], previous: &[PathBuf], overrides: Overrides) -> anyhow::Result<Head> {
    let Files { head, notes } = Files::new(profiles(own)?, profiles(previous)?, overrides)?;
    for note in notes {
        eprintln!("note: {note}");
    }
    Ok(head)
}

pub fn profiles(paths: &[PathBuf]) -> anyhow::Result<Vec<Source>> {
    let mut sources = Vec::new();
    let files: anyhow::Result<Vec<_>> = paths.iter().map(|path| files_at(path)).collect();
    for path in files?.iter().flatten() {
        let profiles = json::read(&read(path, json::MAX_BYTES)?).with_context(|| name(path))?;
        let several = profiles.len() > 1;
        for (number, profile) in (1..).zip(profiles) {
            let mut name = name(path);
            if several {
                name = format!("{name} (profile {number})");
            }
            sources.push(Source { name, profile });
        }
    }
    Ok(sources)
}

/// A small file of text, such as a token's, however it was saved.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    saved::decode(&read(path, MAX_TEXT_BYTES)?, MAX_TEXT_BYTES).with_context(|| name(path))
}

pub fn print(text: &str) -> anyhow::Result<()> {
    write(io::stdout(), text)
}

/// With its colours only on a terminal, unless `NO_COLOR` is set.
pub fn print_styled(text: &str) -> anyhow::Result<()> {
    write(anstream::stdout(), text)
}

/// A reader that has seen enough, such as `head`, is no error.
fn write(mut stdout: impl Write, text: &str) -> anyhow::Result<()> {
    match stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("standard output"),
    }
}

/// Reports an error as one line.
pub fn exit_code(result: anyhow::Result<ExitCode>) -> ExitCode {
    result.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(USAGE)
    })
}
