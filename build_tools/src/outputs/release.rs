//! One flattened, versioned tarball of all that a build selected.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::{Prebuilt, sbom};
use crate::base::archive::{Codec, Name};
use crate::base::report::Report;
use crate::base::{files, names, size};
use crate::engine::Session;
use crate::model::record::Record;
use crate::sources::manifest::Manifest;
use crate::storage::artifact::{PackOptions, ReadOptions};
use crate::storage::{artifact, cleanliness};

pub(super) const VERSION_FILE: &str = ".info/version";

pub(super) fn bill_file(name: &str) -> String {
    format!("share/sbom/{name}.cdx.json")
}

pub(super) fn warn_of_missing_licences(records: &[&Record], report: &dyn Report) {
    let mut gaps = BTreeSet::new();
    for Record { name, about, .. } in records {
        gaps.extend(about.license.is_none().then(|| format!("{name} names no licence")));
        gaps.extend(
            (about.license.is_some() && about.license_texts.is_empty()).then(|| format!("{name} has no licence text")),
        );
        let built_in = about.contains.iter().filter(|it| it.source.license.is_none());
        gaps.extend(built_in.map(|it| format!("{}, which may be inside {name}, names no licence", it.name)));
    }
    if !gaps.is_empty() {
        let list: String = gaps.iter().map(|gap| format!("\n    {gap}")).collect();
        report.warn(&format!(
            "licences are missing:{list}\n  set `license` and `license_files` in the recipes before you publish this"
        ));
    }
}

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
    let mut records: Vec<Record> = shipped().flat_map(|(name, _)| prebuilt.records_of(name)).cloned().collect();
    for (name, component) in shipped().filter(|(name, _)| !prebuilt.has(name)) {
        let generic = component.families.is_empty().then_some("generic");
        for family in component.families.iter().map(|family| family.name.as_str()).chain(generic) {
            let file = layout.artifacts().join(Record::file_name(name, family));
            let record: Record =
                files::read_record(&file, Record::FORMAT)?.with_context(|| format!("{} is gone", file.display()))?;
            cleanliness::check(&[&record], false, *report)?;
            archives.extend(record.archives.iter().map(|archive| layout.artifacts().join(&archive.file)));
            records.push(record);
        }
    }
    let bare = shipped().map(|(name, _)| name).filter(|name| prebuilt.has(name) && prebuilt.record_of(name).is_none());
    records.extend(bare.map(|name| Record { name: name.clone(), family: "generic".to_owned(), ..Record::default() }));
    let records = Vec::from_iter(&records);
    warn_of_missing_licences(&records, *report);
    let mut manifest = Manifest::of(&project.root, None)?;
    manifest.set_package_version(version);
    let (dist, platform) = (project.topology.dist(), plan.platform.to_string().to_lowercase());
    let out = layout.root.join(format!("{dist}-{platform}-{version}{}", codec.suffix()));
    let slot = session.slot("", "release")?;
    report.step("release", "pack");
    let (top, threads) = (Name::parse(format!("{dist}-{version}").as_bytes())?, slot.threads());
    let (read, pack) = (ReadOptions { threads, ..ReadOptions::default() }, PackOptions { codec, level: None, threads });
    let further = [
        (VERSION_FILE.to_owned(), format!("{version}\n")),
        ("share/therock/therock_manifest.json".to_owned(), manifest.to_json()?),
        (bill_file(dist), sbom::text(dist, version, &records)),
    ];
    let packed = artifact::release_with(&archives, &further, &top, &out, &read, &pack, *report)?;
    artifact::write_sidecar(&out, &packed.sha256)?;
    report.done("release", &format!("{}, {}", crate::engine::shown(&out), size::text(packed.size)));
    if shipped().any(|(_, component)| component.rewrites_prefix()) {
        report
            .note("the release needs to know its prefix: `install` it, or run `relocate` on the folder that tar gives");
    }
    Ok(())
}
