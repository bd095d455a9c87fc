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
        ln -s \"$private\" ../drm
        cc -g -Wall -Wextra -Werror -isystem \"$private/include\" use.c -o use -L\"$private/lib\" -Wl,-rpath,\"$private/lib\" \
          -lmpfr -lgmp -lexpat -lncursesw -lz -lzstd -llzma -lbz2 -ldw -lelf \
          $(PKG_CONFIG_LIBDIR=../drm/lib/pkgconfig pkg-config --cflags --libs libdrm libdrm_amdgpu numa)
        (cd \"$private/share\"; cp terminfo/x/xterm terminfo/x/x-only-ours; cd ../../../share/licenses; ls | sed s/sysdeps-// | xargs)
        env -i ./use; ldd use | grep -v 'librocm_sysdeps_\\|vdso\\|ld-linux' | awk '{print $1}'");
    let expected = "bzip2 elfutils expat gmp libdrm mpfr ncurses numactl xz zlib zstd\n\
                    1267650600228229401496703205376\n3.14159\nelement\n8\n352441c2 352441c2\n1 1\nX_TILED 1\n5\nuse.c\nlibc.so.6";
    assert_eq!(said, expected);
}

#[test]
fn the_bundled_libraries_and_therocks_load_in_place_of_each_other() {
    let real = Real::new();
    real.build("--stage sysdeps");
    real.move_dist();
    real.sandbox.write("swap.sh", include_str!("sysdeps.sh"));
    real.sandbox.sh("sh swap.sh '../a copy/lib/rocm_sysdeps/lib'");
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
