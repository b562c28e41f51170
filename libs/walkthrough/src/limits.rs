//! How much a walkthrough may hold. `schema.yaml` states the same figures to authors.

pub const DOCUMENT_BYTES: usize = 1 << 20;
/// What all of its aliases stand for.
pub const ALIASED_BYTES: usize = 1 << 20;
pub const ALIASES: usize = 100;
pub const YAML_DEPTH: usize = 32;
pub const BLOCK_DEPTH: usize = 8;
pub const BLOCKS: usize = 3000;
pub const PROOFS: usize = 1000;
pub const CLAIM_CHARS: usize = 300;
pub const TEXT_CHARS: usize = 20_000;
/// Counted once for each block that covers a hunk, since each shows it.
pub const COVERED_HUNKS: usize = 50_000;

/// Each costs a request to GitHub.
pub const POINTED_FILES: usize = 100;
pub const EXCERPT_LINES: usize = 200;
pub const EXCERPT_BYTES: usize = 16 << 10;
/// Files past it keep their entry and lose their patch.
pub const DIFF_BYTES: usize = 8 << 20;

pub const ATTACHMENTS: usize = 20;
pub const ATTACHMENT_BYTES: usize = 10 << 20;
pub const ATTACHMENTS_BYTES: usize = 25 << 20;
