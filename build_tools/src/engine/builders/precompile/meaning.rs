//! What a header does that GCC does not keep in its precompiled form.

use std::collections::{BTreeMap, BTreeSet};

/// The file that is precompiled, which only includes the header.
pub const STUB: &str = "forced.h";
/// These change no object, or GCC keeps them.
const HARMLESS_PRAGMAS: [&str; 3] = ["once", "GCC system_header", "GCC poison"];
/// These mean the same when they are said again. Other options define macros, such as `__FAST_MATH__`, at another time.
const REPEATABLE_PRAGMAS: [&str; 3] =
    ["GCC diagnostic ignored", r#"GCC optimize("-fno-ipa-modref")"#, r#"GCC optimize("-fno-hoist-adjacent-loads")"#];

/// What must follow the precompiled header for it to mean what its text does. `None` if nothing can.
/// The texts are the output of `-E -dD` and of `-E -dM`.
pub fn sequel(preprocessed: &str, final_macros: &str) -> Option<String> {
    let named_stub = format!("/{STUB}\"");
    // `__BASE_FILE__` would be wrong.
    let names_stub = preprocessed.lines().any(|line| !line.starts_with("# ") && line.contains(&named_stub));
    (!names_stub).then_some(())?;
    let pragmas = lasting_pragmas(preprocessed)?.into_iter().map(|line| format!("{line}\n"));
    // GCC defines its own macros and those of the command line again if the precompiled header lacks them.
    let (before_stub, _) = preprocessed.rsplit_once(&format!("{named_stub}\n"))?;
    let lost = &macros_in(before_stub) - &macros_in(final_macros);
    Some(pragmas.chain(lost.iter().map(|name| format!("#undef {name}\n"))).collect())
}

/// Those still in force at the end. `None` if one cannot be repeated, such as `pack`.
fn lasting_pragmas(preprocessed: &str) -> Option<Vec<&str>> {
    let (mut pushed, mut lasting) = (BTreeMap::<&str, i32>::new(), Vec::new());
    for line in preprocessed.lines() {
        let Some(pragma) = line.trim_start().strip_prefix("#pragma ") else { continue };
        let mut words = pragma.split(|c: char| !c.is_alphanumeric()).filter(|it| !["", "GCC"].contains(it));
        let (first, second) = (words.next().unwrap_or_default(), words.next());
        let (subject, verb) = match first {
            "push" | "pop" => ("options", Some(first)),
            "target" => ("options", None),
            _ => (first, second),
        };
        let (depth, is_among) =
            (pushed.entry(subject).or_default(), |all: &[&str]| all.iter().any(|it| pragma.starts_with(it)));
        match verb {
            Some("push") => *depth += 1,
            Some("pop") => *depth -= 1,
            _ if *depth > 0 || is_among(&HARMLESS_PRAGMAS) => {}
            _ if is_among(&REPEATABLE_PRAGMAS) => lasting.push(line),
            _ => return None,
        }
        if first == "optimize" && pushed.get("options").is_some_and(|depth| *depth > 0) {
            return None;
        }
    }
    pushed.values().all(|depth| *depth == 0).then_some(lasting)
}

fn macros_in(text: &str) -> BTreeSet<&str> {
    text.lines().filter_map(|line| line.strip_prefix("#define ")?.split([' ', '(']).next()).collect()
}
