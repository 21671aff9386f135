//! Lets the leader bring back a datanode that knows only namenodes which have since died or moved.

use std::time::Duration;

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};

use crate::namenode::{GetCluster, Liveness};
use crate::{Address, Caller, Error, Namenodes, Role, Router, call};

const PERIOD: Duration = Duration::from_millis(500);
/// Most nodes find a new leader themselves within this time.
const SILENCE: Duration = Duration::from_millis(400);
/// Each takes a handshake, and a thousand of those would stall the namenode.
const AT_ONCE: usize = 32;

/// Only a hint: the datanode checks the certificate at that address as it would any namenode's.
#[derive(Deserialize, Serialize)]
struct Beckon {
    leader: Address,
}
call!("enrolment.beckon": Beckon => (), deadline = Duration::from_secs(1), max_frame = 1024);

/// Keeps telling each datanode that is not live to call `leader`. Run it on the leader, for as long as it leads.
pub async fn call_strays(namenodes: &Namenodes, leader: &Address) {
    let beckon = Beckon { leader: leader.clone() };
    loop {
        let datanodes = namenodes.call(&GetCluster).await.map(|report| report.datanodes).unwrap_or_default();
        let strays = datanodes.iter().filter(|node| node.liveness != Liveness::Live && node.silent_for >= SILENCE);
        let mut strays: Vec<_> = strays.map(|stray| &stray.location.address).collect();
        fastrand::shuffle(&mut strays);
        let peers: Vec<_> =
            strays.into_iter().take(AT_ONCE).map(|stray| namenodes.endpoint().peer(stray, Role::Datanode)).collect();
        // Most of them are simply down, so failures are expected.
        join_all(peers.iter().map(|peer| peer.call(&beckon))).await;
        tokio::time::sleep(PERIOD).await;
    }
}

/// A datanode's side, which turns `namenodes` towards the leader.
pub fn router(namenodes: Namenodes) -> Router {
    Router::new().on_with(namenodes, |namenodes, caller: Caller, Beckon { leader }| async move {
        if caller.identity.role != Role::Namenode {
            return Err(Error::PermissionDenied { user: caller.identity.name, action: "act as a namenode".into() });
        }
        namenodes.follow(&leader);
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::TestNetwork;

    #[tokio::test]
    async fn only_a_namenode_can_point_a_datanode_at_a_leader() {
        let network = TestNetwork::new();
        let namenodes = Namenodes::new(network.client("datanode", Role::Datanode), []);
        let (datanode, leader) =
            (network.serve(Role::Datanode, router(namenodes.clone())), network.serve(Role::Namenode, Router::new()));
        for role in [Role::Guest, Role::User, Role::Admin, Role::Datanode, Role::Namenode] {
            let peer = network.client("caller", role).peer(&datanode, Role::Datanode);
            assert_eq!(peer.call(&Beckon { leader: leader.clone() }).await.is_ok(), role == Role::Namenode);
            assert_eq!(namenodes.addresses().contains(&leader), role == Role::Namenode);
        }
    }
}
