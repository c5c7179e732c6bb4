//! How much memory the system lets this process have.

use rustix::process::{Resource, getrlimit};
use std::path::Path;

/// The least of the machine's memory, the limits of the process's control groups, and half of
/// [`address_space`]: stacks and the allocator's reserves take far more of that than of memory.
pub fn usable_bytes() -> Option<u64> {
    let machine = first_number(Path::new("/proc/meminfo")).map(|kilobytes| kilobytes << 10);
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let group = group_limit(Path::new("/sys/fs/cgroup"), &groups);
    [machine, group, address_space().map(|bytes| bytes / 2)].into_iter().flatten().min()
}

/// What `ulimit -v` and `ulimit -d` allow, if either is set. Allocates nothing.
pub fn address_space() -> Option<u64> {
    [Resource::As, Resource::Data].into_iter().filter_map(|it| getrlimit(it).current).min()
}

/// The least limit from the process's own group up to the root, in either version of the hierarchy.
/// A container may see its own group as the root, under a path that is not there.
fn group_limit(mount: &Path, groups: &str) -> Option<u64> {
    let limit = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (root, files): (_, &[&str]) = match controllers {
            "" => (mount.to_owned(), &["memory.max", "memory.high"]),
            _ if controllers.split(',').any(|it| it == "memory") => {
                (mount.join("memory"), &["memory.limit_in_bytes"])
            }
            _ => return None,
        };
        let levels = Path::new(group.trim_start_matches('/')).ancestors().map(|it| root.join(it));
        let paths = levels.flat_map(|level| files.iter().map(move |file| level.join(file)));
        paths.filter_map(|path| first_number(&path)).min()
    };
    groups.lines().filter_map(limit).min()
}

fn first_number(path: &Path) -> Option<u64> {
    std::fs::read_to_string(path).ok()?.split_whitespace().find_map(|word| word.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_limit_above_the_process_counts() {
        let mount = tempfile::tempdir().unwrap();
        for (path, text) in [
            ("a/memory.max", "300\n"),
            ("a/b/memory.max", "max\n"),
            ("c/memory.high", "100\n"),
            ("memory/memory.limit_in_bytes", "900\n"),
            ("memory/a/b/memory.limit_in_bytes", "200\n"),
        ] {
            let path = mount.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let limit = |groups| group_limit(mount.path(), groups);
        assert_eq!(limit("0::/a/b\n"), Some(300));
        assert_eq!(limit("0::/c\n"), Some(100));
        assert_eq!(limit("0::/\n"), None);
        assert_eq!(limit("5:cpu:/c\n4:memory:/a/b\n0::/\n"), Some(200));
        assert_eq!(limit("4:memory:/docker/unseen\n"), Some(900));
    }
}
