//! Which builds of a target-specific artifact serve the GPU families or targets that were asked for.

use anyhow::Result;

use crate::model::project::families::{Families, Family};
use crate::model::record::Record;

/// The families that `typed` names. The store's own count too, since a project may define any.
pub fn resolve(typed: &[String], known: &Families, records: &[Record]) -> Result<Vec<Family>> {
    let one = |typed: &String| -> Result<Family> {
        let (plain, features) = typed.split_at(typed.find(':').unwrap_or(typed.len()));
        let is_it = |name: &String| same(name, plain);
        let mut family = match known.resolve(&[plain.to_owned()]) {
            Ok(mut found) => found.remove(0),
            Err(error) => match records.iter().find(|record| is_it(&record.family)) {
                Some(record) => Family { name: plain.to_owned(), targets: record.targets.clone() },
                None if records.iter().flat_map(|record| &record.targets).any(is_it) => {
                    Family { name: plain.to_owned(), targets: vec![plain.to_owned()] }
                }
                None => return Err(error),
            },
        };
        family.targets.iter_mut().chain([&mut family.name]).for_each(|name| name.push_str(features));
        Ok(family)
    };
    typed.iter().map(one).collect()
}

/// A build for that very family or for single targets of it; failing those, a family that has the target.
pub fn serving<'a>(family: &Family, builds: &[&'a Record], known: &Families) -> Vec<&'a Record> {
    let targets_of = |record: &Record| match known.resolve(std::slice::from_ref(&record.family)) {
        Ok(mut found) if record.targets.is_empty() => found.remove(0).targets,
        _ => record.targets.clone(),
    };
    let is_named = |record: &&Record| family.targets.iter().chain([&family.name]).any(|it| same(it, &record.family));
    let mut chosen: Vec<&Record> = builds.iter().copied().filter(is_named).collect();
    for target in &family.targets {
        let has_it =
            |record: &&Record| same(&record.family, target) || targets_of(record).iter().any(|it| same(it, target));
        if !chosen.iter().any(has_it) {
            chosen.extend(builds.iter().copied().filter(has_it).min_by_key(|record| targets_of(record).len()));
        }
    }
    chosen
}

/// One processor, with no feature on in one and off in the other: `gfx90a:xnack-` is `gfx90a` and
/// `gfx90a:sramecc+:xnack-`, as `rocminfo` spells it, but not `gfx90a:xnack+`.
fn same(a: &str, b: &str) -> bool {
    let (a, b) = (a.to_ascii_lowercase(), b.to_ascii_lowercase());
    let (mut ours, mut theirs) = (a.split(':'), b.split(':'));
    let conflict = |a: &str, b: &str| a != b && a.trim_end_matches(['+', '-']) == b.trim_end_matches(['+', '-']);
    ours.next() == theirs.next() && !ours.any(|a| theirs.clone().any(|b| conflict(a, b)))
}
