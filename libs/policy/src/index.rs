//! Finds the few patterns that can match a name, so that a long policy costs no more than a short one.

use std::collections::HashMap;

/// The key of a pattern that may match anything.
pub const ANY: &str = "";

#[derive(Debug, Clone)]
pub struct Index<T>(HashMap<String, Vec<T>>);

impl<T> Default for Index<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T> Index<T> {
    pub fn add(&mut self, key: &str, item: T) {
        self.0.entry(key.to_owned()).or_default().push(item);
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// What has one of the keys or [`ANY`], each list in the order in which it was added to.
    pub fn under(&self, keys: &[String]) -> Vec<&[T]> {
        let keys = keys.iter().map(String::as_str).chain([ANY]);
        keys.filter_map(|key| Some(&self.0.get(key)?[..])).collect()
    }

    pub fn any(&self, keys: &[String], matches: impl Fn(&T) -> bool) -> bool {
        self.under(keys).into_iter().flatten().any(matches)
    }
}
