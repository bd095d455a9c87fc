//! A child's descendants, including those that left its process group, as all that `expect` and `script` start do.

use std::fs;

use crate::base::os;

/// The start time tells a process from a later one with its number.
#[derive(Clone, Copy, PartialEq)]
struct Identity {
    id: u32,
    started: u64,
}

/// Empty on a system without `/proc`.
pub struct Descendants(Vec<Identity>);

impl Descendants {
    /// Must be taken while `ancestor` lives, since orphans get another parent.
    pub fn of(ancestor: u32) -> Descendants {
        let ids = fs::read_dir("/proc").into_iter().flatten().flatten();
        let mut others: Vec<_> = ids.filter_map(|entry| look_up(entry.file_name().to_str()?.parse().ok()?)).collect();
        let (mut found, mut parents) = (Vec::new(), vec![ancestor]);
        while let Some(parent) = parents.pop() {
            for (child, _) in others.extract_if(.., |(_, its_parent)| *its_parent == parent) {
                parents.push(child.id);
                found.push(child);
            }
        }
        Descendants(found)
    }

    pub fn kill(self) {
        let is_same = |process: &Identity| look_up(process.id).is_some_and(|(now, _)| now == *process);
        self.0.into_iter().filter(is_same).for_each(|process| os::stop_process(process.id, true));
    }
}

/// The process and the number of its parent.
fn look_up(id: u32) -> Option<(Identity, u32)> {
    let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // The program's name comes before, in brackets, and may hold anything.
    let fields: Vec<&str> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    Some((Identity { id, started: fields.get(19)?.parse().ok()? }, fields.get(1)?.parse().ok()?))
}
