//! What may be attached. No type that is accepted can run script in a browser.

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};

use crate::{
    Walkthrough, limits,
    model::{Attachment, proof::Kind},
    tree::outline,
};

/// Names an attachment that the pull request already has. A document that someone else
/// wrote comes back with these, so that it cannot make its next editor upload a local file.
pub(crate) const STORED: &str = "stored:";

pub const TEXT: &str = "text/plain; charset=utf-8";

/// Its type comes from its content. SVG and HTML are text, and are only ever shown as that.
pub fn describe(path: &str, content: &[u8]) -> Result<Attachment, String> {
    if content.len() > limits::ATTACHMENT_BYTES {
        let limit = limits::ATTACHMENT_BYTES >> 20;
        return Err(format!("it is larger than the limit of {limit} MiB"));
    }
    let is_at = |offset: usize, magic: &[u8]| {
        let rest = content.get(offset..);
        rest.is_some_and(|rest| rest.starts_with(magic))
    };
    let media_type = match content {
        [] => return Err("it is empty".to_owned()),
        [0x89, b'P', b'N', b'G', ..] => "image/png",
        [0xff, 0xd8, 0xff, ..] => "image/jpeg",
        [0x1a, 0x45, 0xdf, 0xa3, ..] => "video/webm",
        _ if is_at(0, b"GIF87a") || is_at(0, b"GIF89a") => "image/gif",
        _ if is_at(0, b"RIFF") && is_at(8, b"WEBP") => "image/webp",
        [0, ..] if is_at(4, b"ftyp") => "video/mp4",
        _ if !content.contains(&0) && str::from_utf8(content).is_ok() => TEXT,
        _ => return Err("it is not PNG, JPEG, GIF, WebP, MP4, WebM or UTF-8 text".to_owned()),
    };
    Ok(Attachment {
        name: path.rsplit(['/', '\\']).next().unwrap_or(path).to_owned(),
        digest: hex::encode(Sha256::digest(content)),
        media_type: media_type.to_owned(),
        size: content.len() as u64,
    })
}

pub(crate) fn reference(attachment: &Attachment) -> String {
    format!("{STORED}{:.16}/{}", attachment.digest, attachment.name)
}

/// Of the attachments that its proofs use.
pub fn digests(walkthrough: &Walkthrough) -> BTreeSet<&str> {
    let blocks = outline(walkthrough).into_iter();
    let proofs = blocks.flat_map(|placed| &placed.block.proofs);
    let attached = proofs.filter_map(|proof| match &proof.kind {
        Some(Kind::Attachment(attachment)) => Some(attachment.digest.as_str()),
        _ => None,
    });
    attached.collect()
}
