//! `plan`

use anyhow::Result;
use build_tools::ops::{self, Plan, graph};
use serde_json::{Value, json};

use crate::flags::{Global, PlanFlags};
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright plan --debug-tools --platform windows")]
pub struct PlanArgs {
    /// Print the plan as JSON
    #[arg(long)]
    json: bool,
    /// Print the plan as a Mermaid flowchart
    #[arg(long, conflicts_with = "json")]
    graph: bool,
    #[command(flatten)]
    plan: PlanFlags,
}

pub fn plan(args: PlanArgs, global: &Global, ui: &Ui) -> Result<()> {
    let plan = ops::plan(&args.plan.apply(global.setup()?)?)?;
    if args.graph {
        return ui.result(&graph::mermaid(&plan));
    }
    if args.json {
        let build: Vec<&String> = plan.components.keys().collect();
        let skipped = skips_json(&plan);
        return ui.json(&json!({ "build": build, "skipped": skipped, "sources": plan.sources() }));
    }
    let mut lines = Vec::new();
    for (name, component) in &plan.components {
        let families: Vec<&str> = component.families.iter().map(|family| family.name.as_str()).collect();
        let families = if families.is_empty() { String::new() } else { format!(" for {}", families.join(", ")) };
        lines.push(format!("build  {name}{families}{}", if component.wanted { "" } else { " (dependency)" }));
    }
    lines.extend(plan.skipped.iter().map(|skip| format!("skip   {}: {}", skip.name, skip.reason)));
    let channel =
        if plan.channel.name.is_empty() { String::new() } else { format!(" (channel {})", plan.channel.name) };
    lines.extend(plan.sources().iter().map(|source| format!("fetch  {source}{channel}")));
    if plan.components.is_empty() {
        lines.push("nothing to build".to_owned());
    }
    ui.result(&lines.join("\n"))
}

pub fn skips_json(plan: &Plan) -> Value {
    plan.skipped.iter().map(|skip| json!({ "name": skip.name, "reason": skip.reason })).collect()
}
