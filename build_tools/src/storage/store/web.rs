//! Lists a store on a web server: from its index page, or as a public bucket.

use anyhow::{Result, bail};
use serde::Deserialize;

use super::s3::listing;
use super::{Link, Listed, address};
use crate::base::net::FailureKind;
use crate::base::net::http::Request;

pub fn list(url: &str, start: &str, link: Link) -> Result<Vec<Listed>> {
    // `Err` holds the words for a page that the server does not have or show.
    let page = |url: &str| {
        link.retry("listing", || {
            let response = Request::get(url, []).send(link.retry_policy)?;
            match response.verdict() {
                _ if response.status == 200 => response.text().and_then(whole).map(Ok),
                (FailureKind::Passing, _) => Err(response.refusal()),
                (_, refusal) => Ok(Err(refusal)),
            }
        })
    };
    let index = page(&format!("{url}/"))?;
    let entries = of_index(index.as_deref().unwrap_or_default());
    if !entries.is_empty() {
        return Ok(entries);
    }
    // The bucket's name is in the host's, or is the first part of the path.
    let (origin, path) = address::split_origin(url);
    let (first, rest) = path.split_once('/').unwrap_or((path, ""));
    let in_path = (!first.is_empty()).then(|| (format!("{origin}/{first}"), rest));
    for (bucket, prefix) in [(format!("{origin}/"), path)].into_iter().chain(in_path) {
        let prefix = if prefix.is_empty() { String::new() } else { address::decode(prefix) + "/" };
        let page = |query: &str| Ok(page(&format!("{bucket}?{query}"))?.unwrap_or_default());
        if let Some(entries) = listing::read(&prefix, start, page)? {
            return Ok(entries);
        }
    }
    let cause = index.err().unwrap_or_else(|| "its index page names no archives".to_owned());
    bail!("{cause}, and it is no public bucket; check the address, and let the server list folders")
}

/// A page without a stated length can break off unnoticed, and would then list a part of the store.
fn whole(page: String) -> Result<String> {
    let text = page.to_ascii_lowercase();
    let is_open =
        |tag: &&str| [' ', '>'].iter().any(|end| text.rfind(&format!("<{tag}{end}")) > text.rfind(&format!("</{tag}")));
    if text.rfind('<') > text.rfind('>') || ["html", "pre", "ul", "table", "script", "a"].iter().any(is_open) {
        return Err(FailureKind::Passing.error("its index page is cut short; try again, or write that page anew"));
    }
    Ok(page)
}

/// An entry of the `files` constant in TheRock's index pages, or of a listing in JSON.
#[derive(Deserialize)]
struct Indexed {
    name: String,
    #[serde(default)]
    mtime: serde_json::Value,
}

fn of_index(page: &str) -> Vec<Listed> {
    let assigned =
        page.match_indices("files").filter_map(|(at, word)| page[at + word.len()..].trim_start().strip_prefix('='));
    let array = |text| serde_json::Deserializer::from_str(text).into_iter::<Vec<Indexed>>().next()?.ok();
    let indexed = assigned.chain([page]).find_map(array).unwrap_or_default().into_iter().map(|entry| {
        let modified = entry.mtime.as_f64().map_or(String::new(), |time| format!("{time:024.3}"));
        Listed { name: entry.name, modified }
    });
    let links = page.split("href=").skip(1).filter_map(|rest| {
        let quote = rest.chars().next().filter(|c| matches!(c, '"' | '\''))?;
        let target = rest[1..].split(quote).next()?.replace("&amp;", "&");
        let path = target.split(['?', '#']).next()?;
        // Some servers link from their top; another site's files are none of ours.
        let name = path.rsplit('/').next().filter(|_| !path.contains("//"))?;
        Some(Listed { name: address::decode(name), modified: String::new() })
    });
    let is_ours = |entry: &Listed| entry.name.contains(".tar") || entry.name.ends_with(".json");
    indexed.chain(links).filter(is_ours).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn index_pages_give_their_files() {
        for page in [
            r#"<a href="../">..</a><a href="?C=N">Name</a><a href="a%2B1.tar.gz">a</a><a href="sub/">sub</a>"#,
            r#"<link href="style.css"><a href='/top/run/a+1.tar.gz'>a</a><a href="https://else/b.tar.gz">b</a>"#,
            r#"<p>files</p><script>const files = [{"name": "a+1.tar.gz", "mtime": 1.5}]; show(files);</script>"#,
            r#"[{"name": "a+1.tar.gz", "type": "file", "mtime": "Mon, 01 Jan 2024 00:00:00 GMT"}]"#,
        ] {
            assert_eq!(of_index(page).into_iter().map(|it| it.name).collect::<Vec<_>>(), ["a+1.tar.gz"], "{page}");
        }
    }
}
