//! A plan as a Mermaid flowchart.

use super::Plan;

/// Arrows point from a dependency to what needs it. Dependencies that came along are rounded, and skips dashed.
pub fn mermaid(plan: &Plan) -> String {
    let mut lines = vec!["flowchart LR".to_owned()];
    // Nodes are numbered, since a name such as `end` would be a keyword.
    for (index, (name, component)) in plan.components.iter().enumerate() {
        let families = component.families.iter().map(|family| format!("<br>{}", escape(&family.name)));
        let (open, close) = if component.wanted { ('[', ']') } else { ('(', ')') };
        lines.push(format!("c{index}{open}\"{}{}\"{close}", escape(name), families.collect::<String>()));
        let deps = component.deps.iter().filter_map(|dep| plan.components.get_index_of(dep));
        lines.extend(deps.map(|dep| format!("c{dep} --> c{index}")));
    }
    for (index, skip) in plan.skipped.iter().enumerate() {
        lines.push(format!("s{index}[\"{}<br>skipped: {}\"]", escape(&skip.name), escape(&skip.reason)));
        lines.push(format!("style s{index} stroke-dasharray: 4 4"));
    }
    lines.join("\n  ")
}

/// A label is HTML or Markdown to Mermaid, which has its own spelling of character references.
fn escape(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || " -.,/=+'".contains(c);
    text.chars().map(|c| if is_plain(c) { c.to_string() } else { format!("#{};", u32::from(c)) }).collect()
}
