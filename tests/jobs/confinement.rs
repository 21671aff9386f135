//! A task has its submitter's rights and no more, and only until its job ends.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::process::Command;

use compute::runtime::Phase;

use super::{Job, Site};
use crate::harness::{Cluster, stdout_of, wait_until};

/// Defines `try NAME COMMAND...`, which prints the name if the command works.
const TRY: &str = r#"try() { name=$1; shift; "$@" > /dev/null 2>&1 && echo "$name"; true; }
[ "$mapreduce_task_partition" = 0 ] || exit 0
"#;

impl Site {
    /// The home of a new user who is not an admin.
    fn add_user(&self, name: &str) -> std::path::PathBuf {
        let (home, invitation) = (self.cluster.path(name), self.cluster.run(["cluster", "invite", "user", name]));
        stdout_of(
            self.cluster.sengi(["cluster", "join", invitation.trim()]).env("SENGI_HOME", &home).output().unwrap(),
        );
        home
    }

    fn words_in(&self, output: &str) -> Vec<String> {
        self.cluster.run(["fs", "cat", &format!("{output}/part-*")]).split_whitespace().map(String::from).collect()
    }
}

fn as_user(mut command: Command, home: &std::path::Path) -> Command {
    command.env("SENGI_HOME", home);
    command
}

fn refusal(mut command: Command) -> String {
    let output = command.output().unwrap();
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_task_reaches_neither_keys_nor_blocks_nor_other_tasks_nor_the_daemons() {
    let site = Site::start(Cluster::builder().datanodes(1).set("runner.slots = 4"));
    let neighbour = Job::start(site.command("/other", &[], "echo private > note; hold", ""));
    site.held(&neighbour, Phase::Map);
    let note = site.task_files().into_iter().find(|path| path.ends_with("note")).unwrap();
    let (node, home) = (site.cluster.datanode(0), site.cluster.home());
    let mut stored = walkdir::WalkDir::new(node.dir.join("data/blocks")).into_iter().flatten();
    let block = stored.find(|entry| entry.file_type().is_file()).unwrap().into_path();
    let (key, credentials, elsewhere) =
        (node.dir.join("node.pem"), home.join("user.pem"), site.cluster.write("tool", "x"));
    assert!(key.is_file() && credentials.is_file());
    let (pid, socket) = (node.pid.unwrap(), format!("sengi-test-{}", std::process::id()));
    let _listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&socket).unwrap()).unwrap();
    let mapper = format!(
        r#"{TRY}
        try node-key cat {key:?}
        try credentials cat {credentials:?}
        try block cat {block:?}
        try other-task cat {note:?}
        try link-to-key ln {key:?} stolen
        try through-proc cat /proc/{pid}/root{key:?}
        try daemon-environment cat /proc/{pid}/environ
        try signal kill -0 {pid}
        try abstract-socket python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect("\0{socket}")'
        try write-host-file cp /dev/null {elsewhere:?}
        try write-shipped-file cp /dev/null map.sh
        try read-host-file cat {elsewhere:?}
        try interpreter python3 -c 'import multiprocessing; multiprocessing.Lock()'
        try own-files touch file "$TMPDIR/file""#
    );
    site.submit(&[], &mapper, "").finish().unwrap();
    assert_eq!(site.words_in("/out"), ["read-host-file", "interpreter", "own-files"]);
}

#[test]
fn no_secret_is_in_a_tasks_environment_or_in_a_log() {
    let site = Site::start(Cluster::builder().datanodes(1));
    site.cluster.datanode(0).kill();
    stdout_of(site.cluster.sengi(["cluster", "up"]).env("DAEMON_SECRET", "hunter2").output().unwrap());
    let mut command = site.command("/out", &[], r#"env; cp "$SENGI_HOME/token" "$GATE/token""#, "");
    command.env("CLIENT_SECRET", "hunter2");
    let said = Job::start(command).finish().unwrap();
    let token = std::fs::read_to_string(site.gate.path().join("token")).unwrap();
    let environment = site.words_in("/out").concat();
    assert!(environment.contains("PATH="));
    for text in [environment, said, site.cluster.datanode(0).log(), site.cluster.leader().log()] {
        assert!(!text.contains("hunter2") && !text.contains(&token), "{text}");
    }
}

#[test]
fn a_task_acts_as_its_submitter_until_the_job_ends() {
    let site = Site::start(Cluster::builder().datanodes(1));
    let ann = site.add_user("ann");
    site.cluster.run(["fs", "put", "in/0", "/private"]);
    site.cluster.run(["fs", "chmod", "600", "/private"]);
    let mapper = format!(
        r#"{TRY}
        try read-private hadoop fs -cat /private
        try write-root hadoop fs -mkdir /made
        try submit mapred streaming -input /in -output again -mapper cat
        try read-input hadoop fs -cat /in/0
        try write-home hadoop fs -mkdir made
        cp -r "$SENGI_HOME" "$GATE/home""#
    );
    Job::start(as_user(site.command("/user/ann/out", &[], &mapper, ""), &ann)).finish().unwrap();
    assert_eq!(site.words_in("/user/ann/out"), ["read-input", "write-home"]);
    let owners = site.cluster.run(["fs", "stat", "%u", "/user/ann/out", "/user/ann/out/*"]);
    assert!(owners.lines().all(|owner| owner == "ann"), "{owners}");
    assert_eq!(
        site.cluster.run(["fs", "stat", "%g", "/user/ann/out"]),
        site.cluster.run(["fs", "stat", "%g", "/user/ann"])
    );
    let said = refusal(as_user(site.cluster.sengi(["fs", "cat", "/in/0"]), &site.gate.path().join("home")));
    assert!(said.contains("token"), "{said}");
}

#[test]
fn output_goes_only_where_the_submitter_may_write() {
    let site = Site::start(Cluster::builder().datanodes(1));
    let ann = site.add_user("ann");
    assert!(refusal(as_user(site.command("/out", &[], "cat", ""), &ann)).contains("Permission denied"));

    site.cluster.run(["fs", "mkdir", "/open"]);
    site.cluster.run(["fs", "chmod", "777", "/open"]);
    let mut job = Job::start(as_user(site.command("/open/out", &[], "cat; hold", ""), &ann));
    site.cluster.run(["fs", "chmod", "755", "/open"]);
    site.open_gate();
    assert!(job.finish().unwrap_err().contains("Permission denied"));
    assert!(!site.exists("/open/out"));
}

#[test]
fn only_its_owner_or_an_admin_sees_a_jobs_logs_or_kills_it() {
    let site = Site::start(Cluster::builder().datanodes(1));
    let (ann, bob) = (site.add_user("ann"), site.add_user("bob"));
    let mut job = Job::start(as_user(site.command("/user/ann/out", &[], "echo private >&2; hold", ""), &ann));
    let attempt = site.wait_for_attempt(&job, |attempt| attempt.has_log).id.to_string();
    for [verb, id] in [["status", &job.id], ["logs", &job.id], ["logs", &attempt], ["kill", &job.id]] {
        assert!(refusal(as_user(site.cluster.sengi(["job", verb, id]), &bob)).contains("Permission denied"));
    }
    let staging = format!("/.sengi/jobs/{}", job.id);
    assert!(refusal(as_user(site.cluster.sengi(["fs", "ls", &staging]), &bob)).contains("Permission denied"));
    assert!(
        stdout_of(as_user(site.cluster.sengi(["job", "logs", &job.id]), &ann).output().unwrap()).contains("private")
    );
    site.cluster.run(["job", "kill", &job.id]);
    assert!(job.finish().unwrap_err().contains("killed"));
}

#[test]
fn an_archive_that_leads_outside_fails_its_job() {
    let site = Site::start(Cluster::builder().datanodes(1));
    std::os::unix::fs::symlink(site.cluster.home(), site.cluster.path("way-out")).unwrap();
    stdout_of(site.cluster.command("tar").args(["cf", "bad.tar", "way-out"]).output().unwrap());
    let said = site.cluster.fail(["run", "wordcount", "-archives", "bad.tar", "/in", "/out"]);
    assert!(said.contains("leads outside the archive"), "{said}");
    assert!(!site.exists("/out"));
}

#[test]
fn shared_memory_is_each_workers_own() {
    let site = Site::start(Cluster::builder());
    let host = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
    let mine = host.path().with_extension("task");
    let mapper = format!("[ ! -e {} ] && touch {} && cat", host.path().display(), mine.display());
    site.submit(&[], &mapper, "").finish().unwrap();
    assert!(!mine.exists());
}

#[test]
fn a_users_task_reads_only_the_installations_in_the_home_of_its_nodes_user() {
    let site = Site::start(Cluster::builder().datanodes(1));
    let [diary, library, _] =
        ["diary", "tool/lib/code", "tool/bin/run"].map(|name| site.cluster.write(format!("operator/{name}"), "x"));
    site.cluster.datanode(0).kill();
    let search = format!("{}:{}", site.cluster.path("operator/tool/bin").display(), std::env::var("PATH").unwrap());
    let mut up = site.cluster.sengi(["cluster", "up"]);
    stdout_of(up.env("HOME", site.cluster.path("operator")).env("PATH", search).output().unwrap());
    let mapper = format!("{TRY}\ntry diary cat {diary:?}\ntry library cat {library:?}");
    Job::start(as_user(site.command("/user/ann/out", &[], &mapper, ""), &site.add_user("ann"))).finish().unwrap();
    assert_eq!(site.words_in("/user/ann/out"), ["library"]);
    site.submit(&[], &mapper, "").finish().unwrap();
    assert_eq!(site.words_in("/out"), ["diary", "library"]);
}

#[test]
fn revoking_a_user_kills_their_jobs() {
    let site = Site::start(Cluster::builder().datanodes(1));
    let job = Job::start(as_user(site.command("/user/ann/out", &[], "hold", ""), &site.add_user("ann")));
    site.held(&job, Phase::Map);
    site.cluster.run(["cluster", "revoke", "ann"]);
    wait_until("the job to be killed", || site.status(&job.id)["state"] == "killed");
    site.wait_until_clean();
}
