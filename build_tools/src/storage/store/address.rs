//! A store's location as people type it, and the encoding of names in URLs.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::Place;
use super::s3::Bucket;
use crate::base::files;
use crate::base::names::usage;

/// All but the unreserved characters, as S3's signatures need it.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
pub const TARBALL_SUFFIXES: [&str; 5] = [".tar.gz", ".tar.zst", ".tar.xz", ".tgz", ".tar"];

pub fn parse(location: &str) -> Result<Place> {
    ensure!(!location.trim().is_empty(), usage("the store's location is empty; name a folder, https://… or s3://…"));
    let Some((scheme, rest)) = location.split_once("://") else {
        // A push to a folder named `s3:` would seem to succeed.
        let typed = location.trim_start().to_ascii_lowercase();
        let is_meant = |scheme: &&str| [":", "//"].iter().any(|mark| typed.starts_with(&format!("{scheme}{mark}")));
        if let Some(scheme) = ["s3", "http", "https", "file"].into_iter().find(is_meant) {
            bail!(usage(format!("the store's address must begin with {scheme}://; for a folder, put ./ before it")));
        }
        return Ok(Place::Folder(files::user_path(Path::new(location))?));
    };
    match scheme.to_ascii_lowercase().as_str() {
        "file" => Ok(Place::Folder(files::user_path(&files::path_in_url(&decode(rest)))?)),
        "http" | "https" => Ok(Place::Web(web_url(location, "a store's address")?)),
        "s3" => Ok(Place::S3(Bucket::open(rest)?.into())),
        _ => bail!(usage(format!("there are no {scheme}:// stores; name a folder, https://… or s3://…"))),
    }
}

/// `url` without a final slash. Errors do not repeat it, since it may hold a secret.
pub fn web_url(url: &str, what: &str) -> Result<String> {
    let (scheme, rest) = url.trim().split_once("://").unwrap_or_default();
    let (scheme, host) = (scheme.to_ascii_lowercase(), rest.split('/').next().unwrap_or_default());
    ensure!(
        !host.contains('@') && !rest.contains(['?', '#']),
        usage(format!("{what} may hold no login and no query; for a private store use s3:// and AWS's variables"))
    );
    let url = format!("{scheme}://{}", rest.trim_end_matches('/').replace(' ', "%20"));
    let is_valid = matches!(&*scheme, "http" | "https") && !host.is_empty() && url.parse::<ureq::http::Uri>().is_ok();
    ensure!(is_valid, usage(format!("{what} is no valid URL; write https://HOST[:PORT][/PATH]")));
    Ok(url)
}

/// The scheme and host of a URL, and its path without the first slash.
pub fn split_origin(url: &str) -> (&str, &str) {
    let slash = url.match_indices('/').nth(2).map(|(index, _)| index);
    slash.map_or((url, ""), |index| (&url[..index], &url[index + 1..]))
}

/// The store and the key of a tarball on a server.
pub fn split_file(location: &str) -> Result<Option<(String, String)>> {
    let place = parse(location)?;
    let (path, query) = location.split_at(location.find('?').unwrap_or(location.len()));
    let is_tarball = TARBALL_SUFFIXES.iter().any(|suffix| split_origin(path).1.ends_with(suffix));
    Ok(path.rsplit_once('/').filter(|_| is_tarball).and_then(|(store, key)| match place {
        Place::Folder(_) => None,
        Place::Web(_) => Some((store.to_owned(), decode(key))),
        Place::S3(_) => Some((format!("{store}{query}"), key.to_owned())),
    }))
}

/// Whether a name that a server or a record chose stays in the folder that it is joined to.
pub fn is_plain_name(name: &str) -> bool {
    let is_special = |c: char| c.is_control() || c == '/' || c == '\\' || (cfg!(windows) && c == ':');
    !matches!(name, "" | "." | "..") && !name.contains(is_special)
}

pub fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

pub fn encode_path(path: &str) -> String {
    path.split('/').map(encode).collect::<Vec<_>>().join("/")
}

/// Sorted, as a signature needs it.
pub fn encode_query(query: &[(&str, &str)]) -> String {
    let mut pairs: Vec<_> = query.iter().map(|(name, value)| (encode(name), encode(value))).collect();
    pairs.sort();
    pairs.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("&")
}

pub fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
