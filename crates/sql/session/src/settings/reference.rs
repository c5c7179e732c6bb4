//! The texts that are made from the declarations: a new directory's file, and the reference page.

use super::declarations::{SETTINGS, Scope, Setting};
use super::files::{self, MAIN_FILE};
use super::tuning::{FIXED, TUNING};
use super::{Config, Values, all, syntax};
use std::fmt::Write;
use std::io;
use std::path::Path;

/// The defaults that `Config::default` measures.
const MEASURED: [(&str, &str); 2] = [
    ("shared_buffers", "a quarter of the machine's or container's memory"),
    ("worker_threads", "one for each core"),
];

const GROUPS: [(Scope, &str); 5] = [
    (Scope::Postmaster, "Changed by a restart"),
    (Scope::Sighup, "Changed by a reload"),
    (Scope::Superuser, "Changed by a reload, or by a superuser's SET"),
    (Scope::User, "Changed by a reload, or by anyone's SET"),
    (Scope::Internal, "Read-only"),
];

const FILE_HEADING: &str = "\
# Unlatch's settings, in PostgreSQL's syntax. Each is shown with its default: remove the # to change it.
#
#     name = value    # A value with spaces or commas needs 'single quotes'.
#
# Sizes are in B, kB, MB, GB or TB, and times in us, ms, s, min, h or d. The last line for a setting wins.
# `include`, `include_if_exists` and `include_dir` read other files.
#
# To reload, send the server SIGHUP, or run SELECT pg_reload_conf(). A file with a mistake changes
# nothing, and the log names the line. ALTER SYSTEM and `-c` outrank this file.
";

const PAGE_HEADING: &str = "\
# Settings

<!-- `make settings` writes this page from the declarations in crates/sql/session/src/settings. -->

Settings have PostgreSQL's names and units wherever they mean the same.
[Running the server](running.md#configuration) says how to change them.
";

fn among(settings: &'static [Setting]) -> impl Iterator<Item = &'static Setting> {
    all().filter(|&it| settings.as_ptr_range().contains(&std::ptr::from_ref(it)))
}

fn declared_in(scope: Scope) -> impl Iterator<Item = &'static Setting> {
    among(SETTINGS).filter(move |it| it.scope == scope)
}

fn measured(setting: &Setting) -> Option<&'static str> {
    MEASURED.iter().find(|it| it.0 == setting.name).map(|it| it.1)
}

/// The words that a setting takes, if it takes only some.
fn choices(setting: &Setting) -> Option<String> {
    let description = Some((setting.describe)("")).filter(|it| it.kind == "enum")?;
    let words: Vec<_> = description.choices.iter().map(|word| as_value(word)).collect();
    (words.len() > 1).then(|| words.join(", "))
}

fn as_value(text: &str) -> String {
    let is_plain =
        !text.is_empty() && text.chars().all(|it| it.is_ascii_alphanumeric() || "_.-".contains(it));
    if is_plain { text.to_owned() } else { syntax::quote(text) }
}

impl Config {
    /// Gives a directory a commented `postgresql.conf`, unless it has one.
    pub fn write_sample_file(directory: &Path) -> io::Result<()> {
        let file = directory.join(MAIN_FILE);
        if file.symlink_metadata().is_ok() { Ok(()) } else { files::replace_file(&file, &sample()) }
    }

    /// The text of `docs/settings.md`.
    pub fn reference_page() -> String {
        let (mut page, defaults) = (PAGE_HEADING.to_owned(), Values::default());
        for (scope, title) in GROUPS {
            let context = scope.name();
            _ = write!(page, "\n## {title}\n\nIn `pg_settings`, their context is `{context}`.\n\n");
            page += "| Setting | Default | Meaning |\n|---|---|---|\n";
            for setting in declared_in(scope) {
                let default = match (measured(setting), (setting.show)(&defaults)) {
                    (Some(rule), _) => rule.to_owned(),
                    (_, text) if text.is_empty() => text,
                    (_, text) => format!("`{text}`"),
                };
                let choices = choices(setting).map_or(String::new(), |it| format!(" One of {it}."));
                let Setting { name, description, .. } = setting;
                _ = writeln!(page, "| `{name}` | {default} | {description}{choices} |");
            }
        }
        page += "\n## Accepted, without effect\n\nThese tune parts of PostgreSQL that Unlatch lacks, and cannot \
            change a result. They are checked and shown.\nThe log lists those that the server is given.\n\n";
        page += &name_list(TUNING);
        page += "\n## Accepted only where they ask for nothing\n\nThese would change a result or a promise. \
            A value that Unlatch cannot honour fails with 0A000.\n\n";
        page + &name_list(FIXED)
    }
}

fn name_list(settings: &'static [Setting]) -> String {
    let names: Vec<_> = among(settings).map(|it| format!("`{}`", it.name)).collect();
    names.chunks(4).map(|row| row.join(", ")).collect::<Vec<_>>().join(",\n") + ".\n"
}

fn sample() -> String {
    let (mut text, defaults) = (FILE_HEADING.to_owned(), &super::loading::DEFAULTS);
    for (scope, title) in GROUPS.into_iter().filter(|it| it.0 != Scope::Internal) {
        _ = writeln!(text, "\n\n# ---- {title} ----");
        for setting in declared_in(scope).filter(|it| !crate::identity::is_identity(it.name)) {
            _ = writeln!(text, "\n# {}", setting.description);
            text.extend(measured(setting).map(|rule| format!("# The default is {rule}.\n")));
            text.extend(choices(setting).map(|words| format!("# One of {words}.\n")));
            _ = writeln!(text, "#{} = {}", setting.name, as_value(&(setting.show)(defaults)));
        }
    }
    text
}
