//! The stylesheets, scripts and the icon, which are part of the program.

use std::sync::OnceLock;

use axum::{
    extract::{Path, RawQuery},
    http::header,
    response::{IntoResponse, Response},
};
use sha2::{Digest, Sha256};

use super::{Failure, Site};

pub static ICON: Asset = Asset::new("icon.svg", include_str!("../../assets/icon.svg"));
pub static SHELL_CSS: Asset = Asset::new("shell.css", include_str!("../../assets/shell.css"));
pub static SHELL_JS: Asset = Asset::new("shell.js", include_str!("../../assets/shell.js"));
pub static BROWSE_CSS: Asset = Asset::new("browse.css", include_str!("../../assets/browse.css"));
pub static REPORT_CSS: Asset = Asset::new("report.css", include_str!("../../assets/report.css"));
pub static REPORT_JS: Asset = Asset::new("report.js", include_str!("../../assets/report.js"));
pub static WALKTHROUGH_CSS: Asset = Asset::new(
    "walkthrough.css",
    include_str!("../../assets/walkthrough.css"),
);
pub static WALKTHROUGH_JS: Asset = Asset::new(
    "walkthrough.js",
    include_str!("../../assets/walkthrough.js"),
);

static ASSETS: &[&Asset] = &[
    // Only these are served.
    &ICON,
    &SHELL_CSS,
    &SHELL_JS,
    &BROWSE_CSS,
    &REPORT_CSS,
    &REPORT_JS,
    &WALKTHROUGH_CSS,
    &WALKTHROUGH_JS,
];

pub struct Asset {
    name: &'static str,
    pub(super) text: &'static str,
    version: OnceLock<String>,
}

impl Asset {
    /// `name` ends in `.css`, `.js` or `.svg`.
    pub const fn new(name: &'static str, text: &'static str) -> Self {
        Self {
            name,
            text,
            version: OnceLock::new(),
        }
    }

    pub(super) fn extension(&self) -> &'static str {
        self.name.rsplit('.').next().unwrap_or_default()
    }

    pub(super) fn link(&self, site: &Site) -> String {
        site.path(&format!("/assets/{}?{}", self.name, self.version()))
    }

    fn version(&self) -> &str {
        let digest = || hex::encode(&Sha256::digest(self.text)[..8]);
        self.version.get_or_init(digest)
    }
}

pub async fn serve(Path(name): Path<String>, RawQuery(version): RawQuery) -> Response {
    let Some(asset) = ASSETS.iter().find(|asset| asset.name == name) else {
        return Failure::NotFound.into_response();
    };
    let kind = match asset.extension() {
        "css" => "text/css; charset=utf-8",
        "js" => "text/javascript; charset=utf-8",
        _ => "image/svg+xml",
    };
    // During an upgrade, another release's page may ask this replica.
    let caching = if version.as_deref() == Some(asset.version()) {
        "public, max-age=31536000, immutable"
    } else {
        "no-cache"
    };
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CACHE_CONTROL, caching),
    ];
    (headers, asset.text).into_response()
}
