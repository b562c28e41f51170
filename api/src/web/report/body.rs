//! A report's sections, in their order.

use maud::{Markup, html};
use runprint_model::job::JobName;

use super::{filter::Filter, sheet::Sheet};

impl Sheet<'_> {
    pub fn body(&self, name: &JobName, filter: &Filter) -> Markup {
        html! {
            (self.heading(name))
            div .report {
                div .sections {
                    @if self.site.is_some() { (self.changes()) }
                    (self.capture_gaps())
                    (self.timeline())
                    (self.tree(name, filter))
                    (self.steps())
                    (self.inventory())
                    (self.scripts_and_survivors())
                }
                (self.aside())
            }
        }
    }
}
