//! What a person does on the walkthrough's page, and what they see there.

use runprint_rig::browser::{Browser, Tab};

use super::story::*;
use crate::services::pages::world::SITE;

pub fn signed_in<'a>(browser: &'a Browser, story: &Story, login: &str) -> Tab<'a> {
    let tab = browser.tab();
    tab.set_viewport(1440, 900);
    story.world.github.browse_as(login);
    tab.goto(&format!("{SITE}/auth/github?next={PAGE}"));
    assert_eq!(
        each(&tab, "#who", "e.textContent"),
        login,
        "{}",
        tab.text("main")
    );
    tab
}

pub fn open(tab: &Tab, query: &str) {
    tab.goto(&format!("{SITE}{PAGE}{query}"));
}

/// What `expression` gives for each visible element `e`, with spaces between.
pub fn each(tab: &Tab, selector: &str, expression: &str) -> String {
    let all =
        format!("[...document.querySelectorAll({selector:?})].filter(e => e.checkVisibility())");
    tab.eval(&format!("{all}.map(e => {expression}).join(' ')"))
        .as_str()
        .unwrap()
        .to_owned()
}

pub fn states(tab: &Tab, selector: &str) -> String {
    each(
        tab,
        selector,
        "e.id.slice(2) + ':' + e.querySelector('.state').title",
    )
}

pub fn keys(tab: &Tab, keys: &str) -> String {
    keys.split(' ').for_each(|key| tab.press(key));
    each(tab, ".current", "e.id")
}

pub fn write(tab: &Tab, editor: &str, text: &str) {
    tab.click(&format!("{editor} > summary"));
    tab.click(&format!("{editor} textarea"));
    tab.type_text(text);
    tab.follow(&format!("{editor} button"));
}
