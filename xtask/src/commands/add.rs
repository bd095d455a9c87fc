//! `add`

use std::path::PathBuf;

use anyhow::Result;
use build_tools::ops::frontend::{names, shell_line};
use build_tools::ops::{self, AddOptions, Added, Report};

use crate::cli;
use crate::flags::{FetchFlags, Global};
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "Outside a project, this starts one in the current folder.\n\n\
                        Example:\n  rockwright add https://ftp.gnu.org/gnu/gmp/gmp-6.3.0.tar.xz\n  \
                        rockwright add https://gitlab.inria.fr/mpfr/mpfr.git --rev 4.2.1 --needs gmp")]
pub struct AddArgs {
    /// A tarball's or zip file's address or path, debian:FILE, a git repository's address, or a folder
    #[arg(value_name = "SOURCE", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    address: String,
    /// The component's name [default: from SOURCE]
    #[arg(long)]
    name: Option<String>,
    /// The branch, tag or commit to pin; a folder then counts as a repository [default: HEAD]
    #[arg(long, value_name = "REV")]
    rev: Option<String>,
    /// How it is built; script suits a source without a build system [default: as its files suggest]
    #[arg(long, value_parser = ["cmake", "autotools", "meson", "make", "script"])]
    builder: Option<String>,
    /// The folder of the source in which the build starts [default: the top, or else the only subfolder with a build file]
    #[arg(long, value_name = "FOLDER")]
    subdir: Option<String>,
    /// Components that it depends on; they are not detected
    #[arg(long, value_name = "NAMES")]
    needs: Vec<String>,
    /// Components that only its build needs
    #[arg(long, value_name = "NAMES")]
    build_needs: Vec<String>,
    #[command(flatten)]
    fetch: FetchFlags,
}

pub fn add(args: AddArgs, global: &Global, ui: &Ui) -> Result<()> {
    let mut options = AddOptions::default();
    (options.root, options.name, options.revision) = (global.root.clone(), args.name, args.rev);
    (options.builder, options.subdir) = (args.builder, args.subdir.map(PathBuf::from));
    (options.deps, options.build_deps) = (names::split_lists(&args.needs), names::split_lists(&args.build_needs));
    options.fetch = args.fetch.options(global)?;
    let Added { name, root, is_new_project, pin, builder, written, .. } = ops::add(&args.address, &options, ui)?;
    if is_new_project {
        ui.note(&format!("started a project in {}", root.display()));
    }
    let pin = pin.map(|pin| format!("\n  pinned: {pin}")).unwrap_or_default();
    let written = Vec::from_iter(written.iter().map(|file| file.display().to_string())).join(", ");
    let root = global.root.as_ref().map(|_| format!(" --root {}", shell_line([&root]))).unwrap_or_default();
    let first = if options.builder.as_deref() == Some("script") { "fill in its recipe, then " } else { "" };
    ui.note(&format!(
        "added {name}: {}{pin}\n  wrote: {written}\n  next: {first}{} build {name}{root}",
        builder.join(", "),
        cli::program()
    ));
    Ok(())
}
