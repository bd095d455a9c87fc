//! Each builder on a tiny project, with the real tools.

mod check;
mod in_source;
mod ninja;

use crate::support::Sandbox;
use crate::support::projects::DIST;

const MAIN: &str = "#include <stdio.h>\n#include <words.h>\n#include \"end.h\"\nconst char *middle(void);\n\
                    int main(void) { printf(\"%s%s%s%s\\n\", first(), middle(), second(), END); }\n";
const MESON: &str = "project('app', 'c')\n\
                     app = executable('app', 'main.c', 'middle.c', dependencies: dependency('words'), install: true)\n";
/// As in many real ones, it sets the flags outright and knows nothing of headers.
const MAKEFILE: &str = "CFLAGS = -g\nLDFLAGS =\napp: main.o middle.o\n\t$(CC) $(LDFLAGS) -o $@ $^ -lwords\n\
                        install:\n\tinstall -D app $(DESTDIR)$(PREFIX)/bin/app\n";

/// `app` prints "one two" with the library `words`. It still lacks its build files.
fn with_app(keys: &str) -> Sandbox {
    let sandbox = Sandbox::with_library_and_program();
    sandbox.component("app", &["words"], &format!("source = {{ path = 'app' }}\n{keys}\n"));
    sandbox.write("parts/app/main.c", MAIN).write("parts/app/end.h", "#define END \"\"\n");
    sandbox.write("parts/app/middle.c", "const char *middle(void) { return \" \"; }\n");
    sandbox
}

fn said(sandbox: &Sandbox) -> String {
    sandbox.sh(&format!("{DIST}/bin/app"))
}

fn is_the_same_elsewhere(sandbox: &Sandbox) {
    let other = "build app --build-dir a-much-longer-name --rebuild app";
    sandbox.run(other).ok().says("app: equals what the cache holds");
}

#[test]
fn a_wrong_builder_is_told_what_the_source_looks_like() {
    let sandbox = Sandbox::new();
    sandbox.component("app", &[], "source = { path = 'app' }\nbuilder = 'cmake'\n").write("parts/app/README", "text");
    sandbox.run("build").exits(1).says("has no CMakeLists.txt; check the recipe's");
    for (file, keys) in [
        ("Makefile", "`builder = \"make\"` in"),
        ("configure", "`builder = \"autotools\"` and `in_source = true` in"),
        ("meson.build", "`builder = \"meson\"` in"),
    ] {
        sandbox.write(&format!("parts/app/{file}"), "text").run("build").exits(1).says(file).says(keys);
    }
    sandbox.append("parts/recipe-app.toml", "commands = [['true']]\n");
    sandbox.run("plan").exits(1).says("`commands` needs the script builder");
}

#[test]
fn a_component_can_be_the_compiler_of_another() {
    let sandbox = Sandbox::new();
    let recipe =
        "source = { path = 'cc' }\nbuilder = 'script'\ninstall_under = 'lib/kit'\ncommands = [['sh', 'make.sh']]\n";
    let script = "mkdir -p $DESTDIR$PREFIX/bin $DESTDIR$PREFIX/lib; out=$DESTDIR$PREFIX\n\
                  $CC $CFLAGS $LDFLAGS -shared -fPIC -o $out/lib/libkit.so kit.c\n\
                  $CC $CFLAGS $LDFLAGS -o $out/bin/kitcc driver.c -L$out/lib -lkit\n";
    let driver = "#include <unistd.h>\nchar *mark(void);\nint main(int n, char **args) {\n  char *all[n + 2];\n  \
                  all[0] = \"gcc\", all[1] = mark();\n  for (int i = 1; i <= n; i++) all[i + 1] = args[i];\n  \
                  return execvp(*all, all);\n}\n";
    sandbox.component("cc", &[], recipe).write("parts/cc/make.sh", script).write("parts/cc/driver.c", driver);
    sandbox.write("parts/cc/kit.c", "char *mark(void) { return \"-DMARK=1\"; }\n");
    let projects = [
        ("cmake", "CMakeLists.txt", "project(it C)\nadd_executable(a main.c)\ninstall(TARGETS a)\n"),
        ("meson", "meson.build", "project('it', 'c')\nexecutable('b', 'main.c', install: true)\n"),
        ("make", "Makefile", "main:\ninstall:\n\tinstall -D main $(DESTDIR)$(prefix)/bin/c\n"),
    ];
    for (name, file, text) in projects {
        sandbox.component(
            name,
            &[],
            &format!("source = {{ path = '{name}' }}\nbuilder = '{name}'\nenv.CC = 'kitcc'\n"),
        );
        sandbox
            .append("features/BUILD_TOPOLOGY.toml", "build_deps = ['cc']\n")
            .write(&format!("parts/{name}/{file}"), text);
        sandbox
            .write(&format!("parts/{name}/main.c"), "#include <stdio.h>\nint main(void) { printf(\"%d\", MARK); }\n");
    }
    let marks = || sandbox.sh(&format!("for program in {DIST}/bin/*; do $program; done"));
    sandbox.build("");
    assert_eq!((&*marks(), &*sandbox.sh(&format!("ls {DIST}"))), ("111", "bin"));
    // Only the code in the compiler's library changes, as it would in LLVM's.
    sandbox.edit("parts/cc/kit.c", "=1", "=2").build("");
    assert_eq!(marks(), "222");
}
