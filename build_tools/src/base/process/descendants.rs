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
        let mut others: Vec<_> = all().collect();
        let (mut found, mut parents) = (Vec::new(), vec![ancestor]);
        while let Some(parent) = parents.pop() {
            for Status { identity: child, .. } in others.extract_if(.., |it| it.parent == parent) {
                parents.push(child.id);
                found.push(child);
            }
        }
        Descendants(found)
    }

    pub fn kill(self) {
        let is_same = |process: &Identity| look_up(process.id).is_some_and(|now| now.identity == *process);
        self.0.into_iter().filter(is_same).for_each(|process| os::stop_process(process.id, true));
    }
}

struct Status {
    identity: Identity,
    parent: u32,
    group: u32,
    is_zombie: bool,
}

/// Whether any process but `leader` still runs in its group.
pub fn has_followers(leader: u32) -> bool {
    all().any(|it| it.group == leader && it.identity.id != leader && !it.is_zombie)
}

fn all() -> impl Iterator<Item = Status> {
    let ids = fs::read_dir("/proc").into_iter().flatten().flatten();
    ids.filter_map(|entry| look_up(entry.file_name().to_str()?.parse().ok()?))
}

fn look_up(id: u32) -> Option<Status> {
    let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // The program's name comes before, in brackets, and may hold anything.
    let fields: Vec<&str> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    let (identity, is_zombie) = (Identity { id, started: fields.get(19)?.parse().ok()? }, fields[0] == "Z");
    Some(Status { identity, parent: fields[1].parse().ok()?, group: fields[2].parse().ok()?, is_zombie })
}
