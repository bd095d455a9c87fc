//! What makes Windows different, as far as it can be written and tested on any system.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

/// Whether Windows would refuse the file name `name`, or take it for a device or for another name.
pub fn is_reserved(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name).trim_end().to_ascii_uppercase();
    let port = stem.strip_prefix("COM").or(stem.strip_prefix("LPT"));
    ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"].contains(&stem.as_str())
        || port.is_some_and(|number| number.chars().count() == 1 && "123456789¹²³".contains(number))
        || name.ends_with(['.', ' '])
        || name.contains(|letter: char| letter < ' ' || "<>:\"\\|?*".contains(letter))
}

/// Tries for about `retry_policy` while the file is in use: virus scanners and indexers open every new file for a moment.
pub fn while_in_use<T>(retry_policy: Duration, mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    const ACCESS_DENIED: i32 = 5;
    const SHARING_VIOLATION: i32 = 32;
    const LOCK_VIOLATION: i32 = 33;
    let mut pause = Duration::from_millis(1);
    loop {
        match attempt() {
            Err(error) if matches!(error.raw_os_error(), Some(ACCESS_DENIED | SHARING_VIOLATION | LOCK_VIOLATION)) => {
                if pause * 2 > retry_policy {
                    return Err(io::Error::new(error.kind(), format!("{error}; close the program that has it open")));
                }
                std::thread::sleep(pause);
                pause *= 2;
            }
            outcome => return outcome,
        }
    }
}

/// Puts at `link` the content of what it would point to, for users who may not make symlinks.
pub fn stand_in_for_symlink(target: &Path, link: &Path) -> io::Result<()> {
    let source = link.parent().unwrap_or(link).join(target);
    // Only what lies at or below the link's own folder is sure to belong to the same tree.
    let is_near = target.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    if !is_near || target.components().all(|part| part == Component::CurDir) || !source.exists() {
        let remedy = "switch on Developer Mode, which lets users make symlinks";
        let kind = if is_near { io::ErrorKind::NotFound } else { io::ErrorKind::PermissionDenied };
        return Err(io::Error::new(kind, format!("no copy can stand in for a link to {}; {remedy}", target.display())));
    }
    // It is a name that differs only in case, which a copy would overwrite.
    if link.symlink_metadata().is_ok() {
        return Err(io::ErrorKind::AlreadyExists.into());
    }
    for entry in walkdir::WalkDir::new(&source) {
        let entry = entry?;
        let to: PathBuf = link.iter().chain(entry.path().strip_prefix(&source).map_err(io::Error::other)?).collect();
        match entry.file_type().is_dir() {
            true => fs::create_dir(to)?,
            false => fs::hard_link(entry.path(), &to).or_else(|_| fs::copy(entry.path(), &to).map(drop))?,
        }
    }
    Ok(())
}

/// Doubles each backslash that a POSIX shell would swallow. One before a quote stays an escape.
pub fn literal_separators(text: &str) -> String {
    let (mut doubled, mut quote, mut letters) = (String::new(), None, text.chars().peekable());
    while let Some(letter) = letters.next() {
        doubled.push(letter);
        match letter {
            '\\' if quote != Some('\'') => doubled.push(letters.next_if(|next| "\"'".contains(*next)).unwrap_or('\\')),
            '"' | '\'' if quote.is_none() => quote = Some(letter),
            _ if quote == Some(letter) => quote = None,
            _ => {}
        }
    }
    doubled
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn devices_and_ambiguous_names_are_reserved() {
        for name in ["nul", "Aux.c", "COM1.tar.gz", "lpt² .txt", "a.", "a ", "a:b", "a?", "a\\b", "a\n"] {
            assert!(is_reserved(name), "{name}");
        }
        for name in ["null", "auxv.c", "com10", "com", ".git", "é a.txt"] {
            assert!(!is_reserved(name), "{name}");
        }
    }

    #[test]
    fn paths_stay_whole_when_flags_are_split() {
        let words = shlex::split(&literal_separators(r#"-IC:\a "-I\\b\c d" '-IC:\e\' -DA=\"f\" "it's\g""#));
        assert_eq!(words.unwrap(), [r"-IC:\a", r"-I\\b\c d", r"-IC:\e\", "-DA=\"f\"", r"it's\g"]);
    }

    #[test]
    fn only_a_file_in_use_is_tried_again() {
        let outcome = |codes: &[i32], retry_policy| {
            let mut errors = codes.iter().map(|code| io::Error::from_raw_os_error(*code));
            while_in_use(Duration::from_millis(retry_policy), || errors.next().map_or(Ok(()), Err))
        };
        assert!(outcome(&[32, 5, 33], 100).is_ok());
        assert_eq!(outcome(&[32, 2], 100).unwrap_err().raw_os_error(), Some(2));
        assert!(outcome(&[32; 9], 4).unwrap_err().to_string().ends_with("close the program that has it open"));
    }

    #[test]
    fn copies_stand_in_only_for_links_to_what_lies_near() {
        let dir = tempfile::tempdir().unwrap();
        crate::base::files::write(&dir.path().join("tree/lib/a"), "a").unwrap();
        crate::base::files::write(&dir.path().join("outside"), "private").unwrap();
        let link =
            |target: &str, name: &str| stand_in_for_symlink(Path::new(target), &dir.path().join("tree").join(name));
        link("a", "lib/b").unwrap();
        link("lib", "lib64").unwrap();
        assert_eq!(fs::read(dir.path().join("tree/lib64/b")).unwrap(), b"a");
        for target in ["../outside", ".", "absent", dir.path().join("outside").to_str().unwrap()] {
            assert!(link(target, "refused").unwrap_err().to_string().contains("Developer Mode"), "{target}");
        }
    }
}
