//! One flattened, versioned tarball of all that a build selected.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::Prebuilt;
use crate::base::archive::{Codec, Name};
use crate::base::{files, names, size};
use crate::engine::Session;
use crate::model::record::Record;
use crate::storage::artifact::{PackOptions, ReadOptions};
use crate::storage::{artifact, cleanliness};

pub fn check_version(version: &str) -> Result<()> {
    let is_plain = !version.is_empty() && version.chars().all(|c| c.is_ascii_alphanumeric() || ".+-_~".contains(c));
    ensure!(is_plain, names::usage(format!("`{version}` is no version; use letters, digits and . + - _ ~")));
    Ok(())
}

/// Writes `<build>/<dist>-<platform>-<version>.tar.*`, whose files lie in `<dist>-<version>/`.
pub(crate) fn write(session: &Session, prebuilt: &Prebuilt, version: &str, codec: Codec) -> Result<()> {
    let Session { project, plan, layout, report, .. } = session;
    let ships = plan.shipped(&[]);
    let shipped = || plan.components.iter().filter(|(name, _)| ships.contains(name.as_str()));
    let mut archives: Vec<PathBuf> = shipped().flat_map(|(name, _)| prebuilt.files_of(name)).cloned().collect();
    for (name, component) in shipped().filter(|(name, _)| !prebuilt.has(name)) {
        let generic = component.families.is_empty().then_some("generic");
        for family in component.families.iter().map(|family| family.name.as_str()).chain(generic) {
            let file = layout.artifacts().join(Record::file_name(name, family));
            let record: Record =
                files::read_record(&file, Record::FORMAT)?.with_context(|| format!("{} is gone", file.display()))?;
            cleanliness::check(&[&record], false, *report)?;
            archives.extend(record.archives.iter().map(|archive| layout.artifacts().join(&archive.file)));
        }
    }
    let (dist, platform) = (project.topology.dist(), plan.platform.to_string().to_lowercase());
    let out = layout.root.join(format!("{dist}-{platform}-{version}{}", codec.suffix()));
    let slot = session.slot("", "release")?;
    report.step("release", "pack");
    let (top, threads) = (Name::parse(format!("{dist}-{version}").as_bytes())?, slot.threads());
    let (read, pack) = (ReadOptions { threads, ..ReadOptions::default() }, PackOptions { codec, level: None, threads });
    let packed = artifact::release(&archives, &top, &out, &read, &pack, *report)?;
    artifact::write_sidecar(&out, &packed.sha256)?;
    report.done("release", &format!("{}, {}", crate::engine::shown(&out), size::text(packed.size)));
    if shipped().any(|(_, component)| component.rewrites_prefix()) {
        report
            .note("the release needs to know its prefix: `install` it, or run `relocate` on the folder that tar gives");
    }
    Ok(())
}
