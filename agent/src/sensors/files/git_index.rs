//! The paths that a Git index lists. It is a job's file and the agent is root, so this reads
//! nothing else of it, and holds one path at a time.

use std::io::{self, BufRead, Read};

const MAX_PATH_BYTES: u64 = 4096;
/// Of an entry, before its object's id.
const STAT_BYTES: usize = 40;
const HAS_MORE_FLAGS: u8 = 0x40;

/// `id_bytes` is the length of the repository's hashes, which the file does not state.
pub fn read(
    mut file: impl BufRead,
    id_bytes: usize,
    mut take: impl FnMut(&[u8]) -> bool,
) -> io::Result<()> {
    let invalid = || io::Error::from(io::ErrorKind::InvalidData);
    let mut fixed = [0; STAT_BYTES + 32 + 2];
    file.read_exact(&mut fixed[..12])?;
    let &[
        b'D',
        b'I',
        b'R',
        b'C',
        0,
        0,
        0,
        version @ 2..=4,
        a,
        b,
        c,
        d,
        ..,
    ] = &fixed
    else {
        return Err(invalid());
    };
    let (mut path, fixed) = (Vec::new(), &mut fixed[..STAT_BYTES + id_bytes + 2]);
    for _ in 0..u32::from_be_bytes([a, b, c, d]) {
        file.read_exact(fixed)?;
        let flags = [fixed[fixed.len() - 2], fixed[fixed.len() - 1]];
        let more = if flags[0] & HAS_MORE_FLAGS == 0 { 0 } else { 2 };
        file.read_exact(&mut [0; 2][..more])?;
        // Version 4 says how much of the path before to drop.
        let dropped = if version == 4 {
            varint(&mut file)?
        } else {
            path.len()
        };
        path.truncate(path.len().checked_sub(dropped).ok_or_else(invalid)?);
        file.by_ref()
            .take(MAX_PATH_BYTES)
            .read_until(0, &mut path)?;
        let stated = usize::from(u16::from_be_bytes(flags) & 0xfff);
        if path.pop() != Some(0) || stated != path.len() {
            return Err(invalid());
        }
        if version < 4 {
            file.read_exact(&mut [0; 8][..7 - (fixed.len() + more + path.len()) % 8])?;
        }
        if !take(&path) {
            break;
        }
    }
    Ok(())
}

fn varint(file: &mut impl Read) -> io::Result<usize> {
    let mut bytes = [0; 2];
    file.read_exact(&mut bytes[..1])?;
    if bytes[0] < 0x80 {
        return Ok(bytes[0].into());
    }
    file.read_exact(&mut bytes[1..])?;
    Ok((usize::from(bytes[0] & 0x7f) + 1) * 0x80 + usize::from(bytes[1]))
}

#[cfg(test)]
mod tests {
    use std::{fs, process::Command};

    use super::*;

    #[test]
    fn every_version_that_git_writes_is_read_and_no_part_of_one() {
        let long = format!("a/{}", "b".repeat(200));
        for (version, hash, id_bytes) in [
            (2, "sha1", 20),
            (3, "sha1", 20),
            (4, "sha1", 20),
            (2, "sha256", 32),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let script = format!(
                "git init -q --object-format={hash}; mkdir a; touch {long} a/c 'd é'; git add a
                git add {} d*; git update-index --index-version {version}",
                if version == 3 { "-N" } else { "" }
            );
            assert!(
                Command::new("sh")
                    .args(["-ec", &script])
                    .current_dir(&folder)
                    .status()
                    .unwrap()
                    .success()
            );
            let (index, mut paths) = (
                fs::read(folder.path().join(".git/index")).unwrap(),
                Vec::new(),
            );
            let take = |path: &[u8]| {
                paths.push(String::from_utf8(path.to_vec()).unwrap());
                true
            };
            read(&index[..], id_bytes, take).unwrap();
            assert_eq!(paths, [&long, "a/c", "d é"]);
            assert!((0..300).all(|length| read(&index[..length], id_bytes, |_| true).is_err()));
        }
    }
}
