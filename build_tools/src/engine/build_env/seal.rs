//! What one sealed build can see, and under which paths.
//!
//! The engine speaks of the host's paths throughout. In a root of its own a build has them at constant places, so
//! commands are translated on the way in, and what the tools say and do on the way out.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Result;

use super::text;
use crate::base::{files, tree};
use crate::engine::unit::Job;
use crate::engine::{Session, helpers};
use crate::host::sealed::{self, Isolation, Toolchain};

pub const TOP: &str = "/sealed";
const WORK: &str = "/sealed/work";
const PROJECT: &str = "/sealed/project";

pub struct Seal<'a> {
    pub toolchain: &'a Toolchain,
    job: &'a Job<'a>,
    /// The host's folders that the build may read, beside its own.
    pub given: Vec<PathBuf>,
    /// The part of the project that its recipe refers to.
    pub recipe_files: Option<PathBuf>,
    /// The folder of its PATH, as it knows that.
    pub programs: PathBuf,
    /// A path of the host and its constant one, each before the folders above it.
    places: Vec<(String, String)>,
}

/// A path of the build folder as builds see it, and so as it may stand in their files.
pub fn as_seen(session: &Session, path: &Path) -> PathBuf {
    let has_root = session.host.sealed.as_ref().is_some_and(|it| matches!(it.isolation, Isolation::Namespaces(_)));
    let rest = path.strip_prefix(&session.layout.work).ok().filter(|_| has_root);
    rest.map_or(path.to_owned(), |rest| Path::new(WORK).components().chain(rest.components()).collect())
}

impl<'a> Seal<'a> {
    pub fn of(job: &'a Job<'a>, deps: &Path) -> Option<Seal<'a>> {
        let (session, toolchain) = (job.session, job.session.host.sealed.as_ref()?);
        let further = job.recipe.toolchain.iter().map(|name| &toolchain.further[name]);
        let pythons = toolchain.pythons.values().filter(|_| job.recipe.python.is_some());
        let environments = Vec::from_iter(further.chain(pythons).chain([&toolchain.tools]).filter(|it| it.is_made()));
        let mut given = vec![deps.to_owned(), helpers::dir(session.layout)];
        given.extend(environments.iter().map(|it| it.prefix.clone()));
        let names = |start: &str| job.texts().any(|text| text.contains(start));
        let folder = if names("@recipe_dir@/..") { &session.project.root } else { &job.recipe_dir };
        let recipe_files = names("@recipe_dir@").then(|| folder.components().collect());

        let mut places = vec![
            (text(&session.layout.work), WORK.to_owned()),
            (text(&session.program), format!("{WORK}/_shared/bin/{}", helpers::OURSELVES)),
        ];
        places.extend(recipe_files.iter().map(|_| (text(&session.project.root), PROJECT.to_owned())));
        places.extend(environments.iter().map(|it| (text(&it.prefix), text(&it.inside()))));
        places.sort_by(|a, b| b.0.cmp(&a.0));
        let mut seal = Seal { toolchain, job, given, recipe_files, programs: PathBuf::new(), places };
        seal.programs = seal.inside_path(&toolchain.tools.prefix.join("bin"));
        Some(seal)
    }

    pub fn bubblewrap(&self) -> Option<&Path> {
        match &self.toolchain.isolation {
            Isolation::Namespaces(program) => Some(program),
            Isolation::Filter => None,
        }
    }

    /// In place of all that a build otherwise inherits.
    pub fn variables(&self, temporary: &Path) -> Result<BTreeMap<OsString, OsString>> {
        files::create_dir(temporary)?;
        let fixed =
            [("HOME", sealed::HOME), ("USER", sealed::USER), ("LOGNAME", sealed::USER), ("LC_ALL", "C"), ("TZ", "UTC")];
        // configure would choose among the host's shells, and write its choice into scripts.
        let shells = [("SHELL", "/bin/sh"), ("CONFIG_SHELL", "/bin/sh")];
        // The loader would look for each library in sixteen subfolders.
        let loader = [("LD_HWCAP_MASK", "0")];
        let temporary = if self.bubblewrap().is_some() { "/tmp".to_owned() } else { text(temporary) };
        let paths = [("PATH", text(&self.toolchain.tools.prefix.join("bin"))), ("TMPDIR", temporary)];
        let redirect = self
            .bubblewrap()
            .is_none()
            .then(|| ("LD_PRELOAD", text(&self.toolchain.tools.prefix.join(sealed::REDIRECT))));
        let all = fixed
            .into_iter()
            .chain(shells)
            .chain(loader)
            .map(|(name, value)| (name, value.to_owned()))
            .chain(paths)
            .chain(redirect);
        Ok(all.map(|(name, value)| (name.into(), value.into())).collect())
    }

    /// Without a root of its own, these keep the toolchain's place out of debug information.
    pub fn prefix_maps(&self) -> impl Iterator<Item = String> {
        let of_tools = self.places.iter().filter(|(_, inside)| inside.starts_with(sealed::INSIDE));
        let mut maps =
            Vec::from_iter(of_tools.map(|(host, inside)| (inside, format!("-ffile-prefix-map={host}={inside}"))));
        maps.sort();
        maps.into_iter().map(|(_, map)| map)
    }

    /// The folders of the toolchain, as the build knows them.
    pub fn environments(&self) -> impl Iterator<Item = &str> {
        let of_tools = self.places.iter().filter(|(_, inside)| inside.starts_with(sealed::INSIDE));
        of_tools.map(|(host, inside)| if self.bubblewrap().is_some() { &**inside } else { host })
    }

    /// Whether the host's `path`, which has no symlink in it, is there for the build.
    pub fn shows(&self, path: &Path) -> bool {
        let mut folders = self.given.iter().chain(&self.recipe_files).chain([&self.job.dir]);
        folders.any(|folder| path.starts_with(crate::engine::layout::resolve(folder)))
    }

    /// `text` with each of the host's paths as the build has it.
    pub fn inside(&self, text: &str) -> String {
        let pairs = self.places.iter().filter(|_| self.bubblewrap().is_some());
        replace_paths(text, &Vec::from_iter(pairs.map(|(host, inside)| (&**host, &**inside))))
    }

    pub fn inside_path(&self, path: &Path) -> PathBuf {
        tree::path_of(&self.inside(&text(path)))
    }

    /// The reverse.
    pub fn outside(&self, text: &str) -> String {
        let pairs = self.places.iter().filter(|_| self.bubblewrap().is_some());
        replace_paths(text, &Vec::from_iter(pairs.map(|(host, inside)| (&**inside, &**host))))
    }

    /// The host's path of what a build in a root of its own has in the build folder or the project.
    pub fn outside_path(&self, path: &Path) -> Option<PathBuf> {
        let (session, _) = (self.job.session, self.bubblewrap()?);
        let tops = [(WORK, &session.layout.work), (PROJECT, &session.project.root)];
        tops.into_iter().find_map(|(inside, host)| Some(host.join(path.strip_prefix(inside).ok()?)))
    }

    /// Turns `command` into one that runs it in the build's root.
    pub fn enclose(&self, command: &mut Command, dir: Option<&Path>) {
        let Some(bubblewrap) = self.bubblewrap() else { return };
        let inside = |word: &OsStr| tree::path_of(&self.inside(&tree::name_of(word))).into_os_string();
        let mut enclosed = Command::new(bubblewrap);
        enclosed
            .stdin(Stdio::null())
            .args(sealed::isolation::namespace_options())
            .args(self.mounts())
            .args(["--remount-ro", "/"]);
        enclosed.args(dir.into_iter().flat_map(|dir| ["--chdir".into(), inside(dir.as_os_str())])).arg("--");
        enclosed.arg(inside(command.get_program())).args(command.get_args().map(inside));
        enclosed.env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, inside(value?)))));
        *command = enclosed;
    }

    fn mounts(&self) -> Vec<OsString> {
        let (tools, mut options) = (&self.toolchain.tools, Vec::from(["--tmpfs", "/tmp"].map(OsString::from)));
        let mut add = |option: &str, from: &Path, to: &Path| options.extend([option.into(), from.into(), to.into()]);
        for folder in self.given.iter().chain(&self.recipe_files) {
            add("--ro-bind", folder, &self.inside_path(folder));
        }
        add("--bind", &self.job.dir, &self.inside_path(&self.job.dir));
        for (file, inside) in helpers::own_files(&self.job.session.program) {
            add("--ro-bind", &file, &inside);
        }
        add("--ro-bind", &tools.prefix.join(sealed::ETC), Path::new("/etc"));
        let (bin, sysroot) = (tools.inside().join("bin"), tools.inside().join(sealed::SYSROOT));
        ["/bin", "/usr/bin"].iter().for_each(|link| add("--symlink", &bin, Path::new(link)));
        ["lib64", "usr/lib64/gconv"]
            .iter()
            .for_each(|name| add("--symlink", &sysroot.join(name), &Path::new("/").join(name)));
        options
    }
}

/// Replaces only whole paths and their beginnings, also after an option as in `-I/x`. The first pair that fits wins.
fn replace_paths(text: &str, pairs: &[(&str, &str)]) -> String {
    let is_of_name = |c: char| c.is_alphanumeric() || "._+-".contains(c);
    let (mut done, mut at) = (String::new(), 0);
    while let Some(start) = text[at..].find('/').map(|offset| at + offset) {
        let before = text[..start].rsplit(|c| !is_of_name(c) && c != '/').next().unwrap_or_default();
        let may_begin = before.chars().all(|c| c == '/') || (before.starts_with('-') && !before.contains('/'));
        let fits = |old: &str| text[start..].strip_prefix(old).is_some_and(|rest| !rest.starts_with(is_of_name));
        let (old, new) = pairs.iter().find(|(old, _)| may_begin && fits(old)).unwrap_or(&("/", "/"));
        done.extend([&text[at..start], new]);
        at = start + old.len();
    }
    done + &text[at..]
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_whole_paths_are_replaced() {
        let replaced = |text| super::replace_paths(text, &[("/src/build/work", "/W"), ("/src", "/P")]);
        assert_eq!(replaced("/src/build/work/a/src:/src -I/src/x A=/src"), "/W/a/src:/P -I/P/x A=/P");
        assert_eq!(replaced("-Wl,-rpath,/src/build/workshop file:///src"), "-Wl,-rpath,/P/build/workshop file:///P");
        assert_eq!(
            replaced("lib/src /usr/src /srcs $ORIGIN/src -I/a/src"),
            "lib/src /usr/src /srcs $ORIGIN/src -I/a/src"
        );
    }
}
