//! How many jobs this machine can bear.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::{PROBE_TIME, environment};
use crate::base::process::Cmd;

/// What compiling GDB's largest files takes.
pub const BYTES_PER_JOB: u64 = 1 << 30;

/// The usable processors, which honours a cgroup's quota, or fewer when memory is short.
pub fn default_jobs() -> usize {
    jobs_for(std::thread::available_parallelism().map_or(1, usize::from), Path::new("/"))
}

/// The jobs that distcc's hosts take together, if compiles go to it: directly, or behind ccache.
pub fn distributed_jobs(launcher: &[String]) -> Result<Option<usize>> {
    let is_named = |word: &str, name: &str| Path::new(word).file_stem().is_some_and(|stem| stem == name);
    let behind = std::env::var("CCACHE_PREFIX").ok().filter(|_| launcher.iter().any(|word| is_named(word, "ccache")));
    let mut words = launcher.iter().map(String::as_str).chain(behind.iter().flat_map(|it| it.split_whitespace()));
    let Some(distcc) = words.find(|word| is_named(word, "distcc")) else { return Ok(None) };
    let said = environment::clean(Cmd::new(distcc)).arg("-j").timeout(PROBE_TIME).read();
    let jobs = said.and_then(|said| Ok(said.parse()?));
    jobs.map(Some).context("distcc cannot say how many jobs its hosts take; set DISTCC_HOSTS, or give -j")
}

pub fn jobs_for(processors: usize, root: &Path) -> usize {
    let by_memory = memory(root).map_or(u64::MAX, |bytes| bytes / BYTES_PER_JOB);
    processors.min(usize::try_from(by_memory).unwrap_or(usize::MAX)).max(1)
}

/// The least of the available memory and the limits of our cgroup and its parents.
pub fn memory(root: &Path) -> Option<u64> {
    let read = |path: &Path| fs::read_to_string(root.join(path)).unwrap_or_default();
    let info = read(Path::new("proc/meminfo"));
    let available = info.lines().find_map(|line| line.strip_prefix("MemAvailable:")?.split_whitespace().next());
    let mut limits: Vec<u64> =
        available.and_then(|kib| kib.parse::<u64>().ok()).map(|kib| kib << 10).into_iter().collect();
    for line in read(Path::new("proc/self/cgroup")).lines() {
        let (top, file, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("sys/fs/cgroup", "memory.max", group),
            [_, "memory", group] => ("sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
            _ => continue,
        };
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        limits
            .extend(groups.filter_map(|group| read(&Path::new(top).join(group).join(file)).trim().parse::<u64>().ok()));
    }
    limits.into_iter().min()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::files;

    #[test]
    fn little_memory_or_a_parent_cgroups_limit_lowers_the_default() {
        let root = tempfile::tempdir().unwrap();
        let jobs_with = |file: &str, text: &str| {
            files::write(&root.path().join(file), text).unwrap();
            jobs_for(16, root.path())
        };
        assert_eq!(jobs_with("proc/self/cgroup", "0::/ci/job\n"), 16);
        assert_eq!(jobs_with("proc/meminfo", "MemTotal: 99999999 kB\nMemAvailable:  8388608 kB\n"), 8);
        assert_eq!(jobs_with("sys/fs/cgroup/ci/job/memory.max", "max\n"), 8);
        assert_eq!(jobs_with("sys/fs/cgroup/ci/memory.max", "3221225472\n"), 3);
        assert_eq!(jobs_with("sys/fs/cgroup/memory.max", "1000\n"), 1);
    }
}
