//! Ctrl-C for a tool that has something to clean up.

use anyhow::{Context, Result, ensure};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

static RAISED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From now on the first SIGINT or SIGTERM only makes [`check`] fail. A second ends the process.
pub fn catch() -> Result<()> {
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_default(signal, RAISED.clone())
            .and_then(|_| flag::register(signal, RAISED.clone()))
            .context("could not catch signals")?;
    }
    Ok(())
}

pub fn is_raised() -> bool {
    RAISED.load(Ordering::SeqCst)
}

pub fn check() -> Result<()> {
    ensure!(!is_raised(), "interrupted");
    Ok(())
}
