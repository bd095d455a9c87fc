//! What makes GDB's build quicker leaves its result as the plain tools make it.

use crate::debugger::resolve;
use crate::{Real, folder};

/// With a copy of the build folder of the default Python's variant in `plain`.
fn with_variant() -> Real {
    let real = Real::new();
    let (_, variant) = resolve("python3");
    real.sandbox.copy_in(&folder("real/build/work/rocgdb/gdb").join(variant).join("build"), "plain");
    real
}

#[test]
fn configure_finds_the_same_without_the_answers_of_another_variant() {
    with_variant().sandbox.sh("cd plain/gdb; mv config.h ours.h; rm config.cache
         ./config.status --recheck; ./config.status config.h; diff ours.h config.h >&2");
}

#[test]
fn objects_have_the_plain_compilers_symbols_and_nearly_all_have_its_bytes() {
    let real = with_variant();
    let step = std::env::var("ROCKWRIGHT_TEST_EVERY").map_or(40, |it| it.parse().unwrap());
    let in_gdb = |script: &str| real.sandbox.sh(&format!("cd plain/gdb; {script}"));

    let wrapped = in_gdb("sed -n 's/^CXX = //p' Makefile");
    assert!(wrapped.contains("-reuse ") && wrapped.contains("-precompile "), "{wrapped}");
    let compiler = wrapped.rsplit(' ').next().unwrap();
    let objects = in_gdb("find . -name '*.o' -printf '%P\\n' | sort");
    assert!(objects.lines().count() > 300, "{objects}");
    let sample = Vec::from_iter(objects.lines().step_by(step));
    let names = sample.join(" ");
    in_gdb(&format!("for it in {names}; do mv $it $it.ours; done; make -j2 -o Makefile CXX={compiler} {names}"));
    for object in &sample {
        let symbols = |end: &str| in_gdb(&format!("nm -g -P {object}{end} | cut -d ' ' -f 1,2"));
        assert_eq!(symbols(".ours"), symbols(""), "{object}");
    }
    // gcc 12 orders the functions of a few files differently, and then optimises them differently.
    let differing = in_gdb(&format!("for it in {names}; do cmp -s $it $it.ours || echo $it; done"));
    println!("of {} objects, these differ: {differing}", sample.len());
    assert!(differing.lines().count() <= sample.len() / 4);
}
