//! Times a developer's loop on the real GDB and amd-dbgapi, built in place, beside make in the same build folder.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use timing::{Bench, heading, row};

mod timing;

const EDITED: &str = "sources/debian/rocgdb/gdb/valprint.c";
const SETTINGS: &str = "sources = 'debian'\nrocm-base = 'conda'\nno-python = true\nsource = 'binutils=empty'\n\
                        [profiles.debug]\nbuild-type = 'Debug'\nin-place = ['rocgdb', 'amd-dbgapi']\n\
                        [profiles.release]\nbuild-type = 'Release'\n";

#[derive(Parser)]
struct Args {
    /// Work in this folder and keep it
    #[arg(long)]
    dir: Option<PathBuf>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let (args, scratch) = (Args::parse(), tempfile::tempdir()?);
    let bench = Bench { dir: std::path::absolute(args.dir.as_deref().unwrap_or(scratch.path()))?, jobs: 2 };
    fs::create_dir_all(bench.dir.join("empty"))?;
    fs::write(bench.dir.join("rockwright.local.toml"), SETTINGS)?;
    let build =
        |what: &str, profile: &str| format!("\"$RW\" build {what} --profile {profile} --no-pack -j{}", bench.jobs);
    let (gdb, debug, release) =
        (build("rocgdb", "debug"), build("amd-dbgapi", "debug"), build("amd-dbgapi", "release"));
    bench.run(&format!("\"$RW\" init --force; {gdb} --install-deps; {release}"))?;
    heading();

    // Each side compiles an edit of its own.
    let edit = format!("sed -i '/^int edited_/d' {EDITED}; echo \"int edited_$(date +%s%N);\" >> {EDITED}");
    let make = format!("make -j{} -C build/profiles/debug/work/rocgdb/gdb/pynone/build", bench.jobs);
    let install = format!("{make}/gdb install-only SUBDIRS=data-directory DESTDIR=$PWD/by-hand");
    // GDB's Makefile puts this variable after our LDFLAGS. GNU ld is what a build by hand gets.
    for (what, linker) in
        [("one file edited, in place (s)", "-fuse-ld=bfd"), ("the same, make with our linker (s)", "")]
    {
        let by_hand = format!("{edit}; {make} all-gdb \"TARGET-gdb=all WIN32LDAPP={linker}\" MAKEINFO=true; {install}");
        let [ours, makes] = bench.duel(5, || Ok(()), [&format!("{edit}; {gdb}"), &by_hand])?;
        row(what, ours.wall, makes.wall, 1.05);
    }

    bench.run(&format!("{debug}; {debug}; {release}"))?;
    let scripts =
        [format!("{debug}; {release}; {debug}; {release}"), format!("{debug}; {debug}; {release}; {release}")];
    let [switching, staying] = bench.duel(11, || Ok(()), [&scripts[0], &scripts[1]])?;
    row("no-ops with four switches of profile against two (s)", switching.wall, staying.wall, 1.1);
    Ok(())
}
