//! What the user may change about a build, for all components or for one.

use anyhow::{Result, bail};

use crate::base::names;
use crate::host::compiler::Compiler;
use crate::model::project::builders::Kind;
use crate::model::project::recipe::Builder;
use crate::model::project::topology::{Topology, is_valid_name};
use crate::storage::cache::Remote;

#[derive(Default)]
pub struct Options {
    pub build_type: Scoped,
    pub cflags: Scoped,
    pub cxxflags: Scoped,
    pub ldflags: Scoped,
    pub configure_args: Scoped,
    pub sanitizers: Scoped,
    pub split_debug: bool,
    /// Components to build from nothing.
    pub rebuild: Vec<String>,
    pub launcher: Vec<String>,
    /// Of each build with Python variants, only this one is brought up to date.
    pub only_variant: Option<String>,
    /// With none, a parent make's jobserver or the machine decides.
    pub jobs: Option<usize>,
    pub keep_going: bool,
    pub remote_cache: Option<Remote>,
    /// The command that the user typed, for the last line of a failure.
    pub retry: String,
}

/// Values given as `VALUE` for all components or as `NAME=VALUE` for one.
#[derive(Default)]
pub struct Scoped(Vec<(Option<String>, String)>);

/// CMake's build types with the flags that every builder gets.
const BUILD_TYPES: [(&str, &str); 4] =
    [("Release", "-O2"), ("RelWithDebInfo", "-O2 -g"), ("Debug", "-O0 -g"), ("MinSizeRel", "-Os")];

impl Scoped {
    pub fn parse(typed: &[String], topology: &Topology) -> Result<Scoped> {
        let mut values = Vec::new();
        for text in typed {
            values.push(match text.split_once('=').filter(|(name, _)| is_valid_name(name)) {
                Some((name, value)) if topology.artifacts.contains_key(name) => {
                    (Some(name.to_owned()), value.to_owned())
                }
                Some((name, _)) => bail!(names::usage(names::unknown("component", name, topology.artifacts.keys()))),
                None => (None, text.clone()),
            });
        }
        // A component's own values come last, where they win.
        values.sort_by_key(|(name, _)| name.is_some());
        Ok(Scoped(values))
    }

    pub fn of<'a>(&'a self, component: &'a str) -> impl Iterator<Item = &'a str> {
        let applies = move |name: &Option<String>| name.as_deref().is_none_or(|name| name == component);
        self.0.iter().filter(move |(name, _)| applies(name)).map(|(_, value)| value.as_str())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Options {
    /// `--launcher`, or else what came in front of the compiler in `CC`.
    pub fn launcher_of<'a>(&'a self, compiler: &'a Compiler) -> &'a [String] {
        if self.launcher.is_empty() { &compiler.launcher } else { &self.launcher }
    }

    /// The build type's name and its compiler flags.
    pub fn build_type_of(&self, component: &str) -> Result<(&'static str, &'static str)> {
        let typed = self.build_type.of(component).last().unwrap_or("Release");
        let found = BUILD_TYPES.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(typed));
        found.ok_or_else(|| names::usage(names::unknown("build type", typed, BUILD_TYPES.map(|(name, _)| name))))
    }

    #[doc(hidden)]
    pub fn configure_args_of(&self, component: &str, builder: Builder) -> Vec<String> {
        self.arguments_of(component, Kind::of(builder))
    }

    /// An argument for all components goes to the builder whose syntax it has: `-D…` is CMake's.
    pub(crate) fn arguments_of(&self, component: &str, builder: Kind) -> Vec<String> {
        let applies = |name: &Option<String>, arg: &str| match name {
            Some(name) => name == component,
            None => super::builders::of(builder).takes_argument(arg),
        };
        self.configure_args.0.iter().filter(|(name, arg)| applies(name, arg)).map(|(_, arg)| arg.clone()).collect()
    }
}
