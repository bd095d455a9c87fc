//! `clean` and `cache`, which free disk space.

use anyhow::Result;
use build_tools::ops::frontend::{names, shown, size};
use build_tools::ops::store::{self, Cache};
use build_tools::ops::{self, Report};
use serde_json::json;

use crate::flags::Global;
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright clean rocgdb")]
pub struct CleanArgs {
    /// The components whose build folders, stages, artifacts and files in dist go [default: all]
    #[arg(value_name = "COMPONENT")]
    components: Vec<String>,
}

pub fn clean(args: CleanArgs, global: &Global, ui: &Ui) -> Result<()> {
    let project = global.project_with_recipes()?;
    let layout = global.layout(&project)?;
    let components = names::split_choice("component", &args.components)?;
    ops::clean(&project, &layout, &components, ui)?;
    ui.note(&format!("cleaned {}; sources and the cache stay", shown(&layout.root)));
    Ok(())
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright cache gc --max-size 2G")]
pub struct CacheArgs {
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

pub fn cache(args: CacheArgs, ui: &Ui) -> Result<()> {
    let cache = Cache::open()?;
    if let Action::Gc { max_size } = args.action {
        store::cache_gc(&cache, max_size)?;
    }
    let (usage, dir) = (cache.usage(), cache.dir.to_string_lossy());
    if args.json {
        return ui.json(&json!({ "dir": dir, "entries": usage.entries, "bytes": usage.bytes, "limit": cache.limit }));
    }
    ui.result(&format!("{dir}: {} entries, {} of {}", usage.entries, size::text(usage.bytes), size::text(cache.limit)))
}
