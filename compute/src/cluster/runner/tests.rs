use std::sync::Arc;

use client::Client;
use wire::{Error, Namenodes, NodeId, Peer, Result, Role, TestNetwork, Token};

use super::job::HostedJob;
use super::{Host, Runner, RunnerSettings, shuffle};
use crate::cluster::AttemptId;
use crate::cluster::protocol::jobs::Code;
use crate::cluster::protocol::runners::Ticket;
use crate::cluster::protocol::shuffle::{Pass, ReadOutput};
use crate::runtime::output_path;

fn runner_in(directory: &std::path::Path, network: &TestNetwork) -> Arc<Runner> {
    let path = |name| directory.join(name);
    let host = Host {
        node: NodeId(1),
        address: "localhost:1".parse().unwrap(),
        rack: String::new(),
        directory: path("work"),
        guest: path("guest"),
        socket: path("socket"),
        commands: path("commands"),
        secrets: Vec::new(),
    };
    let client = Client::new(Namenodes::new(network.client("node", Role::Datanode), []));
    Arc::new(Runner::new(RunnerSettings::default(), host, client).unwrap())
}

fn hosted(runner: &Arc<Runner>, pass: Pass) -> Arc<HostedJob> {
    let code = Code { spec: Default::default(), files: Default::default(), binary: None };
    let ticket = Arc::new(Ticket {
        user: wire::namenode::User { name: "ann".into(), admin: false },
        pass,
        token: Token::random(),
        code,
        maps: 1,
    });
    HostedJob::new(runner, ticket, tokio::sync::mpsc::channel(1).0)
}

async fn read(peer: &Peer, pass: Pass, map: AttemptId) -> Result<bytes::Bytes> {
    peer.open(&ReadOutput { pass, map, range: 1..4 }).await?.1.bytes(3).await
}

#[tokio::test]
async fn map_output_is_served_only_against_its_jobs_pass_and_never_through_a_link() {
    let (network, directory) = (TestNetwork::new(), tempfile::tempdir().unwrap());
    let path = |name| directory.path().join(name);
    let runner = runner_in(directory.path(), &network);
    let map: AttemptId = "attempt_1_0001_m_000000_0".parse().unwrap();
    let (pass, linked) = (Pass::issue(map.job), AttemptId { number: 1, ..map });
    let job = hosted(&runner, pass);
    std::fs::create_dir_all(job.scratch()).unwrap();
    std::fs::write(output_path(&job.scratch(), map), "output").unwrap();
    std::fs::write(path("key"), "secret").unwrap();
    std::os::unix::fs::symlink(path("key"), output_path(&job.scratch(), linked)).unwrap();
    runner.jobs.lock().insert(map.job, job);

    let address = network.serve(Role::Datanode, shuffle::router(&runner));
    let peer = network.client("ann", Role::Admin).peer(&address, Role::Datanode);
    assert_eq!(read(&peer, pass, map).await.unwrap(), "utp");
    assert!(matches!(read(&peer, Pass::issue(map.job), map).await, Err(Error::PermissionDenied { .. })));
    assert!(matches!(read(&peer, pass, linked).await, Err(Error::Io(_))));
    runner.jobs.lock().clear();
    assert!(matches!(read(&peer, pass, map).await, Err(Error::PermissionDenied { .. })));
}

#[tokio::test]
async fn a_job_that_could_not_be_set_up_is_tried_again_by_its_next_attempt() {
    let (network, directory) = (TestNetwork::new(), tempfile::tempdir().unwrap());
    let job = hosted(&runner_in(directory.path(), &network), Pass::issue("job_1_0001".parse().unwrap()));
    let failure = format!("{:#}", job.prepared().await.err().unwrap());
    assert!(failure.contains("credentials"), "{failure}");
    std::fs::write(directory.path().join("guest"), "").unwrap();
    job.prepared().await.unwrap();
}
