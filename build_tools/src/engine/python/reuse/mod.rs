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

use self::invocation::Invocation;
use crate::base::hash::{Digest, Hasher};
use crate::base::tree::{Fingerprint, Snapshot};
use crate::base::{depfile, files, os, process};
use crate::engine::builders::staleness;
use crate::engine::unit::Job;

/// Under this name our program wraps the compiler.
pub const PROGRAM: &str = "rockwright-reuse";
pub const MEMORY_VARIABLE: &str = "ROCKWRIGHT_OBJECTS";
pub const BUILD_VARIABLE: &str = "ROCKWRIGHT_BUILD_FOLDER";
pub const HEADERS_VARIABLE: &str = "ROCKWRIGHT_HEADER_NAMES";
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

pub fn memory_dir(job: &Job) -> PathBuf {
    job.dir.join("objects").join(job.setup.key().short())
}

/// Changes when a header comes or goes, which may change what an `#include` finds.
pub fn header_names(job: &Job, deps: &Snapshot) -> Digest {
    let mut hasher = Hasher::default();
    let own = job
        .source
        .iter()
        .flat_map(|source| source.snapshot())
        .flat_map(|it| it.entries.keys())
        .filter(|name| staleness::is_header(name));
    own.chain(deps.entries.keys()).for_each(|name| hasher.field(name));
    hasher.finish()
}

/// Drops the objects of other compilers and flags, or with `--rebuild` all.
pub fn forget_stale_objects(job: &Job) -> Result<()> {
    let mut others = fs::read_dir(job.dir.join("objects")).into_iter().flatten().flatten().map(|entry| entry.path());
    others.try_for_each(|dir| if dir == memory_dir(job) && !job.is_forced() { Ok(()) } else { files::remove(&dir) })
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
        let paths = paths.filter(|path| path.is_relative() || path.starts_with(component_dir));
        let names: Vec<String> = paths.map(|path| depfile::escape(&path.to_string_lossy())).collect();
        let phony: String = names.iter().skip(1).map(|name| format!("{name}:\n")).collect();
        let rule = format!("{}: {}\n{phony}", self.local(&invocation.target).display(), names.join(" \\\n "));
        Ok(fs::write(self.local(&invocation.depfile), rule)?)
    }
}

/// Copies the subfolders of the build folder `from`, but for `except`, with their time stamps and with their text
/// files speaking of `to`.
pub fn copy_folders(from: &Path, to: &Path, except: &[PathBuf]) -> Result<()> {
    let old_path = AhoCorasick::new([from.as_os_str().as_encoded_bytes()])?;
    let is_wanted = |entry: &walkdir::DirEntry| {
        let is_excepted = except.iter().any(|subdir| entry.path() == from.join(subdir));
        !is_excepted && (entry.depth() != 1 || entry.file_type().is_dir())
    };
    for entry in walkdir::WalkDir::new(from).min_depth(1).into_iter().filter_entry(is_wanted) {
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
                    &target.strip_prefix(from).map_or(target.clone(), |rest| to.join(rest)),
                    &copy,
                )?);
            }
            let mut bytes = files::read(entry.path())?;
            if !bytes.contains(&0) {
                bytes = old_path.replace_all_bytes(&bytes, &[to.as_os_str().as_encoded_bytes()]);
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
