//! Keeps the output of tools that run at the same time apart: one is shown as it comes, and the others wait their turn.

use std::collections::VecDeque;

#[derive(Default)]
pub struct Streams(VecDeque<Stream>);

struct Stream {
    task: String,
    unshown: Vec<String>,
    has_ended: bool,
}

impl Streams {
    /// Takes `task`'s next lines, or with none its end, and gives what may be shown now.
    pub fn take(&mut self, task: &str, lines: Option<&str>) -> Vec<String> {
        match (self.0.iter_mut().find(|it| it.task == task && !it.has_ended), lines) {
            (Some(stream), Some(lines)) => stream.unshown.push(lines.to_owned()),
            (Some(stream), None) => stream.has_ended = true,
            // A tool's output starts with its command.
            (None, Some(lines)) => {
                self.0.push_back(Stream {
                    task: task.to_owned(),
                    unshown: vec![format!("{task}: {lines}")],
                    has_ended: false,
                });
            }
            (None, None) => {}
        }
        let mut shown = Vec::new();
        while let Some(first) = self.0.front_mut() {
            shown.append(&mut first.unshown);
            if !first.has_ended {
                break;
            }
            self.0.pop_front();
        }
        shown
    }
}
