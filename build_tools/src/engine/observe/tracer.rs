//! Answers a tool's system calls, and tells those that use an input from the habits of make, Python and the loader.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::Observer;
use super::inputs::Input;
use super::zones::{Zone, is_in};
use crate::base::parallel::locked;
use crate::base::process::trace::{Answer, Process, Tracer, Use};
use crate::engine::build_env::text;
use crate::engine::builders::compile_commands::CompileCommand;
use crate::engine::builders::staleness;
use crate::engine::layout;

/// What autoconf and CMake call the files of their tests.
const TRIALS: [&str; 3] = ["conftest", "cmTC_", "CMakeCCompilerId"];

impl Tracer for Observer<'_> {
    fn uses(&self, process: &Process, what: Use, path: &Path) -> Answer {
        let seen = &mut *locked(&self.seen);
        if seen.configuring.contains(&process.id) {
            seen.last_sign_of_configure = Some(Instant::now());
        }
        let screened = match self.seal.as_ref().map(|seal| self.screen(seal, seen, process, (what, path))) {
            Some(ControlFlow::Break(answer)) => return answer,
            other => other.and_then(ControlFlow::continue_value),
        };
        let path = screened.as_deref().unwrap_or(path);
        if !what.only_reads() {
            return self.write(seen, process, what, path);
        }
        // Python only looks at a module whose bytecode it has.
        let is_module = what == Use::Look && path.as_os_str().as_encoded_bytes().ends_with(b".py");
        let what = if is_module && !process.args[0].ends_with("make") { Use::Read } else { what };
        // LD_LIBRARY_PATH is there for the programs that the build makes. The host's must keep their own libraries.
        if process.is_loading && is_in(path, self.deps) {
            let program = process.program();
            let is_made = match self.has_own_root() {
                true => !is_in(program, Path::new(crate::host::sealed::INSIDE)),
                false => is_in(program, &self.job.session.layout.work) || seen.outside.is_made(program),
            };
            if !is_made {
                return Answer::Absent;
            }
        }
        let (path, zone) = self.place(seen, path, what != Use::LookAtLink);
        // make lists the folder of each header in a depfile, to see whether it could make that header.
        if matches!(zone, Zone::Host | Zone::Scratch) && process.args[0].ends_with("make") {
            if what == Use::List && seen.last_look.get(&process.id).is_some_and(|it| layout::resolve(it) == *path) {
                return Answer::Allow;
            }
            if what == Use::Look && seen.outside.was_read(&path) && staleness::is_header(&text(&path)) {
                seen.last_look.extend(path.parent().map(|folder| (process.id, folder.to_owned())));
            }
        }
        // A test of `getcwd` finds its way up by listing every folder above it. At a mount point it looks at each entry.
        let is_above = |folder: &Path| is_in(&self.job.dir, folder);
        if what == Use::List && is_above(&path) && seen.trying.contains(&process.id) {
            seen.climbing.insert(process.id);
            return Answer::Allow;
        }
        if what == Use::LookAtLink && seen.climbing.contains(&process.id) && path.parent().is_some_and(is_above) {
            return Answer::Allow;
        }
        self.note(seen, Some(process), what, &path, zone);
        Answer::Allow
    }

    fn connects(&self, process: &Process, socket: Option<&Path>) -> Answer {
        if let Some(seal) = &self.seal {
            return self.screen_connection(seal, socket);
        }
        let is_harmless = |socket: &Path| {
            let is_served = socket == Path::new("") || socket.exists();
            !is_served || matches!(self.zones.zone(socket), Zone::Own | Zone::Given)
        };
        // The others preprocess here, but sccache's server reads the headers for its client.
        let is_launchers = self.is_launcher(process) && !process.is("sccache");
        if !is_launchers && !socket.is_some_and(is_harmless) {
            let name = process.program().file_name().unwrap_or_default().display();
            self.misses(&format!("its {name} had a server or the network do part of the work"));
        }
        Answer::Allow
    }

    fn starts(&self, process: &Process) {
        let seen = &mut *locked(&self.seen);
        if process.args.iter().any(|arg| arg.starts_with("-m") && arg.ends_with("=native") || arg == "-xHost") {
            seen.outside.add(&self.job.session.machine, Input::Processor);
        }
        if process.args.iter().take(2).any(|arg| arg.ends_with("/configure")) {
            seen.configuring.insert(process.id);
        }
        if process.args.iter().any(|arg| TRIALS.iter().any(|name| arg.contains(name))) {
            seen.trying.insert(process.id);
        } else {
            let outside = |path: PathBuf| self.seal.as_ref().and_then(|seal| seal.outside_path(&path)).unwrap_or(path);
            // A launcher comes first, and may start the compiler with other arguments.
            for (name, command) in CompileCommand::of_process(self.job, process, outside) {
                seen.compilations.entry(name).or_insert(command);
            }
        }
    }

    fn ends(&self, id: u32) {
        let seen = &mut *locked(&self.seen);
        seen.configuring.remove(&id);
        seen.trying.remove(&id);
        seen.climbing.remove(&id);
        seen.last_look.remove(&id);
    }

    fn misses(&self, why: &str) {
        if !self.has_own_root() {
            locked(&self.seen).missed.breach = self.seal.as_ref().map(|_| why.to_owned());
            self.withhold(why.to_owned());
        }
    }

    fn kills(&self) {
        locked(&self.seen).was_killed = true;
    }
}
