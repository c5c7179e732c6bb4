//! A certificate for a server that needs one and was given none.

use crate::policy::mistake;
use rcgen::{CertificateParams, DnType, KeyPair};
use std::collections::BTreeSet;
use std::error::Error;
use std::path::Path;
use unlatch_runtime::machine;
use unlatch_session::replace_file;
use unlatch_types::Result;

/// Does nothing if either file is there.
pub fn provide(certificate_file: &Path, key_file: &Path, listen_addresses: &str) -> Result<()> {
    if [certificate_file, key_file].iter().any(|file| file.symlink_metadata().is_ok()) {
        return Ok(());
    }
    let names = own_names(listen_addresses);
    let file = certificate_file.display();
    generate(certificate_file, key_file, &names)
        .map_err(|error| mistake(format!("could not generate \"{file}\": {error}")))?;
    tracing::info!(
        "TLS has no certificate, so a self-signed one was made for {}. Clients can verify the \
        server with a copy of \"{file}\" as their sslrootcert",
        names.join(", ")
    );
    Ok(())
}

/// All that a client might call this machine.
fn own_names(listen_addresses: &str) -> Vec<String> {
    let addresses = machine::addresses().into_iter().map(|(address, _)| address.to_string());
    let stated = listen_addresses.split(',').map(str::trim).chain(["localhost"]).map(str::to_owned);
    let is_name = |name: &String| name.is_ascii() && !["", "*", "0.0.0.0", "::"].contains(&&**name);
    let names = stated.chain(machine::host_name()).chain(addresses).filter(is_name);
    names.collect::<BTreeSet<_>>().into_iter().collect()
}

fn generate(
    certificate_file: &Path,
    key_file: &Path,
    names: &[String],
) -> Result<(), Box<dyn Error>> {
    let (key, mut content) = (KeyPair::generate()?, CertificateParams::new(names)?);
    // A client may trust several servers, and tells their certificates apart by this name.
    let name = format!("Unlatch {}", &crate::generate_password()?[..8]);
    content.distinguished_name.push(DnType::CommonName, name);
    let certificate = content.self_signed(&key)?;
    replace_file(key_file, &key.serialize_pem())?;
    Ok(replace_file(certificate_file, &certificate.pem()).inspect_err(|_| {
        let _ = std::fs::remove_file(key_file);
    })?)
}
