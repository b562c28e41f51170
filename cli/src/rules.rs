//! The flags with which an operator sets the installation's aliases and masks.

use anyhow::Context;
use runprint_diff::Aliases;
use runprint_model::v1;
use runprint_render::Rules;

#[derive(clap::Args)]
#[command(next_help_heading = "Aliases and masks")]
pub struct RulesArgs {
    /// Hosts that compare equal for every reader, such as "store{0-99}.example.org". May be repeated
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    alias: Vec<String>,
    /// A host, with its subdomains, or an address range that nothing public shows. May be repeated
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    mask_host: Vec<String>,
}

impl RulesArgs {
    pub fn check(self) -> anyhow::Result<v1::Rules> {
        let (aliases, masks) = (self.alias, self.mask_host);
        Ok(checked(v1::Rules { aliases, masks })?.patterns)
    }
}

/// With a key of this process's own. The services' stays in the store, and with none a stand-in
/// could be guessed.
pub fn checked(patterns: v1::Rules) -> anyhow::Result<Rules> {
    Aliases::new(&patterns.aliases).context("--alias")?;
    Rules::new(patterns, &rand::random::<[u8; 32]>()).context("--mask-host")
}
