//! A project in git with two stages, GPU families, a Linux-only component and fetched sources.

use serde_json::Value;

use crate::support::{Outcome, Sandbox};

pub const TOPOLOGY: &str = "features/BUILD_TOPOLOGY.toml";

/// `words` (stage `base`) is a library. In stage `tools`, `speak` is a Linux-only program that links it, `kernels` is
/// target-specific, and the target-neutral `index` lists what `kernels` has for all families.
pub fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        TOPOLOGY,
        "[metadata]\ndist = 'demo'\n[build_stages.base]\nartifact_groups = ['base']\n\
         [build_stages.tools]\nartifact_groups = ['tools']\n[artifact_groups.base]\n[artifact_groups.tools]\n",
    );
    sandbox.make_component(
        "words",
        &[],
        "libwords.so: words.c\n\t$(CC) $(CFLAGS) $(LDFLAGS) -shared -fPIC -o $@ $^\n\
         install:\n\tinstall -D libwords.so $(out)/lib/libwords.so\n\tinstall -D /dev/null $(out)/scratch/notes\n",
    );
    sandbox.append(TOPOLOGY, "artifact_group = 'base'\n");
    sandbox.write("parts/words/words.c", "const char *word(void) { return \"one\"; }\n");
    // Its artifacts lack a file of its stage.
    sandbox.write(
        "parts/artifact-words.toml",
        "[options]\nunmatched_exclude = ['scratch/**']\n[components.lib.'parts/words/stage']\n",
    );

    sandbox.make_component(
        "speak",
        &["words"],
        "speak: speak.o\n\t$(CC) $(LDFLAGS) -o $@ $^ -lwords\ninstall:\n\tinstall -D speak $(out)/bin/speak\n",
    );
    sandbox.append(TOPOLOGY, "artifact_group = 'tools'\ndisable_platforms = ['windows']\n");
    sandbox.write(
        "parts/speak/speak.c",
        "#include <stdio.h>\nconst char *word(void);\nint main(void) { puts(word()); }\n",
    );

    sandbox.make_component(
        "kernels",
        &["words"],
        "kernel.o:\ninstall:\n\tinstall -D -m644 kernel.o $(out)/share/kernels/$(TARGETS).o\n",
    );
    sandbox.append(TOPOLOGY, "artifact_group = 'tools'\ntype = 'target-specific'\n");
    sandbox.append("parts/recipe-kernels.toml", "env = { TARGETS = '@gpu_targets@' }\n");
    sandbox.write("parts/kernels/kernel.c", "int kernel;\n");

    let list = "all:\n\tls $(DEPS)/share/kernels > index\ninstall:\n\tinstall -D -m644 index $(out)/share/index\n";
    sandbox.make_component("index", &["kernels"], list).append(TOPOLOGY, "artifact_group = 'tools'\n");
    sandbox.append("parts/recipe-index.toml", "env = { DEPS = '@deps@' }\n");

    let mut sources = "[channels.amd]\n".to_owned();
    for name in ["words", "speak"] {
        let commit = sandbox.sh(&format!(
            "mv parts/{name} ../{name}; cd ../{name}; git init -q; git add -A; git commit -qm One; git rev-parse HEAD"
        ));
        sources += &format!(
            "[channels.amd.repositories.{name}]\nurl = 'file://{}'\ncommit = '{commit}'\n\
             [channels.amd.sources.{name}]\ngit = {{ repository = '{name}' }}\n",
            sandbox.arg(&format!("../{name}"))
        );
        sandbox.edit(&format!("parts/recipe-{name}.toml"), &format!("{{ path = '{name}' }}"), &format!("'{name}'"));
    }
    sandbox.append("parts/recipe-words.toml", "descriptor = 'artifact-words.toml'\n");
    sandbox.write("features/sources.toml", sources).write(".gitignore", "/build/\n/sources/\n");
    sandbox.write(
        "features/gpu-families.toml",
        "default = ['gfx94X-dcgpu', 'gfx120X-all']\n[families]\ngfx94X-dcgpu = ['gfx942']\ngfx120X-all = ['gfx1200']\n",
    );
    sandbox.write("features/ci.toml", "linux_only = ['gfx942']\n");
    sandbox.sh("git init -q -b main; git add -A; git commit -qm Start");
    sandbox
}

/// Commits an edit to the repository of `words` or `speak`, and moves the project's pin to it.
pub fn move_pin(sandbox: &Sandbox, name: &str, old: &str, new: &str) {
    sandbox.edit(&format!("../{name}/{name}.c"), old, new);
    let commits = sandbox.sh(&format!("cd ../{name}; git commit -qam Next; git rev-parse HEAD~ HEAD"));
    let (before, after) = commits.split_once('\n').unwrap();
    sandbox.edit("features/sources.toml", before, after);
}

pub fn entries(matrix: &Outcome) -> Vec<Value> {
    matrix.json()["include"].as_array().unwrap().clone()
}

pub fn text<'a>(entry: &'a Value, key: &str) -> &'a str {
    entry[key].as_str().unwrap()
}

/// A list of an entry, joined by spaces.
pub fn words(entry: &Value, key: &str) -> String {
    entry[key].as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

/// "wave platform[-variant] stage family: components" for each job of `matrix ARGS`.
#[track_caller]
pub fn jobs(sandbox: &Sandbox, args: &str) -> Vec<String> {
    let line = |job: &Value| {
        let [platform, suffix, stage, family] = ["platform", "run_suffix", "stage", "family"].map(|key| text(job, key));
        format!("{} {platform}{suffix} {stage} {family}: {}", job["wave"], words(job, "components"))
    };
    entries(&sandbox.run(&format!("matrix --json {args}")).ok()).iter().map(line).collect()
}
