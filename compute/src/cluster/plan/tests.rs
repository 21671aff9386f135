use std::collections::BTreeSet;
use std::time::Duration;

use wire::NodeId;

use super::sim::{Sim, offer, rack};
use super::{Cause, Demand, Offer, Shortage};
use crate::cluster::JobId;
use crate::cluster::status::{AttemptState, Locality};
use crate::runtime::Phase;

fn submit(sim: &mut Sim, maps: usize, reducers: u32) -> JobId {
    let demand = sim.demand(maps, reducers);
    sim.submit(demand)
}

fn done(sim: &Sim, job: JobId, phase: Phase) -> u32 {
    sim.planner.jobs[&job].done(phase)
}

fn count(sim: &Sim, job: JobId, wanted: impl Fn(&super::job::Attempt) -> bool) -> usize {
    sim.planner.jobs[&job].attempts().filter(|(_, attempt)| wanted(attempt)).count()
}

#[test]
fn jobs_are_exact_and_leave_nothing_behind_under_random_faults() {
    for seed in 0..300 {
        let mut sim = Sim::new(seed, 2 + seed % 4, offer(1 + seed as u32 % 3));
        sim.random_maps = seed % 2 == 0;
        sim.fails = |random, id, _| id.number < 2 && random.u8(..10) == 0;
        sim.duration =
            |random, _, _| Duration::from_millis(if random.u8(..30) == 0 { 5000 } else { random.u64(1..150) });
        let jobs = [(12, 3), (5, 0), (7, 6)].map(|(maps, reducers)| submit(&mut sim, maps, reducers));
        for _ in 0..8 {
            let (node, until) =
                (NodeId(sim.random.u64(..2 + seed % 4)), sim.now + Duration::from_millis(sim.random.u64(..900)));
            match sim.random.u8(..5) {
                0 => sim.start(node),
                1 => sim.wipe_outputs(node),
                2 => sim.doubt_outputs(node),
                3 if node.0 > 0 => sim.pause(node, true),
                _ => sim.pause(node, false),
            }
            sim.run_until(|sim| sim.now >= until);
        }
        for job in jobs {
            assert!(sim.finish(job).is_ok(), "seed {seed}: {:?}", sim.ended);
        }
        assert!(sim.is_idle(), "seed {seed}");
    }
}

#[test]
fn nearly_all_maps_run_where_their_block_is() {
    for seed in 0..100 {
        let mut sim = Sim::new(seed, 6, offer(2));
        let job = submit(&mut sim, 64, 1);
        sim.finish(job).unwrap();
        let local = count(&sim, job, |attempt| attempt.locality == Some(Locality::Node));
        assert!(local >= 61, "seed {seed}: {local} of 64");
    }
}

#[test]
fn maps_spread_to_the_rack_and_then_anywhere_when_their_holder_is_busy() {
    let mut sim = Sim::new(0, 4, offer(1));
    let mut demand = sim.demand(40, 0);
    demand.maps.iter_mut().for_each(|map| map.hosts = vec![(NodeId(0), rack(NodeId(0)).into())]);
    let job = sim.submit(demand);
    sim.finish(job).unwrap();
    let first = |locality| {
        let attempts = sim.planner.jobs[&job].attempts().filter(|(_, attempt)| attempt.locality == Some(locality));
        attempts.map(|(_, attempt)| attempt.started.as_secs()).min()
    };
    assert_eq!([Locality::Node, Locality::Rack, Locality::Remote].map(first), [Some(0), Some(1), Some(2)]);
}

#[test]
fn a_failing_task_tries_other_nodes_and_then_fails_its_job() {
    let mut sim = Sim::new(0, 5, offer(2));
    sim.fails = |_, id, _| id.task.index == 3;
    let job = submit(&mut sim, 8, 1);
    assert!(matches!(sim.finish(job), Err(Cause::Failed(id)) if id.task.index == 3 && id.number == 3));
    let failed = sim.planner.jobs[&job].attempts().filter(|(_, attempt)| attempt.state == AttemptState::Failed);
    assert_eq!(failed.map(|(_, attempt)| attempt.node).collect::<BTreeSet<_>>().len(), 4);
    assert!(sim.is_idle());
}

#[test]
fn broken_nodes_do_not_use_up_a_tasks_attempts() {
    for seed in 0..20 {
        let mut sim = Sim::new(seed, 20, offer(2));
        sim.fails = |_, _, node| node.0 < 5;
        sim.duration = |_, _, node| Duration::from_millis(if node.0 < 5 { 1 } else { 500 });
        let job = submit(&mut sim, 100, 4);
        assert!(sim.finish(job).is_ok(), "seed {seed}");
    }
}

#[test]
fn finished_reducers_run_again_only_if_a_rerun_map_differs() {
    for random_maps in [false, true] {
        let mut sim = Sim::new(1, 3, offer(1));
        sim.random_maps = random_maps;
        let job = submit(&mut sim, 6, 9);
        sim.run_until(|sim| done(sim, job, Phase::Reduce) >= 1);
        let finished = sim.planner.jobs[&job].winners().last().unwrap();
        sim.start(NodeId(0));
        sim.finish(job).unwrap();
        assert_eq!(sim.planner.jobs[&job].winners().all(|winner| winner != finished), random_maps);
    }
}

#[test]
fn reducers_give_their_slots_to_maps_whose_output_is_lost() {
    let mut sim = Sim::new(0, 2, offer(1));
    let job = submit(&mut sim, 4, 2);
    sim.run_until(|sim| done(sim, job, Phase::Map) == 4);
    sim.wipe_outputs(NodeId(0));
    sim.wipe_outputs(NodeId(1));
    sim.finish(job).unwrap();
    assert!(count(&sim, job, |attempt| attempt.state == AttemptState::Killed) > 0);
}

#[test]
fn output_that_keeps_vanishing_fails_the_job() {
    let mut sim = Sim::new(0, 1, offer(2));
    let job = submit(&mut sim, 1, 1);
    for _ in 0..1000 {
        sim.step();
        sim.wipe_outputs(NodeId(0));
    }
    assert!(matches!(sim.ended[&job], Err(Cause::Lost(_))));
}

#[test]
fn a_backup_overtakes_a_straggler() {
    let mut sim = Sim::new(0, 4, offer(2));
    sim.duration = |_, _, node| Duration::from_millis(if node == NodeId(0) { 100_000 } else { 300 });
    let job = submit(&mut sim, 16, 4);
    assert!(sim.finish(job).unwrap() < Duration::from_secs(10));
    assert_eq!(count(&sim, job, |attempt| attempt.backup), 2);
}

#[test]
fn a_silent_node_costs_its_work_and_under_five_seconds() {
    let run = |pause| {
        let mut sim = Sim::new(0, 5, offer(2));
        let job = submit(&mut sim, 20, 5);
        sim.run_until(|sim| done(sim, job, Phase::Map) >= 18);
        sim.pause(NodeId(2), pause);
        sim.finish(job).unwrap()
    };
    assert!(run(true) < run(false) + Duration::from_secs(5));
}

#[test]
fn a_leftover_reducer_does_not_wait_for_a_wave_of_its_own() {
    for (reducers, at_once) in [(4, 4), (6, 3)] {
        let mut sim = Sim::new(0, 3, offer(2));
        let job = submit(&mut sim, 3, reducers);
        sim.run_until(|sim| done(sim, job, Phase::Map) == 3);
        assert_eq!(sim.planner.jobs[&job].running().count(), at_once);
    }
}

#[test]
fn a_late_job_gets_its_share() {
    let mut sim = Sim::new(0, 4, Offer { cores: 4, ..offer(4) });
    let early = submit(&mut sim, 1000, 0);
    sim.run_until(|sim| done(sim, early, Phase::Map) > 50);
    let late = submit(&mut sim, 1000, 0);
    sim.run_until(|sim| done(sim, late, Phase::Map) > 50);
    assert!((7..=9).contains(&sim.planner.jobs[&late].running().count()));
}

#[test]
fn memory_limits_how_many_tasks_share_a_node() {
    let mut sim = Sim::new(0, 1, offer(16));
    let demand = Demand { memory: 5 << 30, ..sim.demand(10, 0) };
    let too_large = Demand { memory: 17 << 30, ..demand.clone() };
    let job = sim.submit(demand);
    sim.step();
    assert_eq!(sim.planner.jobs[&job].running().count(), 3);
    assert!(matches!(sim.planner.shortage(&too_large), Some(Shortage::Memory { .. })));
}

#[test]
fn a_node_that_cannot_confine_runs_only_admins_jobs() {
    let mut sim = Sim::new(0, 2, Offer { unconfined: Some("no Landlock".to_owned()), ..offer(2) });
    let demand = sim.demand(2, 1);
    let (admins, users) = (sim.submit(Demand { admin: true, ..demand.clone() }), sim.submit(demand));
    sim.finish(admins).unwrap();
    assert_eq!(sim.finish(users), Err(Cause::NoNode(Shortage::Unconfined("no Landlock".to_owned()))));
    assert_eq!(count(&sim, users, |_| true), 0);
}

#[test]
fn quick_small_maps_share_launches() {
    let mut sim = Sim::new(0, 3, offer(2));
    sim.duration = |_, _, _| Duration::from_millis(1);
    let job = submit(&mut sim, 600, 0);
    sim.finish(job).unwrap();
    assert!(sim.launches < 400, "{} launches", sim.launches);
}

#[test]
fn a_thousand_nodes_run_a_hundred_thousand_tasks() {
    let mut sim = Sim::new(0, 1000, offer(8));
    sim.duration = |random, _, _| Duration::from_millis(random.u64(20..200));
    let demand = sim.demand(100_000, 0);
    let (job, mut longest) = (sim.submit(demand), Duration::ZERO);
    while !sim.ended.contains_key(&job) {
        longest = longest.max(sim.step());
    }
    println!("longest step: {longest:?}");
    assert!(sim.ended[&job].is_ok());
    assert!(count(&sim, job, |attempt| attempt.locality == Some(Locality::Node)) >= 95_000);
}
