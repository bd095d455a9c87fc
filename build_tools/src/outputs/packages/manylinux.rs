//! The platform tag of a wheel. The figures are those of PEP 600's policies for x86-64, as auditwheel 6.8 has them.

use std::env::consts::ARCH;

use super::debian_needs::is_of_glibc;
use crate::base::libraries::HostNeeds;
use crate::base::version::Version;

const FAMILIES: [&str; 5] = ["GLIBC", "GLIBCXX", "CXXABI", "GCC", "ZLIB"];
/// Each tag's glibc, and the highest version of each family that it promises.
const POLICIES: [(&str, [&str; 5]); 16] = [
    ("2_5", ["2.5", "3.4.8", "1.3.1", "4.2.0", "0"]),
    ("2_12", ["2.12", "3.4.13", "1.3.3", "4.3.0", "1.2.2.4"]),
    ("2_17", ["2.17", "3.4.19", "1.3.7", "4.8.0", "1.2.5.2"]),
    ("2_24", ["2.24", "3.4.22", "1.3.10", "4.8.0", "1.2.5.2"]),
    ("2_26", ["2.26", "3.4.22", "1.3.10", "4.8.0", "1.2.5.2"]),
    ("2_27", ["2.27", "3.4.24", "1.3.11", "7.0.0", "1.2.9"]),
    ("2_28", ["2.28", "3.4.24", "1.3.11", "7.0.0", "1.2.9"]),
    ("2_31", ["2.31", "3.4.28", "1.3.12", "7.0.0", "1.2.9"]),
    ("2_34", ["2.34", "3.4.29", "1.3.13", "7.0.0", "1.2.9"]),
    ("2_35", ["2.35", "3.4.30", "1.3.13", "12.0.0", "1.2.9"]),
    ("2_36", ["2.36", "3.4.30", "1.3.13", "12.0.0", "1.2.9"]),
    ("2_37", ["2.36", "3.4.30", "1.3.13", "12.0.0", "1.2.12"]),
    ("2_38", ["2.38", "3.4.30", "1.3.13", "12.0.0", "1.2.12"]),
    ("2_39", ["2.39", "3.4.33", "1.3.15", "14.0.0", "1.2.12"]),
    ("2_40", ["2.40", "3.4.33", "1.3.15", "14.0.0", "1.2.12"]),
    ("2_41", ["2.41", "3.4.33", "1.3.15", "14.0.0", "1.2.12"]),
];
/// Those that every such system has beside glibc's, each with the first policy that promises it.
const LIBRARIES: [(&str, usize); 15] = [
    ("libgcc_s.so.1", 0),
    ("libstdc++.so.6", 0),
    ("libz.so.1", 0),
    ("libnsl.so.1", 0),
    ("libX11.so.6", 0),
    ("libXext.so.6", 0),
    ("libXrender.so.1", 0),
    ("libICE.so.6", 0),
    ("libSM.so.6", 0),
    ("libGL.so.1", 0),
    ("libglib-2.0.so.0", 0),
    ("libgobject-2.0.so.0", 0),
    ("libgthread-2.0.so.0", 0),
    ("libexpat.so.1", 1),
    ("libatomic.so.1", 3),
];

/// The error is why no manylinux tag fits.
pub fn tag(needs: &HostNeeds) -> Result<String, String> {
    let (mut first, mut others) = (0, Vec::from_iter(needs.optional.iter().map(String::as_str)));
    for library in needs.required.keys() {
        match LIBRARIES.iter().find(|it| it.0 == library) {
            Some((_, since)) => first = first.max(*since),
            None if is_of_glibc(library) && !library.starts_with("libthread_db") => {}
            None => others.push(library),
        }
    }
    if !others.is_empty() {
        return Err(format!("it uses the machine's {}", others.join(", ")));
    }
    let promises = |most: &[&str; 5]| {
        let covers = |(family, most): (&&str, &&str)| {
            needs.highest(family).is_none_or(|needed| Version::parse(most).is_some_and(|most| most.at_least(&needed)))
        };
        FAMILIES.iter().zip(most).all(covers)
    };
    let policy = POLICIES[first..].iter().find(|(_, most)| ARCH == "x86_64" && promises(most));
    policy.map(|(glibc, _)| format!("manylinux_{glibc}_{ARCH}")).ok_or("no policy that we know covers it".to_owned())
}
