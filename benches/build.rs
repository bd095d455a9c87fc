//! Times real builds of the `debian` channel beside the same work done by hand, and projects of many trivial components.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use build_tools::process::shell_line;
use build_tools::project::Project;
use clap::Parser;
use timing::{Bench, Cost, REPOSITORY, heading, row};

mod timing;

const EDITED: &str = "gdb-source/gdb/valprint.c";
/// Breakpoints, the parsers of expressions, C++, DWARF, MI and Python.
const SUITE: &str = "gdb.base/break.exp gdb.base/exprs.exp gdb.base/printcmds.exp gdb.ada/literals.exp gdb.cp/classes.exp \
    gdb.cp/overload.exp gdb.cp/templates.exp gdb.dwarf2/dw2-i*.exp gdb.mi/mi-var-cmd.exp gdb.python/py-[ab]*.exp \
    gdb.python/py-value.exp";

#[derive(Parser)]
struct Args {
    /// The Pythons, by absolute path. The first is built by hand too, so GDB's own configure must accept it
    pythons: Vec<PathBuf>,
    #[arg(long, default_value_t = 2)]
    jobs: usize,
    /// Work in this folder and keep it. What is in it already is not built again, and gives no cold figures
    #[arg(long)]
    dir: Option<PathBuf>,
    /// Measure only observing and the no-op, which takes two cold builds and none by hand
    #[arg(long)]
    observing: bool,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let scratch = tempfile::tempdir()?;
    let bench = Bench { dir: std::path::absolute(args.dir.as_deref().unwrap_or(scratch.path()))?, jobs: args.jobs };
    fs::create_dir_all(&bench.dir)?;
    heading();
    if args.pythons.is_empty() {
        println!("no Python is named, so the real builds are left out");
    } else {
        bench.real(&args.pythons, args.observing)?;
    }
    if args.observing {
        return Ok(());
    }
    bench.scale()?;
    bench.cold_scale("side by side", |_| vec![])?;
    bench.cold_scale("in a chain", |n| vec![n - 1])
}

impl Bench {
    /// The recipe's configure, make and install commands for GDB, as one would type them.
    fn by_hand(&self, python: &str, jobs: usize) -> Result<[String; 3]> {
        let project = Project::open(Some(REPOSITORY.as_ref()))?;
        let gdb = &project.recipe("rocgdb")?.builds["gdb"];
        let args =
            shell_line(gdb.args.iter().map(|arg| arg.replace("@prefix@", "/opt/x").replace("@stamp@", "by-hand")));
        let enter = "top=$PWD; mkdir -p hand; cd hand; export PKG_CONFIG_PATH=$top/deps/share/pkgconfig CFLAGS=-O2 \
                     CXXFLAGS=-O2 LDFLAGS=-Wl,--allow-shlib-undefined";
        let install = shell_line(gdb.make_install.iter().flatten());
        Ok([
            format!("{enter}; $top/gdb-source/configure --prefix=/opt/x --with-python={python} {args}"),
            format!("{enter}; make -j{jobs} {}", shell_line(&gdb.make)),
            format!("{enter}; make -j{jobs} {install} DESTDIR=$top/hand-installed"),
        ]
        .map(|script| format!("({script}) >> hand.log 2>&1")))
    }

    fn real(&self, pythons: &[PathBuf], only_observing: bool) -> Result<()> {
        let build = "\"$RW\" build --root \"$ROOT\" --sources debian --rocm-base conda --source rocgdb=gdb-source";
        let named = |pythons: &[PathBuf]| {
            pythons.iter().map(|it| format!(" --python {}", shell_line([it]))).collect::<String>()
        };
        let first = shell_line(&pythons[..1]);
        let variant = format!("--variant $({first} -c 'import sys; print(\"py%d.%d\" % sys.version_info[:2])')");
        let all = |jobs: usize| format!("{build} rocgdb -j{jobs}{}", named(pythons));

        if !self.dir.join("gdb-source").exists() {
            self.run("\"$RW\" fetch rocgdb --root \"$ROOT\" --sources debian; cp -a \"$ROOT/sources/debian/rocgdb\" gdb-source")?;
            self.run(&format!(
                "for dir in ours unobserved; do {build} amd-dbgapi --install-deps --build-dir $dir; done; \
                 cp -a ours/dist/rocm deps; mkdir empty"
            ))?;
            // The baseline is GDB alone, so the binutils are left out of the cold figures.
            let cold = format!("{} --source binutils=empty", all(1));
            let [plain, one, unobserved] = self.at_once([
                if only_observing { String::new() } else { self.by_hand(&first, 1)?.join("; ") },
                format!("{cold} --build-dir ours {variant}"),
                format!("ROCKWRIGHT_NO_OBSERVING=1 {cold} --build-dir unobserved {variant}"),
            ])?;
            row("observed against unobserved (CPU s)", one.cpu, unobserved.cpu, 1.05);
            if !only_observing {
                row("one variant, cold (CPU s)", one.cpu, plain.cpu, 1.0);
                row("the same, unobserved (CPU s)", unobserved.cpu, plain.cpu, 1.0);
                let others = self.run(&format!("{} --source binutils=empty --build-dir ours", all(self.jobs)))?;
                row(&format!("{} variants, cold (CPU s)", pythons.len() + 1), one.cpu + others.cpu, plain.cpu, 1.55);
            }
        }
        let (all, [_, mut make, install]) = (all(self.jobs), self.by_hand(&first, self.jobs)?);
        if only_observing {
            make = make.replace("cd hand", "cd unobserved/work/rocgdb/gdb/*py3*/build");
        }
        self.run(&format!("{all} --build-dir ours; {all} --build-dir ours; {make}"))?;
        let [ours, makes] = self.duel(9, || Ok(()), [&format!("{all} --build-dir ours"), &make])?;
        row("nothing to do (s)", ours.wall, makes.wall, 0.2);
        if only_observing {
            return Ok(());
        }

        self.compare_behaviour(&first)?;

        let tidy = || self.run("rm -rf new untarred; mkdir untarred; sync").map(drop);
        let untar = "for archive in ours/artifacts/*.tar.zst; do tar -xf $archive -C untarred; done";
        let [ours, tars] = self.duel(7, tidy, [&format!("{all} --build-dir new"), untar])?;
        row("new build folder, warm cache (s)", ours.wall, tars.wall, 2.0);

        let original = fs::read_to_string(self.dir.join(EDITED))?;
        let edit = || {
            let unique = std::time::UNIX_EPOCH.elapsed()?.as_nanos();
            Ok(fs::write(self.dir.join(EDITED), format!("{original}int edited_{unique};\n"))?)
        };
        let scripts = [format!("{all} --build-dir ours {variant}"), format!("{make}; {install}")];
        let [ours, makes] = self.duel(5, edit, [&scripts[0], &scripts[1]])?;
        row("one file edited (s)", ours.wall, makes.wall, 1.25);
        Ok(fs::write(self.dir.join(EDITED), original)?)
    }

    /// Fails unless our newest Python variant gets the plain build's results in a part of GDB's suite.
    fn compare_behaviour(&self, python: &str) -> Result<()> {
        self.run(&format!(
            "results() {{
                 make -C hand/gdb/testsuite check TESTS='{SUITE}' RUNTESTFLAGS=\"$1\" > suite.log 2>&1 || :
                 grep -E '^[A-Z]+: ' hand/gdb/testsuite/gdb.sum | sort; rm hand/gdb/testsuite/gdb.sum
             }}
             (export LD_LIBRARY_PATH=$PWD/deps/lib:$(dirname {python})/../lib; results) > plain.sum
             grep -q ^PASS plain.sum
             results GDB=$(ls $PWD/ours/dist/rocm/bin/rocgdb-py3* | tail -n 1) | diff plain.sum - >&2"
        ))?;
        let count = fs::read_to_string(self.dir.join("plain.sum"))?.lines().count();
        println!("ours and the plain build have the same {count} results in GDB's suite");
        Ok(())
    }

    /// A project of trivial components. `needs` gives the numbers of a component's dependencies.
    fn project(&self, size: usize, needs: fn(usize) -> Vec<usize>) -> Result<()> {
        let (root, mut topology) = (self.dir.join(format!("project{size}")), String::new());
        self.run(&format!("rm -rf project{size}"))?;
        for n in 1..=size {
            let deps: BTreeSet<_> = needs(n).iter().filter(|it| **it > 0).map(|it| format!("c{it}")).collect();
            topology +=
                &format!("[artifacts.c{n}]\nartifact_deps = {:?}\nrecipe = 'c{n}.toml'\n", Vec::from_iter(deps));
            let rules = format!("all:\ninstall:\n\tinstall -D /dev/null \\$(DESTDIR)$prefix/share/c{n}\n");
            let configure = format!("prefix=${{1#*=}}; cat > Makefile <<END\n{rules}END\n");
            build_tools::files::write(&root.join(format!("src/c{n}/configure")), configure)?;
            let recipe = format!("source = {{ path = 'src/c{n}' }}\nbuilder = 'autotools'\n");
            fs::write(root.join(format!("c{n}.toml")), recipe)?;
        }
        build_tools::files::write(&root.join("features/BUILD_TOPOLOGY.toml"), topology)
    }

    fn cold_scale(&self, shape: &str, needs: fn(usize) -> Vec<usize>) -> Result<()> {
        let build = |size: usize| -> Result<(Cost, f64)> {
            self.project(size, needs)?;
            self.run("rm -rf cold-cache pid")?;
            let script =
                format!("echo $$ > pid; ROCKWRIGHT_CACHE_DIR=cold-cache exec \"$RW\" build -j2 --root project{size}");
            std::thread::scope(|scope| {
                let (run, mut threads) = (scope.spawn(|| self.run(&script)), 0);
                while !run.is_finished() {
                    let pid = fs::read_to_string(self.dir.join("pid")).unwrap_or_default();
                    threads =
                        threads.max(fs::read_dir(format!("/proc/{}/task", pid.trim())).map_or(0, Iterator::count));
                    std::thread::sleep(std::time::Duration::from_millis(5));
                }
                Ok((run.join().expect("it does not panic")?, threads as f64))
            })
        };
        let ((small, _), (large, threads)) = (build(100)?, build(1000)?);
        row(&format!("cold, 1,000 against 100 {shape} (CPU s)"), large.cpu, small.cpu, 12.0);
        row(&format!("cold, 1,000 {shape} (threads)"), threads, 32.0, 1.0);
        row(&format!("cold, 1,000 {shape} (MB)"), large.megabytes, 200.0, 1.0);
        Ok(())
    }

    /// Projects in which each component needs the two at half and a third of its number.
    fn scale(&self) -> Result<()> {
        let sizes = [500, 50];
        for size in sizes {
            self.project(size, |n| vec![n / 2, n / 3])?;
            self.run(&format!("for run in 1 2; do \"$RW\" build -j{} --root project{size}; done", self.jobs))?;
        }
        for (what, command) in [("plan", "plan"), ("nothing to do", "build")] {
            let scripts = sizes.map(|size| format!("exec \"$RW\" {command} --root project{size}"));
            let [large, small] = self.duel(11, || Ok(()), [&scripts[0], &scripts[1]])?;
            row(&format!("{what}, 500 against 50 components (s)"), large.wall, small.wall, 12.0);
            row(&format!("{what}, 500 components (MB)"), large.megabytes, 100.0, 1.0);
        }
        Ok(())
    }
}
