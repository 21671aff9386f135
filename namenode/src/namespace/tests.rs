//! Permissions and paging. The simulation covers what the operations do.

use wire::namenode::*;
use wire::{ClientId, Token};

use super::*;

struct Fixture(Namespace);

fn user(name: &str) -> User {
    User { name: name.to_owned(), admin: name == "root" }
}

fn path(text: &str) -> FilePath {
    text.parse().unwrap()
}

fn mkdir(name: &str, mode: u16) -> MakeDirectory {
    MakeDirectory { path: path(name), parents: true, mode }
}

fn create(name: &str, mode: u16) -> Create {
    let path = path(name);
    Create {
        path,
        overwrite: true,
        parents: true,
        hidden: false,
        mode,
        replication: 3,
        block_size: 512,
        first_block: None,
    }
}

fn rename(from: &str, to: &str) -> Rename {
    Rename { from: path(from), to: path(to), overwrite: true, record: None, on_behalf_of: None }
}

fn set(name: &str, attributes: Attributes) -> SetAttributes {
    SetAttributes { path: path(name), attributes }
}

fn is_denied<T>(outcome: Result<T>) -> bool {
    matches!(outcome, Err(Error::PermissionDenied { .. }))
}

impl Fixture {
    fn new() -> Self {
        Self(Namespace::new(ClusterId(1), CapabilityKey::default(), Timestamp(0)))
    }

    fn run(&mut self, name: &str, operation: impl Into<Operation>) -> Result<Outcome> {
        let id = RequestId { client: ClientId::random(), number: 0, oldest_pending: 0 };
        self.0.apply(Timestamp(0), Command::Request { id, fence: None, user: user(name), operation: operation.into() })
    }

    fn read(&self, name: &str, at: &str, file: Option<FileVersion>) -> Result<FileStatus> {
        let locate = Locate { path: path(at), file, offset: 0, length: 1, near: None };
        Ok(self.0.blocks_in_range(&user(name), &locate)?.0)
    }
}

#[test]
fn a_user_can_make_their_own_home_and_nothing_else_in_the_root() {
    let mut fixture = Fixture::new();
    for other in ["/data", "/user", "/user/bob", "/.sengi/mine"] {
        assert!(is_denied(fixture.run("ann", mkdir(other, 0o755))), "{other}");
    }
    fixture.run("ann", create("/user/ann/deep/f", 0o644)).unwrap();
    fixture.run("bob", mkdir("/user/bob", 0o755)).unwrap();
    assert!(is_denied(fixture.run("ann", rename("/user/bob", "/user/ann/bob"))));
    assert!(is_denied(fixture.run("bob", create("/user/ann/deep/f", 0o644))));
}

#[test]
fn owner_group_and_mode_decide_who_reads() {
    let mut fixture = Fixture::new();
    fixture.run("ann", create("/user/ann/f", 0o640)).unwrap();
    let to_staff = || set("/user/ann/f", Attributes { group: Some("staff".into()), ..Attributes::default() });
    assert!(is_denied(fixture.run("ann", to_staff())));
    for member in ["ann", "bob"] {
        let groups = || SetGroups { user: member.into(), groups: vec!["staff".into()] };
        assert!(is_denied(fixture.run(member, groups())));
        fixture.run("root", groups()).unwrap();
    }
    assert!(is_denied(fixture.read("bob", "/user/ann/f", None)));
    assert!(is_denied(fixture.run("bob", to_staff())));
    fixture.run("ann", to_staff()).unwrap();
    fixture.read("bob", "/user/ann/f", None).unwrap();
    assert!(is_denied(fixture.read("eve", "/user/ann/f", None)));
    assert!(is_denied(fixture.run("bob", Append { path: path("/user/ann/f") })));
    assert!(is_denied(
        fixture.run("ann", set("/user/ann/f", Attributes { owner: Some("bob".into()), ..Attributes::default() }))
    ));
}

#[test]
fn a_file_id_does_not_lead_past_a_closed_directory() {
    let mut fixture = Fixture::new();
    fixture.run("ann", mkdir("/user/ann/private", 0o700)).unwrap();
    fixture.run("ann", create("/user/ann/private/f", 0o644)).unwrap();
    let version = fixture.read("ann", "/user/ann/private/f", None).unwrap().version();
    assert!(is_denied(fixture.read("bob", "/anything", Some(version))));
    fixture.run("ann", rename("/user/ann/private/f", "/user/ann/f")).unwrap();
    assert_eq!(fixture.read("bob", "/anything", Some(version)).unwrap().name, "f");
}

#[test]
fn a_sticky_directory_protects_entries_even_from_a_recursive_delete() {
    let mut fixture = Fixture::new();
    fixture.run("root", mkdir("/tmp", 0o1777)).unwrap();
    fixture.run("ann", mkdir("/tmp/shared", 0o777)).unwrap();
    fixture.run("bob", create("/tmp/shared/bobs/f", 0o644)).unwrap();
    assert!(is_denied(fixture.run("bob", rename("/tmp/shared", "/tmp/mine"))));
    assert!(is_denied(fixture.0.check_removable(&user("ann"), &path("/tmp/shared"), &[])));
    assert_eq!(fixture.0.check_removable(&user("bob"), &path("/tmp/shared/bobs"), &[]), Ok(None));
}

#[test]
fn only_an_admin_acts_for_another_and_then_with_that_users_rights() {
    let mut fixture = Fixture::new();
    fixture.run("ann", mkdir("/user/ann/out", 0o755)).unwrap();
    let acting = |name| Rename { on_behalf_of: Some(user(name)), ..rename("/user/ann/out", "/out") };
    assert!(is_denied(fixture.run("ann", acting("root"))));
    assert!(is_denied(fixture.run("root", acting("ann"))));
    assert!(is_denied(fixture.run("ann", PutRecord { key: "k".into(), value: None })));
}

#[test]
fn a_token_grants_no_more_than_its_maker_has_and_ends() {
    let (mut fixture, token) = (Fixture::new(), Token::random());
    let grant = |user| Grant { fingerprint: token.fingerprint(), user, expires: Timestamp(10), label: String::new() };
    assert!(is_denied(fixture.run("ann", grant(User { admin: true, ..user("ann") }))));
    assert!(is_denied(fixture.run("ann", grant(user("bob")))));
    fixture.run("ann", grant(user("ann"))).unwrap();
    assert_eq!(fixture.0.bearer_of(&token, Timestamp(9)), Ok(user("ann")));
    assert!(fixture.0.bearer_of(&token, Timestamp(10)).is_err());
    assert_eq!(fixture.run("bob", RevokeTokens::User("ann".into())), Ok(Outcome::Count(0)));
    assert_eq!(fixture.run("ann", RevokeTokens::User("ann".into())), Ok(Outcome::Count(1)));
    assert!(fixture.0.bearer_of(&token, Timestamp(9)).is_err());
}

#[test]
fn crossed_moves_cannot_detach_a_tree() {
    let mut fixture = Fixture::new();
    ["/a", "/b"].into_iter().for_each(|name| drop(fixture.run("root", mkdir(name, 0o755))));
    assert!(matches!(fixture.run("root", rename("/a", "/a/b")), Err(Error::Invalid(_))));
    fixture.run("root", rename("/a", "/b/x")).unwrap();
    assert!(fixture.run("root", rename("/b", "/a/y")).is_err());
    assert!(fixture.run("root", rename("/b", "/b/x/y")).is_err());
    fixture.0.status(&user("root"), &path("/b/x")).unwrap();
}

#[test]
fn a_large_directory_is_listed_counted_and_freed_in_slices() {
    let (mut fixture, root, top) = (Fixture::new(), user("root"), path("/big"));
    for number in 0..5_000 {
        fixture.run("root", mkdir(&format!("/big/{}/inner", number * 7_919 % 5_000), 0o755)).unwrap();
    }
    let mut names: Vec<String> = Vec::new();
    while names.len() < 5_000 {
        let page = fixture
            .0
            .list(&root, &List { path: top.clone(), after: names.last().cloned().unwrap_or_default() })
            .unwrap();
        assert_eq!((page.entries.len(), page.remaining), (1_000, 4_000 - names.len() as u64));
        names.extend(page.entries.into_iter().map(|entry| entry.name));
    }
    assert!(names.is_sorted_by(|a, b| a < b));

    let (mut total, mut after, mut slices) = (Summary::default(), Vec::new(), 1);
    while let Some(next) = fixture.0.summarize(&root, &top, &after, &mut total).unwrap() {
        (after, slices) = (next, slices + 1);
    }
    assert_eq!((total.directories, slices), (10_001, 3));

    fixture.run("root", Delete { path: top.clone(), recursive: true }).unwrap();
    assert_eq!(fixture.0.status(&root, &top), Err(Error::NotFound(top)));
    while fixture.0.needs_reaping() {
        let before = fixture.0.entry_count();
        fixture.0.apply(Timestamp(0), Command::Reap).unwrap();
        assert!(before - fixture.0.entry_count() <= 2_000);
    }
    assert_eq!(fixture.0.entry_count(), 2);
}

#[test]
fn idle_clients_are_forgotten() {
    let mut fixture = Fixture::new();
    fixture.run("root", mkdir("/a", 0o755)).unwrap();
    let later = Timestamp(3_600_000);
    assert!(fixture.0.is_untidy(later) && !fixture.0.is_untidy(Timestamp(60_000)));
    fixture.0.apply(later, Command::Tidy).unwrap();
    assert_eq!(fixture.0.head.retries, Retries::default());
}

#[test]
fn a_restored_namespace_honours_none_of_its_old_tokens() {
    let (mut fixture, token) = (Fixture::new(), Token::random());
    let grant =
        Grant { fingerprint: token.fingerprint(), user: user("ann"), expires: Timestamp(9), label: String::new() };
    fixture.run("ann", grant).unwrap();
    assert!(fixture.0.bearer_of(&token, Timestamp(1)).is_ok());
    assert!(fixture.0.without_tokens().bearer_of(&token, Timestamp(1)).is_err());
}
