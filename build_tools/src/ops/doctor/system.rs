//! Checks of the operating system, memory, disks, GPUs and tracing.

use anyhow::Result;

use super::{Checks, Finding, Intent, Level, Question};
use crate::base::process::trace;
use crate::base::{files, os, size};
use crate::host::resources::{self, BYTES_PER_JOB};
use crate::model::project::topology::Platform;
use crate::ops::machine::disk::{self, Demand};
use crate::ops::machine::{Lack, Machine};

pub(super) fn start(checks: &mut Checks) {
    checks.start("system", "system", |_| Ok(system(&Machine::this())));
    checks.start("memory", "memory", |question| Ok(memory(&Machine::this(), question.jobs)));
    checks.start("disk", "disk", space);
    if Platform::HOST == Platform::Linux {
        checks.start("gpu", "gpu", |_| {
            Ok(Machine::this().gpus().map_or_else(lacking, |targets| Finding::ok(targets.join(", "))))
        });
    }
    checks.start("observing", "observing", |_| Ok(observing()));
    if Platform::HOST == Platform::Linux {
        let free = Finding::ok("a debugger may run programs and attach to them");
        checks.start("ptrace", "ptrace", |_| Ok(Machine::this().tracing().map_or(free, lacking)));
    }
}

fn observing() -> Finding {
    trace::obstacle().map_or(Finding::ok("builds are observed, so their results can be shared"), |obstacle| {
        let remedy = "use --rebuild after a change of the host, and fill a remote cache from another machine";
        Finding::new(Level::Warning, format!("builds cannot be observed: {obstacle}"), remedy)
    })
}

fn lacking(lack: Lack) -> Finding {
    Finding::new(if lack.is_ordinary { Level::Note } else { Level::Warning }, lack.reason, lack.remedy)
}

fn system(machine: &Machine) -> Finding {
    let name = machine.distribution().unwrap_or(std::env::consts::OS.to_owned());
    let kernel = Some(machine.kernel()).filter(|it| !it.is_empty()).map(|it| format!(", kernel {it}"));
    let text = format!("{name} on {}{}", std::env::consts::ARCH, kernel.unwrap_or_default());
    match machine.wsl() {
        Some(lack) => Finding::new(Level::Warning, format!("{text}: {}", lack.reason), lack.remedy),
        None => Finding::ok(text),
    }
}

fn memory(machine: &Machine, asked_jobs: Option<usize>) -> Finding {
    let Some(available) = resources::memory(&machine.root) else {
        return Finding::new(Level::Note, "the system does not say how much is free", "allow 1 GiB for each job of -j");
    };
    let processors = std::thread::available_parallelism().map_or(1, usize::from);
    let jobs = asked_jobs.unwrap_or(resources::jobs_for(processors, &machine.root));
    let needed = BYTES_PER_JOB.saturating_mul(jobs as u64);
    let text = format!("{} available; -j{jobs} takes up to {}", size::text(available), size::text(needed));
    match (available < needed, jobs) {
        (true, 1) => Finding::new(Level::Warning, text, "close programs, add swap, or raise the container's limit"),
        (true, _) => Finding::new(Level::Warning, text, format!("use -j{}", (available / BYTES_PER_JOB).max(1))),
        _ if asked_jobs.is_none() && jobs < processors => {
            Finding::new(Level::Note, text, format!("free more memory to use all {processors} processors"))
        }
        _ => Finding::ok(text),
    }
}

fn space(question: &Question) -> Result<Finding> {
    let demands = match &question.intent {
        Some(Intent { project, plan, layout }) => disk::demands(project, plan, layout)?,
        None => vec![Demand::new(&[&files::cache_dir()?], 0)],
    };
    let mut folders = demands.iter().flat_map(|demand| &demand.folders).map(|folder| disk::existing(folder));
    if let Some(closed) = folders.find(|folder| !folder.is_dir() || !os::may_write(folder)) {
        let remedy = "choose another place with --build-dir or ROCKWRIGHT_CACHE_DIR";
        return Ok(Finding::new(Level::Problem, format!("this user cannot write in {}", closed.display()), remedy));
    }
    let text = demands.iter().map(Demand::text).collect::<Vec<_>>().join("; ");
    let is_short = demands.iter().any(Demand::is_short);
    Ok(if is_short { Finding::new(Level::Problem, text, disk::REMEDY) } else { Finding::ok(text) })
}
