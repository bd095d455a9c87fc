//! Compares `fetch` with `git submodule update --init`, and with a shallow fetch typed by hand, over a loopback server.

#[cfg(unix)]
#[path = "../tests/e2e/fetch_servers.rs"]
mod fetch_servers;
#[cfg(unix)]
#[path = "fetch/superproject.rs"]
mod superproject;
#[cfg(unix)]
#[path = "../tests/e2e/support/mod.rs"]
mod support;

#[cfg(not(unix))]
fn main() {
    panic!("this benchmark needs a POSIX shell");
}

#[cfg(unix)]
fn main() -> std::process::ExitCode {
    let world = superproject::World::generate();
    let mut all_met = true;
    let [everything] = world.measure([&["git submodule update --quiet --init".to_owned()]], 3);
    println!("git submodule update --init: {:.1} MB, {:.2} s\n", everything.bytes / 1e6, everything.seconds);
    println!(
        "| Selection | Bytes | Time | Bytes / everything | Time / everything | Bytes / by hand | Time / by hand |"
    );
    println!("|---|---|---|---|---|---|---|");
    let (one, all) = (&superproject::TOOLS[..1], &superproject::TOOLS[..]);
    for (selection, by_hand, byte_limit, time_limit) in [
        ("amd-dbgapi", world.by_hand(one), 1. / 20., Some(1. / 5.)),
        ("--debug-tools", world.by_hand(all), 1. / 4., None),
        ("amd-dbgapi --sources monorepo", world.sparse_by_hand(one), 1. / 20., Some(1. / 5.)),
    ] {
        let [ours, limit] = world.measure([&[format!("rockwright fetch {selection}")], &by_hand], 15);
        let ratios = [
            (ours.bytes / everything.bytes, Some(byte_limit)),
            (ours.seconds / everything.seconds, time_limit),
            (ours.bytes / limit.bytes, Some(1.1)),
            (ours.seconds / limit.seconds, Some(1.3)),
        ];
        let cells = ratios.map(|(ratio, goal)| {
            let met = goal.is_none_or(|goal| ratio <= goal);
            all_met &= met;
            let goal = goal.map_or(String::new(), |goal| format!(" ({} {goal})", if met { "≤" } else { "MISSED" }));
            format!("{ratio:.3}{goal}")
        });
        println!("| `{selection}` | {:.2} MB | {:.3} s | {} |", ours.bytes / 1e6, ours.seconds, cells.join(" | "));
    }
    std::process::ExitCode::from(u8::from(!all_met))
}
