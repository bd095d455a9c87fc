//! Precompiling a header, and sharing objects between variants, leave GDB's code as the plain compiler makes it.

use crate::{Real, folder};

#[test]
fn the_objects_of_a_python_variant_are_those_of_the_plain_compiler() {
    let real = Real::new();
    let step = std::env::var("ROCKWRIGHT_TEST_EVERY").map_or(40, |it| it.parse().unwrap());
    let variant = real.sandbox.sh("python3 -c 'import sys; print(\"py%d.%d\" % sys.version_info[:2])'");
    real.sandbox.copy_in(&folder("real/build/work/rocgdb/gdb").join(variant).join("build"), "plain");
    let in_gdb = |script: &str| real.sandbox.sh(&format!("cd plain/gdb; {script}"));

    let wrapped = in_gdb("sed -n 's/^CXX = //p' Makefile");
    assert!(wrapped.contains("-reuse ") && wrapped.contains("-precompile "), "{wrapped}");
    let compiler = wrapped.rsplit(' ').next().unwrap();
    let objects = in_gdb("find . -name '*.o' -printf '%P\\n' | sort");
    assert!(objects.lines().count() > 300, "{objects}");
    let sample = Vec::from_iter(objects.lines().step_by(step));
    let names = sample.join(" ");
    in_gdb(&format!(
        "for object in {names}; do mv $object $object.ours; done
         make -j2 -o Makefile CXX={compiler} {names}
         for object in {names}; do cmp $object $object.ours >&2; done"
    ));
    println!("{} of {} objects were compared", sample.len(), objects.lines().count());
}
