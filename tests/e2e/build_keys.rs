//! What makes a component build again, how little is then done, and how that is explained.

use crate::support::projects::DIST;
use crate::support::{Run, Sandbox};

#[test]
fn content_counts_and_time_stamps_do_not() {
    let sandbox = Sandbox::with_library_and_program();
    let count = sandbox.counting_launcher();
    sandbox.build(&count);
    sandbox.take_compiled();
    sandbox.sh("find parts -exec touch {} +");
    assert_eq!(sandbox.build(&count).outcomes(), "speak=fresh words=fresh");

    sandbox.sh("cd parts/words; cp -p first.c ../old; sed s/one/uno/ ../old > first.c; touch -r ../old first.c");
    let run = sandbox.build(&count);
    assert_eq!(run.reason("words"), "source file first.c was changed");
    assert_eq!(run.reason("speak"), "the dependency words changed");
    assert_eq!((sandbox.take_compiled().as_str(), sandbox.spoken().as_str()), ("first.c", "uno two"));

    sandbox.append("parts/words/second.c", "/* The same code. */\n");
    assert_eq!(sandbox.build(&count).outcomes(), "speak=fresh words=built");
    assert_eq!(sandbox.take_compiled(), "second.c");

    // This Makefile knows nothing of headers.
    sandbox.write("parts/speak/end.h", "#define END \"?\"\n").build(&count);
    assert_eq!(sandbox.spoken(), "uno two?");
}

#[test]
fn a_change_of_flags_or_tools_resets_only_the_folders_that_it_concerns() {
    let sandbox = Sandbox::with_library_and_program();
    let count = sandbox.counting_launcher();
    sandbox.write("../bin/cc", "#!/bin/sh\nexec /usr/bin/cc \"$@\"\n").write("../bin/helper", "#!/bin/sh\n");
    sandbox.append("parts/recipe-speak.toml", "host = ['helper', 'libextra']\n").write("../extra.c", "int extra;\n");
    let make_library = || sandbox.sh("cc -shared -fPIC -o ../libextra.so ../extra.c");
    make_library();
    let build = |args: &str| {
        let mut command = sandbox.rockwright(&format!("build --json {count} {args}"));
        command.env("PATH", format!("{}:/usr/bin:/bin", sandbox.arg("../bin"))).env("UNLISTED", args);
        command.env("LDFLAGS", format!("-L{}", sandbox.arg("../"))).run().ok()
    };
    build("");
    sandbox.take_compiled();
    assert_eq!(build("--cflags speak=-O1").reason("speak"), "CFLAGS changed: `-O1` is new");
    assert_eq!(sandbox.take_compiled(), "speak.c");
    assert_eq!(build("").outcomes(), "speak=restored words=fresh");
    sandbox.append("../bin/helper", "# newer\n");
    assert_eq!(build("").reason("speak"), "the host's helper changed");
    sandbox.append("../extra.c", "int more;\n");
    make_library();
    assert_eq!(build("").reason("speak"), "the host's libextra changed");
    sandbox.take_compiled();
    sandbox.append("../bin/cc", "# newer\n");
    assert_eq!(build("").reason("words"), "the C compiler changed");
    assert_eq!(sandbox.take_compiled(), "first.c second.c speak.c");
}

#[test]
fn what_is_no_longer_installed_leaves_the_stage_the_artifacts_and_dist() {
    let sandbox = Sandbox::new();
    sandbox.make_component(
        "docs",
        &[],
        "all:\ninstall:\n\tinstall -D /dev/null $(out)/bin/x\n\tinstall -D /dev/null $(out)/share/doc/x\n",
    );
    sandbox.build("");
    assert!(sandbox.exists("build/artifacts/docs_doc_generic.tar.zst"));
    sandbox.edit("parts/docs/Makefile.in", "share/doc/x", "bin/x").build("");
    assert_eq!(sandbox.sh("find build/dist build/parts build/artifacts -name share -o -name '*_doc_*'"), "");
}

#[test]
fn files_that_a_user_adds_or_edits_in_dist_are_never_lost_without_force() {
    let sandbox = Sandbox::with_library_and_program();
    sandbox.build("");
    let (header, notes) = (format!("{DIST}/include/words.h"), format!("{DIST}/lib/notes.txt"));
    sandbox.write(&notes, "mine").write(&header, "edited").sh(&format!("rm {DIST}/bin/say"));
    sandbox.build("").says("were changed there").says("include/words.h");
    assert!(sandbox.exists(&format!("{DIST}/bin/say")));
    sandbox.append("parts/words/words.h", "\n").run("build").exits(1).says("include/words.h").says("--force");
    assert_eq!(sandbox.read(&header), "edited");
    sandbox.build("--force words").says("dist also holds earlier builds of speak");
    assert_eq!(sandbox.read(&header), sandbox.read("parts/words/words.h"));

    sandbox.run("clean speak").ok();
    assert_eq!(sandbox.sh("find build -name '*speak*'"), "");
    assert_eq!(sandbox.build("").outcomes(), "speak=restored words=fresh");
    sandbox.run("clean").ok();
    assert_eq!(sandbox.sh("find build -type f ! -name '.*'"), notes);
}

#[test]
fn random_edits_give_what_a_clean_build_gives() {
    let sandbox = Sandbox::with_library_and_program();
    sandbox.edit(
        "parts/words/CMakeLists.txt",
        "add_library(words SHARED first.c second.c)",
        "file(GLOB all *.c)\n\
        set(LEVEL 0 CACHE STRING \"\")\nadd_compile_definitions(LEVEL=${LEVEL})\nadd_library(words SHARED ${all})",
    );
    sandbox.append("parts/words/first.c", "int level = LEVEL;\n").append("parts/words/words.h", "#define FIRST 0\n");
    sandbox.append("parts/speak/speak.c", "int seen = FIRST;\n");
    let mut random = fastrand::Rng::with_seed(11);
    let mut history = Vec::new();
    for round in 0..8 {
        for _ in 0..2 {
            let n = random.u8(..3);
            let edit = match random.u8(..8) {
                0 => format!("sed -i 's/\"[a-z0-9]*\"/\"tw{n}\"/' words/second.c"),
                1 => format!("f=words/more{n}.c; if [ -e $f ]; then rm $f; else echo 'int more{n};' > $f; fi"),
                2 => format!("sed -i 's/FIRST ./FIRST {n}/' words/words.h"),
                3 => format!("sed -i 's/set(LEVEL ./set(LEVEL {n}/' words/CMakeLists.txt"),
                4 => format!("echo '#define END \"{n}\"' > speak/end.h; touch -d 2001-01-01 speak/end.h"),
                5 => format!("sed -i 's|bin/say.*|bin/say{n}|' speak/Makefile.in"),
                6 => format!("sed -i 's/Version: .*/Version: {n}/' words/words.pc.in"),
                _ => format!("sed -i '/^cflags/d' recipe-speak.toml; echo \"cflags = ['-O{n}']\" >> recipe-speak.toml"),
            };
            sandbox.sh(&format!("cd parts; {edit}"));
            history.push(edit);
        }
        sandbox.build("");
        let mut clean = sandbox.rockwright(&format!("build --build-dir ../clean{round}"));
        clean.env("ROCKWRIGHT_CACHE_DIR", sandbox.path(&format!("../cache{round}"))).run().ok();
        let [ours, clean] = ["build".to_owned(), format!("../clean{round}")].map(|dir| {
            // Only a record may tell that a result is incremental.
            let records = sandbox.sh(&format!("grep -hv '\"incremental\"' {dir}/artifacts/*.json"));
            let files = ["dist/demo", "artifacts"].map(|part| sandbox.listing(&format!("{dir}/{part}"))).join("\n");
            files.lines().filter(|line| !line.ends_with(".json")).collect::<String>() + &records
        });
        assert_eq!(ours, clean, "{history:#?}");
    }
}

#[test]
fn explain_names_the_file_or_the_values_under_the_last_builds_settings() {
    let sandbox = Sandbox::with_library_and_program();
    sandbox.build("--cflags -O1");
    assert_eq!(
        sandbox.run("explain speak").ok().stdout,
        "speak is up to date\n  the last time: not built here before\n"
    );
    sandbox.append("parts/words/first.c", "\n");
    sandbox
        .run("explain speak")
        .ok()
        .says("words will be built:\n  source file first.c was changed")
        .says("unless a dependency");
    let units = sandbox.run("explain words --json --cflags -O3").ok().json();
    assert_eq!(
        units["units"][0]["changes"],
        serde_json::json!(["CFLAGS changed from `-O1` to `-O3`", "source file first.c was changed"])
    );
    sandbox.run("explain").exits(2);
    assert!(sandbox.read("build/parts/words/compile_commands.json").contains(&sandbox.arg("parts/words/first.c")));
}

#[test]
fn shell_has_the_builds_environment_and_what_it_compiles_is_not_cached() {
    let sandbox = Sandbox::with_library_and_program();
    sandbox.run("shell speak -- true").exits(1).says("run `build words`");
    sandbox.build("--cflags -DMARK");
    let script = "pkg-config --modversion words; echo \"${CFLAGS##* } ${SECRET:-hidden}\"; ls speak.o; exit 7";
    let outcome = sandbox.rockwright("shell speak -- sh -c").arg(script).env("SECRET", "leaked").run().exits(7);
    assert_eq!(outcome.stdout, "1\n-DMARK hidden\nspeak.o\n");

    sandbox.run("shell speak -- make -B").ok();
    sandbox.append("parts/speak/speak.c", "\n").build("--cflags -DMARK").says("not cached, because `shell` changed");
    sandbox.build("--cflags -DMARK --rebuild speak").never_says("not cached");
}

#[test]
fn timings_show_the_chain_that_the_end_waited_for() {
    let sandbox = Sandbox::new();
    let done = sandbox.arg("../done");
    sandbox.script_component("side", &[], "true").script_component("top", &["long", "side"], "true");
    let side = sandbox.arg("build/artifacts/side_generic.json");
    sandbox.script_component("long", &[], &format!("until [ -e {side} ]; do sleep 0.05; done; sleep 2; touch {done}"));
    sandbox.build("--timings -j2").says("build/timings.html");
    let trace: serde_json::Value = serde_json::from_str(&sandbox.read("build/timings.json")).unwrap();
    let critical = trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["args"]["critical"] == true);
    let mut tasks: Vec<_> = critical.map(|event| event["args"]["task"].as_str().unwrap()).collect();
    tasks.dedup();
    assert_eq!(tasks, ["long", "top", "top_generic"]);
    assert!(sandbox.read("build/timings.html").contains("<td>long</td><td>build</td>"));
    sandbox.build("--rebuild long").says("long: build (about ");
}
