//! Where TheRock keeps the artifacts of a CI run and its release tarballs, and how it names them.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};

use super::{Listed, Store, Wanted, address, s3};
use crate::base::names;
use crate::base::report::{Report, Silent};

const OWN_REPOSITORY: &str = "ROCm/TheRock";
/// Those of the runs that make releases, whichever repository they belong to.
const RELEASE_RUNS: [&str; 3] = ["therock-nightly-artifacts", "therock-dev-artifacts", "therock-prerelease-artifacts"];
/// A server that has each of AMD's sites in a folder of the site's name.
const MIRROR_VARIABLE: &str = "ROCKWRIGHT_AMD_MIRROR";
/// A latest nightly that is older than this is worth a warning.
const STALE_AFTER: Duration = Duration::from_secs(14 * 86_400);
/// The family of a tarball that serves all.
const MULTIARCH: &str = "multiarch";

fn public(bucket_and_prefix: &str, offline: bool) -> Result<Store> {
    Store::open(&format!("s3://{bucket_and_prefix}?region=us-east-2&anonymous"), offline)
}

fn site(host_and_path: &str, offline: bool) -> Result<Store> {
    let mirror = std::env::var(MIRROR_VARIABLE).ok().filter(|it| !it.is_empty());
    let mirror = mirror.map(|url| address::web_url(&url, MIRROR_VARIABLE)).transpose()?;
    Store::open(&format!("{}/{host_and_path}", mirror.as_deref().unwrap_or("https:/")), offline)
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

/// The public store of a run. Its id does not tell what kind of run it was, so each kind's bucket is asked.
pub fn find_run(repository: Option<&str>, id: &str, platform: &str, offline: bool) -> Result<Store> {
    let mut buckets = vec![runs(repository, offline)?];
    if repository.is_none_or(|it| it.eq_ignore_ascii_case(OWN_REPOSITORY)) {
        // Pull requests from forks.
        buckets.push(public("therock-ci-artifacts-external/ROCm-TheRock", offline)?);
    }
    for bucket in RELEASE_RUNS {
        buckets.push(public(bucket, offline)?);
    }
    let mut answers = Vec::new();
    for bucket in buckets {
        let store = run(bucket, Some(id), platform)?;
        match store.entries("", &Silent) {
            Ok(entries) if entries.is_empty() => answers.push(format!("{store} holds no files")),
            Ok(_) => return Ok(store),
            Err(error) if offline => return Err(error),
            Err(error) => answers.push(format!("{error:#}")),
        }
    }
    bail!(
        "run {id} is not found; check the run id, and name another repository's with --run-github-repo:{}",
        names::bullet_list(answers)
    )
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

    /// The date in its version, then the time of the upload.
    fn age(&self) -> (Option<&'a str>, &'a str) {
        (date_in(self.version), &self.entry.modified)
    }
}

/// The date in `7.1.0a20260131` or `7.1.0rc20260131`.
fn date_in(version: &str) -> Option<&str> {
    version.split('+').next()?.split(|c: char| !c.is_ascii_digit()).find(|digits| digits.len() == 8)
}

impl Release<'_> {
    /// Gives the local file. Without a `store`, it comes from where TheRock publishes it.
    pub fn fetch(&self, store: Option<Store>, offline: bool, report: &dyn Report) -> Result<PathBuf> {
        let is_version =
            |text: &&str| text.starts_with(|c: char| c.is_ascii_digit()) && is_word(&text.replace('+', ""));
        if let Some(version) = self.version.filter(|it| !is_version(it)) {
            bail!(names::usage(format!(
                "`{version}` is no version; write one like 7.1.0a20260131 or 7.1.0.dev0+COMMIT"
            )));
        }
        let stores = store.map_or_else(|| self.places(offline), |store| Ok(vec![store]))?;
        let start = format!("therock-dist-{}-", self.platform.to_lowercase());
        let (mut seen, mut listed, mut failures) = (Vec::new(), Vec::new(), Vec::new());
        for store in &stores {
            let entries = match store.entries(&start, report) {
                Ok(entries) => entries,
                Err(error) if offline || stores.len() == 1 => return Err(error),
                Err(error) => {
                    failures.push(format!("{error:#}"));
                    continue;
                }
            };
            if let Some(tarball) = self.choose(entries.iter().filter_map(|entry| Tarball::parse(entry, &start))) {
                let key = &tarball.entry.name;
                report.note(&format!("release {}: {key} in {store}", tarball.version));
                let limit = s3::timestamp(SystemTime::now() - STALE_AFTER);
                if self.version.is_none() && tarball.age().0.is_some_and(|date| date < &limit[..8]) {
                    report.warn(&format!(
                        "the latest release in {store}, {}, is more than two weeks old; if TheRock's RELEASES.md \
                         gives another address, name it with --from",
                        tarball.version
                    ));
                }
                return store.fetch(&[Wanted { key, sha256: None }], report)?.pop().context("nothing was fetched");
            }
            listed.push(store.to_string());
            seen.extend(entries);
        }
        let failures = if failures.is_empty() { String::new() } else { names::bullet_list(failures) };
        ensure!(!listed.is_empty(), "no list of releases can be read; name a store with --from:{failures}");
        let tarballs: Vec<_> = seen.iter().filter_map(|entry| Tarball::parse(entry, &start)).collect();
        let verb = if listed.len() == 1 { "has" } else { "have" };
        bail!("{} {verb} no {}{failures}", listed.join(", "), self.lack(&tarballs))
    }

    /// Today's place for this kind of version, then those that got no more releases after August 2026.
    fn places(&self, offline: bool) -> Result<Vec<Store>> {
        let current = |kind: &str| site(&format!("{kind}.repo.amd.com/rocm/core/tarball"), offline);
        let Some(version) = self.version else { return Ok(vec![current("nightly")?]) };
        let with_bucket = |kind: &str| {
            let in_bucket = |prefix| public(&format!("therock-{kind}-tarball/{prefix}"), offline);
            vec![current(kind), in_bucket("v4/tarball"), in_bucket("")]
        };
        let with_site = |kind: &str, old: &str| {
            let on_site = |folder| site(&format!("{old}/{folder}"), offline);
            vec![current(kind), on_site("tarball-multi-arch"), on_site("tarball")]
        };
        let places = match version {
            _ if version.contains(".dev") => with_bucket("dev"),
            _ if date_in(version).is_some() => with_bucket("nightly"),
            _ if version.contains("rc") => with_site("rc", "rocm.prereleases.amd.com"),
            _ => with_site("stable", "repo.amd.com/rocm"),
        };
        places.into_iter().collect()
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
