//! From stages to what users take away: archives with their records, and the merged `dist` tree.

mod about;
mod archives;
mod clean;
mod dist;
pub(crate) mod editors;
mod identity;
mod making;
mod outdated;
pub(crate) mod packages;
mod prebuilt;
mod provenance;
pub(crate) mod release;
pub(crate) mod sbom;
mod shadows;
pub mod timeline;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;

pub use self::clean::clean;
pub use self::dist::dist_components;
pub use self::prebuilt::Prebuilt;
pub use self::release::check_version;
use crate::base::archive::Codec;
use crate::base::hash::Digest;
use crate::base::tree::{Rules, Survey};
use crate::base::{files, parallel};
use crate::engine::{Outcome, Session, Staged};

const STAMP_FORMAT: u32 = 1;

pub struct Options {
    /// With none, nothing is packed.
    pub codec: Option<Codec>,
    /// Replace files in `dist` that somebody changed.
    pub force: bool,
    pub prebuilt: Prebuilt,
    /// The version of a release tarball to write.
    pub release: Option<String>,
}

pub struct Delivery {
    pub components: IndexMap<String, Arc<Staged>>,
    pub dist: PathBuf,
}

/// Builds and packs the session's plan. `dist` changes only once everything has succeeded.
pub fn build(session: &Session, options: &Options) -> Result<Delivery> {
    let Session { project, plan, layout, report, .. } = session;
    dist::check_change_of_base(project, plan, layout)?;
    let leaving = plan.leaving(project);
    let current = outdated::Current::default();
    let dist = layout.dist(project);
    let survey = || Survey::take(&dist, Rules::Exact).map(|it| it.stamp());
    let shipping = || match plan.shipped(&[]) {
        all if all.len() == plan.components.len() => anyhow::Ok(all),
        _ => Ok(plan.shipped(&dist_components(project, layout)?)),
    };
    let meanwhile = || (survey(), shipping());
    let ((early_stamp, ships), done) = parallel::both(meanwhile, || {
        session.stage_each(
            &|name, family, stage| options.prebuilt.unpack(session, name, family, stage),
            |name, staged, deps| {
                let is_built = !options.prebuilt.has(name);
                let pack = || archives::update(session, name, staged, deps, &options.prebuilt, options.codec);
                let unshipped = if is_built { pack()? } else { Default::default() };
                current.add(
                    name,
                    identity::of(plan, name, deps, &options.prebuilt)?,
                    is_built && options.codec.is_some(),
                );
                Ok(unshipped)
            },
        )
    })?;
    // Also after a failure, which may have come between a dependency and its dependent.
    let withdrawn = current.withdraw_outdated(session);
    let done = done.and_then(|done| withdrawn.map(|()| done))?;
    // With the same stages and nothing written in dist, the last merge stands.
    let stamp_file = layout.shared("dist.stamp");
    let ships = ships?;
    let shipped = || done.iter().filter(|(name, _)| ships.contains(name.as_str()));
    let layers: Vec<_> = shipped().map(|(name, (staged, unshipped))| (name, staged.digest, unshipped)).collect();
    let known = Vec::from_iter(project.topology.artifacts.keys());
    let layers = Digest::of(serde_json::to_vec(&(layers, known, dist.to_string_lossy()))?);
    // During a build, the user has had time to change dist.
    let was_idle = done.values().all(|(staged, _)| staged.outcome == Outcome::Fresh);
    let stamp = if was_idle { early_stamp } else { survey() }?.map(|stamp| (stamp, layers));
    if stamp.is_none() || files::read_packed(&stamp_file, STAMP_FORMAT)? != stamp {
        let shipped = shipped().map(|(name, (staged, unshipped))| {
            let keep = |name: &str| !unshipped.contains(name);
            let files = if unshipped.is_empty() { staged.snapshot.clone() } else { staged.snapshot.subset(keep) };
            dist::Layer { component: name, root: &staged.root, files }
        });
        let is_replaced = |name: &str| plan.components.contains_key(name) || leaving.iter().any(|it| *it == name);
        let stays = |name: &str| !is_replaced(name) && project.topology.artifacts.contains_key(name);
        let was_quiet = dist::update(project, layout, Some(plan), shipped.collect(), &stays, options.force, *report)?;
        stamp.filter(|_| was_quiet).map(|stamp| files::write_packed(&stamp_file, STAMP_FORMAT, &stamp)).transpose()?;
    }
    clean::remove_departed(project, layout)?;
    for name in leaving {
        archives::withdraw(layout, name, &[])?;
    }
    if let (Some(version), Some(codec)) = (&options.release, options.codec) {
        release::write(session, &options.prebuilt, version, codec)?;
    }
    Ok(Delivery { components: done.into_iter().map(|(name, (staged, _))| (name, staged)).collect(), dist })
}
