//! The builders that work inside a copy of the source.

use super::{MAKEFILE, is_the_same_elsewhere, said, with_app};
use crate::support::projects::DIST;
use crate::support::{REPOSITORY, Sandbox};

#[test]
fn a_makefile_gets_the_flags_and_dependencies_though_it_sets_its_own() {
    let sandbox = with_app("builder = 'make'");
    let before = sandbox.write("parts/app/Makefile", MAKEFILE).listing("parts");
    sandbox.build("app").never_says("warning");
    assert_eq!((said(&sandbox), sandbox.listing("parts")), ("one two".to_owned(), before));
    is_the_same_elsewhere(&sandbox);
    sandbox.write("parts/app/end.h", "#define END (MORE ? \"!\" : \"\")\n").build("app --cflags app=-DMORE=1");
    assert_eq!(said(&sandbox), "one two!");
}

#[test]
fn a_makefile_compiles_only_what_changed_and_nothing_stays_stale() {
    let sandbox = with_app("builder = 'make'");
    let args = format!("app {}", sandbox.write("parts/app/Makefile", MAKEFILE).counting_launcher());
    let build = |compiled: &str, prints: &str| {
        let outcome = sandbox.build(&args);
        assert_eq!((&*sandbox.take_compiled(), &*said(&sandbox)), (compiled, prints));
        outcome
    };
    build("first.c main.c middle.c second.c", "one two");
    sandbox
        .edit("parts/app/middle.c", "\" \";", "\"-\"")
        .run(&format!("build {args}"))
        .exits(1)
        .says("middle.c:1:")
        .says("app: build failed");
    sandbox.edit("parts/app/middle.c", "\"-\"", "\"-\";");
    build("middle.c middle.c", "one-two");
    sandbox.edit("parts/app/end.h", "\"\"", "\".\"");
    build("main.c middle.c", "one-two.");

    // This rule does not name the file that it compiles.
    sandbox.append("parts/app/Makefile", "middle.o:\n\t$(CC) -c middle.c\n");
    build("main.c middle.c", "one-two.");
    sandbox.edit("parts/app/middle.c", "-", "+");
    build("main.c middle.c", "one+two.").says("make did not read the changed middle.c");

    // This one rewrites a file of the source.
    sandbox.edit(
        "parts/app/Makefile",
        "middle.o:\n\t$(CC) -c middle.c\n",
        "main.o: | fixed\nmiddle.o: middle.c | fixed\nfixed:\n\tsed -i s/X/Y/ middle.c; touch $@\n",
    );
    build("main.c middle.c", "one+two.");
    sandbox.edit("parts/app/middle.c", "+", "X");
    build("main.c middle.c", "oneYtwo.");
}

#[test]
fn a_makefile_without_destdir_is_told_how_to_install() {
    let sandbox = with_app("builder = 'make'");
    sandbox.write(
        "parts/app/Makefile",
        MAKEFILE.replace("$(DESTDIR)", "") + "\tln -s $(PREFIX)/bin/app $(PREFIX)/bin/too\n",
    );
    let key = "make_install = [\"install\", \"PREFIX=@destdir@@prefix@\"]";
    sandbox.run("build app").exits(1).says(key);
    sandbox.append("parts/recipe-app.toml", key).build("app");
    assert_eq!(sandbox.sh(&format!("{DIST}/bin/too")), "one two");
}

#[test]
fn a_configure_that_works_only_in_its_source_gets_a_copy_for_each_family() {
    let sandbox = with_app("builder = 'autotools'\nargs = ['@family@']");
    let configure = "#!/bin/sh\nset -e\n[ $0 = ./configure ]\n{ echo \"PREFIX = ${1#*=}/$3\"; echo \"CC = $CC $CPPFLAGS $LDFLAGS\"; cat rules; } > made\nmv made Makefile\n";
    sandbox.write("parts/app/configure", configure).write("parts/app/rules", MAKEFILE);
    sandbox.append("features/BUILD_TOPOLOGY.toml", "type = 'target-specific'\n");
    sandbox.write(
        "features/gpu-families.toml",
        std::fs::read(format!("{REPOSITORY}/features/gpu-families.toml")).unwrap(),
    );
    let build = "build app --amdgpu-families gfx1100,gfx942";
    sandbox.run(build).exits(1).says("add `in_source = true`");
    sandbox.append("parts/recipe-app.toml", "in_source = true\n").run(build).ok();
    sandbox.edit("parts/app/middle.c", "\" \"", "\"-\"").run(build).ok().never_says("configure");
    assert_eq!(sandbox.sh(&format!("{DIST}/gfx1100/bin/app; {DIST}/gfx942/bin/app")), "one-two\none-two");
    sandbox.edit("parts/app/rules", "bin/app", "bin/other").run(build).ok();
    assert_eq!(sandbox.sh(&format!("ls {DIST}/gfx942/bin")), "other");
}

#[test]
fn a_script_runs_its_commands_in_a_new_copy_each_time() {
    let sandbox = with_app(
        "builder = 'script'\ncommands = [['mkdir', 'out'], ['sh', '-c', '$CC $CPPFLAGS $CFLAGS $LDFLAGS -o out/app *.c -lwords'],\n\
         ['install', '-D', '@source@/out/app', '@destdir@@prefix@/bin/app'], ['sh', '@recipe_dir@/note.sh']]",
    );
    sandbox.write("parts/note.sh", format!("cat {} > $DESTDIR$prefix/note\n", sandbox.arg("../outside")));
    sandbox.write("../outside", "a").build("app");
    assert_eq!(sandbox.build("app").outcomes(), "app=fresh words=fresh");
    sandbox.edit("parts/app/end.h", "\"\"", "\".\"").build("app");
    assert_eq!(said(&sandbox), "one two.");
    is_the_same_elsewhere(&sandbox);
    sandbox.write("../outside", "b").build("app");
    assert_eq!(sandbox.read(&format!("{DIST}/note")), "b");
    sandbox.run("build app --configure-arg app=x").exits(1).says("takes no arguments");
    sandbox.append("parts/app/main.c", "oops").run("build app").exits(1).says("app: build failed").says("main.c:");
}

#[test]
fn a_script_may_have_only_steps() {
    let sandbox = Sandbox::new();
    let recipe = "source = { path = 'it' }\nbuilder = 'script'\nsteps = [{ copy = '@source@/src', to = 'include' }]\n";
    sandbox.component("it", &[], recipe).write("parts/it/src/it.h", "text").build("");
    assert_eq!(sandbox.read(&format!("{DIST}/include/it.h")), "text");
}

#[test]
fn a_makefile_with_another_name_also_checks_and_installs() {
    let sandbox = with_app("builder = 'make'\nmake = ['-f', 'unix.mk']");
    sandbox.write("parts/app/unix.mk", format!("{MAKEFILE}check: app\n\t./app | grep two\n"));
    sandbox.run("build app --check").ok().says("1 passed");
    assert_eq!(said(&sandbox), "one two");

    sandbox.edit("parts/recipe-app.toml", "'-f', 'unix.mk'", "'-C', 'part'").write("parts/app/part/Makefile", "all:\n");
    sandbox.write("parts/app/Makefile", format!("{MAKEFILE}install: app\n")).build("app");
    assert_eq!(said(&sandbox), "one two");
}

#[test]
fn shell_has_the_source_before_the_first_build() {
    let sandbox = with_app("builder = 'make'");
    sandbox.write("parts/app/Makefile", MAKEFILE).build("words");
    sandbox.run("shell app -- make middle.o").ok().says("middle.c");
}

#[test]
fn what_the_user_once_compiled_in_the_source_is_compiled_again() {
    let rules = "app: main.os\n\t$(CC) -o $@ $^\n%.os: %.c\n\t$(CC) -c -o $@ $^\ndirect: main.c\n\t$(CC) -o $@ $^\n\
                 install: app direct\n\tinstall -D -t $(DESTDIR)$(PREFIX)/bin $^\n";
    let sandbox = with_app("builder = 'make'");
    sandbox.write("parts/app/Makefile", rules);
    sandbox.write("parts/app/main.c", "#include <stdio.h>\nint main(void) { puts(\"old\"); }\n");
    sandbox.sh("make -C parts/app app direct");
    sandbox.edit("parts/app/main.c", "old", "new").build("app");
    assert_eq!(sandbox.sh(&format!("{DIST}/bin/app; {DIST}/bin/direct")), "new\nnew");
}
