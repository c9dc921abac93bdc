//! How much memory this process may use, from which the default limits follow.
//!
//! The service's unit hides /proc/meminfo, without which the `sysinfo` crate reports nothing.

use std::fs;
use std::path::Path;

/// The machine's memory or the limit of this process's cgroup, whichever is less, in bytes.
pub fn available() -> usize {
    let bytes = cgroup_limit(Path::new("/")).unwrap_or(u64::MAX).min(installed());
    bytes.try_into().unwrap_or(usize::MAX)
}

#[cfg(target_os = "linux")]
fn installed() -> u64 {
    let system = rustix::system::sysinfo();
    (system.totalram as u64).saturating_mul(system.mem_unit.into())
}

#[cfg(not(target_os = "linux"))]
fn installed() -> u64 {
    u64::MAX
}

/// The lowest limit of the cgroup and its ancestors. A container may be told its cgroup's path on
/// the host, yet have that cgroup mounted as the top one, so missing folders are passed over.
fn cgroup_limit(root: &Path) -> Option<u64> {
    let memberships = fs::read_to_string(root.join("proc/self/cgroup")).ok()?;
    let limit_of = |membership: &str| {
        let (controllers, cgroup) = membership.split_once(':')?.1.split_once(':')?;
        let (mount, files): (_, &[_]) = match controllers {
            // Version 2. Above `memory.high` the process is slowed to a crawl.
            "" => ("sys/fs/cgroup", &["memory.max", "memory.high"]),
            _ if controllers.split(',').any(|name| name == "memory") => {
                ("sys/fs/cgroup/memory", &["memory.limit_in_bytes"])
            }
            _ => return None,
        };
        let mount = root.join(mount);
        let folders = Path::new(cgroup.trim_start_matches('/')).ancestors();
        let paths = folders.flat_map(|folder| files.iter().map(move |file| folder.join(file)));
        // "max" stands for no limit, and does not parse.
        paths.filter_map(|it| fs::read_to_string(mount.join(it)).ok()?.trim().parse().ok()).min()
    };
    memberships.lines().filter_map(limit_of).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit(memberships: &str, files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        let write = |path: &str, text: &str| {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        };
        write("proc/self/cgroup", memberships);
        files.iter().for_each(|(path, text)| write(&format!("sys/fs/cgroup/{path}"), text));
        cgroup_limit(root.path())
    }

    #[test]
    fn the_lowest_limit_on_the_way_to_the_top_counts() {
        let files = [("a/b/memory.max", "max"), ("a/memory.max", "500"), ("c/memory.max", "1")];
        assert_eq!(limit("0::/a/b", &files), Some(500));
        assert_eq!(limit("0::/", &[("memory.max", "500"), ("memory.high", "400")]), Some(400));
        assert_eq!(limit("0::/a", &[("a/memory.max", "max")]), None);
    }

    #[test]
    fn version_1_is_read_on_a_host_and_in_a_container() {
        let memberships = "5:cpu:/other\n4:memory:/docker/1\n0::/";
        for file in ["memory/docker/1/memory.limit_in_bytes", "memory/memory.limit_in_bytes"] {
            let files = [(file, "500"), ("memory/other/memory.limit_in_bytes", "1")];
            assert_eq!(limit(memberships, &files), Some(500));
        }
    }
}
