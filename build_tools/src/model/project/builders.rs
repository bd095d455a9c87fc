//! The builders as a recipe knows them: their names, tools and keys, and the files by which each is recognised.

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::recipe::{Build, Builder};

#[derive(Clone, Copy, PartialEq, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Builder"))]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Kind {
    Cmake,
    Autotools,
    Meson,
    Make,
    Script,
    /// Copies libraries out of the ROCm base instead of compiling.
    RocmBase,
}

/// How a source seems to be built.
#[derive(Clone, Copy)]
pub(crate) struct Detected {
    pub kind: Kind,
    /// The file that says so.
    pub file: &'static str,
    /// A key that the recipe must also set to `true`.
    pub switch: Option<&'static str>,
}

/// The names that make looks for.
pub(crate) const MAKEFILES: [&str; 3] = ["Makefile", "GNUmakefile", "makefile"];

/// `has_file` is asked about the source's top folder. Of several build systems, the one that needs least is taken.
pub(crate) fn detect(has_file: impl Fn(&str) -> bool) -> Option<Detected> {
    let found = |kind, files: &[&'static str], switch| {
        files.iter().find(|file| has_file(file)).map(|file| Detected { kind, file, switch })
    };
    let autoconf = found(Kind::Autotools, &["configure.ac", "configure.in"], Some("autoreconf"));
    autoconf
        .and(found(Kind::Autotools, &["configure"], None))
        .or(found(Kind::Cmake, &["CMakeLists.txt"], None))
        .or(found(Kind::Meson, &["meson.build"], None))
        .or(autoconf)
        .or(found(Kind::Autotools, &["configure"], Some("in_source")))
        .or(found(Kind::Make, &MAKEFILES, None))
}

impl Detected {
    /// The lines of a recipe that choose it.
    pub fn keys(&self) -> Vec<String> {
        let builder = format!("builder = \"{}\"", self.kind.name());
        [builder].into_iter().chain(self.switch.map(|key| format!("{key} = true"))).collect()
    }
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Kind::Cmake => "cmake",
            Kind::Autotools => "autotools",
            Kind::Meson => "meson",
            Kind::Make => "make",
            Kind::Script => "script",
            Kind::RocmBase => "rocm-base",
        }
    }

    /// The same in the first release's type, if that has it.
    pub(super) fn released(self) -> Option<Builder> {
        [Builder::Cmake, Builder::Autotools, Builder::RocmBase].into_iter().find(|it| Kind::of(*it) == self)
    }

    pub fn of(released: Builder) -> Kind {
        match released {
            Builder::Cmake => Kind::Cmake,
            Builder::Autotools => Kind::Autotools,
            Builder::RocmBase => Kind::RocmBase,
        }
    }
}

impl Build {
    /// Callers may have changed the released field.
    pub(crate) fn kind(&self) -> Option<Kind> {
        self.builder.map(Kind::of).or(self.kind)
    }

    /// Whether its build folder starts as a copy of the source.
    pub(crate) fn is_in_source(&self) -> bool {
        self.in_source || matches!(self.kind(), Some(Kind::Make | Kind::Script))
    }

    /// The host's tools that its builder needs.
    pub(crate) fn tools(&self, has_deps: bool) -> Vec<&'static str> {
        let (own, uses_pkg_config): (&[&str], _) = match self.kind() {
            Some(Kind::Cmake) if self.ninja || cfg!(windows) => (&["cmake", "ninja"], false),
            Some(Kind::Cmake) => (&["cmake", "make"], false),
            Some(Kind::Autotools | Kind::Make) => (&["make"], has_deps),
            Some(Kind::Meson) => (&["meson", "ninja"], has_deps),
            Some(Kind::Script | Kind::RocmBase) | None => (&[], false),
        };
        let generators: &[&str] = if self.autoreconf { &["autoconf", "automake", "libtoolize"] } else { &[] };
        [&["cc"], own, Vec::from_iter(uses_pkg_config.then_some("pkg-config")).as_slice(), generators].concat()
    }

    /// Refuses the keys that `kind` would pass over.
    pub(super) fn check_keys_of(&self, kind: Kind) -> Result<()> {
        use Kind::{Autotools, Cmake, Make, Meson, RocmBase, Script};
        let has_args = !self.args.is_empty() || self.changes().any(|change| !change.args.is_empty());
        let keys: [(&str, bool, &[Kind]); 8] = [
            ("args", has_args, &[Cmake, Autotools, Meson, Make, RocmBase]),
            ("autoreconf", self.autoreconf, &[Autotools]),
            ("in_source", self.in_source, &[Autotools]),
            ("make", !self.make.is_empty(), &[Autotools, Make]),
            ("make_install", self.make_install.is_some(), &[Autotools, Make]),
            ("make_check", self.make_check.is_some(), &[Autotools, Make]),
            ("ninja", self.ninja, &[Cmake]),
            ("commands", !self.commands.is_empty(), &[Script]),
        ];
        for (key, is_set, takers) in keys {
            let names = Vec::from_iter(takers.iter().filter(|it| **it != RocmBase).map(|it| it.name())).join(" or ");
            ensure!(
                !is_set || takers.contains(&kind),
                "`{key}` needs the {names} builder; remove it, or change `builder`"
            );
        }
        ensure!(
            kind == Cmake || self.werror != Some(false),
            "`werror = false` needs the cmake builder; put `--disable-werror` (for Meson, `-Dwerror=false`) into `args`, \
             or `-Wno-error` into the flags"
        );
        ensure!(self.commands.iter().all(|it| !it.is_empty()), "each of `commands` is a program and its arguments");
        ensure!(self.check.is_none() || self.make_check.is_none(), "keep one of `check` and `make_check`");
        ensure!(
            self.check.iter().chain(&self.make_check).flatten().all(|word| !word.contains("@destdir@")),
            "a project's own tests run in its build folder, so they have no @destdir@; test the installed tree with `tests`"
        );
        Ok(())
    }
}
