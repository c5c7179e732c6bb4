//! A store under a prefix of an S3 bucket.

use super::{Listed, Objects};
use anyhow::{Result, anyhow, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ClientConfigKey, Error, ObjectStore, ObjectStoreExt};
use object_store::{PutMode, PutPayload, RetryConfig};
use std::time::Duration;
use tokio::runtime::{self, Runtime};

pub struct Bucket {
    objects: PrefixStore<AmazonS3>,
    runtime: Runtime,
}

impl Bucket {
    /// From what follows `s3://`.
    pub fn new(address: &str) -> Result<Self> {
        let (bucket, prefix) = address.split_once('/').unwrap_or((address, ""));
        ensure!(!bucket.is_empty() && !bucket.contains('@'), "expected s3://BUCKET/PREFIX");
        let mut builder = AmazonS3Builder::from_env().with_bucket_name(bucket);
        // Without keys the library would ask a cloud's metadata address, which may be anyone's.
        let is_set = |key| builder.get_config_value(&key).is_some_and(|value| !value.is_empty());
        ensure!(
            is_set(Key::AccessKeyId) && is_set(Key::SecretAccessKey),
            "s3:// needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        );
        let endpoint =
            [Key::S3Endpoint, Key::Endpoint].iter().find_map(|key| builder.get_config_value(key));
        if endpoint.is_some_and(|endpoint| endpoint.starts_with("http://")) {
            builder = builder.with_allow_http(true);
        }
        // Several parts share the line, which may be a slow one.
        if std::env::var_os("AWS_TIMEOUT").is_none() {
            builder = builder.with_config(Key::Client(ClientConfigKey::Timeout), "300s");
        }
        let retry =
            RetryConfig { retry_timeout: Duration::from_secs(60), ..RetryConfig::default() };
        // An error means that one is installed already.
        let _ = unlatch_client::crypto_provider().install_default();
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        let objects = builder.with_retry(retry).build().map_err(flatten)?;
        Ok(Self { objects: PrefixStore::new(objects, Path::parse(prefix)?), runtime })
    }
}

/// The library's errors repeat their causes, all but the last.
fn flatten(error: Error) -> anyhow::Error {
    let error = anyhow::Error::from(error);
    let (text, cause) = (error.to_string(), error.root_cause().to_string());
    if text.contains(&cause) { anyhow!(text) } else { anyhow!("{text}: {cause}") }
}

impl Objects for Bucket {
    fn create(&self, name: &str, bytes: Vec<u8>) -> Result<bool> {
        let (path, payload) = (Path::from(name), PutPayload::from(bytes));
        let put = |mode: PutMode| {
            self.runtime.block_on(self.objects.put_opts(&path, payload.clone(), mode.into()))
        };
        match put(PutMode::Create) {
            Ok(_) => Ok(true),
            // It may be this very request's, sent again after its answer was lost.
            Err(Error::AlreadyExists { .. }) => {
                Ok(self.read(name)?.is_some_and(|found| payload.iter().all(|it| *it == found)))
            }
            // AWS_CONDITIONAL_PUT=disabled, for services that lack it.
            Err(Error::NotImplemented { .. }) => {
                put(PutMode::Overwrite).map(|_| true).map_err(flatten)
            }
            Err(error) => Err(flatten(error)),
        }
    }

    fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        match self.runtime.block_on(async { self.objects.get(&name.into()).await?.bytes().await }) {
            Err(Error::NotFound { .. }) => Ok(None),
            bytes => Ok(Some(bytes.map_err(flatten)?.into())),
        }
    }

    fn list(&self, folder: &str, visit: &mut dyn FnMut(Listed)) -> Result<()> {
        self.runtime.block_on(async {
            let mut objects = self.objects.list(Some(&folder.into()));
            while let Some(object) = objects.try_next().await.map_err(flatten)? {
                visit(Listed {
                    name: object.location.into(),
                    modified: object.last_modified.into(),
                });
            }
            Ok(())
        })
    }

    fn remove(&self, names: &[String]) -> Result<()> {
        let paths: Vec<_> = names.iter().map(|name| Ok(Path::from(name.as_str()))).collect();
        self.runtime.block_on(async {
            let removed = self.objects.delete_stream(stream::iter(paths).boxed());
            removed.try_for_each(|_| async { Ok(()) }).await.map_err(flatten)
        })
    }

    fn is_empty(&self) -> Result<bool> {
        let first = self.runtime.block_on(async { self.objects.list(None).try_next().await });
        Ok(first.map_err(flatten)?.is_none())
    }
}
