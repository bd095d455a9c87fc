//! What the manual points at is there: pages and sections, and the messages that it explains.

use std::path::Path;

use crate::support::{REPOSITORY, Sandbox};

/// The repository's files that `find` lists, each with its text.
fn files(find: &str) -> Vec<(String, String)> {
    let sandbox = Sandbox::new();
    let listed = sandbox.sh(&format!("cd '{REPOSITORY}'; find {find}"));
    assert!(!listed.is_empty(), "{find}");
    listed.lines().map(|file| (file.to_owned(), sandbox.read(&format!("{REPOSITORY}/{file}")))).collect()
}

fn prose(page: &str) -> String {
    page.split("```").step_by(2).collect()
}

/// As GitHub makes them.
fn anchors(page: &str) -> Vec<String> {
    let anchor =
        |title: &str| title.replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "").replace(' ', "-");
    let prose = prose(page).to_lowercase();
    prose.lines().filter(|line| line.starts_with('#')).map(|line| anchor(line.trim_start_matches('#').trim())).collect()
}

#[test]
fn every_link_leads_somewhere_and_every_page_is_linked() {
    let pages = files("README.md example/packages/README.md docs -name '*.md'");
    let (mut broken, mut reached) = (Vec::new(), Vec::new());
    for (file, text) in &pages {
        let page = Path::new(REPOSITORY).join(file);
        let prose = prose(text);
        let links = prose.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if path.is_empty() { page.clone() } else { page.with_file_name(path) };
            let has_anchor = |text: String| anchor.is_empty() || anchors(&text).iter().any(|it| it == anchor);
            if !std::fs::read_to_string(&target).is_ok_and(has_anchor) {
                broken.push(format!("{file}: {link}"));
            }
            reached.extend(target.canonicalize().ok().filter(|_| file == "README.md"));
        }
    }
    let is_listed = |file: &String| reached.contains(&Path::new(REPOSITORY).join(file).canonicalize().unwrap());
    let unlisted = pages.iter().map(|(file, _)| file).filter(|file| file.starts_with("docs/") && !is_listed(file));
    broken.extend(unlisted.map(|file| format!("the README does not list {file}")));
    assert_eq!(broken, [] as [&str; 0]);
}

#[test]
fn the_pages_that_the_code_names_exist() {
    let mut count = 0;
    for (file, text) in files("xtask build_tools/src features .ci .github Cargo.toml -type f") {
        let words = text.split(|c: char| !c.is_alphanumeric() && !"/-.".contains(c)).map(|it| it.trim_end_matches('.'));
        for page in words.filter(|word| word.starts_with("docs/") && word.ends_with(".md")) {
            assert!(Path::new(REPOSITORY).join(page).exists(), "{file} names {page}");
            count += 1;
        }
    }
    assert!(count > 10, "only {count} pages are named");
}

/// A message is a heading in which `...` stands for what varies. One file must hold all its other parts.
#[test]
fn the_messages_in_troubleshooting_are_in_the_code() {
    let unwrapped = |text: &str| text.split("\\\n").map(str::trim_start).collect::<String>().replace("\\\"", "\"");
    let sources = files("xtask build_tools/src debug-tools/rocgdb/launcher.sh -type f");
    let sources = Vec::from_iter(sources.iter().map(|(_, text)| unwrapped(text)));
    let page = std::fs::read_to_string(format!("{REPOSITORY}/docs/troubleshooting.md")).unwrap();
    let messages = Vec::from_iter(page.lines().filter_map(|line| line.strip_prefix("### ")));
    assert!(messages.len() > 20);
    for message in messages {
        let is_in = |source: &String| message.split("...").all(|part| source.contains(part.trim()));
        assert!(sources.iter().any(is_in), "the code has no such message: {message}");
    }
}
