//! What a deb tells dpkg about itself.

use crate::base::archive::{Kind, Member};
use crate::base::process;
use crate::outputs::packages::debian_needs::{self, Packages};
use crate::outputs::packages::split::Package;
use crate::outputs::packages::{Shipment, one_line};

pub fn architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64el",
        other => other,
    }
}

/// The file `control`. `hosts` knows the libraries that the package needs.
pub fn fields(shipment: &Shipment, package: &Package, members: &[(&str, Member)], hosts: &Packages) -> String {
    let version = shipment.naming.for_system();
    let kilobytes = |member: &Member| if let Kind::File { size } = member.kind { size.div_ceil(1024) } else { 1 };
    let kilobytes: u64 = members.iter().map(|(_, member)| kilobytes(member)).sum();

    let ours = package.depends.iter().map(|name| format!("{name} (= {version})"));
    let hosts = hosts.required(&package.needs);
    let fields = [
        ("Package", package.name.clone()),
        ("Version", version.clone()),
        ("Architecture", architecture().to_owned()),
        ("Maintainer", shipment.maintainer.clone()),
        ("Installed-Size", kilobytes.to_string()),
        ("Depends", Vec::from_iter(ours.chain(hosts)).join(", ")),
        ("Recommends", Vec::from_iter(debian_needs::optional(&package.needs)).join(", ")),
        ("Section", "devel".to_owned()),
        ("Priority", "optional".to_owned()),
        ("Description", package.summary.clone()),
    ];
    let fields = fields.iter().filter(|(_, value)| !value.is_empty());
    let mut text: String = fields.map(|(key, value)| format!("{key}: {}\n", one_line(value))).collect();
    text += &format!(" It installs into /{}.\n", shipment.naming.folder());
    text.extend(package.license.iter().map(|license| format!(" Its licence is {}.\n", one_line(license))));
    text
}

/// The script `prerm`, if the package needs one.
pub fn removal_script(package: &Package) -> Option<String> {
    let removal = |folder: &String| format!("rm -rf \"$DPKG_ROOT\"{}\n", process::shell_line([folder]));
    let removals: String = package.bytecode_folders().iter().map(removal).collect();
    (!removals.is_empty()).then(|| format!("#!/bin/sh\nset -e\n{removals}"))
}
