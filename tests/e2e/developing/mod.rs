//! A developer's day: editing, reading errors, debugging and bisecting.

mod bisecting;
mod editors;
mod ignored;
mod in_place;
mod messages;
mod running;
pub mod therock;

use crate::support::projects::DIST;
use crate::support::{Run, Sandbox};

const BUILDERS: [&str; 4] = ["cmake", "meson", "autotools", "make"];
const MAIN: &str = "#include <stdio.h>\n#include <value.h>\nint other(void);\n\
                    int main(void) {\n  printf(\"%d\\n\", VALUE + other());\n}\n";

/// `app` prints 1, from `main.c`, `other.c` and `include/value.h`.
fn app(builder: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let rules = |top: &str| {
        format!(
            "app: main.o other.o\n\t$(CC) $(LDFLAGS) -o $@ $^\n%.o: %.c\n\t$(CC) $(CFLAGS) -I{top}include -MD -c $<\n\
             -include *.d\ninstall:\n\tinstall -D app $(DESTDIR)$(prefix)/bin/app\n"
        )
    };
    sandbox.make_component("app", &[], &rules("$(srcdir)/")).edit("parts/recipe-app.toml", "autotools", builder);
    let (file, text) = match builder {
        "cmake" => (
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.20)\nproject(app C)\nadd_executable(app main.c other.c)\n\
             target_include_directories(app PRIVATE include)\ninstall(TARGETS app)\n"
                .to_owned(),
        ),
        "meson" => (
            "meson.build",
            "project('app', 'c')\nexecutable('app', 'main.c', 'other.c', include_directories: 'include', install: true)\n"
                .to_owned(),
        ),
        "make" => ("Makefile", rules("")),
        _ => ("README", String::new()),
    };
    sandbox.write(&format!("parts/app/{file}"), text).write("parts/app/include/value.h", "#define VALUE 1\n");
    sandbox.write("parts/app/main.c", MAIN).write("parts/app/other.c", "int other(void) {\n  return 0;\n}\n");
    sandbox
}

/// Moves the source of `app` into a repository, which the project pins.
fn fetched(sandbox: &Sandbox) -> &'static str {
    let commit = sandbox
        .sh("mv parts/app ../up; cd ../up; git init -qb main; git add -A; git commit -qm Start; git rev-parse HEAD");
    let pin = format!("[sources.app]\ngit = {{ url = 'file://{}', commit = \"{commit}\" }}\n", sandbox.arg("../up"));
    sandbox.write("features/sources.toml", pin).edit("parts/recipe-app.toml", "{ path = 'app' }", "'app'");
    "sources/app"
}

fn printed(sandbox: &Sandbox) -> String {
    sandbox.sh(&format!("{DIST}/bin/app"))
}

/// GDB, given `options`, stops at a line of the file `other.c` that is named by its full path.
fn stops_in(sandbox: &Sandbox, source: &str, options: &[&str]) {
    let file = sandbox.arg(&format!("{source}/other.c"));
    let mut gdb = sandbox.command("gdb");
    gdb.args(["-nx", "-batch"]).args(options).args([
        "-ex",
        &format!("break '{file}':2"),
        "-ex",
        "run",
        "-ex",
        "info source",
    ]);
    gdb.arg(format!("{DIST}/bin/app")).run().says("Breakpoint 1, other ()").says(&format!("Located in {file}"));
}
