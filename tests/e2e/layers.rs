//! The library's layers, as `docs/architecture.md` gives them.

use std::path::{Path, PathBuf};

use crate::support::REPOSITORY;

const LAYERS: [&str; 10] =
    ["base", "model", "storage", "sources", "install", "host", "engine", "outputs", "ops", "compat"];

/// What a layer must not name, although it lies above it.
const FORBIDDEN: [(&str, &str); 2] = [("model", "process"), ("model", "net")];

fn files_below(dir: &Path) -> Vec<PathBuf> {
    let paths = dir.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}

/// The faults in `text`, a file that lies `depth` modules below the library's top, in `layer`.
fn faults(layer: &str, depth: usize, text: &str) -> Vec<String> {
    let allowed = &LAYERS[..=LAYERS.iter().position(|it| *it == layer).unwrap()];
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    let mut faults = Vec::new();
    for path in text.split("crate::").skip(1).map(|rest| rest.split([';', '(']).next().unwrap()) {
        let group = path.strip_prefix('{').map_or(vec![path], |group| group.split(',').map(str::trim).collect());
        let tops: Vec<&str> = group.iter().map(|path| path.split(|c| !is_name(c)).next().unwrap()).collect();
        let is_forbidden = |word: &str| tops == ["base"] && FORBIDDEN.contains(&(layer, word));
        if tops.iter().any(|top| !allowed.contains(top)) || path.split(|c| !is_name(c)).any(is_forbidden) {
            faults.push(format!("crate::{path}"));
        }
    }
    let way_out = "super::".repeat(depth);
    let code = text.split("#[cfg(test)]").next().unwrap();
    faults.extend(code.contains(&way_out).then_some(way_out));
    faults
}

/// The paths into the library in `text`, a file of the program, that pass by `ops`. Released paths are among them.
fn paths_past_ops(text: &str) -> Vec<&str> {
    let paths = text.match_indices("build_tools").filter_map(|(start, _)| text[start..].lines().next());
    let leads_to_ops = |path: &&str| ["build_tools::ops::", "build_tools::ops;"].iter().any(|it| path.starts_with(it));
    paths.filter(|path| !leads_to_ops(path)).collect()
}

#[test]
fn the_program_uses_only_ops() {
    let files = files_below(&Path::new(REPOSITORY).join("xtask"));
    assert!(files.iter().any(|file| file.ends_with("src/main.rs")));
    for file in files {
        assert!(file.parent().unwrap().read_dir().unwrap().count() < 20, "group the files beside {}", file.display());
        assert_eq!(paths_past_ops(&std::fs::read_to_string(&file).unwrap()), [] as [&str; 0], "{}", file.display());
    }
}

#[test]
fn each_way_to_a_released_path_is_seen() {
    assert_eq!(paths_past_ops("use build_tools::ops;\nuse build_tools::ops::{self, Setup};"), [] as [&str; 0]);
    for text in ["build_tools::files::read(x)", "use build_tools::{names, ops};", "use build_tools as lib;"] {
        assert_eq!(paths_past_ops(text), [text.trim_start_matches("use ")]);
    }
    for text in
        ["use crate::compat::net;", "use crate::prefix::Wishes;", "use crate::{install, package};", "use crate::*;"]
    {
        assert_eq!(faults("ops", 2, text).len(), 1, "{text}");
    }
}

#[test]
fn each_folder_uses_only_the_layers_above_it_and_stays_small() {
    let top = Path::new(REPOSITORY).join("build_tools/src");
    let mut found = Vec::new();
    for file in files_below(&top).iter().filter(|file| **file != top.join("lib.rs")) {
        let name = file.strip_prefix(&top).unwrap().to_str().unwrap();
        let (layer, depth) = (name.split('/').next().unwrap(), name.trim_end_matches("/mod.rs").split('/').count());
        assert!(LAYERS.contains(&layer), "{name} is in no layer");
        assert!(file.parent().unwrap().read_dir().unwrap().count() < 20, "group the files beside {name}");
        let text = std::fs::read_to_string(file).unwrap();
        found.extend(faults(layer, depth, &text).into_iter().map(|fault| format!("{name}: {fault}")));
    }
    assert_eq!(found, [] as [&str; 0]);
}

#[test]
fn each_way_around_the_layers_is_seen() {
    assert_eq!(faults("model", 2, "use crate::base::files;\nuse super::plan;"), [] as [&str; 0]);
    for text in
        ["use crate::engine::Layout;", "crate::files::read(x)", "use crate::{base, ops};", "super::super::ops::plan()"]
    {
        assert_eq!(faults("host", 2, text).len(), 1, "{text}");
    }
    assert_eq!(faults("model", 2, "use crate::base::{files, process};").len(), 1);
}
