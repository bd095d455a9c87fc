//! `add`: from an address to a component that builds.

use super::example;
use crate::fetch_fixture::Fixture;
use crate::fetch_servers::Server;
use crate::support::{Run, Sandbox};

const SOURCES: &str = "features/sources.toml";
const TOPOLOGY: &str = "features/BUILD_TOPOLOGY.toml";

/// Packs a source of empty `files` as `../web/<name>-1.tar.gz`, and gives that path.
fn tarball(sandbox: &Sandbox, name: &str, files: &str) -> String {
    files.split(' ').for_each(|file| _ = sandbox.write(&format!("../web/{name}-1/{file}"), ""));
    sandbox.sh(&format!("cd ../web; tar czf {name}-1.tar.gz {name}-1"));
    format!("../web/{name}-1.tar.gz")
}

#[test]
fn an_empty_folder_becomes_a_project_that_builds() {
    let (sandbox, parts) = (Sandbox::new(), Sandbox::with_library_and_program());
    sandbox.copy_in(&parts.path("parts"), "../web");
    let hash = sandbox.sh("cd ../web; tar cJf words-1.2.tar.xz words; sha256sum words-1.2.tar.xz | cut -c -64");
    let commit = sandbox.sh("cd ../web/speak; git init -q; git add -A; git commit -qm One; git rev-parse HEAD");
    let web = Server::http(&sandbox.path("../web"));
    let url = format!("{}/words-1.2.tar.xz", web.url);
    sandbox.run("plan").exits(1).says("`add`");
    let added = sandbox.run(&format!("add {url}")).ok().says("started a project").says(&hash).never_says("channel");
    added.says("rockwright build words");
    sandbox.run(&format!("add file://{} --needs words", sandbox.arg("../web/speak"))).ok().never_says("started");
    let expected = format!(
        "[sources]\nwords.tarball = {{ url = \"{url}\", sha256 = \"{hash}\" }}\n\
         speak.git = {{ url = \"{}\", commit = \"{commit}\" }}\n",
        sandbox.arg("../web/speak")
    );
    assert_eq!(sandbox.read(SOURCES), expected);
    assert_eq!(sandbox.read("recipes/recipe-words.toml"), "source = \"words\"\nbuilder = \"cmake\"\n");
    assert!(sandbox.read(".gitignore").contains("/sources/"));
    sandbox.run("build speak").ok().never_says("channel");
    assert_eq!(sandbox.sh("build/dist/project/bin/speak"), "one two");
    assert_eq!(web.take_requests(), ["words-1.2.tar.xz"]);
}

#[test]
fn the_files_of_a_source_choose_its_builder_and_folder() {
    let sandbox = Sandbox::new();
    for (index, (files, flags, expected)) in [
        ("configure configure.ac CMakeLists.txt", "", "builder = \"autotools\"\n"),
        ("configure.ac CMakeLists.txt", "--builder autotools", "builder = \"autotools\"\nautoreconf = true\n"),
        ("meson.build", "", "builder = \"meson\"\n"),
        ("Makefile build/cmake/CMakeLists.txt", "", "builder = \"make\"\n"),
        ("Makefile build/cmake/CMakeLists.txt", "--builder cmake", "subdir = \"build/cmake\" }\nbuilder = \"cmake\"\n"),
        ("README lib/Makefile lib/sub/Makefile tests/Makefile", "", "subdir = \"lib\" }\nbuilder = \"make\"\n"),
        ("a/Makefile b/meson.build", "--subdir b", "subdir = \"b\" }\nbuilder = \"meson\"\n"),
        ("only.h", "--builder script", "builder = \"script\"\ncommands = []\n"),
    ]
    .into_iter()
    .enumerate()
    {
        sandbox.run(&format!("add {} {flags}", tarball(&sandbox, &format!("p{index}"), files))).ok();
        let recipe = sandbox.read(&format!("recipes/recipe-p{index}.toml"));
        assert!(recipe.ends_with(expected), "{files}: {recipe}");
    }
}

#[test]
fn what_lies_in_the_project_is_named_from_there() {
    let sandbox = example();
    sandbox.sh(&format!("cp -R parts/libdice 'My Dice'; cp {} parts", tarball(&sandbox, "kept", "Makefile")));
    for source in ["../My Dice", "kept-1.tar.gz"] {
        let mut add = sandbox.rockwright("add --offline");
        add.arg(source).current_dir(sandbox.path("parts")).run().ok().never_says("warning");
    }
    assert!(sandbox.read("parts/recipe-my-dice.toml").starts_with("source = { path = \"../My Dice\" }\n"));
    sandbox.sh("cp -R . ../moved; rm -r parts ../cache");
    sandbox.run("build my-dice --root ../moved").ok();
    sandbox.run("fetch kept --offline --root ../moved").ok().says("unpacked kept-1.tar.gz");
}

#[test]
fn comments_and_layout_stay_whatever_table_comes_last() {
    let sandbox = example();
    let source = tarball(&sandbox, "new", "Makefile");
    let (topology, old) = (sandbox.read(TOPOLOGY), format!("tarball = {{ url = 'x', sha256 = '{}' }}", "0".repeat(64)));
    for (sources, added) in [
        (format!("# Mine\n[sources]\nold.{old} # kept"), "\nnew.tarball"),
        (format!("[sources.old]\n{old}\n"), "\n[sources]\nnew.tarball"),
        (format!("[sources]\nold.{old}\n[channels.main]\n"), "\n[sources.new]\ntarball"),
        ("\u{feff}# Mine\r\n".to_owned(), "\r\n[sources]\r\nnew.tarball"),
    ] {
        sandbox.write(SOURCES, &sources).write(TOPOLOGY, &topology);
        // The second run finds what a kill before the last file would leave.
        for _ in 0..2 {
            sandbox.write(TOPOLOGY, &topology).run(&format!("add {source} --build-needs roll")).ok();
        }
        assert!(sandbox.read(SOURCES).starts_with(&(sources + added)), "{}", sandbox.read(SOURCES));
        let entry = "\n[artifacts.new]\nbuild_deps = [\"roll\"]\nrecipe = \"parts/recipe-new.toml\"\n";
        assert_eq!(sandbox.read(TOPOLOGY), topology.clone() + entry);
        sandbox.run("fetch new").ok();
    }
}

#[test]
fn a_revision_a_debian_file_and_an_address_without_an_ending_are_pinned() {
    let f = Fixture::new();
    let commit = f.remote("new", "touch meson.build");
    f.upstream("new", "git tag -am Two v2 main~; git branch stable main~");
    for (name, revision) in [("a", "v2"), ("b", "stable"), ("c", &commit[..8])] {
        f.run(&format!("add {} --rev {revision} --name {name}", f.url("new"))).ok();
        let branch = if name == "b" { "branch = \"stable\", " } else { "" };
        assert!(f.read(SOURCES).ends_with(&format!("new.git\", {branch}commit = \"{commit}\" }}\n")));
    }
    let file = tarball(&f, "libx", "Makefile");
    f.sh(&format!("mkdir -p ../web/pool/main/libx/libx; cp {file} ../web/pool/main/libx/libx/libx_1.orig.tar.gz"));
    f.run("add debian:libx_1.orig.tar.gz").ok();
    assert!(f.read(SOURCES).contains("libx.tarball = { debian = \"libx_1.orig.tar.gz\", sha256"));
    f.sh(&format!("cp {file} ../web/latest"));
    f.run(&format!("add {}/latest", f.web.url)).ok().says("added latest");
    f.sh("rm -r ../cache");
    f.run("fetch a b c libx latest").ok();
}

#[test]
fn a_failure_changes_nothing() {
    for sandbox in [Sandbox::new(), example()] {
        let good = tarball(&sandbox, "good", "Makefile");
        sandbox.write("../web/page.tar.gz", "<html>Not here</html>");
        let web = Server::http(&sandbox.path("../web"));
        let before = sandbox.listing(".");
        for (args, code, complaint) in [
            (format!("{}/gone.tar.gz", web.url), 1, "404"),
            (format!("{}/page.tar.gz", web.url), 1, "not a tar archive"),
            (format!("{}/good-1.tar.gz --offline", web.url), 1, "--offline"),
            (format!("{}/good-1.tar.gz", web.url.replace("://", "://me:secret@")), 1, "password"),
            ("nowhere".to_owned(), 1, "there is no file or folder"),
            ("../web/good-1 --rev main".to_owned(), 1, "cannot ask"),
            (tarball(&sandbox, "bare", "only.h tests/Makefile"), 1, "--builder script"),
            (tarball(&sandbox, "two", "a/Makefile b/meson.build"), 1, "b/meson.build"),
            (format!("{good} --builder cmake"), 1, "no build file of cmake"),
            (format!("{good} --subdir ../good-1"), 2, "correct --subdir"),
            (format!("{good} --rev v1"), 2, "drop --rev"),
            (format!("{good} --name Good"), 2, "lower-case"),
            (format!("{good} --needs none"), 2, "unknown component `none`"),
        ] {
            sandbox.run(&format!("add {args}")).exits(code).says(complaint).never_says("secret");
            assert_eq!(sandbox.listing("."), before, "{args}");
        }
    }
    let sandbox = example();
    let good = tarball(&sandbox, "good", "Makefile");
    let before = sandbox.write("parts/recipe-mine.toml", "# Mine").listing(".");
    sandbox.run(&format!("add {good} --name roll")).exits(2).says("has a roll already");
    sandbox.run(&format!("add {good} --name mine")).exits(1).says("exists already");
    // Only the finished project shows this fault, so the files must be taken back.
    sandbox.run(&format!("add {good} --needs roll --build-needs roll")).exits(1).says("nothing was added");
    assert_eq!(sandbox.listing("."), before);
}

#[test]
fn a_file_address_may_name_localhost_and_be_encoded() {
    let sandbox = Sandbox::new();
    let file = sandbox.arg(&tarball(&sandbox, "it", "Makefile"));
    sandbox.sh(&format!("cp {file} '../web/my lib.tar.gz'"));
    sandbox.run(&format!("add file://localhost{file}")).ok();
    sandbox.run(&format!("add file://{}/my%20lib.tar.gz --name lib", sandbox.arg("../web"))).ok();
    sandbox.run("fetch").ok();
    assert!(sandbox.exists("sources/it/Makefile") && sandbox.exists("sources/lib/Makefile"));
}
