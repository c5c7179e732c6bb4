use crate::election::{Data, Obstacle, Situation, Step};
use crate::options::Policy;
use crate::records::State::{self, Empty, Following, Standing, Waiting};
use crate::records::{Leader, Presence, Roster, View};
use crate::upkeep::{Duty, Progress, Upkeep};
use std::time::Duration;

const POLICY: Policy = Policy { min_replicas: 1, timeout: Duration::from_secs(5) };
const STEP: Duration = Duration::from_millis(250);

fn roster(members: &[&str], position: u64) -> Roster {
    let members = members.iter().map(|&it| it.to_owned()).collect();
    Roster { database: "shop".to_owned(), members, position }
}

fn data(end: u64) -> Data {
    Data { database: "shop".to_owned(), end }
}

fn view(roster: Option<Roster>, nodes: &[(&str, State)]) -> View {
    let presence = |&(node, state): &(&str, State)| {
        (node.to_owned(), Presence { is_veteran: false, state, lease: 1 })
    };
    View { roster, nodes: nodes.iter().map(presence).collect(), ..View::default() }
}

/// That of `a/1`, after so many seconds without a leader.
fn situation<'a>(view: &'a View, data: Option<&'a Data>, seconds: u64) -> Situation<'a, 'a> {
    let (own, address, vacancy) = ("a/1", "a:5432", Duration::from_secs(seconds));
    Situation { view, own, address, data, witnessed: 0, vacancy, policy: POLICY }
}

#[test]
fn only_a_member_with_its_data_succeeds() {
    let (listed, long, short) = (roster(&["a/1", "b/1"], 100), data(100), data(99));
    let both = view(Some(listed.clone()), &[("c/1", Waiting)]);
    assert_eq!(situation(&both, Some(&long), 0).step(), Step::Succeed(&listed));
    assert_eq!(situation(&both, Some(&short), 9).step(), Step::Wait(Obstacle::OlderData));
    let waits = Step::Wait(Obstacle::NoLeader);
    assert_eq!(situation(&both, None, 9).step(), waits);
    assert_eq!(Situation { own: "a/2", ..situation(&both, Some(&long), 9) }.step(), waits);
    let alone = view(Some(listed), &[]);
    assert_eq!(situation(&alone, Some(&long), 9).step(), Step::Wait(Obstacle::NoPartner));
}

#[test]
fn the_longest_log_goes_first_but_none_is_awaited_for_ever() {
    let (listed, own) = (roster(&["a/1", "b/1"], 1), data(100));
    let first_chance = |rival| {
        let view = view(Some(listed.clone()), &[rival]);
        (0..).find(|&seconds| situation(&view, Some(&own), seconds).step() != Step::Stand).unwrap()
    };
    let rivals =
        [Standing(99), Following, Standing(100), Standing(101)].map(|state| ("b/1", state));
    assert_eq!(rivals.map(first_chance), [0, 1, 3, 3]);
    assert_eq!(first_chance(("c/1", Standing(101))), 0);
}

#[test]
fn an_empty_etcd_is_a_new_cluster_only_if_nobody_knows_better() {
    let (mut empty, own) = (view(None, &[("b/", Empty)]), data(100));
    assert_eq!([4, 5].map(|it| situation(&empty, None, it).step()), [Step::Stand, Step::Found]);
    let forgotten = Step::Wait(Obstacle::NoRoster);
    assert_eq!(Situation { witnessed: 1, ..situation(&empty, Some(&own), 9) }.step(), forgotten);
    assert_eq!(situation(&view(None, &[("b/1", Standing(7))]), None, 9).step(), Step::Stand);
    assert_eq!(situation(&view(Some(roster(&["b/"], 0)), &[]), None, 9).step(), Step::Found);
    empty.nodes.insert("c/1".to_owned(), Presence { is_veteran: true, state: Waiting, lease: 1 });
    assert_eq!(situation(&empty, None, 9).step(), forgotten);
    empty.appointed = Some("a".to_owned());
    assert_eq!(situation(&empty, None, 9).step(), forgotten);
    assert_eq!(Situation { witnessed: 1, ..situation(&empty, Some(&own), 9) }.step(), Step::Found);
}

#[test]
fn a_leader_is_not_followed_into_another_database_or_the_past() {
    let leader = Leader { node: "b/1".to_owned(), address: "b:5432".to_owned(), lease: 1 };
    let view = View { leader: Some(leader.clone()), ..view(Some(roster(&["b/1"], 50)), &[]) };
    let (own, foreign) = (data(100), Data { database: "bank".to_owned(), ..data(100) });
    let usual = || situation(&view, Some(&own), 0);
    assert_eq!(Situation { witnessed: 50, ..usual() }.step(), Step::Follow(&leader));
    assert_eq!(Situation { witnessed: 51, ..usual() }.step(), Step::Wait(Obstacle::OlderRoster));
    assert_eq!(
        Situation { data: Some(&foreign), ..usual() }.step(),
        Step::Wait(Obstacle::OtherDatabase)
    );
    assert_eq!(Situation { address: "b:5432", ..usual() }.step(), Step::Wait(Obstacle::OwnAddress));
    assert_eq!(Situation { own: "b/1", address: "b:5432", ..usual() }.step(), Step::Release(1));
}

/// The primary `a`, whose log ended at 100 at its promotion and grows by 10 with each step.
struct Primary {
    upkeep: Upkeep,
    view: View,
    end: u64,
    /// Whether writes to etcd are known to succeed.
    reaches_etcd: bool,
}

impl Primary {
    fn new(members: &[&str], policy: Policy) -> Self {
        let view = view(Some(roster(members, 1)), &[("b", Following), ("c", Following)]);
        let upkeep = Upkeep::new("a".to_owned(), data(100), &roster(members, 1), policy);
        Self { upkeep, view, end: 100, reaches_etcd: true }
    }

    /// Each replica is so far behind. Gives the roster and the required, or that it has resigned.
    fn run(&mut self, steps: u32, replicas: &[(&str, u64)]) -> String {
        for _ in 0..steps {
            self.end += 10;
            let replicas =
                replicas.iter().map(|&(it, lag)| (it.to_owned(), Some(self.end - lag))).collect();
            let progress = Progress { end: self.end, durable: self.end, replicas };
            let roster = self.view.roster.clone().unwrap();
            match self.upkeep.step(&self.view, &roster, &progress, STEP) {
                Duty::Resign(_) => return "resigned".to_owned(),
                Duty::Write(new) if self.reaches_etcd => {
                    assert!(new.position >= roster.position);
                    self.upkeep.written(&self.view, &new);
                    self.view.roster = Some(new);
                }
                _ => {}
            }
        }
        let members = Vec::from_iter(self.view.roster.clone().unwrap().members);
        format!("{} / {}", members.concat(), self.upkeep.required().concat())
    }
}

#[test]
fn a_replica_is_required_before_it_is_listed() {
    let mut primary = Primary::new(&["a"], POLICY);
    assert_eq!(primary.run(8, &[("b", 105)]), "a / ");
    assert_eq!(primary.run(1, &[("b", 0)]), "a / b");
    assert_eq!(primary.run(1, &[("b", 5)]), "a / b");
    assert!(!primary.upkeep.may_serve());
    assert_eq!(primary.run(1, &[("b", 5)]), "ab / b");
    assert!(primary.upkeep.may_serve());
}

#[test]
fn a_replica_is_released_only_once_a_roster_without_it_is_written() {
    // Whether it is listed, or may be by a write that seemed to fail.
    for (members, before) in [(&["a", "b", "c"][..], "abc / bc"), (&["a", "b"], "ab / bc")] {
        let mut primary = Primary { reaches_etcd: false, ..Primary::new(members, POLICY) };
        primary.run(4, &[("b", 0), ("c", 0)]);
        assert_eq!(primary.run(20, &[("b", 0)]), before);
        primary.reaches_etcd = true;
        assert_eq!(primary.run(1, &[("b", 0)]), "ab / b");
    }
}

#[test]
fn the_last_replica_stays_until_another_replaces_it() {
    let mut primary = Primary::new(&["a", "b"], POLICY);
    primary.view.nodes.remove("b");
    assert_eq!(primary.run(40, &[]), "ab / b");
    assert_eq!(primary.run(2, &[("c", 0)]), "ac / c");
    let mut primary = Primary::new(&["a", "b"], Policy { min_replicas: 0, ..POLICY });
    assert_eq!([7, 1].map(|steps| primary.run(steps, &[])), ["ab / b", "a / "]);
}

#[test]
fn a_new_primary_serves_once_the_members_have_its_log() {
    let mut primary = Primary::new(&["a", "b", "c"], POLICY);
    primary.run(1, &[("b", 0), ("c", 11)]);
    assert!(!primary.upkeep.may_serve());
    primary.run(1, &[("b", 0), ("c", 11)]);
    assert!(primary.upkeep.may_serve());
}

#[test]
fn a_primary_that_its_replicas_cannot_reach_makes_way() {
    let mut primary = Primary::new(&["a", "b", "c"], POLICY);
    assert_eq!([11, 1].map(|steps| primary.run(steps, &[])), ["abc / bc", "resigned"]);
    let mut primary = Primary::new(&["a", "b", "c"], POLICY);
    primary.view.nodes.get_mut("c").unwrap().state = Empty;
    assert_eq!(primary.run(40, &[]), "abc / bc");
}
