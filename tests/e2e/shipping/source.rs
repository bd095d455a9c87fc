//! The bundle with a release's complete source.

use super::product;
use crate::support::{Run, Sandbox};

#[test]
fn the_bundle_builds_offline_with_patches_and_edits_and_only_matching_sources_are_bundled() {
    let sandbox = product();
    sandbox.tarball_for_counter();
    sandbox.write(".gitignore", "/secret\n/sources\n").write("secret", "").sh("git init -q");
    sandbox.build("hello --release 2.0 --mirror ../mirror");
    sandbox.sh("sed -i s/4/5/ $(find sources -name counter.c)");
    sandbox.package("source", "2.0", "out").exits(1).says("does not hold the files that were built");
    sandbox.build("hello --release 2.0 --mirror ../mirror");
    sandbox.package("source", "2.0", "out").ok().says("dirty");

    sandbox.sh("tar xf out/demo-2.0-source.tar.zst -C ..; rm -r ../mirror ../cache ../counter parts sources");
    let names = sandbox.sh("ls -A ../demo-2.0-source | sort | xargs");
    assert_eq!(names, ".gitignore REBUILDING.txt features parts patches released-sources rockwright.local.toml");
    let line = sandbox.sh("sed -n 's/^ *rockwright //p' ../demo-2.0-source/REBUILDING.txt");
    sandbox
        .rockwright(&line)
        .current_dir(sandbox.path("../demo-2.0-source"))
        .env_remove("ROCKWRIGHT_NO_SETTINGS")
        .run()
        .ok();
    assert_eq!(sandbox.sh("../demo-2.0-source/build/dist/demo/bin/hello"), "demo-2.0 has 5 words");
}

#[test]
fn the_bundle_has_the_recipes_files_and_the_flags_but_no_secret() {
    let sandbox = product();
    sandbox.append("parts/recipe-hello.toml", "steps = [{ copy = '@recipe_dir@/notes', to = 'share/notes' }]\n");
    sandbox
        .edit("parts/counter/counter.c", "3", "COUNT")
        .write("parts/hello/.env", "password")
        .write("parts/notes", "1");
    sandbox.write(".gitignore", ".env\nnotes\n").sh("git init -q; git add .");
    sandbox.build("hello --release 1 --cflags -DCOUNT=8");
    let bundle = || sandbox.package("source", "1", "../out");
    bundle().exits(1).says("the bundle would lack parts/notes");
    sandbox.write(".gitignore", ".env\n").write("parts/notes", "2");
    bundle().exits(1).says("parts/notes has changed since it was built");
    sandbox.write("parts/notes", "1").sh("ssh-keygen -q -t ed25519 -N '' -f key");
    bundle().exits(1).says("key is a private key");
    sandbox.sh("rm key");
    bundle().ok().says("git does not track:\n  key.pub").says("commit any that the build reads:\n  .env");

    sandbox.sh("tar xf ../out/*.zst -C ..; test ! -e ../demo-1-source/parts/hello/.env");
    sandbox.rockwright("build --root ../demo-1-source").env_remove("ROCKWRIGHT_NO_SETTINGS").run().ok();
    assert_eq!(sandbox.sh("../demo-1-source/build/dist/demo/bin/hello"), "demo-1 has 8 words");
}

#[test]
fn the_bundle_generates_again_what_the_release_did() {
    let sandbox = Sandbox::new();
    let rules = "all: $(srcdir)/own.c $(srcdir)/laid.c $(srcdir)/kept.c\n%.c: %.y\n\tcp $< $@\n\
                 install:\n\tmkdir -p $(out)/share; cd $(srcdir); cat own.c laid.c kept.c > $(out)/share/text\n";
    sandbox.make_component("parser", &[], rules).append("parts/recipe-parser.toml", "overlay = '../over'\n");
    for name in ["own", "laid", "kept"] {
        sandbox
            .write(&format!("parts/parser/{name}.y"), "edited ")
            .write(&format!("parts/parser/{name}.c"), "shipped ");
    }
    sandbox.write("over/laid.y", "overlaid ").sh("touch -d '1 hour ago' parts/parser/*.c parts/parser/kept.y");
    sandbox.build("--release 1");
    sandbox.run("package --format source --version 1 --name demo -o ../out").ok();
    sandbox.sh("tar xf ../out/*.zst -C ..; rm -r ../cache");
    sandbox.rockwright("build --root ../demo-1-source").env_remove("ROCKWRIGHT_NO_SETTINGS").run().ok();
    for project in [".", "../demo-1-source"] {
        assert_eq!(sandbox.read(&format!("{project}/build/dist/demo/share/text")), "edited overlaid shipped ");
    }
}
