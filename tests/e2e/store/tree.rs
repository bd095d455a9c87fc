//! What components do to each other in one tree.

use super::project;
use crate::support::Sandbox;

#[test]
fn a_clash_in_dist_is_refused_also_when_its_sides_are_built_one_by_one() {
    let sandbox = project();
    sandbox
        .make_component("rival", &[], "all:\ninstall:\n\tinstall -Dm644 /dev/null $(out)/share/base\n")
        .build("base");
    for args in ["build rival", "build base rival"] {
        sandbox.run(args).exits(1).says("share/base (from base and rival)");
        assert_eq!(sandbox.read("build/dist/demo/share/base"), "base");
    }
    sandbox.run("clean base").ok();
    sandbox.build("rival");
}

#[test]
fn a_host_library_that_the_tree_takes_the_place_of_is_warned_of() {
    let sandbox = Sandbox::new();
    let library = "all:\n\t$(CC) -shared -xc /dev/null -o libm.so.6 -Wl,-soname,libm.so.6\n";
    sandbox.make_component("maths", &[], &format!("{library}install:\n\tinstall -Dt $(out)/lib libm.so.6\n"));
    let program = "all:\n\t$(CC) $(LDFLAGS) $(srcdir)/a.c -Wl,--no-as-needed -lm -Wl,-rpath,$(prefix)/lib\n";
    sandbox.make_component("app", &[], &format!("{program}install:\n\tinstall -Dt $(out)/bin a.out\n"));
    sandbox.write("parts/app/a.c", "int main(void) { return 0; }\n");
    let warning = "app was linked against the host's libm.so.6, but will load the one of maths";
    sandbox.build("app").never_says("warning");
    sandbox.build("maths").says(warning).says("add maths to the `artifact_deps` of app");
    sandbox.run("clean app").ok();
    sandbox.build("").says(warning);
    Sandbox::with_library_and_program().build("").never_says("linked against");
}

#[test]
fn smoke_tests_can_link_and_load_a_sanitized_library() {
    let sandbox = Sandbox::with_library_and_program();
    let tests = r#"
[[tests.smoke]]
name = "links"
script = "@cc@ a.c -L@prefix@/lib -Wl,-rpath,@prefix@/lib -lwords; ./a.out"
files."a.c" = "const char *first(void); int main(void) { return *first() != 'o'; }"
[[tests.smoke]]
name = "loads"
run = ["python3", "-c", "import ctypes; ctypes.CDLL('@prefix@/lib/libwords.so').second()"]
"#;
    sandbox.append("parts/recipe-words.toml", tests).build("words --sanitize address,undefined");
    sandbox.run("test words").ok().says("2 passed");
    sandbox.run("install words --dev --from build/artifacts --output-dir ../p").ok();
    sandbox.run("test --prefix ../p").ok().says("2 passed");

    let overflow =
        "#include <stdlib.h>\nconst char *first(void) { volatile char *p = malloc(1); p[1] = 0; return \"one\"; }\n";
    sandbox.write("parts/words/first.c", overflow).build("words --sanitize address,undefined");
    sandbox.run("test words").exits(1).says("1 failed");
}
