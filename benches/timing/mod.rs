//! Runs shell scripts in a folder and measures them. They know our program as `$RW` and the repository as `$ROOT`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

pub const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

pub struct Bench {
    pub dir: PathBuf,
    pub jobs: usize,
}

#[derive(Clone, Copy)]
#[allow(dead_code, reason = "no benchmark needs all of them")]
pub struct Cost {
    pub wall: f64,
    pub cpu: f64,
    pub megabytes: f64,
}

pub fn heading() {
    println!("{:48} {:>9} {:>9} {:>6} {:>6}", "", "ours", "baseline", "ratio", "goal");
}

pub fn row(what: &str, ours: f64, baseline: f64, goal: f64) {
    let verdict = if ours / baseline <= goal { "" } else { "  MISSED" };
    println!("{what:48} {ours:>9.3} {baseline:>9.3} {:>6.2} {goal:>6.2}{verdict}", ours / baseline);
}

impl Bench {
    pub fn run(&self, script: &str) -> Result<Cost> {
        let mut command = Command::new("time");
        let cost = tempfile::NamedTempFile::new()?;
        command.args(["-f", "%U %S %M", "-o"]).arg(cost.path()).args(["sh", "-ec", script]).current_dir(&self.dir);
        command.env_clear().envs(std::env::vars_os().filter(|(name, _)| !name.to_string_lossy().starts_with("CARGO")));
        command.env_remove("LD_LIBRARY_PATH").env("ROCKWRIGHT_CACHE_DIR", self.dir.join("cache"));
        let start = Instant::now();
        let output = command.env("RW", env!("CARGO_BIN_EXE_rockwright")).env("ROOT", REPOSITORY).output();
        let (wall, output) = (start.elapsed().as_secs_f64(), output.context("cannot run GNU time; install it")?);
        ensure!(output.status.success(), "`{script}` failed: {}", String::from_utf8_lossy(&output.stderr));
        let cost = fs::read_to_string(cost.path())?;
        let numbers: Vec<f64> = cost.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
        Ok(Cost { wall, cpu: numbers[0] + numbers[1], megabytes: numbers[2] / 1024.0 })
    }

    /// Scripts that run at the same time share the machine's noise.
    #[allow(dead_code, reason = "no benchmark needs all of them")]
    pub fn at_once<const N: usize>(&self, scripts: [String; N]) -> Result<[Cost; N]> {
        let costs = std::thread::scope(|scope| {
            let runs = scripts.each_ref().map(|script| scope.spawn(|| self.run(script)));
            runs.into_iter().map(|run| run.join().expect("it does not panic")).collect::<Result<Vec<_>>>()
        })?;
        Ok(std::array::from_fn(|n| costs[n]))
    }

    /// The median runs of two scripts that take turns, after `prepare` each time. Prints their spread.
    pub fn duel(&self, runs: usize, prepare: impl Fn() -> Result<()>, scripts: [&str; 2]) -> Result<[Cost; 2]> {
        let mut costs = [Vec::new(), Vec::new()];
        for _ in 0..runs {
            prepare()?;
            for (script, costs) in scripts.iter().zip(&mut costs) {
                costs.push(self.run(script)?);
            }
        }
        costs.iter_mut().for_each(|costs| costs.sort_by(|a, b| a.wall.total_cmp(&b.wall)));
        let [ours, theirs] = costs.each_ref().map(|it| format!("{:.3} to {:.3} s", it[0].wall, it[runs - 1].wall));
        println!("  ({runs} runs each for the next row: {ours}, against {theirs})");
        Ok(costs.map(|costs| costs[runs / 2]))
    }
}
