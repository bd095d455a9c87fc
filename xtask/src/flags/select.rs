//! The options that decide a plan: the selection, which `install` shares, and the ROCm base.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use build_tools::ops::frontend::{feature_spelling, names, user_path};
use build_tools::ops::{BaseChoice, Platform, Selection, Setup};
use clap::Args;

use super::source_sets::SourceSetFlags;

pub const PYTHON_LIST: &str = "THEROCK_SHARED_PYTHON_EXECUTABLES";
const BUNDLE_SWITCH: &str = "THEROCK_BUNDLE_SYSDEPS";
const FAMILY_LIST: &str = "THEROCK_AMDGPU_FAMILIES";

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Selection")]
pub struct Select {
    /// Components to select; their dependencies come along [default: all that the platform supports]
    #[arg(value_name = "COMPONENT")]
    pub components: Vec<String>,
    /// Select the debug tools, as --group debug-tools does
    #[arg(long)]
    debug_tools: bool,
    /// Select a group
    #[arg(long = "group", value_name = "GROUP")]
    groups: Vec<String>,
    /// Select a build stage
    #[arg(long = "stage", value_name = "STAGE")]
    stages: Vec<String>,
    /// Leave out a component and what needs it
    #[arg(long, value_name = "COMPONENT")]
    without: Vec<String>,
    /// The platform to plan for [default: this one]
    #[arg(long, value_parser = ["linux", "windows"], ignore_case = true)]
    platform: Option<String>,
    /// GPU families or targets for target-specific components, separated by `,` or `;`
    #[arg(long, value_name = "LIST")]
    amdgpu_families: Vec<String>,
    /// Build private copies of system libraries such as zlib and ncurses, so that the tree needs only glibc and libstdc++
    #[arg(long)]
    bundle_sysdeps: bool,
    /// TheRock's THEROCK_ENABLE_<X>, THEROCK_BUNDLE_SYSDEPS, THEROCK_AMDGPU_FAMILIES, THEROCK_SHARED_PYTHON_EXECUTABLES
    #[arg(short = 'D', value_name = "NAME=VALUE")]
    defines: Vec<String>,
    /// The source channel, one of those in features/sources.toml
    #[arg(long = "sources", value_name = "CHANNEL")]
    channel: Option<String>,
    /// Use your own tree for a source; it is only read
    #[arg(long = "source", value_name = "NAME=DIR")]
    own_trees: Vec<String>,
    #[command(flatten)]
    source_sets: SourceSetFlags,
}

impl Select {
    /// The interpreters of TheRock's setting, given with -D or as a variable.
    pub fn therock_pythons(&self) -> Vec<PathBuf> {
        let defined =
            self.defines.iter().filter_map(|define| split_define(define).ok()).rfind(|(name, _)| *name == PYTHON_LIST);
        let list = defined.map(|(_, list)| list.to_owned()).or_else(|| std::env::var(PYTHON_LIST).ok());
        names::split_list(&list.unwrap_or_default()).map(PathBuf::from).collect()
    }

    pub fn selection(&self) -> Result<Selection> {
        let mut switches = BTreeMap::new();
        let mut families = names::split_lists(&self.amdgpu_families);
        let mut bundle_sysdeps = self.bundle_sysdeps;
        for define in &self.defines {
            let (name, value) = split_define(define)?;
            let is_on = || names::parse_switch(value).ok_or_else(|| names::usage(format!("-D{define}: use ON or OFF")));
            if let Some(feature) = name.strip_prefix("THEROCK_ENABLE_") {
                switches.insert(feature_spelling(feature), is_on()?);
            } else if name == BUNDLE_SWITCH {
                bundle_sysdeps = is_on()?;
            } else if name == FAMILY_LIST {
                families.extend(names::split_list(value).map(str::to_owned));
            } else if name != PYTHON_LIST {
                let known = ["THEROCK_ENABLE_<X>", BUNDLE_SWITCH, FAMILY_LIST, PYTHON_LIST];
                let problem = names::unknown("setting", name, known);
                bail!(names::usage(format!(
                    "{problem}\n  to pass it to a component's CMake, use --configure-arg NAME=-D{define}"
                )));
            }
        }
        let mut own_trees = BTreeMap::new();
        for tree in &self.own_trees {
            let (name, dir) =
                tree.split_once('=').ok_or_else(|| names::usage(format!("--source {tree}: write NAME=DIR")))?;
            own_trees.insert(name.to_owned(), user_path(Path::new(dir))?);
        }
        let mut groups = names::split_choice("group", &self.groups)?;
        groups.extend(self.debug_tools.then(|| "debug-tools".to_owned()));
        Ok(Selection {
            components: names::split_choice("component", &self.components)?,
            groups,
            stages: names::split_choice("stage", &self.stages)?,
            without: names::split_lists(&self.without),
            switches,
            platform: platform_named(self.platform.as_deref()),
            families,
            channel: self.channel.clone(),
            own_trees,
            source_sets: self.source_sets.choice(),
            bundle_sysdeps,
        })
    }
}

/// `NAME=VALUE`, or CMake's `NAME:TYPE=VALUE`.
fn split_define(define: &str) -> Result<(&str, &str)> {
    let (name, value) =
        define.split_once('=').ok_or_else(|| names::usage(format!("-D{define}: write -DNAME=VALUE")))?;
    Ok((name.split_once(':').map_or(name, |(name, _)| name), value))
}

pub fn platform_named(name: Option<&str>) -> Platform {
    name.map_or(
        Platform::HOST,
        |name| if name.eq_ignore_ascii_case("windows") { Platform::Windows } else { Platform::Linux },
    )
}

#[derive(Args, Default, PartialEq)]
pub struct PlanFlags {
    #[command(flatten)]
    pub select: Select,
    /// Where comgr and the HSA runtime come from [default: an installed ROCm, else source]
    #[arg(long, value_name = "KIND", value_parser = BaseChoice::ALL.map(BaseChoice::name), ignore_case = true)]
    rocm_base: Option<String>,
    /// The ROCm installation to take comgr and the HSA runtime from [env: ROCM_PATH]
    #[arg(long, value_name = "DIR")]
    pub rocm_path: Option<PathBuf>,
    /// Build with the pinned toolchain, without this machine's files or network, a tree that needs only glibc 2.28
    #[arg(long)]
    sealed: bool,
}

impl PlanFlags {
    pub fn apply(&self, mut setup: Setup) -> Result<Setup> {
        (setup.selection, setup.host.rocm_path) = (self.select.selection()?, self.rocm_path.clone());
        setup.rocm_base = self.rocm_base.as_deref().and_then(BaseChoice::named);
        setup.sealed = self.sealed;
        Ok(setup)
    }
}
