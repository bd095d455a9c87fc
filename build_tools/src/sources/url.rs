//! Git's kinds of address: URLs, `host:path`, local paths, and those relative to a superproject's remote.

use std::path::{Path, PathBuf};

use crate::base::files::path_in_url;

/// `url` made absolute as git does for a submodule, where `base` is the address of the superproject.
pub fn resolve(url: &str, base: &str) -> String {
    if !url.starts_with("./") && !url.starts_with("../") {
        return url.to_owned();
    }
    let (mut base, mut rest, mut separator) = (base.trim_end_matches('/'), url, '/');
    loop {
        if let Some(after) = rest.strip_prefix("../") {
            if let Some(cut) = base.rfind(['/', '\\']).or_else(|| base.rfind(':')) {
                separator = if base[cut..].starts_with(':') { ':' } else { '/' };
                base = &base[..cut];
            }
            rest = after;
        } else if let Some(after) = rest.strip_prefix("./") {
            rest = after;
        } else {
            return format!("{base}{separator}{rest}");
        }
    }
}

/// Where TheRock's layout keeps the mirror of `url`: at the URL's path, ending in `.git`.
pub fn mirror_path(mirror: &Path, url: &str) -> PathBuf {
    let path = match url.split_once("://") {
        Some((_, rest)) => rest.split_once('/').map_or(rest, |(_, path)| path),
        None => url.split_once(':').map_or(url, |(_, path)| path),
    };
    let parts: Vec<&str> = path.split(['/', '\\', ':']).filter(|part| !["", ".", ".."].contains(part)).collect();
    let path = parts.join("/");
    mirror.join(format!("{}.git", path.strip_suffix(".git").unwrap_or(&path).trim_end_matches('/')))
}

pub fn of_file(path: &Path) -> String {
    let path = dunce::simplified(path).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
    // An `=` would end the name of a `git -c` setting.
    let path = path.replace('%', "%25").replace('=', "%3D");
    match path.strip_prefix("//").filter(|_| cfg!(windows)) {
        Some(on_a_share) => format!("file://{on_a_share}"),
        None => format!("file:///{}", path.trim_start_matches('/')),
    }
}

/// The path in a `file://` address. People also write one with a `%` as it is, so a file of that name comes first.
pub fn file_path(url: &str) -> Option<PathBuf> {
    let rest = url.strip_prefix("file://")?;
    let decoded = percent_encoding::percent_decode_str(rest).decode_utf8().ok().filter(|_| !path_in_url(rest).exists());
    Some(path_in_url(decoded.as_deref().unwrap_or(rest)))
}

/// `url` without its login, for messages.
pub fn shown(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let authority = rest.split('/').next().unwrap_or_default();
    format!("{scheme}://{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn relative_addresses_resolve_as_in_git() {
        for (url, base, expected) in [
            ("../b.git", "https://host/org/a.git", "https://host/org/b.git"),
            ("../../other/b", "https://host/org/a/", "https://host/other/b"),
            ("./b", "/srv/a", "/srv/a/b"),
            ("../b.git", "git@host:a.git", "git@host:b.git"),
            ("https://else/b", "/srv/a", "https://else/b"),
        ] {
            assert_eq!(resolve(url, base), expected);
        }
    }

    #[test]
    fn every_spelling_of_an_address_has_the_same_mirror_inside_the_folder() {
        for url in
            ["https://h/ROCm/rocgdb.git", "ssh://u@h:22/ROCm/rocgdb/", "git@h:ROCm/rocgdb", "../ROCm/rocgdb/.git"]
        {
            assert_eq!(mirror_path(Path::new("m"), url), Path::new("m/ROCm/rocgdb.git"), "{url}");
        }
    }

    #[cfg(windows)]
    #[test]
    fn a_share_and_a_long_path_have_addresses() {
        assert_eq!(of_file(Path::new(r"\\server\share\m")), "file://server/share/m");
        assert_eq!(of_file(Path::new(r"\\?\C:\m")), "file:///C:/m");
    }

    #[test]
    fn a_login_is_not_shown() {
        assert_eq!(shown("https://me:p@ss@host/a@b"), "https://host/a@b");
    }
}
