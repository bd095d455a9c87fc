//! `recipe-<name>.toml`: how one component is built. The fields' comments become `docs/reference/recipe.md`.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserializer, MapAccess};
use serde::{Deserialize, Serialize, de};

use super::about::{Heading, Version};
use super::builders::Kind;
use super::tests::Tests;
use super::topology::{Platform, is_valid_name};
use crate::base::{files, toml_file};

pub struct Recipe {
    /// The recipe's folder, relative to the project's root. The recipe's own paths are relative to it.
    pub dir: PathBuf,
    /// Where that folder lies, which for a borrowed recipe is outside the project.
    pub(crate) folder: PathBuf,
    pub descriptor: Option<PathBuf>,
    pub tests: Tests,
    /// A command that prints those of its arguments, which are GPU targets, that the installed tree can disassemble.
    pub(crate) disassembles: Vec<String>,
    pub(super) heading: Heading,
    /// Never empty. The only build of a shorthand recipe has the component's name.
    pub builds: IndexMap<String, Build>,
}

/// The keys of one build. At the top of a file they are shorthand for the only one.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Build"))]
#[serde(deny_unknown_fields, default, remote = "Self")]
pub struct Build {
    /// The artifact descriptor, whose basedir is the component's stage. Without one, every file ships.
    descriptor: Option<PathBuf>,
    /// What the command `test` runs in the installed tree.
    tests: Option<Tests>,
    /// For a debugger: a command that gets GPU targets as further arguments, and prints on a line each one that the
    /// tree at `@prefix@` can disassemble. Other lines are shown as notes. `@recipe_dir@` works in it too.
    disassembles: Vec<String>,
    /// Several builds for one component, by name. Each has the keys of a recipe, except `builds`, `descriptor`,
    /// `disassembles` and `tests`. They do not see each other's files.
    builds: IndexMap<String, Build>,

    /// The version of the source, or a table of them by channel.
    pub(crate) version: Option<Version>,
    /// The licence, as an SPDX expression.
    pub(crate) license: Option<String>,
    /// The licence's texts, as paths in the source. One with a `*` may match nothing.
    pub(crate) license_files: Vec<String>,
    /// One line that says what it is.
    pub(super) summary: Option<String>,

    /// The name of a source in `features/sources.toml`, or a table. `--source NAME=DIR` replaces it.
    pub source: Option<SourceRef>,
    /// The build system.
    #[serde(rename = "builder")]
    pub(super) kind: Option<Kind>,
    /// `None` for a builder that [`Builder`] does not have.
    #[serde(skip)]
    pub builder: Option<Builder>,
    /// Arguments for CMake, `configure`, `meson setup` or make.
    pub args: Vec<String>,
    /// Variables for the build. `CC` and `CXX` here replace the host's compilers.
    pub env: IndexMap<String, String>,
    /// Flags for the C compiler.
    pub cflags: Vec<String>,
    /// Flags for the C++ compiler.
    pub cxxflags: Vec<String>,
    /// Flags for the linker.
    pub ldflags: Vec<String>,
    /// The tools, libraries and data files of the host that the build uses.
    pub host: Vec<String>,
    /// The build needs a HIP compiler (`hipcc` or `amdclang++`) for the GPU family's targets. CMake's HIP language is
    /// set up with that compiler's clang and those targets.
    pub hip: bool,
    /// The name of a toolchain in `features/toolchains.toml`, which the build gets as `@toolchain@`.
    pub(crate) toolchain: Option<String>,
    /// CMake only: `false` turns the project's `-Werror`, `-Werror=…` and `-pedantic-errors` back into warnings. Those
    /// that you give yourself stay.
    pub(crate) werror: Option<bool>,
    /// Has GCC parse only once the C++ header that a project gives to all its files with `-include`, in a build from an
    /// empty folder and without debug information. The objects stay the same.
    pub(crate) precompile_include: bool,
    /// The project links with mold, lld and gold too. Built in place, it gets the first of them that works.
    pub(crate) any_linker: bool,
    /// Further folders in which the build may write. `~` and placeholders work in them.
    pub(crate) writable: Vec<String>,
    /// The project compiles its prefix in; the real one is written there wherever the tree is laid down.
    pub(crate) rewrite_prefix: bool,
    /// Patterns for installed files that hold the prefix but work anywhere.
    pub(crate) finds_prefix: Vec<String>,
    /// A folder that is laid over the build's private copy of the source.
    pub overlay: Option<PathBuf>,
    /// A path in the source, without which the build is skipped with a note. A file of at most one byte counts as
    /// absent, because that is how Debian removes GDB's manual.
    pub only_if: Option<PathBuf>,
    /// Autotools only: generates `configure` in the private copy, for a source that comes without one.
    pub autoreconf: bool,
    /// Autotools only: configures and builds inside a copy of the source.
    pub(crate) in_source: bool,
    /// CMake only: builds with Ninja instead of make.
    pub(crate) ninja: bool,
    /// Script only: the commands, each a program and its arguments.
    pub(crate) commands: Vec<Vec<String>>,
    /// The command that runs the project's own tests for `build --check`, instead of the builder's. An empty list runs
    /// none.
    pub(crate) check: Option<Vec<String>>,
    /// Autotools and make: make's arguments to run those tests.
    pub(crate) make_check: Option<Vec<String>>,
    /// Autotools and make: make's arguments to compile.
    pub make: Vec<String>,
    /// Autotools and make: make's arguments to install, by default `install`. With the make builder, an empty list
    /// leaves installing to the steps.
    pub make_install: Option<Vec<String>>,
    /// A folder of the tree into which all that was installed moves. It is then what the prefix means in `.pc` files,
    /// CMake files and links, and dependents search it.
    pub install_under: Option<String>,
    /// Changes to the installed tree. They run in order, after the install and before relocation.
    pub steps: Vec<Step>,
    /// Builds a variant for each Python, and one without Python, which is called `pynone`.
    pub python: Option<PythonVariants>,
    /// What the builder `rocm-base` copies.
    pub import: Option<Import>,
    /// What differs on a source channel.
    pub channels: IndexMap<String, ChannelChange>,
    /// What differs on `linux` or `windows`.
    platforms: IndexMap<Platform, ChannelChange>,
}

/// The builders of the first release.
#[derive(Clone, Copy, PartialEq, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Builder {
    Cmake,
    Autotools,
    /// Copies libraries out of the ROCm base instead of compiling.
    RocmBase,
}

impl<'de> Deserialize<'de> for Build {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Build::deserialize(deserializer).map(|build| Build { builder: build.kind.and_then(Kind::released), ..build })
    }
}

#[derive(Clone, PartialEq, Debug)]
pub enum SourceRef {
    /// A folder of the project, relative to the recipe.
    Path(PathBuf),
    /// A source of `features/sources.toml`; the build starts in `subdir` of it.
    Named { name: String, subdir: PathBuf },
}

/// What differs on one channel: `source` replaces, the lists extend.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct ChannelChange {
    /// Replaces the recipe's `source`.
    pub source: Option<SourceRef>,
    /// Further arguments.
    pub args: Vec<String>,
    /// Further tools and libraries.
    pub host: Vec<String>,
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct PythonVariants {
    /// Further `args` of each variant with Python.
    pub with: Vec<String>,
    /// Further `args` of the variant without Python.
    pub without: Vec<String>,
    /// The folders of an autotools build folder that Python matters to, by default all. The others are built once and
    /// copied.
    pub subdirs: Vec<PathBuf>,
    /// Also copies Autoconf's `config.cache` in each folder that `subdirs` lists. It is off by default. Set it only if
    /// no cached result depends on Python, since a variant would silently take another's. As a precaution, a cache with
    /// "python" in a result's name is not copied.
    pub(crate) same_configure_cache: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Import {
    /// The libraries, which come with all that they need.
    pub libraries: Vec<ImportedLibrary>,
    /// Further files or folders, copied where the base has them.
    #[serde(default)]
    pub optional: Vec<PathBuf>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ImportedLibrary {
    /// The library's name as after `-l`, which is also that of its CMake package.
    pub name: String,
    /// A header below `include/`, whose whole folder is copied.
    pub header: PathBuf,
    /// The target that its CMake package defines.
    pub cmake_target: String,
}

/// One change to the installed tree; exactly one of `copy`, `move`, `remove` and `run` is set.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct Step {
    /// Copies this file, or this folder's content, to `to`.
    copy: Option<String>,
    /// Renames this path to `to`.
    r#move: Option<String>,
    /// Deletes this path, if it is there.
    remove: Option<String>,
    /// Runs this program and its arguments, with the build's variables and `DESTDIR`.
    run: Option<Vec<String>>,
    /// The path in the tree to copy or move to.
    to: Option<String>,
    /// The path to copy or move may be absent.
    pub optional: bool,
    /// In a recipe with Python variants, the step runs only for the variant without Python, instead of for each. Use it
    /// for files that all variants share, such as a manual.
    pub once: bool,
    /// A path in the source, without which the step is skipped.
    pub only_if: Option<PathBuf>,
}

pub enum Action<'a> {
    Copy { from: &'a str, to: &'a str },
    Move { from: &'a str, to: &'a str },
    Remove(&'a str),
    Run(&'a [String]),
}

impl Step {
    pub fn action(&self) -> Result<Action<'_>> {
        Ok(match (&self.copy, &self.r#move, &self.remove, &self.run, &self.to) {
            (Some(from), None, None, None, Some(to)) => Action::Copy { from, to },
            (None, Some(from), None, None, Some(to)) => Action::Move { from, to },
            (None, None, Some(path), None, None) => Action::Remove(path),
            (None, None, None, Some(words), None) if !words.is_empty() => Action::Run(words),
            _ => bail!("a step is one of `copy` with `to`, `move` with `to`, `remove`, or `run` with a command"),
        })
    }

    pub fn texts(&self) -> impl Iterator<Item = &String> {
        [&self.copy, &self.r#move, &self.remove, &self.to].into_iter().flatten().chain(self.run.iter().flatten())
    }

    /// This step with `change` applied to each of its texts.
    pub fn map_texts(&self, change: impl Fn(&str) -> Result<String>) -> Result<Step> {
        let mut step = self.clone();
        let paths = [&mut step.copy, &mut step.r#move, &mut step.remove, &mut step.to].into_iter().flatten();
        for text in paths.chain(step.run.iter_mut().flatten()) {
            *text = change(text)?;
        }
        Ok(step)
    }
}

impl Recipe {
    pub(super) fn load(root: &Path, file: &Path, component: &str) -> Result<Recipe> {
        let path = root.join(file);
        let mut top: Build = toml_file::load(&path)?;
        let (descriptor, disassembles) = (top.descriptor.take(), std::mem::take(&mut top.disassembles));
        let tests = top.tests.take().unwrap_or_default();
        tests.validate().with_context(|| path.display().to_string())?;
        let mut builds = std::mem::take(&mut top.builds);
        let mut heading = Heading::default();
        if builds.is_empty() {
            builds.insert(component.to_owned(), top);
        } else {
            heading = Heading::take(&mut top, &mut builds).with_context(|| path.display().to_string())?;
            let alone = top == Build::default();
            ensure!(
                alone,
                "{}: beside `builds`, only `descriptor`, `disassembles` and `tests` may stand at the top, with \
                 `version`, `license`, `license_files` and `summary`; move the rest",
                path.display()
            );
        }
        for (name, build) in &mut builds {
            let checked = build.validate(name).and_then(|()| build.settle_licence());
            checked.with_context(|| format!("{}: build `{name}`", path.display()))?;
        }
        let dir = file.parent().into_iter().flat_map(Path::components).filter(|part| part.as_os_str() != ".").collect();
        Ok(Recipe { folder: root.join(&dir), dir, descriptor, tests, disassembles, heading, builds })
    }
}

impl Build {
    /// This build with the channel's changes applied.
    pub fn on_channel(&self, channel: &str) -> Build {
        let mut build = self.clone();
        build.channels.swap_remove(channel);
        build.with(self.channels.get(channel))
    }

    /// The same, and then the platform's.
    pub(crate) fn on(&self, channel: &str, platform: Platform) -> Build {
        self.on_channel(channel).with(self.platforms.get(&platform))
    }

    /// Those of every channel and platform.
    pub(crate) fn changes(&self) -> impl Iterator<Item = &ChannelChange> {
        self.channels.values().chain(self.platforms.values())
    }

    fn with(mut self, change: Option<&ChannelChange>) -> Build {
        if let Some(change) = change.cloned() {
            self.source = change.source.or(self.source);
            self.args.extend(change.args);
            self.host.extend(change.host);
        }
        self
    }

    fn validate(&self, name: &str) -> Result<()> {
        ensure!(is_valid_name(name), "not a valid name; use lower-case letters, digits and `-`");
        let is_inner = self.descriptor.is_none() && self.tests.is_none() && self.builds.is_empty();
        ensure!(is_inner, "`descriptor`, `tests` and `builds` belong at the top");
        ensure!(self.disassembles.is_empty(), "`disassembles` belongs at the top");
        let kind = self.kind.context("`builder` is missing; set it to cmake, autotools, meson, make or script")?;
        let imports = kind == Kind::RocmBase;
        ensure!(imports == self.import.is_some(), "the `import` table and `builder = \"rocm-base\"` go together");
        ensure!(!imports || !self.rewrite_prefix, "an import compiles nothing; drop `rewrite_prefix`");
        ensure!(imports || self.source.is_some(), "`source` is missing; add `source = {{ path = \"DIR\" }}`");
        self.check_keys_of(kind)?;
        let subdirs = self.python.iter().flat_map(|python| &python.subdirs);
        let imported = self.import.iter().flat_map(|import| &import.optional);
        for path in subdirs.chain(imported) {
            ensure!(files::is_inner_path(path), "`{}` must be a relative path without `..`", path.display());
        }
        for (index, step) in self.steps.iter().enumerate() {
            step.action().with_context(|| format!("step {}", index + 1))?;
        }
        Ok(())
    }
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct SourceTable {
    /// A folder of the project, instead of `name`. For `--source`, it goes by its component's name.
    path: Option<PathBuf>,
    /// The name of a source in `features/sources.toml`.
    name: Option<String>,
    /// The folder of that source in which the build starts.
    subdir: Option<PathBuf>,
}

// By hand, because an untagged enum would hide which key is misspelt.
impl<'de> Deserialize<'de> for SourceRef {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl<'de> de::Visitor<'de> for Visitor {
            type Value = SourceRef;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a source's name, { name = \"NAME\", subdir = \"DIR\" } or { path = \"DIR\" }")
            }

            fn visit_str<E: de::Error>(self, name: &str) -> Result<SourceRef, E> {
                Ok(SourceRef::Named { name: name.to_owned(), subdir: PathBuf::new() })
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<SourceRef, A::Error> {
                match SourceTable::deserialize(MapAccessDeserializer::new(map))? {
                    SourceTable { path: Some(path), name: None, subdir: None } => Ok(SourceRef::Path(path)),
                    SourceTable { path: None, name: Some(name), subdir }
                        if subdir.as_deref().is_none_or(files::is_inner_path) =>
                    {
                        Ok(SourceRef::Named { name, subdir: subdir.unwrap_or_default() })
                    }
                    _ => Err(de::Error::invalid_value(de::Unexpected::Other("table"), &self)),
                }
            }
        }
        deserializer.deserialize_any(Visitor)
    }
}
