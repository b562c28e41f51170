//! Proofs. What they point at must exist; whether it proves anything is for the reviewer.

use runprint_model::{destination::Destination, text::counted};
use url::Url;

use super::{Reader, Source, fields::Field, quoted, yaml::Value};
use crate::{
    LineKind, attachment, excerpt, limits,
    model::{Attachment, Citation, Code, Proof, Test, proof::Kind},
};

const PROOF: [&str; 8] = [
    "test",
    "command",
    "attachment",
    "code",
    "link",
    "note",
    "runtime",
    "caption",
];
const KINDS: &str = "test, command, attachment, code, link, note or runtime";
const CITATION: [&str; 5] = ["destination", "chain", "job", "package", "port"];

impl<'a> Reader<'a> {
    pub(super) fn proof(&mut self, item: Field) -> Option<Proof> {
        self.proofs += 1;
        if self.proofs > limits::PROOFS {
            if self.proofs == limits::PROOFS + 1 {
                self.problem(
                    item.line,
                    &format!("there are more than {} proofs", limits::PROOFS),
                );
            }
            return None;
        }
        let problems_before = self.problems.len();
        let fields = self.fields(item.node, "a proof", &PROOF);
        let kinds = fields
            .entries
            .iter()
            .filter(|field| field.name != "caption");
        let kinds: Vec<_> = kinds.copied().collect();
        match kinds[..] {
            // A misspelt kind has been reported as such.
            [] if self.problems.len() > problems_before => {}
            [] => self.lacks(item.line, &format!("a proof needs one of {KINDS}")),
            [_] => {}
            [_, second, ..] => {
                let names: Vec<_> = kinds.iter().map(|field| field.name).collect();
                let names = names.join(" and ");
                let message = format!(
                    "a proof is of one kind, and this has {names}; give each its own \"- \""
                );
                self.problem(second.line, &message);
            }
        }
        let caption = fields.get("caption").and_then(|it| self.phrase(it));
        let mut read: Vec<_> = kinds.into_iter().filter_map(|it| self.kind(it)).collect();
        Some(Proof {
            caption: caption.unwrap_or_default(),
            kind: Some(read.pop()?),
        })
    }

    fn kind(&mut self, field: Field) -> Option<Kind> {
        if field.is_blank() {
            self.lacks(field.line, &format!("{} is empty", field.name));
            return None;
        }
        if field.name == "runtime" {
            return self.citation(field).map(Kind::Runtime);
        }
        let text = self.text(field)?;
        let kind = match field.name {
            "test" => self.test(text.trim()).map(Kind::Test),
            "code" => self.code(text.trim()).map(Kind::Code),
            "attachment" => self.attachment(text.trim()).map(Kind::Attachment),
            "link" => link(&text).map(Kind::Link),
            "command" => Ok(Kind::Command(text)),
            _ => Ok(Kind::Note(text)),
        };
        kind.inspect_err(|cause| self.problem(field.line, cause))
            .ok()
    }

    /// The tidied path, and the file's text if it has any.
    fn source(&mut self, written: &str) -> Result<(String, Option<&'a str>), String> {
        let path = written.trim().trim_start_matches("./").replace('\\', "/");
        if path.len() > 1024 || path.split('/').any(|part| matches!(part, "" | "." | "..")) {
            return Err(format!(
                "{} is no path from the repository's root",
                quoted(written)
            ));
        }
        let files = &mut self.wanted.files;
        if files.len() >= limits::POINTED_FILES && !files.contains(&path) {
            return Err(format!(
                "proofs point at more than {} files",
                limits::POINTED_FILES
            ));
        }
        files.insert(path.clone());
        match self.revision.sources.get(&path) {
            Some(Source::Text(text)) => Ok((path, Some(text))),
            Some(Source::Opaque) => Ok((path, None)),
            None => Err(format!("the head has no file {}", quoted(&path))),
        }
    }

    /// `path::name`, or a name alone, which is looked for in the diff.
    fn test(&mut self, written: &str) -> Result<Test, String> {
        let is_path = |text: &str| text.contains(['.', '/']) && !text.contains(' ');
        let (path, name) = match written.split_once("::") {
            Some((path, name)) if is_path(path) => (path, name.trim()),
            _ => ("", written),
        };
        if name.is_empty() {
            return Err("the test has no name; write path::name".to_owned());
        }
        let mut test = Test {
            name: name.to_owned(),
            ..Test::default()
        };
        let found = if path.is_empty() {
            self.file_that_defines(name)
                .and_then(|path| self.source(path).ok())
        } else {
            let found = self.source(path)?;
            test.path.clone_from(&found.0);
            Some(found)
        };
        test.excerpt = found.and_then(|(path, text)| excerpt::test(&path, text?, name));
        Ok(test)
    }

    fn file_that_defines(&self, name: &str) -> Option<&'a str> {
        let file = self.revision.diff.files.iter().find(|file| {
            let mut lines = file.hunks.iter().flat_map(|hunk| &hunk.lines);
            file.entry.patch.contains(excerpt::stem(name))
                && lines.any(|it| it.kind != LineKind::Removed && excerpt::defines(it.text, name))
        });
        file.map(|file| file.entry.path.as_str())
    }

    /// `path`, `path:10`, `path:10-20`, or `path#L10-L20` as in GitHub's links.
    fn code(&mut self, written: &str) -> Result<Code, String> {
        let number = |text: &str| {
            text.trim()
                .trim_start_matches(['L', 'l'])
                .parse::<u32>()
                .ok()
        };
        let ranged = written.rsplit_once([':', '#']).and_then(|(path, range)| {
            let (first, last) = range.split_once(['-', '–']).unwrap_or((range, range));
            Some((path, number(first)?, number(last)?))
        });
        let (path, first_line, last_line) = ranged.unwrap_or((written, 0, 0));
        if ranged.is_some() && (first_line == 0 || last_line < first_line) {
            return Err(format!(
                "{} names no lines; write path:10-20",
                quoted(written)
            ));
        }
        let (path, text) = self.source(path)?;
        let count = text.map_or(usize::MAX, |text| text.lines().count());
        if last_line as usize > count {
            let has = counted(count, "line");
            return Err(format!(
                "{} has no line {last_line}: it has {has}",
                quoted(&path)
            ));
        }
        let (first, last) = match ranged {
            Some(_) => (first_line as usize, last_line as usize),
            None => (1, count),
        };
        let excerpt = text.map(|text| excerpt::lines(&path, text, first, last));
        Ok(Code {
            path,
            first_line,
            last_line,
            excerpt,
        })
    }

    fn attachment(&mut self, written: &str) -> Result<Attachment, String> {
        let too_many = || format!("there are more than {} attachments", limits::ATTACHMENTS);
        let found = if let Some(stored) = written.strip_prefix(attachment::STORED) {
            let (digest, name) = stored.split_once('/').unwrap_or((stored, "attachment"));
            let mut known = self.revision.stored.iter();
            let found = known.find(|it| digest.len() >= 16 && it.digest.starts_with(digest));
            let name = name.to_owned();
            let found = found.map(|found| Attachment {
                name,
                ..found.clone()
            });
            found.ok_or_else(|| "this pull request has no such attachment".to_owned())
        } else {
            let uploads = &mut self.wanted.uploads;
            if uploads.len() >= limits::ATTACHMENTS && !uploads.contains(written) {
                return Err(too_many());
            }
            uploads.insert(written.to_owned());
            let upload = self.revision.uploads.get(written).cloned();
            upload.unwrap_or_else(|| Err("it was not uploaded".to_owned()))
        };
        let found =
            found.map_err(|cause| format!("attachment {}: {cause:.300}", quoted(written)))?;
        self.attached.insert(found.digest.clone(), found.size);
        if self.attached.len() > limits::ATTACHMENTS {
            return Err(too_many());
        }
        if self.attached.values().sum::<u64>() > limits::ATTACHMENTS_BYTES as u64 {
            let limit = limits::ATTACHMENTS_BYTES >> 20;
            return Err(format!("the attachments come to more than {limit} MiB"));
        }
        Ok(found)
    }

    /// A mapping, or `bash → node → a.test` with as much of the chain as the author likes.
    fn citation(&mut self, field: Field) -> Option<Citation> {
        let mut citation = Citation::default();
        let mut line = field.line;
        if matches!(field.node.value, Value::Map(_)) {
            let fields = self.fields(field.node, "a runtime proof", &CITATION);
            for item in fields.get("chain").into_iter().flat_map(Field::items) {
                let is_list = fields
                    .get("chain")
                    .is_some_and(|it| matches!(it.node.value, Value::List(_)));
                match self.text(item) {
                    Some(program) if is_list => citation.chain.push(program),
                    Some(programs) => citation.chain = split_chain(&programs),
                    None => {}
                }
            }
            citation.job = self.optional_text(&fields, "job");
            citation.package = self.optional_text(&fields, "package");
            citation.port = fields.get("port").and_then(|it| self.port(it)).unwrap_or(0);
            let destination = self.required(&fields, "destination", "name a host or an address")?;
            (citation.destination, line) = (self.text(destination)?, destination.line);
        } else {
            citation.chain = split_chain(&self.text(field)?);
            citation.destination = citation.chain.pop().unwrap_or_default();
        }
        let spelled = as_recorded(&citation.destination);
        if spelled.is_none() {
            let (written, rule) = (
                quoted(&citation.destination),
                "no wildcard, scheme, port or path",
            );
            self.problem(
                line,
                &format!("{written} is not one host or address: write {rule}"),
            );
        }
        citation.destination = spelled?;
        if let Err(cause) = (self.revision.admit)(&mut citation) {
            self.problem(line, &cause);
        }
        Some(citation)
    }

    fn port(&mut self, field: Field) -> Option<u32> {
        let written = self.text(field)?;
        let port = written.trim().parse::<u16>().ok().filter(|port| *port != 0);
        if port.is_none() {
            let message = format!(
                "port is {}; write a number from 1 to 65535",
                quoted(&written)
            );
            self.problem(field.line, &message);
        }
        port.map(u32::from)
    }
}

/// A host, an address or an access, spelled as a finding has it. `None` for a pattern or a URL.
fn as_recorded(written: &str) -> Option<String> {
    if let Some((kind, name)) = runprint_model::kind::Kind::of_cited(written.trim()) {
        return Some(format!("{}:{}", kind.key, name.trim_start()));
    }
    match Destination::from_shown(written) {
        Destination::Host(_) if written.trim().contains(['*', '/', ':', ' ', '{', '@']) => None,
        _ if written.trim().is_empty() => None,
        destination => Some(destination.to_string()),
    }
}

fn split_chain(text: &str) -> Vec<String> {
    let text = text.replace("->", ">");
    let parts = text.split(['→', '>']).map(str::trim);
    parts
        .filter(|part| !part.is_empty())
        .map(str::to_owned)
        .collect()
}

fn link(written: &str) -> Result<String, String> {
    let url = Url::parse(written).ok();
    let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
    match url {
        Some(url) if url.username().is_empty() && url.password().is_none() => Ok(url.into()),
        Some(_) => Err("a link must not hold credentials".to_owned()),
        None => Err(format!("{} is no http or https link", quoted(written))),
    }
}
