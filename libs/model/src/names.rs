//! Process and step names: as they are shown, and as they are compared.

use std::borrow::Cow;

pub const WORKER: &str = "Runner.Worker";
/// The root under `runprint record`.
const RECORDER: &str = "runprint";
pub const UNKNOWN_PROCESS: &str = "(unknown)";

pub fn is_job_root(name: &str) -> bool {
    name == WORKER || name == RECORDER
}

/// Where the job's part of an ancestry starts. A job may give its own processes any name,
/// so only the first `Runner.Worker` counts, and none below `runprint`.
pub fn job_root(ancestry: &[impl AsRef<str>]) -> Option<usize> {
    if ancestry.first()?.as_ref() == RECORDER {
        return Some(0);
    }
    ancestry.iter().position(|name| name.as_ref() == WORKER)
}

/// Without a trailing run of four or more digits, unless that is all there is.
pub fn process(recorded: &str) -> &str {
    let stem = recorded.trim_end_matches(|c: char| c.is_ascii_digit());
    match recorded.len() - stem.len() {
        0 if stem.is_empty() => UNKNOWN_PROCESS,
        4.. if !stem.is_empty() => stem,
        _ => recorded,
    }
}

/// The name with `*` for each part that differs from run to run: a build hash, a UUID, a
/// temporary suffix or a trailing number.
pub fn process_pattern(recorded: &str) -> Cow<'_, str> {
    const SEPARATORS: [char; 3] = ['.', '-', '_'];
    if is_plain_words(recorded) {
        return recorded.into();
    }
    let mut pattern = String::with_capacity(recorded.len());
    let mut rest = recorded;
    while !rest.is_empty() {
        let word = rest.split(SEPARATORS).next().unwrap_or(rest);
        let length = if let Some((prefix, length)) = temporary_name(rest) {
            pattern.push_str(prefix);
            pattern.push('*');
            length
        } else if starts_with_uuid(rest) {
            pattern.push('*');
            UUID_SHAPE.len()
        } else {
            let volatile = is_hash(word) || (!pattern.is_empty() && is_random(word));
            pattern.push_str(if volatile { "*" } else { word });
            word.len()
        };
        let end = rest.len().min(length + 1);
        pattern.push_str(&rest[length..end]);
        rest = &rest[end..];
    }
    let stem = process(&pattern);
    if stem.len() < pattern.len() {
        return format!("{stem}*").into();
    }
    pattern.into()
}

/// The same for each folder of a path.
pub fn path_pattern(path: &str) -> String {
    let Some((folders, file)) = path.rsplit_once('/') else {
        return path.to_owned();
    };
    let folders: Vec<_> = folders.split('/').map(process_pattern).collect();
    format!("{}/{file}", folders.join("/"))
}

/// What two records compare of a file's name: not its version, nor what differs from run to run.
pub fn file_key(name: &str) -> String {
    process_key(name).replace(|c: char| c.is_ascii_digit() || c == '.', "")
}

/// True of most names, and of none with a part that differs from run to run.
fn is_plain_words(name: &str) -> bool {
    let mut words = name.as_bytes().split(|byte| b".-_".contains(byte));
    words.all(|word| match word {
        [] => true,
        [b't', b'm', b'p', ..] => false,
        [first, rest @ ..] => {
            first.is_ascii_alphabetic()
                && rest.iter().all(u8::is_ascii_lowercase)
                && (word.len() < 8 || !word.iter().all(u8::is_ascii_hexdigit))
        }
    })
}

/// What two records compare.
pub fn process_key(recorded: &str) -> Cow<'_, str> {
    match process_pattern(recorded) {
        Cow::Owned(pattern) => pattern.trim_end_matches('*').to_owned().into(),
        plain @ Cow::Borrowed(_) => plain,
    }
}

/// They run what they are told to, so how a program was started through them says nothing of it.
const LAUNCHERS: [&str; 28] = [
    "ash",
    "bash",
    "busybox",
    "chrt",
    "coreutils",
    "dash",
    "doas",
    "dumb-init",
    "env",
    "flock",
    "ionice",
    "ksh",
    "nice",
    "nohup",
    "runuser",
    "setpriv",
    "setsid",
    "sh",
    "stdbuf",
    "su",
    "sudo",
    "taskset",
    "time",
    "timeout",
    "tini",
    "watch",
    "xargs",
    "zsh",
];

pub fn is_launcher(family: &str) -> bool {
    LAUNCHERS.contains(&family)
}

/// A [`process_key`] without its version, as of `python3.14t`, `node-22` or `gcc-12`.
pub fn program_family(key: &str) -> &str {
    let is_digit = |c: char| c.is_ascii_digit();
    let numbered = key
        .strip_suffix('t')
        .filter(|rest| rest.ends_with(is_digit));
    let stem = numbered
        .unwrap_or(key)
        .trim_end_matches(|c| is_digit(c) || c == '.' || c == '-');
    if stem.is_empty() { key } else { stem }
}

/// The default names of `mktemp`, `mkstemp`, Python's `tempfile` and Rust's, whose random
/// part may happen to look like a word.
fn temporary_name(text: &str) -> Option<(&'static str, usize)> {
    let forms = [("tmp.", 10), ("tmp.", 6), ("tmp", 8), ("tmp", 6)];
    forms.into_iter().find_map(|(prefix, length)| {
        let rest = text.strip_prefix(prefix)?;
        let random = rest.split(['.', '-']).next()?;
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
        (random.len() == length && random.bytes().all(allowed))
            .then_some((prefix, prefix.len() + length))
    })
}

const UUID_SHAPE: &[u8] = b"xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";

fn starts_with_uuid(text: &str) -> bool {
    let fits = |(&shape, byte): (&u8, &u8)| match shape {
        b'x' => byte.is_ascii_hexdigit(),
        _ => *byte == shape,
    };
    text.as_bytes()
        .split_at_checked(UUID_SHAPE.len())
        .is_some_and(|(start, rest)| {
            UUID_SHAPE.iter().zip(start).all(fits) && matches!(rest, [] | [b'.' | b'-' | b'_', ..])
        })
}

fn is_hash(word: &str) -> bool {
    let has_digit = word.bytes().any(|byte| byte.is_ascii_digit());
    word.len() >= if has_digit { 7 } else { 8 } && word.bytes().all(|b| b.is_ascii_hexdigit())
}

/// A filled-in `XXXXXX`: capitals or digits stand where a word has none.
fn is_random(word: &str) -> bool {
    let bytes = word.as_bytes();
    let odd = |pair: &[u8]| {
        pair[1].is_ascii_uppercase() || (pair[0].is_ascii_digit() && pair[1].is_ascii_alphabetic())
    };
    matches!(bytes.len(), 6 | 8 | 10)
        && bytes.iter().all(u8::is_ascii_alphanumeric)
        && bytes.windows(2).any(odd)
}

/// Without the runner's ordinal and any unexpanded expression; `None` if nothing is left.
pub fn step(recorded: &str) -> Option<Cow<'_, str>> {
    let recorded = recorded.trim();
    let after_digits = recorded.trim_start_matches(|c: char| c.is_ascii_digit());
    let name = match after_digits.strip_prefix(". ") {
        Some(name) if after_digits.len() < recorded.len() => name.trim_start(),
        _ => recorded,
    };
    let name = if name.contains("${{") {
        Cow::Owned(without_expressions(name))
    } else {
        Cow::Borrowed(name)
    };
    Some(name).filter(|name| !name.is_empty())
}

fn without_expressions(mut name: &str) -> String {
    let mut kept = String::new();
    while let Some((before, expression)) = name.split_once("${{") {
        kept.push_str(before);
        name = expression.split_once("}}").map_or("", |(_, after)| after);
        // Brackets that held only expressions go with them.
        if let Some(closed) = name.trim_start().strip_prefix(')')
            && let Some(opened) = kept.trim_end_matches([' ', ',']).strip_suffix('(')
        {
            kept.truncate(opened.len());
            name = closed;
        }
    }
    kept.push_str(name);
    kept.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_loses_only_a_long_trailing_number() {
        for (recorded, shown) in [
            ("provjobd1326539233", "provjobd"),
            ("python3.12", "python3.12"),
            ("sha256", "sha256"),
            ("12345", "12345"),
            ("", UNKNOWN_PROCESS),
        ] {
            assert_eq!(process(recorded), shown);
        }
    }

    #[test]
    fn build_hashes_and_temporary_suffixes_compare_equal() {
        for names in [
            "build_script_build-1a2b3c4d5e6f7a8b build_script_build-9f8e7d6c5b4a3210",
            "app-abcdefabcdefabcd app-1234567890123456 app-3f9c2d1",
            "tmp.Ab3dE9xYz0 tmp.abcdefghij tmp.0123456789",
            "tmpab12cd_3.sh tmp_bcdefgh.sh",
            ".tmpAb3dE9 .tmpabcdef",
            "setup.Xq7RbT setup.k3jd9w setup.ABCDEF",
            "0b9f6c1e-7a52-4d0c-9a6e-1f2e3d4c5b6a.sh 11111111-2222-4333-8444-555555555555.sh",
            "provjobd1326539233 provjobd56071233 provjobd",
        ] {
            let mut keys: Vec<_> = names.split(' ').map(process_key).collect();
            keys.dedup();
            assert_eq!(keys.len(), 1, "{keys:?}");
        }
    }

    #[test]
    fn ordinary_programs_stay_themselves() {
        let names = "node python3.12 git-remote-https Runner.Worker x86_64-linux-gnu-gcc-12 \
                     install.python sha256sum apt-config tmpwatch base64 cc1plus né-é";
        for name in names.split(' ') {
            assert_eq!(process_key(name), name);
        }
    }

    #[test]
    fn a_programs_versions_are_one_family() {
        let keys = "python3.14t python3 node-22 gcc-12 git 7z 2.0 cat".split(' ');
        let families: Vec<_> = keys.map(program_family).collect();
        assert_eq!(families.join(" "), "python python node gcc git 7z 2.0 cat");
    }

    #[test]
    fn a_step_loses_its_ordinal_and_expressions() {
        for (recorded, shown) in [
            ("4. Run workload ${{ matrix.name }}", Some("Run workload")),
            ("3. Run (${{ a }}, ${{ b }}) now", Some("Run now")),
            ("Test (unit) ${{ cut off", Some("Test (unit)")),
            ("3.12 wheels", Some("3.12 wheels")),
            ("${{ matrix.name }}", None),
            ("", None),
        ] {
            assert_eq!(step(recorded).as_deref(), shown);
        }
    }

    #[test]
    fn a_step_of_many_expressions_takes_linear_time() {
        let name = format!("Run{}", " ${{}}".repeat(100_000));
        let started = std::time::Instant::now();
        assert_eq!(step(&name).as_deref(), Some("Run"));
        assert!(started.elapsed().as_secs() < 20);
    }

    #[test]
    fn a_job_cannot_move_its_root() {
        assert_eq!(job_root(&["systemd", WORKER, "sh", WORKER]), Some(1));
        assert_eq!(job_root(&[RECORDER, "sh", WORKER]), Some(0));
        assert_eq!(job_root(&["systemd", "sshd"]), None);
    }
}
