//! `precompile_include` makes a build quicker, and changes nothing else.

use super::{SHARE, build, build_with, elsewhere, made};
use crate::support::Sandbox;

const RECIPE: &str = "parts/recipe-tool.toml";
const HEADER: &str = "parts/tool/all.h";
const RULES: &str = "made: tool\n\t./tool > made\ntool: a.o b.o\n\t$(CXX) -o $@ $^\n\
    %.o: %.cc\n\t$(CXX) $(CXXFLAGS) -Winvalid-pch -I. -isystem $(H) -include $(srcdir)/all.h -MMD -MP -MF $*.d -c $< -o $@\n\
    -include *.d\ninstall:\n\tinstall -D -t $(out) made a.o b.o\n";

/// Prints the sum of `VALUE` and `HOST`, which both files get through the forced header. `../calls` lists the compiler's.
fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.make_component("tool", &[], &format!("H = {}\n{RULES}", sandbox.arg("../host")));
    let logging = format!("#!/bin/sh\necho \"$*\" >> '{}'\nexec g++ \"$@\"\n", sandbox.arg("../calls"));
    sandbox.write("../host/logging", logging).write("../host/host.h", "#define HOST 10\n");
    sandbox.append(RECIPE, &format!("precompile_include = true\nenv.CXX = '{}'\n", sandbox.arg("../host/logging")));
    sandbox.write(HEADER, "#pragma once\n#include <cstdio>\n#include <host.h>\n#include \"value.h\"\nint sum();\n");
    sandbox.write("parts/tool/value.h", "#define VALUE 1\nstatic const char *const place = __FILE__;\n");
    sandbox.write("parts/tool/a.cc", "#include \"all.h\"\nint main() { std::printf(\"%d\\n\", sum()); }\n");
    sandbox.write("parts/tool/b.cc", "const char *where() { return place; }\nint sum() { return VALUE + HOST; }\n");
    sandbox
}

/// How often the header was precompiled, how many files were compiled with the result, and how many without.
fn calls(sandbox: &Sandbox) -> [usize; 3] {
    let calls = sandbox.sh("cat ../calls; rm ../calls");
    let count = |start: &str, end: &str| calls.lines().filter(|it| it.contains(start) && it.contains(end)).count();
    [count("c++-header", ".gch"), count("-include", "/forced.h "), count("-include", "/all.h ")]
}

#[test]
fn the_header_is_parsed_once_and_the_objects_are_those_of_a_plain_build() {
    let sandbox = project();
    // GDB avoids a fault of GCC's with such a pragma.
    build(sandbox.append(HEADER, "#pragma GCC optimize(\"-fno-ipa-modref\")\n"), "-j2");
    assert_eq!((calls(&sandbox), made(&sandbox)), ([1, 2, 0], "11".into()));
    assert_eq!(sandbox.sh("find build -name '*.gch'"), "");
    build(sandbox.edit(RECIPE, "include = true", "include = false"), "--build-dir plain");
    assert_eq!(calls(&sandbox), [0, 0, 2]);
    sandbox.sh("diff -r build/dist/demo plain/dist/demo");
}

#[test]
fn what_the_header_includes_stays_an_input_of_each_object_and_of_the_shared_result() {
    let sandbox = project();
    build(&sandbox, SHARE);
    build(sandbox.edit("parts/tool/value.h", "VALUE 1", "VALUE 2"), "");
    assert_eq!(made(&sandbox), "12");
    sandbox.edit("parts/tool/value.h", "VALUE 2", "VALUE 1").write("../host/host.h", "#define HOST 20\n");
    assert_eq!(elsewhere(&sandbox), ("tool=built".into(), "21".into()));
}

#[test]
fn a_header_that_is_generated_again_meanwhile_is_read_again() {
    let sandbox = project();
    sandbox.edit(HEADER, "\"value.h\"", "\"value.h\"\n#include <generated.h>").edit(
        "parts/tool/b.cc",
        "+ HOST",
        "+ MADE",
    );
    let rules = "a.o: | first\nb.o: | second\nfirst:\n\techo '#define MADE 100' > generated.h\n\
                 second: a.o\n\techo '#define MADE 2000' > generated.h\n";
    build(sandbox.append("parts/tool/Makefile.in", rules), "");
    assert_eq!((calls(&sandbox), made(&sandbox)), ([1, 1, 1], "2001".into()));
}

#[test]
fn debug_information_warnings_and_errors_come_from_the_plain_command() {
    let sandbox = project();
    build(&sandbox, "--cxxflags -g");
    assert_eq!(calls(&sandbox), [0, 0, 2]);
    build(sandbox.append(HEADER, "#warning look here\n"), "").says("look here");
    assert_eq!(calls(&sandbox), [0, 0, 2]);
    sandbox.edit(HEADER, "#warning look here\n", "").edit("parts/tool/b.cc", "int sum", "long sum");
    build_with(&sandbox, "--rebuild tool", &[]).exits(1).says("parts/tool/b.cc:2").never_says("forced.h");
}

#[test]
fn a_header_that_is_generated_meanwhile_may_hide_one_that_was_read() {
    let sandbox = project();
    let rules = "b.o: | hiding\nhiding: a.o\n\techo '#define HOST 300' > host.h\n";
    build(sandbox.append("parts/tool/Makefile.in", rules), "");
    assert_eq!((calls(&sandbox), made(&sandbox)), ([1, 1, 1], "301".into()));

    for (asking, flags) in [
        ("#if __cplusplus >= 201103L && __has_include(<late.h>)", ""),
        ("#include \"name.h\"\n#if __has_include(LATE)", ""),
        ("#if __has_include(LATE)", r"--cxxflags -DLATE=\<late.h\>"),
    ] {
        let sandbox = project();
        sandbox.write("parts/tool/name.h", "#define LATE \"late.h\"\n");
        sandbox.append(HEADER, &format!("{asking}\n#undef VALUE\n#define VALUE 2\n#endif\n"));
        build(sandbox.append("parts/tool/Makefile.in", "b.o: | late\nlate: a.o\n\ttouch late.h\n"), flags);
        assert_eq!((calls(&sandbox), made(&sandbox)), ([1, 1, 1], "12".into()), "{asking}");
    }
}

#[test]
fn a_macro_that_the_header_undefines_and_a_warning_that_it_silences_stay_so() {
    let sandbox = project();
    sandbox.append(HEADER, "#undef NDEBUG\n#undef linux\n#pragma GCC diagnostic ignored \"-Wunused-variable\"\n");
    sandbox.append(HEADER, "#pragma push_macro(\"unix\")\n#undef unix\n#pragma pop_macro(\"unix\")\n");
    sandbox.append("parts/tool/b.cc", "int NDEBUG, linux = unix;\nvoid idle() { int unused; }\n");
    build(&sandbox, "--cxxflags -DNDEBUG --cxxflags -Wunused-variable");
    assert_eq!(calls(&sandbox), [1, 2, 0]);
}

#[test]
fn a_file_with_a_further_forced_header_or_a_search_path_of_its_own_gets_them() {
    for rule in ["b.o: LATE = --include=$(H)/own/host.h", "b.o: export CPATH = $(H)/own"] {
        let sandbox = project();
        sandbox.write("../host/own/host.h", "#undef HOST\n#define HOST 20\n");
        sandbox.edit("parts/tool/Makefile.in", "all.h -MMD", "all.h $(LATE) -MMD");
        build(sandbox.append("parts/tool/Makefile.in", &format!("{rule}\n")), "");
        assert_eq!(made(&sandbox), "21", "{rule}");
    }
}

#[test]
fn a_header_whose_meaning_gcc_would_not_keep_is_read_by_each_file() {
    for (text, precompiled) in [
        ("#pragma pack(1)", 0),
        ("#pragma GCC optimize(\"Ofast\")", 0),
        ("#pragma GCC push_options\n#pragma GCC optimize(\"O0\")\n#pragma GCC pop_options", 0),
        ("#pragma GCC visibility push(hidden)", 0),
        ("#pragma GCC diagnostic error \"-Wshadow\"", 0),
        ("#pragma GCC diagnostic push\n#pragma pack(1)\n#pragma GCC diagnostic pop", 0),
        ("static const char *const base = __BASE_FILE__;", 0),
        ("#pragma pack(push, 1)\nstruct tight { char a; int b; };\n#pragma pack(pop)", 1),
    ] {
        let sandbox = project();
        build(sandbox.append(HEADER, &format!("{text}\n")), "");
        assert_eq!(calls(&sandbox), [precompiled, 2 * precompiled, 2 - 2 * precompiled], "{text}");
    }
}
