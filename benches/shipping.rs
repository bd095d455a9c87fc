//! Times `package --format deb` beside `dpkg-deb --build` of the same trees, with the same codec, level and job count.

use std::path::{Path, PathBuf};

use anyhow::Result;
use build_tools::process::shell_line;
use clap::Parser;
use timing::{Bench, heading, row};

mod timing;

#[derive(Parser)]
struct Args {
    /// A local store with the debug tools, such as build/artifacts
    store: PathBuf,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let (store, scratch) = (shell_line([Args::parse().store.canonicalize()?]), tempfile::tempdir()?);
    let bench = Bench { dir: scratch.path().to_owned(), jobs: 2 };
    let package = format!("\"$RW\" package --debug-tools --from {store} --format deb --version 1 -o ours");
    let ours = format!("{package} -j{}", bench.jobs);
    bench.run(&format!("{ours}; mkdir trees; for deb in ours/*.deb; do dpkg-deb -R $deb trees/${{deb#*/}}; done"))?;
    let build = format!("dpkg-deb --root-owner-group -Zzstd -z3 --threads-max={} --build", bench.jobs);
    let theirs = format!("for tree in trees/*; do {build} $tree theirs; done");
    let tidy = || bench.run("rm -rf ours theirs; mkdir theirs; sync").map(drop);
    heading();
    let [ours, theirs] = bench.duel(21, tidy, [&format!("exec {ours}"), &theirs])?;
    row("debs, against dpkg-deb (s)", ours.wall, theirs.wall, 1.0);
    row("the same (MB)", ours.megabytes, 150.0, 1.0);
    // Time must not be bought with size.
    row("the size of the debs (MB)", megabytes(&bench.dir.join("ours"))?, megabytes(&bench.dir.join("theirs"))?, 1.0);
    let peak = |most: f64, _| tidy().and_then(|()| Ok(most.max(bench.run(&format!("exec {package} -j16"))?.megabytes)));
    row("the most of 9 runs with -j16 (MB)", (0..9).try_fold(0.0, peak)?, 150.0, 1.0);
    Ok(())
}

fn megabytes(dir: &Path) -> Result<f64> {
    let debs = dir.read_dir()?.flatten().filter(|file| file.path().extension().is_some_and(|it| it == "deb"));
    let sizes = debs.map(|file| Ok(file.metadata()?.len() as f64 / f64::from(1 << 20)));
    sizes.sum()
}
