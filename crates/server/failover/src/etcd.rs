//! A blocking client for the few calls of etcd's v3 API that we need, through its JSON gateway.
//!
//! There, bytes are in base64, 64-bit numbers are strings, and a field that is zero is left out.
//! A call that fails may still take effect, even much later.

use crate::Options;
use anyhow::{Context, Result, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use reqwest::{Certificate, Client, Identity, Url};
use serde_json::{Value, json};
use std::path::Path;
use std::time::Duration;

const USER_VARIABLE: &str = "UNLATCH_ETCD_USER";
/// A node with a wrong password would otherwise keep etcd busy hashing it.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(1);

/// Zero stands for none.
pub type LeaseId = i64;

pub struct Etcd {
    runtime: tokio::runtime::Runtime,
    http: Client,
    /// The one in use comes first.
    endpoints: Vec<Url>,
    /// The request that logs in, and what it last gave.
    login: Option<Value>,
    token: Option<String>,
}

pub struct Entry {
    pub key: String,
    pub value: Vec<u8>,
    pub lease: LeaseId,
    /// When it was last written.
    pub revision: i64,
}

/// What a transaction expects of a key.
pub enum Condition {
    /// Zero if it is absent.
    Revision(String, i64),
    Lease(String, LeaseId),
}

pub enum Change {
    Put(String, String, LeaseId),
    Delete(String),
}

fn number(value: &Value) -> i64 {
    value.as_str().and_then(|digits| digits.parse().ok()).unwrap_or(0)
}

fn bytes(value: &Value) -> Result<Vec<u8>> {
    STANDARD.decode(value.as_str().unwrap_or_default()).context("etcd's reply is malformed")
}

impl Etcd {
    pub fn new(options: &Options) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let login = std::env::var(USER_VARIABLE).ok().map(|user| {
            let parts = user.split_once(':').map(|it| json!({"name": it.0, "password": it.1}));
            parts.with_context(|| format!("{USER_VARIABLE} must be NAME:PASSWORD"))
        });
        let (http, endpoints) = (http_client(options)?, options.etcd.clone());
        Ok(Self { runtime, http, endpoints, login: login.transpose()?, token: None })
    }

    /// A new lease, and how long it lasts: etcd may give more than was asked.
    pub fn grant(&mut self, length: Duration) -> Result<(LeaseId, Duration)> {
        // etcd's own ids follow its clock, so one that has lost its data could repeat them.
        let id = (getrandom::u64()? >> 1).max(1) as LeaseId;
        let request = json!({"ID": id.to_string(), "TTL": length.as_secs()});
        let seconds = number(&self.call("lease/grant", &request)?["TTL"]);
        Ok((id, Duration::from_secs(seconds.try_into()?)))
    }

    /// How long the lease now lasts, unless it has run out.
    pub fn renew(&mut self, lease: LeaseId) -> Result<Option<Duration>> {
        let reply = self.call("lease/keepalive", &json!({"ID": lease.to_string()}))?;
        let seconds = number(&reply["result"]["TTL"]);
        Ok((seconds > 0).then(|| Duration::from_secs(seconds as u64)))
    }

    /// Ends a lease, which deletes its keys.
    pub fn revoke(&mut self, lease: LeaseId) -> Result<()> {
        self.call("lease/revoke", &json!({"ID": lease.to_string()})).map(drop)
    }

    /// The keys under `directory/`, without that part. The read is linearizable.
    pub fn list(&mut self, directory: &str) -> Result<Vec<Entry>> {
        let [start, end] = ['/', '0'].map(|last| STANDARD.encode(format!("{directory}{last}")));
        let reply = self.call("kv/range", &json!({"key": start, "range_end": end}))?;
        let entry = |found: &Value| {
            let key = bytes(&found["key"])?;
            Ok(Entry {
                key: String::from_utf8_lossy(key.get(directory.len() + 1..).unwrap_or(&[])).into(),
                value: bytes(&found["value"])?,
                lease: number(&found["lease"]),
                revision: number(&found["mod_revision"]),
            })
        };
        reply["kvs"].as_array().into_iter().flatten().map(entry).collect()
    }

    /// Makes all the changes if all the conditions hold, and says whether they did.
    pub fn transact(&mut self, conditions: &[Condition], changes: &[Change]) -> Result<bool> {
        let compare = conditions.iter().map(|condition| {
            let (key, target, field, value) = match condition {
                Condition::Revision(key, revision) => (key, "MOD", "mod_revision", revision),
                Condition::Lease(key, lease) => (key, "LEASE", "lease", lease),
            };
            json!({"key": STANDARD.encode(key), "target": target, "result": "EQUAL", field: value.to_string()})
        });
        let success = changes.iter().map(|change| match change {
            Change::Put(key, value, lease) => json!({"request_put": {
                "key": STANDARD.encode(key), "value": STANDARD.encode(value), "lease": lease.to_string(),
            }}),
            Change::Delete(key) => json!({"request_delete_range": {"key": STANDARD.encode(key)}}),
        });
        let request =
            json!({"compare": Value::from_iter(compare), "success": Value::from_iter(success)});
        Ok(self.call("kv/txn", &request)?["succeeded"] == true)
    }

    /// Tries once. After a failure, the next call goes to the next endpoint.
    fn call(&mut self, method: &str, request: &Value) -> Result<Value> {
        let reply = self.log_in().and_then(|()| self.post(method, request));
        reply.map_err(|error| {
            let endpoint = self.endpoints[0].origin().ascii_serialization();
            self.endpoints.rotate_left(1);
            // A login costs etcd much, and a token is good on any of its servers until it refuses it.
            self.token.take_if(|_| !error.is::<reqwest::Error>());
            anyhow::anyhow!("etcd at {endpoint}: {}", error.root_cause())
        })
    }

    fn log_in(&mut self) -> Result<()> {
        if let (Some(login), None) = (&self.login, &self.token) {
            let reply = self.post("auth/authenticate", login);
            if reply.as_ref().is_err_and(|error| !error.is::<reqwest::Error>()) {
                std::thread::sleep(PAUSE_AFTER_REFUSAL);
            }
            let reply = reply?;
            self.token = reply["token"].as_str().map(str::to_owned);
        }
        Ok(())
    }

    fn post(&self, method: &str, body: &Value) -> Result<Value> {
        let mut request =
            self.http.post(self.endpoints[0].join(&format!("/v3/{method}"))?).json(body);
        if let Some(token) = &self.token {
            request = request.header("Authorization", token);
        }
        let (status, body) = self.runtime.block_on(async {
            let response = request.send().await?;
            anyhow::Ok((response.status(), response.bytes().await?))
        })?;
        let reply: Value = serde_json::from_slice(&body).unwrap_or_default();
        // A method that streams wraps its result, or its error. An answer from something that is not
        // etcd must not pass for an empty one.
        if reply["header"].is_object() || reply["result"]["header"].is_object() {
            return Ok(reply);
        }
        match reply["message"].as_str().or(reply["error"]["message"].as_str()) {
            Some(message) => bail!("{message}"),
            None => {
                let start = String::from_utf8_lossy(&body[..body.len().min(100)]);
                bail!("the answer is not from etcd 3.4 or later: {status}, {:?}", start.trim())
            }
        }
    }
}

fn http_client(options: &Options) -> Result<Client> {
    // It fails only if a provider is installed already.
    let _ = unlatch_client::crypto_provider().install_default();
    let read = |file: &Path| {
        std::fs::read(file).with_context(|| format!("could not read \"{}\"", file.display()))
    };
    let mut builder = Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    builder = builder.timeout(options.policy().timeout / 5);
    if let Some(file) = &options.etcd_cacert {
        let roots = Certificate::from_pem_bundle(&read(file)?).ok().filter(|it| !it.is_empty());
        let missing = || format!("\"{}\" holds no certificate in PEM", file.display());
        builder = builder.tls_certs_only(roots.with_context(missing)?);
    } else if options.etcd.iter().all(|url| url.scheme() == "http") {
        // The system may have no certificates at all.
        builder = builder.tls_certs_only([]);
    }
    if let Some((certificate, key)) = options.etcd_cert.as_ref().zip(options.etcd_key.as_ref()) {
        let identity = Identity::from_pem(&[read(certificate)?, read(key)?].join(&b'\n'));
        builder = builder.identity(identity.context("--etcd-cert or --etcd-key is not in PEM")?);
    }
    builder.build().context("could not set up TLS for etcd")
}
