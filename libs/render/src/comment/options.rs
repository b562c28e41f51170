//! How a comment is branded, linked, laid out and compared.

use std::str::FromStr;

use runprint_diff::Aliases;
use runprint_model::BaseUrl;

#[derive(Debug, Clone)]
pub struct Options {
    /// Fills the comment's two visible mentions of its maker.
    pub brand: String,
    /// Where the report pages are served. Without it there are no permalinks.
    pub public_url: Option<BaseUrl>,
    pub layout: Layout,
    pub aliases: Aliases,
    /// True for a commit's first recorded body. While pending it is open regardless.
    pub explainer_open: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            brand: "Runprint".to_owned(),
            public_url: None,
            layout: Layout::default(),
            aliases: Aliases::default(),
            explainer_open: true,
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Layout {
    /// The contract's lines, compared as the gate compares, below a list of what is new.
    #[default]
    Review,
    /// Workload and substrate apart, compared with the previous record.
    Contract,
    /// One unfiltered tree per job, with no comparison.
    Lineage,
}

impl FromStr for Layout {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "review" => Ok(Self::Review),
            "contract" => Ok(Self::Contract),
            "lineage" => Ok(Self::Lineage),
            _ => Err("expected `review`, `contract` or `lineage`"),
        }
    }
}
