//! What a header does that GCC does not keep in its precompiled form. It is read from the output of `-E -dD`.

use std::collections::{BTreeMap, HashMap};

/// The file that is precompiled, which only includes the header.
pub const STUB: &str = "forced.h";
/// These change no object, or GCC keeps them.
const HARMLESS_PRAGMAS: [&str; 3] = ["once", "GCC system_header", "GCC poison"];
/// These mean the same when they are said again. Other options define macros, such as `__FAST_MATH__`, at another time.
const REPEATABLE_PRAGMAS: [&str; 3] =
    ["GCC diagnostic ignored", r#"GCC optimize("-fno-ipa-modref")"#, r#"GCC optimize("-fno-hoist-adjacent-loads")"#];

/// What must follow the precompiled header for it to mean what its text does. `None` if nothing can.
pub fn sequel(preprocessed: &str) -> Option<String> {
    let named_stub = format!("/{STUB}\"");
    // `__BASE_FILE__` would be wrong.
    let names_stub = preprocessed.lines().any(|line| !line.starts_with("# ") && line.contains(&named_stub));
    (!names_stub).then_some(())?;
    let lines = lasting_pragmas(preprocessed)?.into_iter().chain(lasting_undefs(preprocessed, &named_stub));
    Some(lines.flat_map(|line| [line, "\n"]).collect())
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

/// GCC defines its own macros and those of the command line again if the precompiled header lacks them.
fn lasting_undefs<'a>(preprocessed: &'a str, named_stub: &str) -> Vec<&'a str> {
    let (mut last_undefs, mut is_given) = (HashMap::new(), false);
    for line in preprocessed.lines() {
        let mut words = line.split([' ', '(']);
        match (words.next(), words.next()) {
            (Some("#"), _) => is_given = !line.contains(named_stub) && (is_given || line.contains("\"<built-in>\"")),
            (Some("#define"), Some(name)) if is_given || last_undefs.contains_key(name) => {
                last_undefs.insert(name, None);
            }
            (Some("#undef"), Some(name)) => last_undefs.get_mut(name).into_iter().for_each(|last| *last = Some(line)),
            _ => {}
        }
    }
    last_undefs.into_values().flatten().collect()
}
