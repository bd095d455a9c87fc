//! S3's answers in XML, and the pages of ListObjectsV2.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use roxmltree::{Document, Node};

use crate::storage::store::{Listed, address};

fn child<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    node.children().find(|child| child.tag_name().name() == name)?.text()
}

/// S3 sends white space first while it works on a long request.
fn parse<'a>(xml: &'a str, root: &str) -> Option<Document<'a>> {
    Document::parse(xml.trim_start()).ok().filter(|document| document.root_element().tag_name().name() == root)
}

pub fn is(xml: &str, root: &str) -> bool {
    parse(xml, root).is_some()
}

/// The text of the element `name` in a document whose top is `root`.
pub fn field(xml: &str, root: &str, name: &str) -> Option<String> {
    child(parse(xml, root)?.root_element(), name).map(str::to_owned)
}

/// The objects directly under `prefix` whose names begin with `start`; `None` if the server is no bucket.
/// `page` gives the answer to an encoded query.
pub fn read(prefix: &str, start: &str, page: impl Fn(&str) -> Result<String>) -> Result<Option<Vec<Listed>>> {
    let (mut entries, mut token, mut tokens) = (Vec::new(), None::<String>, HashSet::new());
    let full = format!("{prefix}{start}");
    loop {
        let mut query = vec![("list-type", "2"), ("prefix", full.as_str()), ("delimiter", "/")];
        query.extend(token.as_deref().map(|token| ("continuation-token", token)));
        let xml = page(&address::encode_query(&query))?;
        let Some(document) = parse(&xml, "ListBucketResult") else {
            ensure!(token.is_none(), "the listing broke off; try again");
            return Ok(None);
        };
        let top = document.root_element();
        entries.extend(top.children().filter(|node| node.tag_name().name() == "Contents").filter_map(|object| {
            let name = child(object, "Key")?.strip_prefix(prefix)?.to_owned();
            Some(Listed { name, modified: child(object, "LastModified").unwrap_or_default().to_owned() })
        }));
        // A page may be short, or empty, and still not be the last.
        if child(top, "IsTruncated") != Some("true") {
            return Ok(Some(entries));
        }
        let next = child(top, "NextContinuationToken").filter(|next| tokens.insert((*next).to_owned()));
        token =
            Some(next.context("the server does not lead on to the rest; it must support ListObjectsV2")?.to_owned());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_that_never_ends_is_an_error() {
        for token in ["", "<NextContinuationToken>same</NextContinuationToken>"] {
            let page = format!("<ListBucketResult><IsTruncated>true</IsTruncated>{token}</ListBucketResult>");
            assert!(read("", "", |_| Ok(page.clone())).is_err());
        }
    }
}
