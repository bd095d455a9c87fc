//! Projects that compile their prefix in, with `rewrite_prefix = true`.

use crate::support::projects::DIST;
use crate::support::{Run, Sandbox};

const RULES: &str = "all: ; $(CC) $(CFLAGS) -DPREFIX='\"$(prefix)\"' -c $(srcdir)/tell.c && ar rc libtell.a tell.o && \
                     $(CC) $(LDFLAGS) $(srcdir)/main.c libtell.a -o tell
install:
\tmkdir -p $(out)/bin $(out)/lib $(out)/share; cp tell $(out)/bin; ln $(out)/bin/tell $(out)/bin/again
\tcp libtell.a $(out)/lib; cp $(srcdir)/data $(out)/share; echo 'data=$(prefix)/share/data' > $(out)/share/conf
";
/// The compiler works out the prefix's length.
const TELL: &str = "#include <stdio.h>\n#include <string.h>
int tell(void) {
  char path[999], line[99];
  FILE *data = fopen(strcat(strcpy(path, PREFIX), \"/share/data\"), \"r\");
  return !data || printf(\"%s\", fgets(line, 99, data)) < 0;
}\n";
const MAIN: &str = "int tell(void); int main(void) { return tell(); }\n";

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.make_component("tell", &[], RULES).append("parts/recipe-tell.toml", "rewrite_prefix = true\n");
    sandbox.write("parts/tell/tell.c", TELL).write("parts/tell/main.c", MAIN).write("parts/tell/data", "one");
    sandbox
}

#[track_caller]
fn assert_works(sandbox: &Sandbox, top: &str, data: &str) {
    assert_eq!(sandbox.sh(&format!("{top}/bin/again")), data);
    assert_eq!(sandbox.read(&format!("{top}/share/conf")), format!("data={}/share/data\n", sandbox.arg(top)));
    assert_eq!(sandbox.inode(&format!("{top}/bin/again")), sandbox.inode(&format!("{top}/bin/tell")));
}

#[test]
fn it_works_in_a_dependents_build_and_in_dist_and_no_archive_depends_on_the_folder() {
    let sandbox = project();
    let rules = "all: ; tell > said && $(CC) $(srcdir)/main.c $(LDFLAGS) -ltell -o user && ./user >> said\n\
                 install: ; install -D user $(out)/bin/user; cp said $(out)\n";
    sandbox.make_component("user", &["tell"], rules).write("parts/user/main.c", MAIN);
    sandbox.build("").says("bin/user holds the prefix").never_says("build folder");
    sandbox.append("parts/recipe-user.toml", "rewrite_prefix = true\n").build("").never_says("warning");
    assert_works(&sandbox, DIST, "one");
    assert_eq!(sandbox.sh(&format!("cat {DIST}/said; {DIST}/bin/user")), "oneoneone");
    assert_eq!(sandbox.build("").never_says("warning").outcomes(), "tell=fresh user=fresh");

    sandbox.build("--build-dir ../another-folder --rebuild tell --rebuild user");
    assert_eq!(sandbox.listing("build/artifacts"), sandbox.listing("../another-folder/artifacts"));
    sandbox.sh("mv ../another-folder ../third");
    sandbox.build("--build-dir ../third").never_says("warning");
    assert_works(&sandbox, "../third/dist/demo", "one");
    sandbox.run("clean").ok();
    assert_eq!(sandbox.sh("find build/dist -path '*/demo/*' -type f"), "");
}

#[test]
fn install_under_is_part_of_the_prefix() {
    let sandbox = project();
    sandbox.append("parts/recipe-tell.toml", "install_under = 'opt/tell'\n").build("").never_says("warning");
    assert_works(&sandbox, &format!("{DIST}/opt/tell"), "one");
}

#[test]
fn a_prefix_is_verified_repaired_upgraded_moved_and_rolled_back() {
    let sandbox = project();
    sandbox.build("");
    sandbox.sh("mv build/artifacts ../one");
    sandbox.edit("parts/tell/tell.c", "\"%s\"", "\"%s!\"").build("--rebuild tell");
    sandbox.sh("mv build/artifacts ../two; rm -r build");
    let install = |store: &str, prefix: &str| sandbox.run(&format!("install --from ../{store} -o ../{prefix}")).ok();
    let check = |prefix: &str, data: &str| {
        sandbox.run(&format!("verify ../{prefix}")).ok();
        assert_works(&sandbox, &format!("../{prefix}"), data);
    };
    install("one", "a");
    check("a", "one");
    install("one", "a").says("is up to date");
    sandbox.sh("rm ../a/bin/*; echo mine > ../a/share/conf; ln -s a ../alias");
    sandbox.run("verify ../alias --repair").ok().says("repaired changed: share/conf").never_says("moved");
    check("a", "one");
    install("two", "a").says("upgrade");

    sandbox.sh("cp -a ../a ../b; rm -r ../one");
    sandbox.run("verify ../b").exits(1).says("moved: files of tell").says("rockwright relocate");
    sandbox.sh("rm -r ../a");
    sandbox.run("relocate ../b").ok().says("files written: 3");
    check("b", "one!");
    sandbox.run("rollback ../b").ok();
    check("b", "one");
    for (from, to, command) in
        [("b", "c", "rollback ../c"), ("c", "d", "verify ../d --repair"), ("d", "e", "install --from ../two -o ../e")]
    {
        sandbox.sh(&format!("mv ../{from} ../{to}"));
        sandbox.run(command).ok();
        check(to, "one!");
    }
    sandbox.sh("mv ../e ../f; echo mine >> ../f/share/conf");
    sandbox.run("relocate ../f").exits(1).says("share/conf");
    assert_eq!(sandbox.sh("../f/bin/tell; tail -n1 ../f/share/conf"), "one!mine");
    sandbox.run("uninstall ../f").ok();
    assert_eq!(sandbox.sh("find ../f/* -type f"), "../f/share/conf");
}

#[test]
fn a_release_or_a_copy_of_dist_is_mended_as_often_as_it_moves() {
    let sandbox = project();
    sandbox.build("--release 1").says("relocate");
    sandbox.run("install --from build/demo-linux-1.tar.zst -o ../installed").ok();
    sandbox.sh(&format!("mkdir ../x; tar -C ../x -xf build/demo-linux-1.tar.zst; mv {DIST} ../copy; rm -r build"));
    assert_works(&sandbox, "../installed", "one");
    sandbox.run("relocate ../x").exits(1).says("is not the top of a tree");
    for (from, to) in [("x/demo-1", "a"), ("a", "longer"), ("copy", "b")] {
        sandbox.sh(&format!("mv ../{from} ../{to}"));
        sandbox.run(&format!("relocate ../{to}")).ok();
        assert_eq!(sandbox.sh(&format!("../{to}/bin/tell; ../{to}/bin/again")), "oneone");
        sandbox.run(&format!("relocate ../{to}")).ok().says("files written: 0");
    }
    sandbox.sh("echo mine >> ../b/share/conf; mv ../b ../c");
    sandbox.run("relocate ../c").exits(1).says("were modified").says("share/conf");
}

#[test]
fn a_destination_that_does_not_fit_is_refused_and_one_with_a_space_is_warned_of() {
    let sandbox = project();
    sandbox.build("");
    let longest = format!("../{}", "x".repeat(260 - sandbox.arg("../x").len() + 1));
    sandbox.run(&format!("install --from build/artifacts -o {longest}y")).exits(1).says("choose a shorter path");
    assert!(!sandbox.exists(&format!("{longest}y")));
    sandbox.run(&format!("install --from build/artifacts -o {longest}")).ok();
    assert_works(&sandbox, &longest, "one");
    let mut install = sandbox.rockwright("install --from build/artifacts -o");
    install.arg("../my tools").run().ok().says("without quotes").says("share/conf");
    assert_eq!(sandbox.sh("'../my tools/bin/tell'"), "one");
}

#[test]
fn a_path_from_a_dependencys_header_follows_the_tree() {
    let sandbox = project();
    let header = "\tmkdir -p $(out)/include; echo '#define PREFIX \"$(prefix)\"' > $(out)/include/tell.h\n";
    sandbox.make_component("library", &[], &format!("all:\ninstall:\n{header}"));
    let rules = "all: ; $(CC) $(CPPFLAGS) $(LDFLAGS) -include tell.h $(srcdir)/*.c -o user\n\
                 install: ; install -D user $(out)/bin/user\n";
    sandbox
        .make_component("user", &["library", "tell"], rules)
        .write("parts/user/main.c", MAIN)
        .write("parts/user/tell.c", TELL);
    for name in ["library", "user"] {
        sandbox.append(&format!("parts/recipe-{name}.toml"), "rewrite_prefix = true\n");
    }
    sandbox.build("").never_says("warning");
    sandbox.run("install --from build/artifacts -o ../prefix").ok();
    assert_eq!(sandbox.sh("rm -r build; ../prefix/bin/user"), "one");
}
