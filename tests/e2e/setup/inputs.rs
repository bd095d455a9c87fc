//! Files as people and their editors write them, and files that nobody should.

use super::example;
use crate::fetch_fixture::{Fixture, GDB, PATCH};
use crate::support::{Run, Sandbox};

const TOPOLOGY: &str = "features/BUILD_TOPOLOGY.toml";

/// The text as various editors save it.
fn as_saved(text: &str) -> [String; 4] {
    let (marked, windows) = (format!("\u{feff}{text}"), text.replace('\n', "\r\n"));
    let all = format!("\u{feff}{}", windows.trim_end());
    [marked, windows, text.trim_end().to_owned(), all]
}

#[test]
fn project_files_give_the_same_build_however_they_are_saved_or_spelt() {
    let sandbox = example();
    let recipe = "descriptor = 'artifact.toml'\nbuilder = 'autotools'\n[source]\npath = 'roll'\n\
                  [[steps]]\nrun = ['sh', '-c', '''\nmkdir share\necho a > share/note\n''']\n";
    let descriptor = "[components.run.'parts/roll/stage']\ninclude = ['bin/**']\n[components.doc.'parts/roll/stage']\n\
                      include = ['share/**']\n";
    let topology = sandbox.read(TOPOLOGY);
    let files = [TOPOLOGY, "parts/recipe-roll.toml", "parts/artifact.toml"];
    let result_of = |texts: [&str; 3]| {
        files.iter().zip(texts).for_each(|(file, text)| _ = sandbox.write(file, text));
        (
            sandbox.build("").outcomes(),
            sandbox.sh("sha256sum build/artifacts/*.zst"),
            sandbox.run("plan --graph").ok().stdout,
        )
    };
    let (_, archives, plan) = result_of([&topology, recipe, descriptor]);
    assert!(archives.contains("roll_doc_generic"));
    let expected = ("libdice=fresh roll=fresh".to_owned(), archives, plan);

    let saved = [&topology[..], recipe, descriptor].map(as_saved);
    for editor in 0..saved[0].len() {
        assert_eq!(result_of(saved.each_ref().map(|texts| texts[editor].as_str())), expected, "editor {editor}");
    }
    let inline = [
        "metadata = { dist = 'example' }\nartifact_groups = { games = {} }\nartifacts = { libdice = { artifact_group = \
         'games', recipe = 'parts/recipe-libdice.toml' }, roll = { artifact_group = 'games', artifact_deps = ['libdice'], \
         recipe = 'parts/recipe-roll.toml' } }",
        "descriptor = 'artifact.toml'\nbuilder = 'autotools'\nsource = { path = 'roll' }\n\
         steps = [{ run = ['sh', '-c', \"mkdir share\\necho a > share/note\\n\"] }]",
        "components = { run = { 'parts/roll/stage' = { include = 'bin/**' } }, doc = { 'parts/roll/stage' = { include = \
         'share/**' } } }",
    ];
    assert_eq!(result_of(inline), expected);
    let dotted = [
        "metadata.dist = 'example'\nartifact_groups.games = {}\n[artifacts]\nlibdice.artifact_group = 'games'\n\
         libdice.recipe = 'parts/recipe-libdice.toml'\nroll.artifact_group = 'games'\nroll.artifact_deps = ['libdice']\n\
         roll.recipe = 'parts/recipe-roll.toml'",
        &inline[1].replace("source = { path = 'roll' }", "source.path = 'roll'"),
        "components.run.'parts/roll/stage'.include = ['bin/**']\ncomponents.doc.'parts/roll/stage'.include = ['share/**']",
    ];
    assert_eq!(result_of(dotted), expected);
}

#[test]
fn source_files_give_the_same_checkout_however_they_are_saved() {
    let f = Fixture::new();
    let patch = "patches/amd-mainline/gdb/1.patch";
    f.write(patch, PATCH).sh("git add -A; git commit -qm Patch");
    f.run("manifest -o clean.json").ok();
    f.run("fetch gdb").ok();
    let head = f.head(GDB);
    // Only .gitmodules still has the right address.
    f.edit("features/sources.toml", &f.url("gdb"), "/nowhere");
    let files = [".gitmodules", "features/sources.toml", patch].map(|file| (file, as_saved(&f.read(file))));
    for (editor, manifest) in as_saved(&f.read("clean.json")).iter().enumerate() {
        files.iter().for_each(|(file, texts)| _ = f.write(file, &texts[editor]));
        f.write("saved.json", manifest).sh(&format!("rm -rf {GDB} .git/modules; git commit -qam Save"));
        f.run("fetch gdb").ok();
        assert_eq!(f.head(GDB), head, "editor {editor}");
        f.run("manifest diff saved.json HEAD").ok().says("No pin has changed.");
    }
}

#[test]
fn switches_families_and_lists_may_be_spelt_in_many_ways() {
    let sandbox = Sandbox::new();
    sandbox.run("init").ok();
    let plan = |args: &str| sandbox.run(&format!("plan {args}")).ok().stdout;
    for (on, off) in [("ON", "OFF"), ("on", "off"), ("1", "0"), ("true", "False")] {
        assert_eq!(plan(&format!("-DTHEROCK_ENABLE_ALL={off} -DTHEROCK_ENABLE_ROCGDB={on}")), plan("rocgdb"));
    }
    for same in [
        [
            "--amdgpu-families gfx94X,gfx90a",
            "--amdgpu-families gfx94x;GFX90A",
            "-DTHEROCK_AMDGPU_FAMILIES=gfx94x;gfx90a;",
        ],
        ["rocm-base libbacktrace", "rocm-base,libbacktrace", "rocm-base;libbacktrace"],
    ] {
        assert_eq!([plan(same[1]), plan(same[2])], [plan(same[0]), plan(same[0])]);
    }
}

#[test]
fn a_file_in_the_wrong_form_is_refused_with_the_cause() {
    let sandbox = example();
    let text = sandbox.read(TOPOLOGY);
    let wide: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (content, cause) in [
        ([&b"\xff\xfe"[..], &wide].concat(), "save it as UTF-8"),
        (wide, "save it as UTF-8"),
        (b"# caf\xe9\n".to_vec(), "save it as UTF-8"),
        (text.replace("dist = ", "dist =\u{a0}").into(), "a no-break space or typographic quotes"),
        (text.replace("\"example\"", "“example”").into(), "a no-break space or typographic quotes"),
    ] {
        sandbox.write(TOPOLOGY, content).run("plan").exits(1).says(TOPOLOGY).says(cause);
    }
    sandbox.write(TOPOLOGY, text.replace('\n', "\r")).run("plan").ok().says("build  roll");
}

#[test]
fn oversized_and_absurdly_nested_files_are_refused_in_few_words() {
    let sandbox = example();
    sandbox.write("good.json", r#"{"submodules": []}"#);
    let split = "artifact split --root-dir . --descriptor artifact.toml --artifact-name a run out";
    for (file, command) in [
        (TOPOLOGY, "plan"),
        ("parts/recipe-roll.toml", "plan"),
        ("features/sources.toml", "plan"),
        ("rockwright.local.toml", "plan"),
        ("artifact.toml", split),
        (".gitmodules", "manifest"),
        ("bad.json", "manifest diff good.json bad.json"),
    ] {
        let good = if sandbox.exists(file) { sandbox.read(file) } else { String::new() };
        let run = || sandbox.rockwright(command).env_remove("ROCKWRIGHT_NO_SETTINGS").run();
        sandbox.sh(&format!("truncate -s 100G {file}"));
        run().exits(1).says(file).says("larger than 8 MiB");
        let [lists, tables, keys] = ["[", "{a=", "a."].map(|piece| piece.repeat(20_000));
        for text in [lists.clone(), format!("[a]\na = {lists}\\x"), format!("a = {tables}\\x"), format!("[{keys}a?]")] {
            sandbox.write(file, text);
            assert!(run().exits(1).says(file).stderr.len() < 1000, "{file}");
        }
        sandbox.write(file, good);
    }
    let entry = |n| format!("[artifacts.a{n}]\nartifact_deps = ['z{n}']\n");
    let faults = sandbox.write(TOPOLOGY, (0..20_000).map(entry).collect::<String>()).run("plan").exits(1);
    assert!(faults.says("and 19990 more").stderr.len() < 2000);
    let link = |n| format!("[artifacts.a{n}]\nartifact_deps = ['a{}']\n", (n + 1) % 20_000);
    let cycle = sandbox.write(TOPOLOGY, (0..20_000).map(link).collect::<String>()).run("plan").exits(1);
    assert!(cycle.says("dependency cycle: a0 -> a1").says("a19999 -> a0; remove").stderr.len() < 10_000);
}

#[test]
fn an_oversized_patch_is_refused() {
    let f = Fixture::new();
    f.sh("mkdir -p patches/amd-mainline/gdb; truncate -s 100G patches/amd-mainline/gdb/1.patch");
    f.run("fetch gdb").exits(1).says("1.patch is larger than 256 MiB");
}

#[test]
fn no_damage_to_a_project_file_panics() {
    let sandbox = Sandbox::new();
    sandbox.run("init").ok();
    sandbox.write("rockwright.local.toml", "jobs = 2\ngroup = ['debug-tools']\n[plan]\nsources = \"debian\"\n");
    let files = [TOPOLOGY, "features/sources.toml", "features/gpu-families.toml", "debug-tools/recipe-rocgdb.toml"];
    let mut rng = fastrand::Rng::with_seed(8);
    for file in files.into_iter().chain([".gitmodules", "rockwright.local.toml"]) {
        let good = sandbox.read(file);
        for _ in 0..25 {
            let mut pieces: Vec<&str> = good.split_inclusive(['"', '\n', '.', '[', '=']).collect();
            let [at, from] = [(); 2].map(|()| rng.usize(..pieces.len()));
            pieces[at] = rng.choice([pieces[from], "", "\"", "é\"", "../\"", "\\u0000\"", "-1\n"]).unwrap();
            let command = if file == ".gitmodules" { "manifest" } else { "plan --graph" };
            sandbox.write(file, pieces.concat());
            let outcome = sandbox.rockwright(command).env_remove("ROCKWRIGHT_NO_SETTINGS").run();
            assert!(matches!(outcome.code, Some(0..=2)), "{}\n{}", outcome.stderr, pieces.concat());
        }
        sandbox.write(file, good);
    }
}
