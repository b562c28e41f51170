//! Prints a response for `--json`.

use prost::Message;
use runprint_model::message::to_value;
use runprint_model::text::visible_json;

use crate::files;

pub fn print(message: &impl Message) -> anyhow::Result<()> {
    files::print(&visible_json(&format!("{:#}\n", to_value(message)?)))
}
