//! The runner's `.env`. It ends a line at CR, LF or both, and takes all before the first `=` as
//! the name and all after it as the value. A later line wins. Other lines are kept byte for byte.

use std::{os::unix::ffi::OsStrExt, path::Path};

use anyhow::ensure;

pub const HOOK_FILE: &str = "runprint-hook.sh";
const HOOK_PREFIX: &[u8] = b"ACTIONS_RUNNER_HOOK_JOB_COMPLETED=";
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

pub struct EnvFile {
    mark: &'static [u8],
    /// Each with its ending.
    lines: Vec<Vec<u8>>,
}

fn hook_in(line: &[u8]) -> Option<&[u8]> {
    let value = line.strip_prefix(HOOK_PREFIX)?;
    value.split(|byte| b"\r\n".contains(byte)).next()
}

/// In whichever folder, since people copy a runner with its `.env`.
fn is_ours(line: &[u8]) -> bool {
    hook_in(line)
        .and_then(|hook| hook.strip_suffix(HOOK_FILE.as_bytes()))
        .is_some_and(|folder| folder.ends_with(b"/"))
}

impl EnvFile {
    pub fn parse(content: &[u8]) -> anyhow::Result<Self> {
        ensure!(
            !content.contains(&0),
            ".env is UTF-16 or not text: save it as UTF-8"
        );
        let (mark, text) = match content.strip_prefix(BYTE_ORDER_MARK) {
            Some(text) => (BYTE_ORDER_MARK, text),
            None => (&[][..], content),
        };
        let continues = |byte: &u8, next: &u8| *byte != b'\n' && (*byte != b'\r' || *next == b'\n');
        let lines = text.chunk_by(continues).map(<[u8]>::to_vec).collect();
        Ok(Self { mark, lines })
    }

    /// The hook that the file names, apart from ours.
    pub fn other_hook(&self) -> Option<String> {
        let others = self.lines.iter().filter(|line| !is_ours(line));
        let last = others.filter_map(|line| hook_in(line)).next_back()?;
        (!last.is_empty()).then(|| String::from_utf8_lossy(last).into_owned())
    }

    pub fn add_hook(&mut self, script: &Path) {
        let script = script.as_os_str().as_bytes();
        if self.lines.iter().rev().find_map(|line| hook_in(line)) == Some(script) {
            return;
        }
        self.remove_hook();
        let is_windows = self.lines.iter().any(|line| line.ends_with(b"\r\n"));
        let ending: &[u8] = if is_windows { b"\r\n" } else { b"\n" };
        if let Some(last) = self.lines.last_mut()
            && !matches!(last.last(), Some(b'\r' | b'\n'))
        {
            last.extend(ending);
        }
        self.lines.push([HOOK_PREFIX, script, ending].concat());
    }

    pub fn remove_hook(&mut self) {
        self.lines.retain(|line| !is_ours(line));
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        [self.mark, &self.lines.concat()].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OURS: &str = "ACTIONS_RUNNER_HOOK_JOB_COMPLETED=/r/runprint-hook.sh";
    const THEIRS: &str = "ACTIONS_RUNNER_HOOK_JOB_COMPLETED=/etc/clean.sh";

    fn expand(text: &str) -> Vec<u8> {
        let text = text.replace("OURS", OURS).replace("THEIRS", THEIRS);
        text.into_bytes()
    }

    fn enrolled(content: &[u8]) -> Vec<u8> {
        let mut file = EnvFile::parse(content).unwrap();
        file.add_hook("/r/runprint-hook.sh".as_ref());
        file.to_bytes()
    }

    fn unenrolled(content: &[u8]) -> Vec<u8> {
        let mut file = EnvFile::parse(content).unwrap();
        file.remove_hook();
        file.to_bytes()
    }

    #[test]
    fn one_line_is_added_once_and_taken_out_again() {
        for (before, after) in [
            ("", "OURS\n"),
            ("\u{feff}", "\u{feff}OURS\n"),
            ("A=1\n\n# THEIRS\n", "A=1\n\n# THEIRS\nOURS\n"),
            ("\u{feff}THEIRS\r\n", "\u{feff}THEIRS\r\nOURS\r\n"),
            ("THEIRS\rA=1\r", "THEIRS\rA=1\rOURS\n"),
        ] {
            let (before, after) = (expand(before), expand(after));
            assert_eq!(enrolled(&before), after);
            assert_eq!(enrolled(&after), after);
            assert_eq!(unenrolled(&after), before);
        }
        let latin1 = b"NAME=Zo\xeb\n";
        assert_eq!(unenrolled(&enrolled(latin1)), latin1);
    }

    #[test]
    fn ours_is_the_last_hook_and_has_a_line_to_itself() {
        let copied = "ACTIONS_RUNNER_HOOK_JOB_COMPLETED=/old/runprint-hook.sh\n";
        for (before, after) in [
            ("A=1", "A=1\nOURS\n"),
            ("OURS\nA=1\n", "OURS\nA=1\n"),
            ("OURS\nTHEIRS\n", "THEIRS\nOURS\n"),
            (copied, "OURS\n"),
        ] {
            assert_eq!(enrolled(&expand(before)), expand(after));
        }
    }

    #[test]
    fn the_other_hook_is_the_one_that_the_runner_would_take() {
        let other = |text| EnvFile::parse(&expand(text)).unwrap().other_hook();
        assert_eq!(other("\u{feff}THEIRS\r\nOURS").unwrap(), "/etc/clean.sh");
        for none in [
            "export THEIRS",
            " THEIRS",
            "THEIRS\nACTIONS_RUNNER_HOOK_JOB_COMPLETED=\n",
        ] {
            assert_eq!(other(none), None);
        }
        assert!(EnvFile::parse(b"\xff\xfeA\0=\0").is_err());
    }
}
