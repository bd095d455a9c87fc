//! The options of every command that may fetch sources.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use build_tools::ops::frontend::user_path;
use build_tools::ops::sources::{FULL_HISTORY, FetchOptions, RetryPolicy};
use clap::{Args, value_parser};

use super::Global;

/// Ours, then TheRock's.
pub const MIRROR_VARIABLES: [&str; 2] = ["ROCKWRIGHT_MIRROR", "THEROCK_GIT_MIRROR_DIR"];

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Fetching")]
pub struct FetchFlags {
    /// A folder filled by `mirror`, tried before the network [env: ROCKWRIGHT_MIRROR, THEROCK_GIT_MIRROR_DIR]
    #[arg(long, visible_aliases = ["reference-dir", "mirror-dir"], value_name = "DIR")]
    mirror: Option<PathBuf>,
    /// Fetch at least N commits of history [default: 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(FULL_HISTORY)))]
    depth: Option<u32>,
    /// Fetch all the history behind each pin
    #[arg(long, conflicts_with = "depth")]
    full_history: bool,
    /// Take patches from patches/TAG/ [default: the channel's tag]
    #[arg(long, value_name = "TAG")]
    patch_tag: Option<String>,
    /// Leave the sources unpatched
    #[arg(long, overrides_with = "apply_patches")]
    no_apply_patches: bool,
    #[arg(long, hide = true)]
    apply_patches: bool,
    /// Fetch the sources' own submodules [default, except in TheRock's checkout]
    #[arg(long, overrides_with = "no_nested")]
    nested: bool,
    /// Leave out the sources' own submodules
    #[arg(long)]
    no_nested: bool,
    /// Further attempts after a failed download of a source [default: 3] [env: ROCKWRIGHT_RETRIES]
    #[arg(long = "retries", value_name = "N")]
    download_retries: Option<u32>,
    /// End an attempt that receives nothing for this long [default: 120] [env: ROCKWRIGHT_STALL_TIMEOUT]
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u64).range(1..))]
    stall_timeout: Option<u64>,
}

impl FetchFlags {
    pub fn options(&self, global: &Global) -> Result<FetchOptions> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let mirror = self.mirror.clone().or_else(|| MIRROR_VARIABLES.into_iter().find_map(variable).map(PathBuf::from));
        let policy = RetryPolicy::USUAL.or_as_set()?;
        Ok(FetchOptions {
            offline: global.offline,
            jobs: global.jobs(),
            mirror: mirror.as_deref().map(user_path).transpose()?,
            depth: self.full_history.then_some(FULL_HISTORY).or(self.depth),
            apply_patches: !self.no_apply_patches,
            patch_tag: self.patch_tag.clone(),
            nested: (self.nested || self.no_nested).then_some(self.nested),
            retries: self.download_retries.unwrap_or(policy.retries),
            stall_timeout: self.stall_timeout.map_or(policy.stall, Duration::from_secs),
            may_prompt: std::io::stdin().is_terminal() && std::io::stderr().is_terminal() && variable("CI").is_none(),
            ..FetchOptions::default()
        })
    }
}
