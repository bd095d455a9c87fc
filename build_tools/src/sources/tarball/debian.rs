//! Finds a file in Debian's or Ubuntu's pool, on the mirror that the user or the host's apt names.

use std::path::Path;

use anyhow::{Result, ensure};
use indexmap::IndexSet;

use super::download::Place;
use crate::base::net::{FailureKind, StallWatch};
use crate::base::process::Cmd;
use crate::base::{files, size};
use crate::sources::session::Session;

pub const MIRROR_VARIABLE: &str = "ROCKWRIGHT_DEBIAN_MIRROR";
const APT_HELPER: &str = "/usr/lib/apt/apt-helper";

/// For each mirror, where in its pool the file may lie.
pub fn places(package: &str, file: &str) -> Result<Vec<Vec<Place>>> {
    let initial: String = package.chars().take(if package.starts_with("lib") { 4 } else { 1 }).collect();
    let in_pool = |mirror: &str, by_apt| {
        let url = |part| format!("{}/pool/{part}/{initial}/{package}/{file}", mirror.trim_end_matches('/'));
        // Ubuntu's pool has `universe` whether or not this host's apt uses it.
        Vec::from(["main", "universe"].map(|part| Place { url: url(part), by_apt }))
    };
    if let Some(mirror) = std::env::var(MIRROR_VARIABLE).ok().filter(|mirror| !mirror.is_empty()) {
        return Ok(vec![in_pool(&mirror, false)]);
    }
    let mirrors = apt_mirrors()?;
    ensure!(!mirrors.is_empty(), "apt names no Debian mirror on this machine");
    Ok(mirrors.iter().map(|mirror| in_pool(mirror, true)).collect())
}

fn apt_mirrors() -> Result<IndexSet<String>> {
    if !Path::new(APT_HELPER).exists() || which::which("apt-get").is_err() {
        return Ok(IndexSet::new());
    }
    // Without release information apt answers from its configuration alone, before any `apt-get update`.
    let format = "$(REPO_URI) $(RELEASE) $(COMPONENT)";
    let targets = Cmd::new("apt-get").args(["indextargets", "--no-release-info", "--format", format]).read()?;
    Ok(choose(&targets))
}

/// The archives among apt's targets that may have the pool; those named after a distribution, if there are any.
fn choose(targets: &str) -> IndexSet<String> {
    let archives = targets.lines().filter_map(|line| match line.split(' ').collect::<Vec<_>>()[..] {
        [uri, release, "main" | "universe"] if !release.ends_with("-security") => Some(uri.to_owned()),
        _ => None,
    });
    let (named, others): (IndexSet<_>, IndexSet<_>) =
        archives.partition(|uri| uri.contains("debian") || uri.contains("ubuntu"));
    if named.is_empty() { others } else { named }
}

/// Downloads with apt's own transports, proxies and logins. It continues a partial `file`.
pub fn download(session: &Session, task: &str, url: &str, file: &Path) -> Result<()> {
    let mut stall = StallWatch::new(session.options.retry_policy());
    let cmd =
        Cmd::new(APT_HELPER).args(["-o", "Acquire::Retries=0", "download-file", url]).arg(file).env("LC_ALL", "C");
    let output = cmd
        .watch(|_| {
            let received = files::length(file);
            session.report.activity(task, &size::text(received));
            stall.see(received)
        })
        .output()?;
    if output.status.success() {
        return Ok(());
    }
    let errors = output.stderr.lines().filter_map(|line| line.strip_prefix("E: "));
    let text = errors.collect::<Vec<_>>().join("; ");
    let is_final = [" 401 ", " 403 ", " 404 ", "File not found"].iter().any(|sign| text.contains(sign));
    Err(if is_final { FailureKind::Final } else { FailureKind::Passing }.error(format!("apt: {text}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn security_and_vendor_archives_are_not_asked() {
        let targets = "http://m/debian-security/ trixie-security main\nhttp://vendor/apt/ stable main\n\
                       http://m/debian/ trixie main\nhttp://m/debian/ trixie-updates main\nhttp://n/debian/ \
                       trixie contrib";
        assert_eq!(Vec::from_iter(choose(targets)), ["http://m/debian/"]);
    }

    #[test]
    fn a_vendors_debian_archive_does_not_hide_ubuntus() {
        let targets = "http://vendor/debian/ stable main\nhttp://m/ubuntu/ noble universe";
        assert!(choose(targets).contains("http://m/ubuntu/"));
    }
}
