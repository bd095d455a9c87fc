//! Archives, stores and views of a folder, made without the program under test where that can be done.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::windows::fs::{OpenOptionsExt, symlink_file};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use flate2::write::GzEncoder;
use tar::{EntryType, Header};

use crate::support::{Outcome, REPOSITORY, Sandbox};

/// Contents by name.
type Files = BTreeMap<String, Vec<u8>>;

pub enum Member<'a> {
    Text(&'a str, &'a str),
    Program(&'a str, &'a str),
    Symlink(&'a str, &'a str),
    Hardlink(&'a str, &'a str),
}

/// Of an artifact whose one basedir is `s`.
pub const MANIFEST: Member = Member::Text("artifact_manifest.txt", "s\n");
pub const MTIME: u64 = 1_000_000_000;

/// With its drive, which a path that was compiled in on Linux lacks.
pub fn repository() -> PathBuf {
    std::path::absolute(REPOSITORY).unwrap()
}

/// Beyond `MAX_PATH` wherever it is put.
pub fn long_name() -> String {
    ["d", "e", "f", "g"].map(|letter| letter.repeat(80)).join("/")
}

/// Whether this user, on this system, gets a symlink by asking for one.
pub fn makes_symlinks() -> bool {
    let dir = tempfile::tempdir().unwrap();
    symlink_file("target", dir.path().join("link")).is_ok() && dir.path().join("link").is_symlink()
}

impl Sandbox {
    /// Writes a `.tar.gz` with the names exactly as given, and gives its SHA-256.
    pub fn tarball(&self, name: &str, members: &[Member]) -> String {
        let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), flate2::Compression::fast()));
        for member in members {
            let (kind, mode, path, content, target) = match *member {
                Member::Text(path, content) => (EntryType::Regular, 0o644, path, content, ""),
                Member::Program(path, content) => (EntryType::Regular, 0o755, path, content, ""),
                Member::Symlink(path, target) => (EntryType::Symlink, 0o777, path, "", target),
                Member::Hardlink(path, target) => (EntryType::Link, 0o644, path, "", target),
            };
            let names = [("path", path), ("linkpath", target)].into_iter().filter(|(_, it)| !it.is_empty());
            tar.append_pax_extensions(names.map(|(key, it)| (key, it.as_bytes()))).unwrap();
            let mut header = Header::new_ustar();
            header.set_entry_type(kind);
            header.set_mode(mode);
            header.set_mtime(MTIME);
            header.set_size(content.len() as u64);
            tar.append_data(&mut header, "see-pax", content.as_bytes()).unwrap();
        }
        let bytes = tar.into_inner().unwrap().finish().unwrap();
        self.write(name, &bytes);
        build_tools::hash::Digest::of(&bytes).to_string()
    }

    /// The content of each file below `dir`, through links, but for those of a prefix's record.
    pub fn files(&self, dir: &str) -> Files {
        let mut files = files_in(&self.path(dir));
        files.retain(|name, _| !name.starts_with(".rockwright/"));
        files
    }

    /// The names of [`Sandbox::files`] on one line, as the disk spells them.
    pub fn names(&self, dir: &str) -> String {
        Vec::from_iter(self.files(dir).into_keys()).join(" ")
    }

    pub fn remove(&self, relative: &str) -> &Sandbox {
        fs::remove_file(self.path(relative)).or_else(|_| fs::remove_dir_all(self.path(relative))).unwrap();
        self
    }

    /// Opens a file as most Windows programs do: others may read it, but neither move nor delete it.
    pub fn hold(&self, relative: &str) -> File {
        const FILE_SHARE_READ: u32 = 1;
        File::options().read(true).share_mode(FILE_SHARE_READ).open(self.path(relative)).unwrap()
    }

    pub fn protect(&self, relative: &str) -> &Sandbox {
        let mut permissions = self.path(relative).metadata().unwrap().permissions();
        permissions.set_readonly(true);
        fs::set_permissions(self.path(relative), permissions).unwrap();
        self
    }

    /// Changes a file so that neither its size nor its modification time shows it.
    pub fn edit_unseen(&self, relative: &str, content: &str) {
        let before = self.path(relative).metadata().unwrap();
        assert_eq!(before.len(), content.len() as u64);
        self.write(relative, content);
        let file = File::options().write(true).open(self.path(relative)).unwrap();
        file.set_modified(before.modified().unwrap()).unwrap();
    }

    /// A component that installs the folder `parts/<name>` as it is.
    pub fn copied_component(&self, name: &str, deps: &[&str]) -> &Sandbox {
        let recipe = "builder = 'script'\nsteps = [{ copy = '@source@', to = '.' }]\n";
        self.component(name, deps, &format!("source = {{ path = '{name}' }}\n{recipe}"))
    }

    pub fn install(&self, args: &str) -> Outcome {
        self.run(&format!("install --output-dir p {args}"))
    }
}

fn files_in(dir: &Path) -> Files {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(dir).unwrap_or_else(|error| panic!("{}: {error}", dir.display())) {
        let path = entry.unwrap().path();
        let name = path.file_name().unwrap().to_str().unwrap();
        if path.is_dir() {
            files.extend(files_in(&path).into_iter().map(|(below, content)| (format!("{name}/{below}"), content)));
        } else {
            files.insert(name.to_owned(), fs::read(&path).unwrap());
        }
    }
    files
}

/// `tool` needs `core`. Between the versions, one and two, files change, come and go, and a file becomes a folder.
pub fn project(version: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copied_component("core", &[]).copied_component("tool", &["core"]);
    sandbox.write("parts/core/bin/core.dll", "core").write("parts/core/include/core.h", "header");
    let turns = if version == "one" { "share/turns" } else { "share/turns/folder" };
    for name in ["bin/tool.exe", "share/zähler", turns, &format!("share/only-{version}")] {
        sandbox.write(&format!("parts/tool/{name}"), version);
    }
    sandbox
}

/// Holds the stores `one` and `two` of [`project`], which are built once for all tests.
pub fn with_stores() -> Sandbox {
    static STORES: OnceLock<[(&str, Files); 2]> = OnceLock::new();
    let build = |version| {
        let project = project(version);
        project.build("");
        (version, project.files("build/artifacts"))
    };
    let sandbox = Sandbox::new();
    for (version, files) in STORES.get_or_init(|| ["one", "two"].map(build)) {
        for (name, content) in files {
            sandbox.write(&format!("{version}/{name}"), content);
        }
    }
    sandbox
}

/// The same, with version one in the prefix `p`.
pub fn installed() -> Sandbox {
    let sandbox = with_stores();
    sandbox.install("--from one").ok();
    sandbox
}

/// `prefix` holds this version of [`project`] and nothing else, and its record agrees.
#[track_caller]
pub fn assert_holds(sandbox: &Sandbox, prefix: &str, version: &str) {
    let parts = project(version);
    let mut expected = parts.files("parts/tool");
    expected.insert("bin/core.dll".to_owned(), b"core".to_vec());
    assert_eq!(sandbox.files(prefix), expected);
    crate::support::Run::run(sandbox.rockwright("verify").arg(sandbox.path(prefix))).ok();
}
