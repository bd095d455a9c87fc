//! Checks of the operating system, memory, disks, GPUs and tracing.

use anyhow::Result;

use super::{Checks, Intent, Level, Question, Verdict};
use crate::base::{files, os, size};
use crate::host::resources;
use crate::host::resources::BYTES_PER_JOB;
use crate::model::project::topology::Platform;
use crate::ops::machine::disk::Demand;
use crate::ops::machine::{Lack, Machine, NoGpu, Tracing, disk};

pub(super) fn start(checks: &mut Checks) {
    checks.start("system", "system", |_| Ok(system(&Machine::this())));
    checks.start("memory", "memory", |question| Ok(memory(&Machine::this(), question.jobs)));
    checks.start("disk", "disk", space);
    if Platform::HOST == Platform::Linux {
        checks.start("gpu", "gpu", |_| Ok(gpu(&Machine::this())));
        checks.start("ptrace", "ptrace", |_| Ok(tracing(&Machine::this())));
    }
}

fn lacking(level: Level, lack: Lack) -> Verdict {
    Verdict::new(level, lack.reason, lack.remedy)
}

fn system(machine: &Machine) -> Verdict {
    let name = machine.distribution().unwrap_or(std::env::consts::OS.to_owned());
    let kernel = Some(machine.kernel()).filter(|it| !it.is_empty()).map(|it| format!(", kernel {it}"));
    let text = format!("{name} on {}{}", std::env::consts::ARCH, kernel.unwrap_or_default());
    match machine.wsl() {
        Some(lack) => Verdict::new(Level::Warning, format!("{text}: {}", lack.reason), lack.remedy),
        None => Verdict::ok(text),
    }
}

fn memory(machine: &Machine, asked_jobs: Option<usize>) -> Verdict {
    let Some(available) = resources::memory(machine.root()) else {
        return Verdict::new(Level::Note, "the system does not say how much is free", "allow 1 GiB for each job of -j");
    };
    let processors = std::thread::available_parallelism().map_or(1, usize::from);
    let jobs = asked_jobs.unwrap_or(resources::jobs_for(processors, machine.root()));
    let needed = BYTES_PER_JOB.saturating_mul(jobs as u64);
    let text = format!("{} available; -j{jobs} takes up to {}", size::text(available), size::text(needed));
    match (available < needed, jobs) {
        (true, 1) => Verdict::new(Level::Warning, text, "close programs, add swap, or raise the container's limit"),
        (true, _) => Verdict::new(Level::Warning, text, format!("use -j{}", (available / BYTES_PER_JOB).max(1))),
        _ if asked_jobs.is_none() && jobs < processors => {
            Verdict::new(Level::Note, text, format!("free more memory to use all {processors} processors"))
        }
        _ => Verdict::ok(text),
    }
}

fn space(question: &Question) -> Result<Verdict> {
    let demands = match &question.intent {
        Some(Intent { project, plan, layout }) => disk::demands(project, plan, layout)?,
        None => vec![Demand::new(&[&files::cache_dir()?], 0)],
    };
    let mut folders = demands.iter().flat_map(|demand| &demand.folders).map(|folder| disk::existing(folder));
    if let Some(closed) = folders.find(|folder| !folder.is_dir() || !os::may_write(folder)) {
        let remedy = "choose another place with --build-dir or ROCKWRIGHT_CACHE_DIR";
        return Ok(Verdict::new(Level::Problem, format!("this user cannot write in {}", closed.display()), remedy));
    }
    let text = demands.iter().map(Demand::text).collect::<Vec<_>>().join("; ");
    let is_short = demands.iter().any(Demand::is_short);
    Ok(if is_short { Verdict::new(Level::Problem, text, disk::REMEDY) } else { Verdict::ok(text) })
}

fn gpu(machine: &Machine) -> Verdict {
    match machine.gpus() {
        Ok(targets) => Verdict::ok(targets.join(", ")),
        Err(NoGpu::Absent(lack)) => lacking(Level::Note, lack),
        Err(NoGpu::OutOfReach(lack)) => lacking(Level::Warning, lack),
    }
}

fn tracing(machine: &Machine) -> Verdict {
    match machine.tracing() {
        Tracing::Free => Verdict::ok("a debugger may run programs and attach to them"),
        Tracing::Limited(lack) => lacking(Level::Note, lack),
        Tracing::Forbidden(lack) => lacking(Level::Warning, lack),
    }
}
