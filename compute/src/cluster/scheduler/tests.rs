use client::Client;
use wire::{Error, Namenodes, NodeId, Role, TestNetwork, Timestamp};

use super::history::History;
use super::{Scheduler, store};
use crate::cluster::plan::Offer;
use crate::cluster::protocol::jobs::{Source, Submission};
use crate::cluster::protocol::runners::Attach;
use crate::cluster::protocol::{decode, encode};
use crate::cluster::{AttemptId, AttemptState, AttemptStatus};
use crate::runtime::JobState;

#[tokio::test]
async fn only_a_datanode_is_given_tasks() {
    let network = TestNetwork::new();
    let client = Client::new(Namenodes::new(network.client("namenode", Role::Namenode), []));
    let address = network.serve(Role::Namenode, Scheduler::start(client, tokio::sync::watch::channel(None).1).0);
    let offer = Offer { rack: String::new(), cores: 1, slots: 1, memory: 1, unconfined: None };
    let attach = Attach { node: NodeId(1), address: address.clone(), offer };
    for role in [Role::User, Role::Admin, Role::Guest, Role::Datanode] {
        let reply = network.client("ann", role).peer(&address, Role::Namenode).call(&attach).await;
        assert_eq!(matches!(reply, Err(Error::PermissionDenied { .. })), role != Role::Datanode, "{role:?}");
    }
}

#[test]
fn the_first_format_of_a_stored_job_still_reads() {
    let status = br#"{"admin":false,"nonce":7,"status":{"output":"/out","counters":{"G":{"n":2}},"failure":null,
        "summary":{"id":"job_1_0002","name":"n","user":"ann","state":"running","submitted":5,"finished":null,"maps":1,
        "local_maps":0,"reduces":1,"map_progress":{"done":0,"running":0,"fraction":0.0},
        "reduce_progress":{"done":0,"running":0,"fraction":0.0}}}}"#;
    let job = store::parse_job("key", &[&[1], &status[..]].concat()).unwrap();
    assert_eq!((job.status.summary.state, job.status.counters.get(("G", "n"))), (JobState::Running, 2));
    assert!(store::parse_job("key", &[&[2], &status[..]].concat()).is_err());

    let spec = b"\x01n\x04sort\x01\x03/in\x04/out\x02\x01\x01k\x01v\x01\x01s\x00\x01l\x01\x01\x09";
    let files = [&b"\x01\x01l"[..], &[3; 32], b"\x01\x02\x00\x02hi\x00"].concat();
    let splits = b"\x01\x00\x03/in\x01\x08\x09\x01\x07\x04\x05\x01\x06\x01\x06\x01r";
    let stored = [&spec[..], &files, splits].concat();
    let submission: Submission = decode(&stored).unwrap();
    assert_eq!((submission.code.spec.reducers, submission.splits[0].0.to_string()), (2, "/in:4+5".to_owned()));
    assert!(matches!(&submission.code.files["l"].source, Source::Inline(bytes) if bytes == "hi"));
    assert_eq!(encode(&submission), stored);
}

#[test]
fn a_thinned_history_keeps_the_failure_longest() {
    let attempt = |index: u32| AttemptStatus {
        id: format!("attempt_1_0001_m_{index}_0").parse::<AttemptId>().unwrap(),
        node: NodeId(1),
        state: if index == 99 { AttemptState::Failed } else { AttemptState::Succeeded },
        locality: None,
        backup: false,
        started: Timestamp(index.into()),
        ended: None,
        fraction: 1.0,
        input: None,
        message: String::new(),
        has_log: true,
    };
    let attempts: Vec<_> = (0..100).map(attempt).collect();
    let mut history =
        History { logs: attempts.iter().map(|attempt| (attempt.id, "x".repeat(1000))).collect(), attempts };
    while history.logs.len() > 1 {
        history.thin();
    }
    assert!(history.logs.contains_key(&attempt(99).id));
    assert!(history.attempts.iter().all(|attempt| attempt.has_log == history.logs.contains_key(&attempt.id)));
}
