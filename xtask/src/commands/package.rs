//! `package` and `sbom`

use std::path::PathBuf;

use anyhow::Result;
use build_tools::ops::frontend::shown;
use build_tools::ops::prefix::Request;
use build_tools::ops::shipping::{self, Format, PackageOptions, Supply};
use build_tools::ops::store::Store;
use build_tools::ops::{Codec, Project, Report, Setup};
use serde_json::json;

use crate::flags::{Global, Select, StoreFlags};
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright package --debug-tools --format deb --version 7.1.0 -o packages")]
pub struct PackageArgs {
    /// deb and rpm give split packages, wheel one wheel, and source one tarball that builds offline
    #[arg(long, value_parser = ["deb", "rpm", "wheel", "source"])]
    format: String,
    /// The version of the release
    #[arg(long, value_name = "VERSION")]
    version: String,
    /// The folder for the packages; with deb, it becomes an apt repository
    #[arg(short, long, value_name = "DIR", visible_alias = "output-dir")]
    output: PathBuf,
    /// The metapackage or wheel, with which the other packages' names start [default: rockwright-<dist>]
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
    /// Whom the packages name as their maintainer, as in "NAME <ADDRESS>"
    #[arg(long, value_name = "TEXT")]
    maintainer: Option<String>,
    /// Put headers, static libraries and CMake files into the wheel too
    #[arg(long)]
    dev: bool,
    /// The compression of debs and of the source
    #[arg(long, value_parser = ["zstd", "xz"], default_value = "zstd")]
    compression: String,
    /// The level of compression [default: 3 for zstd, 6 for xz]
    #[arg(long, value_name = "N")]
    level: Option<i32>,
    /// Refuse artifacts that are dirty, incremental or unobserved, instead of warning
    #[arg(long)]
    require_clean: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    subject: Subject,
}

pub fn package(args: PackageArgs, global: &Global, ui: &Ui) -> Result<()> {
    let format = match args.format.as_str() {
        "deb" => Format::Deb,
        "rpm" => Format::Rpm,
        "wheel" => Format::Wheel,
        _ => Format::Source,
    };
    let mut options = PackageOptions::new(format, &args.version);
    (options.name, options.maintainer, options.require_clean) = (args.name, args.maintainer, args.require_clean);
    (options.level, options.threads) = (args.level, global.jobs());
    if args.compression == "xz" {
        options.codec = Codec::Xz;
    }
    let (setup, store, mut request) = args.subject.open(global, ui)?;
    if format == Format::Wheel {
        (request.dev, request.tests, request.debug_info) = (args.dev, false, false);
    }
    let supply = Supply { setup: setup.as_ref(), store: store.as_ref() };
    let files = shipping::package(supply, &request, &args.output, &options, ui)?;
    ui.note(&format!("files written to {}: {}", shown(&args.output), files.len()));
    if args.json { ui.json(&json!({ "files": files })) } else { Ok(()) }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright sbom --debug-tools > rocm.cdx.json")]
pub struct SbomArgs {
    /// Describe what is installed here, instead of what was built
    #[arg(long, value_name = "PREFIX", conflicts_with_all = ["from", "run_id", "components", "debug_tools", "groups", "stages"])]
    prefix: Option<PathBuf>,
    /// The version that the bill gives to the whole
    #[arg(long, value_name = "VERSION")]
    version: Option<String>,
    /// Changes nothing, since a bill is always JSON
    #[arg(long, hide = true)]
    json: bool,
    #[command(flatten)]
    subject: Subject,
}

pub fn sbom(args: SbomArgs, global: &Global, ui: &Ui) -> Result<()> {
    let version = args.version.as_deref();
    if let Some(prefix) = &args.prefix {
        args.subject.store.warn_of_idle_keys(ui);
        return ui.json(&shipping::sbom_of_prefix(prefix, version, ui)?);
    }
    let (setup, store, request) = args.subject.open(global, ui)?;
    ui.json(&shipping::sbom(Supply { setup: setup.as_ref(), store: store.as_ref() }, &request, version, ui)?)
}

/// Which artifacts, and where they are.
#[derive(clap::Args)]
struct Subject {
    #[command(flatten, next_help_heading = "Taking the artifacts from a store instead of the build folder")]
    store: StoreFlags,
    #[command(flatten)]
    select: Select,
}

impl Subject {
    /// A store needs no project.
    fn open(&self, global: &Global, ui: &Ui) -> Result<(Option<Setup>, Option<Store>, Request)> {
        let (selection, choice) = (self.select.selection()?, self.store.choice()?);
        let store = choice.open(selection.platform, global.offline)?;
        if store.is_none() {
            self.store.warn_of_idle_keys(ui);
        }
        let has_project = store.is_none() || global.root.is_some() || Project::locate(None).is_ok();
        let mut setup = has_project.then(|| global.setup()).transpose()?;
        setup.iter_mut().try_for_each(|it| build_tools::ops::borrow_recipes(&mut it.project, super::PROJECT))?;
        let known_families = super::install::known_families()?;
        let request = Request {
            selection: Some(selection),
            known_families,
            base_only: false,
            tests: true,
            dev: true,
            debug_info: true,
        };
        Ok((setup, store, request))
    }
}
