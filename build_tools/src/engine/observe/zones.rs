//! Which paths are a build's own, which are its inputs, and where it may write. `docs/trust.md` lists them.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::machine::variable_path;
use crate::base::files;
use crate::engine::build_env::seal::Seal;
use crate::engine::layout;
use crate::engine::relocate::PREFIX;
use crate::engine::unit::Job;

#[derive(Clone, Copy, PartialEq)]
pub enum Zone {
    /// Writable, and no input.
    Own,
    /// Not writable, and either covered by the key or no input.
    Given,
    /// Writable, and an input unless the build made it.
    Scratch,
    /// Not writable, and an input.
    Host,
}

/// These say who and where we are, or only speed up a search whose result we see.
const NO_INPUTS: [&str; 18] = [
    "/sys",
    "/run/systemd",
    "/var/run/nscd",
    "/etc/ld.so.cache",
    "/etc/gai.conf",
    "/etc/gitconfig",
    "/etc/group",
    "/etc/host.conf",
    "/etc/hostname",
    "/etc/hosts",
    "/etc/localtime",
    "/etc/machine-id",
    "/etc/nsswitch.conf",
    "/etc/passwd",
    "/etc/resolv.conf",
    "/etc/selinux",
    "/usr/lib/locale",
    "/usr/share/locale",
];
const NO_INPUTS_AT_HOME: [&str; 2] = [".gitconfig", ".config/git"];
const MOST_LINKS: usize = 40;

pub struct Zones {
    /// The longest first.
    tops: Vec<(PathBuf, Zone)>,
    /// That these and the folders above them exist tells a build nothing.
    landmarks: Vec<PathBuf>,
}

/// Much quicker than [`Path::starts_with`], for paths without doubled separators.
pub fn is_in(path: &Path, top: &Path) -> bool {
    let (path, top) = (path.as_os_str().as_encoded_bytes(), top.as_os_str().as_encoded_bytes());
    path.strip_prefix(top).is_some_and(|rest| rest.is_empty() || std::path::is_separator(rest[0].into()) || top == b"/")
}

impl Zones {
    pub fn of(job: &Job, deps: &Path, seal: Option<&Seal>, writable: Vec<PathBuf>) -> Result<Zones> {
        let session = job.session;
        let (layout, home) = (session.layout, session.machine.home.as_ref());
        let paths = |names: &[&str]| Vec::from_iter(names.iter().map(PathBuf::from));
        let ours = vec![session.project.root.clone(), layout.root.clone(), layout.work.clone(), files::cache_dir()?];
        let (users, mut given, no_inputs) = match seal {
            Some(seal) => (paths(&["/tmp"]), seal.given.clone(), Vec::new()),
            None => {
                let users = ["HOME", "TMPDIR", "XDG_CACHE_HOME"].into_iter().filter_map(variable_path).collect();
                let at_home = home.iter().flat_map(|home| NO_INPUTS_AT_HOME.map(|name| home.join(name)));
                (users, vec![deps.to_owned(), layout.shared("")], at_home.chain(paths(&NO_INPUTS)).collect())
            }
        };
        given.extend(job.toolchain()?.map(|toolchain| toolchain.prefix).into_iter().chain([session.program.clone()]));
        given.extend(job.source.iter().filter(|source| source.is_in_place()).map(|source| source.view().to_owned()));
        let landmarks = [&users[..], &ours, &given, &[job.dir.clone(), job.recipe_dir.clone()]].concat();
        let zones = [
            (Zone::Own, [paths(&["/dev", "/proc"]), vec![job.dir.clone()]].concat()),
            (Zone::Given, [given, no_inputs].concat()),
            (Zone::Scratch, writable),
            (Zone::Host, [ours, paths(&[PREFIX]), job.source.iter().map(|it| it.root.clone()).collect()].concat()),
            (Zone::Scratch, [users, paths(&["/tmp", "/var/tmp", "/dev/shm"])].concat()),
        ];
        let spellings = |path: &PathBuf| [path.components().collect(), layout::resolve(path)];
        let tops = zones.iter().flat_map(|(zone, tops)| tops.iter().flat_map(spellings).map(|top| (top, *zone)));
        let mut tops = Vec::from_iter(tops);
        tops.sort_by_key(|(top, _)| std::cmp::Reverse(top.as_os_str().len()));
        tops.dedup_by(|a, b| a.0 == b.0);
        Ok(Zones { tops, landmarks: landmarks.iter().flat_map(spellings).collect() })
    }

    pub fn zone(&self, path: &Path) -> Zone {
        self.tops.iter().find(|(top, _)| is_in(path, top)).map_or(Zone::Host, |(_, zone)| *zone)
    }

    pub fn leads_to_landmark(&self, folder: &Path) -> bool {
        self.landmarks.iter().any(|landmark| is_in(landmark, folder))
    }

    /// `path`, after the resolved `start`, with the symlinks and `..` resolved that lie in the folder `work` or that the
    /// build has made. The rest stays as it is spelled, so that a later check follows the links of that day. `outside`
    /// gives the host's path for a link's target.
    pub fn resolve_in(
        work: &Path,
        is_made: impl Fn(&Path) -> bool,
        start: PathBuf,
        path: &Path,
        follows_last: bool,
        outside: impl Fn(PathBuf) -> PathBuf,
    ) -> PathBuf {
        let parts_of = |path: &Path| VecDeque::from_iter(path.components().map(|part| part.as_os_str().to_owned()));
        let (mut at, mut rest, mut links): (_, VecDeque<OsString>, _) = (start, parts_of(path), 0);
        let is_own = |path: &Path| is_in(path, work) || is_made(path);
        while let Some(part) = rest.pop_front() {
            match part.to_str() {
                Some(".") => {}
                Some("..") if is_own(&at) || is_in(work, &at) => drop(at.pop()),
                _ => at.push(part),
            }
            if is_own(&at)
                && (follows_last || !rest.is_empty())
                && links < MOST_LINKS
                && let Ok(target) = std::fs::read_link(&at)
            {
                at.pop();
                links += 1;
                rest = parts_of(&outside(target)).into_iter().chain(rest).collect();
            }
        }
        at
    }
}
