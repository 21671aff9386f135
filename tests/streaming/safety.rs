//! A job writes nothing outside its own directories, and learns no secret of the node or the submitter.

use super::Desk;
use crate::harness::{Cluster, stdout_of};

#[test]
fn archives_and_names_cannot_reach_outside_the_task_directory() {
    let desk = Desk::new("a\n");
    desk.write("marker", "untouched").write(
        "pack.py",
        r#"
import io, os, tarfile, zipfile
marker = os.path.abspath("marker")
climb = "../" * 20 + marker[1:]
for archive, name in [("absolute.zip", marker), ("climbing.zip", climb)]:
    with zipfile.ZipFile(archive, "w") as packed:
        packed.writestr(zipfile.ZipInfo(name), "changed")
with tarfile.open("linked.tar", "w") as packed:
    link, through = tarfile.TarInfo("link"), tarfile.TarInfo("link/marker")
    link.type, link.linkname, through.size = tarfile.SYMTYPE, os.getcwd(), 7
    packed.addfile(link)
    packed.addfile(through, io.BytesIO(b"changed"))
"#,
    );
    desk.shell("python3 pack.py");
    for archive in ["absolute.zip", "climbing.zip", "linked.tar"] {
        desk.refuse(&format!("-mapper cat -archives {archive}"), &[archive]);
    }
    desk.refuse("-mapper cat -files 'in#../marker'", &["#name"]);
    assert_eq!(std::fs::read_to_string(desk.local("marker")).unwrap(), "untouched");
}

#[test]
fn no_secret_reaches_a_task_or_a_log() {
    let cluster = Cluster::empty();
    stdout_of(cluster.sengi(["cluster", "up", "--datanodes=1"]).env("NODE_PASSWORD", "hush-node").output().unwrap());
    let desk = Desk::on(&cluster, "a\n");
    stdout_of(desk.job("streaming", "-mapper env").env("USER_PASSWORD", "hush-user").output().unwrap());
    let environment = desk.parts();
    assert!(environment.contains("mapreduce_task_id=task_"), "{environment}");
    let status = cluster.status();
    for text in status.namenodes.iter().chain(&status.datanodes).map(|node| node.log()).chain([environment]) {
        assert!(!["hush-", "PRIVATE KEY", "TOKEN="].iter().any(|secret| text.contains(secret)), "{text}");
    }
}

#[test]
fn a_conf_file_cannot_pull_in_another_file() {
    let desk = Desk::new("a\n");
    let property = "<configuration><property><name>a</name><value>&e;</value></property></configuration>";
    desk.write("job.xml", format!("<!DOCTYPE c [<!ENTITY e SYSTEM 'in'>]>{property}"));
    desk.refuse("-mapper env -conf job.xml", &["entities are not supported"]);
}

#[test]
fn a_command_has_a_tmp_of_its_own_that_opens_nothing_of_the_hosts() {
    let desk = Desk::new("");
    let beside = tempfile::tempdir_in("/tmp").unwrap();
    std::fs::write(beside.path().join("file"), "seen\n").unwrap();
    std::os::unix::fs::symlink(desk.cluster.home(), beside.path().with_extension("link")).unwrap();
    let (beside, home) = (beside.path().display(), desk.cluster.home());
    let script = format!(
        "cat {beside}/file; echo own >{beside}.own; cat {beside}.own; touch {beside}/new
         for dir in {home} {beside}.link; do cat $dir/*/node.pem $dir/*/data/*.toml; ls $dir/*/data/blocks; done; true",
        home = home.display()
    );
    let parts = desk.write("probe.sh", script).stream("-file probe.sh -mapper probe.sh -reducer NONE");
    std::fs::remove_file(format!("{beside}.link")).unwrap();
    assert_eq!(parts, "seen\t\nown\t\n");
    assert!(![".own", "/new"].iter().any(|name| std::fs::exists(format!("{beside}{name}")).unwrap()));
}
