//! Where TheRock keeps the artifacts of a CI run and its release tarballs, and how it names them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::{Listed, Store, Wanted, address};
use crate::names;
use crate::report::Report;

const OWN_REPOSITORY: &str = "ROCm/TheRock";
/// Where a release bucket has its tarballs now, and where it had them earlier.
const TARBALL_PREFIXES: [&str; 2] = ["v4/tarball", ""];
/// The family of a tarball that serves all.
const MULTIARCH: &str = "multiarch";

fn public(bucket_and_prefix: &str, offline: bool) -> Result<Store> {
    Store::open(&format!("s3://{bucket_and_prefix}?region=us-east-2&anonymous"), offline)
}

fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

/// The public store of the runs of a repository, `OWNER/NAME`; by default TheRock's own.
pub fn runs(repository: Option<&str>, offline: bool) -> Result<Store> {
    let Some(repository) = repository.filter(|it| !it.eq_ignore_ascii_case(OWN_REPOSITORY)) else {
        return public("therock-ci-artifacts", offline);
    };
    match repository.split_once('/').filter(|(owner, name)| is_word(owner) && is_word(name)) {
        Some((owner, name)) => public(&format!("therock-ci-artifacts-external/{owner}-{name}"), offline),
        None => bail!(names::usage(format!("`{repository}` is no repository; write OWNER/NAME"))),
    }
}

/// `<store>/<run id>-<platform>`, or the store itself without an id.
pub fn run(store: Store, id: Option<&str>, platform: &str) -> Result<Store> {
    let Some(id) = id else { return Ok(store) };
    ensure!(is_word(id), names::usage(format!("`{id}` is no run id; use letters, digits and . _ -")));
    Ok(store.below(&format!("{id}-{}", platform.to_lowercase())))
}

/// A release tarball to look for.
pub struct Release<'a> {
    /// With none, the latest.
    pub version: Option<&'a str>,
    pub platform: &'a str,
    pub families: &'a [String],
}

/// `therock-dist-<platform>-<family>-<version>.tar.*`
struct Tarball<'a> {
    family: &'a str,
    version: &'a str,
    entry: &'a Listed,
}

impl<'a> Tarball<'a> {
    fn parse(entry: &'a Listed, start: &str) -> Option<Tarball<'a>> {
        let rest = entry.name.strip_prefix(start)?;
        let stem = address::TARBALL_SUFFIXES.iter().find_map(|suffix| rest.strip_suffix(suffix))?;
        let (dash, _) =
            stem.match_indices('-').find(|(at, _)| stem[at + 1..].starts_with(|c: char| c.is_ascii_digit()))?;
        let (family, version) = (&stem[..dash], &stem[dash + 1..]);
        (!family.ends_with("-tests")).then_some(Tarball { family, version, entry })
    }

    /// The date in `7.1.0a20260131` or `7.1.0rc20260131`, then the time of the upload.
    fn age(&self) -> (Option<&'a str>, &'a str) {
        let public = self.version.split('+').next().unwrap_or_default();
        (public.split(|c: char| !c.is_ascii_digit()).find(|digits| digits.len() == 8), &self.entry.modified)
    }
}

impl Release<'_> {
    /// Gives the local file. Without a `store`, it comes from TheRock's public buckets.
    pub fn fetch(&self, store: Option<Store>, offline: bool, report: &dyn Report) -> Result<PathBuf> {
        let is_version =
            |text: &&str| text.starts_with(|c: char| c.is_ascii_digit()) && is_word(&text.replace('+', ""));
        if let Some(version) = self.version.filter(|it| !is_version(it)) {
            bail!(names::usage(format!(
                "`{version}` is no version; write one like 7.1.0a20260131 or 7.1.0.dev0+COMMIT"
            )));
        }
        let kind = if self.version.is_some_and(|version| version.contains(".dev")) { "dev" } else { "nightly" };
        let in_bucket = |prefix| public(&format!("therock-{kind}-tarball/{prefix}"), offline);
        let stores = match store {
            Some(store) => vec![store],
            None => TARBALL_PREFIXES.into_iter().map(in_bucket).collect::<Result<_>>()?,
        };
        let (start, mut seen) = (format!("therock-dist-{}-", self.platform.to_lowercase()), Vec::new());
        for store in &stores {
            let entries = store.entries(&start, report)?;
            if let Some(tarball) = self.choose(entries.iter().filter_map(|entry| Tarball::parse(entry, &start))) {
                let key = &tarball.entry.name;
                report.note(&format!("release {}: {key} in {store}", tarball.version));
                return store.fetch(&[Wanted { key, sha256: None }], report)?.pop().context("nothing was fetched");
            }
            seen.extend(entries);
        }
        let tarballs: Vec<_> = seen.iter().filter_map(|entry| Tarball::parse(entry, &start)).collect();
        bail!("{} has no {}", stores[0], self.lack(&tarballs))
    }

    /// Of equally recent tarballs, one for just the family comes before one for all.
    fn choose<'t>(&self, tarballs: impl Iterator<Item = Tarball<'t>>) -> Option<Tarball<'t>> {
        let is_own = |tarball: &Tarball| matches!(self.families, [only] if only.eq_ignore_ascii_case(tarball.family));
        let fitting = tarballs.filter(|it| self.has_version(it) && (is_own(it) || it.family == MULTIARCH));
        fitting.max_by_key(|it| (it.age().0, is_own(it), it.age().1))
    }

    fn has_version(&self, tarball: &Tarball) -> bool {
        self.version.is_none_or(|version| version == tarball.version)
    }

    fn lack(&self, tarballs: &[Tarball]) -> String {
        let what = self.version.map_or("release".to_owned(), |version| format!("release {version}"));
        let families: BTreeSet<&str> = tarballs.iter().filter(|it| self.has_version(it)).map(|it| it.family).collect();
        match tarballs.iter().max_by_key(|it| it.age()) {
            None => format!("release tarballs for {}; check the address", self.platform),
            Some(latest) if families.is_empty() => format!("{what}; the latest is {}", latest.version),
            Some(_) => format!(
                "{what} for {}; choose one with --amdgpu-families:{}",
                if self.families.is_empty() { "all families".to_owned() } else { self.families.join(" and ") },
                names::bullet_list(families)
            ),
        }
    }
}
