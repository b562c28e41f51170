//! A report as one file that needs no server.

use base64::{Engine, prelude::BASE64_STANDARD};
use maud::{DOCTYPE, PreEscaped, html};
use runprint_diff::Diff;
use runprint_model::{job::JobName, v1::Profile};
use runprint_render::{Masks, Public};
use sha2::{Digest, Sha256};

use super::{filter::Filter, load::Loaded, sheet::Sheet};
use crate::{
    web::assets::{REPORT_CSS, REPORT_JS, SHELL_CSS},
    work::Wanted,
};

/// It is compared with nothing, and its policy lets it load nothing.
pub fn report_file(profile: Profile) -> String {
    let (loaded, wanted) = (
        Public::new(Loaded::alone(profile), Masks::NONE),
        Wanted::default(),
    );
    let name = JobName::of_profile(loaded.profile());
    let sheet = Sheet::new(
        None,
        (&loaded, Masks::NONE),
        Diff::alone([loaded.profile()]),
        &wanted,
    );
    let (style, script) = ([SHELL_CSS.text, REPORT_CSS.text].concat(), REPORT_JS.text);
    let [style_hash, script_hash] =
        [&style, script].map(|it| BASE64_STANDARD.encode(Sha256::digest(it)));
    let policy = format!(
        "default-src 'none'; style-src 'sha256-{style_hash}'; script-src 'sha256-{script_hash}'; form-action 'none'"
    );
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(policy);
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                title { (runprint_model::text::visible(&name.label())) " · Runprint" }
                style { (PreEscaped(&style)) }
            }
            body {
                main #content { (sheet.body(&name, &Filter::default())) }
                script type="module" { (PreEscaped(script)) }
            }
        }
    };
    page.into_string()
}
