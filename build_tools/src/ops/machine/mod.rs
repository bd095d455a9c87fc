//! What the kernel says about GPUs, tracing and itself. No device is opened: that is what hangs on a bad driver.

pub mod disk;

use std::fs;
use std::path::PathBuf;

use crate::base::os;

const AMD_VENDOR: &str = "0x1002";
const CAP_SYS_PTRACE: u32 = 19;

pub struct Machine {
    pub root: PathBuf,
}

/// Why something cannot be done here.
#[derive(Clone)]
pub struct Lack {
    /// As `test --require` names it.
    pub need: String,
    pub reason: String,
    pub remedy: String,
    /// Nothing is amiss: the machine has no GPU, or a debugger can run a program but perhaps not attach to one.
    pub is_ordinary: bool,
}

impl Lack {
    pub fn new(need: &str, reason: impl Into<String>, remedy: impl Into<String>) -> Lack {
        Lack { need: need.to_owned(), reason: reason.into(), remedy: remedy.into(), is_ordinary: false }
    }

    fn ordinary(need: &str, reason: &str, remedy: &str) -> Lack {
        Lack { is_ordinary: true, ..Lack::new(need, reason, remedy) }
    }
}

impl Machine {
    /// `ROCKWRIGHT_SYSTEM_ROOT` names a folder that stands for `/` where we read `proc`, `sys`, `dev` and `etc`.
    pub fn this() -> Machine {
        let root = std::env::var_os("ROCKWRIGHT_SYSTEM_ROOT").filter(|root| !root.is_empty());
        Machine { root: root.map_or(PathBuf::from("/"), PathBuf::from) }
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap_or_default().trim().to_owned()
    }

    fn list(&self, dir: &str) -> Vec<String> {
        let entries = fs::read_dir(self.root.join(dir)).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries.map(|it| format!("{dir}/{}", it.file_name().to_string_lossy())).collect();
        names.sort();
        names
    }

    pub fn kernel(&self) -> String {
        self.read("proc/sys/kernel/osrelease")
    }

    pub fn distribution(&self) -> Option<String> {
        Some(field(&self.read("etc/os-release"), "PRETTY_NAME=")?.trim_matches('"').to_owned())
    }

    pub fn wsl(&self) -> Option<Lack> {
        let reason = "this is WSL, which has no amdgpu driver, so code on the GPU cannot be debugged";
        let remedy = "debug GPU code on Linux itself; building, and debugging CPU code, work here";
        self.kernel().to_lowercase().contains("microsoft").then(|| Lack::ordinary("gpu", reason, remedy))
    }

    /// The targets, such as `gfx90a`, of the GPUs that this user can debug on.
    pub fn gpus(&self) -> Result<Vec<String>, Lack> {
        self.wsl().map_or(Ok(()), Err)?;
        let nodes = self.list("sys/class/kfd/kfd/topology/nodes");
        let gpus: Vec<(String, u32)> =
            nodes.iter().filter_map(|node| gpu_of(&self.read(&format!("{node}/properties")))).collect();
        if gpus.is_empty() {
            let is_amd_gpu = |device: &String| {
                let class = self.read(&format!("{device}/class"));
                // Displays and accelerators.
                self.read(&format!("{device}/vendor")) == AMD_VENDOR
                    && (class.starts_with("0x03") || class.starts_with("0x12"))
            };
            if self.list("sys/bus/pci/devices").iter().any(is_amd_gpu) {
                let reason = "there is an AMD GPU, but the amdgpu driver offers none for computing";
                let remedy = format!("load the driver with `sudo modprobe amdgpu`; {CONTAINER_DEVICES}");
                return Err(Lack::new("gpu", reason, remedy));
            }
            let remedy = "use a machine with one to debug GPU code; building, and debugging CPU code, need none";
            return Err(Lack::ordinary("gpu", "no AMD GPU is found", remedy));
        }
        self.reach("dev/kfd")?;
        let (mut targets, mut obstacle) = (Vec::new(), None);
        for (target, minor) in gpus {
            match self.reach(&format!("dev/dri/renderD{minor}")) {
                Ok(()) => targets.push(target),
                Err(why) => obstacle = Some(why),
            }
        }
        // A container may be given only some of the GPUs.
        obstacle.filter(|_| targets.is_empty()).map_or(Ok(targets), Err)
    }

    fn reach(&self, device: &str) -> Result<(), Lack> {
        let path = self.root.join(device);
        if !path.exists() {
            return Err(Lack::new("gpu", format!("/{device} is missing"), CONTAINER_DEVICES));
        }
        if !os::may_write(&path) {
            let remedy = "join its group, usually with `sudo usermod -aG render,video $USER`, and log in again";
            return Err(Lack::new("gpu", format!("this user may not use /{device}"), remedy));
        }
        Ok(())
    }

    /// What limits a debugger, if anything.
    pub fn tracing(&self) -> Option<Lack> {
        let status = self.read("proc/self/status");
        let capabilities = field(&status, "CapEff:").and_then(|mask| u64::from_str_radix(mask, 16).ok());
        let is_privileged = capabilities.is_some_and(|mask| mask >> CAP_SYS_PTRACE & 1 == 1);
        let lower = "run `sudo sysctl kernel.yama.ptrace_scope=0`";
        match self.read("proc/sys/kernel/yama/ptrace_scope").as_str() {
            "3" => {
                let remedy = "set it to 1 in /etc/sysctl.d, and restart the machine";
                Some(Lack::new("ptrace", "kernel.yama.ptrace_scope is 3, so nothing can be debugged", remedy))
            }
            _ if is_privileged => None,
            "2" => Some(Lack::new("ptrace", "kernel.yama.ptrace_scope is 2, so only root can debug", lower)),
            "1" => {
                let reason = "kernel.yama.ptrace_scope is 1, so a debugger can run a program but not attach to one";
                Some(Lack::ordinary("ptrace", reason, &format!("to attach, {lower}")))
            }
            _ if field(&status, "Seccomp:") == Some("2") => Some(Lack::ordinary(
                "ptrace",
                "system calls are filtered, as in a container, and that may include ptrace",
                "if debugging fails, start the container with `--cap-add SYS_PTRACE --security-opt seccomp=unconfined`",
            )),
            _ => None,
        }
    }
}

const CONTAINER_DEVICES: &str = "start a container with `--device /dev/kfd --device /dev/dri`";

fn field<'a>(text: &'a str, start: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(start)).map(str::trim)
}

/// The target of a node of the driver's topology, and the number of its render device. A CPU has version 0.
fn gpu_of(properties: &str) -> Option<(String, u32)> {
    let number = |name| field(properties, name)?.parse::<u32>().ok();
    let version = number("gfx_target_version ").filter(|version| *version > 0)?;
    let target = format!("gfx{}{:x}{:x}", version / 10_000, version / 100 % 100, version % 100);
    Some((target, number("drm_render_minor ")?))
}
