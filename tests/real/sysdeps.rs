//! The bundled system libraries, each used once from a moved tree.

use crate::Real;
use crate::support::Run;

#[test]
fn every_bundled_library_works_after_a_move_and_has_its_licence() {
    let real = Real::new();
    real.build("--stage sysdeps").never_says("warning");
    real.move_dist();
    real.sandbox.write("use.c", include_str!("sysdeps.c"));
    let said = real.sandbox.sh("private=\"$PWD/../a copy/lib/rocm_sysdeps\"
        cc -g -Wall -Wextra -Werror -isystem \"$private/include\" use.c -o use -L\"$private/lib\" -Wl,-rpath,\"$private/lib\" \
          -lmpfr -lgmp -lexpat -lncursesw -lz -lzstd -llzma -lbz2 -ldw -lelf
        (cd \"$private/share\"; cp terminfo/x/xterm terminfo/x/x-only-ours; ls licenses | xargs)
        env -i ./use; ldd use | grep -v 'librocm_sysdeps_\\|vdso\\|ld-linux' | awk '{print $1}'");
    let expected = "bzip2 elfutils expat gmp mpfr ncurses xz zlib zstd\n\
                    1267650600228229401496703205376\n3.14159\nelement\n8\n352441c2 352441c2\n1 1\nuse.c\nlibc.so.6";
    assert_eq!(said, expected);
}

#[test]
fn the_agent_links_the_bundled_elfutils() {
    let real = Real::new();
    real.build("rocr-debug-agent --bundle-sysdeps --source rocr-debug-agent=tests/real/agent");
    real.move_dist();
    let libraries = real.bare("/usr/bin/ldd").arg("../a copy/lib/librocm-debug-agent.so.2").run().ok();
    libraries
        .says("a copy/lib/rocm_sysdeps/lib/librocm_sysdeps_dw.so.1")
        .never_says("libdw.so")
        .never_says("not found");
}
