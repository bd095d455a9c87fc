//! AWS's variables and profile files. Nothing else is asked for credentials: no program, and no metadata service.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use crate::base::{files, toml_file};

/// Neither `Debug` nor `Display`, so that it cannot slip into a message.
#[derive(Clone)]
pub struct Credentials {
    pub id: String,
    pub secret: String,
    pub token: Option<String>,
    /// Where they were found, in words.
    pub origin: String,
}

impl Credentials {
    /// `text` from a server, which may repeat what it was sent.
    pub fn hidden_in(&self, text: &str) -> String {
        // A key of a few letters is a test server's, and would blot out plain words.
        let secrets = self.token.iter().chain([&self.secret, &self.id]).filter(|secret| secret.len() >= 8);
        secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
    }
}

/// The chosen profile's settings, from both files.
#[derive(Default)]
pub struct Profile {
    name: String,
    settings: HashMap<String, String>,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// An absent file is empty.
fn read_file(setting: &str, name: &str) -> Result<String> {
    let named = variable(setting).map(|path| files::user_path(Path::new(&path))).transpose()?;
    let path: Option<PathBuf> = named.or_else(|| Some(dirs::home_dir()?.join(".aws").join(name)));
    path.filter(|path| path.is_file()).map_or(Ok(String::new()), |path| toml_file::read_text(&path))
}

/// The settings of a section, if there is one. Those indented under `s3 =` are named `s3.<name>`.
fn section(text: &str, wanted: &str) -> Option<HashMap<String, String>> {
    let (mut settings, mut is_inside, mut group) = (None, false, None);
    for line in text.lines().filter(|line| !line.trim_start().starts_with(['#', ';'])) {
        let indent = line.len() - line.trim_start().len();
        if let Some((title, _)) = line.trim_start().strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            (is_inside, group) = (title.replace('"', "").split_whitespace().eq(wanted.split_whitespace()), None);
            settings = settings.or(is_inside.then(HashMap::new));
        } else if let (Some((name, value)), Some(settings), true) = (line.split_once('='), &mut settings, is_inside) {
            let name = name.trim().to_ascii_lowercase();
            let value = value.split(" #").next().and_then(|it| it.split(" ;").next()).unwrap_or_default().trim();
            group = group.filter(|(_, outer)| indent > *outer);
            match &group {
                Some((group, _)) => drop(settings.insert(format!("{group}.{name}"), value.to_owned())),
                None if value.is_empty() => group = Some((name, indent)),
                None => drop(settings.insert(name, value.to_owned())),
            }
        }
    }
    settings
}

impl Profile {
    pub fn load() -> Result<Profile> {
        let name = variable("AWS_PROFILE").or(variable("AWS_DEFAULT_PROFILE")).unwrap_or_else(|| "default".to_owned());
        let config = read_file("AWS_CONFIG_FILE", "config")?;
        let sections = [
            section(&config, "default").filter(|_| name == "default"),
            section(&config, &format!("profile {name}")),
            section(&read_file("AWS_SHARED_CREDENTIALS_FILE", "credentials")?, &name),
        ];
        ensure!(
            name == "default" || sections.iter().any(Option::is_some),
            "there is no AWS profile `{name}` in ~/.aws/config or ~/.aws/credentials; correct or unset AWS_PROFILE"
        );
        let mut settings: HashMap<_, _> = sections.into_iter().flatten().flatten().collect();
        let services = settings.get("services").and_then(|name| section(&config, &format!("services {name}")));
        settings.extend(services.into_iter().flatten());
        Ok(Profile { name, settings })
    }

    fn get(&self, name: &str) -> Option<String> {
        self.settings.get(name).cloned()
    }

    pub fn endpoint(&self) -> Option<String> {
        let set = variable("AWS_ENDPOINT_URL_S3").or(variable("AWS_ENDPOINT_URL"));
        set.or(self.get("s3.endpoint_url")).or(self.get("endpoint_url"))
    }

    pub fn region(&self) -> Option<String> {
        variable("AWS_REGION").or(variable("AWS_DEFAULT_REGION")).or(self.get("region"))
    }

    pub fn credentials(&self) -> Result<Option<Credentials>> {
        if let Some(keys) = keys(variable, "the environment".to_owned())? {
            return Ok(Some(keys));
        }
        let found = keys(|name| self.get(&name.to_ascii_lowercase()), format!("the AWS profile `{}`", self.name))?;
        let indirect = ["role_arn", "credential_process", "sso_session", "sso_start_url"];
        if let Some(setting) = indirect.iter().find(|name| found.is_none() && self.settings.contains_key(**name)) {
            bail!(
                "the AWS profile `{}` gets its keys through {setting}, which Rockwright does not follow\n  set the \
                 variables that `aws configure export-credentials --format env` prints, or add ?anonymous to a public \
                 store's address",
                self.name
            );
        }
        Ok(found)
    }
}

fn keys(get: impl Fn(&str) -> Option<String>, origin: String) -> Result<Option<Credentials>> {
    match (get("AWS_ACCESS_KEY_ID"), get("AWS_SECRET_ACCESS_KEY"), get("AWS_SESSION_TOKEN")) {
        (None, None, _) => Ok(None),
        (Some(id), Some(secret), token) => {
            let fits_header = token.iter().chain([&id]).all(|text| text.bytes().all(|byte| byte.is_ascii_graphic()));
            ensure!(
                fits_header,
                "the access key or the session token in {origin} holds a stray character; copy it again"
            );
            Ok(Some(Credentials { id, secret, token, origin }))
        }
        _ => bail!("{origin} has only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; set both or neither"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_section_is_read_as_people_write_it() {
        let text = "[default]\r\nregion=a\r\n# x = y\r\n[ profile  ci ] ; ours\r\n  Region = b # near\r\n  s3 =\r\n    \
                    endpoint_url = http://h\r\n  token = x==\r\n[profile empty]";
        let mut found: Vec<_> = section(text, "profile ci").unwrap().iter().map(|(k, v)| format!("{k} {v}")).collect();
        found.sort();
        assert_eq!(found, ["region b", "s3.endpoint_url http://h", "token x=="]);
        assert_eq!((section(text, "profile empty"), section(text, "ci")), (Some(HashMap::new()), None));
    }
}
