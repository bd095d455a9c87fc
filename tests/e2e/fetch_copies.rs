//! A tarball source with several copies: which is taken, and what the records say.

use crate::fetch_fixture::{Fixture, PATCH, TARBALL};
use crate::support::Run;

const FETCH: &str = "fetch gdb --sources debian";
const SOURCES: &str = "features/sources.toml";
const STAMP: &str = "sources/debian/gdb/.rockwright-source/stamp";
const UPSTREAM: &str = "gdb-1.tar.gz";

/// Debian's copy and upstream's, which has a manual too; gives their hashes.
fn with_two_copies() -> (Fixture, [String; 2]) {
    let f = Fixture::new();
    let project = "cmake_minimum_required(VERSION 3.20)\nproject(gdb NONE)\ninstall(FILES main.c DESTINATION share)\n";
    f.write("../pack/gdb-1/CMakeLists.txt", project);
    let debian = f.add_tarball();
    f.write("../pack/gdb-1/doc/manual", "text").write("../pack/gdb-1/bulk/doc/other", "text");
    let upstream =
        f.sh(&format!("tar czf ../web/{UPSTREAM} -C ../pack gdb-1; sha256sum ../web/{UPSTREAM} | cut -c -64"));
    let copy = format!("file = '{UPSTREAM}'\nsha256 = '{upstream}'\nurls = ['{}/{UPSTREAM}']\n", f.web.url);
    f.append(SOURCES, &format!("[[channels.debian.sources.gdb.tarball.copies]]\n{copy}"));
    (f, [debian, upstream])
}

fn in_use(f: &Fixture) -> [String; 3] {
    let status = f.run("status gdb --json --sources debian").ok().json();
    ["state", "file", "pin"].map(|key| status["sources"][0][key].as_str().unwrap().to_owned())
}

#[test]
fn another_copy_stands_in_for_a_wrong_file_and_stays_current() {
    let (f, [_, upstream]) = with_two_copies();
    f.write("patches/debian/gdb/0001-shout.patch", PATCH).append(SOURCES, "other_version = 'gdb 0.9'\n");
    f.sh(&format!("mv ../web/{TARBALL} ../right; echo wrong > ../web/{TARBALL}"));
    f.run(FETCH).ok().says("warning: gdb: taking gdb 0.9 instead of the pinned gdb_1.orig.tar.gz");
    assert_eq!(f.web.take_requests(), [TARBALL, &TARBALL.replace("main", "universe"), UPSTREAM]);
    assert_eq!(f.read("sources/debian/gdb/main.c"), "one\nTWO\nthree\n");
    assert_eq!(in_use(&f), ["patched", UPSTREAM, &upstream]);
    assert!(f.read(STAMP).contains(UPSTREAM));

    // Debian's file is back, but what we have comes first: the tree, the cache, and a mirror.
    f.sh(&format!("mv ../right ../web/{TARBALL}"));
    f.run(FETCH).ok().says("up to date");
    f.sh("rm -r sources");
    f.run(FETCH).ok().says("taking gdb 0.9");
    f.run("mirror gdb --sources debian --mirror ../mirror").ok().says(&format!("mirrored {UPSTREAM}"));
    for flag in ["", "--offline"] {
        f.sh("rm -rf sources ../cache");
        f.run(&format!("{FETCH} --mirror ../mirror {flag}")).ok().says(&format!("unpacked {UPSTREAM}, 1 patch"));
    }
    assert!(f.web.take_requests().is_empty());

    f.edit(SOURCES, &upstream, &"0".repeat(64));
    assert_eq!(in_use(&f)[0], "outdated");
    f.run(FETCH).ok().says("unpacked gdb_1.orig.tar.gz").never_says("taking");
}

#[test]
fn every_place_is_named_when_none_has_a_copy_and_a_broken_apt_is_only_one_of_them() {
    let (f, _) = with_two_copies();
    f.sh(&format!("rm ../web/{TARBALL}; mv ../web/{UPSTREAM} ../right"));
    let failure = f.run(FETCH).exits(1).says("cannot download gdb_1.orig.tar.gz or gdb-1.tar.gz");
    failure.says("/pool/main/g/").says("/pool/universe/g/").says("/gdb-1.tar.gz: the server answered 404");

    f.write("../apt.conf", "not a setting {").sh(&format!("mv ../right ../web/{UPSTREAM}"));
    let mut fetch = f.rockwright(&format!("{FETCH} -vv"));
    fetch.env_remove("ROCKWRIGHT_DEBIAN_MIRROR").env("APT_CONFIG", f.path("../apt.conf"));
    fetch.run().ok().says("Syntax error").says("unpacked gdb-1.tar.gz");
}

#[test]
fn only_the_named_folders_are_unpacked() {
    let (f, [_, upstream]) = with_two_copies();
    f.append(SOURCES, "folders = ['doc']\n").sh(&format!("rm ../web/{TARBALL}"));
    let files = || f.inside("sources/debian/gdb", "find * -type f | sort");
    f.run(FETCH).ok();
    assert_eq!(files(), "doc/manual");
    f.edit(SOURCES, "['doc']", "['doc', 'gone']").run(FETCH).exits(1).says("has no folder gone");
    f.edit(SOURCES, "'gone'", "'../up'").run(FETCH).exits(1).says("copy `gdb-1.tar.gz`: `folders` must lie below");
    f.edit(SOURCES, "'../up'", "'bulk/doc/'");
    f.run(FETCH).ok();
    assert_eq!(files(), "bulk/doc/other\ndoc/manual");

    // A lone folder of a tarball without a top folder is not mistaken for one.
    let flat = f.sh(&format!("tar czf ../web/{UPSTREAM} -C ../pack/gdb-1 .; sha256sum ../web/{UPSTREAM} | cut -c -64"));
    f.edit(SOURCES, &upstream, &flat).edit(SOURCES, "['doc', 'bulk/doc/']", "['bulk']");
    f.run(FETCH).ok();
    assert_eq!(files(), "bulk/doc/other");
}

#[test]
fn folders_can_be_left_out_but_not_behind_a_link_or_with_an_edit() {
    let (f, [_, upstream]) = with_two_copies();
    f.write("../outside/doc/kept", "mine")
        .sh(&format!("rm ../web/{TARBALL}; ln -s $PWD/../outside ../pack/gdb-1/link"));
    let linked = f.sh(&format!("tar czf ../web/{UPSTREAM} -C ../pack gdb-1; sha256sum ../web/{UPSTREAM} | cut -c -64"));
    let files = || f.inside("sources/debian/gdb", "find * -type f -path '*doc*' | sort");
    f.edit(SOURCES, &upstream, &linked).run(FETCH).ok();
    f.append(SOURCES, "without = ['doc/']\n").write("sources/debian/gdb/doc/manual", "edited");
    f.run(FETCH).exits(1).says("doc/manual");
    f.write("sources/debian/gdb/doc/manual", "text").run(FETCH).ok();
    assert_eq!((files(), &*in_use(&f)[0]), ("bulk/doc/other".into(), "at pin"));

    f.edit(SOURCES, "'doc/'", "'link/doc'").run(FETCH).exits(1).says("has no folder link/doc; check `without`");
    f.edit(SOURCES, "'link/doc'", "'link/'").run(FETCH).exits(1).says("has no folder link/; check `without`");
    f.edit(SOURCES, "'link/'", "'../outside'").run(FETCH).exits(1).says("`without` must lie below");
    f.edit(SOURCES, "'../outside'", "'bulk', 'bulk/doc'").run(FETCH).ok();
    f.edit(SOURCES, "'bulk', 'bulk/doc'", "'bulk/doc', 'bulk'").run(FETCH).ok().never_says("unpacking");
    assert_eq!((files(), f.sh("cat ../outside/doc/kept")), ("doc/manual".into(), "mine".into()));
}

#[test]
fn a_stamp_that_names_no_file_is_still_current() {
    let (f, [debian, _]) = with_two_copies();
    f.run(FETCH).ok();
    f.write(STAMP, format!(r#"{{"format":1,"sha256":"{debian}","patches":""}}"#));
    f.run(FETCH).ok().says("up to date");
    assert_eq!(in_use(&f), ["at pin", "gdb_1.orig.tar.gz", &debian]);
}

#[test]
fn an_artifact_names_its_copy_and_suits_a_project_that_holds_another() {
    let (f, [_, upstream]) = with_two_copies();
    f.edit("features/BUILD_TOPOLOGY.toml", "[artifacts.lib]\n", "[artifacts.lib]\nartifact_deps = ['gdb']\n");
    f.write("tools/recipe-lib.toml", "source = { path = 'top' }\nbuilder = 'cmake'\n");
    f.write("tools/top/CMakeLists.txt", f.read("../pack/gdb-1/CMakeLists.txt").replace("share", "top"));
    f.write("tools/top/main.c", "").sh(&format!("mv ../web/{TARBALL} ../right"));
    f.run("build gdb --sources debian").ok();
    let record: serde_json::Value = serde_json::from_str(&f.read("build/artifacts/gdb_generic.json")).unwrap();
    let source = record["sources"].as_object().unwrap().values().next().unwrap();
    assert_eq!([&source["file"], &source["pin"]], [UPSTREAM, &upstream]);

    f.sh(&format!("mv build/artifacts ../store; rm -r sources ../cache; mv ../right ../web/{TARBALL}"));
    let build = || {
        f.sh("rm -rf build");
        f.run("build lib --sources debian --from ../store").ok().says("taken from prebuilt")
    };
    build().never_says("was made from");
    f.run(FETCH).ok().says("unpacked gdb_1.orig.tar.gz");
    build().never_says("was made from");
    f.append("sources/debian/gdb/main.c", "mine\n");
    build().says("other files than are now in sources/debian/gdb");
    f.edit(SOURCES, &upstream, &"0".repeat(64));
    build().says("and the pin is now");
}

#[test]
fn the_host_check_asks_for_git_when_a_tarball_has_patches() {
    let (f, _) = with_two_copies();
    let path = f.path_without(&["git"]);
    let build = || f.rockwright("build gdb --sources debian").env("PATH", &path).run();
    build().ok();
    f.write("patches/debian/gdb/0001-shout.patch", PATCH);
    build().exits(1).says("git").says("install").never_says("is needed but not on PATH");
}
