//! The timeline as one HTML page that needs no script and no other file.

use std::time::Duration;

use indexmap::IndexSet;

use super::Span;
use crate::base::names::escape_markup as escape;
use crate::base::report::duration_text;

const STYLE: &str = "
body { font: 14px system-ui, sans-serif; margin: 2em; color: #1c2430; background: #fff }
table { border-collapse: collapse } th, td { padding: 3px 12px 3px 0; text-align: left; white-space: nowrap }
th { font-weight: normal } thead th { font-weight: bold } .number { text-align: right }
.chart { width: 100% } .lane { position: relative; width: 100%; height: 22px; padding: 0; border-bottom: 1px solid #e3e7ec }
.lane div { position: absolute; top: 3px; height: 20px; min-width: 2px; overflow: hidden; font-size: 12px; line-height: 20px;
  text-indent: 4px; background: #c3d3e6; box-shadow: inset -1px 0 #fff }
.lane .critical { background: #b3401a; color: #fff } .lane .tick { background: none; box-shadow: inset 1px 0 #889; color: #556 }
";

pub(super) fn page(spans: &[Span], tasks: &IndexSet<&str>, total: Duration) -> String {
    let bar = |class: &str, start: Duration, length: Duration, title: &str, text: &str| {
        let [left, width] = [start, length].map(|time| 100.0 * time.as_secs_f64() / total.as_secs_f64().max(1e-9));
        let (title, text) = (escape(title), escape(text));
        format!("<div class=\"{class}\" style=\"left:{left:.2}%;width:{width:.2}%\" title=\"{title}\">{text}</div>")
    };
    let row =
        |label: &str, bars: String| format!("<tr><th>{}</th><td class=\"lane\">{bars}</td></tr>\n", escape(label));
    let ticks = (0..5).map(|fifth| bar("tick", total / 5 * fifth, total / 5, "", &duration_text(total / 5 * fifth)));
    let mut chart = row("", ticks.collect());
    for task in tasks {
        let bars = spans.iter().filter(|span| span.task == *task).map(|span| {
            let title = format!("{}: {}", span.step, duration_text(span.length()));
            let text = if span.length() > total / 16 { span.step.as_str() } else { "" };
            bar(if span.is_critical { "critical" } else { "" }, span.start, span.length(), &title, text)
        });
        chart += &row(task, bars.collect());
    }
    let path = spans.iter().filter(|span| span.is_critical).map(|span| {
        let (task, step, length) = (escape(&span.task), escape(&span.step), duration_text(span.length()));
        format!("<tr><td>{task}</td><td>{step}</td><td class=\"number\">{length}</td></tr>\n")
    });
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\"><title>Build timings</title><style>{STYLE}</style>\n\
         <h1>Build timings: {}</h1>\n<p>Dark bars are the critical path: the chain of steps that the end waited for.</p>\n\
         <table class=\"chart\">\n{chart}</table>\n<h2>Critical path</h2>\n\
         <table><thead><tr><th>Task</th><th>Step</th><th class=\"number\">Time</th></tr></thead>\n{}</table></html>\n",
        duration_text(total),
        path.collect::<String>()
    )
}
