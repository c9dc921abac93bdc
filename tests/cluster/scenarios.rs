//! Scripted cases: how long things take, and what stops a node.

use divvy_mqtt::cluster::{self, Halt, HandoverError, Role, Settings};
use divvy_mqtt::store::{Disk, OpenError};
use xxhash_rust::xxh3::xxh3_64;

use crate::cluster::Cluster;
use crate::engine::{Engine, Weather};
use crate::link::Link;
use crate::packet::Connect;
use crate::*;

/// Three busy nodes, of which the first leads.
fn running(adjust: impl Fn(&mut Settings)) -> Cluster {
    let mut cluster = Cluster::new(3, 1, adjust);
    cluster.load = 200;
    cluster.start_all();
    cluster.run_until_acknowledged(100);
    assert_eq!(cluster.leader(), Some(0));
    cluster
}

fn trimming_often(settings: &mut Settings) {
    settings.trim_above = 100 << 10;
}

/// A first machine that has been a single broker, and is down.
fn with_single_broker() -> Cluster {
    let mut cluster = Cluster::new(3, 1, |settings| settings.record_bytes = 500);
    cluster.machines[0].start_alone(START).unwrap();
    cluster.run_until_acknowledged(100);
    cluster.machines[0].crash();
    cluster
}

fn run_until_halted(cluster: &mut Cluster, index: usize) -> Halt {
    cluster.run_until("a halt", |it| it.machines[index].halt.is_some());
    cluster.machines[index].halt.take().unwrap()
}

fn run_until_led_by_another(cluster: &mut Cluster) -> Duration {
    cluster.run_until("a new leader", |it| it.leader().is_some_and(|leader| leader != 0))
}

fn first_lets_a_client_in(cluster: &Cluster) -> bool {
    let mut link = Link::open(cluster.machines[0].serving.as_ref().unwrap(), cluster.now);
    link.send(&Connect::new("clean").encode());
    !link.exchange(cluster.now).unwrap().is_empty()
}

fn rebuilds(cluster: &Cluster, index: usize) -> u64 {
    cluster.status(index).unwrap().counts.rebuilds
}

#[test]
fn every_node_knows_the_others_and_where_the_leader_is() {
    let cluster = running(|_| {});
    for status in (0..3).map(|index| cluster.status(index).unwrap()) {
        let roles = Vec::from_iter(status.members.iter().map(|it| (&*it.profile.node, it.role)));
        assert_eq!(roles, [("0", Role::Leader), ("1", Role::Standby), ("2", Role::Standby)]);
        assert_eq!(status.leader.unwrap().profile.address, "10.0.0.0:1884");
        assert_eq!(status.problem, None);
    }
}

#[test]
fn two_nodes_with_one_name_say_so() {
    let cluster = running(|settings| settings.profile.node = "same".into());
    assert_eq!(cluster.status(1).unwrap().problem.unwrap(), "another node has this node's name");
}

#[test]
fn a_standby_leads_within_three_seconds_of_a_crash() {
    let mut cluster = running(|_| {});
    cluster.machines[0].crash();
    let pause = run_until_led_by_another(&mut cluster);
    assert!((seconds(2)..seconds(3)).contains(&pause), "{pause:?}");
    cluster.start_all();
    cluster.finish();
}

#[test]
fn a_handover_goes_to_the_named_node_within_a_second() {
    let mut cluster = running(|_| {});
    let now = cluster.now;
    let mut hand_over = |from: usize, to| {
        cluster.machines[from].tell(now, |node, now| node.hand_over(Some(to), now)).unwrap()
    };
    assert_eq!(hand_over(1, "2"), Err(HandoverError::NotLeader));
    assert_eq!(hand_over(0, "9"), Err(HandoverError::NotReady("9".into())));
    assert_eq!(hand_over(0, "2"), Ok(()));
    assert!(run_until_led_by_another(&mut cluster) < seconds(1));
    assert_eq!(cluster.leader(), Some(2));
    cluster.run(seconds(2));
    assert_eq!(cluster.machines[0].stores_in_memory(), 0, "the old broker has leaked");
    cluster.finish();
}

#[test]
fn a_leader_that_is_stopped_hands_over_first() {
    let mut cluster = running(|_| {});
    cluster.machines[0].tell(cluster.now, |node, now| node.stop(now));
    assert!(run_until_led_by_another(&mut cluster) < seconds(1));
    assert!(!cluster.machines[0].is_up());
}

#[test]
fn an_election_in_the_engine_deposes_no_leader() {
    let mut cluster = running(|_| {});
    for outage in 1..10 {
        cluster.engine.weather = Weather::NoMajority;
        cluster.run(seconds(outage));
        cluster.engine.weather = Weather::Calm;
        cluster.run_until_acknowledged(30);
    }
    assert_eq!(cluster.engine.epoch(), 1);
}

#[test]
fn without_a_majority_a_leader_holds_its_clients_for_15_seconds() {
    let mut cluster = running(|_| {});
    cluster.engine.weather = Weather::NoMajority;
    let held = cluster.run_until("a step down", |it| it.machines[0].serving.is_none());
    assert!((seconds(15)..seconds(16)).contains(&held), "{held:?}");
    cluster.engine.weather = Weather::Calm;
    cluster.finish();
}

#[test]
fn a_leader_that_is_cut_off_lets_no_client_in_once_its_lease_is_over() {
    let mut cluster = running(|_| {});
    cluster.machines[0].cut_off_until = Time::NEVER;
    assert!(first_lets_a_client_in(&cluster), "within its lease");
    run_until_led_by_another(&mut cluster);
    assert!(!first_lets_a_client_in(&cluster));
}

#[test]
fn standbys_with_a_shorter_timeout_wait_out_the_leaders_lease() {
    for are_restarted in [false, true] {
        let mut cluster = running(|settings| {
            if settings.profile.node == "0" {
                settings.election_timeout = seconds(5);
            }
        });
        cluster.machines[0].cut_off_until = Time::NEVER;
        if are_restarted {
            cluster.run(seconds(1));
            cluster.machines[1..].iter_mut().for_each(|machine| machine.crash());
            cluster.start_all();
        }
        run_until_led_by_another(&mut cluster);
        assert!(!first_lets_a_client_in(&cluster), "restarted: {are_restarted}");
    }
}

#[test]
fn a_node_that_may_not_lead_only_follows() {
    let mut cluster = running(|_| {});
    for machine in &mut cluster.machines {
        machine.tell(cluster.now, |node, _| node.set_may_lead(false));
    }
    cluster.machines[0].crash();
    cluster.run(seconds(10));
    assert_eq!(cluster.engine.epoch(), 1);
}

#[test]
fn the_stream_stays_small_and_no_standby_that_keeps_up_is_rebuilt() {
    let mut cluster = running(trimming_often);
    cluster.run_until_acknowledged(1500);
    let stream = cluster.engine.state();
    assert!(stream.last - stream.first < stream.last / 3, "{stream:?}");
    assert_eq!([1, 2].map(|index| rebuilds(&cluster, index)), [0, 0]);
    cluster.finish();
}

#[test]
fn a_stream_with_a_limit_is_trimmed_before_it_is_full() {
    let mut cluster = running(|_| {});
    cluster.engine.max_bytes = Some(1 << 20);
    cluster.run_until_acknowledged(2500);
    assert_eq!(cluster.engine.epoch(), 1);
    assert_eq!(cluster.machines[0].node.as_ref().unwrap().store().unwrap().max_size(), 1 << 18);
}

#[test]
fn all_folders_can_be_lost_at_once() {
    let mut cluster = running(trimming_often);
    cluster.run_until("a trim", |it| it.engine.state().first > 1);
    cluster.machines.iter_mut().for_each(|machine| machine.wipe());
    cluster.start_all();
    cluster.finish();
}

#[test]
fn a_hole_in_every_replica_is_healed_by_a_new_base() {
    let mut cluster = running(|_| {});
    cluster.machines[2].crash();
    cluster.run(seconds(1));
    *cluster.engine.record(cluster.engine.last() - 2) = None;
    cluster.start_all();
    cluster.run_until("a rebuild", |it| rebuilds(it, 2) == 1);
    assert_eq!(cluster.status(2).unwrap().counts.gaps, 1);
    cluster.finish();
}

#[test]
fn a_leader_that_finds_damage_loses_nothing_to_it() {
    let mut cluster = running(|_| {});
    cluster
        .clients
        .iter_mut()
        .filter(|it| it.destination.is_some())
        .for_each(|it| it.go_offline(Time::NEVER, cluster.now));
    cluster.run_until_acknowledged(200);
    let machine = &cluster.machines[0];
    for name in machine.log_files().iter().rev().skip(1) {
        let file = machine.disk.open(name).unwrap();
        file.write_at(&[0xFF; 3000], file.length().unwrap() / 2).unwrap();
    }
    cluster.finish();
    assert!(cluster.machines[0].has_file_ending(".damaged"));
}

#[test]
fn a_single_brokers_folder_is_never_overwritten() {
    let mut cluster = with_single_broker();
    cluster.start_all();
    assert!(matches!(run_until_halted(&mut cluster, 0), Halt::NotAMember));
    cluster.run_until("a new cluster", |it| it.engine.last() > 0);
    cluster.machines[0].settings.seed = true;
    cluster.machines[0].start(cluster.now);
    assert!(matches!(run_until_halted(&mut cluster, 0), Halt::StreamInUse));
}

#[test]
fn a_seed_is_whole_in_the_stream_before_its_broker_opens() {
    let mut cluster = with_single_broker();
    cluster.machines[0].settings.seed = true;
    cluster.machines[0].start(cluster.now);
    cluster.run_until("a leader", |it| it.leader().is_some());
    cluster.machines[0].wipe();
    cluster.start_all();
    cluster.finish();
}

#[test]
fn a_seed_that_loses_the_race_for_the_stream_is_kept() {
    let mut cluster = with_single_broker();
    cluster.machines[0].settings.seed = true;
    cluster.machines[0].start(cluster.now);
    cluster.run_until("a seed", |it| it.machines[0].has_file_ending(".seeding"));
    cluster.machines[0].crash();
    cluster.engine = Engine::new(0);
    cluster.machines[1].start(cluster.now);
    cluster.run_until("a new cluster", |it| it.engine.last() > 0);
    cluster.machines[0].start(cluster.now);
    assert!(matches!(run_until_halted(&mut cluster, 0), Halt::StreamInUse));
}

#[test]
fn the_others_wait_for_a_seed_that_was_interrupted() {
    let mut cluster = with_single_broker();
    cluster.machines[0].settings.seed = true;
    cluster.machines[0].start(cluster.now);
    cluster.run_until("some copies", |it| it.engine.last() > 5);
    cluster.machines[0].crash();
    cluster.machines[1].start(cluster.now);
    cluster.run(seconds(5));
    assert!(cluster.status(1).unwrap().problem.unwrap().contains("has not finished"));
    cluster.machines[0].settings.seed = false;
    cluster.start_all();
    cluster.finish();
}

#[test]
fn a_nodes_folder_opens_alone_only_after_it_has_left() {
    let mut cluster = running(|_| {});
    cluster.machines[1].crash();
    assert!(matches!(cluster.machines[1].start_alone(cluster.now), Err(OpenError::InCluster)));
    let disk = cluster.machines[1].disk.clone();
    assert_eq!([(); 2].map(|()| cluster::leave(disk.clone()).unwrap()), [true, false]);
    cluster.machines[1].start(cluster.now);
    assert!(matches!(run_until_halted(&mut cluster, 1), Halt::NotAMember));
    cluster.machines[1].start_alone(cluster.now).unwrap();
}

#[test]
fn a_node_stops_at_the_stream_of_another_cluster() {
    for adjust in [|_: &mut Settings| {}, trimming_often] {
        let (mut ours, mut theirs) = (running(|_| {}), Cluster::new(3, 2, adjust));
        theirs.start_all();
        theirs.run_until("a longer stream", |it| it.engine.last() > 5 * ours.engine.last());
        ours.machines[1].crash();
        theirs.machines[1].crash();
        let files = ours.machines[1].log_files();
        theirs.machines[1].disk = ours.machines[1].disk.clone();
        theirs.start_all();
        assert!(matches!(run_until_halted(&mut theirs, 1), Halt::OtherCluster));
        assert!(files.iter().all(|file| theirs.machines[1].log_files().contains(file)));
    }
}

#[test]
fn when_the_stream_is_gone_the_nodes_stop_and_one_can_seed_another() {
    for is_made_anew in [false, true] {
        let mut cluster = running(|_| {});
        cluster.drain();
        cluster.run(seconds(2));
        cluster.engine = Engine::new(0);
        cluster.engine.exists = is_made_anew;
        for index in 0..3 {
            assert!(matches!(run_until_halted(&mut cluster, index), Halt::StreamMissing));
        }
        cluster.engine = Engine::new(0);
        cluster::leave(cluster.machines[1].disk.clone()).unwrap();
        cluster.machines[1].settings.seed = true;
        cluster.machines[1].start(cluster.now);
        cluster.run_until("a leader", |it| it.leader().is_some());
        [0, 2].into_iter().for_each(|index| cluster.machines[index].wipe());
        cluster.start_all();
        cluster.finish();
    }
}

#[test]
fn a_folder_that_is_ahead_of_the_stream_stops_even_if_the_stream_has_grown_again() {
    for has_grown in [false, true] {
        let mut cluster = running(|_| {});
        cluster.clients.clear();
        cluster.machines.iter_mut().for_each(|machine| machine.crash());
        let last = cluster.engine.last();
        cluster.engine.roll_back(last / 2);
        if has_grown {
            cluster.machines[0].wipe();
            cluster.machines[0].start(cluster.now);
            cluster.run_until("heartbeats", |it| it.engine.last() > last);
        }
        cluster.machines[1].start(cluster.now);
        assert!(matches!(run_until_halted(&mut cluster, 1), Halt::AheadOfStream { .. }));
    }
}

#[test]
fn a_node_that_meets_a_newer_version_stops_and_never_claims() {
    let mut cluster = running(|_| {});
    cluster.machines.iter_mut().for_each(|machine| machine.crash());
    cluster.step();
    let (last, rest) = (cluster.engine.last(), [2; 40]);
    *cluster.engine.record(last) = Some([&xxh3_64(&rest).to_le_bytes(), &rest[..]].concat().into());
    cluster.machines[1].start(cluster.now);
    assert!(matches!(run_until_halted(&mut cluster, 1), Halt::NewerVersion { .. }));
    assert_eq!(cluster.engine.last(), last);
}
