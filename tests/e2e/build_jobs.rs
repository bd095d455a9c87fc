//! One pool of jobs across components and the make and ninja that they start.

use crate::support::projects::test_tool;
use crate::support::{BINARY, Run, Sandbox};

/// Each job notes how many run beside it. The first ones wait until `wanted` run at once, so that peak is certain.
fn with_job_script(wanted: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    let script = format!(
        "#!/bin/sh\ncd {}; mkdir -p running; touch running/$$\n\
         for _ in $(seq 1200); do\n  now=$(ls running | wc -l); echo $now >> counts\n  [ $now -lt {wanted} ] || touch reached\n  \
         sleep 0.05; [ ! -e reached ] || break\ndone\nls running | wc -l >> counts; rm running/$$\n",
        sandbox.arg("../")
    );
    sandbox.write("../job", script);
    sandbox
}

fn add_recursive_make(sandbox: &Sandbox, name: &str) {
    let job = sandbox.arg("../job");
    let rules =
        format!("all:\n\t$(MAKE) a b c d e\na b c d e:\n\t{job}\ninstall:\n\tinstall -D /dev/null $(out)/{name}\n");
    sandbox.make_component(name, &[], &rules);
}

fn peak(sandbox: &Sandbox) -> String {
    sandbox.sh("sort -n ../counts | tail -1")
}

#[test]
fn nested_makes_of_both_versions_use_all_jobs_and_no_more() {
    for make in ["/usr/bin/make".into(), test_tool("make")] {
        let sandbox = with_job_script(3);
        sandbox.sh(&format!("mkdir ../bin; ln -s {} ../bin/make", make.display()));
        ["one", "two"].iter().for_each(|name| add_recursive_make(&sandbox, name));
        sandbox.rockwright("build -j3").env("PATH", format!("{}:/usr/bin:/bin", sandbox.arg("../bin"))).run().ok();
        assert_eq!(peak(&sandbox), "3", "{make:?}");
    }
}

#[test]
fn more_components_than_jobs_wait_their_turn() {
    let sandbox = with_job_script(2);
    ["one", "two", "three", "four"].iter().for_each(|name| add_recursive_make(&sandbox, name));
    sandbox.build("-j2");
    assert_eq!(peak(&sandbox), "2");
}

#[test]
fn cmake_with_either_generator_stays_in_the_pool() {
    for generator in ["", "--configure-arg -GNinja"] {
        let sandbox = with_job_script(3);
        let project = format!(
            "cmake_minimum_required(VERSION 3.20)\nproject(jobs NONE)\nforeach(n RANGE 6)\n  \
             add_custom_target(job${{n}} ALL {})\nendforeach()\ninstall(FILES CMakeLists.txt DESTINATION share)\n",
            sandbox.arg("../job")
        );
        sandbox
            .component("jobs", &[], "source = { path = 'jobs' }\nbuilder = 'cmake'\n")
            .write("parts/jobs/CMakeLists.txt", project);
        sandbox.build(&format!("-j3 {generator}"));
        assert_eq!(peak(&sandbox), "3", "{generator}");
        assert_eq!(sandbox.exists("build/work/jobs/jobs/generic/build/build.ninja"), !generator.is_empty());
    }
}

#[test]
fn meson_a_makefile_and_a_script_stay_in_the_pool() {
    for keys in
        ["builder = 'meson'", "builder = 'make'", "builder = 'script'\ncommands = [['make'], ['make', 'install']]"]
    {
        let sandbox = with_job_script(3);
        let job = sandbox.arg("../job");
        let meson = format!(
            "project('jobs')\nforeach n : ['a', 'b', 'c', 'd', 'e']\n  \
             custom_target(n, output: n, command: '{job}', build_by_default: true)\nendforeach\ninstall_data('Makefile')\n"
        );
        let make = format!("all: a b c d e\na b c d e:\n\t{job}\ninstall:\n\tcp Makefile $(DESTDIR)$(prefix)\n");
        sandbox.component("jobs", &[], &format!("source = {{ path = 'jobs' }}\n{keys}\n"));
        sandbox.write("parts/jobs/meson.build", meson).write("parts/jobs/Makefile", make).build("-j3");
        assert_eq!(peak(&sandbox), "3", "{keys}");
    }
}

#[test]
fn a_parent_makes_jobserver_is_joined_and_a_dead_one_is_reported() {
    for make in ["/usr/bin/make".into(), test_tool("make")] {
        let sandbox = with_job_script(4);
        add_recursive_make(&sandbox, "one");
        sandbox.write("Makefile", format!("all:\n\t+{BINARY} build\n"));
        sandbox.command(&make).arg("-j4").env("PATH", "/usr/bin:/bin").run().ok().never_says("warning");
        assert_eq!(peak(&sandbox), "4", "{make:?}");
    }
    let sandbox = Sandbox::new();
    let stale = format!("-j4 --jobserver-auth=fifo:{}", sandbox.arg("../deleted"));
    sandbox
        .script_component("one", &[], "true")
        .rockwright("build")
        .env("MAKEFLAGS", stale)
        .run()
        .ok()
        .says("jobserver in MAKEFLAGS cannot be used");
}
