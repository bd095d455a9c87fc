//! `recipe-<name>.toml`: how one component is built. `docs/recipes.md` describes every key.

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
    descriptor: Option<PathBuf>,
    tests: Option<Tests>,
    disassembles: Vec<String>,
    builds: IndexMap<String, Build>,

    /// The version of the source, or a table of them by channel.
    pub(crate) version: Option<Version>,
    /// An SPDX expression.
    pub(crate) license: Option<String>,
    /// The licence's texts, as paths in the source. One with a `*` may match nothing.
    pub(crate) license_files: Vec<String>,
    /// One line that says what it is.
    pub(super) summary: Option<String>,

    pub source: Option<SourceRef>,
    #[serde(rename = "builder")]
    pub(super) kind: Option<Kind>,
    /// `None` for a builder that [`Builder`] does not have.
    #[serde(skip)]
    pub builder: Option<Builder>,
    pub args: Vec<String>,
    pub env: IndexMap<String, String>,
    pub cflags: Vec<String>,
    pub cxxflags: Vec<String>,
    pub ldflags: Vec<String>,
    pub host: Vec<String>,
    pub hip: bool,
    /// A name in `features/toolchains.toml`.
    pub(crate) toolchain: Option<String>,
    /// `false` keeps the project from turning warnings into errors.
    pub(crate) werror: Option<bool>,
    /// Further folders outside its own in which the build may write.
    pub(crate) writable: Vec<String>,
    /// The project compiles its prefix in; the real one is written there wherever the tree is laid down.
    pub(crate) rewrite_prefix: bool,
    /// Patterns for installed files that hold the prefix but work anywhere.
    pub(crate) finds_prefix: Vec<String>,
    pub overlay: Option<PathBuf>,
    pub only_if: Option<PathBuf>,
    pub autoreconf: bool,
    /// Autotools: configures and builds inside a copy of the source.
    pub(crate) in_source: bool,
    /// CMake: builds with Ninja.
    pub(crate) ninja: bool,
    /// Script: the commands, each a program and its arguments.
    pub(crate) commands: Vec<Vec<String>>,
    /// The command that runs the project's tests for --check. An empty list runs none.
    pub(crate) check: Option<Vec<String>>,
    /// Autotools and make: make's arguments to run the project's tests.
    pub(crate) make_check: Option<Vec<String>>,
    pub make: Vec<String>,
    pub make_install: Option<Vec<String>>,
    pub install_under: Option<String>,
    pub steps: Vec<Step>,
    pub python: Option<PythonVariants>,
    pub import: Option<Import>,
    pub channels: IndexMap<String, ChannelChange>,
    /// What differs on each platform, as for a channel.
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
    pub source: Option<SourceRef>,
    pub args: Vec<String>,
    pub host: Vec<String>,
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct PythonVariants {
    /// Extra arguments of a variant with Python, and of `pynone`.
    pub with: Vec<String>,
    pub without: Vec<String>,
    /// The subfolders of the build folder that Python matters to. The others are copied from `pynone`'s.
    pub subdirs: Vec<PathBuf>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Import {
    pub libraries: Vec<ImportedLibrary>,
    /// Further files or folders, copied where the base has them.
    #[serde(default)]
    pub optional: Vec<PathBuf>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ImportedLibrary {
    /// As after `-l`; also the name of its CMake package.
    pub name: String,
    /// A header below `include/`, whose whole folder is copied.
    pub header: PathBuf,
    pub cmake_target: String,
}

/// One change to the installed tree; exactly one of `copy`, `move`, `remove` and `run` is set.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct Step {
    copy: Option<String>,
    r#move: Option<String>,
    remove: Option<String>,
    run: Option<Vec<String>>,
    to: Option<String>,
    /// The path to copy or move may be absent.
    pub optional: bool,
    /// Of a build's Python variants, only `pynone` takes this step.
    pub once: bool,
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
    path: Option<PathBuf>,
    name: Option<String>,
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
