//! Sharing work between a build's Python variants: whole folders where Python plays no part, and single objects
//! wherever what differs between the variants cannot have reached them.

mod difference;
mod invocation;

use std::ffi::OsString;
use std::fs;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use aho_corasick::AhoCorasick;
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use self::invocation::Invocation;
use crate::base::hash::Digest;
use crate::base::tree::Fingerprint;
use crate::base::{depfile, files, os, process};
use crate::engine::build_env::BuildEnv;
use crate::engine::observe::inputs::Observations;
use crate::model::project::recipe::PythonVariants;

/// Under this name our program wraps the compiler.
pub const PROGRAM: &str = "rockwright-reuse";
pub const MEMORY_VARIABLE: &str = "ROCKWRIGHT_OBJECTS";
pub const BUILD_VARIABLE: &str = "ROCKWRIGHT_BUILD_FOLDER";
pub const SOURCE_VARIABLE: &str = "ROCKWRIGHT_SOURCE_FOLDER";
const FORMAT: u32 = 1;

/// How an object was made. The variant's build folder is written as [`invocation::BUILD`].
#[derive(Serialize, Deserialize)]
struct Record {
    invocation: Invocation,
    /// The object, in the memory's `blobs`.
    object: Digest,
    read: Vec<(String, Content)>,
}

#[derive(Serialize, Deserialize)]
enum Content {
    /// A file outside the build folder, the same for all variants.
    Shared(Fingerprint),
    /// A file that the build generated; a copy is in `blobs`.
    Generated(Digest),
}

/// The objects that a build's variants have compiled.
struct Memory {
    dir: PathBuf,
    build_dir: String,
}

/// Objects are reused only for the very same source and dependencies, since a depfile does not name all that goes into one.
pub fn memory_dir(env: &BuildEnv) -> PathBuf {
    let job = env.unit.job;
    let source = job.source.as_ref().map(|source| (source.whole, &source.edited_inputs));
    let inputs = Digest::of(format!("{} {source:?}", job.setup.key()));
    job.dir.join("objects").join(inputs.short()).join(env.deps.snapshot.digest().short())
}

/// What the first variant that compiled here read outside. That counts for all that take its objects.
pub fn first_observations(env: &BuildEnv) -> Result<Option<Observations>> {
    files::read_packed(&memory_dir(env).join("observed"), FORMAT)
}

pub fn note_observations(env: &BuildEnv, observations: &Observations) -> Result<()> {
    let file = memory_dir(env).join("observed");
    if env.unit.variant.is_none() || file.exists() { Ok(()) } else { files::write_packed(&file, FORMAT, observations) }
}

/// Drops all objects, unless they are of today's inputs and machine.
pub fn forget_stale_objects(env: &BuildEnv) -> Result<()> {
    let job = env.unit.job;
    let holds = first_observations(env)?.is_some_and(|seen| job.session.machine.holds(&seen));
    if holds && !job.is_forced() { Ok(()) } else { files::remove(&job.dir.join("objects")) }
}

/// The wrapper: `command` is the compiler with its arguments.
pub fn compile(command: &[OsString]) -> Result<ExitCode> {
    let memory = std::env::var_os(MEMORY_VARIABLE).zip(std::env::var(BUILD_VARIABLE).ok());
    let memory = memory.map(|(dir, build_dir)| Memory { dir: dir.into(), build_dir });
    let Some((memory, invocation)) =
        memory.and_then(|memory| Invocation::parse(command, &memory.build_dir).map(|it| (memory, it)))
    else {
        return process::run_in_place(command);
    };
    let records = memory.dir.join(invocation.output_id());
    for file in fs::read_dir(&records).into_iter().flatten().flatten() {
        if let Ok(Some(record)) = files::read_packed::<Record>(&file.path(), FORMAT)
            && difference::is_harmless(&memory, &record, &invocation).unwrap_or(false)
            && let Some(object) = memory.blob(record.object)
        {
            files::write(&memory.local(&invocation.object), object)?;
            memory.write_depfile(&invocation, &record)?;
            return Ok(ExitCode::SUCCESS);
        }
    }
    // System headers too may test a macro, so the compiler must list them.
    let command: Vec<OsString> =
        command.iter().map(|arg| if arg == "-MMD" { "-MD".into() } else { arg.clone() }).collect();
    let outcome = process::run_in_place(&command)?;
    if outcome == ExitCode::SUCCESS
        && let Ok(record) = memory.record(invocation)
    {
        memory.write_depfile(&record.invocation, &record)?;
        files::write_packed(&records.join(Digest::of(&memory.build_dir).short()), FORMAT, &record)?;
    }
    Ok(outcome)
}

impl Memory {
    /// The path that `name` has in this variant.
    fn local(&self, name: &str) -> PathBuf {
        name.replace(invocation::BUILD, &self.build_dir).into()
    }

    fn blob(&self, digest: Digest) -> Option<Vec<u8>> {
        fs::read(self.dir.join("blobs").join(digest.to_string())).ok().filter(|bytes| Digest::of(bytes) == digest)
    }

    fn keep(&self, path: &Path) -> Result<Digest> {
        let bytes = files::read(path)?;
        let digest = Digest::of(&bytes);
        let blob = self.dir.join("blobs").join(digest.to_string());
        if !blob.exists() {
            files::write(&blob, bytes)?;
        }
        Ok(digest)
    }

    fn record(&self, invocation: Invocation) -> Result<Record> {
        let mut read = Vec::new();
        for name in depfile::prerequisites(&fs::read_to_string(self.local(&invocation.depfile))?) {
            let name = name.replace(&self.build_dir, invocation::BUILD);
            let path = self.local(&name);
            let content = match path.is_relative() || path.starts_with(&self.build_dir) {
                true => Content::Generated(self.keep(&path)?),
                false => Content::Shared(Fingerprint::of_path(&path).context("a header is gone")?),
            };
            read.push((name, content));
        }
        Ok(Record { object: self.keep(&self.local(&invocation.object))?, invocation, read })
    }

    /// make needs only the files of the build; a change of the host's starts a new build folder.
    fn write_depfile(&self, invocation: &Invocation, record: &Record) -> Result<()> {
        let component_dir = Path::new(&self.build_dir).ancestors().nth(3).unwrap_or(Path::new("/"));
        let paths = record.read.iter().map(|(name, _)| self.local(name));
        let source = std::env::var_os(SOURCE_VARIABLE);
        let is_in_source = |path: &Path| source.as_ref().is_some_and(|source| path.starts_with(source));
        let paths = paths.filter(|path| path.is_relative() || path.starts_with(component_dir) || is_in_source(path));
        let names = Vec::from_iter(paths.map(|path| path.to_string_lossy().into_owned()));
        let rule = depfile::rule(&self.local(&invocation.target).to_string_lossy(), &names);
        Ok(fs::write(self.local(&invocation.depfile), rule)?)
    }
}

/// Whether `file` is an Autoconf cache that has asked nothing about Python, as far as its names tell.
fn is_neutral_cache(file: &Path) -> bool {
    let asks_of_python = |line: &str| line.split('=').next().is_some_and(|name| name.contains("python"));
    fs::read_to_string(file).is_ok_and(|text| !text.to_lowercase().lines().any(asks_of_python))
}

/// Copies what Python does not matter to from the subfolders of the build folder `from`, with its time stamps and with
/// its text files speaking of this unit's.
pub fn copy_folders(env: &BuildEnv, from: &Path, variants: &PythonVariants) -> Result<()> {
    let to = env.unit.build_dir();
    let (old, new) = (env.spelled(from), env.spelled(&to));
    let old_path = AhoCorasick::new([old.as_os_str().as_encoded_bytes()])?;
    let is_wanted = |entry: &DirEntry| {
        let is_excepted = variants.subdirs.iter().any(|subdir| entry.path() == from.join(subdir));
        !is_excepted && (entry.depth() != 1 || entry.file_type().is_dir())
    };
    let caches = variants.subdirs.iter().map(|subdir| from.join(subdir).join("config.cache"));
    let caches = caches.filter(|file| variants.same_configure_cache && is_neutral_cache(file)).flat_map(WalkDir::new);
    for entry in WalkDir::new(from).min_depth(1).into_iter().filter_entry(is_wanted).chain(caches) {
        let entry = entry?;
        let copy = to.join(entry.path().strip_prefix(from)?);
        let made = || -> Result<()> {
            if entry.file_type().is_dir() {
                return files::create_dir(&copy);
            }
            files::remove(&copy)?;
            if entry.file_type().is_symlink() {
                let target = fs::read_link(entry.path())?;
                return Ok(os::symlink(
                    &target.strip_prefix(&old).map_or(target.clone(), |rest| new.join(rest)),
                    &copy,
                )?);
            }
            let mut bytes = files::read(entry.path())?;
            if !bytes.contains(&0) {
                bytes = old_path.replace_all_bytes(&bytes, &[new.as_os_str().as_encoded_bytes()]);
            }
            // The walk of a single file passes no folder.
            if entry.depth() == 0 {
                files::create_parent(&copy)?;
            }
            fs::write(&copy, bytes)?;
            let metadata = entry.metadata()?;
            File::options().write(true).open(&copy)?.set_modified(metadata.modified()?)?;
            Ok(fs::set_permissions(&copy, metadata.permissions())?)
        };
        made().with_context(|| format!("cannot copy {}", entry.path().display()))?;
    }
    Ok(())
}
