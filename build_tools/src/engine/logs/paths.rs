//! Gives the lines of a log the paths of the developer's own files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::diagnostics::{self, Diagnostic};
use super::failure;
use crate::base::tree::{self, Entry};
use crate::engine::build_env::{BuildEnv, text};
use crate::engine::layout;

pub struct Paths<'e, 'a> {
    env: &'e BuildEnv<'a>,
    /// The original of each path as it is spelled, and its name in the source.
    known: HashMap<String, (String, Option<String>)>,
}

impl<'e, 'a> Paths<'e, 'a> {
    pub fn new(env: &'e BuildEnv<'a>) -> Self {
        Paths { env, known: HashMap::new() }
    }

    /// A relative path starts where the compiler ran.
    fn find(env: &BuildEnv, spelled: &str) -> Option<PathBuf> {
        if Path::new(spelled).is_absolute() {
            return Some(spelled.into());
        }
        let folders =
            (spelled.contains('.') && !spelled.contains(' ')).then(|| env.observer.compilers_folders(spelled))?;
        let folders =
            folders.into_iter().map(|folder| PathBuf::from(env.unsealed(&folder))).chain([env.unit.work_dir()]);
        folders.map(|folder| folder.join(spelled)).find(|path| path.is_file())
    }

    /// The file in a dependency's source that was installed unchanged as `path`.
    fn of_dependency(env: &BuildEnv, path: &Path) -> Option<PathBuf> {
        let (session, name) = (env.unit.job.session, text(path.strip_prefix(&env.deps.root).ok()?));
        let Entry::File(installed) = env.deps.snapshot.entries.get(&name)? else { return None };
        let mut builds = env
            .tree
            .components
            .iter()
            .rev()
            .flat_map(|dep| session.plan.components[*dep].builds.iter().map(move |it| (dep, it)));
        builds.find_map(|(dep, (build, planned))| {
            let source =
                session.read_source(dep, build, &planned.recipe, session.folder_of(planned.origin.as_ref()?)?).ok()?;
            let mut files = source.snapshot().ok()?.files();
            let (own, _) = files
                .find(|(own, file)| file.digest == installed.digest && tree::split(own).1 == tree::split(&name).1)?;
            Some(source.path(own))
        })
    }

    /// `line` with full paths, and the file of the source that it is about.
    pub fn map(&mut self, line: &str) -> (String, Option<String>) {
        let (env, mut line, mut name) = (self.env, self.env.unsealed(line), None);
        if let Some(range) = diagnostics::location(&line) {
            let spelled = &line[range.clone()];
            let (path, found) = self.known.entry(spelled.to_owned()).or_insert_with(|| {
                let path = Self::find(env, spelled).filter(|path| path.is_file());
                let name = path.as_ref().and_then(|path| env.unit.job.name_in_source(&layout::resolve(path)));
                if let Some(original) = path.as_ref().and_then(|path| Self::of_dependency(env, path)) {
                    return (text(&original), None);
                }
                let is_kept = name.is_none() && Path::new(spelled).is_absolute();
                (path.filter(|_| !is_kept).map_or(spelled.to_owned(), |path| text(&env.original(&path))), name)
            });
            line.replace_range(range, path);
            name.clone_from(found);
        }
        // Our own commands are shown as they ran.
        if let Some(source) = env.unit.job.source.as_ref().filter(|it| !it.is_in_place() && !line.starts_with("$ ")) {
            line = line.replace(&text(source.view()), &text(&source.root));
        }
        (line, name)
    }
}

/// Those in the log of `step`.
pub fn diagnostics_of(env: &BuildEnv, step: &str) -> Vec<Diagnostic> {
    let (mut all, mut paths) = (diagnostics::parse(failure::lines(&env.log(step), usize::MAX)), Paths::new(env));
    for diagnostic in &mut all {
        diagnostic.head = paths.map(&diagnostic.head).0;
        for line in &mut diagnostic.lines {
            let (mapped, name) = paths.map(line);
            diagnostic.files.extend(name.filter(|name| !diagnostic.files.contains(name)));
            *line = mapped;
        }
    }
    all
}
