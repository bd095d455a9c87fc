//! A generated superproject in TheRock's proportions, served on loopback, and a stopwatch for commands run in it.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::time::Instant;

use crate::fetch_servers::Server;
use crate::support::{BINARY, Run, Sandbox};

pub struct Shape {
    name: &'static str,
    /// Each with the number of files in it.
    folders: &'static [(&'static str, u64)],
    commits: u64,
}

/// A small library, a smaller agent, and a debugger with a long history.
pub const TOOLS: [Shape; 3] = [
    Shape { name: "amd-dbgapi", folders: &[("src", 100)], commits: 300 },
    Shape { name: "rocr-debug-agent", folders: &[("src", 30)], commits: 100 },
    Shape { name: "rocgdb", folders: &[("gdb", 1000), ("binutils", 500)], commits: 5000 },
];
const MONOREPO: Shape = Shape {
    name: "rocm-systems",
    folders: &[("projects/amd-dbgapi", 100), ("projects/rocr-debug-agent", 30), ("projects/others", 4000)],
    commits: 8000,
};

pub struct World {
    sandbox: Sandbox,
    server: Server,
}

/// Medians.
pub struct Cost {
    pub bytes: f64,
    pub seconds: f64,
}

impl World {
    pub fn generate() -> World {
        let sandbox = Sandbox::new();
        let world = World { server: Server::git(&sandbox.path("../remotes")), sandbox };
        let World { sandbox, server } = &world;
        sandbox.sh("git init -q");
        let (mut topology, mut sources) = ("[artifact_groups.debug-tools]\n".to_owned(), String::new());
        for shape in TOOLS.iter().chain([&MONOREPO]) {
            world.make_remote(shape);
            let (name, url, pin) = (shape.name, format!("{}/{}", server.url, shape.name), world.pin(shape));
            sandbox.sh(&format!(
                "git config -f .gitmodules submodule.{name}.path {name}; git config -f .gitmodules submodule.{name}.url {url}
                 mkdir {name}; git update-index --add --cacheinfo 160000,{pin},{name}"
            ));
            let remote = format!("url = '{url}'\ncommit = '{pin}'\n");
            if name == MONOREPO.name {
                sources += &format!("[channels.monorepo.repositories.{name}]\n{remote}");
                continue;
            }
            topology += &format!("[artifacts.{name}]\nartifact_group = 'debug-tools'\nrecipe = 'recipe-{name}.toml'\n");
            sandbox.write(&format!("recipe-{name}.toml"), format!("source = '{name}'\nbuilder = 'cmake'\n"));
            sources += &format!("[channels.amd.sources.{name}.submodule]\npath = '{name}'\n{remote}");
            sources += &format!(
                "[channels.monorepo.sources.{name}.git]\nrepository = 'rocm-systems'\nfolder = 'projects/{name}'\n"
            );
        }
        sandbox.write("features/BUILD_TOPOLOGY.toml", topology).write("features/sources.toml", sources);
        sandbox.sh("git add -A; git commit -qm Start");
        world
    }

    /// The first commit writes every file, and each later one rewrites two.
    fn make_remote(&self, shape: &Shape) {
        let paths =
            shape.folders.iter().flat_map(|(dir, count)| (0..*count).map(move |n| format!("{dir}/{}/{n}.c", n / 50)));
        let paths: Vec<String> = paths.collect();
        let mut seed = shape.commits;
        let mut random = || {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (seed >> 33) as usize
        };
        let mut stream = BufWriter::new(File::create(self.sandbox.path("../stream")).unwrap());
        for commit in 0..shape.commits {
            writeln!(stream, "commit refs/heads/main\ncommitter T <t@example.invalid> {commit} +0000\ndata 1\nc")
                .unwrap();
            let changed = if commit == 0 { (0..paths.len()).collect() } else { vec![random(), random()] };
            for index in changed {
                let text: String = (0..400).map(|_| format!("v{:08x};\n", random())).collect();
                write!(stream, "M 644 inline {}\ndata {}\n{text}", paths[index % paths.len()], text.len()).unwrap();
            }
        }
        stream.flush().unwrap();
        self.sandbox.sh(&format!(
            "git init -q --bare -b main ../remotes/{0}; cd ../remotes/{0}; git fast-import --quiet < ../../stream
             git repack -adbq; git config uploadpack.allowFilter true",
            shape.name
        ));
    }

    /// A little behind the tip, as pins are.
    fn pin(&self, shape: &Shape) -> String {
        self.sandbox.sh(&format!("git -C ../remotes/{} rev-parse main~10", shape.name))
    }

    /// The fewest commands that give these submodules at their pins.
    pub fn by_hand(&self, tools: &[Shape]) -> Vec<String> {
        let commands = tools.iter().flat_map(|shape| {
            let (name, url, pin) = (shape.name, &self.server.url, self.pin(shape));
            ["init -q".to_owned(), format!("fetch -q --depth 1 {url}/{name} {pin}"), format!("checkout -q {pin}")]
                .map(|command| format!("git -C {name} {command}"))
        });
        commands.collect()
    }

    /// The same for these folders of the monorepo.
    pub fn sparse_by_hand(&self, tools: &[Shape]) -> Vec<String> {
        let (name, url, pin) = (MONOREPO.name, &self.server.url, self.pin(&MONOREPO));
        let folders: String = tools.iter().map(|shape| format!(" projects/{}", shape.name)).collect();
        let commands = [
            "init -q".to_owned(),
            format!("fetch -q --depth 1 --filter=blob:none {url}/{name} {pin}"),
            format!("sparse-checkout set{folders}"),
            format!("checkout -q {pin}"),
        ];
        commands.map(|command| format!("git -C {name} {command}")).into()
    }

    /// Runs each list of commands in a fresh clone, taking turns so that a busy machine slows all alike.
    pub fn measure<const N: usize>(&self, contenders: [&[String]; N], rounds: usize) -> [Cost; N] {
        let mut samples = [(); N].map(|()| (Vec::new(), Vec::new()));
        for _ in 0..rounds {
            for (commands, (bytes, seconds)) in contenders.iter().zip(&mut samples) {
                self.sandbox.sh("rm -rf ../clone; git clone -q . ../clone");
                let start = Instant::now();
                for line in *commands {
                    let (program, args) = line.split_once(' ').unwrap();
                    let mut command = self.sandbox.command(if program == "rockwright" { BINARY } else { program });
                    command.current_dir(self.sandbox.path("../clone")).env("GIT_ALLOW_PROTOCOL", "git");
                    command.args(args.split(' ')).run().ok();
                }
                seconds.push(start.elapsed().as_secs_f64());
                bytes.push(self.server.take_bytes() as f64);
            }
        }
        let median = |mut values: Vec<f64>| {
            values.sort_by(f64::total_cmp);
            values[values.len() / 2]
        };
        samples.map(|(bytes, seconds)| Cost { bytes: median(bytes), seconds: median(seconds) })
    }
}
