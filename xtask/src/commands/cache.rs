//! `cache`

use anyhow::Result;
use build_tools::cache::Cache;
use build_tools::size;
use serde_json::json;

use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright cache gc --max-size 2G")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// Print the figures as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show where the cache of stages is and how much it holds
    #[command(after_help = "Example:\n  rockwright cache stats --json")]
    Stats,
    /// Drop the entries used longest ago
    #[command(after_help = "Example:\n  rockwright cache gc --max-size 0")]
    Gc {
        /// How much may stay [default: ROCKWRIGHT_CACHE_SIZE, or 10G]
        #[arg(long, value_name = "SIZE", value_parser = size::parse)]
        max_size: Option<u64>,
    },
}

pub fn run(args: Args, ui: &Ui) -> Result<()> {
    let cache = Cache::open()?;
    if let Action::Gc { max_size } = args.action {
        cache.collect(max_size.unwrap_or(cache.limit))?;
    }
    let (usage, dir) = (cache.usage(), cache.dir.to_string_lossy());
    if args.json {
        return ui.json(&json!({ "dir": dir, "entries": usage.entries, "bytes": usage.bytes, "limit": cache.limit }));
    }
    ui.result(&format!("{dir}: {} entries, {} of {}", usage.entries, size::text(usage.bytes), size::text(cache.limit)))
}
