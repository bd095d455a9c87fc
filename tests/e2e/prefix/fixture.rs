//! Two versions of a small project as stores, built once for all tests.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::support::{BINARY, Outcome, Run, Sandbox};

const TOPOLOGY: &str = "
[metadata]
dist = 'demo'
[build_stages.tools]
artifact_groups = ['debug-tools']
[artifact_groups]
foundation = {}
debug-tools = { artifact_group_deps = ['foundation'] }
[artifacts]
core = { artifact_group = 'foundation', recipe = 'parts/recipe-core.toml' }
legacy = { artifact_group = 'foundation', recipe = 'parts/recipe-legacy.toml' }
words = { artifact_group = 'debug-tools', artifact_deps = ['core'], recipe = 'parts/recipe-words.toml' }
agent = { artifact_group = 'debug-tools', artifact_deps = ['words'], recipe = 'parts/recipe-agent.toml' }
speak = { artifact_group = 'debug-tools', artifact_deps = ['words', 'legacy'], recipe = 'parts/recipe-speak.toml' }
kernels = { artifact_group = 'debug-tools', type = 'target-specific', recipe = 'parts/recipe-kernels.toml' }
";

/// Prints its libraries' word, and again for each line of input.
const SPEAK: &str = "#include <stdio.h>\nconst char *words(void);
int main(void) { do { puts(words()); fflush(stdout); } while (getchar() != EOF); }\n";

/// Rules for `lib<name>.so.1`, whose symbols have the version `<name>_<number>`.
fn library(name: &str, number: u32, libraries: &str) -> String {
    format!(
        "all: {name}.c\n\techo '{name}_{number} {{ global: *; }};' > map
\t$(CC) $(LDFLAGS) -shared -fPIC -o lib{name}.so.1 $< -Wl,-soname,lib{name}.so.1,--version-script=map {libraries}
install:\n\tinstall -D -t $(out)/lib lib{name}.so.1\n\tln -s lib{name}.so.1 $(out)/lib/lib{name}.so
\tinstall -D -m644 /dev/null $(out)/include/{name}.h\n"
    )
}

fn lay_out(sandbox: &Sandbox, number: u32, word: &str) {
    sandbox.make_component("core", &[], &library("core", number, ""));
    sandbox.write("parts/core/core.c", format!("const char *core(void) {{ return \"{word}\"; }}\n"));
    for (name, dep) in [("words", "core"), ("agent", "words")] {
        sandbox.make_component(name, &[], &library(name, 1, &format!("-l{dep}")));
        let code = format!("const char *{dep}(void);\nconst char *{name}(void) {{ return {dep}(); }}\n");
        sandbox.write(&format!("parts/{name}/{name}.c"), code);
    }
    sandbox.script_component("legacy", &[], "true");

    let rules = "speak: speak.c\n\t$(CC) $(LDFLAGS) -o $@ $< -lwords\ninstall:\n\tinstall -D speak $(out)/bin/speak
\tln -f $(out)/bin/speak $(out)/bin/say\n\tcp -R $(srcdir)/data/. $(out)\n";
    sandbox.make_component("speak", &[], rules).write("parts/speak/speak.c", SPEAK);
    sandbox.append("parts/recipe-speak.toml", "descriptor = 'artifact-speak.toml'\n");
    let tables =
        ["[components.run.'parts/speak/stage']\nexclude = ['tests/**']", "[components.test.'parts/speak/stage']"];
    sandbox.write("parts/artifact-speak.toml", tables.join("\n"));
    sandbox.sh("rm -rf parts/speak/data");
    // Between the versions a file becomes a folder, and a folder a file.
    let own: &[&str] = if number == 1 { &["old/gone.py", "turns", "folds/in"] } else { &["new/a", "turns/b", "folds"] };
    for name in own.iter().chain(&["python/greet.py", "settings"]) {
        sandbox.write(&format!("parts/speak/data/share/speak/{name}"), format!("word = '{word}'\n"));
    }
    sandbox.write("parts/speak/data/share/speak/same", "same").write("parts/speak/data/tests/speak/case", word);

    sandbox.script_component("kernels", &[], "true");
    sandbox.append("parts/recipe-kernels.toml", "install_under = 'gpu/@family@'\n");
    let families = "default = ['gfx90a-dcgpu', 'gfx110X-all']\n[families]\ngfx90a-dcgpu = ['gfx90a']\n";
    sandbox.write("features/gpu-families.toml", format!("{families}gfx110X-all = ['gfx1100', 'gfx1101']\n"));
    sandbox.write(
        "features/BUILD_TOPOLOGY.toml",
        if number == 1 { TOPOLOGY.into() } else { TOPOLOGY.replace(", 'legacy'", "") },
    );
}

fn stores() -> &'static Path {
    static STORES: OnceLock<PathBuf> = OnceLock::new();
    STORES.get_or_init(|| {
        let (sandbox, dir) = (Sandbox::new(), Path::new(env!("CARGO_TARGET_TMPDIR")).join("prefix-stores"));
        sandbox.sh(&format!("rm -rf '{0}'; mkdir -p '{0}'", dir.display()));
        for (number, word) in [(1, "one"), (2, "two")] {
            lay_out(&sandbox, number, word);
            sandbox.build("");
            sandbox.command("cp").args(["-R", "build/artifacts"]).arg(dir.join(format!("v{number}"))).run().ok();
            sandbox.command("cp").args(["-a", "build/dist/demo"]).arg(dir.join(format!("dist{number}"))).run().ok();
        }
        dir
    })
}

/// Holds the stores `v1` and `v2`, their trees `dist1` and `dist2`, and no project.
pub fn with_stores() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy_in(stores(), "");
    sandbox
}

/// The same, with `speak` of `v1` and what it needs in the prefix `p`.
pub fn installed() -> Sandbox {
    let sandbox = with_stores();
    install(&sandbox, "speak --from v1").ok();
    sandbox
}

pub fn install(sandbox: &Sandbox, args: &str) -> Outcome {
    sandbox.run(&format!("install --output-dir p {args}"))
}

/// Runs our binary as a user whom permissions bind, even if the tests run as root.
pub fn unprivileged(sandbox: &Sandbox, args: &str) -> Outcome {
    let as_root = build_tools::os::is_superuser().then_some("--bounding-set=-all");
    sandbox.command("setpriv").args(as_root).args(["--inh-caps=-all", BINARY]).args(args.split(' ')).run()
}

/// Runs a script whose mounts are its own. `$0` is our binary.
pub fn with_own_mounts(sandbox: &Sandbox, script: &str) -> Outcome {
    // Root needs no user namespace, and in a chroot gets none.
    let as_user = (!build_tools::os::is_superuser()).then_some("--map-root-user");
    sandbox.command("unshare").args(as_user).args(["--mount", "sh", "-ec", script, BINARY]).run()
}

/// [`Sandbox::listing`] without our own folder, and without counts of links, which a kept copy raises.
pub fn contents(sandbox: &Sandbox, dir: &str) -> String {
    let find = "find . -name .rockwright -prune -o";
    sandbox.sh(&format!("cd {dir}; ({find} -printf '%p %y %m %l\\n'; {find} -type f -exec cksum {{}} +) | sort"))
}

/// The files and links in `dir`, on one line.
pub fn names(sandbox: &Sandbox, dir: &str) -> String {
    sandbox
        .sh(&format!("cd {dir}; find . -name .rockwright -prune -o ! -type d -printf '%P\\n' | LC_ALL=C sort | xargs"))
}

/// The archives that a dry run into a new prefix would take, without their suffix.
pub fn chosen(sandbox: &Sandbox, args: &str) -> String {
    let json = sandbox.run(&format!("install --output-dir unused --dry-run --json {args}")).ok().json();
    assert!(!sandbox.exists("unused"));
    let archives = json["artifacts"].as_array().unwrap().iter().flat_map(|it| it["archives"].as_array().unwrap());
    let stem = |file: &serde_json::Value| file.as_str().unwrap().split(".tar").next().unwrap().replace("_generic", "");
    let mut stems: Vec<String> = archives.map(stem).collect();
    stems.sort();
    stems.join(" ")
}
