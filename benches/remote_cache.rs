//! Times a cold build that fills a remote cache, then the same build on empty machines that read it.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;

#[derive(Parser)]
struct Args {
    /// The repository of which each machine gets a clone
    #[arg(long, default_value = env!("CARGO_MANIFEST_DIR"))]
    repository: PathBuf,
    /// A store with no entries yet [default: a new folder]
    #[arg(long)]
    store: Option<String>,
    /// What to build
    #[arg(
        long,
        default_value = "rocgdb --sources debian --rocm-base conda --install-deps",
        allow_hyphen_values = true
    )]
    build: String,
    /// A shell command that must succeed in each clone afterwards
    #[arg(long, default_value = "build/dist/rocm/bin/rocgdb -batch -ex 'python print(6 * 7)' | grep -x 42")]
    check: String,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

/// Gives the seconds that a build takes in a new clone with a new cache, downloads included.
fn machine(args: &Args, store: &str, is_first: bool) -> Result<f64> {
    let home = tempfile::tempdir()?;
    let clone = home.path().join("clone");
    ensure!(Command::new("git").args(["clone", "-q"]).args([&args.repository, &clone]).status()?.success(), "no clone");
    let mut build = Command::new(env!("CARGO_BIN_EXE_rockwright"));
    build.args(["build", "--json", "--remote-cache", store]).args(is_first.then_some("--remote-cache-write"));
    build.args(args.build.split_whitespace()).current_dir(&clone).stderr(Stdio::inherit());
    let start = Instant::now();
    let output = build.env("ROCKWRIGHT_CACHE_DIR", home.path().join("cache")).output()?;
    let seconds = start.elapsed().as_secs_f64();
    ensure!(output.status.success(), "the build failed");
    let (report, expected): (serde_json::Value, _) =
        (serde_json::from_slice(&output.stdout)?, if is_first { "built" } else { "restored" });
    let mut components = report["components"].as_array().into_iter().flatten();
    ensure!(components.all(|it| it["outcome"] == expected), "not all was {expected}: {report}");
    let check =
        Command::new("sh").args(["-ec", &args.check]).current_dir(&clone).env_remove("LD_LIBRARY_PATH").output()?;
    ensure!(check.status.success(), "the check failed: {}", String::from_utf8_lossy(&check.stderr));
    Ok(seconds)
}

fn main() -> Result<()> {
    let (args, folder) = (Args::parse(), tempfile::tempdir()?);
    let store = args.store.clone().unwrap_or_else(|| folder.path().display().to_string());
    let cold = machine(&args, &store, true)?;
    let mut warm = (0..3).map(|_| machine(&args, &store, false)).collect::<Result<Vec<_>>>()?;
    warm.sort_by(f64::total_cmp);
    let ratio = warm[1] / cold;
    let verdict = if ratio <= 0.04 { "" } else { "  MISSED" };
    println!("an empty machine {:.1} s, the cold build {cold:.1} s, ratio {ratio:.3}, goal 0.040{verdict}", warm[1]);
    Ok(())
}
