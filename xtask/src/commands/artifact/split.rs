//! `artifact split`

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use build_tools::artifact::{self, Descriptor, Part, ReadOptions};
use build_tools::report::Report;
use build_tools::{files, names};

use crate::global::Global;
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  rockwright artifact split --root-dir build --descriptor artifact-hello.toml \
                        --artifact-name hello run out/hello_run_generic")]
pub struct Args {
    /// The folder that the descriptor's basedirs are relative to
    #[arg(long, value_name = "DIR")]
    root_dir: PathBuf,
    /// The descriptor, in TheRock's format
    #[arg(long, value_name = "FILE")]
    descriptor: PathBuf,
    /// The artifact's name
    #[arg(long, value_name = "NAME")]
    artifact_name: String,
    /// Fail on unclaimed files, missing basedirs and paths claimed twice
    #[arg(long)]
    strict: bool,
    /// Pairs of a component and the folder to write it to
    #[arg(required = true, value_name = "COMPONENT DIR")]
    pairs: Vec<OsString>,
}

pub fn run(args: Args, global: &Global, ui: &Ui) -> Result<()> {
    let (pairs, odd) = args.pairs.as_chunks();
    ensure!(odd.is_empty(), names::usage("each COMPONENT needs a DIR after it"));
    let components: Vec<String> = pairs.iter().map(|[name, _]| name.to_string_lossy().into_owned()).collect();
    let dirs = pairs.iter().map(|[_, dir]| files::user_path(Path::new(dir))).collect::<Result<Vec<_>>>()?;
    for (index, dir) in dirs.iter().enumerate() {
        let overlaps = dirs[..index].iter().any(|other| other.starts_with(dir) || dir.starts_with(other));
        ensure!(!overlaps, names::usage(format!("two components would share {}; give each its own", dir.display())));
    }
    let descriptor = Descriptor::load(&args.descriptor)?;
    names::check_known("component", &components, descriptor.components())?;
    ensure!(args.root_dir.is_dir(), "{} is not a folder; check --root-dir", args.root_dir.display());
    let split = artifact::split(&args.root_dir, &descriptor, &args.artifact_name)?;
    let problems: Vec<String> =
        split.problems.iter().map(|problem| format!("{}: {problem}", args.descriptor.display())).collect();
    ensure!(!args.strict || problems.is_empty(), "{}", problems.join("\n"));
    problems.iter().for_each(|problem| ui.warn(problem));
    dirs.iter().try_for_each(|dir| Part::check_output(dir, ui))?;
    let options = ReadOptions { threads: global.jobs(), ..ReadOptions::default() };
    for (component, dir) in components.iter().zip(&dirs) {
        let empty = Part::empty(component);
        split.parts.iter().find(|part| part.component == *component).unwrap_or(&empty).write_dir(dir, &options, ui)?;
    }
    Ok(())
}
