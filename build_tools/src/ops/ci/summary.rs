//! Markdown for a step's summary, in which names and messages stay text.

use super::matrix::{Job, Unchanged};
use crate::model::plan::Plan;
use crate::outputs::Delivery;

pub fn of_matrix(jobs: &[&Job], unchanged: &[Unchanged]) -> String {
    let copied = unchanged
        .iter()
        .map(|it| ["copied".to_owned(), it.lane.title(), String::new(), String::new(), it.components.join(", ")]);
    let built = jobs.iter().map(|job| {
        [job.wave.to_string(), job.lane.title(), job.stage.clone(), job.family.clone(), job.components.join(", ")]
    });
    table("Jobs", ["Wave", "Platform", "Stage", "Family", "Components"], copied.chain(built))
}

pub fn of_build(plan: &Plan, delivery: Option<&Delivery>) -> String {
    let done = delivery.into_iter().flat_map(|delivery| &delivery.components);
    let done = done.map(|(name, it)| [name.clone(), format!("{:?}", it.outcome).to_lowercase(), it.reason.clone()]);
    let skipped = plan.skipped.iter().map(|skip| [skip.name.clone(), "skipped".to_owned(), skip.reason.clone()]);
    table("Build", ["Component", "Outcome", "Reason"], done.chain(skipped))
}

pub fn of_failure(message: &str) -> String {
    let longest_run = message.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("### Failed\n\n{fence}text\n{message}\n{fence}")
}

fn table<const N: usize>(title: &str, head: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: String = rows.map(|row| format!("\n| {} |", row.map(|cell| escape(&cell)).join(" | "))).collect();
    format!("### {title}\n\n| {} |\n|{}{rows}", head.join(" | "), "---|".repeat(N))
}

fn escape(text: &str) -> String {
    let flat = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    flat.flat_map(|c| "\\`*_[]<>|&~$".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_cannot_leave_its_cell_or_its_block() {
        assert_eq!(escape("a|b\n<img> [c](d)"), r"a\|b \<img\> \[c\](d)");
        assert_eq!(of_failure("````\n# x"), "### Failed\n\n`````text\n````\n# x\n`````");
    }
}
