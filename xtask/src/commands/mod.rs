//! Each command: its flags, one call of `ops`, and its output.

mod add;
mod artifact;
mod build;
mod ci;
mod clean;
mod doctor;
mod fetch;
mod inspect;
mod install;
mod package;
mod pins;
mod plan;
mod run;
mod settings;
mod setup;
mod test;
mod transfer;
mod verify;

use std::process::ExitCode;

use anyhow::Result;

pub use self::run::status_of_refusal;
pub use self::setup::PROJECT;
use crate::flags::Global;
use crate::ui::Ui;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show what a selection builds, skips and fetches
    Plan(plan::PlanArgs),
    /// Put a selection's sources at their pins, patched
    Fetch(fetch::FetchArgs),
    /// Show how each source compares with its pin
    Status(fetch::StatusArgs),
    /// Move a source's pin, and apply its patches again
    Pin(pins::PinArgs),
    /// Pin the newest packages as the toolchain of sealed builds
    Lock(pins::LockArgs),
    /// Save a source's commits as patches
    Patches(pins::PatchesArgs),
    /// Fill a folder with a selection's sources, for fetching offline
    Mirror(fetch::MirrorArgs),
    /// Write TheRock's source manifest, or compare two
    Manifest(pins::ManifestArgs),
    /// Fetch what is missing, build, pack, and merge into the dist folder
    Build(Box<build::BuildArgs>),
    /// Say which inputs of a component changed since it was last built
    Explain(inspect::ExplainArgs),
    /// Open a shell, or run a command, in a component's build environment
    Shell(inspect::ShellArgs),
    /// Bring dist up to date, and run or debug one of its programs
    Run(run::RunArgs),
    /// Remove what builds made, but no sources
    Clean(clean::CleanArgs),
    /// Show or shrink the cache of finished stages
    Cache(clean::CacheArgs),
    /// Show whether Pythons can be embedded
    Python(doctor::PythonArgs),
    /// Split, pack, unpack and compare artifacts in TheRock's format
    Artifact(artifact::Args),
    /// Install, add to or upgrade a prefix from a store or a release tarball
    Install(Box<install::InstallArgs>),
    /// Check a prefix's files, libraries and builds, and repair it
    Verify(verify::VerifyArgs),
    /// Name the artifact that a file belongs to
    Owns(verify::OwnsArgs),
    /// Write a moved tree's new path into the files that hold its prefix
    Relocate(install::RelocateArgs),
    /// Undo the last change to a prefix
    Rollback(install::RollbackArgs),
    /// Remove what was installed into a prefix, and nothing else
    Uninstall(install::UninstallArgs),
    /// Run smoke tests, and on request a DejaGnu suite, on dist or an installed prefix
    Test(Box<test::TestArgs>),
    /// Check this machine for building and debugging, and say how to mend what is wrong
    Doctor(Box<doctor::DoctorArgs>),
    /// Publish the build folder's artifacts to a store
    Push(transfer::PushArgs),
    /// Copy artifacts from one store or run to another
    Copy(transfer::CopyArgs),
    /// Make deb or rpm packages, a wheel or the source bundle of what was built
    Package(Box<package::PackageArgs>),
    /// Print a CycloneDX bill of materials of what was built or installed
    Sbom(Box<package::SbomArgs>),
    /// Cut a selection into CI jobs, as a GitHub Actions matrix
    Matrix(ci::MatrixArgs),
    /// List the distribution's packages that a selection's build needs, as for an image
    HostPackages(ci::HostPackagesArgs),
    /// Write the debug-tools project, or a small example, into a folder
    Init(setup::InitArgs),
    /// Add a tarball, a git repository or a folder as a component, with its pin and recipe
    Add(add::AddArgs),
    /// Show the options that a command would get, and where each comes from
    Settings(settings::SettingsArgs),
    /// Print a completion script for a shell
    Completions(setup::CompletionsArgs),
    /// Print or write the man pages
    Man(setup::ManArgs),
    /// Print the JSON Schema of recipes, for editors and validators
    #[command(after_help = "Example:\n  rockwright schema > recipe.schema.json")]
    Schema,
}

impl Command {
    pub fn run(self, global: &Global, ui: &Ui) -> Result<ExitCode> {
        let done = match self {
            Command::Plan(args) => plan::plan(args, global, ui),
            Command::Fetch(args) => fetch::fetch(args, global, ui),
            Command::Status(args) => fetch::status(args, global, ui),
            Command::Pin(args) => pins::pin(args, global, ui),
            Command::Lock(args) => pins::lock(args, global, ui),
            Command::Patches(args) => pins::patches(args, global, ui),
            Command::Mirror(args) => fetch::mirror(args, global, ui),
            Command::Manifest(args) => pins::manifest(args, global, ui),
            Command::Build(args) => build::build(*args, global, ui),
            Command::Explain(args) => inspect::explain(args, global, ui),
            Command::Shell(args) => return inspect::shell(args, global, ui),
            Command::Run(args) => return run::run(args, global, ui),
            Command::Clean(args) => clean::clean(args, global, ui),
            Command::Cache(args) => clean::cache(args, ui),
            Command::Python(args) => doctor::python(args, ui),
            Command::Artifact(args) => artifact::run(args, global, ui),
            Command::Install(args) => install::install(*args, global, ui),
            Command::Verify(args) => verify::verify(args, global, ui),
            Command::Owns(args) => verify::owns(args, global, ui),
            Command::Relocate(args) => install::relocate(args, ui),
            Command::Rollback(args) => install::rollback(args, global, ui),
            Command::Uninstall(args) => install::uninstall(args, ui),
            Command::Test(args) => return test::test(*args, global, ui),
            Command::Doctor(args) => return doctor::doctor(*args, global, ui),
            Command::Push(args) => transfer::push(args, global, ui),
            Command::Copy(args) => transfer::copy(args, global, ui),
            Command::Package(args) => package::package(*args, global, ui),
            Command::Sbom(args) => package::sbom(*args, global, ui),
            Command::Matrix(args) => ci::matrix(args, global, ui),
            Command::HostPackages(args) => ci::host_packages(args, global, ui),
            Command::Init(args) => setup::init(args, ui),
            Command::Add(args) => add::add(args, global, ui),
            Command::Settings(args) => settings::settings(args, ui),
            Command::Completions(args) => setup::completions(args, ui),
            Command::Man(args) => setup::man(args, ui),
            Command::Schema => ui.result(setup::RECIPE_SCHEMA.trim_end()),
        };
        done.map(|()| ExitCode::SUCCESS)
    }
}
