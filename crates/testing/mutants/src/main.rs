//! Proves that the tests bite: `mutants [PART_OF_A_NAME]...` removes each guard in [`table`] from
//! a copy of the source, and expects its test to fail. The product has no switches for this.

mod table;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Output};
use std::{fs, io};

/// What a build needs, from the workspace's root.
const SOURCES: [&str; 5] = ["Cargo.toml", "Cargo.lock", "rust-toolchain.toml", ".cargo", "crates"];

pub struct Mutation {
    name: &'static str,
    /// From the workspace's root.
    file: &'static str,
    /// Occurs in the file exactly once.
    old: &'static str,
    new: &'static str,
    caught_by: Test,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Test {
    environment: &'static [(&'static str, &'static str)],
    /// For `cargo test`, separated by spaces.
    arguments: &'static str,
}

impl Mutation {
    fn apply(&self, source: &str) -> io::Result<String> {
        match source.matches(self.old).count() {
            1 => Ok(source.replace(self.old, self.new)),
            count => Err(io::Error::other(format!("{}: its text occurs {count} times", self.name))),
        }
    }

    /// The test's complaint, or none if it passed.
    fn try_in(&self, copy: &Path) -> io::Result<Option<String>> {
        let file = copy.join(self.file);
        let source = fs::read_to_string(&file)?;
        fs::write(&file, self.apply(&source)?)?;
        let outcome = self.caught_by.run(copy);
        fs::write(&file, source)?;
        outcome
    }
}

impl Test {
    fn cargo(&self, copy: &Path, options: &[&str]) -> io::Result<Output> {
        let mut cargo = Command::new("cargo");
        cargo.current_dir(copy).env_remove("CARGO_TARGET_DIR").env("RUST_BACKTRACE", "0");
        cargo.envs(self.environment.iter().copied()).args(["test", "--quiet"]);
        cargo.args(options).args(self.arguments.split(' ')).output()
    }

    /// The complaint, if it fails. Code that does not compile proves nothing, and is an error.
    fn run(&self, copy: &Path) -> io::Result<Option<String>> {
        let build = self.cargo(copy, &["--no-run"])?;
        if !build.status.success() {
            return Err(io::Error::other(String::from_utf8_lossy(&build.stderr)));
        }
        let test = self.cargo(copy, &[])?;
        let output = String::from_utf8_lossy(&[test.stdout, test.stderr].concat()).into_owned();
        let complaint = output.lines().skip_while(|line| !line.contains("panicked at")).nth(1);
        let complaint = complaint.unwrap_or("the test died").chars().take(120).collect();
        Ok((!test.status.success()).then_some(complaint))
    }
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..")
}

/// Leaves equal files alone, so that Cargo rebuilds little.
fn mirror(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_dir() {
        fs::create_dir_all(to)?;
        for entry in fs::read_dir(from)? {
            let name = entry?.file_name();
            mirror(&from.join(&name), &to.join(&name))?;
        }
    } else if from.exists() && fs::read(to).ok() != Some(fs::read(from)?) {
        fs::write(to, fs::read(from)?)?;
    }
    Ok(())
}

/// Returns how many mutations went unnoticed.
fn run(filters: &[String]) -> io::Result<usize> {
    let copy = root().join("target/mutants");
    fs::create_dir_all(&copy)?;
    SOURCES.iter().try_for_each(|name| mirror(&root().join(name), &copy.join(name)))?;
    if !copy.join(".tools").is_symlink() {
        std::os::unix::fs::symlink(root().join(".tools"), copy.join(".tools"))?;
    }
    let chosen: Vec<_> = table::all()
        .filter(|it| filters.is_empty() || filters.iter().any(|part| it.name.contains(part)))
        .collect();
    if chosen.is_empty() {
        return Err(io::Error::other("no mutation has such a name"));
    }
    let (mut passing, mut missed) = (Vec::new(), 0);
    for mutation in chosen {
        if !passing.contains(&mutation.caught_by) {
            if let Some(complaint) = mutation.caught_by.run(&copy)? {
                return Err(io::Error::other(format!("a test fails unprovoked: {complaint}")));
            }
            passing.push(mutation.caught_by);
        }
        match mutation.try_in(&copy)? {
            Some(complaint) => println!("caught  {}: {complaint}", mutation.name),
            None => {
                println!("MISSED  {}", mutation.name);
                missed += 1;
            }
        }
    }
    Ok(missed)
}

fn main() -> ExitCode {
    match run(&std::env::args().skip(1).collect::<Vec<_>>()) {
        Ok(0) => return ExitCode::SUCCESS,
        Ok(missed) => eprintln!("{missed} mutations went unnoticed"),
        Err(error) => eprintln!("{error}"),
    }
    ExitCode::FAILURE
}

#[test]
fn every_mutation_applies_to_the_source() {
    for mutation in table::all() {
        mutation.apply(&fs::read_to_string(root().join(mutation.file)).unwrap()).unwrap();
    }
}
