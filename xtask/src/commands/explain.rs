//! `explain`

use anyhow::Result;
use build_tools::build::Outcome;
use build_tools::{names, ops};

use crate::global::Global;
use crate::last_build::Subject;
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "With no settings, those of the last build apply.\n\nExample:\n  rockwright explain rocgdb")]
pub struct Args {
    /// Print the answer as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    subject: Subject,
}

pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<()> {
    let (name, setup) = args.subject.open(global, ui)?;
    let mut explanations = ops::explain(&setup, &name, ui)?;
    explanations.retain(|it| it.component == name || it.next != Outcome::Fresh);
    if args.json {
        return ui.json(&serde_json::json!({ "units": explanations }));
    }
    let waits = explanations.iter().any(|it| it.component != name);
    for it in explanations {
        let state = match it.next {
            Outcome::Fresh if waits => "is up to date, unless a dependency above comes out differently",
            Outcome::Fresh => "is up to date",
            Outcome::Restored => "will be restored from the cache:",
            Outcome::Built => "will be built:",
        };
        let last = it.last_reason.map(|reason| format!("\n  the last time: {reason}")).unwrap_or_default();
        ui.result(&format!("{} {state}{}{last}", it.task, names::bullet_list(&it.changes)))?;
    }
    Ok(())
}
