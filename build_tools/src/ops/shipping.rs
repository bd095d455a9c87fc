//! `package` and `sbom`, which describe and wrap what was built.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::{BaseChoice, Codec, Report, Selection, Setup, Silent};
use crate::base::archive::{PackOptions, Workers};
use crate::base::{files, names};
use crate::install::{self, Request};
use crate::model::plan;
use crate::model::record::Record;
pub use crate::outputs::packages::Format;
use crate::outputs::packages::source::Bundler;
use crate::outputs::packages::{Naming, Shipment};
use crate::outputs::sbom;
use crate::storage::catalog::Catalog;
use crate::storage::cleanliness;
use crate::storage::store::Store;

#[non_exhaustive]
pub struct PackageOptions {
    pub format: Format,
    pub version: String,
    /// Of the metapackage or the wheel. With none, `rockwright-<dist>`.
    pub name: Option<String>,
    pub maintainer: Option<String>,
    pub codec: Codec,
    pub level: Option<i32>,
    pub threads: usize,
    /// An artifact that is dirty, incremental or unobserved is an error instead of a warning.
    pub require_clean: bool,
}

impl PackageOptions {
    pub fn new(format: Format, version: &str) -> PackageOptions {
        let (version, threads, codec) = (version.to_owned(), Workers::available(), Codec::Zstd);
        PackageOptions {
            format,
            version,
            name: None,
            maintainer: None,
            codec,
            level: None,
            threads,
            require_clean: false,
        }
    }
}

/// Where the artifacts are: in `store`, or else in the build folder of `setup`.
#[derive(Clone, Copy)]
pub struct Supply<'a> {
    pub setup: Option<&'a Setup>,
    pub store: Option<&'a Store>,
}

impl Supply<'_> {
    /// With the lock that keeps a build from changing it.
    fn open(&self, report: &dyn Report) -> Result<(Store, Option<std::fs::File>)> {
        if let Some(store) = self.store {
            return Ok((store.clone(), None));
        }
        let setup = self.setup.context("there is neither a project nor a store; name one with --root or --from")?;
        let layout = setup.layout()?;
        ensure!(layout.artifacts().is_dir(), "there is nothing in {}; run `build` first", layout.artifacts().display());
        let store = Store::in_folder(layout.artifacts());
        Ok((store, Some(layout.lock(&setup.project, report)?)))
    }

    /// A store knows only what it holds, whereas the project knows what is missing from its build folder.
    fn records(&self, store: &Store, request: &Request, report: &dyn Report) -> Result<Vec<Record>> {
        let (Some(setup), Some(selection), None) = (self.setup, &request.selection, self.store) else {
            return install::records_to_ship(store, request, report);
        };
        let (held, topology) = (Catalog::read(store, &Silent)?.records, &setup.project.topology);
        let is_held = |name: &String| held.iter().any(|record| record.name == *name);
        if let Some(name) = selection.components.iter().find(|it| topology.artifacts.contains_key(*it) && !is_held(it))
        {
            bail!("{name} has no artifact in {store}; run `build {name}`");
        }
        let records = install::records_to_ship(store, request, report)?;
        let has_own_base = topology.artifacts.values().flat_map(|it| &it.from_source).any(is_held);
        let channel = Some(records[0].channel.clone()).filter(|it| setup.project.channels.get(Some(it)).is_ok());
        let selection = Selection { channel, ..selection.clone() };
        if let Ok(plan) = plan::make_on(&setup.project, &selection, has_own_base.then_some(BaseChoice::Source)) {
            let absent = plan.components.iter().filter(|(name, it)| it.wanted && !it.build_only && !is_held(name));
            let absent = names::bullet_list(absent.map(|(name, _)| name));
            if !absent.is_empty() {
                report.warn(&format!(
                    "these are selected but not built, so they are missing:{absent}\n  build them, or give --without"
                ));
            }
        }
        Ok(records)
    }

    fn dist(&self) -> &str {
        self.setup.map_or("rocm", |setup| setup.project.topology.dist())
    }
}

/// Writes the packages of what `request` selects into `dir`, and gives their paths.
pub fn package(
    supply: Supply,
    request: &Request,
    dir: &Path,
    options: &PackageOptions,
    report: &dyn Report,
) -> Result<Vec<PathBuf>> {
    let name = options.name.clone().unwrap_or_else(|| format!("rockwright-{}", supply.dist()));
    let (naming, dir) = (Naming::new(&name, &options.version)?, files::user_path(dir)?);
    options.codec.level(options.level)?;
    let (store, _lock) = supply.open(report)?;
    let records = supply.records(&store, request, report)?;
    let records = Vec::from_iter(&records);
    cleanliness::check(&records, options.require_clean, report)?;
    let maintainer =
        options.maintainer.clone().filter(|it| !it.trim().is_empty()).unwrap_or(format!("The makers of {name}"));
    let pack = PackOptions { codec: options.codec, level: options.level, threads: options.threads };
    let shipment = Shipment { format: options.format, naming, maintainer, pack, store: &store, records, report };
    if options.format != Format::Source {
        return shipment.deliver(&dir, |out, scratch| shipment.write_binaries(out, scratch));
    }
    let setup = supply.setup.context("the source comes from the project; run this there, or name it with --root")?;
    let own_trees = &request.selection.as_ref().map(|selection| selection.own_trees.clone()).unwrap_or_default();
    let bundler = Bundler {
        shipment: &shipment,
        project: &setup.project,
        layout: &setup.layout()?,
        own_trees,
        destination: &dir,
    };
    shipment.deliver(&dir, |out, scratch| bundler.write(out, scratch).map(|()| Default::default()))
}

/// The CycloneDX bill of what `request` selects.
pub fn sbom(
    supply: Supply,
    request: &Request,
    version: Option<&str>,
    report: &dyn Report,
) -> Result<serde_json::Value> {
    let records = supply.records(&supply.open(report)?.0, request, report)?;
    Ok(bill(supply.dist(), version, &records, report))
}

/// The same for all that is installed in `prefix`.
pub fn sbom_of_prefix(prefix: &Path, version: Option<&str>, report: &dyn Report) -> Result<serde_json::Value> {
    let name = files::user_path(prefix)?.file_name().unwrap_or_default().to_string_lossy().into_owned();
    Ok(bill(&name, version, &install::installed_records(prefix)?, report))
}

fn bill(name: &str, version: Option<&str>, records: &[Record], report: &dyn Report) -> serde_json::Value {
    for record in records.iter().filter(|record| record.making.recipe.is_none()) {
        report.warn(&format!(
            "the bill knows little of {}: it has no record, or one of an older Rockwright",
            record.name
        ));
    }
    sbom::bill(name, version, &Vec::from_iter(records))
}
