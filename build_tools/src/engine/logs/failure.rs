//! Turns a failed step into a short message: the first real error, the log, and the command to try again.

use std::collections::VecDeque;
use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use anyhow::{Result, bail, ensure};

use super::paths::{Paths, diagnostics_of};
use crate::base::process::trace;
use crate::base::{os, process};
use crate::engine::build_env::{BuildEnv, text, undeclared};
use crate::engine::relocate::PREFIX;

const LINE_LIMIT: usize = 400;
const OF_THE_MACHINE: [&str; 5] = [
    "No space left on device",
    "Disk quota exceeded",
    "Killed signal terminated",
    "memory exhausted",
    "Cannot create temporary",
];
const SIGNS: [&str; 12] = [
    "error: ",
    "ERROR: ",
    "CMake Error",
    "undefined reference",
    "multiple definition",
    "cannot find -l",
    "No rule to make target",
    "No space left",
    // pkgconf and pkg-config, on a dependency that is too old.
    "required version is",
    "but version of",
    ": not found",
    ": command not found",
];

#[derive(Debug)]
pub struct StepFailed {
    message: String,
    pub step: String,
    /// make itself was killed, or a nested configure script failed and may have cached what made it fail.
    pub spoils_folder: bool,
    /// A compiler or linker found fault with the code, so the machine is not to blame.
    pub is_of_source: bool,
}

impl fmt::Display for StepFailed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for StepFailed {}

/// `line` without the terminal's codes, which `-fdiagnostics-color=always` puts there.
pub fn without_colour(line: &str) -> String {
    let mut pieces = line.split("\x1b[");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |plain, piece| plain + piece.split_once(|c: char| c.is_ascii_alphabetic()).unwrap_or_default().1)
}

/// Each cut at `limit` characters.
pub fn lines(path: &Path, limit: usize) -> impl Iterator<Item = String> + use<> {
    let pieces = File::open(path).into_iter().flat_map(|file| BufReader::new(file).split(b'\n').map_while(Result::ok));
    pieces.map(move |bytes| without_colour(&String::from_utf8_lossy(&bytes)).trim_end().chars().take(limit).collect())
}

/// The first error with what belongs to it, or else the log's last lines.
fn first_error(log: &Path) -> Vec<String> {
    let mut last = VecDeque::new();
    let mut missing_program = None;
    let mut rest = lines(log, LINE_LIMIT).filter(|line| !line.starts_with("$ ") && !line.starts_with("running: "));
    while let Some(line) = rest.next() {
        let is_noise = line.starts_with("checking ") || line.contains("warning: ");
        match SIGNS.iter().find(|sign| !is_noise && line.contains(**sign)) {
            Some(&"CMake Error") => {
                let body =
                    rest.take_while(|line| line.is_empty() || line.starts_with(' ')).filter(|line| !line.is_empty());
                let mut body: Vec<String> = body.take(200).collect();
                // A failed compiler check quotes a whole build before the compiler's complaint.
                let complaint = body.iter().skip(8).find(|line| SIGNS.iter().any(|sign| line.contains(sign))).cloned();
                body.truncate(if complaint.is_some() { 3 } else { 8 });
                return [line].into_iter().chain(body).chain(complaint).collect();
            }
            // Scripts try programs that may be absent, so this counts only if nothing clearer follows.
            Some(&(": not found" | ": command not found")) => missing_program = Some(line.clone()),
            Some(_) => return vec![line],
            None => {}
        }
        last.extend(Some(line).filter(|line| !line.is_empty()));
        last.drain(..last.len().saturating_sub(5));
    }
    missing_program.into_iter().filter(|line| !last.contains(line)).chain(last.iter().cloned()).collect()
}

/// The `config.log` that records the failure `message`, and the compiler's last complaint in it.
fn config_log(build_dir: &Path, message: &str) -> Option<(PathBuf, Option<String>)> {
    let logs =
        walkdir::WalkDir::new(build_dir).max_depth(4).into_iter().flatten().filter(|it| it.file_name() == "config.log");
    logs.map(walkdir::DirEntry::into_path).find_map(|log| {
        let mut complaint = None;
        let mut rest = lines(&log, LINE_LIMIT);
        let found = rest.any(|line| {
            let is_it = line.starts_with("configure:") && line.ends_with(message);
            if line.starts_with("configure:") && line.contains(": checking ") {
                complaint = None;
            } else if !is_it && complaint.is_none() && SIGNS.iter().any(|sign| line.contains(sign)) {
                complaint = Some(line);
            }
            is_it
        });
        found.then_some((log, complaint))
    })
}

/// `path` from the current folder, if it lies below it.
pub fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here).unwrap_or(path).display().to_string()
}

/// Fails if the step did, or if it has lost files by ignoring DESTDIR.
pub fn judge(env: &BuildEnv, step: &str, status: ExitStatus) -> Result<()> {
    let (prefix, refused) = (Path::new(PREFIX), env.observer.take_refused());
    // Install rules call ldconfig for the prefix's sake, and go on when it fails.
    let refused =
        Vec::from_iter(refused.into_iter().filter(|path| {
            !path.to_string_lossy().contains("/ld.so.cache") && !path.starts_with("/var/cache/ldconfig")
        }));
    let mut said = Vec::new();
    if let Some(breach) = env.observer.breach() {
        bail!("{step} may have reached the host, because {breach}\n  {}", crate::host::sealed::isolation::STRONGER);
    }
    // Where no write can be refused, root's ends up there.
    let is_stray = refused.iter().any(|path| path.starts_with(prefix) || prefix.starts_with(path));
    let is_stray = is_stray || (trace::obstacle().is_some() && prefix.exists());
    let is_read_in_place =
        |path: &Path| env.unit.job.source.iter().any(|it| it.is_in_place() && path.starts_with(it.view()));
    if is_stray {
        said.push(format!(
            "a rule writes to {PREFIX} itself; make it honour DESTDIR, and remove that folder if it exists"
        ));
    } else if let Some(first) = refused.iter().find(|path| is_read_in_place(path)) {
        said.push(format!("nothing may be written into your tree, so the build was kept from {}", shown(first)));
        said.push(format!("if it must write there, drop --in-place {}, and it gets a copy", env.unit.job.component));
    } else if let Some(first) = refused.first() {
        let more = if refused.len() > 1 { format!(" and {} more", refused.len() - 1) } else { String::new() };
        said.push(format!("the build may not write outside its folders, and was kept from {}{more}", shown(first)));
        let folder = first.parent().unwrap_or(first).display();
        said.extend(env.seal.is_none().then(|| format!("if it must, add `writable = [\"{folder}\"]` to its recipe")));
    }
    ensure!(status.success() && !is_stray, diagnose(env, step, status, said));
    if !said.is_empty() {
        env.unit.job.session.report.warn(&format!("{}: {}", env.unit.task(), said.join("\n  ")));
    }
    Ok(())
}

/// A configure script takes a test that the machine made fail for a missing feature, and goes on.
pub fn check_configure_logs(env: &BuildEnv) -> Result<()> {
    let logs = walkdir::WalkDir::new(env.unit.build_dir()).max_depth(4).into_iter().flatten();
    for log in logs.filter(|it| env.unit.job.builder.configure_logs().iter().any(|name| it.file_name() == *name)) {
        if let Some(line) = lines(log.path(), LINE_LIMIT)
            .filter(|line| !line.starts_with("| "))
            .find(|line| OF_THE_MACHINE.iter().any(|sign| line.contains(sign)))
        {
            let (task, log) = (env.unit.task(), shown(log.path()));
            let message = format!(
                "{task}: a test of the configuration was cut short\n  {log}: {line}\n  free disk space or memory, and run the command again"
            );
            bail!(StepFailed { message, step: "configure".to_owned(), spoils_folder: true, is_of_source: false });
        }
    }
    Ok(())
}

fn diagnose(env: &BuildEnv, step: &str, status: ExitStatus, refusals: Vec<String>) -> StepFailed {
    let (unit, log) = (env.unit, env.log(step));
    let mut details = first_error(&log);
    let configure_error = details.iter().find_map(|line| Some(line.strip_prefix("configure: ")?.to_owned()));
    if let Some((path, complaint)) = configure_error.as_ref().and_then(|message| config_log(&unit.build_dir(), message))
    {
        details.push(format!("{}: {}", shown(&path), complaint.as_deref().unwrap_or("has the details")));
    }
    let undeclared = undeclared::remedies(env, &details);
    let mut paths = Paths::new(env);
    details.iter_mut().for_each(|line| *line = paths.map(line).0);
    // A template's error stands in a system header, and only its context names the code to mend.
    let first = diagnostics_of(env, step)
        .into_iter()
        .find(|it| it.is_error && details.first().is_some_and(|line| it.head.starts_with(line)));
    if let Some(source) = &unit.job.source {
        let root = text(&source.root);
        let context = first
            .iter()
            .filter(|it| !it.head.starts_with(&root))
            .flat_map(|it| it.lines.iter().take_while(|line| **line != it.head));
        details.extend(context.filter(|line| line.starts_with(&root)).last().cloned());
        details.iter_mut().for_each(|line| {
            *line =
                line.replace(&root, &Some(shown(&source.root)).filter(|it| !it.is_empty()).unwrap_or(".".to_owned()))
        });
    }
    let says = |signs: &[&str]| details.iter().any(|line| signs.iter().any(|sign| line.contains(sign)));
    // bubblewrap passes a signal on as a shell does.
    let signal = os::fatal_signal(status)
        .or(status.code().filter(|code| env.seal.is_some() && *code > 128).map(|code| code - 128));
    let spoils_folder = configure_error.is_some() || signal.is_some() || says(&OF_THE_MACHINE);
    let is_of_source = says(&[": error: ", "fatal error: ", "undefined reference", "multiple definition"]);
    if signal == Some(9) || details.iter().any(|line| line.contains("Killed")) {
        details.push("a process was killed, most often for lack of memory; try fewer jobs with -j".to_owned());
    }
    details.extend(undeclared.into_iter().chain(refusals));
    details.push(format!("log:   {}", shown(&log)));
    details.push(format!("retry: {}", unit.job.session.options.retry));
    let message = format!("{}: {step} failed ({})\n  {}", unit.task(), process::describe(status), details.join("\n  "));
    StepFailed { message, step: step.to_owned(), spoils_folder, is_of_source }
}
