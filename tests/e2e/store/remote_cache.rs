//! `build --remote-cache`.

use super::{artifacts_in, built, on_machine, project};
use crate::fetch_servers::{Fault, Server};
use crate::support::{Outcome, Run, Sandbox};

const WRITE: &str = "--remote-cache ../remote --remote-cache-write";

fn build(sandbox: &Sandbox, machine: &str, args: &str) -> Outcome {
    on_machine(sandbox, machine, &format!("build --json {args}")).run().ok()
}

fn entries(sandbox: &Sandbox) -> usize {
    std::fs::read_dir(sandbox.path("../remote/stages-v1")).map_or(0, Iterator::count)
}

fn warnings(outcome: &Outcome) -> usize {
    outcome.stderr.matches("warning:").count()
}

#[test]
fn a_second_machine_compiles_nothing_and_gets_the_same_result() {
    let sandbox = Sandbox::with_library_and_program();
    build(&sandbox, "one", WRITE).never_says("warning");
    let launcher = sandbox.counting_launcher();
    let second = build(&sandbox, "two", &format!("--remote-cache ../remote {launcher}")).says("from the remote cache");
    assert_eq!((second.outcomes(), sandbox.take_compiled()), ("speak=restored words=restored".into(), String::new()));
    assert_eq!(sandbox.listing("../two/build/dist/demo"), sandbox.listing("../one/build/dist/demo"));
    assert_eq!(artifacts_in(&sandbox, "../two/build/artifacts"), artifacts_in(&sandbox, "../one/build/artifacts"));
    assert_eq!(entries(&sandbox), 2);
}

#[test]
fn it_is_only_read_unless_writing_is_asked_for() {
    let sandbox = project();
    sandbox.sh("mkdir ../remote");
    sandbox.build("--remote-cache ../remote").never_says("warning");
    assert_eq!(sandbox.sh("ls -A ../remote"), "");
    sandbox.run("build --remote-cache-write").exits(2);
    sandbox.run("build --remote-cache http://127.0.0.1:9 --remote-cache-write").exits(2).says("can only be read");
}

#[test]
fn fresh_and_locally_restored_results_are_added_too() {
    let sandbox = built();
    assert_eq!(sandbox.build(&format!("{WRITE} --build-dir ../other")).outcomes(), "base=restored top=restored");
    assert_eq!(entries(&sandbox), 2);
    sandbox.sh("rm -r ../remote");
    sandbox.run("cache gc --max-size 0").ok();
    assert_eq!(sandbox.build(WRITE).says("base: added to the remote cache").outcomes(), "base=fresh top=fresh");
    sandbox.build(WRITE).never_says("added to");
    assert_eq!(build(&sandbox, "two", WRITE).outcomes(), "base=restored top=restored");
}

#[test]
fn what_make_gave_after_an_edit_does_not_spread() {
    let sandbox = built();
    sandbox.write("parts/top/text", "edited");
    for _ in 0..2 {
        sandbox.build(WRITE).says("top: not added to the remote cache");
        assert_eq!(entries(&sandbox), 1);
    }
    sandbox.build(&format!("{WRITE} --rebuild top"));
    assert_eq!(entries(&sandbox), 2);
}

#[test]
fn damaged_entries_cost_one_warning_and_a_writer_mends_them() {
    let sandbox = project();
    sandbox.write("parts/base/text", "the true base").write("parts/top/text", "the true top").build(WRITE);
    let damages = [
        "for f in *; do truncate -s -9 $f; done",
        "for f in *; do zstd -dc $f | sed 's/the true/the fake/' | zstd > ../new; mv ../new $f; done",
        "for f in *; do zstd -dc $f | sed 's,share/,shore/,' | zstd > ../new; mv ../new $f; done",
        "set -- *; mv $1 swap; mv $2 $1; mv swap $2",
    ];
    for (index, damage) in damages.iter().enumerate() {
        sandbox.sh(&format!("cd ../remote/stages-v1; {damage}"));
        let outcome = build(&sandbox, &format!("m{index}"), WRITE).says("is damaged");
        assert_eq!((outcome.outcomes(), warnings(&outcome)), ("base=built top=built".into(), 1), "{damage}");
    }
    assert_eq!(build(&sandbox, "last", WRITE).never_says("warning").outcomes(), "base=restored top=restored");
}

#[test]
fn a_cache_out_of_reach_costs_one_warning() {
    let sandbox = project();
    sandbox.write("../file", "");
    let server = Server::http(&sandbox.path("../"));
    server.inject(&[Fault::Status(503); 9]);
    let places = [
        &server.url,
        "s3://bucket --remote-cache-write",
        "s3://bucket --offline",
        "../typo",
        "../file --remote-cache-write",
    ];
    for (index, place) in places.iter().enumerate() {
        let mut command = on_machine(&sandbox, &format!("m{index}"), &format!("build --json --remote-cache {place}"));
        let outcome = command.env("ROCKWRIGHT_RETRIES", "1").run().ok().says("the remote cache");
        assert_eq!((outcome.outcomes(), warnings(&outcome)), ("base=built top=built".into(), 1), "{place}");
    }
    assert_eq!(server.take_requests().len(), 2, "a server that is down is left alone");
}

#[test]
fn a_web_server_serves_it_with_one_request_for_each_entry_and_one_for_its_inputs() {
    let sandbox = project();
    sandbox.build(WRITE);
    let server = Server::http(&sandbox.path("../remote"));
    server.inject(&[Fault::Drop(20)]);
    let outcome = build(&sandbox, "two", &format!("--remote-cache {}", server.url)).never_says("warning");
    assert_eq!((outcome.outcomes(), server.take_requests().len()), ("base=restored top=restored".into(), 5));
}

#[test]
fn machines_share_results_though_conda_wrote_its_path_into_their_bases() {
    let sandbox = Sandbox::new();
    let import = "[import]\nlibraries = [{ name = 'rt', header = 'rt.h', cmake_target = 'rt' }]\n";
    sandbox.component("base", &[], &format!("builder = 'rocm-base'\n{import}")).script_component("top", &["base"], ":");
    sandbox.sh(&format!("echo 'char data[] = \"{}/share\";' | cc -xc - -shared -fPIC -o ../rt.so", "@".repeat(255)));
    let packaged = std::fs::read(sandbox.path("../rt.so")).unwrap();
    let start = packaged.windows(255).position(|bytes| bytes == [b'@'; 255]).unwrap();
    let outcomes = ["one", "the-second"].map(|machine| {
        let (base, mut library) = (sandbox.arg(&format!("../{machine}/env")), packaged.clone());
        library[start..start + 261].copy_from_slice(format!("{:\0<261}", format!("{base}/share")).as_bytes());
        sandbox.write(&format!("{base}/lib/librt.so"), library).write(&format!("{base}/include/rt.h"), "");
        sandbox.write(&format!("{base}/conda-meta/history"), "");
        build(&sandbox, machine, &format!("{WRITE} --rocm-path {base}")).outcomes()
    });
    assert_eq!(outcomes, ["base=built top=built", "base=restored top=restored"]);
    sandbox.sh("grep -qF /nonexistent/rockwright/share ../one/build/dist/demo/lib/librt.so");
}
