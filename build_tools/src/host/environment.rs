//! The allow-list of variables that reach a build or a probe. `docs/building.md` lists them.

use std::collections::BTreeMap;
use std::ffi::OsString;

use crate::base::process::Cmd;

/// These change what a build makes, so they are part of its key.
const KEYED: [&str; 11] =
    ["CPPFLAGS", "CFLAGS", "CXXFLAGS", "LDFLAGS", "AR", "AS", "LD", "NM", "OBJCOPY", "RANLIB", "STRIP"];

/// These only let tools run.
const PASSED: [&str; 6] = ["PATH", "HOME", "TMPDIR", "XDG_CACHE_HOME", "PYENV_ROOT", "PYENV_VERSION"];
const PASSED_ON_WINDOWS: [&str; 10] =
    ["SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP", "TMP", "USERPROFILE", "LOCALAPPDATA", "INCLUDE", "LIB", "LIBPATH"];
const PASSED_PREFIXES: [&str; 4] = ["CCACHE_", "SCCACHE_", "DISTCC_", "ICECC_"];

pub fn keyed() -> BTreeMap<&'static str, String> {
    let value = |name| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
    KEYED.into_iter().filter_map(|name| Some((name, value(name)?))).collect()
}

/// The values of those that decide which program a name means.
pub(super) fn steering() -> [Option<String>; 3] {
    ["PATH", "PYENV_ROOT", "PYENV_VERSION"].map(|name| std::env::var(name).ok())
}

pub fn passed() -> BTreeMap<OsString, OsString> {
    let is_passed = |name: &str| {
        let on_windows = cfg!(windows) && PASSED_ON_WINDOWS.contains(&name);
        PASSED.contains(&name) || on_windows || PASSED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
    };
    // To Windows, an inherited `Path` and the `PATH` that we set are one variable.
    let all = std::env::vars_os().map(|(name, it)| (if cfg!(windows) { name.to_ascii_uppercase() } else { name }, it));
    let mut variables: BTreeMap<_, _> = all.filter(|(name, _)| name.to_str().is_some_and(is_passed)).collect();
    variables.extend([("LC_ALL".into(), "C".into()), ("TZ".into(), "UTC".into())]);
    variables
}

/// `command` with only the variables that let tools run.
pub fn clean(command: Cmd<'_>) -> Cmd<'_> {
    command.with(|command| command.env_clear().envs(passed()))
}
