//! Small projects to build: components below `parts/`, merged into `build/dist/demo`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::{Outcome, REPOSITORY, Run, Sandbox};

pub const DIST: &str = "build/dist/demo";
const TOPOLOGY: &str = "features/BUILD_TOPOLOGY.toml";

/// Puts its arguments and the usual variables in front of `Makefile.in`.
const CONFIGURE: &str = r#"#!/bin/sh
for arg; do case $arg in --prefix=*) prefix=${arg#*=} ;; esac; done
{
  printf 'srcdir = %s\nprefix = %s\nargs = %s\n' "${0%/*}" "$prefix" "$*"
  printf 'CC = %s\nCFLAGS = %s\nLDFLAGS = %s\n' "$CC" "$CPPFLAGS $CFLAGS" "$LDFLAGS"
  printf 'VPATH = $(srcdir)\nout = $(DESTDIR)$(prefix)\n'
  cat "${0%/*}/Makefile.in"
} > Makefile
"#;

/// A program of `tests/run`'s conda environment.
pub fn test_tool(name: &str) -> PathBuf {
    let path = PathBuf::from(REPOSITORY).join("target/test-tools/bin").join(name);
    assert!(path.exists(), "{} is missing; tests/run installs it", path.display());
    path
}

/// Waits for something that another process is about to do.
pub fn wait_until(what: &str, is_so: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(120), "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

impl Sandbox {
    pub fn append(&self, relative: &str, text: &str) -> &Sandbox {
        self.write(relative, if self.exists(relative) { self.read(relative) + text } else { text.to_owned() })
    }

    pub fn component(&self, name: &str, deps: &[&str], recipe: &str) -> &Sandbox {
        if !self.exists(TOPOLOGY) {
            self.write(TOPOLOGY, "[metadata]\ndist = 'demo'\nstamp = 'demo-1'\n");
        }
        self.append(
            TOPOLOGY,
            &format!("[artifacts.{name}]\nartifact_deps = {deps:?}\nrecipe = 'parts/recipe-{name}.toml'\n"),
        );
        self.write(&format!("parts/recipe-{name}.toml"), recipe)
    }

    /// An autotools component. `rules` may use `$(out)`, the installed tree.
    pub fn make_component(&self, name: &str, deps: &[&str], rules: &str) -> &Sandbox {
        self.component(name, deps, &format!("source = {{ path = '{name}' }}\nbuilder = 'autotools'\n"));
        self.write(&format!("parts/{name}/configure"), CONFIGURE).write(&format!("parts/{name}/Makefile.in"), rules)
    }

    /// A component that runs `script` to compile, and installs the file `share/<name>`.
    pub fn script_component(&self, name: &str, deps: &[&str], script: &str) -> &Sandbox {
        self.make_component(
            name,
            deps,
            &format!("all:\n\t{script}\ninstall:\n\tinstall -D /dev/null $(out)/share/{name}\n"),
        )
    }

    /// `words`, a CMake library of two files, and `speak`, a make program that prints "one two" with it.
    pub fn with_library_and_program() -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.component("words", &[], "source = { path = 'words' }\nbuilder = 'cmake'\n");
        sandbox.write(
            "parts/words/CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.20)\nproject(words C)\nadd_library(words SHARED first.c second.c)\n\
             install(TARGETS words)\ninstall(FILES words.h TYPE INCLUDE)\nconfigure_file(words.pc.in words.pc @ONLY)\n\
             install(FILES ${PROJECT_BINARY_DIR}/words.pc DESTINATION share/pkgconfig)\n",
        );
        sandbox.write(
            "parts/words/words.pc.in",
            "Name: words\nDescription: w\nVersion: 1\nLibs: -L@CMAKE_INSTALL_PREFIX@/lib -lwords\n",
        );
        sandbox.write("parts/words/words.h", "const char *first(void), *second(void);\n");
        sandbox.write("parts/words/first.c", "const char *first(void) { return \"one\"; }\n");
        sandbox.write("parts/words/second.c", "const char *second(void) { return \"two\"; }\n");
        sandbox.make_component(
            "speak",
            &["words"],
            "speak: speak.o\n\t$(CC) $(LDFLAGS) -o $@ $^ `pkg-config --libs words`\n\
             install:\n\tinstall -D speak $(out)/bin/speak\n\tln -f $(out)/bin/speak $(out)/bin/say\n",
        );
        sandbox.write("parts/speak/end.h", "#define END \"\"\n");
        sandbox.write(
            "parts/speak/speak.c",
            "#include <stdio.h>\n#include <words.h>\n#include \"end.h\"\n\
             int main(void) { printf(\"%s %s%s\\n\", first(), second(), END); }\n",
        );
        sandbox
    }

    /// `build --json`, which must succeed.
    pub fn build(&self, args: &str) -> Outcome {
        self.run(&format!("build --json {args}")).ok()
    }

    /// What `speak` of [`Sandbox::with_library_and_program`] prints.
    pub fn spoken(&self) -> String {
        self.sh(&format!("{DIST}/bin/speak"))
    }

    /// A compiler launcher, as arguments for `build`, that notes each C file that is really compiled.
    pub fn counting_launcher(&self) -> String {
        let log = self.arg("../compiled");
        let script = format!(
            "#!/bin/sh\nfor arg; do case $arg in *.c) echo \"${{arg##*/}}\" >> {log} ;; esac; done\nexec \"$@\"\n"
        );
        self.write("../count", script).write("../compiled", "");
        format!("--launcher {}", self.arg("../count"))
    }

    /// The files that the counting launcher saw since the last call, sorted.
    pub fn take_compiled(&self) -> String {
        self.sh("sort ../compiled | xargs; : > ../compiled")
    }

    /// Every name below `dir`, with its type, mode, number of links, target and content.
    pub fn listing(&self, dir: &str) -> String {
        let names = "find . ! -type d -printf '%p %y %m %n %l\\n' -o -printf '%p\\n' | sort";
        self.sh(&format!("cd '{dir}'; {names}; find . -type f -print0 | sort -z | xargs -0r sha256sum"))
    }

    pub fn runpath(&self, file: &str) -> String {
        self.sh(&format!("readelf -d '{file}' | sed -n 's/.*RUNPATH.*\\[\\(.*\\)\\]/\\1/p'"))
    }

    /// A PATH that holds `../bin`, then links to the system's programs but for `hidden`.
    pub fn path_without(&self, hidden: &[&str]) -> String {
        let script = format!(
            "mkdir -p ../bin ../system; cd ../system; cp -sn /usr/bin/* . 2>/dev/null || :; rm -f {}",
            hidden.join(" ")
        );
        self.command("sh").args(["-c", &script]).run().ok();
        format!("{}:{}", self.arg("../bin"), self.arg("../system"))
    }
}

impl Outcome {
    fn by_component(&self, key: &str) -> BTreeMap<String, String> {
        let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
        self.json()["components"].as_array().unwrap().iter().map(|it| (text(&it["name"]), text(&it[key]))).collect()
    }

    /// "name=outcome" for each component, sorted by name.
    pub fn outcomes(&self) -> String {
        self.by_component("outcome")
            .iter()
            .map(|(name, outcome)| format!("{name}={outcome}"))
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub fn reason(&self, component: &str) -> String {
        self.by_component("reason")[component].clone()
    }
}
