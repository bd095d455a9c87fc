//! Builds three of `example/packages` beside rattler-build, and sealed beside unsealed with the same toolchain.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use build_tools::process::shell_line;
use build_tools::project::Project;
use clap::Parser;
use timing::{Bench, REPOSITORY, heading, row};

mod timing;

const OURS: &str = "\"$RW\" --root \"$ROOT/example/packages\"";
const LOCK: &str = "example/packages/features/toolchain.lock";

/// Each with the commands that a conda recipe has for it. `ARGS` stands for our recipe's `args`.
const PACKAGES: [(&str, &str); 3] = [
    ("libffi", "./configure --prefix=$PREFIX ARGS; make -j$JOBS; make install"),
    (
        "pcre2",
        "cmake -B b -GNinja -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_PREFIX=$PREFIX ARGS; ninja -C b -j$JOBS install",
    ),
    ("bzip2", "make -j$JOBS bzip2 bzip2recover; make install PREFIX=$PREFIX"),
];

#[derive(Parser)]
struct Args {
    /// The program rattler-build, by its absolute path
    rattler_build: PathBuf,
    #[arg(long, default_value_t = 2)]
    jobs: usize,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let (args, scratch) = (Args::parse(), tempfile::tempdir()?);
    let bench = Bench { dir: scratch.path().to_owned(), jobs: args.jobs };
    let names = PACKAGES.map(|(name, _)| name).join(" ");
    bench.run(&format!("{OURS} build {names} --sealed --install-deps --build-dir first"))?;
    heading();
    bench.beside_rattler_build(&args.rattler_build, &names)?;
    bench.sealing(&names)
}

/// The packages of the sealed toolchain, each as NAME=VERSION=BUILD.
fn locked_tools() -> Result<String> {
    let lock: toml::Value = toml::from_str(&fs::read_to_string(format!("{REPOSITORY}/{LOCK}"))?)?;
    let spec = |line: &toml::Value| {
        let (file, _hash) = line.as_str()?.split_once(' ')?;
        let stem = file.rsplit('/').next()?.trim_end_matches(".conda").trim_end_matches(".tar.bz2");
        let (rest, build) = stem.rsplit_once('-')?;
        rest.rsplit_once('-').map(|(name, version)| format!("{name}={version}={build}"))
    };
    Ok(shell_line(lock["tools"]["packages"].as_array().into_iter().flatten().filter_map(spec)))
}

impl Bench {
    /// Both take the host's compiler, so rattler-build has no environment to solve or to make.
    fn beside_rattler_build(&self, program: &Path, names: &str) -> Result<()> {
        let root = Path::new(REPOSITORY).join("example/packages");
        let project = Project::open(Some(&root))?;
        for (name, commands) in PACKAGES {
            let commands = commands.replace("ARGS", &shell_line(&project.recipe(name)?.builds[0].args));
            let recipe = serde_json::json!({
                "package": { "name": name, "version": "1" },
                "source": { "path": root.join("sources").join(name), "use_gitignore": false },
                "build": { "script": format!("set -e; export JOBS={} CC=cc CFLAGS=-O2; {commands}", self.jobs) },
            });
            build_tools::files::write(&self.dir.join(format!("recipes/{name}/recipe.yaml")), format!("{recipe:#}"))?;
        }
        let ours = format!("{OURS} build {names} -j{} --build-dir ours", self.jobs);
        let theirs = format!(
            "{} build --recipe-dir recipes --output-dir theirs --channel \"file://$PWD/theirs\" --skip-existing local",
            shell_line([program])
        );
        let empty = || self.run("rm -rf ours theirs cache/stages-v1").map(drop);
        let [our, their] = self.duel(3, empty, [&ours, &theirs])?;
        row("cold, against rattler-build (s)", our.wall, their.wall, 1.0);
        let [our, their] = self.duel(9, || Ok(()), [&ours, &theirs])?;
        row("nothing to do, against rattler-build (s)", our.wall, their.wall, 0.5);
        Ok(())
    }

    fn sealing(&self, names: &str) -> Result<()> {
        self.run(&format!("micromamba create -qy -p ./tools --override-channels -c conda-forge {}", locked_tools()?))?;
        let both = |build: &str| {
            [
                format!("{build} --build-dir sealed --sealed"),
                format!("PATH=$PWD/tools/bin:$PATH {build} --build-dir unsealed"),
            ]
        };
        let empty = || self.run("rm -rf sealed unsealed cache/stages-v1").map(drop);
        empty()?;
        let [sealed, unsealed] = self.at_once(both(&format!("{OURS} build {names} -j1")))?;
        // The CPU time of a sealed command does not reach its parent's account.
        row("cold, sealed against unsealed (s)", sealed.wall, unsealed.wall, 1.02);

        const STEPS: usize = 100;
        let topology = "[artifacts.steps]\nrecipe = 'steps.toml'\n";
        build_tools::files::write(&self.dir.join("steps/features/BUILD_TOPOLOGY.toml"), topology)?;
        build_tools::files::write(&self.dir.join("steps/source/file"), "")?;
        let recipe = format!(
            "source = {{ path = 'source' }}\nbuilder = 'script'\ncommands = {:?}\nsteps = [{{ copy = '@source@/file', to = 'file' }}]\n",
            [["true"]; STEPS]
        );
        fs::write(self.dir.join("steps/steps.toml"), recipe)?;
        fs::copy(Path::new(REPOSITORY).join(LOCK), self.dir.join("steps/features/toolchain.lock"))?;
        let scripts = both("\"$RW\" build --root steps");
        let [sealed, unsealed] = self.duel(5, empty, [&scripts[0], &scripts[1]])?;
        row("what sealing adds to a step (ms)", (sealed.wall - unsealed.wall) * 1000.0 / STEPS as f64, 50.0, 1.0);
        Ok(())
    }
}
