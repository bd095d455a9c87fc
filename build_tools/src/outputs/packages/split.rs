//! Divides a tree among system packages, and says what each depends on. deb and rpm share this.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, ensure};

use super::contents::Contents;
use super::{Format, Shipment, one_line};
use crate::base::archive::Deferred;
use crate::base::libraries::HostNeeds;
use crate::base::tree::rewriting::{self, Holder};
use crate::base::{names, os, parallel, tree};
use crate::model::project::about;
use crate::model::record::Record;
use crate::outputs::{release, sbom};

pub struct Package {
    pub name: String,
    pub summary: String,
    pub license: Option<String>,
    /// Below the system's root, without the folders that hold them.
    pub names: BTreeSet<String>,
    /// Those of `names` that are not on disk.
    pub deferred: BTreeMap<String, Deferred>,
    /// Our own packages, which it needs in exactly its version.
    pub depends: BTreeSet<String>,
    pub needs: HostNeeds,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    RunTime,
    Development,
    Debug,
    Test,
}

impl Role {
    fn of(part: &str) -> Role {
        match part {
            "dev" => Role::Development,
            "dbg" => Role::Debug,
            "test" => Role::Test,
            _ => Role::RunTime,
        }
    }

    /// The ends of its name in a deb and in an rpm, and of its summary.
    fn words(self) -> [&'static str; 3] {
        match self {
            Role::RunTime => [""; 3],
            Role::Development => ["-dev", "-devel", " (development files)"],
            Role::Debug => ["-dbg", "-debuginfo", " (debug information)"],
            Role::Test => ["-test", "-test", " (tests)"],
        }
    }
}

impl Package {
    /// With its folders, parents first.
    pub fn entries(&self) -> BTreeSet<&str> {
        let mut folders = Vec::from_iter(self.names.iter().map(|name| tree::split(name).0));
        folders.dedup();
        let folders = folders.into_iter().filter(|it| !it.is_empty()).flat_map(|it| tree::parents(it).chain([it]));
        folders.chain(self.names.iter().map(String::as_str)).collect()
    }

    /// Where Python may write bytecode for its modules, which would outlast the package.
    pub fn bytecode_folders(&self) -> BTreeSet<String> {
        let modules = self.names.iter().filter(|name| name.ends_with(".py"));
        modules.map(|name| format!("/{}/__pycache__", tree::split(name).0)).collect()
    }
}

struct Splitter<'a> {
    shipment: &'a Shipment<'a>,
    /// The names in the tree for each component and role.
    shares: BTreeMap<(&'a str, Role), BTreeSet<&'a String>>,
}

/// `contents` lie in their versioned folder below `root`, where this adds the files that describe them.
pub fn packages(shipment: &Shipment, mut contents: Contents, root: &Path) -> Result<Vec<Package>> {
    let (naming, stem, folder) = (&shipment.naming, shipment.naming.stem(), shipment.naming.folder());
    write_prefix(&contents, &format!("/{folder}"))?;
    let outward = contents.links().into_iter().filter(|(_, target)| target.starts_with('/'));
    let outward = names::bullet_list(outward.map(|(name, target)| format!("{name} -> {target}")));
    if !outward.is_empty() {
        shipment.report.warn(&format!("these links work only on a machine that has their targets:{outward}"));
    }
    let mut splitter = Splitter { shipment, shares: BTreeMap::new() };
    for part in &contents.parts {
        splitter.shares.entry((&part.record.name, Role::of(part.kind))).or_default().extend(&part.names);
    }
    let (bills, version_file) = splitter.add_our_files(&contents.root)?;
    let bill = |package: &str| format!("{folder}/{}", bills[package]);

    let (mut packages, mut owners) = (Vec::new(), BTreeMap::new());
    // A file that several hold goes to the package that most users have.
    let mut shares = Vec::from_iter(&splitter.shares);
    shares.sort_by_key(|((_, role), _)| *role);
    let needs = parallel::try_map(&shares, shipment.pack.threads.min(2), |(_, names)| {
        contents.host_needs(names.iter().copied())
    })?;
    let mut deferred = std::mem::take(&mut contents.deferred);
    for ((&(component, role), names), needs) in shares.into_iter().zip(needs) {
        let (name, records) = (splitter.name(component, role), splitter.closure(component));
        let about = &records[0].about;
        let summary = about.summary.as_deref().map(one_line).filter(|it| !it.is_empty());
        let mut package = Package {
            summary: summary.as_deref().unwrap_or(component).to_owned() + role.words()[2],
            license: about.license.clone(),
            names: [bill(&name)].into(),
            deferred: BTreeMap::new(),
            depends: splitter.needed_by(component, role),
            needs,
            name,
        };
        // Two artifacts may hold the same file, but two packages may not.
        for &file in names {
            match owners.entry(file).or_insert_with(|| package.name.clone()) {
                owner
                    if *owner == package.name || contents.path(file).is_dir() && !contents.path(file).is_symlink() =>
                {
                    let name = format!("{folder}/{file}");
                    package.deferred.extend(deferred.remove(file).map(|it| (name.clone(), it)));
                    package.names.insert(name)
                }
                owner => package.depends.insert(owner.clone()),
            };
        }
        packages.push(package);
    }

    let license = about::all_of(shipment.records.iter().map(|record| record.about.license.as_deref()));
    let metapackage = |name: &str, summary, names, depends| Package {
        name: name.to_owned(),
        summary,
        license: license.clone(),
        names,
        deferred: BTreeMap::new(),
        depends,
        needs: HostNeeds::default(),
    };
    let run_time = splitter.shares.keys().filter(|it| it.1 == Role::RunTime).map(|it| splitter.name(it.0, it.1));
    let summary = format!("{} {}, with all that it needs to run", naming.name, naming.version);
    packages.push(metapackage(
        &stem,
        summary,
        [bill(&stem), format!("{folder}/{version_file}")].into(),
        run_time.collect(),
    ));
    let link = format!("opt/{}", naming.name);
    os::symlink(Path::new(&stem), &root.join(&link))?;
    let summary = format!("The current release of {}, as /{link}", naming.name);
    packages.push(metapackage(&naming.name, summary, [bill(&naming.name), link].into(), [stem].into()));

    let mut seen = BTreeSet::new();
    let double = packages.iter().map(|package| &package.name).find(|name| !seen.insert(*name));
    ensure!(double.is_none(), "two packages would be called {}; rename a component", double.map_or("", |it| it));
    Ok(packages)
}

impl<'a> Splitter<'a> {
    /// Gives the name of each package's bill, and that of the version file. They take the place of any component's file.
    fn add_our_files(&mut self, root: &Path) -> Result<(BTreeMap<String, String>, String)> {
        let Shipment { naming, records, .. } = self.shipment;
        let parts = self.shares.keys().map(|&(component, role)| (self.name(component, role), self.closure(component)));
        let mut bills = BTreeMap::new();
        for (package, records) in parts.chain([naming.stem(), naming.name.clone()].map(|it| (it, records.clone()))) {
            let file =
                tree::add_file(root, &release::bill_file(&package), sbom::text(&package, &naming.version, &records))?;
            bills.insert(package, file);
        }
        let version_file = tree::add_file(root, release::VERSION_FILE, format!("{}\n", naming.version))?;
        for names in self.shares.values_mut() {
            bills.values().chain([&version_file]).for_each(|file| _ = names.remove(file));
        }
        Ok((bills, version_file))
    }

    fn name(&self, component: &str, role: Role) -> String {
        let end = role.words()[usize::from(self.shipment.format == Format::Rpm)];
        format!("{}-{component}{end}", self.shipment.naming.stem())
    }

    /// The records of `component`, and then of all that it needs.
    fn closure(&self, component: &'a str) -> Vec<&'a Record> {
        let (mut names, mut records, mut next) = (indexmap::IndexSet::from([component]), Vec::new(), 0);
        while let Some(&name) = names.get_index(next) {
            for &record in self.shipment.records.iter().filter(|record| record.name == name) {
                names.extend(record.dependencies.keys().map(String::as_str));
                records.push(record);
            }
            next += 1;
        }
        records
    }

    /// The whole closure, because a component in between may have no package of that role.
    fn needed_by(&self, component: &'a str, role: Role) -> BTreeSet<String> {
        let roles = [Role::RunTime].into_iter().chain((role == Role::Development).then_some(role));
        let shares =
            self.closure(component).into_iter().flat_map(|it| roles.clone().map(|role| (it.name.as_str(), role)));
        let shares = shares.filter(|share| *share != (component, role) && self.shares.contains_key(share));
        shares.map(|(component, role)| self.name(component, role)).collect()
    }
}

fn write_prefix(contents: &Contents, prefix: &str) -> Result<()> {
    let parts = contents.parts.iter().filter(|part| part.record.making.rewrite_prefix);
    for name in parts.flat_map(|part| &part.names) {
        let path = contents.path(name);
        let Some(metadata) = path.symlink_metadata().ok().filter(|it| it.is_file()) else { continue };
        if let Some((mut holder, bytes)) = Holder::find(&path)?
            && let Some(bytes) = holder.rewrite(name, &bytes, prefix)?
        {
            rewriting::replace(&path, &bytes, os::is_executable(&metadata))?;
        }
    }
    Ok(())
}
