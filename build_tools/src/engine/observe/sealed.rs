//! Observing a sealed build. In a root of its own the kernel keeps it from the host; otherwise these answers do.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use super::inputs::{Input, Observations};
use super::zones::{Zone, is_in};
use super::{Observer, Seen};
use crate::base::parallel::locked;
use crate::base::process::trace::{Answer, Process, Use};
use crate::engine::build_env::seal::{Seal, TOP};
use crate::engine::build_env::text;
use crate::engine::relocate;
use crate::host::sealed::UNWINDER;

/// The host's programs there give way to the toolchain's; see `host/sealed/redirect.c`.
const PROGRAM_FOLDERS: [&str; 2] = ["/bin", "/usr/bin"];

fn gives_way(seal: &Seal, path: &Path) -> bool {
    let is_program = PROGRAM_FOLDERS.iter().any(|folder| path.parent() == Some(Path::new(folder)));
    // Of a script, only the interpreter would be replaced.
    let is_compiled = || crate::base::elf::interpreter(path).is_some();
    is_program
        && is_compiled()
        && path.file_name().and_then(OsStr::to_str).is_some_and(|name| seal.toolchain.tools.has_program(name))
}

/// What a build sought in vain.
#[derive(Default)]
pub struct Missed {
    pub programs: HashSet<String>,
    pub files: HashSet<PathBuf>,
    pub network: bool,
    pub breach: Option<String>,
}

impl Observer<'_> {
    /// Either answers, or gives the host's path to go on with.
    pub(super) fn screen(
        &self,
        seal: &Seal,
        seen: &mut Seen,
        process: &Process,
        (what, path): (Use, &Path),
    ) -> ControlFlow<Answer, PathBuf> {
        let name = path.file_name().filter(|_| path.parent() == Some(&seal.programs));
        if let Some(name) = name.map(|name| text(Path::new(name))).filter(|it| !seal.toolchain.tools.has_program(it)) {
            seen.missed.programs.insert(name);
        }
        let Some(bubblewrap) = seal.bubblewrap() else { return self.hide_host(seal, seen, process, what, path) };
        if let Some(path) = seal.outside_path(path) {
            return ControlFlow::Continue(path);
        }
        let is_in_any = |tops: &[&str]| tops.iter().any(|top| is_in(path, Path::new(top)));
        if Path::new(&process.args[0]) == bubblewrap || is_in_any(&[TOP, "/lib64", "/usr/lib64/gconv", "/dev", "/proc"])
        {
            return ControlFlow::Break(Answer::Allow);
        }
        if what == Use::Read || what == Use::Run || what == Use::Look {
            seen.missed.files.extend((!process.is_loading).then(|| path.to_owned()));
        } else if !what.only_reads()
            && !matches!(what, Use::Remove | Use::Move)
            && !is_in_any(&["/tmp"])
            && path.parent().is_some()
        {
            seen.refused.insert(path.to_owned());
        }
        ControlFlow::Break(Answer::Allow)
    }

    fn hide_host(
        &self,
        seal: &Seal,
        seen: &mut Seen,
        process: &Process,
        what: Use,
        spelled: &Path,
    ) -> ControlFlow<Answer, PathBuf> {
        let (path, zone) = self.place(seen, spelled, what != Use::LookAtLink);
        let real =
            if path.iter().any(|part| part == "..") { crate::engine::layout::resolve(&path).into() } else { path };
        let is_declared = matches!(zone, Zone::Own | Zone::Given)
            || seal.recipe_files.as_ref().is_some_and(|folder| is_in(&real, folder))
            || (zone == Zone::Scratch && seen.outside.is_made(&real));
        if what == Use::Run && is_declared {
            let interpreter = super::programs::Program::read(&real).and_then(|it| it.interpreter);
            let is_loader =
                |path: &Path| relocate::is_system_library(&text(Path::new(path.file_name().unwrap_or_default())));
            let is_hosts = |it: &PathBuf| !gives_way(seal, it) && !is_loader(it) && self.zones.zone(it) == Zone::Host;
            if let Some(interpreter) = interpreter.filter(is_hosts) {
                seen.missed.files.insert(interpreter);
                return ControlFlow::Break(Answer::Absent);
            }
        }
        let is_new_temporary = || real.parent() == Some(Path::new("/tmp")) && real.symlink_metadata().is_err();
        // A write to the host is refused further on, with its own message.
        if is_declared || (!what.only_reads() && (zone == Zone::Host || is_new_temporary())) {
            return ControlFlow::Continue(spelled.to_owned());
        }
        let is_on_the_way =
            self.zones.leads_to_landmark(&real) || PROGRAM_FOLDERS.iter().any(|it| is_in(Path::new(it), &real));
        let is_of_libc = || {
            let name = text(Path::new(real.file_name().unwrap_or_default()));
            let is_hosts_program =
                self.zones.zone(process.program()) == Zone::Host || process.program() == self.job.session.program;
            name == "ld.so.cache" || relocate::is_of_glibc(&name) || is_hosts_program || real.is_dir()
        };
        let is_of_glibc_later = real.ends_with(UNWINDER) || real.iter().any(|part| part == "gconv");
        let is_visible = match what {
            Use::List => is_in(&self.job.dir, &real) && seen.trying.contains(&process.id),
            Use::Create => real.is_dir() && is_on_the_way,
            _ => {
                (is_on_the_way && real.is_dir())
                    || (what != Use::Read && gives_way(seal, &real))
                    || is_of_glibc_later
                    || (process.is_loading && is_of_libc())
            }
        };
        if !is_visible && !process.is_loading {
            seen.missed.files.insert(spelled.to_owned());
        }
        ControlFlow::Break(if is_visible { Answer::Allow } else { Answer::Absent })
    }

    /// Nothing beyond the build's own folders is listening.
    pub(super) fn screen_connection(&self, seal: &Seal, socket: Option<&Path>) -> Answer {
        locked(&self.seen).missed.network |= socket.is_none();
        let is_own = socket.is_some_and(|socket| self.zones.zone(socket) == Zone::Own);
        if is_own || seal.bubblewrap().is_some() { Answer::Allow } else { Answer::Unreachable }
    }

    /// The key covers all that a sealed build can see, but for these.
    pub(super) fn keep_project_inputs(&self, seal: &Seal, observations: &mut Observations) {
        let session = self.job.session;
        let is_declared = |name: &str| {
            let path = session.machine.path_of(name);
            name.starts_with("@/")
                && !is_in(&path, &session.layout.work)
                && seal.recipe_files.iter().any(|it| is_in(&path, it))
        };
        observations.inputs.retain(|(input, _)| *input == Input::Processor || input.path().is_some_and(is_declared));
    }

    /// Why a build without a root of its own may have reached the host.
    pub fn breach(&self) -> Option<String> {
        locked(&self.seen).missed.breach.take()
    }

    /// Keeps the result out of the shared cache.
    pub fn withhold(&self, why: String) {
        locked(&self.seen).inherited.gap.get_or_insert(why);
    }

    pub fn take_missed(&self) -> Missed {
        std::mem::take(&mut locked(&self.seen).missed)
    }
}
