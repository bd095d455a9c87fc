//! Sources as people publish and describe them: each is taken, and what is not used is named.

use serde_json::json;

use crate::fetch_fixture::{Fixture, GDB, PATCH};
use crate::support::Sandbox;
use crate::support::projects::DIST;

const SOURCES: &str = "features/sources.toml";
const NEW_TEXT: &str = "--- a/text\n+++ b/text\n@@ -1 +1 @@\n-old\n+new\n";

/// A project without channels. Its component `data` installs its whole source, which lies in `../pack/data-1`.
fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.make_component(
        "data",
        &[],
        "all:\ninstall:\n\tmkdir -p $(out)/share; cp -R $(srcdir)/. $(out)/share/data\n",
    );
    sandbox.edit("parts/recipe-data.toml", "{ path = 'data' }", "'data'").write("parts/data/text", "old\n");
    sandbox.sh("mkdir ../pack; mv parts/data ../pack/data-1");
    pack(&sandbox, "data-1.tar.gz", "tar czf $out data-1");
    sandbox
}

/// Pins `data` to the file `$out` that `script` makes, and gives its hash.
fn pack(sandbox: &Sandbox, file: &str, script: &str) -> String {
    let hash = sandbox.sh(&format!("cd ../pack; out={file}; rm -f $out; {script}; sha256sum $out | cut -c -64"));
    sandbox.write(SOURCES, format!("[sources]\ndata.tarball = {{ url = '../pack/{file}', sha256 = '{hash}' }}\n"));
    hash
}

/// Pins `data` to a zip file that `script` writes as `z`.
fn pack_zip(sandbox: &Sandbox, script: &str) {
    sandbox.write(
        "../pack/make.py",
        format!("from zipfile import *\nz = ZipFile('data.zip', 'w')\n{script}\nz.close()\n"),
    );
    pack(sandbox, "data.zip", "python3 make.py");
}

#[test]
fn a_project_without_channels_never_hears_of_them_and_ships_only_its_source() {
    let sandbox = project();
    sandbox.write("patches/data/1.patch", NEW_TEXT);
    for command in ["plan", "fetch --offline", "status", "build", "manifest", "explain data"] {
        sandbox.run(command).ok().never_says("channel").never_says("amd").never_says("not applied");
    }
    sandbox.run("pin data").exits(1).says("diffs in patches/data").never_says("channel");
    assert_eq!(sandbox.read("sources/data/text"), "new\n");
    assert_eq!(sandbox.sh(&format!("LC_ALL=C ls -A {DIST}/share/data | xargs")), "Makefile.in configure text");
}

#[test]
fn the_first_releases_folders_still_serve_a_project_without_channels() {
    let sandbox = project();
    sandbox.write("patches/amd/data/1.patch", NEW_TEXT).run("fetch --sources amd").ok();
    sandbox.write("sources/amd/data/notes", "mine").run("fetch").ok().says("up to date").never_says("not applied");
    sandbox.run("status").ok().says("sources/amd/data").says("untracked notes");
    sandbox.write("patches/data/2.patch", NEW_TEXT).run("fetch").exits(1).says("keep them in one of the two");
}

#[test]
fn the_only_channel_is_the_default() {
    let sandbox = project();
    sandbox.edit(SOURCES, "[sources]", "[channels.main.sources]").run("plan").ok().says("(channel main)");
}

#[test]
fn zeros_may_follow_a_compressed_stream_but_nothing_else() {
    let sandbox = project();
    for program in ["gzip", "bzip2", "xz", "zstd"] {
        // Through a pipe, and in two streams.
        let halves = format!("tar cf whole data-1; (head -c 700 whole | {program}; tail -c +701 whole | {program})");
        pack(&sandbox, program, &format!("{halves} > $out; truncate -s 20480 $out"));
        sandbox.run("fetch").ok().says(&format!("unpacked {program}"));
        assert_eq!(sandbox.read("sources/data/text"), "old\n");
        pack(&sandbox, program, "$out < whole > $out.1; (cat $out.1; printf '\\0\\0something else') > $out");
        sandbox.run("fetch").exits(1).says("truncated or corrupt");
    }
}

#[test]
fn what_macos_adds_to_an_archive_is_left_out() {
    let sandbox = project();
    for name in ["._data-1", "data-1/._text", "data-1/._sample", "__MACOSX/data-1/._text"] {
        sandbox.write(&format!("../pack/{name}"), b"\0\x05\x16\x07\0\x02\0\0");
    }
    sandbox.write("../pack/data-1/._configure", "not one of them").write("../pack/.DS_Store", "x");
    pack(&sandbox, "mac.tgz", "tar czf $out ._data-1 .DS_Store __MACOSX data-1");
    sandbox.run("fetch").ok();
    assert_eq!(sandbox.sh("cd sources/data; echo ._* text*"), "._configure ._sample text");
}

#[test]
fn a_zip_file_gives_the_same_tree_as_a_tarball() {
    let sandbox = project();
    let long = "long/".repeat(40);
    sandbox.sh(&format!(
        "cd ../pack/data-1; mkdir -p {long}; ln -s ../text long/link; : > {long}nothing
         head -c 3000000 /dev/urandom > größe; touch -d @1000000000 text"
    ));
    let script = "git init -q --bare ../git; export GIT_DIR=../git GIT_WORK_TREE=.; git add data-1; \
                  GIT_COMMITTER_DATE='@1000000000 +0000' git commit -qm One; git archive -o $out HEAD";
    pack(&sandbox, "data.zip", script);
    sandbox.run("build").ok();
    sandbox.sh("rm -r sources/data/.rockwright-source");
    assert_eq!(sandbox.listing("sources/data"), sandbox.listing("../pack/data-1"));
    assert_eq!(sandbox.sh("stat -c %Y sources/data/text"), "1000000000");
}

#[test]
fn a_zip_file_from_windows_is_taken_and_a_bad_one_is_refused() {
    let sandbox = project();
    pack_zip(&sandbox, r"i = ZipInfo('top\\sub\\text'); i.create_system = 0; z.writestr(i, 'hello', ZIP_BZIP2)");
    sandbox.run("fetch").ok();
    let link = "i = ZipInfo('link'); i.external_attr = 0o120777 << 16; z.writestr(i, '..')";
    for (script, complaint) in [
        ("z.writestr('../out', 'x')", "holds `..`"),
        ("z.writestr('/out', 'x')", "is an absolute path"),
        (r"i = ZipInfo('..\\out'); i.create_system = 0; z.writestr(i, 'x')", "holds `..`"),
        (&format!("{link}; z.writestr('link/out', 'x')"), "through the symlink"),
        ("z.writestr('a/' * 2000 + 'x', 'x')", "a path longer than the limit"),
        ("z.writestr('a', 'x'); z.filelist[0].file_size = 1 << 50", "more than the limit"),
        ("z.writestr('a', 'x' * 9999, ZIP_DEFLATED); z.filelist[0].file_size = 5", "truncated or corrupt"),
        ("z.writestr('a', 'x'); z.filelist[0].CRC = 1", "truncated or corrupt"),
        ("z.writestr('a', 'x' * 999); z.filelist *= 9", "members overlap"),
        ("z.writestr('a', 'x'); z.filelist[0].flag_bits = 1", "is encrypted"),
        ("z.writestr('a', 'x'); z.filelist[0].compress_type = 9", "pack it again with deflate"),
    ] {
        pack_zip(&sandbox, script);
        sandbox.run("fetch").exits(1).says(complaint);
        assert_eq!(sandbox.read("sources/data/sub/text"), "hello");
    }
    assert_eq!(sandbox.sh("find .. -name out"), "");
}

#[test]
fn a_new_file_or_address_with_the_old_hash_is_noticed() {
    let sandbox = project();
    sandbox.run("fetch").ok();
    sandbox.sh(
        "cd ../pack; mkdir v2; echo two > data-1/text; tar czf data-2.tar.gz data-1; cp data-2.tar.gz v2/data-1.tar.gz",
    );
    sandbox.edit(SOURCES, "data-1.tar", "data-2.tar").run("status").ok().says("outdated");
    sandbox.run("build").exits(1).says("wrong SHA-256").says("its `sha256` is still that of data-1.tar.gz");
    sandbox.edit(SOURCES, "data-2.tar", "v2/data-1.tar").run("fetch").ok().says("its address has changed");
    sandbox.run("fetch").ok().never_says("its address has changed");

    sandbox.sh("cp ../pack/data-1.tar.gz ../pack/renamed.tgz");
    sandbox.edit(SOURCES, "v2/data-1.tar.gz", "renamed.tgz").run("fetch").ok().says("unpacked renamed.tgz");
}

#[test]
fn patches_that_no_source_takes_are_named() {
    let f = Fixture::new();
    f.add_monorepo();
    let fetch = || f.run("fetch gdb --sources monorepo").ok();
    for (file, why) in [
        ("monorepo/mono/1.diff", "its name does not end in .patch"),
        ("monorepo/mono/series", "its name does not end in .patch"),
        ("monorepo/gdb/1.patch", "the patches of gdb belong in patches/monorepo/mono"),
        ("gdb/1.patch", "the patches of gdb belong in patches/monorepo/mono"),
        ("monorpo/mono/1.patch", ""),
        ("monorepo/mono/more/1.patch", ""),
        ("all/unheard/1.patch", "its folder is named after no source"),
    ] {
        f.write(&format!("patches/{file}"), PATCH);
        fetch().says(&format!("patches/{file}: {why}"));
        f.sh("rm -r patches");
    }
    for file in ["monorepo/mono/1.patch", "spare/mono/1.patch", "amd-mainline/lib/1.patch", "README.md", "all/.keep"] {
        f.write(&format!("patches/{file}"), PATCH.replace("/main.c", "/projects/gdb/main.c"));
    }
    fetch().says("1 patch").never_says("not applied");
}

#[test]
fn a_pattern_that_matches_nothing_is_named_unless_its_table_is_optional() {
    let sandbox = project();
    sandbox.append("parts/recipe-data.toml", "descriptor = 'artifact.toml'\n");
    let table = "[components.run.'parts/data/stage']\ninclude = ['share/**', 'gone/**']\nforce_include = 'lost'\n";
    sandbox.write("parts/artifact.toml", table);
    sandbox.run("build -q").ok().says("`gone/**` in components.run").says("`lost`").never_says("`share/**`");
    sandbox.append("parts/artifact.toml", "optional = true\n").run("build").ok().never_says("match nothing");
}

#[test]
fn leftover_sections_of_gitmodules_are_overlooked() {
    let f = Fixture::new();
    let leftovers = "[submodule \"gone\"]\nignore = dirty\n[submodule \"moved\"]\npath = elsewhere\n";
    f.write("../leftovers", leftovers).append(".gitmodules", leftovers);
    f.upstream("gdb", "cp ../../../leftovers .gitmodules; git add -A; git commit -qm Leftovers");
    let commit = f.advance_gdb();
    f.run("fetch gdb").ok();
    assert_eq!(f.head(GDB), commit);
    for script in ["git commit -qam Next", "rm -rf .git"] {
        f.sh(script);
        assert_eq!(f.run("manifest").ok().json()["submodules"].as_array().unwrap().len(), 2);
    }
}

#[test]
fn a_commit_may_be_abbreviated_and_a_repository_needs_no_channel() {
    let f = Fixture::new();
    let [first, second] = ["main~2", "main~"].map(|name| f.upstream("gdb", &format!("git rev-parse {name}")));
    let entry = |commit: &str| format!("[sources]\ngdb.git = {{ url = '{}', commit = \"{commit}\" }}\n", f.url("gdb"));
    f.write("features/BUILD_TOPOLOGY.toml", "[artifacts.gdb]\nrecipe = 'tools/recipe-gdb.toml'\n");
    f.write(SOURCES, entry(&second[..7].to_uppercase())).run("fetch --offline").exits(1).says("drop --offline");
    f.run("fetch").ok();
    assert_eq!(f.head("sources/gdb"), second);
    f.run("fetch --offline").ok().says("up to date");
    assert_eq!(f.run("status --json").ok().json()["sources"][0]["pin"], second);

    f.run("mirror --mirror ../mirror --depth 1").ok();
    f.sh("rm -rf sources");
    f.run("fetch --mirror ../mirror --offline").ok();
    f.run(&format!("pin gdb {}", &first[..8])).ok();
    assert_eq!([f.head("sources/gdb"), f.read(SOURCES)], [first.clone(), entry(&first)]);
    f.write(SOURCES, entry("0000000"));
    f.run("fetch").exits(1).says("has no commit that starts with 0000000");
    f.write(SOURCES, entry("v1.0")).run("fetch").exits(1).says("`pin` takes a tag or a branch");
}

#[test]
fn the_manifest_and_its_diff_cover_tarballs_and_repositories() {
    let f = Fixture::new();
    let (old, commit) = (f.add_tarball(), f.add_monorepo());
    f.write("patches/debian/gdb/1.patch", PATCH).sh("git add -A; git commit -qm Sources");
    let new = f.pack_tarball("2");
    f.edit(SOURCES, &old, &new);
    let expected = json!([
        { "name": "gdb", "channel": "debian", "file": "gdb_1.orig.tar.gz", "url": null, "pin": old,
          "patches": ["patches/debian/gdb/1.patch"] },
        { "name": "mono", "channel": "monorepo", "url": f.url("mono"), "pin": commit, "patches": [] },
    ]);
    assert_eq!(f.run("manifest").ok().json()["sources"], expected);
    f.run("manifest -o ../old.json").ok();
    f.edit(SOURCES, &commit, &f.upstream("mono", "git rev-parse main")).sh("git commit -qam Move");
    let row = format!("| debian/gdb | changed | `{}` | `{}` |", &old[..12], &new[..12]);
    f.run("manifest diff ../old.json HEAD").ok().says(&row).says("mono 3 (Test)").never_says("warning");
    f.sh("rm -rf .git");
    assert_eq!(f.run("manifest").ok().json()["sources"][0]["patches"], expected[0]["patches"]);
}
