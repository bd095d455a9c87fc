//! A prefix in a bucket of S3, or of any server that speaks its protocol.

pub mod listing;
mod profile;
mod sign;
mod upload;

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};

use self::profile::{Credentials, Profile};
pub(super) use self::sign::timestamp;
use super::{Link, Listed, address};
use crate::base::hash::Hasher;
use crate::base::names;
use crate::base::names::usage;
use crate::base::net::FailureKind;
use crate::base::net::http::{Header, Request, Response};
use crate::base::parallel::locked;

/// Our own note of an object's hash, since an ETag is none.
const SHA256_HEADER: &str = "x-amz-meta-sha256";

#[derive(Clone)]
pub struct Bucket {
    name: String,
    /// Empty, or ending in a slash.
    prefix: String,
    /// With none, AWS's.
    endpoint: Option<String>,
    /// The server corrects a wrong one.
    region: Arc<Mutex<String>>,
    is_anonymous: bool,
    credentials: Option<Credentials>,
}

#[derive(Clone, Default)]
struct Call<'a> {
    method: &'static str,
    /// Below the prefix. With none, the call is to the bucket.
    key: Option<&'a str>,
    /// Encoded.
    query: String,
    headers: Vec<Header>,
    body: Arc<Vec<u8>>,
    /// The statuses besides 200 that the caller deals with.
    expected: &'a [u16],
}

impl fmt::Display for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("s3://{}/{}", self.name, self.prefix).trim_end_matches('/'))
    }
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
}

impl Bucket {
    /// `text` is `BUCKET[/PREFIX][?OPTION&...]`.
    pub fn open(text: &str) -> Result<Bucket> {
        let (path, options) = text.split_once('?').unwrap_or((text, ""));
        let (name, prefix) = path.split_once('/').unwrap_or((path, ""));
        let parts: Vec<&str> = prefix.split('/').filter(|part| !part.is_empty()).collect();
        ensure!(
            is_name(name) && parts.iter().all(|part| address::is_plain_name(part)),
            usage(
                "write an S3 store as s3://BUCKET/PREFIX, with its keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            )
        );
        let (mut endpoint, mut region, mut is_anonymous) = (None, None, false);
        for option in options.split('&').filter(|option| !option.is_empty()) {
            match option.split_once('=').unwrap_or((option, "")) {
                ("endpoint", url) => endpoint = Some(url.to_owned()),
                ("region", name) => region = Some(name.to_owned()),
                ("anonymous", "") => is_anonymous = true,
                (name, _) => bail!(usage(names::unknown("S3 option", name, ["endpoint", "region", "anonymous"]))),
            }
        }
        // A fault in the profile is no reason not to read a public bucket.
        let profile = if is_anonymous { Profile::load().unwrap_or_default() } else { Profile::load()? };
        let endpoint =
            endpoint.or(profile.endpoint()).map(|url| address::web_url(&url, "the S3 endpoint")).transpose()?;
        let region = region.or(profile.region()).unwrap_or_else(|| "us-east-1".to_owned());
        ensure!(is_name(&region), usage(format!("{region:?} is no region; write one like us-east-2")));
        Ok(Bucket {
            name: name.to_owned(),
            prefix: parts.iter().map(|part| format!("{part}/")).collect(),
            endpoint,
            region: Arc::new(Mutex::new(region)),
            is_anonymous,
            credentials: if is_anonymous { None } else { profile.credentials()? },
        })
    }

    pub fn below(&self, prefix: &str) -> Bucket {
        Bucket { prefix: format!("{}{prefix}/", self.prefix), ..self.clone() }
    }

    pub fn location(&self) -> String {
        let endpoint = self.endpoint.as_ref().map_or(String::new(), |url| format!("endpoint={url}&"));
        format!("{self}?{endpoint}region={}{}", self.region(), if self.is_anonymous { "&anonymous" } else { "" })
    }

    fn region(&self) -> String {
        locked(&self.region).clone()
    }

    fn url(&self, region: &str) -> String {
        let name = &self.name;
        let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
        match &self.endpoint {
            Some(endpoint) => format!("{endpoint}/{name}"),
            // AWS's certificate covers one plain label in front of its own name.
            None if name.contains(|c: char| c == '.' || c == '_' || c.is_ascii_uppercase()) => {
                format!("https://s3.{region}.{domain}/{name}")
            }
            None => format!("https://{name}.s3.{region}.{domain}"),
        }
    }

    pub fn list(&self, start: &str, link: Link) -> Result<Vec<Listed>> {
        let page = |query: &str| {
            let call = Call { method: "GET", query: query.to_owned(), ..Call::default() };
            link.retry("listing", || self.send(&call, link)?.text())
        };
        listing::read(&self.prefix, start, page)?.context("the answer is no S3 listing; check the endpoint")
    }

    /// One attempt.
    pub fn get(&self, key: &str, header: Option<Header>, expected: &[u16], link: Link) -> Result<Response> {
        let headers = header.into_iter().collect();
        self.send(&Call { method: "GET", key: Some(key), headers, expected, ..Call::default() }, link)
    }

    /// To those who may not list, S3 denies an absent key. If access is really lacking, the write that follows says so.
    pub fn head(&self, key: &str, link: Link) -> Result<Option<Response>> {
        let call = Call { method: "HEAD", key: Some(key), expected: &[400, 403, 404], ..Call::default() };
        Ok(Some(link.retry(key, || self.send(&call, link))?).filter(|response| response.status == 200))
    }

    pub fn sha256(&self, key: &str, link: Link) -> Result<Option<String>> {
        let Some(head) = self.head(key, link)? else { return Ok(None) };
        if let Some(noted) = head.header(SHA256_HEADER) {
            return Ok(Some(noted.to_owned()));
        }
        // Another program put it there.
        link.retry(key, || {
            let mut hasher = Hasher::default();
            self.get(key, None, &[], link)?.read(|bytes| {
                hasher.update(bytes);
                Ok(())
            })?;
            Ok(Some(hasher.finish().to_string()))
        })
    }

    fn request(&self, call: &Call, region: &str) -> Request {
        let mut url = self.url(region);
        match call.key {
            Some(key) => url += &format!("/{}", address::encode_path(&format!("{}{key}", self.prefix))),
            None if address::split_origin(&url).1.is_empty() => url += "/",
            None => {}
        }
        if !call.query.is_empty() {
            url += &format!("?{}", call.query);
        }
        // A redirect would carry the session's token to another host.
        let follows_redirects = self.credentials.is_none() && call.method == "GET" && self.endpoint.is_some();
        let (method, headers, body) = (call.method, call.headers.clone(), Arc::clone(&call.body));
        let mut request = Request { method, url, headers, body, follows_redirects };
        self.credentials.iter().for_each(|keys| sign::sign(&mut request, keys, region, SystemTime::now()));
        request
    }

    /// One attempt, and one more if the bucket turns out to be in another region.
    fn send(&self, call: &Call, link: Link) -> Result<Response> {
        let mut has_moved = false;
        loop {
            let region = self.region();
            let response = self.request(call, &region).send(link.retry_policy)?;
            let is_expected = response.status == 200 || call.expected.contains(&response.status);
            if is_expected && response.status < 400 {
                return Ok(response);
            }
            let body = response.text().unwrap_or_default();
            let field = |name| listing::field(&body, "Error", name);
            let home = response.header("x-amz-bucket-region").map(str::to_owned).or(field("Region"));
            if let Some(home) = home.filter(|home| !has_moved && *home != region && is_name(home)) {
                (*locked(&self.region), has_moved) = (home, true);
            } else if is_expected && field("Code").as_deref() != Some("NoSuchBucket") {
                return Ok(response);
            } else {
                return Err(self.refusal(response.verdict(), &body));
            }
        }
    }

    /// Takes only the code and the message from `body`, whose other fields repeat the signed request.
    fn refusal(&self, (kind, mut text): (FailureKind, String), body: &str) -> anyhow::Error {
        let [code, message] = ["Code", "Message"].map(|name| listing::field(body, "Error", name).unwrap_or_default());
        for part in [&code, &message].into_iter().filter(|part| !part.is_empty()) {
            text += &format!(": {}", part.replace(char::is_control, " "));
        }
        self.credentials.iter().for_each(|keys| text = keys.hidden_in(&text));
        let remedy = match (code.as_str(), &self.credentials) {
            ("RequestTimeout" | "ConditionalRequestConflict" | "OperationAborted" | "IncompleteBody", _) => {
                return FailureKind::Passing.error(text);
            }
            ("NoSuchBucket", _) => "check the bucket's name and the endpoint, or create the bucket".to_owned(),
            ("RequestTimeTooSkewed", _) => "set this machine's clock".to_owned(),
            ("ExpiredToken", Some(keys)) => format!("renew the credentials in {}", keys.origin),
            _ if kind != FailureKind::Login => return kind.error(text),
            (_, Some(keys)) => format!("check the credentials in {}, and what they may do", keys.origin),
            (_, None) if self.is_anonymous => "the bucket is not open to everyone".to_owned(),
            (_, None) => {
                "no credentials were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE".to_owned()
            }
        };
        kind.error(format!("{text}\n  {remedy}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_is_addressed_by_host_on_aws_and_by_path_elsewhere() {
        for (name, endpoint, expected) in [
            ("plain", None, "https://plain.s3.us-east-2.amazonaws.com/1-linux/a%2Bb%20c"),
            ("with.dot", None, "https://s3.us-east-2.amazonaws.com/with.dot/1-linux/a%2Bb%20c"),
            ("plain", Some("http://host:9000/s3"), "http://host:9000/s3/plain/1-linux/a%2Bb%20c"),
        ] {
            let (name, endpoint, region) = (name.to_owned(), endpoint.map(str::to_owned), Arc::default());
            let bucket =
                Bucket { name, prefix: String::new(), endpoint, region, is_anonymous: true, credentials: None };
            let call = Call { method: "GET", key: Some("a+b c"), ..Call::default() };
            assert_eq!(bucket.below("1-linux").request(&call, "us-east-2").url, expected);
        }
    }
}
