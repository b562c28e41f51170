//! Replies kept for conditional requests, which cost no quota when nothing has changed.

use std::{collections::HashMap, mem};

use http::HeaderValue;
use url::Url;

use crate::client::Page;

const GENERATION_BYTES: usize = 16 << 20;
/// Roughly what an entry costs beside its body.
const OVERHEAD_BYTES: usize = 512;

/// Two generations: what was not asked for while the young one filled is dropped.
#[derive(Default)]
pub(crate) struct Cache {
    young: HashMap<Url, (HeaderValue, Page)>,
    old: HashMap<Url, (HeaderValue, Page)>,
    young_bytes: usize,
}

impl Cache {
    pub fn get(&mut self, url: &Url) -> Option<(HeaderValue, Page)> {
        if let Some((etag, page)) = self.old.remove(url) {
            self.put(url.clone(), etag, page);
        }
        self.young.get(url).cloned()
    }

    pub fn put(&mut self, url: Url, etag: HeaderValue, page: Page) {
        if self.young_bytes > GENERATION_BYTES {
            self.old = mem::take(&mut self.young);
            self.young_bytes = 0;
        }
        self.old.remove(&url);
        self.young_bytes += page.body.len() + OVERHEAD_BYTES;
        if let Some((_, replaced)) = self.young.insert(url, (etag, page)) {
            self.young_bytes -= replaced.body.len() + OVERHEAD_BYTES;
        }
    }
}
