//! Fixtures and checks that the artifact tests share.

use crate::support::{BINARY, Outcome, Run, Sandbox};

/// The artifact folder `demo`, with the basedirs `a/stage` and `b/stage` and one of each awkward thing.
pub fn demo() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("demo/artifact_manifest.txt", "a/stage\nb/stage\n");
    sandbox.write("demo/a/stage/bin/nm", "#!/bin/sh\n").write("demo/a/stage/lib/libx.so.1", "library");
    sandbox.write(&format!("demo/a/stage/share/données/{}", "n".repeat(150)), "long");
    sandbox.sh("cd demo; mkdir -p a/stage/empty b/stage/tools; : > a/stage/zero; ln -s libx.so.1 a/stage/lib/libx.so
        ln a/stage/bin/nm a/stage/bin/rocnm; ln a/stage/bin/nm b/stage/tools/nm
        ln a/stage/share/d*/n* a/stage/share/short; ln -s $(printf %0150d 0) a/stage/far");
    sandbox
}

/// Everything that an artifact keeps of a tree, as seen by tools other than ours.
pub fn snapshot(sandbox: &Sandbox, dir: &str) -> String {
    sandbox.sh(&format!(
        "cd {dir}; export LC_ALL=C; find . -mindepth 1 ! -path ./artifact_manifest.txt \\( \
         -type f -printf '%p links=%n\\n' -exec cksum {{}} + -perm -100 -printf '%p executable\\n' \
         -o ! -type f -printf '%p %y %l\\n' \\) | sort"
    ))
}

/// Writes the plain tar `name` with Python. `body` calls `file(path, text)`, `link(type, path, target)` and `manifest()`.
pub fn python_tar(sandbox: &Sandbox, name: &str, body: &str) {
    let script = format!(
        "import io
from tarfile import open, TarInfo, PAX_FORMAT, CHRTYPE, FIFOTYPE, LNKTYPE, SYMTYPE
tar = open({name:?}, 'w', format=PAX_FORMAT)
def file(path, text='x', mode=0o644):
    info = TarInfo(path); info.size = len(text.encode()); info.mode = mode
    tar.addfile(info, io.BytesIO(text.encode()))
def link(type, path, target=''):
    info = TarInfo(path); info.type = type; info.linkname = target
    tar.addfile(info)
def manifest(text='s\\n'): file('artifact_manifest.txt', text)
{body}
tar.close()"
    );
    sandbox.command("python3").args(["-c", &script]).run().ok();
}

/// Runs our binary where no file can grow beyond 512 bytes.
pub fn with_little_room(sandbox: &Sandbox, args: &str) -> Outcome {
    sandbox.command("sh").args(["-c", &format!("trap '' XFSZ; ulimit -f 1; exec \"$0\" {args}"), BINARY]).run()
}

/// Runs our binary under strace, which makes system calls fail as `faults` say.
pub fn with_faults(sandbox: &Sandbox, faults: &str, args: &str) -> Outcome {
    let mut command = sandbox.command("strace");
    command.args(["-f", "-o", "/dev/null"]).args(faults.split(' ').map(|fault| format!("--inject={fault}")));
    command.arg(BINARY).args(args.split_whitespace()).run()
}
