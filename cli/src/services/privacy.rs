//! The flags that say what may be public.

use anyhow::Context;
use runprint_review::{Aliases, Masks};
use runprint_store::Store;

#[derive(clap::Args)]
#[command(next_help_heading = "Privacy")]
pub struct PrivacyArgs {
    /// A host, with its subdomains, or an address range that nothing public shows. May be repeated
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    mask_host: Vec<String>,
    /// Ask for a sign-in on the report pages of public repositories too
    #[arg(long)]
    private_reports: bool,
}

pub struct Privacy {
    masks: Masks,
    pub private_reports: bool,
}

impl PrivacyArgs {
    pub fn check(&self) -> anyhow::Result<Privacy> {
        Ok(Privacy {
            masks: Masks::new(&self.mask_host).context("--mask-host")?,
            private_reports: self.private_reports,
        })
    }
}

impl Privacy {
    /// With the store's key, so that all services give a host the same stand-in.
    pub async fn masks(&self, store: &Store, aliases: &Aliases) -> anyhow::Result<Masks> {
        if self.masks.is_empty() {
            return Ok(Masks::default());
        }
        Ok(self.masks.clone().keyed(&store.mask_key().await?, aliases))
    }
}
