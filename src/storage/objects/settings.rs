//! Where a bucket is and who we are to it, from the environment and from Hadoop's settings.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;

use crate::config::Configuration;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Provider {
    S3,
    Google,
    Azure,
}

impl Provider {
    pub fn of(scheme: &str) -> Option<Provider> {
        match scheme {
            "s3" | "s3a" => Some(Provider::S3),
            "gs" => Some(Provider::Google),
            "abfs" | "abfss" => Some(Provider::Azure),
            _ => None,
        }
    }

    pub(super) fn authority_form(self) -> &'static str {
        if self == Provider::Azure { "CONTAINER@ACCOUNT.dfs.core.windows.net" } else { "BUCKET" }
    }

    pub(super) fn is_authority(self, text: &str) -> bool {
        let is_name =
            |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._$".contains(c));
        text.splitn(if self == Provider::Azure { 2 } else { 1 }, '@').all(is_name)
    }

    /// How the names of its variables start, and which one names its endpoint.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Provider::S3 => ("aws_", "aws_endpoint_url_s3"),
            Provider::Google => ("google_", "google_base_url"),
            Provider::Azure => ("azure_", "azure_storage_endpoint"),
        }
    }
}

/// Other names in common use, and the one under which we keep the value. That one wins.
const ALIASES: [(&str, &str); 7] = [
    ("aws_endpoint_url", "aws_endpoint_url_s3"),
    ("aws_endpoint", "aws_endpoint_url_s3"),
    ("aws_default_region", "aws_region"),
    ("azure_endpoint", "azure_storage_endpoint"),
    ("azure_storage_account", "azure_storage_account_name"),
    ("azure_storage_key", "azure_storage_account_key"),
    ("azure_storage_access_key", "azure_storage_account_key"),
];

/// Whether a variable or a Hadoop setting of an object store holds a credential.
pub fn is_secret(name: &str) -> bool {
    let is_ours = ["fs.s3", "fs.azure.", "fs.gs.", "aws_", "azure_", "google_"].iter().any(|of| name.starts_with(of));
    let endings = ["key", "key_id", "key_base64", "secret", "token", "password", "service_account"];
    let is_secret_of_account = [".account.key.", ".secret.", ".fixed.token."].iter().any(|word| name.contains(word));
    is_ours && (is_secret_of_account || endings.iter().any(|end| name.ends_with(end)))
}

/// Has no `Debug`, because it holds secrets.
pub struct Settings {
    pub provider: Provider,
    pub bucket: String,
    /// Under the names of environment variables, in lower case, as `object_store` takes them.
    pub values: BTreeMap<String, String>,
}

impl Settings {
    /// As in Hadoop, its settings come before the environment.
    pub fn gather(
        provider: Provider,
        scheme: &str,
        authority: &str,
        configuration: &Configuration,
        variables: impl Iterator<Item = (String, String)>,
    ) -> Result<Settings> {
        let variables = variables.map(|(name, value)| (name.to_ascii_lowercase(), value.trim().to_owned()));
        let values = variables.filter(|(name, value)| name.starts_with(provider.names().0) && !value.is_empty());
        let (bucket, host) = authority.split_once('@').map_or((authority, None), |(name, host)| (name, Some(host)));
        let mut settings = Settings { provider, bucket: bucket.into(), values: values.collect() };
        for (alias, name) in ALIASES {
            if let Some(value) = settings.values.remove(alias) {
                settings.values.entry(name.into()).or_insert(value);
            }
        }
        match provider {
            Provider::S3 => settings.add_s3a(configuration)?,
            Provider::Google => settings.set("google_bucket", Some(bucket.into())),
            Provider::Azure => settings.add_abfs(host, scheme == "abfss", configuration)?,
        }
        if settings.endpoint().is_some_and(|url| !url.starts_with("http://") && !url.starts_with("https://")) {
            return Err(usage!("the endpoint of {settings} must start with https:// or http://"));
        }
        Ok(settings)
    }

    pub fn endpoint(&self) -> Option<&str> {
        self.values.get(self.provider.names().1).map(String::as_str)
    }

    pub fn without_secrets(&self, text: String) -> String {
        let secrets = self.values.iter().filter(|(name, _)| is_secret(name));
        secrets.fold(text, |text, (name, secret)| text.replace(secret, &format!("${}", name.to_ascii_uppercase())))
    }

    fn set(&mut self, name: &str, value: Option<String>) {
        self.values.extend(value.map(|value| (name.to_owned(), value)));
    }

    fn has(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    fn add_s3a(&mut self, configuration: &Configuration) -> Result<()> {
        let bucket = self.bucket.clone();
        let prefixes = [format!("fs.s3a.bucket.{bucket}."), "fs.s3a.".to_owned()];
        // The bucket's own setting wins, even under an older name.
        let first_of = |names: &[&str]| -> Result<Option<String>> {
            for prefix in &prefixes {
                for name in names {
                    if let Some(value) = configuration.get(&format!("{prefix}{name}"))? {
                        return Ok(Some(value));
                    }
                }
            }
            Ok(None)
        };
        let get = |name: &str| first_of(&[name]);
        self.set("aws_bucket", Some(bucket.clone()));
        let credentials = [
            ("aws_access_key_id", get("access.key")?),
            ("aws_secret_access_key", get("secret.key")?),
            ("aws_session_token", get("session.token")?),
        ];
        // They are a set: one identity's key is useless with another's token.
        if credentials[0].1.is_some() {
            for (name, value) in credentials {
                self.values.remove(name);
                self.set(name, value);
            }
        }
        if self.has("aws_profile") && !self.has("aws_access_key_id") {
            return Err(usage!(
                "AWS_PROFILE is set, but profiles are not read: run eval \"$(aws configure export-credentials --format env)\""
            ));
        }

        let scheme = scheme_by(get("connection.ssl.enabled")?);
        let endpoint = get("endpoint")?.map(|at| if at.contains("://") { at } else { format!("{scheme}://{at}") });
        let region_in = |url: &str| Some(url.strip_suffix(".amazonaws.com")?.rsplit_once("/s3.")?.1.to_owned());
        self.set("aws_region", get("endpoint.region")?.or_else(|| region_in(endpoint.as_ref()?)));
        self.set("aws_endpoint_url_s3", endpoint);

        let Some(algorithm) = first_of(&["encryption.algorithm", "server-side-encryption-algorithm"])? else {
            return Ok(());
        };
        let (kind, key_name) = match &*algorithm.to_ascii_uppercase() {
            "AES256" => ("AES256", "aws_sse_kms_key_id"),
            "SSE-KMS" => ("aws:kms", "aws_sse_kms_key_id"),
            "DSSE-KMS" => ("aws:kms:dsse", "aws_sse_kms_key_id"),
            "SSE-C" => ("sse-c", "aws_sse_customer_key_base64"),
            _ => return Err(usage!("fs.s3a.encryption.algorithm must be AES256, SSE-KMS, DSSE-KMS or SSE-C")),
        };
        self.set("aws_server_side_encryption", Some(kind.into()));
        self.set(key_name, first_of(&["encryption.key", "server-side-encryption.key"])?.filter(|_| kind != "AES256"));
        Ok(())
    }

    fn add_abfs(&mut self, host: Option<&str>, needs_tls: bool, configuration: &Configuration) -> Result<()> {
        self.set("azure_container_name", Some(self.bucket.clone()));
        self.set("azure_storage_account_name", host.and_then(|host| host.split('.').next()).map(Into::into));
        let Some(account) = self.values.get("azure_storage_account_name").cloned() else {
            return Err(usage!("name the account, as in abfs://{}/PATH", Provider::Azure.authority_form()));
        };
        let host = host.filter(|host| host.contains('.'));
        let host = host.map_or_else(|| format!("{account}.dfs.core.windows.net"), Into::into);
        self.set("azure_storage_account_key", configuration.get(&format!("fs.azure.account.key.{host}"))?);
        let scheme = scheme_by(configuration.get("fs.azure.always.use.https")?.filter(|_| !needs_tls));
        let endpoint = configuration.get("fs.azure.abfs.endpoint")?;
        self.set("azure_storage_endpoint", endpoint.map(|address| format!("{scheme}://{address}/{account}")));
        // Every account answers at its blob address, hierarchical or not.
        let blobs = format!("https://{}", host.replace(".dfs.", ".blob."));
        self.values.entry("azure_storage_endpoint".into()).or_insert(blobs);
        if needs_tls && self.endpoint().is_some_and(|url| url.starts_with("http://")) {
            return Err(usage!("abfss:// asks for TLS, but AZURE_STORAGE_ENDPOINT has http://: change one of them"));
        }
        Ok(())
    }
}

/// Only a setting that says so turns TLS off.
fn scheme_by(uses_tls: Option<String>) -> &'static str {
    if uses_tls.is_some_and(|value| value.eq_ignore_ascii_case("false")) { "http" } else { "https" }
}

/// The server, for messages.
impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self.provider {
            Provider::S3 => "S3",
            Provider::Google => "Google Cloud Storage",
            Provider::Azure => "Azure Storage",
        })?;
        let host =
            self.endpoint().and_then(|url| url.rsplit(['@']).next()?.rsplit("://").next()?.split(['/', '?']).next());
        host.map_or(Ok(()), |host| write!(f, " at {}", host.escape_debug()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Pairs with a dot in their name are Hadoop's.
    fn gathered(scheme: &str, authority: &str, pairs: &str) -> String {
        let pairs = pairs.split_whitespace().filter_map(|pair| pair.split_once('='));
        let mut configuration = Configuration::default();
        pairs.clone().for_each(|(name, value)| configuration.set(name, value));
        let variables = pairs.map(|(name, value)| (name.to_owned(), value.to_owned()));
        match Settings::gather(Provider::of(scheme).unwrap(), scheme, authority, &configuration, variables) {
            Ok(found) => found.values.iter().map(|(name, value)| format!("{name}={value} ")).collect(),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn hadoop_comes_before_the_environment_and_a_bucket_before_the_rest() {
        let given = "AWS_ACCESS_KEY_ID=e AWS_SESSION_TOKEN=e AWS_ENDPOINT_URL=http://e AWS_DEFAULT_REGION=e HOME=/
            fs.s3a.access.key=all fs.s3a.bucket.b.access.key=own fs.s3a.secret.key=all fs.s3a.bucket.c.secret.key=c
            fs.s3a.endpoint=s3.eu-west-1.amazonaws.com fs.s3a.encryption.algorithm=SSE-KMS fs.s3a.encryption.key=k";
        assert_eq!(
            gathered("s3", "b", given),
            "aws_access_key_id=own aws_bucket=b aws_endpoint_url_s3=https://s3.eu-west-1.amazonaws.com \
             aws_region=eu-west-1 aws_secret_access_key=all aws_server_side_encryption=aws:kms aws_sse_kms_key_id=k "
        );
        assert_eq!(
            gathered("abfs", "c@a.dfs.core.chinacloudapi.cn", "AZURE_STORAGE_ACCOUNT=x AZURE_STORAGE_KEY=k"),
            "azure_container_name=c azure_storage_account_key=k azure_storage_account_name=a \
             azure_storage_endpoint=https://a.blob.core.chinacloudapi.cn "
        );
    }

    #[test]
    fn an_azure_endpoint_has_tls_unless_that_is_turned_off() {
        let off = "fs.azure.always.use.https=false";
        for (scheme, more, url) in [
            ("abfs", "", "=https://store:1/a "),
            ("abfs", off, "=http://store:1/a "),
            ("abfss", off, "=https://store:1/a "),
        ] {
            let found = gathered(scheme, "c@a", &format!("fs.azure.abfs.endpoint=store:1 {more}"));
            assert!(found.contains(url), "{found}");
        }
    }

    #[test]
    fn the_encryption_of_a_bucket_wins_under_its_older_names_too() {
        let given = "fs.s3a.encryption.algorithm=AES256 fs.s3a.encryption.key=all
            fs.s3a.bucket.b.server-side-encryption-algorithm=SSE-KMS fs.s3a.bucket.b.server-side-encryption.key=own";
        assert_eq!(
            gathered("s3", "b", given),
            "aws_bucket=b aws_server_side_encryption=aws:kms aws_sse_kms_key_id=own "
        );
    }

    #[test]
    fn what_cannot_be_honoured_is_refused() {
        for (scheme, given, cause) in [
            ("s3", "AWS_PROFILE=backup", "profiles are not read"),
            ("s3", "fs.s3a.encryption.algorithm=CSE-KMS", "must be AES256"),
            ("s3", "AWS_ENDPOINT_URL=me:secret@store:9000/x", "of S3 at store:9000 must start"),
            ("abfs", "", "name the account"),
            ("abfss", "AZURE_STORAGE_ACCOUNT=a AZURE_STORAGE_ENDPOINT=http://store:1/a", "asks for TLS"),
        ] {
            assert!(gathered(scheme, "b", given).contains(cause), "{given}");
        }
    }
}
