//! The place that `archive_url` names.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey, Checksum};
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{
    Certificate, ClientOptions, GetOptions, ObjectStore, ObjectStoreExt, PutMode, RetryConfig, UpdateVersion,
};
use url::Url;
use uuid::Uuid;

use crate::Error;
use crate::file::File;

/// Query engines pass over a name that starts with an underscore.
pub(crate) const ID_FILE: &str = "_carteiro_archive_id";

type Fault = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone)]
pub struct Location {
    pub(crate) objects: Arc<dyn ObjectStore>,
    /// Under `file://`.
    pub(crate) folder: Option<std::path::PathBuf>,
}

impl Location {
    /// It connects to nothing yet.
    pub fn parse(text: &str, more_roots_pem: Option<&str>) -> Result<Self, Fault> {
        let expected =
            "it must be a URL such as s3://BUCKET/PATH, gs://BUCKET/PATH, az://CONTAINER/PATH or file:///PATH";
        let url = Url::parse(text)
            .ok()
            .filter(|url| url.username().is_empty() && url.query().is_none() && url.fragment().is_none());
        let url = url.ok_or(expected)?;
        let retry = RetryConfig { max_retries: 2, retry_timeout: Duration::from_secs(20), ..RetryConfig::default() };
        macro_rules! cloud {
            ($builder:expr, $variables:literal) => {{
                let options = client_options($variables, more_roots_pem)?;
                Box::new($builder.with_url(text).with_client_options(options).with_retry(retry).build()?)
            }};
        }
        let (objects, folder): (Box<dyn ObjectStore>, _) = match url.scheme() {
            "s3" => (cloud!(s3_builder(), "AWS_"), None),
            "gs" => (cloud!(GoogleCloudStorageBuilder::from_env(), "GOOGLE_"), None),
            "az" => (cloud!(MicrosoftAzureBuilder::from_env(), "AZURE_"), None),
            "file" => {
                let files = LocalFileSystem::new().with_fsync(true).with_automatic_cleanup(true);
                (Box::new(files), Some(url.to_file_path().map_err(|()| expected)?))
            }
            _ => return Err(expected.into()),
        };
        Ok(Self { objects: Arc::new(PrefixStore::new(objects, Path::from_url_path(url.path())?)), folder })
    }

    /// `None` if no archive has been started there.
    pub async fn id(&self) -> Result<Option<Uuid>, Error> {
        self.read_id(ID_FILE).await
    }

    pub(crate) async fn read_id(&self, file: &str) -> Result<Option<Uuid>, Error> {
        match self.objects.get(&file.into()).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            found => Ok(Some(Uuid::try_parse_ascii(found?.bytes().await?.trim_ascii()).unwrap_or_default())),
        }
    }

    pub async fn verify(&self, id: Uuid) -> Result<(), Error> {
        if self.id().await? == Some(id) { Ok(()) } else { Err(Error::NotOurs(id)) }
    }

    /// Fails if the file has changed since it was listed, so that a late upload cannot bring erased data back.
    pub(crate) async fn replace(&self, file: &File, bytes: Bytes) -> Result<(), Error> {
        self.remove_partial_writes(&file.path).await;
        let options = GetOptions { if_match: file.e_tag.clone(), head: true, ..GetOptions::default() };
        let current = self.objects.get_opts(&file.path, options).await?.meta;
        // A disk cannot check and replace in one step.
        let mode = match self.folder {
            Some(_) => PutMode::Overwrite,
            None => PutMode::Update(UpdateVersion { e_tag: current.e_tag, version: current.version }),
        };
        Ok(self.objects.put_opts(&file.path, bytes.into(), mode.into()).await.map(drop)?)
    }

    pub(crate) async fn delete(&self, path: &Path) -> Result<(), Error> {
        self.remove_partial_writes(path).await;
        match self.objects.delete(path).await {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            deleted => Ok(deleted?),
        }
    }

    /// On disk a file is first written as `NAME#1`, which a crash leaves behind and no listing shows.
    async fn remove_partial_writes(&self, path: &Path) {
        let Some(folder) = &self.folder else { return };
        for number in 1.. {
            if tokio::fs::remove_file(folder.join(format!("{path}#{number}"))).await.is_err() {
                return;
            }
        }
    }
}

/// A bucket with Object Lock refuses an upload that has no checksum.
fn s3_builder() -> AmazonS3Builder {
    let builder = AmazonS3Builder::from_env();
    match builder.get_config_value(&AmazonS3ConfigKey::Checksum) {
        Some(_) => builder,
        None => builder.with_checksum_algorithm(Checksum::SHA256),
    }
}

/// Plain HTTP is allowed, since only an endpoint that the operator wrote can ask for it.
fn client_options(variables: &str, more_roots_pem: Option<&str>) -> Result<ClientOptions, Fault> {
    let given = std::env::vars_os().filter_map(|(name, value)| {
        Some((name.to_str()?.strip_prefix(variables)?.to_lowercase().parse().ok()?, value.into_string().ok()?))
    });
    let options =
        given.fold(ClientOptions::new().with_allow_http(true), |options, (key, value)| options.with_config(key, value));
    let roots = Certificate::from_pem_bundle(more_roots_pem.unwrap_or_default().as_bytes())?;
    Ok(roots.into_iter().fold(options, ClientOptions::with_root_certificate))
}
