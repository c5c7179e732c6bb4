//! A server that runs only for this import, on a free port of the loopback interface.

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process, set_parent_process_death_signal};
use std::fs::File;
use std::io::{self, Seek};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;
use unlatch_client::{Endpoint, interrupt};

pub struct PrivateServer {
    pub endpoint: Endpoint,
    process: Child,
    log: File,
}

impl PrivateServer {
    pub fn start(directory: &Path, settings: &[&str]) -> Result<Self> {
        let log = tempfile::tempfile().context("could not make a temporary file")?;
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["serve", "-p", "0", "-c", "listen_addresses=127.0.0.1", "-D"]).arg(directory);
        command.args(settings.iter().flat_map(|setting| ["-c", setting]));
        // Ctrl-C must not reach it, since it is needed for cleaning up.
        command
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(log.try_clone()?);
        end_with_parent(&mut command);
        let process = command.spawn().context("could not start a server")?;
        let mut server = Self { endpoint: Endpoint::default(), process, log };
        loop {
            if server.process.try_wait()?.is_some() {
                bail!("could not start a server in \"{}\"\n{}", directory.display(), server.log()?);
            }
            if let Some(endpoint) = Endpoint::local(directory)? {
                server.endpoint = endpoint;
                return Ok(server);
            }
            interrupt::check()?;
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    pub fn stop(mut self) -> Result<()> {
        ensure!(self.terminate()?.success(), "the server did not stop cleanly\n{}", self.log()?);
        Ok(())
    }

    fn terminate(&mut self) -> io::Result<ExitStatus> {
        if self.process.try_wait()?.is_none() {
            kill_process(Pid::from_child(&self.process), Signal::TERM)?;
        }
        self.process.wait()
    }

    fn log(&mut self) -> io::Result<String> {
        self.log.rewind()?;
        Ok(io::read_to_string(&self.log)?.trim_end().to_owned())
    }
}

impl Drop for PrivateServer {
    fn drop(&mut self) {
        let _ = self.terminate();
    }
}

#[allow(unsafe_code)]
fn end_with_parent(command: &mut Command) {
    let ask = || Ok(set_parent_process_death_signal(Some(Signal::TERM))?);
    // SAFETY: between fork and exec this makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(ask) };
}
