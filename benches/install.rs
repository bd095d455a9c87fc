//! Times `install` beside GNU tar and a sync of the same archives, and `verify` beside `openssl sha256` on the same tree.

use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;

#[derive(Parser)]
struct Args {
    /// A local store, such as build/artifacts. Its installed tree goes into TMPDIR twice
    store: PathBuf,
    /// What to install
    #[arg(long, default_value = "--debug-tools", allow_hyphen_values = true)]
    select: String,
    /// Each time is the median of this many runs
    #[arg(long, default_value_t = 9)]
    runs: usize,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

struct Bench {
    dir: tempfile::TempDir,
    store: PathBuf,
    runs: usize,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let store = args.store.canonicalize().with_context(|| format!("cannot find {}", args.store.display()))?;
    let bench = Bench { dir: tempfile::tempdir()?, store, runs: args.runs.max(1) };
    for select in [args.select.clone(), format!("{} --tests --dev", args.select)] {
        bench.measure(&select)?;
    }
    Ok(())
}

impl Bench {
    fn sh(&self, script: &str) -> Result<String> {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(&self.dir).env("STORE", &self.store);
        let output = command.env("RW", env!("CARGO_BIN_EXE_rockwright")).output()?;
        ensure!(output.status.success(), "`{script}` failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    fn measure(&self, select: &str) -> Result<()> {
        let install = format!("\"$RW\" install {select} --from \"$STORE\" --output-dir");
        let done: serde_json::Value = serde_json::from_str(&self.sh(&format!("rm -rf tree; {install} tree --json"))?)?;
        let artifacts = done["artifacts"].as_array().context("`install` listed no artifacts")?;
        let archives = artifacts.iter().filter_map(|artifact| artifact["archives"].as_array()).flatten();
        let untar: Vec<String> = archives.map(|file| format!("tar -xf \"$STORE\"/{file} -C out")).collect();
        self.sh("find tree -name .rockwright -prune -o -type f -print0 > files")?;
        let (bytes, files) = (self.sh("du -sb tree | cut -f1")?, &done["files"]["written"]);
        println!("{select}: {} archives, {files} files, {bytes} bytes", untar.len());
        println!("{:28} {:>9} {:>9} {:>6} {:>6}", "", "ours", "theirs", "ratio", "goal");

        let reset = "rm -rf out; mkdir out; sync -f .";
        self.race(
            "install, tar -x and sync",
            reset,
            [&format!("{install} out"), &(untar.join("\n") + "\nsync -f out")],
            1.2,
        )?;
        self.race(
            "verify, openssl sha256",
            ":",
            ["\"$RW\" verify tree", "xargs -0 openssl sha256 < files > sums"],
            0.75,
        )
    }

    /// The two take turns, so that a change in the machine's load hits both.
    fn race(&self, what: &str, reset: &str, scripts: [&str; 2], goal: f64) -> Result<()> {
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..self.runs {
            for (script, times) in scripts.iter().zip(&mut times) {
                self.sh(reset)?;
                let start = Instant::now();
                self.sh(script)?;
                times.push(start.elapsed().as_secs_f64());
            }
        }
        times.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
        let [ours, theirs] = times.map(|times| times[self.runs / 2]);
        let verdict = if ours / theirs <= goal { "" } else { "  missed" };
        println!("{what:28} {ours:7.3} s {theirs:7.3} s {:6.2} {goal:6.2}{verdict}", ours / theirs);
        Ok(())
    }
}
