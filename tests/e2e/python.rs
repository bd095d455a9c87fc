//! Which Pythons can be embedded, and building a variant for each without compiling the rest again.

use crate::support::projects::{DIST, test_tool};
use crate::support::{Run, Sandbox};

const SYSTEM: &str = "/usr/bin/python3";

fn variant_of(sandbox: &Sandbox, python: &str) -> String {
    sandbox.sh(&format!("{python} -c 'import sys; print(\"py%d.%d\" % sys.version_info[:2])'"))
}

/// The conda Python, which is linked statically, as a whole installation of its own.
fn copy_of_conda(sandbox: &Sandbox, dir: &str, keep_libpython: bool) -> String {
    let prefix = test_tool("python").parent().unwrap().parent().unwrap().canonicalize().unwrap();
    let (from, to) = (prefix.display(), sandbox.arg(dir));
    sandbox.sh(&format!(
        "mkdir -p '{to}/bin'; cd '{to}'; cp -L {from}/bin/python bin; cp -as {from}/lib {from}/include .
         find lib -name '_sysconfigdata*.pyc' -delete; sed -i 's|{from}|{to}|g' lib/python3.*/_sysconfigdata*.py
         rm lib/libpython3*; if {keep_libpython}; then cp -a {from}/lib/libpython3* lib; fi"
    ));
    format!("{to}/bin/python")
}

/// Like GDB: a `core` folder that knows no Python, and an `app` whose files all include one `config.h`.
fn embedding_project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.make_component(
        "host",
        &[],
        "config = $(patsubst --with-python=%,%,$(filter --with-python=%,$(args)))\n\
         objects = app/main.o app/plain.o app/pasted.o app/probing.o core/core.o\n\
         host: $(objects)\n\t$(CC) $(LDFLAGS) -o $@ $^ $(if $(config),`$(config) x --ldflags`)\n\
         app/config.h:\n\tmkdir -p app; echo '$(if $(config),#define HAVE_PYTHON 1,/* #undef HAVE_PYTHON */)' > $@\n\
         \techo '$(if $(config),#define HOME \"'`$(config) x --exec-prefix`'\",/* #undef HOME */)' >> $@\n\
         app/%.o: %.c app/config.h\n\t$(CC) $(CFLAGS) -Iapp $(if $(config),`$(config) x --includes`) -c -MMD -MF $@.d -o $@ $<\n\
         core/core.o: core.c\n\tmkdir -p core; $(CC) $(CFLAGS) -c -o $@ $<\n-include app/*.d\n\
         install:\n\tinstall -D host $(out)/bin/host\n",
    );
    sandbox.append(
        "parts/recipe-host.toml",
        "steps = [{ move = 'bin/host', to = 'bin/host-@variant@' }]\n\
         [python]\nwith = ['--with-python=@python_config@']\nsubdirs = ['app']\n",
    );
    let source =
        |name: &str, code: &str| sandbox.write(&format!("parts/host/{name}"), format!("#include \"config.h\"\n{code}"));
    source("plain.c", "#include \"plain.h\"\n#include <stdlib.h>\nint plain = PLAIN;\n")
        .write("parts/host/plain.h", "#define PLAIN 1\n");
    source("pasted.c", "#define HAS(x) HAVE_ ## x\n#if HAS(PYTHON)\nint pasted = 1;\n#else\nint pasted;\n#endif\n");
    source("probing.c", "#if __has_include(<pyconfig.h>)\nint probing = 1;\n#else\nint probing;\n#endif\n");
    source(
        "main.c",
        "#ifdef HAVE_PYTHON\n#include <Python.h>\n#endif\n#include <stdio.h>\nextern int plain, pasted, probing, core;\n\
         int main(void) {\n  printf(\"%d%d%d%d \", core, plain, pasted, probing);\n#ifdef HAVE_PYTHON\n\
         printf(\"py%d.%d \", PY_MAJOR_VERSION, PY_MINOR_VERSION); fflush(stdout);\n\
         PyConfig config; PyConfig_InitPythonConfig(&config);\n\
         PyConfig_SetBytesString(&config, &config.program_name, HOME \"/bin/python\"); Py_InitializeFromConfig(&config);\n\
         PyRun_SimpleString(\"import sys, ssl; print('py%d.%d' % sys.version_info[:2], sys.prefix, flush=True)\");\n#endif\n}\n",
    );
    sandbox.write("parts/host/core.c", "int core = 1;\n");
    sandbox
}

#[test]
fn a_link_and_a_run_decide_and_not_the_interpreters_own_flags() {
    let sandbox = Sandbox::new();
    let conda = test_tool("python").display().to_string();
    assert_eq!(
        sandbox.sh(&format!("{conda} -c 'import sysconfig; print(sysconfig.get_config_var(\"Py_ENABLE_SHARED\"))'")),
        "0"
    );
    sandbox.sh(&format!("{conda} -m venv --without-pip ../venv"));
    sandbox.write("../shim", format!("#!/bin/sh\nexec {SYSTEM} \"$@\"\n"));
    let verdicts = sandbox.run(&format!("python --json {SYSTEM} ../shim {conda} ../venv/bin/python")).ok().json();
    assert_eq!(verdicts[0]["variant"], variant_of(&sandbox, SYSTEM));
    assert_eq!(verdicts[2]["variant"], variant_of(&sandbox, &conda));
    assert_eq!(
        (&verdicts[1]["libpython"], &verdicts[3]["libpython"]),
        (&verdicts[0]["libpython"], &verdicts[2]["libpython"])
    );

    let only_static = copy_of_conda(&sandbox, "../static", false);
    let verdicts = sandbox
        .run(&format!("python --json {only_static} /bin/true absent"))
        .exits(1)
        .says("has no shared libpython3.")
        .json();
    assert!(verdicts.as_array().unwrap().iter().all(|verdict| verdict["variant"].is_null()));
    assert_eq!([&verdicts[1]["reason"], &verdicts[2]["reason"]], ["it does not run as a Python 3", "no such program"]);
}

#[test]
fn a_named_python_must_be_embeddable_and_the_default_one_may_fall_back() {
    let sandbox = embedding_project();
    let only_static = copy_of_conda(&sandbox, "../static", false);
    sandbox
        .run(&format!("build --python {SYSTEM} --python {only_static}"))
        .exits(1)
        .says("has no shared")
        .says("--no-python");
    sandbox
        .rockwright("build")
        .env("THEROCK_SHARED_PYTHON_EXECUTABLES", format!("{SYSTEM};absent"))
        .run()
        .exits(1)
        .says("absent: no such program");
    assert!(!sandbox.exists("build"));
    sandbox.sh("ln -s python ../static/bin/python3");
    let path = format!("{}:/usr/bin:/bin", sandbox.arg("../static/bin"));
    sandbox.rockwright("build").env("PATH", path).run().ok().says("warning: building only pynone");
    assert_eq!(sandbox.sh(&format!("ls {DIST}/bin")), "host-pynone");
}

#[test]
fn variants_compile_only_what_differs_and_each_runs_its_own_python() {
    let sandbox = embedding_project();
    let conda = copy_of_conda(&sandbox, "../my conda", true);
    let (system_variant, conda_variant) = (variant_of(&sandbox, SYSTEM), variant_of(&sandbox, &format!("'{conda}'")));
    let count = sandbox.counting_launcher();
    sandbox.sh(&format!("ln -s {SYSTEM} ../alias"));
    let build = |args: &str| {
        sandbox
            .rockwright(&format!("build {count} --python {SYSTEM} --python ../alias {args}"))
            .args(["--python", &conda])
            .run()
            .ok()
    };

    sandbox.build(&format!("{count} -DTHEROCK_SHARED_PYTHON_EXECUTABLES={SYSTEM}"));
    assert_eq!(sandbox.take_compiled(), "core.c main.c main.c pasted.c pasted.c plain.c probing.c probing.c");
    build("").never_says("(pynone)");
    assert_eq!(sandbox.take_compiled(), "main.c probing.c");
    let output = |variant: &str| sandbox.sh(&format!("env -i {DIST}/bin/host-{variant}"));
    assert_eq!(output("pynone"), "1100");
    assert_eq!(output(&system_variant), format!("1111 {system_variant} {system_variant} /usr"));
    assert_eq!(output(&conda_variant), format!("1111 {conda_variant} {conda_variant} {}", sandbox.arg("../my conda")));
    assert_eq!(sandbox.runpath(&format!("{DIST}/bin/host-{system_variant}")), "$ORIGIN/../lib");
    assert_eq!(
        sandbox.sh(&format!("ls {DIST}/lib/host/* | wc -l; readelf -d {DIST}/bin/host-pynone | grep -c python || :")),
        "1\n0"
    );

    sandbox.write("parts/host/plain.h", "#define PLAIN 2\n");
    build(&format!("--variant {conda_variant}")).says("host (pynone) stays out of date").never_says(": pack");
    assert_eq!([&output(&conda_variant)[..4], &output("pynone")], ["1211", "1100"]);
    build("");
    assert_eq!((sandbox.take_compiled().as_str(), output("pynone").as_str()), ("plain.c", "1200"));

    // Alone in an empty build folder, a variant has nothing to borrow.
    build(&format!("--variant {conda_variant} --build-dir ../alone --rebuild host"));
    assert_eq!(sandbox.take_compiled(), "core.c main.c pasted.c plain.c probing.c");
    sandbox.sh(&format!("cmp ../alone/dist/demo/bin/host-{conda_variant} {DIST}/bin/host-{conda_variant}"));
    sandbox.build("--no-python");
    assert_eq!(sandbox.sh(&format!("cd {DIST}; find . ! -type d")), "./bin/host-pynone");
}

#[test]
fn a_variant_takes_the_answers_of_anothers_configure_only_where_python_plays_no_part() {
    for (is_same, answer, probes) in [(true, "my_cv_size", 1), (false, "my_cv_size", 2), (true, "my_cv_Python_size", 2)]
    {
        let sandbox = Sandbox::new();
        sandbox.make_component(
            "host",
            &[],
            "all:\n\tmkdir -p app; cd app; $(srcdir)/app/configure -C\ninstall:\n\tinstall -D app/size $(out)/size\n",
        );
        let python = format!("[python]\nsubdirs = ['app']\nsame_configure_cache = {is_same}\n");
        sandbox.append("parts/recipe-host.toml", &format!("steps = [{{ move = 'size', to = '@variant@' }}]\n{python}"));
        // The flags name the variant's own folder, and Autoconf refuses a cache that was made with others.
        let script = format!(
            "AC_INIT([app], [1])\nAC_PROG_CC\nAC_CACHE_CHECK([size], [{answer}], [echo probing; {answer}=8])\n\
             echo ${answer} > size\nAC_OUTPUT\n"
        );
        sandbox.write("parts/host/app/configure.ac", script).sh("cd parts/host/app; autoconf; rm -rf autom4te.cache");
        sandbox.build(&format!("--python {SYSTEM}"));
        assert_eq!(sandbox.sh(&format!("cat {DIST}/py*")), "8\n8");
        assert_eq!(
            sandbox.sh("cat build/logs/host/*build.log | grep -c probing"),
            probes.to_string(),
            "{python}{answer}"
        );
    }
}
