//! Times `artifact pack` and `populate` beside GNU tar on one tree, and measures their peak memory.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;

#[derive(Parser)]
struct Args {
    /// An install tree, such as build/dist/rocm. Up to 23 copies of it go into TMPDIR
    tree: PathBuf,
    #[arg(long, default_value_t = 2)]
    threads: usize,
    /// Each zstd time is the median of this many runs; xz gets a third of them
    #[arg(long, default_value_t = 7)]
    runs: usize,
    /// Leave out xz, which takes most of the time
    #[arg(long)]
    no_xz: bool,
    /// How many copies of the tree the second memory measurement packs
    #[arg(long, default_value_t = 10)]
    scale: usize,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

struct Bench {
    dir: tempfile::TempDir,
    tree: PathBuf,
    threads: usize,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let tree = args.tree.canonicalize().with_context(|| format!("cannot find {}", args.tree.display()))?;
    let bench = Bench { dir: tempfile::tempdir()?, tree, threads: args.threads };
    bench.grow(0..1)?;
    let (bytes, entries) = (bench.sh("du -sb art | cut -f1")?, bench.sh("find art | wc -l")?);
    println!("{}: {bytes} bytes, {entries} entries, {} threads", args.tree.display(), args.threads);
    println!("{:28} {:>9} {:>9} {:>6} {:>6}", "", "ours", "GNU tar", "ratio", "goal");
    bench.codec("zst", "zstd -3", args.runs.max(1), [0.8, 1.1])?;
    if !args.no_xz {
        bench.codec("xz", "xz -6", (args.runs / 3).max(1), [1.0, 1.0])?;
    }
    bench.memory(1)?;
    bench.grow(1..args.scale)?;
    bench.memory(args.scale)
}

impl Bench {
    fn sh(&self, script: &str) -> Result<String> {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(&self.dir).env("TREE", &self.tree);
        let output = command.env("RW", env!("CARGO_BIN_EXE_rockwright")).output()?;
        ensure!(output.status.success(), "`{script}` failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    fn ours(&self, args: &str) -> String {
        format!("\"$RW\" -j {} artifact {args}", self.threads)
    }

    /// Adds a basedir with a copy of the tree to the artifact folder for each number.
    fn grow(&self, mut numbers: std::ops::Range<usize>) -> Result<()> {
        numbers.try_for_each(|number| {
            let copy = format!("mkdir -p art; cp -a \"$TREE\" art/stage{number}");
            self.sh(&format!("{copy}; echo stage{number} >> art/artifact_manifest.txt")).map(drop)
        })
    }

    fn codec(&self, suffix: &str, program: &str, runs: usize, populate_goals: [f64; 2]) -> Result<()> {
        let tar = format!("tar -I '{program} -T{}'", self.threads);
        let (ours, foreign) = (format!("ours.tar.{suffix}"), format!("foreign.tar.{suffix}"));
        let pack = self.ours(&format!("pack art -o {ours} --hash-file {ours}.sha256sum"));
        let tar_pack = format!("{tar} -cf {foreign} -C art artifact_manifest.txt stage0");
        self.race(&format!("{suffix}: pack and hash"), [&pack, &tar_pack], runs, 1.0)?;
        let size = |name: &str| Path::metadata(&self.dir.path().join(name)).map(|file| file.len() as f64 / 1e6);
        row(&format!("{suffix}: size"), [size(&ours)?, size(&foreign)?], "MB", 1.03);
        for ((whose, archive), goal) in [("ours", &ours), ("foreign", &foreign)].into_iter().zip(populate_goals) {
            let populate = self.ours(&format!("populate {archive} -o out"));
            let untar = format!("{tar} -xf {archive} -C out");
            self.race(&format!("{suffix}: populate {whose}"), [&populate, &untar], runs, goal)?;
        }
        Ok(())
    }

    /// The two take turns, so that a change in the machine's load hits both.
    fn race(&self, what: &str, scripts: [&str; 2], runs: usize, goal: f64) -> Result<()> {
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..runs {
            for (script, times) in scripts.iter().zip(&mut times) {
                self.sh("rm -rf out; mkdir out; sync -f .")?;
                let start = Instant::now();
                self.sh(script)?;
                times.push(start.elapsed().as_secs_f64());
            }
        }
        times.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
        let [ours, tars] = times.each_ref().map(|it| format!("{:.2} to {:.2} s", it[0], it[runs - 1]));
        println!("  ({runs} runs each for the next row: {ours}, against {tars})");
        row(what, times.map(|times| times[runs / 2]), "s", goal);
        Ok(())
    }

    fn memory(&self, copies: usize) -> Result<()> {
        for (what, args) in [("pack", "art -o m.tar.zst"), ("populate", "m.tar.zst -o out")] {
            let command = self.ours(&format!("{what} {args}"));
            let kib: f64 = self.sh(&format!("rm -rf out; env time -f %M -o peak {command}; cat peak"))?.parse()?;
            println!("zst: peak memory of {what}, {copies} x the tree: {:.0} MB (goal 128)", kib * 1024.0 / 1e6);
        }
        Ok(())
    }
}

fn row(what: &str, [ours, tar]: [f64; 2], unit: &str, goal: f64) {
    let verdict = if ours / tar <= goal { "" } else { "  missed" };
    println!("{what:28} {ours:6.2} {unit:2} {tar:6.2} {unit:2} {:6.2} {goal:6.2}{verdict}", ours / tar);
}
